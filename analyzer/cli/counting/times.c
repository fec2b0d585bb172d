#include "analyzer/cli/counting/times.h"

#include "common/text.h"

static const char *const names[] = {
    [TIME_DURATION] = "duration_time", [TIME_USER] = "user_time", [TIME_SYSTEM] = "system_time"};

static struct error *parse_item(struct event_list *list, const char *item)
{
    for (size_t kind = 0; kind < ARRAY_SIZE(names); kind++) {
        if (strcmp(item, names[kind]) != 0)
            continue;
        struct event event = {.name = must_strdup(item),
                              .attr = {.type = EVENT_TYPE_TIME, .config = kind},
                              .leader = list->count,
                              .unit = must_strdup("ns")};
        vec_push(list, event);
        return NULL;
    }
    return event_list_parse(list, item);
}

struct error *times_parse_events(void *field, const char *text)
{
    struct event_list *list = field;
    for (size_t first = list->count;; text++) {
        size_t length = event_item_length(text);
        AUTO_FREE char *item = must_strndup(text, length);
        TRY(parse_item(list, text_trim(item)));
        list->last_added = first;
        text += length;
        if (!*text)
            return NULL;
    }
}

struct option_spec *times_event_options(void)
{
    VEC(struct option_spec) specs = {0};
    for (const struct option_spec *spec = event_option_specs; spec->name; spec++) {
        struct option_spec copy = *spec;
        if (copy.letter == 'e') {
            copy.help = "as 'dotperf list' names them, uprobe:BINARY:FUNCTION,\n"
                        "duration_time, user_time or system_time";
            copy.parse = times_parse_events;
        }
        vec_push(&specs, copy);
    }
    vec_push(&specs, (struct option_spec){0});
    return specs.items;
}
