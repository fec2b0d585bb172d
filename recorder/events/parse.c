/* The syntax of -e. docs/events.md describes it for users. */
#include "recorder/events/event.h"

#include "common/file.h"
#include "common/suggest.h"
#include "common/text.h"
#include "common/units.h"
#include "format/event_names.h"
#include "recorder/events/item.h"
#include "recorder/events/pmu.h"
#include "recorder/events/probe.h"
#include "recorder/events/tracefs.h"
#include "recorder/events/vendor.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>

#define MODIFIER_LETTERS "ukhpPGHIDeS"

static struct event *add_event(struct event_list *list, const char *name)
{
    vec_push(list, (struct event){.name = must_strdup(name),
                                  .attr = {.size = sizeof(struct perf_event_attr)},
                                  .leader = list->count});
    return vec_last(list);
}

void event_list_add_default(struct event_list *list)
{
    struct event *event = add_event(list, "cycles");
    event_name_lookup(event->name, &event->attr);
    event->is_default = event->wants_max_precision = true;
}

void event_list_add_off_cpu(struct event_list *list)
{
    struct event *event = add_event(list, OFF_CPU_EVENT);
    event_name_lookup("context-switches", &event->attr);
    event->attr.sample_period = 1;
    event->has_rate = true;
}

static bool is_modifiers(const char *text)
{
    return *text && !text[strspn(text, MODIFIER_LETTERS)];
}

static struct error *apply_modifiers(struct event *event, const char *letters)
{
    struct perf_event_attr *attr = &event->attr;
    if (*letters && !is_modifiers(letters))
        return error_usage("unknown modifier '%s'; use letters from " MODIFIER_LETTERS
                           ", such as u for user space and k for the kernel",
                           letters);
    if (strpbrk(letters, "ukh")) {
        if (!event->has_privilege)
            attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
        event->has_privilege = true;
        attr->exclude_user &= !strchr(letters, 'u');
        attr->exclude_kernel &= !strchr(letters, 'k');
        attr->exclude_hv &= !strchr(letters, 'h');
    }
    if (strpbrk(letters, "GH")) {
        attr->exclude_guest = !strchr(letters, 'G');
        attr->exclude_host = !strchr(letters, 'H');
    }
    attr->exclude_idle |= !!strchr(letters, 'I');
    attr->pinned |= !!strchr(letters, 'D');
    attr->exclusive |= !!strchr(letters, 'e');
    event->reads_group |= !!strchr(letters, 'S');
    event->wants_max_precision |= !!strchr(letters, 'P');
    for (const char *p = letters; (p = strchr(p, 'p')); p++) {
        if (attr->precise_ip == 3)
            return error_usage("the highest precision is ppp");
        attr->precise_ip++;
    }
    return NULL;
}

static struct error *unknown_event(const struct event_list *list, const char *name)
{
    AUTO(string_vec_deinit) string_vec known = {0};
    AUTO_FREE char *root = NULL;
    event_names_list(&known);
    pmu_list_aliases(list->pmu_root, &known);
    vendor_list_names(list, &known);
    if (!failed(tracefs_find(&root)))
        tracefs_match(root, "*", "*", &known);
    return error_suggest(
        error_usage("unknown event"), name, &known,
        "'dotperf list' shows the names, such as cycles, cpu-clock or sched:sched_switch");
}

