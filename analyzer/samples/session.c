#include "analyzer/samples/session.h"

#include "analyzer/input/folder.h"
#include "analyzer/samples/detached.h"
#include "analyzer/samples/sideband.h"
#include "common/parallel.h"

#include <unistd.h>

enum { MAX_IDLE_STEPS = 8 };

static struct error *check_readable(const char *option, const char *path)
{
    return path && access(path, R_OK) < 0 ? error_errno("%s: cannot read %s", option, path) : NULL;
}

struct error *session_open_input(struct session *session, const struct environment *environment,
                                 const char *path, const struct read_options *options)
{
    TRY(session_open_part(session, environment, path, options, NULL));
    return recording_refuse_parts(&session->recording);
}

struct error *session_open_part(struct session *session, const struct environment *environment,
                                const char *path, const struct read_options *options,
                                const struct input_request *part)
{
    session->options = options;
    TRY(check_readable("--symfs", options->symbols.symfs));
    TRY(check_readable("--kallsyms", options->symbols.kallsyms));
    VEC_EACH (directory, &options->symbols.debug_dirs)
        TRY(check_readable("--debug-dir", *directory));
    struct environment own = *environment;
    own.threads =
        max_u64(1, min_u64(options->threads ? options->threads : own.threads, MAX_THREADS));
    return recording_open(&session->recording, path, &own, part ? part : &options->input);
}

static void set_up_resolvers(struct session *session)
{
    const struct recording *recording = &session->recording;
    struct resolver_setup *setup = &session->resolver_setup;
    session->jit = (struct jit){.recording = recording,
                                .machine = &session->machine,
                                .locator = &session->locator,
                                .symfs = session->options->symbols.symfs,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    *setup = (struct resolver_setup){.machine = &session->machine,
                                     .filter = &session->filter,
                                     .max_stack_frames = recording->features.max_stack_frames,
                                     .jit = &session->jit,
                                     .prefers_dumps = session->options->prefers_dumps};
    if (recording->features.is_in_pid_namespace)
        setup->idle_code = &session->idle_code;
    VEC_EACH (event, &recording->events)
        if (!setup->architecture &&
            (event->attr.sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CALLCHAIN)))
            setup->architecture =
                architecture_of(recording->features.arch, event->attr.sample_regs_user);
    if (setup->architecture)
        session->rules = rule_book_create(&session->machine.objects, &session->locator,
                                          &session->jit, setup->architecture);
    setup->rules = rule_book_source(session->rules);
}

static struct error *load_sideband(struct session *session)
{
    TRY(sideband_load(&session->recording, &session->machine, &session->lost_sideband));
    judge_detached(&session->recording, &session->machine);
    set_up_resolvers(session);
    return NULL;
}

struct error *session_load_model(struct session *session)
{
    const struct recording *recording = &session->recording;
    filter_copy(&session->filter, &session->options->filter);
    if (recording->has_window)
        filter_narrow_times(&session->filter, recording->window.begin, recording->window.end);
    TRY(filter_bind_events(&session->filter, &recording->events));
    locator_init(&session->locator, recording, &session->options->symbols);
    machine_init(&session->machine);
    if (recording->features.process_filter.count)
        session->machine.chosen = &recording->features.process_filter;
    if (recording->features.is_in_pid_namespace && event_list_samples_kernel(&recording->events)) {
        TRY(kernel_symbols_load(&session->locator.kernel));
        idle_code_find(&session->idle_code, &session->locator.kernel);
    }
    return recording->counted ? NULL : load_sideband(session);
}

struct error *session_extend_model(struct session *session)
{
    rule_book_destroy(session->rules);
    session->rules = NULL;
    jit_deinit(&session->jit);
    warnings_deinit(&session->recording.warnings);
    TRY(load_sideband(session));
    vec_extend(&session->kept_names, session->machine.objects.count);
    VEC_EACH (kept, &session->kept_names)
        if (++kept->idle_steps > MAX_IDLE_STEPS)
            kept_names_deinit(kept);
    return NULL;
}

bool session_has_stacks(const struct session *session)
{
    return session->options->inlined == CHOICE_YES || session->recording.counted ||
           recording_has_field(&session->recording, PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

void session_deinit(struct session *session)
{
    VEC_EACH (kept, &session->kept_names)
        kept_names_deinit(kept);
    vec_deinit(&session->kept_names);
    rule_book_destroy(session->rules);
    jit_deinit(&session->jit);
    vec_deinit(&session->idle_code);
    locator_deinit(&session->locator);
    machine_deinit(&session->machine);
    filter_deinit(&session->filter);
    recording_deinit(&session->recording);
}
