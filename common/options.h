/* Options as tables, which serve the command line, the configuration file and the library alike. */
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

/* Sets `field` as the option says. `value` must outlive it. */
MUST_CHECK struct error *option_apply(const struct option_spec *spec, void *field, bool is_negation,
                                      const char *value);
/*
 * Applies settings such as "pid=12,13", "children" and "no-inline", which are long options without
 * their dashes. The list ends with NULL, or is NULL, and must outlive the targets.
 */
MUST_CHECK struct error *options_apply(const struct option_group *groups, size_t group_count,
                                       const char *const *settings);

/* For options that set a uint64_t of nanoseconds. */
MUST_CHECK struct error *option_parse_milliseconds(void *field, const char *value);
MUST_CHECK struct error *option_parse_seconds(void *field, const char *value);
/* For an option that sets a double, from 0 to 100. */
MUST_CHECK struct error *option_parse_percent(void *field, const char *value);
