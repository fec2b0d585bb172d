#include "analyzer/symbols/jit_code.h"

#include "analyzer/symbols/jit_rules.h"
#include "common/map64.h"
#include "common/sort.h"
#include "common/text.h"

#define DUMP_MAGIC 0x4a695444

enum { DUMP_HAS_CPU_TIMESTAMPS = 1 };

struct parser {
    struct jit_log *log;
    struct jit_entries *entries;
    runtime_set runtimes;
    struct buf key;
    struct map64 loaded; /* entries, by the runtime's number for the code */
    struct cursor table; /* for the next code that is loaded */
};

static void parser_deinit(struct parser *parser)
{
    buf_deinit(&parser->key);
    map64_deinit(&parser->loaded);
}

static uint32_t add_entry(struct parser *parser, const struct jit_entry *entry, const char *name)
{
    parser->key.size = 0;
    buf_add(&parser->key, entry, sizeof(*entry));
    buf_add_string(&parser->key, name);
    return parser->entries->first +
           intern_bytes(&parser->entries->entries, parser->key.data, parser->key.size);
}

/* Only code that replaces other code needs a new version. */
static void add_code(struct jit_log *log, uint64_t start, uint64_t size, uint32_t entry,
                     uint64_t time_ns)
{
    if (!size || start + size < start || entry >> JIT_ENTRY_BITS)
        return;
    if (!log->versions.count)
        vec_push(&log->versions, (struct jit_version){0});
    const struct jit_version *last = vec_last(&log->versions);
    if (time_ns > last->since_ns && map_tree_latest_in(last->tree, start, start + size))
        vec_push(&log->versions, (struct jit_version){time_ns, map_tree_retain(last->tree)});
    struct map_tree **tree = &vec_last(&log->versions)->tree;
    *tree = map_tree_insert(*tree, &(struct map){start, start + size, -start, max_u64(time_ns, 1),
                                                 entry, MAP_OF_MEMORY});
}

const char *jit_parse_line(const char *line, uint64_t *start, uint64_t *code_bytes)
{
    uint64_t *numbers[] = {start, code_bytes};
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        if (!text_take_hex(&line, numbers[i]) || (*line != ' ' && *line != '\t'))
            return NULL;
        line += strspn(line, " \t");
    }
    return line;
}

void jit_parse_map(struct jit_log *log, struct jit_entries *entries, char *text,
                   runtime_set runtimes)
{
    AUTO(parser_deinit) struct parser parser = {.entries = entries};
    text += strspn(text, "\xef\xbb\xbf");
    for (const char *line; (line = text_next_line(&text));) {
        uint64_t start, size;
        const char *name = jit_parse_line(line, &start, &size);
        if (!name)
            continue;
        bool is_python = runtimes_have(runtimes, RUNTIME_PYTHON) && text_starts_with(name, "py::");
        const struct jit_entry entry = {.trampoline = is_python ? trampoline_of_size(size) : NO_ID,
                                        .table = NO_ID};
        add_code(log, start, size, add_entry(&parser, &entry, name), 0);
    }
}

/* The record holds an .eh_frame, and then an index of it that we have no use for. */
static void take_table(struct parser *parser, struct cursor body)
{
    uint64_t both_bytes = cursor_u64(&body), index_bytes = cursor_u64(&body);
    cursor_u64(&body); /* how much of them is in memory */
    parser->table = cursor_slice(&body, both_bytes - index_bytes);
    if (body.overrun || runtimes_use_frame_pointers(parser->runtimes))
        parser->table = (struct cursor){0};
}

/* A table's addresses are written as if it followed the code, at the next multiple of 8. */
static uint32_t add_loaded(struct parser *parser, const char *name, struct cursor code,
                           uint64_t size)
{
    struct jit_entry entry = {.trampoline = NO_ID, .table = NO_ID};
    struct cursor table = parser->table;
    if (runtimes_have(parser->runtimes, RUNTIME_PYTHON))
        entry.trampoline = trampoline_starting(code.at, min_u64(code.left, size));
    if (table.left && !table.swapped && size < GIB) {
        entry.table = intern_bytes(&parser->entries->tables, table.at, table.left);
        entry.table_offset = ((uint32_t)size + 7) & ~7U;
        entry.table_bytes = (uint32_t)table.left;
    }
    return add_entry(parser, &entry, name);
}

