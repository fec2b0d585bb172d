/*
 * For LD_PRELOAD: empties the file $SHRINK_AT_SYMBOLS when the first symbol is read,
 * $SHRINK_AT_COPY when copying begins, or $SHRINK_AT_WALK when libdw is first asked for children.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

int dwarf_child(void *parent, void *child);
void *gelf_getsym(void *table, int index, void *symbol);

static void shrink(const char *variable)
{
    const char *path = getenv(variable);
    if (path && truncate(path, 0) < 0)
        abort();
}

void *gelf_getsym(void *table, int index, void *symbol)
{
    if (index == 1)
        shrink("SHRINK_AT_SYMBOLS");
    return ((__typeof__(gelf_getsym) *)dlsym(RTLD_NEXT, "gelf_getsym"))(table, index, symbol);
}

ssize_t sendfile64(int out_fd, int in_fd, off64_t *offset, size_t count)
{
    shrink("SHRINK_AT_COPY");
    return ((__typeof__(sendfile64) *)dlsym(RTLD_NEXT, "sendfile64"))(out_fd, in_fd, offset, count);
}

int dwarf_child(void *parent, void *child)
{
    shrink("SHRINK_AT_WALK");
    return ((__typeof__(dwarf_child) *)dlsym(RTLD_NEXT, "dwarf_child"))(parent, child);
}
