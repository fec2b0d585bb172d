/*
 * dotperf._core: dotperf.h as Python objects, through the stable ABI. What is not on a hot path is
 * left to the package's Python files. Every function here needs the GIL unless it says otherwise.
 */
#pragma once

#define Py_LIMITED_API 0x03090000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#include "analyzer/library/dotperf.h"

/* Filled in when the module is imported. */
struct types {
    PyTypeObject *recording, *cursor, *sample, *frame, *events, *record, *recorder;
};
extern struct types types;
extern PyType_Spec recording_spec, cursor_spec, sample_spec, frame_spec, events_spec, recorder_spec;
extern PyStructSequence_Desc record_description;

/* The tp_new of the types that only we make. */
PyObject *refuse_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords);
/* The end of every tp_dealloc. */
void free_object(PyObject *self);

/* Calls into the library. The callbacks find theirs through the thread that they run on. */

struct call {
    struct call *outer;    /* a signal's handler may make a call within a call */
    PyThreadState *thread; /* NULL while it has the GIL */
    PyObject *warnings;    /* a list of (code, message), or NULL */
    bool has_raised;
};

/* Releases the GIL. */
void call_begin(struct call *call);
/* Keeps it, for a call that returns at once. */
void call_begin_brief(struct call *call);
/* Whether this thread is inside one, and so is running the handler of a signal. */
bool call_is_under_way(void);
/* Takes the GIL back, issues the warnings, and raises and frees `error`. False if anything raised.
 */
bool call_end(struct call *call, dotperf_error *error);

/* What every function that opens something takes: (first, options, variables), all in bytes. */
struct opening {
    const char *first; /* NULL for None */
    const char **options;
    dotperf_context *context;
};

bool opening_init(struct opening *opening, PyObject *arguments);
void opening_deinit(struct opening *opening);
/* A tuple of bytes as a list that ends with NULL, which borrows from it. The caller frees it. */
const char **string_list(PyObject *tuple);

/* Handles: one of the library's, kept safe from closing, other threads and forks. */

struct handle {
    PyObject base;
    void *pointer;
    void (*close)(void *pointer);
    unsigned users;          /* calls that are under way */
    unsigned long last_user; /* a thread */
    unsigned generation;     /* `fork_generation` when it was opened */
    bool is_closed;          /* the last of the users does it */
};

/* How many forks lie between this process and the one that imported us. It needs no GIL. */
extern unsigned fork_generation;
extern const char INHERITED_MESSAGE[];

/* Takes over `pointer`, and closes it if it fails. */
PyObject *handle_new(PyTypeObject *type, void *pointer, void (*close)(void *pointer));
/* The library's handle until handle_leave(), or NULL with an exception. */
void *handle_enter(struct handle *handle);
/* The same for a call that is [exclusive]: it waits for the others. */
void *handle_enter_alone(struct handle *handle);
void handle_leave(struct handle *handle);
PyObject *handle_close(PyObject *self, PyObject *unused);
void handle_dealloc(PyObject *self);
extern PyGetSetDef handle_properties[];

/* Values */

/* Bytes that are not UTF-8 become \xNN, as in the command line's JSON. NULL gives None. */
PyObject *text_of(const char *bytes);
/* A new dict. */
PyObject *fields_of(const dotperf_record *record);
PyObject *frame_of(const dotperf_frame *frame);
PyObject *record_of(const dotperf_record *record);

/* An object for each address that the library has given. A zeroed one is empty. */
struct cache {
    struct cache_slot {
        const void *key;
        PyObject *value;
    } * slots;
    size_t capacity, count;
};

/* A new reference to what `make` made of `key`, now or earlier. */
PyObject *cache_get(struct cache *cache, const void *key, PyObject *(*make)(const void *key));
void cache_deinit(struct cache *cache);

/* Opening */

PyObject *open_recording(PyObject *module, PyObject *arguments);
PyObject *open_events(PyObject *module, PyObject *arguments);
PyObject *start_recorder(PyObject *module, PyObject *arguments);
/* Both take a recording's handle. */
PyObject *open_cursor(PyObject *recording, PyObject *unused);
PyObject *open_stream(PyObject *recording, const char *argument,
                      dotperf_error *(*open_table)(dotperf_recording *, const char *argument,
                                                   struct ArrowArrayStream *));
