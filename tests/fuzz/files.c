/*
 * A command; a whole input. It is built as perf_data, as archive and as folded, since what it comes
 * to explore is decided by its corpus.
 */
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size)
        fuzz_command(*data, data + 1, size - 1);
    return 0;
}
