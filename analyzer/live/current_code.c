#include "analyzer/live/current_code.h"

#include "analyzer/symbols/jit_rules.h"

#include <sys/uio.h>

enum { OFFSET_BITS = 8 }; /* of a frame's offset; which trampoline it is in is above them */
enum sight { SIGHT_TRAMPOLINE, SIGHT_OTHER_CODE, SIGHT_NOTHING };

const struct unwind_rule *current_code_rule(const struct architecture *architecture,
                                            uint64_t frame_offset)
{
    return trampoline_rule(architecture, (uint32_t)(frame_offset >> OFFSET_BITS),
                           frame_offset & ((1 << OFFSET_BITS) - 1));
}

static enum sight look_at(int32_t pid, const struct map *map, uint64_t address,
                          uint64_t *frame_offset)
{
    uint8_t code[2 * MAX_TRAMPOLINE_BYTES];
    size_t before = min_u64(address - map->start, MAX_TRAMPOLINE_BYTES),
           size = before + min_u64(map->end - address, MAX_TRAMPOLINE_BYTES);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's address */
    const struct iovec theirs = {(void *)(uintptr_t)(address - before), size};
    if (process_vm_readv(pid, &(struct iovec){code, size}, 1, &theirs, 1, 0) != (ssize_t)size)
        return SIGHT_NOTHING;
    for (size_t start = 0; start <= before; start++) {
        uint32_t trampoline = trampoline_starting(code + start, size - start);
        if (trampoline != NO_ID && before - start < trampoline_bytes(trampoline)) {
            *frame_offset = (uint64_t)trampoline << OFFSET_BITS | (before - start);
            return SIGHT_TRAMPOLINE;
        }
    }
    return SIGHT_OTHER_CODE;
}

bool current_code_recognize(const struct task *task, const struct map *map, uint64_t address,
                            uint64_t *frame_offset)
{
    const struct lineage *lineage = &task->lineage;
    enum sight sight = runtimes_have(lineage->runtimes, RUNTIME_PYTHON)
                           ? look_at(task->pid, map, address, frame_offset)
                           : SIGHT_OTHER_CODE;
    if (sight == SIGHT_OTHER_CODE && !lineage_may_have_tables(lineage))
        return false;
    if (sight != SIGHT_TRAMPOLINE)
        *frame_offset = CODE_AWAITS_LOG;
    return true;
}
