#include "format/perf_data.h"

#include "common/map64.h"
#include "format/synthesize.h"

#include <time.h>

enum { STRING_ALIGNMENT = 64, MISC_BUILD_ID_SIZE = 1 << 15, BUILD_ID_FIELD_BYTES = 24 };

static const char *const clock_names[] = {[CLOCK_REALTIME] = "realtime",
                                          [CLOCK_MONOTONIC] = "monotonic",
                                          [CLOCK_MONOTONIC_RAW] = "monotonic_raw",
                                          [CLOCK_BOOTTIME] = "boottime",
                                          [CLOCK_TAI] = "tai"};

const char *perf_take_string(struct cursor *section)
{
    struct cursor text = cursor_slice(section, cursor_u32(section));
    return cursor_string(&text);
}

static void put_padded(struct buf *out, const char *text)
{
    buf_add_string(out, text);
    buf_fill(out, '\0', STRING_ALIGNMENT - strlen(text) % STRING_ALIGNMENT);
}

void perf_put_string(struct buf *out, const char *text)
{
    put_u32(out, (uint32_t)(strlen(text) / STRING_ALIGNMENT + 1) * STRING_ALIGNMENT);
    put_padded(out, text);
}

bool perf_take_build_id(struct cursor *table, struct perf_build_id *entry)
{
    cursor_u32(table);
    uint16_t misc = cursor_u16(table), size = cursor_u16(table);
    struct cursor body = cursor_slice(table, (uint64_t)size - RECORD_HEADER_BYTES);
    cursor_u32(&body); /* whose machine: the mode tells a guest's apart */
    const uint8_t *id = cursor_take(&body, BUILD_ID_FIELD_BYTES);
    if (!id)
        return false;
    *entry = (struct perf_build_id){cursor_string(&body),
                                    build_id_from_bytes(id, misc & MISC_BUILD_ID_SIZE
                                                                ? id[MAX_BUILD_ID_BYTES]
                                                                : MAX_BUILD_ID_BYTES),
                                    misc & PERF_RECORD_MISC_CPUMODE_MASK};
    return true;
}

void perf_put_build_id(struct buf *out, const struct perf_build_id *entry)
{
    size_t start = record_begin(out, RECORD_BUILD_ID, entry->cpu_mode | MISC_BUILD_ID_SIZE);
    put_u32(out, UINT32_MAX);
    buf_add(out, entry->id.bytes, MAX_BUILD_ID_BYTES);
    buf_add(out, (uint8_t[4]){(uint8_t)entry->id.size}, 4);
    put_padded(out, entry->path);
    put_u32(out, 0); /* to a multiple of 8 */
    record_end(out, start);
}

static char **string_of(enum perf_feature feature, const struct features *features)
{
    char *const *field = feature == FEATURE_HOSTNAME     ? &features->host
                         : feature == FEATURE_OS_RELEASE ? &features->kernel_release
                         : feature == FEATURE_VERSION    ? &features->producer
                         : feature == FEATURE_ARCH       ? &features->arch
                                                         : NULL;
    return (char **)field;
}

static void parse_cpu_count(struct cursor *section, struct features *features)
{
    uint32_t count = cursor_u32(section);
    for (int32_t cpu = (int32_t)features->topology.count; cpu < (int32_t)min_u64(count, MAX_CPUS);
         cpu++) {
        vec_push(&features->topology, (struct cpu_place){cpu, -1, -1, -1});
        idset_add(&features->sampled_cpus, cpu);
    }
}

/* A count and as many CPU lists. Each CPU of the nth list gets n in the field at `offset`. */
static void parse_cpu_lists(struct cursor *section, struct features *features, size_t offset,
                            bool of_nodes)
{
    uint32_t count = cursor_u32(section);
    for (uint32_t n = 0; n < min_u64(count, MAX_CPUS) && !section->overrun; n++) {
        int32_t number = of_nodes ? (int32_t)cursor_u32(section) : (int32_t)n;
        cursor_take(section, of_nodes ? 2 * sizeof(uint64_t) : 0); /* total and free memory */
        AUTO(idset_deinit) struct idset cpus = {0};
        error_free(
            idset_parse(&cpus, perf_take_string(section), (int32_t)features->topology.count));
        VEC_EACH (cpu, &cpus)
            memcpy((char *)&features->topology.items[*cpu] + offset, &number, sizeof(number));
    }
}

static void parse_cpu_topology(struct cursor *section, struct features *features)
{
    parse_cpu_lists(section, features, offsetof(struct cpu_place, socket), false);
    parse_cpu_lists(section, features, offsetof(struct cpu_place, core), false);
    /* The kernel's own numbers, which old files lack. */
    if (section->left < 8 * features->topology.count)
        return;
    VEC_EACH (place, &features->topology) {
        place->core = (int32_t)cursor_u32(section);
        place->socket = (int32_t)cursor_u32(section);
    }
}

