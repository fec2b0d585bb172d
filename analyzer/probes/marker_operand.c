#include "analyzer/probes/marker_operand.h"

#include <ctype.h>
#include <errno.h>

#include "common/text.h"

#define UNREADABLE "the kernel cannot fetch an operand of its form"

void marker_split_arguments(const char *arguments, string_vec *words)
{
    while (*(arguments += strspn(arguments, " "))) {
        size_t length = 0;
        for (int depth = 0; arguments[length] && (depth > 0 || arguments[length] != ' '); length++)
            depth += !!strchr("[(", arguments[length]) - !!strchr("])", arguments[length]);
        vec_push(words, must_strndup(arguments, length));
        arguments += length;
    }
}

static bool take(const char **text, const char *prefix)
{
    bool is_there = text_starts_with(*text, prefix);
    *text += is_there ? strlen(prefix) : 0;
    return is_there;
}

static bool take_number(const char **text, int64_t *number)
{
    char *end;
    if (!isdigit((unsigned char)(*text)[**text == '-' || **text == '+']))
        return false;
    errno = 0;
    *number = (int64_t)strtoull(*text, &end, 0);
    *text = end;
    return !errno;
}

/* Whether `name` is the whole of an x86 register, or its low part; and then how wide. */
static uint8_t x86_width(const char *name, const char *kernel_name)
{
    if (*kernel_name == 'r') {
        if (!take(&name, kernel_name) || (*name && name[1]))
            return 0;
        return !*name ? 8 : *name == 'd' ? 4 : *name == 'w' ? 2 : *name == 'b';
    }
    if (*name && strchr("re", *name) && !strcmp(name + 1, kernel_name))
        return *name == 'r' ? 8 : 4;
    AUTO_FREE char *low = must_asprintf("%.*sl", kernel_name[1] == 'x' ? 1 : 2, kernel_name);
    return !strcmp(name, kernel_name) ? 2 : !strcmp(name, low);
}

static uint8_t aarch64_width(const char *name, const char *kernel_name)
{
    return !strcmp(name, kernel_name)                                                  ? 8
           : *name == 'w' && *kernel_name == 'x' && !strcmp(name + 1, kernel_name + 1) ? 4
                                                                                       : 0;
}

/* Returns the width in bytes, or 0 if `*text` does not begin with a general register. */
static uint8_t take_register(const char **text, uint16_t machine, uint32_t *number)
{
    AUTO_FREE char *name = must_strndup(*text, strcspn(*text, ",)] "));
    for (*number = 0; register_name(machine, *number); ++*number) {
        uint8_t width = (machine == EM_AARCH64 ? aarch64_width
                                               : x86_width)(name, register_name(machine, *number));
        if (width) {
            *text += strlen(name);
            return width;
        }
    }
    return 0;
}

/* Several files may each have a static variable of one name, and nothing tells which is meant. */
static bool take_variable(const char **text, const struct marker_site *site, int64_t *svma)
{
    AUTO_FREE char *name = must_strndup(*text, strcspn(*text, "+-("));
    const struct symbol *found = NULL;
    VEC_EACH (symbol, site->variables) {
        if (strcmp(symbol->name, name) != 0)
            continue;
        if (found && found->start != symbol->start)
            return false;
        found = symbol;
    }
    *text += strlen(name);
    *svma = found ? (int64_t)found->start : 0;
    return found;
}

/* [OFFSET+]NAME[+OFFSET][(%rip)] */
static struct operand x86_variable(const struct marker_site *site, const char *text)
{
    int64_t before = 0, after = 0, svma;
    if (take_number(&text, &before) && !take(&text, "+"))
        return operand_missing(UNREADABLE);
    if (!take_variable(&text, site, &svma))
        return operand_missing("it is in a variable that no one symbol names");
    take_number(&text, &after);
    take(&text, "(%rip)");
    uint64_t address = (uint64_t)svma + (uint64_t)before + (uint64_t)after;
    return *text ? operand_missing(UNREADABLE)
                 : (struct operand){.kind = OPERAND_VARIABLE,
                                    .number = (int64_t)(address - site->svma + site->file_offset)};
}

static struct operand x86_operand(const struct marker_site *site, const char *text,
                                  uint8_t size_bytes)
{
    struct operand operand = {0};
    bool is_valid;
    if (take(&text, "$")) {
        operand.kind = OPERAND_CONSTANT;
        is_valid = take_number(&text, &operand.number);
    } else if (take(&text, "%")) {
        operand.kind = OPERAND_REGISTER;
        is_valid = take_register(&text, site->machine, &operand.dwarf_register) >= size_bytes;
    } else if (text_ends_with(text, "(%rip)") || !strchr(text, '%')) {
        return x86_variable(site, text);
    } else {
        operand.kind = OPERAND_MEMORY;
        take_number(&text, &operand.number);
        is_valid = take(&text, "(%") &&
                   take_register(&text, site->machine, &operand.dwarf_register) ==
                       (site->machine == EM_386 ? 4 : 8) &&
                   take(&text, ")");
    }
    return is_valid && !*text ? operand : operand_missing(UNREADABLE);
}

static struct operand aarch64_operand(const char *text, uint8_t size_bytes)
{
    struct operand operand = {.kind = OPERAND_CONSTANT};
    bool is_valid = true;
    if (take(&text, "[")) {
        operand.kind = OPERAND_MEMORY;
        is_valid = take_register(&text, EM_AARCH64, &operand.dwarf_register) == 8;
        if (take(&text, ",")) {
            text += strspn(text, " #");
            is_valid &= take_number(&text, &operand.number);
        }
        is_valid &= take(&text, "]");
    } else if (isalpha((unsigned char)*text) && !take(&text, "xzr") && !take(&text, "wzr")) {
        operand.kind = OPERAND_REGISTER;
        is_valid = take_register(&text, EM_AARCH64, &operand.dwarf_register) >= size_bytes;
    } else if (*text) {
        take(&text, "#");
        is_valid = take_number(&text, &operand.number);
    }
    return is_valid && !*text ? operand : operand_missing(UNREADABLE);
}

struct operand marker_operand(const struct marker_site *site, const char *word)
{
    struct value_type type = {.style = take(&word, "-") ? 's' : 'u'};
    if (!*word || !strchr("1248", *word) || word[1] != '@' || !word[2])
        return operand_missing("it is not an integer of a stated size");
    if (stack_register(site->machine) == NO_ID)
        return operand_missing("the operands of this architecture are not known");
    type.size_bytes = (uint8_t)(*word - '0');
    struct operand operand = site->machine == EM_AARCH64
                                 ? aarch64_operand(word + 2, type.size_bytes)
                                 : x86_operand(site, word + 2, type.size_bytes);
    operand.type = type;
    return operand;
}
