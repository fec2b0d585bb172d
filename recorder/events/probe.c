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
#include "format/call_events.h"
#include "recorder/events/item.h"
#include "recorder/events/tracefs.h"

#define GROUP_PREFIX "dotperf_"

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
    probe_sites_deinit(&probe->sites);
}

static const char *const prefixes[] = {[PROBE_ENTRY] = "uprobe:",
                                       [PROBE_RETURN] = "uretprobe:",
                                       [PROBE_CALL] = CALL_PREFIX,
                                       [PROBE_MARKER] = MARKER_PREFIX};

static struct error *take_sites(struct user_probe *probe, const char *text, char **name)
{
    TRY(probe_sites_parse(&text, &probe->sites));
    size_t exits = 0;
    VEC_EACH (site, &probe->sites)
        exits += site->is_exit;
    if ((probe->kind == PROBE_CALL) != (exits > 0) || exits == probe->sites.count)
        return error_usage("a call needs entries and exits, and no other probe has exits; write "
                           "one as call:BINARY:FUNCTION");
    if (*text && text[1]) {
        char *given = must_strdup(text + 1);
        free(*name);
        *name = given;
    }
    return NULL;
}

/* Sets the kind and the sites. `*name` is the probe's text, and is replaced if that gives a name.
 */
static struct error *locate(struct user_probe *probe, probe_finder find, char **name)
{
    while (probe->kind < PROBE_MARKER && !text_starts_with(*name, prefixes[probe->kind]))
        probe->kind++;
    AUTO_FREE char *text = must_strdup(*name + strlen(prefixes[probe->kind]));
    bool is_marker = probe->kind == PROBE_MARKER;
    AUTO_FREE char *binary = is_marker ? NULL : must_strndup(text, strcspn(text, ":"));
    const char *colon = strchr(text, ':');
    if (!colon || !colon[1])
        return error_usage("write a probe as %s",
                           is_marker ? "sdt_PROVIDER:NAME or sdt_PROVIDER:NAME@BINARY"
                           : probe->kind == PROBE_CALL
                               ? "call:BINARY:FUNCTION"
                               : "uprobe:BINARY:FUNCTION or uprobe:BINARY:FILE:LINE");
    bool has_offsets = !is_marker && text_starts_with(colon + 1, "0x");
    if (!has_offsets && !find)
        return error_usage("dotperf-record by itself takes only uprobe:PATH:0xOFFSET; for a "
                           "function, line or marker, use 'dotperf record'");
    if (has_offsets)
        TRY(take_sites(probe, text, name));
    probe->binary = binary;
    probe->place = has_offsets ? NULL : is_marker ? text : colon + 1;
    struct error *error = find ? find(probe) : NULL;
    probe->binary = probe->place = NULL;
    return error;
}

static struct error *spell_out(const char *item, probe_finder find, struct user_probe blank,
                               struct buf *out)
{
    AUTO(user_probe_deinit) struct user_probe probe = blank;
    AUTO_FREE char *name = must_strdup(item);
    TRY(locate(&probe, find, &name));
    buf_add_string(out, prefixes[probe.kind == PROBE_MARKER ? PROBE_ENTRY : probe.kind]);
    probe_sites_spell(&probe.sites, out);
    buf_printf(out, "=%s", name);
    return NULL;
}

struct error *probes_spell_out(const char *text, probe_finder find, struct user_probe blank,
                               struct buf *out)
{
    for (const char *at = text; *at;) {
        bool begins_item = at == text || strchr(",{ ", at[-1]);
        size_t length = begins_item && *at != 'k' && probe_is_named(at) ? event_item_length(at) : 0;
        AUTO_FREE char *item = must_strndup(at, length);
        if (length)
            TRY(error_context(spell_out(text_trim(item), find, blank, out), "'%s'", item));
        else
            buf_add_char(out, *at);
        at += max_u64(length, 1);
    }
    return NULL;
}

