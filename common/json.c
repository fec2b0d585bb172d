#include "common/json.h"

#include "common/text.h"
#include "common/units.h"

#include <inttypes.h>

void json_release(json_t **value)
{
    json_decref(*value);
    *value = NULL;
}

void json_setup(void)
{
    json_set_alloc_funcs(must_malloc, free);
}

json_t *json_wide(uint64_t value)
{
    return json_sprintf("%" PRIu64, value);
}

json_t *json_count(uint64_t value)
{
    return value <= UINT64_C(1) << 53 ? json_integer((json_int_t)value) : json_wide(value);
}

json_t *json_name(const char *name)
{
    if (!name)
        return json_null();
    AUTO(buf_deinit) struct buf text = {0};
    text_add_utf8(&text, name);
    return json_string_nocheck(buf_string(&text));
}

json_t *json_idset(const struct idset *set)
{
    json_t *array = json_array();
    VEC_EACH (id, set)
        json_array_append_new(array, json_integer(*id));
    return array;
}

uint64_t json_as_u64(const json_t *value, uint64_t fallback)
{
    uint64_t number;
    if (json_is_integer(value) && json_integer_value(value) >= 0)
        return (uint64_t)json_integer_value(value);
    return json_is_string(value) && parse_decimal(json_string_value(value), &number) ? number
                                                                                     : fallback;
}

uint64_t json_get_u64(const json_t *object, const char *key, uint64_t fallback)
{
    return json_as_u64(json_object_get(object, key), fallback);
}

int32_t json_get_i32(const json_t *object, const char *key, int32_t fallback)
{
    const json_t *value = json_object_get(object, key);
    json_int_t number = json_integer_value(value);
    return json_is_integer(value) && number == (int32_t)number ? (int32_t)number : fallback;
}

const char *json_get_string(const json_t *object, const char *key, const char *fallback)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : fallback;
}

bool json_get_bool(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static int append(const char *text, size_t size, void *out)
{
    buf_add(out, text, size);
    return 0;
}

void json_add_text(struct buf *out, const json_t *value, size_t flags)
{
    json_dump_callback(value, append, out, flags | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
}

struct error *json_parse_object(const struct buf *text, json_t **root)
{
    json_error_t problem;
    *root = json_loadb(text->size ? text->data : "", text->size, 0, &problem);
    if (!*root)
        return error_new("line %d is not valid JSON (%s)", problem.line, problem.text);
    return json_is_object(*root) ? NULL : error_new("it is not a JSON object");
}
