/*
 * A recording that is open for reading: its metadata and its streams of records. Everything after
 * this layer works on one of these and does not care where it came from.
 */
#pragma once

#include "analyzer/input/store.h"
#include "analyzer/input/stream.h"
#include "analyzer/input/wall_time.h"
#include "analyzer/input/warnings.h"
#include "common/environment.h"
#include "common/json.h"
#include "common/map64.h"
#include "format/hotplug.h"
#include "format/manifest.h"
#include "format/metadata.h"
#include "format/object_index.h"
#include "format/tracing.h"

/* How the program that wrote a recording went about it. All false is as SPEC.md says. */
struct writer_traits {
    bool lacks_system_files;     /* it saves neither kallsyms nor the vdso */
    bool lacks_cpu_streams;      /* only a field of a sample tells its CPU */
    bool has_kernel_map_records; /* the kernel and its modules are announced as maps */
    bool has_one_ring;           /* sideband and counts of losses come with the sampled events */
    bool uses_perf_cache;        /* it hard-links objects into ~/.debug */
};

/* Which part of an input to open. A zeroed one is all of it. */
struct input_request {
    struct wall_range range;
    uint64_t first_segment; /* of a later part of a folder */
    bool is_one_of_several; /* so a range with nothing in it is only worth a warning */
};

struct recording {
    const char *name; /* as the user gave it */
    struct input_request request;
    bool has_window;
    struct span window;      /* only samples from its begin, and before its end, count */
    struct folder *folder;   /* NULL unless it was joined from the segments of one */
    json_t *excerpt;         /* as in SPEC.md, or NULL */
    VEC(struct span) breaks; /* records may be missing in each, and a new snapshot follows it */
    struct environment environment;
    VEC(int) descriptors; /* that the store and the blobs borrow */
    struct store *store;  /* NULL for a perf.data that is one file */
    struct spool spool;
    bool is_archive; /* it has a manifest */
    struct manifest manifest;
    bool is_live; /* its streams hold only the latest records */

    const char *format_name;
    struct writer_traits traits;
    VEC(struct original_file {
        char *name; /* in an archive */
        struct blob blob;
    }) original_files;       /* if it is another program's: as that wrote them */
    struct counted *counted; /* NULL, unless it has that in place of streams */
    bool has_no_times;       /* its times are only positions in the file */
    uint64_t written_wall_ns;
    struct features features;
    string_vec command_line;

    struct event_list events;
    struct record_layout *layouts; /* by event */
    struct map64 event_by_id;      /* if it is empty, every record is the first event's */

    VEC(struct stream) streams;          /* snapshot, sideband, then samples; each kind by CPU */
    VEC(struct stream) original_streams; /* of our own format, if `streams` had to be rewritten */
    struct object_index object_index;
    VEC(struct ksymbol_record)
    derived_symbols;          /* made-up kernel code that derived samples are in */
    string_vec derived_names; /* of those */
    struct tracing tracing;
    struct map64 cgroup_numbers; /* from ids into the paths below, once the sideband is loaded */
    struct intern cgroup_paths;
    VEC(struct cpu_change) cpu_changes;
    json_t *missed; /* the lines of objects/missed as an array, or NULL */

    /* From a perf.data's kernel map: a symbol and its address, and where the map ends. */
    char *kernel_anchor;
    uint64_t kernel_anchor_address, kernel_end;

    bool has_summary;
    struct summary summary;
    bool is_complete; /* it was ended properly, and nothing is missing or damaged */
    bool is_cut_copy; /* the tar or zip that holds it is cut off or damaged */
    size_t incomplete_streams;
    struct warnings warnings;
};

/* `path` is NULL for the default, or outlives the recording. Call recording_deinit() even after a
 * failure. */
MUST_CHECK struct error *recording_open(struct recording *recording, const char *path,
                                        const struct environment *environment,
                                        const struct input_request *request);
void recording_deinit(struct recording *recording);

/* Whether a record of a snapshot is from one that follows a break, and so tells of a later time. */
static inline bool recording_had_break_by(const struct recording *recording, uint64_t time_ns)
{
    return recording->breaks.count && time_ns >= recording->breaks.items[0].end;
}

