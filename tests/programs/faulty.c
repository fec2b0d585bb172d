/*
 * faulty SYSCALL NTH ERRNO COMMAND...: makes the NTH such system call of a command fail, counting
 * over its threads and the children that do not exec. ERRNO 0 makes a write short instead.
 * It prints "injected" if it came to that, and exits as the command did. x86-64 only.
 */
#include <signal.h>
#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#ifdef __x86_64__
struct fault {
    long number, left, errnum;
    bool is_loaded; /* the dynamic loader, which is not ours, has mapped the libraries */
    pid_t victim;
    unsigned long long third_argument;
};

static void at_system_call(struct fault *fault, pid_t tid)
{
    struct __ptrace_syscall_info info;
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(info), &info) < 0 ||
        ptrace(PTRACE_GETREGS, tid, 0, &registers) < 0)
        return;
    fault->is_loaded |=
        info.op == PTRACE_SYSCALL_INFO_ENTRY && info.entry.nr == SYS_set_tid_address;
    if (fault->is_loaded && info.op == PTRACE_SYSCALL_INFO_ENTRY &&
        (long)info.entry.nr == fault->number && --fault->left == 0) {
        fault->victim = tid;
        fault->third_argument = registers.rdx;
        if (fault->errnum)
            registers.orig_rax = -1ULL;
        else
            registers.rdx = (registers.rdx + 1) / 2; /* bytes, or for writev, parts */
        puts("injected");
    } else if (tid == fault->victim) {
        fault->victim = 0;
        registers.rdx = fault->third_argument;
        registers.rax = fault->errnum ? (unsigned long long)-fault->errnum : registers.rax;
    } else {
        return;
    }
    ptrace(PTRACE_SETREGS, tid, 0, &registers);
}

int main(int argc, char **argv)
{
    struct fault fault = {number_argument(argc, argv, 1, 0),
                          number_argument(argc, argv, 2, 0),
                          number_argument(argc, argv, 3, 0),
                          false,
                          0,
                          0};
    pid_t child = fork();
    if (!child) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execvp(argv[4], argv + 4);
        _exit(99);
    }
    int status, result = 99;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(ptrace(PTRACE_SETOPTIONS, child, 0,
                 PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                     PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL) == 0);
    ptrace(PTRACE_SYSCALL, child, 0, 0);
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status)) {
            result = tid != child        ? result
                     : WIFEXITED(status) ? WEXITSTATUS(status)
                                         : 128 + WTERMSIG(status);
            continue;
        }
        long signal_number = WSTOPSIG(status);
        if (signal_number == (SIGTRAP | 0x80))
            at_system_call(&fault, tid);
        bool is_ours = (signal_number & 0x7f) == SIGTRAP || signal_number == SIGSTOP;
        ptrace(status >> 16 == PTRACE_EVENT_EXEC ? PTRACE_DETACH : PTRACE_SYSCALL, tid, 0,
               is_ours ? 0 : signal_number);
    }
    return result;
}
#else
int main(void)
{
    return 77;
}
#endif
