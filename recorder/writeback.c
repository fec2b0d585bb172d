#include "recorder/writeback.h"

#include "common/parallel.h"

#include <fcntl.h>

#define DIRTY_BYTES (64 * MIB)
#define STEP_BYTES (4 * MIB) /* a stop waits for no more than this */

static void flush_file(const struct writeback *writeback, const struct sink_file *file,
                       uint64_t *done_bytes)
{
    /* The last page is still being filled. */
    for (uint64_t end = file->size_bytes & ~(64 * KIB - 1);
         *done_bytes < end && !writeback->must_stop;) {
        uint64_t size = min_u64(STEP_BYTES, end - *done_bytes);
        sync_file_range(file->fd, (off_t)*done_bytes, (off_t)size, SYNC_FILE_RANGE_WRITE);
        *done_bytes += size;
    }
}

static void *work(void *argument)
{
    struct writeback *writeback = argument;
    const struct capture *capture = writeback->capture;
    AUTO_FREE uint64_t *done_bytes = must_calloc(2 * capture->cpus.count, sizeof(*done_bytes));
    while (!writeback->must_stop) {
        sem_wait(&writeback->work);
        for (size_t i = 0; i < capture->cpus.count; i++) {
            if (!capture->cpus.items[i].has_files)
                continue;
            flush_file(writeback, &capture->cpus.items[i].raw_file, &done_bytes[2 * i]);
            flush_file(writeback, &capture->cpus.items[i].sideband_file, &done_bytes[2 * i + 1]);
        }
    }
    return NULL;
}

void writeback_wake_if_due(struct writeback *writeback, const struct capture *capture)
{
    uint64_t size_bytes = 0;
    VEC_EACH (cpu, &capture->cpus)
        size_bytes += cpu->raw_file.size_bytes + cpu->sideband_file.size_bytes;
    if (capture->sink->dir_fd < 0 || capture->options->overwrite ||
        size_bytes < writeback->requested_bytes + DIRTY_BYTES)
        return;
    writeback->requested_bytes = size_bytes;
    if (!writeback->capture) {
        writeback->capture = capture;
        sem_init(&writeback->work, 0, 0);
        if (failed(thread_start(&writeback->thread, work, writeback)))
            writeback->capture = NULL; /* the kernel gets round to it by itself */
    }
    sem_post(&writeback->work);
}

void writeback_stop(struct writeback *writeback)
{
    if (!writeback->capture)
        return;
    writeback->must_stop = true;
    sem_post(&writeback->work);
    pthread_join(writeback->thread, NULL);
    sem_destroy(&writeback->work);
    writeback->capture = NULL;
}
