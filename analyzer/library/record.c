#include "analyzer/library/record.h"

_Static_assert((int)DOTPERF_SIGNED == FIELD_SIGNED && (int)DOTPERF_UNSIGNED == FIELD_UNSIGNED &&
                   (int)DOTPERF_TEXT == FIELD_TEXT && (int)DOTPERF_BYTES == FIELD_BYTES &&
                   (int)DOTPERF_SIGNED_ARRAY == FIELD_SIGNED_ARRAY &&
                   (int)DOTPERF_UNSIGNED_ARRAY == FIELD_UNSIGNED_ARRAY,
               "the public types are the decoder's");

void record_holder_set_fields(struct record_holder *holder, const struct field_formats *formats,
                              struct cursor payload)
{
    fields_decode(formats, payload, &holder->decoded);
    size_t count = holder->decoded.count;
    vec_reserve(&holder->fields, count);
    vec_reserve(&holder->pointers, count);
    for (size_t i = 0; i < count; i++) {
        const struct field_value *value = &holder->decoded.items[i];
        holder->fields.items[i] = (dotperf_field){value->name, (dotperf_field_type)value->type,
                                                  value->number, value->data, value->count};
        holder->pointers.items[i] = &holder->fields.items[i];
    }
    holder->record.field_count = (uint32_t)count;
    holder->record.fields = count ? holder->pointers.items : NULL;
}

bool record_holder_set_side(struct record_holder *holder, const struct side_record *side)
{
    dotperf_record record = {.pid = side->origin.pid,
                             .tid = side->origin.tid,
                             .cpu = side->origin.cpu,
                             .time_ns = side->origin.time_ns};
    switch (side->type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record.type = side->type == PERF_RECORD_FORK ? DOTPERF_FORK : DOTPERF_EXIT;
        record.pid = side->task.pid;
        record.tid = side->task.tid;
        record.parent_pid = side->task.parent_pid;
        record.parent_tid = side->task.parent_tid;
        break;
    case PERF_RECORD_COMM:
        record.type = DOTPERF_COMM;
        record.pid = side->comm.pid;
        record.tid = side->comm.tid;
        record.comm = side->comm.name;
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        record.type = DOTPERF_MMAP;
        record.pid = side->map.pid;
        record.tid = side->map.tid;
        record.address = side->map.start;
        record.length = side->map.length;
        record.file_offset = side->map.file_offset;
        record.path = side->map.path;
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        record.type = DOTPERF_LOST;
        record.lost = side->lost;
        break;
    default:
        return false;
    }
    holder->record = record;
    return true;
}

void record_holder_deinit(struct record_holder *holder)
{
    decoded_fields_deinit(&holder->decoded);
    vec_deinit(&holder->fields);
    vec_deinit(&holder->pointers);
}
