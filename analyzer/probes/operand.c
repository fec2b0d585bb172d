#include "analyzer/probes/operand.h"

#include <ctype.h>
#include <dwarf.h>
#include <inttypes.h>

#include "common/text.h"
#include "common/units.h"

#define IDENTIFIER_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum { MAX_FIELD_NAME_LENGTH = 32, MAX_ARGUMENT_NUMBER = 127 };

const char *register_name(uint16_t machine, uint32_t dwarf_register)
{
    static const char *const x86_64[] = {"ax", "dx", "cx",  "bx",  "si",  "di",  "bp",  "sp",
                                         "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"};
    static const char *const x86_32[] = {"ax", "cx", "dx", "bx", "sp", "bp", "si", "di"};
    static const char *const aarch64[] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",
                                          "x8",  "x9",  "x10", "x11", "x12", "x13", "x14", "x15",
                                          "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23",
                                          "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp"};
    if (machine == EM_X86_64 && dwarf_register < ARRAY_SIZE(x86_64))
        return x86_64[dwarf_register];
    if (machine == EM_386 && dwarf_register < ARRAY_SIZE(x86_32))
        return x86_32[dwarf_register];
    return machine == EM_AARCH64 && dwarf_register < ARRAY_SIZE(aarch64) ? aarch64[dwarf_register]
                                                                         : NULL;
}

uint32_t stack_register(uint16_t machine)
{
    for (uint32_t number = 0; register_name(machine, number); number++)
        if (!strcmp(register_name(machine, number), "sp"))
            return number;
    return NO_ID;
}

uint8_t pointer_bytes(const struct binary *binary)
{
    return binary->files.code.header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

static struct operand frame_address_in(Dwarf_CFI *cfi, uint64_t svma)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op *steps;
    size_t count;
    if (!cfi || dwarf_cfi_addrframe(cfi, svma, &frame) != 0 ||
        dwarf_frame_cfa(frame, &steps, &count) != 0 || count != 1 || steps->atom != DW_OP_bregx)
        return operand_missing("the frame that holds it is not described");
    return (struct operand){.kind = OPERAND_MEMORY,
                            .dwarf_register = (uint32_t)steps->number,
                            .number = (int64_t)steps->number2};
}

struct operand frame_address(const struct binary *binary, uint64_t svma)
{
    Dwarf_CFI *cfi = dwarf_getcfi_elf(binary->files.code.elf);
    struct operand address = frame_address_in(cfi, svma);
    dwarf_cfi_end(cfi);
    return address.kind ? address : frame_address_in(dwarf_getcfi(binary->info.dwarf), svma);
}

static bool parse_type(const char *text, struct value_type *type)
{
    uint64_t bits = 64;
    bool is_text = !strcmp(text, "string");
    if (!is_text && !(*text && strchr("sux", *text) && parse_decimal(text + 1, &bits)))
        return false;
    *type = (struct value_type){(char)(is_text ? 't' : *text), (uint8_t)(bits / 8)};
    return bits == 8 || bits == 16 || bits == 32 || bits == 64;
}

/* The name of a C++ operator has spaces too, as in "operator new" and "operator unsigned int". */
static bool asks_for_field(const char *before, const char *word)
{
    static const char *const keywords[] = {"char",  "short",  "int",     "long",
                                           "const", "double", "volatile"};
    for (size_t i = 0; i < ARRAY_SIZE(keywords); i++)
        if (!strcmp(word, keywords[i]))
            return false;
    word += *word == '$';
    const char *end = word + strspn(word, IDENTIFIER_CHARACTERS);
    return end > word &&
           (!*end || (*end == ':' && !end[1 + strspn(end + 1, IDENTIFIER_CHARACTERS)])) &&
           strcmp(before, "operator") != 0 && !text_ends_with(before, "::operator");
}

struct error *field_requests_take(char *place, field_request_vec *requests)
{
    for (char *space; (space = strrchr(place, ' '));) {
        char *type = space + 1;
        *space = '\0';
        if (!*type)
            continue;
        if (!asks_for_field(place, type)) {
            *space = ' ';
            break;
        }
        struct field_request request = {.name = must_strdup(strsep(&type, ":"))};
        vec_push(requests, request);
        memmove(requests->items + 1, requests->items, (requests->count - 1) * sizeof(request));
        requests->items[0] = request;
        if (type && !parse_type(type, &requests->items[0].type))
            return error_usage("'%s' is not a field's type; use string, or s, u or x with 8, 16, "
                               "32 or 64, as in arg1:s32",
                               type);
    }
    return NULL;
}

