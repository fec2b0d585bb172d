#include "common/cli/terminal.h"

#include "common/parallel.h"
#include "common/text.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

static int out_of_memory_status;

void out_of_memory_exits_with(int status)
{
    out_of_memory_status = status;
}

void out_of_memory(void)
{
    fputs("dotperf: out of memory; free some, or raise the limit (ulimit -v)\n", stderr);
    _exit(out_of_memory_status ? out_of_memory_status : exit_status_failure);
}

int error_report(struct error *error)
{
    /* An argument that only the kernel could refuse is no mistake in the command line's form. */
    int status = error->exit_status                             ? error->exit_status
                 : error->code == ERROR_USAGE && !error->errnum ? EXIT_USAGE
                                                                : exit_status_failure;
    if (*error->message)
        notice("%s", error->message);
    error_free(error);
    return status;
}

void notice(const char *format, ...)
{
    AUTO(buf_deinit) struct buf message = {0};
    FORMAT_ARGUMENTS(&message, format);
    AUTO_FREE char *inert = text_inert(buf_string(&message));
    fprintf(stderr, "dotperf: %s\n", inert);
}

static void print_log(void *host, const char *code, const char *message)
{
    (void)host;
    notice("%s%s", code ? "warning: " : "", message);
}

/* There is one terminal, so there is one of these. */
static struct progress_line {
    uint64_t draw_at_ns; /* 0: no work is under way */
    bool is_drawn;
} progress_line;

static bool draw_progress(void *host, const char *label, double fraction)
{
    struct progress_line *line = host;
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (!label) {
        fputs(line->is_drawn ? "\r\033[K" : "", stderr);
        *line = (struct progress_line){0};
    } else if (!line->draw_at_ns) {
        line->draw_at_ns = now_ns + 500 * NS_PER_MS;
    } else if (now_ns >= line->draw_at_ns) {
        AUTO_FREE char *inert = text_inert(label);
        fprintf(stderr, "\r%s %.0f%%\033[K", inert, 100 * fraction);
        *line = (struct progress_line){now_ns + 100 * NS_PER_MS, true};
    }
    return true;
}

struct environment terminal_environment(void)
{
    return (struct environment){.threads = parallel_default_threads(),
                                .variables = environ,
                                .progress = isatty(STDERR_FILENO) ? draw_progress : NULL,
                                .log = print_log,
                                .host = &progress_line,
                                .handles_bus_errors = true};
}
