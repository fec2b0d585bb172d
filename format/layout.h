/* The names, version and limits of a recording. SPEC.md is the authority on all of them. */
#pragma once

#include "common/base.h"

#include <linux/perf_event.h>

enum { FORMAT_VERSION = 1 };

#define FORMAT_NAME "dotperf"
#define DEFAULT_RECORDING ".perf"

#define FILE_CMDLINE "cmdline"
#define FILE_EVLIST "evlist"
#define FILE_FEATURES "features"
#define FILE_SUMMARY "summary"
#define FILE_TASKS "tasks.trace"
#define FILE_HOTPLUG "hotplug"
#define FILE_WAITS "waits"
#define FILE_OBJECT_INDEX "objects/index"
#define FILE_MISSED "objects/missed"
#define JIT_MAP_FILE "jit/perf-%d.map"
#define JIT_DUMP_FILE "jit/jit-%d.dump"
/* Either of those, and the time of the fork that gave its PID to another process. */
#define JIT_EARLIER_FILE "%s.%" PRIu64
#define FILE_KALLSYMS "kernel/kallsyms"
#define FILE_MODULES "kernel/modules"
#define FILE_VDSO "kernel/vdso"
#define DIR_TRACING "kernel/tracing"
#define COMPRESSED_SUFFIX ".zst"
#define REQUIRES_ZSTD "zstd"
#define REQUIRES_PROCESS_FILTER "process-filter"
#define REQUIRES_GROUP_READS "group-reads"
#define REQUIRES_BRANCH_STACKS "branch-call-stacks"
#define REQUIRES_EXCERPT "excerpt"
#define REQUIRES_UNWOUND "unwound-stacks"
#define OLD_SUFFIX ".old" /* of a running flight recorder's previous generation */

/* Only in a stream: it is empty, and follows the metadata and the snapshot. */
#define FILE_STARTED "started"
/* Only in an archive. */
#define FILE_MANIFEST "manifest"
#define FILE_PERF_DATA "perf.data"
#define DIR_SOURCES "sources"

/* CPU_FILE takes a CPU number and one of the names below it. */
#define CPU_FILE "ring_buffers/cpu%d/%s"
#define FILE_RAW "raw.trace"
#define FILE_RAW_INDEX "raw.index"
#define FILE_SIDEBAND "sideband.trace"
#define FILE_IDS "ids"

/* Every event has these and none of ID, STREAM_ID and CPU, so all side records end alike. */
enum { COMMON_SAMPLE_TYPE = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME };

/* The last address of a call chain that the recorder unwound, unless that is whole. */
enum { CHAIN_BROKEN = 0, CHAIN_CUT = 1 };

/* An entry of raw.index. */
struct drain_mark {
    uint64_t raw_bytes;      /* a record boundary in raw.trace */
    uint64_t time_ns;        /* the CPU's sideband is whole up to this time... */
    uint64_t sideband_bytes; /* ...if sideband.trace is at least this long */
};

/* An entry of ids. */
struct id_entry {
    uint64_t id;
    uint64_t event_index;
};

/* The stream form: this, then appends, each a header, a name and bytes. All little-endian. */
#define STREAM_MAGIC "dotperf stream\n\1"
enum {
    STREAM_MAGIC_BYTES = sizeof(STREAM_MAGIC) - 1,
    APPEND_MARK = 0x2b2b2b2b,
    MAX_APPEND_NAME_BYTES = 1024
};

struct append_header {
    uint64_t size_bytes;
    uint32_t name_bytes;
    uint32_t mark;
};

#define MAX_METADATA_BYTES (16 * MIB) /* cmdline, evlist, features, summary, ids */
#define MAX_TABLE_BYTES (256 * MIB)   /* kallsyms, modules, objects/index, raw.index */
#define MAX_JIT_BYTES (2 * GIB)
#define MAX_OBJECT_BYTES (16 * GIB)
#define MAX_FRAME_BYTES (16 * MIB) /* of a zstd frame that is read in place */
#define MIN_INFLATION_LIMIT_BYTES (256 * MIB)
enum { MAX_INFLATION = 1000, MAX_MEMBERS = 1000000, MAX_MEMBER_NAME_BYTES = 4096 };
enum { MAX_RECORD_TYPE = 0xffff, MAX_RECORD_BYTES = 0xffff };
