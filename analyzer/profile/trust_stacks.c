/* The warnings about stacks that were cut or broke off. Each cause has its own advice. */
#include "analyzer/profile/trust.h"

#include <inttypes.h>

enum { FEWEST_BROKEN = 20, MOST_LEAVES_JUDGED = 500, NOTABLE_SKIPPING_PERCENT = 20 };

static void add_remedy(const struct profile *profile, const struct session *session,
                       enum remedy remedy, struct buf *out)
{
    static const char *const texts[REMEDIES] = {
        [REMEDY_LARGER_DUMP] = "copy more of them, with --call-graph unwind,65528",
        [REMEDY_DUMP] = "the code has no frame pointers, so record with --call-graph unwind",
        [REMEDY_FRAME_POINTERS] =
            "the kernel copies at most 64 KiB of a stack, and none of it past a "
            "page that was never used, so build with -fno-omit-frame-pointer and record with -g"};
    if (remedy != REMEDY_LONGER_CHAIN) {
        buf_printf(out, "; %s", texts[remedy]);
        return;
    }
    if (session->recording.traits.lacks_cpu_streams &&
        session->recording.features.max_stack_frames < PERF_MAX_STACK_DEPTH) {
        buf_printf(out, "; perf kept only %" PRIu64 " frames, so record with a plain -g",
                   session->recording.features.max_stack_frames);
        return;
    }
    bool is_unwound = false;
    VEC_EACH (event, &profile->events)
        is_unwound |= attr_is_unwound(&event->attr);
    buf_printf(out, "; raise kernel.perf_event_max_stack above %" PRIu64 "%s",
               session->recording.features.max_stack_frames,
               is_unwound ? "" : ", or use --call-graph unwind");
}

static void judge_cuts(struct profile *profile, const struct session *session)
{
    const struct tally *tally = &profile->tally;
    struct portion cut = {0};
    for (enum remedy remedy = 0; remedy < REMEDIES; remedy++)
        portion_add(&cut, tally->cut[remedy]);
    if (!portion_is_notable(cut, tally->all))
        return;
    AUTO(buf_deinit) struct buf advice = {0};
    for (enum remedy remedy = 0; remedy < REMEDIES; remedy++)
        if (portion_percent(tally->cut[remedy], cut) >= 20)
            add_remedy(profile, session, remedy, &advice);
    warn(&profile->warnings, "stacks-truncated",
         "%.1f%% of stacks were cut short, and end in [truncated]%s",
         portion_percent(cut, tally->all), buf_string(&advice));
}

static char *why_not_unwound(const struct profile *profile, const struct session *session)
{
    if (!session->resolver_setup.architecture)
        return must_strdup("only x86-64 and aarch64 can be unwound");
    const struct object_tally *objects = profile->tally.objects.items;
    size_t worst = 0;
    for (size_t id = 0; id < profile->tally.objects.count; id++)
        worst = objects[id].breaking.weight > objects[worst].breaking.weight ? id : worst;
    const struct object *object = &profile->objects.items[worst];
    if (object_is_elf(object) && object_is_absent(profile->naming.outcomes.items[worst].status))
        return must_asprintf("most break off in %s, whose recorded build is not at hand",
                             object->name);
    return must_asprintf("most break off in %s; the code there has no frame pointers, and its CFI "
                         "is missing or wrong",
                         object->name);
}

static bool is_most(struct portion part, struct portion whole)
{
    return part.samples >= FEWEST_BROKEN && portion_percent(part, whole) > 50;
}

/* Whether the frame pointer is still the caller's there, so that a chain passes over the caller. */
static bool has_no_frame(const struct profile *profile, const struct session *session,
                         struct frame frame)
{
    const struct resolver_setup *setup = &session->resolver_setup;
    const struct unwind_rule *rule = NULL;
    if (!setup->architecture || !object_is_elf(&profile->objects.items[frame.object]))
        return false;
    setup->rules.find(setup->rules.book, frame, &rule);
    if (!rule || rule->is_outermost || rule->is_signal || rule->is_guess)
        return false;
    const struct architecture *x86_32 = architecture_for(setup->architecture, EM_386);
    bool is_32_bit = x86_32 && rule->return_register == x86_32->link;
    return !rule_restores(rule, (is_32_bit ? x86_32 : setup->architecture)->fp);
}

/* Only the hottest instructions are looked at, so that few files are opened. */
static void judge_leaves(struct profile *profile, const struct session *session)
{
    const struct tally *tally = &profile->tally;
    uint64_t all = tally->stacks.samples, skipping = 0;
    for (uint32_t id = 0; id < tally->chain_leaves.count; id++) {
        uint64_t samples = tally->chain_leaves.items[id];
        if (samples > all / MOST_LEAVES_JUDGED &&
            has_no_frame(profile, session, frame_of(&profile->frames, id)))
            skipping += samples;
    }
    if (skipping >= FEWEST_BROKEN && 100 * skipping >= NOTABLE_SKIPPING_PERCENT * all)
        warn(&profile->warnings, "callers-skipped",
             "at least %" PRIu64 "%% of stacks lack the caller of the sampled function, which has "
             "no frame of its own; record with --call-graph unwind",
             100 * skipping / all);
}

/* The processor saves a precise sample's registers, and the kernel copies the stack only later. */
static void judge_precision(struct profile *profile)
{
    for (size_t i = 0; profile->tally.stacks.samples && i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        const struct perf_event_attr *attr = &event->attr;
        if (!event_is_hardware(event) || !attr->precise_ip ||
            !profile->tally.events.items[i].samples ||
            !(attr->sample_type & PERF_SAMPLE_STACK_USER))
            continue;
        warn(&profile->warnings, "stacks-skewed",
             "%s is precise, so its registers are older than its stack dumps, and some stacks "
             "break off or have wrong callers; name the event without :p or :P, as in '-e cycles'",
             event->name);
        return;
    }
}

/* A file that is absent throughout has a warning of its own. */
static void judge_rules(struct profile *profile, const struct session *session)
{
    const struct naming *naming = &profile->naming;
    for (uint32_t id = 0; session->rules && profile->totals.dumps && id < naming->outcomes.count;
         id++) {
        if (naming->outcomes.items[id].status == STATUS_FOUND &&
            rule_book_lacked(session->rules, id)) {
            warn(
                &profile->warnings, "stacks-incomplete",
                "%s could not be read when stacks were unwound, so they may lack frames; try again",
                profile->objects.items[id].path);
            return;
        }
    }
}

void judge_stacks(struct profile *profile, const struct session *session)
{
    const struct tally *tally = &profile->tally;
    struct warnings *warnings = &profile->warnings;
    judge_cuts(profile, session);
    judge_precision(profile);
    judge_rules(profile, session);
    if (is_most(tally->broken_chains, tally->stacks))
        warn(warnings, "stacks-broken",
             "%.1f%% of stacks break off early, as in code built without frame pointers; record "
             "with --call-graph unwind",
             portion_percent(tally->broken_chains, tally->stacks));
    else
        judge_leaves(profile, session);
    if (!is_most(tally->broken_unwound, tally->stacks))
        return;
    AUTO_FREE char *reason = why_not_unwound(profile, session);
    warn(warnings, "stacks-broken",
         "%.1f%% of stacks could not be unwound to their top, and end in [unknown]; %s",
         portion_percent(tally->broken_unwound, tally->stacks), reason);
}
