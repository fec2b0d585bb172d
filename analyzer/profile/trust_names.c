/* The warnings about code that has no names or lines. Each cause has its own advice. */
#include "analyzer/profile/trust.h"

#include "analyzer/symbols/folding.h"
#include "common/sort.h"
#include "common/text.h"

enum { MAX_LISTED = 4, NOTABLE_PERCENT_WITHOUT_LINES = 10, NOTABLE_PERCENT_IN_PYTHON = 25 };

enum cause {
    CAUSE_EXPLAINED, /* by a warning from elsewhere */
    /* The symbols are not at hand, so callers lack names too. Each of these is one warning. */
    CAUSE_MISMATCH,
    CAUSE_MISSING,
    CAUSE_FORBIDDEN,
    CAUSE_KALLSYMS,
    /* There are no symbols for that code. */
    CAUSE_STRIPPED,
    CAUSE_GENERATED,
    CAUSE_NOT_ELF,
    CAUSE_UNMAPPED,
    CAUSE_BEYOND_HELP,
    CAUSES
};

static const char *const advice_by_cause[CAUSES] = {
    [CAUSE_STRIPPED] = ("for stripped files, install their debug symbols, set DEBUGINFOD_URLS, or "
                        "give them with --debug-dir"),
    [CAUSE_GENERATED] = "have the program that generates the code write a perf map or a jitdump",
    [CAUSE_NOT_ELF] = "a file that is not ELF has no symbols that dotperf can read",
    [CAUSE_UNMAPPED] = "no recorded map holds the addresses in [unknown]",
};

static void add_remedy(struct buf *text, enum runtime runtime)
{
    const struct runtime_facts *facts = &runtime_facts[runtime];
    const char *quote = facts->takes_options ? "'" : "";
    buf_printf(text, "record with --runtimes%s, or start it with %s=%s%s%s",
               runtime == RUNTIME_JVM ? ", which also asks one that is running" : " -- COMMAND",
               facts->variable, quote, facts->value, quote);
}

/* Returns whether any runtime is known to be the cause. Python generates no code unless asked. */
static bool advise_on_runtimes(struct buf *text, const struct jit *jit)
{
    size_t size = text->size;
    for (enum runtime runtime = 0; runtime < RUNTIMES; runtime++) {
        if (runtime == RUNTIME_PYTHON || !runtimes_have(jit->unlogged_runtimes, runtime))
            continue;
        buf_printf(text,
                   "; %s did not name the code that it generated: ", runtime_facts[runtime].name);
        add_remedy(text, runtime);
    }
    return text->size > size;
}

static bool has_unused_log(const struct jit *jit)
{
    VEC_EACH (code, &jit->codes)
        if ((*code)->complaint && !(*code)->has_log)
            return true;
    return false;
}

static enum cause cause_of(const struct profile *profile, const struct session *session, size_t id)
{
    const struct object *object = &profile->objects.items[id];
    bool is_kernel = object_is_in_kallsyms(object);
    enum object_status status =
        profile->naming.outcomes.items[is_kernel ? OBJECT_KERNEL : id].status;
    if (is_kernel)
        return status != STATUS_MISSING            ? CAUSE_BEYOND_HELP
               : session->locator.kernel.oversized ? CAUSE_EXPLAINED
                                                   : CAUSE_KALLSYMS;
    if (status == STATUS_MISMATCH)
        return CAUSE_MISMATCH;
    if (status != STATUS_FOUND && (object->may_hold_jit || id == OBJECT_ANONYMOUS))
        return has_unused_log(&session->jit) ? CAUSE_BEYOND_HELP : CAUSE_GENERATED;
    if (object->key.kind != OBJECT_FILE)
        return id == OBJECT_UNKNOWN ? CAUSE_UNMAPPED : CAUSE_BEYOND_HELP;
    return status == STATUS_MISSING     ? CAUSE_MISSING
           : status == STATUS_FORBIDDEN ? CAUSE_FORBIDDEN
           : status == STATUS_NOT_ELF   ? CAUSE_NOT_ELF
                                        : CAUSE_STRIPPED;
}

