/*
 * A table as a capsule for __arrow_c_stream__. The library's stream is wrapped in one that lets go
 * of the GIL, listens for signals and refuses to work after a fork. Its consumer may call it on any
 * thread, with or without the GIL.
 */
#include "python/extension/binding.h"

#include "analyzer/export/arrow_abi.h"

#include <errno.h>

static const char CAPSULE_NAME[] = "arrow_array_stream";

struct wrapper {
    struct ArrowArrayStream inner;
    unsigned generation;
    const char *error; /* if the failure is not the inner stream's */
};

static int raise_again(void *exception)
{
    PyErr_SetObject((PyObject *)Py_TYPE((PyObject *)exception), exception);
    Py_DECREF((PyObject *)exception);
    return -1;
}

/* An exception cannot pass through the consumer, so it is raised when Python code next runs. */
static void postpone_exception(void)
{
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (Py_AddPendingCall(raise_again, exception) < 0)
        Py_DECREF(exception);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
}

static int next_on_python_thread(struct wrapper *wrapper, struct ArrowArray *batch)
{
    PyGILState_STATE state = PyGILState_Ensure();
    int status = EINTR;
    if (PyErr_CheckSignals() == 0) {
        struct call call;
        call_begin(&call);
        status = wrapper->inner.get_next(&wrapper->inner, batch);
        call_end(&call, NULL);
    }
    if (PyErr_Occurred()) {
        if (status == 0 && batch->release)
            batch->release(batch);
        postpone_exception();
        wrapper->error = "reading the table was interrupted";
        status = EINTR;
    }
    PyGILState_Release(state);
    return status;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch)
{
    struct wrapper *wrapper = stream->private_data;
    if (wrapper->generation != fork_generation)
        wrapper->error = INHERITED_MESSAGE;
    if (wrapper->error)
        return EINVAL;
    /* A thread of the consumer's own must not wait for the GIL, whose holder may wait for it. */
    if (!PyGILState_GetThisThreadState())
        return wrapper->inner.get_next(&wrapper->inner, batch);
    return next_on_python_thread(wrapper, batch);
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    struct wrapper *wrapper = stream->private_data;
    return wrapper->inner.get_schema(&wrapper->inner, schema);
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    struct wrapper *wrapper = stream->private_data;
    return wrapper->error ? wrapper->error : wrapper->inner.get_last_error(&wrapper->inner);
}

static void release(struct ArrowArrayStream *stream)
{
    struct wrapper *wrapper = stream->private_data;
    if (wrapper->inner.release && wrapper->generation == fork_generation)
        wrapper->inner.release(&wrapper->inner);
    free(wrapper);
    stream->release = NULL;
}

/* A consumer that takes the stream over leaves no `release` behind. */
static void destroy_capsule(PyObject *capsule)
{
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (stream->release)
        stream->release(stream);
    free(stream);
}

PyObject *open_stream(PyObject *recording, const char *argument,
                      dotperf_error *(*open_table)(dotperf_recording *, const char *argument,
                                                   struct ArrowArrayStream *))
{
    struct ArrowArrayStream *stream = malloc(sizeof(*stream));
    struct wrapper *wrapper = calloc(1, sizeof(*wrapper));
    PyObject *capsule =
        stream && wrapper ? PyCapsule_New(stream, CAPSULE_NAME, destroy_capsule) : PyErr_NoMemory();
    if (!stream || !wrapper || !capsule) {
        free(stream);
        free(wrapper);
        return NULL;
    }
    wrapper->generation = fork_generation;
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, wrapper};
    dotperf_recording *source = handle_enter((struct handle *)recording);
    bool is_open = false;
    if (source) {
        struct call call;
        call_begin(&call);
        is_open = call_end(&call, open_table(source, argument, &wrapper->inner));
        handle_leave((struct handle *)recording);
    }
    if (!is_open)
        Py_CLEAR(capsule);
    return capsule;
}
