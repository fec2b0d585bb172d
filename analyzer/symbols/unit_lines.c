#include "analyzer/symbols/unit_lines.h"

#include "common/sort.h"

#include <dwarf.h>

enum { MAX_PADDING_BYTES = 256 };

/* A line number program, as section 6.2 of DWARF 5 describes it. */
struct program {
    struct cursor code;
    const uint8_t *operand_counts;
    uint8_t instruction_bytes, line_range, first_special;
    int8_t line_base;
    bool starts_as_statement;
};

struct registers {
    uint64_t svma, file, line, column;
    bool is_statement, is_end;
};

static bool read_header(struct cursor section, uint64_t offset, struct program *program)
{
    cursor_take(&section, offset);
    uint64_t length = cursor_u32(&section);
    bool is_wide = length == UINT32_MAX;
    program->code = cursor_slice(&section, is_wide ? cursor_u64(&section) : length);
    struct cursor *code = &program->code;
    uint16_t version = cursor_u16(code);
    cursor_take(code, version >= 5 ? 2 : 0);
    struct cursor header = cursor_slice(code, is_wide ? cursor_u64(code) : cursor_u32(code));
    program->instruction_bytes = cursor_u8(&header);
    cursor_take(&header, version >= 4 ? 1 : 0);
    program->starts_as_statement = cursor_u8(&header);
    program->line_base = (int8_t)cursor_u8(&header);
    program->line_range = cursor_u8(&header);
    program->first_special = cursor_u8(&header);
    program->operand_counts = cursor_take(&header, program->first_special - UINT64_C(1));
    return !header.overrun && program->line_range;
}

static bool run_extended(struct cursor *code, struct registers *now)
{
    struct cursor operation = cursor_slice(code, cursor_leb128(code, false));
    uint8_t opcode = cursor_u8(&operation);
    if (opcode == DW_LNE_set_address)
        now->svma = operation.left == 4 ? cursor_u32(&operation) : cursor_u64(&operation);
    now->is_end = opcode == DW_LNE_end_sequence;
    return now->is_end;
}

/* Runs one instruction, and tells whether that makes a row. */
static bool step(struct program *program, struct registers *now)
{
    struct cursor *code = &program->code;
    uint8_t opcode = cursor_u8(code);
    if (opcode >= program->first_special || opcode == DW_LNS_const_add_pc) {
        bool is_special = opcode >= program->first_special;
        int packed = (is_special ? opcode : UINT8_MAX) - program->first_special;
        now->svma += (uint64_t)(packed / program->line_range) * program->instruction_bytes;
        now->line += is_special ? (uint64_t)(program->line_base + packed % program->line_range) : 0;
        return is_special;
    }
    switch (opcode) {
    case 0:
        return run_extended(code, now);
    case DW_LNS_advance_pc:
        now->svma += cursor_leb128(code, false) * program->instruction_bytes;
        break;
    case DW_LNS_fixed_advance_pc:
        now->svma += cursor_u16(code);
        break;
    case DW_LNS_advance_line:
        now->line += cursor_leb128(code, true);
        break;
    case DW_LNS_set_file:
        now->file = cursor_leb128(code, false);
        break;
    case DW_LNS_set_column:
        now->column = cursor_leb128(code, false);
        break;
    case DW_LNS_negate_stmt:
        now->is_statement = !now->is_statement;
        break;
    default:
        for (uint8_t i = 0; i < program->operand_counts[opcode - 1]; i++)
            cursor_leb128(code, false);
    }
    return opcode == DW_LNS_copy;
}

