#include "analyzer/profile/row_request.h"

#include "analyzer/input/counted.h"
#include "common/text.h"
#include "common/units.h"

#define DEFAULT_NODE_PERCENT 0.5

/* Sets `*place` to where `word` is in a list that ends with NULL, if it is. */
static bool find_word(const char *const *words, const char *word, unsigned *place)
{
    for (*place = 0; words[*place]; ++*place)
        if (!strcmp(words[*place], word))
            return true;
    return false;
}

static struct error *parse_tree_word(struct tree_choice *tree, const char *word)
{
    /* In the order of their enums. */
    static const char *const orders[] = {"none", "caller", "callee", NULL};
    static const char *const styles[] = {"graph", "fractal", "flat", "folded", NULL};
    static const char *const values[] = {"percent", "period", "count", NULL};
    unsigned place;
    if (find_word(orders, word, &place)) {
        tree->is_off |= place == TREE_NONE;
        tree->has_order |= place != TREE_NONE;
        tree->order = place == TREE_NONE ? tree->order : (enum tree_order)place;
    } else if (find_word(styles, word, &place)) {
        tree->form.style = (enum tree_style)place;
    } else if (find_word(values, word, &place)) {
        tree->form.value = (enum tree_value)place;
    } else if (!strcmp(word, "address") || !strcmp(word, "srcline")) {
        return error_usage("trees are of functions, so perf's '%s' is left out; use -s srcline, or "
                           "'dotperf script -F +srcline'",
                           word);
    } else if (!strcmp(word, "branch")) {
        return error_usage("trees have no branches, so perf's 'branch' is left out; use -b");
    } else if (strcmp(word, "function") != 0 && !parse_percent(word, &tree->min_percent)) {
        return error_usage("'%s' is not an order (none, caller, callee), a style (graph, fractal, "
                           "flat, folded), a value (percent, period, count) or a least percentage",
                           word);
    }
    return NULL;
}

/* perf's "graph,0.5,caller,function,percent", of which each word may be left out. */
static struct error *parse_tree(void *field, const char *value)
{
    struct tree_choice *tree = field;
    AUTO(string_vec_deinit) string_vec words = {0};
    text_split(value ? value : "", ",", &words);
    tree->is_given = true;
    tree->is_off = false;
    VEC_EACH (word, &words)
        TRY(parse_tree_word(tree, *word));
    return NULL;
}

/* Among perf's keys are the weights, which say only what to sort by. */
static struct error *parse_keys(void *field, const char *value)
{
    struct row_options *rows = field;
    AUTO(string_vec_deinit) string_vec names = {0};
    text_split(value, ", ", &names);
    VEC_EACH (name, &names) {
        if (!strcmp(*name, "sample"))
            rows->sorts_by_samples = true;
        else if (!strcmp(*name, "+"))
            TRY(sort_order_parse(&rows->order, "+comm"));
        else if (strcmp(*name, "period") != 0 && strcmp(*name, "overhead") != 0 &&
                 strcmp(*name, "overhead_children") != 0)
            TRY(sort_order_parse(&rows->order, *name));
    }
    return names.count ? NULL : sort_order_parse(&rows->order, value);
}

static struct error *parse_inverted(void *field, const char *value)
{
    (void)value;
    return parse_tree(field, "caller");
}

#define FIELD(name) offsetof(struct row_request, name)

const struct option_spec row_request_specs[] = {
    {"sort", 's', OPTION_CALL, "KEYS",
     "group by these (default: comm,dso,symbol): comm pid\ntid dso symbol srcline srcfile cpu core "
     "socket node\n"
     "core_kind dso_daddr symbol_daddr host caller parent\nkernel_caller lock cgroup time trace "
     "field:NAME\nmem "
     "snoop tlb locked op latency dcacheline phys_daddr",
     FIELD(rows), parse_keys},
    {"parent", 'p', OPTION_CALL, "REGEX",
     "add the key parent: the function in the stack that\nmatches (default: system calls and page "
     "faults)",
     FIELD(keying.parent), keying_parse_parent},
    {"exclude-other", 'x', OPTION_FLAG, NULL, "hide the rows that have no such parent",
     FIELD(rows.hides_orphans), NULL},
    {"symbol-filter", 0, OPTION_STRING, "TEXT", "hide the rows whose symbol lacks this text",
     FIELD(rows.symbol_part), NULL},
    {"hide-unresolved", 'U', OPTION_FLAG, NULL, "leave out the samples in code without a symbol",
     FIELD(keying.hides_unnamed), NULL},
    {"max-stack", 0, OPTION_NUMBER, "FRAMES", "take only so many frames of each stack",
     FIELD(rows.max_depth), NULL},
    {"weight", 0, OPTION_CALL, "WHAT",
     "what is counted: period (the default), samples, latency,\ncycles (with -b), or a field, such "
     "as bytes",
     FIELD(keying.weight), keying_parse_weight},
    {"branch-stack", 'b', OPTION_FLAG, NULL,
     "count branches; their keys are symbol_from dso_from\nsrcline_from, the same with _to, "
     "mispredict cycles\nbranch_type",
     FIELD(keying.counts_branches), NULL},
    {"children", 0, OPTION_SWITCH, NULL, "count callees into their callers (default: yes)",
     FIELD(children), NULL},
    {"call-graph", 'g', OPTION_OPTIONAL, "ORDER",
     "trees, as in callee,2 or folded,count: none, caller or\ncallee; graph, fractal, flat or "
     "folded; percent, period\nor count; and a least percentage (default: 0.5)",
     FIELD(tree), parse_tree},
    {"inverted", 'G', OPTION_CALL, NULL, "the same as -g caller", FIELD(tree), parse_inverted},
    {"percent-limit", 0, OPTION_CALL, "PERCENT", "hide lighter rows and tree branches",
     FIELD(rows.min_row_percent), option_parse_percent},
    {0},
};

