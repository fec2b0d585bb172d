/* A command, the name of a file and a newline; that file of a recording. */
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = size ? memchr(data + 1, '\n', min_u64(size - 1, 100)) : NULL;
    if (!end)
        return 0;
    AUTO_FREE char *name = must_strndup((const char *)data + 1, (size_t)(end - data) - 1);
    fuzz_recording(*data, "format1",
                   &(struct replacement){name, end + 1, size - (size_t)(end - data) - 1}, 1);
    return 0;
}
