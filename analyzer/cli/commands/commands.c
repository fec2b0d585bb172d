#include "analyzer/cli/commands/commands.h"

const struct command command_table[] = {
    {"record", "sample a command, running tasks or the whole machine", command_record, true},
    {"report", "show where the samples fell", command_report, false},
    {"latency", "show how long waits, system calls and locks took", command_latency, false},
    {"script", "print every sample in time order", command_script, false},
    {"fold", "print folded stacks, for flame graphs", command_fold, false},
    {"flame", "draw a flame graph", command_flame, false},
    {"html", "write one page with a heat map, flame graph and table", command_html, false},
    {"diff", "show what got slower between two recordings", command_diff, false},
    {"annotate", "show a function's hot lines and instructions", command_annotate, false},
    {"top", "show a live profile", command_top, false},
    {"stat", "count events", command_stat, true},
    {"list", "list the events that can be opened here", command_list, false},
    {"probe", "list the functions and lines that can be probed", command_probe, false},
    {"info", "tell what was recorded, and how far to trust it", command_info, false},
    {"verify", "check that a recording or archive is whole", command_verify, false},
    {"archive", "pack a recording and its binaries into one file", command_archive, false},
    {"export", "write a recording as perf.data, or for pprof", command_export, false},
    {0},
};

void commands_list(string_vec *names)
{
    for (const struct command *command = command_table; command->name; command++)
        vec_push(names, must_strdup(command->name));
}
