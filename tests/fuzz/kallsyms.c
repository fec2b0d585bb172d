/* Text as in /proc/kallsyms. Whatever it is, a symbol that is found holds the address. */
#include "analyzer/symbols/kallsyms.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(kallsyms_deinit) struct kallsyms kallsyms = {.text = fuzz_text(data, size)};
    if (size % 2)
        kallsyms_relocate(&kallsyms.text, size * GIB);
    kallsyms_parse(&kallsyms, true);
    VEC_EACH (symbol, &kallsyms.code) {
        const struct symbol *found = symbol_table_find(&kallsyms.code, symbol->start + 1);
        if (found &&
            (found->start > symbol->start + 1 || found->end <= symbol->start + 1 || !*found->name))
            abort();
    }
    kallsyms_by_name(&kallsyms, "_stext");
    return 0;
}
