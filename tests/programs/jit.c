/*
 * jit CASE [ARGUMENT]: generates x86-64 code, logs its names as runtimes do, and prints the paths
 * of its logs. The code calls called_back(), and then counts down by itself. While it runs, the
 * thread bears its name. Each case is described at its function.
 */
#include "spin.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

SPINNER(called_back)

enum { CODE_BYTES = 24, SLOT_BYTES = 64, LOAD = 0, TABLES = 4 };

/* push %rbp; mov %rsp,%rbp; call *%rsi; mov $2^24,%ecx; 1: dec %ecx; jnz 1b; pop %rbp; ret */
static const uint8_t with_frame[CODE_BYTES] =
    "\x55\x48\x89\xe5\xff\xd6\xb9\0\0\0\1\xff\xc9\x75\xfc\x5d\xc3";
/* The same between sub $40,%rsp and add $40,%rsp. It leaves its caller's frame pointer alone. */
static const uint8_t without_frame[CODE_BYTES] =
    "\x48\x83\xec\x28\xff\xd6\xb9\0\0\0\1\xff\xc9\x75\xfc\x48\x83\xc4\x28\xc3";

/* clang-format off */
static const uint8_t eh_frame[] = {
    /* The CIE: addresses are relative, the CFA is rsp + 8, and the return address is below it. */
    20, 0, 0, 0,  0, 0, 0, 0,  1, 'z', 'R', 0,  1, 0x78, 16, 1, 0x1b,  0x0c, 7, 8,  0x90, 1,  0, 0,
    /* The FDE, whose address is 32 bytes into a table that follows the code. */
    20, 0, 0, 0,  28, 0, 0, 0,  256 - 32 - CODE_BYTES, 0xff, 0xff, 0xff,  CODE_BYTES, 0, 0, 0,  0,
    0x40 + 4, 0x0e, 48,  0x40 + 15, 0x0e, 8,  0,
    0, 0, 0, 0};
/* clang-format on */

static const char *argument;

static uint8_t *generate(const uint8_t *machine_code)
{
    uint8_t *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    memcpy(code, machine_code, CODE_BYTES);
    memcpy(code + SLOT_BYTES, machine_code, CODE_BYTES);
    return code;
}

static FILE *open_log(const char *before_pid, const char *after_pid)
{
    char path[64];
    snprintf(path, sizeof(path), "%s%d%s", before_pid, getpid(), after_pid);
    FILE *log = fopen(path, "w+");
    CHECK(log);
    setbuf(log, NULL);
    puts(path);
    fflush(stdout);
    return log;
}

static FILE *open_map(void)
{
    return open_log("/tmp/perf-", ".map");
}

static FILE *open_dump(void)
{
    FILE *dump = open_log("jit-", ".dump");
    const uint32_t header[10] = {0x4a695444, 1, sizeof(header), 62, 0, (uint32_t)getpid()};
    fwrite(header, sizeof(header), 1, dump);
    CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED);
    return dump;
}

static void add_to_map(FILE *map, const void *code, const char *name)
{
    fprintf(map, "%lx %x %s\n", (unsigned long)code, CODE_BYTES, name);
}

static void add_record(FILE *dump, uint32_t kind, const void *body, size_t size)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    struct {
        uint32_t kind, size;
        uint64_t time_ns;
        uint8_t body[256];
    } record = {kind,
                (uint32_t)(16 + size),
                (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec,
                {0}};
    memcpy(record.body, body, size);
    fwrite(&record, record.size, 1, dump);
}

static void add_to_dump(FILE *dump, uint64_t address, const uint8_t *machine_code, const char *name)
{
    static uint64_t index;
    struct {
        int32_t pid, tid;
        uint64_t vma, address, code_size, index;
        char rest[64];
    } body = {getpid(), getpid(), address, address, CODE_BYTES, index++, {0}};
    size_t name_bytes = strlen(name) + 1;
    memcpy(body.rest, name, name_bytes);
    memcpy(body.rest + name_bytes, machine_code, CODE_BYTES);
    add_record(dump, LOAD, &body, 40 + name_bytes + CODE_BYTES);
}

static __attribute__((noinline)) void enter(void *code, const char *name)
{
    prctl(PR_SET_NAME, name);
    for (int64_t end_ns = cpu_time_ns() + 150000000; cpu_time_ns() < end_ns;)
        ((void (*)(int64_t, void (*)(int64_t)))code)(8, called_back);
    prctl(PR_SET_NAME, "between");
}

#define CASE(name) static inline __attribute__((always_inline)) void name(void)

/* first(), in a perf map. */
CASE(map)
{
    uint8_t *code = generate(with_frame);
    add_to_map(open_map(), code, "first");
    enter(code, "first");
}

