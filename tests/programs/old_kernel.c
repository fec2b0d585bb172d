/* Preloaded, it makes system calls refuse what Linux did not have at version $OLD_KERNEL. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FSOPEN = 430 };

/* 512 is 5.12. */
static long kernel_version(void)
{
    const char *text = getenv("OLD_KERNEL");
    return text ? strtol(text, NULL, 10) : 600;
}

static int is_too_new(const struct perf_event_attr *attr)
{
    long version = kernel_version();
    return (version < 600 && (attr->read_format & 16)) || (version < 512 && attr->build_id) ||
           (version < 501 && attr->ksymbol);
}

long syscall(long number, ...) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    va_list list;
    va_start(list, number);
    void *first = va_arg(list, void *);
    long rest[5];
    for (int i = 0; i < 5; i++)
        rest[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_perf_event_open && is_too_new(first)) {
        errno = EINVAL;
        return -1;
    }
    if (number == FSOPEN && kernel_version() < 502) {
        errno = ENOSYS;
        return -1;
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}
