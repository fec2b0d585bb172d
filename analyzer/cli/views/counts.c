#include "analyzer/cli/views/counts.h"

#include <math.h>

#include "common/file.h"
#include "common/json.h"
#include "common/sort.h"
#include "common/text.h"
#include "common/units.h"

enum { THREAD_WIDTH = 24, BAR_WIDTH = 20 };

static const char *const level_names[] = {
    [LEVEL_CPU] = "cpu", [LEVEL_CORE] = "core", [LEVEL_SOCKET] = "socket", [LEVEL_NODE] = "node"};

struct count_row {
    const struct results *results;
    const struct count_format *format;
    const struct count_group *group; /* NULL unless it is of some CPUs */
    const char *thread;              /* or NULL */
    const struct event *event;
    uint64_t time_ns; /* 0: it is a total */
    const char *absence, *unit;
    int decimals;
    double value, spread_percent, running_ns, running_percent;
    struct rate rate;
};

static struct short_text label_of(const struct count_row *row)
{
    struct short_text label;
    const struct cpu_place *place = &row->group->place;
    enum cpu_level level = row->results->level;
    if (level == LEVEL_CORE)
        snprintf(label.text, sizeof(label.text), "S%d-D%d-C%d", place->socket,
                 (int)max_u64(1, 1 + file_number(0, "/sys/devices/system/cpu/cpu%d/topology/die_id",
                                                 place->cpu)) -
                     1,
                 place->core);
    else
        snprintf(label.text, sizeof(label.text), "%s%d",
                 level == LEVEL_CPU      ? "CPU"
                 : level == LEVEL_SOCKET ? "S"
                                         : "N",
                 level == LEVEL_CPU      ? place->cpu
                 : level == LEVEL_SOCKET ? place->socket
                                         : place->node);
    return label;
}

static char *format_value(const struct count_row *row, bool has_commas)
{
    AUTO_FREE char *plain =
        row->absence ? must_strdup(row->absence) : must_asprintf("%.*f", row->decimals, row->value);
    struct buf text = {0};
    size_t digits = strspn(plain, "0123456789");
    for (size_t i = 0; plain[i]; i++) {
        buf_fill(&text, ',', has_commas && i && i < digits && (digits - i) % 3 == 0);
        buf_add_char(&text, plain[i]);
    }
    return buf_take(&text);
}

static void print_aligned(const struct count_row *row, struct buf *out)
{
    AUTO_FREE char *value = format_value(row, row->format->big_numbers != CHOICE_NO),
                   *name = text_inert(row->event->name);
    if (row->time_ns)
        buf_printf(out, "%16.9f ", (double)row->time_ns / 1e9);
    if (row->thread) {
        AUTO_FREE char *thread = text_inert(row->thread);
        buf_fill(out, ' ', THREAD_WIDTH - min_u64(text_width(thread), THREAD_WIDTH));
        buf_printf(out, "%s ", thread);
    }
    if (row->group)
        buf_printf(out, row->results->level == LEVEL_CPU ? "%-10s " : "%-12s %4u ",
                   label_of(row).text, row->group->cpu_count);
    buf_printf(out, "%18s %-4s %-32s", value, row->unit, name);
    if (row->rate.unit)
        buf_printf(out, row->rate.is_percent ? " # %7.2f%% %-22s" : " # %8.3f %-22s",
                   row->rate.value, row->rate.unit);
    if (row->format->has_spread && !row->absence)
        buf_printf(out, " ( +- %5.2f%% )", row->spread_percent);
    if (row->running_percent < 100)
        buf_printf(out, " (%.2f%%)", row->running_percent);
    while (out->data[out->size - 1] == ' ')
        out->size--;
}

static void print_separated(const struct count_row *row, struct buf *out)
{
    const char *separator = row->format->separator;
    AUTO_FREE char *value = format_value(row, false);
    if (row->time_ns)
        buf_printf(out, "%16.9f%s", (double)row->time_ns / 1e9, separator);
    if (row->thread) {
        text_add_inert(out, row->thread, separator);
        buf_add_string(out, separator);
    }
    if (row->group)
        buf_printf(out, "%s%s", label_of(row).text, separator);
    if (row->group && row->results->level != LEVEL_CPU)
        buf_printf(out, "%u%s", row->group->cpu_count, separator);
    buf_printf(out, "%s%s%s%s", value, separator, row->unit, separator);
    text_add_inert(out, row->event->name, separator);
    if (row->event->is_in_cgroup) {
        buf_add_string(out, separator);
        text_add_inert(out, row->format->cgroup, separator);
    }
    if (row->format->has_spread)
        buf_printf(out, "%s%.2f%%", separator, row->spread_percent);
    buf_printf(out, "%s%.0f%s%.2f%s", separator, row->running_ns, separator, row->running_percent,
               separator);
    if (row->rate.unit)
        buf_printf(out, "%.*f", row->rate.is_percent ? 2 : 3, row->rate.value);
    buf_printf(out, "%s%s", separator, row->rate.unit ? row->rate.unit : "");
}

