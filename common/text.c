#include "common/text.h"

#include <ctype.h>

/* Length of the valid UTF-8 sequence at `text`, or 0. */
static size_t utf8_decode(const char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = (uint8_t)text[0];
    *code = first;
    if (first < 0x80)
        return 1;
    if (first < 0xc0 || first >= 0xf8)
        return 0;
    size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
    *code = first & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | ((uint8_t)text[i] & 0x3f);
    }
    bool is_surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code < smallest[length] || *code > 0x10ffff || is_surrogate ? 0 : length;
}

static bool is_active(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* With `reserved` NULL, only invalid bytes are escaped. */
static void add_escaped(struct buf *out, const char *name, const char *reserved)
{
    const char *plain = name;
    while (*name) {
        uint32_t code;
        size_t length = utf8_decode(name, &code);
        if (length && !(reserved && (is_active(code) || (*reserved && strchr(reserved, *name))))) {
            name += length;
            continue;
        }
        buf_add(out, plain, (size_t)(name - plain));
        buf_printf(out, "\\x%02x", (uint8_t)*name);
        plain = ++name;
    }
    buf_add(out, plain, (size_t)(name - plain));
}

void text_add_utf8(struct buf *out, const char *name)
{
    add_escaped(out, name, NULL);
}

void text_add_inert(struct buf *out, const char *name, const char *reserved)
{
    add_escaped(out, name, reserved);
}

char *text_inert(const char *name)
{
    struct buf out = {0};
    text_add_inert(&out, name, "");
    return buf_take(&out);
}

static bool starts_character(char byte)
{
    return ((uint8_t)byte & 0xc0) != 0x80;
}

size_t text_width(const char *inert)
{
    size_t width = 0;
    for (; *inert; inert++)
        width += starts_character(*inert);
    return width;
}

size_t text_add_fitted(struct buf *out, const char *inert, size_t width)
{
    size_t full_width = text_width(inert);
    if (full_width <= width) {
        buf_add_string(out, inert);
        return full_width;
    }
    size_t dots = min_u64(3, width), size = 0;
    for (size_t kept = 0; !starts_character(inert[size]) || kept++ < width - dots;)
        size++;
    buf_add(out, inert, size);
    buf_fill(out, '.', dots);
    return width;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

char *text_next_line(char **rest)
{
    while (*rest) {
        char *line = text_trim(strsep(rest, "\n"));
        if (*line)
            return line;
    }
    return NULL;
}

void text_split(const char *text, const char *separators, string_vec *pieces)
{
    AUTO_FREE char *copy = must_strdup(text);
    for (char *rest = copy; rest;) {
        const char *piece = text_trim(strsep(&rest, separators));
        if (*piece)
            vec_push(pieces, must_strdup(piece));
    }
}

void text_add_hex_bytes(struct buf *out, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        buf_add_hex(out, bytes[i] >> 4, 1);
        buf_add_hex(out, bytes[i] & 15, 1);
    }
}

bool text_parse_hex_bytes(const char *hex, uint8_t *bytes, size_t capacity, size_t *size)
{
    for (*size = 0; *hex; hex += 2) {
        int high = hex_digit_value(hex[0]), low = hex_digit_value(hex[1]);
        if (high < 0 || low < 0 || *size == capacity)
            return false;
        bytes[(*size)++] = (uint8_t)(high << 4 | low);
    }
    return true;
}

bool text_take_hex(const char **text, uint64_t *value)
{
    const char *start = *text + ((*text)[0] == '0' && ((*text)[1] | 0x20) == 'x' ? 2 : 0),
               *at = start;
    uint64_t result = 0;
    for (int digit; (digit = hex_digit_value(*at)) >= 0; at++)
        result = result << 4 | (uint64_t)digit;
    *text = at;
    *value = result;
    return at > start && at - start <= 16;
}

void text_add_wrapped(struct buf *out, const char *inert, size_t width)
{
    for (const char *line = inert; *line; line += *line == ' ') {
        size_t length = strlen(line), room = width > 20 ? width - 2 : length;
        const char *space = length > room ? memrchr(line, ' ', room + 1) : NULL;
        length = space && space > line ? (size_t)(space - line) : length;
        buf_printf(out, "%s%.*s\n", line == inert ? "" : "  ", (int)length, line);
        line += length;
    }
}
