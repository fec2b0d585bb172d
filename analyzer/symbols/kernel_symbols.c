#include "analyzer/symbols/kernel_symbols.h"

#include "common/file.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/utsname.h>

#define SHRINK_ADVICE "give --kallsyms a copy that has only the code (grep -i ' [tw] '), or less"

void kernel_symbols_init(struct kernel_symbols *symbols, const struct recording *recording,
                         const char *given_path, bool with_data)
{
    *symbols = (struct kernel_symbols){.recording = recording,
                                       .given_path = given_path,
                                       .with_data = with_data,
                                       .lock = PTHREAD_MUTEX_INITIALIZER};
}

bool kernel_is_running_here(const struct features *features)
{
    if (features->kernel_build_id.size) {
        struct build_id running = build_id_of_running_kernel();
        return build_id_equal(&running, &features->kernel_build_id);
    }
    struct utsname here;
    return uname(&here) == 0 && features_are_of_this_host(features) && features->kernel_release &&
           !strcmp(features->kernel_release, here.release);
}

char *perf_cache_path(const struct environment *environment, const struct build_id *id)
{
    const char *root = environment_variable(environment, "PERF_BUILDID_DIR"),
               *home = environment_variable(environment, "HOME");
    struct build_id_text hex = build_id_hex(id);
    return must_asprintf("%s%s/.build-id/%.2s/%s",
                         root   ? root
                         : home ? home
                                : "",
                         root ? "" : "/.debug", hex.text, hex.text + 2);
}

static void adopt_text(struct kernel_symbols *symbols, const char *source)
{
    kallsyms_parse(&symbols->table, symbols->with_data);
    symbols->source = symbols->table.code.count ? must_strdup(source) : NULL;
    const struct recording *recording = symbols->recording;
    const struct symbol *anchor = recording->kernel_anchor
                                      ? kallsyms_by_name(&symbols->table, recording->kernel_anchor)
                                      : NULL;
    symbols->slide = anchor && recording->kernel_anchor_address
                         ? recording->kernel_anchor_address - anchor->start
                         : 0;
    symbols->may_be_of_other_boot = recording->traits.lacks_system_files;
}

static void load_recorded(struct kernel_symbols *symbols)
{
    struct buf *text = &symbols->table.text;
    AUTO(blob_deinit) struct blob blob = {0};
    if (!failed(store_find(symbols->recording->store, FILE_KALLSYMS, &blob)))
        error_free(blob_load(&blob, MAX_TABLE_BYTES, text));
    if (blob.size_bytes > MAX_TABLE_BYTES)
        symbols->oversized = "the recording's kallsyms";
    /* A copy that was cut off ends inside a line, whose name would be wrong. */
    while (text->size && text->data[text->size - 1] != '\n')
        text->size--;
    adopt_text(symbols, FILE_KALLSYMS);
    /* Nor does anything say where the last function ends, if the end of the text never came. */
    if (symbols->source && !kallsyms_by_name(&symbols->table, "_etext") &&
        kallsyms_by_name(&symbols->table, "_stext"))
        symbols->table.code.count--;
    symbols->is_stored = true;
}

static void forget(struct kernel_symbols *symbols)
{
    kernel_symbols_deinit(symbols);
    symbols->slide = 0;
}

/* Where a kernel's code began and ended, each 0 if it is not known. */
struct text_range {
    uint64_t start, end;
};

static struct text_range text_range_of(const struct kallsyms *table)
{
    const struct symbol *start = kallsyms_by_name(table, "_stext"),
                        *end = kallsyms_by_name(table, "_etext");
    return (struct text_range){start ? start->start : 0, end ? end->start : 0};
}

static struct text_range recorded_text_range(const struct recording *recording)
{
    AUTO(kallsyms_deinit) struct kallsyms table = {0};
    if (!recording->store || recording->traits.lacks_system_files ||
        failed(store_load_remains(recording->store, FILE_KALLSYMS, MAX_TABLE_BYTES, &table.text)))
        return (struct text_range){0};
    kallsyms_parse(&table, false);
    return text_range_of(&table);
}

