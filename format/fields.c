#include "format/fields.h"

#include "common/text.h"

#include <ctype.h>

/* The kernel's largest tracepoints have a few dozen, and a probe at most 128. */
enum { MAX_FIELDS = 256 };

enum field_place {
    PLACE_FIXED,
    PLACE_TAIL,     /* from its offset to the end of the payload */
    PLACE_POINTED,  /* __data_loc: a word has its length, and its offset in the payload */
    PLACE_RELATIVE, /* __rel_loc: the same, but the offset counts from after that word */
};

struct field {
    char *name;
    enum field_type type;
    enum field_place place;
    uint16_t offset, size_bytes;
    uint8_t element_bytes; /* of an array of numbers */
};

struct field_format {
    VEC(struct field) fields;
};

static bool is_integer_size(uint64_t size_bytes)
{
    return size_bytes == 1 || size_bytes == 2 || size_bytes == 4 || size_bytes == 8;
}

/* The number after `label`, as in "size:4;", if it fits in 16 bits. */
static bool find_number(const char *text, const char *label, uint16_t *number)
{
    const char *at = strstr(text, label);
    if (!at)
        return false;
    at += strlen(label);
    char *end;
    unsigned long value = strtoul(at, &end, 10);
    *number = (uint16_t)value;
    return end != at && value <= UINT16_MAX;
}

static bool skip_prefix(char **text, const char *prefix)
{
    bool has_prefix = text_starts_with(*text, prefix);
    *text += has_prefix ? strlen(prefix) : 0;
    return has_prefix;
}

/* A format does not say how wide the elements of an array without a length are. 0: unknown. */
static uint8_t size_of_type(char *type, uint8_t long_bytes)
{
    static const struct {
        const char *name;
        uint8_t size_bytes;
    } sizes[] = {{"u16", 2},       {"s16", 2},    {"short", 2}, {"uint16_t", 2}, {"int16_t", 2},
                 {"u32", 4},       {"s32", 4},    {"int", 4},   {"uint32_t", 4}, {"int32_t", 4},
                 {"unsigned", 4},  {"pid_t", 4},  {"u64", 8},   {"s64", 8},      {"uint64_t", 8},
                 {"long long", 8}, {"int64_t", 8}};
    skip_prefix(&type, "unsigned ");
    skip_prefix(&type, "__");
    if (strcmp(type, "long") == 0 || strcmp(type, "size_t") == 0 || text_ends_with(type, "*"))
        return long_bytes;
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
        if (strcmp(type, sizes[i].name) == 0)
            return sizes[i].size_bytes;
    return 0;
}

/* Blanks the brackets out of a declaration, and gives the length in them, or 0. */
static bool take_brackets(char *declaration, uint64_t *length)
{
    char *open = strchr(declaration, '['), *close = strrchr(declaration, ']'), *end;
    *length = 0;
    if (!open || !close || close < open)
        return false;
    uint64_t number = strtoull(open + 1, &end, 10);
    if (end == close) /* older kernels leave an expression here */
        *length = number;
    memset(open, ' ', (size_t)(close - open) + 1);
    return true;
}

static void choose_array_type(struct field *field, char *type, uint64_t length, bool is_signed,
                              uint8_t long_bytes)
{
    skip_prefix(&type, "const ");
    uint64_t element_bytes = size_of_type(type, long_bytes);
    if (field->place == PLACE_FIXED && length && field->size_bytes % length == 0)
        element_bytes = field->size_bytes / length;
    if (strcmp(type, "char") == 0) {
        field->type = FIELD_TEXT;
    } else if (element_bytes > 1 && is_integer_size(element_bytes)) {
        field->type = is_signed ? FIELD_SIGNED_ARRAY : FIELD_UNSIGNED_ARRAY;
        field->element_bytes = (uint8_t)element_bytes;
    } else {
        field->type = FIELD_BYTES;
    }
}

