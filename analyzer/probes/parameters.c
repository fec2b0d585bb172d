#include "analyzer/probes/parameters.h"

#include <dwarf.h>

#include "common/text.h"

#define NOT_AN_INTEGER "it is not an integer or a pointer"
#define NOT_KEPT "the compiler did not keep it where the kernel can fetch it"
#define REWRITTEN "the compiler changed how this function is called"

enum { MAX_ORIGINS = 8, FLOAT_REGISTERS = 8 };

enum type_class { CLASS_VOID, CLASS_INTEGER, CLASS_FLOAT, CLASS_OTHER };

static bool follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), target);
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? number : 0;
}

static Dwarf_Die origin_of(Dwarf_Die die)
{
    for (int step = 0; step < MAX_ORIGINS && dwarf_hasattr(&die, DW_AT_abstract_origin); step++)
        follow(&die, DW_AT_abstract_origin, &die);
    return die;
}

/* Of the type that `die` has. */
static enum type_class classify(const struct binary *binary, Dwarf_Die die, struct value_type *type)
{
    if (!follow(&die, DW_AT_type, &die))
        return CLASS_VOID;
    if (dwarf_peel_type(&die, &die) != 0 ||
        (dwarf_tag(&die) == DW_TAG_enumeration_type && follow(&die, DW_AT_type, &die) &&
         dwarf_peel_type(&die, &die) != 0))
        return CLASS_OTHER;
    int tag = dwarf_tag(&die), size_bytes = dwarf_bytesize(&die);
    uint64_t encoding = number_of(&die, DW_AT_encoding);
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
        tag == DW_TAG_rvalue_reference_type) {
        *type = (struct value_type){'x', pointer_bytes(binary)};
        return CLASS_INTEGER;
    }
    if ((tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type) ||
        (size_bytes != 1 && size_bytes != 2 && size_bytes != 4 && size_bytes != 8))
        return CLASS_OTHER;
    bool is_unsigned = encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char ||
                       encoding == DW_ATE_boolean || encoding == DW_ATE_UTF;
    *type = (struct value_type){is_unsigned ? 'u' : 's', (uint8_t)size_bytes};
    if (is_unsigned || encoding == DW_ATE_signed || encoding == DW_ATE_signed_char ||
        tag == DW_TAG_enumeration_type)
        return CLASS_INTEGER;
    return encoding == DW_ATE_float ? CLASS_FLOAT : CLASS_OTHER;
}

/* gcc renames a function whose arguments or result it changes. Go has conventions of its own. */
static bool has_altered_symbol(const struct binary *binary, uint64_t svma)
{
    VEC_EACH (symbol, &binary->symbols) {
        const char *dot = symbol->start == svma ? strchr(symbol->name, '.') : NULL;
        if (dot &&
            (!text_starts_with(dot, ".lto_priv.") || strstr(dot, ".isra") ||
             strstr(dot, ".constprop")) &&
            strcmp(dot, ".localalias") != 0)
            return true;
    }
    return false;
}

static bool is_altered(const struct binary *binary, Dwarf_Die *function, uint64_t svma)
{
    return has_altered_symbol(binary, svma) ||
           (function->addr && number_of(function, DW_AT_calling_convention) > DW_CC_normal);
}

/* Where the integer argument `index` is at the first instruction, if all before it are words. */
static struct operand word_at_entry(const struct binary *binary, size_t index)
{
    static const uint32_t x86_64[] = {5, 4, 1, 2, 8, 9};
    uint16_t machine = binary->files.code.header.e_machine;
    size_t in_registers = machine == EM_X86_64 ? ARRAY_SIZE(x86_64) : 8;
    if (machine != EM_X86_64 && machine != EM_AARCH64)
        return operand_missing("the calling convention of this architecture is not known");
    if (index < in_registers)
        return (struct operand){.kind = OPERAND_REGISTER,
                                .dwarf_register =
                                    machine == EM_X86_64 ? x86_64[index] : (uint32_t)index};
    return (struct operand){.kind = OPERAND_MEMORY,
                            .dwarf_register = stack_register(machine),
                            .number = 8 * (int64_t)(index - in_registers + (machine == EM_X86_64))};
}

