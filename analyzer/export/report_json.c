#include "analyzer/export/report_json.h"

#include "common/units.h"

json_t *key_value_to_json(const struct profile *profile, const struct sort_key *key, uint32_t value)
{
    if (key->type == KEY_NUMBER)
        return json_integer((int32_t)value);
    const char *text = sort_key_text(profile, key, value);
    uint64_t number = 0;
    switch (sort_key_kind(profile, key, value)) {
    case CELL_ABSENT:
        return json_null();
    case CELL_EMPTY:
        return json_string("");
    case CELL_SECONDS:
        parse_seconds(text, &number);
        return json_count(number);
    case CELL_NUMBER:
        parse_decimal(text + (*text == '-'), &number);
        return number > UINT64_C(1) << 53
                   ? json_string(text)
                   : json_integer(*text == '-' ? -(json_int_t)number : (json_int_t)number);
    default:
        return json_name(text);
    }
}

void json_set_key(json_t *row, const struct profile *profile, const struct sort_key *key,
                  uint32_t value)
{
    if (key->type == KEY_OBJECT)
        json_set_object(row, key->name, key->source == KEY_OF_DATA ? "build_id_daddr" : "build_id",
                        &profile->objects.items[value]);
    else
        json_object_set_new(row, key->name, key_value_to_json(profile, key, value));
}

json_t *warnings_to_json(const struct warnings *warnings)
{
    json_t *array = json_array();
    VEC_EACH (warning, warnings)
        json_array_append_new(array, json_pack("{ss so}", "code", warning->code, "message",
                                               json_name(warning->message)));
    return array;
}

void json_set_object(json_t *row, const char *key, const char *build_id_key,
                     const struct object *object)
{
    const struct build_id *id = &object->key.identity.build_id;
    AUTO_FREE char *path_key = must_asprintf("%s_path", key);
    json_object_set_new(row, key, json_name(object->name));
    json_object_set_new(row, path_key, json_name(object->path));
    json_object_set_new(row, build_id_key, json_name(id->size ? build_id_hex(id).text : NULL));
}

/* Flat, with depths: stacks can be deeper than many parsers will nest. */
static json_t *tree_to_json(const struct rows *rows, const call_tree *tree)
{
    json_t *array = json_array();
    VEC_EACH (node, tree)
        json_array_append_new(
            array,
            json_pack("{so sb so so so}", "depth", json_count(node->depth), "inlined",
                      node->is_inlined, "symbol",
                      json_name(intern_text(&rows->profile->naming.strings, node->name)), "samples",
                      json_count(node->weight.samples), "period", json_count(node->weight.period)));
    return array;
}

static json_t *row_to_json(const struct rows *rows, const struct row *row)
{
    const struct sort_order *order = &rows->options->order;
    json_t *entry = json_object();
    for (size_t i = 0; i < order->count; i++)
        json_set_key(entry, rows->profile, &order->keys[i], row_value(rows, row, i));
    if (!row->has_own_code && sort_order_has(order, "symbol"))
        json_object_set_new(entry, "inlined", json_true());
    json_object_set_new(entry, "samples", json_count(row->self.samples));
    json_object_set_new(entry, "period", json_count(row->self.period));
    json_object_set_new(entry, "children_samples", json_count(row->children.samples));
    json_object_set_new(entry, "children_period", json_count(row->children.period));
    if (rows->options->tree_order != TREE_NONE)
        json_object_set_new(entry, "call_tree", tree_to_json(rows, &row->tree));
    return entry;
}

void json_add_after(struct buf *out, const char *before, json_t *value)
{
    buf_add_string(out, before);
    json_add_text(out, value, 0);
    json_decref(value);
}

/* Row by row, so that a report of millions is never in memory twice. */
void report_add_json(const struct rows *rows, struct buf *out, void (*spill)(void *context),
                     void *context)
{
    const struct profile *profile = rows->profile;
    size_t next = 0, listed = 0;
    buf_add_string(out, "{\"events\": [");
    for (uint32_t event = 0; event < profile->events.count; event++) {
        if (!profile_lists_event(profile, event))
            continue;
        const struct weight *total = &profile->tally.events.items[event];
        json_add_after(out, listed++ ? ",\n {\"name\": " : "\n {\"name\": ",
                       json_name(profile->events.items[event].name));
        json_add_after(out, ", \"samples\": ", json_count(total->samples));
        json_add_after(out, ", \"period\": ", json_count(total->period));
        buf_add_string(out, ", \"rows\": [");
        for (size_t first = next;
             next < rows->shown.count && rows->shown.items[next]->event == event; next++) {
            json_add_after(out, next > first ? ",\n  " : "\n  ",
                           row_to_json(rows, rows->shown.items[next]));
            if (spill)
                spill(context);
        }
        buf_add_string(out, "]}");
    }
    json_add_after(out, "],\n \"warnings\": ", warnings_to_json(&profile->warnings));
    buf_add_string(out, "}\n");
}
