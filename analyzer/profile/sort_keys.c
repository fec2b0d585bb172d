#include "analyzer/profile/sort_keys.h"

#include "common/suggest.h"
#include "common/text.h"

#include <ctype.h>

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
VALUE_FUNCTION(core_kind_of, ((const struct context *)subject)->core_kind)
VALUE_FUNCTION(socket_of, place_of(profile, subject)->socket)
VALUE_FUNCTION(node_of, place_of(profile, subject)->node)
VALUE_FUNCTION(dso_of, ((const struct function *)subject)->object)
VALUE_FUNCTION(symbol_of, ((const struct function *)subject)->name)
VALUE_FUNCTION(line_of, ((const struct function *)subject)->srcline)

static uint32_t file_of(const struct profile *profile, const void *subject)
{
    (void)profile;
    const struct function *function = subject;
    return function->line.file == NO_ID ? function->srcline : function->line.file;
}

static const struct sort_key keys[] = {
    {"host", NULL, "Host", KEY_OF_CONTEXT, KEY_STRING, 0, .value = host_of},
    {"comm", NULL, "Command", KEY_OF_CONTEXT, KEY_STRING, DETAIL_COMM, .value = comm_of},
    {"pid", NULL, "Pid", KEY_OF_CONTEXT, KEY_NUMBER, DETAIL_PID, .value = pid_of},
    {"tid", NULL, "Tid", KEY_OF_CONTEXT, KEY_NUMBER, DETAIL_TID, .value = tid_of},
    {"dso", NULL, "Shared Object", KEY_OF_CODE, KEY_OBJECT, 0, .value = dso_of},
    {"symbol", "sym", "Symbol", KEY_OF_CODE, KEY_STRING, 0, .value = symbol_of},
    {"srcline", NULL, "Source:Line", KEY_OF_CODE, KEY_STRING, DETAIL_LINES, .value = line_of},
    {"srcfile", NULL, "Source File", KEY_OF_CODE, KEY_STRING, DETAIL_LINES, .value = file_of},
    {"cpu", NULL, "CPU", KEY_OF_CONTEXT, KEY_NUMBER, DETAIL_CPU, .value = cpu_of},
    {"core", NULL, "Core", KEY_OF_CONTEXT, KEY_NUMBER, DETAIL_CPU, .value = core_of},
    {"core_kind", NULL, "Core Kind", KEY_OF_CONTEXT, KEY_STRING, 0, .value = core_kind_of},
    {"socket", NULL, "Socket", KEY_OF_CONTEXT, KEY_NUMBER, DETAIL_CPU, .value = socket_of},
    {"node", NULL, "Node", KEY_OF_CONTEXT, KEY_NUMBER, DETAIL_CPU, .value = node_of},
    {"dso_daddr", NULL, "Data Object", KEY_OF_DATA, KEY_OBJECT, DETAIL_DATA, .value = dso_of},
    {"symbol_daddr", NULL, "Data Symbol", KEY_OF_DATA, KEY_STRING, DETAIL_DATA, .value = symbol_of},
    {"caller", NULL, "Caller", KEY_OF_CONTEXT, KEY_CELL, DETAIL_CALLERS, .part = PART_CALLER},
    {"kernel_caller", NULL, "Kernel Caller", KEY_OF_CONTEXT, KEY_CELL, DETAIL_CALLERS,
     .part = PART_KERNEL_CALLER},
    {"parent", NULL, "Parent Symbol", KEY_OF_CONTEXT, KEY_CELL, DETAIL_CALLERS,
     .part = PART_PARENT},
    {"lock", NULL, "Lock", KEY_OF_CONTEXT, KEY_CELL, DETAIL_DATA, .part = PART_LOCK},
    {"cgroup", NULL, "Cgroup", KEY_OF_CONTEXT, KEY_CELL, 0, .part = PART_CGROUP},
    {"time", NULL, "Time", KEY_OF_CONTEXT, KEY_CELL, 0, .part = PART_TIME},
    {"trace", NULL, "Trace", KEY_OF_CONTEXT, KEY_CELL, 0, .part = PART_TRACE},
};

