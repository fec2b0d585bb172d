/* Turns --since and --until into times on the recording's own clock. */
#include "analyzer/input/recording.h"

uint64_t recording_wall_time(const struct recording *recording, uint64_t time_ns)
{
    return recording->features.wall_ns + time_ns - recording->features.clock_ns;
}

uint64_t clock_time_of(const struct features *features, uint64_t wall_ns)
{
    if (wall_ns < features->wall_ns)
        return features->clock_ns - min_u64(features->clock_ns, features->wall_ns - wall_ns);
    return wall_ns == UINT64_MAX ? UINT64_MAX : features->clock_ns + (wall_ns - features->wall_ns);
}

void recording_narrow(struct recording *recording, struct span window)
{
    if (recording->has_window)
        window = (struct span){max_u64(window.begin, recording->window.begin),
                               min_u64(window.end, recording->window.end)};
    recording->window = window;
    recording->has_window = true;
}

struct error *recording_note_nothing(struct recording *recording, struct span wanted,
                                     const char *holdings)
{
    struct error *error = wall_range_error(wanted, holdings);
    if (!recording->request.is_one_of_several)
        return error;
    warn(&recording->warnings, "outside-range", "%s", error->message);
    error_free(error);
    return NULL;
}

struct error *recording_apply_range(struct recording *recording)
{
    const struct features *features = &recording->features;
    const struct summary *summary = &recording->summary;
    /* A folder needed the range to choose its segments. */
    if (!wall_range_is_given(&recording->request.range) || recording->folder)
        return NULL;
    if (!features->wall_ns || recording->has_no_times)
        return error_usage("it has no wall clock, which --since and --until need; %s",
                           recording->has_no_times
                               ? "its samples have no times at all"
                               : "use --time, or give perf record -k monotonic");
    bool has_end = summary->end_ns > summary->start_ns;
    struct span wanted, held = {features->wall_ns, features->wall_ns + 1};
    if (has_end)
        held = (struct span){recording_wall_time(recording, summary->start_ns),
                             recording_wall_time(recording, summary->end_ns) + 1};
    TRY(wall_range_resolve(&recording->request.range, held, &wanted));
    recording_narrow(recording, (struct span){clock_time_of(features, wanted.begin),
                                              clock_time_of(features, wanted.end)});
    if (wanted.end > held.begin && (wanted.begin < held.end || !has_end))
        return NULL;
    AUTO_FREE char *holdings =
        must_asprintf("%s to %s", format_wall_time(held.begin).text,
                      has_end ? format_wall_time(held.end).text : "an unknown end");
    return recording_note_nothing(recording, wanted, holdings);
}
