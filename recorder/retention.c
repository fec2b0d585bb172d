#include "recorder/retention.h"

#include "common/file.h"
#include "common/sort.h"
#include "common/text.h"
#include "common/units.h"
#include "format/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define MEASURE_INTERVAL_NS (5 * NS_PER_SECOND)
#define SHARED_OBJECTS DIR_SHARED "/objects"

enum { STAT_BLOCK_BYTES = 512 };

/* All that a recorder puts in a segment. */
static const struct {
    const char *name;
    bool may_be_shared;
} contents[] = {
    {FILE_FEATURES, false}, {FILE_EVLIST, false},    {FILE_CMDLINE, false},
    {FILE_SUMMARY, false},  {FILE_TASKS, false},     {FILE_HOTPLUG, false},
    {FILE_WAITS, false},    {"ring_buffers", false}, {FILE_WAITS COMPRESSED_SUFFIX, false},
    {"kernel", true},       {"objects", true},       {"jit", true},
};

static uint64_t bytes_of(const struct stat *status)
{
    return max_u64((uint64_t)status->st_size, (uint64_t)status->st_blocks * STAT_BLOCK_BYTES);
}

static uint64_t bytes_at(int dir_fd, const char *path)
{
    struct stat status;
    return fstatat(dir_fd, path, &status, AT_SYMLINK_NOFOLLOW) == 0 ? bytes_of(&status) : 0;
}

static void note_shared(struct retention *retention, const struct stat *status, uint64_t number)
{
    size_t at = vec_count_up_to(&retention->files, status->st_ino);
    if (!at || retention->files.items[at - 1].inode != status->st_ino) {
        vec_extend(&retention->files, retention->files.count + 1);
        struct shared_file *place = &retention->files.items[at++];
        memmove(place + 1, place, (retention->files.count - at) * sizeof(*place));
        *place = (struct shared_file){.inode = status->st_ino};
    }
    struct shared_file *file = &retention->files.items[at - 1];
    file->size_bytes = bytes_of(status);
    file->last_number = max_u64(file->last_number, number);
}

enum links { COUNT_LINKS, NOTE_LINKS, SKIP_LINKS };