struct operand parameter_by_convention(const struct binary *binary, uint64_t svma, size_t index)
{
    bool is_entry = false;
    VEC_EACH (symbol, &binary->symbols)
        is_entry |= symbol->start == svma;
    struct operand operand = !is_entry ? operand_missing("an inlined copy does not describe it")
                             : has_altered_symbol(binary, svma) ? operand_missing(REWRITTEN)
                                                                : word_at_entry(binary, index);
    operand.type = (struct value_type){'x', pointer_bytes(binary)};
    return operand;
}

static struct operand register_operand(const Dwarf_Op *step)
{
    if (step->atom >= DW_OP_reg0 && step->atom <= DW_OP_reg31)
        return (struct operand){.kind = OPERAND_REGISTER,
                                .dwarf_register = step->atom - DW_OP_reg0};
    if (step->atom >= DW_OP_breg0 && step->atom <= DW_OP_breg31)
        return (struct operand){.kind = OPERAND_MEMORY,
                                .dwarf_register = step->atom - DW_OP_breg0,
                                .number = (int64_t)step->number};
    return operand_missing(NOT_KEPT);
}

static struct operand in_frame(const struct binary *binary, Dwarf_Die *holder, uint64_t svma,
                               uint64_t offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *steps;
    size_t count;
    if (dwarf_getlocation_addr(dwarf_attr(holder, DW_AT_frame_base, &attribute), svma, &steps,
                               &count, 1) != 1 ||
        count != 1)
        return operand_missing(NOT_KEPT);
    struct operand base =
        steps->atom == DW_OP_call_frame_cfa ? frame_address(binary, svma) : register_operand(steps);
    base.kind = base.kind ? OPERAND_MEMORY : OPERAND_MISSING;
    base.number = (int64_t)((uint64_t)base.number + offset);
    return base;
}

static struct operand constant_operand(uint64_t number)
{
    return (struct operand){.kind = OPERAND_CONSTANT, .number = (int64_t)number};
}

static struct operand computed_value(const Dwarf_Op *step)
{
    struct operand operand = register_operand(step);
    if (step->atom >= DW_OP_lit0 && step->atom <= DW_OP_lit31)
        return constant_operand(step->atom - DW_OP_lit0);
    if (step->atom >= DW_OP_const1u && step->atom <= DW_OP_consts)
        return constant_operand(step->number);
    if (operand.kind != OPERAND_MEMORY || operand.number)
        return operand_missing(NOT_KEPT);
    operand.kind = OPERAND_REGISTER;
    return operand;
}

static struct operand constant_of(Dwarf_Attribute *attribute)
{
    Dwarf_Word number;
    Dwarf_Sword signed_number;
    if (dwarf_whatform(attribute) == DW_FORM_sdata ||
        dwarf_whatform(attribute) == DW_FORM_implicit_const)
        return dwarf_formsdata(attribute, &signed_number) == 0
                   ? constant_operand((uint64_t)signed_number)
                   : operand_missing(NOT_KEPT);
    return dwarf_formudata(attribute, &number) == 0 ? constant_operand(number)
                                                    : operand_missing(NOT_KEPT);
}

static bool is_argument_register(const struct binary *binary, struct operand operand)
{
    for (size_t i = 0; word_at_entry(binary, i).kind == OPERAND_REGISTER; i++)
        if (operand.kind == OPERAND_REGISTER &&
            operand.dwarf_register == word_at_entry(binary, i).dwarf_register)
            return true;
    return false;
}

/*
 * A list of locations holds at each address. A single one may hold only once the prologue has put
 * the value there, and until then it is where it was `passed`.
 */
