/* Debian's static jansson and zstd were built for glibc. With these, they link against musl. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* NOLINTBEGIN(misc-unused-parameters) */

int __vsnprintf_chk(char *out, size_t size, int flag, size_t room, const char *format, va_list list)
{
    return vsnprintf(out, size, format, list);
}

int __snprintf_chk(char *out, size_t size, int flag, size_t room, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    int length = vsnprintf(out, size, format, list);
    va_end(list);
    return length;
}

char *__strncpy_chk(char *out, const char *text, size_t size, size_t room)
{
    return strncpy(out, text, size);
}
/* NOLINTEND(misc-unused-parameters) */
