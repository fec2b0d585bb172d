#include "analyzer/probes/arguments.h"

#include <inttypes.h>

#include "analyzer/probes/sites.h"
#include "common/events/probe.h"
#include "common/text.h"
#include "common/units.h"

/* The short options of record and stat that take no value. */
#define FLAG_LETTERS "agqdiABNj"

static struct error *resolve(const char *item, struct buf *out)
{
    AUTO_FREE char *copy = must_strdup(item);
    char *place = copy;
    const char *kind = strsep(&place, ":"), *name = strsep(&place, ":");
    if (!place || !*place || text_starts_with(place, "0x")) {
        buf_add_string(out, item);
        return NULL;
    }
    AUTO(binary_close) struct binary binary = {0};
    AUTO(u64_vec_deinit) u64_vec sites = {0};
    TRY(binary_open(&binary, name));
    char *colon = strrchr(place, ':');
    uint64_t line, offset;
    bool at_return = kind[1] == 'r';
    if (colon && parse_decimal(colon + 1, &line)) {
        *colon = '\0';
        TRY(at_return ? error_usage("a line has no return; use uprobe")
                      : sites_of_line(&binary, place, line, &sites));
    } else {
        TRY(sites_of_function(&binary, place, at_return, &sites));
    }
    buf_printf(out, "%s:%s:", kind, strchr(name, '/') ? name : binary.object.path);
    VEC_EACH (site, &sites)
        if (binary_file_offset(&binary, *site, &offset))
            buf_printf(out, "%s0x%" PRIx64, site > sites.items ? "+" : "", offset);
    buf_printf(out, "=%s", item);
    return NULL;
}

/* The list lies between `start` and `end` in the argument. */
static struct error *resolve_list(char **argument, size_t start, size_t end)
{
    AUTO(buf_deinit) struct buf out = {0};
    AUTO_FREE char *list = must_strndup(*argument + start, end - start);
    buf_add(&out, *argument, start);
    for (const char *at = list; *at;) {
        bool begins_item = at == list || strchr(",{ ", at[-1]);
        size_t length = begins_item && *at == 'u' && probe_is_named(at) ? event_item_length(at) : 0;
        AUTO_FREE char *item = must_strndup(at, length);
        if (length)
            TRY(error_context(resolve(text_trim(item), &out), "'%s'", item));
        else
            buf_add_char(&out, *at);
        at += max_u64(length, 1);
    }
    buf_add_string(&out, *argument + end);
    free(*argument);
    *argument = buf_take(&out);
    return NULL;
}

struct error *probes_resolve_arguments(string_vec *arguments)
{
    bool is_list = false, may_be_value = false;
    for (size_t i = 1; i < arguments->count; i++) {
        char **argument = &arguments->items[i];
        const char *word = *argument;
        if (!strcmp(word, "--") || (*word != '-' && !may_be_value))
            break;
        size_t letters = *word == '-' ? 1 + strspn(word + 1, FLAG_LETTERS) : 0, start = SIZE_MAX;
        if (is_list)
            start = 0;
        else if (text_starts_with(word, "--event=") ||
                 text_starts_with(word, DEFAULT_ARGUMENT "event="))
            start = strcspn(word, "=") + 1;
        else if (letters && word[letters] == 'e')
            start = letters + 1;
        is_list = !strcmp(word, "--event") || (start && start == strlen(word) && word[1] != '-');
        may_be_value = *word == '-' && !strchr(word, '=') &&
                       (word[letters] || !strcmp(arguments->items[0], "top"));
        if (start != SIZE_MAX)
            TRY(resolve_list(argument, start, strcspn(word, "\n")));
    }
    return NULL;
}