/* `line` is like "char comm[16]; offset:8; size:16; signed:0;". */
static bool parse_field(char *line, uint8_t long_bytes, struct field *field)
{
    char *declaration = strsep(&line, ";");
    uint16_t is_signed = 0;
    *field = (struct field){0};
    if (!line || !find_number(line, "offset:", &field->offset) ||
        !find_number(line, "size:", &field->size_bytes))
        return false;
    find_number(line, "signed:", &is_signed);

    if (skip_prefix(&declaration, "__data_loc "))
        field->place = PLACE_POINTED;
    else if (skip_prefix(&declaration, "__rel_loc "))
        field->place = PLACE_RELATIVE;
    else if (!field->size_bytes)
        field->place = PLACE_TAIL;
    uint64_t length;
    bool is_array = take_brackets(declaration, &length) || field->place != PLACE_FIXED;

    declaration = text_trim(declaration);
    char *name = declaration + strlen(declaration);
    while (name > declaration && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
        name--;
    if (!*name || text_starts_with(name, "common_"))
        return false;
    field->name = must_strdup(name);
    *name = '\0';

    if (is_array)
        choose_array_type(field, text_trim(declaration), length, is_signed, long_bytes);
    else if (is_integer_size(field->size_bytes))
        field->type = is_signed ? FIELD_SIGNED : FIELD_UNSIGNED;
    else
        field->type = FIELD_BYTES;
    return true;
}

static void add_format(struct field_formats *formats, const struct buf *text, uint8_t long_bytes)
{
    AUTO_FREE char *copy = must_strndup(text->size ? text->data : "", text->size);
    uint16_t id;
    if (!find_number(copy, "\nID:", &id) || map64_get(&formats->number_of_id, id) != NO_ID)
        return;
    struct field_format format = {0};
    char *rest = copy;
    for (char *line; (line = text_next_line(&rest)) && !text_starts_with(line, "print fmt:");) {
        struct field field;
        if (format.fields.count < MAX_FIELDS && skip_prefix(&line, "field:") &&
            parse_field(line, long_bytes, &field))
            vec_push(&format.fields, field);
    }
    map64_set(&formats->number_of_id, id, (uint32_t)formats->formats.count);
    vec_push(&formats->formats, format);
}

void field_formats_init(struct field_formats *formats, const struct tracing *tracing)
{
    *formats = (struct field_formats){.swapped = tracing->is_big_endian != HOST_IS_BIG_ENDIAN};
    VEC_EACH (format, &tracing->formats)
        add_format(formats, &format->text, tracing->long_bytes);
}

void field_formats_deinit(struct field_formats *formats)
{
    VEC_EACH (format, &formats->formats) {
        VEC_EACH (field, &format->fields)
            free(field->name);
        vec_deinit(&format->fields);
    }
    vec_deinit(&formats->formats);
    map64_deinit(&formats->number_of_id);
}

static uint64_t take_integer(struct cursor *bytes, size_t size_bytes, bool is_signed)
{
    uint64_t value = size_bytes == 1   ? cursor_u8(bytes)
                     : size_bytes == 2 ? cursor_u16(bytes)
                     : size_bytes == 4 ? cursor_u32(bytes)
                                       : cursor_u64(bytes);
    uint64_t sign = is_signed ? UINT64_C(1) << (8 * size_bytes - 1) : 0;
    return (value ^ sign) - sign;
}

static struct cursor bytes_of(const struct field *field, struct cursor payload)
{
    struct cursor rest = payload;
    cursor_take(&rest, field->offset);
    if (field->place == PLACE_TAIL)
        return rest;
    if (field->place == PLACE_FIXED)
        return cursor_slice(&rest, field->size_bytes);
    uint32_t location = cursor_u32(&rest);
    if (field->place == PLACE_POINTED && !rest.overrun)
        rest = payload;
    cursor_take(&rest, location & UINT16_MAX);
    return cursor_slice(&rest, location >> 16);
}

/* False if there is no room, which takes arrays that overlap. */
static bool decode_array(const struct field *field, struct cursor bytes, u64_vec *elements,
                         size_t room, struct field_value *value)
{
    value->count = bytes.left / field->element_bytes;
    if (value->count > room - elements->count)
        return false;
    vec_reserve(elements, room); /* all at once, so that the earlier arrays do not move */
    value->data = elements->items + elements->count;
    for (size_t i = 0; i < value->count; i++)
        elements->items[elements->count++] =
            take_integer(&bytes, field->element_bytes, field->type == FIELD_SIGNED_ARRAY);
    return true;
}

bool field_is_number(const struct field *field)
{
    return field->type == FIELD_SIGNED || field->type == FIELD_UNSIGNED;
}

bool field_decode(const struct field_formats *formats, const struct field *field,
                  struct cursor payload, u64_vec *elements, struct field_value *value)
{
    struct cursor bytes = bytes_of(field, cursor_over(payload.at, payload.left, formats->swapped));
    *value = (struct field_value){.name = field->name, .type = field->type};
    if (bytes.overrun)
        return false;
    if (field_is_number(field)) {
        value->number = take_integer(&bytes, field->size_bytes, field->type == FIELD_SIGNED);
    } else if (field->type == FIELD_TEXT || field->type == FIELD_BYTES) {
        value->data = bytes.at;
        value->count = field->type == FIELD_TEXT ? strnlen(value->data, bytes.left) : bytes.left;
    } else {
        return decode_array(field, bytes, elements, payload.left, value);
    }
    return true;
}

void fields_decode(const struct field_formats *formats, struct cursor payload,
                   struct decoded_fields *out)
{
    out->count = out->elements.count = 0;
    uint32_t format = fields_format_of(formats, payload);
    if (format == NO_ID)
        return;
    VEC_EACH (field, &formats->formats.items[format].fields) {
        struct field_value value;
        if (field_decode(formats, field, payload, &out->elements, &value))
            vec_push(out, value);
    }
}

const struct field *fields_find(const struct field_formats *formats, uint32_t format,
                                const char *name)
{
    VEC_EACH (field, &formats->formats.items[format].fields)
        if (!strcmp(field->name, name))
            return field;
    return NULL;
}

struct fixed_field field_as_fixed(const struct field *field)
{
    uint16_t size_bytes = field->element_bytes ? field->element_bytes : field->size_bytes;
    return (struct fixed_field){field->offset, field->place == PLACE_FIXED ? size_bytes : 0,
                                field->type == FIELD_SIGNED};
}

void fields_list(const struct field_formats *formats, uint32_t format, string_vec *names)
{
    VEC_EACH (field, &formats->formats.items[format].fields) {
        bool is_listed = false;
        VEC_EACH (name, names)
            is_listed |= !strcmp(*name, field->name);
        if (!is_listed)
            vec_push(names, must_strdup(field->name));
    }
}

void decoded_fields_deinit(struct decoded_fields *fields)
{
    vec_deinit(&fields->elements);
    vec_deinit(fields);
}
