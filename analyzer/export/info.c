#include "analyzer/export/info.h"

#include "analyzer/export/info_folder.h"
#include "analyzer/export/report_json.h"
#include "analyzer/input/excerpt.h"
#include "analyzer/input/folder.h"
#include "common/sort.h"
#include "common/text.h"
#include "common/units.h"
#include "format/labels.h"

#include <inttypes.h>
#include <time.h>

static uint64_t record_bytes(const struct recording *recording)
{
    uint64_t total = 0;
    VEC_EACH (stream, &recording->streams)
        total += stream->kind == STREAM_EXTRACT || stream->is_derived ? 0 : stream->blob.size_bytes;
    return total;
}

static struct short_text start_time(const struct features *features)
{
    struct short_text result = {""};
    time_t seconds = (time_t)(features->wall_ns / NS_PER_SECOND);
    struct tm parts;
    if (features->wall_ns && gmtime_r(&seconds, &parts))
        strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%SZ", &parts);
    return result;
}

/* The objects that have samples, the busiest first, as the values of `order`. */
static void order_objects(const struct tally *tally, keyed_vec *order)
{
    for (size_t id = 0; id < tally->objects.count; id++)
        if (tally->objects.items[id].samples)
            vec_push(order, (struct keyed){~tally->objects.items[id].samples, id});
    vec_sort_by_key(order);
}

static const struct object_outcome *outcome_of(const struct profile *profile, uint64_t id)
{
    return &profile->naming.outcomes
                .items[object_is_in_kallsyms(&profile->objects.items[id]) ? OBJECT_KERNEL : id];
}

static const struct {
    const char *code, *explanation;
} statuses[] = {
    [STATUS_NO_FILE] = {"no-file", "not backed by a file"},
    [STATUS_FOUND] = {"found", "symbols from"},
    [STATUS_MISSING] = {"missing", "no symbols: it is missing"},
    [STATUS_MISMATCH] = {"mismatch", "no symbols: the file has changed"},
    [STATUS_FORBIDDEN] = {"missing", "no symbols: this user may not read it"},
    [STATUS_NOT_ELF] = {"not-elf", "no symbols: it is not an ELF file"},
};

static void print_field(struct buf *out, const char *label, const char *format, ...) PRINTF_LIKE(3);

static void print_field(struct buf *out, const char *label, const char *format, ...)
{
    AUTO(buf_deinit) struct buf value = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&value, format, arguments);
    va_end(arguments);
    if (!value.size)
        return;
    buf_printf(out, "%-12s", label);
    text_add_inert(out, buf_string(&value), "");
    buf_add_char(out, '\n');
}

static void print_words(struct buf *out, const char *label, const string_vec *words)
{
    AUTO(buf_deinit) struct buf line = {0};
    VEC_EACH (word, words)
        buf_printf(&line, **word && !strpbrk(*word, " \t") ? "%s%s" : "%s'%s'",
                   line.size ? " " : "", *word);
    print_field(out, label, "%s", buf_string(&line));
}

static const char *or_unknown(const char *text)
{
    return text ? text : "unknown";
}

static void print_origin(const struct profile *profile, const struct recording *recording,
                         struct buf *out)
{
    if (recording->counted) {
        print_field(out, "recording", "%s (folded stacks)", recording->name);
        return;
    }
    const struct features *features = &recording->features;
    AUTO(buf_deinit) struct buf cpus = {0};
    idset_format(&features->sampled_cpus, &cpus);
    print_field(out, "recording", "%s (%s format %" PRIu64 ", %s of records)", recording->name,
                recording->format_name, features->format_version,
                format_size(record_bytes(recording)).text);
    print_field(out, "state", "%s", profile->is_complete ? "complete" : "incomplete");
    print_words(out, "command", &recording->command_line);
    print_field(out, "host", "%s (%s, Linux %s)", or_unknown(features->host),
                or_unknown(features->arch), or_unknown(features->kernel_release));
    print_field(out, "started", "%s", start_time(features).text);
    print_field(out, "duration", "%.3f s", (double)profile->duration_ns / (double)NS_PER_SECOND);
    if (recording->has_summary && recording->summary.exit_status >= 0)
        print_field(out, "exit status", "%d", recording->summary.exit_status);
    print_field(out, "cpus", "%s", buf_string(&cpus));
    print_field(out, "cgroup", "%s", features->cgroup ? features->cgroup : "");
    print_words(out, "labels", &features->labels);
    print_field(out, "clock", "%s", or_unknown(features->clock));
    print_words(out, "unavailable", &features->missing);
}

