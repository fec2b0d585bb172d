/*
 * dotperf.Frame. It is no named tuple, since the interpreter reads slots faster, and since a stack
 * that is used as a key would hash every field of every frame each time.
 */
#include "python/extension/binding.h"

enum { SYMBOL, DSO, SOURCE_FILE, LINE, INLINED, KERNEL, FIELDS };

struct frame {
    PyObject base;
    PyObject *values;         /* a tuple */
    PyObject *fields[FIELDS]; /* borrowed from it */
    Py_hash_t hash;
};

/* Takes over `values`, which may be NULL. */
static PyObject *frame_of_values(PyObject *values)
{
    Py_hash_t hash = values ? PyObject_Hash(values) : -1;
    struct frame *frame = hash == -1 ? NULL : PyObject_New(struct frame, types.frame);
    if (!frame) {
        Py_XDECREF(values);
        return NULL;
    }
    frame->values = values;
    frame->hash = hash;
    for (Py_ssize_t i = 0; i < FIELDS; i++)
        frame->fields[i] = PyTuple_GetItem(values, i);
    return &frame->base;
}

/* With one object for each name, a dict finds it without comparing characters. */
static PyObject *shared_text_of(const char *bytes)
{
    PyObject *text = text_of(bytes);
    if (text && bytes)
        PyUnicode_InternInPlace(&text);
    return text;
}

PyObject *frame_of(const dotperf_frame *frame)
{
    return frame_of_values(
        Py_BuildValue("NNNNNN", shared_text_of(frame->symbol), shared_text_of(frame->dso),
                      shared_text_of(frame->file),
                      frame->file ? PyLong_FromUnsignedLong(frame->line) : Py_BuildValue(""),
                      PyBool_FromLong(frame->is_inlined), PyBool_FromLong(frame->is_kernel)));
}

/* For pickle and copy. */
static PyObject *frame_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    if (keywords || PyTuple_Size(arguments) != FIELDS)
        return refuse_new(type, arguments, keywords);
    Py_INCREF(arguments);
    return frame_of_values(arguments);
}

static PyObject *frame_reduce(PyObject *self, PyObject *unused)
{
    (void)unused;
    return Py_BuildValue("OO", types.frame, ((struct frame *)self)->values);
}

static void frame_dealloc(PyObject *self)
{
    Py_DECREF(((struct frame *)self)->values);
    free_object(self);
}

static Py_hash_t frame_hash(PyObject *self)
{
    return ((struct frame *)self)->hash;
}

static PyObject *frame_compare(PyObject *self, PyObject *other, int operation)
{
    if (Py_TYPE(other) != types.frame || (operation != Py_EQ && operation != Py_NE))
        return Py_BuildValue("O", Py_NotImplemented);
    return PyObject_RichCompare(((struct frame *)self)->values, ((struct frame *)other)->values,
                                operation);
}

static PyObject *frame_repr(PyObject *self)
{
    PyObject **fields = ((struct frame *)self)->fields;
    return PyUnicode_FromFormat("Frame(symbol=%R, dso=%R, file=%R, line=%R, inlined=%R, kernel=%R)",
                                fields[SYMBOL], fields[DSO], fields[SOURCE_FILE], fields[LINE],
                                fields[INLINED], fields[KERNEL]);
}

static PyMemberDef members[] = {
    {"symbol", T_OBJECT_EX, offsetof(struct frame, fields[SYMBOL]), READONLY, NULL},
    {"dso", T_OBJECT_EX, offsetof(struct frame, fields[DSO]), READONLY, NULL},
    {"file", T_OBJECT_EX, offsetof(struct frame, fields[SOURCE_FILE]), READONLY, NULL},
    {"line", T_OBJECT_EX, offsetof(struct frame, fields[LINE]), READONLY, NULL},
    {"inlined", T_OBJECT_EX, offsetof(struct frame, fields[INLINED]), READONLY, NULL},
    {"kernel", T_OBJECT_EX, offsetof(struct frame, fields[KERNEL]), READONLY, NULL},
    {0},
};

static PyMethodDef methods[] = {{"__reduce__", frame_reduce, METH_NOARGS, NULL}, {0}};

static PyType_Slot slots[] = {
    {Py_tp_doc, (void *)"One function of a stack."},
    {Py_tp_new, frame_new},
    {Py_tp_dealloc, frame_dealloc},
    {Py_tp_hash, frame_hash},
    {Py_tp_richcompare, frame_compare},
    {Py_tp_repr, frame_repr},
    {Py_tp_members, members},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec frame_spec = {"dotperf.Frame", sizeof(struct frame), 0, Py_TPFLAGS_DEFAULT, slots};
