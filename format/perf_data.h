/* The constants of perf's own file format, and its feature sections. */
#pragma once

#include "format/metadata.h"
#include "format/record.h"

#define PERF_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2", in the writer's byte order */
#define PERF_FIRST_MAGIC "PERFFILE"             /* until perf 3.3; the same bytes in either order */

enum { PERF_PIPE_HEADER_BYTES = 16, PERF_FEATURE_BITS = 256 };

struct perf_section {
    uint64_t offset, size;
};

struct perf_file_header {
    uint64_t magic, size, attr_entry_bytes;
    struct perf_section attrs, data, event_types;
    uint64_t features[PERF_FEATURE_BITS / 64];
};

/* Records that our kernel headers may lack, and those that perf itself writes. */
enum perf_tool_record {
    RECORD_DEFERRED_CALLCHAIN = 22,
    RECORD_FIRST_TOOL_TYPE = 64,
    RECORD_ATTR = 64,
    RECORD_TRACING_DATA = 66, /* its payload follows, outside its size */
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE = 71, /* likewise */
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
    RECORD_LAST_TOOL_TYPE = 127,
};

enum perf_feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OS_RELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_CPU_TOPOLOGY = 13,
    FEATURE_NUMA_TOPOLOGY = 14,
    FEATURE_GROUPS = 17,
    FEATURE_DIRECTORY = 24,
    FEATURE_CLOCK = 29,
};

#define CONTEXT_USER_DEFERRED                                           \
    ((uint64_t)-640) /* a cookie follows it, in place of the user stack \
                      */
#define KERNEL_MAP_NAME "[kernel.kallsyms]"

/* These two take the sections that describe the machine, and return false for any other. */
bool perf_feature_parse(enum perf_feature feature, struct cursor *section,
                        struct features *features, string_vec *command_line);
bool perf_feature_format(enum perf_feature feature, const struct features *features,
                         const string_vec *command_line, struct buf *out);

/* A length, and a string padded to it. What it returns points into the section. */
const char *perf_take_string(struct cursor *section);
void perf_put_string(struct buf *out, const char *text);

/* An entry of the build-id table, which is also a record of the pipe form. */
struct perf_build_id {
    const char *path;
    struct build_id id;
    uint16_t cpu_mode;
};

bool perf_take_build_id(struct cursor *table, struct perf_build_id *entry);
void perf_put_build_id(struct buf *out, const struct perf_build_id *entry);
