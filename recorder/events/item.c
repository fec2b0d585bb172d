#include "recorder/events/item.h"

#include "common/text.h"
#include "format/call_events.h"
#include "recorder/events/tracefs.h"

/* Another tool may have made a tracepoint of a marker's name, which then means that one. */
static bool is_marker(const char *text)
{
    size_t length = strcspn(text, ":,");
    if (!text_starts_with(text, MARKER_PREFIX) || text[length] != ':')
        return false;
    const char *name = text + length + 1, *end = name + strcspn(name, "@ :/,}");
    AUTO_FREE char *root = NULL, *system = must_strndup(text, length),
                   *pattern = must_strndup(name, (size_t)(end - name));
    AUTO(string_vec_deinit) string_vec made = {0};
    if (*end != '@' && !failed(tracefs_find(&root)))
        tracefs_match(root, system, pattern, &made);
    return !made.count;
}

bool probe_is_named(const char *text)
{
    return ((*text == 'u' || *text == 'k') &&
            (text_starts_with(text + 1, "probe:") || text_starts_with(text + 1, "retprobe:"))) ||
           text_starts_with(text, CALL_PREFIX) || is_marker(text);
}

size_t event_item_length(const char *text)
{
    const char *start = text + strspn(text, " ");
    bool in_terms = false, in_group = false, is_probe = probe_is_named(start);
    bool has_terms = !is_probe && !text_starts_with(start, "mem:");
    size_t length = 0, depth = 0; /* in a C++ name's template arguments */
    for (char c; (c = text[length]) && (c != ',' || in_terms || in_group || depth); length++) {
        if (is_probe && c == '}' && !depth)
            break;
        if (is_probe && c == '<' && strchr(text + length, '>'))
            depth++;
        else if (is_probe && c == '>' && depth)
            depth--;
        else if (c == '{' || c == '}')
            in_group = c == '{';
        else if (c == '/' && has_terms && !in_group)
            in_terms = !in_terms;
    }
    return length;
}
