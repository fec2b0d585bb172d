#include "analyzer/cli/views/summaries.h"

#include "common/text.h"
#include "common/units.h"

#include <inttypes.h>
#include <math.h>

enum { TASK_WIDTH = 22, TIMEHIST_TASK_WIDTH = 30, CALLER_TYPE_WIDTH = 12 };

static double in_ms(uint64_t time_ns)
{
    return (double)time_ns / NS_PER_MS;
}

/* Of the mean, as a share of it. */
static double standard_error_percent(const struct spread *spread)
{
    if (spread->count < 2 || !spread->total_ns)
        return 0;
    double count = (double)spread->count, mean = (double)spread->total_ns / count,
           variance = ((double)spread->sum_of_squares - count * mean * mean) / (count - 1);
    return 100 * sqrt(fmax(variance, 0) / count) / mean;
}

static void add_padded(struct buf *out, struct buf *inert, size_t width)
{
    size_t taken = text_width(buf_string(inert));
    buf_add(out, inert->data, inert->size);
    buf_fill(out, ' ', width - min_u64(width, taken));
    inert->size = 0;
}

static void add_rule(struct buf *out, size_t width)
{
    buf_add_char(out, ' ');
    buf_fill(out, '-', width);
    buf_add_char(out, '\n');
}

void print_sched_latency(const struct thread_totals *totals, struct output *output)
{
    enum { RULE_WIDTH = 139 };
    struct buf *out = &output->text;
    AUTO(buf_deinit) struct buf name = {0};
    uint64_t run_ns = 0, switches = 0;
    buf_add_char(out, '\n');
    add_rule(out, RULE_WIDTH);
    buf_printf(out, "  %-*s| %-14s| %-9s| %-16s| %-16s| %-26s| %-23s|\n", TASK_WIDTH, "Task",
               "  Runtime ms", "Switches", "Avg delay ms", "Max delay ms", "Max delay start",
               "Max delay end");
    add_rule(out, RULE_WIDTH);
    VEC_EACH (thread, &totals->threads) {
        const struct spread *delays = &thread->delays;
        text_add_inert(&name, thread->comm, "|");
        if (thread->merged > 1)
            buf_printf(&name, ":(%" PRIu32 ")", thread->merged);
        else
            buf_printf(&name, ":%" PRId32, thread->tid);
        buf_add_string(out, "  ");
        add_padded(out, &name, TASK_WIDTH);
        buf_printf(out, "|%11.3f ms |%9" PRIu64 " | avg:%8.3f ms | max:%8.3f ms | max start: ",
                   in_ms(thread->runs.total_ns), delays->count, in_ms(spread_mean_ns(delays)),
                   in_ms(delays->max_ns));
        buf_add_seconds(out, delays->max_start_ns, 5, false);
        buf_add_string(out, " s | max end: ");
        buf_add_seconds(out, delays->max_start_ns + delays->max_ns, 5, false);
        buf_add_string(out, " s\n");
        run_ns += thread->runs.total_ns;
        switches += delays->count;
        output_spill(output);
    }
    add_rule(out, RULE_WIDTH);
    buf_printf(out, "  %-*s|%11.3f ms |%9" PRIu64 " |\n", TASK_WIDTH, "TOTAL:", in_ms(run_ns),
               switches);
    add_rule(out, 51);
}

static void add_task(struct buf *name, const char *comm, int32_t pid, int32_t tid)
{
    text_add_inert(name, comm, "");
    buf_add_char(name, '[');
    buf_add_decimal(name, (uint32_t)tid, 1, ' ');
    if (pid != tid) {
        buf_add_char(name, '/');
        buf_add_decimal(name, (uint32_t)pid, 1, ' ');
    }
    buf_add_char(name, ']');
}

