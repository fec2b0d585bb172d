#include "recorder/cli/closer.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* A probe is not among them, as it can be removed only once its events are closed. */
static void list_slow_events(const struct capture *capture, struct idset *descriptors)
{
    VEC_EACH (cpu, &capture->cpus) {
        VEC_EACH (opened, &cpu->opened) {
            const struct event *event = &capture->options->events.items[opened->event_index];
            if (opened->role == ROLE_SAMPLES && event->source_of && event->tracepoint &&
                !event->is_probe)
                idset_add(descriptors, opened->fd);
        }
    }
}

static _Noreturn void hold_until_closed(const struct idset *all, const struct idset *held,
                                        const int channel[2])
{
    prctl(PR_SET_NAME, RECORDER_NAME);
    VEC_EACH (fd, all)
        if (*fd != channel[0] && *fd != channel[1] && !idset_has(held, *fd))
            close(*fd);
    shutdown(channel[0], SHUT_WR);
    close(channel[1]);
    char nothing;
    /* Leaving the working directory lets its file system be unmounted meanwhile. */
    bool has_left = chdir("/") == 0;
    _exit(read(channel[0], &nothing, 1) < 0 || !has_left);
}

int closer_start(const struct capture *capture)
{
    AUTO(idset_deinit) struct idset held = {0}, all = {0};
    list_slow_events(capture, &held);
    if (held.count)
        idset_add_directory(&all, "/proc/self/fd", "");
    int channel[2];
    if (!all.count || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0)
        return -1;
    if (fork() == 0)
        hold_until_closed(&all, &held, channel);
    close(channel[0]);
    /* Until the child has closed the rest, it holds the recording's lock and our output. */
    char nothing;
    if (read(channel[1], &nothing, 1) < 0)
        close_pointee(&channel[1]);
    return channel[1];
}
