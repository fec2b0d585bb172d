/* Works out what kind of thing a path is, and opens it as a recording. */
#include "analyzer/input/perf_data.h"

#include "common/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_PERF_DATA "perf.data"

enum { SNIFF_BYTES = 512 };

static const char *describe(const uint8_t *start, size_t size)
{
    static const struct {
        size_t offset;
        const char *magic, *description;
    } kinds[] = {
        {0, "\177ELF", "an ELF program or library"},
        {0, "\x1f\x8b", "compressed with gzip; unpack it first"},
        {0, "\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"},
        {0,
         "\xfd"
         "7zXZ",
         "compressed with xz; unpack it first"},
        {0, "BZh", "compressed with bzip2; unpack it first"},
        {0, "PK\3\4", "a zip archive; unpack it first"},
        {257, "ustar", "a tar archive; unpack it first"},
        {0, "PERFFILE", "perf.data from before Linux 2.6.32 or so, which is not supported"},
        {0, "\x17\x08\x44tracing", "a trace.dat of trace-cmd"},
        {0, "SIMPLEPERF", "a report of simpleperf"},
        {0, "{", "JSON"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        size_t length = strlen(kinds[i].magic);
        if (size >= kinds[i].offset + length &&
            !memcmp(start + kinds[i].offset, kinds[i].magic, length))
            return kinds[i].description;
    }
    for (size_t i = 0; i < size; i++)
        if (start[i] < ' ' && !isspace(start[i]))
            return "binary data of another kind";
    return size ? "text" : "empty";
}

static bool is_perf_data(const uint8_t *start, size_t size)
{
    return size >= 8 &&
           (load_u64(start, false) == PERF_MAGIC || load_u64(start, true) == PERF_MAGIC);
}

static bool is_stream(const uint8_t *start, size_t size)
{
    return size >= STREAM_MAGIC_BYTES && !memcmp(start, STREAM_MAGIC, STREAM_MAGIC_BYTES);
}

static struct error *check_start(const uint8_t *start, size_t size)
{
    if (is_perf_data(start, size) || is_stream(start, size))
        return NULL;
    return error_new("this is neither a dotperf recording nor perf.data: it seems to be %s",
                     describe(start, size));
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

/* Copies a pipe into a temporary file, once its first bytes show that it is worth it. */
static struct error *copy_pipe(int from, int to)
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
        if (is_first)
            TRY(check_start((const uint8_t *)bytes.data, bytes.size));
        TRY(spool_write(to, &bytes));
    }
    return NULL;
}

/* In `record -o - | report -i -`, the first Ctrl-C is meant for the recorder. */
static struct error *spool_pipe(struct recording *recording, int *fd)
{
    int spool;
    TRY(recording_add_spool(recording, &spool));
    struct sigaction once = {.sa_handler = do_nothing, .sa_flags = SA_RESETHAND | SA_RESTART},
                     before;
    sigaction(SIGINT, &once, &before);
    struct error *error = copy_pipe(*fd, spool);
    sigaction(SIGINT, &before, NULL);
    *fd = spool;
    return error;
}

static struct error *open_directory(struct recording *recording, int fd)
{
    recording->store = directory_store_create(fd);
    if (faccessat(fd, FILE_FEATURES, F_OK, 0) == 0 || faccessat(fd, "data", F_OK, 0) < 0)
        return native_open(recording);
    AUTO(blob_deinit) struct blob header = {0};
    TRY(error_context(recording->store->find(recording->store, "data", &header), "data"));
    return perf_data_open(recording, &header, fd);
}

static struct error *open_descriptor(struct recording *recording, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_errno("cannot examine it");
    recording->written_wall_ns =
        S_ISREG(status.st_mode) ? timespec_ns(status.st_mtim) : clock_now_ns(CLOCK_REALTIME);
    if (S_ISDIR(status.st_mode))
        return open_directory(recording, fd);
    if (isatty(fd))
        return error_usage("it is a terminal; pipe a recording in, or name one with -i");
    if (!S_ISREG(status.st_mode))
        TRY(spool_pipe(recording, &fd));
    uint8_t start[SNIFF_BYTES];
    int64_t got = read_fully_at(fd, start, sizeof(start), 0);
    if (got < 0 || fstat(fd, &status) < 0)
        return error_errno("cannot read it");
    TRY(check_start(start, (size_t)got));
    if (is_stream(start, (size_t)got))
        return stream_form_open(recording, fd, (uint64_t)status.st_size);
    AUTO(blob_deinit) struct blob file = {0};
    blob_add_extent(&file, fd, 0, (uint64_t)status.st_size);
    return perf_data_open(recording, &file, -1);
}

struct error *recording_open(struct recording *recording, const char *path, size_t threads)
{
    if (!path)
        path = access(DEFAULT_RECORDING, F_OK) < 0 && access(DEFAULT_PERF_DATA, F_OK) == 0
                   ? DEFAULT_PERF_DATA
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
