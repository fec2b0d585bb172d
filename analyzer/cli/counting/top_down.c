#include "analyzer/cli/counting/top_down.h"

#include <math.h>

#include "common/file.h"
#include "recorder/events/pmu.h"

enum { RETIRING, BAD_SPECULATION, FRONTEND, BACKEND, SHARES, TOTAL = SHARES };

static const char *const pmus[] = {"cpu", "cpu_core", "cpu_atom"};
static const char *const share_names[SHARES] = {"retiring", "bad speculation", "frontend bound",
                                                "backend bound"};
/* Since Ice Lake, a core counts the slots of each share. */
static const char *const direct[SHARES] = {"topdown-retiring", "topdown-bad-spec",
                                           "topdown-fe-bound", "topdown-be-bound"};
/* Before, the shares follow from these. Each is at the index of the share that its row shows. */
static const char *const indirect[SHARES + 1] = {
    "topdown-slots-retired", "topdown-recovery-bubbles", "topdown-fetch-bubbles",
    "topdown-slots-issued", "topdown-total-slots"};

static char *read_alias(const char *pmu, const char *alias)
{
    return file_text("/sys/bus/event_source/devices/%s/events/%s", pmu, alias);
}

static bool offers(const char *pmu, const char *const *aliases, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!pmu_has_alias(NULL, pmu, aliases[i]))
            return false;
    return true;
}

static bool offers_slots(const char *pmu)
{
    return pmu_has_alias(NULL, pmu, "slots") && offers(pmu, direct, SHARES);
}

static struct error *add_aliases(struct event_list *list, const char *pmu,
                                 const char *const *aliases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *text = must_asprintf("%s/%s/", pmu, aliases[i]);
        TRY(event_list_parse(list, text));
        if (!strcmp(pmu, "cpu")) { /* there is no other kind of core to tell it from */
            free(vec_last(list)->name);
            vec_last(list)->name = must_strdup(aliases[i]);
        }
    }
    return NULL;
}

/* The kernel gives the shares only to a group that `slots` leads. */
static struct error *add_slots_group(struct event_list *list, const char *pmu)
{
    size_t leader = list->count;
    TRY(add_aliases(list, pmu, (const char *const[]){"slots"}, 1));
    TRY(add_aliases(list, pmu, direct, SHARES));
    for (size_t i = leader; i < list->count; i++)
        list->items[i].leader = leader;
    return NULL;
}

struct error *top_down_add_free(struct event_list *list)
{
    for (size_t i = 0; i < ARRAY_SIZE(pmus); i++)
        if (offers_slots(pmus[i]))
            TRY(add_slots_group(list, pmus[i]));
    return NULL;
}

struct error *top_down_add(struct event_list *list, bool sums_cores)
{
    size_t first = list->count;
    for (size_t i = 0; i < ARRAY_SIZE(pmus); i++) {
        if (offers_slots(pmus[i])) {
            TRY(add_slots_group(list, pmus[i]));
        } else if (offers(pmus[i], direct, SHARES)) {
            TRY(add_aliases(list, pmus[i], direct, SHARES));
        } else if (offers(pmus[i], indirect, ARRAY_SIZE(indirect))) {
            AUTO_FREE char *total = read_alias(pmus[i], indirect[TOTAL]);
            if (!sums_cores && total && strstr(total, "any=1"))
                return error_usage(
                    "this processor counts slots for both threads of a core together; "
                    "give --topdown with -a, or with -a --per-core");
            TRY(add_aliases(list, pmus[i], indirect, ARRAY_SIZE(indirect)));
        }
    }
    if (list->count > first)
        return NULL;
    return error_advise(
        error_as(ERROR_UNSUPPORTED, error_new("this machine has no top-down events")),
        "they need an Intel processor whose counters the kernel can use; without "
        "--topdown, stat counts what there is");
}

/*
 * Fills `values` with the counts of `aliases` on the PMU of `event`, for the same privileges.
 * Returns the index of `event` among them, or `count` if it is none of them or one is missing.
 */
static size_t gather(const struct results *results, size_t group, size_t event,
                     const char *const *aliases, size_t count, double *values)
{
    const struct event *events = results->events->items;
    const struct perf_event_attr *like = &events[event].attr;
    size_t own = 0;
    while (own < count && !strstr(events[event].name, aliases[own]))
        own++;
    for (size_t n = 0; own < count && n < count; n++) {
        size_t i = 0;
        while (i < results->events->count &&
               !(strstr(events[i].name, aliases[n]) && events[i].attr.type == like->type &&
                 events[i].attr.exclude_user == like->exclude_user &&
                 events[i].attr.exclude_kernel == like->exclude_kernel &&
                 result_of(results, group, i)->running_ns.mean > 0))
            i++;
        if (i == results->events->count)
            return count;
        values[n] = results_value(results, group, i);
    }
    return own;
}

struct rate top_down_share(const struct results *results, size_t group, size_t event)
{
    double slots[SHARES + 1] = {0};
    size_t share = gather(results, group, event, direct, SHARES, slots);
    if (share < SHARES) {
        slots[TOTAL] = slots[RETIRING] + slots[BAD_SPECULATION] + slots[FRONTEND] + slots[BACKEND];
    } else {
        share = gather(results, group, event, indirect, ARRAY_SIZE(indirect), slots);
        double issued = slots[BACKEND], recovering = slots[BAD_SPECULATION];
        slots[BAD_SPECULATION] = issued - slots[RETIRING] + recovering;
        slots[BACKEND] = slots[TOTAL] - issued - recovering - slots[FRONTEND];
    }
    if (share >= SHARES || slots[TOTAL] <= 0)
        return (struct rate){0};
    /* Counts that were scaled apart can put a difference just out of range. */
    return (struct rate){100 * fmin(fmax(slots[share] / slots[TOTAL], 0), 1), share_names[share],
                         true};
}