/* These need a processor's help, and messages do not list them. */
static const struct sort_key processor_keys[] = {
    {"dso_from", NULL, "Source Object", KEY_OF_CODE, KEY_OBJECT, DETAIL_BRANCHES, .value = dso_of},
    {"symbol_from", "sym_from", "Source Symbol", KEY_OF_CODE, KEY_STRING, DETAIL_BRANCHES,
     .value = symbol_of},
    {"srcline_from", NULL, "Source Line", KEY_OF_CODE, KEY_STRING, DETAIL_BRANCHES | DETAIL_LINES,
     .value = line_of},
    {"dso_to", NULL, "Target Object", KEY_OF_DATA, KEY_OBJECT, DETAIL_BRANCHES, .value = dso_of},
    {"symbol_to", "sym_to", "Target Symbol", KEY_OF_DATA, KEY_STRING, DETAIL_BRANCHES,
     .value = symbol_of},
    {"srcline_to", NULL, "Target Line", KEY_OF_DATA, KEY_STRING, DETAIL_BRANCHES | DETAIL_LINES,
     .value = line_of},
    {"mispredict", NULL, "Mispredicted", KEY_OF_CONTEXT, KEY_CELL, DETAIL_BRANCHES,
     .part = PART_PREDICTION},
    {"cycles", NULL, "Cycles", KEY_OF_CONTEXT, KEY_CELL, DETAIL_BRANCHES, .part = PART_CYCLES},
    {"branch_type", NULL, "Branch Type", KEY_OF_CONTEXT, KEY_CELL, DETAIL_BRANCHES,
     .part = PART_BRANCH_TYPE},
    {"latency", "local_weight", "Latency", KEY_OF_CONTEXT, KEY_CELL, 0, .part = PART_LATENCY},
    {"dcacheline", NULL, "Cache Line", KEY_OF_CONTEXT, KEY_CELL, 0, .part = PART_CACHE_LINE},
    {"line_offset", NULL, "Offset", KEY_OF_CONTEXT, KEY_CELL, 0, .part = PART_LINE_OFFSET},
    {"phys_daddr", NULL, "Physical Address", KEY_OF_CONTEXT, KEY_CELL, 0,
     .part = PART_PHYSICAL_ADDRESS},
    {"phys_line", NULL, "Physical Line", KEY_OF_CONTEXT, KEY_CELL, 0, .part = PART_PHYSICAL_LINE},
    {"sharing", NULL, "Sharing", KEY_OF_CONTEXT, KEY_CELL, 0, .part = PART_SHARING},
    {"op", NULL, "Operation", KEY_OF_CONTEXT, KEY_CELL, 0, .part = PART_OPERATION},
    {"mem", NULL, "Memory Access", KEY_OF_CONTEXT, KEY_CELL, 0, .part = PART_LEVEL},
    {"snoop", NULL, "Snoop", KEY_OF_CONTEXT, KEY_CELL, 0, .part = PART_SNOOP},
    {"tlb", NULL, "TLB Access", KEY_OF_CONTEXT, KEY_CELL, 0, .part = PART_TLB},
    {"locked", NULL, "Locked", KEY_OF_CONTEXT, KEY_CELL, 0, .part = PART_LOCKED},
};

const struct sort_key input_key = {"input",    NULL, "Input",          KEY_OF_CONTEXT,
                                   KEY_NUMBER, 0,    .value = input_of};

/* Views add a few keys of their own to what the user gave. */
enum { MAX_GIVEN_KEYS = MAX_SORT_KEYS - 4 };

#define FIELD_PREFIX "field:"

static const struct sort_key *find_key(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(keys) + ARRAY_SIZE(processor_keys); i++) {
        const struct sort_key *key =
            i < ARRAY_SIZE(keys) ? &keys[i] : &processor_keys[i - ARRAY_SIZE(keys)];
        if (!strcasecmp(name, key->name) || (key->other_name && !strcasecmp(name, key->other_name)))
            return key;
    }
    return NULL;
}

const char *sort_key_field(const struct sort_key *key)
{
    return key->name + (text_starts_with(key->name, FIELD_PREFIX) ? strlen(FIELD_PREFIX) : 0);
}

void sort_order_reserve(struct sort_order *order, const char *column)
{
    for (struct sort_key *key = order->keys; key < order->keys + order->count; key++) {
        if (key->part != PART_FIELD || strcmp(key->name, column) != 0)
            continue;
        memmove(key->name + strlen(FIELD_PREFIX), key->name, strlen(key->name) + 1);
        memcpy(key->name, FIELD_PREFIX, sizeof(FIELD_PREFIX) - 1);
    }
}

static void qualify_fields(struct sort_order *order)
{
    static const char *const columns[] = {"symbol", "event",   "samples",
                                          "period", "percent", "inlined"};
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
        sort_order_reserve(order, columns[i]);
    for (size_t i = 0; i < order->count; i++)
        if (order->keys[i].part != PART_FIELD)
            sort_order_reserve(order, order->keys[i].name);
}