/* Objects, to be named with their shares. */
struct listing {
    keyed_vec objects; /* the complement of the share in millionths of a percent, and the object */
    struct portion total;
    struct buf text;
};

static void listing_deinit(struct listing *listing)
{
    vec_deinit(&listing->objects);
    buf_deinit(&listing->text);
}

static void listing_add(struct listing *listing, const struct profile *profile, size_t object,
                        struct portion portion)
{
    double percent = portion_percent(portion, profile->tally.all);
    vec_push(&listing->objects, (struct keyed){~(uint64_t)(percent * 1e6 + 0.5), object});
    portion_add(&listing->total, portion);
}

/* "PATH (12.3%), ...", the largest first. */
static const char *listing_text(struct listing *listing, const struct profile *profile,
                                bool by_path)
{
    const keyed_vec *objects = &listing->objects;
    vec_sort_by_key(objects);
    for (size_t i = 0; i < min_u64(objects->count, MAX_LISTED); i++) {
        const struct object *object = &profile->objects.items[objects->items[i].value];
        buf_printf(&listing->text, "%s%s (%.1f%%)", i ? ", " : "",
                   by_path ? object->path : object->name, (double)~objects->items[i].key / 1e6);
    }
    if (objects->count > MAX_LISTED)
        buf_printf(&listing->text, " and %zu more", objects->count - MAX_LISTED);
    return buf_string(&listing->text);
}

static bool has_kernel_event(const struct profile *profile)
{
    for (size_t i = 0; i < profile->events.count; i++)
        if (profile->tally.events.items[i].samples && !profile->events.items[i].attr.exclude_kernel)
            return true;
    return false;
}

static void judge_absent(struct profile *profile, const struct session *session, enum cause cause)
{
    struct warnings *warnings = &profile->warnings;
    AUTO(listing_deinit) struct listing listing = {0};
    size_t with_id = 0;
    for (size_t id = 0; id < profile->tally.objects.count; id++) {
        struct portion reached = profile->tally.objects.items[id].reached;
        if (!reached.samples || cause_of(profile, session, id) != cause)
            continue;
        listing_add(&listing, profile, id, reached);
        with_id += profile->objects.items[id].key.identity.build_id.size > 0;
    }
    /* A counter of user code may interrupt just inside the kernel. No name there would help. */
    bool is_skid = cause == CAUSE_KALLSYMS && !has_kernel_event(profile);
    if (!listing.objects.count || is_skid)
        return;
    const char *list = listing_text(&listing, profile, true);
    AUTO_FREE char *advice =
        locate_advice(&session->locator, with_id > 0, with_id < listing.objects.count);
    if (cause == CAUSE_MISMATCH)
        warn(warnings, "object-mismatch",
             "not the same as when recorded, so not used for names or unwinding: %s; %s; or record "
             "again, and keep what you may need later with 'dotperf archive'",
             list, advice);
    else if (cause == CAUSE_MISSING)
        warn(warnings, "object-missing", "missing or unreadable here, so without names: %s; %s%s",
             list, advice,
             session->recording.is_archive ||
                     features_are_of_this_host(&session->recording.features)
                 ? ""
                 : "; or run 'dotperf archive' where it was recorded, and read the archive");
    else if (cause == CAUSE_FORBIDDEN)
        warn(warnings, "object-missing",
             "this user may not read %s, so there are no names; run as one who may", list);
    else
        warn(
            warnings, "kallsyms-missing",
            "kernel code (%.1f%% of samples) has no names, as its kallsyms is not at hand; record "
            "as root "
            "with kernel.kptr_restrict below 2, or give that boot's /proc/kallsyms with --kallsyms",
            portion_percent(listing.total, profile->tally.all));
}

