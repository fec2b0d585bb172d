#include "analyzer/symbols/frame_pointers.h"

#include "analyzer/symbols/bare_code.h"
#include "analyzer/symbols/elf_symbols.h"
#include "analyzer/symbols/object_rules.h"

enum { PLACES = 48, FEWEST_WITHOUT = 3, LARGEST_SYMBOL_TABLE_BYTES = 256 * 1024 };

struct count {
    size_t with, without;
};

/* Code that has used no stack yet counts as neither. */
static struct count count_frames(const struct architecture *architecture,
                                 struct object_rules *rules, struct span offsets)
{
    struct count count = {0};
    for (uint64_t i = 0; offsets.end > offsets.begin && i < PLACES; i++) {
        const struct frame frame = {offsets.begin + (offsets.end - offsets.begin) * i / PLACES, 0,
                                    0};
        const struct unwind_rule *rule;
        if (object_rules_find(rules, frame, &rule) != RULES_NEED_NOTHING || !rule ||
            rule->is_outermost)
            continue;
        bool is_x86 = architecture->link == architecture->pc;
        if (rule->cfa.kind != RECIPE_REGISTER || rule->cfa.base == architecture->fp ||
            (!is_x86 && rule_restores(rule, architecture->fp)))
            count.with++;
        else
            count.without += is_x86 ? rule->cfa.offset > architecture->word_bytes
                                    : rule_restores(rule, architecture->link);
    }
    return count;
}

/* As offsets in the file. It is empty if there is none, or if looking would take long. */
static struct span find_main(const struct elf_file *file, const GElf_Shdr *text)
{
    GElf_Shdr header;
    struct symbol_table symbols = {0};
    struct span found = {0};
    if (elf_file_section_of_type(file, SHT_SYMTAB, &header) &&
        header.sh_size <= LARGEST_SYMBOL_TABLE_BYTES)
        elf_add_symbols(file, SHT_SYMTAB, false, &symbols);
    uint64_t bias = text->sh_offset - text->sh_addr;
    VEC_EACH (symbol, &symbols)
        if (!strcmp(symbol->name, "main"))
            found = (struct span){symbol->start + bias, symbol->end + bias};
    vec_deinit(&symbols);
    return found;
}

bool program_lacks_frame_pointers(const struct architecture *architecture, const char *path)
{
    AUTO(object_files_close) struct object_files files = {.status = STATUS_FOUND};
    GElf_Shdr text, header;
    if (!elf_file_open(&files.code, path) || elf_file_is_go(&files.code) ||
        !elf_file_section(&files.code, ".text", &text) ||
        !(architecture = architecture_for(architecture, files.code.header.e_machine)))
        return false;
    const struct span main_offsets = find_main(&files.code, &text);
    bool is_static = !elf_file_section(&files.code, ".interp", &header);
    struct object_rules *rules =
        object_rules_create(architecture, &(struct object){.key.kind = OBJECT_FILE});
    object_rules_give(rules, &files);
    const struct count in_main = count_frames(architecture, rules, main_offsets),
                       in_all = count_frames(
                           architecture, rules,
                           (struct span){text.sh_offset, text.sh_offset + text.sh_size});
    object_rules_destroy(rules);
    /* Most of a static program may be the C library, which says nothing of its own code. */
    if (in_main.with || is_static)
        return !in_main.with && in_main.without;
    return in_all.without >= FEWEST_WITHOUT && in_all.without > 3 * in_all.with;
}
