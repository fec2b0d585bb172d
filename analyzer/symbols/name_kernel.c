#include "analyzer/symbols/batch.h"

#include "analyzer/symbols/demangle.h"
#include "common/sort.h"
#include "common/text.h"

/* Whether a module's first symbol is where the recorded module began, give or take padding. */
static bool is_in_place(const struct kallsyms *kallsyms, const struct object *module)
{
    size_t before = vec_count_up_to(&kallsyms->code, module->load_address - 1);
    const struct symbol *first =
        before < kallsyms->code.count ? &kallsyms->code.items[before] : NULL;
    return first && first->start - module->load_address < 256 &&
           !strcmp(intern_text(&kallsyms->groups, first->group), module->name) &&
           (!before || first[-1].group != first->group);
}

/* A symbol counts only if it and the map agree on whose code this is. */
static const struct symbol *find_symbol(const struct kernel_symbols *symbols,
                                        const struct object *object, struct answer *answer)
{
    const struct kallsyms *kallsyms = &symbols->table;
    bool is_module = object->key.kind == OBJECT_MODULE;
    uint64_t address =
        answer->frame.offset + (is_module ? symbols->slide : 0); /* modules do not slide with it */
    const struct symbol *symbol =
        kernel_symbols_find(symbols, address, answer->frame.flags & FRAME_DATA);
    if (!symbol)
        return NULL;
    answer->offset = address - symbols->slide - symbol->start;
    const char *group = intern_text(&kallsyms->groups, symbol->group);
    if (!symbols->may_be_of_other_boot && !strcmp(group, "[bpf]")) {
        answer->object = OBJECT_BPF;
        return symbol;
    }
    if (is_module)
        return !strcmp(group, object->name) &&
                       (!symbols->may_be_of_other_boot || is_in_place(kallsyms, object))
                   ? symbol
                   : NULL;
    return !*group || (!symbols->may_be_of_other_boot && text_starts_with(group, "[__builtin__"))
               ? symbol
               : NULL;
}

struct error *name_kernel_frames(struct batch *batch, const struct objects *objects,
                                 struct kernel_symbols *symbols)
{
    TRY(kernel_symbols_load(symbols));
    batch->status = symbols->source ? STATUS_FOUND : STATUS_MISSING;
    batch->source = symbols->source ? must_strdup(symbols->source) : NULL;
    AUTO(buf_deinit) struct buf text = {0};
    VEC_EACH (answer, &batch->answers) {
        const struct symbol *symbol =
            find_symbol(symbols, &objects->items[answer->frame.object], answer);
        if (!symbol)
            continue;
        text.size = 0;
        demangle(&text, symbol->name);
        answer->name = intern_bytes(&batch->names, text.data, text.size);
        answer->quality = NAME_GOOD;
    }
    return NULL;
}
