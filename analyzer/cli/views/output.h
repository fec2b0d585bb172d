/* Standard output: buffered, and on a terminal paged, coloured and of known width. */
#pragma once

#include "analyzer/input/warnings.h"
#include "common/buf.h"
#include "common/error.h"
#include "common/options.h"

#include <stdio.h>

struct output_options {
    enum choice pager, color;
};

/* Views append to `text`, and call output_spill() now and then. A zeroed one only collects text. */
struct output {
    struct buf text;
    int fd;
    FILE *pager;
    int pager_status; /* its exit status, if it failed */
    size_t width;     /* 0: no limit */
    bool is_terminal, has_color;
    int write_errnum; /* of the first write that failed; nothing is written after it */
};

#define INLINED_MARK " (inlined)"

#define ANSI_RED "\033[31m"
#define ANSI_GREEN "\033[32m"
#define ANSI_YELLOW "\033[33m"
#define ANSI_BOLD "\033[1m"
#define ANSI_DIM "\033[2m"

/* By TERM and NO_COLOR. */
bool terminal_takes_color(void);
void print_warnings(const struct warnings *warnings);
/* Also prints the warnings: on stderr, or above the text where a pager would hide them. */
void output_open(struct output *output, const struct output_options *options,
                 const struct warnings *warnings);
void output_spill(struct output *output);
/* Writes `text` after what is buffered, without copying it. */
MUST_CHECK struct error *output_write(struct output *output, const struct buf *text);
/*
 * Prints items 0 to `count` - 1 to an open output, in order, from text that several threads make at
 * once. `print` gets batches of them whose `size_of`, in names, adds up to some thousands.
 */
struct printout {
    const void *context;
    size_t count;
    size_t (*size_of)(const void *context, size_t item);
    void (*print)(const void *context, size_t first, size_t end, struct output *output);
};
void output_in_parallel(struct output *output, const struct printout *printout, size_t threads);
/* Flushes, and waits until the pager is closed. */
MUST_CHECK struct error *output_close(struct output *output);

/* Ends a line that has used `used` columns with inert text, shortened to fit. */
void output_fitted_line(struct output *output, size_t used, const char *inert);
/* Switches to a colour, or back with NULL, if there is colour. */
void output_color(struct output *output, const char *color);

static inline const char *color_of_share(double percent)
{
    return percent >= 5 ? ANSI_RED : percent >= 0.5 ? ANSI_GREEN : NULL;
}
