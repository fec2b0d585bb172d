#include "format/tracing.h"

#include "common/cursor.h"

#include <inttypes.h>
#include <stdio.h>

static const char magic[] = {0x17, 0x08, 0x44, 't', 'r', 'a', 'c', 'i', 'n', 'g'};

/* Leaves a NUL after the text. */
static void take_text(struct cursor *cursor, uint64_t size, struct buf *text)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    buf_add(text, bytes, bytes ? size : 0);
    buf_string(text);
}

static void take_formats(struct tracing *tracing, struct cursor *cursor, const char *system)
{
    for (uint32_t left = cursor_u32(cursor); left && cursor->left; left--) {
        struct tracepoint_format format = {0};
        take_text(cursor, cursor_u64(cursor), &format.text);
        if (format.text.size) {
            format.system = must_strndup(system, 255);
            vec_push(&tracing->formats, format);
        } else {
            buf_deinit(&format.text);
        }
    }
}

bool tracing_parse(struct tracing *tracing, const void *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size, false);
    const uint8_t *start = cursor_take(&cursor, sizeof(magic));
    if (!start || memcmp(start, magic, sizeof(magic)) != 0)
        return false;
    cursor_string(&cursor); /* the version */
    tracing->is_big_endian = cursor_u8(&cursor);
    tracing->long_bytes = cursor_u8(&cursor);
    cursor.swapped = tracing->is_big_endian != HOST_IS_BIG_ENDIAN;
    cursor_u32(&cursor); /* the page size */
    cursor_string(&cursor);
    take_text(&cursor, cursor_u64(&cursor), &tracing->header_page);
    cursor_string(&cursor);
    take_text(&cursor, cursor_u64(&cursor), &tracing->header_event);
    take_formats(tracing, &cursor, "ftrace");
    for (uint32_t left = cursor_u32(&cursor); left && cursor.left; left--)
        take_formats(tracing, &cursor, cursor_string(&cursor));
    cursor_take(&cursor, cursor_u32(&cursor)); /* kallsyms, which perf leaves empty */
    take_text(&cursor, cursor_u32(&cursor), &tracing->printk_formats);
    return !cursor.overrun;
}

/* The block has its own byte order, which is that of the payloads. */
static void put_number(const struct tracing *tracing, struct buf *out, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        buf_add_char(out, (char)(value >> 8 * (tracing->is_big_endian ? size - 1 - i : i)));
}

static void put_text(const struct tracing *tracing, struct buf *out, const char *label,
                     const struct buf *text, size_t size_bytes)
{
    if (label)
        buf_add(out, label, strlen(label) + 1);
    put_number(tracing, out, text->size, size_bytes);
    buf_add(out, text->data, text->size);
}

void tracing_format(const struct tracing *tracing, struct buf *out)
{
    buf_add(out, magic, sizeof(magic));
    buf_add(out, "0.6", sizeof("0.6"));
    buf_add_char(out, (char)tracing->is_big_endian);
    buf_add_char(out, (char)tracing->long_bytes);
    put_number(tracing, out, 4096, 4);
    put_text(tracing, out, "header_page", &tracing->header_page, 8);
    put_text(tracing, out, "header_event", &tracing->header_event, 8);
    put_number(tracing, out, 0, 4);
    put_number(tracing, out, tracing->formats.count, 4); /* a system may be listed many times */
    VEC_EACH (format, &tracing->formats) {
        buf_add(out, format->system, strlen(format->system) + 1);
        put_number(tracing, out, 1, 4);
        put_text(tracing, out, NULL, &format->text, 8);
    }
    put_number(tracing, out, 0, 4);
    put_text(tracing, out, NULL, &tracing->printk_formats, 4);
    put_number(tracing, out, 0, 8); /* saved command names */
}

char *tracing_name_of(const struct tracing *tracing, uint64_t id)
{
    char id_line[32], name[128];
    snprintf(id_line, sizeof(id_line), "\nID: %" PRIu64 "\n", id);
    VEC_EACH (format, &tracing->formats)
        if (strstr(format->text.data, id_line) &&
            sscanf(format->text.data, "name: %127s", name) == 1)
            return must_asprintf("%s:%s", format->system, name);
    return NULL;
}

void tracing_deinit(struct tracing *tracing)
{
    buf_deinit(&tracing->header_page);
    buf_deinit(&tracing->header_event);
    buf_deinit(&tracing->printk_formats);
    VEC_EACH (format, &tracing->formats) {
        free(format->system);
        buf_deinit(&format->text);
    }
    vec_deinit(&tracing->formats);
}
