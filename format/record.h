/*
 * The one decoder of the kernel's records, in either byte order. It does no I/O and allocates
 * nothing; what it returns points into the record.
 */
#pragma once

#include "common/cursor.h"
#include "format/build_id.h"

#include <linux/perf_event.h>

enum { RECORD_HEADER_BYTES = 8, BRANCH_ENTRY_BYTES = 24 };
enum { SAMPLE_ANY_WEIGHT = PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT };

/* `size` bytes are readable at `bytes`, the header among them. */
struct record {
    const uint8_t *bytes;
    uint32_t type;
    uint16_t misc, size;
};

static ALWAYS_INLINE struct record record_at(const uint8_t *bytes, bool swapped)
{
    return (struct record){bytes, load_u32(bytes, swapped), load_u16(bytes + 4, swapped),
                           load_u16(bytes + 6, swapped)};
}

/* Takes the next record, if a whole one is there. */
static inline bool cursor_record(struct cursor *cursor, struct record *record)
{
    if (cursor->left < RECORD_HEADER_BYTES)
        return false;
    *record = record_at(cursor->at, cursor->swapped);
    return record->size >= RECORD_HEADER_BYTES && record->size <= cursor->left &&
           cursor_take(cursor, record->size);
}

/* Where an event's records keep their fields, worked out once. An offset of 0 is "absent". */
struct record_layout {
    uint64_t sample_type, read_format, branch_sample_type, user_register_mask;
    uint64_t fixed_period;
    bool swapped;
    bool has_variable_part;
    bool has_no_user_chain;
    uint8_t interrupt_registers; /* how many */
    /* In a sample, from its start. */
    uint8_t at_id, at_ip, at_tid, at_time, at_address, at_cpu, at_period, fixed_bytes;
    /* In any other record, back from its end. */
    uint8_t back_tid, back_time, back_id, back_cpu, trailer_bytes;
};

struct record_layout record_layout_of(const struct perf_event_attr *attr, bool swapped);
/* Reads a perf_event_attr of any size; fields that it lacks are zero. */
struct perf_event_attr attr_decode(const uint8_t *bytes, size_t size, bool swapped);

