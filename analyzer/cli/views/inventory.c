#include "analyzer/cli/views/inventory.h"

#include "common/text.h"
#include "common/units.h"

#include <inttypes.h>

/* By the kernel's numbers. The first stands for all others, such as those that perf adds. */
static const char *const type_names[] = {
    "OTHER",           "MMAP",       "LOST",         "COMM",         "EXIT",
    "THROTTLE",        "UNTHROTTLE", "FORK",         "READ",         "SAMPLE",
    "MMAP2",           "AUX",        "ITRACE_START", "LOST_SAMPLES", "SWITCH",
    "SWITCH_CPU_WIDE", "NAMESPACES", "KSYMBOL",      "BPF_EVENT",    "CGROUP",
    "TEXT_POKE"};

static struct error *count_stream(const struct stream *stream, uint64_t *counts)
{
    AUTO(reader_deinit) struct reader reader = {0};
    VEC_EACH (chunk, &stream->chunks) {
        reader_seek(&reader, stream, *chunk);
        for (struct record record; reader_next(&reader, &record);)
            counts[record.type < ARRAY_SIZE(type_names) ? record.type : 0]++;
        TRY(reader.error);
    }
    return NULL;
}

struct error *inventory_add_counts(const struct profile *profile, const struct recording *recording,
                                   struct buf *out)
{
    uint64_t counts[ARRAY_SIZE(type_names)] = {0}, total = 0;
    VEC_EACH (stream, &recording->streams)
        if (stream->kind != STREAM_EXTRACT && !stream->is_derived)
            TRY(count_stream(stream, counts));
    for (size_t type = 0; type < ARRAY_SIZE(counts); type++)
        total += counts[type];
    buf_printf(out, "Aggregated stats:\n%16s events: %10" PRIu64 "\n", "TOTAL", total);
    for (size_t n = 1; n <= ARRAY_SIZE(counts); n++) {
        size_t type = n % ARRAY_SIZE(counts);
        if (counts[type])
            buf_printf(out, "%16s events: %10" PRIu64 "  (%4.1f%%)\n", type_names[type],
                       counts[type], percent_of(counts[type], total));
    }
    for (size_t event = 0; event < profile->events.count; event++) {
        if (!profile_lists_event(profile, event))
            continue;
        text_add_inert(out, profile->events.items[event].name, "");
        buf_printf(out, " stats:\n%16s events: %10" PRIu64 "\n", "SAMPLE",
                   profile->tally.events.items[event].samples);
    }
    return NULL;
}

void inventory_add_topology(const struct recording *recording, struct buf *out)
{
    VEC_EACH (place, &recording->features.topology)
        buf_printf(out, "# CPU %d: core %d, socket %d, node %d\n", place->cpu, place->core,
                   place->socket, place->node);
    buf_add_string(out, recording->features.topology.count
                            ? "#\n"
                            : "# The recording does not say where its CPUs are.\n#\n");
}
