#include "format/metadata.h"

#include "common/json.h"
#include "common/text.h"
#include "format/labels.h"
#include "format/layout.h"
#include "format/record.h"

#include <inttypes.h>
#include <sys/utsname.h>

enum { MAX_ATTR_BYTES = 4096 };

static void add_document(json_t *root, struct buf *out)
{
    json_add_text(out, root, JSON_INDENT(1));
    buf_add_char(out, '\n');
    json_decref(root);
}

static json_t *strings_to_json(const string_vec *strings)
{
    json_t *array = json_array();
    VEC_EACH (string, strings)
        json_array_append_new(array, json_name(*string));
    return array;
}

static void strings_from_json(const json_t *array, string_vec *strings)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        vec_push(strings, must_strdup(text ? text : "?"));
    }
}

static void ids_from_json(const json_t *array, struct idset *ids)
{
    for (size_t i = 0; i < min_u64(json_array_size(array), MAX_CPUS); i++)
        idset_add(ids, (int32_t)json_as_u64(json_array_get(array, i), 0));
}

static char *copy_string(const json_t *object, const char *key, const char *fallback)
{
    const char *text = json_get_string(object, key, fallback);
    return text ? must_strdup(text) : NULL;
}

/* For any struct that starts with a CPU number. */
static int compare_cpus(const void *a, const void *b)
{
    int32_t left = *(const int32_t *)a, right = *(const int32_t *)b;
    return (left > right) - (left < right);
}

#define find_cpu(vec, cpu)                                                                         \
    ((vec)->count ? bsearch(&(cpu), (vec)->items, (vec)->count, VEC_ITEM_BYTES(vec), compare_cpus) \
                  : NULL)

static json_t *segment_to_json(const struct segment_place *segment)
{
    json_t *carried = json_array();
    VEC_EACH (own, &segment->carried)
        json_array_append_new(
            carried, json_pack("{si so}", "cpu", own->cpu, "bytes", json_count(own->size_bytes)));
    return json_pack("{so so so so}", "number", json_count(segment->number), "run",
                     json_count(segment->run), "run_wall_ns", json_wide(segment->run_wall_ns),
                     "carried", carried);
}

static void segment_from_json(const json_t *object, struct segment_place *segment)
{
    segment->number = json_get_u64(object, "number", 0);
    segment->run = json_get_u64(object, "run", 0);
    segment->run_wall_ns = json_get_u64(object, "run_wall_ns", 0);
    const json_t *carried = json_object_get(object, "carried");
    for (size_t i = 0; i < json_array_size(carried); i++) {
        const json_t *entry = json_array_get(carried, i);
        vec_push(&segment->carried, (struct carried_sideband){json_get_i32(entry, "cpu", -1),
                                                              json_get_u64(entry, "bytes", 0)});
    }
    vec_sort(&segment->carried, compare_cpus);
}

json_t *cpu_place_to_json(const struct cpu_place *place, bool is_sampled)
{
    return json_pack("{si si si si sb}", "cpu", place->cpu, "core", place->core, "socket",
                     place->socket, "node", place->node, "sampled", is_sampled);
}

