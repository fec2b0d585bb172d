/*
 * libdotperf: reading profiles, and counting and sampling events, from C. Build with
 * `pkg-config --cflags --libs dotperf`. This prints every sample of a recording:
 *
 *     dotperf_recording *recording = NULL;
 *     dotperf_cursor *cursor = NULL;
 *     const dotperf_record *sample = NULL;
 *     const char *const options[] = {"comms=nginx", NULL};
 *     dotperf_error *error = dotperf_open(NULL, ".perf", options, &recording);
 *     if (!error)
 *         error = dotperf_cursor_open(recording, NULL, &cursor);
 *     while (!error && !(error = dotperf_cursor_next(cursor, &sample)) && sample)
 *         printf("%" PRIu64 " %s\n", sample->time_ns, sample->symbol);
 *     if (error)
 *         fprintf(stderr, "%s\n", dotperf_error_message(error));
 *     dotperf_error_free(error);
 *     dotperf_cursor_close(cursor);
 *     dotperf_close(recording);
 *
 * Errors. A function that can fail returns an error, which the caller frees, or NULL. After an
 * error its results are NULL. Every function that frees or closes takes NULL.
 *
 * Options are lists of strings that end with NULL; NULL is the empty list. Each is a long option of
 * the command line without its dashes: "pid=12,13", "no-inline". They are copied.
 *
 * Structs are made only by the library, and later releases may add fields at their ends, so never
 * copy one or take its size. Enums may gain values. Names are the bytes that were recorded: they
 * need not be UTF-8, and may hold control characters.
 *
 * The host's process. The library prints nothing, reads no environment variable, and leaves signals
 * alone. It starts threads for the length of a call, and none remains afterwards unless the
 * function says so. If malloc() fails, it calls abort().
 *
 * Threads. Each function says which of these holds. No handle may be closed while a call is using
 * it. [any]        Any number of threads may call it at once, also with the same handle.
 *   [exclusive]  No other call may use that handle meanwhile. Different handles are independent.
 * After fork(), the child may not use or close the handles that it inherited, and may open its own.
 */
#ifndef DOTPERF_H
#define DOTPERF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* The release, such as "0.1.0". [any] */
const char *dotperf_version(void);

/* Errors */

typedef struct dotperf_error dotperf_error;

typedef enum dotperf_code {
    DOTPERF_FAILED = 1,   /* none of the others */
    DOTPERF_BAD_ARGUMENT, /* an option or an event's name is wrong */
    DOTPERF_NOT_FOUND,    /* there is no such file or process */
    DOTPERF_FORBIDDEN,    /* this user may not */
    DOTPERF_BAD_INPUT,    /* a file is no recording, or too damaged to read */
    DOTPERF_UNSUPPORTED,  /* this machine cannot */
    DOTPERF_CANCELLED,    /* the progress callback said so */
} dotperf_code;

/* [any] */
dotperf_code dotperf_error_code(const dotperf_error *error);
/* The cause and then the fix, in the words of the command line. It lives as long as the error.
 * [any]
 */
const char *dotperf_error_message(const dotperf_error *error);
/* [exclusive] */
void dotperf_error_free(dotperf_error *error);

/*
 * Contexts: what the library gets from its host. Whatever is opened takes a copy of one. NULL is a
 * context with no variables and no callbacks.
 */

typedef struct dotperf_context dotperf_context;

/*
 * Called many times a second during long work, on the thread that made the call. `label` says what
 * is being done, or is NULL. If it returns false, and goes on doing so, the call soon fails with
 * DOTPERF_CANCELLED, and may be made again. It must not call the library.
 */
typedef bool dotperf_progress_function(void *user, const char *label, double fraction);
/*
 * Gets each warning: a reason to trust a result less, with the stable `code` that the manual lists.
 * It is called on the thread that made the call, and must not call the library.
 */
typedef void dotperf_warning_function(void *user, const char *code, const char *message);

/*
 * `variables` is a list like `environ`, or NULL, and is copied. Pass `environ` to have TMPDIR,
 * DEBUGINFOD_URLS and perf's cache used as the command line uses them. Either callback may be NULL.
 * [any]
 */
dotperf_context *dotperf_context_create(char *const *variables, dotperf_progress_function *progress,
                                        dotperf_warning_function *warning, void *user);
/* [exclusive] */
void dotperf_context_free(dotperf_context *context);

/* Records: what a cursor reads from a recording, and an event list from the kernel. */

typedef enum dotperf_field_type {
    DOTPERF_SIGNED = 1,     /* `number`, as an int64_t */
    DOTPERF_UNSIGNED,       /* `number` */
    DOTPERF_TEXT,           /* `count` characters at `data`, which need not end in a NUL */
    DOTPERF_BYTES,          /* `count` bytes at `data` */
    DOTPERF_SIGNED_ARRAY,   /* `count` of int64_t at `data` */
    DOTPERF_UNSIGNED_ARRAY, /* `count` of uint64_t at `data` */
} dotperf_field_type;

