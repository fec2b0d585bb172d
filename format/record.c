#include "format/record.h"

#include "common/text.h"

#include <sys/mman.h>

enum {
    FORMAT_LOST = 1 << 4,
    BRANCH_COUNTERS = 1 << 19,
    TAIL_FIELDS =
        SAMPLE_ANY_WEIGHT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP,
    MISC_DROPPED_BY_FILTER = 1 << 15
};

/* Gives a field the next word, if the event has the field. */
static uint8_t place(uint8_t *next, uint64_t has_field)
{
    uint8_t at = *next;
    *next = (uint8_t)(at + (has_field ? 8 : 0));
    return has_field ? at : 0;
}

struct record_layout record_layout_of(const struct perf_event_attr *attr, bool swapped)
{
    const uint64_t type = attr->sample_type;
    struct record_layout layout = {
        .sample_type = type,
        .read_format = attr->read_format,
        .branch_sample_type = attr->branch_sample_type,
        .user_register_mask = attr->sample_regs_user,
        .fixed_period = attr->freq || !attr->sample_period ? 1 : attr->sample_period,
        .swapped = swapped,
        .has_no_user_chain = attr_is_unwound(attr),
        .has_variable_part = type & (PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                                     PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                                     PERF_SAMPLE_BRANCH_STACK | TAIL_FIELDS),
        .interrupt_registers = (uint8_t)__builtin_popcountll(attr->sample_regs_intr),
    };
    uint8_t next = RECORD_HEADER_BYTES;
    uint8_t at_identifier = place(&next, type & PERF_SAMPLE_IDENTIFIER);
    layout.at_ip = place(&next, type & PERF_SAMPLE_IP);
    layout.at_tid = place(&next, type & PERF_SAMPLE_TID);
    layout.at_time = place(&next, type & PERF_SAMPLE_TIME);
    layout.at_address = place(&next, type & PERF_SAMPLE_ADDR);
    uint8_t at_id = place(&next, type & PERF_SAMPLE_ID);
    place(&next, type & PERF_SAMPLE_STREAM_ID);
    layout.at_cpu = place(&next, type & PERF_SAMPLE_CPU);
    layout.at_period = place(&next, type & PERF_SAMPLE_PERIOD);
    layout.at_id = at_identifier ? at_identifier : at_id;
    layout.fixed_bytes = next;

    const uint64_t trailer = attr->sample_id_all ? type : 0;
    next = 8;
    uint8_t back_identifier = place(&next, trailer & PERF_SAMPLE_IDENTIFIER);
    layout.back_cpu = place(&next, trailer & PERF_SAMPLE_CPU);
    place(&next, trailer & PERF_SAMPLE_STREAM_ID);
    uint8_t back_id = place(&next, trailer & PERF_SAMPLE_ID);
    layout.back_time = place(&next, trailer & PERF_SAMPLE_TIME);
    layout.back_tid = place(&next, trailer & PERF_SAMPLE_TID);
    layout.back_id = back_identifier ? back_identifier : back_id;
    layout.trailer_bytes = next - 8;
    return layout;
}

static uint8_t reverse_bits(uint8_t byte)
{
    uint8_t reversed = 0;
    for (int bit = 0; bit < 8; bit++)
        reversed = (uint8_t)(reversed << 1 | (byte >> bit & 1));
    return reversed;
}

struct perf_event_attr attr_decode(const uint8_t *bytes, size_t size, bool swapped)
{
    /* The width of each field in turn; 0 is the word of bit-fields. */
    static const uint8_t widths[] = {4, 4, 8, 8, 8, 8, 0, 4, 4, 8, 8, 8,
                                     8, 4, 4, 8, 4, 2, 2, 4, 4, 8, 8};
    struct perf_event_attr attr = {0};
    memcpy(&attr, bytes, min_u64(size, sizeof(attr)));
    uint8_t *field = (uint8_t *)&attr, *end = field + sizeof(attr);
    for (size_t i = 0; swapped && i < ARRAY_SIZE(widths) && field < end; i++) {
        size_t width = widths[i] ? widths[i] : 8;
        uint8_t before[8];
        memcpy(before, field, width);
        for (size_t j = 0; j < width; j++)
            *field++ = widths[i] ? before[width - 1 - j] : reverse_bits(before[j]);
    }
    /* The only bit-field that is wider than a bit now has its two exchanged. */
    if (swapped && attr.precise_ip % 3 != 0)
        attr.precise_ip ^= 3U;
    return attr;
}

static struct cursor take_counters(struct cursor *body, uint64_t format)
{
    struct cursor start = *body;
    size_t times =
        !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) + !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    size_t words_each = 1 + !!(format & PERF_FORMAT_ID) + !!(format & FORMAT_LOST);
    uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
    cursor_take_array(body, times, 8);
    cursor_take_array(body, count, words_each * 8);
    return cursor_slice(&start, start.left - body->left);
}