/* If `features` has a wall clock. */
uint64_t recording_wall_time(const struct recording *recording, uint64_t time_ns);

/* Whether it brings its own objects, so that none of this machine's may stand in for them. */
static inline bool recording_is_sealed(const struct recording *recording)
{
    return recording->is_archive && recording->manifest.objects != OBJECTS_NONE;
}

/* The folder for temporary files, or NULL. */
static inline const char *recording_temporary_folder(const struct recording *recording)
{
    return environment_variable(&recording->environment, "TMPDIR");
}

/* perf's own event for sideband has no samples, and is not worth listing beside others. */
bool recording_lists_event(const struct recording *recording, size_t event);
/* Whether any event's samples have any of these PERF_SAMPLE_ fields. */
bool recording_has_field(const struct recording *recording, uint64_t fields);

/* The same, for only the events that the kernel made. */
bool recording_was_given_field(const struct recording *recording, uint64_t fields);

/* Whether the sideband has every map that its tasks made, and if `of_data`, not only those of code.
 */
bool recording_follows_maps(const struct recording *recording, bool of_data);

void recording_name_cgroup(struct recording *recording, const struct cgroup_record *cgroup);
/* NULL if no record names it. */
const char *recording_cgroup_path(const struct recording *recording, uint64_t id);

/* Notes that part of the recording is missing or damaged. */
#define recording_damaged(recording, ...) \
    ((recording)->is_complete = false, warn(&(recording)->warnings, __VA_ARGS__))
/* Reports what stream_verify() skipped. */
void recording_note_skipped(struct recording *recording, const struct stream *stream);

/* The index of the event that made a record, or NO_ID. */
static ALWAYS_INLINE uint32_t recording_event_of(const struct recording *recording,
                                                 struct record record)
{
    if (!recording->event_by_id.count)
        return 0;
    return map64_get(&recording->event_by_id, record_event_id(&recording->layouts[0], record));
}

/* As side_record_decode(), and it fills in the CPU from the stream. */
bool recording_decode_side(const struct recording *recording, const struct stream *stream,
                           struct record record, struct side_record *side, bool *is_malformed);

static ALWAYS_INLINE uint32_t recording_event_in(const struct recording *recording,
                                                 const struct stream *stream, struct record record)
{
    return UNLIKELY(stream->is_derived) ? stream->derived_event
                                        : recording_event_of(recording, record);
}

/* Returns the sample's event, or NO_ID if the sample makes no sense. */
static ALWAYS_INLINE uint32_t recording_decode_sample(const struct recording *recording,
                                                      const struct stream *stream,
                                                      struct record record, struct sample *sample)
{
    uint32_t event = recording_event_in(recording, stream, record);
    if (UNLIKELY(event == NO_ID || !sample_decode(&recording->layouts[event], record, sample)))
        return NO_ID;
    if (sample->origin.cpu < 0)
        sample->origin.cpu = stream->cpu;
    return event;
}

/* Reads the files of SPEC.md from `recording->store`. */
MUST_CHECK struct error *native_open(struct recording *recording);
/* Takes the next entry of a raw.index. */
bool drain_mark_take(struct cursor *cursor, struct drain_mark *mark);
/* Adds a CPU that has files from this change on. */
void features_take_change(struct features *features, const struct cpu_change *change);
/* Reads what `record -o -` wrote. */
MUST_CHECK struct error *stream_form_open(struct recording *recording, const struct blob *file);
/* A temporary file that lives as long as the recording. */
MUST_CHECK struct error *recording_add_spool(struct recording *recording, int *fd);
/* Works out `layouts` from the events. */
void recording_set_layouts(struct recording *recording, bool swapped);
/* A wall time on the clock of these features. */
uint64_t clock_time_of(const struct features *features, uint64_t wall_ns);
void recording_narrow(struct recording *recording, struct span window);
/* Narrows the window to the range of the request. */
MUST_CHECK struct error *recording_apply_range(struct recording *recording);
/* For a range that has none of `holdings`: an error or a warning, as the request says. */
MUST_CHECK struct error *recording_note_nothing(struct recording *recording, struct span wanted,
                                                const char *holdings);