void features_format(const struct features *features, struct buf *out)
{
    json_t *topology = json_array();
    VEC_EACH (place, &features->topology)
        json_array_append_new(
            topology, cpu_place_to_json(place, idset_has(&features->sampled_cpus, place->cpu)));
    json_t *root = json_pack("{ss si}", "format", FORMAT_NAME, "format_version", FORMAT_VERSION);
    json_object_set_new(root, "requires", strings_to_json(&features->requires));
    json_object_set_new(root, "producer", json_name(features->producer));
    json_object_set_new(root, "host", json_name(features->host));
    json_object_set_new(root, "arch", json_name(features->arch));
    json_object_set_new(root, "byte_order",
                        json_string(features->is_big_endian ? "big" : "little"));
    json_object_set_new(root, "kernel",
                        json_pack("{so ss}", "release", json_name(features->kernel_release),
                                  "build_id", build_id_hex(&features->kernel_build_id).text));
    json_object_set_new(root, "clock",
                        json_pack("{so so so}", "name", json_name(features->clock), "time_ns",
                                  json_wide(features->clock_ns), "wall_ns",
                                  json_wide(features->wall_ns)));
    json_object_set_new(root, "target", json_name(features->target));
    json_object_set_new(root, "build_id_maps", json_boolean(features->has_build_id_maps));
    json_object_set_new(root, "off_cpu", json_boolean(features->has_off_cpu));
    json_object_set_new(root, "switch_events", json_boolean(features->has_switch_events));
    json_object_set_new(root, "max_stack_frames", json_count(features->max_stack_frames));
    json_object_set_new(root, "sample_ring_bytes", json_count(features->sample_ring_bytes));
    json_object_set_new(root, "sideband_ring_bytes", json_count(features->sideband_ring_bytes));
    json_object_set_new(root, "unattached_threads", json_count(features->unattached_threads));
    json_object_set_new(root, "overwrite", json_boolean(features->is_flight_recording));
    if (features->is_in_pid_namespace)
        json_object_set_new(root, "pid_namespace", json_true());
    if (features->cgroup)
        json_object_set_new(root, "cgroup", json_name(features->cgroup));
    if (features->process_filter.count)
        json_object_set_new(root, "process_filter", json_idset(&features->process_filter));
    if (features->chosen_threads.count)
        json_object_set_new(root, "chosen_threads", json_idset(&features->chosen_threads));
    if (features->labels.count)
        json_object_set_new(root, "labels", labels_to_json(&features->labels));
    if (features->segment.number)
        json_object_set_new(root, "segment", segment_to_json(&features->segment));
    json_object_set_new(root, "missing", strings_to_json(&features->missing));
    json_object_set_new(root, "cpus", topology);
    add_document(root, out);
}

static struct error *check_version(const json_t *root, struct features *features)
{
    features->format_version = json_get_u64(root, "format_version", 0);
    if (strcmp(json_get_string(root, "format", ""), FORMAT_NAME) != 0 || !features->format_version)
        return error_new("it does not describe a dotperf recording");
    if (features->format_version > FORMAT_VERSION)
        return error_new("the recording has format version %" PRIu64
                         ", and this dotperf reads up to %d; "
                         "use a newer dotperf",
                         features->format_version, FORMAT_VERSION);
    strings_from_json(json_object_get(root, "requires"), &features->requires);
    VEC_EACH (need, &features->requires)
        if (strcmp(*need, REQUIRES_ZSTD) != 0 && strcmp(*need, REQUIRES_PROCESS_FILTER) != 0 &&
            strcmp(*need, REQUIRES_UNWOUND) != 0 && strcmp(*need, REQUIRES_GROUP_READS) != 0 &&
            strcmp(*need, REQUIRES_BRANCH_STACKS) != 0 && strcmp(*need, REQUIRES_EXCERPT) != 0)
            return error_new("the recording requires '%s', which this dotperf does not know; "
                             "use a newer dotperf",
                             *need);
    return NULL;
}

static struct error *parse_topology(const json_t *cpus, struct features *features)
{
    AUTO(idset_deinit) struct idset seen = {0};
    for (size_t i = 0; i < json_array_size(cpus); i++) {
        const json_t *entry = json_array_get(cpus, i);
        int32_t cpu = json_get_i32(entry, "cpu", -1);
        if (cpu < 0 || cpu >= MAX_CPUS || idset_has(&seen, cpu))
            return error_new("a CPU number is repeated, or not between 0 and %d", MAX_CPUS - 1);
        idset_add(&seen, cpu);
        vec_push(&features->topology, (struct cpu_place){cpu, json_get_i32(entry, "core", -1),
                                                         json_get_i32(entry, "socket", -1),
                                                         json_get_i32(entry, "node", -1)});
        if (json_get_bool(entry, "sampled"))
            idset_add(&features->sampled_cpus, cpu);
    }
    vec_sort(&features->topology, compare_cpus);
    return seen.count ? NULL : error_new("it lists no CPU");
}

