#include "analyzer/symbols/unpacked.h"

#include "format/layout.h"

#include <sys/mman.h>
#include <unistd.h>

struct unpacked_file {
    pthread_mutex_t lock;
    uint64_t offset;
    bool was_tried, is_whole;
};

static struct unpacked_file *reserve(struct unpacked_files *unpacked, const char *name,
                                     uint64_t size_bytes)
{
    pthread_mutex_lock(&unpacked->lock);
    if (!unpacked->files.count)
        unpacked->fd = memfd_create("objects", MFD_CLOEXEC);
    uint32_t id = intern_string(&unpacked->names, name);
    if (id >= unpacked->files.count) {
        vec_push(&unpacked->files, must_calloc(1, sizeof(struct unpacked_file)));
        unpacked->files.items[id]->offset = unpacked->end;
        unpacked->end += size_bytes + -size_bytes % (uint64_t)getpagesize();
    }
    struct unpacked_file *file = unpacked->files.items[id];
    pthread_mutex_unlock(&unpacked->lock);
    return file;
}

static bool unpack(int fd, uint64_t offset, const struct blob *blob)
{
    AUTO(buf_deinit) struct buf bytes = {0};
    for (uint64_t at = 0; at < blob->size_bytes; at += bytes.size) {
        bytes.size = 0;
        if (failed(blob_load_range(blob, at, blob_piece_end(blob, at, MIB) - at, &bytes)) ||
            pwrite(fd, bytes.data, bytes.size, (off_t)(offset + at)) != (ssize_t)bytes.size)
            return false;
    }
    return true;
}

bool unpacked_open(struct unpacked_files *unpacked, const char *name, const struct blob *blob,
                   struct elf_file *file)
{
    if (blob->size_bytes > MAX_OBJECT_BYTES || blob->lacks_frames)
        return false;
    struct unpacked_file *copy = reserve(unpacked, name, blob->size_bytes);
    pthread_mutex_lock(&copy->lock);
    if (!copy->was_tried)
        copy->is_whole = unpack(unpacked->fd, copy->offset, blob);
    copy->was_tried = true;
    bool is_whole = copy->is_whole;
    pthread_mutex_unlock(&copy->lock);
    return is_whole && elf_file_open_part(file, name, unpacked->fd, copy->offset, blob->size_bytes);
}

void unpacked_deinit(struct unpacked_files *unpacked)
{
    if (unpacked->files.count)
        close_pointee(&unpacked->fd);
    VEC_EACH (file, &unpacked->files)
        free(*file);
    vec_deinit(&unpacked->files);
    intern_deinit(&unpacked->names);
}
