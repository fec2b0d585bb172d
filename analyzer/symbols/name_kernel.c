#include "analyzer/symbols/batch.h"

#include "analyzer/symbols/demangle.h"
#include "analyzer/symbols/kallsyms.h"
#include "common/file.h"
#include "common/text.h"

/* A copy that was cut off ends inside a line, whose name would be wrong. */
static void drop_torn_line(struct buf *text)
{
    while (text->size && text->data[text->size - 1] != '\n')
        text->size--;
}

static struct error *load(struct batch *batch, const struct locator *locator,
                          struct kallsyms *kallsyms)
{
    const char *given = locator->options->kallsyms;
    bool with_data = false;
    VEC_EACH (answer, &batch->answers)
        with_data |= (answer->frame.flags & FRAME_DATA) != 0;
    if (given) {
        TRY(error_context(file_read(given, MAX_TABLE_BYTES, &kallsyms->text), "--kallsyms"));
    } else {
        error_free(
            store_load(locator->recording->store, FILE_KALLSYMS, MAX_TABLE_BYTES, &kallsyms->text));
        drop_torn_line(&kallsyms->text);
    }
    kallsyms_parse(kallsyms, with_data);
    if (given && !kallsyms->code.count)
        return error_new(
            "--kallsyms: %s has no line like 'ffffffff81000000 T _text', or all its addresses "
            "are zero; copy /proc/kallsyms as root",
            given);
    batch->status = kallsyms->code.count ? STATUS_FOUND : STATUS_MISSING;
    batch->source = kallsyms->code.count ? must_strdup(given ? given : FILE_KALLSYMS) : NULL;
    return NULL;
}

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
                                 const struct locator *locator)
{
    AUTO(kallsyms_deinit) struct kallsyms kallsyms = {0};
    AUTO(buf_deinit) struct buf text = {0};
    TRY(load(batch, locator, &kallsyms));
    VEC_EACH (answer, &batch->answers) {
        const struct symbol *symbol =
            symbol_table_find(answer->frame.flags & FRAME_DATA ? &kallsyms.data : &kallsyms.code,
                              answer->frame.offset);
        if (!symbol || !claim(answer, &objects->items[answer->frame.object],
                              intern_text(&kallsyms.groups, symbol->group)))
            continue;
        text.size = 0;
        demangle(&text, symbol->name);
        answer->name = intern_bytes(&batch->names, text.data, text.size);
        answer->quality = NAME_GOOD;
        answer->offset = answer->frame.offset - symbol->start;
    }
    return NULL;
}
