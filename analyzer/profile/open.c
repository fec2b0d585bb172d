#include "analyzer/profile/open.h"

#include "analyzer/profile/scan.h"

/* A scan that counts nothing, to learn the times of the records. */
static struct error *survey(struct profile *profile, struct session *session, uint32_t details)
{
    AUTO_FREE bool *passes_none = must_calloc(session->recording.events.count, sizeof(bool));
    return profile_scan(profile, session, &(struct filter){.passes_event = passes_none}, details);
}

/* The critical path must know its times. */
static struct error *derive_events(struct session *session, struct deriving *deriving)
{
    AUTO(profile_deinit) struct profile times = {0};
    TRY(survey(&times, session, DETAIL_SLICES | DETAIL_SIDEBAND_SLICES | DETAIL_TIMELINE));
    filter_bind_times(&session->filter, times.totals.first_ns, times.totals.last_ns);
    struct survey found = {&times.slices, times.totals.first_ns, times.totals.last_ns, {0}};
    VEC_EACH (loss, &times.timeline.losses)
        vec_push(&found.losses, (struct blind_time){loss->from_ns, loss->until_ns});
    struct error *error = derived_add(deriving, &found);
    vec_deinit(&found.losses);
    return error;
}

/* Shares of the recording mean nothing until we know when its samples begin and end. */
static struct error *bind_times(struct session *session)
{
    AUTO(profile_deinit) struct profile times = {0};
    TRY(survey(&times, session, 0));
    filter_bind_times(&session->filter, times.totals.first_ns, times.totals.last_ns);
    return NULL;
}

struct error *session_prepare(struct session *session, const struct derive_request *request)
{
    if (session->recording.counted)
        return session_load_model(session);
    AUTO(derived_destroy) struct deriving *deriving = NULL;
    TRY(derived_declare(session, request, &deriving));
    TRY(session_load_model(session));
    bool derives = derived_are_wanted(deriving);
    if (derives)
        TRY(derive_events(session, deriving));
    /* Switch records are no samples, so those of --off-cpu count only as intervals. */
    bool is_bound = derives && (!session->recording.features.has_off_cpu || session->filter.clips);
    return !is_bound && filter_has_relative_times(&session->filter) ? bind_times(session) : NULL;
}
