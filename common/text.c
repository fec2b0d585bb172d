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

static bool is_plain_ascii(char c)
{
    return c >= ' ' && c <= '~';
}

/* With `reserved` NULL, only invalid bytes are escaped. */
static void add_escaped(struct buf *out, const char *name, const char *reserved)
{
    const char *plain = name;
    while (!(reserved && *reserved) && is_plain_ascii(*name))
        name++;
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

/* As a terminal counts them. wcwidth would depend on the locale, and so would piped output. */
static size_t columns_of(uint32_t code)
{
    static const struct {
        uint32_t first, last, columns;
    } ranges[] = {
        {0x300, 0x36f, 0},     {0x1100, 0x115f, 2},   {0x200b, 0x200f, 0},   {0x20d0, 0x20f0, 0},
        {0x2e80, 0x303e, 2},   {0x3041, 0x3098, 2},   {0x3099, 0x309a, 0},   {0x309b, 0xa4cf, 2},
        {0xac00, 0xd7a3, 2},   {0xf900, 0xfaff, 2},   {0xfe00, 0xfe0f, 0},   {0xfe30, 0xfe6f, 2},
        {0xff01, 0xff60, 2},   {0xffe0, 0xffe6, 2},   {0x1f300, 0x1f64f, 2}, {0x1f680, 0x1f6ff, 2},
        {0x1f900, 0x1faff, 2}, {0x20000, 0x3fffd, 2},
    };
    for (size_t i = 0; i < ARRAY_SIZE(ranges) && code >= ranges[i].first; i++)
        if (code <= ranges[i].last)
            return ranges[i].columns;
    return 1;
}

/* The columns of the longest start of `inert` that fits in `room`. `size` gets its bytes. */
static size_t measure(const char *inert, size_t room, size_t *size)
{
    size_t width = 0;
    while (width < room && is_plain_ascii(inert[width]))
        width++;
    for (*size = width; inert[*size];) {
        uint32_t code;
        size_t length = utf8_decode(inert + *size, &code), columns = length ? columns_of(code) : 1;
        if (columns > room - width)
            break;
        width += columns;
        *size += max_u64(length, 1);
    }
    return width;
}

size_t text_width(const char *inert)
{
    size_t size;
    return measure(inert, SIZE_MAX, &size);
}

size_t text_add_fitted(struct buf *out, const char *inert, size_t width)
{
    size_t size, kept = measure(inert, width, &size);
    if (!inert[size]) {
        buf_add(out, inert, size);
        return kept;
    }
    kept = measure(inert, width - min_u64(3, width), &size);
    buf_add(out, inert, size);
    buf_fill(out, '.', width - kept); /* one more where a wide character would be cut in two */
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
    /* Symbol lists are mostly hex, and no branch can guess whether a digit or a letter is next. */
    /* clang-format off */
    static const uint8_t values_plus_one[256] = {['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
                                                 ['A'] = 11, 12, 13, 14, 15, 16,
                                                 ['a'] = 11, 12, 13, 14, 15, 16};
    /* clang-format on */
    const char *start = *text + ((*text)[0] == '0' && ((*text)[1] | 0x20) == 'x' ? 2 : 0),
               *at = start;
    uint64_t result = 0;
    for (uint64_t digit; (digit = values_plus_one[(uint8_t)*at]); at++)
        result = result << 4 | (digit - 1);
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
