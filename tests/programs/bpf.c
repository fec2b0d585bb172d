/* Loads a BPF program called "busy" and runs it for a while. It exits with 77 if it may not. */
#include "spin.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LENGTH = 2000 };

int main(void)
{
    static struct bpf_insn code[LENGTH];
    code[0] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV | BPF_K};
    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 1001};
    code[LENGTH - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
    static union bpf_attr load = {
        .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = LENGTH, .prog_name = "busy"};
    load.insns = (uintptr_t)code;
    load.license = (uintptr_t) "MIT";
    long fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    static char packet[64];
    static union bpf_attr run = {.test = {.data_size_in = sizeof(packet), .repeat = 50000}};
    run.test.prog_fd = (uint32_t)fd;
    run.test.data_in = (uintptr_t)packet;
    return fd >= 0 && syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) == 0 ? 0 : 77;
}