static struct error *read_given(struct kernel_symbols *symbols)
{
    struct error *error = file_read(symbols->given_path, MAX_TABLE_BYTES, &symbols->table.text);
    if (error)
        return error->errnum == EFBIG ? error_advise(error, SHRINK_ADVICE) : error;
    for (char *at = buf_string(&symbols->table.text); (at = strchr(at, '\r'));)
        *at = '\n';
    if (symbols->relocation)
        kallsyms_relocate(&symbols->table.text, symbols->relocation);
    adopt_text(symbols, symbols->given_path);
    if (symbols->source)
        return NULL;
    return error_new(
        "%s has no line like 'ffffffff81000000 T _text', or all its addresses are zero; "
        "copy /proc/kallsyms as root",
        symbols->given_path);
}

/* Each boot puts the kernel at another address, but only another kernel has another size. */
static struct error *load_given(struct kernel_symbols *symbols)
{
    TRY(read_given(symbols));
    struct text_range given = text_range_of(&symbols->table),
                      recorded = recorded_text_range(symbols->recording);
    if (!given.start || !recorded.start)
        return NULL;
    symbols->given_is_refused =
        given.end && recorded.end && given.end - given.start != recorded.end - recorded.start;
    if (symbols->given_is_refused) {
        forget(symbols);
        load_recorded(symbols);
    } else if (given.start != recorded.start) {
        forget(symbols);
        symbols->relocation = recorded.start - given.start;
        TRY(read_given(symbols));
    }
    return NULL;
}

void kernel_symbols_warn(const struct kernel_symbols *symbols, struct warnings *warnings)
{
    if (symbols->oversized && !symbols->source)
        warn(warnings, "kallsyms-oversized",
             "%s is not used, as it is larger than the limit of %" PRIu64 " MiB; " SHRINK_ADVICE,
             symbols->oversized, (uint64_t)(MAX_TABLE_BYTES / MIB));
    if (symbols->given_is_refused)
        warn(warnings, "kallsyms-mismatch",
             "%s is not used, as it is of another kernel: its code has another size; give "
             "--kallsyms a copy from the recorded kernel",
             symbols->given_path);
    else if (symbols->relocation)
        warn(warnings, "kallsyms-relocated",
             "%s is of another boot, so it names the kernel's own code but no modules; for those, "
             "give --kallsyms a copy from the recorded boot",
             symbols->given_path);
}

static bool try_file(struct kernel_symbols *symbols, const char *path)
{
    struct error *error = file_read(path, MAX_TABLE_BYTES, &symbols->table.text);
    if (error && error->errnum == EFBIG)
        symbols->oversized =
            strcmp(path, "/proc/kallsyms") != 0 ? "the kallsyms in perf's cache" : "/proc/kallsyms";
    if (!failed(error))
        adopt_text(symbols, path);
    if (!symbols->source)
        forget(symbols);
    return symbols->source;
}

/* A perf.data has no kallsyms. perf's cache may, and the running kernel's will do if it is the
 * same. */
static void load_for_perf_data(struct kernel_symbols *symbols)
{
    const struct recording *recording = symbols->recording;
    const struct features *features = &recording->features;
    AUTO_FREE char *entry = perf_cache_path(&recording->environment, &features->kernel_build_id);
    AUTO_FREE char *cached = must_asprintf("%s/kallsyms", entry);
    /* Without the address of a symbol, nothing says where that boot put the kernel. */
    if (!recording->kernel_anchor_address ||
        (features->kernel_build_id.size && try_file(symbols, cached)))
        return;
    bool is_described = features->kernel_build_id.size || features->kernel_release;
    if ((is_described && !kernel_is_running_here(features)) ||
        !try_file(symbols, "/proc/kallsyms") || is_described)
        return;
    /* A killed perf says nothing of its kernel but where the text began and ended. */
    const struct symbol *end = kallsyms_by_name(&symbols->table, "_etext");
    if (symbols->slide || !end || end->start != recording->kernel_end)
        forget(symbols);
}

const struct symbol *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
                                         bool is_data)
{
    return symbol_table_find(is_data ? &symbols->table.data : &symbols->table.code,
                             address - symbols->slide);
}

struct error *kernel_symbols_load(struct kernel_symbols *symbols)
{
    struct error *error = NULL;
    pthread_mutex_lock(&symbols->lock);
    if (!symbols->is_loaded && symbols->given_path)
        error = error_context(load_given(symbols), "--kallsyms");
    else if (!symbols->is_loaded)
        (symbols->recording->traits.lacks_system_files && !symbols->recording->is_archive
             ? load_for_perf_data
             : load_recorded)(symbols);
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
