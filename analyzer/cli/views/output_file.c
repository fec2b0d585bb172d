#include "analyzer/cli/views/output_file.h"

#include "common/cli/terminal.h"
#include "common/units.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static const struct destination *volatile unfinished;

static void remove_unfinished(int signal_number)
{
    if (unfinished)
        unlinkat(unfinished->place.dir_fd, unfinished->temporary_name, 0);
    raise(signal_number);
}

static void remove_on_signals(const struct destination *destination)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGXFSZ};
    unfinished = destination;
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        if (signal(signals[i], SIG_IGN) != SIG_IGN)
            sigaction(
                signals[i],
                &(struct sigaction){.sa_handler = remove_unfinished, .sa_flags = SA_RESETHAND},
                NULL);
}

struct error *output_file_open(struct destination *destination, const char *name, bool is_binary)
{
    bool is_stdout = !strcmp(name, "-");
    *destination = (struct destination){.name = is_stdout ? "standard output" : name, .fd = -1};
    if (!is_stdout)
        TRY(destination_open(destination, name));
    else if ((destination->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) < 0)
        return error_advise(error_errno("cannot write standard output"), "name a file with -o");
    if (destination->path)
        remove_on_signals(destination);
    if (is_binary && isatty(destination->fd))
        return error_usage(
            "this is binary data, and %s is a terminal; redirect it, or name a file with -o",
            destination->name);
    return NULL;
}

struct error *output_file_put(struct destination *destination, const struct buf *contents)
{
    TRY(destination_write(destination, contents->data, contents->size));
    TRY(destination_commit(destination));
    if (destination->path && isatty(STDERR_FILENO))
        notice("wrote %s (%s)", destination->name, format_size(destination->size_bytes).text);
    return NULL;
}

void output_file_close(struct destination *destination)
{
    unfinished = NULL;
    destination_close(destination);
}
