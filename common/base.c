#include "common/base.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static void *checked(void *allocation)
{
    if (!allocation)
        out_of_memory();
    return allocation;
}

void *must_malloc(size_t size_bytes)
{
    return checked(malloc(size_bytes ? size_bytes : 1));
}

void *must_calloc(size_t count, size_t size_bytes)
{
    return checked(calloc(count ? count : 1, size_bytes));
}

/* Where the kernel grants it, one fault and one TLB entry then serve 2 MiB. */
static void *ask_for_huge_pages(void *start, size_t size_bytes)
{
    if (size_bytes < 4 * MIB)
        return start;
    size_t into_page = (uintptr_t)start % (size_t)getpagesize();
    madvise((char *)start - into_page, into_page + malloc_usable_size(start), MADV_HUGEPAGE);
    return start;
}

/* A page of calloc's that is read before it is written faults twice, and stops every other thread.
 */
void *must_alloc_table(size_t count, size_t size_bytes)
{
    void *table = must_reallocarray(NULL, count, size_bytes);
    explicit_bzero(table, count * size_bytes);
    return table;
}

void *must_reallocarray(void *old, size_t count, size_t size_bytes)
{
    return ask_for_huge_pages(checked(reallocarray(old, count ? count : 1, size_bytes)),
                              count * size_bytes);
}

char *must_strdup(const char *text)
{
    return checked(strdup(text));
}

char *must_strndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *must_asprintf(const char *format, ...)
{
    va_list arguments;
    char *text;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void free_pointee(void *address_of_pointer)
{
    void *pointer;
    memcpy(&pointer, address_of_pointer, sizeof(pointer));
    free(pointer);
}

void close_pointee(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

uint64_t clock_now_ns(int clock_id)
{
    struct timespec now = {0};
    clock_gettime(clock_id, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}