static void print_json(const struct count_row *row, struct buf *out)
{
    AUTO_JSON json_t *object = json_object();
    AUTO_FREE char *value =
        row->absence ? must_strdup(row->absence) : must_asprintf("%f", row->value);
    enum cpu_level level = row->results->level;
    if (row->time_ns)
        json_object_set_new(object, "interval", json_real((double)row->time_ns / 1e9));
    if (row->thread)
        json_object_set_new(object, "thread", json_name(row->thread));
    if (row->group)
        json_object_set_new(
            object, level_names[level],
            json_string(label_of(row).text + (level == LEVEL_CPU ? strlen("CPU") : 0)));
    if (row->group && level != LEVEL_CPU)
        json_object_set_new(object, "aggregate-number", json_integer(row->group->cpu_count));
    json_object_set_new(object, "counter-value", json_string(value));
    json_object_set_new(object, "unit", json_name(row->unit));
    json_object_set_new(object, "event", json_name(row->event->name));
    if (row->event->is_in_cgroup)
        json_object_set_new(object, "cgroup", json_name(row->format->cgroup));
    if (row->format->has_spread)
        json_object_set_new(object, "variance", json_real(row->spread_percent));
    json_object_set_new(object, "event-runtime", json_count((uint64_t)row->running_ns));
    json_object_set_new(object, "pcnt-running", json_real(row->running_percent));
    json_object_set_new(object, "metric-value", json_real(row->rate.value));
    json_object_set_new(object, "metric-unit", json_string(row->rate.unit ? row->rate.unit : ""));
    json_add_text(out, object, JSON_REAL_PRECISION(12));
}

static void print_row(struct count_row row, size_t group, size_t event, struct buf *out)
{
    const struct result *result = result_of(row.results, group, event);
    row.group = row.results->is_grouped ? &row.results->groups.items[group] : NULL;
    row.event = &row.results->events->items[event];
    row.thread = row.results->groups.items[group].thread;
    if (row.results->summed_in.items[event] != event || (event_is_time(row.event) && group))
        return;
    if (row.group && row.event->cpus.count && !result->value.count)
        return; /* its PMU is on other CPUs */
    if (row.format->hides_zeros && result->value.mean <= 0 && (result->value.count || group))
        return;
    bool is_clock = event_counts_time(row.event);
    row.unit = is_clock ? "msec" : row.event->unit ? row.event->unit : "";
    row.value = results_value(row.results, group, event) * (is_clock ? 1e-6 : 1);
    row.decimals =
        (*row.unit && !event_is_time(row.event)) || fmod(row.event->scale, 1) > 0 ? 2 : 0;
    row.spread_percent = 100 * series_error(&result->value) / fmax(result->value.mean, 1e-9);
    row.running_ns = result->running_ns.mean;
    row.running_percent =
        result->enabled_ns.mean > 0 ? 100 * result->running_ns.mean / result->enabled_ns.mean : 100;
    row.absence = !result->value.count && !event_is_time(row.event) ? "<not supported>"
                  : result->running_ns.mean <= 0                    ? "<not counted>"
                                                                    : NULL;
    row.rate = row.absence ? (struct rate){0} : results_rate(row.results, group, event);
    (row.format->as_json     ? print_json
     : row.format->separator ? print_separated
                             : print_aligned)(&row, out);
    buf_add_char(out, '\n');
}

struct ranked_group {
    uint64_t key;
    size_t group;
};

/* Event by event, with the highest count first. */
static void print_threads(struct count_row blank, struct buf *out)
{
    for (size_t event = 0; event < blank.results->events->count; event++) {
        VEC(struct ranked_group) ranks = {0};
        for (size_t i = 0; i < blank.results->groups.count; i++)
            vec_push(&ranks, (struct ranked_group){
                                 ~(uint64_t)result_of(blank.results, i, event)->value.mean, i});
        vec_sort_by_key(&ranks);
        VEC_EACH (rank, &ranks)
            print_row(blank, rank->group, event, out);
        vec_deinit(&ranks);
    }
}

