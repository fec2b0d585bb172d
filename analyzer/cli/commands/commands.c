#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/mem.h"

static const struct command sched_commands[] = {
    {"record", "record --sched, of the whole machine unless a target is given",
     command_sched_record, .runs_workload = true},
    {"latency", "show how long each task waited for a CPU", .run = command_sched_latency},
    {"timehist", "print every turn on a CPU", .run = command_sched_timehist},
    {0},
};

static const struct command trace_commands[] = {
    {"record", "record --syscalls", command_trace_record, .runs_workload = true},
    {0},
};

static const struct command lock_commands[] = {
    {"record", "record -g --locks", command_lock_record, .runs_workload = true},
    {"contention", "show who waited for the kernel's locks", .run = command_lock_contention},
    {0},
};

static const struct command mem_commands[] = {
    {"record", "record loads and stores, with their addresses and latencies", command_mem_record,
     .runs_workload = true},
    {"report", "show which accesses cost most", .run = command_mem_report},
    {"contention", "show the cache lines that CPUs fight over", .run = command_mem_contention},
    {0},
};

const struct command command_table[] = {
    {"run", "run a command, and say where its time went", command_run, .runs_workload = true},
    {"record", "sample a command, running tasks or the whole machine", command_record,
     .runs_workload = true},
    {"report", "show where the samples fell", .run = command_report},
    {"latency", "show how long waits, system calls and locks took", .run = command_latency},
    {"critical-path", "show, step by step, what the end had to wait for",
     .run = command_critical_path},
    {"script", "print every sample in time order", .run = command_script},
    {"fold", "print folded stacks, for flame graphs", .run = command_fold},
    {"flame", "draw a flame graph", .run = command_flame},
    {"html", "write one page with a heat map, flame graph and table", .run = command_html},
    {"diff", "show what got slower between two recordings", .run = command_diff},
    {"annotate", "show a function's hot lines and instructions", .run = command_annotate},
    {"top", "show a live profile", .run = command_top},
    {"stat", "count events", command_stat, .runs_workload = true},
    {"sched", "record and show the scheduler's work, as perf does", .subcommands = sched_commands,
     .examples = "  dotperf sched record -- make -j8\n  dotperf sched latency\n"},
    {"trace", "sum up each thread's system calls, as perf does", command_trace,
     .subcommands = trace_commands},
    {"lock", "record and show waits for the kernel's locks, as perf does",
     .subcommands = lock_commands,
     .examples = "  dotperf lock record -- make -j8\n  dotperf lock contention\n"},
    {"mem", "record and show accesses to memory", .subcommands = mem_commands,
     .examples = "  dotperf mem report -i loads.data\n"},
    {"list", "list the events that can be opened here", .run = command_list},
    {"probe", "list the functions and lines that can be probed", .run = command_probe},
    {"info", "tell what was recorded, and how far to trust it", .run = command_info},
    {"evlist", "list the events of a recording, as perf does", .run = command_evlist},
    {"buildid-list", "list the build-ids of a recording, as perf does",
     .run = command_buildid_list},
    {"verify", "check that a recording or archive is whole", .run = command_verify},
    {"archive", "pack a recording and its binaries into one file", .run = command_archive},
    {"export", "write a recording for perf, pprof or the Firefox Profiler", .run = command_export},
    {0},
};

void commands_list(string_vec *names)
{
    for (const struct command *command = command_table; command->name; command++) {
        if (command->run)
            vec_push(names, must_strdup(command->name));
        for (const struct command *sub = command->subcommands; sub && sub->name; sub++)
            vec_push(names, must_asprintf("%s %s", command->name, sub->name));
    }
}
