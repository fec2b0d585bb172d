/* Preloaded, it makes perf_event_open refuse what Linux did not have at version $OLD_KERNEL. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_too_new(const struct perf_event_attr *attr)
{
    const char *text = getenv("OLD_KERNEL");
    long version = text ? strtol(text, NULL, 10) : 600; /* 512 is 5.12 */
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
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}
