#include "analyzer/export/latency_json.h"

#include "analyzer/export/report_json.h"

static json_t *histogram_to_json(const struct latency_row *row)
{
    struct histogram histogram = latency_histogram(row);
    json_t *bins = json_array();
    for (size_t bin = histogram.first; bin < histogram.end; bin++)
        json_array_append_new(bins, json_pack("{so so so}", "from_ns",
                                              json_count(histogram_floor_ns(bin)), "to_ns",
                                              json_count(histogram_floor_ns(bin + 1)), "count",
                                              json_count(histogram.counts[bin])));
    return bins;
}

static json_t *row_to_json(const struct profile *profile, const struct latency_table *table,
                           const struct latency_row *row, bool with_histogram)
{
    json_t *entry = json_object();
    for (size_t i = 0; i < table->order->count; i++)
        json_set_key(entry, profile, &table->order->keys[i], latency_row_value(table, row, i));
    json_object_set_new(entry, "count", json_count(row->spread.count));
    json_object_set_new(entry, "errors", json_count(row->spread.errors));
    json_object_set_new(entry, "total_ns", json_count(row->spread.total_ns));
    json_object_set_new(entry, "p50_ns", json_count(latency_percentile_ns(row, 50)));
    json_object_set_new(entry, "p99_ns", json_count(latency_percentile_ns(row, 99)));
    json_object_set_new(entry, "max_ns", json_count(row->spread.max_ns));
    if (with_histogram)
        json_object_set_new(entry, "histogram", histogram_to_json(row));
    return entry;
}

static json_t *stack_to_json(const struct profile *profile, const u32_vec *frames)
{
    const struct naming *naming = &profile->naming;
    json_t *stack = json_array();
    VEC_EACH (frame, frames) {
        for (uint32_t n = 0; n <= naming->frames[*frame].inlined_count; n++) {
            const struct function *function =
                &naming->functions.items[nth_function_of_frame(naming, *frame, n)];
            json_t *entry =
                json_pack("{so so}", "symbol", json_name(name_of_function(naming, function)), "dso",
                          json_name(profile->objects.items[function->object].name));
            if (function->is_inlined)
                json_object_set_new(entry, "inlined", json_true());
            json_array_append_new(stack, entry);
        }
    }
    return stack;
}

static json_t *interval_to_json(const struct latency *latency, const struct latency_table *table,
                                const struct slow_interval *interval)
{
    const struct profile *profile = latency->profile;
    const struct origin *origin = &interval->origin;
    json_t *entry = json_pack("{so so so si si si}", "time_ns", json_count(origin->time_ns),
                              "duration_ns", json_count(interval->duration_ns), "comm",
                              json_name(intern_text(&profile->naming.strings, interval->comm)),
                              "pid", origin->pid, "tid", origin->tid, "cpu", origin->cpu);
    for (size_t i = 0; i < table->order->count; i++)
        json_set_key(entry, profile, &table->order->keys[i],
                     latency_interval_value(latency, table, interval, i));
    json_object_set_new(entry, "stack", stack_to_json(profile, &interval->frames));
    return entry;
}

void latency_add_json(const struct latency *latency, bool with_histograms, struct buf *out)
{
    const struct profile *profile = latency->profile;
    buf_add_string(out, "{\"events\": [");
    VEC_EACH (table, &latency->tables) {
        json_add_after(out, table > latency->tables.items ? ",\n {\"name\": " : "\n {\"name\": ",
                       json_name(profile->events.items[table->event].name));
        json_add_after(out, ", \"count\": ", json_count(table->all.count));
        json_add_after(out, ", \"total_ns\": ", json_count(table->all.total_ns));
        buf_add_string(out, ", \"rows\": [");
        VEC_EACH (row, &table->rows)
            json_add_after(out, row > table->rows.items ? ",\n  " : "\n  ",
                           row_to_json(profile, table, row, with_histograms));
        buf_add_string(out, "],\n  \"slowest\": [");
        VEC_EACH (interval, &table->slowest)
            json_add_after(out, interval > table->slowest.items ? ",\n  " : "\n  ",
                           interval_to_json(latency, table, *interval));
        buf_add_string(out, "]}");
    }
    json_add_after(out, "],\n \"warnings\": ", warnings_to_json(&profile->warnings));
    buf_add_string(out, "}\n");
}
