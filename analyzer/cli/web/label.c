#include "analyzer/cli/web/label.h"

#include <ctype.h>

#include "common/text.h"

#define ELLIPSIS "\xe2\x80\xa6"
enum { MIN_COLUMNS = 3, MAX_SCOPES = 8 };

/* The font is not known, so all that takes three bytes or more counts as wide, as Chinese is. */
static size_t columns_of_byte(const char *at)
{
    uint8_t byte = (uint8_t)*at;
    return (byte & 0xc0) == 0x80 ? 0 : byte >= 0xe0 && !text_starts_with(at, ELLIPSIS) ? 2 : 1;
}

static size_t columns_of(const char *text)
{
    size_t columns = 0;
    while (*text)
        columns += columns_of_byte(text++);
    return columns;
}

void label_add_cut(struct buf *out, const char *inert, size_t columns)
{
    if (columns_of(inert) <= columns) {
        buf_add_string(out, inert);
        return;
    }
    size_t size = 0;
    for (size_t used = 0; (used += columns_of_byte(inert + size)) < columns;)
        size++;
    buf_add(out, inert, size);
    if (!text_ends_with(buf_string(out), ELLIPSIS))
        buf_add_string(out, ELLIPSIS);
}

static bool is_in_word(char c)
{
    return isalpha((uint8_t)c) || c == '_';
}

/* Whether what follows a dot is a name, and not a compiler's suffix to the one before. */
static bool starts_name(const char *text)
{
    static const char *const suffixes[] = {"so",   "cold",     "isra", "constprop",
                                           "part", "lto_priv", "llvm", "localalias"};
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
        if (text_starts_with(text, suffixes[i]) && !is_in_word(text[strlen(suffixes[i])]))
            return false;
    return is_in_word(*text) && !(text_starts_with(text, "func") && isdigit((uint8_t)text[4]));
}

/* The name with what is in brackets left out, and where each of its inner scopes starts. */
static void outline(const char *name, struct buf *text, u32_vec *starts)
{
    bool has_dotted_scopes = *name != '[' && strcspn(name, ": ") >= strcspn(name, "(");
    size_t depth = 0;
    char before = '\0';
    for (const char *at = name; *at; before = *at++) {
        if (!depth && text_starts_with(at, "operator") && !is_in_word(before)) {
            buf_add_string(text, at);
            return;
        }
        if (*at == '<' || *at == '(') {
            if (!depth++)
                buf_printf(text, "%c%s", *at, strchr(">)", at[1]) ? "" : ELLIPSIS);
        } else if (depth) {
            if ((*at == ')' || (*at == '>' && before != '-')) && !--depth)
                buf_add_char(text, *at);
        } else {
            buf_add_char(text, *at);
            if (*at == '.' ? has_dotted_scopes && starts_name(at + 1)
                           : *at == ':' && before == ':' && at[1])
                vec_push(starts, (uint32_t)text->size);
        }
    }
}

void label_add_fitted(struct buf *out, const char *inert, size_t columns)
{
    if (columns_of(inert) <= columns) {
        buf_add_string(out, inert);
        return;
    }
    if (columns < MIN_COLUMNS)
        return;
    AUTO(buf_deinit) struct buf outlined = {0};
    AUTO(u32_vec_deinit) u32_vec starts = {0};
    outline(inert, &outlined, &starts);
    const char *text = buf_string(&outlined);
    if (starts.count && columns_of(text) > columns) {
        for (size_t i = starts.count - min_u64(starts.count, MAX_SCOPES); i < starts.count; i++) {
            if (columns_of(text + starts.items[i]) < columns) {
                buf_printf(out, ELLIPSIS "%s", text + starts.items[i]);
                return;
            }
        }
        text += *vec_last(&starts);
    }
    label_add_cut(out, text, columns);
}
