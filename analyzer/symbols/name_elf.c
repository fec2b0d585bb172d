#include "analyzer/symbols/batch.h"

#include "analyzer/symbols/demangle.h"
#include "analyzer/symbols/elf_symbols.h"

#include <inttypes.h>

/* A table that is loaded when an address first needs it. */
struct lazy_table {
    struct symbol_table table;
    bool is_loaded;
};

struct namer {
    struct batch *batch;
    const struct object *object;
    struct object_files files;
    struct lazy_table code, variables, stubs, ranges;
    const struct symbol *last_symbol; /* neighbouring addresses share it, and its demangling */
    uint32_t last_name;
    struct buf text;
};

static void namer_deinit(struct namer *namer)
{
    vec_deinit(&namer->code.table);
    vec_deinit(&namer->variables.table);
    vec_deinit(&namer->stubs.table);
    vec_deinit(&namer->ranges.table);
    buf_deinit(&namer->text);
    object_files_close(&namer->files);
}

static bool needs_loading(struct lazy_table *lazy)
{
    bool was_loaded = lazy->is_loaded;
    lazy->is_loaded = true;
    return !was_loaded;
}

static const struct symbol_table *symbols(struct namer *namer, bool variables)
{
    struct lazy_table *lazy = variables ? &namer->variables : &namer->code;
    const struct object_files *files = &namer->files;
    if (needs_loading(lazy)) {
        if (!elf_add_symbols(&files->code, SHT_SYMTAB, variables, &lazy->table) &&
            (!elf_add_symbols(&files->debug, SHT_SYMTAB, variables, &lazy->table) ||
             files->debug_is_partial))
            elf_add_symbols(&files->code, SHT_DYNSYM, variables, &lazy->table);
        symbol_table_finish(&lazy->table);
    }
    return &lazy->table;
}

static const struct symbol *find_function(struct namer *namer, uint64_t svma, bool *is_stub)
{
    const struct symbol_table *code = symbols(namer, false);
    const struct symbol *symbol = symbol_table_find(code, svma);
    /* mold names its stubs itself, as NAME$plt. */
    if (symbol && !symbol->is_open_ended && !strstr(symbol->name, "$plt"))
        return symbol;
    if (needs_loading(&namer->stubs))
        elf_load_plt(&namer->files.code, code, &namer->stubs.table);
    const struct symbol *stub = symbol_table_find(&namer->stubs.table, svma);
    *is_stub = stub != NULL;
    if (stub || symbol)
        return stub ? stub : symbol;
    if (needs_loading(&namer->ranges))
        elf_load_function_ranges(&namer->files.code, &namer->ranges.table);
    const struct symbol *range = symbol_table_find(&namer->ranges.table, svma);
    symbol = range ? symbol_table_find(code, range->start) : NULL;
    return symbol && symbol->is_open_ended && symbol->start == range->start ? symbol : range;
}

static uint32_t number_name(struct namer *namer, const struct symbol *symbol, uint64_t svma,
                            bool is_stub)
{
    if (symbol && symbol == namer->last_symbol)
        return namer->last_name;
    struct buf *text = &namer->text;
    text->size = 0;
    if (symbol && symbol->name) {
        demangle(text, symbol->name);
        buf_add_string(text, is_stub ? "@plt" : "");
    } else {
        const char *name = namer->object->key.kind == OBJECT_VDSO ? "vdso" : namer->object->name;
        buf_printf(text, "[%s+0x%" PRIx64 "]", name, symbol ? symbol->start : svma);
    }
    namer->last_symbol = symbol;
    namer->last_name = intern_bytes(&namer->batch->names, text->data, text->size);
    return namer->last_name;
}

static void name_frame(struct namer *namer, struct answer *answer)
{
    bool is_data = answer->frame.flags & FRAME_DATA, is_stub = false;
    uint64_t svma;
    if (!elf_file_svma(&namer->files.code, answer->frame.offset, is_data, &svma))
        return;
    answer->object = answer->frame.object;
    const struct symbol *symbol = is_data ? symbol_table_find(symbols(namer, true), svma)
                                          : find_function(namer, svma, &is_stub);
    if (is_data && !symbol)
        return;
    answer->name = number_name(namer, symbol, svma, is_stub);
    answer->quality = symbol && symbol->name ? NAME_GOOD : NAME_STRIPPED;
    answer->offset = symbol ? svma - symbol->start : 0;
    answer->is_entry = symbol && symbol->start == namer->files.code.header.e_entry;
}

void name_elf_frames(struct batch *batch, const struct object *object, struct locator *locator)
{
    AUTO(namer_deinit) struct namer namer = {.batch = batch, .object = object};
    locate_object(locator, object, NEED_SYMBOLS, &namer.files);
    batch->status = namer.files.status;
    if (batch->status != STATUS_FOUND)
        return;
    batch->source =
        must_strdup(namer.files.debug.path ? namer.files.debug.path : namer.files.code.path);
    VEC_EACH (answer, &batch->answers)
        name_frame(&namer, answer);
}