/* `spec` is ADDRESS[/LENGTH][:ACCESS][:MODIFIERS]. */
static struct error *parse_breakpoint(struct event *event, char *spec)
{
    char *length_text = strsep(&spec, ":");
    const char *address_text = strsep(&length_text, "/");
    const char *access = spec && *spec && strchr("rwx", *spec) ? strsep(&spec, ":") : "rw";
    bool executes = !strcmp(access, "x");
    uint64_t address, length = executes ? sizeof(long) : HW_BREAKPOINT_LEN_4;
    if (!parse_number(address_text, &address) ||
        (length_text && !parse_number(length_text, &length)) ||
        (!executes && access[strspn(access, "rw")]))
        return error_usage("write a breakpoint as mem:ADDRESS[/LENGTH][:r|w|rw|x], "
                           "such as mem:0x404028/8:w");
    event->attr.type = PERF_TYPE_BREAKPOINT;
    event->attr.bp_addr = address;
    event->attr.bp_len = length;
    event->attr.bp_type = executes ? HW_BREAKPOINT_X
                                   : (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
                                         (strchr(access, 'w') ? HW_BREAKPOINT_W : 0);
    return apply_modifiers(event, spec ? spec : "");
}

static void add_probe(struct event_list *list, const char *text)
{
    struct event *event = add_event(list, text);
    event->is_probe = true;
    event->attr.type = PERF_TYPE_TRACEPOINT;
}

/* The names that `perf probe` gives: probe:FUNC and probe_BINARY:FUNC, perhaps with __return. */
static bool add_perf_probe(struct event_list *list, const char *system, const char *name)
{
    bool is_user = text_starts_with(system, "probe_"), returns = text_ends_with(name, "__return");
    if ((!is_user && strcmp(system, "probe") != 0) || strpbrk(name, "*?[") ||
        strpbrk(system, "*?["))
        return false;
    AUTO_FREE char *text =
        must_asprintf("%c%sprobe:%s%s%.*s", is_user ? 'u' : 'k', returns ? "ret" : "",
                      is_user ? system + strlen("probe_") : "", is_user ? ":" : "",
                      (int)(strlen(name) - (returns ? strlen("__return") : 0)), name);
    add_probe(list, text);
    return true;
}

static struct error *add_tracepoints(struct event_list *list, const char *system, const char *name,
                                     const char *modifiers)
{
    AUTO_FREE char *root = NULL;
    AUTO(string_vec_deinit) string_vec matches = {0};
    TRY(tracefs_find(&root));
    tracefs_match(root, system, name, &matches);
    if (!matches.count && !add_perf_probe(list, system, name)) {
        AUTO_FREE char *typed = must_asprintf("%s:%s", system, name);
        return unknown_event(list, typed);
    }
    uint32_t glob = matches.count > 1 ? (uint32_t)list->count + 1 : 0;
    VEC_EACH (match, &matches) {
        AUTO_FREE char *shown = must_asprintf("%s%s%s", *match, *modifiers ? ":" : "", modifiers);
        struct event *event = add_event(list, shown);
        event->glob = glob;
        event->tracepoint = must_strdup(*match);
        event->tracepoint[strcspn(*match, ":")] = '/';
        int64_t id = file_number(-1, "%s/events/%s/id", root, event->tracepoint);
        if (id < 0) {
            struct error *error = error_errno("cannot read the id of %s", *match);
            return error->errnum == EACCES ? error_advise(error, "run as root") : error;
        }
        event->attr.type = PERF_TYPE_TRACEPOINT;
        event->attr.config = (uint64_t)id;
    }
    return NULL;
}

/* An event as it was typed, in its parts. */
struct spelling {
    const char *text, *terms, *modifiers;
};

/* Several PMUs are told apart in the names. `terms` stand for those that were typed. */
static struct error *add_on_pmus(struct event_list *list, const string_vec *pmus,
                                 struct spelling typed, const char *terms)
{
    VEC_EACH (pmu, pmus) {
        AUTO_FREE char *name = must_asprintf("%s/%s/%s", *pmu, typed.terms, typed.modifiers);
        struct event *event = add_event(list, pmus->count > 1 ? name : typed.text);
        event->is_one_of_many = pmus->count > 1;
        TRY(pmu_configure(list->pmu_root, *pmu, terms, event));
    }
    return NULL;
}

/* Sets `definition` to PMU/TERMS, or to NULL if the first term is no vendor's name. */
static struct error *find_definition(struct event_list *list, const char *terms, char **definition)
{
    AUTO_FREE char *name = must_strndup(terms, strcspn(terms, ","));
    const char *found = NULL;
    if (!strchr(name, '='))
        TRY(vendor_define(list, name, &found));
    *definition = found ? must_asprintf("%s%s", found, terms + strlen(name)) : NULL;
    return NULL;
}

static struct error *add_with_pmu(struct event_list *list, const char *pmu, struct spelling typed)
{
    AUTO(string_vec_deinit) string_vec pmus = {0};
    AUTO_FREE char *first = must_strndup(typed.terms, strcspn(typed.terms, ",")),
                   *definition = NULL;
    pmu_match(list->pmu_root, pmu, &pmus);
    if (!pmus.count)
        vec_push(&pmus, must_strdup(pmu)); /* for pmu_configure() to refuse */
    else if (*first && !pmu_has_alias(list->pmu_root, pmus.items[0], first) &&
             !event_name_lookup(first, &(struct perf_event_attr){0}))
        TRY(find_definition(list, typed.terms, &definition));
    if (definition && *definition == '/' && pmus.count > 1)
        return error_usage("each kind of core has its own codes; name one, as in %s/%s/",
                           *vec_last(&pmus), typed.terms);
    return add_on_pmus(list, &pmus, typed, definition ? strchr(definition, '/') + 1 : typed.terms);
}

/* A PMU's named event, or a vendor's, may be written without the PMU. */
static struct error *add_without_pmu(struct event_list *list, const char *name,
                                     struct spelling typed)
{
    AUTO(string_vec_deinit) string_vec aliases = {0}, pmus = {0};
    AUTO_FREE char *suffix = must_asprintf("/%s/", name), *definition = NULL,
                   *terms = must_asprintf("%s%s%s", name, typed.terms ? "," : "",
                                          typed.terms ? typed.terms : "");
    bool has_terms = typed.terms;
    const struct spelling whole = {typed.text, terms, typed.modifiers};
    pmu_list_aliases(list->pmu_root, &aliases);
    VEC_EACH (alias, &aliases)
        if (text_ends_with(*alias, suffix))
            vec_push(&pmus, must_strndup(*alias, strcspn(*alias, "/")));
    if (pmus.count)
        return add_on_pmus(list, &pmus, whole, terms);
    TRY(find_definition(list, terms, &definition));
    if (!definition)
        return has_terms ? add_with_pmu(list, name, typed) : unknown_event(list, name);
    definition[strcspn(definition, "/")] = '\0';
    return add_with_pmu(list, *definition ? definition : "cpu", whole);
}

/* One event, or the several that a wildcard names: NAME[:TRACEPOINT][/TERMS/][:MODIFIERS]. */
static struct error *parse_event(struct event_list *list, const char *text)
{
    AUTO_FREE char *copy = must_strdup(text);
    if (probe_is_named(text)) {
        add_probe(list, text);
        return NULL;
    }
    if (text_starts_with(text, "mem:"))
        return parse_breakpoint(add_event(list, text), copy + strlen("mem:"));
    char *rest = copy, *after_name = strsep(&rest, "/");
    const char *name = strsep(&after_name, ":");
    const char *terms = rest ? strsep(&rest, "/") : NULL;
    if (terms && !rest)
        return error_usage("the terms lack their closing '/'; write pmu/term=value/");
    struct perf_event_attr generic = {0};
    bool is_generic = event_name_lookup(name, &generic);
    const char *tracepoint =
        !is_generic && after_name && !is_modifiers(after_name) ? strsep(&after_name, ":") : NULL;
    const char *modifiers = rest && *rest ? rest + (*rest == ':') : after_name ? after_name : "";

