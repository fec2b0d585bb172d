/*
 * A command, a kept recording, the name of a file and a newline; that file of the recording. It is
 * built as metadata and as kinds, since what it comes to explore is decided by its corpus.
 */
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = size > 2 ? memchr(data + 2, '\n', min_u64(size - 2, 100)) : NULL;
    if (!end)
        return 0;
    AUTO_FREE char *name = must_strndup((const char *)data + 2, (size_t)(end - data) - 2);
    fuzz_recording(data[0], fuzz_kept(data[1]),
                   &(struct replacement){name, end + 1, size - (size_t)(end - data) - 1}, 1);
    return 0;
}
