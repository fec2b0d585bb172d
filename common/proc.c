#include "common/proc.h"

#include "common/file.h"

#include <errno.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { START_TIME_FIELD = 22 };

bool proc_is_ours(void)
{
    static _Atomic enum { NOT_KNOWN, OURS, FOREIGN } known;
    if (known == NOT_KNOWN) {
        /* It lists our number in each namespace from that of /proc down to our own. */
        AUTO_FREE char *status = file_text("/proc/self/status"),
                       *alone = must_asprintf("\nNSpid:\t%d\n", getpid());
        known = status && (strstr(status, alone) || !strstr(status, "\nNSpid:")) ? OURS : FOREIGN;
    }
    return known == OURS;
}

struct error *proc_require(const char *need)
{
    if (proc_is_ours())
        return NULL;
    return error_as(
        ERROR_UNSUPPORTED,
        error_new("/proc %s, and %s; put 'unshare --mount-proc' in front of dotperf, as root",
                  access("/proc/1", F_OK) == 0 ? "shows the processes of another PID namespace"
                                               : "is not mounted",
                  need));
}

char *proc_path(int32_t id, const char *format, ...)
{
    if (!proc_is_ours())
        return must_strdup("");
    struct buf path = {0};
    buf_printf(&path, "/proc/%d/", id);
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&path, format, arguments);
    va_end(arguments);
    return buf_take(&path);
}

char *proc_text(int32_t id, const char *name)
{
    AUTO_FREE char *path = proc_path(id, "%s", name);
    return file_text("%s", path);
}

int64_t proc_status_number(int32_t id, const char *label, int64_t fallback)
{
    AUTO_FREE char *status = proc_text(id, "status"), *start = must_asprintf("\n%s:", label);
    const char *line = status ? strstr(status, start) : NULL;
    const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;
    return tab ? strtoll(tab, NULL, 10) : fallback;
}

uint64_t proc_birth_ns(int32_t pid, uint64_t fallback_ns)
{
    AUTO_FREE char *stat = proc_text(pid, "stat");
    const char *at = stat ? strrchr(stat, ')') : NULL;
    for (int field = 2; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    if (!at)
        return fallback_ns;
    uint64_t since_boot_ns =
        strtoull(at, NULL, 10) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    return clock_now_ns(CLOCK_REALTIME) - clock_now_ns(CLOCK_BOOTTIME) + since_boot_ns;
}

char thread_state(int32_t tid)
{
    AUTO_FREE char *stat = proc_text(tid, "stat");
    const char *name_end = stat ? strrchr(stat, ')') : NULL;
    if (!name_end || !name_end[1])
        return 'X';
    return name_end[2];
}

bool thread_is_alive(int32_t tid)
{
    return proc_is_ours() ? !strchr("ZX", thread_state(tid)) : kill(tid, 0) == 0 || errno == EPERM;
}

/* A leader that has exited stays a zombie while its other threads run. */
bool process_is_alive(int32_t pid)
{
    return thread_is_alive(pid) || proc_status_number(pid, "Threads", 0) > 1;
}
