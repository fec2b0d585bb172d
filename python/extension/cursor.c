/*
 * Iterating over samples. A sample makes an object of a name or a stack only when it is asked for
 * one, and so keeps its cursor open. The cursor makes each of them once.
 */
#include "python/extension/binding.h"

struct cursor {
    struct handle handle;
    struct cache names, frames;
    PyObject **stacks; /* tuples by number, or NULL */
    uint32_t stack_count;
};

struct sample {
    PyObject base;
    struct cursor *cursor;
    PyObject *fields; /* NULL if there are none */
    const char *comm, *event, *symbol, *dso;
    unsigned long long time_ns, period, ip, address;
    int32_t pid, tid, cpu;
    uint32_t stack_id;
};

static void close_cursor(void *pointer)
{
    dotperf_cursor_close(pointer);
}

PyObject *open_cursor(PyObject *recording, PyObject *unused)
{
    (void)unused;
    dotperf_recording *source = handle_enter((struct handle *)recording);
    if (!source)
        return NULL;
    dotperf_cursor *opened = NULL;
    struct call call;
    call_begin(&call);
    bool is_open = call_end(&call, dotperf_cursor_open(source, NULL, &opened));
    handle_leave((struct handle *)recording);
    if (!is_open) {
        dotperf_cursor_close(opened);
        return NULL;
    }
    struct cursor *cursor = (struct cursor *)handle_new(types.cursor, opened, close_cursor);
    if (!cursor)
        return NULL;
    cursor->stack_count = dotperf_cursor_stack_count(opened);
    cursor->stacks = calloc((size_t)cursor->stack_count + 1, sizeof(PyObject *));
    if (!cursor->stacks) {
        Py_DECREF(cursor);
        return PyErr_NoMemory();
    }
    return (PyObject *)cursor;
}

static void cursor_dealloc(PyObject *self)
{
    struct cursor *cursor = (struct cursor *)self;
    for (uint32_t i = 0; cursor->stacks && i < cursor->stack_count; i++)
        Py_XDECREF(cursor->stacks[i]);
    free(cursor->stacks);
    cache_deinit(&cursor->names);
    cache_deinit(&cursor->frames);
    handle_dealloc(self);
}

static PyObject *sample_of(struct cursor *cursor, const dotperf_record *record)
{
    PyObject *fields = NULL;
    if (record->field_count && !(fields = fields_of(record)))
        return NULL;
    struct sample *sample = PyObject_New(struct sample, types.sample);
    if (!sample) {
        Py_XDECREF(fields);
        return NULL;
    }
    Py_INCREF(cursor);
    *sample = (struct sample){.base = sample->base,
                              .cursor = cursor,
                              .fields = fields,
                              .comm = record->comm,
                              .event = record->event,
                              .symbol = record->symbol,
                              .dso = record->dso,
                              .time_ns = record->time_ns,
                              .period = record->period,
                              .ip = record->ip,
                              .address = record->address,
                              .pid = record->pid,
                              .tid = record->tid,
                              .cpu = record->cpu,
                              .stack_id = record->stack_id};
    return &sample->base;
}

static bool read_record(dotperf_cursor *source, const dotperf_record **record)
{
    struct call call;
    if (dotperf_cursor_is_ready(source)) {
        dotperf_error *error = dotperf_cursor_next(source, record);
        if (!error)
            return true;
        call_begin_brief(&call);
        return call_end(&call, error);
    }
    /* list() and its like run no bytecode, so nothing else would look. */
    if (PyErr_CheckSignals() < 0)
        return false;
    call_begin(&call);
    return call_end(&call, dotperf_cursor_next(source, record));
}

static PyObject *cursor_next(PyObject *self)
{
    struct cursor *cursor = (struct cursor *)self;
    dotperf_cursor *source = handle_enter_alone(&cursor->handle);
    if (!source)
        return NULL;
    const dotperf_record *record = NULL;
    PyObject *sample = read_record(source, &record) && record ? sample_of(cursor, record) : NULL;
    handle_leave(&cursor->handle);
    return sample;
}

static PyObject *make_frame(const void *frame)
{
    return frame_of(frame);
}

static PyObject *read_stack(struct cursor *cursor, dotperf_cursor *source, uint32_t stack_id)
{
    const dotperf_frame *const *frames = NULL;
    size_t depth = 0;
    struct call call;
    /* Only the first takes long. */
    if (cursor->frames.count)
        call_begin_brief(&call);
    else
        call_begin(&call);
    if (!call_end(&call, dotperf_cursor_stack(source, stack_id, &frames, &depth)))
        return NULL;
    PyObject *stack = PyTuple_New((Py_ssize_t)depth);
    for (size_t i = 0; stack && i < depth; i++) {
        PyObject *frame = cache_get(&cursor->frames, frames[i], make_frame);
        if (!frame || PyTuple_SetItem(stack, (Py_ssize_t)i, frame) < 0)
            Py_CLEAR(stack);
    }
    /* Frames are in no cycle, and the collector would walk every stack to find that out. */
    if (stack && depth)
        PyObject_GC_UnTrack(stack);
    return stack;
}

