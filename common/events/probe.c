#include "common/events/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/events/target.h"
#include "common/events/tracefs.h"
#include "common/file.h"
#include "common/text.h"

#define GROUP_PREFIX "dotperf_"

bool probe_is_named(const char *text)
{
    return (*text == 'u' || *text == 'k') &&
           (text_starts_with(text + 1, "probe:") || text_starts_with(text + 1, "retprobe:"));
}

/* `space` is 'u' or 'k'. */
static struct error *open_control(char space, int *fd)
{
    AUTO_FREE char *root = NULL;
    TRY(tracefs_find(&root));
    AUTO_FREE char *path = must_asprintf("%s/%cprobe_events", root, space);
    *fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (*fd < 0 && errno == ENOENT)
        return error_new("this kernel has no %cprobes; it needs CONFIG_%cPROBE_EVENTS", space,
                         space == 'u' ? 'U' : 'K');
    return *fd < 0 ? error_advise(error_errno("cannot open %s", path), "run as root") : NULL;
}

struct error *probes_check(const char *kind)
{
    AUTO_CLOSE int fd = -1;
    return open_control(*kind, &fd);
}

/* A name is the group, a slash, the space's letter and a number. */
static void remove_probe(const char *name)
{
    AUTO_CLOSE int fd = -1;
    const char *slash = strchr(name, '/');
    if (slash && !failed(open_control(slash[1], &fd)))
        dprintf(fd, "-:%s\n", name);
}

void probes_remove(string_vec *made)
{
    VEC_EACH (name, made)
        remove_probe(*name);
    string_vec_deinit(made);
}

/* The kernel keeps one that is in use, such as by an owner in another PID namespace. */
void probes_sweep(void)
{
    AUTO_FREE char *root = NULL;
    if (failed(tracefs_find(&root)))
        return;
    AUTO(string_vec_deinit) string_vec names = {0};
    tracefs_match(root, GROUP_PREFIX "[0-9]*", "[uk][0-9]*", &names);
    VEC_EACH (name, &names) {
        int32_t owner = (int32_t)strtol(*name + strlen(GROUP_PREFIX), NULL, 10);
        (*name)[strcspn(*name, ":")] = '/';
        if (owner == getpid() || !thread_is_alive(owner))
            remove_probe(*name);
    }
}

static struct error *add_kernel_site(int control, char kind, const char *name, const char *function)
{
    if (!*function || function[strcspn(function, " \t\n#;")])
        return error_usage("write a kernel probe as kprobe:FUNCTION");
    if (dprintf(control, "%c:%s %s\n", kind, name, function) > 0)
        return NULL;
    return error_advise(
        error_errno("the kernel cannot probe %s", function),
        errno == EADDRNOTAVAIL
            ? "several functions have that name, so give an address from /proc/kallsyms"
            : "'dotperf probe --funcs' lists those that it can");
}

/* `place` is what follows "uprobe:". */
static struct error *add_user_sites(int control, char kind, const char *name, char *place,
                                    struct event *event)
{
    const char *path = strsep(&place, ":"), *offsets = strsep(&place, "=");
    if (!offsets || !text_starts_with(offsets, "0x"))
        return error_usage("write a probe as uprobe:BINARY:FUNCTION or uprobe:BINARY:FILE:LINE; "
                           "dotperf-record by itself takes only uprobe:PATH:0xOFFSET");
    if (place && *place) {
        free(event->name);
        event->name = must_strdup(place);
    }
    /* tracefs cannot take a path with a space in it. */
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return error_errno("cannot open %s", path);
    for (uint64_t offset; *offsets; offsets += *offsets == '+') {
        if (!text_take_hex(&offsets, &offset))
            return error_usage("'%s' is not an offset in hex", offsets);
        if (dprintf(control, "%c:%s /proc/self/fd/%d:0x%llx\n", kind, name, fd,
                    (unsigned long long)offset) < 0)
            return error_advise(error_errno("the kernel cannot probe %s at 0x%llx", path,
                                            (unsigned long long)offset),
                                errno == EEXIST ? "a probe with several places needs Linux 5.4"
                                                : "choose another place");
    }
    return NULL;
}

struct error *probe_create(const char *text, struct event *event, string_vec *made)
{
    AUTO_CLOSE int control = -1;
    AUTO_FREE char *root = NULL, *place = must_strdup(strchr(text, ':') + 1);
    TRY(open_control(*text, &control));
    TRY(tracefs_find(&root));
    vec_push(made, must_asprintf(GROUP_PREFIX "%d/%c%zu", getpid(), *text, made->count));
    const char *name = *vec_last(made);
    TRY(*text == 'k' ? add_kernel_site(control, text[1], name, place)
                     : add_user_sites(control, text[1], name, place, event));
    int64_t id = file_number(-1, "%s/events/%s/id", root, name);
    if (id < 0)
        return error_errno("cannot read the id of the probe %s", name);
    event->tracepoint = must_strdup(name);
    event->attr.type = PERF_TYPE_TRACEPOINT;
    event->attr.config = (uint64_t)id;
    return NULL;
}
