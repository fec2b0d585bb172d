#include "analyzer/profile/keying.h"

#include "analyzer/profile/cell_reader.h"
#include "common/text.h"
#include "common/units.h"

#include <regex.h>

static struct error *parse_quantum(void *field, const char *value)
{
    static const struct {
        const char *name;
        uint64_t per_second;
    } units[] = {
        {"s", 1}, {"ms", 1000}, {"us", 1000000}, {"ns", NS_PER_SECOND}, {"", NS_PER_SECOND}};
    size_t length = strspn(value, "0123456789.");
    AUTO_FREE char *number = must_strndup(value, length);
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        uint64_t billionths;
        if (strcmp(value + length, units[i].name) != 0 || !parse_seconds(number, &billionths) ||
            billionths < units[i].per_second)
            continue;
        *(uint64_t *)field = billionths / units[i].per_second;
        return NULL;
    }
    return error_usage("'%s' is not a time, such as 1s, 10ms or 500us", value);
}

const struct option_spec time_quantum_specs[] = {
    {"time-quantum", 0, OPTION_CALL, "TIME", "the steps of the key time (default: 100ms)",
     offsetof(struct keying, time_quantum_ns), parse_quantum},
    {0},
};

struct error *keying_parse_weight(void *weight, const char *text)
{
    *(const char **)weight = strcmp(text, "period") != 0 ? text : NULL;
    return *text ? NULL : error_usage("the value is empty");
}

struct error *keying_parse_parent(void *parent, const char *text)
{
    regex_t compiled;
    int code = regcomp(&compiled, text, REG_EXTENDED | REG_NOSUB);
    if (code) {
        char reason[128];
        regerror(code, &compiled, reason, sizeof(reason));
        return error_usage("'%s' is not a regular expression (%s); put \\ before a plain ( or [",
                           text, reason);
    }
    regfree(&compiled);
    *(const char **)parent = text;
    return NULL;
}

void event_orders_join(struct event_orders *orders, struct keying *keying)
{
    VEC_EACH (order, &orders->of_event) {
        uint32_t needed = 0;
        for (size_t i = 0; i < order->count; i++) {
            size_t place = sort_order_add(&orders->all, &order->keys[i]);
            order->keys[i].slot = orders->all.keys[place].slot;
            needed |= UINT32_C(1) << place;
        }
        vec_push(&orders->keys_of_event, needed);
    }
    keying->order = &orders->all;
    keying->keys_of_event = orders->keys_of_event.items;
}

void event_orders_deinit(struct event_orders *orders)
{
    vec_deinit(&orders->of_event);
    vec_deinit(&orders->keys_of_event);
}

void list_event_fields(const struct recording *recording, uint32_t event, string_vec *names)
{
    AUTO(field_formats_deinit) struct field_formats formats;
    field_formats_init(&formats, &recording->tracing);
    uint32_t format = format_of_event(recording, &formats, event);
    if (format != NO_ID)
        fields_list(&formats, format, names);
}

static const char *usual_keys(const struct event *event)
{
    static const struct {
        const char *event, *keys;
    } usual[] = {
        {OFF_CPU_EVENT, "state,syscall,caller,waker"},
        {"syscall", "syscall"},
        {KERNEL_LOCK_EVENT, "kernel_caller,type"},
        {"block-io", "device,operation"},
        {"runnable", "comm,state"},
        {"wall", "comm,state"},
        {CRITICAL_PATH_EVENT, "comm,state"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
        if (text_starts_with(event->name, usual[i].event))
            return usual[i].keys;
    return "comm";
}

void sort_order_add_for_interval(struct sort_order *order, const struct session *session,
                                 uint32_t event)
{
    const struct event *own = &session->recording.events.items[event];
    AUTO(string_vec_deinit) string_vec fields = {0};
    list_event_fields(&session->recording, event, &fields);
    struct sort_order wanted = {0};
    error_free(sort_order_parse(&wanted, usual_keys(own)));
    bool has_stacks = attr_has_stacks(&own->attr) && session_has_stacks(session);
    for (const struct sort_key *key = wanted.keys; key < wanted.keys + wanted.count; key++) {
        if ((key->detail & DETAIL_CALLERS) && !has_stacks)
            error_free(sort_order_parse(order, "comm"));
        else if (key->part != PART_FIELD || (fields.count && filter_admits(&fields, key->name)))
            sort_order_add(order, key);
    }
    if (!order->count)
        error_free(sort_order_parse(order, "comm"));
}
