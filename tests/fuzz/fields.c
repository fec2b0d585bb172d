/* Two bytes of byte order and word size, a tracepoint's format, a NUL, and a payload. */
#include "format/fields.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size, false);
    AUTO(tracing_deinit) struct tracing tracing = {.is_big_endian = cursor_u8(&input) & 1};
    tracing.long_bytes = cursor_u8(&input);
    struct tracepoint_format format = {0};
    buf_add_string(&format.text, cursor_string(&input));
    vec_push(&tracing.formats, format);

    AUTO(field_formats_deinit) struct field_formats formats;
    AUTO(decoded_fields_deinit) struct decoded_fields fields = {0};
    field_formats_init(&formats, &tracing);
    fields_decode(&formats, input, &fields);
    AUTO(buf_deinit) struct buf copy = {0}; /* so that a sanitizer sees every byte read */
    VEC_EACH (field, &fields) {
        buf_add(&copy, field->data, field->count * (field->type >= FIELD_SIGNED_ARRAY ? 8 : 1));
        if (!*field->name || field->count > input.left)
            abort();
    }
    return 0;
}
