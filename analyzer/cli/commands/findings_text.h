/* The one screen that `run` ends with. */
#pragma once

#include "analyzer/cli/commands/findings.h"

struct findings_view {
    const char *program;    /* dotperf, as the user typed it */
    const char *page;       /* NULL if none was written */
    char *const *arguments; /* of `run`, if its target was a command; or NULL */
    bool is_under_sudo;     /* so only root can read the recording */
    bool root_would_show_more;
};

/* Appends to the output's text, within its width. */
void findings_print(const struct findings *findings, const struct findings_view *view,
                    struct output *output);
