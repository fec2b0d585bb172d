#include "common/cli/seniority.h"

#include "common/cli/perf_omissions.h"
#include "common/text.h"

#include <limits.h>

/* Rows never change. Each release adds rows for the options that came in it. */
static const struct {
    unsigned release;
    const char *commands, *names;
} released[] = {
    {1, "*", "help"},
    {1, "*record, top, stat, trace", "all-cpus"},
    {1,
     "*record, report, latency, critical-path, script, fold, flame, html, diff, annotate, top, "
     "stat, sched latency, sched timehist, trace, lock contention, mem report, mem contention, "
     "info, export",
     "cpu, pid, tid"},
    {1, "*record, top, stat", "cgroup, delay, filter, define-event"},
    {1, "*record, stat", "no-inherit, duration"},
    {1,
     "*record, report, latency, script, fold, flame, html, diff, annotate, top, stat, mem report, "
     "mem contention, info, export",
     "event"},
    {1, "*record, top, stat, list", "event-file"},
    {1, "*record, top", "freq, count, keep-dumps, runtimes, threads, num-thread, mmap-pages"},
    {1, "*record, report, top, mem report", "call-graph"},
    {1, "*record",
     "data, all-cgroups, switch-events, off-cpu, clockid, branch-any, branch-filter, phys-data, "
     "sched, syscalls, locks, block-io, keep-objects, keep-budget, buildid-mmap, no-buildid-mmap, "
     "version, compression-level, max-size, overwrite, dry-run, topology, no-buildid, "
     "no-buildid-cache, no-bpf-event, sample-cpu"},
    {1, "*record, report, fold, flame, mem report", "weight"},
    {1, "*record, flame, html, stat, archive, export", "output"},
    {1, "*record, report, mem report, archive", "quiet"},
    {1, "report, latency, fold, flame, diff, top, sched latency, mem report", "sort"},
    {1, "report, mem report", "branch-stack, inverted, show-total-period, tui"},
    {1, "report, diff, top, mem report", "children, no-children"},
    {1, "report, critical-path, diff, top, mem report", "percent-limit"},
    {1, "report, annotate, mem report", "group"},
    {1, "report, top, mem report", "show-nr-samples"},
    {1, "report, stat, mem report", "field-separator"},
    {1, "report, script, mem report", "header, header-only, csv"},
    {1, "report, latency, script, diff, stat, mem report, list, info, verify", "json"},
    {1, "report, annotate, top, mem report", "stdio"},
    {1, "report, latency, fold, flame, diff, top, mem report", "time-quantum"},
    {1,
     "report, latency, critical-path, script, fold, flame, html, diff, annotate, sched latency, "
     "sched timehist, trace, lock contention, mem report, mem contention, info, verify, archive, "
     "export",
     "input, from-dumps, force, jobs"},
    {1,
     "report, latency, critical-path, script, fold, flame, html, diff, annotate, lock contention, "
     "mem report, mem contention, info, archive, export",
     "symfs, debug-dir"},
    {1,
     "report, latency, critical-path, script, fold, flame, html, diff, annotate, top, lock "
     "contention, mem report, mem contention, info, archive, export",
     "kallsyms"},
    {1,
     "report, latency, critical-path, script, fold, flame, html, diff, annotate, lock contention, "
     "mem report, mem contention, info, export",
     "inline, no-inline, full-source-path"},
    {1,
     "report, latency, critical-path, script, fold, flame, html, diff, annotate, sched latency, "
     "sched timehist, trace, lock contention, mem report, mem contention, list, probe, info, "
     "export",
     "pager, no-pager"},
    {1,
     "report, latency, critical-path, script, fold, flame, html, diff, annotate, sched latency, "
     "sched timehist, trace, lock contention, mem report, mem contention, info, export",
     "color, stdio-color, time"},
    {1,
     "report, latency, critical-path, script, fold, flame, html, diff, annotate, top, sched "
     "latency, sched timehist, trace, lock contention, mem report, mem contention, info, export",
     "comms"},
    {1,
     "report, latency, critical-path, script, fold, flame, html, diff, annotate, top, lock "
     "contention, mem report, mem contention, info, export",
     "dsos, symbols"},
    {1, "latency", "hist, slowest"},
    {1, "script",
     "fields, ns, hide-call-graph, show-task-events, show-mmap-events, show-lost-events, "
     "show-switch-events"},
    {1, "fold, flame", "reverse"},
    {1, "flame, html", "title"},
    {1, "flame", "diff"},
    {1, "flame, diff", "normalize"},
    {1, "diff", "fail-above"},
    {1, "annotate", "symbol, disassembler-style, source, no-source, print-line"},
    {1, "top", "zero, idle, iterations"},
    {1, "top, lock contention, mem contention", "entries"},
    {1, "stat",
     "timeout, repeat, pre, post, null, topdown, detailed, scale, no-scale, interval-print, "
     "interval-count, no-aggr, per-core, per-socket, per-node, per-thread, table, big-num, "
     "no-big-num, append"},
    {1, "sched record", "no-sched, no-all-cpus"},
    {1, "sched latency", "pids, CPU"},
    {1, "sched timehist", "state, with-summary"},
    {1, "sched timehist, trace", "summary"},
    {1, "trace record", "no-syscalls"},
    {1, "lock record", "no-locks, no-call-graph"},
    {1, "lock contention", "key, lock-addr"},
    {1, "mem record", "type, ldlat, no-data, no-weight"},
    {1, "list, probe", "exec"},
    {1, "probe", "funcs, markers, line"},
    {1, "archive", "objects, sources"},
    {1, "export", "format, ids, no-ids"},
};

unsigned option_release(const char *command, const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(released); i++)
        if (command_is_among(command, released[i].commands) && globs_match(released[i].names, name))
            return released[i].release;
    return UINT_MAX;
}