static uint64_t measure_tree(struct retention *retention, int dir_fd, const char *name,
                             enum links links, uint64_t number)
{
    struct stat status;
    if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    if (!S_ISDIR(status.st_mode)) {
        if (links == NOTE_LINKS)
            note_shared(retention, &status, number);
        return links == COUNT_LINKS || (links == SKIP_LINKS && status.st_nlink == 1)
                   ? bytes_of(&status)
                   : 0;
    }
    AUTO_CLOSE int fd = openat(dir_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO(string_vec_deinit) string_vec names = {0};
    directory_list(fd, ".", &names);
    uint64_t size_bytes = bytes_of(&status);
    VEC_EACH (inner, &names)
        size_bytes += measure_tree(retention, fd, *inner, links, number);
    return size_bytes;
}

static int open_segment(const struct retention *retention, const char *name)
{
    return openat(retention->folder->dir_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void measure(struct retention *retention, struct held_segment *segment)
{
    if (!retention->options->rotation.keep_bytes)
        return;
    AUTO_CLOSE int fd = open_segment(retention, segment->id.name);
    segment->own_bytes = bytes_at(fd, ".");
    for (size_t i = 0; i < ARRAY_SIZE(contents); i++)
        segment->own_bytes +=
            measure_tree(retention, fd, contents[i].name,
                         contents[i].may_be_shared ? NOTE_LINKS : COUNT_LINKS, segment->id.number);
}

static void measure_rest(struct retention *retention)
{
    int fd = retention->folder->dir_fd;
    retention->other_bytes = bytes_at(fd, ".") + bytes_at(fd, FILE_FEATURES) +
                             bytes_at(fd, FILE_COUNTS) + bytes_at(fd, DIR_UNSHIPPED) +
                             measure_tree(retention, fd, DIR_SHARED, SKIP_LINKS, 0);
}

static uint64_t total_bytes(const struct retention *retention)
{
    uint64_t size_bytes = retention->other_bytes;
    VEC_EACH (segment, &retention->segments)
        size_bytes += segment->own_bytes;
    VEC_EACH (file, &retention->files)
        size_bytes += file->size_bytes;
    return size_bytes;
}

/* What someone else put there stays, and so does its folder. */
static void remove_segment(const struct retention *retention, const char *name)
{
    AUTO_CLOSE int fd = open_segment(retention, name);
    for (size_t i = 0; fd >= 0 && i < ARRAY_SIZE(contents); i++)
        directory_remove(fd, contents[i].name);
    unlinkat(retention->folder->dir_fd, name, AT_REMOVEDIR);
}

/* Removes the copies that no segment has. Unfinished ones are the keeper's, if it runs. */
static void sweep_shared(const struct retention *retention, bool has_keeper)
{
    AUTO_CLOSE int fd = file_open_parent(retention->folder->dir_fd, SHARED_OBJECTS "/", false);
    AUTO(string_vec_deinit) string_vec keys = {0};
    directory_list(fd, ".", &keys);
    VEC_EACH (key, &keys) {
        AUTO_FREE char *copy = must_asprintf("%s/elf", *key);
        struct stat status;
        if (fstatat(fd, copy, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_nlink == 1
                                                                 : !has_keeper)
            directory_remove(fd, *key);
    }
}

static char *mark_of(const struct segment *id)
{
    return must_asprintf(DIR_UNSHIPPED "/%s", id->name);
}

static void clear_mark(const struct retention *retention, const struct segment *id)
{
    AUTO_FREE char *mark = mark_of(id);
    file_remove_below(retention->folder->dir_fd, mark);
}

static void forget(struct retention *retention, struct held_segment *segment)
{
    memmove(segment, segment + 1,
            (size_t)(vec_last(&retention->segments) - segment) * sizeof(*segment));
    uint64_t oldest =
        --retention->segments.count ? retention->segments.items->id.number : UINT64_MAX;
    size_t kept = 0;
    VEC_EACH (file, &retention->files)
        if (file->last_number >= oldest)
            retention->files.items[kept++] = *file;
    retention->files.count = kept;
}

static struct error *save_counts(const struct retention *retention)
{
    AUTO(buf_deinit) struct buf text = {0};
    folder_counts_format(&retention->counts, &text);
    return sink_replace(retention->folder, FILE_COUNTS, &text);
}

/* The new name takes it from readers at once. */
static struct error *drop_oldest(struct retention *retention)
{
    struct held_segment *oldest = retention->segments.items;
    int fd = retention->folder->dir_fd;
    AUTO_FREE char *name = must_asprintf("%s" DROPPED_SUFFIX, oldest->id.name);
    if (renameat(fd, oldest->id.name, fd, name) == 0) {
        remove_segment(retention, name);
        retention->counts.dropped++;
        retention->counts.dropped_unshipped += oldest->is_unshipped;
    } else if (errno != ENOENT) {
        return error_errno("cannot delete %s/%s", retention->folder->name, oldest->id.name);
    }
    clear_mark(retention, &oldest->id);
    forget(retention, oldest);
    return NULL;
}

static bool is_over(const struct retention *retention, uint64_t extra_bytes)
{
    const struct rotation_options *limits = &retention->options->rotation;
    return (limits->most_segments && retention->segments.count > limits->most_segments) ||
           (limits->keep_bytes && total_bytes(retention) + extra_bytes >
                                      limits->keep_bytes - limits->keep_bytes / KEEP_SHARES);
}

struct error *retention_enforce(struct retention *retention, uint64_t record_bytes)
{
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC),
             keep_bytes = retention->options->rotation.keep_bytes;
    if (keep_bytes && now_ns >= retention->measure_at_ns) {
        if (retention->segments.count)
            measure(retention, vec_last(&retention->segments));
        measure_rest(retention);
        retention->measured_record_bytes = record_bytes;
        retention->measure_at_ns = now_ns + MEASURE_INTERVAL_NS;
    }
    uint64_t extra_bytes = record_bytes - min_u64(record_bytes, retention->measured_record_bytes);
    size_t count = retention->segments.count;
    while (retention->segments.count && !retention->segments.items->is_open &&
           is_over(retention, extra_bytes))
        TRY(drop_oldest(retention));
    if (keep_bytes && !retention->has_warned && retention->segments.count == 1 &&
        total_bytes(retention) > keep_bytes) {
        retention->has_warned = true;
        environment_log(retention->options->environment, "keep-too-small",
                        "one segment alone takes %s, which is more than --keep; raise that",
                        format_size(total_bytes(retention)).text);
    }
    if (retention->segments.count == count)
        return NULL;
    sweep_shared(retention, true);
    return save_counts(retention);
}

static void clear_leftovers(const struct retention *retention)
{
    int fd = retention->folder->dir_fd;
    AUTO(string_vec_deinit) string_vec names = {0};
    directory_list(fd, ".", &names);
    VEC_EACH (name, &names) {
        if (!text_ends_with(*name, DROPPED_SUFFIX))
            continue;
        struct segment id;
        AUTO_FREE char *stem = must_strndup(*name, strlen(*name) - strlen(DROPPED_SUFFIX));
        if (segment_parse_name(stem, &id))
            remove_segment(retention, *name);
    }
    remove_segment(retention, DIR_NEXT);
    sweep_shared(retention, false);
}

struct error *retention_init(struct retention *retention, const struct record_options *options,
                             struct sink *folder)
{
    *retention = (struct retention){
        .options = options, .folder = folder, .counts = folder_counts_read(folder->dir_fd, ".")};
    clear_leftovers(retention);
    AUTO(segment_vec_deinit) segment_vec found = {0}, marks = {0};
    TRY(error_context(segments_list_names(folder->dir_fd, ".", &found), "%s", folder->name));
    VEC_EACH (id, &found) {
        vec_push(&retention->segments, (struct held_segment){.id = *id});
        measure(retention, vec_last(&retention->segments));
        retention->counts.last_number = max_u64(retention->counts.last_number, id->number);
    }
    error_free(segments_list_names(folder->dir_fd, DIR_UNSHIPPED, &marks));
    VEC_EACH (id, &marks) {
        struct held_segment *segment = retention_find(retention, id->number);
        if (segment)
            segment->is_unshipped = true;
        else
            clear_mark(retention, id);
    }
    return retention_enforce(retention, 0);
}

struct error *retention_open(struct retention *retention, const struct segment *id)
{
    bool is_to_ship = retention->options->rotation.command;
    AUTO_FREE char *mark = mark_of(id);
    if (is_to_ship)
        TRY(sink_put(retention->folder, mark, &(struct buf){0}));
    vec_push(&retention->segments,
             (struct held_segment){.id = *id, .is_unshipped = is_to_ship, .is_open = true});
    retention->counts.last_number = id->number;
    return save_counts(retention);
}

void retention_close(struct retention *retention, uint64_t number)
{
    struct held_segment *segment = retention_find(retention, number);
    if (!segment)
        return;
    segment->is_open = false;
    measure(retention, segment);
    retention->measure_at_ns = 0;
}

struct held_segment *retention_find(const struct retention *retention, uint64_t number)
{
    for (size_t i = retention->segments.count; i--;)
        if (retention->segments.items[i].id.number == number)
            return &retention->segments.items[i];
    return NULL;
}

struct held_segment *retention_next_unshipped(const struct retention *retention, uint64_t after)
{
    VEC_EACH (segment, &retention->segments)
        if (segment->id.number > after && segment->is_unshipped && !segment->is_open)
            return segment;
    return NULL;
}

void retention_note_shipped(struct retention *retention, uint64_t number)
{
    struct held_segment *segment = retention_find(retention, number);
    if (!segment)
        return;
    segment->is_unshipped = false;
    clear_mark(retention, &segment->id);
    if (faccessat(retention->folder->dir_fd, segment->id.name, F_OK, 0) == 0)
        return;
    forget(retention, segment);
    sweep_shared(retention, true);
}

void retention_deinit(struct retention *retention)
{
    vec_deinit(&retention->segments);
    vec_deinit(&retention->files);
}