static struct error *add_user_sites(int control, const char *name, const struct user_probe *probe,
                                    bool exits)
{
    VEC_EACH (site, &probe->sites) {
        struct error *error =
            site->is_exit == exits
                ? probe_site_define(site, control, probe->kind == PROBE_RETURN ? 'r' : 'p', name)
                : NULL;
        if (error)
            return error->errnum == EEXIST && site > probe->sites.items
                       ? error_advise(error, "a probe with several places needs Linux 5.4")
                       : error;
    }
    return NULL;
}

/* Makes the tracepoint of an event. `probe` is NULL for one in the kernel. */
static struct error *define(struct event *event, const struct user_probe *probe, bool exits,
                            string_vec *made)
{
    char space = probe ? 'u' : 'k';
    AUTO_CLOSE int control = -1;
    AUTO_FREE char *root = NULL;
    TRY(open_control(space, &control));
    TRY(tracefs_find(&root));
    vec_push(made, must_asprintf(GROUP_PREFIX "%d/%c%" PRIu64 "_%zu", getpid(), space,
                                 clock_now_ns(CLOCK_REALTIME), made->count));
    const char *name = *vec_last(made);
    TRY(probe ? add_user_sites(control, name, probe, exits)
              : add_kernel_site(control, event->name[1], name, strchr(event->name, ':') + 1));
    int64_t id = file_number(-1, "%s/events/%s/id", root, name);
    if (id < 0)
        return error_errno("cannot read the id of the probe %s", name);
    event->tracepoint = must_strdup(name);
    event->attr.config = (uint64_t)id;
    return NULL;
}

/* Every hit of both is needed, whatever -F and -c say. */
static struct error *define_call(struct event_list *list, size_t index,
                                 const struct user_probe *probe)
{
    struct event *entry = &list->items[index];
    if (entry->filter || entry->leader != index ||
        (index + 1 < list->count && entry[1].leader == index))
        return error_usage("a call can have no filter and be in no group, as its entries and "
                           "returns must all be recorded");
    VEC_EACH (other, list)
        if (other->source_of && !strcmp(other->source_of, entry->name))
            return error_usage("this call is named twice; name it once");
    entry->has_rate = true;
    entry->attr.sample_period = 1;
    struct event leaving = *entry;
    leaving.leader = list->count;
    leaving.omits_stacks = true;
    leaving.source_of = must_strdup(entry->name);
    leaving.name = must_asprintf("%s" CALL_EXIT_SUFFIX, entry->name);
    entry->source_of = entry->name;
    entry->name = must_asprintf("%s" CALL_ENTRY_SUFFIX, entry->source_of);
    vec_push(list, leaving);
    TRY(define(&list->items[index], probe, false, &list->probes));
    return define(vec_last(list), probe, true, &list->probes);
}

/* `blank` says whom it is for. */
static struct error *make_probe(struct event_list *list, size_t index, probe_finder find,
                                struct user_probe blank)
{
    struct event *event = &list->items[index];
    if (*event->name == 'k')
        return define(event, NULL, false, &list->probes);
    AUTO(user_probe_deinit) struct user_probe probe = blank;
    TRY(locate(&probe, find, &event->name));
    return probe.kind == PROBE_CALL ? define_call(list, index, &probe)
                                    : define(event, &probe, false, &list->probes);
}

struct error *probes_make(struct event_list *list, probe_finder find, const struct target *target,
                          char *const *command, const struct environment *environment)
{
    list->remove_probes = probes_remove;
    const struct user_probe blank = {
        .target = target, .command = command, .environment = environment};
    probes_sweep();
    for (size_t i = 0, count = list->count; i < count; i++) {
        struct error *error = list->items[i].is_probe ? make_probe(list, i, find, blank) : NULL;
        if (error)
            return error_context(error, "'%s'", list->items[i].name);
    }
    return NULL;
}

struct error *probes_refuse_calls(const struct event_list *list)
{
    VEC_EACH (event, list)
        if (event->is_probe && text_starts_with(event->name, CALL_PREFIX))
            return error_usage("'%s': calls are timed from a recording, so use 'dotperf record'; "
                               "uprobe:%s counts them",
                               event->name, event->name + strlen(CALL_PREFIX));
    return NULL;
}
