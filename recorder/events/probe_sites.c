#include "recorder/events/probe_sites.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "common/text.h"

/* Nothing here ends a command to tracefs, or begins a comment or a quotation. */
#define FIELD_CHARACTERS \
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_ =:%$@\\+-()"

void probe_sites_deinit(probe_site_vec *sites)
{
    VEC_EACH (site, sites) {
        free(site->path);
        free(site->fields);
    }
    vec_deinit(sites);
}

void probe_sites_spell(const probe_site_vec *sites, struct buf *out)
{
    VEC_EACH (site, sites) {
        if (site > sites->items)
            buf_add_char(out, '+');
        if (site == sites->items || strcmp(site->path, site[-1].path) != 0)
            buf_printf(out, "%s:", site->path);
        buf_printf(out, "%s0x%" PRIx64, site->is_exit ? "^" : "", site->file_offset);
        if (site->semaphore_offset)
            buf_printf(out, "(0x%" PRIx64 ")", site->semaphore_offset);
        if (site->fields)
            buf_printf(out, "[%s]", site->fields);
    }
}

static bool take(const char **text, char wanted)
{
    bool is_there = **text == wanted;
    *text += is_there;
    return is_there;
}

static struct error *parse_site(const char **text, struct probe_site *site)
{
    site->is_exit = take(text, '^');
    if (!text_take_hex(text, &site->file_offset))
        return error_usage("'%s' is not an offset in hex", *text);
    if (take(text, '(') && !(text_take_hex(text, &site->semaphore_offset) && take(text, ')')))
        return error_usage("write a semaphore's offset as (0xOFFSET)");
    if (!take(text, '['))
        return NULL;
    site->fields = must_strndup(*text, strspn(*text, FIELD_CHARACTERS));
    *text += strlen(site->fields);
    return take(text, ']') ? NULL : error_usage("write fields as [NAME=SOURCE:TYPE ...]");
}

struct error *probe_sites_parse(const char **text, probe_site_vec *sites)
{
    const char *path = *text;
    size_t length = 0;
    do {
        if (!length || **text == '/') {
            path = *text;
            length = strcspn(path, ":");
            *text += length + (path[length] == ':');
        }
        vec_push(sites, (struct probe_site){.path = must_strndup(path, length)});
        TRY(parse_site(text, vec_last(sites)));
        take(text, '+');
    } while (**text && **text != '=');
    return NULL;
}

struct error *probe_site_define(const struct probe_site *site, int control, char kind,
                                const char *name)
{
    if (site->fields && site->fields[strspn(site->fields, FIELD_CHARACTERS)])
        return error_new("the kernel cannot take the fields %s", site->fields);
    /* tracefs cannot take a path with a space in it. */
    AUTO_CLOSE int fd = open(site->path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return error_errno("cannot open %s", site->path);
    AUTO(buf_deinit) struct buf line = {0};
    buf_printf(&line, "%c:%s /proc/self/fd/%d:0x%" PRIx64, kind, name, fd, site->file_offset);
    if (site->semaphore_offset)
        buf_printf(&line, "(0x%" PRIx64 ")", site->semaphore_offset);
    buf_printf(&line, " %s\n", site->fields ? site->fields : "");
    if (write(control, line.data, line.size) > 0)
        return NULL;
    struct error *error =
        error_errno("the kernel cannot probe %s at 0x%" PRIx64, site->path, site->file_offset);
    return error->errnum == EINVAL && (site->fields || site->semaphore_offset)
               ? error_advise(error, "semaphores and some fields need Linux 5.4, and tracefs's "
                                     "error_log may say more")
               : error;
}
