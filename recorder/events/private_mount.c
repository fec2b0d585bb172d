#include "recorder/events/private_mount.h"

#include "common/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Headers before Linux 5.2 lack these. The calls have the same numbers on all but Alpha and MIPS.
 */
#ifndef SYS_fsopen
#define SYS_fsopen 430
#define SYS_fsconfig 431
#define SYS_fsmount 432
#endif
enum { CLOSE_ON_EXEC = 1, CREATE_COMMAND = 6 };

static int mount_detached(const char *type)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, type, CLOSE_ON_EXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, CREATE_COMMAND, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, CLOSE_ON_EXEC, 0);
}

struct request {
    const char *type, *place;
    int fd;
};

/* The namespace is this thread's alone and ends with it. The descriptor is the process's. */
static void *mount_in_new_namespace(void *argument)
{
    struct request *request = argument;
    if (unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
        mount("nodev", request->place, request->type, 0, NULL) == 0)
        request->fd = open(request->place, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return NULL;
}

int private_mount(const char *type, const char *usual_place)
{
    struct request request = {type, usual_place, mount_detached(type)};
    pthread_t thread;
    if (request.fd < 0 && errno == ENOSYS &&
        !failed(thread_start(&thread, mount_in_new_namespace, &request)))
        pthread_join(thread, NULL);
    return request.fd;
}
