#include <fnmatch.h>

#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/commands/config.h"
#include "analyzer/cli/commands/probe_definitions.h"
#include "analyzer/cli/views/output.h"
#include "analyzer/probes/markers.h"
#include "analyzer/probes/sites.h"
#include "analyzer/symbols/source_file.h"
#include "common/cli/command_line.h"
#include "common/file.h"
#include "common/text.h"
#include "common/units.h"
#include "format/layout.h"
#include "recorder/events/probe.h"
#include "recorder/events/tracefs.h"

struct probe_options {
    const char *binary, *pattern, *marker_pattern, *function, *unwanted;
    string_vec definitions;
    bool is_quiet;
    struct output_options output;
};

static void probe_options_deinit(struct probe_options *options)
{
    string_vec_deinit(&options->definitions);
}

static struct error *parse_pattern(void *field, const char *value)
{
    *(const char **)field = value ? value : "*";
    return NULL;
}

#define FIELD(name) offsetof(struct probe_options, name)
static const struct option_spec specs[] = {
    {"exec", 'x', OPTION_STRING, "BINARY", "a program or library (default: the kernel)",
     FIELD(binary), NULL},
    {"funcs", 'F', OPTION_OPTIONAL, "GLOB", "list the functions that can be probed", FIELD(pattern),
     parse_pattern},
    {"markers", 0, OPTION_OPTIONAL, "GLOB", "list the USDT markers, with their fields",
     FIELD(marker_pattern), parse_pattern},
    {"line", 'L', OPTION_STRING, "FUNC[:FROM-TO]",
     "show source, with numbers on the lines that can be\nprobed; a range is of the file's lines "
     "if it starts\ninside the function, and else counts from its first",
     FIELD(function), NULL},
    {"pager", 0, OPTION_SWITCH, NULL, "page on a terminal (default: yes)", FIELD(output.pager),
     NULL},
    {"add", 'a', OPTION_LIST, "FUNC[%return]",
     "only check that it can be probed, and print its event", FIELD(definitions), NULL},
    {"quiet", 'q', OPTION_FLAG, NULL, "with that, print only errors", FIELD(is_quiet), NULL},
    {"del", 'd', OPTION_STRING, "EVENT", "no-op: no probe outlasts its command", FIELD(unwanted),
     NULL},
    {"force", 'f', OPTION_IGNORED, NULL, "no-op: no probe has a name that could be taken", 0, NULL},
    {"dry-run", 'n', OPTION_IGNORED, NULL, "no-op: nothing stays behind anyway", 0, NULL},
    {0},
};

/* Where the kernel traces functions at all, it allows probes only on those. */
static struct error *list_kernel_functions(struct intern *names)
{
    struct error *unable = probes_check("kprobe");
    if (unable)
        notice("warning: they cannot be probed as things are: %s", unable->message);
    error_free(unable);
    AUTO_FREE char *root = NULL;
    AUTO_FREE char *path =
        failed(tracefs_find(&root)) ? NULL : must_asprintf("%s/available_filter_functions", root);
    AUTO(buf_deinit) struct buf text = {0};
    bool is_kallsyms = !path || failed(file_read(path, MAX_TABLE_BYTES, &text));
    if (is_kallsyms)
        TRY(file_read("/proc/kallsyms", MAX_TABLE_BYTES, &text));
    char *rest = buf_string(&text);
    for (char *line; (line = text_next_line(&rest));) {
        const char *type = is_kallsyms && strsep(&line, " ") ? strsep(&line, " ") : "t",
                   *name = strsep(&line, " \t");
        if (name && (*type | 0x20) == 't' && !text_starts_with(name, "__pfx_") &&
            !text_starts_with(name, "__ftrace_invalid") && !strstr(name, ".cold"))
            intern_string(names, name);
    }
    return NULL;
}

static struct error *print_functions(const struct probe_options *options,
                                     const struct binary *binary, struct output *output)
{
    AUTO(intern_deinit) struct intern names = {0};
    AUTO(string_vec_deinit) string_vec matches = {0};
    if (options->binary)
        sites_list_functions(binary, &names);
    else
        TRY(list_kernel_functions(&names));
    for (uint32_t id = 0; id < intern_count(&names); id++)
        if (fnmatch(options->pattern, intern_text(&names, id), 0) == 0)
            vec_push(&matches, text_inert(intern_text(&names, id)));
    if (!matches.count)
        return error_new("no function matches '%s'%s", options->pattern,
                         options->binary && !binary_has_all_symbols(binary)
                             ? "; the file is stripped, so install its debug package"
                         : strchr(options->pattern, '*') ? ""
                                                         : "; put * around a part of a name");
    vec_sort(&matches, compare_names);
    output_open(output, &options->output, &(struct warnings){0});
    VEC_EACH (name, &matches) {
        buf_printf(&output->text, "%s\n", *name);
        output_spill(output);
    }
    return NULL;
}

static struct error *print_markers(const struct probe_options *options, const struct binary *binary,
                                   struct output *output)
{
    AUTO(marker_summaries_deinit) marker_summary_vec markers = {0};
    AUTO(buf_deinit) struct buf text = {0};
    markers_list(binary, &markers);
    VEC_EACH (marker, &markers) {
        if (fnmatch(options->marker_pattern, marker->name, 0) != 0)
            continue;
        AUTO_FREE char *name = text_inert(marker->name);
        buf_printf(&text, "%-52s %3zu %s%s%s\n", name, marker->sites,
                   marker->sites == 1 ? "place" : "places",
                   !*marker->fields     ? ""
                   : marker->sites == 1 ? "   "
                                        : "  ",
                   marker->fields);
    }
    if (!markers.count)
        return error_new("%s has no markers; --funcs lists its functions", binary->object.path);
    if (!text.size)
        return error_new("no marker matches '%s'; put * around a part of a name",
                         options->marker_pattern);
    output_open(output, &options->output, &(struct warnings){0});
    buf_add(&output->text, text.data, text.size);
    return NULL;
}

