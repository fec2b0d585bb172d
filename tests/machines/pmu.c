/*
 * The drivers of the processors that `on` makes up, as a preloaded library. It refuses what they
 * refuse, with their errno, and opens cpu-clock for the rest: so every counter counts nanoseconds,
 * branch stacks are empty, and weights are 0.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The types of PMUs, as `on` gives them. */
enum { SMALL_CORE = 10, BIG_ARM_CORE = 11, IBS_OP = 12, FIRST_UNCORE = 20 };
/* Intel's configs. */
enum { SLOTS = 0x400, LOADS = 0x1cd, LOADS_AUX = 0x8203 };
enum { MAX_FDS = 4096, COUNTERS = 8, FORMAT_LOST = 1 << 4 };

struct counter {
    uint32_t pmu; /* 0 if the descriptor is no hardware event */
    uint32_t members;
    uint64_t config, read_format;
};

static struct counter counters[MAX_FDS];

struct request {
    struct perf_event_attr attr;
    int pid, cpu;
    uint32_t pmu;
    struct counter *leader; /* or NULL */
};

static bool is(const char *kind)
{
    const char *actual = getenv("PMU_KIND");
    return actual && !strcmp(actual, kind);
}

static bool is_arm(void)
{
    return is("arm") || is("big-little");
}

static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static uint32_t find_pmu(const struct perf_event_attr *attr, int cpu)
{
    if (is_generic(attr) && attr->config >> 32)
        return (uint32_t)(attr->config >> 32);
    if (!is_generic(attr) && attr->type != PERF_TYPE_RAW)
        return attr->type;
    return !is_arm() ? PERF_TYPE_RAW : is("big-little") && cpu == 1 ? BIG_ARM_CORE : SMALL_CORE;
}

/* -1 if it has them all. */
static int only_cpu(uint32_t pmu)
{
    return pmu < FIRST_UNCORE && (is("hybrid") || is("big-little")) ? pmu != SMALL_CORE : -1;
}

static bool excludes_any(const struct perf_event_attr *attr)
{
    return attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_idle ||
           attr->exclude_host || attr->exclude_guest;
}

static bool has_branches(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_BRANCH_STACK;
}

/* Each of these returns an errno, or 0. */

static int check_uncore(const struct request *request)
{
    const struct perf_event_attr *attr = &request->attr;
    return request->cpu < 0 || request->pid != -1 || attr->sample_period || excludes_any(attr)
               ? EINVAL
               : 0;
}

static int check_intel(const struct request *request)
{
    const struct perf_event_attr *attr = &request->attr;
    uint64_t leader = request->leader ? request->leader->config : 0;
    uint64_t code = is_generic(attr) || request->pmu != PERF_TYPE_RAW ? 0 : attr->config & 0xffff;
    if (attr->precise_ip && !attr->sample_period)
        return EINVAL;
    if ((code & 0xf8ff) == 0x8000 && (attr->sample_period || leader != SLOTS))
        return EINVAL; /* a top-down metric */
    if (is("hybrid") && code == LOADS && (attr->sample_type & PERF_SAMPLE_DATA_SRC) &&
        leader != LOADS_AUX)
        return ENODATA;
    const uint64_t not_in_call_stacks = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_COND;
    return has_branches(attr) && (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) &&
                   (attr->branch_sample_type & not_in_call_stacks)
               ? EOPNOTSUPP
               : 0;
}

/* A Zen 2: it has no branch records, and hands precise cycles to IBS. */
static int check_amd(const struct request *request)
{
    const struct perf_event_attr *attr = &request->attr;
    bool is_cycles = attr->config == (is_generic(attr) ? PERF_COUNT_HW_CPU_CYCLES : 0x76);
    if (has_branches(attr) || attr->precise_ip > 2)
        return EOPNOTSUPP;
    if (request->pmu != IBS_OP && attr->precise_ip && !is_cycles)
        return EOPNOTSUPP;
    return (request->pmu == IBS_OP || attr->precise_ip) && excludes_any(attr) ? EINVAL : 0;
}

static int check_arm(const struct request *request)
{
    const struct perf_event_attr *attr = &request->attr;
    if (is_generic(attr) && attr->config >> 32 && getenv("PMU_OLD_KERNEL"))
        return ENOENT;
    return has_branches(attr) || attr->exclude_idle ? EOPNOTSUPP : 0;
}

