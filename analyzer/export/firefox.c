/*
 * The format keeps each table as an object of columns. The viewer upgrades old versions, and this
 * is the first in which all threads share their stacks.
 */
#include "analyzer/export/firefox.h"

#include "analyzer/export/firefox_tables.h"
#include "analyzer/export/json_text.h"

#include <inttypes.h>
#include <zlib.h>

enum { PROCESSED_VERSION = 60, GECKO_VERSION = 32, RESOURCE_IS_LIBRARY = 1 };
enum { GZIP_WINDOW_BITS = 15 + 16, DEFLATE_MEMORY_LEVEL = 8 };
#define SPILL_BYTES (256 * KIB)

struct writer {
    const struct firefox_tables *tables;
    struct destination *destination;
    struct buf text, packed;
    bool compresses;
    z_stream stream; /* the viewer reads only one gzip member, so it cannot be made in parts */
    uint64_t json_bytes;
    struct error *error;
};

static void writer_deinit(struct writer *writer)
{
    buf_deinit(&writer->text);
    buf_deinit(&writer->packed);
    if (writer->compresses)
        deflateEnd(&writer->stream);
}

static void flush(struct writer *writer, bool is_last)
{
    z_stream *stream = &writer->stream;
    stream->next_in = (Bytef *)writer->text.data;
    stream->avail_in = (uInt)writer->text.size;
    for (stream->avail_out = 0; writer->compresses && !stream->avail_out;) {
        stream->next_out = (Bytef *)buf_room(&writer->packed, SPILL_BYTES);
        stream->avail_out = SPILL_BYTES;
        deflate(stream, is_last ? Z_FINISH : Z_NO_FLUSH);
        writer->packed.size += SPILL_BYTES - stream->avail_out;
    }
    const struct buf *bytes = writer->compresses ? &writer->packed : &writer->text;
    if (!writer->error)
        writer->error = destination_write(writer->destination, bytes->data, bytes->size);
    writer->json_bytes += writer->text.size;
    writer->text.size = writer->packed.size = 0;
}

static void begin_item(struct writer *writer, size_t index)
{
    if (writer->text.size >= SPILL_BYTES)
        flush(writer, false);
    if (index)
        buf_add_char(&writer->text, ',');
}

/* Appends `,"NAME":[...]`, running the statement for each `i` below `count`. */
#define COLUMN(writer, name, count, ...)                    \
    do {                                                    \
        buf_add_string(&(writer)->text, ",\"" name "\":["); \
        for (size_t i = 0; i < (count); i++) {              \
            begin_item((writer), i);                        \
            __VA_ARGS__;                                    \
        }                                                   \
        buf_add_char(&(writer)->text, ']');                 \
    } while (0)

static void add_same(struct writer *writer, const char *name, size_t count, const char *value)
{
    buf_printf(&writer->text, ",\"%s\":[", name);
    for (size_t i = 0; i < count; i++) {
        begin_item(writer, i);
        buf_add_string(&writer->text, value);
    }
    buf_add_char(&writer->text, ']');
}

/* A column of one uint32_t member of a vector's items. */
#define ID_COLUMN(writer, name, vec, member) \
    COLUMN(writer, name, (vec)->count, add_id(&(writer)->text, (vec)->items[i].member))

static void add_id(struct buf *out, uint32_t id)
{
    if (id == NO_ID)
        buf_add_string(out, "null");
    else
        buf_add_decimal(out, id, 1, '0');
}

/* Also nanoseconds as milliseconds. */
static void add_millionths(struct buf *out, uint64_t value)
{
    buf_add_decimal(out, value / NS_PER_MS, 1, '0');
    if (value % NS_PER_MS) {
        buf_add_char(out, '.');
        buf_add_decimal(out, value % NS_PER_MS, 6, '0');
    }
}

static void add_time(struct writer *writer, const char *before, uint64_t time_ns)
{
    buf_add_string(&writer->text, before);
    add_millionths(&writer->text, time_ns - writer->tables->first_ns);
}

static void add_text(struct buf *out, const char *before, const char *text)
{
    buf_add_string(out, before);
    json_text_add_name(out, text ? text : "");
}

static void begin_table(struct buf *out, const char *name, size_t length)
{
    buf_printf(out, ",\"%s\":{\"length\":%zu", name, length);
}

static double mean_period(const struct profile *profile, uint32_t event)
{
    struct weight total = profile->tally.events.items[event];
    return total.period ? (double)total.period / (double)total.samples : 1;
}

