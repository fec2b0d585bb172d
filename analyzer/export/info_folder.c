#include "analyzer/export/info_folder.h"

#include "analyzer/input/folder.h"

static json_t *folder_to_json(const struct folder *folder)
{
    const struct folder_counts *counts = &folder->counts;
    return json_pack("{so so so sb so so so so}", "segments", json_count(folder->segments.count),
                     "from_wall_ns", json_wide(folder->segments.items[0].start_wall_ns),
                     "until_wall_ns", json_wide(vec_last(&folder->segments)->end_wall_ns),
                     "running", folder->is_running, "dropped", json_count(counts->dropped),
                     "dropped_unshipped", json_count(counts->dropped_unshipped), "unshipped",
                     json_count(counts->unshipped), "gaps",
                     folder_gaps(folder, (struct span){0, UINT64_MAX}));
}

static json_t *list_in(const json_t *excerpt, const char *key)
{
    const json_t *list = json_object_get(excerpt, key);
    return json_is_array(list) ? json_deep_copy(list) : json_array();
}

void info_set_segments(json_t *info, const struct recording *recording)
{
    const struct segment_place *place = &recording->features.segment;
    const struct summary *summary = &recording->summary;
    bool has_span = summary->end_ns > summary->start_ns;
    json_object_set_new(info, "start_ns", has_span ? json_wide(summary->start_ns) : json_null());
    json_object_set_new(info, "end_ns", has_span ? json_wide(summary->end_ns) : json_null());
    json_object_set_new(info, "segment",
                        place->number ? json_pack("{so so so}", "number", json_count(place->number),
                                                  "run", json_count(place->run), "run_wall_ns",
                                                  json_wide(place->run_wall_ns))
                                      : json_null());
    json_object_set_new(info, "segments", list_in(recording->excerpt, "segments"));
    json_object_set_new(info, "gaps", list_in(recording->excerpt, "gaps"));
    json_object_set_new(info, "window",
                        recording->has_window
                            ? json_pack("{so so}", "from_ns", json_wide(recording->window.begin),
                                        "until_ns", json_wide(recording->window.end))
                            : json_null());
    json_object_set_new(info, "folder",
                        recording->folder ? folder_to_json(recording->folder) : json_null());
}

static void add_counts(json_t *sum, const json_t *part, const char *const *keys)
{
    for (; *keys; keys++)
        json_object_set_new(sum, *keys,
                            json_count(json_get_u64(sum, *keys, 0) + json_get_u64(part, *keys, 0)));
}

static void add_event(json_t *events, const json_t *event)
{
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *own = json_array_get(events, i);
        if (json_equal(json_object_get(own, "name"), json_object_get(event, "name"))) {
            add_counts(own, event, (const char *[]){"samples", "period", NULL});
            return;
        }
    }
    json_array_append_new(events, json_deep_copy(event));
}

static void add_part(json_t *sum, const json_t *part)
{
    static const char *const lists[] = {"segments", "objects", "not_kept", "lost_by_cpu",
                                        "warnings"},
                             *const truths[] = {"complete", "lost_exact"};
    add_counts(sum, part,
               (const char *[]){"duration_ns", "samples", "unresolved", "uncertain", "lost",
                                "lost_sideband", "skipped", "throttled_ns", "stack_dumps", NULL});
    add_counts(json_object_get(sum, "stacks"), json_object_get(part, "stacks"),
               (const char *[]){"complete", "truncated", "unresolved", NULL});
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        json_array_extend(json_object_get(sum, lists[i]), json_object_get(part, lists[i]));
    for (size_t i = 0; i < ARRAY_SIZE(truths); i++)
        if (!json_get_bool(part, truths[i]))
            json_object_set_new(sum, truths[i], json_false());
    const json_t *events = json_object_get(part, "events");
    for (size_t i = 0; i < json_array_size(events); i++)
        add_event(json_object_get(sum, "events"), json_array_get(events, i));
}

json_t *info_sum_parts(json_t *parts)
{
    static const char *const of_one_clock[] = {"clock_ns", "wall_ns", "start_ns", "end_ns",
                                               "window"};
    if (json_array_size(parts) == 1)
        return json_incref(json_array_get(parts, 0));
    json_t *sum = json_deep_copy(json_array_get(parts, 0));
    for (size_t i = 1; i < json_array_size(parts); i++)
        add_part(sum, json_array_get(parts, i));
    for (size_t i = 0; i < ARRAY_SIZE(of_one_clock); i++)
        json_object_set_new(sum, of_one_clock[i], json_null());
    json_object_set(sum, "parts", parts);
    return sum;
}
