#include "analyzer/profile/whole.h"

#include "analyzer/profile/twins.h"

struct error *profile_build_whole(struct profile *profile, struct session *session,
                                  const struct keying *keying, bool merges_twins)
{
    const struct filter own = session->filter;
    session->filter = (struct filter){.cpus = own.cpus,
                                      .events = own.events,
                                      .times = own.times,
                                      .passes_event = own.passes_event};
    struct error *error = profile_build_keyed(
        profile, session, DETAIL_NO_INLINED | (keying->counts_branches ? DETAIL_BRANCHES : 0),
        &(struct keying){.weight = keying->weight, .counts_branches = keying->counts_branches});
    session->filter = own;
    if (!error && merges_twins)
        profile_merge_twins(profile, &own);
    return error;
}
