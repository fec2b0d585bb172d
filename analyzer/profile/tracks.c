#include "analyzer/profile/tracks.h"

/* The critical path may add a track to each thread's, and every track keeps at least one segment.
 */
enum { MAX_TRACKS = 20000, MAX_SEGMENTS = 100000, FIRST_SHIFT = 10 };

static bool only_runs(const struct segment *segment)
{
    return segment->state_ns[TIME_RUNNING] == segment->until_ns - segment->from_ns;
}

/* Makes `next` a part of `last` if they share a bin, or are one turn on a CPU. */
static bool join(const struct tracks *tracks, struct segment *last, const struct segment *next)
{
    bool goes_on = last->until_ns == next->from_ns && only_runs(last) && only_runs(next);
    if (!goes_on &&
        (!tracks->shift || last->from_ns >> tracks->shift != next->until_ns >> tracks->shift))
        return false;
    last->until_ns = next->until_ns;
    for (size_t state = 0; state < TIME_USES; state++)
        last->state_ns[state] += next->state_ns[state];
    last->wake_ups += next->wake_ups;
    last->syscall = last->waker = last->waker_tid = 0;
    return true;
}

static void coarsen(struct tracks *tracks)
{
    tracks->shift = tracks->shift ? tracks->shift + 1 : FIRST_SHIFT;
    tracks->segment_count = 0;
    VEC_EACH (track, &tracks->all) {
        size_t count = 0;
        VEC_EACH (segment, &track->segments)
            if (!count || !join(tracks, &track->segments.items[count - 1], segment))
                track->segments.items[count++] = *segment;
        tracks->segment_count += track->segments.count = count;
    }
}

/* NULL if there is no room for it. */
static struct track *track_of(struct tracks *tracks, const struct origin *origin, bool is_path)
{
    struct map64 *numbers = &tracks->numbers[is_path];
    uint64_t key = (uint64_t)(uint32_t)origin->pid << 32 | (uint32_t)origin->tid;
    uint32_t number = map64_get(numbers, key);
    if (number != NO_ID)
        return &tracks->all.items[number];
    if (numbers->count == MAX_TRACKS) {
        map64_number(&tracks->left_out, key);
        return NULL;
    }
    map64_set(numbers, key, (uint32_t)tracks->all.count);
    vec_push(&tracks->all,
             (struct track){.pid = origin->pid, .tid = origin->tid, .is_path = is_path});
    return vec_last(&tracks->all);
}

static uint32_t text_number(struct tracks *tracks, const char *text)
{
    if (!intern_count(&tracks->texts))
        intern_string(&tracks->texts, "");
    return text ? intern_string(&tracks->texts, text) : 0;
}

void tracks_hear(void *argument, const struct interval *interval)
{
    struct tracks *tracks = argument;
    struct track *track = !interval->duration_ns ? NULL
                                                 : track_of(tracks, &interval->origin,
                                                            interval->kind == INTERVAL_STEP);
    if (!track)
        return;
    memcpy(track->comm, interval->comm, COMM_BYTES);
    struct segment *last = track->segments.count ? vec_last(&track->segments) : NULL;
    struct segment segment = {.from_ns =
                                  max_u64(interval->origin.time_ns, last ? last->until_ns : 0),
                              .until_ns = interval->origin.time_ns + interval->duration_ns,
                              .wake_ups = interval->waker && interval->state == STATE_RUNNABLE};
    if (segment.until_ns <= segment.from_ns)
        return;
    segment.state_ns[use_of_state[interval->state]] = segment.until_ns - segment.from_ns;
    if (last && join(tracks, last, &segment))
        return;
    segment.syscall = text_number(tracks, interval->syscall);
    segment.waker = text_number(tracks, interval->waker);
    segment.waker_tid = (int32_t)interval->waker_tid;
    vec_push(&track->segments, segment);
    if (++tracks->segment_count <= MAX_SEGMENTS)
        return;
    while (tracks->segment_count > MAX_SEGMENTS - MAX_SEGMENTS / 8 && tracks->shift < 63)
        coarsen(tracks);
}

void tracks_split_elapsed(const struct tracks *tracks, const struct machine *machine,
                          struct elapsed *elapsed)
{
    const struct derive_request listener = elapsed_request(elapsed, false);
    VEC_EACH (track, &tracks->all) {
        VEC_EACH (segment, &track->segments) {
            struct interval piece = {.kind = INTERVAL_STATE,
                                     .origin = {segment->from_ns, track->pid, track->tid, -1},
                                     .duration_ns = segment->until_ns - segment->from_ns};
            while (!segment->state_ns[use_of_state[piece.state]])
                piece.state++;
            listener.hear(listener.context, &piece);
        }
    }
    elapsed_finish(elapsed, machine);
}

void tracks_deinit(struct tracks *tracks)
{
    VEC_EACH (track, &tracks->all)
        vec_deinit(&track->segments);
    vec_deinit(&tracks->all);
    map64_deinit(&tracks->numbers[0]);
    map64_deinit(&tracks->numbers[1]);
    map64_deinit(&tracks->left_out);
    intern_deinit(&tracks->texts);
}