/* As in perf, CPUs go event by event, and larger groups group by group. */
static void print_rows(const struct results *results, const struct count_format *format,
                       uint64_t time_ns, struct buf *out)
{
    struct count_row blank = {.results = results, .format = format, .time_ns = time_ns};
    if (results->is_by_thread) {
        print_threads(blank, out);
        return;
    }
    size_t groups = results->groups.count, events = results->events->count;
    bool is_by_event = results->level == LEVEL_CPU;
    for (size_t i = 0; i < groups * events; i++)
        print_row(blank, is_by_event ? i % groups : i / events,
                  is_by_event ? i / groups : i % events, out);
}

void counts_print_interval(const struct results *results, const struct count_format *format,
                           uint64_t time_ns, bool is_first, struct buf *out)
{
    if (is_first && !format->as_json && !format->separator) {
        buf_printf(out, "#%15s ", "time");
        if (results->is_by_thread)
            buf_printf(out, "%*s ", THREAD_WIDTH, "comm-pid");
        if (results->is_grouped)
            buf_printf(out, results->level == LEVEL_CPU ? "%-10s " : "%-12s cpus ",
                       level_names[results->level]);
        buf_printf(out, "%18s unit events\n", "counts");
    }
    print_rows(results, format, time_ns, out);
}

static void print_runs(const struct results *results, const struct count_format *format,
                       struct buf *out)
{
    uint64_t longest_ns = 1;
    VEC_EACH (run_ns, &results->runs_ns)
        longest_ns = max_u64(longest_ns, *run_ns);
    for (size_t i = 0; i < results->runs_ns.count; i++) {
        uint64_t run_ns = results->runs_ns.items[i];
        double seconds = (double)run_ns / 1e9, deviation = seconds - results->elapsed_ns.mean / 1e9;
        if (format->as_json) {
            AUTO_JSON json_t *object = json_object();
            json_object_set_new(object, "run", json_count(i + 1));
            json_object_set_new(object, "elapsed", json_real(seconds));
            json_object_set_new(object, "deviation", json_real(deviation));
            json_add_text(out, object, JSON_REAL_PRECISION(12));
        } else if (format->separator) {
            buf_printf(out, "%zu%s%.9f%s%.9f", i + 1, format->separator, seconds, format->separator,
                       deviation);
        } else {
            buf_printf(out, "%18.6f (%+.6f) ", seconds, deviation);
            buf_fill(out, '#', max_u64(1, run_ns * BAR_WIDTH / longest_ns));
        }
        buf_add_char(out, '\n');
    }
}

void counts_print_total(const struct results *results, const struct count_format *format,
                        const char *subject, struct buf *out)
{
    if (format->as_json || format->separator) {
        print_rows(results, format, 0, out);
        if (format->lists_runs)
            print_runs(results, format, out);
        return;
    }
    const struct series *elapsed = &results->elapsed_ns;
    buf_add_string(out, "\n Performance counter stats for ");
    text_add_inert(out, subject, "");
    buf_printf(out, format->has_spread ? " (%u runs):\n\n" : ":\n\n", (unsigned)elapsed->count);
    print_rows(results, format, 0, out);
    if (format->lists_runs) {
        buf_printf(out, "%s%10s# Each run, and how far it is from the mean:\n",
                   results->events->count ? "\n" : "", "");
        print_runs(results, format, out);
    }
    if (results->events->count || format->lists_runs)
        buf_add_char(out, '\n');
    if (format->has_spread)
        buf_printf(out, "%18.6f +- %.6f seconds time elapsed  ( +- %5.2f%% )\n\n",
                   elapsed->mean / 1e9, series_error(elapsed) / 1e9,
                   100 * series_error(elapsed) / fmax(elapsed->mean, 1));
    else
        buf_printf(out, "%18.9f seconds time elapsed\n\n", elapsed->mean / 1e9);
    if (results->user_ns.count && !format->has_spread)
        buf_printf(out, "%18.9f seconds user\n%18.9f seconds sys\n\n", results->user_ns.mean / 1e9,
                   results->system_ns.mean / 1e9);
}