struct error *features_parse(const struct buf *text, struct features *features)
{
    AUTO_JSON json_t *root = NULL;
    TRY(json_parse_object(text, &root));
    TRY(check_version(root, features));
    const char *order = json_get_string(root, "byte_order", "");
    features->is_big_endian = !strcmp(order, "big");
    if (!features->is_big_endian && strcmp(order, "little") != 0)
        return error_new("its byte_order is neither \"little\" nor \"big\"");
    const json_t *kernel = json_object_get(root, "kernel"), *clock = json_object_get(root, "clock");
    features->producer = copy_string(root, "producer", NULL);
    features->host = copy_string(root, "host", NULL);
    features->arch = copy_string(root, "arch", NULL);
    features->kernel_release = copy_string(kernel, "release", NULL);
    features->kernel_build_id = build_id_from_hex(json_get_string(kernel, "build_id", ""));
    features->clock = copy_string(clock, "name", NULL);
    features->clock_ns = json_get_u64(clock, "time_ns", 0);
    features->wall_ns = json_get_u64(clock, "wall_ns", 0);
    features->target = copy_string(root, "target", NULL);
    features->has_build_id_maps = json_get_bool(root, "build_id_maps");
    features->has_off_cpu = json_get_bool(root, "off_cpu");
    features->has_switch_events = json_get_bool(root, "switch_events");
    features->max_stack_frames = json_get_u64(root, "max_stack_frames", 0);
    features->sample_ring_bytes = json_get_u64(root, "sample_ring_bytes", 0);
    features->sideband_ring_bytes = json_get_u64(root, "sideband_ring_bytes", 0);
    features->unattached_threads = json_get_u64(root, "unattached_threads", 0);
    features->is_flight_recording = json_get_bool(root, "overwrite");
    features->is_in_pid_namespace = json_get_bool(root, "pid_namespace");
    features->cgroup = copy_string(root, "cgroup", NULL);
    ids_from_json(json_object_get(root, "process_filter"), &features->process_filter);
    ids_from_json(json_object_get(root, "chosen_threads"), &features->chosen_threads);
    strings_from_json(json_object_get(root, "missing"), &features->missing);
    labels_from_json(json_object_get(root, "labels"), &features->labels);
    segment_from_json(json_object_get(root, "segment"), &features->segment);
    return parse_topology(json_object_get(root, "cpus"), features);
}

bool features_are_ours(const struct buf *text)
{
    AUTO_JSON json_t *root = NULL;
    return !failed(json_parse_object(text, &root)) &&
           !strcmp(json_get_string(root, "format", ""), FORMAT_NAME);
}

bool features_require(const struct features *features, const char *need)
{
    VEC_EACH (listed, &features->requires)
        if (!strcmp(*listed, need))
            return true;
    return false;
}

bool features_are_of_this_host(const struct features *features)
{
    struct utsname here;
    return uname(&here) == 0 && features->host && !strcmp(features->host, here.nodename);
}

const struct cpu_place *features_place_of(const struct features *features, int32_t cpu)
{
    return find_cpu(&features->topology, cpu);
}

uint64_t features_carried_bytes(const struct features *features, int32_t cpu)
{
    const struct carried_sideband *own = find_cpu(&features->segment.carried, cpu);
    return own ? own->size_bytes : 0;
}

void features_add_cpu(struct features *features, struct cpu_place place)
{
    if (features_place_of(features, place.cpu))
        return;
    vec_push(&features->topology, place);
    for (struct cpu_place *at = vec_last(&features->topology);
         at > features->topology.items && at[-1].cpu > place.cpu; at--) {
        at[0] = at[-1];
        at[-1] = place;
    }
}