void field_requests_deinit(field_request_vec *requests)
{
    VEC_EACH (request, requests)
        free(request->name);
    vec_deinit(requests);
}

bool is_field_name(const char *name)
{
    size_t length = strspn(name, IDENTIFIER_CHARACTERS);
    return length && length <= MAX_FIELD_NAME_LENGTH && !name[length] &&
           !isdigit((unsigned char)*name) && !text_starts_with(name, "common_") &&
           !text_starts_with(name, "__probe_");
}

size_t argument_number(const char *name)
{
    uint64_t number;
    return text_starts_with(name, "arg") && parse_decimal(name + strlen("arg"), &number) &&
                   number <= MAX_ARGUMENT_NUMBER
               ? number
               : 0;
}

/* A constant's bits, extended as its type says. */
static int64_t as_type(int64_t number, struct value_type type)
{
    uint64_t sign = UINT64_C(1) << (8 * type.size_bytes - 1),
             bits = (uint64_t)number & (2 * sign - 1);
    return (int64_t)(type.style == 's' ? (bits ^ sign) - sign : bits);
}

/* Sites may differ in a value's type. One that is a constant can take any type that holds it. */
static bool find_common_type(const struct operand *operands, size_t count, struct value_type *type)
{
    *type = operands->type;
    for (size_t i = 0; i < count; i++)
        if (operands[i].kind != OPERAND_CONSTANT)
            *type = operands[i].type;
    for (const struct operand *operand = operands; operand < operands + count; operand++) {
        int64_t value = as_type(operand->number, operand->type);
        if (operand->kind == OPERAND_CONSTANT ? as_type(value, *type) != value
                                              : operand->type.size_bytes != type->size_bytes ||
                                                    operand->type.style != type->style)
            return false;
    }
    return true;
}

static void add_source(struct buf *out, uint16_t machine, const struct operand *operand)
{
    const char *name = register_name(machine, operand->dwarf_register);
    if (operand->kind == OPERAND_CONSTANT)
        buf_printf(out, "\\%" PRId64, as_type(operand->number, operand->type));
    else if (operand->kind == OPERAND_REGISTER)
        buf_printf(out, "%%%s", name);
    else if (operand->kind == OPERAND_MEMORY)
        buf_printf(out, "%+" PRId64 "(%%%s)", operand->number, name);
    else if (operand->kind == OPERAND_VARIABLE)
        buf_printf(out, "@+%" PRId64, operand->number);
    else
        buf_add_string(out, "$retval");
}

static const char *check_operand(uint16_t machine, const struct operand *operand,
                                 struct value_type wanted)
{
    if (operand->kind == OPERAND_MISSING)
        return operand->problem;
    if ((operand->kind == OPERAND_REGISTER || operand->kind == OPERAND_MEMORY) &&
        !register_name(machine, operand->dwarf_register))
        return "it is in a register that probes cannot read";
    uint8_t wanted_bytes = wanted.style == 't' && machine == EM_386 ? 4 : wanted.size_bytes;
    return operand->kind != OPERAND_CONSTANT && wanted_bytes > operand->type.size_bytes
               ? "it is narrower than the type that was asked for"
               : NULL;
}

static bool has_field(const struct probe_site *site, const char *name)
{
    AUTO_FREE char *fields = must_asprintf(" %s", site->fields ? site->fields : ""),
                   *start = must_asprintf(" %s=", name);
    return strstr(fields, start);
}

const char *sites_add_field(probe_site_vec *sites, uint16_t machine,
                            const struct field_request *field, const struct operand *operands)
{
    struct value_type type = field->type;
    for (size_t i = 0; i < sites->count; i++) {
        const char *problem = check_operand(machine, &operands[i], type);
        if (problem || has_field(&sites->items[i], field->name))
            return problem ? problem : "another field has that name";
    }
    if (!type.style && !find_common_type(operands, sites->count, &type))
        return "its type is not the same in all places";
    VEC_EACH (site, sites) {
        struct buf text = {0};
        if (site->fields)
            buf_printf(&text, "%s ", site->fields);
        buf_printf(&text, "%s=%s", field->name, type.style == 't' ? "+0(" : "");
        add_source(&text, machine, &operands[site - sites->items]);
        if (type.style == 't')
            buf_add_string(&text, "):string");
        else
            buf_printf(&text, ":%c%d", type.style, 8 * type.size_bytes);
        free(site->fields);
        site->fields = buf_take(&text);
    }
    return NULL;
}
