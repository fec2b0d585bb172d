#include "analyzer/machine/task_changes.h"

#include <sys/mman.h>

static struct map user_map(struct machine *machine, const struct map_record *map,
                           struct file_identity identity, uint64_t time_ns)
{
    if (map->build_id.size)
        identity = (struct file_identity){.build_id = map->build_id};
    struct objects *objects = &machine->objects;
    uint32_t object = objects_add_mapped(objects, map, identity, time_ns);
    enum object_kind kind = objects->items[object].key.kind;
    uint64_t bias = kind == OBJECT_FILE   ? map->file_offset - map->start
                    : kind == OBJECT_VDSO ? -map->start
                                          : 0;
    if (map_is_jit_dump(map->path))
        map64_set(&machine->jit_dumps, (uint32_t)map->pid, object);
    enum map_use use = kind == OBJECT_ANONYMOUS                               ? MAP_OF_MEMORY
                       : kind == OBJECT_FILE && (map->protection & PROT_EXEC) ? MAP_OF_FILE_CODE
                                                                              : MAP_OF_DATA;
    return (struct map){map->start, end_of_range(map->start, map->length), bias, time_ns, object,
                        use};
}

void task_changes_add(change_vec *changes, struct machine *machine, const struct side_record *side,
                      struct file_identity identity, bool is_snapshot)
{
    struct change change = {.time_ns = side->origin.time_ns, .is_snapshot = is_snapshot};
    switch (side->type) {
    case PERF_RECORD_FORK:
        /* One made from /proc says who the parent is, not that anything was inherited. */
        if (is_snapshot || side->task.is_synthesized || !change.time_ns)
            return;
        change.kind = CHANGE_FORK;
        change.pid = side->task.pid;
        change.tid = side->task.tid;
        change.parent.pid = side->task.parent_pid;
        change.parent.tid = side->task.parent_tid;
        break;
    case PERF_RECORD_EXIT:
        change.kind = CHANGE_EXIT;
        change.pid = side->task.pid;
        change.tid = side->task.tid;
        break;
    case PERF_RECORD_COMM:
        change.kind = side->comm.is_exec ? CHANGE_EXEC : CHANGE_NAME;
        change.pid = side->comm.pid;
        change.tid = side->comm.tid;
        change.name = *side->comm.name ? intern_string(&machine->names, side->comm.name) : NO_ID;
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (side->cpu_mode != PERF_RECORD_MISC_USER &&
            side->cpu_mode != PERF_RECORD_MISC_CPUMODE_UNKNOWN)
            return;
        change.kind = CHANGE_MAP;
        change.pid = side->map.pid;
        change.tid = side->map.tid;
        change.map = user_map(machine, &side->map, identity, change.time_ns);
        break;
    default:
        return;
    }
    /* Tasks outside the recorder's PID namespace all show as 0, which is the idle task's. */
    if (change.pid > 0)
        vec_push(changes, change);
}
