#include "recorder/events/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "common/file.h"
#include "common/proc.h"
#include "common/text.h"
#include "recorder/events/tracefs.h"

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
        return error_as(ERROR_UNSUPPORTED,
                        error_new("this kernel has no %cprobes; it needs CONFIG_%cPROBE_EVENTS",
                                  space, space == 'u' ? 'U' : 'K'));
    if (*fd >= 0)
        return NULL;
    struct error *error = error_errno("cannot open %s", path);
    if (error->errnum == EROFS)
        return error_advise(error, "mount it for writing: mount -o remount,rw %s", root);
    return error->errnum == EACCES
               ? error_advise(error, "run as %sroot", geteuid() == 0 ? "the host's " : "")
               : error;
}

struct error *probes_check(const char *kind)
{
    AUTO_CLOSE int fd = -1;
    return open_control(*kind, &fd);
}

/* A name is the group, a slash, the space's letter and the time at which it was made. */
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
static void probes_sweep(void)
{
    AUTO_FREE char *root = NULL;
    if (failed(tracefs_find(&root)))
        return;
    AUTO(string_vec_deinit) string_vec names = {0};
    tracefs_match(root, GROUP_PREFIX "[0-9]*", "[uk][0-9]*", &names);
    VEC_EACH (name, &names) {
        int32_t owner = (int32_t)strtol(*name + strlen(GROUP_PREFIX), NULL, 10);
        (*name)[strcspn(*name, ":")] = '/';
        uint64_t made_ns = strtoull(strchr(*name, '/') + 2, NULL, 10);
        if (owner == getpid() ? made_ns < proc_birth_ns(owner, 0) : !thread_is_alive(owner))
            remove_probe(*name);
    }
}

static struct error *add_kernel_site(int control, char kind, const char *name, const char *function)
{
    if (!*function || function[strcspn(function, " \t\n#;")])
        return error_usage("write a kernel probe as kprobe:FUNCTION");
    if (dprintf(control, "%c:%s %s\n", kind, name, function) > 0)
        return NULL;
    struct error *error = error_errno("the kernel cannot probe %s", function);
    if (error->errnum == EPERM)
        return error_advise(error, "a kernel in lockdown allows no kprobes; use a tracepoint");
    return error_advise(
        error, error->errnum == EADDRNOTAVAIL
                   ? "several functions have that name, so give an address from /proc/kallsyms"
                   : "'dotperf probe --funcs' lists those that it can");
}

static void user_probe_deinit(struct user_probe *probe)
{
    free(probe->path);
    vec_deinit(&probe->offsets);
}

/* `text` is what follows "uprobe:", and is cut up. */
static struct error *locate(struct user_probe *probe, probe_finder find, char *text,
                            struct event *event)
{
    probe->binary = strsep(&text, ":");
    bool has_offsets = text && text_starts_with(text, "0x");
    if (!text || !*text)
        return error_usage("write a probe as uprobe:BINARY:FUNCTION or uprobe:BINARY:FILE:LINE");
    if (!has_offsets && !find)
        return error_usage("dotperf-record by itself takes only uprobe:PATH:0xOFFSET; for a "
                           "function or line, use 'dotperf record'");
    probe->place = has_offsets ? NULL : text;
    const char *offsets = has_offsets ? strsep(&text, "=") : "";
    for (uint64_t offset; *offsets; offsets += *offsets == '+') {
        if (!text_take_hex(&offsets, &offset))
            return error_usage("'%s' is not an offset in hex", offsets);
        vec_push(&probe->offsets, offset);
    }
    if (has_offsets && text && *text) {
        free(event->name);
        event->name = must_strdup(text);
    }
    return find ? find(probe) : NULL;
}

static struct error *spell_out(const char *item, probe_finder find, struct user_probe blank,
                               struct buf *out)
{
    AUTO(user_probe_deinit) struct user_probe probe = blank;
    AUTO(event_deinit) struct event event = {0};
    AUTO_FREE char *place = must_strdup(strchr(item, ':') + 1);
    probe.at_return = item[1] == 'r';
    TRY(locate(&probe, find, place, &event));
    if (probe.place) {
        buf_printf(out, "%.*s:%s:", (int)strcspn(item, ":"), item, probe.path);
        VEC_EACH (offset, &probe.offsets)
            buf_printf(out, "%s0x%" PRIx64, offset > probe.offsets.items ? "+" : "", *offset);
        buf_add_char(out, '=');
    }
    buf_add_string(out, item);
    return NULL;
}

struct error *probes_spell_out(const char *text, probe_finder find, struct user_probe blank,
                               struct buf *out)
{
    for (const char *at = text; *at;) {
        bool begins_item = at == text || strchr(",{ ", at[-1]);
        size_t length = begins_item && *at == 'u' && probe_is_named(at) ? event_item_length(at) : 0;
        AUTO_FREE char *item = must_strndup(at, length);
        if (length)
            TRY(error_context(spell_out(text_trim(item), find, blank, out), "'%s'", item));
        else
            buf_add_char(out, *at);
        at += max_u64(length, 1);
    }
    return NULL;
}

static struct error *add_user_sites(int control, char kind, const char *name,
                                    const struct user_probe *probe)
{
    const char *path = probe->path ? probe->path : probe->binary;
    /* tracefs cannot take a path with a space in it. */
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return error_errno("cannot open %s", path);
    VEC_EACH (offset, &probe->offsets) {
        if (dprintf(control, "%c:%s /proc/self/fd/%d:0x%" PRIx64 "\n", kind, name, fd, *offset) > 0)
            continue;
        struct error *error =
            error_errno("the kernel cannot probe %s at 0x%" PRIx64, path, *offset);
        return error->errnum == EEXIST && offset > probe->offsets.items
                   ? error_advise(error, "a probe with several places needs Linux 5.4")
                   : error;
    }
    return NULL;
}

/* `blank` says whom it is for. */
static struct error *make_probe(struct event *event, probe_finder find, struct user_probe blank,
                                string_vec *made)
{
    char space = event->name[0], kind = event->name[1];
    AUTO(user_probe_deinit) struct user_probe probe = blank;
    AUTO_CLOSE int control = -1;
    AUTO_FREE char *root = NULL, *place = must_strdup(strchr(event->name, ':') + 1);
    probe.at_return = kind == 'r';
    if (space == 'u')
        TRY(locate(&probe, find, place, event));
    TRY(open_control(space, &control));
    TRY(tracefs_find(&root));
    vec_push(made, must_asprintf(GROUP_PREFIX "%d/%c%" PRIu64 "_%zu", getpid(), space,
                                 clock_now_ns(CLOCK_REALTIME), made->count));
    const char *name = *vec_last(made);
    TRY(space == 'u' ? add_user_sites(control, kind, name, &probe)
                     : add_kernel_site(control, kind, name, place));
    int64_t id = file_number(-1, "%s/events/%s/id", root, name);
    if (id < 0)
        return error_errno("cannot read the id of the probe %s", name);
    event->tracepoint = must_strdup(name);
    event->attr.config = (uint64_t)id;
    return NULL;
}

struct error *probes_make(struct event_list *list, probe_finder find, const struct target *target,
                          char *const *command, const struct environment *environment)
{
    list->remove_probes = probes_remove;
    const struct user_probe blank = {
        .target = target, .command = command, .environment = environment};
    probes_sweep();
    VEC_EACH (event, list) {
        struct error *error =
            event->is_probe ? make_probe(event, find, blank, &list->probes) : NULL;
        if (error)
            return error_context(error, "'%s'", event->name);
    }
    return NULL;
}