/* Cuts ":FROM", ":FROM-TO" or ":FROM+COUNT" off a function's name. */
static struct error *take_range(char *function, uint64_t *from, uint64_t *to)
{
    char *colon = strrchr(function, ':');
    if (!colon || (colon > function && colon[-1] == ':'))
        return NULL;
    *colon++ = '\0';
    bool is_count = strchr(colon, '+');
    if (!parse_decimal(strsep(&colon, "-+"), from) || (colon && !parse_decimal(colon, to)) ||
        *from > INT32_MAX || (!is_count && *to < *from))
        return error_usage("write a range of lines as FUNCTION:FROM-TO");
    *to = is_count ? *from + min_u64(*to, INT32_MAX) - 1 : min_u64(*to, INT32_MAX);
    return NULL;
}

static struct error *print_source(const struct probe_options *options, const struct binary *binary,
                                  struct output *output)
{
    AUTO_FREE char *function = must_strdup(options->function);
    uint64_t from = 0, to = INT32_MAX;
    TRY(take_range(function, &from, &to));
    AUTO(function_source_deinit) struct function_source source = {0};
    TRY(sites_of_source(binary, function, &source));
    uint64_t last = (uint64_t)*vec_last(&source.lines),
             base = from >= source.first_line && from <= last ? 0 : source.first_line;
    if (from + base > last)
        return error_new("%s is on lines %u to %d of its file; choose among those", function,
                         source.first_line, (int)last);
    AUTO(source_file_deinit) struct source_file file = {0};
    AUTO(warnings_deinit) struct warnings warnings = {0};
    if (failed(source_file_load(&file, &binary->locator, source.path)))
        warn(&warnings, "source-missing",
             "%s is missing or unreadable, so there are only its numbers", source.path);
    else if (source_is_newer(
                 &file, locate_built_ns(&binary->recording, &binary->object, &binary->files.code)))
        warn(&warnings, "source-newer",
             "%s is newer than the binary, so its text may not match; rebuild", source.path);
    output_open(output, &options->output, &warnings);
    AUTO_FREE char *title = must_asprintf("<%s@%s:%u>", function, source.path, source.first_line);
    text_add_inert(&output->text, title, "");
    buf_add_char(&output->text, '\n');
    char *rest = buf_string(&file.text);
    for (uint64_t line = 1; line <= min_u64(to + base, last); line++) {
        char *text = strsep(&rest, "\n");
        if (line < from + base)
            continue;
        buf_printf(&output->text, idset_has(&source.lines, (int32_t)line) ? "%7d  " : "%7.0d  ",
                   idset_has(&source.lines, (int32_t)line) ? (int)line : 0);
        for (text = text ? strsep(&text, "\r") : NULL; text;) {
            text_add_inert(&output->text, strsep(&text, "\t"), "");
            buf_add_string(&output->text, text ? "    " : "");
        }
        buf_add_char(&output->text, '\n');
        output_spill(output);
    }
    return NULL;
}

struct error *command_probe(int argc, char **argv)
{
    const struct environment environment = terminal_environment();
    AUTO(option_defaults_deinit) struct option_defaults defaults = {0};
    AUTO(probe_options_deinit) struct probe_options options = {0};
    const struct option_group group = {"Probe", specs, &options};
    struct command_line line = {
        .command = "dotperf probe",
        .operands = "[FUNC[%return]...]",
        .description =
            "Shows what can be probed. A probe needs no defining: name it with -e in record, stat "
            "or top,\n"
            "as uprobe:BINARY:FUNC, uprobe:BINARY:FILE:LINE, uretprobe:BINARY:FUNC, "
            "call:BINARY:FUNC,\n"
            "sdt_PROVIDER:NAME or kprobe:FUNC.",
        .examples = "  dotperf probe -x ./server --funcs 'parse_*'\n"
                    "  dotperf probe -x ./server -L parse_header\n"
                    "  dotperf probe -x ./server --markers\n"
                    "  dotperf stat -e uprobe:./server:parse_header -- ./server\n",
        .groups = &group,
        .group_count = 1,
    };
    TRY(config_parse(&defaults, &line, argc, argv));
    if (line.showed_help)
        return NULL;
    for (char **word = line.rest; *word; word++)
        vec_push(&options.definitions, must_strdup(*word));
    bool lists = options.pattern || options.marker_pattern || options.function;
    if (lists && (options.definitions.count || options.unwanted))
        return error_usage("--funcs, --markers and -L only list; leave out the probe");
    if (options.unwanted && !options.is_quiet)
        notice("nothing was deleted: a probe of dotperf's goes when its command ends, and one of "
               "perf's with 'perf probe --del'");
    VEC_EACH (definition, &options.definitions)
        TRY(probe_definition_try(*definition, options.binary, &environment, options.is_quiet));
    if (options.definitions.count || options.unwanted)
        return NULL;
    if (!!options.pattern + !!options.marker_pattern + !!options.function != 1)
        return error_usage("give either --funcs or -L, or --markers; see 'dotperf probe --help'");
    if (!options.pattern && !options.binary)
        return error_usage("%s needs a program or library; give it with -x",
                           options.function ? "-L" : "--markers");
    AUTO(binary_close) struct binary binary = {0};
    if (options.binary)
        TRY(binary_open(&binary, options.binary, &(struct loaded_files){0}, &environment));
    struct output output = {0};
    struct error *error = (options.function  ? print_source
                           : options.pattern ? print_functions
                                             : print_markers)(&options, &binary, &output);
    return error_first(error, output_close(&output));
}