/* ARGUMENT other functions are logged. Then first() is replaced by second() at one address. */
CASE(dump)
{
    uint8_t *code = generate(with_frame);
    FILE *log = open_dump();
    for (long n = strtol(argument, NULL, 10); n > 0; n--) {
        char name[32];
        snprintf(name, sizeof(name), "other%ld", n);
        add_to_dump(log, 0x10000 + (uint64_t)n % 1000 * 32, with_frame, name);
    }
    for (int round = 0; round < 2; round++) {
        add_to_dump(log, (uintptr_t)code, with_frame, round ? "second" : "first");
        enter(code, round ? "second" : "first");
    }
}

/*
 * Only the dump has first(), and only the map second(). Then third() replaces first(), and its
 * record in the dump is cut.
 */
CASE(both)
{
    uint8_t *code = generate(with_frame);
    FILE *dump_log = open_dump(), *map_log = open_map();
    add_to_dump(dump_log, (uintptr_t)code, with_frame, "first");
    add_to_map(map_log, code + SLOT_BYTES, "second");
    enter(code, "first");
    enter(code + SLOT_BYTES, "second");
    add_to_dump(dump_log, 0x10000, with_frame, "other");
    add_to_dump(dump_log, (uintptr_t)code, with_frame, "third");
    CHECK(ftruncate(fileno(dump_log), ftell(dump_log) - 40) == 0);
    add_to_map(map_log, code, "third");
    enter(code, "third");
}

static void wait_for(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

/*
 * A grandchild runs first(), and second() which it logs itself. It also runs code without a name,
 * at an address where its grandparent later puts third().
 */
CASE(inherit)
{
    uint8_t *code = generate(with_frame);
    FILE *log = open_map();
    add_to_map(log, code, "first");
    add_to_map(log, code + SLOT_BYTES, "replaced");
    pid_t child = fork();
    if (!child && (child = fork())) {
        wait_for(child);
        _exit(0);
    }
    uint8_t *later = generate(with_frame);
    if (!child) {
        add_to_map(open_map(), code + SLOT_BYTES, "second");
        enter(code, "first");
        enter(code + SLOT_BYTES, "second");
        enter(later, "nameless");
        _exit(0);
    }
    add_to_map(log, later, "third");
    wait_for(child);
}

/*
 * Two processes get one PID, and have first() and second() at one address. The second starts once
 * there is a file at $KEPT_LOG, if that is set. It needs a PID namespace.
 */
CASE(reuse)
{
    for (int round = 0; round < 2; round++) {
        FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "w");
        CHECK(last && fputs("499", last) >= 0 && fclose(last) == 0);
        pid_t child = fork();
        if (!child) {
            uint8_t *code = generate(with_frame);
            const char *name = round ? "second" : "first";
            if (!strcmp(argument, "dump"))
                add_to_dump(open_dump(), (uintptr_t)code, with_frame, name);
            else
                add_to_map(open_map(), code, name);
            enter(code, name);
            _exit(0);
        }
        CHECK(child == 500);
        wait_for(child);
        const char *kept = getenv("KEPT_LOG");
        for (int tries = 0; kept && access(kept, F_OK) < 0 && tries < 2000; tries++)
            usleep(10000);
    }
}

/* first() is in a file at the path ARGUMENT, or in a memfd. */
CASE(file)
{
    int fd = *argument ? open(argument, O_RDWR | O_CREAT, 0600) : memfd_create("code", 0);
    CHECK(write(fd, with_frame, CODE_BYTES) == CODE_BYTES);
    void *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    CHECK(code != MAP_FAILED);
    fprintf(open_map(), "0X%lX 0X%X first\n", (unsigned long)code, CODE_BYTES);
    enter(code, "first");
}

/* first() has no frame, and a table that says so. */
CASE(tables)
{
    uint8_t *code = generate(without_frame);
    FILE *log = open_dump();
    struct {
        uint64_t size, index_size, mapped_size;
        uint8_t bytes[sizeof(eh_frame) + 4];
    } body = {sizeof(body.bytes), 4, 0, {0}};
    memcpy(body.bytes, eh_frame, sizeof(eh_frame));
    add_record(log, TABLES, &body, sizeof(body));
    add_to_dump(log, (uintptr_t)code, without_frame, "first");
    enter(code, "first");
}

/* The trampoline of Python 3.12, which has no frame and no table, calls called_back(). */
CASE(trampoline)
{
    uint8_t *code = generate(
        (const uint8_t[CODE_BYTES]){0x48, 0x83, 0xec, 8, 0xff, 0xd1, 0x48, 0x83, 0xc4, 8, 0xc3});
    fprintf(open_map(), "%lx b py::first:a.py\n", (unsigned long)code);
    for (int64_t end_ns = cpu_time_ns() + 150000000; cpu_time_ns() < end_ns;)
        ((void (*)(int64_t, int, int, void (*)(int64_t)))(void *)code)(8, 0, 0, called_back);
}

#define RUN(name)                \
    if (!strcmp(argv[1], #name)) \
    name()

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    argument = argc > 2 ? argv[2] : "";
    RUN(map);
    RUN(dump);
    RUN(both);
    RUN(inherit);
    RUN(reuse);
    RUN(file);
    RUN(tables);
    RUN(trampoline);
    return 0;
}
