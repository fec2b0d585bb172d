/* The library's event lists, against the real kernel, with work whose counts are known. */
#include "analyzer/library/dotperf.h"
#include "common/file.h"
#include "tests/unit/support/test.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum { PAGES = 2000, NOBODY = 65534 };

static void need_events(pid_t pid, int cpu)
{
    struct perf_event_attr attr = {.size = sizeof(attr),
                                   .type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .exclude_kernel = 1};
    AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, 0);
    if (fd < 0)
        skip();
}

static bool has_tracefs;

static void need_tracefs(void)
{
    if (!has_tracefs)
        skip();
    need_events(-1, 0);
}

static void must(dotperf_error *error)
{
    assert_ok((struct error *)error);
}

static dotperf_events *start(const char *names, const char *const *options)
{
    need_events(0, -1);
    dotperf_events *events;
    must(dotperf_events_open(NULL, names, options, &events));
    must(dotperf_events_enable(events, true));
    return events;
}

static void stop(dotperf_events *events)
{
    must(dotperf_events_enable(events, false));
}

static const dotperf_record *next(dotperf_events *events)
{
    const dotperf_record *record;
    must(dotperf_events_next(events, &record));
    return record;
}

static uint64_t value_of(dotperf_events *events, size_t index)
{
    const dotperf_count *const *counts;
    size_t count;
    must(dotperf_events_count(events, &counts, &count));
    assert_true(index < count);
    assert_true(counts[index]->running_ns <= counts[index]->enabled_ns);
    return counts[index]->value;
}

static bool is_readable(const dotperf_events *events, int wait_ms)
{
    return poll(&(struct pollfd){.fd = dotperf_events_fd(events), .events = POLLIN}, 1, wait_ms);
}

static char *fresh_pages(size_t count)
{
    size_t size_bytes = count * (size_t)getpagesize();
    char *pages =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, size_bytes, MADV_NOHUGEPAGE);
    return pages;
}

/* One fault for each, and none for a sanitizer's own memory. */
__attribute__((no_sanitize("address", "thread"))) static void touch(volatile char *pages,
                                                                    size_t count)
{
    size_t page_bytes = (size_t)getpagesize();
    for (size_t i = 0; i < count; i++)
        pages[i * page_bytes] = 1;
}

/* It waits for a byte at `gate`, if it is given one. */
static void *fault(void *gate)
{
    char byte;
    if (!gate || read(*(int *)gate, &byte, 1) == 1)
        touch(fresh_pages(PAGES), PAGES);
    return NULL;
}

/* Starting and ending a thread or a process takes some faults too. */
static void assert_about(uint64_t value, uint64_t rounds)
{
    assert_in_range(value, rounds * PAGES, rounds * PAGES + PAGES * 3 / 4);
}

static void open_gate(const int gate[2])
{
    assert_int_equal(write(gate[1], "", 1), 1);
}

TEST(page_faults_are_counted_exactly_and_only_while_enabled)
{
    dotperf_events *events = start("page-faults:u,task-clock", NULL);
    touch(fresh_pages(1), 1);
    stop(events);
    assert_int_equal(dotperf_events_fd(events), -1);
    assert_null(next(events));
    uint64_t before = value_of(events, 0);
    fault(NULL);
    char *pages = fresh_pages(PAGES);
    must(dotperf_events_enable(events, true));
    touch(pages, PAGES);
    stop(events);
    assert_int_equal(value_of(events, 0) - before, PAGES);
    assert_true(value_of(events, 1) > 0);
    dotperf_events_close(events);
}

TEST(threads_from_before_and_after_are_counted_unless_they_are_left_out)
{
    int gate[2];
    assert_int_equal(pipe(gate), 0);
    pthread_t early, late;
    AUTO_FREE char *own = must_asprintf("tid=%ld", syscall(SYS_gettid));
    need_events(0, -1);
    pthread_create(&early, NULL, fault, gate);
    dotperf_events *lists[] = {
        start("page-faults", OPTIONS(own)), start("page-faults", OPTIONS("no-inherit")),
        start("page-faults", NULL), start("page-faults", OPTIONS("count=50"))};
    open_gate(gate);
    pthread_create(&late, NULL, fault, NULL);
    pthread_join(early, NULL);
    pthread_join(late, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        stop(lists[i]);
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        assert_about(value_of(lists[i], 0), min_u64(i, 2));
        dotperf_events_close(lists[i]);
    }
}

