#include "recorder/keeper/inventory.h"

#include "common/file.h"
#include "common/text.h"
#include "format/layout.h"
#include "format/object_index.h"

#include <fcntl.h>

/* So many keep the summary under its limit, and the stop short. */
enum { MAX_LISTED_FILES = 20000 };
/* Of the blocks that the keeper took from --max-size for a copy, this much is for its entry. */
enum { ENTRY_BYTES = 128 };

static void list_tree(int dir_fd, const char *path, struct summary *summary)
{
    struct stat status;
    if (summary->files.count == MAX_LISTED_FILES || text_ends_with(path, ".part") ||
        fstatat(dir_fd, path, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    AUTO(string_vec_deinit) string_vec names = {0};
    if (S_ISREG(status.st_mode))
        vec_push(&summary->files,
                 (struct listed_file){must_strdup(path), (uint64_t)status.st_size});
    else if (S_ISDIR(status.st_mode))
        directory_list(dir_fd, path, &names);
    VEC_EACH (name, &names) {
        AUTO_FREE char *inner = must_asprintf("%s/%s", path, *name);
        list_tree(dir_fd, inner, summary);
    }
}

struct error *inventory_write_summary(struct sink *sink, struct summary *summary)
{
    static const char *const places[] = {FILE_WAITS, (FILE_WAITS COMPRESSED_SUFFIX), "kernel",
                                         "jit", "objects"};
    for (size_t i = 0; sink->dir_fd >= 0 && i < ARRAY_SIZE(places); i++)
        list_tree(sink->dir_fd, places[i], summary);
    VEC_EACH (file, &summary->files)
        if (sink->allowance &&
            (text_starts_with(file->name, "jit/") || text_ends_with(file->name, "/" KEPT_CODE)))
            sink->allowance->left_bytes += ENTRY_BYTES;
    AUTO(buf_deinit) struct buf text = {0};
    summary_format(summary, &text);
    /* A shorter list is better than no summary. */
    while (sink->allowance && text.size > sink->allowance->left_bytes && summary->files.count) {
        for (size_t kept = summary->files.count * 3 / 4; summary->files.count > kept;)
            free(summary->files.items[--summary->files.count].name);
        text.size = 0;
        summary_format(summary, &text);
    }
    return sink_put(sink, FILE_SUMMARY, &text);
}
