#include "analyzer/symbols/kallsyms.h"

#include "common/text.h"

#include <inttypes.h>

/* Symbols have no sizes. None is taken to be longer than this, however far off the next one is. */
#define LONGEST_FUNCTION_BYTES (256 * KIB)
#define LONGEST_VARIABLE_BYTES (64 * MIB)
#define LAST_SYMBOL_BYTES (4 * KIB)

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

/* Cuts the next word out of a line. */
static char *take_word(char **rest)
{
    char *word = *rest;
    while (is_blank(*word))
        word++;
    char *end = word + strcspn(word, " \t\r");
    *rest = end + (*end != '\0');
    *end = '\0';
    return word;
}

/* These mark where code stops, and name nothing. */
static bool is_end_marker(const char *name)
{
    return name[0] == '_' && name[1] == 'e' &&
           (!strcmp(name, "_etext") || !strcmp(name, "_einittext") || !strcmp(name, "_end"));
}

/* "ADDRESS TYPE NAME [GROUP]" */
static void parse_line(struct kallsyms *kallsyms, char *line, bool with_data)
{
    uint64_t address;
    const char *after = *line == 'f' ? line : line + strspn(line, " \t\xef\xbb\xbf");
    if (!text_take_hex(&after, &address) || !address || !is_blank(*after))
        return;
    char *rest = line + (after - line);
    while (is_blank(*rest))
        rest++;
    char type = *rest;
    bool is_code = (type | 0x20) == 't' || (type | 0x20) == 'w';
    if (!type || !is_blank(*++rest) || (!is_code && (!with_data || (type | 0x20) == 'a')))
        return;
    const char *name = take_word(&rest), *group = *rest ? take_word(&rest) : "";
    if (!*name || *name == '$') /* Arm marks code and data with $x and $d */
        return;
    if (name[0] == '_' && name[1] != '_' && text_ends_with(name, "text"))
        vec_push(&kallsyms->landmarks, (struct symbol){.start = address, .name = name});
    uint64_t longest = is_code ? LONGEST_FUNCTION_BYTES : LONGEST_VARIABLE_BYTES;
    vec_push(
        is_code ? &kallsyms->code : &kallsyms->data,
        (struct symbol){.start = address,
                        .end = address + (is_end_marker(name) ? 0 : min_u64(longest, ~address)),
                        .name = name,
                        .group = (uint16_t)(*group ? intern_string(&kallsyms->groups, group) : 0),
                        .binding = (type == 'W'   ? BINDING_WEAK
                                    : type & 0x20 ? BINDING_LOCAL
                                                  : BINDING_GLOBAL) &
                                   3,
                        .is_open_ended = true});
}

static void finish(struct symbol_table *table)
{
    symbol_table_finish(table);
    if (table->count) {
        struct symbol *last = vec_last(table);
        last->end = last->start + min_u64(last->end - last->start, LAST_SYMBOL_BYTES);
    }
}

void kallsyms_parse(struct kallsyms *kallsyms, bool with_data)
{
    intern_string(&kallsyms->groups, "");
    char *line = buf_string(&kallsyms->text), *end = line + kallsyms->text.size;
    vec_reserve(&kallsyms->code, kallsyms->text.size / 32);
    while (line < end) {
        char *line_end = memchr(line, '\n', (size_t)(end - line));
        line_end = line_end ? line_end : end;
        *line_end = '\0';
        parse_line(kallsyms, line, with_data);
        line = line_end + 1;
    }
    finish(&kallsyms->code);
    finish(&kallsyms->data);
}

void kallsyms_relocate(struct buf *text, uint64_t slide)
{
    AUTO(buf_deinit) struct buf before = *text;
    *text = (struct buf){0};
    char *rest = buf_string(&before);
    for (const char *line; (line = text_next_line(&rest));) {
        uint64_t address;
        line += strspn(line, " \t\xef\xbb\xbf");
        /* Per-CPU variables have small offsets, not addresses. */
        if (text_take_hex(&line, &address) && !strchr(line, '['))
            buf_printf(text, "%016" PRIx64 "%s\n", address + (address < GIB ? 0 : slide), line);
    }
}

const struct symbol *kallsyms_by_name(const struct kallsyms *kallsyms, const char *name)
{
    VEC_EACH (symbol, &kallsyms->landmarks)
        if (!strcmp(symbol->name, name))
            return symbol;
    return NULL;
}

void kallsyms_deinit(struct kallsyms *kallsyms)
{
    vec_deinit(&kallsyms->landmarks);
    buf_deinit(&kallsyms->text);
    vec_deinit(&kallsyms->code);
    vec_deinit(&kallsyms->data);
    intern_deinit(&kallsyms->groups);
}
