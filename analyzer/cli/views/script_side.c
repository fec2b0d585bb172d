/* The lines of `script --show-*-events`. */
#include "analyzer/cli/views/script.h"

#include "common/text.h"

#include <inttypes.h>
#include <sys/mman.h>

uint64_t script_side_types(const struct script_options *options)
{
    uint64_t types = 0;
    if (options->show_tasks)
        types |= RECORD_TYPE_BIT(PERF_RECORD_COMM) | RECORD_TYPE_BIT(PERF_RECORD_FORK) |
                 RECORD_TYPE_BIT(PERF_RECORD_EXIT);
    if (options->show_maps)
        types |= RECORD_TYPE_BIT(PERF_RECORD_MMAP) | RECORD_TYPE_BIT(PERF_RECORD_MMAP2) |
                 RECORD_TYPE_BIT(PERF_RECORD_KSYMBOL);
    if (options->show_losses)
        types |= RECORD_TYPE_BIT(PERF_RECORD_LOST) | RECORD_TYPE_BIT(PERF_RECORD_LOST_SAMPLES) |
                 RECORD_TYPE_BIT(PERF_RECORD_THROTTLE) | RECORD_TYPE_BIT(PERF_RECORD_UNTHROTTLE);
    if (options->show_switches)
        types |= RECORD_TYPE_BIT(PERF_RECORD_SWITCH) | RECORD_TYPE_BIT(PERF_RECORD_SWITCH_CPU_WIDE);
    return types;
}

static void describe_map(const struct map_record *map, bool is_mmap2, struct buf *out)
{
    buf_printf(out, "MMAP%s %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, is_mmap2 ? "2" : "",
               map->pid, map->tid, map->start, map->length, map->file_offset);
    if (map->build_id.size)
        buf_printf(out, " <%s>", build_id_hex(&map->build_id).text);
    else if (is_mmap2)
        buf_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, map->major, map->minor, map->inode,
                   map->generation);
    if (is_mmap2)
        buf_printf(out, "]: %c%c%c%c ", map->protection & PROT_READ ? 'r' : '-',
                   map->protection & PROT_WRITE ? 'w' : '-',
                   map->protection & PROT_EXEC ? 'x' : '-', map->flags & MAP_SHARED ? 's' : 'p');
    else
        buf_printf(out, "]: %c ", map->protection & PROT_EXEC ? 'x' : 'r');
    text_add_inert(out, map->path, "");
}

static void describe_switch(const struct switch_record *change, bool is_wide, struct buf *out)
{
    buf_printf(out, "SWITCH%s %-11s", is_wide ? "_CPU_WIDE" : "",
               !change->is_out         ? "IN"
               : change->was_preempted ? "OUT preempt"
                                       : "OUT");
    if (is_wide)
        buf_printf(out, "  %s pid/tid: %5d/%-5d", change->is_out ? "next" : "prev",
                   change->other_pid, change->other_tid);
}

void script_describe(const struct side_record *side, struct buf *out)
{
    buf_add_string(out, "PERF_RECORD_");
    switch (side->type) {
    case PERF_RECORD_COMM:
        buf_add_string(out, side->comm.is_exec ? "COMM exec: " : "COMM: ");
        text_add_inert(out, side->comm.name, "");
        buf_printf(out, ":%d/%d", side->comm.pid, side->comm.tid);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        buf_printf(out, "%s(%d:%d):(%d:%d)", side->type == PERF_RECORD_FORK ? "FORK" : "EXIT",
                   side->task.pid, side->task.tid, side->task.parent_pid, side->task.parent_tid);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        describe_map(&side->map, side->type == PERF_RECORD_MMAP2, out);
        break;
    case PERF_RECORD_KSYMBOL:
        buf_printf(out, "KSYMBOL addr %" PRIx64 " len %u type %u flags 0x%x name ",
                   side->ksymbol.start, side->ksymbol.length, side->ksymbol.kind,
                   side->ksymbol.flags);
        text_add_inert(out, side->ksymbol.name, "");
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        buf_printf(out, "LOST%s lost %" PRIu64, side->type == PERF_RECORD_LOST ? "" : "_SAMPLES",
                   side->lost);
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        buf_add_string(out, side->type == PERF_RECORD_THROTTLE ? "THROTTLE" : "UNTHROTTLE");
        break;
    default:
        describe_switch(&side->context_switch, side->type == PERF_RECORD_SWITCH_CPU_WIDE, out);
        break;
    }
    buf_add_char(out, '\n');
}
