#include "recorder/identify.h"

#include "common/file.h"
#include "common/proc.h"
#include "format/layout.h"
#include "recorder/mapped_file.h"
#include <time.h>

/* Past this many files we start again, at the price of repeated lines. */
enum { MAX_KNOWN_FILES = 65536 };

struct error *identifier_init(struct identifier *identifier, struct sink *sink,
                              const struct record_clock *clock)
{
    *identifier = (struct identifier){.clock = clock};
    return sink_open(sink, &identifier->file, FILE_OBJECT_INDEX);
}

static void add_line(struct identifier *identifier, const struct map_record *map,
                     struct file_version version)
{
    AUTO_FREE char *path = proc_path(map->tid, "ns/mnt");
    struct stat status;
    object_index_format(map, stat(path, &status) == 0 ? status.st_ino : 0, &version,
                        &identifier->lines);
}

static struct known_file *find_known(struct identifier *identifier, const struct map_record *map)
{
    if (identifier->known.count >= MAX_KNOWN_FILES) {
        intern_deinit(&identifier->files);
        identifier->known.count = 0;
    }
    uint32_t number = mapped_file_number(&identifier->files, map);
    vec_extend(&identifier->known, number + 1);
    return &identifier->known.items[number];
}

/*
 * What we see now says nothing of mappings made before the file last changed, unless the mapping
 * still exists, in which case it shows the same pages.
 */
static void examine(struct identifier *identifier, struct known_file *known,
                    const struct map_record *map, bool map_exists)
{
    const struct known_file before = *known;
    uint64_t now_ns = record_clock_now(identifier->clock), wall_ns = clock_now_ns(CLOCK_REALTIME);
    struct stat status;
    AUTO_CLOSE int fd = open_mapped_file(map, &status);
    known->checked_ns = now_ns;
    if (fd >= 0 && before.identity.has_status && before.ctime_ns == timespec_ns(status.st_ctim))
        return;
    known->identity = (struct file_identity){0};
    if (before.identity.has_status)
        add_line(identifier, map, (struct file_version){.since_ns = before.checked_ns});
    if (fd < 0)
        return;
    known->ctime_ns = timespec_ns(status.st_ctim);
    known->identity = (struct file_identity){.build_id = build_id_from_elf(fd),
                                             .has_status = true,
                                             .size_bytes = (uint64_t)status.st_size,
                                             .mtime_ns = timespec_ns(status.st_mtim)};
    uint64_t age_ns = wall_ns - min_u64(wall_ns, known->ctime_ns);
    uint64_t since_ns = map_exists ? 0 : now_ns - min_u64(now_ns, age_ns);
    add_line(
        identifier, map,
        (struct file_version){max_u64(since_ns, before.identity.has_status ? before.checked_ns : 0),
                              known->identity});
}

struct build_id identify_existing_map(struct identifier *identifier, const struct map_record *map)
{
    struct known_file *known = find_known(identifier, map);
    if (!known->identity.has_status)
        examine(identifier, known, map, true);
    return known->identity.build_id;
}

void identify_new_map(struct identifier *identifier, const struct map_record *map, uint64_t time_ns)
{
    struct known_file *known = find_known(identifier, map);
    if (time_ns >= known->checked_ns)
        examine(identifier, known, map, false);
}

struct error *identifier_flush(struct identifier *identifier)
{
    size_t size = identifier->lines.size;
    identifier->lines.size = 0;
    return sink_append(&identifier->file, identifier->lines.data, size);
}

void identifier_deinit(struct identifier *identifier)
{
    intern_deinit(&identifier->files);
    vec_deinit(&identifier->known);
    buf_deinit(&identifier->lines);
    sink_close(&identifier->file);
}
