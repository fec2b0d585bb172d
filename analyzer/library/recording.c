#include "analyzer/library/recording.h"

#include "analyzer/export/info.h"
#include "analyzer/profile/open.h"

enum {
    ORDERED_DETAILS = DETAIL_CALLERS | DETAIL_SLICES | DETAIL_SIDEBAND_SLICES |
                      DETAIL_STACK_NUMBERS | DETAIL_NO_INLINED
};

static struct error *open_recording(dotperf_recording *recording)
{
    struct read_options *options = &recording->options;
    struct session *session = &recording->session;
    const struct option_group groups[] = {
        {NULL, task_filter_option_specs, options},  {NULL, name_filter_option_specs, options},
        {NULL, frame_filter_option_specs, options}, {NULL, event_filter_option_specs, options},
        {NULL, symbol_option_specs, options},       {NULL, naming_option_specs, options},
        {NULL, thread_option_specs, options},       {NULL, range_option_specs, options}};
    TRY(options_apply(groups, ARRAY_SIZE(groups), host_options(&recording->host)));
    TRY(session_open_input(session, &recording->host.environment, recording->path, options));
    TRY(session_prepare(session, &(struct derive_request){0}));
    field_formats_init(&recording->field_formats, &session->recording.tracing);
    /* A file that will not do fails only the first to load it, and that must be this call. */
    return options->symbols.kallsyms ? kernel_symbols_load(&session->locator.kernel) : NULL;
}

dotperf_error *dotperf_open(const dotperf_context *context, const char *path,
                            const char *const *options, dotperf_recording **recording)
{
    dotperf_recording *opened = must_malloc(sizeof(*opened));
    *opened = (dotperf_recording){.references = 1,
                                  .path = path ? must_strdup(path) : NULL,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    host_init(&opened->host, context, options);
    struct error *error = open_recording(opened);
    *recording = error ? NULL : opened;
    if (error)
        dotperf_close(opened);
    return public_error(error);
}

dotperf_recording *recording_retain(dotperf_recording *recording)
{
    atomic_fetch_add(&recording->references, 1);
    return recording;
}

void dotperf_close(dotperf_recording *recording)
{
    if (!recording || atomic_fetch_sub(&recording->references, 1) > 1)
        return;
    naming_deinit(&recording->detailed);
    profile_deinit(&recording->ordered);
    sums_deinit(&recording->sums);
    profile_deinit(&recording->summed);
    intern_deinit(&recording->told);
    field_formats_deinit(&recording->field_formats);
    session_deinit(&recording->session);
    read_options_deinit(&recording->options);
    free(recording->path);
    host_deinit(&recording->host);
    free(recording);
}

static void tell(dotperf_recording *recording, const struct warnings *warnings)
{
    VEC_EACH (warning, warnings) {
        uint32_t known = intern_count(&recording->told);
        if (intern_string(&recording->told, warning->message) == known)
            environment_log(&recording->host.environment, warning->code, "%s", warning->message);
    }
}

static struct error *build(dotperf_recording *recording, uint32_t details,
                           const struct keying *keying, bool tells, struct profile *profile)
{
    struct error *error = profile_build_keyed(profile, &recording->session, details,
                                              keying ? keying : &(struct keying){0});
    if (error)
        profile_deinit(profile);
    else if (tells)
        tell(recording, &profile->warnings);
    return error;
}

struct error *recording_build_profile(dotperf_recording *recording, uint32_t details,
                                      const struct keying *keying, bool tells,
                                      struct profile *profile)
{
    pthread_mutex_lock(&recording->lock);
    struct error *error = build(recording, details, keying, tells, profile);
    pthread_mutex_unlock(&recording->lock);
    return error;
}

struct error *recording_ordered_profile(dotperf_recording *recording,
                                        const struct profile **profile)
{
    pthread_mutex_lock(&recording->lock);
    struct error *error = recording->has_ordered
                              ? NULL
                              : build(recording, ORDERED_DETAILS, NULL, true, &recording->ordered);
    recording->has_ordered = !error;
    pthread_mutex_unlock(&recording->lock);
    *profile = error ? NULL : &recording->ordered;
    return error;
}

static void warn_of_vanished(const dotperf_recording *recording, struct warnings *warnings)
{
    const struct profile *profile = &recording->ordered;
    for (size_t id = 0; id < profile->naming.outcomes.count; id++)
        if (profile->naming.outcomes.items[id].status == STATUS_FOUND &&
            recording->detailed.outcomes.items[id].status != STATUS_FOUND)
            warn(warnings, "object-missing",
                 "%s changed or vanished while the recording was open, so it has no names in "
                 "stacks; put it back, and open the recording again",
                 profile->objects.items[id].path);
}

static struct error *name_in_detail(dotperf_recording *recording)
{
    struct session *session = &recording->session;
    uint32_t details =
        DETAIL_CALLERS | DETAIL_LINES | (session_has_stacks(session) ? 0 : DETAIL_NO_INLINED);
    struct error *error =
        profile_name_frames(&recording->ordered, session, details, &recording->detailed);
    AUTO(warnings_deinit) struct warnings warnings = {0};
    if (error) {
        naming_deinit(&recording->detailed);
        return error;
    }
    warn_of_vanished(recording, &warnings);
    naming_warn(&recording->detailed, &recording->ordered.objects, &session->locator, &warnings);
    tell(recording, &warnings);
    return NULL;
}

struct error *recording_detailed_naming(dotperf_recording *recording, const struct naming **naming)
{
    const struct profile *profile;
    *naming = NULL;
    TRY(recording_ordered_profile(recording, &profile));
    pthread_mutex_lock(&recording->lock);
    struct error *error = recording->has_detailed ? NULL : name_in_detail(recording);
    recording->has_detailed = !error;
    pthread_mutex_unlock(&recording->lock);
    *naming = error ? NULL : &recording->detailed;
    return error;
}

static struct error *add_up(dotperf_recording *recording)
{
    struct sort_order order;
    struct keying keying;
    uint32_t details = sums_keying(&recording->session, &order, &keying);
    TRY(build(recording, details, &keying, false, &recording->summed));
    sums_build(&recording->sums, &recording->summed, &recording->session, &order);
    return NULL;
}

struct error *recording_sums(dotperf_recording *recording, const struct sums **sums)
{
    pthread_mutex_lock(&recording->lock);
    struct error *error = recording->has_sums ? NULL : add_up(recording);
    recording->has_sums = !error;
    pthread_mutex_unlock(&recording->lock);
    *sums = error ? NULL : &recording->sums;
    return error;
}

dotperf_error *dotperf_info(dotperf_recording *recording, char **json)
{
    AUTO(profile_deinit) struct profile profile = {0};
    struct error *error = recording_build_profile(recording, info_details(&recording->options),
                                                  NULL, false, &profile);
    struct buf text = {0};
    if (!error)
        info_add_json(&profile, &recording->session.recording, &text);
    *json = error ? NULL : buf_take(&text);
    return public_error(error);
}
