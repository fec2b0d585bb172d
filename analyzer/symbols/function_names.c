/* g++ gives a function without linkage no mangled name, so only its place tells its scopes. */
#include "analyzer/symbols/function_names.h"

#include "analyzer/symbols/demangle.h"
#include "common/text.h"

#include <dwarf.h>

enum { MAX_SCOPES = 32, MAX_LINKS = 8 };

bool unit_has_scopes(Dwarf_Die *unit)
{
    enum { CXX_17 = 0x2a, CXX_20 = 0x2b, CXX_23 = 0x3a }; /* which older headers lack */
    int language = dwarf_srclang(unit);
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
           language == CXX_17 || language == CXX_20 || language == CXX_23 ||
           language == DW_LANG_Rust;
}

Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute attribute;
    for (int step = 0; step < MAX_LINKS; step++)
        if (!dwarf_formref_die(dwarf_attr(&die,
                                          dwarf_hasattr(&die, DW_AT_abstract_origin)
                                              ? DW_AT_abstract_origin
                                              : DW_AT_specification,
                                          &attribute),
                               &die))
            break;
    return die;
}

const struct unit_outline *function_names_outline(struct function_names *names, Dwarf_Die *unit)
{
    uint32_t number = map64_number(&names->numbers, (uintptr_t)unit->addr);
    if (number >= names->outlines.count) {
        vec_extend(&names->outlines, (size_t)number + 1);
        unit_outline_read(&names->outlines.items[number], unit);
    }
    return &names->outlines.items[number];
}

static bool find_scope(struct function_names *names, Dwarf_Die *die, Dwarf_Die *scope)
{
    Dwarf_Die unit;
    return dwarf_diecu(die, &unit, NULL, NULL) &&
           unit_outline_scope_of(function_names_outline(names, &unit), die, scope);
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* In C, a linkage name is an alias such as __GI_read, and the plain one is better. */
static const char *mangled_name_of(Dwarf_Die *die)
{
    const char *name = string_of(die, DW_AT_linkage_name);
    name = name ? name : string_of(die, DW_AT_MIPS_linkage_name);
    return name && is_mangled(name) ? name : NULL;
}

static void add_name(struct function_names *names, Dwarf_Die *die, int scopes_left, struct buf *out)
{
    const char *mangled = mangled_name_of(die), *plain = string_of(die, DW_AT_name);
    if (mangled) {
        add_symbol_name(out, mangled, names->stay_mangled);
        return;
    }
    Dwarf_Die declaration = scopes_left ? declaration_of(*die) : *die, scope;
    if (scopes_left && find_scope(names, &declaration, &scope)) {
        add_name(names, &scope, scopes_left - 1, out);
        buf_add_string(out, "::");
    }
    if (plain)
        buf_add_string(out, plain);
    else if (dwarf_tag(die) == DW_TAG_namespace)
        buf_add_string(out, "(anonymous namespace)");
    else
        buf_add_string(out, "{unnamed type}");
}

void function_names_add(struct function_names *names, Dwarf_Die *function, bool with_scopes,
                        struct buf *out)
{
    if (string_of(function, DW_AT_name) || mangled_name_of(function))
        add_name(names, function, with_scopes ? MAX_SCOPES : 0, out);
}

void function_names_deinit(struct function_names *names)
{
    VEC_EACH (outline, &names->outlines)
        unit_outline_deinit(outline);
    vec_deinit(&names->outlines);
    map64_deinit(&names->numbers);
}