static void take_code(struct parser *parser, struct jit_record *record)
{
    const char *name = record->kind == JIT_LOAD ? cursor_string(&record->rest) : "";
    if (*name)
        map64_set(&parser->loaded, record->number,
                  add_loaded(parser, name, record->rest, record->code_bytes));
    if (record->kind == JIT_LOAD)
        parser->table = (struct cursor){0};
    if (!record->rest.overrun && (*name || record->kind == JIT_MOVE))
        add_code(parser->log, record->start, record->code_bytes,
                 map64_get(&parser->loaded, record->number), record->time_ns);
}

bool jit_parse_dump_header(struct cursor bytes, bool use_times, struct jit_dump_form *form)
{
    uint32_t magic = cursor_u32(&bytes);
    form->is_swapped = bytes.swapped = magic != DUMP_MAGIC;
    cursor_u32(&bytes); /* the version */
    form->header_bytes = cursor_u32(&bytes);
    cursor_take(&bytes, 20); /* the machine, padding, the pid and a time */
    form->has_times = use_times && !(cursor_u64(&bytes) & DUMP_HAS_CPU_TIMESTAMPS);
    return magic == DUMP_MAGIC || __builtin_bswap32(magic) == DUMP_MAGIC;
}

void jit_parse_record(struct cursor bytes, const struct jit_dump_form *form,
                      struct jit_record *record)
{
    bytes.swapped = form->is_swapped;
    *record = (struct jit_record){.kind = cursor_u32(&bytes)};
    record->size_bytes = cursor_u32(&bytes);
    struct cursor *rest = &record->rest;
    *rest = cursor_slice(&bytes, min_u64(record->size_bytes - UINT64_C(8), bytes.left));
    uint64_t time_ns = cursor_u64(rest);
    record->time_ns = form->has_times ? time_ns : 0;
    if (record->kind != JIT_LOAD && record->kind != JIT_MOVE)
        return;
    cursor_take(rest, record->kind == JIT_MOVE ? 24 : 16); /* pid, tid, vma; and where it was */
    record->start = cursor_u64(rest);
    record->code_bytes = cursor_u64(rest);
    record->number = cursor_u64(rest);
}

void jit_parse_dump(struct jit_log *log, struct jit_entries *entries, const struct buf *bytes,
                    runtime_set runtimes, bool use_times)
{
    AUTO(parser_deinit)
    struct parser parser = {.log = log, .entries = entries, .runtimes = runtimes};
    struct cursor rest = cursor_over(bytes->data, bytes->size, false);
    struct jit_dump_form form;
    bool is_dump = jit_parse_dump_header(rest, use_times, &form);
    cursor_take(&rest, form.header_bytes);
    while (rest.left && is_dump) {
        struct jit_record record;
        jit_parse_record(rest, &form, &record);
        if (!cursor_take(&rest, record.size_bytes < 8 ? UINT64_MAX : record.size_bytes))
            break;
        log->until_ns = max_u64(log->until_ns, record.time_ns);
        if (record.kind == JIT_TABLES)
            take_table(&parser, record.rest);
        else if (record.kind == JIT_LOAD || record.kind == JIT_MOVE)
            take_code(&parser, &record);
    }
    log->is_cut = rest.overrun;
}

const struct map *jit_log_find(const struct jit_log *log, uint64_t address, uint64_t time_ns,
                               uint64_t delay_ns)
{
    size_t begun = vec_count_up_to(&log->versions, time_ns);
    const struct map *map =
        begun ? map_tree_find(log->versions.items[begun - 1].tree, address) : NULL;
    return map && map->seen_ns - min_u64(map->seen_ns, delay_ns) <= time_ns ? map : NULL;
}

void jit_log_deinit(struct jit_log *log)
{
    VEC_EACH (version, &log->versions)
        map_tree_release(version->tree);
    vec_deinit(&log->versions);
}

void jit_entries_deinit(struct jit_entries *entries)
{
    intern_deinit(&entries->entries);
    intern_deinit(&entries->tables);
}
