#include "analyzer/profile/sort_keys.h"

#include "common/suggest.h"
#include "common/text.h"

static const struct cpu_place *place_of(const struct profile *profile,
                                        const struct context *context)
{
    static const struct cpu_place nowhere = {-1, -1, -1, -1};
    const struct cpu_place *place =
        features_place_of(&profile->inputs.items[context->input].features, context->cpu);
    return place ? place : &nowhere;
}

/* The kernel numbers cores within each socket. Ours go on counting from socket to socket. */
static uint32_t core_of(const struct profile *profile, const void *subject)
{
    const struct context *context = subject;
    const struct cpu_place *own = place_of(profile, context);
    if (own->core < 0 || own->socket <= 0)
        return (uint32_t)own->core;
    return (uint32_t)own->core +
           (uint32_t)own->socket * profile->inputs.items[context->input].cores_per_socket;
}

#define VALUE_FUNCTION(name, expression)                                     \
    static uint32_t name(const struct profile *profile, const void *subject) \
    {                                                                        \
        (void)profile;                                                       \
        return (uint32_t)(expression);                                       \
    }

VALUE_FUNCTION(host_of, profile->inputs.items[((const struct context *)subject)->input].host)
VALUE_FUNCTION(comm_of, ((const struct context *)subject)->comm)
VALUE_FUNCTION(pid_of, ((const struct context *)subject)->pid)
VALUE_FUNCTION(tid_of, ((const struct context *)subject)->tid)
VALUE_FUNCTION(input_of, ((const struct context *)subject)->input)
VALUE_FUNCTION(cpu_of, ((const struct context *)subject)->cpu)
VALUE_FUNCTION(socket_of, place_of(profile, subject)->socket)
VALUE_FUNCTION(node_of, place_of(profile, subject)->node)
VALUE_FUNCTION(dso_of, ((const struct function *)subject)->object)
VALUE_FUNCTION(symbol_of, ((const struct function *)subject)->name)
VALUE_FUNCTION(line_of, ((const struct function *)subject)->srcline)

static const struct sort_key keys[] = {
    {"host", NULL, "Host", KEY_OF_CONTEXT, KEY_STRING, 0, host_of},
    {"comm", NULL, "Command", KEY_OF_CONTEXT, KEY_STRING, DETAIL_COMM, comm_of},
    {"pid", NULL, "Pid", KEY_OF_CONTEXT, KEY_NUMBER, DETAIL_PID, pid_of},
    {"tid", NULL, "Tid", KEY_OF_CONTEXT, KEY_NUMBER, DETAIL_TID, tid_of},
    {"dso", NULL, "Shared Object", KEY_OF_CODE, KEY_OBJECT, 0, dso_of},
    {"symbol", "sym", "Symbol", KEY_OF_CODE, KEY_STRING, 0, symbol_of},
    {"srcline", NULL, "Source:Line", KEY_OF_CODE, KEY_STRING, DETAIL_LINES, line_of},
    {"cpu", NULL, "CPU", KEY_OF_CONTEXT, KEY_NUMBER, DETAIL_CPU, cpu_of},
    {"core", NULL, "Core", KEY_OF_CONTEXT, KEY_NUMBER, DETAIL_CPU, core_of},
    {"socket", NULL, "Socket", KEY_OF_CONTEXT, KEY_NUMBER, DETAIL_CPU, socket_of},
    {"node", NULL, "Node", KEY_OF_CONTEXT, KEY_NUMBER, DETAIL_CPU, node_of},
    {"dso_daddr", NULL, "Data Object", KEY_OF_DATA, KEY_OBJECT, DETAIL_DATA, dso_of},
    {"symbol_daddr", NULL, "Data Symbol", KEY_OF_DATA, KEY_STRING, DETAIL_DATA, symbol_of},
};

const struct sort_key input_key = {"input", NULL, "Input", KEY_OF_CONTEXT, KEY_NUMBER, 0, input_of};
_Static_assert(ARRAY_SIZE(keys) < MAX_SORT_KEYS, "every key must fit in one order");

static bool add_key(struct sort_order *order, const char *name)
{
    for (const struct sort_key *key = keys; key < keys + ARRAY_SIZE(keys); key++) {
        if (strcasecmp(name, key->name) != 0 &&
            !(key->other_name && !strcasecmp(name, key->other_name)))
            continue;
        for (size_t i = 0; i < order->count; i++)
            if (order->keys[i] == key)
                return true;
        order->keys[order->count++] = key;
        return true;
    }
    return false;
}

void sort_order_add_default(struct sort_order *order)
{
    add_key(order, "comm");
    add_key(order, "dso");
    add_key(order, "symbol");
}

static struct error *unknown_key(const char *name)
{
    AUTO(string_vec_deinit) string_vec known = {0};
    AUTO(buf_deinit) struct buf advice = {0};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        vec_push(&known, must_strdup(keys[i].name));
        buf_printf(&advice, "%s%s", i ? ", " : "use ", keys[i].name);
    }
    return error_suggest(error_usage("unknown sort key '%s'", name), name, &known,
                         buf_string(&advice));
}

struct error *sort_order_parse(void *order, const char *text)
{
    if (*text == '+')
        sort_order_add_default(order);
    AUTO(string_vec_deinit) string_vec names = {0};
    text_split(text + (*text == '+'), ", ", &names);
    VEC_EACH (name, &names)
        if (!add_key(order, *name))
            return unknown_key(*name);
    return names.count ? NULL : unknown_key("");
}

bool sort_order_has(const struct sort_order *order, const char *name)
{
    for (size_t i = 0; i < order->count; i++)
        if (!strcmp(order->keys[i]->name, name))
            return true;
    return false;
}

uint32_t sort_order_details(const struct sort_order *order)
{
    uint32_t details = 0;
    for (size_t i = 0; i < order->count; i++)
        details |= order->keys[i]->detail;
    return details;
}

const char *sort_key_text(const struct profile *profile, const struct sort_key *key, uint32_t value)
{
    return key->type == KEY_OBJECT ? profile->objects.items[value].name
                                   : intern_text(&profile->naming.strings, value);
}

/* Objects are numbered in the order of the sideband, which no number of threads changes. */
int sort_key_compare(const struct profile *profile, const struct sort_key *key, uint32_t a,
                     uint32_t b)
{
    if (a == b)
        return 0;
    int order = key->type == KEY_NUMBER
                    ? 0
                    : strcmp(sort_key_text(profile, key, a), sort_key_text(profile, key, b));
    return order ? order : (int32_t)a < (int32_t)b ? -1 : 1;
}
