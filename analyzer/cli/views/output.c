#include "analyzer/cli/views/output.h"

#include "common/cli/terminal.h"
#include "common/file.h"
#include "common/parallel.h"
#include "common/text.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

static FILE *start_pager(void)
{
    const char *command = getenv("PAGER");
    if (command && (!command[strspn(command, " \t")] || !strcmp(command, "cat")))
        return NULL;
    setenv("LESS", "FRSX", 0); /* quit if it fits, pass colours, do not fold, leave the text */
    // NOLINTNEXTLINE(cert-env33-c): PAGER is a shell command, and the user's own
    return popen(command ? command : "command -v less >/dev/null && exec less || exec cat", "we");
}

static bool terminal_is_capable(void)
{
    const char *terminal = getenv("TERM");
    return terminal && strcmp(terminal, "dumb") != 0;
}

bool terminal_takes_color(void)
{
    return terminal_is_capable() && !is_set("NO_COLOR");
}

void print_warnings(const struct warnings *warnings)
{
    VEC_EACH (warning, warnings)
        notice("warning: %s", warning->message);
}

void output_open(struct output *output, const struct output_options *options,
                 const struct warnings *warnings)
{
    *output = (struct output){.fd = STDOUT_FILENO, .has_color = options->color == CHOICE_YES};
    if (isatty(STDOUT_FILENO)) {
        bool is_capable = terminal_is_capable();
        struct winsize size;
        output->is_terminal = true;
        output->width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
        output->has_color |= options->color == CHOICE_DEFAULT && terminal_takes_color();
        output->pager =
            options->pager != CHOICE_NO && (is_capable || is_set("PAGER")) ? start_pager() : NULL;
    }
    if (output->pager) {
        output->fd = fileno(output->pager);
        signal(SIGPIPE, SIG_IGN); /* to learn first why the pager is gone */
    }
    if (!output->pager || !isatty(STDERR_FILENO)) {
        print_warnings(warnings);
        return;
    }
    VEC_EACH (warning, warnings) {
        AUTO_FREE char *inert = text_inert(warning->message);
        AUTO_FREE char *message = must_asprintf("warning: %s", inert);
        /* The pager cuts long lines, and ends a colour with each. */
        AUTO(buf_deinit) struct buf lines = {0};
        text_add_wrapped(&lines, message, output->width);
        char *rest = buf_string(&lines);
        for (const char *line; (line = strsep(&rest, "\n")) && *line;) {
            output_color(output, ANSI_YELLOW);
            buf_add_string(&output->text, line);
            output_color(output, NULL);
            buf_add_char(&output->text, '\n');
        }
    }
}

static void await_pager(struct output *output)
{
    signal(SIGINT, SIG_IGN); /* Ctrl-C is the pager's now */
    int status = pclose(output->pager);
    output->pager = NULL;
    signal(SIGPIPE, SIG_DFL);
    /* From 128 on, the shell tells of a signal, which is the user's doing. */
    if (WIFEXITED(status) && WEXITSTATUS(status) < 128)
        output->pager_status = WEXITSTATUS(status);
}

static void write_bytes(struct output *output, const struct buf *text)
{
    if (output->write_errnum || write_fully(output->fd, text->data, text->size))
        return;
    output->write_errnum = errno;
    if (output->write_errnum != EPIPE || !output->pager)
        return;
    await_pager(output);
    if (!output->pager_status) /* the user has seen enough */
        raise(SIGPIPE);
}

static void flush(struct output *output)
{
    write_bytes(output, &output->text);
    output->text.size = 0;
}

void output_spill(struct output *output)
{
    if (output->fd && output->text.size >= 64 * KIB)
        flush(output);
}

static struct error *write_error(const struct output *output)
{
    if (output->pager_status)
        return error_new("the pager failed with status %d; correct PAGER, or give --no-pager",
                         output->pager_status);
    errno = output->write_errnum;
    return errno ? error_errno("cannot write the output") : NULL;
}

struct error *output_write(struct output *output, const struct buf *text)
{
    flush(output);
    write_bytes(output, text);
    return write_error(output);
}

enum { NAMES_PER_BATCH = 8192, BATCHES_PER_THREAD = 8 };

struct batch {
    const struct printout *printout;
    size_t first, end;
    struct output part;
};

static struct error *print_batch(void *batches, size_t index, size_t worker)
{
    (void)worker;
    struct batch *shared = (struct batch *)batches + index,
                 own = *shared; /* off the neighbours' cache lines */
    own.printout->print(own.printout->context, own.first, own.end, &own.part);
    *shared = own;
    return NULL;
}

void output_in_parallel(struct output *output, const struct printout *printout, size_t threads)
{
    const size_t most = threads * BATCHES_PER_THREAD;
    AUTO_FREE struct batch *batches = must_calloc(most, sizeof(*batches));
    for (size_t next = 0; next < printout->count && !output->write_errnum;) {
        size_t count = 0;
        for (; count < most && next < printout->count; count++) {
            struct batch *batch = &batches[count];
            *batch = (struct batch){
                printout,
                next,
                next,
                {.text = batch->part.text, .width = output->width, .has_color = output->has_color}};
            batch->part.text.size = 0;
            for (size_t names = 0; names < NAMES_PER_BATCH && next < printout->count;
                 batch->end = ++next)
                names += printout->size_of(printout->context, next);
        }
        error_free(parallel_run(threads, count, print_batch, batches));
        for (size_t i = 0; i < count; i++)
            error_free(output_write(output, &batches[i].part.text)); /* closing tells of it again */
    }
    for (size_t i = 0; i < most; i++)
        buf_deinit(&batches[i].part.text);
}

struct error *output_close(struct output *output)
{
    flush(output);
    buf_deinit(&output->text);
    if (output->pager)
        await_pager(output);
    return write_error(output);
}

void output_fitted_line(struct output *output, size_t used, const char *inert)
{
    size_t width = output->width;
    text_add_fitted(&output->text, inert,
                    width ? max_u64(width - min_u64(width, used), 3) : SIZE_MAX);
    buf_add_char(&output->text, '\n');
}

void output_color(struct output *output, const char *color)
{
    if (output->has_color)
        buf_add_string(&output->text, color ? color : "\033[m");
}