/* One field of a tracepoint's payload. */
typedef struct dotperf_field {
    const char *name;
    dotperf_field_type type;
    uint64_t number;
    const void *data;
    size_t count;
} dotperf_field;

typedef enum dotperf_record_type {
    DOTPERF_SAMPLE = 1,
    DOTPERF_FORK,
    DOTPERF_COMM, /* a thread was renamed, or its process began another program */
    DOTPERF_EXIT,
    DOTPERF_MMAP,
    DOTPERF_LOST,
} dotperf_record_type;

/*
 * It is valid until the next call that reads from the same handle. What does not apply to its type
 * is 0 or NULL, and an id that was not recorded is -1. From a cursor, `comm`, `event`, `symbol`,
 * `dso` and the names of fields last until the cursor is closed, except for the `comm` of a
 * DOTPERF_COMM.
 */
typedef struct dotperf_record {
    dotperf_record_type type;
    int32_t pid, tid, cpu; /* of a fork, the new thread's ids */
    uint64_t time_ns;
    const char *comm; /* the thread's name; from an event list, only in a DOTPERF_COMM */

    /* DOTPERF_SAMPLE */
    const char *event;
    uint64_t period; /* how much of the event it stands for */
    uint64_t ip;
    const char *symbol,
        *dso;          /* only from a cursor: the function that has the symbol, and its file */
    uint32_t stack_id; /* only from a cursor */
    uint32_t field_count;
    const dotperf_field *const *fields;

    int32_t parent_pid, parent_tid; /* DOTPERF_FORK, DOTPERF_EXIT */
    uint64_t address;               /* DOTPERF_MMAP: its start; a sample: its data address */
    uint64_t length, file_offset;   /* DOTPERF_MMAP */
    const char *path;               /* DOTPERF_MMAP */
    uint64_t lost;                  /* DOTPERF_LOST: how many records */
} dotperf_record;

/* Recordings */

typedef struct dotperf_recording dotperf_recording;

/*
 * Opens a directory, archive, stream or perf.data; NULL is .perf, or else perf.data. The options
 * hold for all that is read from it. The filters are pid, tid, comms, dsos, symbols, cpu, time,
 * since, until, event, focus, ignore, hide and show. A wall time without a zone is in the C
 * library's local time. The search paths are symfs, debug-dir and kallsyms. The
 * others are jobs, inline, no-inline and full-source-path. [any]
 */
dotperf_error *dotperf_open(const dotperf_context *context, const char *path,
                            const char *const *options, dotperf_recording **recording);
/* Its rows, cursors and streams stay usable, and the last of them frees it. [exclusive] */
void dotperf_close(dotperf_recording *recording);

/* What `dotperf info --json` prints, for the caller to free(). [any] */
dotperf_error *dotperf_info(dotperf_recording *recording, char **json);

/* Rows: samples added up by keys, as `dotperf report` does. */

typedef struct dotperf_rows dotperf_rows;

typedef struct dotperf_row {
    const char *event;
    size_t key_count;
    const char *const *keys; /* as text, in the order of "sort" */
    uint64_t samples, period;
    uint64_t children_samples, children_period; /* these include the row's own */
} dotperf_row;

/* The options are sort, weight, time-quantum, children, no-children, call-graph and percent-limit.
 * [any] */
dotperf_error *dotperf_rows_open(dotperf_recording *recording, const char *const *options,
                                 dotperf_rows **rows);
/*
 * The next row, by event and then heaviest first, or NULL at the end. It is valid until the next
 * call. [exclusive]
 */
const dotperf_row *dotperf_rows_next(dotperf_rows *rows);
/* What `dotperf report --json` prints, for the caller to free(). [any] */
char *dotperf_rows_json(const dotperf_rows *rows);
/* [exclusive] */
void dotperf_rows_close(dotperf_rows *rows);

/*
 * Cursors: every sample that passes the filters, in time order. Stacks are numbered from 0. A
 * number means the same stack in every cursor and table of a recording that was opened with the
 * same filters.
 */

typedef struct dotperf_cursor dotperf_cursor;

/* One function of a stack. It lasts until the cursor is closed, and equal frames have one address.
 */
typedef struct dotperf_frame {
    const char *symbol, *dso;
    const char *file; /* NULL if it is not known */
    uint32_t line;
    bool is_inlined; /* into the next frame */
    bool is_kernel;
} dotperf_frame;

/* With the option side-records, it also gives the records that are not samples. [any] */
dotperf_error *dotperf_cursor_open(dotperf_recording *recording, const char *const *options,
                                   dotperf_cursor **cursor);
