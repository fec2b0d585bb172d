#include "analyzer/cli/commands/reading.h"

#include "analyzer/cli/commands/config.h"
#include "analyzer/cli/views/payload.h"
#include "analyzer/input/counted.h"
#include "analyzer/input/folder.h"
#include "analyzer/profile/open.h"
#include "analyzer/profile/twins.h"
#include "common/cli/command_line.h"
#include "common/file.h"
#include "common/text.h"
#include "format/layout.h"

#include <libgen.h>
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

static struct error *parse_input(void *field, const char *value)
{
    vec_push(&((struct reading *)field)->inputs, value);
    return *value ? NULL : error_usage("the value is empty");
}

static struct error *parse_color(void *field, const char *value)
{
    enum choice *choice = field;
    if (!value || !strcmp(value, "always"))
        *choice = CHOICE_YES;
    else if (!strcmp(value, "never"))
        *choice = CHOICE_NO;
    else if (!strcmp(value, "auto"))
        *choice = CHOICE_DEFAULT;
    else
        return error_usage("'%s' is not always, never or auto", value);
    return NULL;
}

static struct error *refuse_frames(void *field, const char *value)
{
    (void)field;
    (void)value;
    return error_usage(
        "this command reads no stacks; use 'dotperf latency', as with -e runnable or -e syscall");
}

static const struct option_spec refused_frame_options[] = {
    {"focus", 0, OPTION_CALL, "REGEX", NULL, 0, refuse_frames},
    {"ignore", 0, OPTION_CALL, "REGEX", NULL, 0, refuse_frames},
    {"hide", 0, OPTION_CALL, "REGEX", NULL, 0, refuse_frames},
    {"show", 0, OPTION_CALL, "REGEX", NULL, 0, refuse_frames},
    {0},
};

#define FIELD(name) offsetof(struct reading, name)

static const struct option_spec input_options[] = {
    {"input", 'i', OPTION_CALL, "PATH",
     "a directory, archive, stream, perf.data or folded stacks,\nor - for stdin (default: .perf, "
     "or else perf.data)",
     0, parse_input},
    {"from-dumps", 0, OPTION_FLAG, NULL,
     "after record --keep-dumps all: unwind the dumps again,\nin place of the stacks that the "
     "recorder found",
     FIELD(options.prefers_dumps), NULL},
    {"force", 'f', OPTION_IGNORED, NULL, "no-op: any file that you may read is read", 0, NULL},
    {0},
};

static const struct option_spec output_options[] = {
    {"pager", 0, OPTION_SWITCH, NULL, "page on a terminal (default: yes)",
     FIELD(output_options.pager), NULL},
    {"color", 0, OPTION_OPTIONAL, "WHEN", "always, never or auto (the default)",
     FIELD(output_options.color), parse_color},
    {"stdio-color", 0, OPTION_OPTIONAL, "WHEN", NULL, FIELD(output_options.color), parse_color},
    {0},
};