static void parse_clock(struct cursor *section, struct features *features)
{
    uint32_t version = cursor_u32(section), id = cursor_u32(section);
    if (version != 1 || features->clock || id >= ARRAY_SIZE(clock_names) || !clock_names[id])
        return;
    features->clock = must_strdup(clock_names[id]);
    features->wall_ns = cursor_u64(section);
    features->clock_ns = cursor_u64(section);
}

bool perf_feature_parse(enum perf_feature feature, struct cursor *section,
                        struct features *features, string_vec *command_line)
{
    char **string = string_of(feature, features);
    if (string) {
        const char *text = perf_take_string(section);
        free(*string);
        *string = *text ? must_strdup(text) : NULL;
    } else if (feature == FEATURE_COMMAND_LINE) {
        for (uint32_t left = cursor_u32(section); left && section->left; left--)
            vec_push(command_line, must_strdup(perf_take_string(section)));
    } else if (feature == FEATURE_CPU_COUNT) {
        parse_cpu_count(section, features);
    } else if (feature == FEATURE_CPU_TOPOLOGY) {
        parse_cpu_topology(section, features);
    } else if (feature == FEATURE_NUMA_TOPOLOGY) {
        parse_cpu_lists(section, features, offsetof(struct cpu_place, node), true);
    } else if (feature == FEATURE_CLOCK) {
        parse_clock(section, features);
    } else {
        return false;
    }
    return true;
}

enum grouping { BY_SOCKET, BY_CORE, BY_NODE };

static void format_cpu_lists(const struct features *features, enum grouping grouping,
                             struct buf *out)
{
    AUTO(map64_deinit) struct map64 numbers = {0};
    VEC(struct {
        int32_t node;
        struct idset cpus;
    }) groups = {0};
    VEC_EACH (place, &features->topology) {
        uint64_t key = (uint32_t)(grouping == BY_NODE ? place->node : place->socket);
        uint32_t number =
            map64_number(&numbers, key << 32 | (grouping == BY_CORE ? (uint32_t)place->core : 0));
        vec_extend(&groups, number + 1);
        groups.items[number].node = place->node < 0 ? 0 : place->node;
        idset_add(&groups.items[number].cpus, place->cpu);
    }
    put_u32(out, (uint32_t)groups.count);
    VEC_EACH (group, &groups) {
        if (grouping == BY_NODE) {
            put_u32(out, (uint32_t)group->node);
            buf_fill(out, '\0', 2 * sizeof(uint64_t));
        }
        AUTO(buf_deinit) struct buf list = {0};
        idset_format(&group->cpus, &list);
        perf_put_string(out, buf_string(&list));
        idset_deinit(&group->cpus);
    }
    vec_deinit(&groups);
}

static void format_topology(enum perf_feature feature, const struct features *features,
                            struct buf *out)
{
    int32_t count = vec_last(&features->topology)->cpu + 1;
    if (feature == FEATURE_CPU_COUNT) {
        put_u32(out, (uint32_t)count);
        put_u32(out, (uint32_t)features->topology.count);
    } else if (feature == FEATURE_NUMA_TOPOLOGY) {
        format_cpu_lists(features, BY_NODE, out);
    } else {
        format_cpu_lists(features, BY_SOCKET, out);
        format_cpu_lists(features, BY_CORE, out);
        for (int32_t cpu = 0; cpu < count; cpu++) {
            const struct cpu_place *place = features_place_of(features, cpu);
            put_u32(out, place ? (uint32_t)place->core : UINT32_MAX);
            put_u32(out, place ? (uint32_t)place->socket : UINT32_MAX);
        }
        /* One die to a socket. In the pipe form, perf 6.1 fails if they are left out. */
        format_cpu_lists(features, BY_SOCKET, out);
        buf_fill(out, '\0', (size_t)count * sizeof(uint32_t));
    }
}

static bool format_clock(const struct features *features, struct buf *out)
{
    for (uint32_t id = 0; features->clock && id < ARRAY_SIZE(clock_names); id++) {
        if (clock_names[id] && !strcmp(clock_names[id], features->clock)) {
            put_u32(out, 1);
            put_u32(out, id);
            put_u64(out, features->wall_ns);
            put_u64(out, features->clock_ns);
            return true;
        }
    }
    return false;
}

bool perf_feature_format(enum perf_feature feature, const struct features *features,
                         const string_vec *command_line, struct buf *out)
{
    bool has_cpus = features->topology.count > 0;
    char **string = string_of(feature, features);
    if (string && *string) {
        perf_put_string(out, *string);
    } else if (feature == FEATURE_COMMAND_LINE && command_line->count) {
        put_u32(out, (uint32_t)command_line->count);
        VEC_EACH (word, command_line)
            perf_put_string(out, *word);
    } else if (has_cpus && (feature == FEATURE_CPU_COUNT || feature == FEATURE_CPU_TOPOLOGY ||
                            feature == FEATURE_NUMA_TOPOLOGY)) {
        format_topology(feature, features, out);
    } else {
        return feature == FEATURE_CLOCK && format_clock(features, out);
    }
    return true;
}