static inline bool attr_has_stacks(const struct perf_event_attr *attr)
{
    return attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

/* Whether a stack dump is all that its samples have of their user stacks. */
static inline bool attr_is_unwound(const struct perf_event_attr *attr)
{
    return (attr->sample_type & PERF_SAMPLE_STACK_USER) &&
           (attr->exclude_callchain_user || !(attr->sample_type & PERF_SAMPLE_CALLCHAIN));
}

/* Whether its samples have a tracepoint's fields. */
static inline bool attr_has_payload(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_TRACEPOINT && (attr->sample_type & PERF_SAMPLE_RAW);
}

/* Of a sample of this event, in cycles. */
static inline uint64_t latency_in_weight(uint64_t sample_type, uint64_t weight)
{
    return sample_type & PERF_SAMPLE_WEIGHT_STRUCT ? (uint32_t)weight
           : sample_type & PERF_SAMPLE_WEIGHT      ? weight
                                                   : 0;
}

/* Who made a record, and when. Absent fields are -1, or 0 for the time. */
struct origin {
    uint64_t time_ns;
    int32_t pid, tid, cpu;
};

struct sample {
    struct origin origin;
    uint64_t ip, data_address, period;
    uint64_t cgroup_id;  /* 0 if it has none */
    uint16_t cpu_mode;   /* PERF_RECORD_MISC_KERNEL and its kin */
    bool has_exact_ip;   /* the PMU corrected `ip` for skid, and not the call chain */
    bool swapped;        /* goes for the arrays below */
    bool has_stack_dump; /* with the registers to unwind it */
    uint32_t callchain_length, branch_count;
    const uint8_t *callchain; /* 64-bit addresses and PERF_CONTEXT_ markers, innermost first */

    /* The rest is set only if the layout has a variable part. */
    struct cursor counters;  /* PERF_SAMPLE_READ */
    struct cursor payload;   /* PERF_SAMPLE_RAW */
    const uint8_t *branches; /* for sample_branch() */
    bool branches_are_calls; /* that have not returned, and so the user stack */
    /* Each only if its event has it. The low half of a weight in parts is the latency. */
    uint64_t weight, data_source, physical_address;
    struct cursor user_registers; /* one word per bit of the layout's mask */
    uint64_t user_abi, user_register_mask;
    struct cursor user_stack; /* only the bytes that the kernel filled */
    bool user_stack_is_full;  /* so there may be more than was copied */
    bool has_no_user_chain; /* from the kernel: any user part of `callchain` was unwound from a dump
                             */
};

static ALWAYS_INLINE bool sample_has_stack(const struct sample *sample)
{
    return sample->callchain_length || sample->has_stack_dump ||
           (sample->branch_count && sample->branches_are_calls);
}

static inline void sample_drop_dump(struct sample *sample)
{
    sample->has_stack_dump = false;
    sample->user_abi = PERF_SAMPLE_REGS_ABI_NONE;
    sample->user_registers = sample->user_stack = (struct cursor){0};
}

/* Whether the recorder has put the user's frames into its chain. */
bool sample_was_unwound(const struct sample *sample);

bool sample_decode_variable(const struct record_layout *layout, struct record record,
                            struct sample *sample);

/* False if the record is too short for what the layout promises. */
static ALWAYS_INLINE bool sample_decode(const struct record_layout *layout, struct record record,
                                        struct sample *sample)
{
    if (UNLIKELY(record.size < layout->fixed_bytes))
        return false;
    const uint8_t *at = record.bytes;
    const bool swapped = layout->swapped;
    sample->origin = (struct origin){
        .time_ns = layout->at_time ? load_u64(at + layout->at_time, swapped) : 0,
        .pid = layout->at_tid ? (int32_t)load_u32(at + layout->at_tid, swapped) : -1,
        .tid = layout->at_tid ? (int32_t)load_u32(at + layout->at_tid + 4, swapped) : -1,
        .cpu = layout->at_cpu ? (int32_t)load_u32(at + layout->at_cpu, swapped) : -1,
    };
    sample->ip = layout->at_ip ? load_u64(at + layout->at_ip, swapped) : 0;
    sample->data_address = layout->at_address ? load_u64(at + layout->at_address, swapped) : 0;
    sample->period =
        layout->at_period ? load_u64(at + layout->at_period, swapped) : layout->fixed_period;
    sample->cpu_mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    sample->has_exact_ip = record.misc & PERF_RECORD_MISC_EXACT_IP;
    sample->swapped = swapped;
    sample->cgroup_id = 0;
    sample->callchain_length = sample->branch_count = 0;
    sample->has_stack_dump = false;
    return !layout->has_variable_part || sample_decode_variable(layout, record, sample);
}

/* The id that tells which event made a record; 0 if it has none. */
static ALWAYS_INLINE uint64_t record_event_id(const struct record_layout *layout,
                                              struct record record)
{
    size_t at =
        record.type == PERF_RECORD_SAMPLE ? layout->at_id : (size_t)record.size - layout->back_id;
    bool is_inside = at >= RECORD_HEADER_BYTES && at < record.size && record.size - at >= 8;
    return is_inside ? load_u64(record.bytes + at, layout->swapped) : 0;
}

struct task_record { /* FORK, EXIT */
    int32_t pid, parent_pid, tid, parent_tid;
    bool is_synthesized; /* perf made it from /proc: nothing was inherited */
};

struct comm_record {
    int32_t pid, tid;
    const char *name;
    bool is_exec;
};

struct map_record { /* MMAP, MMAP2 */
    int32_t pid, tid;
    uint64_t start, length, file_offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    struct build_id build_id; /* in place of the four fields above */
    uint32_t protection, flags;
    const char *path;
};

struct ksymbol_record {
    uint64_t start;
    uint32_t length;
    uint16_t kind, flags;
    const char *name;
};

struct switch_record {
    bool is_out, was_preempted;
    int32_t other_pid, other_tid; /* SWITCH_CPU_WIDE only */
};

struct cgroup_record {
    uint64_t id;
    const char *path;
};

/* Any record but a sample. Its type tells which member holds. */
struct side_record {
    uint32_t type;
    uint16_t cpu_mode;
    struct origin origin;
    union {
        struct task_record task;
        struct comm_record comm;
        struct map_record map;
        struct ksymbol_record ksymbol;
        struct switch_record context_switch;
        struct cgroup_record cgroup;
        uint64_t lost;      /* LOST, LOST_SAMPLES */
        uint64_t stream_id; /* THROTTLE, UNTHROTTLE */
    };
};

/*
 * False if the type is not one of those above, or the record is malformed, which `is_malformed`
 * tells apart. `trust_build_id` is whether the event asked for build-ids: the kernel can set the
 * flag on a device and inode because another profiler did.
 */
bool side_record_decode(const struct record_layout *layout, struct record record,
                        bool trust_build_id, struct side_record *side, bool *is_malformed);

/* Whether a mapping's name is a file's path, unlike "[heap]" and "//anon". */
bool map_path_is_file(const char *path);
/* Anonymous memory, or the nameless file through which some runtimes map their code twice. */
bool map_may_hold_jit(const char *path);
bool map_is_jit_dump(const char *path);
