#include "analyzer/input/spool.h"

#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* `directory` is the one that the caller chose in place of TMPDIR, or NULL. */
static struct error *explain(struct error *error, const char *directory)
{
    if (!error)
        return NULL;
    if (error->errnum == EFBIG)
        return error_advise(error, "%s", advice_on_file_size());
    if (error->errnum == EMFILE)
        return error_advise(error, "raise the limit on open files (ulimit -n)");
    bool is_full = error->errnum == ENOSPC || error->errnum == EDQUOT;
    if (directory)
        return is_full ? error_advise(error, "make room in %s", directory)
                       : error_advise(error, "choose another -o");
    return error_advise(error, "set TMPDIR to a directory %s",
                        is_full ? "with room" : "that you can write to");
}

static struct error *create_in(const char *directory, int *fd)
{
    AUTO_FREE char *path =
        must_asprintf("%s/dotperf-XXXXXX", directory && *directory ? directory : "/tmp");
    *fd = mkostemp(path, O_CLOEXEC);
    if (*fd >= 0)
        unlink(path);
    else if (!directory) /* a minimal container may have no /tmp */
        *fd = memfd_create("spool", MFD_CLOEXEC);
    return *fd < 0 ? error_errno("cannot create %s", path) : NULL;
}

struct error *spool_create(const char *directory, int *fd)
{
    return explain(create_in(directory, fd), NULL);
}

struct error *spool_write(int fd, struct buf *bytes)
{
    if (!write_fully(fd, bytes->data, bytes->size))
        return explain(error_errno("cannot write a temporary file"), NULL);
    bytes->size = 0;
    return NULL;
}

struct error *spool_append(struct spool *spool, const void *bytes, size_t size, struct blob *blob)
{
    struct error *error = NULL;
    pthread_mutex_lock(&spool->lock);
    if (!spool->is_open)
        error = create_in(spool->directory, &spool->fd);
    spool->is_open = !error;
    if (!error && (lseek(spool->fd, (off_t)spool->size_bytes, SEEK_SET) < 0 ||
                   !write_fully(spool->fd, bytes, size)))
        error = error_errno("cannot write a temporary file");
    if (!error) {
        blob_add_extent(blob, spool->fd, spool->size_bytes, size);
        spool->size_bytes += size;
    }
    pthread_mutex_unlock(&spool->lock);
    return explain(error, spool->is_beside_output ? spool->directory : NULL);
}

void spool_deinit(struct spool *spool)
{
    if (spool->is_open)
        close(spool->fd);
    spool->is_open = false;
}
