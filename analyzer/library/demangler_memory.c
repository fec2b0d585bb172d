/* libiberty's demanglers allocate with these. Its own would print, and exit. */
#include "common/base.h"

void *xmalloc(size_t size_bytes);
void *xcalloc(size_t count, size_t size_bytes);
void *xrealloc(void *old, size_t size_bytes);

void *xmalloc(size_t size_bytes)
{
    return must_malloc(size_bytes);
}

void *xcalloc(size_t count, size_t size_bytes)
{
    return must_calloc(count, size_bytes);
}

void *xrealloc(void *old, size_t size_bytes)
{
    return must_reallocarray(old, size_bytes, 1);
}
