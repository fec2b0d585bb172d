#include "analyzer/symbols/kernel_symbols.h"

#include "common/file.h"

void kernel_symbols_init(struct kernel_symbols *symbols, const struct recording *recording,
                         const char *given_path, bool with_data)
{
    *symbols = (struct kernel_symbols){.recording = recording,
                                       .given_path = given_path,
                                       .with_data = with_data,
                                       .lock = PTHREAD_MUTEX_INITIALIZER};
}

static void adopt_text(struct kernel_symbols *symbols, const char *source)
{
    kallsyms_parse(&symbols->table, symbols->with_data);
    symbols->source = symbols->table.code.count ? must_strdup(source) : NULL;
}

static struct error *load_given(struct kernel_symbols *symbols)
{
    TRY(file_read(symbols->given_path, MAX_TABLE_BYTES, &symbols->table.text));
    adopt_text(symbols, symbols->given_path);
    if (symbols->source)
        return NULL;
    return error_new(
        "%s has no line like 'ffffffff81000000 T _text', or all its addresses are zero; "
        "copy /proc/kallsyms as root",
        symbols->given_path);
}

static void load_recorded(struct kernel_symbols *symbols)
{
    struct buf *text = &symbols->table.text;
    error_free(store_load(symbols->recording->store, FILE_KALLSYMS, MAX_TABLE_BYTES, text));
    /* A copy that was cut off ends inside a line, whose name would be wrong. */
    while (text->size && text->data[text->size - 1] != '\n')
        text->size--;
    adopt_text(symbols, FILE_KALLSYMS);
}

struct error *kernel_symbols_load(struct kernel_symbols *symbols)
{
    struct error *error = NULL;
    pthread_mutex_lock(&symbols->lock);
    if (!symbols->is_loaded && symbols->given_path)
        error = error_context(load_given(symbols), "--kallsyms");
    else if (!symbols->is_loaded)
        load_recorded(symbols);
    symbols->is_loaded = true;
    pthread_mutex_unlock(&symbols->lock);
    return error;
}

void kernel_symbols_deinit(struct kernel_symbols *symbols)
{
    kallsyms_deinit(&symbols->table);
    free(symbols->source);
    symbols->source = NULL;
}