void features_deinit(struct features *features)
{
    string_vec_deinit(&features->requires);
    free(features->producer);
    free(features->host);
    free(features->arch);
    free(features->kernel_release);
    vec_deinit(&features->topology);
    idset_deinit(&features->sampled_cpus);
    free(features->clock);
    free(features->target);
    free(features->cgroup);
    idset_deinit(&features->process_filter);
    idset_deinit(&features->chosen_threads);
    string_vec_deinit(&features->missing);
    string_vec_deinit(&features->labels);
    vec_deinit(&features->segment.carried);
    *features = (struct features){0};
}

void evlist_format(const struct event_list *events, struct buf *out)
{
    json_t *array = json_array();
    VEC_EACH (event, events) {
        const struct perf_event_attr *attr = &event->attr;
        AUTO(buf_deinit) struct buf hex = {0};
        text_add_hex_bytes(&hex, (const uint8_t *)attr, sizeof(*attr));
        json_t *entry = json_pack("{so so ss}", "name", json_name(event->name), "group",
                                  json_count(event->leader), "attr", buf_string(&hex));
        json_object_set_new(entry, "type", json_count(attr->type));
        json_object_set_new(entry, "config", json_wide(attr->config));
        json_object_set_new(entry, attr->freq ? "frequency" : "period",
                            json_count(attr->sample_period));
        json_object_set_new(entry, "sample_type", json_count(attr->sample_type));
        if (event->tracepoint)
            json_object_set_new(entry, "tracepoint", json_name(event->tracepoint));
        if (event->filter)
            json_object_set_new(entry, "filter", json_name(event->filter));
        if (event->source_of)
            json_object_set_new(entry, "source_of", json_name(event->source_of));
        json_array_append_new(array, entry);
    }
    add_document(json_pack("{so}", "events", array), out);
}

struct error *evlist_parse(const struct buf *text, bool swapped, struct event_list *events)
{
    AUTO_JSON json_t *root = NULL;
    TRY(json_parse_object(text, &root));
    const json_t *array = json_object_get(root, "events");
    if (!json_array_size(array) || json_array_size(array) > MAX_EVENTS)
        return error_new("it must list between 1 and %d events", MAX_EVENTS);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *entry = json_array_get(array, i);
        uint8_t attr[MAX_ATTR_BYTES];
        size_t size;
        if (!text_parse_hex_bytes(json_get_string(entry, "attr", ""), attr, sizeof(attr), &size) ||
            size < PERF_ATTR_SIZE_VER0)
            return error_new("event %zu has no valid attr", i);
        vec_push(events, (struct event){.name = copy_string(entry, "name", "[unnamed]"),
                                        .tracepoint = copy_string(entry, "tracepoint", NULL),
                                        .filter = copy_string(entry, "filter", NULL),
                                        .source_of = copy_string(entry, "source_of", NULL),
                                        .attr = attr_decode(attr, size, swapped),
                                        .leader = min_u64(json_get_u64(entry, "group", i), i)});
    }
    return NULL;
}

