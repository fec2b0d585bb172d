/* The header of a perf.data, and the order in which the rest is read. */
#include "analyzer/input/perf_data.h"

#include "common/file.h"
#include "common/text.h"
#include "common/units.h"

#include <inttypes.h>

struct opener {
    struct recording *recording;
    const struct blob *file;
    struct perf_file_header header;
    struct span data;
    struct perf_metadata metadata;
    struct perf_extract extract;
};

static void opener_deinit(struct opener *opener)
{
    perf_metadata_deinit(&opener->metadata);
    buf_deinit(&opener->extract.sideband);
    buf_deinit(&opener->extract.metadata);
}

static struct perf_section take_section(struct cursor *cursor)
{
    uint64_t offset = cursor_u64(cursor);
    return (struct perf_section){offset, cursor_u64(cursor)};
}

static bool has_feature(const struct perf_file_header *header, uint32_t feature)
{
    return header->features[feature / 64] >> feature % 64 & 1;
}

static struct error *read_header(struct opener *opener)
{
    struct perf_file_header *header = &opener->header;
    AUTO(buf_deinit) struct buf bytes = {0};
    TRY(blob_load_range(opener->file, 0, sizeof(*header), &bytes));
    struct cursor cursor = cursor_over(bytes.data, bytes.size, false);
    header->magic = cursor_u64(&cursor);
    bool is_first_format = text_starts_with(buf_string(&bytes), PERF_FIRST_MAGIC);
    if (!is_first_format && header->magic != PERF_MAGIC &&
        __builtin_bswap64(header->magic) != PERF_MAGIC)
        return error_new("its file 'data' is not perf.data");
    struct cursor peek = cursor;
    cursor.swapped = opener->metadata.swapped =
        is_first_format ? cursor_u64(&peek) > UINT32_MAX : header->magic != PERF_MAGIC;
    opener->recording->features.format_version = is_first_format ? 1 : 2;
    opener->recording->features.is_big_endian = cursor.swapped != HOST_IS_BIG_ENDIAN;
    header->size = cursor_u64(&cursor);
    if (header->size == PERF_PIPE_HEADER_BYTES)
        return NULL;
    header->attr_entry_bytes = cursor_u64(&cursor);
    header->attrs = take_section(&cursor);
    header->data = take_section(&cursor);
    header->event_types = take_section(&cursor);
    for (size_t i = 0; header->size >= sizeof(*header) && i < ARRAY_SIZE(header->features); i++)
        header->features[i] = cursor_u64(&cursor);
    /* The bitmap is an array of longs. A 32-bit big-endian host shows by a host name in the wrong
     * half. */
    if (opener->recording->features.is_big_endian && !has_feature(header, FEATURE_HOSTNAME) &&
        has_feature(header, 32 + FEATURE_HOSTNAME))
        for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
            header->features[i] = header->features[i] << 32 | header->features[i] >> 32;
    return cursor.overrun
               ? error_new("it is cut off inside its header, at offset %zu; copy it again",
                           bytes.size)
               : NULL;
}

/* `cursor` is over as much of the section as there is, in `bytes`. */
static struct error *load_section(const struct opener *opener, struct perf_section section,
                                  struct buf *bytes, struct cursor *cursor)
{
    bytes->size = 0;
    TRY(blob_load_range(opener->file, section.offset, min_u64(section.size, MAX_TABLE_BYTES),
                        bytes));
    *cursor = cursor_over(bytes->data, bytes->size, opener->metadata.swapped);
    return NULL;
}

static struct error *read_events(struct opener *opener)
{
    uint64_t entry_bytes = opener->header.attr_entry_bytes, ids_bytes = 0;
    if (entry_bytes < PERF_ATTR_SIZE_VER0 + sizeof(struct perf_section))
        return error_new("its header is damaged, at offset 16; copy it again");
    AUTO(buf_deinit) struct buf table = {0}, id_bytes = {0};
    struct cursor entries, ids;
    TRY(load_section(opener, opener->header.attrs, &table, &entries));
    while (entries.left >= entry_bytes && opener->recording->events.count <= MAX_EVENTS) {
        struct cursor attr = cursor_slice(&entries, entry_bytes - sizeof(struct perf_section));
        TRY(load_section(opener, take_section(&entries), &id_bytes, &ids));
        if ((ids_bytes += id_bytes.size) > MAX_TABLE_BYTES)
            return error_new("its event ids take more than the limit of %" PRIu64 " MiB",
                             MAX_TABLE_BYTES / MIB);
        perf_metadata_add_event(&opener->metadata, attr, ids);
    }
    return NULL;
}

static struct error *read_features(struct opener *opener)
{
    AUTO(buf_deinit) struct buf table = {0}, bytes = {0};
    struct cursor sections, contents;
    TRY(load_section(
        opener,
        (struct perf_section){opener->data.end, PERF_FEATURE_BITS * sizeof(struct perf_section)},
        &table, &sections));
    bool is_cut = false;
    for (uint32_t feature = 0; feature < PERF_FEATURE_BITS; feature++) {
        if (!has_feature(&opener->header, feature))
            continue;
        struct perf_section section = take_section(&sections);
        is_cut |= sections.overrun ||
                  section.size >
                      opener->file->size_bytes - min_u64(section.offset, opener->file->size_bytes);
        if (feature <= FEATURE_CLOCK) {
            TRY(load_section(opener, section, &bytes, &contents));
            perf_metadata_add_feature(&opener->metadata, feature, contents);
        }
    }
    if (is_cut)
        recording_damaged(opener->recording, "stream-short",
                          "%s is cut off at offset %" PRIu64
                          ", after its samples, so build-ids and other "
                          "details are missing; copy it again if you can",
                          opener->recording->name, opener->file->size_bytes);
    return NULL;
}

