/* objects/KEY/lines: the answers of a source job, for debug information that cannot be packed. */
#include "analyzer/symbols/sources.h"

#include "common/text.h"
#include "common/units.h"

static json_t *number_or_null(uint32_t id)
{
    return id == NO_ID ? json_null() : json_integer(id);
}

/* In this file, a line is one of the strings: "PATH:NUMBER". */
static json_t *line_to_json(const struct source_job *job, struct source_line line,
                            struct intern *strings)
{
    if (line.file == NO_ID)
        return json_null();
    AUTO_FREE char *text =
        must_asprintf("%s:%u", intern_text(&job->strings, line.file), line.number);
    return json_integer(intern_string(strings, text));
}

void source_table_format(const struct source_job *job, const u64_vec *offsets, struct buf *out)
{
    json_t *strings = json_array(), *calls = json_array(), *places = json_array();
    AUTO(intern_deinit) struct intern used = {0};
    VEC_EACH (call, &job->calls) {
        uint32_t name = intern_string(&used, intern_text(&job->strings, call->name));
        json_array_append_new(calls, json_pack("[ooo]", json_integer(name),
                                               line_to_json(job, call->call_line, &used),
                                               number_or_null(call->outer)));
    }
    VEC_EACH (place, &job->places)
        json_array_append_new(places,
                              json_pack("[ooo]", json_count(offsets->items[place->frame_id]),
                                        line_to_json(job, place->line, &used),
                                        number_or_null(place->innermost)));
    for (uint32_t id = 0; id < intern_count(&used); id++)
        json_array_append_new(strings, json_name(intern_text(&used, id)));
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

static struct source_line number_line(struct source_job *job, const struct source_options *options,
                                      const char *text)
{
    const char *colon = text && options->with_lines ? strrchr(text, ':') : NULL;
    uint64_t number;
    if (!colon || !parse_decimal(colon + 1, &number))
        return NO_LINE;
    const char *file = options->with_full_paths ? text : path_base(text);
    return (struct source_line){intern_bytes(&job->strings, file, (size_t)(colon - file)),
                                (uint32_t)number, 0};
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
