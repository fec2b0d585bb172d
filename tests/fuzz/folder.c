/* A command, the number of a file in the kept folder of segments, and other contents for that file.
 */
#include "tests/fuzz/support/fuzz.h"

#include "common/file.h"

#include <fcntl.h>
#include <fts.h>

#define KEPT "tests/data/format1/folder"

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char root[] = KEPT, copy[] = "/tmp/dotperf-fuzz-XXXXXX";
    if (size < 2 || !mkdtemp(copy))
        return 0;
    AUTO_CLOSE int dir_fd = open(copy, O_RDONLY | O_CLOEXEC);
    FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, compare_entries);
    size_t number = 0;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        AUTO(buf_deinit) struct buf contents = {0};
        if (entry->fts_info != FTS_F)
            continue;
        if (number++ == data[1])
            buf_add(&contents, data + 2, size - 2);
        else
            error_free(file_read(entry->fts_path, MIB, &contents));
        AUTO_CLOSE int fd = file_create_with_parents(dir_fd, entry->fts_path + sizeof(KEPT));
        if (fd < 0 || !write_fully(fd, buf_string(&contents), contents.size))
            abort();
    }
    fts_close(walk);
    if (!number)
        abort(); /* this is not the project's root */
    fuzz_path(*data, copy, false);
    directory_remove(AT_FDCWD, copy);
    return 0;
}
