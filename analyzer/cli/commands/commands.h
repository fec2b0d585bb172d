/* The commands of dotperf. Each gets its own name as argv[0]. */
#pragma once

#include "common/error.h"
#include "common/vec.h"

struct command {
    const char *name, *summary;
    struct error *(*run)(int argc, char **argv);
    bool runs_workload;
};

/* It ends with a zeroed row. */
extern const struct command command_table[];
/* Appends their names. */
void commands_list(string_vec *names);

MUST_CHECK struct error *command_record(int argc, char **argv);
MUST_CHECK struct error *command_report(int argc, char **argv);
MUST_CHECK struct error *command_latency(int argc, char **argv);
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
