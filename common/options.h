/* Command lines, parsed from tables that also give --help. */
#pragma once

#include "common/error.h"
#include "common/vec.h"

enum option_kind {
    OPTION_FLAG,     /* sets a bool */
    OPTION_SWITCH,   /* --NAME or --no-NAME; sets an enum choice */
    OPTION_STRING,   /* sets a const char * */
    OPTION_NUMBER,   /* sets a uint64_t, which must not be 0 */
    OPTION_LIST,     /* appends comma-separated words to a string_vec */
    OPTION_CPUS,     /* adds to a struct idset */
    OPTION_PIDS,     /* adds to a struct idset */
    OPTION_CALL,     /* calls `parse` with the value, or with NULL if there is no `value_name` */
    OPTION_OPTIONAL, /* calls `parse` with the next word, or with NULL if that is an option */
    OPTION_ATTACHED, /* calls `parse` with what follows "=", or with NULL; the next word is not its
                      */
    OPTION_IGNORED,  /* accepted for perf's sake; the help says so */
};

enum choice { CHOICE_DEFAULT, CHOICE_YES, CHOICE_NO };

/* A table of these ends with a zeroed row. */
struct option_spec {
    const char *name; /* NULL for an option that has only a letter */
    char letter;
    enum option_kind kind;
    const char *value_name;
    const char *help; /* NULL for another spelling of a listed option */
    size_t offset;    /* of the field in the group's target */
    struct error *(*parse)(void *field, const char *value);
};

struct option_group {
    const char *title; /* NULL: it continues the last one */
    const struct option_spec *specs;
    void *target;
};

/* A setting from a file. It counts unless the option, a rival or --no-NAME is given too. */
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

struct command_line {
    const char *command;  /* "dotperf report" */
    const char *operands; /* for the usage line; NULL if the command takes none */
    const char *description;
    const char *examples;
    const struct option_group *groups;
    size_t group_count;
    const char *const *rivals; /* lists such as "freq count", of options that replace each other's
                                  defaults; ends with NULL */
    bool permutes;             /* options may follow operands */
    const struct option_defaults *defaults; /* or NULL */

    char **rest;      /* out: the operands, ending with NULL */
    bool showed_help; /* out: --help was given and printed, and there is nothing more to do */
};

/* Options end at "--", or else at the first operand. Not thread-safe. */
MUST_CHECK struct error *options_parse(struct command_line *line, int argc, char **argv);

/* For options that set a uint64_t of nanoseconds. */
MUST_CHECK struct error *option_parse_milliseconds(void *field, const char *value);
MUST_CHECK struct error *option_parse_seconds(void *field, const char *value);