void summary_format(const struct summary *summary, struct buf *out)
{
    json_t *cpus = json_array();
    VEC_EACH (cpu, &summary->cpus)
        json_array_append_new(
            cpus, json_pack("{si so so so so so so}", "cpu", cpu->cpu, "skipped",
                            json_count(cpu->skipped), "raw_bytes", json_count(cpu->raw_bytes),
                            "sideband_bytes", json_count(cpu->sideband_bytes), "lost",
                            json_count(cpu->lost), "lost_sideband", json_count(cpu->lost_sideband),
                            "lost_switches", json_count(cpu->lost_switches)));
    json_t *root = json_object();
    json_object_set_new(root, "start_ns", json_wide(summary->start_ns));
    json_object_set_new(root, "end_ns", json_wide(summary->end_ns));
    if (summary->command_pid > 0)
        json_object_set_new(root, "command_pid", json_integer(summary->command_pid));
    json_object_set_new(root, "exit_status",
                        summary->exit_status < 0 ? json_null()
                                                 : json_integer(summary->exit_status));
    json_object_set_new(root, "error", json_name(summary->error));
    json_object_set_new(root, "lost_exact", json_boolean(summary->lost_is_exact));
    json_object_set_new(root, "keeper_stopped", json_boolean(summary->keeper_was_stopped));
    json_object_set_new(root, "max_size_reached", json_boolean(summary->reached_max_size));
    json_object_set_new(root, "unwritten", json_count(summary->unwritten));
    json_object_set_new(root, "recorder_cpu_ns", json_count(summary->recorder_cpu_ns));
    json_object_set_new(root, "drain_cpu_ns", json_count(summary->drain_cpu_ns));
    json_object_set_new(root, "tasks_bytes", json_count(summary->tasks_bytes));
    json_object_set_new(root, "cpus", cpus);
    json_t *files = json_array();
    VEC_EACH (file, &summary->files)
        json_array_append_new(files, json_pack("{so so}", "name", json_name(file->name), "size",
                                               json_count(file->size_bytes)));
    json_object_set_new(root, "files", files);
    add_document(root, out);
}

static void parse_files(const json_t *files, struct summary *summary)
{
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *entry = json_array_get(files, i);
        const char *name = json_get_string(entry, "name", "");
        if (*name && *name != '/' && !strstr(name, ".."))
            vec_push(&summary->files,
                     (struct listed_file){must_strdup(name), json_get_u64(entry, "size", 0)});
    }
}

struct error *summary_parse(const struct buf *text, struct summary *summary)
{
    AUTO_JSON json_t *root = NULL;
    TRY(json_parse_object(text, &root));
    const json_t *cpus = json_object_get(root, "cpus");
    if (!json_is_array(cpus))
        return error_new("it lists no CPU");
    summary->start_ns = json_get_u64(root, "start_ns", 0);
    summary->end_ns = json_get_u64(root, "end_ns", 0);
    summary->command_pid = json_get_i32(root, "command_pid", 0);
    summary->exit_status = json_get_i32(root, "exit_status", -1);
    summary->error = copy_string(root, "error", NULL);
    summary->lost_is_exact = json_get_bool(root, "lost_exact");
    summary->keeper_was_stopped = json_get_bool(root, "keeper_stopped");
    summary->reached_max_size = json_get_bool(root, "max_size_reached");
    summary->unwritten = json_get_u64(root, "unwritten", 0);
    summary->recorder_cpu_ns = json_get_u64(root, "recorder_cpu_ns", 0);
    summary->drain_cpu_ns = json_get_u64(root, "drain_cpu_ns", 0);
    summary->tasks_bytes = json_get_u64(root, "tasks_bytes", 0);
    for (size_t i = 0; i < json_array_size(cpus); i++) {
        const json_t *entry = json_array_get(cpus, i);
        vec_push(&summary->cpus,
                 (struct cpu_summary){.cpu = json_get_i32(entry, "cpu", -1),
                                      .raw_bytes = json_get_u64(entry, "raw_bytes", 0),
                                      .sideband_bytes = json_get_u64(entry, "sideband_bytes", 0),
                                      .lost = json_get_u64(entry, "lost", 0),
                                      .skipped = json_get_u64(entry, "skipped", 0),
                                      .lost_sideband = json_get_u64(entry, "lost_sideband", 0),
                                      .lost_switches = json_get_u64(entry, "lost_switches", 0)});
    }
    vec_sort(&summary->cpus, compare_cpus);
    parse_files(json_object_get(root, "files"), summary);
    return NULL;
}

const struct cpu_summary *summary_of_cpu(const struct summary *summary, int32_t cpu)
{
    return find_cpu(&summary->cpus, cpu);
}

void summary_deinit(struct summary *summary)
{
    vec_deinit(&summary->cpus);
    VEC_EACH (file, &summary->files)
        free(file->name);
    vec_deinit(&summary->files);
    free(summary->error);
    *summary = (struct summary){0};
}