static void print_segments(const struct recording *recording, struct buf *out)
{
    const struct folder *folder = recording->folder;
    size_t count = json_array_size(json_object_get(recording->excerpt, "segments"));
    if (folder && !recording->request.first_segment) {
        const struct folder_counts *counts = &folder->counts;
        print_field(out, "folder", "%zu segment%s, %s to %s%s", folder->segments.count,
                    folder->segments.count == 1 ? "" : "s",
                    format_wall_time(folder->segments.items[0].start_wall_ns).text,
                    format_wall_time(vec_last(&folder->segments)->end_wall_ns).text,
                    folder->is_running ? ", still recording" : "");
        print_field(out, "dropped", "%" PRIu64 " segments, %" PRIu64 " of them unshipped",
                    counts->dropped, counts->dropped_unshipped);
        if (counts->unshipped)
            print_field(out, "unshipped", "%" PRIu64 " segments", counts->unshipped);
    }
    if (count)
        print_field(out, "segments", "%zu, from number %" PRIu64, count,
                    recording->features.segment.number);
    else if (recording->features.segment.number)
        print_field(out, "segment", "number %" PRIu64, recording->features.segment.number);
    const json_t *gaps = json_object_get(recording->excerpt, "gaps");
    for (size_t i = 0; i < json_array_size(gaps); i++) {
        AUTO_FREE char *text = gap_describe(json_array_get(gaps, i));
        print_field(out, i ? "" : "gaps", "%s", text);
    }
    const struct span *window = &recording->window;
    if (recording->has_window && window->begin)
        print_field(out, "since", "%s",
                    format_wall_time(recording_wall_time(recording, window->begin)).text);
    if (recording->has_window && window->end < UINT64_MAX)
        print_field(out, "until", "%s",
                    format_wall_time(recording_wall_time(recording, window->end)).text);
}

static void print_objects(const struct profile *profile, struct buf *out)
{
    AUTO(keyed_vec_deinit) keyed_vec order = {0};
    order_objects(&profile->tally, &order);
    VEC_EACH (entry, &order) {
        const struct object *object = &profile->objects.items[entry->value];
        const struct object_outcome *outcome = outcome_of(profile, entry->value);
        const struct object_tally *tally = &profile->tally.objects.items[entry->value];
        print_field(out, entry == order.items ? "objects" : "", "%6.2f%%  %s",
                    percent_of(tally->samples, profile->tally.all.samples), object->path);
        if (object->key.identity.build_id.size)
            print_field(out, "", "         build-id %s",
                        build_id_hex(&object->key.identity.build_id).text);
        if (!outcome->source)
            print_field(out, "", "         %s", statuses[outcome->status].explanation);
        else
            print_field(out, "", "         %s %s; they name %.1f%% of its samples",
                        statuses[outcome->status].explanation,
                        strcmp(outcome->source, object->path) != 0 ? outcome->source
                                                                   : "the file itself",
                        percent_of(tally->samples - tally->unnamed.samples, tally->samples));
    }
}

void info_add_text(const struct profile *profile, const struct recording *recording,
                   struct buf *out)
{
    const struct tally *tally = &profile->tally;
    const struct loss *loss = &profile->loss;
    const char *label = "events";
    print_origin(profile, recording, out);
    print_segments(recording, out);
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        if (!profile_lists_event(profile, i))
            continue;
        if (recording->counted)
            print_field(out, label, "%s: %" PRIu64 " samples", event->name,
                        tally->events.items[i].samples);
        else
            print_field(out, label, "%s: %" PRIu64 " samples, %s %" PRIu64 "%s%s%s%s", event->name,
                        tally->events.items[i].samples, event->attr.freq ? "at" : "period",
                        (uint64_t)event->attr.sample_period, event->attr.freq ? " Hz" : "",
                        event->attr.sample_type & PERF_SAMPLE_CALLCHAIN ? ", with stacks" : "",
                        event->filter ? ", where " : "", event->filter ? event->filter : "");
        label = "";
    }
    print_field(out, "samples", "%" PRIu64 " (%.1f%% without a name)", tally->all.samples,
                percent_of(tally->unnamed, tally->all.samples));
    if (recording->counted)
        return;
    print_field(out, "lost", "%s%" PRIu64 " samples, %" PRIu64 " sideband records",
                loss->is_exact ? "" : "at least ", loss->samples, loss->sideband);
    if (loss->skipped)
        print_field(out, "skipped", "%" PRIu64 " samples, by the kernel's timer or PMU",
                    loss->skipped);
    struct stack_counts stacks = tally_stack_counts(tally);
    if (tally->stacks.samples)
        print_field(out, "stacks", "%.1f%% complete, %.1f%% truncated, %.1f%% unresolved",
                    percent_of(stacks.complete, tally->stacks.samples),
                    percent_of(stacks.truncated, tally->stacks.samples),
                    percent_of(stacks.unresolved, tally->stacks.samples));
    if (features_require(&recording->features, REQUIRES_UNWOUND))
        print_field(out, "dumps", "%" PRIu64 " samples kept their registers and stack contents",
                    profile->totals.dumps);
    print_objects(profile, out);
    for (size_t i = 0; i < json_array_size(recording->missed); i++) {
        const json_t *entry = json_array_get(recording->missed, i);
        print_field(out, i ? "" : "not kept", "%s: %s", json_get_string(entry, "path", "?"),
                    json_get_string(entry, "reason", "?"));
    }
}

void info_add_comments(const struct profile *profile, const struct recording *recording,
                       struct buf *out)
{
    struct buf plain = {0};
    info_add_text(profile, recording, &plain);
    char *rest = buf_string(&plain);
    for (const char *line; (line = strsep(&rest, "\n")) && *line;)
        buf_printf(out, "# %s\n", line);
    buf_add_string(out, "#\n");
    buf_deinit(&plain);
}

