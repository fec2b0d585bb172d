#include "analyzer/cli/commands/commands.h"

#include "analyzer/archive/contents.h"
#include "analyzer/cli/commands/reading.h"
#include "common/cli/command_line.h"
#include "common/text.h"
#include "common/units.h"
#include "format/compress.h"

#include <ctype.h>
#include <libgen.h>
#include <time.h>

enum { FAST_LEVEL = 1, SMALL_LEVEL = 6, MAX_COMPLAINTS = 20 };

struct archive_options {
    const char *output;
    enum objects_mode objects;
    bool with_sources, quiet;
};

static struct error *parse_objects(void *field, const char *value)
{
    return objects_mode_parse(value, field)
               ? NULL
               : error_usage("'%s' is not full, symbols or none", value);
}

#define FIELD(name) offsetof(struct archive_options, name)

static const struct option_spec specs[] = {
    {"output", 'o', OPTION_STRING, "FILE",
     "where to write, or - for stdout\n(default: dotperf-HOST-TIME.tar)", FIELD(output), NULL},
    {"objects", 0, OPTION_CALL, "full|symbols|none",
     "whole files with their debug files (the default), only\nwhat naming and unwinding need, or "
     "none",
     FIELD(objects), parse_objects},
    {"sources", 0, OPTION_FLAG, NULL, "add the source files of sampled functions",
     FIELD(with_sources), NULL},
    {"quiet", 'q', OPTION_FLAG, NULL, "print only what could not be packed", FIELD(quiet), NULL},
    {0},
};

static struct error *check(const void *argument)
{
    static const char *const foreign[] = {".zip",  ".7z",  ".rar", ".lz4", ".lz",
                                          ".lzma", ".lzo", ".br",  ".z"};
    const struct archive_options *options = argument;
    const char *suffix = options->output ? strrchr(options->output, '.') : NULL;
    for (size_t i = 0; suffix && i < ARRAY_SIZE(foreign); i++)
        if (!strcasecmp(suffix, foreign[i]))
            return error_usage("an archive is a tar file, not %s; end its name in .tar, which is "
                               "compressed inside, or in .tar.gz",
                               suffix);
    return options->with_sources && options->objects != OBJECTS_FULL
               ? error_usage("sources are of no use without the code; give --objects=full")
               : NULL;
}

/* Safe in a shell, and not hidden. Returns `name`. */
static char *make_plain(char *name)
{
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name || !strchr(".-+", *at)))
            *at = '_';
    return name;
}

static char *default_name(const struct recording *recording)
{
    const struct features *features = &recording->features;
    time_t seconds = (time_t)((features->wall_ns ? features->wall_ns : recording->written_wall_ns) /
                              NS_PER_SECOND);
    struct tm parts = {0};
    char when[32];
    gmtime_r(&seconds, &parts);
    strftime(when, sizeof(when), "%Y%m%dT%H%M%SZ", &parts);
    return make_plain(
        must_asprintf("dotperf-%.64s-%s.tar", features->host ? features->host : "unknown", when));
}

/* "run" for run.tar. Unpacked beside the archive, it must not have the archive's own name. */
static char *folder_for(const char *path)
{
    const char *name = path_base(path), *tar = strstr(name, ".tar"),
               *dot = tar ? tar : strrchr(name, '.');
    return make_plain(dot && dot > name ? must_strndup(name, (size_t)(dot - name))
                                        : must_asprintf("%s.perf", name));
}

static void add_count(struct buf *out, size_t count, const char *thing)
{
    if (count)
        buf_printf(out, ", %zu %s%s", count, thing, count == 1 ? "" : "s");
}

static void warn_of_sources(const string_vec *paths, const char *problem, const char *fix)
{
    AUTO(buf_deinit) struct buf list = {0};
    for (size_t i = 0; i < min_u64(paths->count, MAX_COMPLAINTS); i++)
        buf_printf(&list, "%s%s", i ? ", " : "", paths->items[i]);
    if (paths->count > MAX_COMPLAINTS)
        buf_printf(&list, " and %zu more", paths->count - MAX_COMPLAINTS);
    if (paths->count)
        notice("warning: sources %s: %s; %s", problem, buf_string(&list), fix);
}