void print_run_summary(const struct thread_totals *totals, struct output *output)
{
    struct buf *out = &output->text;
    AUTO(buf_deinit) struct buf name = {0};
    buf_printf(out, "\nRuntime summary\n%-*s %9s %12s %11s %11s %11s %7s %11s\n",
               TIMEHIST_TASK_WIDTH, "comm", "sched-in", "run-time", "min-run", "avg-run", "max-run",
               "stddev", "migrations");
    buf_printf(out, "%*s %9s %12s %11s %11s %11s %7s\n", TIMEHIST_TASK_WIDTH, "", "(count)",
               "(msec)", "(msec)", "(msec)", "(msec)", "%");
    VEC_EACH (thread, &totals->threads) {
        const struct spread *runs = &thread->runs;
        add_task(&name, thread->comm, thread->pid, thread->tid);
        add_padded(out, &name, TIMEHIST_TASK_WIDTH);
        buf_printf(out, " %9" PRIu64 " %12.3f %11.3f %11.3f %11.3f %7.2f %11" PRIu64 "\n",
                   runs->count, in_ms(runs->total_ns), in_ms(runs->min_ns),
                   in_ms(spread_mean_ns(runs)), in_ms(runs->max_ns), standard_error_percent(runs),
                   thread->migrations);
        output_spill(output);
    }
}

void print_syscall_summary(const struct thread_totals *totals, struct output *output)
{
    struct buf *out = &output->text;
    uint64_t all_events = 0;
    VEC_EACH (thread, &totals->threads)
        all_events += thread->syscall_events;
    buf_add_string(out, "\n Summary of events:\n");
    VEC_EACH (thread, &totals->threads) {
        buf_add_string(out, "\n ");
        text_add_inert(out, thread->comm, "");
        buf_printf(out, " (%" PRId32 "), %" PRIu64 " events, %.1f%%\n\n", thread->tid,
                   thread->syscall_events, percent_of(thread->syscall_events, all_events));
        buf_printf(out, "   %-15s %8s %7s %9s %9s %9s %9s %10s\n", "syscall", "calls", "errors",
                   "total", "min", "avg", "max", "stddev");
        buf_printf(out, "   %32s %9s %9s %9s %9s %10s\n", "", "(msec)", "(msec)", "(msec)",
                   "(msec)", "(%)");
        buf_fill(out, ' ', 2);
        add_rule(out, 83);
        VEC_EACH (call, &thread->syscalls) {
            const struct spread *spread = &call->spread;
            buf_printf(out, "   %-15s %8" PRIu64 " %7" PRIu64 " %9.3f %9.3f %9.3f %9.3f %9.2f%%\n",
                       call->name, spread->count, spread->errors, in_ms(spread->total_ns),
                       in_ms(spread->min_ns), in_ms(spread_mean_ns(spread)), in_ms(spread->max_ns),
                       standard_error_percent(spread));
        }
        output_spill(output);
    }
}

void print_lock_contention(const struct latency *latency, const struct latency_row *rows,
                           size_t count, struct output *output)
{
    const struct latency_table *table = latency->tables.items;
    const struct sort_key *keys = table->order->keys;
    bool is_by_thread = keys[0].type == KEY_NUMBER;
    struct buf *out = &output->text;
    buf_printf(out, "%10s %12s %12s %12s %*s   %s\n\n", "contended", "total wait", "max wait",
               "avg wait", CALLER_TYPE_WIDTH, is_by_thread ? "pid" : "type",
               keys[1].part == PART_KERNEL_CALLER ? "caller" : keys[1].name);
    for (const struct latency_row *row = rows; row < rows + count; row++) {
        uint32_t first = latency_row_value(table, row, 0);
        buf_printf(out, "%10" PRIu64 " %12s %12s %12s ", row->spread.count,
                   format_duration(row->spread.total_ns).text,
                   format_duration(row->spread.max_ns).text,
                   format_duration(spread_mean_ns(&row->spread)).text);
        if (is_by_thread)
            buf_printf(out, "%*" PRId32 "   ", CALLER_TYPE_WIDTH, (int32_t)first);
        else
            buf_printf(out, "%*s   ", CALLER_TYPE_WIDTH,
                       sort_key_text(latency->profile, &keys[0], first));
        text_add_inert(
            out, sort_key_text(latency->profile, &keys[1], latency_row_value(table, row, 1)), "");
        buf_add_char(out, '\n');
        output_spill(output);
    }
}

