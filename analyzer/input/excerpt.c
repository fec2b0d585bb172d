#include "analyzer/input/excerpt.h"

enum { MOST_TOLD = 4 };

char *gap_describe(const json_t *gap)
{
    const char *cause = json_get_string(gap, "cause", "");
    uint64_t from_ns = json_get_u64(gap, "from_wall_ns", 0),
             until_ns = json_get_u64(gap, "until_wall_ns", 0);
    return must_asprintf(
        "%s to %s (%s), %s", format_wall_time(from_ns).text, format_wall_time(until_ns).text,
        format_duration(until_ns - min_u64(from_ns, until_ns)).text,
        !strcmp(cause, "stopped")   ? "when the recorder was not running"
        : !strcmp(cause, "dropped") ? "which is before the oldest segment that is left"
                                    : "whose segments are missing");
}

static void tell_gaps(struct recording *recording, const json_t *gaps)
{
    for (size_t i = 0; i < min_u64(json_array_size(gaps), MOST_TOLD); i++) {
        AUTO_FREE char *text = gap_describe(json_array_get(gaps, i));
        warn(&recording->warnings, "gap", "there is a gap from %s", text);
    }
    if (json_array_size(gaps) > MOST_TOLD)
        warn(&recording->warnings, "gap", "there are %zu more gaps, which 'dotperf info' lists",
             json_array_size(gaps) - MOST_TOLD);
}

static void tell_damage(struct recording *recording, const json_t *damage)
{
    for (size_t i = 0; i < min_u64(json_array_size(damage), MOST_TOLD); i++) {
        const json_t *entry = json_array_get(damage, i);
        bool is_interruption = !strcmp(json_get_string(entry, "code", ""), "interrupted");
        recording_damaged(recording, is_interruption ? "interrupted" : "segment-damaged", "%s",
                          json_get_string(entry, "message", "a segment is damaged"));
    }
    if (json_array_size(damage) > MOST_TOLD)
        recording_damaged(recording, "segment-damaged",
                          "%zu more segments are not whole, which 'dotperf verify' lists",
                          json_array_size(damage) - MOST_TOLD);
}

static struct span span_of(const json_t *object)
{
    return (struct span){json_get_u64(object, "from_ns", 0),
                         json_get_u64(object, "until_ns", UINT64_MAX)};
}

void excerpt_read(struct recording *recording, const struct buf *features)
{
    AUTO_JSON json_t *root = NULL;
    error_free(json_parse_object(features, &root));
    const json_t *excerpt = recording->excerpt = json_incref(json_object_get(root, "excerpt")),
                 *window = json_object_get(excerpt, "window"),
                 *breaks = json_object_get(excerpt, "breaks");
    if (window)
        recording_narrow(recording, span_of(window));
    for (size_t i = 0; i < json_array_size(breaks); i++)
        vec_push(&recording->breaks, span_of(json_array_get(breaks, i)));
    tell_gaps(recording, json_object_get(excerpt, "gaps"));
    tell_damage(recording, json_object_get(excerpt, "damage"));
}

bool excerpt_write(const struct recording *recording, json_t *features)
{
    if (!recording->has_window)
        return recording->breaks.count ||
               json_array_size(json_object_get(recording->excerpt, "damage"));
    if (!json_is_object(json_object_get(features, "excerpt")))
        json_object_set_new(features, "excerpt", json_object());
    json_object_set_new(json_object_get(features, "excerpt"), "window",
                        json_pack("{so so}", "from_ns", json_wide(recording->window.begin),
                                  "until_ns", json_wide(recording->window.end)));
    return true;
}
