#include "analyzer/samples/resolver.h"

/* With this many, each with addresses of its own, few addresses are ever seen twice. */
enum { MANY_ADDRESS_SPACES = 4096 };

struct resolver *resolver_create(const struct resolver_setup *setup)
{
    struct resolver *resolver = must_alloc_table(1, sizeof(*resolver));
    resolver->setup = *setup;
    return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
    if (!resolver)
        return;
    map64_deinit(&resolver->tags);
    vec_deinit(&resolver->rules);
    free(resolver);
}

void resolver_forget_addresses(struct resolver *resolver)
{
    memset(resolver->cache, 0, sizeof(resolver->cache));
    map64_deinit(&resolver->tags);
}

/* Never 0, which marks a free cache entry. The same maps give other frames after each gap. */
static struct space space_of(struct resolver *resolver, struct maps maps, uint32_t gap_count,
                             bool is_kernel)
{
    uint32_t number = maps.id;
    if (gap_count)
        number = resolver->setup.machine->last_maps_id + 1 +
                 map64_number(&resolver->tags, (uint64_t)gap_count << 32 | maps.id);
    return (struct space){maps.tree, (number + 1) << 2 | (uint32_t)is_kernel << 1,
                          !is_kernel &&
                              resolver->setup.machine->group_count >= MANY_ADDRESS_SPACES &&
                              map_tree_is_small(maps.tree)};
}

void resolver_load_task(struct resolver *resolver, struct task *task, const struct origin *origin)
{
    const struct machine *machine = resolver->setup.machine;
    struct task_view view = machine_view(machine, origin->pid, origin->tid, origin->time_ns);
    const char *name = view.name == NO_ID ? NULL : intern_text(&machine->names, view.name);
    *task = (struct task){
        .pid = origin->pid,
        .tid = origin->tid,
        .from_ns = view.from_ns,
        .length_ns = view.until_ns - view.from_ns,
        .name = view.name,
        .passes_filter = !view.is_left_out &&
                         filter_passes_task(resolver->setup.filter, origin->pid, origin->tid, name),
        .user = space_of(resolver, view.user, view.gap_count, false),
        .kernel = space_of(resolver, view.kernel, view.gap_count, true),
        .before_exec = space_of(resolver, view.before_exec, view.gap_count, false),
        .certain_from_ns = view.certain_from_ns,
        .lineage = view.lineage,
        .context_event = NO_ID,
    };
}

struct task *resolve_outside(struct resolver *resolver, const struct sample *sample)
{
    struct task *task = &resolver->outside;
    resolver->time_ns = sample->origin.time_ns;
    if (sample->origin.time_ns - task->from_ns < task->length_ns)
        return task;
    const struct machine *machine = resolver->setup.machine;
    resolver_load_task(resolver, task, &sample->origin);
    task->is_outside = true;
    task->name = machine->outside_name;
    task->passes_filter =
        !machine->chosen &&
        filter_passes_task(resolver->setup.filter, 0, 0, intern_text(&machine->names, task->name));
    return task;
}

static ALWAYS_INLINE struct frame frame_in(const struct resolver *resolver, const struct task *task,
                                           const struct map *map, uint64_t address, uint32_t flags)
{
    if (!map)
        return (struct frame){.object = OBJECT_UNKNOWN, .flags = flags & ~(uint32_t)FRAME_RETURN};
    enum object_kind kind = resolver->setup.machine->objects.items[map->object].key.kind;
    if (kind == OBJECT_ANONYMOUS || kind == OBJECT_MEMORY)
        return (struct frame){.object = map->object, .flags = flags & ~(uint32_t)FRAME_RETURN};
    if (map->seen_ns < task->certain_from_ns)
        flags |= FRAME_UNCERTAIN;
    return (struct frame){address + map->bias, map->object, flags};
}

static bool may_be_generated(const struct resolver *resolver, const struct map *map)
{
    const struct object *object = &resolver->setup.machine->objects.items[map->object];
    return object->may_hold_jit || object_may_be_no_elf(object);
}