static struct operand locate(const struct binary *binary, struct site_instance *instance,
                             Dwarf_Die *parameter, uint64_t svma, struct operand passed)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *steps;
    size_t count;
    bool is_inlined = instance->die.addr != instance->holder.addr;
    if (dwarf_attr(parameter, DW_AT_const_value, &attribute))
        return constant_of(&attribute);
    if (dwarf_getlocation_addr(dwarf_attr(parameter, DW_AT_location, &attribute), svma, &steps,
                               &count, 1) != 1 ||
        !count)
        return operand_missing(NOT_KEPT);
    if (count == 2 && steps[1].atom == DW_OP_stack_value)
        return computed_value(steps);
    /* clang describes a bool by the steps that narrow the register in which it came. */
    struct operand first = computed_value(steps);
    if (!is_inlined && steps[count - 1].atom == DW_OP_stack_value &&
        first.kind == OPERAND_REGISTER && passed.kind == OPERAND_REGISTER &&
        first.dwarf_register == passed.dwarf_register)
        return passed;
    struct operand operand = count != 1 ? operand_missing(NOT_KEPT)
                             : steps->atom == DW_OP_fbreg
                                 ? in_frame(binary, &instance->holder, svma, steps->number)
                                 : register_operand(steps);
    unsigned form = dwarf_whatform(&attribute);
    if (form == DW_FORM_sec_offset || form == DW_FORM_loclistx || form == DW_FORM_data4 ||
        form == DW_FORM_data8)
        return operand;
    if (is_inlined)
        return operand.kind == OPERAND_REGISTER ? operand : operand_missing(NOT_KEPT);
    return is_argument_register(binary, operand) ? operand : passed;
}

static bool find_concrete(Dwarf_Die *function, Dwarf_Die *declared, Dwarf_Die *concrete)
{
    for (int end = dwarf_child(function, concrete); !end; end = dwarf_siblingof(concrete, concrete))
        if (origin_of(*concrete).addr == declared->addr)
            return true;
    return false;
}

static bool is_go_result(Dwarf_Die *parameter)
{
    Dwarf_Attribute attribute;
    bool is_set = false;
    dwarf_formflag(dwarf_attr(parameter, DW_AT_variable_parameter, &attribute), &is_set);
    return is_set;
}

void parameters_at(const struct binary *binary, struct site_instance instance, uint64_t svma,
                   parameter_vec *parameters)
{
    Dwarf_Die function = origin_of(instance.die), declared, concrete;
    struct value_type type = {0};
    size_t words = 0, floats = 0;
    /* On x86-64, the address for a large result may come before the arguments. */
    const char *doubt = is_altered(binary, &instance.die, svma) ? REWRITTEN
                        : classify(binary, function, &type) == CLASS_OTHER &&
                                binary->files.code.header.e_machine == EM_X86_64
                            ? "a structure that is returned may have moved it"
                            : NULL;
    for (int end = dwarf_child(&function, &declared); !end;
         end = dwarf_siblingof(&declared, &declared)) {
        int tag = dwarf_tag(&declared);
        if ((tag != DW_TAG_formal_parameter && tag != DW_TAG_GNU_formal_parameter_pack) ||
            is_go_result(&declared))
            continue;
        enum type_class class = classify(binary, declared, &type);
        struct operand passed = doubt ? operand_missing(doubt) : word_at_entry(binary, words);
        struct operand operand = class != CLASS_INTEGER ? operand_missing(NOT_AN_INTEGER)
                                 : find_concrete(&instance.die, &declared, &concrete)
                                     ? locate(binary, &instance, &concrete, svma, passed)
                                     : operand_missing(NOT_KEPT);
        operand.type = type;
        vec_push(parameters, (struct parameter){dwarf_diename(&declared), operand});
        words += class == CLASS_INTEGER;
        if (class != CLASS_INTEGER && (class != CLASS_FLOAT || ++floats > FLOAT_REGISTERS))
            doubt = "an argument before it, such as a structure, may have moved it";
    }
}

struct operand result_of(const struct binary *binary, struct site_instance instance, uint64_t svma)
{
    struct operand result = {.kind = OPERAND_RESULT, .type = {'x', pointer_bytes(binary)}};
    enum type_class class =
        instance.die.addr ? classify(binary, instance.holder, &result.type) : CLASS_INTEGER;
    if (class != CLASS_INTEGER || result.type.size_bytes > pointer_bytes(binary))
        return operand_missing(class == CLASS_VOID ? "the function returns nothing"
                                                   : NOT_AN_INTEGER);
    return is_altered(binary, &instance.holder, svma) ? operand_missing(REWRITTEN) : result;
}
