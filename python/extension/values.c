/* Names, tracepoint fields and the records of event lists, copied into Python objects. */
#include "python/extension/binding.h"

static PyObject *text_of_size(const char *bytes, size_t size)
{
    return PyUnicode_DecodeUTF8(bytes, (Py_ssize_t)size, "backslashreplace");
}

PyObject *text_of(const char *bytes)
{
    return bytes ? text_of_size(bytes, strlen(bytes)) : Py_BuildValue("");
}

static PyObject *number_of(uint64_t number, bool is_signed)
{
    return is_signed ? PyLong_FromLongLong((int64_t)number) : PyLong_FromUnsignedLongLong(number);
}

static PyObject *list_of(const uint64_t *numbers, size_t count, bool is_signed)
{
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *number = number_of(numbers[i], is_signed);
        if (!number || PyList_SetItem(list, (Py_ssize_t)i, number) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *value_of(const dotperf_field *field)
{
    switch (field->type) {
    case DOTPERF_SIGNED:
    case DOTPERF_UNSIGNED:
        return number_of(field->number, field->type == DOTPERF_SIGNED);
    case DOTPERF_TEXT:
        return text_of_size(field->data, field->count);
    case DOTPERF_BYTES:
        return PyBytes_FromStringAndSize(field->data, (Py_ssize_t)field->count);
    case DOTPERF_SIGNED_ARRAY:
    case DOTPERF_UNSIGNED_ARRAY:
        return list_of(field->data, field->count, field->type == DOTPERF_SIGNED_ARRAY);
    }
    return Py_BuildValue("");
}

PyObject *fields_of(const dotperf_record *record)
{
    PyObject *fields = PyDict_New();
    for (uint32_t i = 0; fields && i < record->field_count; i++) {
        PyObject *name = text_of(record->fields[i]->name);
        PyObject *value = name ? value_of(record->fields[i]) : NULL;
        if (!value || PyDict_SetItem(fields, name, value) < 0)
            Py_CLEAR(fields);
        Py_XDECREF(name);
        Py_XDECREF(value);
    }
    return fields;
}

static PyStructSequence_Field record_fields[] = {
    {.name = "type"},    {.name = "time_ns"},    {.name = "pid"},
    {.name = "tid"},     {.name = "cpu"},        {.name = "comm"},
    {.name = "event"},   {.name = "period"},     {.name = "ip"},
    {.name = "fields"},  {.name = "parent_pid"}, {.name = "parent_tid"},
    {.name = "address"}, {.name = "length"},     {.name = "file_offset"},
    {.name = "path"},    {.name = "lost"},       {0},
};

enum { RECORD_FIELDS = sizeof(record_fields) / sizeof(*record_fields) - 1 };

PyStructSequence_Desc record_description = {
    "dotperf.Record", "What an EventList reads from the kernel.", record_fields, RECORD_FIELDS};

PyObject *record_of(const dotperf_record *record)
{
    static const char *const TYPES[] = {
        [DOTPERF_SAMPLE] = "sample", [DOTPERF_FORK] = "fork", [DOTPERF_COMM] = "comm",
        [DOTPERF_EXIT] = "exit",     [DOTPERF_MMAP] = "mmap", [DOTPERF_LOST] = "lost"};
    PyObject *values[RECORD_FIELDS] = {
        text_of(TYPES[record->type]),
        number_of(record->time_ns, false),
        PyLong_FromLong(record->pid),
        PyLong_FromLong(record->tid),
        PyLong_FromLong(record->cpu),
        text_of(record->comm),
        text_of(record->event),
        number_of(record->period, false),
        number_of(record->ip, false),
        fields_of(record),
        PyLong_FromLong(record->parent_pid),
        PyLong_FromLong(record->parent_tid),
        number_of(record->address, false),
        number_of(record->length, false),
        number_of(record->file_offset, false),
        text_of(record->path),
        number_of(record->lost, false),
    };
    PyObject *result = PyErr_Occurred() ? NULL : PyStructSequence_New(types.record);
    for (Py_ssize_t i = 0; i < RECORD_FIELDS; i++) {
        if (result)
            PyStructSequence_SetItem(result, i, values[i]);
        else
            Py_XDECREF(values[i]);
    }
    return result;
}
