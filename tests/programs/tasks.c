/*
 * tasks SCENARIO [ARGUMENT]: the ways in which threads, forks and execs can mislead a profiler.
 * A thread that runs alpha() or beta() bears that name meanwhile, so each sample tells what its
 * right symbol is.
 */
#include "spin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEP_MS = 60, THREADS = 4 };

typedef void (*spinner)(int64_t milliseconds);

SPINNER(before_exec)
SPINNER(survivor)
SPINNER(named)

static const char *argument;
static pthread_barrier_t barrier;
static spinner shared;

static const char *sibling(const char *format, const char *name)
{
    static char path[4200];
    ssize_t length = readlink("/proc/thread-self/exe", path, 4096);
    CHECK(length > 0);
    path[length] = '\0';
    snprintf(strrchr(path, '/') + 1, 100, format, name); // NOLINT(*-format-nonliteral)
    return path;
}

static spinner load(const char *name, void **handle)
{
    void *library = dlopen(sibling("lib%s.so", name), RTLD_NOW);
    CHECK(library);
    if (handle)
        *handle = library;
    return (spinner)dlsym(library, name);
}

static void run_as(const char *name, spinner function)
{
    prctl(PR_SET_NAME, name);
    function(STEP_MS);
    prctl(PR_SET_NAME, "between");
}

/* Prints the function's address, for the test to check that two shared one. */
static void load_and_run(const char *name)
{
    void *handle;
    spinner function = load(name, &handle);
    dprintf(STDOUT_FILENO, "%p\n", (void *)function);
    run_as(name, function);
    dlclose(handle);
}

static void start(void *(*body)(void *), pthread_t *thread, long value)
{
    CHECK(pthread_create(thread, NULL, body, (void *)value) == 0); // NOLINT(*-int-to-ptr)
}

/* With a FIFO as the argument, tells the test that we are ready and waits for its word. */
static void meet_test(void)
{
    char byte;
    int fd = argument ? open(argument, O_RDWR) : -1;
    if (fd >= 0)
        CHECK(dprintf(STDOUT_FILENO, "ready\n") > 0 && read(fd, &byte, 1) == 1);
}

static void *share(void *index)
{
    if ((long)index == 1)
        shared = load("alpha", NULL);
    pthread_barrier_wait(&barrier);
    if ((long)index == 2)
        meet_test();
    pthread_barrier_wait(&barrier);
    run_as("alpha", shared);
    if ((long)index == 0)
        load("beta", NULL);
    pthread_barrier_wait(&barrier);
    run_as("beta", (spinner)dlsym(dlopen("libbeta.so", RTLD_NOW | RTLD_NOLOAD), "beta"));
    return NULL;
}

/* One thread maps alpha before the test is met, and another maps beta after. All run both. */
static void threads(void)
{
    pthread_t all[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (long i = 0; i < THREADS; i++)
        start(share, &all[i], i);
    for (long i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
}

static void forks(void)
{
    pid_t child = fork();
    named(STEP_MS);
    load_and_run(child ? "alpha" : "beta");
    if (child)
        waitpid(child, NULL, 0);
}

static void *outlive(void *leader)
{
    pthread_join((pthread_t)leader, NULL);
    meet_test();
    survivor(STEP_MS);
    load_and_run("alpha");
    return NULL;
}

static void leader_exits(void)
{
    pthread_t thread;
    start(outlive, &thread, (long)pthread_self());
    pthread_exit(NULL);
}

static void *run_and_exec(void *unused)
{
    before_exec(STEP_MS);
    execl(sibling("%s", "split-nopie"), "split", "100", NULL);
    CHECK(unused);
    return NULL;
}

static void execs(void)
{
    run_and_exec(NULL);
}

static void thread_execs(void)
{
    pthread_t thread;
    start(run_and_exec, &thread, 0);
    pause();
}

static void reloads(void)
{
    for (int i = 0; i < 4; i++)
        load_and_run(i % 2 ? "beta" : "alpha");
}

/* Two children with one PID. It exits with 77 if it may not choose PIDs. */
static void reuses_pid(void)
{
    pid_t pid = fork();
    if (pid) {
        waitpid(pid, NULL, 0);
        struct clone_args options = {
            .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
        long second = syscall(SYS_clone3, &options, sizeof(options));
        if (second)
            exit(second > 0 && waitpid(pid, NULL, 0) == pid ? 0 : 77);
    }
    load_and_run(pid ? "beta" : "alpha");
}

static void pin(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    CHECK(sched_setaffinity(0, sizeof(set), &set) == 0);
}

static void migrates(void)
{
    pin(1);
    spinner function = load("alpha", NULL);
    named(STEP_MS);
    pin(0);
    run_as("alpha", function);
}

static void renames(void)
{
    prctl(PR_SET_NAME, argument);
    named(STEP_MS);
}

/* Overflows the sideband ring of a stopped recorder, and swaps libraries while it is full. */
static void floods(void)
{
    pin(0);
    void *handle, *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    run_as("alpha", load("alpha", &handle));
    kill(getppid(), SIGSTOP);
    usleep(50000);
    for (int i = 0; i < 60000; i++)
        mprotect(page, 4096, i % 2 ? PROT_READ : PROT_READ | PROT_EXEC);
    dlclose(handle);
    spinner beta = load("beta", NULL);
    kill(getppid(), SIGCONT);
    usleep(400000);
    run_as("beta", beta);
}

static void *work_briefly(void *unused)
{
    usleep(300);
    return unused;
}

static void *call_later(void *unused)
{
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 100; i++)
        syscall(SYS_getppid);
    return unused;
}

static void *breed(void *unused)
{
    pthread_t lasting[50], brief;
    for (int i = 0; i < 50; i++) {
        start(call_later, &lasting[i], 0);
        start(work_briefly, &brief, 0);
        pthread_join(brief, NULL);
    }
    for (int i = 0; i < 50; i++)
        pthread_join(lasting[i], NULL);
    return unused;
}

/* Makes 50 threads while the recorder attaches. Once the test is met, each calls getppid 100 times.
 */
static void breeds(void)
{
    pthread_t breeder;
    pthread_barrier_init(&barrier, NULL, 51);
    start(breed, &breeder, 0);
    meet_test();
    pthread_barrier_wait(&barrier);
    pthread_join(breeder, NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"threads", threads},
        {"fork", forks},
        {"leader-exits", leader_exits},
        {"exec", execs},
        {"thread-exec", thread_execs},
        {"reload", reloads},
        {"reuse-pid", reuses_pid},
        {"migrate", migrates},
        {"rename", renames},
        {"flood", floods},
        {"breed", breeds},
    };
    argument = argc > 2 ? argv[2] : NULL;
    for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(scenarios[0]); i++) {
        if (!strcmp(argv[1], scenarios[i].name)) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
