/* A perf map and a jitdump. Whatever they are, code that is found has a name, and may have a rule.
 */
#include "analyzer/symbols/demangle.h"
#include "analyzer/symbols/jit_code.h"
#include "analyzer/symbols/jit_rules.h"
#include "tests/fuzz/support/fuzz.h"

static void look_up(const struct jit_log *log, const struct jit_entries *entries)
{
    AUTO(buf_deinit) struct buf name = {0};
    VEC_EACH (version, &log->versions) {
        const struct map *map =
            jit_log_find(log, map_tree_end(version->tree) - 1, version->since_ns, 1);
        if (!map)
            continue;
        const struct jit_entry *entry = jit_entry_of(entries, map->object);
        demangle(&name, entry->name);
        if (entry->table != NO_ID)
            free(rule_from_table(architecture_of("x86_64", 0),
                                 intern_key(&entries->tables, entry->table), entry->table_bytes,
                                 entry->table_offset, 0));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(buf_deinit) struct buf text = fuzz_text(data, size);
    AUTO(jit_entries_deinit) struct jit_entries entries = {0};
    AUTO(jit_log_deinit) struct jit_log dump = {0}, map = {0};
    jit_parse_dump(&dump, &entries, &text, size % 2 ? 1 << RUNTIME_PYTHON : 0, true);
    jit_parse_map(&map, &entries, text.data, 1 << RUNTIME_PYTHON);
    look_up(&dump, &entries);
    look_up(&map, &entries);
    return 0;
}