TEST(another_process_is_watched_and_its_end_does_not_leave_the_descriptor_readable)
{
    int gate[2];
    need_events(0, -1);
    assert_int_equal(pipe(gate), 0);
    pid_t child = fork();
    if (!child) {
        close(gate[1]);
        fault(gate);
        _exit(0);
    }
    AUTO_FREE char *pid = must_asprintf("pid=%d", child);
    dotperf_events *counted = start("page-faults", OPTIONS(pid)),
                   *sampled = start("page-faults", OPTIONS(pid, "count=1", "tasks"));
    fault(NULL);
    open_gate(gate);
    uint64_t samples = 0;
    for (bool has_ended = false; !has_ended;) {
        assert_true(is_readable(sampled, 20000));
        for (const dotperf_record *record; (record = next(sampled));) {
            assert_int_equal(record->pid, child);
            samples += record->type == DOTPERF_SAMPLE;
            has_ended |= record->type == DOTPERF_EXIT && record->tid == child;
        }
    }
    waitpid(child, NULL, 0);
    for (const dotperf_record *record; (record = next(sampled));)
        samples += record->type == DOTPERF_SAMPLE;
    assert_about(value_of(counted, 0), 1);
    assert_int_equal(samples, value_of(sampled, 0));
    assert_about(samples, 1);
    int wakings = 0;
    while (wakings < 100 && is_readable(sampled, 20))
        wakings++;
    assert_in_range(wakings, 0, 10);
    dotperf_events_close(counted);
    dotperf_events_close(sampled);
}

static void move_to(int cpu)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    sched_setaffinity(0, sizeof(only), &only);
}

/* The small rings wrap many times, and the thread goes from one CPU's to the next. */
TEST(samples_come_whole_and_in_order_from_all_cpus)
{
    enum { STEP = 10, STEPS_BETWEEN_READS = 4 };
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    size_t page_bytes = (size_t)getpagesize(), seen = 0;
    char *pages = fresh_pages(PAGES);
    int cpus[PAGES / STEP], cpu = 0;
    dotperf_events *events =
        start("task-clock/period=1000000000/,page-faults:u", OPTIONS("count=1", "mmap-pages=8"));
    for (size_t step = 0; step < ARRAY_SIZE(cpus); step++) {
        do
            cpu = (cpu + 1) % CPU_SETSIZE;
        while (!CPU_ISSET(cpu, &allowed));
        move_to(cpus[step] = cpu);
        touch(pages + step * STEP * page_bytes, STEP);
        for (const dotperf_record *record;
             (step + 1) % STEPS_BETWEEN_READS == 0 && (record = next(events));) {
            assert_int_equal(record->type, DOTPERF_SAMPLE);
            if (record->address - (uintptr_t)pages >= PAGES * page_bytes)
                continue;
            assert_int_equal(record->address, (uintptr_t)pages + seen * page_bytes);
            assert_int_equal(record->cpu, cpus[seen++ / STEP]);
            assert_string_equal(record->event, "page-faults:u");
            assert_int_equal(record->period, 1);
            assert_int_equal(record->tid, getpid());
            assert_true(record->ip);
        }
    }
    sched_setaffinity(0, sizeof(allowed), &allowed);
    assert_int_equal(seen, PAGES);
    dotperf_events_close(events);
}

TEST(each_event_is_a_sample_or_is_told_as_lost_once)
{
    struct perf_event_attr attr = {.size = sizeof(attr),
                                   .type = PERF_TYPE_SOFTWARE,
                                   .exclude_kernel = 1,
                                   .read_format = 1 << 4};
    AUTO_CLOSE int has_lost_counter = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    if (has_lost_counter < 0)
        skip();
    dotperf_events *events = start("page-faults:u", OPTIONS("count=1", "mmap-pages=1"));
    uint64_t samples = 0, lost = 0;
    for (int round = 1; round <= 3; round++) {
        must(dotperf_events_enable(events, true));
        fault(NULL);
        stop(events);
        for (const dotperf_record *record; (record = next(events));) {
            samples += record->type == DOTPERF_SAMPLE;
            lost += record->lost;
        }
        assert_true(lost > 0);
        assert_int_equal(samples + lost, value_of(events, 0));
    }
    dotperf_events_close(events);
}