static struct stream *add_stream(struct opener *opener, enum stream_kind kind, const char *label,
                                 struct blob blob)
{
    vec_push(&opener->recording->streams, (struct stream){.kind = kind,
                                                          .label = must_strdup(label),
                                                          .cpu = -1,
                                                          .swapped = opener->metadata.swapped,
                                                          .is_unaligned = true,
                                                          .blob = blob});
    return vec_last(&opener->recording->streams);
}

static struct error *read_sections(struct opener *opener, struct stream *stream)
{
    struct recording *recording = opener->recording;
    const struct perf_section *data = &opener->header.data;
    uint64_t file_bytes = opener->file->size_bytes, begin = min_u64(data->offset, file_bytes);
    TRY(read_events(opener));
    opener->data = (struct span){begin, data->size ? begin + min_u64(data->size, file_bytes - begin)
                                                   : file_bytes};
    if (data->size && data->size <= file_bytes - begin)
        return read_features(opener);
    stream->is_incomplete = true;
    if (data->size)
        recording_damaged(recording, "stream-short",
                          "%s is cut off at offset %" PRIu64
                          ", so later samples and its build-ids are missing; "
                          "copy it again if you can",
                          recording->name, file_bytes);
    else
        recording_damaged(
            recording, "interrupted",
            "the recording is incomplete: perf was killed or is still running, so the last samples "
            "and the build-ids are missing; stop perf with Ctrl-C or SIGTERM");
    return NULL;
}

/* Beside `data`, each of perf's threads wrote a data.N of bare records. */
static struct error *add_thread_files(struct opener *opener)
{
    struct recording *recording = opener->recording;
    AUTO(idset_deinit) struct idset numbers = {0};
    AUTO(string_vec_deinit) string_vec names = {0};
    store_list(recording->store, &names);
    VEC_EACH (name, &names) {
        uint64_t number;
        if (!text_starts_with(*name, "data.") || !parse_decimal(*name + strlen("data."), &number) ||
            number >= MAX_CPUS || idset_has(&numbers, (int32_t)number))
            continue;
        idset_add(&numbers, (int32_t)number);
        struct stream *stream = add_stream(opener, STREAM_SAMPLES, *name, (struct blob){0});
        TRY(error_context(store_find(recording->store, *name, &stream->blob), "%s", *name));
    }
    /* Nothing says how many there were, but there is one for each CPU or thread, numbered from 0.
     */
    int32_t missing = 0;
    while (idset_has(&numbers, missing))
        missing++;
    if ((size_t)missing < max_u64(numbers.count, 1))
        recording_damaged(
            recording, "stream-missing",
            "data.%d is missing, and samples with it; copy the recording again if you can",
            missing);
    return NULL;
}

/* The first time, only part of the first file is records. */
static struct error *index_streams(struct opener *opener, bool is_first_time)
{
    struct recording *recording = opener->recording;
    opener->extract.sideband.size = 0;
    VEC_EACH (stream, &recording->streams) {
        bool is_main = is_first_time && stream == recording->streams.items;
        TRY(perf_index(stream, is_main ? opener->data : (struct span){0, stream->blob.size_bytes},
                       &recording->environment, &opener->extract));
        recording_note_skipped(recording, stream);
    }
    return NULL;
}

struct error *perf_data_open(struct recording *recording, const struct blob *file,
                             bool is_directory)
{
    AUTO(opener_deinit)
    struct opener opener = {.recording = recording, .file = file, .metadata.recording = recording};
    recording->format_name = "perf.data";
    recording->traits = (struct writer_traits){true, true, true, true, true};
    TRY(read_header(&opener));
    opener.data = (struct span){PERF_PIPE_HEADER_BYTES, file->size_bytes};
    struct stream *first = add_stream(&opener, STREAM_SAMPLES,
                                      is_directory ? "data" : recording->name, blob_copy(file));
    if (opener.header.size != PERF_PIPE_HEADER_BYTES)
        TRY(read_sections(&opener, first));
    if (is_directory)
        TRY(add_thread_files(&opener));
    else if (has_feature(&opener.header, FEATURE_DIRECTORY))
        return error_new(
            "it is one file of a 'perf record --threads' directory; name the directory");
    VEC_EACH (stream, &recording->streams)
        vec_push(&recording->original_files,
                 (struct original_file){must_strdup(is_directory ? stream->label : FILE_PERF_DATA),
                                        blob_copy(&stream->blob)});
    TRY(index_streams(&opener, true));
    perf_metadata_add_records(&opener.metadata, &opener.extract.metadata);
    TRY(perf_metadata_finish(&opener.metadata));
    if (opener.extract.aux_bytes)
        warn(&recording->warnings, "aux-skipped",
             "%s of hardware trace (AUX) data is skipped; 'perf script --itrace' decodes it",
             format_size(opener.extract.aux_bytes).text);
    if (opener.extract.has_compressed) {
        TRY(perf_decompress(recording));
        TRY(index_streams(&opener, false));
    }
    if (perf_needs_normalizing(recording, &opener.extract)) {
        TRY(perf_normalize(recording));
        opener.metadata.swapped = false;
        TRY(index_streams(&opener, false));
    }
    struct blob copied = blob_of_buf(&opener.extract.sideband);
    perf_metadata_identify_maps(&opener.metadata,
                                add_stream(&opener, STREAM_EXTRACT, recording->name, copied));
    return NULL;
}
