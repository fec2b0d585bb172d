/* libdw walks the entries of .eh_frame, but leaves each one's address range encoded. */
#include "analyzer/symbols/elf_symbols.h"

#include "common/map64.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

static uint64_t take_encoded(struct cursor *cursor, uint32_t encoding, bool is_64)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return is_64 ? cursor_u64(cursor) : cursor_u32(cursor);
    case DW_EH_PE_uleb128:
    case DW_EH_PE_sleb128:
        return cursor_leb128(cursor, encoding & DW_EH_PE_signed);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    default:
        return cursor_u64(cursor);
    }
}

/* How the entries that refer to `cie` write their addresses. */
static uint32_t address_encoding(const Dwarf_CIE *cie, bool is_64)
{
    struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size, false);
    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&data);
        if (*letter == 'L')
            cursor_u8(&data);
        else if (*letter == 'P')
            take_encoded(&data, cursor_u8(&data), is_64);
    }
    return DW_EH_PE_absptr;
}

void elf_load_function_ranges(const struct elf_file *file, struct symbol_table *ranges)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, ".eh_frame", &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    if (!data || !data->d_buf)
        return;
    bool is_64 = file->header.e_ident[EI_CLASS] == ELFCLASS64;
    AUTO(map64_deinit) struct map64 encodings = {0};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next;
         dwarf_next_cfi(file->header.e_ident, data, true, at, &next, &entry) == 0; at = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            map64_set(&encodings, at, address_encoding(&entry.cie, is_64));
            continue;
        }
        uint32_t encoding = map64_get(&encodings, entry.fde.CIE_pointer);
        struct cursor fields = cursor_over(
            entry.fde.start, (size_t)(entry.fde.end - entry.fde.start), elf_file_is_swapped(file));
        uint64_t start = take_encoded(&fields, encoding, is_64),
                 size = take_encoded(&fields, encoding, is_64);
        if ((encoding & 0x70) == DW_EH_PE_pcrel)
            start += header.sh_addr + (uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf);
        if (encoding != NO_ID && !fields.overrun && size)
            vec_push(ranges, (struct symbol){.start = start, .end = start + size});
    }
    symbol_table_finish(ranges);
}
