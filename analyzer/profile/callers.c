#include "analyzer/profile/callers.h"

#include "analyzer/derived/interval.h"

#include <fnmatch.h>

enum role { ROLE_UNDECIDED, ROLE_PROGRAM, ROLE_KERNEL, ROLE_PASSED_OVER, ROLE_NOWHERE };

static const char *const runtime_objects[] = {
    "libc.so*",   "libc-[0-9]*.so",  "libc.musl-*",   "ld-*.so*",    "ld.so*",
    "ld64.so*",   "libpthread[.-]*", "librt[.-]*",    "libdl[.-]*",  "libstdc++.so*",
    "libc++.so*", "libc++abi.so*",   "libgcc_s[.-]*", "libstd-*.so", NULL};

/* What is linked or instantiated into the program itself: of C++, Rust and Go. */
static const char *const runtime_functions[] = {
    "std::*",    "__gnu_cxx::*", "__gthread_*", "core::*",    "alloc::*",           "<std::*",
    "<core::*",  "<alloc::*",    "<&std::*",    "runtime.*",  "runtime/*",          "internal/*",
    "syscall.*", "sync.*",       "os.*",        "time.Sleep", "golang.org/x/sys/*", NULL};

/* Of a C library that is linked statically, the functions that lead to the kernel. */
static const char *const libc_functions[] = {"__*",
                                             "_IO_*",
                                             "_dl_*",
                                             "_int_*",
                                             "_start",
                                             "_exit",
                                             "pthread_*",
                                             "sem_*",
                                             "mtx_*",
                                             "cnd_*",
                                             "thrd_*",
                                             "futex_*",
                                             "lll_*",
                                             "start_thread",
                                             "clone",
                                             "clone3",
                                             "syscall",
                                             "syscall_cp",
                                             "do_futex_wait*",
                                             "new_do_write",
                                             "read",
                                             "write",
                                             "readv",
                                             "writev",
                                             "pread",
                                             "pread64",
                                             "pwrite",
                                             "pwrite64",
                                             "open",
                                             "open64",
                                             "openat",
                                             "close",
                                             "fsync",
                                             "fdatasync",
                                             "ioctl",
                                             "fcntl",
                                             "flock",
                                             "poll",
                                             "ppoll",
                                             "select",
                                             "pselect",
                                             "epoll_wait",
                                             "epoll_pwait",
                                             "accept",
                                             "accept4",
                                             "connect",
                                             "recv",
                                             "recvfrom",
                                             "recvmsg",
                                             "send",
                                             "sendto",
                                             "sendmsg",
                                             "sleep",
                                             "usleep",
                                             "nanosleep",
                                             "clock_nanosleep",
                                             "pause",
                                             "sigwait",
                                             "sigtimedwait",
                                             "sigsuspend",
                                             "sched_yield",
                                             "wait",
                                             "wait4",
                                             "waitid",
                                             "waitpid",
                                             "fork",
                                             "vfork",
                                             "_Fork",
                                             "execve",
                                             "system",
                                             "mmap",
                                             "mmap64",
                                             "munmap",
                                             "mprotect",
                                             "madvise",
                                             "brk",
                                             "sbrk",
                                             "sysmalloc",
                                             "malloc",
                                             "calloc",
                                             "realloc",
                                             "free",
                                             "fread",
                                             "fwrite",
                                             "fgets",
                                             "fputs",
                                             "puts",
                                             "fflush",
                                             "printf",
                                             "fprintf",
                                             "vfprintf",
                                             "getline",
                                             "getdelim",
                                             "exit",
                                             NULL};

static const char *const kernel_plumbing[] = {"_raw_*",
                                              "__raw_*",
                                              "do_raw_*",
                                              "*queued_spin_lock*",
                                              "queued_read_lock*",
                                              "queued_write_lock*",
                                              "mutex_lock*",
                                              "__mutex_lock*",
                                              "mutex_optimistic_spin*",
                                              "ww_mutex_lock*",
                                              "__ww_mutex_lock*",
                                              "rt_mutex_*",
                                              "__rt_mutex_*",
                                              "rt_spin_lock*",
                                              "rt_read_lock*",
                                              "rt_write_lock*",
                                              "rtlock_*",
                                              "rwbase_*",
                                              "rwsem_*",
                                              "down",
                                              "down_*",
                                              "__down*",
                                              "percpu_down_*",
                                              "__percpu_down_*",
                                              "percpu_rwsem_*",
                                              "osq_lock*",
                                              "mmap_read_lock*",
                                              "mmap_write_lock*",
                                              "*task_rq_lock",
                                              "raw_spin_rq_lock*",
                                              "schedule",
                                              "schedule_timeout*",
                                              "schedule_hrtimeout*",
                                              "schedule_preempt_*",
                                              "__schedule*",
                                              "io_schedule*",
                                              "preempt_schedule*",
                                              "__cond_resched*",
                                              "perf_trace_*",
                                              "__traceiter_*",
                                              "trace_contention_*",
                                              NULL};

static bool matches(const char *const *patterns, const char *name)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

static enum role role_of(const struct profile *profile, const struct function *function)
{
    const char *name = name_of_function(&profile->naming, function);
    const struct object *object = &profile->objects.items[function->object];
    if (function->object == OBJECT_TRUNCATED || function->object == OBJECT_UNKNOWN)
        return ROLE_PASSED_OVER;
    if (function->is_kernel)
        return is_thread_state(name) || matches(kernel_plumbing, name) ? ROLE_PASSED_OVER
                                                                       : ROLE_KERNEL;
    if (object->key.kind == OBJECT_VDSO || matches(runtime_objects, object->name))
        return ROLE_PASSED_OVER;
    return object->key.kind == OBJECT_FILE &&
                   (matches(runtime_functions, name) || matches(libc_functions, name))
               ? ROLE_PASSED_OVER
               : ROLE_PROGRAM;
}

uint32_t callers_find(struct callers *callers, const uint32_t *frames, size_t depth, bool in_kernel)
{
    const struct naming *naming = &callers->profile->naming;
    vec_extend(&callers->roles, naming->functions.count);
    for (size_t i = 0; i < depth; i++) {
        uint32_t function = naming->frames[frames[i]].function;
        uint8_t *role = &callers->roles.items[function];
        if (*role == ROLE_UNDECIDED)
            *role = (uint8_t)role_of(callers->profile, &naming->functions.items[function]);
        if (*role == (in_kernel ? ROLE_KERNEL : ROLE_PROGRAM))
            return function;
    }
    return NO_ID;
}

void callers_deinit(struct callers *callers)
{
    vec_deinit(&callers->roles);
}
