/*
 * What we use that musl, or the kernel's headers back to 4.18, do not declare. A program that is
 * built with old headers still reads new files, and uses what a new kernel offers.
 */
#pragma once

#include <errno.h>
#include <linux/perf_event.h>
#include <unistd.h>

#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call)                               \
    ({                                                         \
        __typeof__(call) call_result;                          \
        while ((call_result = (call)) == -1 && errno == EINTR) \
            continue;                                          \
        call_result;                                           \
    })
#endif

/* Newer headers have these in enums, which the preprocessor cannot ask about. */
#define PERF_COUNT_SW_CGROUP_SWITCHES 11
#define PERF_RECORD_CGROUP 19
#define PERF_RECORD_KSYMBOL 17
#define PERF_RECORD_KSYMBOL_TYPE_BPF 1
#define PERF_RECORD_KSYMBOL_TYPE_OOL 2
#define PERF_SAMPLE_BRANCH_HW_INDEX (1U << 17)
#define PERF_SAMPLE_CGROUP (1U << 21)
#define PERF_SAMPLE_WEIGHT_STRUCT (1U << 24)

#ifndef PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER
#define PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER (1 << 0)
#endif
#ifndef PERF_RECORD_MISC_FORK_EXEC
#define PERF_RECORD_MISC_FORK_EXEC (1 << 13)
#endif

/* Before Linux 5.12, some flags of an event have no name. This is the layout that names them. */
#ifndef PERF_RECORD_MISC_MMAP_BUILD_ID
#define PERF_RECORD_MISC_MMAP_BUILD_ID (1 << 14)
#define perf_event_attr perf_event_attr_5_12
struct perf_event_attr {
    __u32 type, size;
    __u64 config;
    union {
        __u64 sample_period, sample_freq;
    };
    __u64 sample_type, read_format;
    __u64 disabled : 1, inherit : 1, pinned : 1, exclusive : 1, exclude_user : 1,
        exclude_kernel : 1, exclude_hv : 1, exclude_idle : 1, mmap : 1, comm : 1, freq : 1,
        inherit_stat : 1, enable_on_exec : 1, task : 1, watermark : 1, precise_ip : 2,
        mmap_data : 1, sample_id_all : 1, exclude_host : 1, exclude_guest : 1,
        exclude_callchain_kernel : 1, exclude_callchain_user : 1, mmap2 : 1, comm_exec : 1,
        use_clockid : 1, context_switch : 1, write_backward : 1, namespaces : 1, ksymbol : 1,
        bpf_event : 1, aux_output : 1, cgroup : 1, text_poke : 1, build_id : 1, later_flags : 29;
    union {
        __u32 wakeup_events, wakeup_watermark;
    };
    __u32 bp_type;
    union {
        __u64 bp_addr, uprobe_path, config1;
    };
    union {
        __u64 bp_len, probe_offset, config2;
    };
    __u64 branch_sample_type, sample_regs_user;
    __u32 sample_stack_user;
    __s32 clockid;
    __u64 sample_regs_intr;
    __u32 aux_watermark;
    __u16 sample_max_stack, padding;
    __u32 aux_sample_size, more_padding;
};
#endif