/* The CPU time that a sample stands for, or 0 if it stands for none. */
static uint64_t cpu_time_ns(const struct event *event, uint64_t period)
{
    if (firefox_marks(event))
        return 0;
    return event_counts_time(event) ? period
           : event_is_hardware(event) && event->attr.freq
               ? NS_PER_SECOND / max_u64(event->attr.sample_freq, 1)
               : 0;
}

static void add_schema(struct writer *writer, const struct firefox_event *event)
{
    const struct intern *strings = &writer->tables->strings;
    struct buf *out = &writer->text;
    AUTO(buf_deinit) struct buf label = {0};
    add_text(out, "{\"name\":", intern_text(strings, event->name));
    buf_add_string(out, ",\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"]");
    COLUMN(writer, "fields", event->fields.count, {
        const char *name = intern_text(strings, event->fields.items[i]);
        buf_printf(&label, "%s%s={marker.data._%s}", i ? " " : "", name, name);
        add_text(out, "{\"format\":\"string\",\"label\":", name);
        buf_add_string(out, ",\"key\":");
        firefox_add_key(out, name);
        buf_add_char(out, '}');
    });
    add_text(out, ",\"chartLabel\":", buf_string(&label));
    add_text(out, ",\"tableLabel\":", buf_string(&label));
    buf_add_char(out, '}');
}

static void add_meta(struct writer *writer)
{
    static const char *const categories[FIREFOX_CATEGORIES][2] = {
        [CATEGORY_OTHER] = {"Other", "grey"},
        [CATEGORY_USER] = {"User", "yellow"},
        [CATEGORY_KERNEL] = {"Kernel", "orange"},
        [CATEGORY_GENERATED] = {"Generated code", "green"},
        [CATEGORY_BLOCKED] = {"Blocked", "blue"},
        [CATEGORY_RUNNABLE] = {"Waiting for a CPU", "red"}};
    const struct firefox_tables *tables = writer->tables;
    const struct profile *profile = tables->profile;
    const struct features *features = &tables->session->recording.features;
    struct buf *out = &writer->text;
    uint64_t interval_ns = cpu_time_ns(&profile->events.items[tables->main_event],
                                       (uint64_t)mean_period(profile, tables->main_event));
    buf_printf(out,
               "{\"meta\":{\"version\":%d,\"preprocessedProfileVersion\":%d,\"processType\":0,"
               "\"stackwalk\":1,\"importedFrom\":\"dotperf\",\"symbolicated\":true,"
               "\"symbolicationNotSupported\":true,\"usesOnlyOneStackType\":true,"
               "\"sourceCodeIsNotOnSearchfox\":true,\"sampleUnits\":{\"time\":\"ms\","
               "\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"},\"interval\":",
               GECKO_VERSION, PROCESSED_VERSION);
    add_millionths(out, interval_ns ? interval_ns : NS_PER_MS);
    buf_add_string(out, ",\"startTime\":");
    add_millionths(
        out, features->wall_ns ? features->wall_ns + tables->first_ns - features->clock_ns : 0);
    add_time(writer, ",\"profilingStartTime\":0,\"profilingEndTime\":",
             tables->last_ns + (interval_ns ? interval_ns : NS_PER_MS));
    add_text(out, ",\"product\":", features->host ? features->host : "dotperf");
    add_text(out, ",\"abi\":", features->arch);
    COLUMN(writer, "categories", FIREFOX_CATEGORIES,
           buf_printf(out, "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
                      categories[i][0], categories[i][1]));
    COLUMN(writer, "markerSchema", tables->events.count,
           add_schema(writer, &tables->events.items[i]));
    buf_add_string(out, ",\"extra\":[{\"label\":\"dotperf\"");
    COLUMN(writer, "entries", profile->warnings.count, {
        add_text(out, "{\"label\":\"Warning\",\"format\":\"string\",\"value\":",
                 profile->warnings.items[i].message);
        buf_add_char(out, '}');
    });
    buf_add_string(out, "}]}");
}

static void add_library(struct buf *out, const struct object *object)
{
    add_text(out, "{\"arch\":\"\",\"breakpadId\":\"\",\"name\":", object->name);
    add_text(out, ",\"debugName\":", object->name);
    add_text(out, ",\"path\":", object->path);
    add_text(out, ",\"debugPath\":", object->path);
    add_text(out, ",\"codeId\":", build_id_hex(&object->key.identity.build_id).text);
    buf_add_char(out, '}');
}

