#include <fnmatch.h>
#include <unistd.h>

#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/commands/config.h"
#include "analyzer/cli/counting/event_option.h"
#include "analyzer/cli/vendor/tables.h"
#include "analyzer/cli/views/output.h"
#include "analyzer/export/report_json.h"
#include "analyzer/probes/markers.h"
#include "common/cli/command_line.h"
#include "common/json.h"
#include "common/text.h"
#include "format/event_names.h"
#include "recorder/events/pmu.h"
#include "recorder/events/probe.h"
#include "recorder/events/tracefs.h"

struct list_options {
    bool as_json;
    enum choice describes;
    const char *binary, *event_file;
    struct output_options output;
};

static const struct option_spec specs[] = {
    {"exec", 'x', OPTION_STRING, "BINARY", "list the markers of this program or library instead",
     offsetof(struct list_options, binary), NULL},
    {"event-file", 0, OPTION_STRING, "FILE", "also list the events in a vendor's JSON file",
     offsetof(struct list_options, event_file), NULL},
    {"json", 'j', OPTION_FLAG, NULL, "print JSON", offsetof(struct list_options, as_json), NULL},
    {"desc", 'd', OPTION_SWITCH, NULL, "describe vendors' events (default: yes)",
     offsetof(struct list_options, describes), NULL},
    {"long-desc", 'v', OPTION_IGNORED, NULL, "no-op: an event has one description", 0, NULL},
    {"pager", 0, OPTION_SWITCH, NULL, "page on a terminal (default: yes)",
     offsetof(struct list_options, output.pager), NULL},
    {0},
};

enum kind {
    KIND_HARDWARE,
    KIND_SOFTWARE,
    KIND_CACHE,
    KIND_PMU,
    KIND_TRACEPOINT,
    KIND_BREAKPOINT,
    KIND_PROBE,
    KIND_MARKER,
    KIND_VENDOR,
    KIND_TOOL
};
static const struct {
    const char *name, *short_name;
} kinds[] = {{"hardware", "hw"},   {"software", "sw"},    {"cache", "hwcache"}, {"pmu", "pmu"},
             {"tracepoint", "tp"}, {"breakpoint", "mem"}, {"probe", "probe"},   {"marker", "sdt"},
             {"vendor", "pfm"},    {"tool", "tool"}};

struct listing {
    char *const *patterns;
    json_t *events;
};

static bool is_wanted(const struct listing *listing, const char *name, enum kind kind)
{
    for (char *const *pattern = listing->patterns; *pattern; pattern++) {
        size_t named = 0;
        while (named < ARRAY_SIZE(kinds) && strcmp(*pattern, kinds[named].name) != 0 &&
               strcmp(*pattern, kinds[named].short_name) != 0)
            named++;
        if (named < ARRAY_SIZE(kinds)
                ? named == kind
                : strcasestr(name, *pattern) || fnmatch(*pattern, name, FNM_CASEFOLD) == 0)
            return true;
    }
    return !*listing->patterns;
}

/* On this process, or else on a CPU, where some PMUs alone will count. */
static bool can_open(const char *name)
{
    AUTO(event_list_deinit) struct event_list list = {0};
    AUTO_CLOSE int fd = -1;
    if (failed(event_list_parse(&list, name)))
        return false;
    event_list_split_hybrid(&list);
    struct event *event = list.items;
    event->attr.disabled = 1;
    return !failed(event_open(event, 0, -1, -1, &fd)) ||
           !failed(event_open(event, -1, event->cpus.count ? event->cpus.items[0] : 0, -1, &fd));
}

static void add_event(const struct listing *listing, const char *name, enum kind kind)
{
    json_array_append_new(listing->events,
                          json_pack("{so ss}", "name", json_name(name), "kind", kinds[kind].name));
}

static void list_counters(const struct listing *listing)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    event_names_list(&names);
    pmu_list_aliases(NULL, &names);
    VEC_EACH (name, &names) {
        struct perf_event_attr attr = {0};
        enum kind kind = !event_name_lookup(*name, &attr)  ? KIND_PMU
                         : attr.type == PERF_TYPE_HARDWARE ? KIND_HARDWARE
                         : attr.type == PERF_TYPE_SOFTWARE ? KIND_SOFTWARE
                                                           : KIND_CACHE;
        if (is_wanted(listing, *name, kind) && can_open(*name))
            add_event(listing, *name, kind);
    }
    for (size_t i = 0; i < TIME_KINDS; i++)
        if (is_wanted(listing, time_names[i], KIND_TOOL) && can_open("cpu-clock"))
            add_event(listing, time_names[i], KIND_TOOL);
}

/* There are thousands, so one event of a PMU stands for all that follow it. */
static struct error *list_vendors(const struct listing *listing, const char *path)
{
    AUTO(string_vec_deinit) string_vec paths = {0};
    AUTO(vendor_events_deinit) vendor_event_vec events = {0};
    AUTO_FREE char *tried = NULL;
    bool may_open = false;
    if (path)
        vec_push(&paths, must_strdup(path));
    TRY(vendor_events_read(&paths, NULL, &events));
    VEC_EACH (event, &events) {
        if (!is_wanted(listing, event->name, KIND_VENDOR))
            continue;
        if (!tried || !text_starts_with(event->definition, tried)) {
            free(tried);
            tried = must_strndup(event->definition, strcspn(event->definition, "/") + 1);
            AUTO_FREE char *trial = must_asprintf("%s/", event->definition);
            may_open = can_open(*trial == '/' ? "cpu/cycles/" : trial);
        }
        if (!may_open)
            continue;
        add_event(listing, event->name, KIND_VENDOR);
        json_object_set_new(json_array_get(listing->events, json_array_size(listing->events) - 1),
                            "description", json_name(event->description));
    }
    return NULL;
}

