/* Event lists and recorders. */
#include "python/extension/binding.h"

/* The kernel may write as fast as we read, so one reading has to end somewhere. */
enum { MOST_RECORDS_AT_ONCE = 1 << 18 };

static void close_events(void *pointer)
{
    dotperf_events_close(pointer);
}

PyObject *open_events(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct opening opening;
    if (!opening_init(&opening, arguments))
        return NULL;
    dotperf_events *events = NULL;
    struct call call;
    call_begin(&call);
    bool is_open = call_end(
        &call, dotperf_events_open(opening.context, opening.first, opening.options, &events));
    opening_deinit(&opening);
    if (is_open)
        return handle_new(types.events, events, close_events);
    dotperf_events_close(events);
    return NULL;
}

static PyObject *events_enable(PyObject *self, PyObject *is_enabled)
{
    dotperf_events *events = handle_enter_alone((struct handle *)self);
    if (!events)
        return NULL;
    struct call call;
    call_begin_brief(&call);
    bool is_done = call_end(&call, dotperf_events_enable(events, is_enabled == Py_True));
    handle_leave((struct handle *)self);
    return is_done ? Py_BuildValue("") : NULL;
}

/* Takes over `item`, which may be NULL, and gives the list up if it fails. */
static void append(PyObject **list, PyObject *item)
{
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *events_counts(PyObject *self, PyObject *unused)
{
    (void)unused;
    dotperf_events *events = handle_enter_alone((struct handle *)self);
    if (!events)
        return NULL;
    const dotperf_count *const *counts = NULL;
    size_t count = 0;
    struct call call;
    call_begin_brief(&call);
    bool is_read = call_end(&call, dotperf_events_count(events, &counts, &count));
    PyObject *list = is_read ? PyList_New(0) : NULL;
    for (size_t i = 0; list && i < count; i++)
        append(&list, Py_BuildValue("NKKK", text_of(counts[i]->event),
                                    (unsigned long long)counts[i]->value,
                                    (unsigned long long)counts[i]->enabled_ns,
                                    (unsigned long long)counts[i]->running_ns));
    handle_leave((struct handle *)self);
    return list;
}

static PyObject *events_fileno(PyObject *self, PyObject *unused)
{
    (void)unused;
    dotperf_events *events = handle_enter((struct handle *)self);
    if (!events)
        return NULL;
    int fd = dotperf_events_fd(events);
    handle_leave((struct handle *)self);
    return PyLong_FromLong(fd);
}

/* Appends to the caller's queue, so that an exception loses nothing that was read. */
static PyObject *events_read_into(PyObject *self, PyObject *queue)
{
    PyObject *add = PyObject_GetAttrString(queue, "append");
    dotperf_events *events = add ? handle_enter_alone((struct handle *)self) : NULL;
    for (size_t i = 0; events && i < MOST_RECORDS_AT_ONCE && !PyErr_Occurred(); i++) {
        const dotperf_record *record = NULL;
        struct call call;
        call_begin_brief(&call);
        if (!call_end(&call, dotperf_events_next(events, &record)) || !record)
            break;
        Py_XDECREF(PyObject_CallFunction(add, "(N)", record_of(record)));
    }
    if (events)
        handle_leave((struct handle *)self);
    Py_XDECREF(add);
    return PyErr_Occurred() ? NULL : Py_BuildValue("");
}

static PyMethodDef events_methods[] = {
    {"enable", events_enable, METH_O, NULL},      {"counts", events_counts, METH_NOARGS, NULL},
    {"fileno", events_fileno, METH_NOARGS, NULL}, {"read_into", events_read_into, METH_O, NULL},
    {"close", handle_close, METH_NOARGS, NULL},   {0},
};

static PyType_Slot events_slots[] = {
    {Py_tp_new, refuse_new},
    {Py_tp_dealloc, handle_dealloc},
    {Py_tp_methods, events_methods},
    {Py_tp_getset, handle_properties},
    {0},
};

PyType_Spec events_spec = {"dotperf._core.Events", sizeof(struct handle), 0, Py_TPFLAGS_DEFAULT,
                           events_slots};

/* A recorder that was dropped has nobody to tell of an error. */
static void close_recorder(void *pointer)
{
    if (pointer)
        dotperf_error_free(dotperf_recorder_stop(pointer));
}

PyObject *start_recorder(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct opening opening;
    if (!opening_init(&opening, arguments))
        return NULL;
    dotperf_recorder *recorder = NULL;
    struct call call;
    call_begin(&call);
    bool is_started = call_end(
        &call, dotperf_recorder_start(opening.context, opening.first, opening.options, &recorder));
    opening_deinit(&opening);
    if (is_started)
        return handle_new(types.recorder, recorder, close_recorder);
    close_recorder(recorder);
    return NULL;
}

static PyObject *recorder_stop(PyObject *self, PyObject *unused)
{
    (void)unused;
    struct handle *handle = (struct handle *)self;
    dotperf_recorder *recorder = handle->pointer;
    if (!recorder || handle->generation != fork_generation)
        return Py_BuildValue("");
    handle->pointer = NULL;
    struct call call;
    call_begin(&call);
    return call_end(&call, dotperf_recorder_stop(recorder)) ? Py_BuildValue("") : NULL;
}

static PyMethodDef recorder_methods[] = {{"stop", recorder_stop, METH_NOARGS, NULL}, {0}};

static PyType_Slot recorder_slots[] = {
    {Py_tp_new, refuse_new},
    {Py_tp_dealloc, handle_dealloc},
    {Py_tp_methods, recorder_methods},
    {0},
};

PyType_Spec recorder_spec = {"dotperf._core.Recorder", sizeof(struct handle), 0, Py_TPFLAGS_DEFAULT,
                             recorder_slots};
