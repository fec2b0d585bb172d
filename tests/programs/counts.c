/*
 * counts N [stall]: makes exactly N getppid calls, 2N getuid calls, N closes of descriptor 700 and
 * of 701, and N writes to `watched`. With "stall", its parent is stopped meanwhile.
 */
#include "spin.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

volatile long watched;

int main(int argc, char **argv)
{
    long count = number_argument(argc, argv, 1, 1000);
    pid_t parent = argc > 2 ? getppid() : 0;
    if (parent)
        kill(parent, SIGSTOP);
    for (long i = 0; i < count; i++) {
        syscall(SYS_getppid);
        syscall(SYS_getuid);
        syscall(SYS_getuid);
        syscall(SYS_close, 700);
        syscall(SYS_close, 701);
        watched = i;
    }
    if (parent)
        kill(parent, SIGCONT);
    return 0;
}
