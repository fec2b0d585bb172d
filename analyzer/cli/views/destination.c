#include "analyzer/cli/views/destination.h"

#include "common/cli/terminal.h"
#include "common/file.h"
#include "common/units.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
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

static struct error *open_named(struct destination *destination)
{
    struct place *place = &destination->place;
    TRY(place_find(place, destination->name, &(struct environment){.variables = environ}));
    if (place->is_descriptor || (place->status.st_mode && !S_ISREG(place->status.st_mode)))
        return place_open(place, O_TRUNC, &destination->fd);
    TRY(place_create_beside(place, &destination->temporary_name, &destination->fd));
    destination->path = place->path;
    remove_on_signals(destination);
    return NULL;
}

struct error *destination_open(struct destination *destination, const char *name, bool is_binary)
{
    bool is_stdout = !strcmp(name, "-");
    *destination = (struct destination){.name = is_stdout ? "standard output" : name, .fd = -1};
    if (!is_stdout)
        TRY(open_named(destination));
    else if ((destination->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) < 0)
        return error_advise(error_errno("cannot write standard output"), "name a file with -o");
    if (is_binary && isatty(destination->fd))
        return error_usage(
            "this is binary data, and %s is a terminal; redirect it, or name a file with -o",
            destination->name);
    return NULL;
}

static struct error *cannot_write(const struct destination *destination)
{
    struct error *error = error_errno("cannot write %s", destination->name);
    if (error->errnum == ENOSPC || error->errnum == EDQUOT)
        return error_advise(error, "free some space, or write elsewhere with -o");
    return error->errnum == EFBIG ? error_advise(error, "%s", advice_on_file_size()) : error;
}

struct error *destination_write(struct destination *destination, const void *bytes, size_t size)
{
    destination->size_bytes += size;
    return write_fully(destination->fd, bytes, size) ? NULL : cannot_write(destination);
}

struct error *destination_rewrite_start(struct destination *destination, const struct buf *bytes)
{
    if (lseek(destination->fd, 0, SEEK_SET) < 0 ||
        !write_fully(destination->fd, bytes->data, bytes->size))
        return cannot_write(destination);
    return NULL;
}

struct error *destination_commit(struct destination *destination)
{
    const struct place *place = &destination->place;
    if (destination->path &&
        renameat(place->dir_fd, destination->temporary_name, place->dir_fd, place->name) < 0)
        return error_advise(error_errno("cannot create %s", destination->name),
                            "choose another -o");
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
    if (destination->fd >= 0 && destination->path)
        unlinkat(destination->place.dir_fd, destination->temporary_name, 0);
    close_pointee(&destination->fd);
    unfinished = NULL;
    place_deinit(&destination->place);
    free(destination->temporary_name);
    *destination = (struct destination){0};
}
