#include "python/extension/binding.h"

#include <pthread.h>

struct types types;

PyObject *refuse_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)arguments, (void)keywords;
    return PyErr_Format(PyExc_TypeError, "only dotperf makes instances of %R", type);
}

void free_object(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

static void count_fork(void)
{
    fork_generation++;
}

static bool add_type(PyObject *module, const char *name, PyTypeObject **kept, void *type)
{
    *kept = type;
    return type && PyObject_SetAttrString(module, name, type) == 0;
}

static PyMethodDef functions[] = {
    {"open_recording", open_recording, METH_VARARGS, NULL},
    {"open_events", open_events, METH_VARARGS, NULL},
    {"start_recorder", start_recorder, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "dotperf._core", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    if (pthread_atfork(NULL, NULL, count_fork) != 0)
        return PyErr_NoMemory();
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "version", dotperf_version()) == 0 &&
        add_type(module, "Recording", &types.recording, PyType_FromSpec(&recording_spec)) &&
        add_type(module, "Cursor", &types.cursor, PyType_FromSpec(&cursor_spec)) &&
        add_type(module, "Sample", &types.sample, PyType_FromSpec(&sample_spec)) &&
        add_type(module, "Frame", &types.frame, PyType_FromSpec(&frame_spec)) &&
        add_type(module, "Events", &types.events, PyType_FromSpec(&events_spec)) &&
        add_type(module, "Recorder", &types.recorder, PyType_FromSpec(&recorder_spec)) &&
        add_type(module, "Record", &types.record, PyStructSequence_NewType(&record_description)))
        return module;
    Py_XDECREF(module);
    return NULL;
}