static void say_outcome(const struct contents *contents, const struct destination *destination,
                        bool quiet)
{
    print_warnings(&contents->session->recording.warnings);
    for (size_t i = 0; i < min_u64(contents->complaints.count, MAX_COMPLAINTS); i++)
        notice("warning: not packed: %s", contents->complaints.items[i]);
    if (contents->complaints.count > MAX_COMPLAINTS)
        notice("warning: not packed: %zu more, which the manifest lists",
               contents->complaints.count - MAX_COMPLAINTS);
    warn_of_sources(&contents->missing_sources, "not packed, as they are missing or unreadable",
                    "give a root that has them with --symfs");
    warn_of_sources(&contents->newer_sources, "newer than their binary, so lines may not match",
                    "restore them, or rebuild and record again");
    AUTO(buf_deinit) struct buf list = {0};
    buf_add_decimal(&list, contents->scanned.totals.samples - contents->scanned.totals.derived, 1,
                    '0');
    buf_add_string(&list, contents->counts.has_kallsyms ? " samples, kallsyms" : " samples");
    add_count(&list, contents->counts.objects, "object");
    add_count(&list, contents->counts.debug_files, "debug file");
    add_count(&list, contents->counts.jit_logs, "JIT log");
    add_count(&list, contents->counts.sources, "source file");
    if (!quiet)
        notice("packed %s (%s) into %s (%s)", buf_string(&list),
               format_size(contents->packer.content_bytes).text, destination->name,
               format_size(destination->size_bytes).text);
}

struct error *command_archive(int argc, char **argv)
{
    struct archive_options options = {0};
    const struct command_line line = {
        .command = "dotperf archive",
        .operands = "[RECORDING]",
        .description =
            "Packs a recording, and all that is needed to name its samples, into one tar file.\n"
            "Every reading command takes that file with -i, on any machine.",
        .examples = "  dotperf archive -o run.tar\n"
                    "  dotperf archive --objects=symbols -o - | ssh laptop 'cat > run.tar'\n",
    };
    AUTO(reading_deinit)
    struct reading reading = {
        .check_options = check, .takes = TAKES_SYMBOLS, .derive.keeps_sources = true};
    TRY(reading_parse(&reading, line, (struct option_group){"Archive", specs, &options}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    if (reading.operands[0] && (reading.operands[1] || reading.inputs.count))
        return error_usage("give one recording, and the archive's name with -o");
    if (reading.operands[0])
        vec_push(&reading.inputs, reading.operands[0]);
    TRY(reading_open(&reading));
    struct session *session = &reading.session;
    AUTO_FREE char *fallback = default_name(&session->recording);
    AUTO(output_file_close) struct destination destination = {0};
    TRY(reading_open_destination(&reading, &destination, options.output ? options.output : fallback,
                                 true));
    AUTO_FREE char *folder = folder_for(destination.path ? destination.name : fallback);
    AUTO_FREE char *beside = destination.path ? must_strdup(destination.path) : NULL;
    AUTO(contents_deinit)
    struct contents contents = {
        .session = session,
        .with_sources = options.with_sources,
        .manifest.objects = options.objects,
        .packer = {.environment = &session->recording.environment,
                   .frame_bytes = frame_bytes_for(session->recording.features.sampled_cpus.count),
                   .level = options.objects == OBJECTS_FULL ? FAST_LEVEL : SMALL_LEVEL,
                   .spool.is_beside_output = beside,
                   .spool.directory =
                       beside ? dirname(beside) : recording_temporary_folder(&session->recording)}};
    TRY(contents_collect(&contents));
    TRY(packer_write(&contents.packer, &contents.manifest, folder, &destination));
    TRY(destination_commit(&destination));
    say_outcome(&contents, &destination, options.quiet);
    return NULL;
}