/* To open and close a tracepoint takes the kernel tens of milliseconds, so one stands for all. */
static void list_tracepoints(const struct listing *listing, struct warnings *warnings)
{
    AUTO_FREE char *root = NULL;
    AUTO(string_vec_deinit) string_vec names = {0};
    struct error *error = tracefs_find(&root);
    if (error && (is_wanted(listing, "", KIND_TRACEPOINT) || !json_array_size(listing->events)))
        warn(warnings, "tracefs-unavailable", "tracepoints and probes are not listed: %s",
             error->message);
    if (failed(error))
        return;
    tracefs_match(root, "*", "*", &names);
    enum choice may_open = CHOICE_DEFAULT;
    VEC_EACH (name, &names) {
        if (!is_wanted(listing, *name, KIND_TRACEPOINT) || text_starts_with(*name, "ftrace:") ||
            text_starts_with(*name, "dotperf_"))
            continue;
        may_open = may_open ? may_open : can_open(*name) ? CHOICE_YES : CHOICE_NO;
        if (may_open == CHOICE_YES)
            add_event(listing, *name, KIND_TRACEPOINT);
    }
}

static void list_forms(const struct listing *listing)
{
    static const char *const probes[] = {"uprobe:BINARY:FUNCTION",    "uprobe:BINARY:FILE:LINE",
                                         "uretprobe:BINARY:FUNCTION", "kprobe:FUNCTION",
                                         "kretprobe:FUNCTION",        "call:BINARY:FUNCTION"};
    if (is_wanted(listing, "mem:", KIND_BREAKPOINT) && can_open("mem:0x1000:w"))
        add_event(listing, "mem:ADDRESS[/LENGTH][:ACCESS]", KIND_BREAKPOINT);
    for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
        if (is_wanted(listing, probes[i], KIND_PROBE) &&
            !failed(probes_check(*probes[i] == 'k' ? "kprobe" : "uprobe")))
            add_event(listing, probes[i], KIND_PROBE);
    if (is_wanted(listing, MARKER_PREFIX, KIND_MARKER) && !failed(probes_check("uprobe")))
        add_event(listing, MARKER_PREFIX "PROVIDER:NAME[@BINARY]", KIND_MARKER);
}

static struct error *list_markers(const struct listing *listing, const char *name)
{
    const struct environment environment = terminal_environment();
    AUTO(binary_close) struct binary binary = {0};
    AUTO(marker_summaries_deinit) marker_summary_vec markers = {0};
    TRY(binary_open(&binary, name, &(struct loaded_files){0}, &environment));
    markers_list(&binary, &markers);
    VEC_EACH (marker, &markers)
        if (is_wanted(listing, marker->name, KIND_MARKER))
            add_event(listing, marker->name, KIND_MARKER);
    return NULL;
}

struct error *command_list(int argc, char **argv)
{
    AUTO(option_defaults_deinit) struct option_defaults defaults = {0};
    struct list_options options = {0};
    const struct option_group group = {"List", specs, &options};
    struct command_line line = {
        .command = "dotperf list",
        .operands = "[PATTERN...]",
        .description = "Lists the events that this machine has and this user may open. A pattern "
                       "is part of a name,\n"
                       "a glob, or a kind: hw, sw, cache, pmu, tracepoint, breakpoint, probe, sdt, "
                       "vendor or tool.",
        .examples = "  dotperf list sw\n"
                    "  dotperf list -x ./server\n"
                    "  dotperf list 'sched:*' --json\n",
        .groups = &group,
        .group_count = 1,
        .permutes = true,
    };
    TRY(config_parse(&defaults, &line, argc, argv));
    if (line.showed_help)
        return NULL;
    AUTO_JSON json_t *events = json_array();
    AUTO(warnings_deinit) struct warnings warnings = {0};
    const struct listing listing = {line.rest, events};
    if (options.binary) {
        TRY(list_markers(&listing, options.binary));
        if (!json_array_size(events))
            warn(&warnings, "no-events", "%s has no marker%s", options.binary,
                 *line.rest ? " that matches" : "s");
    } else {
        list_counters(&listing);
        TRY(list_vendors(&listing, options.event_file));
        list_forms(&listing);
        list_tracepoints(&listing, &warnings);
    }
    if (!json_array_size(events) && !warnings.count)
        warn(&warnings, "no-events", "%s",
             can_open("cpu-clock")
                 ? "no event that can be opened here matches; without a pattern, all are listed"
                 : "this user may open no event here; 'dotperf stat true' says why");
    struct output output;
    output_open(&output, &options.output, &warnings);
    if (options.as_json) {
        AUTO_JSON json_t *root =
            json_pack("{sO so}", "events", events, "warnings", warnings_to_json(&warnings));
        json_add_text(&output.text, root, JSON_INDENT(1));
        buf_add_char(&output.text, '\n');
    }
    for (size_t i = 0; !options.as_json && i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        AUTO_FREE char *name = text_inert(json_get_string(event, "name", ""));
        buf_printf(&output.text, "%-52s [%s]\n", name, json_get_string(event, "kind", ""));
        AUTO_FREE char *description = text_inert(json_get_string(event, "description", ""));
        if (*description && options.describes != CHOICE_NO)
            buf_printf(&output.text, "    %s\n", description);
    }
    return output_close(&output);
}
