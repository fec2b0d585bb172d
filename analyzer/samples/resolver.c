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

static ALWAYS_INLINE uint32_t number_frame(struct resolver *resolver, struct frame frame)
{
    return resolver->frames ? frames_add(resolver->frames, frame)
                            : frames_find(resolver->known_frames, frame);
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

uint32_t resolver_load_frame(struct resolver *resolver, const struct task *task,
                             const struct space *space, uint64_t address, bool is_return,
                             struct cached_frame *cached)
{
    uint32_t flags = (space == &task->kernel ? FRAME_KERNEL : 0) | (is_return ? FRAME_RETURN : 0);
    const struct map *map = map_tree_find(space->tree, address - is_return);
    struct frame frame = frame_in(resolver, task, map, address - is_return, flags);
    if (!map || !resolver->setup.machine->objects.items[map->object].may_hold_jit) {
        *cached =
            (struct cached_frame){address, space->tag | is_return, number_frame(resolver, frame)};
        return cached->frame;
    }
    if (!resolver->jit_code || resolver->jit_code->pid != task->pid)
        resolver->jit_code = jit_code_of(resolver->setup.jit, task->pid);
    uint64_t offset;
    if (jit_code_find(resolver->jit_code, address - is_return, resolver->time_ns, &offset))
        frame = (struct frame){offset, OBJECT_JIT, flags};
    return number_frame(resolver, frame);
}

uint32_t resolve_uncached(struct resolver *resolver, const struct task *task,
                          const struct space *space, uint64_t address, bool is_return)
{
    const struct map *map = map_tree_find(space->tree, address - is_return);
    if (!map || resolver->setup.machine->objects.items[map->object].may_hold_jit)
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

static uint16_t mode_of_marker(uint64_t marker)
{
    switch (marker) {
    case PERF_CONTEXT_KERNEL:
        return PERF_RECORD_MISC_KERNEL;
    case PERF_CONTEXT_USER:
        return PERF_RECORD_MISC_USER;
    case PERF_CONTEXT_GUEST:
    case PERF_CONTEXT_GUEST_KERNEL:
        return PERF_RECORD_MISC_GUEST_KERNEL;
    case PERF_CONTEXT_GUEST_USER:
        return PERF_RECORD_MISC_GUEST_USER;
    default:
        return PERF_RECORD_MISC_HYPERVISOR;
    }
}

/*
 * The space of a part of a call chain that begins at `address`; NULL if it is not this machine's.
 * Inside exec, the user registers are still the old program's.
 */
static const struct space *space_for(const struct task *task, const struct sample *sample,
                                     uint16_t mode, uint64_t address)
{
    if (mode != PERF_RECORD_MISC_USER)
        return mode == PERF_RECORD_MISC_KERNEL ? &task->kernel : NULL;
    bool is_in_exec = sample->cpu_mode == PERF_RECORD_MISC_KERNEL && task->before_exec.tree &&
                      !map_tree_find(task->user.tree, address);
    return is_in_exec ? &task->before_exec : &task->user;
}

static ALWAYS_INLINE const struct unwind_rule *rule_of(struct resolver *resolver, uint32_t frame)
{
    if (UNLIKELY(frame == NO_ID))
        return NULL;
    if (UNLIKELY(frame >= resolver->rules.count))
        vec_extend(&resolver->rules, (size_t)frame + 1);
    struct cached_rule *cached = &resolver->rules.items[frame];
    if (UNLIKELY(!cached->is_known))
        *cached = (struct cached_rule){
            rule_book_find(
                resolver->setup.rules,
                frame_of(resolver->frames ? resolver->frames : resolver->known_frames, frame)),
            true};
    return cached->rule;
}

static const struct frame broken_off = {.object = OBJECT_UNKNOWN},
                          chain_limit = {CUT_AT_CHAIN_LIMIT, OBJECT_TRUNCATED, 0},
                          end_of_dump = {CUT_AT_END_OF_DUMP, OBJECT_TRUNCATED, 0};

static size_t add_marker(struct resolver *resolver, struct frame marker, uint32_t *frames,
                         size_t count)
{
    resolver->addresses[count] = 0;
    frames[count] = number_frame(resolver, marker);
    return count + 1;
}

/* A signature lies above the highest address that the kernel gives a process. */
static uint64_t mask_for_signatures(const struct space *space, const struct unwinder *unwinder)
{
    uint64_t highest = max_u64(map_tree_end(space->tree), unwinder->stack_address + 1) - 1;
    return UINT64_MAX >> __builtin_clzll(highest | UINT64_C(1) << 38);
}

/*
 * The link register holds either a function's return address or, once it has made a call, an
 * address within it. One in another map must be the first. That is how the frameless functions of
 * aarch64's vdso, which has no CFI, are left.
 */
static bool link_is_caller(const struct space *space, const struct unwinder *unwinder)
{
    if (!unwinder->is_exact || unwinder->architecture->link == unwinder->architecture->pc)
        return false;
    const struct map *map = map_tree_find(space->tree, unwinder_link(unwinder));
    return map && map != map_tree_find(space->tree, unwinder_pc(unwinder));
}

/* Appends the user frames of a stack dump. One that breaks off ends in [unknown]. */
static size_t unwind(struct resolver *resolver, const struct task *task,
                     const struct sample *sample, uint32_t *frames, size_t count)
{
    struct unwinder unwinder;
    if (!unwinder_init(&unwinder, resolver->setup.architecture, sample->user_register_mask, sample))
        return add_marker(resolver, broken_off, frames, count);
    const struct space *space =
        space_for(task, sample, PERF_RECORD_MISC_USER, unwinder_pc(&unwinder));
    if (unwinder.architecture->elf_machine == EM_AARCH64)
        unwinder.address_mask = mask_for_signatures(space, &unwinder);
    uint32_t unmapped = number_frame(resolver, broken_off);
    enum unwind_result result = UNWIND_CALLER;
    for (bool is_leaf = sample->cpu_mode == PERF_RECORD_MISC_USER; result == UNWIND_CALLER;
         is_leaf = false) {
        if (count == MAX_STACK_FRAMES - 1)
            return add_marker(resolver, end_of_dump, frames, count);
        uint64_t pc = unwinder_pc(&unwinder);
        uint32_t frame = resolve_address(resolver, task, space, pc, !unwinder.is_exact);
        const struct unwind_rule *rule = rule_of(resolver, frame);
        if (!is_leaf) {
            resolver->addresses[count] = pc;
            /* Nothing called the signal trampoline: the handler returns to its first byte. */
            frames[count++] =
                rule && rule->is_signal ? resolve_address(resolver, task, space, pc, false) : frame;
        }
        if (frame == unmapped)
            return count;
        result = !rule && link_is_caller(space, &unwinder) ? unwinder_step_by_link(&unwinder)
                                                           : unwinder_step(&unwinder, rule);
    }
    return result == UNWIND_COMPLETE
               ? count
               : add_marker(resolver, result == UNWIND_TRUNCATED ? end_of_dump : broken_off, frames,
                            count);
}

/*
 * For a sample with both a frame-pointer chain, whose user part starts at `first`, and a small
 * dump. The chain skips callers that have no frame pointer; the dump gives those, until the two
 * meet.
 */
static size_t mend_chain(struct resolver *resolver, const struct task *task,
                         const struct sample *sample, uint32_t *frames, size_t first, size_t count)
{
    size_t start = count + (sample->cpu_mode != PERF_RECORD_MISC_USER),
           end = unwind(resolver, task, sample, frames, count), meeting = start;
    uint64_t *addresses = resolver->addresses;
    size_t rest = first + 1;
    bool is_chain_sound = rest < count && frames[rest] != number_frame(resolver, broken_off);
    while (meeting < end &&
           (!is_chain_sound || (addresses[meeting] && addresses[meeting] != addresses[rest])))
        meeting++;
    size_t added = meeting - min_u64(start, end), kept = is_chain_sound ? count - rest : 0;
    if (start >= end || end + kept > MAX_STACK_FRAMES)
        return count;
    memcpy(frames + meeting, frames + rest, kept * sizeof(*frames));
    memcpy(addresses + meeting, addresses + rest, kept * sizeof(*addresses));
    memmove(frames + rest, frames + start, (added + kept) * sizeof(*frames));
    memmove(addresses + rest, addresses + start, (added + kept) * sizeof(*addresses));
    return rest + added + kept;
}

size_t resolve_stack(struct resolver *resolver, const struct task *task,
                     const struct sample *sample, uint32_t frames[MAX_STACK_FRAMES])
{
    size_t count = 1, depth = 0, part_start = 0;
    frames[0] = resolve_leaf(resolver, task, sample);
    resolver->addresses[0] = sample->ip;
    const uint8_t *at = sample->callchain;
    const struct space *space = NULL;
    uint16_t mode = sample->cpu_mode;
    bool starts_part =
        true; /* a part begins with an exact address; the rest are return addresses */
    for (uint32_t left = sample->callchain_length; left; left--, at += sizeof(uint64_t)) {
        uint64_t address = load_u64(at, sample->swapped);
        if (UNLIKELY(address >= PERF_CONTEXT_MAX)) {
            mode = mode_of_marker(address);
            starts_part = true;
            continue;
        }
        bool is_return = !starts_part;
        depth++;
        if (UNLIKELY(starts_part)) {
            starts_part = false;
            space = space_for(task, sample, mode, address);
            if (depth == 1 && mode == sample->cpu_mode &&
                (address == sample->ip || sample->has_exact_ip))
                continue;
            part_start = count;
        }
        resolver->addresses[count] = address;
        frames[count++] = LIKELY(space) ? resolve_address(resolver, task, space, address, is_return)
                                        : resolve_foreign(resolver, mode);
    }
    if (resolver->setup.max_stack_frames && depth >= resolver->setup.max_stack_frames)
        return add_marker(resolver, chain_limit, frames, count);
    bool has_user_frames = mode == PERF_RECORD_MISC_USER && depth > 0;
    bool is_ours =
        sample->cpu_mode == PERF_RECORD_MISC_USER || sample->cpu_mode == PERF_RECORD_MISC_KERNEL;
    if (LIKELY(!sample->has_stack_dump) || !is_ours)
        return count;
    return has_user_frames ? mend_chain(resolver, task, sample, frames, part_start, count)
                           : unwind(resolver, task, sample, frames, count);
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