/* Only the sampled instruction counts: nearly every stack passes through a stripped C library. */
static void judge_unnamed(struct profile *profile, const struct session *session)
{
    const struct tally *tally = &profile->tally;
    AUTO(listing_deinit) struct listing listing = {0};
    struct portion by_cause[CAUSES] = {0};
    for (size_t id = 0; id < tally->objects.count; id++) {
        struct portion unnamed = tally->objects.items[id].unnamed;
        enum cause cause = cause_of(profile, session, id);
        if (!unnamed.samples || cause < CAUSE_STRIPPED)
            continue;
        listing_add(&listing, profile, id, unnamed);
        portion_add(&by_cause[cause], unnamed);
    }
    if (!portion_is_notable(listing.total, tally->all))
        return;
    listing_text(&listing, profile, false);
    for (enum cause cause = CAUSE_STRIPPED; cause < CAUSE_BEYOND_HELP; cause++) {
        if (cause == CAUSE_GENERATED &&
            (by_cause[cause].samples || by_cause[CAUSE_NOT_ELF].samples) &&
            advise_on_runtimes(&listing.text, &session->jit))
            continue;
        if (by_cause[cause].samples && portion_percent(by_cause[cause], listing.total) >= 20)
            buf_printf(&listing.text, "; %s", advice_by_cause[cause]);
    }
    warn(&profile->warnings, "unresolved", "%.1f%% of samples are in code without a symbol: %s",
         portion_percent(listing.total, tally->all), buf_string(&listing.text));
}

/* Python maps memory for code when it is asked for names. */
static bool has_python_with_trampolines(const struct machine *machine)
{
    VEC_EACH (task, &machine->tasks)
        VEC_EACH (image, &task->images)
            if (image->group->has_anonymous_code &&
                runtimes_have(image->group->lineage.runtimes, RUNTIME_PYTHON))
                return true;
    return false;
}

/* Without its log, Python shows only its interpreter's functions, which all have names. */
static void judge_python(struct profile *profile, const struct session *session)
{
    const struct tally *tally = &profile->tally;
    const struct object *busiest = NULL;
    uint64_t most = tally->all.samples * NOTABLE_PERCENT_IN_PYTHON / 100;
    for (size_t id = 0; id < tally->objects.count; id++) {
        const struct object *object = &profile->objects.items[id];
        if (runtimes_have(object->runtimes, RUNTIME_PYTHON) &&
            tally->objects.items[id].samples > most) {
            busiest = object;
            most = tally->objects.items[id].samples;
        }
    }
    if (!busiest ||
        (!file_is_old_python(busiest->path) && has_python_with_trampolines(&session->machine)))
        return;
    AUTO(buf_deinit) struct buf text = {0};
    if (file_is_old_python(busiest->path))
        buf_add_string(&text, "Python before 3.12 has no names for them; use 3.12 or later, and "
                              "record with --runtimes");
    else
        add_remedy(&text, RUNTIME_PYTHON);
    warn(&profile->warnings, "python-unnamed",
         "%s shows the functions of the interpreter, and not those written in Python; %s",
         busiest->name, buf_string(&text));
}

static void judge_lines(struct profile *profile, const struct session *session)
{
    const struct tally *tally = &profile->tally;
    AUTO(listing_deinit) struct listing listing = {0};
    struct portion in_files = {0}, explained = {0};
    for (size_t id = 0; id < tally->objects.count; id++) {
        struct portion portion = tally->objects.items[id].without_line;
        const struct object_outcome *outcome = &profile->naming.outcomes.items[id];
        if (portion.samples)
            listing_add(&listing, profile, id, portion);
        if (profile->objects.items[id].key.kind == OBJECT_FILE)
            portion_add(outcome->status == STATUS_FOUND && !outcome->problem ? &in_files
                                                                             : &explained,
                        portion);
    }
    if (portion_percent(listing.total, tally->all) < (double)NOTABLE_PERCENT_WITHOUT_LINES)
        return;
    const char *advice = "compile with -g and do not strip, install the debug packages, or give "
                         "debug files with --debug-dir";
    if (portion_percent(in_files, listing.total) < 50)
        advice = portion_percent(explained, listing.total) >= 25
                     ? "the other warnings say why"
                     : "the kernel and generated code have none, so go by symbol for those";
    else if (session->recording.is_archive &&
             session->recording.manifest.objects == OBJECTS_SYMBOLS)
        advice = "pack the archive with --objects=full, or give debug files with --debug-dir";
    warn(&profile->warnings, "lines-missing", "%.1f%% of samples have no source line: %s; %s",
         portion_percent(listing.total, tally->all), listing_text(&listing, profile, false),
         advice);
}

