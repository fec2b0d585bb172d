#include "analyzer/symbols/batch.h"

#include "analyzer/symbols/demangle.h"
#include "analyzer/symbols/elf_names.h"
#include "analyzer/symbols/elf_symbols.h"
#include "analyzer/symbols/folding.h"
#include "analyzer/symbols/go_file.h"
#include "common/sort.h"

#include <inttypes.h>
#include <unistd.h>

void elf_names_open(struct elf_names *names, const struct object *object, struct locator *locator)
{
    *names = (struct elf_names){.object = object,
                                .stay_mangled = locator->options->demangles == CHOICE_NO};
    locate_object(locator, object, NEED_SYMBOLS, &names->files);
}

void elf_names_close(struct elf_names *names)
{
    vec_deinit(&names->code.table);
    vec_deinit(&names->variables.table);
    vec_deinit(&names->stubs.table);
    vec_deinit(&names->ranges.table);
    vec_deinit(&names->aliases);
    object_files_close(&names->files);
}

static bool needs_loading(struct lazy_table *lazy)
{
    bool was_loaded = lazy->is_loaded;
    lazy->is_loaded = true;
    return !was_loaded;
}

static const struct symbol_table *symbols(struct elf_names *names, bool variables)
{
    struct lazy_table *lazy = variables ? &names->variables : &names->code;
    const struct object_files *files = &names->files;
    if (needs_loading(lazy)) {
        if (!elf_add_symbols(&files->code, SHT_SYMTAB, variables, &lazy->table) &&
            (!elf_add_symbols(&files->debug, SHT_SYMTAB, variables, &lazy->table) ||
             files->debug_is_partial)) {
            elf_add_symbols(&files->code, SHT_DYNSYM, variables, &lazy->table);
            if (!variables)
                elf_add_go_symbols(&files->code, &lazy->table);
        }
        symbol_table_finish_with_aliases(&lazy->table, variables ? NULL : &names->aliases);
    }
    return &lazy->table;
}

const struct symbol *elf_names_function(struct elf_names *names, uint64_t svma, bool *is_stub)
{
    const struct symbol_table *code = symbols(names, false);
    const struct symbol *symbol = symbol_table_find(code, svma);
    /* mold names its stubs itself, as NAME$plt. */
    if (symbol && !symbol->is_open_ended && !strstr(symbol->name, "$plt"))
        return symbol;
    if (needs_loading(&names->stubs))
        elf_load_plt(&names->files.code, code, &names->stubs.table);
    const struct symbol *stub = symbol_table_find(&names->stubs.table, svma);
    *is_stub = stub != NULL;
    if (stub || symbol)
        return stub ? stub : symbol;
    if (needs_loading(&names->ranges))
        elf_load_function_ranges(&names->files.code, &names->ranges.table);
    const struct symbol *range = symbol_table_find(&names->ranges.table, svma);
    symbol = range ? symbol_table_find(code, range->start) : NULL;
    return symbol && symbol->is_open_ended && symbol->start == range->start ? symbol : range;
}

void elf_names_describe(const struct elf_names *names, const struct symbol *symbol, uint64_t svma,
                        bool is_stub, struct buf *out)
{
    if (symbol && symbol->name) {
        add_symbol_name(out, symbol->name, names->stay_mangled);
        buf_add_string(out, is_stub ? "@plt" : "");
    } else {
        const char *name = names->object->key.kind == OBJECT_VDSO ? "vdso" : names->object->name;
        buf_printf(out, "[%s+0x%" PRIx64 "]", name, symbol ? symbol->start : svma);
    }
}

struct namer {
    struct batch *batch;
    struct elf_names *names;
    const struct symbol *last_symbol; /* neighbouring addresses share it, and its demangling */
    uint32_t last_name;
    struct buf text;
    folding_vec functions; /* that have frames */
};

