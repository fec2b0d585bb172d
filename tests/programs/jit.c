/*
 * jit map|dump [ENTRIES]: generates x86-64 code, and logs its names as runtimes do. The code calls
 * called_back(), and then counts down by itself. With a dump, first() is replaced by second() at
 * the same address, and the thread bears the name of the one that is there. ENTRIES other
 * functions are logged before them.
 */
#include "spin.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

SPINNER(called_back)

/* push %rbp; mov %rsp,%rbp; call *%rsi; mov $2^24,%ecx; 1: dec %ecx; jnz 1b; pop %rbp; ret */
static const uint8_t machine_code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0xb9, 0,   0,
                                       0,    1,    0xff, 0xc9, 0x75, 0xfc, 0x5d, 0xc3};

static FILE *open_log(int is_dump)
{
    char path[64];
    snprintf(path, sizeof(path), is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    FILE *log = fopen(path, "w+");
    CHECK(log);
    puts(path);
    const uint32_t header[10] = {0x4a695444, 1, sizeof(header), 62, 0, (uint32_t)getpid()};
    if (is_dump) {
        fwrite(header, sizeof(header), 1, log);
        CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(log), 0) != MAP_FAILED);
    }
    return log;
}

static void announce(FILE *log, int is_dump, uint64_t address, const char *name)
{
    static uint64_t index;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    struct {
        uint32_t kind, size;
        uint64_t time_ns;
        int32_t pid, tid;
        uint64_t vma, address, code_size, index;
    } entry = {0,
               (uint32_t)(sizeof(entry) + strlen(name) + 1 + sizeof(machine_code)),
               (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec,
               getpid(),
               getpid(),
               address,
               address,
               sizeof(machine_code),
               index++};
    if (is_dump) {
        fwrite(&entry, sizeof(entry), 1, log);
        fwrite(name, strlen(name) + 1, 1, log);
        fwrite(machine_code, sizeof(machine_code), 1, log);
    } else {
        fprintf(log, "%lx %zx %s\n", (unsigned long)address, sizeof(machine_code), name);
    }
}

static __attribute__((noinline)) void enter(void *code, const char *name)
{
    prctl(PR_SET_NAME, name);
    for (int64_t end_ns = cpu_time_ns() + 150000000; cpu_time_ns() < end_ns;)
        ((void (*)(int64_t, void (*)(int64_t)))code)(8, called_back);
    prctl(PR_SET_NAME, "between");
}

int main(int argc, char **argv)
{
    int is_dump = argc > 1 && !strcmp(argv[1], "dump");
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    memcpy(code, machine_code, sizeof(machine_code));
    FILE *log = open_log(is_dump);
    for (long n = number_argument(argc, argv, 2, 0); n > 0; n--) {
        char name[32];
        snprintf(name, sizeof(name), "other%ld", n);
        announce(log, is_dump, 0x10000 + (uint64_t)n % 1000 * 32, name);
    }
    for (int round = 0; round <= is_dump; round++) {
        announce(log, is_dump, (uintptr_t)code, round ? "second" : "first");
        fflush(log);
        enter(code, round ? "second" : "first");
    }
    return 0;
}
