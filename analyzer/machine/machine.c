#include "analyzer/machine/machine.h"

#include "common/sort.h"

static struct maps retain_maps(struct maps maps)
{
    map_tree_retain(maps.tree);
    return maps;
}

static struct map_group *group_create(struct machine *machine, struct maps initial,
                                      struct maps before_exec)
{
    struct map_group *group = must_malloc(sizeof(*group));
    *group = (struct map_group){
        .references = 1, .until_ns = UINT64_MAX, .before_exec = retain_maps(before_exec)};
    vec_push(&group->versions, (struct maps_version){0, retain_maps(initial)});
    machine->group_count++;
    return group;
}

static void group_release(struct machine *machine, struct map_group *group)
{
    if (--group->references)
        return;
    VEC_EACH (version, &group->versions)
        map_tree_release(version->maps.tree);
    map_tree_release(group->before_exec.tree);
    vec_deinit(&group->versions);
    free(group);
    machine->group_count--;
}

void machine_init(struct machine *machine)
{
    *machine = (struct machine){0};
    objects_init(&machine->objects);
    machine->kernel = group_create(machine, (struct maps){0}, (struct maps){0});
    change_vec idle = {0};
    vec_push(&idle, (struct change){.kind = CHANGE_NAME,
                                    .name = intern_string(&machine->names, "swapper")});
    machine_apply(machine, &idle);
    vec_deinit(&idle);
    machine->outside_name = intern_string(&machine->names, "[outside]");
}

void machine_deinit(struct machine *machine)
{
    VEC_EACH (task, &machine->tasks) {
        VEC_EACH (thread, &task->threads) {
            group_release(machine, thread->group);
            vec_deinit(&thread->names);
        }
        VEC_EACH (image, &task->images)
            group_release(machine, image->group);
        vec_deinit(&task->threads);
        vec_deinit(&task->images);
    }
    if (machine->kernel)
        group_release(machine, machine->kernel);
    machine->kernel = NULL;
    vec_deinit(&machine->tasks);
    vec_deinit(&machine->gaps);
    map64_deinit(&machine->task_numbers);
    map64_deinit(&machine->jit_dumps);
    intern_deinit(&machine->names);
    objects_deinit(&machine->objects);
}

/* Valid until the next call. */
static struct task_id *task_for(struct machine *machine, int32_t id)
{
    uint32_t number = map64_get(&machine->task_numbers, (uint32_t)id);
    if (UNLIKELY(number == NO_ID)) {
        number = map64_number(&machine->task_numbers, (uint32_t)id);
        vec_extend(&machine->tasks, number + 1);
    }
    return &machine->tasks.items[number];
}

static struct maps latest_maps(struct machine *machine, int32_t pid)
{
    const struct task_id *task = task_for(machine, pid);
    return task->images.count ? vec_last(&vec_last(&task->images)->group->versions)->maps
                              : (struct maps){0};
}

static void start_image(struct machine *machine, const struct change *change, struct maps initial,
                        struct maps before_exec)
{
    struct task_id *task = task_for(machine, change->pid);
    struct map_group *group = group_create(machine, initial, before_exec);
    group->is_chosen = task->images.count
                           ? vec_last(&task->images)->group->is_chosen
                           : machine->chosen && idset_has(machine->chosen, change->pid);
    if (task->images.count)
        vec_last(&task->images)->group->until_ns = change->time_ns;
    vec_push(&task->images, (struct image){change->time_ns, group});
}

/* A process that was never seen to start gets a group all the same. */
static struct map_group *current_group(struct machine *machine, const struct change *change)
{
    const struct task_id *task = task_for(machine, change->pid);
    if (!task->images.count)
        start_image(machine, change, (struct maps){0}, (struct maps){0});
    return vec_last(&task->images)->group;
}

static void start_thread(struct machine *machine, const struct change *change, uint32_t name)
{
    struct thread thread = {
        .since_ns = change->time_ns, .pid = change->pid, .group = current_group(machine, change)};
    thread.group->references++;
    vec_push(&thread.names, (struct thread_name){change->time_ns, name});
    struct task_id *task = task_for(machine, change->tid);
    vec_push(&task->threads, thread);
}