static void name_frame(struct namer *namer, struct answer *answer)
{
    const struct elf_file *code = &namer->names->files.code;
    bool is_data = answer->frame.flags & FRAME_DATA, is_stub = false;
    uint64_t svma;
    if (!elf_file_svma(code, answer->frame.offset, is_data, &svma))
        return;
    answer->object = answer->frame.object;
    const struct symbol *symbol = is_data ? symbol_table_find(symbols(namer->names, true), svma)
                                          : elf_names_function(namer->names, svma, &is_stub);
    if (is_data && !symbol)
        return;
    if (!symbol || symbol != namer->last_symbol) {
        namer->text.size = 0;
        elf_names_describe(namer->names, symbol, svma, is_stub, &namer->text);
        namer->last_symbol = symbol;
        if (symbol && symbol->name && !is_data && !is_stub)
            vec_push(&namer->functions, (struct folding){symbol->start, symbol, NULL});
        namer->last_name = intern_bytes(&namer->batch->names, namer->text.data, namer->text.size);
    }
    answer->name = namer->last_name;
    answer->quality = symbol && symbol->name ? NAME_GOOD : NAME_STRIPPED;
    answer->offset = symbol ? svma - symbol->start : 0;
    answer->is_entry = symbol && symbol->start == code->header.e_entry;
}

static void note_folded(struct namer *namer, struct locator *locator)
{
    folding_vec *functions = &namer->functions;
    find_folded(namer->names, locator, functions);
    bool has_any = false;
    VEC_EACH (function, functions)
        has_any |= function->others != NULL;
    for (size_t i = 0; has_any && i < namer->batch->answers.count; i++) {
        const struct answer *answer = &namer->batch->answers.items[i];
        uint64_t svma;
        if (answer->quality != NAME_GOOD || (answer->frame.flags & FRAME_DATA) ||
            !elf_file_svma(&namer->names->files.code, answer->frame.offset, false, &svma))
            continue;
        size_t count = vec_count_up_to(functions, svma - answer->offset);
        const struct folding *function = count ? &functions->items[count - 1] : NULL;
        if (function && function->svma == svma - answer->offset && function->others)
            vec_push(&namer->batch->folded,
                     (struct keyed){answer->frame_id,
                                    intern_string(&namer->batch->names, function->others)});
    }
}

void kept_names_deinit(struct kept_names *kept)
{
    if (kept->names)
        elf_names_close(kept->names);
    free(kept->names);
    kept->names = NULL;
}

/* What was read from a file that was being rewritten may be cut short, or of another build. */
static bool changes_while_loading(struct elf_names *names)
{
    if (names->files.status != STATUS_FOUND || names->code.is_loaded)
        return false;
    symbols(names, false);
    return elf_file_has_changed(&names->files.code) || elf_file_has_changed(&names->files.debug);
}

/* A new descriptor is the lowest that is free, so a high one means that few are left. */
static bool is_short_of_descriptors(const struct object_files *files)
{
    long limit = sysconf(_SC_OPEN_MAX);
    return limit > 0 && (files->code.fd > limit / 2 || files->debug.fd > limit / 2);
}

void name_elf_frames(struct batch *batch, const struct object *object, struct locator *locator,
                     struct kept_names *kept)
{
    AUTO(kept_names_deinit) struct kept_names once = {0};
    kept = kept ? kept : &once;
    if (!kept->names)
        elf_names_open(kept->names = must_malloc(sizeof(*kept->names)), object, locator);
    kept->idle_steps = 0;
    kept->names->object = object; /* which moves as objects are added */
    const struct object_files *files = &kept->names->files;
    batch->status = changes_while_loading(kept->names) ? STATUS_MISMATCH : files->status;
    if (batch->status != STATUS_FOUND) {
        kept_names_deinit(kept);
        return;
    }
    batch->source = must_strdup(files->debug.path ? files->debug.path : files->code.path);
    struct namer namer = {.batch = batch, .names = kept->names};
    VEC_EACH (answer, &batch->answers)
        name_frame(&namer, answer);
    /* A live view comes here at every step, too often to read DWARF. */
    note_folded(&namer, kept == &once ? locator : NULL);
    folding_vec_deinit(&namer.functions);
    buf_deinit(&namer.text);
    if (kept != &once && is_short_of_descriptors(files))
        kept_names_deinit(kept);
}
