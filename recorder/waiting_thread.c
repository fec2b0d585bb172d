#include "recorder/waiting_thread.h"

#include "common/file.h"
#include "common/proc.h"
#include "common/text.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

enum { STATE_FIELD = 3, FLAGS_FIELD = 9, STACK_START_FIELD = 28 };
enum { KERNEL_THREAD_FLAG = 0x200000 };

/* NULL with errno set. */
static char *read_file_of(const struct found_wait *wait, const char *name)
{
    AUTO_FREE char *path = must_asprintf("task/%d/%s", wait->tid, name);
    return proc_text(wait->pid, path);
}

static bool means_denied(int errnum)
{
    return errnum == EACCES || errnum == EPERM;
}

/* The fields of `stat` count from 1, and the second may hold anything. */
static const char *stat_field(const char *stat, int number)
{
    const char *at = stat ? strrchr(stat, ')') : NULL;
    for (int field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

/* Lines of "[<0>] FUNCTION+OFFSET/SIZE". Without root, wchan has the first function. */
static void read_kernel_stack(struct found_wait *wait)
{
    AUTO_FREE char *text = read_file_of(wait, "stack");
    if (!text) {
        wait->lacks |= means_denied(errno) ? LACKS_KERNEL_ACCESS : 0;
        text = read_file_of(wait, "wchan");
    }
    char *rest = text;
    for (const char *line; rest && (line = text_next_line(&rest));) {
        const char *name = text_starts_with(line, "[<") ? strchrnul(line, ' ') : line;
        name += *name == ' ';
        if (*name && *name != '0')
            vec_push(&wait->kernel_frames, must_strndup(name, strcspn(name, "+ ")));
    }
}

/* "NUMBER ARGUMENTS... SP PC", "-1 SP PC" outside any call, or "running", which gives false. */
static bool read_registers(struct found_wait *wait)
{
    AUTO_FREE char *text = read_file_of(wait, "syscall");
    if (!text) {
        wait->lacks |= means_denied(errno) ? LACKS_USER_ACCESS : 0;
        return true;
    }
    char *at;
    long number = strtol(text, &at, 10);
    if (at == text)
        return false;
    wait->syscall = number < 0 ? NO_SYSCALL : (int32_t)number;
    for (size_t i = 0; number >= 0 && i < SYSCALL_ARGUMENTS; i++)
        wait->arguments[i] = strtoull(at, &at, 16);
    wait->sp = strtoull(at, &at, 16);
    wait->pc = strtoull(at, &at, 16);
    if (!wait->pc) /* a worker that the kernel runs inside a process */
        wait->syscall = NO_SYSCALL;
    return true;
}

static bool runs_32_bit_program(const struct found_wait *wait)
{
    if ((wait->sp | wait->pc) > UINT32_MAX)
        return false;
    AUTO_FREE char *path = proc_path(wait->pid, "task/%d/exe", wait->tid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    uint8_t identity[EI_NIDENT];
    return read_fully_at(fd, identity, sizeof(identity), 0) == sizeof(identity) &&
           identity[EI_CLASS] == ELFCLASS32;
}

/* Above `stack_start` lie the arguments and the environment, which unwinding has no use for. */
static void copy_stack(struct found_wait *wait, size_t most_bytes, uint64_t stack_start)
{
    uint64_t page_bytes = (uint64_t)getpagesize(),
             size_bytes = min_u64(most_bytes, stack_start - wait->sp);
    /* One piece for each page, so that the copy ends where the stack does. */
    VEC(struct iovec) pages = {0};
    for (uint64_t done = 0; done < size_bytes; done += vec_last(&pages)->iov_len) {
        uint64_t address = wait->sp + done;
        vec_push(&pages,
                 (struct iovec){(void *)(uintptr_t)address, // NOLINT(performance-no-int-to-ptr)
                                min_u64(page_bytes - address % page_bytes, size_bytes - done)});
    }
    const struct iovec room = {buf_room(&wait->dump, size_bytes), size_bytes};
    ssize_t got = process_vm_readv(wait->tid, &room, 1, pages.items, pages.count, 0);
    wait->lacks |= got < 0 && means_denied(errno) ? LACKS_USER_ACCESS : 0;
    wait->dump.size = got < 0 ? 0 : (size_t)got;
    wait->dump_is_cut = wait->dump.size == most_bytes;
    vec_deinit(&pages);
}

bool waiting_thread_read(const struct wait_request *request, struct found_wait *wait)
{
    *wait = (struct found_wait){.pid = request->pid, .tid = request->tid, .syscall = NO_SYSCALL};
    AUTO_FREE char *stat = read_file_of(wait, "stat");
    wait->state = *stat_field(stat, STATE_FIELD);
    bool is_kernel_thread = strtoul(stat_field(stat, FLAGS_FIELD), NULL, 10) & KERNEL_THREAD_FLAG;
    if (!wait->state || strchr("RZX", wait->state) ||
        (is_kernel_thread && request->skips_idle_kernel_threads && wait->state != 'D'))
        return false;
    if (!is_kernel_thread && !read_registers(wait))
        return false;
    read_kernel_stack(wait);
    wait->is_32_bit = wait->pc && runs_32_bit_program(wait);
    if (wait->pc && request->dump_bytes && !wait->is_32_bit)
        copy_stack(wait, request->dump_bytes,
                   strtoull(stat_field(stat, STACK_START_FIELD), NULL, 10));
    return true;
}
