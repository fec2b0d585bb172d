#include "analyzer/samples/read_options.h"

#include "analyzer/samples/pattern.h"

static struct error *parse_debug_dir(void *field, const char *value)
{
    vec_push((string_vec *)field, must_strdup(value));
    return NULL;
}

static struct error *parse_pattern(void *field, const char *value)
{
    AUTO(pattern_deinit) struct pattern pattern;
    TRY(pattern_init(&pattern, value));
    vec_push((string_vec *)field, must_strdup(value));
    return NULL;
}

#define FIELD(name) offsetof(struct read_options, name)

const struct option_spec thread_option_specs[] = {
    {"jobs", 'j', OPTION_NUMBER, "THREADS", "threads to use (default: one for each CPU)",
     FIELD(threads), NULL},
    {0},
};

const struct option_spec symbol_option_specs[] = {
    {"symfs", 0, OPTION_STRING, "DIR", "look for the recorded paths under this root",
     FIELD(symbols.symfs), NULL},
    {"debug-dir", 0, OPTION_CALL, "DIR", "look for objects and debug files here, by build-id",
     FIELD(symbols.debug_dirs), parse_debug_dir},
    {"kallsyms", 0, OPTION_STRING, "FILE", "kernel symbols, in place of the recorded ones",
     FIELD(symbols.kallsyms), NULL},
    {0},
};

const struct option_spec naming_option_specs[] = {
    {"inline", 0, OPTION_SWITCH, NULL, "inlined functions in stacks (default: yes)", FIELD(inlined),
     NULL},
    {"demangle", 0, OPTION_SWITCH, NULL, "names of C++ and Rust as in their source (default: yes)",
     FIELD(symbols.demangles), NULL},
    {"demangle-kernel", 0, OPTION_IGNORED, NULL, "no-op: the kernel's names are always demangled",
     0, NULL},
    {"full-source-path", 0, OPTION_FLAG, NULL, "whole paths in source lines",
     FIELD(full_source_paths), NULL},
    {0},
};

const struct option_spec range_option_specs[] = {
    {"since", 0, OPTION_CALL, "WHEN",
     "only from this wall time on: 03:10, '2026-12-29 03:10',\n2026-12-29T03:10:20Z, @SECONDS or "
     "-5m",
     FIELD(input.range.since), wall_time_parse},
    {"until", 0, OPTION_CALL, "WHEN", "only before this wall time", FIELD(input.range.until),
     wall_time_parse},
    {0},
};

const struct option_spec task_filter_option_specs[] = {
    {"pid", 0, OPTION_PIDS, "LIST", "only these processes", FIELD(filter.pids), NULL},
    {"tid", 0, OPTION_PIDS, "LIST", "only these threads", FIELD(filter.tids), NULL},
    {"comms", 'c', OPTION_LIST, "LIST", "only threads with these names", FIELD(filter.comms), NULL},
    {"cpu", 'C', OPTION_CPUS, "LIST", "only these CPUs", FIELD(filter.cpus), NULL},
    {"time", 0, OPTION_CALL, "RANGE", "only START,STOP in seconds, or shares: 0%-10%, 10%/2",
     FIELD(filter), filter_parse_time},
    {0},
};

const struct option_spec name_filter_option_specs[] = {
    {"dsos", 'd', OPTION_LIST, "LIST", "only samples in these objects, by name or path",
     FIELD(filter.dsos), NULL},
    {"symbols", 'S', OPTION_LIST, "LIST", "only samples in these functions", FIELD(filter.symbols),
     NULL},
    {0},
};

const struct option_spec frame_filter_option_specs[] = {
    {"focus", 0, OPTION_CALL, "REGEX", "only samples with a matching function in their stack",
     FIELD(filter.patterns[PATTERN_FOCUS]), parse_pattern},
    {"ignore", 0, OPTION_CALL, "REGEX", "only samples without one",
     FIELD(filter.patterns[PATTERN_IGNORE]), parse_pattern},
    {"hide", 0, OPTION_CALL, "REGEX",
     "take matching functions out of stacks; their callers\nget their time",
     FIELD(filter.patterns[PATTERN_HIDE]), parse_pattern},
    {"show", 0, OPTION_CALL, "REGEX", "take all other functions out of stacks",
     FIELD(filter.patterns[PATTERN_SHOW]), parse_pattern},
    {0},
};

const struct option_spec event_filter_option_specs[] = {
    {"event", 'e', OPTION_LIST, "LIST", "only these events", FIELD(filter.events), NULL},
    {"clip", 0, OPTION_FLAG, NULL,
     "count the part of each wait that is inside --time, and\nnot the waits that begin there",
     FIELD(filter.clips), NULL},
    {0},
};

void read_options_deinit(struct read_options *options)
{
    string_vec_deinit(&options->symbols.debug_dirs);
    filter_deinit(&options->filter);
}
