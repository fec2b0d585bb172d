/* The GIL, signals, warnings and errors around a call into the library. */
#include "python/extension/binding.h"

#include <time.h>

static _Thread_local struct call *current;
/* When to look for signals again. That takes the GIL, and is put off if it had to wait for it. */
static _Thread_local double next_check;

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void call_begin_brief(struct call *call)
{
    *call = (struct call){.outer = current};
    current = call;
}

void call_begin(struct call *call)
{
    call_begin_brief(call);
    call->thread = PyEval_SaveThread();
}

bool call_is_under_way(void)
{
    return current != NULL;
}

static bool on_progress(void *user, const char *label, double fraction)
{
    (void)user, (void)label, (void)fraction;
    struct call *call = current;
    if (!call)
        return true;
    double start = now_seconds();
    if (call->thread && !call->has_raised && start >= next_check) {
        PyEval_RestoreThread(call->thread);
        double waited = now_seconds() - start;
        call->has_raised = PyErr_CheckSignals() < 0;
        call->thread = PyEval_SaveThread();
        next_check = start + (waited < 0.01 ? 20 * waited : 0.2) + 0.001;
    }
    return !call->has_raised;
}

/* A warning's handler may call the library, so they wait for the end of the call. */
static void on_warning(void *user, const char *code, const char *message)
{
    (void)user;
    struct call *call = current;
    if (!call || call->has_raised)
        return;
    if (call->thread)
        PyEval_RestoreThread(call->thread);
    if (!call->warnings)
        call->warnings = PyList_New(0);
    PyObject *warning = call->warnings ? Py_BuildValue("yy", code, message) : NULL;
    call->has_raised = !warning || PyList_Append(call->warnings, warning) < 0;
    Py_XDECREF(warning);
    if (call->thread)
        call->thread = PyEval_SaveThread();
}

static bool report(PyObject *warnings, const dotperf_error *error)
{
    PyObject *module = PyImport_ImportModule("dotperf._errors");
    if (!module)
        return false;
    PyObject *result = PyObject_CallMethod(module, "report", "Oiy", warnings ? warnings : Py_None,
                                           error ? (int)dotperf_error_code(error) : 0,
                                           error ? dotperf_error_message(error) : "");
    Py_DECREF(module);
    Py_XDECREF(result);
    return result != NULL;
}

bool call_end(struct call *call, dotperf_error *error)
{
    current = call->outer;
    if (call->thread)
        PyEval_RestoreThread(call->thread);
    bool is_well = !call->has_raised;
    if (is_well && (error || call->warnings))
        is_well = report(call->warnings, error);
    Py_XDECREF(call->warnings);
    dotperf_error_free(error);
    return is_well;
}

const char **string_list(PyObject *tuple)
{
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0)
        return NULL;
    const char **list = calloc((size_t)count + 1, sizeof(*list));
    if (!list)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; list && i < count; i++) {
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), (char **)&list[i], NULL) < 0) {
            free(list);
            return NULL;
        }
    }
    return list;
}

bool opening_init(struct opening *opening, PyObject *arguments)
{
    *opening = (struct opening){0};
    PyObject *first, *options, *variables;
    if (!PyArg_ParseTuple(arguments, "OOO", &first, &options, &variables) ||
        (first != Py_None && PyBytes_AsStringAndSize(first, (char **)&opening->first, NULL) < 0))
        return false;
    const char **list = string_list(variables);
    opening->options = list ? string_list(options) : NULL;
    if (opening->options)
        opening->context =
            dotperf_context_create((char *const *)list, on_progress, on_warning, NULL);
    free(list);
    return opening->context != NULL;
}

void opening_deinit(struct opening *opening)
{
    free(opening->options);
    dotperf_context_free(opening->context);
}