/* Gives NULL at the end. Most calls return at once; now and then one reads ahead. [exclusive] */
dotperf_error *dotperf_cursor_next(dotperf_cursor *cursor, const dotperf_record **record);
/* Whether the next dotperf_cursor_next() will return at once, with no callback. [exclusive] */
bool dotperf_cursor_is_ready(const dotperf_cursor *cursor);
/* [any] */
uint32_t dotperf_cursor_stack_count(const dotperf_cursor *cursor);
/*
 * The frames of a stack, innermost first; the list is valid until the next call of this function.
 * The first call reads the debug information, and so may take long. [exclusive]
 */
dotperf_error *dotperf_cursor_stack(dotperf_cursor *cursor, uint32_t stack_id,
                                    const dotperf_frame *const **frames, size_t *depth);
/* [exclusive] */
void dotperf_cursor_close(dotperf_cursor *cursor);

/*
 * Tables, through the Arrow C stream interface, in batches of bounded size. The caller releases the
 * stream, which is [exclusive], and each batch; a batch may outlive everything else.
 */

struct ArrowArrayStream;

/*
 * In time order: time_ns, pid, tid, cpu, comm, event, period, symbol, dso and stack_id. With the
 * option string-views, names are of Arrow's type Utf8View, which is quicker to make, and which some
 * readers cannot filter. In both tables, a byte that is not UTF-8 is written as \xNN. [any]
 */
dotperf_error *dotperf_samples_table(dotperf_recording *recording, const char *const *options,
                                     struct ArrowArrayStream *stream);
/* stack_id, and the lists symbols, dsos, files and lines, each innermost first. [any] */
dotperf_error *dotperf_stacks_table(dotperf_recording *recording, struct ArrowArrayStream *stream);
/*
 * The samples added up, in one batch. `name` is "functions", "stacks" or "samples", for those
 * tables of a fleet's store without load_id, and with 32-bit numbers for booleans; or "summary",
 * for one row of start_ns (0 without wall times), fingerprint (a hash of the samples' totals and
 * times) and info. Warnings are only in that. The recording is read once for all four. [any]
 */
dotperf_error *dotperf_sums_table(dotperf_recording *recording, const char *name,
                                  struct ArrowArrayStream *stream);

/* Event lists: counting, and reading the kernel's rings. */

typedef struct dotperf_events dotperf_events;

typedef struct dotperf_count {
    const char *event;
    uint64_t value;                  /* scaled up if it ran for only part of the time */
    uint64_t enabled_ns, running_ns; /* summed over threads and CPUs */
} dotperf_count;

/*
 * Opens events that are named as for `dotperf record -e`, disabled. [any]
 *
 * The options pid, tid, cpu, all-cpus and no-inherit say what is watched. The default is all the
 * threads of this process, and the threads and processes that they start.
 *
 * Unless one of the following is given, the events only count. Samples are asked for by count (one
 * for so many events), freq, filter or mmap-pages. The option tasks gives forks, names and exits,
 * and maps gives new mappings of code, both for whole processes. With only those two, a tracepoint
 * or breakpoint gives a sample for each hit, and other events go on counting.
 */
dotperf_error *dotperf_events_open(const dotperf_context *context, const char *names,
                                   const char *const *options, dotperf_events **events);
/* [exclusive] */
dotperf_error *dotperf_events_enable(dotperf_events *events, bool is_enabled);
/* Each event's total so far. The list is valid until the next call of this function. [exclusive] */
dotperf_error *dotperf_events_count(dotperf_events *events, const dotperf_count *const **counts,
                                    size_t *count);
/*
 * For poll(): it becomes readable when there may be new records, so read them all before waiting
 * again. It is -1 if the events only count. [any]
 */
int dotperf_events_fd(const dotperf_events *events);
/*
 * Gives the next record, or NULL if there is none now; it never waits. Records that were waiting
 * together come in time order. [exclusive]
 */
dotperf_error *dotperf_events_next(dotperf_events *events, const dotperf_record **record);
/* [exclusive] */
void dotperf_events_close(dotperf_events *events);

/* Recorders: `dotperf record` inside this process. */

typedef struct dotperf_recorder dotperf_recorder;

/*
 * Starts recording into the directory `path`, and returns once samples are being taken. The options
 * are those of `dotperf record` that need no command; the default target is this process. Its
 * threads run until it is stopped; they block every signal, and it does not sample them. Warnings
 * come during this call and the stop. [any]
 */
dotperf_error *dotperf_recorder_start(const dotperf_context *context, const char *path,
                                      const char *const *options, dotperf_recorder **recorder);
/* Completes the recording, and frees the recorder, also if it fails. [exclusive] */
dotperf_error *dotperf_recorder_stop(dotperf_recorder *recorder);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