static int check(const struct request *request)
{
    const struct perf_event_attr *attr = &request->attr;
    const struct counter *leader = request->leader;
    const uint64_t levels = PERF_SAMPLE_BRANCH_PLM_ALL;
    if (has_branches(attr) && !(attr->branch_sample_type & ~levels))
        return EINVAL;
    if (leader && leader->pmu && (leader->pmu != request->pmu || leader->members + 1 >= COUNTERS))
        return EINVAL;
    if (request->pmu >= FIRST_UNCORE)
        return check_uncore(request);
    if (request->cpu >= 0 && only_cpu(request->pmu) >= 0 && request->cpu != only_cpu(request->pmu))
        return ENOENT;
    int refusal = is_arm()    ? check_arm(request)
                  : is("amd") ? check_amd(request)
                              : check_intel(request);
    bool is_safe_in_nmi = attr->clockid == CLOCK_MONOTONIC || attr->clockid == CLOCK_MONOTONIC_RAW;
    return refusal ? refusal : attr->use_clockid && !is_safe_in_nmi ? EINVAL : 0;
}

static void log_request(const struct request *request)
{
    const struct perf_event_attr *attr = &request->attr;
    const char *path = getenv("PMU_LOG");
    int fd = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644) : -1;
    if (fd < 0)
        return;
    dprintf(fd,
            "{\"pmu\": %u, \"type\": %u, \"config\": \"%#llx\", \"config1\": %llu, \"pid\": %d, "
            "\"cpu\": %d, \"member\": %d, \"precise\": %d, \"period\": %llu, "
            "\"sample_type\": %llu, \"branches\": %llu}\n",
            request->pmu, attr->type, attr->config, attr->config1, request->pid, request->cpu,
            request->leader != NULL, (int)attr->precise_ip, attr->sample_period, attr->sample_type,
            attr->branch_sample_type);
    close(fd);
}

static struct perf_event_attr as_software(struct perf_event_attr attr)
{
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_CPU_CLOCK;
    attr.config1 = attr.config2 = attr.precise_ip = 0;
    /* An empty stack dump has the bytes of an empty branch stack, and its place. */
    if (has_branches(&attr) && !(attr.sample_type & PERF_SAMPLE_REGS_USER)) {
        attr.sample_type ^= PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_STACK_USER;
        attr.branch_sample_type = 0;
    }
    return attr;
}

static struct counter *counter_of(long fd)
{
    return fd >= 0 && fd < MAX_FDS ? &counters[fd] : NULL;
}

long syscall(long sysno, ...)
{
    long (*next)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list list;
    va_start(list, sysno);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    const struct perf_event_attr *attr;
    memcpy((void *)&attr, words, sizeof(words[0]));
    if (sysno != SYS_perf_event_open || attr->type == PERF_TYPE_SOFTWARE ||
        attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT)
        return next(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
    const struct request request = {*attr, (int)words[1], (int)words[2],
                                    find_pmu(attr, (int)words[2]), counter_of((int)words[3])};
    int refusal = check(&request);
    if (refusal) {
        errno = refusal;
        return -1;
    }
    struct perf_event_attr backing = as_software(*attr);
    long cpu = request.cpu < 0 ? only_cpu(request.pmu) : request.cpu;
    long fd = next(sysno, &backing, words[1], cpu, words[3], words[4]);
    if (!counter_of(fd))
        return fd;
    counters[fd] = (struct counter){request.pmu, 0, attr->config, attr->read_format};
    if (request.leader)
        request.leader->members++;
    log_request(&request);
    return fd;
}

int close(int fd)
{
    if (counter_of(fd) && counters[fd].pmu)
        counters[fd] = (struct counter){0};
    return ((int (*)(int))dlsym(RTLD_NEXT, "close"))(fd);
}

static void multiplex(uint64_t *words, uint64_t format, uint64_t percent)
{
    size_t running = format & PERF_FORMAT_TOTAL_TIME_ENABLED ? 2 : 1;
    size_t stride = 1 + !!(format & PERF_FORMAT_ID) + !!(format & FORMAT_LOST);
    words[running] = words[running] * percent / 100;
    for (size_t i = 0; i < (format & PERF_FORMAT_GROUP ? words[0] : 1); i++) {
        uint64_t *count = format & PERF_FORMAT_GROUP ? &words[running + 1 + i * stride] : words;
        *count = *count * percent / 100;
    }
}

ssize_t read(int fd, void *buf, size_t nbytes)
{
    ssize_t got = ((ssize_t(*)(int, void *, size_t))dlsym(RTLD_NEXT, "read"))(fd, buf, nbytes);
    const char *percent = getenv("PMU_RUNNING");
    if (got > 0 && percent && counter_of(fd) &&
        (counters[fd].read_format & PERF_FORMAT_TOTAL_TIME_RUNNING))
        multiplex(buf, counters[fd].read_format, strtoull(percent, NULL, 10));
    return got;
}
