/*
 * dynasty [chain]: starts short-lived processes, one after another, until a file `stop` exists.
 * Each calls getppid once, and it prints how many did. With "chain", each is started by the one
 * before it, which then ends.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    (void)argv;
    long *count =
        mmap(NULL, sizeof(*count), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    while (access("stop", F_OK) < 0) {
        if (fork() == 0) {
            do {
                syscall(SYS_getppid);
                ++*count;
                usleep(500);
            } while (argc > 1 && access("stop", F_OK) < 0 && fork() == 0);
            _exit(0);
        }
        while (wait(NULL) > 0)
            continue;
    }
    printf("%ld\n", *count);
    return 0;
}