static void apply_fork(struct machine *machine, const struct change *change)
{
    const struct thread *parent = machine_thread(machine, change->parent.tid, change->time_ns);
    uint32_t name =
        parent && parent->pid == change->parent.pid ? vec_last(&parent->names)->name : NO_ID;
    if (change->pid == change->tid) {
        const struct task_id *source = task_for(machine, change->parent.pid);
        const struct map_group *from =
            source->images.count ? vec_last(&source->images)->group : NULL;
        start_image(machine, change, latest_maps(machine, change->parent.pid), (struct maps){0});
        struct map_group *group = current_group(machine, change);
        group->program_text = from ? from->program_text : (struct map){0};
        group->is_chosen = from && from->is_chosen;
        group->lineage = from ? from->lineage : (struct lineage){0};
        group->lineage.forked_ns = change->time_ns;
        /* A parent outside the recorder's PID namespace shows as 0. */
        group->lineage.parent_pid = change->parent.pid ? change->parent.pid : -1;
    }
    start_thread(machine, change, name);
}

static void apply_exec(struct machine *machine, const struct change *change)
{
    start_image(machine, change, (struct maps){0}, latest_maps(machine, change->pid));
    start_thread(machine, change, change->name);
    struct map_group *group = current_group(machine, change);
    group->awaits_program = true;
    /* For the program, its loader, the vdso and the C library. */
    vec_reserve(&group->versions, 5);
}

static void apply_name(struct machine *machine, const struct change *change)
{
    const struct map_group *group = current_group(machine, change);
    struct task_id *task = task_for(machine, change->tid);
    if (task->threads.count && vec_last(&task->threads)->group == group)
        vec_push(&vec_last(&task->threads)->names,
                 (struct thread_name){change->time_ns, change->name});
    else
        start_thread(machine, change, change->name);
}

static uint64_t certain_from(const struct machine *machine, size_t gap_count)
{
    return gap_count ? machine->gaps.items[gap_count - 1].until_ns : 0;
}

/* mprotect() announces the same map again and again. */
static bool tells_nothing(const struct machine *machine, struct maps maps,
                          const struct change *change)
{
    const struct map *old = map_tree_find(maps.tree, change->map.start);
    return old && old->end >= change->map.end && old->object == change->map.object &&
           old->bias == change->map.bias && old->start == change->map.start &&
           old->seen_ns >=
               certain_from(machine, vec_count_up_to(&machine->gaps, change->map.seen_ns));
}

static void apply_map(struct machine *machine, struct map_group *group, const struct change *change)
{
    const struct maps_version *last = vec_last(&group->versions);
    if (change->map.start >= change->map.end || tells_nothing(machine, last->maps, change))
        return;
    /* A version that lasted no time can be changed in place. */
    if (last->since_ns < change->time_ns)
        vec_push(&group->versions, (struct maps_version){change->time_ns, retain_maps(last->maps)});
    struct maps *maps = &vec_last(&group->versions)->maps;
    *maps = (struct maps){map_tree_insert(maps->tree, &change->map), ++machine->last_maps_id};
}

static void note_generator(struct map_group *group, const struct object *object)
{
    group->lineage.runtimes |= object->runtimes;
    group->lineage.has_jit_dump |= object->is_jit_dump;
    group->has_anonymous_code |= object->may_hold_jit;
    group->may_generate_code |= object->may_hold_jit || object_may_be_no_elf(object);
}

/*
 * Memory over the main program's text is that text, copied onto huge pages. The same cannot be
 * said of a library, which may have been unloaded.
 */
static void apply_user_map(struct machine *machine, struct map_group *group,
                           const struct change *change)
{
    const struct map *map = &change->map;
    struct map *text = &group->program_text;
    bool was_running = change->is_snapshot || !change->time_ns;
    if (map->use == MAP_OF_FILE_CODE && (group->awaits_program || (was_running && !text->end))) {
        group->awaits_program = false;
        *text = *map;
    } else if (map->use == MAP_OF_FILE_CODE && map->object == text->object &&
               map->bias == text->bias) {
        text->start = min_u64(text->start, map->start);
        text->end = max_u64(text->end, map->end);
    }
    if (map->use != MAP_OF_DATA && map->object < machine->objects.count)
        note_generator(group, &machine->objects.items[map->object]);
    apply_map(machine, group, change);
    struct change restored = *change;
    restored.map = *text;
    restored.map.start = max_u64(text->start, map->start);
    restored.map.end = min_u64(text->end, map->end);
    if (map->use == MAP_OF_MEMORY)
        apply_map(machine, group, &restored);
}

