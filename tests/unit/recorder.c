/* Recording this very process through dotperf.h, checked by reading the recording's own files. */
#include "analyzer/library/dotperf.h"
#include "common/file.h"
#include "common/idset.h"
#include "common/proc.h"
#include "format/layout.h"
#include "format/metadata.h"
#include "format/record.h"
#include "recorder/events/tracefs.h"
#include "tests/unit/support/test.h"

#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define EVERY_FAULT "event=page-faults:u", "count=1"

enum { PAGES = 300, SAMPLE_TID_OFFSET = 28 };

static char folder[] = "/tmp/dotperf-test-XXXXXX";

static void need_events(void)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr), .type = PERF_TYPE_SOFTWARE, .exclude_kernel = 1};
    AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    if (fd < 0)
        skip();
}

static dotperf_recorder *start(const char *path, const char *const *options)
{
    dotperf_recorder *recorder;
    assert_ok((struct error *)dotperf_recorder_start(NULL, path, options, &recorder));
    return recorder;
}

static void stop(dotperf_recorder *recorder)
{
    assert_ok((struct error *)dotperf_recorder_stop(recorder));
}

static void fault_pages(void)
{
    size_t page_bytes = (size_t)getpagesize();
    volatile char *memory =
        mmap(NULL, PAGES * page_bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, PAGES * page_bytes, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGES; i++)
        memory[i * page_bytes] = 1;
    munmap((void *)memory, PAGES * page_bytes);
}

struct worker {
    pthread_t thread;
    sem_t go;
    int32_t tid;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    worker->tid = gettid();
    sem_wait(&worker->go);
    fault_pages();
    return NULL;
}

static void worker_start(struct worker *worker)
{
    sem_init(&worker->go, 0, 0);
    assert_int_equal(pthread_create(&worker->thread, NULL, work, worker), 0);
}

static void worker_finish(struct worker *worker)
{
    sem_post(&worker->go);
    pthread_join(worker->thread, NULL);
}

/* A `tid` of 0 is any. */
static size_t count_samples(const char *path, int32_t tid)
{
    AUTO_FREE char *pattern = must_asprintf("%s/ring_buffers/*/" FILE_RAW, path);
    glob_t files;
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    size_t count = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        AUTO(buf_deinit) struct buf bytes = {0};
        assert_ok(file_read(files.gl_pathv[i], GIB, &bytes));
        struct cursor rest = cursor_over(bytes.data, bytes.size, false);
        for (struct record record; cursor_record(&rest, &record);)
            count += record.type == PERF_RECORD_SAMPLE &&
                     (!tid || (int32_t)load_u32(record.bytes + SAMPLE_TID_OFFSET, false) == tid);
    }
    globfree(&files);
    return count;
}

static size_t count_entries(const char *path)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    directory_list(AT_FDCWD, path, &names);
    return names.count;
}

TEST(old_and_new_threads_are_sampled_and_the_recorders_own_are_not)
{
    need_events();
    struct worker before, after;
    worker_start(&before);
    dotperf_recorder *recorder = start("threads", OPTIONS(EVERY_FAULT));
    worker_start(&after);
    fault_pages();
    worker_finish(&before);
    worker_finish(&after);
    stop(recorder);
    const int32_t tids[] = {gettid(), before.tid, after.tid};
    size_t total = 0;
    for (size_t i = 0; i < ARRAY_SIZE(tids); i++) {
        assert_in_range(count_samples("threads", tids[i]), PAGES, 10 * PAGES);
        total += count_samples("threads", tids[i]);
    }
    assert_int_equal(count_samples("threads", 0), total);
    assert_int_equal(access("threads/" FILE_SUMMARY, F_OK), 0);
    assert_true(count_entries("threads/objects") > 1); /* beside the index, this program's copy */
}

/* What the kernel says of the process and of this thread. */
static char *describe_host(void)
{
    static const char *const labels[] = {
        "\nName:", "\nUmask:", "\nSigBlk:", "\nSigIgn:", "\nSigCgt:", "\nCpus_allowed:"};
    AUTO_FREE char *status = proc_text(gettid(), "status"), *lines = must_asprintf("\n%s", status),
                   *limits = proc_text(getpid(), "limits");
    struct buf text = {0};
    for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
        const char *line = strstr(lines, labels[i]);
        assert_non_null(line);
        buf_add(&text, line, strcspn(line + 1, "\n") + 1);
    }
    buf_printf(&text, "%s%d %d", limits, getpriority(PRIO_PROCESS, 0), waitpid(-1, NULL, WNOHANG));
    return buf_take(&text);
}

