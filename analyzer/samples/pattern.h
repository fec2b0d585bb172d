/*
 * A regular expression for names. It is POSIX's extended form, with the common spellings of pprof's
 * RE2, and reads "()", "[]", "(*T)" and a name in brackets as the names that they are.
 */
#pragma once

#include "common/error.h"

#include <regex.h>

struct pattern {
    const char *text; /* borrowed */
    bool is_compiled; /* a plain word needs no compiling */
    regex_t regex;
};

/* A failure is a usage error. Call pattern_deinit() even then. */
MUST_CHECK struct error *pattern_init(struct pattern *pattern, const char *text);
/* Whether it matches any part of the name, or is that very name. */
bool pattern_matches(const struct pattern *pattern, const char *name);
void pattern_deinit(struct pattern *pattern);