static void add_code(struct writer *writer)
{
    const struct firefox_tables *tables = writer->tables;
    struct buf *out = &writer->text;
    size_t count = tables->frames.count;
    begin_table(out, "frameTable", count);
    ID_COLUMN(writer, "func", &tables->frames, function);
    ID_COLUMN(writer, "line", &tables->frames, line);
    ID_COLUMN(writer, "inlineDepth", &tables->frames, inline_depth);
    ID_COLUMN(writer, "category", &tables->frames, category);
    add_same(writer, "subcategory", count, "0");
    add_same(writer, "address", count, "-1");
    add_same(writer, "nativeSymbol", count, "null");
    add_same(writer, "innerWindowID", count, "0");
    add_same(writer, "column", count, "null");
    buf_add_char(out, '}');

    begin_table(out, "funcTable", count = tables->functions.count);
    ID_COLUMN(writer, "name", &tables->functions, name);
    ID_COLUMN(writer, "resource", &tables->functions, library);
    ID_COLUMN(writer, "source", &tables->functions, source);
    ID_COLUMN(writer, "lineNumber", &tables->functions, first_line);
    add_same(writer, "columnNumber", count, "null");
    add_same(writer, "isJS", count, "false");
    add_same(writer, "relevantForJS", count, "false");
    buf_add_char(out, '}');
}

static void add_shared(struct writer *writer)
{
    const struct firefox_tables *tables = writer->tables;
    const struct object *objects = tables->profile->objects.items;
    struct buf *out = &writer->text;
    size_t libraries = tables->libraries.count, strings = intern_count(&tables->strings);
    COLUMN(writer, "libs", libraries, add_library(out, &objects[tables->libraries.items[i]]));
    buf_add_string(out, ",\"shared\":{\"nativeSymbols\":{\"length\":0,\"libIndex\":[],"
                        "\"address\":[],\"name\":[],\"functionSize\":[]}");
    /* The libraries' names follow the other strings. */
    COLUMN(writer, "stringArray", strings + libraries,
           json_text_add_name(out, i < strings
                                       ? intern_text(&tables->strings, (uint32_t)i)
                                       : objects[tables->libraries.items[i - strings]].name));
    begin_table(out, "resourceTable", libraries);
    COLUMN(writer, "lib", libraries, add_id(out, (uint32_t)i));
    COLUMN(writer, "name", libraries, add_id(out, (uint32_t)(strings + i)));
    COLUMN(writer, "type", libraries, add_id(out, RESOURCE_IS_LIBRARY));
    add_same(writer, "host", libraries, "null");
    buf_add_char(out, '}');

    begin_table(out, "sources", tables->sources.count);
    COLUMN(writer, "filename", tables->sources.count, add_id(out, tables->sources.items[i]));
    add_same(writer, "uuid", tables->sources.count, "null");
    buf_add_char(out, '}');

    add_code(writer);
    begin_table(out, "stackTable", tables->stacks.count);
    ID_COLUMN(writer, "prefix", &tables->stacks, prefix);
    ID_COLUMN(writer, "frame", &tables->stacks, frame);
    buf_add_string(out, "}}");
}

/* A sample of the mean period weighs 1, so that shares are those of a report. */
static void add_samples(struct writer *writer, const struct firefox_track *track)
{
    const struct profile *profile = writer->tables->profile;
    const struct event *event = &profile->events.items[track->event];
    const struct firefox_sample *samples = track->samples.items;
    struct buf *out = &writer->text;
    size_t count = track->samples.count;
    bool is_interval = event_is_interval(event);
    double scale = is_interval ? 1 : (double)NS_PER_MS / mean_period(profile, track->event);
    begin_table(out, "samples", count);
    buf_printf(out, ",\"weightType\":\"%s\"", is_interval ? "tracing-ms" : "samples");
    ID_COLUMN(writer, "stack", &track->samples, stack);
    COLUMN(writer, "time", count, add_time(writer, "", samples[i].time_ns));
    COLUMN(writer, "weight", count,
           add_millionths(out, is_interval ? samples[i].period
                                           : (uint64_t)((double)samples[i].period * scale + 0.5)));
    if (cpu_time_ns(event, 1)) /* without it, a thread is drawn as busy between its samples */
        COLUMN(writer, "threadCPUDelta", count,
               buf_add_decimal(out, cpu_time_ns(event, samples[i].period), 1, '0'));
    buf_add_char(out, '}');
}