TEST(the_host_is_left_as_it_was)
{
    need_events();
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max - 1, files.rlim_max});
    size_t descriptors = count_entries("/proc/self/fd");
    AUTO_FREE char *before = describe_host();
    dotperf_recorder *recorder = start("host", OPTIONS("clockid=none", "threads=cpu"));
    AUTO_FREE char *during = describe_host();
    /* If a thread of the recorder took it, it would end the process. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    kill(getpid(), SIGUSR1);
    stop(recorder);
    assert_int_equal(sigwaitinfo(&signals, NULL), SIGUSR1);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    AUTO_FREE char *after = describe_host();
    assert_string_equal(during, before);
    assert_string_equal(after, before);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
}

TEST(recorders_overlap_and_each_has_its_own_time)
{
    need_events();
    struct worker workers[3];
    dotperf_recorder *first = start("first", OPTIONS(EVERY_FAULT)), *second = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(workers); i++) {
        worker_start(&workers[i]);
        if (i == 1)
            second = start("second", OPTIONS(EVERY_FAULT, "overwrite", "mmap-pages=64"));
        if (i == 2)
            stop(first);
        worker_finish(&workers[i]);
    }
    stop(second);
    for (size_t i = 0; i < ARRAY_SIZE(workers); i++) {
        assert_int_equal(count_samples("first", workers[i].tid) >= PAGES, i < 2);
        assert_int_equal(count_samples("second", workers[i].tid) >= PAGES, i > 0);
    }
}

TEST(a_forked_child_does_not_keep_the_directory_locked)
{
    need_events();
    dotperf_recorder *recorder = start("forked", NULL);
    pid_t child = fork();
    if (!child)
        _exit(pause());
    stop(recorder);
    dotperf_error *error = dotperf_recorder_start(NULL, "forked", NULL, &recorder);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_ok((struct error *)error);
    stop(recorder);
}

static void assert_refused(const char *path, const char *const *options, dotperf_code code)
{
    dotperf_recorder *recorder;
    dotperf_error *error = dotperf_recorder_start(NULL, path, options, &recorder);
    assert_non_null(error);
    assert_null(recorder);
    assert_int_equal(dotperf_error_code(error), code);
    assert_int_not_equal(access("refused", F_OK), 0);
    assert_int_not_equal(access("refused.new", F_OK), 0);
    dotperf_error_free(error);
}

TEST(errors_have_codes_and_leave_nothing)
{
    need_events();
    size_t descriptors = count_entries("/proc/self/fd");
    assert_refused("refused", OPTIONS("event=no-such-event"), DOTPERF_BAD_ARGUMENT);
    assert_refused("refused", OPTIONS("freq=9", "count=9"), DOTPERF_BAD_ARGUMENT);
    assert_refused("refused", OPTIONS("dry-run"), DOTPERF_BAD_ARGUMENT);
    assert_refused("-", NULL, DOTPERF_BAD_ARGUMENT);
    assert_refused("refused", OPTIONS("pid=4194304"), DOTPERF_NOT_FOUND);
    assert_refused("refused/inner", NULL, DOTPERF_NOT_FOUND);
    assert_refused("refused", OPTIONS("event=software/config=9999/"), DOTPERF_UNSUPPORTED);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
}

TEST(whole_cpus_are_forbidden_to_an_ordinary_user)
{
    need_events();
    if (geteuid() != 0 || file_number(0, "/proc/sys/kernel/perf_event_paranoid") < 1 ||
        chmod(".", 0777) < 0 || seteuid(65534) < 0)
        skip();
    dotperf_recorder *recorder;
    dotperf_error *error = dotperf_recorder_start(NULL, "all", OPTIONS("all-cpus"), &recorder);
    assert_int_equal(seteuid(0), 0);
    assert_non_null(error);
    assert_int_equal(dotperf_error_code(error), DOTPERF_FORBIDDEN);
    dotperf_error_free(error);
}

static void note_warning(void *user, const char *code, const char *message)
{
    (void)message;
    buf_printf(user, "%s@%d ", code, gettid());
}

TEST(warnings_come_on_the_calling_thread)
{
    need_events();
    AUTO(buf_deinit) struct buf seen = {0};
    dotperf_context *context = dotperf_context_create(NULL, NULL, note_warning, &seen);
    dotperf_recorder *recorder;
    AUTO_FREE char *size = must_asprintf("max-size=%ldK", 100 + 24 * sysconf(_SC_NPROCESSORS_CONF)),
                   *wanted = must_asprintf("max-size@%d ", gettid());
    assert_ok((struct error *)dotperf_recorder_start(context, "small", OPTIONS(EVERY_FAULT, size),
                                                     &recorder));
    dotperf_context_free(context);
    for (long i = 0; i < 20 + 2 * sysconf(_SC_NPROCESSORS_CONF); i++)
        fault_pages();
    stop(recorder);
    assert_non_null(strstr(buf_string(&seen), wanted));
}

static volatile int calls;

__attribute__((noinline)) static void probed_once(void)
{
    calls += 1;
}

__attribute__((noinline)) static void probed_twice(void)
{
    calls += 2;
}

TEST(each_recorder_has_its_own_probes_by_name)
{
    need_events();
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        skip();
    mount("nodev", "/sys/kernel/tracing", "tracefs", 0, NULL);
    if (access("/sys/kernel/tracing/uprobe_events", W_OK) < 0)
        skip();
    dotperf_recorder *once = start("once", OPTIONS("event=uprobe:/proc/self/exe:probed_once")),
                     *twice = start("twice", OPTIONS("event=uprobe:/proc/self/exe:probed_twice"));
    for (int i = 0; i < 25; i++) {
        probed_once();
        probed_twice();
        probed_twice();
    }
    stop(once);
    stop(twice);
    assert_int_equal(count_samples("once", 0), 25);
    assert_int_equal(count_samples("twice", 0), 50);
    AUTO(string_vec_deinit) string_vec left = {0};
    AUTO_FREE char *group = must_asprintf("dotperf_%d", getpid());
    tracefs_match("/sys/kernel/tracing", group, "*", &left);
    assert_int_equal(left.count, 0);
}

static int enter_folder(void **state)
{
    (void)state;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_folder(void **state)
{
    (void)state;
    directory_remove(AT_FDCWD, folder);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_and_new_threads_are_sampled_and_the_recorders_own_are_not),
        cmocka_unit_test(the_host_is_left_as_it_was),
        cmocka_unit_test(recorders_overlap_and_each_has_its_own_time),
        cmocka_unit_test(a_forked_child_does_not_keep_the_directory_locked),
        cmocka_unit_test(errors_have_codes_and_leave_nothing),
        cmocka_unit_test(warnings_come_on_the_calling_thread),
        cmocka_unit_test(each_recorder_has_its_own_probes_by_name),
        cmocka_unit_test(whole_cpus_are_forbidden_to_an_ordinary_user),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
