#include "analyzer/profile/open.h"

#include "analyzer/derived/derived.h"
#include "analyzer/profile/scan.h"

/* A scan that counts nothing, to learn the times of the records. */
static struct error *survey(struct profile *profile, struct session *session, uint32_t details)
{
    AUTO_FREE bool *passes_none = must_calloc(session->recording.events.count, sizeof(bool));
    return profile_scan(profile, session, &(struct filter){.passes_event = passes_none}, details);
}

static struct error *derive_events(struct session *session)
{
    AUTO(profile_deinit) struct profile times = {0};
    TRY(survey(&times, session, DETAIL_SLICES | DETAIL_SIDEBAND_SLICES));
    return derived_add(&session->recording, &times.slices);
}

/* Shares of the recording mean nothing until we know when its samples begin and end. */
static struct error *bind_times(struct session *session)
{
    AUTO(profile_deinit) struct profile times = {0};
    TRY(survey(&times, session, 0));
    filter_bind_times(&session->filter, times.totals.first_ns, times.totals.last_ns);
    return NULL;
}

struct error *session_prepare(struct session *session)
{
    derived_declare(&session->recording);
    TRY(session_load_model(session));
    if (derived_are_any(&session->recording))
        TRY(derive_events(session));
    return filter_has_relative_times(&session->filter) ? bind_times(session) : NULL;
}
