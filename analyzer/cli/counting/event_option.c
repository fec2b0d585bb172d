#include "analyzer/cli/counting/event_option.h"

#include "common/text.h"
#include "recorder/events/item.h"

const char *const time_names[TIME_KINDS] = {
    [TIME_DURATION] = "duration_time", [TIME_USER] = "user_time", [TIME_SYSTEM] = "system_time"};

/* Events outside the cores that one name meant get one name again, and so share a row. */
static void name_as_typed(struct event *event, const char *item)
{
    const char *terms = strchr(event->name, '/');
    if (!event->is_one_of_many || !terms || !event_is_uncore(event))
        return;
    const char *number = memrchr(event->name, '_', (size_t)(terms - event->name));
    bool is_numbered = number && number + 1 + strspn(number + 1, "0123456789") == terms;
    AUTO_FREE char *old = event->name;
    event->name =
        *item != '{'
            ? must_strdup(item)
            : must_asprintf("%.*s%s", (int)((is_numbered ? number : terms) - old), old, terms);
}

static struct error *parse_item(struct event_list *list, const char *item)
{
    for (size_t kind = 0; kind < ARRAY_SIZE(time_names); kind++) {
        if (strcmp(item, time_names[kind]) != 0)
            continue;
        struct event event = {.name = must_strdup(item),
                              .attr = {.type = EVENT_TYPE_TIME, .config = kind},
                              .leader = list->count,
                              .unit = must_strdup("ns")};
        vec_push(list, event);
        return NULL;
    }
    size_t first = list->count;
    TRY(event_list_parse(list, item));
    for (size_t i = first; i < list->count; i++)
        name_as_typed(&list->items[i], item);
    return NULL;
}

struct error *counted_events_parse(void *field, const char *text)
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

struct option_spec *counted_event_options(void)
{
    VEC(struct option_spec) specs = {0};
    for (const struct option_spec *spec = event_option_specs; spec->name; spec++) {
        struct option_spec copy = *spec;
        if (copy.letter == 'e') {
            copy.help = "as 'dotperf list' names them, uprobe:BINARY:FUNCTION,\n"
                        "duration_time, user_time or system_time";
            copy.parse = counted_events_parse;
        }
        vec_push(&specs, copy);
    }
    vec_push(&specs, (struct option_spec){0});
    return specs.items;
}
