#include "analyzer/samples/detached.h"

#include "format/detached.h"

/* Whether a process that has no maps can have had none. */
static bool follows_maps_of_tasks(const struct recording *recording)
{
    const struct features *features = &recording->features;
    bool is_of_cpus = features->target && !strcmp(features->target, "cpus");
    return recording_follows_maps(recording, false) &&
           (recording->traits.has_one_ring ||
            (features->target && !is_of_cpus && !features->process_filter.count));
}

static bool was_detached(const struct machine *machine, const struct thread *thread)
{
    return thread->exited_ns && thread->group->awaits_program &&
           !vec_last(&thread->group->versions)->maps.tree &&
           machine_view(machine, -1, -1, thread->exited_ns).certain_from_ns <= thread->since_ns;
}

void judge_detached(struct recording *recording, const struct machine *machine)
{
    if (!follows_maps_of_tasks(recording))
        return;
    AUTO(intern_deinit) struct intern programs = {0};
    size_t count = 0;
    VEC_EACH (task, &machine->tasks) {
        VEC_EACH (thread, &task->threads) {
            if (!was_detached(machine, thread))
                continue;
            uint32_t name = vec_last(&thread->names)->name;
            intern_string(&programs, name == NO_ID ? "?" : intern_text(&machine->names, name));
            count++;
        }
    }
    if (!count)
        return;
    AUTO(buf_deinit) struct buf message = {0};
    detached_describe(count, &programs, &message);
    recording_damaged(recording, "tasks-detached", "%s", buf_string(&message));
}