static void add_marker_data(struct writer *writer, const struct firefox_marker *marker)
{
    struct buf *out = &writer->text;
    add_text(out, "{\"type\":", writer->tables->profile->events.items[marker->event].name);
    buf_add_string(out, intern_text(&writer->tables->field_texts, marker->fields));
    buf_add_string(out, ",\"cause\":{\"stack\":");
    add_id(out, marker->stack);
    buf_add_string(out, "}}");
}

static void add_markers(struct writer *writer, const struct firefox_track *track)
{
    const struct event *events = writer->tables->profile->events.items;
    const struct firefox_marker *markers = track->markers.items;
    struct buf *out = &writer->text;
    size_t count = track->markers.count;
    begin_table(out, "markers", count);
    COLUMN(writer, "name", count, add_id(out, writer->tables->events.items[markers[i].event].name));
    ID_COLUMN(writer, "category", &track->markers, category);
    /* 0 is an instant, and 1 an interval. */
    COLUMN(writer, "phase", count, add_id(out, event_is_interval(&events[markers[i].event])));
    COLUMN(writer, "startTime", count, add_time(writer, "", markers[i].time_ns));
    COLUMN(writer, "endTime", count,
           add_time(writer, "", markers[i].time_ns + markers[i].duration_ns));
    COLUMN(writer, "data", count, add_marker_data(writer, &markers[i]));
    buf_add_char(out, '}');
}

static const char *name_or(const struct machine *machine, uint32_t name, const char *fallback)
{
    return name == NO_ID ? fallback : intern_text(&machine->names, name);
}

/* The viewer needs distinct tids, so a number that is taken gets a suffix. */
static void add_track(struct writer *writer, size_t number, struct map64 *tids)
{
    const struct firefox_tables *tables = writer->tables;
    const struct firefox_track *track = &tables->tracks.items[number];
    const struct machine *machine = &tables->session->machine;
    struct buf *out = &writer->text;
    bool is_main_event = track->event == tables->main_event;
    const char *comm = name_or(machine, track->comm, "[unknown]");
    AUTO(buf_deinit) struct buf name = {0};
    buf_add_string(&name, comm);
    if (track->cpu >= 0)
        buf_printf(&name, "/%" PRId32, track->cpu);
    if (!is_main_event)
        buf_printf(&name, " (%s)", tables->profile->events.items[track->event].name);
    add_text(out, "{\"name\":", buf_string(&name));
    add_text(
        out, ",\"processName\":",
        name_or(machine, machine_view(machine, track->pid, track->pid, track->last_ns).name, comm));
    size_t known = tids->count;
    bool is_first = is_main_event && map64_number(tids, (uint32_t)track->tid) == known;
    buf_printf(out, ",\"pid\":\"%" PRId32 "\",\"tid\":\"%" PRId32, track->pid, track->tid);
    if (!is_first)
        buf_printf(out, ".%zu", number);
    buf_printf(out,
               "\",\"isMainThread\":%s,\"processType\":\"default\",\"pausedRanges\":[],"
               "\"processStartupTime\":0,\"processShutdownTime\":null",
               is_first && track->pid == track->tid ? "true" : "false");
    add_time(writer, ",\"registerTime\":", track->first_ns);
    add_time(writer, ",\"unregisterTime\":", track->last_ns);
    add_samples(writer, track);
    add_markers(writer, track);
    buf_add_char(out, '}');
}

struct error *firefox_export(const struct session *session, const struct profile *profile,
                             bool compresses, struct destination *destination, uint64_t *json_bytes)
{
    AUTO(firefox_tables_deinit) struct firefox_tables tables = {0};
    TRY(firefox_tables_build(&tables, session, profile));
    if (!tables.tracks.count)
        return error_new("there is no sample, and the Firefox Profiler opens no empty profile; "
                         "loosen the filters, or record for longer");
    AUTO(writer_deinit)
    struct writer writer = {
        .tables = &tables, .destination = destination, .compresses = compresses};
    if (compresses && deflateInit2(&writer.stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                                   DEFLATE_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    AUTO(map64_deinit) struct map64 tids = {0};
    add_meta(&writer);
    add_shared(&writer);
    COLUMN(&writer, "threads", tables.tracks.count, add_track(&writer, i, &tids));
    buf_add_string(&writer.text, "}\n");
    flush(&writer, true);
    *json_bytes = writer.json_bytes;
    return writer.error;
}
