#include "recorder/cli/keeper_process.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void become_keeper(struct keeper_task task)
{
    /* The recorder's own descriptor carries its lock, which must not outlive it. */
    task.dir_fd = openat(task.dir_fd, ".", O_RDONLY | O_DIRECTORY);
    int null_fd = open("/dev/null", O_RDWR);
    AUTO(idset_deinit) struct idset descriptors = {0};
    idset_add_directory(&descriptors, "/proc/self/fd", "");
    VEC_EACH (fd, &descriptors) {
        if (*fd == task.dir_fd || *fd == task.channel)
            continue;
        if (*fd <= STDERR_FILENO)
            dup2(null_fd, *fd);
        else if (*fd != null_fd)
            close(*fd);
    }
    if (sched_getscheduler(0) == SCHED_FIFO)
        pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){0});
    prctl(PR_SET_NAME, KEEPER_NAME);
    keeper_work(&task);
    _exit(0);
}

static bool start(struct keeper *keeper)
{
    keeper->pid = fork();
    if (keeper->pid == 0)
        become_keeper(keeper->task);
    if (keeper->pid > 0)
        close_pointee(&keeper->task.channel);
    return keeper->pid > 0;
}

static bool end(struct keeper *keeper, bool has_ended)
{
    if (!has_ended)
        kill(keeper->pid, SIGKILL);
    /* One that is stuck in a dead file system is left to init. */
    int status = -1;
    struct rusage usage = {0};
    wait4(keeper->pid, &status, has_ended ? 0 : WNOHANG, &usage);
    timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
    keeper->cpu_ns =
        (uint64_t)usage.ru_utime.tv_sec * NS_PER_SECOND + (uint64_t)usage.ru_utime.tv_usec * 1000;
    return status == 0;
}

const struct keeper_runner keeper_as_process = {start, end};