    size_t first = list->count;
    const struct spelling typed = {text, terms, modifiers};
    AUTO(string_vec_deinit) string_vec pmus = {0};
    if (terms)
        pmu_match(list->pmu_root, name, &pmus);
    if (tracepoint) {
        TRY(add_tracepoints(list, name, tracepoint, modifiers));
    } else if (is_generic && !pmus.count) {
        event_name_lookup(name, &add_event(list, text)->attr);
    } else {
        TRY(pmus.count ? add_with_pmu(list, name, typed) : add_without_pmu(list, name, typed));
        terms = NULL;
    }
    for (size_t i = first; i < list->count; i++) {
        TRY(pmu_apply_common_terms(terms ? terms : "", &list->items[i]));
        TRY(apply_modifiers(&list->items[i], modifiers));
    }
    return NULL;
}

static struct error *parse_items(struct event_list *list, const char *text, bool in_group);

/* `text` is what follows the opening brace. */
static struct error *parse_group(struct event_list *list, char *text)
{
    char *modifiers = text;
    const char *members = strsep(&modifiers, "}");
    if (!modifiers)
        return error_usage("a group lacks its closing '}'");
    modifiers += *modifiers == ':';
    size_t leader = list->count;
    TRY(parse_items(list, members, true));
    for (size_t i = leader; i < list->count; i++) {
        struct event *event = &list->items[i];
        event->leader = leader;
        TRY(apply_modifiers(event, modifiers));
        if (i > leader) /* the kernel takes these from the leader alone */
            event->attr.pinned = event->attr.exclusive = 0;
    }
    return NULL;
}

static struct error *parse_items(struct event_list *list, const char *text, bool in_group)
{
    for (;; text++) {
        size_t length = event_item_length(text);
        AUTO_FREE char *copy = must_strndup(text, length);
        char *item = text_trim(copy);
        if (!*item)
            return error_usage("an event name is empty; separate names with single commas");
        if (*item == '{' && in_group)
            return error_usage("a group cannot hold another group");
        TRY(*item == '{' ? parse_group(list, item + 1)
                         : error_context(parse_event(list, item), "'%s'", item));
        if (list->count > MAX_EVENTS)
            return error_usage("more than %d events; name fewer", MAX_EVENTS);
        text += length;
        if (!*text)
            return NULL;
    }
}

struct error *event_list_parse(struct event_list *list, const char *text)
{
    list->last_added = list->count;
    return parse_items(list, text, false);
}

struct error *event_list_filter(struct event_list *list, const char *filter)
{
    bool found = false;
    for (size_t i = list->last_added; i < list->count; i++) {
        struct event *event = &list->items[i];
        if (event->attr.type != PERF_TYPE_TRACEPOINT)
            continue;
        AUTO_FREE char *earlier = event->filter;
        event->filter =
            earlier ? must_asprintf("(%s) && (%s)", earlier, filter) : must_strdup(filter);
        found = true;
    }
    return found ? NULL : error_usage("a filter must follow an -e that names a tracepoint");
}

static struct error *parse_events(void *field, const char *value)
{
    return event_list_parse(field, value);
}

static struct error *parse_filter(void *field, const char *value)
{
    return event_list_filter(field, value);
}

static struct error *parse_event_file(void *field, const char *value)
{
    return vendor_add_file(field, value);
}

static struct error *parse_definition(void *field, const char *value)
{
    struct event_list *list = field;
    const char *meaning = strchr(value, '=');
    if (!meaning || !strchr(meaning, '/'))
        return error_usage("write a definition as NAME=PMU/TERMS");
    vec_push(&list->definitions, must_strdup(value));
    return NULL;
}

const struct option_spec event_option_specs[] = {
    {"event", 'e', OPTION_CALL, "EVENTS", "as 'dotperf list' names them, or uprobe:BINARY:FUNCTION",
     0, parse_events},
    {"filter", 0, OPTION_CALL, "EXPRESSION", "a kernel filter for the tracepoints of the last -e",
     0, parse_filter},
    {"event-file", 0, OPTION_CALL, "FILE", "a vendor's JSON list of events, for the -e after it", 0,
     parse_event_file},
    /* How dotperf hands a vendor's name to dotperf-record. */
    {"define-event", 0, OPTION_CALL, "NAME=PMU/TERMS", NULL, 0, parse_definition},
    {0},
};
