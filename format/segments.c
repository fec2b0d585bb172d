#include "format/segments.h"

#include "common/file.h"
#include "common/json.h"
#include "common/units.h"
#include "format/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define NAME_TIME "%Y%m%dT%H%M%S"

/* `text` stays empty if the file cannot be read. */
static void read_small(int dir_fd, const char *folder, const char *name, struct buf *text)
{
    AUTO_FREE char *path = must_asprintf("%s/%s", folder, name);
    struct stat status;
    AUTO_CLOSE int fd = file_open_regular(dir_fd, path, &status);
    text->size = 0;
    if (fd < 0 || (uint64_t)status.st_size > MAX_METADATA_BYTES)
        return;
    size_t size = (size_t)status.st_size;
    if (read_fully_at(fd, buf_room(text, size + 1), size, 0) == status.st_size)
        text->size = size;
}

static json_t *read_object(int dir_fd, const char *folder, const char *name)
{
    AUTO(buf_deinit) struct buf text = {0};
    json_t *root = NULL;
    read_small(dir_fd, folder, name, &text);
    error_free(json_parse_object(&text, &root));
    return root;
}

void folder_marker_format(enum folder_kind kind, struct buf *out)
{
    buf_printf(out,
               "{\"format\": \"" FORMAT_NAME "\", \"format_version\": %d, \"requires\": "
               "[\"" REQUIRES_SEGMENTS "\"], \"replaceable\": %s}\n",
               FORMAT_VERSION, kind == FOLDER_REPLACEABLE ? "true" : "false");
}

enum folder_kind folder_kind_at(int dir_fd, const char *path)
{
    AUTO_JSON json_t *root = read_object(dir_fd, path, FILE_FEATURES);
    const json_t *requires = json_object_get(root, "requires");
    const char *need = json_string_value(json_array_get(requires, 0));
    if (strcmp(json_get_string(root, "format", ""), FORMAT_NAME) != 0 ||
        json_get_u64(root, "format_version", 0) != FORMAT_VERSION ||
        json_array_size(requires) != 1 || !need || strcmp(need, REQUIRES_SEGMENTS) != 0)
        return NOT_A_FOLDER;
    return json_get_bool(root, "replaceable") ? FOLDER_REPLACEABLE : FOLDER_NAMED;
}

void segment_set_name(struct segment *segment)
{
    char stamp[20] = "";
    struct tm utc;
    if (gmtime_r(&(time_t){(time_t)(segment->start_wall_ns / NS_PER_SECOND)}, &utc))
        strftime(stamp, sizeof(stamp), NAME_TIME, &utc);
    snprintf(segment->name, sizeof(segment->name), "%08" PRIu64 "-%s.%09uZ-%" PRIu64,
             segment->number, stamp, (unsigned)(segment->start_wall_ns % NS_PER_SECOND),
             segment->run);
}

bool segment_parse_name(const char *name, struct segment *segment)
{
    char *rest;
    struct tm utc = {0};
    *segment = (struct segment){.number = strtoull(name, &rest, 10)};
    rest = strptime(rest, "-" NAME_TIME ".", &utc);
    if (!rest)
        return false;
    segment->start_wall_ns = segment->end_wall_ns =
        (uint64_t)timegm(&utc) * NS_PER_SECOND + strtoull(rest, &rest, 10);
    if (strncmp(rest, "Z-", 2) != 0 || !parse_decimal(rest + 2, &segment->run))
        return false;
    segment_set_name(segment);
    return !strcmp(name, segment->name);
}

static int compare_segments(const void *a, const void *b)
{
    const struct segment *left = a, *right = b;
    return left->number != right->number ? compare_u64(left->number, right->number)
                                         : strcmp(left->name, right->name);
}

struct error *segments_list_names(int dir_fd, const char *path, segment_vec *segments)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    if (!directory_list(dir_fd, path, &names))
        return error_errno("cannot list %s", path);
    struct segment segment;
    VEC_EACH (name, &names)
        if (segment_parse_name(*name, &segment))
            vec_push(segments, segment);
    vec_sort(segments, compare_segments);
    return NULL;
}

static uint64_t last_mark_ns(int dir_fd, const char *folder, int32_t cpu, bool is_swapped)
{
    AUTO_FREE char *path = must_asprintf("%s/" CPU_FILE, folder, cpu, FILE_RAW_INDEX);
    struct stat status;
    struct drain_mark mark = {0};
    AUTO_CLOSE int fd = file_open_regular(dir_fd, path, &status);
    uint64_t count = fd < 0 ? 0 : (uint64_t)status.st_size / sizeof(mark);
    if (count)
        read_fully_at(fd, &mark, sizeof(mark), (count - 1) * sizeof(mark));
    return is_swapped ? __builtin_bswap64(mark.time_ns) : mark.time_ns;
}

/* By its summary, or else by how far it was written. 0 if neither tells. */
static uint64_t find_end_wall_ns(int dir_fd, const char *folder)
{
    AUTO(buf_deinit) struct buf text = {0};
    AUTO(features_deinit) struct features features = {0};
    read_small(dir_fd, folder, FILE_FEATURES, &text);
    if (failed(features_parse(&text, &features)))
        return 0;
    AUTO_JSON json_t *summary = read_object(dir_fd, folder, FILE_SUMMARY);
    uint64_t end_ns = json_get_u64(summary, "end_ns", 0);
    bool is_swapped = features.is_big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    if (!end_ns)
        VEC_EACH (place, &features.topology)
            end_ns = max_u64(end_ns, last_mark_ns(dir_fd, folder, place->cpu, is_swapped));
    return end_ns ? end_ns - features.clock_ns + features.wall_ns : 0;
}

struct error *segments_list(int dir_fd, const char *path, segment_vec *segments)
{
    TRY(segments_list_names(dir_fd, path, segments));
    VEC_EACH (segment, segments) {
        AUTO_FREE char *folder = must_asprintf("%s/%s", path, segment->name);
        bool goes_on = segment != vec_last(segments) && segment_continues(segment, segment + 1) &&
                       segment[1].start_wall_ns >= segment->start_wall_ns;
        segment->end_wall_ns =
            goes_on ? segment[1].start_wall_ns
                    : max_u64(segment->start_wall_ns, find_end_wall_ns(dir_fd, folder));
    }
    return NULL;
}

struct folder_counts folder_counts_read(int dir_fd, const char *path)
{
    AUTO_JSON json_t *root = read_object(dir_fd, path, FILE_COUNTS);
    AUTO_FREE char *marks = must_asprintf("%s/" DIR_UNSHIPPED, path);
    AUTO(segment_vec_deinit) segment_vec unshipped = {0};
    error_free(segments_list_names(dir_fd, marks, &unshipped));
    return (struct folder_counts){json_get_u64(root, "last_number", 0),
                                  json_get_u64(root, "dropped", 0),
                                  json_get_u64(root, "dropped_unshipped", 0), unshipped.count};
}

void folder_counts_format(const struct folder_counts *counts, struct buf *out)
{
    buf_printf(out,
               "{\"last_number\": %" PRIu64 ", \"dropped\": %" PRIu64
               ", \"dropped_unshipped\": %" PRIu64 "}\n",
               counts->last_number, counts->dropped, counts->dropped_unshipped);
}