static void *rename_self(void *tid)
{
    *(long *)tid = syscall(SYS_gettid);
    prctl(PR_SET_NAME, "renamed");
    return NULL;
}

TEST(tasks_and_maps_come_only_if_they_are_asked_for)
{
    dotperf_events *tasks = start("page-faults", OPTIONS("tasks")),
                   *maps = start("dummy", OPTIONS("maps"));
    assert_false(is_readable(tasks, 0));
    long tid;
    pthread_t thread;
    pthread_create(&thread, NULL, rename_self, &tid);
    pthread_join(thread, NULL);
    AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY);
    void *code = mmap(NULL, 65536, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 65536);
    fault(NULL);

    const dotperf_record *record;
    const dotperf_record_type life[] = {DOTPERF_FORK, DOTPERF_COMM, DOTPERF_EXIT};
    for (size_t i = 0; i < ARRAY_SIZE(life); i++) {
        while (!(record = next(tasks)))
            assert_true(is_readable(tasks, 20000));
        assert_int_equal(record->type, life[i]);
        assert_int_equal(record->pid, getpid());
        assert_int_equal(record->tid, tid);
        if (record->type == DOTPERF_FORK)
            assert_int_equal(record->parent_tid, getpid());
        if (record->type == DOTPERF_COMM)
            assert_string_equal(record->comm, "renamed");
    }
    assert_null(next(tasks));
    assert_true(value_of(tasks, 0) >= PAGES);

    assert_non_null(record = next(maps));
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    assert_int_equal(record->type, DOTPERF_MMAP);
    assert_int_equal(record->address, (uintptr_t)code);
    assert_int_equal(record->length, 65536);
    assert_int_equal(record->file_offset, 65536);
    assert_string_equal(record->path, program);
    assert_null(next(maps));
    dotperf_events_close(tasks);
    dotperf_events_close(maps);
}

static const dotperf_field *field_of(const dotperf_record *record, const char *name)
{
    for (uint32_t i = 0; i < record->field_count; i++)
        if (strcmp(record->fields[i]->name, name) == 0)
            return record->fields[i];
    fail_msg("there is no field '%s'", name);
    abort();
}

TEST(tracepoints_have_typed_fields_and_take_a_filter)
{
    need_tracefs();
    dotperf_events *closes = start("syscalls:sys_enter_close", OPTIONS("filter=fd == 7654")),
                   *names = start("task:task_rename", OPTIONS("all-cpus", "count=1"));
    close(7653);
    close(7654);
    prctl(PR_SET_NAME, "a test's name");
    const dotperf_record *record = next(closes);
    assert_non_null(record);
    assert_int_equal(field_of(record, "fd")->number, 7654);
    assert_int_equal(field_of(record, "__syscall_nr")->type, DOTPERF_SIGNED);
    assert_int_equal(field_of(record, "__syscall_nr")->number, SYS_close);
    assert_null(next(closes));
    do
        assert_non_null(record = next(names));
    while (record->tid != getpid());
    const dotperf_field *name = field_of(record, "newcomm");
    assert_int_equal(name->type, DOTPERF_TEXT);
    assert_int_equal(name->count, strlen("a test's name"));
    assert_memory_equal(name->data, "a test's name", name->count);
    dotperf_events_close(closes);
    dotperf_events_close(names);
}

TEST(a_cpu_counts_every_task_on_it)
{
    int cpu = sched_getcpu();
    need_events(-1, cpu);
    AUTO_FREE char *option = must_asprintf("cpu=%d", cpu);
    dotperf_events *events = start("page-faults", OPTIONS(option));
    pid_t child = fork();
    if (!child) {
        move_to(cpu);
        fault(NULL);
        _exit(0);
    }
    waitpid(child, NULL, 0);
    assert_true(value_of(events, 0) >= PAGES);
    dotperf_events_close(events);
}

static volatile int sink;

static __attribute__((noinline)) void probed_first(void)
{
    sink += 1;
}

static __attribute__((noinline)) void probed_second(void)
{
    sink += 2;
}