static void add_sequence(struct unit_lines *lines, struct program *program, Dwarf_Files *files)
{
    struct registers now = {.file = 1, .line = 1, .is_statement = program->starts_as_statement};
    size_t first = lines->live.count;
    bool is_dropped = false;
    while (program->code.left && !now.is_end) {
        bool makes_row = step(program, &now);
        is_dropped |= is_tombstone(now.svma) && (makes_row || now.svma);
        if (!makes_row || is_dropped)
            continue;
        /* A row that covers nothing would seem to go on past the end. */
        while (now.is_end && lines->live.count > first &&
               vec_last(&lines->live)->row.svma == now.svma)
            lines->live.count--;
        vec_push(&lines->live, (struct ordered_row){
                                   2 * now.svma + !now.is_end,
                                   {now.svma, dwarf_filesrc(files, now.file, NULL, NULL),
                                    (int)now.line, (int)now.column, now.is_statement, now.is_end}});
    }
}

static void load(struct unit_lines *lines)
{
    lines->is_loaded = true;
    if (dwarf_getsrclines(&lines->unit, &lines->whole, &lines->count) != 0 || !lines->count) {
        lines->whole = NULL;
        lines->count = 0;
        return;
    }
    if (!is_tombstone(unit_lines_row(lines, 0).svma) &&
        !is_tombstone(unit_lines_row(lines, lines->count - 1).svma))
        return;
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    Dwarf_Files *files;
    struct program program;
    if (dwarf_formudata(dwarf_attr(&lines->unit, DW_AT_stmt_list, &attribute), &offset) == 0 &&
        dwarf_getsrcfiles(&lines->unit, &files, NULL) == 0 &&
        read_header(lines->section, offset, &program))
        while (program.code.left)
            add_sequence(lines, &program, files);
    vec_sort_by_key(&lines->live);
    lines->whole = NULL;
    lines->count = lines->live.count;
}

size_t unit_lines_count(struct unit_lines *lines)
{
    if (!lines->is_loaded)
        load(lines);
    return lines->count;
}

static struct line_row row_of(Dwarf_Line *line)
{
    struct line_row row = {.path = dwarf_linesrc(line, NULL, NULL), .is_end = true};
    dwarf_lineaddr(line, &row.svma);
    dwarf_lineno(line, &row.line);
    dwarf_linecol(line, &row.column);
    dwarf_linebeginstatement(line, &row.is_statement);
    dwarf_lineendsequence(line, &row.is_end);
    return row;
}

struct line_row unit_lines_row(const struct unit_lines *lines, size_t index)
{
    return lines->whole ? row_of(dwarf_onesrcline(lines->whole, index))
                        : lines->live.items[index].row;
}

bool unit_lines_find(struct unit_lines *lines, uint64_t svma, struct line_row *row)
{
    if (!unit_lines_count(lines))
        return false;
    if (lines->whole) {
        Dwarf_Line *line = dwarf_getsrc_die(&lines->unit, svma);
        *row = row_of(line);
        return line;
    }
    size_t count = vec_count_up_to(&lines->live, 2 * svma + 1);
    if (count)
        *row = lines->live.items[count - 1].row;
    return count && !row->is_end;
}

/* The functions of one section follow each other. To reach too far only costs time. */
static uint64_t dropped_reach(struct unit_lines *lines)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0;
         !lines->knows_reach && (next = dwarf_ranges(&lines->unit, next, &base, &start, &end)) > 0;)
        if (start <= 1 ||
            (lines->dropped_reach && start <= lines->dropped_reach + MAX_PADDING_BYTES))
            lines->dropped_reach = max_u64(lines->dropped_reach, end);
    lines->knows_reach = true;
    return lines->dropped_reach;
}

bool unit_lines_lack_function(struct unit_lines *lines, Dwarf_Die *function)
{
    Dwarf_Addr base, start, end;
    struct line_row row;
    if (dwarf_ranges(function, 0, &base, &start, &end) <= 0)
        return false;
    /* gold adds to the tombstone the function's offset in its section. */
    return is_tombstone(start) || (start < dropped_reach(lines) && unit_lines_count(lines) &&
                                   (!unit_lines_find(lines, start, &row) || row.svma != start));
}

void unit_lines_deinit(struct unit_lines *lines)
{
    vec_deinit(&lines->live);
}