static void take_branches(struct cursor *body, uint64_t branch_sample_type, struct sample *sample)
{
    uint64_t count = cursor_u64(body);
    if (branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
        cursor_u64(body);
    sample->branches = cursor_take_array(body, count, BRANCH_ENTRY_BYTES);
    sample->branch_count = (uint32_t)count;
    sample->branches_are_calls = branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
    if (branch_sample_type & BRANCH_COUNTERS)
        cursor_take_array(body, count, 8);
}

/* All that follows the user stack. */
static void take_tail(struct cursor *body, const struct record_layout *layout,
                      struct sample *sample)
{
    const uint64_t type = layout->sample_type;
    sample->weight = type & SAMPLE_ANY_WEIGHT ? cursor_u64(body) : 0;
    sample->data_source = type & PERF_SAMPLE_DATA_SRC ? cursor_u64(body) : 0;
    if (type & PERF_SAMPLE_TRANSACTION)
        cursor_u64(body);
    if ((type & PERF_SAMPLE_REGS_INTR) && cursor_u64(body))
        cursor_take_array(body, layout->interrupt_registers, 8);
    sample->physical_address = type & PERF_SAMPLE_PHYS_ADDR ? cursor_u64(body) : 0;
    sample->cgroup_id = type & PERF_SAMPLE_CGROUP ? cursor_u64(body) : 0;
}

bool sample_was_unwound(const struct sample *sample)
{
    for (size_t i = 0;
         sample->has_no_user_chain && sample->callchain && i < sample->callchain_length; i++)
        if (load_u64(sample->callchain + i * sizeof(uint64_t), sample->swapped) ==
            PERF_CONTEXT_USER)
            return true;
    return false;
}

bool sample_decode_variable(const struct record_layout *layout, struct record record,
                            struct sample *sample)
{
    const uint64_t type = layout->sample_type;
    const struct cursor none = {0};
    struct cursor body = cursor_over(record.bytes + layout->fixed_bytes,
                                     record.size - layout->fixed_bytes, layout->swapped);
    sample->counters = type & PERF_SAMPLE_READ ? take_counters(&body, layout->read_format) : none;
    if (type & PERF_SAMPLE_CALLCHAIN) {
        uint64_t length = cursor_u64(&body);
        sample->callchain = cursor_take_array(&body, length, 8);
        sample->callchain_length = (uint32_t)length;
    }
    sample->payload = type & PERF_SAMPLE_RAW ? cursor_slice(&body, cursor_u32(&body)) : none;
    if (type & PERF_SAMPLE_BRANCH_STACK)
        take_branches(&body, layout->branch_sample_type, sample);
    sample->user_abi = type & PERF_SAMPLE_REGS_USER ? cursor_u64(&body) : PERF_SAMPLE_REGS_ABI_NONE;
    sample->user_registers =
        sample->user_abi
            ? cursor_slice(&body, 8 * (size_t)__builtin_popcountll(layout->user_register_mask))
            : none;
    sample->user_register_mask = layout->user_register_mask;
    sample->has_no_user_chain = layout->has_no_user_chain;
    sample->has_stack_dump = sample->user_abi && (type & PERF_SAMPLE_STACK_USER);
    sample->user_stack = none;
    sample->user_stack_is_full = false;
    uint64_t stack_bytes = type & PERF_SAMPLE_STACK_USER ? cursor_u64(&body) : 0;
    if (stack_bytes) {
        struct cursor dump = cursor_slice(&body, stack_bytes);
        uint64_t filled_bytes = cursor_u64(&body);
        sample->user_stack = cursor_slice(&dump, min_u64(filled_bytes, stack_bytes));
        sample->user_stack_is_full = filled_bytes >= stack_bytes;
    } else if (UNLIKELY(sample->has_stack_dump) && sample_was_unwound(sample)) {
        sample->has_stack_dump = false;
    }
    if (UNLIKELY(type & TAIL_FIELDS))
        take_tail(&body, layout, sample);
    return !body.overrun;
}

/*
 * `perf inject` writes build-ids that no event asked for. One begins with its size, where a device
 * has its major and then its minor number. No disk has the major 16 or 20, and a minor has 20 bits.
 */
static bool cannot_be_device(struct cursor fields)
{
    uint8_t size = cursor_u8(&fields);
    bool is_padded = !cursor_u8(&fields) && !cursor_u16(&fields);
    return is_padded && size && size <= MAX_BUILD_ID_BYTES &&
           (size == 16 || size == 20 || cursor_u32(&fields) >> 20);
}

static void decode_map(struct cursor *body, struct record record, bool trust_build_id,
                       struct map_record *map)
{
    map->pid = (int32_t)cursor_u32(body);
    map->tid = (int32_t)cursor_u32(body);
    map->start = cursor_u64(body);
    map->length = cursor_u64(body);
    map->file_offset = cursor_u64(body);
    map->protection = record.misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_READ : PROT_READ | PROT_EXEC;
    if (record.type == PERF_RECORD_MMAP2) {
        if ((record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) &&
            (trust_build_id || cannot_be_device(*body))) {
            uint8_t size = cursor_u8(body);
            cursor_take(body, 3);
            const uint8_t *bytes = cursor_take(body, MAX_BUILD_ID_BYTES);
            map->build_id = build_id_from_bytes(bytes, bytes ? size : 0);
        } else {
            map->major = cursor_u32(body);
            map->minor = cursor_u32(body);
            map->inode = cursor_u64(body);
            map->generation = cursor_u64(body);
        }
        map->protection = cursor_u32(body);
        map->flags = cursor_u32(body);
    }
    map->path = cursor_string(body);
}

static bool decode_body(struct cursor *body, struct record record, bool trust_build_id,
                        struct side_record *side)
{
    switch (record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        side->map = (struct map_record){0};
        decode_map(body, record, trust_build_id, &side->map);
        return true;
    case PERF_RECORD_COMM:
        side->comm.pid = (int32_t)cursor_u32(body);
        side->comm.tid = (int32_t)cursor_u32(body);
        side->comm.name = cursor_string(body);
        side->comm.is_exec = record.misc & PERF_RECORD_MISC_COMM_EXEC;
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        side->task.pid = (int32_t)cursor_u32(body);
        side->task.parent_pid = (int32_t)cursor_u32(body);
        side->task.tid = (int32_t)cursor_u32(body);
        side->task.parent_tid = (int32_t)cursor_u32(body);
        side->task.is_synthesized = record.misc & PERF_RECORD_MISC_FORK_EXEC;
        side->origin.time_ns = cursor_u64(body);
        return true;
    case PERF_RECORD_LOST:
        cursor_u64(body);
        side->lost = cursor_u64(body);
        return true;
    case PERF_RECORD_LOST_SAMPLES:
        side->lost = record.misc & MISC_DROPPED_BY_FILTER ? 0 : cursor_u64(body);
        return true;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        side->origin.time_ns = cursor_u64(body);
        cursor_u64(body);
        side->stream_id = cursor_u64(body);
        return true;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE: {
        bool is_wide = record.type == PERF_RECORD_SWITCH_CPU_WIDE;
        side->context_switch.is_out = record.misc & PERF_RECORD_MISC_SWITCH_OUT;
        side->context_switch.was_preempted = record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        side->context_switch.other_pid = is_wide ? (int32_t)cursor_u32(body) : -1;
        side->context_switch.other_tid = is_wide ? (int32_t)cursor_u32(body) : -1;
        return true;
    }
    case PERF_RECORD_CGROUP:
        side->cgroup.id = cursor_u64(body);
        side->cgroup.path = cursor_string(body);
        return true;
    case PERF_RECORD_KSYMBOL:
        side->ksymbol.start = cursor_u64(body);
        side->ksymbol.length = cursor_u32(body);
        side->ksymbol.kind = cursor_u16(body);
        side->ksymbol.flags = cursor_u16(body);
        side->ksymbol.name = cursor_string(body);
        return true;
    default:
        return false;
    }
}

bool side_record_decode(const struct record_layout *layout, struct record record,
                        bool trust_build_id, struct side_record *side, bool *is_malformed)
{
    struct cursor body = cursor_over(record.bytes + RECORD_HEADER_BYTES,
                                     record.size - RECORD_HEADER_BYTES, layout->swapped);
    side->type = record.type;
    side->cpu_mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    side->origin = (struct origin){.pid = -1, .tid = -1, .cpu = -1};
    bool is_known = decode_body(&body, record, trust_build_id, side);
    *is_malformed = is_known && (body.overrun || body.left < layout->trailer_bytes);
    if (!is_known || *is_malformed)
        return false;
    const uint8_t *end = record.bytes + record.size;
    if (layout->back_time)
        side->origin.time_ns = load_u64(end - layout->back_time, layout->swapped);
    if (layout->back_cpu)
        side->origin.cpu = (int32_t)load_u32(end - layout->back_cpu, layout->swapped);
    if (layout->back_tid) {
        side->origin.pid = (int32_t)load_u32(end - layout->back_tid, layout->swapped);
        side->origin.tid = (int32_t)load_u32(end - layout->back_tid + 4, layout->swapped);
    }
    return true;
}

bool map_path_is_file(const char *path)
{
    static const char *const anonymous[] = {"//", "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < ARRAY_SIZE(anonymous); i++)
        if (text_starts_with(path, anonymous[i]))
            return false;
    return path[0] == '/';
}

bool map_may_hold_jit(const char *path)
{
    return text_starts_with(path, "/memfd:") ||
           (!map_path_is_file(path) && !text_starts_with(path, "[v") &&
            strcmp(path, "[uprobes]") != 0);
}

bool map_is_jit_dump(const char *path)
{
    return text_starts_with(path_base(path), "jit-") && strstr(path_base(path), ".dump");
}
