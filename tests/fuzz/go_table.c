/* The table of a Go program, which is also taken as its functions' data. */
#include "analyzer/symbols/go_table.h"
#include "tests/fuzz/support/fuzz.h"

#include <stdlib.h>

enum { TEXT_SVMA = 0x1000, MAX_FUNCTIONS = 16 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct go_table table;
    struct cursor bytes = cursor_over(data, size, size && data[0] == 0xff);
    if (!go_table_open(&table, bytes, TEXT_SVMA))
        return 0;
    if (!go_table_adopt_function_data(&table, bytes))
        table.function_data = bytes;
    for (uint32_t i = 0; i < min_u64(table.function_count, MAX_FUNCTIONS); i++) {
        struct go_frame frames[GO_MAX_INLINED];
        size_t count = go_table_frames(&table, go_function_svma(&table, i) + size % 16, frames);
        if (count > GO_MAX_INLINED || strlen(go_function_name(&table, i)) > size)
            abort();
        while (count--)
            if (strlen(frames[count].name) > size || strlen(frames[count].path) > size)
                abort();
    }
    return 0;
}