/* A setuid exec writes an EXIT, which the new program's first map shows to be false. */
static void revoke_exit(struct machine *machine, const struct change *change)
{
    struct task_id *task = task_for(machine, change->tid);
    if (task->threads.count && vec_last(&task->threads)->group->awaits_program)
        vec_last(&task->threads)->exited_ns = 0;
}

void machine_add_gap(struct machine *machine, struct gap gap)
{
    vec_push(&machine->gaps, gap);
}

void machine_apply(struct machine *machine, change_vec *changes)
{
    vec_sort_by_key(&machine->gaps);
    for (size_t i = 1; i < machine->gaps.count; i++)
        machine->gaps.items[i].until_ns =
            max_u64(machine->gaps.items[i].until_ns, certain_from(machine, i));
    changes_order(changes);
    VEC_EACH (change, changes) {
        switch (change->kind) {
        case CHANGE_FORK:
            apply_fork(machine, change);
            break;
        case CHANGE_EXEC:
            apply_exec(machine, change);
            break;
        case CHANGE_NAME:
            apply_name(machine, change);
            break;
        case CHANGE_MAP:
            revoke_exit(machine, change);
            apply_user_map(machine, current_group(machine, change), change);
            break;
        case CHANGE_KERNEL_MAP:
            apply_map(machine, machine->kernel, change);
            break;
        case CHANGE_BREAK:
            break;
        case CHANGE_EXIT:
            if (task_for(machine, change->tid)->threads.count)
                vec_last(&task_for(machine, change->tid)->threads)->exited_ns = change->time_ns;
            break;
        }
    }
}

/* How many of some timed items were replaced before a time. */
#define OUTDATED(vec, before_ns) (max_u64(vec_count_up_to(vec, before_ns), 1) - 1)

/* The maps that are left get new numbers, so that those never run out. */
static void trim_group(struct machine *machine, struct map_group *group, uint64_t before_ns)
{
    size_t outdated = OUTDATED(&group->versions, before_ns);
    for (size_t i = 0; i < outdated; i++)
        map_tree_release(group->versions.items[i].maps.tree);
    vec_drop_first(&group->versions, outdated);
    VEC_EACH (version, &group->versions)
        version->maps.id = ++machine->last_maps_id;
    group->before_exec.id = ++machine->last_maps_id;
}

static void retire_threads(struct machine *machine, struct task_id *task, uint64_t before_ns)
{
    size_t outdated = OUTDATED(&task->threads, before_ns);
    const struct thread *last = task->threads.count ? vec_last(&task->threads) : NULL;
    if (last &&
        ((last->exited_ns && last->exited_ns < before_ns) || last->group->until_ns < before_ns))
        outdated = task->threads.count;
    for (size_t i = 0; last && i < outdated; i++) {
        group_release(machine, task->threads.items[i].group);
        vec_deinit(&task->threads.items[i].names);
    }
    vec_drop_first(&task->threads, outdated);
    VEC_EACH (thread, &task->threads)
        vec_drop_first(&thread->names, OUTDATED(&thread->names, before_ns));
}

/* An image goes with its last thread. */
static void retire_images(struct machine *machine, struct task_id *task, uint64_t before_ns)
{
    size_t kept = 0;
    VEC_EACH (image, &task->images) {
        if (image->group->references == 1 && image->since_ns < before_ns) {
            group_release(machine, image->group);
            continue;
        }
        trim_group(machine, image->group, before_ns);
        task->images.items[kept++] = *image;
    }
    task->images.count = kept;
}

