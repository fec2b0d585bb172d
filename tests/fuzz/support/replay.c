/* Runs a fuzz target on files, without libFuzzer, so that any compiler can replay a corpus. */
#include "common/cli/terminal.h"
#include "common/file.h"
#include "tests/fuzz/support/fuzz.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        AUTO(buf_deinit) struct buf input = {0};
        notice("replaying %s", argv[i]);
        struct error *error = file_read(argv[i], MIB, &input);
        if (error)
            return error_report(error);
        LLVMFuzzerTestOneInput((const uint8_t *)buf_string(&input), input.size);
    }
    return argc < 2;
}
