/* A perf map and a jitdump. Whatever they are, code that is found has a name. */
#include "analyzer/symbols/jit.h"
#include "analyzer/symbols/demangle.h"
#include "tests/fuzz/support/fuzz.h"

static void look_up(const struct jit_code *code)
{
    AUTO(buf_deinit) struct buf name = {0};
    VEC_EACH (version, &code->versions) {
        const struct map *map = map_tree_find(version->tree, map_tree_end(version->tree) - 1);
        uint64_t offset;
        if (map && jit_code_find(code, map->start, version->since_ns, &offset))
            demangle(&name, intern_text(&code->names, map->object));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(buf_deinit) struct buf text = fuzz_text(data, size);
    AUTO(jit_code_deinit) struct jit_code dump = {0}, map = {0};
    jit_parse_dump(&dump, &text, true);
    jit_parse_map(&map, text.data);
    look_up(&dump);
    look_up(&map);
    return 0;
}