void machine_retire(struct machine *machine, uint64_t before_ns)
{
    machine->last_maps_id = 0;
    trim_group(machine, machine->kernel, before_ns);
    vec_drop_first(&machine->gaps, OUTDATED(&machine->gaps, before_ns));
    VEC_EACH (task, &machine->tasks)
        retire_threads(machine, task, before_ns);
    AUTO(map64_deinit) struct map64 numbers = machine->task_numbers;
    AUTO_FREE struct task_id *tasks = machine->tasks.items;
    machine->task_numbers = (struct map64){0};
    memset(&machine->tasks, 0, sizeof(machine->tasks));
    for (size_t slot = 0; numbers.slots && slot <= numbers.mask; slot++) {
        if (!numbers.slots[slot].value_plus_one)
            continue;
        struct task_id *task = &tasks[numbers.slots[slot].value_plus_one - 1];
        retire_images(machine, task, before_ns);
        if (task->threads.count || task->images.count) {
            *task_for(machine, (int32_t)numbers.slots[slot].key) = *task;
        } else {
            vec_deinit(&task->threads);
            vec_deinit(&task->images);
        }
    }
}

const struct task_id *machine_task(const struct machine *machine, int32_t id)
{
    static const struct task_id never_seen;
    uint32_t number = id < 0 ? NO_ID : map64_get(&machine->task_numbers, (uint32_t)id);
    return number == NO_ID ? &never_seen : &machine->tasks.items[number];
}

/* The last of some timed items that has begun, or NULL. Narrows the view to when that is so. */
static const void *item_at(const void *items, size_t count, size_t item_bytes, uint64_t time_ns,
                           struct task_view *view)
{
    size_t begun = count_up_to(items, count, item_bytes, time_ns);
    if (begun < count)
        view->until_ns =
            min_u64(view->until_ns, load_u64((const char *)items + begun * item_bytes, false));
    if (!begun)
        return NULL;
    const char *item = (const char *)items + (begun - 1) * item_bytes;
    view->from_ns = max_u64(view->from_ns, load_u64(item, false));
    return item;
}

#define ITEM_AT(vec, time_ns, view) \
    item_at((vec)->items, (vec)->count, VEC_ITEM_BYTES(vec), time_ns, view)

const struct thread *machine_thread(const struct machine *machine, int32_t tid, uint64_t time_ns)
{
    struct task_view unused = {0};
    return ITEM_AT(&machine_task(machine, tid)->threads, time_ns, &unused);
}

static struct maps maps_at(const struct map_group *group, uint64_t time_ns, struct task_view *view)
{
    const struct maps_version *version = ITEM_AT(&group->versions, time_ns, view);
    return version ? version->maps : (struct maps){0};
}

struct task_view machine_view(const struct machine *machine, int32_t pid, int32_t tid,
                              uint64_t time_ns)
{
    struct task_view view = {.until_ns = UINT64_MAX, .name = NO_ID};
    /* A dying thread has the id -1, or in old kernels 0. It is called after its process. */
    const struct thread *thread =
        ITEM_AT(&machine_task(machine, tid <= 0 ? pid : tid)->threads, time_ns, &view);
    const struct map_group *group = NULL;
    if (thread && (pid < 0 || thread->pid == pid)) {
        const struct thread_name *name = ITEM_AT(&thread->names, time_ns, &view);
        view.name = name ? name->name : NO_ID;
        group = thread->group;
        pid = thread->pid;
    }
    if (group && time_ns < group->until_ns) {
        view.until_ns = min_u64(view.until_ns, group->until_ns);
    } else {
        const struct image *image = ITEM_AT(&machine_task(machine, pid)->images, time_ns, &view);
        group = image ? image->group : NULL;
    }
    if (group) {
        view.user = maps_at(group, time_ns, &view);
        view.before_exec = group->before_exec;
        view.lineage = group->lineage;
    }
    view.is_left_out =
        machine->chosen && !(group ? group->is_chosen : idset_has(machine->chosen, pid));
    view.kernel = maps_at(machine->kernel, time_ns, &view);
    const struct gap *gap = ITEM_AT(&machine->gaps, time_ns, &view);
    view.gap_count = gap ? (uint32_t)(gap - machine->gaps.items) + 1 : 0;
    view.certain_from_ns = certain_from(machine, view.gap_count);
    return view;
}
