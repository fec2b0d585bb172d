#include "analyzer/symbols/unit_outline.h"

#include "common/cursor.h"
#include "common/map64.h"
#include "common/sort.h"

#include <dwarf.h>

enum { MAX_ATTRIBUTES = 256, MAX_BLOCKS_AROUND = 64, SIZE_VARIES = -1 };

/* How to step over the entries that have one abbreviation. */
struct shape {
    uint32_t first_step, end_step;
    uint32_t last_bytes; /* after the steps */
    bool has_children, is_function_with_code;
};

/* A value whose size varies, and the bytes before it. */
struct step {
    uint32_t fixed_bytes, form;
};

struct reader {
    Dwarf *dwarf;
    Dwarf_Half version;
    uint8_t address_bytes, offset_bytes;
    struct map64 numbers; /* of shapes, by the abbreviation's code */
    VEC(struct shape) shapes;
    VEC(struct step) steps;
};

/* The forms are in section 7.5.6 of DWARF 5. */
static int size_of_form(const struct reader *reader, uint64_t form)
{
    /* clang-format off */
    switch (form) {
    case DW_FORM_flag_present: case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1: case DW_FORM_ref1: case DW_FORM_strx1: case DW_FORM_addrx1:
    case DW_FORM_flag:
        return 1;
    case DW_FORM_data2: case DW_FORM_ref2: case DW_FORM_strx2: case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3: case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4: case DW_FORM_ref4: case DW_FORM_strx4: case DW_FORM_addrx4:
    case DW_FORM_ref_sup4:
        return 4;
    case DW_FORM_data8: case DW_FORM_ref8: case DW_FORM_ref_sig8: case DW_FORM_ref_sup8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return reader->address_bytes;
    case DW_FORM_ref_addr:
        return reader->version == 2 ? reader->address_bytes : reader->offset_bytes;
    case DW_FORM_strp: case DW_FORM_line_strp: case DW_FORM_strp_sup: case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt: case DW_FORM_GNU_strp_alt:
        return reader->offset_bytes;
    default:
        return SIZE_VARIES;
    }
    /* clang-format on */
}

/* Reads the start of a value, and returns how much of it is left: too much, for an unknown form. */
static uint64_t rest_of_value(const struct reader *reader, struct cursor *bytes, uint64_t form)
{
    while (form == DW_FORM_indirect)
        form = cursor_leb128(bytes, false);
    /* clang-format off */
    switch (form) {
    case DW_FORM_udata: case DW_FORM_sdata: case DW_FORM_ref_udata: case DW_FORM_strx:
    case DW_FORM_addrx: case DW_FORM_loclistx: case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index: case DW_FORM_GNU_str_index:
        cursor_leb128(bytes, false);
        return 0;
    case DW_FORM_string:
        cursor_string(bytes);
        return 0;
    case DW_FORM_block: case DW_FORM_exprloc:
        return cursor_leb128(bytes, false);
    case DW_FORM_block1:
        return cursor_u8(bytes);
    case DW_FORM_block2:
        return cursor_u16(bytes);
    case DW_FORM_block4:
        return cursor_u32(bytes);
    default:
        return (uint64_t)size_of_form(reader, form);
    }
    /* clang-format on */
}

/* Asks libdw about the first entry with an abbreviation. */
static const struct shape *learn_shape(struct reader *reader, uint64_t code, uint64_t offset)
{
    Dwarf_Die die;
    if (!dwarf_offdie(reader->dwarf, offset, &die) || dwarf_haschildren(&die) < 0)
        return NULL;
    struct shape shape = {.first_step = (uint32_t)reader->steps.count,
                          .has_children = dwarf_haschildren(&die)};
    unsigned name, form;
    for (size_t i = 0; dwarf_getabbrevattr(die.abbrev, i, &name, &form, NULL) == 0; i++) {
        int size = size_of_form(reader, form);
        if (i == MAX_ATTRIBUTES)
            return NULL;
        if (size == SIZE_VARIES)
            vec_push(&reader->steps, (struct step){shape.last_bytes, form});
        shape.last_bytes = size == SIZE_VARIES ? 0 : shape.last_bytes + (uint32_t)size;
        if (name == DW_AT_low_pc || name == DW_AT_ranges)
            shape.is_function_with_code = dwarf_tag(&die) == DW_TAG_subprogram;
    }
    shape.end_step = (uint32_t)reader->steps.count;
    map64_set(&reader->numbers, code, (uint32_t)reader->shapes.count);
    vec_push(&reader->shapes, shape);
    return vec_last(&reader->shapes);
}

