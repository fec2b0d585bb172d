#include "analyzer/views/destination.h"

#include "common/file.h"
#include "common/units.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static const char *volatile unfinished_path;

static void remove_unfinished(int signal_number)
{
    if (unfinished_path)
        unlink(unfinished_path);
    raise(signal_number);
}

static void remove_on_signals(const char *path)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGXFSZ};
    unfinished_path = path;
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        if (signal(signals[i], SIG_IGN) != SIG_IGN)
            sigaction(
                signals[i],
                &(struct sigaction){.sa_handler = remove_unfinished, .sa_flags = SA_RESETHAND},
                NULL);
}

struct error *destination_open(struct destination *destination, const char *name, bool is_binary)
{
    bool is_stdout = !strcmp(name, "-");
    *destination = (struct destination){.name = is_stdout ? "standard output" : name};
    struct stat status;
    if (is_stdout) {
        destination->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (stat(name, &status) == 0 && !S_ISREG(status.st_mode)) {
        destination->fd = open(name, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    } else {
        char *behind_link = realpath(name, NULL);
        destination->path = behind_link ? behind_link : must_strdup(name);
        destination->temporary_path = must_asprintf("%s.XXXXXX", destination->path);
        destination->fd = mkostemp(destination->temporary_path, O_CLOEXEC);
        remove_on_signals(destination->temporary_path);
    }
    if (destination->fd < 0)
        return error_advise(error_errno("cannot create %s", destination->name),
                            "choose another -o");
    if (is_binary && isatty(destination->fd))
        return error_usage(
            "this is binary data, and %s is a terminal; redirect it, or name a file with -o",
            destination->name);
    return NULL;
}

struct error *destination_write(struct destination *destination, const void *bytes, size_t size)
{
    destination->size_bytes += size;
    return write_fully(destination->fd, bytes, size)
               ? NULL
               : error_errno("cannot write %s", destination->name);
}

struct error *destination_rewrite_start(struct destination *destination, const struct buf *bytes)
{
    if (lseek(destination->fd, 0, SEEK_SET) < 0 ||
        !write_fully(destination->fd, bytes->data, bytes->size))
        return error_errno("cannot write %s", destination->name);
    return NULL;
}

struct error *destination_commit(struct destination *destination)
{
    if (destination->path && rename(destination->temporary_path, destination->path) < 0)
        return error_errno("cannot create %s", destination->name);
    close_pointee(&destination->fd);
    return NULL;
}

struct error *destination_put(struct destination *destination, const struct buf *contents)
{
    TRY(destination_write(destination, contents->data, contents->size));
    TRY(destination_commit(destination));
    if (destination->path && isatty(STDERR_FILENO))
        notice("wrote %s (%s)", destination->name, format_size(destination->size_bytes).text);
    return NULL;
}

void destination_close(struct destination *destination)
{
    if (!destination->name)
        return;
    if (destination->fd >= 0 && destination->temporary_path)
        unlink(destination->temporary_path);
    close_pointee(&destination->fd);
    unfinished_path = NULL;
    free(destination->path);
    free(destination->temporary_path);
    *destination = (struct destination){0};
}