static json_t *events_to_json(const struct profile *profile)
{
    json_t *array = json_array();
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct weight *total = &profile->tally.events.items[i];
        if (profile_lists_event(profile, i))
            json_array_append_new(array, json_pack("{so so so}", "name",
                                                   json_name(profile->events.items[i].name),
                                                   "samples", json_count(total->samples), "period",
                                                   json_count(total->period)));
    }
    return array;
}

static json_t *objects_to_json(const struct profile *profile)
{
    AUTO(keyed_vec_deinit) keyed_vec order = {0};
    order_objects(&profile->tally, &order);
    json_t *array = json_array();
    VEC_EACH (entry, &order) {
        const struct object_outcome *outcome = outcome_of(profile, entry->value);
        const struct object_tally *tally = &profile->tally.objects.items[entry->value];
        json_t *object = json_object();
        json_set_object(object, "dso", "build_id", &profile->objects.items[entry->value]);
        json_object_set_new(object, "status", json_string(statuses[outcome->status].code));
        json_object_set_new(object, "symbols_from", json_name(outcome->source));
        json_object_set_new(object, "samples", json_count(tally->samples));
        json_object_set_new(
            object, "unresolved",
            json_count(entry->value == OBJECT_UNKNOWN ? tally->samples : tally->unnamed.samples));
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *losses_to_json(const struct summary *summary)
{
    json_t *array = json_array();
    VEC_EACH (cpu, &summary->cpus)
        if (cpu->lost || cpu->lost_sideband)
            json_array_append_new(array, json_pack("{si so so}", "cpu", cpu->cpu, "lost",
                                                   json_count(cpu->lost), "lost_sideband",
                                                   json_count(cpu->lost_sideband)));
    return array;
}

json_t *info_to_json(const struct profile *profile, const struct recording *recording)
{
    const struct features *features = &recording->features;
    const struct loss *loss = &profile->loss;
    struct stack_counts stacks = tally_stack_counts(&profile->tally);
    json_t *words = json_array();
    VEC_EACH (word, &recording->command_line)
        json_array_append_new(words, json_name(*word));
    json_t *missing = json_array();
    VEC_EACH (name, &features->missing)
        json_array_append_new(missing, json_name(*name));
    bool has_status = recording->has_summary && recording->summary.exit_status >= 0;
    const struct {
        const char *key;
        json_t *value;
    } fields[] = {
        {"format", json_string(recording->format_name)},
        {"format_version", json_count(features->format_version)},
        {"complete", json_boolean(profile->is_complete)},
        {"command_line", words},
        {"host", json_name(features->host)},
        {"labels", labels_to_json(&features->labels)},
        {"arch", json_name(features->arch)},
        {"kernel", json_name(features->kernel_release)},
        {"cpus", json_idset(&features->sampled_cpus)},
        {"clock", json_name(features->clock)},
        {"started", json_name(features->wall_ns ? start_time(features).text : NULL)},
        {"clock_ns", features->wall_ns ? json_wide(features->clock_ns) : json_null()},
        {"wall_ns", features->wall_ns ? json_wide(features->wall_ns) : json_null()},
        {"duration_ns", json_count(profile->duration_ns)},
        {"exit_status", has_status ? json_integer(recording->summary.exit_status) : json_null()},
        {"samples", json_count(profile->tally.all.samples)},
        {"unresolved", json_count(profile->tally.unnamed)},
        {"uncertain", json_count(profile->tally.uncertain.samples)},
        {"lost", json_count(loss->samples)},
        {"lost_exact", json_boolean(loss->is_exact)},
        {"lost_sideband", json_count(loss->sideband)},
        {"skipped", json_count(loss->skipped)},
        {"lost_by_cpu", losses_to_json(&recording->summary)},
        {"missing", missing},
        {"throttled_ns", json_count(profile->throttled_ns)},
        {"stacks",
         json_pack("{so so so}", "complete", json_count(stacks.complete), "truncated",
                   json_count(stacks.truncated), "unresolved", json_count(stacks.unresolved))},
        {"stack_dumps", json_count(profile->totals.dumps)},
        {"not_kept", recording->missed ? json_deep_copy(recording->missed) : json_array()},
        {"events", events_to_json(profile)},
        {"objects", objects_to_json(profile)},
        {"warnings", warnings_to_json(&profile->warnings)},
    };
    json_t *root = json_object();
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        json_object_set_new(root, fields[i].key, fields[i].value);
    info_set_segments(root, recording);
    return root;
}

void info_add_json(const struct profile *profile, const struct recording *recording,
                   struct buf *out)
{
    AUTO_JSON json_t *parts = json_pack("[o]", info_to_json(profile, recording));
    info_add_json_of_parts(parts, out);
}

void info_add_json_of_parts(json_t *parts, struct buf *out)
{
    AUTO_JSON json_t *root = info_sum_parts(parts);
    json_add_text(out, root, JSON_INDENT(1));
    buf_add_char(out, '\n');
}
