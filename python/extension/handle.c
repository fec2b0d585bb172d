/* The GIL guards a handle's fields, so that entering one costs a sample next to nothing. */
#include "python/extension/binding.h"

#include <pthread.h>
#include <unistd.h>

enum { WAIT_MICROSECONDS = 500 };

unsigned fork_generation;
const char INHERITED_MESSAGE[] =
    "this was opened before the process forked; open it again in the child";
static const char NESTED_MESSAGE[] =
    "a handler cannot read while the reading that it interrupted is under way";

PyObject *handle_new(PyTypeObject *type, void *pointer, void (*close)(void *pointer))
{
    struct handle *handle = (struct handle *)PyType_GenericAlloc(type, 0);
    if (!handle) {
        close(pointer);
        return NULL;
    }
    handle->pointer = pointer;
    handle->close = close;
    handle->generation = fork_generation;
    return &handle->base;
}

static bool is_usable(const struct handle *handle)
{
    if (handle->is_closed)
        PyErr_SetString(PyExc_ValueError, "this has been closed; use it inside its 'with' block");
    else if (handle->generation != fork_generation)
        PyErr_SetString(PyExc_RuntimeError, INHERITED_MESSAGE);
    /* The interrupted call may hold the lock of a recording. */
    else if (call_is_under_way() && Py_TYPE((PyObject *)handle) != types.events)
        PyErr_SetString(PyExc_RuntimeError, NESTED_MESSAGE);
    else
        return true;
    return false;
}

void *handle_enter(struct handle *handle)
{
    if (!is_usable(handle))
        return NULL;
    handle->users++;
    handle->last_user = pthread_self();
    return handle->pointer;
}

void *handle_enter_alone(struct handle *handle)
{
    while (handle->users) {
        if (!is_usable(handle))
            return NULL;
        if (handle->last_user == pthread_self()) {
            PyErr_SetString(PyExc_RuntimeError, NESTED_MESSAGE);
            return NULL;
        }
        PyThreadState *thread = PyEval_SaveThread();
        usleep(WAIT_MICROSECONDS);
        PyEval_RestoreThread(thread);
        if (PyErr_CheckSignals() < 0)
            return NULL;
    }
    return handle_enter(handle);
}

/* What a child inherited is the parent's to close: its threads and locks did not come along. */
static void close_if_unused(struct handle *handle)
{
    void *pointer = handle->pointer;
    if (handle->users || !pointer || handle->generation != fork_generation)
        return;
    handle->pointer = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    handle->close(pointer);
    PyEval_RestoreThread(thread);
}

void handle_leave(struct handle *handle)
{
    handle->users--;
    if (handle->is_closed)
        close_if_unused(handle);
}

PyObject *handle_close(PyObject *self, PyObject *unused)
{
    (void)unused;
    struct handle *handle = (struct handle *)self;
    handle->is_closed = true;
    close_if_unused(handle);
    return Py_BuildValue("");
}

void handle_dealloc(PyObject *self)
{
    close_if_unused((struct handle *)self);
    free_object(self);
}

static PyObject *get_closed(PyObject *self, void *unused)
{
    (void)unused;
    return PyBool_FromLong(((struct handle *)self)->is_closed);
}

static PyObject *get_inherited(PyObject *self, void *unused)
{
    (void)unused;
    return PyBool_FromLong(((struct handle *)self)->generation != fork_generation);
}

PyGetSetDef handle_properties[] = {
    {.name = "closed", .get = get_closed},
    {.name = "inherited", .get = get_inherited},
    {0},
};