/* The unit's entries. It is empty if its header says that they go on past the section. */
static struct cursor entries_of(Dwarf *dwarf, Dwarf_Die *unit)
{
    Dwarf_Off start = dwarf_dieoffset(unit), end;
    Dwarf_Die last;
    if (dwarf_nextcu(dwarf, start - dwarf_cuoffset(unit), &end, NULL, NULL, NULL, NULL) != 0 ||
        end <= start || !dwarf_offdie(dwarf, end - 1, &last) ||
        (uintptr_t)last.addr - (uintptr_t)unit->addr != end - 1 - start)
        return (struct cursor){0};
    bool is_big_endian = elf_getident(dwarf_getelf(dwarf), NULL)[EI_DATA] == ELFDATA2MSB;
    return cursor_over(unit->addr, end - start, is_big_endian != HOST_IS_BIG_ENDIAN);
}

static void read_entries(struct unit_outline *outline, struct reader *reader, Dwarf_Die *unit)
{
    struct cursor bytes = entries_of(reader->dwarf, unit);
    uint64_t end = dwarf_dieoffset(unit) + bytes.left;
    uint32_t around = NO_ID;
    do {
        uint64_t offset = end - bytes.left, code = cursor_leb128(&bytes, false);
        if (!code && around != NO_ID) {
            outline->scopes.items[around].end = offset;
            around = outline->scopes.items[around].parent;
        }
        if (!code)
            continue;
        uint32_t number = map64_get(&reader->numbers, code);
        const struct shape *shape =
            number == NO_ID ? learn_shape(reader, code, offset) : &reader->shapes.items[number];
        if (!shape)
            return;
        for (uint32_t i = shape->first_step; i < shape->end_step; i++) {
            cursor_take(&bytes, reader->steps.items[i].fixed_bytes);
            cursor_take(&bytes, rest_of_value(reader, &bytes, reader->steps.items[i].form));
        }
        cursor_take(&bytes, shape->last_bytes);
        if (shape->is_function_with_code)
            vec_push(&outline->functions, offset);
        if (shape->has_children) {
            vec_push(&outline->scopes, (struct outline_scope){offset, end, around});
            around = (uint32_t)outline->scopes.count - 1;
        }
    } while (bytes.left && around != NO_ID);
}

void unit_outline_read(struct unit_outline *outline, Dwarf_Die *unit)
{
    *outline = (struct unit_outline){.dwarf = dwarf_cu_getdwarf(unit->cu)};
    struct reader reader = {.dwarf = outline->dwarf};
    if (dwarf_cu_info(unit->cu, &reader.version, NULL, NULL, NULL, NULL, &reader.address_bytes,
                      &reader.offset_bytes) == 0)
        read_entries(outline, &reader, unit);
    map64_deinit(&reader.numbers);
    vec_deinit(&reader.shapes);
    vec_deinit(&reader.steps);
}

bool unit_outline_scope_of(const struct unit_outline *outline, Dwarf_Die *die, Dwarf_Die *scope)
{
    uint64_t offset = dwarf_dieoffset(die);
    uint32_t id = (uint32_t)vec_count_up_to(&outline->scopes, offset - 1) - 1;
    for (int blocks = 0; id && id != NO_ID && blocks < MAX_BLOCKS_AROUND;
         id = outline->scopes.items[id].parent) {
        if (outline->scopes.items[id].end <= offset)
            continue;
        if (dwarf_offdie(outline->dwarf, outline->scopes.items[id].start, scope) &&
            dwarf_tag(scope) != DW_TAG_lexical_block)
            return true;
        blocks++;
    }
    return false;
}

void unit_outline_deinit(struct unit_outline *outline)
{
    vec_deinit(&outline->functions);
    vec_deinit(&outline->scopes);
}
