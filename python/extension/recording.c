#include "python/extension/binding.h"

static void close_recording(void *pointer)
{
    dotperf_close(pointer);
}

PyObject *open_recording(PyObject *module, PyObject *arguments)
{
    (void)module;
    struct opening opening;
    if (!opening_init(&opening, arguments))
        return NULL;
    dotperf_recording *recording = NULL;
    struct call call;
    call_begin(&call);
    bool is_open =
        call_end(&call, dotperf_open(opening.context, opening.first, opening.options, &recording));
    opening_deinit(&opening);
    if (is_open)
        return handle_new(types.recording, recording, close_recording);
    dotperf_close(recording);
    return NULL;
}

static PyObject *recording_info(PyObject *self, PyObject *unused)
{
    (void)unused;
    dotperf_recording *recording = handle_enter((struct handle *)self);
    if (!recording)
        return NULL;
    char *json = NULL;
    struct call call;
    call_begin(&call);
    PyObject *text = call_end(&call, dotperf_info(recording, &json)) ? text_of(json) : NULL;
    free(json);
    handle_leave((struct handle *)self);
    return text;
}

static dotperf_error *report_json(dotperf_recording *recording, const char *const *options,
                                  char **json)
{
    dotperf_rows *rows = NULL;
    dotperf_error *error = dotperf_rows_open(recording, options, &rows);
    if (!error)
        *json = dotperf_rows_json(rows);
    dotperf_rows_close(rows);
    return error;
}

static PyObject *recording_report(PyObject *self, PyObject *option_tuple)
{
    const char **options = string_list(option_tuple);
    dotperf_recording *recording = options ? handle_enter((struct handle *)self) : NULL;
    PyObject *text = NULL;
    if (recording) {
        char *json = NULL;
        struct call call;
        call_begin(&call);
        if (call_end(&call, report_json(recording, options, &json)))
            text = text_of(json);
        free(json);
        handle_leave((struct handle *)self);
    }
    free(options);
    return text;
}

static dotperf_error *open_samples(dotperf_recording *recording, const char *option,
                                   struct ArrowArrayStream *stream)
{
    return dotperf_samples_table(recording, (const char *const[]){option, NULL}, stream);
}

static PyObject *recording_samples_table(PyObject *self, PyObject *has_views)
{
    return open_stream(self, has_views == Py_True ? "string-views" : NULL, open_samples);
}

static dotperf_error *open_stacks(dotperf_recording *recording, const char *unused,
                                  struct ArrowArrayStream *stream)
{
    (void)unused;
    return dotperf_stacks_table(recording, stream);
}

static PyObject *recording_stacks_table(PyObject *self, PyObject *unused)
{
    (void)unused;
    return open_stream(self, NULL, open_stacks);
}

static PyObject *recording_sums_table(PyObject *self, PyObject *arguments)
{
    const char *name;
    return PyArg_ParseTuple(arguments, "s", &name) ? open_stream(self, name, dotperf_sums_table)
                                                   : NULL;
}

static PyObject *recording_check(PyObject *self, PyObject *unused)
{
    (void)unused;
    if (!handle_enter((struct handle *)self))
        return NULL;
    handle_leave((struct handle *)self);
    return Py_BuildValue("");
}

static PyMethodDef methods[] = {
    {"info", recording_info, METH_NOARGS, NULL},
    {"report", recording_report, METH_O, NULL},
    {"cursor", open_cursor, METH_NOARGS, NULL},
    {"samples_table", recording_samples_table, METH_O, NULL},
    {"stacks_table", recording_stacks_table, METH_NOARGS, NULL},
    {"sums_table", recording_sums_table, METH_VARARGS, NULL},
    {"check", recording_check, METH_NOARGS, NULL},
    {"close", handle_close, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, refuse_new},
    {Py_tp_dealloc, handle_dealloc},
    {Py_tp_methods, methods},
    {Py_tp_getset, handle_properties},
    {0},
};

PyType_Spec recording_spec = {"dotperf._core.Recording", sizeof(struct handle), 0,
                              Py_TPFLAGS_DEFAULT, slots};
