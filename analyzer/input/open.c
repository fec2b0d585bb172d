/* Works out what kind of thing a path is, and opens it as a recording. */
#include "analyzer/input/perf_data.h"

#include "analyzer/input/tarball.h"
#include "analyzer/input/verify.h"
#include "common/file.h"
#include "common/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { SNIFF_BYTES = 512, MAX_WRAPPINGS = 2 };

enum kind { KIND_OTHER, KIND_PERF_DATA, KIND_STREAM, KIND_PACKED };

static struct error *sniff(const struct buf *start, enum kind *kind)
{
    static const struct {
        size_t offset;
        const char *magic;
        enum kind kind;
        const char *description;
    } kinds[] = {
        {0, "PERFILE2", KIND_PERF_DATA, NULL},
        {0, "2ELIFREP", KIND_PERF_DATA, NULL},
        {0, STREAM_MAGIC, KIND_STREAM, NULL},
        {0, "\037\213", KIND_PACKED, NULL},         /* gzip */
        {0, "\050\265\057\375", KIND_PACKED, NULL}, /* zstd */
        {0, "\120\052\115\030", KIND_PACKED, NULL}, /* pzstd */
        {0, "\3757zXZ", KIND_PACKED, NULL},
        {0, "BZh", KIND_PACKED, NULL},
        {0, "PK\3\4", KIND_PACKED, NULL},
        {257, "ustar", KIND_PACKED, NULL},
        {0, "\177ELF", KIND_OTHER, "an ELF program or library"},
        {0, "7z\274\257", KIND_OTHER, "a 7-Zip archive; unpack it first"},
        {0, "\004\042\115\030", KIND_OTHER, "compressed with lz4; unpack it first"},
        {0, "PERFFILE", KIND_OTHER,
         "perf.data from before Linux 2.6.32 or so, which is not supported"},
        {0, "\x17\x08\x44tracing", KIND_OTHER, "a trace.dat of trace-cmd"},
        {0, "SIMPLEPERF", KIND_OTHER, "a report of simpleperf"},
        {0, "{", KIND_OTHER, "JSON"},
    };
    const char *description = start->size ? "text" : "empty";
    for (size_t i = 0; i < min_u64(start->size, SNIFF_BYTES); i++)
        if ((uint8_t)start->data[i] < ' ' && !isspace((uint8_t)start->data[i]))
            description = "binary data of another kind";
    *kind = KIND_OTHER;
    for (size_t i = ARRAY_SIZE(kinds); i-- > 0;) {
        size_t length = strlen(kinds[i].magic);
        if (start->size >= kinds[i].offset + length &&
            !memcmp(start->data + kinds[i].offset, kinds[i].magic, length)) {
            *kind = kinds[i].kind;
            description = kinds[i].description;
        }
    }
    return *kind ? NULL
                 : error_new("this is neither a dotperf recording nor perf.data: it seems to be %s",
                             description);
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

/* Copies a pipe into a temporary file, once its first bytes show that it is worth it. */
static struct error *copy_pipe(int from, struct spool *spool, struct blob *copy)
{
    AUTO(buf_deinit) struct buf bytes = {0};
    for (bool is_first = true, is_last = false; !is_last; is_first = false) {
        while (!is_last && bytes.size < (is_first ? SNIFF_BYTES : 256 * KIB)) {
            ssize_t got = TEMP_FAILURE_RETRY(read(from, buf_room(&bytes, 256 * KIB), 256 * KIB));
            if (got < 0)
                return error_errno("cannot read it");
            bytes.size += (size_t)got;
            is_last = got == 0;
        }
        enum kind kind;
        if (is_first)
            TRY(sniff(&bytes, &kind));
        TRY(spool_append(spool, bytes.data, bytes.size, copy));
        bytes.size = 0;
    }
    return NULL;
}

/* In `record -o - | report -i -`, the first Ctrl-C is meant for the recorder. */
static struct error *spool_pipe(struct recording *recording, int fd, struct blob *copy)
{
    struct sigaction once = {.sa_handler = do_nothing, .sa_flags = SA_RESETHAND | SA_RESTART},
                     before;
    sigaction(SIGINT, &once, &before);
    struct error *error = copy_pipe(fd, &recording->spool, copy);
    sigaction(SIGINT, &before, NULL);
    return error;
}

static struct error *open_store(struct recording *recording)
{
    const struct store *store = recording->store;
    manifest_check_sizes(recording);
    bool is_directory = store_has(store, "data");
    const char *name = is_directory ? "data" : FILE_PERF_DATA;
    if (store_has(store, FILE_FEATURES) || !store_has(store, name) ||
        (!is_directory && store->dir_fd >= 0 && !recording->is_archive))
        return native_open(recording);
    AUTO(blob_deinit) struct blob header = {0};
    TRY(error_context(store_find(store, name, &header), "%s", name));
    return perf_data_open(recording, &header, is_directory);
}

/* The shallowest folder that is a recording. Of several, only .perf can be what was meant. */
static struct error *choose_folder(struct store *store, bool *found)
{
    static const char *const marks[] = {FILE_EVLIST, FILE_MANIFEST, "data.0", FILE_PERF_DATA};
    AUTO_FREE char *rival = NULL;
    uint64_t best_rank = UINT64_MAX;
    for (uint32_t id = 0; id < intern_count(&store->names); id++) {
        const char *name = intern_text(&store->names, id), *base = path_base(name);
        size_t mark = 0;
        while (mark < ARRAY_SIZE(marks) && strcmp(base, marks[mark]) != 0)
            mark++;
        if (mark == ARRAY_SIZE(marks))
            continue;
        char *folder = must_strndup(name, (size_t)(base - name));
        uint64_t rank = (mark >= 2 ? MAX_MEMBER_NAME_BYTES * 2 : 0) +
                        !text_ends_with(folder, DEFAULT_RECORDING "/");
        for (const char *slash = folder; (slash = strchr(slash, '/')); slash++)
            rank += 2;
        bool is_tied = rank == best_rank && strcmp(folder, store->prefix) != 0;
        if (rank < best_rank || is_tied) {
            free(rival);
            rival = is_tied ? must_strdup(store->prefix) : NULL;
            free(store->prefix);
            store->prefix = must_strdup(folder);
            best_rank = rank;
        }
        free(folder);
    }
    *found = best_rank < UINT64_MAX;
    return rival ? error_new(
                       "it holds several recordings, such as %s and %s; unpack it, and name one",
                       rival, store->prefix)
                 : NULL;
}

static struct error *open_file(struct recording *recording, const struct blob *file, int wrappings);

static struct error *open_packed(struct recording *recording, const struct blob *file,
                                 int wrappings)
{
    struct store *store = recording->store = store_create(-1, &recording->spool);
    bool found;
    TRY(tarball_read(recording, file, store));
    TRY(choose_folder(store, &found));
    if (found && (recording->is_complete || store_has(store, FILE_EVLIST) ||
                  store_has(store, "data") || store_has(store, FILE_PERF_DATA)))
        return open_store(recording);
    if (!recording->is_complete && (found || store->pieces.count != 1))
        return error_new("too little of it is there: %s", vec_last(&recording->warnings)->message);
    if (store->pieces.count != 1 || wrappings == MAX_WRAPPINGS)
        return error_new("there is no recording in this archive; pack the whole directory, or use "
                         "'dotperf archive'");
    AUTO(blob_deinit) struct blob only = blob_copy(store->pieces.items);
    store_destroy(store);
    recording->store = NULL;
    return error_context(open_file(recording, &only, wrappings + 1), "once unpacked");
}

static struct error *open_file(struct recording *recording, const struct blob *file, int wrappings)
{
    AUTO(buf_deinit) struct buf start = {0};
    enum kind kind;
    TRY(blob_load_range(file, 0, SNIFF_BYTES, &start));
    TRY(sniff(&start, &kind));
    return kind == KIND_PACKED   ? open_packed(recording, file, wrappings)
           : kind == KIND_STREAM ? stream_form_open(recording, file)
                                 : perf_data_open(recording, file, false);
}

static struct error *open_descriptor(struct recording *recording, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_errno("cannot examine it");
    recording->written_wall_ns =
        S_ISREG(status.st_mode) ? timespec_ns(status.st_mtim) : clock_now_ns(CLOCK_REALTIME);
    if (S_ISDIR(status.st_mode)) {
        recording->store = store_create(fd, &recording->spool);
        return open_store(recording);
    }
    if (isatty(fd))
        return error_usage("it is a terminal; pipe a recording in, or name one with -i");
    AUTO(blob_deinit) struct blob file = {0};
    if (S_ISREG(status.st_mode))
        blob_add_extent(&file, fd, 0, (uint64_t)status.st_size);
    else
        TRY(spool_pipe(recording, fd, &file));
    return open_file(recording, &file, 0);
}

struct error *recording_open(struct recording *recording, const char *path, size_t threads)
{
    if (!path)
        path = access(DEFAULT_RECORDING, F_OK) < 0 && access(FILE_PERF_DATA, F_OK) == 0
                   ? FILE_PERF_DATA
                   : DEFAULT_RECORDING;
    bool is_stdin = !strcmp(path, "-");
    *recording = (struct recording){
        .name = is_stdin ? "standard input" : path, .threads = threads, .is_complete = true};
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 && errno == ENOENT)
        return error_new(
            "there is no recording at %s; make one with 'dotperf record', or name one with -i",
            path);
    if (fd < 0)
        return error_advise(error_errno("cannot open %s", path),
                            errno == EACCES ? "run as the user who recorded it" : "check the path");
    vec_push(&recording->descriptors, fd);
    return error_context(open_descriptor(recording, fd), "%s", recording->name);
}
