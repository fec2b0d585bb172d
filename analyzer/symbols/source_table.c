/* objects/KEY/lines: the answers of a source job, for debug information that cannot be packed. */
#include "analyzer/symbols/sources.h"

#include "common/text.h"

static json_t *number_or_null(uint32_t id)
{
    return id == NO_ID ? json_null() : json_integer(id);
}

void source_table_format(const struct source_job *job, const u64_vec *offsets, struct buf *out)
{
    json_t *strings = json_array(), *calls = json_array(), *places = json_array();
    for (uint32_t id = 0; id < intern_count(&job->strings); id++)
        json_array_append_new(strings, json_name(intern_text(&job->strings, id)));
    VEC_EACH (call, &job->calls)
        json_array_append_new(calls, json_pack("[ooo]", number_or_null(call->name),
                                               number_or_null(call->call_line),
                                               number_or_null(call->outer)));
    VEC_EACH (place, &job->places)
        json_array_append_new(
            places, json_pack("[ooo]", json_count(offsets->items[place->frame_id]),
                              number_or_null(place->line), number_or_null(place->innermost)));
    AUTO_JSON json_t *root =
        json_pack("{so so so}", "strings", strings, "calls", calls, "places", places);
    json_add_text(out, root, JSON_COMPACT);
}

static uint64_t field(const json_t *row, size_t index)
{
    return json_as_u64(json_array_get(row, index), NO_ID);
}

static const char *string_at(const json_t *root, uint64_t index)
{
    return json_string_value(json_array_get(json_object_get(root, "strings"), index));
}

static uint32_t number_line(struct source_job *job, const struct source_options *options,
                            const char *line)
{
    return line && options->with_lines
               ? intern_string(&job->strings, options->with_full_paths ? line : path_base(line))
               : NO_ID;
}

bool source_table_answer(struct source_job *job, const struct buf *text,
                         const struct source_options *options)
{
    AUTO_JSON json_t *root = NULL;
    if (failed(json_parse_object(text, &root)))
        return false;
    const json_t *calls = json_object_get(root, "calls"), *places = json_object_get(root, "places");
    for (size_t i = 0; options->with_inlined && i < json_array_size(calls); i++) {
        const json_t *row = json_array_get(calls, i);
        const char *name = string_at(root, field(row, 0));
        vec_push(&job->calls,
                 (struct inlined_call){intern_string(&job->strings, name ? name : "[unknown]"),
                                       number_line(job, options, string_at(root, field(row, 1))),
                                       field(row, 2) < i ? (uint32_t)field(row, 2) : NO_ID});
    }
    AUTO(map64_deinit) struct map64 by_offset = {0};
    for (size_t i = 0; i < json_array_size(places); i++)
        map64_set(&by_offset, field(json_array_get(places, i), 0), (uint32_t)i);
    VEC_EACH (place, &job->places) {
        const json_t *row = json_array_get(places, map64_get(&by_offset, place->offset));
        place->line = number_line(job, options, string_at(root, field(row, 1)));
        place->innermost = field(row, 2) < job->calls.count ? (uint32_t)field(row, 2) : NO_ID;
    }
    job->used_split_units = true;
    return true;
}
