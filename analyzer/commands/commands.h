/* The commands of the front door. Each gets its own name as argv[0], in strings from malloc(). */
#pragma once

#include "common/error.h"

MUST_CHECK struct error *command_record(int argc, char **argv);
MUST_CHECK struct error *command_report(int argc, char **argv);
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

/* The dotperf-record that is installed beside this program, for the caller to free. */
MUST_CHECK struct error *find_recorder(char **path);