void timehist_print_headings(struct timehist *timehist)
{
    struct buf *out = &timehist->output->text;
    const char *const lines[][7] = {
        {"time", "cpu", "task name", "wait time", "sch delay", "run time", "  state"},
        {"", "", "[tid/pid]", "(msec)", "(msec)", "(msec)", ""},
        {"---------------", "------", "------------------------------", "---------", "---------",
         "---------", "  -----"}};
    for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
        buf_printf(out, "%15s %6s  %-*s  %9s  %9s  %9s%s\n", lines[i][0], lines[i][1],
                   TIMEHIST_TASK_WIDTH, lines[i][2], lines[i][3], lines[i][4], lines[i][5],
                   timehist->with_state ? lines[i][6] : "");
}

static ALWAYS_INLINE void put_three_digits(char *at, uint32_t value)
{
    at[0] = (char)('0' + value / 100);
    at[1] = (char)('0' + value / 10 % 10);
    at[2] = (char)('0' + value % 10);
}

/* Nearly all are under 10 ms. */
static ALWAYS_INLINE void add_milliseconds(struct buf *out, uint64_t time_ns)
{
    static const char blank[] = "      0.";
    uint64_t time_us = time_ns / 1000;
    if (UNLIKELY(time_us >= 10000)) {
        buf_add_decimal(out, time_us / 1000, sizeof(blank) - 2, ' ');
        buf_add_char(out, '.');
    } else {
        buf_add(out, blank, sizeof(blank) - 1);
        out->data[out->size - 2] = (char)('0' + time_us / 1000);
    }
    put_three_digits(buf_room(out, 3), (uint32_t)(time_us % 1000));
    out->size += 3;
}

static const struct buf *task_column(struct timehist *timehist, const struct interval *run)
{
    const struct origin *origin = &run->origin;
    struct task_column *task = &timehist->tasks[origin->tid % ARRAY_SIZE(timehist->tasks)];
    if (LIKELY(task->text.size && task->tid == origin->tid && task->pid == origin->pid &&
               !memcmp(task->comm, run->comm, COMM_BYTES)))
        return &task->text;
    AUTO(buf_deinit) struct buf name = {0};
    if (run->is_idle)
        buf_add_string(&name, "<idle>");
    else
        add_task(&name, run->comm, origin->pid, origin->tid);
    task->pid = origin->pid;
    task->tid = origin->tid;
    memcpy(task->comm, run->comm, COMM_BYTES);
    task->text.size = 0;
    buf_add_string(&task->text, "]  ");
    add_padded(&task->text, &name, TIMEHIST_TASK_WIDTH);
    return &task->text;
}

void timehist_print_run(struct timehist *timehist, const struct interval *run)
{
    struct buf *out = &timehist->output->text;
    const struct buf *task = task_column(timehist, run);
    buf_add_seconds(out, run->origin.time_ns + run->duration_ns, 8, false);
    buf_add_string(out, " [");
    buf_add_decimal(out, (uint32_t)run->origin.cpu, 4, '0');
    buf_add(out, task->data, task->size);
    add_milliseconds(out, run->waited_ns);
    add_milliseconds(out, run->delay_ns);
    add_milliseconds(out, run->duration_ns);
    if (timehist->with_state) {
        buf_fill(out, ' ', 6);
        buf_add_char(out, (char)(run->is_idle ? 'I' : run->letter));
    }
    buf_add_char(out, '\n');
    output_spill(timehist->output);
}

void timehist_deinit(struct timehist *timehist)
{
    for (size_t i = 0; i < ARRAY_SIZE(timehist->tasks); i++)
        buf_deinit(&timehist->tasks[i].text);
}