TEST(the_probes_of_two_lists_stay_apart)
{
    need_tracefs();
    if (access("/sys/kernel/tracing/uprobe_events", W_OK) != 0)
        skip();
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL),
                   *first_name = must_asprintf("uprobe:%s:probed_first", program),
                   *second_name = must_asprintf("uprobe:%s:probed_second", program);
    dotperf_events *first = start(first_name, NULL),
                   *second = start(second_name, OPTIONS("count=1"));
    for (int i = 0; i < 7; i++)
        i < 4 ? probed_first() : probed_second();
    assert_int_equal(value_of(first, 0), 4);
    dotperf_events_close(first);
    probed_second();
    for (int i = 0; i < 4; i++)
        assert_non_null(next(second));
    assert_null(next(second));
    dotperf_events_close(second);
    AUTO_FREE char *left = file_text("/sys/kernel/tracing/uprobe_events"),
                   *ours = must_asprintf("dotperf_%d/", getpid());
    assert_null(strstr(left, ours));
}

static dotperf_code code_of(const char *names, const char *const *options)
{
    dotperf_events *events = (dotperf_events *)&names;
    dotperf_error *error = dotperf_events_open(NULL, names, options, &events);
    dotperf_code code = error && !events ? dotperf_error_code(error) : 0;
    dotperf_error_free(error);
    dotperf_events_close(events);
    return code;
}

TEST(what_is_wrong_has_its_code)
{
    need_events(0, -1);
    assert_int_equal(code_of("page-fualts", NULL), DOTPERF_BAD_ARGUMENT);
    assert_int_equal(code_of("", NULL), DOTPERF_BAD_ARGUMENT);
    assert_int_equal(code_of(NULL, NULL), DOTPERF_BAD_ARGUMENT);
    assert_int_equal(code_of("cs", OPTIONS("call-graph=fp")), DOTPERF_BAD_ARGUMENT);
    assert_int_equal(code_of("cs", OPTIONS("count=1", "freq=1")), DOTPERF_BAD_ARGUMENT);
    assert_int_equal(code_of("cs", OPTIONS("filter=a == 1")), DOTPERF_BAD_ARGUMENT);
    pid_t child = fork();
    if (!child)
        _exit(0);
    waitpid(child, NULL, 0);
    AUTO_FREE char *gone = must_asprintf("pid=%d", child);
    assert_int_equal(code_of("cs", OPTIONS(gone)), DOTPERF_NOT_FOUND);
    assert_int_equal(code_of("cs,software/config=9999/", NULL), DOTPERF_UNSUPPORTED);
    assert_int_equal(code_of("software/config=9999/", OPTIONS("count=1")), DOTPERF_UNSUPPORTED);
}

TEST(an_unprivileged_user_watches_itself_and_no_more)
{
    need_events(0, -1);
    if (geteuid() != 0 || file_number(0, "/proc/sys/kernel/perf_event_paranoid") != 2)
        skip();
    pid_t child = fork();
    if (!child) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        assert_true(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
        prctl(PR_SET_DUMPABLE, 1);
        dotperf_events *counted = start("page-faults", NULL),
                       *sampled = start("page-faults", OPTIONS("count=1", "tasks"));
        fault(NULL);
        assert_true(value_of(counted, 0) >= PAGES);
        assert_string_equal(next(sampled)->event, "page-faults:u");
        assert_int_equal(code_of("page-faults", OPTIONS("all-cpus")), DOTPERF_FORBIDDEN);
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

int main(void)
{
    has_tracefs = unshare(CLONE_NEWNS) == 0 &&
                  mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
                  (access("/sys/kernel/tracing/events", R_OK) == 0 ||
                   mount("nodev", "/sys/kernel/tracing", "tracefs", 0, NULL) == 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(page_faults_are_counted_exactly_and_only_while_enabled),
        cmocka_unit_test(threads_from_before_and_after_are_counted_unless_they_are_left_out),
        cmocka_unit_test(
            another_process_is_watched_and_its_end_does_not_leave_the_descriptor_readable),
        cmocka_unit_test(samples_come_whole_and_in_order_from_all_cpus),
        cmocka_unit_test(each_event_is_a_sample_or_is_told_as_lost_once),
        cmocka_unit_test(tasks_and_maps_come_only_if_they_are_asked_for),
        cmocka_unit_test(tracepoints_have_typed_fields_and_take_a_filter),
        cmocka_unit_test(a_cpu_counts_every_task_on_it),
        cmocka_unit_test(the_probes_of_two_lists_stay_apart),
        cmocka_unit_test(what_is_wrong_has_its_code),
        cmocka_unit_test(an_unprivileged_user_watches_itself_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
