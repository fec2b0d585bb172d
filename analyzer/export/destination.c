#include "analyzer/export/destination.h"

#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct error *destination_open(struct destination *destination, const char *name)
{
    *destination = (struct destination){.name = name, .fd = -1};
    struct place *place = &destination->place;
    TRY(place_find(place, destination->name, &(struct environment){.variables = environ}));
    if (place->is_descriptor || (place->status.st_mode && !S_ISREG(place->status.st_mode)))
        return place_open(place, O_TRUNC, &destination->fd);
    TRY(place_create_beside(place, &destination->temporary_name, &destination->fd));
    destination->path = place->path;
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

void destination_close(struct destination *destination)
{
    if (!destination->name)
        return;
    if (destination->fd >= 0 && destination->path)
        unlinkat(destination->place.dir_fd, destination->temporary_name, 0);
    close_pointee(&destination->fd);
    place_deinit(&destination->place);
    free(destination->temporary_name);
    *destination = (struct destination){0};
}