/* Makes it a frame of OBJECT_JIT, if a log names it. Returns whether only the maps had a say. */
static bool consult_logs(struct resolver *resolver, const struct task *task, const struct map *map,
                         uint64_t address, struct frame *frame)
{
    struct jit *jit = resolver->setup.jit;
    enum object_status status = resolver->setup.machine->objects.items[map->object].may_hold_jit
                                    ? STATUS_NOT_ELF
                                    : jit_status_of_file(jit, map->object);
    if (status == STATUS_FOUND)
        return true;
    if (!resolver->jit_code || resolver->jit_code->pid != task->pid)
        resolver->jit_code = jit_code_of(jit, task->pid);
    if (!jit_find(jit, resolver->jit_code, &task->lineage, address, resolver->time_ns,
                  &frame->offset))
        return status != STATUS_NOT_ELF && !resolver->jit_code->has_log;
    frame->object = OBJECT_JIT;
    return false;
}

uint32_t resolver_load_frame(struct resolver *resolver, const struct task *task,
                             const struct space *space, uint64_t address, bool is_return,
                             struct cached_frame *cached)
{
    const struct resolver_setup *setup = &resolver->setup;
    uint32_t flags = (space == &task->kernel ? FRAME_KERNEL : 0) | (is_return ? FRAME_RETURN : 0);
    const struct map *map = map_tree_find(space->tree, address - is_return);
    struct frame frame = frame_in(resolver, task, map, address - is_return, flags);
    bool is_lasting = true;
    if (map && may_be_generated(resolver, map)) {
        if (setup->jit)
            is_lasting = consult_logs(resolver, task, map, address - is_return, &frame);
        else if (setup->recognize && setup->machine->objects.items[map->object].may_hold_jit &&
                 setup->recognize(task, map, address - is_return, &frame.offset))
            frame.object = OBJECT_JIT;
        frame.flags = frame.object == OBJECT_JIT ? flags : frame.flags;
    }
    uint32_t number = number_frame(resolver, frame);
    if (is_lasting)
        *cached = (struct cached_frame){address, space->tag | is_return, number};
    return number;
}

uint32_t resolve_uncached(struct resolver *resolver, const struct task *task,
                          const struct space *space, uint64_t address, bool is_return)
{
    const struct map *map = map_tree_find(space->tree, address - is_return);
    if (!map || may_be_generated(resolver, map))
        return resolver_load_frame(resolver, task, space, address, is_return,
                                   &(struct cached_frame){0});
    return number_frame(
        resolver, frame_in(resolver, task, map, address - is_return, is_return ? FRAME_RETURN : 0));
}

uint32_t resolve_foreign(struct resolver *resolver, uint16_t cpu_mode)
{
    bool is_guest =
        cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL || cpu_mode == PERF_RECORD_MISC_GUEST_USER;
    return number_frame(resolver,
                        (struct frame){.object = is_guest ? OBJECT_GUEST : OBJECT_UNKNOWN});
}

uint32_t resolve_data(struct resolver *resolver, const struct task *task,
                      const struct sample *sample)
{
    const struct object *objects = resolver->setup.machine->objects.items;
    uint64_t address = sample->data_address;
    uint32_t flags = FRAME_DATA;
    bool is_kernel_address = address >> 63;
    const struct map *map = map_tree_find(task->user.tree, address);
    if (!map && is_kernel_address) {
        map = map_tree_find(task->kernel.tree, address);
        flags |= FRAME_KERNEL;
    } else if (map && objects[map->object].key.kind != OBJECT_FILE) {
        /* Older kernels call a program's .bss its heap. Only the ELF file can tell where it ends.
         */
        const struct map *before = map_tree_find(task->user.tree, map->start - 1);
        if (before && objects[before->object].key.kind == OBJECT_FILE &&
            address - map->start < GIB) {
            map = before;
            flags |= FRAME_AFTER_FILE;
        }
    }
    return number_frame(resolver, frame_in(resolver, task, map, address, flags));
}