static PyObject *stack_of(struct cursor *cursor, size_t stack_id)
{
    if (stack_id >= cursor->stack_count)
        return PyErr_Format(PyExc_IndexError, "there is no stack %zu", stack_id);
    PyObject **stack = &cursor->stacks[stack_id];
    if (!*stack) {
        dotperf_cursor *source = handle_enter_alone(&cursor->handle);
        if (!source)
            return NULL;
        if (!*stack) /* unless the thread that we waited for made it */
            *stack = read_stack(cursor, source, (uint32_t)stack_id);
        handle_leave(&cursor->handle);
    }
    Py_XINCREF(*stack);
    return *stack;
}

static PyObject *cursor_stack(PyObject *self, PyObject *number)
{
    size_t stack_id = PyLong_AsSize_t(number);
    return PyErr_Occurred() ? NULL : stack_of((struct cursor *)self, stack_id);
}

static PyMethodDef cursor_methods[] = {{"stack", cursor_stack, METH_O, NULL}, {0}};

static PyMemberDef cursor_members[] = {
    {"stack_count", T_UINT, offsetof(struct cursor, stack_count), READONLY, NULL},
    {0},
};

static PyType_Slot cursor_slots[] = {
    {Py_tp_new, refuse_new},
    {Py_tp_dealloc, cursor_dealloc},
    {Py_tp_iter, PyObject_SelfIter},
    {Py_tp_iternext, cursor_next},
    {Py_tp_methods, cursor_methods},
    {Py_tp_members, cursor_members},
    {0},
};

PyType_Spec cursor_spec = {"dotperf._core.Cursor", sizeof(struct cursor), 0, Py_TPFLAGS_DEFAULT,
                           cursor_slots};

static void sample_dealloc(PyObject *self)
{
    struct sample *sample = (struct sample *)self;
    Py_XDECREF(sample->fields);
    Py_DECREF(sample->cursor);
    free_object(self);
}

static PyObject *make_text(const void *bytes)
{
    return text_of(bytes);
}

/* A getter's closure is the offset of its field. */
#define FIELD(name)                                                              \
    ((void *)offsetof(struct sample, name)) /* NOLINT(performance-no-int-to-ptr) \
                                             */

static PyObject *get_name(PyObject *self, void *offset)
{
    const char *name = *(const char **)((char *)self + (size_t)offset);
    return cache_get(&((struct sample *)self)->cursor->names, name, make_text);
}

static PyObject *get_stack(PyObject *self, void *unused)
{
    (void)unused;
    struct sample *sample = (struct sample *)self;
    return stack_of(sample->cursor, sample->stack_id);
}

/* The collector does not know samples, so they hand out nothing through which a cycle could form.
 */
static PyObject *get_fields(PyObject *self, void *unused)
{
    (void)unused;
    PyObject *fields = ((struct sample *)self)->fields;
    return fields ? PyDict_Copy(fields) : PyDict_New();
}

static PyObject *sample_repr(PyObject *self)
{
    PyObject *format = PyUnicode_FromString(
        "Sample(time_ns={0.time_ns}, pid={0.pid}, tid={0.tid}, cpu={0.cpu}, comm={0.comm!r}, "
        "event={0.event!r}, period={0.period}, symbol={0.symbol!r}, dso={0.dso!r}, "
        "stack_id={0.stack_id}, fields={0.fields})");
    PyObject *text = format ? PyObject_CallMethod(format, "format", "O", self) : NULL;
    Py_XDECREF(format);
    return text;
}

static PyMemberDef sample_members[] = {
    {"time_ns", T_ULONGLONG, offsetof(struct sample, time_ns), READONLY, NULL},
    {"pid", T_INT, offsetof(struct sample, pid), READONLY, NULL},
    {"tid", T_INT, offsetof(struct sample, tid), READONLY, NULL},
    {"cpu", T_INT, offsetof(struct sample, cpu), READONLY, NULL},
    {"period", T_ULONGLONG, offsetof(struct sample, period), READONLY, NULL},
    {"ip", T_ULONGLONG, offsetof(struct sample, ip), READONLY, NULL},
    {"address", T_ULONGLONG, offsetof(struct sample, address), READONLY, NULL},
    {"stack_id", T_UINT, offsetof(struct sample, stack_id), READONLY, NULL},
    {0},
};

static PyGetSetDef sample_properties[] = {
    {.name = "comm", .get = get_name, .closure = FIELD(comm)},
    {.name = "event", .get = get_name, .closure = FIELD(event)},
    {.name = "symbol", .get = get_name, .closure = FIELD(symbol)},
    {.name = "dso", .get = get_name, .closure = FIELD(dso)},
    {.name = "stack", .get = get_stack},
    {.name = "fields", .get = get_fields},
    {0},
};

static PyType_Slot sample_slots[] = {
    {Py_tp_doc, (void *)"One sample of a recording, with the attributes of `script --json`."},
    {Py_tp_new, refuse_new},
    {Py_tp_dealloc, sample_dealloc},
    {Py_tp_repr, sample_repr},
    {Py_tp_members, sample_members},
    {Py_tp_getset, sample_properties},
    {0},
};

PyType_Spec sample_spec = {"dotperf.Sample", sizeof(struct sample), 0, Py_TPFLAGS_DEFAULT,
                           sample_slots};