size_t sort_order_add(struct sort_order *order, const struct sort_key *key)
{
    uint32_t slot = 0;
    for (size_t i = 0; i < order->count; i++) {
        const struct sort_key *known = &order->keys[i];
        if (known->part == key->part && !strcmp(sort_key_field(known), sort_key_field(key)))
            return i;
        slot += known->type == KEY_CELL;
    }
    order->keys[order->count] = *key;
    order->keys[order->count++].slot = slot;
    qualify_fields(order);
    return order->count - 1;
}

void sort_order_add_default(struct sort_order *order)
{
    sort_order_add(order, find_key("comm"));
    sort_order_add(order, find_key("dso"));
    sort_order_add(order, find_key("symbol"));
}

void sort_keys_list(string_vec *names)
{
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        vec_push(names, must_strdup(keys[i].name));
}

static struct error *unknown_key(const char *name)
{
    AUTO(string_vec_deinit) string_vec known = {0};
    AUTO(buf_deinit) struct buf advice = {0};
    sort_keys_list(&known);
    VEC_EACH (key, &known)
        buf_printf(&advice, "%s%s", advice.size ? ", " : "use ", *key);
    buf_add_string(&advice, " or " FIELD_PREFIX "NAME");
    return error_suggest(error_usage("unknown sort key '%s'", name), name, &known,
                         buf_string(&advice));
}

static bool make_field_key(const char *word, struct sort_key *key)
{
    *key = (struct sort_key){.source = KEY_OF_CONTEXT,
                             .type = KEY_CELL,
                             .part = PART_FIELD,
                             .is_bare = !text_starts_with(word, FIELD_PREFIX)};
    const char *name = word + (key->is_bare ? 0 : strlen(FIELD_PREFIX));
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    if (!length || name[length] || length + sizeof(FIELD_PREFIX) > sizeof(key->name))
        return false;
    memcpy(key->name, name, length);
    return true;
}

struct error *sort_order_parse(void *argument, const char *text)
{
    struct sort_order *order = argument;
    if (*text == '+' && order->count < MAX_GIVEN_KEYS)
        sort_order_add_default(order);
    AUTO(string_vec_deinit) string_vec names = {0};
    text_split(text + (*text == '+'), ", ", &names);
    VEC_EACH (name, &names) {
        const struct sort_key *key = find_key(*name);
        struct sort_key field;
        if (!key && !make_field_key(*name, &field))
            return unknown_key(*name);
        if (order->count >= MAX_GIVEN_KEYS)
            return error_usage("there are more than %d sort keys; leave some out", MAX_GIVEN_KEYS);
        sort_order_add(order, key ? key : &field);
    }
    return names.count ? NULL : unknown_key("");
}

bool sort_order_has(const struct sort_order *order, const char *name)
{
    for (size_t i = 0; i < order->count; i++)
        if (!strcmp(order->keys[i].name, name))
            return true;
    return false;
}

uint32_t sort_order_details(const struct sort_order *order)
{
    uint32_t details = 0;
    for (size_t i = 0; i < order->count; i++)
        details |= order->keys[i].detail;
    return details;
}

enum cell_kind sort_key_kind(const struct profile *profile, const struct sort_key *key,
                             uint32_t value)
{
    if (key->type == KEY_CELL)
        return (enum cell_kind)intern_text(&profile->naming.strings, value)[0];
    return key->type == KEY_NUMBER ? CELL_NUMBER : CELL_TEXT;
}

const char *sort_key_text(const struct profile *profile, const struct sort_key *key, uint32_t value)
{
    return key->type == KEY_OBJECT
               ? profile->objects.items[value].name
               : intern_text(&profile->naming.strings, value) + (key->type == KEY_CELL);
}

static int compare_cells(const char *a, const char *b)
{
    if (*a != *b || *a == CELL_TEXT)
        return strcmp(a, b);
    bool is_negative = a[1] == '-';
    if (is_negative != (b[1] == '-'))
        return is_negative ? -1 : 1;
    int order = compare_u64(strlen(a), strlen(b));
    order = order ? order : strcmp(a, b);
    return is_negative ? -order : order;
}

/* Objects are numbered in the order of the sideband, which no number of threads changes. */
int sort_key_compare(const struct profile *profile, const struct sort_key *key, uint32_t a,
                     uint32_t b)
{
    if (a == b)
        return 0;
    if (key->type == KEY_CELL)
        return compare_cells(intern_text(&profile->naming.strings, a),
                             intern_text(&profile->naming.strings, b));
    int order = key->type == KEY_NUMBER
                    ? 0
                    : strcmp(sort_key_text(profile, key, a), sort_key_text(profile, key, b));
    return order ? order : (int32_t)a < (int32_t)b ? -1 : 1;
}
