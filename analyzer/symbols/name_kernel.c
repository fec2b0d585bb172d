#include "analyzer/symbols/batch.h"

#include "analyzer/symbols/demangle.h"
#include "common/text.h"

/* A symbol counts only if it and the map agree on whose code this is. */
static bool claim(struct answer *answer, const struct object *object, const char *group)
{
    if (!strcmp(group, "[bpf]")) {
        answer->object = OBJECT_BPF;
        return true;
    }
    return object->key.kind == OBJECT_MODULE ? !strcmp(group, object->name)
                                             : !*group || text_starts_with(group, "[__builtin__");
}

struct error *name_kernel_frames(struct batch *batch, const struct objects *objects,
                                 struct kernel_symbols *symbols)
{
    TRY(kernel_symbols_load(symbols));
    batch->status = symbols->source ? STATUS_FOUND : STATUS_MISSING;
    batch->source = symbols->source ? must_strdup(symbols->source) : NULL;
    const struct kallsyms *kallsyms = &symbols->table;
    AUTO(buf_deinit) struct buf text = {0};
    VEC_EACH (answer, &batch->answers) {
        const struct symbol *symbol =
            symbol_table_find(answer->frame.flags & FRAME_DATA ? &kallsyms->data : &kallsyms->code,
                              answer->frame.offset);
        if (!symbol || !claim(answer, &objects->items[answer->frame.object],
                              intern_text(&kallsyms->groups, symbol->group)))
            continue;
        text.size = 0;
        demangle(&text, symbol->name);
        answer->name = intern_bytes(&batch->names, text.data, text.size);
        answer->quality = NAME_GOOD;
        answer->offset = answer->frame.offset - symbol->start;
    }
    return NULL;
}