struct folded_function {
    const char *name, *others;
    struct portion reached;
    uint64_t last_stack;
    bool
        is_standard; /* every Rust program starts through such a one, so only its own time counts */
};

typedef VEC(struct folded_function) folded_vec;

/* Gives each frame one more than the number of its folded function, or 0. */
static void list_folded(const struct naming *naming, folded_vec *functions, uint32_t *numbers)
{
    AUTO(map64_deinit) struct map64 seen = {0};
    VEC_EACH (frame, &naming->folded) {
        const struct function *function = function_of_frame(naming, (uint32_t)frame->key);
        const char *name = name_of_function(naming, function);
        numbers[frame->key] = 1 + map64_number(&seen, frame->value << 32 | function->name);
        if (numbers[frame->key] > functions->count)
            vec_push(functions, (struct folded_function){
                                    .name = name,
                                    .others = intern_text(&naming->strings, (uint32_t)frame->value),
                                    .is_standard = text_starts_with(name, "std::") ||
                                                   text_starts_with(name, "core::")});
    }
}

static struct portion count_folded(const struct profile *profile, folded_vec *functions,
                                   const uint32_t *numbers)
{
    struct portion total = {0};
    uint64_t stack = 0;
    VEC_EACH (part, &profile->parts) {
        for (uint32_t id = 0; id < intern_count(&part->table); id++) {
            const uint32_t *frames = intern_key(&part->table, id) + STACK_LEAF;
            uint64_t samples = part->weights.items[id].samples;
            struct portion portion = {samples, (double)samples};
            bool is_folded = false;
            stack++;
            if (!profile->passes_function[profile->naming.frames[frames[0]].function])
                continue;
            for (size_t i = 0; i < intern_length(&part->table, id) - STACK_LEAF; i++) {
                struct folded_function *function =
                    numbers[frames[i]] ? &functions->items[numbers[frames[i]] - 1] : NULL;
                if (!function || function->last_stack == stack || (i && function->is_standard))
                    continue;
                function->last_stack = stack;
                portion_add(&function->reached, portion);
                is_folded = true;
            }
            if (is_folded)
                portion_add(&total, portion);
        }
    }
    return total;
}

static int compare_folded(const void *a, const void *b)
{
    const struct folded_function *left = a, *right = b;
    int order = compare_u64(right->reached.samples, left->reached.samples);
    order = order ? order : strcmp(left->name, right->name);
    return order ? order : strcmp(left->others, right->others);
}

static void judge_folded(struct profile *profile)
{
    if (!profile->naming.folded.count)
        return;
    folded_vec functions = {0};
    AUTO_FREE uint32_t *numbers = must_calloc(frames_count(&profile->frames), sizeof(*numbers));
    list_folded(&profile->naming, &functions, numbers);
    struct portion total = count_folded(profile, &functions, numbers),
                   all = {profile->tally.all.samples, (double)profile->tally.all.samples};
    vec_sort(&functions, compare_folded);
    AUTO(buf_deinit) struct buf list = {0};
    for (size_t i = 0; i < min_u64(functions.count, MAX_LISTED); i++)
        if (functions.items[i].reached.samples)
            buf_printf(&list, "%s (%.1f%%) may be %s; ", functions.items[i].name,
                       portion_percent(functions.items[i].reached, all), functions.items[i].others);
    vec_deinit(&functions);
    if (portion_is_notable(total, all))
        warn(&profile->warnings, "code-folded",
             "%.1f%% of samples are in or under identical functions that were folded into one: "
             "%s" UNFOLDING_ADVICE,
             portion_percent(total, all), buf_string(&list));
}

void judge_names(struct profile *profile, const struct session *session)
{
    for (enum cause cause = CAUSE_MISMATCH; cause < CAUSE_STRIPPED; cause++)
        judge_absent(profile, session, cause);
    judge_unnamed(profile, session);
    judge_folded(profile);
    judge_python(profile, session);
    naming_warn(&profile->naming, &profile->objects, &session->locator, &profile->warnings);
    if (profile->details & DETAIL_LINES)
        judge_lines(profile, session);
}
