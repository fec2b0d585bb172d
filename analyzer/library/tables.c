/* The tables, as streams that keep their recording open. */
#include "analyzer/export/arrow_sums.h"
#include "analyzer/export/arrow_tables.h"
#include "analyzer/library/recording.h"

static void release_recording(void *recording)
{
    dotperf_close(recording);
}

static struct error *open_samples(dotperf_recording *recording, const char *const *options,
                                  struct arrow_source *source)
{
    static const struct option_spec specs[] = {{.name = "string-views", .kind = OPTION_FLAG}, {0}};
    bool has_views = false;
    const struct profile *profile;
    TRY(options_apply(&(struct option_group){NULL, specs, &has_views}, 1, options));
    TRY(recording_ordered_profile(recording, &profile));
    return arrow_samples_open(source, profile, &recording->session, has_views);
}

static struct error *open_stacks(dotperf_recording *recording, struct arrow_source *source)
{
    const struct profile *profile;
    const struct naming *naming;
    TRY(recording_ordered_profile(recording, &profile));
    TRY(recording_detailed_naming(recording, &naming));
    arrow_stacks_open(source, profile, naming);
    return NULL;
}

static struct error *open_sums(dotperf_recording *recording, const char *name,
                               struct arrow_source *source)
{
    const struct sums *sums;
    TRY(recording_sums(recording, &sums));
    return arrow_sums_open(source, name, sums, &recording->session.recording);
}

static dotperf_error *finish(dotperf_recording *recording, struct error *error,
                             const struct arrow_source *source, struct ArrowArrayStream *stream)
{
    *stream = (struct ArrowArrayStream){0};
    if (!error)
        arrow_stream_init(stream, *source, recording_retain(recording), release_recording);
    return public_error(error);
}

dotperf_error *dotperf_samples_table(dotperf_recording *recording, const char *const *options,
                                     struct ArrowArrayStream *stream)
{
    struct arrow_source source;
    return finish(recording, open_samples(recording, options, &source), &source, stream);
}

dotperf_error *dotperf_stacks_table(dotperf_recording *recording, struct ArrowArrayStream *stream)
{
    struct arrow_source source;
    return finish(recording, open_stacks(recording, &source), &source, stream);
}

dotperf_error *dotperf_sums_table(dotperf_recording *recording, const char *name,
                                  struct ArrowArrayStream *stream)
{
    struct arrow_source source;
    return finish(recording, open_sums(recording, name, &source), &source, stream);
}
