#include "analyzer/cli/views/inventory.h"

#include "analyzer/cli/views/script.h"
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

enum { BYTES_PER_LINE = 16 };

typedef void record_visitor(void *context, const struct stream *stream, uint64_t offset,
                            struct record record);

/* Those that were recorded, stream by stream. */
static struct error *visit_records(const struct recording *recording, record_visitor *visit,
                                   void *context)
{
    AUTO(reader_deinit) struct reader reader = {0};
    VEC_EACH (stream, &recording->streams) {
        if (stream->kind == STREAM_EXTRACT || stream->is_derived)
            continue;
        VEC_EACH (chunk, &stream->chunks) {
            reader_seek(&reader, stream, *chunk);
            for (struct record record; reader_next(&reader, &record);)
                visit(context, stream, reader_offset(&reader) - record.size, record);
            TRY(reader.error);
        }
    }
    return NULL;
}

static size_t place_of_type(uint32_t type)
{
    return type < ARRAY_SIZE(type_names) ? type : 0;
}

static void count_record(void *counts, const struct stream *stream, uint64_t offset,
                         struct record record)
{
    (void)stream, (void)offset;
    ((uint64_t *)counts)[place_of_type(record.type)]++;
}

struct dump {
    const struct recording *recording;
    struct output *output;
};

static void describe_record(const struct recording *recording, const struct stream *stream,
                            struct record record, struct buf *out)
{
    const struct script_options all = {
        .show_tasks = true, .show_maps = true, .show_losses = true, .show_switches = true};
    struct sample sample;
    struct side_record side;
    bool is_malformed;
    if (record.type == PERF_RECORD_SAMPLE &&
        recording_decode_sample(recording, stream, record, &sample) != NO_ID)
        buf_printf(out, "%" PRIu64 " PERF_RECORD_SAMPLE %d/%d: %#" PRIx64 " period: %" PRIu64 "\n",
                   sample.origin.time_ns, sample.origin.pid, sample.origin.tid, sample.ip,
                   sample.period);
    else if ((script_side_types(&all) & RECORD_TYPE_BIT(place_of_type(record.type))) &&
             recording_decode_side(recording, stream, record, &side, &is_malformed)) {
        buf_printf(out, "%" PRIu64 " ", side.origin.time_ns);
        script_describe(&side, out);
    } else
        buf_printf(out, "PERF_RECORD_%s (type %" PRIu32 ")\n",
                   type_names[place_of_type(record.type)], record.type);
}

static void dump_record(void *argument, const struct stream *stream, uint64_t offset,
                        struct record record)
{
    const struct dump *dump = argument;
    struct buf *out = &dump->output->text;
    text_add_inert(out, stream->label, "");
    buf_printf(out, " 0x%" PRIx64 " [0x%x]: ", offset, record.size);
    describe_record(dump->recording, stream, record, out);
    for (size_t line = 0; line < record.size; line += BYTES_PER_LINE) {
        buf_printf(out, ".  %04zx: ", line);
        for (size_t i = line; i < min_u64(line + BYTES_PER_LINE, record.size); i++) {
            buf_add_char(out, ' ');
            text_add_hex_bytes(out, record.bytes + i, 1);
        }
        buf_add_char(out, '\n');
    }
    buf_add_char(out, '\n');
    output_spill(dump->output);
}

struct error *inventory_dump(const struct recording *recording, struct output *output)
{
    return visit_records(recording, dump_record, &(struct dump){recording, output});
}

struct error *inventory_add_counts(const struct profile *profile, const struct recording *recording,
                                   struct buf *out)
{
    uint64_t counts[ARRAY_SIZE(type_names)] = {0}, total = 0;
    TRY(visit_records(recording, count_record, counts));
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
