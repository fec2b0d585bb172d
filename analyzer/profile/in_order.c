/* Reading the samples of a profile again, in time order. */
#include "analyzer/profile/profile.h"

struct ordered_request profile_in_order(const struct profile *profile,
                                        const struct session *session)
{
    const struct filter *filter = &session->filter;
    return (struct ordered_request){
        .recording = &session->recording,
        .slices = &profile->slices,
        .wants_event = filter->passes_event,
        .setup = &session->resolver_setup,
        .frames = &profile->frames,
        .naming = &profile->naming,
        .passes_function =
            filter->dsos.count || filter->symbols.count ? profile->passes_function : NULL,
        .frame_filter = filter_has_patterns(filter) ? &profile->frame_filter : NULL,
        .stack_numbers = &profile->stack_numbers};
}
