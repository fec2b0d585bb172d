/* The part of the resolver that walks stacks: call chains, stack dumps, and the two together. */
#include "analyzer/samples/resolver.h"

#include "format/access.h"
#include "format/layout.h"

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
    if (UNLIKELY(!cached->is_known)) {
        const struct rule_source *source = &resolver->setup.rules;
        cached->is_known = source->find(
            source->book,
            frame_of(resolver->frames ? resolver->frames : resolver->known_frames, frame),
            &cached->rule);
        resolver->lacked_rule = !cached->is_known;
    }
    return cached->rule;
}

static const struct frame broken_off = {.object = OBJECT_UNKNOWN},
                          chain_limit = {CUT_AT_CHAIN_LIMIT, OBJECT_TRUNCATED, 0},
                          end_of_dump = {CUT_AT_END_OF_DUMP, OBJECT_TRUNCATED, 0};

static size_t add_marker(struct resolver *resolver, struct frame marker, uint32_t *frames,
                         size_t count)
{
    resolver->addresses[count] = 0;
    resolver->is_exact[count] = false;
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

/* Takes the step only if it comes to a place that has a rule itself. */
static bool try_guess(struct resolver *resolver, const struct task *task, const struct space *space,
                      struct unwinder *unwinder, const struct unwind_rule *guess)
{
    struct unwinder tried = *unwinder;
    if (unwinder_step(&tried, guess) != UNWIND_CALLER)
        return false;
    const struct unwind_rule *next =
        rule_of(resolver, resolve_address(resolver, task, space, unwinder_pc(&tried), true));
    if (!next || next->is_planted)
        return false;
    *unwinder = tried;
    return true;
}

size_t resolve_dump(struct resolver *resolver, const struct task *task, const struct sample *sample,
                    uint32_t frames[MAX_STACK_FRAMES], size_t count)
{
    resolver->lacked_rule = false;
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
        if (UNLIKELY(pc == CHAIN_CUT || pc >= PERF_CONTEXT_MAX)) /* a chain could not hold it */
            return add_marker(resolver, broken_off, frames, count);
        uint32_t frame = resolve_address(resolver, task, space, pc, !unwinder.is_exact);
        const struct unwind_rule *rule = rule_of(resolver, frame);
        if (!is_leaf) {
            /* Nothing called the signal trampoline: the handler returns to its first byte. */
            bool is_trampoline = rule && (rule->is_signal || rule->is_planted);
            resolver->addresses[count] = pc;
            resolver->is_exact[count] = unwinder.is_exact || is_trampoline;
            frames[count++] =
                is_trampoline ? resolve_address(resolver, task, space, pc, false) : frame;
        }
        /* Inside exec, the old program's stack is gone, and with it every caller. */
        if (frame == unmapped || space == &task->before_exec)
            return count;
        if (UNLIKELY(rule && rule->is_guess)) {
            if (try_guess(resolver, task, space, &unwinder, rule))
                continue;
            rule = NULL;
        }
        if (UNLIKELY(resolver->lacked_rule))
            return add_marker(resolver, broken_off, frames, count);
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
           end = resolve_dump(resolver, task, sample, frames, count), meeting = start;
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

/*
 * On aarch64 a chain passes over the caller of a function that has not saved the link register.
 * The user part of the chain starts at `first`.
 */
static size_t add_link(struct resolver *resolver, const struct task *task,
                       const struct sample *sample, uint32_t *frames, size_t first, size_t count)
{
    const struct architecture *architecture = resolver->setup.architecture;
    struct unwinder unwinder;
    if (!architecture || architecture->link == architecture->pc || count >= MAX_STACK_FRAMES - 1 ||
        !(sample->user_register_mask >> architecture->link & 1))
        return count;
    unwinder_init(&unwinder, architecture, sample->user_register_mask, sample);
    const struct unwind_rule *rule = rule_of(resolver, frames[first]);
    if (!rule || rule->is_outermost || rule->is_signal || rule_restores(rule, architecture->link))
        return count;
    const struct space *space =
        space_for(task, sample, PERF_RECORD_MISC_USER, resolver->addresses[first]);
    unwinder.address_mask = mask_for_signatures(space, &unwinder);
    size_t at = first + 1;
    memmove(frames + at + 1, frames + at, (count - at) * sizeof(*frames));
    memmove(resolver->addresses + at + 1, resolver->addresses + at,
            (count - at) * sizeof(*resolver->addresses));
    resolver->addresses[at] = unwinder_link(&unwinder);
    frames[at] = resolve_address(resolver, task, space, resolver->addresses[at], true);
    return count + 1;
}

/* The processor kept the calls that had not returned. `count` frames end in the user's innermost.
 */
static size_t add_recorded_calls(struct resolver *resolver, const struct task *task,
                                 const struct sample *sample, uint32_t *frames, size_t count,
                                 bool has_innermost)
{
    for (size_t i = has_innermost; i <= sample->branch_count && count < MAX_STACK_FRAMES; i++) {
        uint64_t address = i ? sample_branch(sample, i - 1).from : sample_branch(sample, 0).to;
        resolver->addresses[count] = address;
        frames[count++] = resolve_branch_end(resolver, task, address);
    }
    return count;
}

size_t resolve_stack(struct resolver *resolver, const struct task *task,
                     const struct sample *sample, uint32_t frames[MAX_STACK_FRAMES])
{
    size_t count = 1, depth = 0, part_start = 0;
    uint64_t limit = resolver->setup.max_stack_frames - 1; /* of a depth that was not cut */
    bool is_unwound = false;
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
            if (mode != PERF_RECORD_MISC_USER || !sample->has_no_user_chain || is_unwound)
                continue;
            if (depth > limit || (resolver->setup.prefers_dumps && sample->has_stack_dump)) {
                mode = PERF_RECORD_MISC_KERNEL;
                break;
            }
            is_unwound = true;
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
    if (is_unwound)
        return count > 1 && resolver->addresses[count - 1] == CHAIN_CUT
                   ? add_marker(resolver, end_of_dump, frames, count - 1)
                   : count;
    bool has_user_frames = mode == PERF_RECORD_MISC_USER && depth > 0;
    if (UNLIKELY(sample->branch_count) && sample->branches_are_calls) {
        bool is_in_user = sample->cpu_mode == PERF_RECORD_MISC_USER;
        return add_recorded_calls(resolver, task, sample, frames,
                                  is_in_user        ? 1
                                  : has_user_frames ? part_start + 1
                                                    : count,
                                  is_in_user || has_user_frames);
    }
    if (has_user_frames && UNLIKELY(sample->user_abi == PERF_SAMPLE_REGS_ABI_64) &&
        !sample->has_stack_dump)
        count = add_link(resolver, task, sample, frames, part_start, count);
    if (depth > limit)
        return add_marker(resolver, chain_limit, frames, count);
    bool is_ours =
        sample->cpu_mode == PERF_RECORD_MISC_USER || sample->cpu_mode == PERF_RECORD_MISC_KERNEL;
    if (LIKELY(!sample->has_stack_dump) || !is_ours)
        return count;
    return has_user_frames ? mend_chain(resolver, task, sample, frames, part_start, count)
                           : resolve_dump(resolver, task, sample, frames, count);
}
