/* Command lines, parsed from option tables, which also give --help. */
#pragma once

#include "common/cli/terminal.h"
#include "common/options.h"

/* A setting from a file. It counts unless the option, an alternative or --no-NAME is given too. */
struct option_default {
    char *name, *value;
    char *origin; /* "FILE:LINE", for messages */
};

/* Options may be left pointing at its values. A zeroed one is empty. */
struct option_defaults {
    struct option_default *items;
    size_t count, capacity;
};

void option_defaults_deinit(struct option_defaults *defaults);

/* An option that took effect, as one argument that would have the same effect by itself. */
struct applied_option {
    const struct option_spec *table; /* that it is from */
    char *argument;
};

/* A zeroed one is empty. */
struct applied_options {
    struct applied_option *items;
    size_t count, capacity;
};

void applied_options_deinit(struct applied_options *applied);

struct command_line {
    const char *command;  /* "dotperf report" */
    const char *operands; /* for the usage line; NULL if the command takes none */
    const char *description;
    const char *examples;
    const struct option_group *groups;
    size_t group_count;
    const char *const *alternatives; /* lists such as "freq count", of options that replace each
                                  other's defaults; ends with NULL */
    bool permutes;                   /* options may follow operands */
    const struct option_defaults *defaults; /* or NULL */
    struct applied_options
        *applied; /* NULL, or gets the defaults that count and then the arguments */

    char **rest;      /* out: the operands, ending with NULL */
    bool showed_help; /* out: --help was given and printed, and there is nothing more to do */
};

/* Options end at "--", or else at the first operand. Not thread-safe. */
MUST_CHECK struct error *options_parse(struct command_line *line, int argc, char **argv);
