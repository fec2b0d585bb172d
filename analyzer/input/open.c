/* Works out what kind of thing a path is, and opens it as a recording. */
#include "analyzer/input/perf_data.h"

#include "analyzer/input/file_sizes.h"
#include "analyzer/input/folded.h"
#include "analyzer/input/folder.h"
#include "analyzer/input/tarball.h"
#include "common/file.h"
#include "common/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

enum { SNIFF_BYTES = 512, MAX_WRAPPINGS = 2, MAX_FOLDER_DEPTH = 4, MAX_LOOKS = 2000 };

enum kind { KIND_OTHER, KIND_PERF_DATA, KIND_STREAM, KIND_PACKED, KIND_FOLDED };

/* A V7 tar has no magic number, only the sum of its header's bytes in octal. */
static bool has_tar_checksum(const struct buf *start)
{
    enum { HEADER_BYTES = 512, SUM_OFFSET = 148, SUM_BYTES = 8 };
    if (start->size < HEADER_BYTES)
        return false;
    char digits[SUM_BYTES + 1] = {0};
    memcpy(digits, start->data + SUM_OFFSET, SUM_BYTES);
    unsigned long sum = 0;
    for (size_t i = 0; i < HEADER_BYTES; i++)
        sum += i - SUM_OFFSET < SUM_BYTES ? ' ' : (uint8_t)start->data[i];
    return sum == strtoul(digits, NULL, 8);
}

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
        {0, PERF_FIRST_MAGIC, KIND_PERF_DATA, NULL},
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
        {0, "\x17\x08\x44tracing", KIND_OTHER, "a trace.dat of trace-cmd"},
        {0, "SIMPLEPERF", KIND_OTHER, "a report of simpleperf"},
        {0, "{", KIND_OTHER, "JSON"},
        {0, "\377\376", KIND_OTHER, "text in UTF-16; save it as UTF-8"},
        {0, "\376\377", KIND_OTHER, "text in UTF-16; save it as UTF-8"},
    };
    static const char text[] = "text, whose first line is not like 'main;work 12'";
    const char *description = start->size ? text : "empty";
    for (size_t i = 0; i < min_u64(start->size, SNIFF_BYTES); i++)
        if ((uint8_t)start->data[i] < ' ' && !isspace((uint8_t)start->data[i]))
            description = "binary data of another kind";
    enum likeness likeness =
        folded_likeness(start->data, min_u64(start->size, SNIFF_BYTES), start->size < SNIFF_BYTES);
    *kind = description == text && likeness ? KIND_FOLDED : KIND_OTHER;
    /* A function's name may hold any magic word. */
    bool is_folded_text = *kind == KIND_FOLDED;
    for (size_t i = ARRAY_SIZE(kinds); i-- > 0;) {
        size_t length = strlen(kinds[i].magic);
        if (start->size >= kinds[i].offset + length && !(is_folded_text && kinds[i].offset) &&
            !memcmp(start->data + kinds[i].offset, kinds[i].magic, length)) {
            *kind = kinds[i].kind;
            description = kinds[i].description;
        }
    }
    if (has_tar_checksum(start))
        *kind = KIND_PACKED;
    if (likeness == SURELY_FOLDED)
        *kind = KIND_FOLDED;
    return *kind ? NULL
                 : error_new("this is neither a dotperf recording nor perf.data nor folded stacks: "
                             "it seems to be %s",
                             description);
}

