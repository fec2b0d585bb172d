/* The commands of dotperf. Each gets its own name as argv[0], such as "report" or "sched latency".
 */
#pragma once

#include "common/error.h"
#include "common/vec.h"

/* A table of these ends with a zeroed row. */
struct command {
    const char *name, *summary;
    struct error *(*run)(int argc, char **argv); /* NULL if it needs a subcommand */
    bool runs_workload;
    const struct command *subcommands; /* or NULL */
    const char *examples;              /* only if `run` is NULL */
};

extern const struct command command_table[];
/* Appends their names, and those of their subcommands. */
void commands_list(string_vec *names);

MUST_CHECK struct error *command_run(int argc, char **argv);
MUST_CHECK struct error *command_record(int argc, char **argv);
MUST_CHECK struct error *command_report(int argc, char **argv);
MUST_CHECK struct error *command_latency(int argc, char **argv);
MUST_CHECK struct error *command_critical_path(int argc, char **argv);
MUST_CHECK struct error *command_script(int argc, char **argv);
MUST_CHECK struct error *command_fold(int argc, char **argv);
MUST_CHECK struct error *command_flame(int argc, char **argv);
MUST_CHECK struct error *command_html(int argc, char **argv);
MUST_CHECK struct error *command_diff(int argc, char **argv);
MUST_CHECK struct error *command_annotate(int argc, char **argv);
MUST_CHECK struct error *command_top(int argc, char **argv);
MUST_CHECK struct error *command_stat(int argc, char **argv);
MUST_CHECK struct error *command_list(int argc, char **argv);
MUST_CHECK struct error *command_probe(int argc, char **argv);
MUST_CHECK struct error *command_info(int argc, char **argv);
MUST_CHECK struct error *command_export(int argc, char **argv);
MUST_CHECK struct error *command_archive(int argc, char **argv);
MUST_CHECK struct error *command_verify(int argc, char **argv);

/* perf's spellings. */
MUST_CHECK struct error *command_evlist(int argc, char **argv);
MUST_CHECK struct error *command_buildid_list(int argc, char **argv);
MUST_CHECK struct error *command_sched_record(int argc, char **argv);
MUST_CHECK struct error *command_sched_latency(int argc, char **argv);
MUST_CHECK struct error *command_sched_timehist(int argc, char **argv);
MUST_CHECK struct error *command_trace(int argc, char **argv);
MUST_CHECK struct error *command_trace_record(int argc, char **argv);
MUST_CHECK struct error *command_mem_record(int argc, char **argv);
MUST_CHECK struct error *command_lock_record(int argc, char **argv);
MUST_CHECK struct error *command_lock_contention(int argc, char **argv);
