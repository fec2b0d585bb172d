#include "analyzer/input/folder.h"

#include "analyzer/input/joiner.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>

/* An interval in the range may begin or end this far outside it. */
#define INTERVAL_REACH_NS (60 * NS_PER_SECOND)
/* A full folder loses its oldest segments as fast as time passes, and no reading takes this long.
 */
#define VANISHING_NS (600 * NS_PER_SECOND)

enum { MOST_NAMED_STRETCHES = 6, MOST_LISTINGS = 5 };

static bool is_locked(int fd)
{
    bool is_held = flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    flock(fd, LOCK_UN);
    return is_held;
}

bool folder_may_be_writing(const struct folder *folder, size_t index)
{
    return folder->is_running && index + 2 >= folder->segments.count &&
           folder->segments.items[index].run == vec_last(&folder->segments)->run;
}

/* The end of the segments that continue one another from `first` on. */
static size_t stretch_end(const struct folder *folder, size_t first, size_t end)
{
    const struct segment *segments = folder->segments.items;
    while (++first < end && segment_continues(&segments[first - 1], &segments[first]))
        continue;
    return first;
}

/* The latest few stretches. As options, each takes in its own samples and none of another's. */
static char *list_stretches(const struct folder *folder, size_t first, size_t end, bool as_options)
{
    size_t count = 0;
    for (size_t at = first; at < end; at = stretch_end(folder, at, end))
        count++;
    struct buf text = {0};
    for (size_t at = first, left = count; at < end; at = stretch_end(folder, at, end)) {
        const struct segment *last = &folder->segments.items[stretch_end(folder, at, end) - 1];
        if (left-- > MOST_NAMED_STRETCHES)
            continue;
        buf_printf(&text, "%s%s%s",
                   !text.size   ? ""
                   : as_options ? ", or "
                                : " and ",
                   as_options ? "--since " : "",
                   format_wall_time(folder->segments.items[at].start_wall_ns).text);
        if (left || !as_options)
            buf_printf(&text, " %s %s", as_options ? "--until" : "to",
                       format_wall_time(last->end_wall_ns + (as_options ? NS_PER_MS : 0)).text);
    }
    if (count > MOST_NAMED_STRETCHES)
        buf_printf(&text, " ('dotperf info' lists %zu earlier ones)", count - MOST_NAMED_STRETCHES);
    return buf_take(&text);
}

struct error *recording_refuse_parts(const struct recording *recording)
{
    const struct folder *folder = recording->folder;
    if (!recording_next_part(recording))
        return NULL;
    AUTO_FREE char *choices = list_stretches(folder, folder->first, folder->end, true);
    return error_new(
        "%s holds runs of the recorder that cannot be read as one, since the boot or "
        "the options differ or intervals would span a gap; choose one with %s; report, "
        "fold, flame, diff and export to pprof can add them up",
        recording->name, choices);
}

static void add_gap(json_t *gaps, struct span gap, struct span within, const char *cause)
{
    if (gap.begin < within.end && gap.end > within.begin)
        json_array_append_new(gaps, json_pack("{so so ss}", "from_wall_ns", json_wide(gap.begin),
                                              "until_wall_ns", json_wide(gap.end), "cause", cause));
}

json_t *folder_gaps(const struct folder *folder, struct span within)
{
    json_t *gaps = json_array();
    for (size_t i = 1; i < folder->segments.count; i++) {
        const struct segment *later = &folder->segments.items[i], *earlier = later - 1;
        if (!segment_continues(earlier, later))
            add_gap(gaps, (struct span){earlier->end_wall_ns, later->start_wall_ns}, within,
                    earlier->run == later->run ? "missing" : "stopped");
    }
    return gaps;
}

static bool has_paired_events(const struct store *files, const struct segment *segment)
{
    AUTO_FREE char *name = must_asprintf("%s/" FILE_EVLIST, segment->name);
    AUTO(buf_deinit) struct buf text = {0};
    AUTO(event_list_deinit) struct event_list events = {0};
    return !failed(store_load(files, name, MAX_METADATA_BYTES, &text)) &&
           !failed(evlist_parse(&text, false, &events)) && events_are_paired(&events);
}

/* Takes in the neighbours that continue the chosen segments, as far as they come this near. */
static void widen(struct folder *folder, uint64_t reach_ns)
{
    const struct segment *segments = folder->segments.items;
    while (folder->first &&
           segment_continues(&segments[folder->first - 1], &segments[folder->first]) &&
           segments[folder->first].start_wall_ns + reach_ns > folder->wanted.begin)
        folder->first--;
    while (folder->end < folder->segments.count &&
           segment_continues(&segments[folder->end - 1], &segments[folder->end]) &&
           segments[folder->end].start_wall_ns - reach_ns < folder->wanted.end)
        folder->end++;
}