/* Copies a pipe into a temporary file, once its first bytes show that it is worth it. */
static struct error *copy_pipe(struct recording *recording, int from, struct blob *copy)
{
    AUTO(buf_deinit) struct buf bytes = {0};
    enum kind kind = KIND_OTHER;
    for (bool is_first = true, is_last = false; !is_last; is_first = false) {
        while (!is_last && bytes.size < (is_first ? SNIFF_BYTES : 256 * KIB)) {
            TRY(environment_progress(&recording->environment, NULL, 0));
            ssize_t got = read(from, buf_room(&bytes, 256 * KIB), 256 * KIB);
            if (got < 0 && errno == EINTR)
                continue;
            if (got < 0)
                return error_errno("cannot read it");
            bytes.size += (size_t)got;
            is_last = got == 0;
        }
        if (is_first)
            TRY(sniff(&bytes, &kind));
        TRY(spool_append(&recording->spool, bytes.data, bytes.size, copy));
        is_last |= kind == KIND_FOLDED && copy->size_bytes > MAX_FOLDED_BYTES; /* to be refused */
        bytes.size = 0;
    }
    return NULL;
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

static enum kind kind_of(const struct blob *file)
{
    AUTO(buf_deinit) struct buf start = {0};
    enum kind kind;
    return failed(blob_load_range(file, 0, SNIFF_BYTES, &start)) || failed(sniff(&start, &kind))
               ? KIND_OTHER
               : kind;
}

/* Whether the chosen folder is a recording, and does not just have a file of such a name. */
static bool folder_is_recording(const struct store *store)
{
    AUTO(blob_deinit) struct blob file = {0};
    return store_has(store, FILE_EVLIST) ||
           (store_has(store, "data") &&
            (store_has(store, "data.0") || store_has(store, FILE_MANIFEST))) ||
           (!failed(store_find(store, FILE_PERF_DATA, &file)) && kind_of(&file) == KIND_PERF_DATA);
}

/* The member that is a recording by its contents, or else one that may be once unpacked. */
static struct error *choose_member(const struct store *store, uint32_t *chosen)
{
    uint32_t rival = NO_ID;
    int best_rank = 0;
    *chosen = store->pieces.count == 1 ? 0 : NO_ID;
    for (uint32_t id = 0; id < store->pieces.count; id++) {
        enum kind kind = kind_of(&store->pieces.items[id]);
        /* Any text beside a recording may look like stacks. */
        int rank = kind == KIND_OTHER || kind == KIND_FOLDED ? 0 : kind == KIND_PACKED ? 1 : 2;
        if (rank > best_rank) {
            *chosen = id;
            rival = NO_ID;
            best_rank = rank;
        } else if (rank && rank == best_rank) {
            rival = id;
        }
    }
    if (rival != NO_ID && best_rank == 2)
        return error_new("it holds several recordings, such as %s and %s; unpack it, and name one",
                         intern_text(&store->names, *chosen), intern_text(&store->names, rival));
    *chosen = rival == NO_ID ? *chosen : NO_ID;
    return NULL;
}

static struct error *open_members(struct recording *recording, int wrappings)
{
    struct store *store = recording->store;
    bool found;
    uint32_t chosen;
    TRY(choose_folder(store, &found));
    if (found && folder_is_recording(store))
        return open_store(recording);
    TRY(choose_member(store, &chosen));
    bool has_features = found && store_has(store, FILE_FEATURES);
    if (has_features || (found && chosen == NO_ID))
        return open_store(recording); /* for its word on what is lacking */
    if (chosen == NO_ID || wrappings == MAX_WRAPPINGS)
        return error_new("there is no recording in this archive; pack the whole directory, or use "
                         "'dotperf archive'");
    AUTO(blob_deinit) struct blob member = blob_copy(&store->pieces.items[chosen]);
    store_destroy(store);
    recording->store = NULL;
    return error_context(open_file(recording, &member, wrappings + 1), "once unpacked");
}

static struct error *open_packed(struct recording *recording, const struct blob *file,
                                 int wrappings)
{
    recording->store = store_create(-1, &recording->spool);
    size_t warning = recording->warnings.count;
    TRY(tarball_read(recording, file, recording->store));
    bool is_cut = recording->warnings.count > warning;
    struct error *error = open_members(recording, wrappings);
    if (!error || !is_cut)
        return error;
    /* Whatever is found lacking, the cut is why. */
    error_free(error);
    return error_new("too little of it is there: %s", recording->warnings.items[warning].message);
}

static struct error *open_file(struct recording *recording, const struct blob *file, int wrappings)
{
    AUTO(buf_deinit) struct buf start = {0};
    enum kind kind;
    TRY(blob_load_range(file, 0, SNIFF_BYTES, &start));
    TRY(sniff(&start, &kind));
    return kind == KIND_PACKED   ? open_packed(recording, file, wrappings)
           : kind == KIND_FOLDED ? folded_open(recording, file)
           : kind == KIND_STREAM ? stream_form_open(recording, file)
                                 : perf_data_open(recording, file, false);
}

/* The path of the shallowest recording below a folder, or NULL. It gives up in a large tree. */
static char *find_inner_recording(int dir_fd)
{
    AUTO(string_vec_deinit) string_vec queue = {0};
    directory_list(dir_fd, ".", &queue);
    for (size_t i = 0, depth = 1, depth_end = queue.count; i < min_u64(queue.count, MAX_LOOKS);
         i++) {
        if (i == depth_end) {
            depth++;
            depth_end = queue.count;
        }
        const char *path = queue.items[i];
        AUTO_FREE char *events = must_asprintf("%s/" FILE_EVLIST, path),
                       *manifest = must_asprintf("%s/" FILE_MANIFEST, path);
        AUTO_FREE char *packed = must_asprintf("%s/" FILE_PERF_DATA COMPRESSED_SUFFIX, path);
        if (faccessat(dir_fd, events, F_OK, 0) == 0 || !strcmp(path_base(path), FILE_PERF_DATA) ||
            (faccessat(dir_fd, manifest, F_OK, 0) == 0 && faccessat(dir_fd, packed, F_OK, 0) == 0))
            return must_strdup(path);
        AUTO(string_vec_deinit) string_vec names = {0};
        if (depth < MAX_FOLDER_DEPTH && queue.count < MAX_LOOKS)
            directory_list(dir_fd, path, &names);
        VEC_EACH (name, &names)
            vec_push(&queue, must_asprintf("%s/%s", path, *name));
    }
    return NULL;
}

static struct error *open_directory(struct recording *recording, int fd)
{
    recording->store = store_create(fd, &recording->spool);
    struct error *error = open_store(recording);
    if (!error || error->errnum != ENOENT || store_has(recording->store, FILE_FEATURES) ||
        store_has(recording->store, FILE_EVLIST))
        return error;
    AUTO_FREE char *inner = find_inner_recording(fd);
    if (!inner)
        return error;
    error_free(error);
    return error_new("it is not a recording, but holds one; give -i %s%s%s", recording->name,
                     text_ends_with(recording->name, "/") ? "" : "/", inner);
}

static struct error *open_descriptor(struct recording *recording, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_errno("cannot examine it");
    recording->written_wall_ns =
        S_ISREG(status.st_mode) ? timespec_ns(status.st_mtim) : clock_now_ns(CLOCK_REALTIME);
    if (S_ISDIR(status.st_mode))
        return folder_kind_at(fd, ".") ? folder_open(recording, fd) : open_directory(recording, fd);
    if (isatty(fd))
        return error_usage("it is a terminal; pipe a recording in, or name one with -i");
    AUTO(blob_deinit) struct blob file = {0};
    if (S_ISREG(status.st_mode))
        blob_add_extent(&file, fd, 0, (uint64_t)status.st_size);
    else
        TRY(copy_pipe(recording, fd, &file));
    return open_file(recording, &file, 0);
}

struct error *recording_open(struct recording *recording, const char *path,
                             const struct environment *environment,
                             const struct input_request *request)
{
    if (!path)
        path = access(DEFAULT_RECORDING, F_OK) < 0 && access(FILE_PERF_DATA, F_OK) == 0
                   ? FILE_PERF_DATA
                   : DEFAULT_RECORDING;
    bool is_stdin = !strcmp(path, "-");
    *recording = (struct recording){.name = is_stdin ? "standard input" : path,
                                    .request = *request,
                                    .environment = *environment,
                                    .format_name = FORMAT_NAME,
                                    .is_complete = true};
    recording->spool.directory = recording_temporary_folder(recording);
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 && errno == ENOENT)
        return error_as(
            ERROR_NOT_FOUND,
            error_new(
                "there is no recording at %s; make one with 'dotperf record', or name one with -i",
                path));
    if (fd < 0)
        return error_advise(error_errno("cannot open %s", path),
                            errno == EACCES ? "run as the user who recorded it" : "check the path");
    vec_push(&recording->descriptors, fd);
    struct error *error = open_descriptor(recording, fd);
    /* The path is there, so a file that is not found is one that the recording lacks. */
    if (error &&
        (error->code == ERROR_NOT_FOUND || (error->code == ERROR_FAILED && !error->errnum)))
        error->code = ERROR_BAD_INPUT;
    return error_context(error ? error : recording_apply_range(recording), "%s", recording->name);
}
