#include "recorder/events/processes.h"

#include "common/file.h"
#include "common/map64.h"
#include "common/proc.h"
#include "common/text.h"
#include "common/units.h"
#include "recorder/events/event.h"

#include <errno.h>
#include <fnmatch.h>
#include <time.h>
#include <unistd.h>

enum { MAX_COMM_LENGTH = 15, LOOK_MICROSECONDS = 20000, IDLE_DIVISOR = 20 };

/* Not getpwnam(), which a static program cannot have. */
struct error *target_parse_user(void *field, const char *value)
{
    struct target *target = field;
    AUTO(buf_deinit) struct buf users = {0};
    error_free(file_read("/etc/passwd", 256 * MIB, &users));
    const char *number = value;
    for (char *rest = buf_string(&users), *line; number == value && (line = text_next_line(&rest));)
        if (!strcmp(strsep(&line, ":"), value) && strsep(&line, ":") && line)
            number = strsep(&line, ":");
    uint64_t uid;
    if (!parse_decimal(number, &uid) || uid >= UINT32_MAX)
        return error_usage("there is no user '%s' in /etc/passwd; give the number that 'id -u' "
                           "prints for it",
                           value);
    target->user = value;
    target->uid = (uint32_t)uid;
    return NULL;
}

/* The running processes. */
struct census {
    struct idset pids;
    struct map64 parents;
};

static void census_take(struct census *census)
{
    idset_add_directory(&census->pids, "/proc", "");
    VEC_EACH (pid, &census->pids)
        map64_set(&census->parents, (uint64_t)*pid, (uint32_t)proc_status_number(*pid, "PPid", 0));
}

static void census_deinit(struct census *census)
{
    idset_deinit(&census->pids);
    map64_deinit(&census->parents);
}

/* Whether it is one of `roots`, or descends from one. A reused number could make a loop. */
static bool is_under(const struct census *census, int32_t pid, const struct idset *roots)
{
    for (size_t steps = 0; pid > 0 && steps <= census->pids.count; steps++) {
        if (idset_has(roots, pid))
            return true;
        pid = (int32_t)map64_get(&census->parents, (uint64_t)pid);
    }
    return false;
}

static bool is_ours(const struct census *census, int32_t pid)
{
    return is_under(census, pid, &(struct idset){.items = (int32_t[]){getpid()}, .count = 1});
}

/* By the effective user, as in ps. */
static bool has_user(int32_t pid, uint32_t uid)
{
    AUTO_FREE char *status = proc_text(pid, "status");
    const char *line = status ? strstr(status, "\nUid:\t") : NULL;
    const char *second = line ? strchr(line + strlen("\nUid:\t"), '\t') : NULL;
    return second && strtoull(second, NULL, 10) == uid;
}

/* The kernel cuts a name short, and a program may change it, so the first argument counts too. */
static bool has_name(int32_t pid, const string_vec *patterns)
{
    AUTO_FREE char *comm = proc_text(pid, "comm"), *first = proc_text(pid, "cmdline");
    VEC_EACH (pattern, patterns) {
        if (comm && (!strcmp(*pattern, comm) || fnmatch(*pattern, comm, 0) == 0))
            return true;
        const char *program = first ? path_base(first) : "";
        if (*program && fnmatch(*pattern, program, 0) == 0)
            return true;
        /* A script has only the short name. */
        if (comm && strlen(comm) == MAX_COMM_LENGTH && text_starts_with(*pattern, comm) &&
            !text_starts_with(program, comm))
            return true;
    }
    return false;
}

static bool is_denied(int32_t pid)
{
    AUTO(event_deinit) struct event trial = event_dummy("trial");
    return !event_would_open(trial, pid, -1, -1) && (errno == EACCES || errno == EPERM);
}

static void add_process(struct target *target, const struct census *census, int32_t pid)
{
    if (idset_has(&target->pids, pid) || is_ours(census, pid) || !process_is_alive(pid))
        return;
    if (is_denied(pid)) {
        idset_add(&target->denied, pid);
        return;
    }
    idset_add(&target->pids, pid);
    idset_add(&target->processes, pid);
}

void target_gather(struct target *target)
{
    if (!target_searches(target) && !target->with_descendants)
        return;
    AUTO(census_deinit) struct census census = {0};
    census_take(&census);
    VEC_EACH (pid, &census.pids)
        if (target_searches(target) && (!target->user || has_user(*pid, target->uid)) &&
            (!target->names.count || has_name(*pid, &target->names)))
            add_process(target, &census, *pid);
    VEC_EACH (pid, &census.pids)
        if (target->with_descendants &&
            (is_under(&census, *pid, &target->pids) || is_under(&census, *pid, &target->denied)))
            add_process(target, &census, *pid);
}

static uint64_t cpu_time_ns(const struct idset *pids)
{
    uint64_t total_ns = 0;
    VEC_EACH (pid, pids) {
        clockid_t clock;
        struct timespec time;
        if (clock_getcpuclockid(*pid, &clock) == 0 && clock_gettime(clock, &time) == 0)
            total_ns += timespec_ns(time);
    }
    return total_ns;
}

static bool any_is_runnable(const struct idset *pids)
{
    VEC_EACH (pid, pids)
        if (thread_state(*pid) == 'R')
            return true;
    return false;
}

/* The parents rest during a short look; the children work during it, or have worked more. */
static bool leave_work_to(const struct idset *parents, const struct idset *children)
{
    uint64_t parents_ns = cpu_time_ns(parents), children_ns = cpu_time_ns(children),
             little_ns = LOOK_MICROSECONDS * UINT64_C(1000) / IDLE_DIVISOR;
    usleep(LOOK_MICROSECONDS);
    return cpu_time_ns(parents) < parents_ns + little_ns && !any_is_runnable(parents) &&
           (children_ns > parents_ns || cpu_time_ns(children) > children_ns + little_ns ||
            any_is_runnable(children));
}

static void warn_of_idle_parent(const struct target *target, const struct environment *environment)
{
    AUTO(census_deinit) struct census census = {0};
    AUTO(idset_deinit) struct idset children = {0};
    census_take(&census);
    VEC_EACH (pid, &census.pids)
        if (!idset_has(&target->pids, *pid) && is_under(&census, *pid, &target->pids) &&
            !is_ours(&census, *pid) && process_is_alive(*pid))
            idset_add(&children, *pid);
    if (!children.count || !leave_work_to(&target->pids, &children))
        return;
    AUTO(buf_deinit) struct buf parents = {0};
    idset_format(&target->pids, &parents);
    environment_log(environment, "idle-parent",
                    "process %s is idle, and -p leaves out the %zu child process%s that it already "
                    "has; add --tree",
                    buf_string(&parents), children.count, children.count == 1 ? "" : "es");
}

void target_warn(const struct target *target, const struct environment *environment)
{
    AUTO(buf_deinit) struct buf denied = {0};
    idset_format(&target->denied, &denied);
    if (denied.size)
        environment_log(environment, "processes-denied",
                        "left out process%s %s, which you may not observe; run as root",
                        target->denied.count == 1 ? "" : "es", buf_string(&denied));
    if (target->pids.count && !target->with_descendants && !target_searches(target))
        warn_of_idle_parent(target, environment);
}