struct error *row_request_refuse_forms(const struct row_request *request)
{
    return request->tree.form.style || request->tree.form.value
               ? error_usage("a tree's style and value are for text; give -g only an order and a "
                             "least percentage")
               : NULL;
}

void row_request_settle(struct row_request *request, const struct session *session,
                        bool is_for_programs)
{
    struct row_options *rows = &request->rows;
    const struct tree_choice *tree = &request->tree;
    bool has_stacks = session_has_stacks(session) && !request->keying.counts_branches;
    if (!rows->order.count && request->keying.counts_branches)
        error_free(sort_order_parse(&rows->order, "comm,dso_from,symbol_from,symbol_to"));
    const struct counted *counted = session->recording.counted;
    if (!rows->order.count && counted && !counted->has_comms)
        error_free(sort_order_parse(&rows->order, counted->has_objects ? "dso,symbol" : "symbol"));
    if (!rows->order.count)
        sort_order_add_default(&rows->order);
    /* There is room for these, beyond the keys that may be given. */
    struct sort_order needed = {0};
    if (rows->symbol_part)
        error_free(sort_order_parse(&needed, "symbol"));
    if (request->keying.parent || rows->hides_orphans)
        error_free(sort_order_parse(&needed, "parent"));
    for (size_t i = 0; i < needed.count; i++)
        sort_order_add(&rows->order, &needed.keys[i]);
    request->keying.order = &rows->order;
    rows->with_children = has_stacks && request->children != CHOICE_NO;
    /* As in perf, the search for a parent goes the way of the trees. */
    request->keying.parent_is_outermost =
        tree->has_order ? tree->order == TREE_CALLER : rows->with_children;
    if (has_stacks && !tree->is_off && (tree->is_given || !is_for_programs))
        rows->tree_order = tree->has_order       ? tree->order
                           : rows->with_children ? TREE_CALLER
                                                 : TREE_CALLEE;
    rows->min_node_percent = tree->min_percent >= 0      ? tree->min_percent
                             : rows->min_row_percent > 0 ? rows->min_row_percent
                                                         : DEFAULT_NODE_PERCENT;
}

/* A probe without arguments has only its address for a field, and its symbol says more. */
static bool has_telling_fields(const struct recording *recording, uint32_t event)
{
    AUTO(string_vec_deinit) string_vec fields = {0};
    list_event_fields(recording, event, &fields);
    VEC_EACH (name, &fields)
        if (!text_starts_with(*name, "__probe_"))
            return true;
    return false;
}

void row_request_suit_events(struct row_request *request, const struct session *session,
                             struct event_orders *orders)
{
    const struct recording *recording = &session->recording;
    bool has_any = false;
    if (request->keying.counts_branches || recording->counted)
        return;
    vec_extend(&orders->of_event, recording->events.count);
    for (uint32_t event = 0; event < recording->events.count; event++) {
        struct sort_order *order = &orders->of_event.items[event];
        if (!filter_passes_event(&session->filter, event))
            continue;
        if (event_is_interval(&recording->events.items[event]))
            sort_order_add_for_interval(order, session, event);
        else if (has_telling_fields(recording, event))
            error_free(sort_order_parse(order, "comm,trace"));
        has_any |= order->count > 0;
        if (!order->count)
            sort_order_add_default(order);
    }
    if (has_any)
        event_orders_join(orders, &request->keying);
    else
        orders->of_event.count = 0;
}

uint32_t row_request_details(const struct row_request *request, bool counts_children)
{
    const struct row_options *rows = &request->rows;
    bool needs_callers = rows->with_children || rows->tree_order != TREE_NONE || counts_children;
    if (request->keying.counts_branches)
        return sort_order_details(&rows->order) | DETAIL_BRANCHES;
    return sort_order_details(&rows->order) | (needs_callers ? DETAIL_CALLERS : 0);
}

void row_request_judge(const struct row_request *request, struct profile *profile)
{
    if (request->keying.counts_branches && request->tree.is_given && !request->tree.is_off)
        warn(&profile->warnings, "no-stacks",
             "branches have no call trees; leave out -b for those");
    else if (!profile->has_stacks && request->tree.is_given && !request->tree.is_off)
        warn(&profile->warnings, "no-stacks",
             "the recording has no call stacks to draw; record with -g");
}

void row_request_suit_memory(struct row_request *request, const struct recording *recording)
{
    if (!request->rows.order.count)
        error_free(sort_order_parse(&request->rows.order,
                                    "mem,symbol,dso,symbol_daddr,dso_daddr,snoop,tlb"));
    if (!request->keying.weight && recording_has_field(recording, SAMPLE_ANY_WEIGHT))
        request->keying.weight = "latency";
    request->children = request->children ? request->children : CHOICE_NO;
    request->tree.is_off |= !request->tree.is_given;
}