struct error *reading_parse(struct reading *reading, struct command_line line,
                            struct option_group own, int argc, char **argv)
{
    static const struct option_spec none[] = {{0}};
    bool has_names = reading->takes != TAKES_TASK_FILTERS;
    const struct option_group groups[] = {
        {own.title, reading->more_options.specs ? reading->more_options.specs : none,
         reading->more_options.target},
        {NULL, own.specs, own.target},
        {NULL, reading->keying ? time_quantum_specs : none, reading->keying},
        {"Input", input_options, reading},
        {NULL, range_option_specs, &reading->options},
        {NULL, thread_option_specs, &reading->options},
        {has_names ? "Symbols" : NULL, has_names ? symbol_option_specs : none, &reading->options},
        {"Output", has_names ? naming_option_specs : none, &reading->options},
        {NULL, output_options, reading},
        {"Filters", task_filter_option_specs, &reading->options},
        {NULL, has_names ? name_filter_option_specs : none, &reading->options},
        {NULL, has_names ? frame_filter_option_specs : refused_frame_options, &reading->options},
        {NULL, has_names && !reading->only_event ? event_filter_option_specs : none,
         &reading->options}};
    line.groups = groups;
    line.group_count = reading->takes == TAKES_INPUT_ONLY ? 6
                       : reading->takes == TAKES_SYMBOLS  ? 7
                                                          : ARRAY_SIZE(groups);
    line.permutes = !reading->takes_command;
    if (reading->keying)
        reading->keying->speller = &payload_speller;
    TRY(config_parse(&reading->defaults, &line, argc, argv));
    reading->is_done = line.showed_help;
    reading->operands = line.rest;
    if (reading->only_event)
        vec_push(&reading->options.filter.events, must_strdup(reading->only_event));
    if (!reading->is_done && reading->options.filter.clips &&
        !reading->options.filter.times.count && !wall_range_is_given(&reading->options.input.range))
        return error_usage("--clip cuts intervals to a range; give --time too");
    if (!reading->is_done && reading->inputs.count > 1 && !reading->merges)
        return error_usage(
            "'%s' reads one recording; report, fold, flame and export to pprof take several -i",
            line.command);
    return reading->check_options && !reading->is_done ? reading->check_options(own.target) : NULL;
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

static bool is_pipe(const char *path)
{
    struct stat status;
    return path &&
           (strcmp(path, "-") != 0 ? stat(path, &status) : fstat(STDIN_FILENO, &status)) == 0 &&
           !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

/* glibc keeps the tables that each thread has outgrown. Giving them back costs a few percent. */
static void suit_allocator(size_t threads)
{
    enum { FEW_THREADS = 4 };
    if (threads <= FEW_THREADS)
        return;
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 256 * KIB);
#endif
}

struct error *reading_open_part(const struct reading *reading, struct session *session,
                                size_t index, const struct input_request *part)
{
    const char *path = index < reading->inputs.count ? reading->inputs.items[index] : NULL;
    const struct environment environment = terminal_environment();
    /* In `record -o - | report -i -`, the first Ctrl-C is meant for the recorder. */
    const struct sigaction once = {.sa_handler = do_nothing, .sa_flags = SA_RESETHAND | SA_RESTART};
    struct sigaction before;
    sigaction(SIGINT, is_pipe(path) ? &once : NULL, &before);
    struct error *error = session_open_part(session, &environment, path, &reading->options, part);
    sigaction(SIGINT, &before, NULL);
    if (!error && session->recording.counted && !reading->merges && !reading->takes_counted)
        return counted_lacks(session->recording.name, "records, times or addresses");
    if (!error && !reading->merges && !reading->takes_parts)
        error = recording_refuse_parts(&session->recording);
    if (error || reading->takes == TAKES_INPUT_ONLY)
        return error;
    suit_allocator(session_threads(session));
    error = session_prepare(session, &reading->derive);
    if (part || recording_next_part(&session->recording))
        error = error_context(error, "in the run from %s (choose runs with --since and --until)",
                              format_wall_time(session->recording.features.wall_ns).text);
    return reading->inputs.count > 1 ? error_context(error, "%s", path) : error;
}

/* A recording's folder changes last when its summary is written. */
static bool perf_data_is_newer(void)
{
    struct stat ours, theirs;
    return stat(DEFAULT_RECORDING, &ours) == 0 && stat(FILE_PERF_DATA, &theirs) == 0 &&
           timespec_ns(theirs.st_mtim) > timespec_ns(ours.st_mtim);
}

struct error *reading_open(struct reading *reading)
{
    reading->options.input.is_one_of_several = reading->inputs.count > 1;
    struct error *error = reading_open_part(reading, &reading->session, 0, NULL);
    if ((reading->inputs.count && !reading->has_default_input) || !perf_data_is_newer())
        return error;
    const char *advice =
        reading->has_default_input ? "name both recordings" : "give -i " FILE_PERF_DATA;
    if (!error)
        warn(&reading->session.recording.warnings, "perf-data-newer",
             "this is " DEFAULT_RECORDING ", but " FILE_PERF_DATA " is newer; to read that, %s",
             advice);
    return error_advise(error, "to read the newer " FILE_PERF_DATA ", %s", advice);
}

struct error *reading_begin(struct reading *reading, struct command_line line,
                            struct option_group own, int argc, char **argv)
{
    TRY(reading_parse(reading, line, own, argc, argv));
    return reading->is_done ? NULL : reading_open(reading);
}

/* The shares and counts in a run's warnings are of that run alone, so they must say which. */
static void name_run(struct warnings *warnings, const struct recording *run)
{
    VEC_EACH (warning, warnings) {
        if (!strcmp(warning->code, "gap") || !strcmp(warning->code, "segment-damaged"))
            continue; /* these give their own times */
        AUTO_FREE char *plain = warning->message;
        warning->message = must_asprintf("in the run from %s: %s",
                                         format_wall_time(run->features.wall_ns).text, plain);
    }
}

/* `rest` is NULL if the input has no more. */
static struct error *add_parts(struct reading *reading, size_t index,
                               const struct input_request *rest, uint32_t details,
                               const struct keying *keying)
{
    for (struct input_request part; rest;) {
        AUTO(session_deinit) struct session session = {0};
        AUTO(profile_deinit) struct profile other = {0};
        TRY(reading_open_part(reading, &session, index, rest));
        TRY(profile_build_keyed(&other, &session, details, keying));
        name_run(&other.warnings, &session.recording);
        profile_extend(&reading->profile, &other);
        if (!recording_next_part(&session.recording))
            break;
        part = *recording_next_part(&session.recording);
        rest = &part;
    }
    return NULL;
}

struct error *reading_run(struct reading *reading, uint32_t details)
{
    const struct keying none = {0}, *keying = reading->keying ? reading->keying : &none;
    TRY(profile_build_keyed(&reading->profile, &reading->session, details, keying));
    const struct input_request *rest = recording_next_part(&reading->session.recording);
    if (reading->merges && rest) {
        name_run(&reading->profile.warnings, &reading->session.recording);
        TRY(add_parts(reading, 0, rest, details, keying));
    }
    for (size_t i = 1; i < reading->inputs.count; i++) {
        AUTO(session_deinit) struct session session = {0};
        AUTO(profile_deinit) struct profile other = {0};
        TRY(reading_open_part(reading, &session, i, NULL));
        TRY(error_context(profile_build_keyed(&other, &session, details, keying), "%s",
                          reading->inputs.items[i]));
        rest = recording_next_part(&session.recording);
        if (rest)
            name_run(&other.warnings, &session.recording);
        profile_join(&reading->profile, &other);
        TRY(add_parts(reading, i, rest, details, keying));
    }
    if (reading->merges_twins)
        profile_merge_twins(&reading->profile, &reading->session.filter);
    return NULL;
}

const struct warnings *reading_warnings(const struct reading *reading)
{
    return reading->profile.inputs.count ? &reading->profile.warnings
                                         : &reading->session.recording.warnings;
}

struct output *reading_output(struct reading *reading)
{
    output_open(&reading->output, &reading->output_options, reading_warnings(reading));
    return &reading->output;
}

struct error *reading_open_destination(const struct reading *reading,
                                       struct destination *destination, const char *name,
                                       bool is_binary)
{
    AUTO_FREE char *copy = must_strdup(name);
    AUTO_FREE char *output = realpath(name, NULL), *folder = realpath(dirname(copy), NULL);
    const char *place = output ? output : folder;
    for (size_t i = 0; i == 0 || i < reading->inputs.count; i++) {
        AUTO_FREE char *input =
            realpath(i ? reading->inputs.items[i] : reading->session.recording.name, NULL);
        if (input && place && strcmp(name, "-") != 0 && text_starts_with(place, input) &&
            strchr("/", place[strlen(input)]))
            return error_usage(
                "%s is the recording that is being read, or inside it; choose another -o", name);
    }
    return output_file_open(destination, name, is_binary);
}

void reading_deinit(struct reading *reading)
{
    error_free(output_close(&reading->output));
#ifndef SANITIZED
    /* The process is about to end, which frees the model's many nodes at no cost. */
    reading->session.machine = (struct machine){0};
#endif
    profile_deinit(&reading->profile);
    session_deinit(&reading->session);
    read_options_deinit(&reading->options);
    vec_deinit(&reading->inputs);
    option_defaults_deinit(&reading->defaults);
}