static struct error *choose_segments(struct recording *recording, const struct store *files)
{
    struct folder *folder = recording->folder;
    const segment_vec *segments = &folder->segments;
    const struct span held = {segments->items[0].start_wall_ns,
                              vec_last(segments)->end_wall_ns + 1};
    TRY(wall_range_resolve(&recording->request.range, held, &folder->wanted));
    folder->first = folder->end = 0;
    for (size_t i = 0; i < segments->count; i++) {
        if (segments->items[i].start_wall_ns >= folder->wanted.end ||
            segments->items[i].end_wall_ns < folder->wanted.begin)
            continue;
        folder->first = folder->end ? folder->first : i;
        folder->end = i + 1;
    }
    if (!folder->end) {
        AUTO_FREE char *holdings = list_stretches(folder, 0, segments->count, false);
        folder->end = segments->count;
        folder->first = folder->end - 1;
        return recording_note_nothing(recording, folder->wanted, holdings);
    }
    bool reaches = wall_range_is_given(&recording->request.range) &&
                   (has_paired_events(files, &segments->items[folder->first]) ||
                    has_paired_events(files, &segments->items[folder->end - 1]));
    widen(folder, reaches ? INTERVAL_REACH_NS : SEGMENT_SLACK_NS);
    return NULL;
}

static struct error *join_part(struct recording *recording, struct joiner *joiner)
{
    struct folder *folder = recording->folder;
    const struct segment *segments = folder->segments.items;
    for (size_t i = folder->first; i < folder->end; i++) {
        if (segments[i].number < recording->request.first_segment)
            continue;
        TRY(environment_progress(&recording->environment, NULL, 0));
        const struct segment_state state = {folder_may_be_writing(folder, i),
                                            folder->is_running &&
                                                segments[i].start_wall_ns <
                                                    segments[0].end_wall_ns + VANISHING_NS};
        enum join_outcome outcome = joiner_add(joiner, &segments[i], state);
        folder->has_next_part = outcome == JOIN_REFUSED && segments[i].number > joiner->last.number;
        folder->next_part = recording->request;
        folder->next_part.first_segment = segments[i].number;
        if (outcome == JOINED_WHILE_OPEN || folder->has_next_part)
            break;
    }
    /* Later parts must not choose another day. */
    folder->next_part.range.since = (struct wall_time){
        recording->request.range.since.kind ? WALL_MOMENT : WALL_NOT_GIVEN, folder->wanted.begin};
    folder->next_part.range.until = (struct wall_time){
        recording->request.range.until.kind ? WALL_MOMENT : WALL_NOT_GIVEN, folder->wanted.end};
    return NULL;
}

/* The wall clock may be set during a run, so each segment has its own word on it. */
static uint64_t time_in_part(const struct joiner *joiner, uint64_t wall_ns)
{
    const struct joined_segment *nearest = joiner->segments.items;
    VEC_EACH (each, &joiner->segments)
        nearest = each->segment.start_wall_ns <= wall_ns ? each : nearest;
    return clock_time_of(
        &(struct features){.clock_ns = nearest->clock_ns, .wall_ns = nearest->wall_ns}, wall_ns);
}

static json_t *describe_excerpt(const struct recording *recording, const struct joiner *joiner)
{
    const struct folder *folder = recording->folder;
    const struct segment *oldest = folder->segments.items;
    const struct span wanted = folder->wanted;
    json_t *gaps = json_array(), *segments = json_array();
    /* The first part speaks for all. */
    if (!recording->request.first_segment) {
        if (recording->request.range.since.kind && oldest->number > 1 &&
            wanted.begin + NS_PER_MS < oldest->start_wall_ns)
            add_gap(gaps, (struct span){wanted.begin, oldest->start_wall_ns}, wanted, "dropped");
        AUTO_JSON json_t *between = folder_gaps(folder, wanted);
        json_array_extend(gaps, between);
    }
    VEC_EACH (each, &joiner->segments)
        json_array_append_new(segments, json_pack("{ss so so}", "name", each->segment.name,
                                                  "clock_ns", json_wide(each->clock_ns), "wall_ns",
                                                  json_wide(each->wall_ns)));
    return json_pack("{so so}", "segments", segments, "gaps", gaps);
}

static struct error *open_listed(struct recording *recording, struct store *files, bool *is_stale)
{
    struct folder *folder = recording->folder;
    folder->segments.count = 0;
    TRY(segments_list(folder->fd, ".", &folder->segments));
    if (!folder->segments.count)
        return error_new("this folder of a rotating recorder has no segment; start the recorder");
    TRY(choose_segments(recording, files));
    AUTO(joiner_deinit) struct joiner joiner = {.recording = recording, .folder = files};
    TRY(join_part(recording, &joiner));
    *is_stale = !joiner.count && !json_array_size(joiner.damage);
    if (!joiner.count)
        return error_new("%s", json_get_string(json_array_get(joiner.damage, 0), "message",
                                               "its segments were deleted meanwhile; try again"));
    if (wall_range_is_given(&recording->request.range))
        recording_narrow(recording, (struct span){time_in_part(&joiner, folder->wanted.begin),
                                                  time_in_part(&joiner, folder->wanted.end)});
    joiner_finish(&joiner, describe_excerpt(recording, &joiner));
    return NULL;
}

struct error *folder_open(struct recording *recording, int fd)
{
    recording->folder = must_malloc(sizeof(*recording->folder));
    *recording->folder = (struct folder){
        .fd = fd, .counts = folder_counts_read(fd, "."), .is_running = is_locked(fd)};
    recording->store = store_create(-1, &recording->spool);
    struct store *files = store_create(fd, &recording->spool);
    struct error *error = NULL;
    bool is_stale = true;
    for (int i = 0; is_stale && i < MOST_LISTINGS; i++) {
        is_stale = false;
        error_free(error);
        error = open_listed(recording, files, &is_stale);
    }
    store_destroy(files);
    return error ? error : native_open(recording);
}
