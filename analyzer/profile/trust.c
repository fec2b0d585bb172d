/* Decides what a reader must be told before believing a result. A clean recording gets nothing. */
#include "analyzer/profile/analysis.h"

#include "common/sort.h"

#include <inttypes.h>

enum { MAX_LISTED = 4, NOTABLE_PERCENT_WITHOUT_LINES = 10 };

/* A stray sample or two is not worth a warning, unless there are hardly any others. */
static bool is_notable(uint64_t part, uint64_t whole)
{
    return part && percent_of(part, whole) >= (part < 5 ? 25 : 1);
}

static void judge_loss(struct analysis *analysis)
{
    struct recording *recording = &analysis->recording;
    const struct scan_totals *totals = &analysis->profile.totals;
    struct loss *loss = &analysis->loss;
    AUTO(idset_deinit) struct idset cpus = {0};
    VEC_EACH (cpu, &recording->summary.cpus) {
        loss->samples += cpu->lost;
        loss->switches += cpu->lost_switches;
        loss->skipped += cpu->skipped;
        if (cpu->lost)
            idset_add(&cpus, cpu->cpu);
    }
    loss->is_exact = recording->summary.lost_is_exact && !recording->summary.error;
    if (recording->is_perf_data &&
        (recording->events.items[0].attr.read_format & READ_FORMAT_LOST)) {
        /* perf ends by writing the kernel's counters, which include what the rings reported. */
        loss->samples = max_u64(totals->lost_in_records, totals->lost_by_event);
        loss->is_exact = recording->is_complete && totals->lost_by_event >= totals->lost_in_records;
    } else if (!recording->summary.lost_is_exact) {
        loss->samples = max_u64(loss->samples, totals->lost_in_records + totals->lost_by_event);
    }
    AUTO(buf_deinit) struct buf where = {0};
    buf_add_string(&where, cpus.count ? " on CPU " : "");
    idset_format(&cpus, &where);
    if (recording->is_perf_data && totals->lost_in_records)
        buf_add_string(&where, ", perhaps with records that names depend on");
    if (loss->samples)
        warn(&recording->warnings, "samples-lost",
             "%s%" PRIu64
             " samples (%.1f%%) were lost%s, because a ring was full; record with a larger -m, "
             "or sample less often (-F, -c)",
             loss->is_exact ? "" : "at least ", loss->samples,
             percent_of(loss->samples, loss->samples + totals->samples), buf_string(&where));
    if (is_notable(loss->skipped, loss->skipped + totals->samples))
        warn(&recording->warnings, "samples-skipped",
             "the kernel skipped %" PRIu64 " samples (%.1f%%) although the rings had room, as it "
             "may when a timer is late; sample less often (-F, -c)",
             loss->skipped, percent_of(loss->skipped, loss->skipped + totals->samples));
    if (loss->switches)
        warn(&recording->warnings, "switches-lost",
             "%" PRIu64 " context switches were lost; record with a larger -m", loss->switches);
    if (totals->undecodable)
        recording_damaged(recording, "samples-undecodable",
                          "%" PRIu64
                          " samples are malformed or belong to no known event, and were skipped; "
                          "copy the recording again if you can",
                          totals->undecodable);
    if (analysis->profile.throttled_ns)
        warn(&recording->warnings, "throttled",
             "the kernel throttled sampling for %.1f ms of CPU time, which has no samples; sample "
             "less often (-F, -c)",
             (double)analysis->profile.throttled_ns / (double)NS_PER_MS);
    if (recording->features.unattached_threads)
        warn(&recording->warnings, "threads-missed",
             "up to %" PRIu64
             " threads that started while the recorder attached may have no samples; "
             "to be sure of all, record with -a and report with --pid",
             recording->features.unattached_threads);
}

/* Each CPU is in one warning, by what became of its last arrival. */
static void judge_hotplug(struct recording *recording)
{
    AUTO(idset_deinit) struct idset seen = {0}, arrived = {0}, changed = {0}, uncovered = {0};
    for (size_t i = recording->cpu_changes.count; i--;) {
        const struct cpu_change *change = &recording->cpu_changes.items[i];
        int32_t cpu = change->place.cpu;
        idset_add(&seen, cpu);
        if (change->is_online && !change->is_covered && !idset_has(&arrived, cpu))
            idset_add(&uncovered, cpu);
        if (change->is_online)
            idset_add(&arrived, cpu);
    }
    VEC_EACH (cpu, &seen)
        if (!idset_has(&uncovered, *cpu))
            idset_add(&changed, *cpu);
    AUTO(buf_deinit) struct buf changed_list = {0}, uncovered_list = {0};
    idset_format(&changed, &changed_list);
    idset_format(&uncovered, &uncovered_list);
    if (changed.count)
        warn(&recording->warnings, "cpu-hotplug",
             "CPU %s was offline for part of the recording; its first moments back may lack "
             "samples and maps",
             buf_string(&changed_list));
    const char *target = recording->features.target;
    if (uncovered.count)
        warn(&recording->warnings, "cpu-not-recorded",
             "CPU %s came online, and what then ran there was not recorded; record again%s",
             buf_string(&uncovered_list), target && !strcmp(target, "cpus") ? "" : ", or with -a");
}

static void judge_coverage(struct recording *recording)
{
    judge_hotplug(recording);
    if (recording->summary.reached_max_size)
        warn(&recording->warnings, "max-size",
             "the capture stopped at --max-size, with %" PRIu64
             " records of its last moments unwritten; raise it, add -z, or sample less often",
             recording->summary.unwritten);
}

static void judge_sideband(struct analysis *analysis)
{
    const struct tally *tally = &analysis->tally;
    AUTO(buf_deinit) struct buf effect = {0};
    if (tally->uncertain)
        buf_printf(&effect,
                   "; %" PRIu64 " samples (%.1f%%) may depend on them, and are shown as [name?]",
                   tally->uncertain, percent_of(tally->uncertain, tally->samples));
    if (analysis->loss.sideband)
        warn(&analysis->recording.warnings, "sideband-lost",
             "%" PRIu64
             " sideband records of maps and tasks were lost%s; record again, with less load, "
             "without -d, or to a faster disk",
             analysis->loss.sideband, buf_string(&effect));
    else if (tally->uncertain)
        warn(&analysis->recording.warnings, "sideband-incomplete",
             "sideband records of maps and tasks may be missing%s", buf_string(&effect));
}

/* Appends "PATH (12.3%), ..." for (samples, object) pairs, the largest first. */
static void list_objects(const struct analysis *analysis, keyed_vec *objects, bool by_path,
                         struct buf *out)
{
    VEC_EACH (entry, objects)
        entry->key = ~entry->key;
    vec_sort_by_key(objects);
    for (size_t i = 0; i < min_u64(objects->count, MAX_LISTED); i++) {
        const struct object *object = &analysis->machine.objects.items[objects->items[i].value];
        buf_printf(out, "%s%s (%.1f%%)", i ? ", " : "", by_path ? object->path : object->name,
                   percent_of(~objects->items[i].key, analysis->tally.samples));
    }
    if (objects->count > MAX_LISTED)
        buf_printf(out, " and %zu more", objects->count - MAX_LISTED);
}

/* Why samples in an object have no name. Each is one warning. */
enum cause { CAUSE_MISMATCH, CAUSE_MISSING, CAUSE_KALLSYMS, CAUSE_OTHER };

static enum cause cause_of(const struct analysis *analysis, size_t id)
{
    const struct object *object = &analysis->machine.objects.items[id];
    if (object_is_in_kallsyms(object))
        return analysis->naming.outcomes.items[OBJECT_KERNEL].status == STATUS_MISSING
                   ? CAUSE_KALLSYMS
                   : CAUSE_OTHER;
    enum object_status status = analysis->naming.outcomes.items[id].status;
    if (status == STATUS_MISMATCH)
        return CAUSE_MISMATCH;
    return status == STATUS_MISSING && object->key.kind == OBJECT_FILE && !object->may_hold_jit
               ? CAUSE_MISSING
               : CAUSE_OTHER;
}

static const char *advice_for(const struct analysis *analysis, const keyed_vec *objects)
{
    size_t with_id = 0;
    VEC_EACH (entry, objects)
        with_id += analysis->machine.objects.items[entry->value].key.identity.build_id.size > 0;
    return locate_advice(with_id > 0, with_id < objects->count);
}

static void judge_names(struct analysis *analysis, enum cause cause, const bool *has_code)
{
    struct warnings *warnings = &analysis->recording.warnings;
    AUTO(keyed_vec_deinit) keyed_vec objects = {0};
    uint64_t samples = 0;
    for (size_t id = 0; id < analysis->tally.objects.count; id++) {
        uint64_t unnamed = analysis->tally.objects.items[id].unnamed;
        if (cause_of(analysis, id) == cause &&
            (cause == CAUSE_OTHER ? unnamed > 0 : has_code[id])) {
            vec_push(&objects, (struct keyed){unnamed, id});
            samples += unnamed;
        }
    }
    if (!objects.count)
        return;
    AUTO(buf_deinit) struct buf list = {0};
    list_objects(analysis, &objects, cause != CAUSE_OTHER, &list);
    double share = percent_of(samples, analysis->tally.samples);
    if (cause == CAUSE_MISMATCH)
        warn(warnings, "object-mismatch",
             "not the same as when recorded, so not used for names: %s; %s, or record again",
             buf_string(&list), advice_for(analysis, &objects));
    else if (cause == CAUSE_MISSING)
        warn(warnings, "object-missing", "missing or unreadable here, so without names: %s; %s",
             buf_string(&list), advice_for(analysis, &objects));
    else if (cause == CAUSE_KALLSYMS)
        warn(
            warnings, "kallsyms-missing",
            "kernel code (%.1f%% of samples) has no names, as its kallsyms is not at hand; "
            "record as root "
            "with kernel.kptr_restrict below 2, or give that boot's /proc/kallsyms with --kallsyms",
            share);
    else if (is_notable(samples, analysis->tally.samples))
        warn(warnings, "unresolved", "%.1f%% of samples are in code without a symbol: %s; %s",
             share, buf_string(&list),
             objects.items[0].value == OBJECT_ANONYMOUS
                 ? "have the JIT write a perf map, as node does with --perf-basic-prof"
                 : "for stripped files, install their debug symbols or give them with --debug-dir");
}

static void judge_debug_information(struct analysis *analysis)
{
    struct warnings *warnings = &analysis->recording.warnings;
    size_t count = 0;
    for (size_t id = 0; id < analysis->naming.outcomes.count; id++) {
        const char *problem = analysis->naming.outcomes.items[id].problem;
        if (problem && count++ < MAX_LISTED)
            warn(warnings, "debug-info-unreadable", "%s has no inlined frames or lines: %s",
                 analysis->machine.objects.items[id].name, problem);
    }
    if (analysis->locator.debuginfod.problem)
        warn(warnings, "debuginfod-failed", "DEBUGINFOD_URLS is set, but %s",
             analysis->locator.debuginfod.problem);
}

static bool has_line(const struct naming *naming, const struct frame_name *frame)
{
    uint32_t innermost =
        frame->inlined_count ? naming->inlined.items[frame->first_inlined] : frame->function;
    return strcmp(intern_text(&naming->strings, naming->functions.items[innermost].line),
                  "[unknown]") != 0;
}

void judge_lines(struct analysis *analysis)
{
    const struct naming *naming = &analysis->naming;
    AUTO_FREE uint64_t *by_object = must_calloc(analysis->machine.objects.count, sizeof(uint64_t));
    VEC_EACH (part, &analysis->profile.parts) {
        for (uint32_t id = 0; id < intern_count(&part->runs); id++) {
            const uint32_t *run = intern_key(&part->runs, id);
            const struct frame_name *leaf = &naming->frames[run[STACK_LEAF]];
            if (analysis->passes_function[leaf->function] && !has_line(naming, leaf))
                by_object[naming->functions.items[leaf->function].object] +=
                    part->weights.items[id].samples;
        }
    }
    AUTO(keyed_vec_deinit) keyed_vec objects = {0};
    uint64_t samples = 0, in_files = 0;
    for (size_t id = 0; id < analysis->machine.objects.count; id++) {
        if (by_object[id])
            vec_push(&objects, (struct keyed){by_object[id], id});
        samples += by_object[id];
        in_files += analysis->machine.objects.items[id].key.kind == OBJECT_FILE ? by_object[id] : 0;
    }
    if (!samples || samples * 100 < analysis->tally.samples * NOTABLE_PERCENT_WITHOUT_LINES)
        return;
    AUTO(buf_deinit) struct buf list = {0};
    list_objects(analysis, &objects, false, &list);
    bool is_reduced =
        analysis->recording.is_archive && analysis->recording.manifest.objects == OBJECTS_SYMBOLS;
    warn(&analysis->recording.warnings, "lines-missing",
         "%.1f%% of samples have no source line: %s; %s",
         percent_of(samples, analysis->tally.samples), buf_string(&list),
         in_files * 2 < samples
             ? "the kernel and generated code have none, so go by symbol for those"
         : is_reduced ? "pack the archive with --objects=full, or give debug files with --debug-dir"
                      : "compile with -g and do not strip, install the debug packages, or give "
                        "debug files with --debug-dir");
}

static uint64_t samples_without_objects(const struct analysis *analysis)
{
    uint64_t samples = analysis->tally.uncertain;
    for (size_t id = 0; id < analysis->tally.objects.count; id++)
        samples +=
            cause_of(analysis, id) == CAUSE_OTHER ? 0 : analysis->tally.objects.items[id].samples;
    return samples;
}

static void judge_stacks(struct analysis *analysis)
{
    const struct tally *tally = &analysis->tally;
    struct warnings *warnings = &analysis->recording.warnings;
    bool is_unwound = false;
    VEC_EACH (event, &analysis->recording.events)
        is_unwound |= attr_is_unwound(&event->attr);
    if (is_notable(tally->truncated, tally->samples))
        warn(warnings, "stacks-truncated",
             "%.1f%% of stacks were cut short, and end in [truncated]; %s",
             percent_of(tally->truncated, tally->samples),
             is_unwound ? "copy more of them, up to --call-graph dwarf,65528"
                        : "raise kernel.perf_event_max_stack, or use --call-graph dwarf,65528");
    if (tally->broken * 2 <= tally->stacks || tally->broken < 20)
        return;
    /* Code that has no name cannot be told from the top of a stack. */
    if (!is_unwound && tally->broken > 2 * samples_without_objects(analysis))
        warn(warnings, "stacks-broken",
             "%.1f%% of stacks break off early, as in code built without frame pointers; record "
             "with --call-graph dwarf",
             percent_of(tally->broken, tally->stacks));
    else if (is_unwound)
        warn(warnings, "stacks-broken",
             "%.1f%% of stacks could not be unwound to their top, and end in [unknown]; %s",
             percent_of(tally->broken, tally->stacks),
             analysis->resolver_setup.architecture
                 ? "they need the recorded objects, and 64-bit code with CFI or frame pointers"
                 : "only x86-64 and aarch64 can be unwound");
}

void judge_trust(struct analysis *analysis)
{
    const struct tally *tally = &analysis->tally;
    struct warnings *warnings = &analysis->recording.warnings;
    judge_loss(analysis);
    judge_coverage(&analysis->recording);
    judge_sideband(analysis);
    kernel_symbols_warn(&analysis->locator.kernel, warnings);
    AUTO_FREE bool *has_code = must_calloc(analysis->machine.objects.count, sizeof(bool));
    for (uint32_t id = 0; id < frames_count(&analysis->profile.frames); id++) {
        struct frame frame = frame_of(&analysis->profile.frames, id);
        has_code[frame.object] |= !(frame.flags & FRAME_DATA) &&
                                  !analysis->machine.objects.items[frame.object].may_hold_jit;
    }
    for (enum cause cause = CAUSE_MISMATCH; cause <= CAUSE_OTHER; cause++)
        judge_names(analysis, cause, has_code);
    judge_debug_information(analysis);
    judge_stacks(analysis);
    if (!analysis->profile.totals.samples)
        warn(warnings, "no-samples", "the recording has no samples; %s",
             analysis->recording.features.is_flight_recording && !analysis->recording.has_summary
                 ? "a flight recorder writes them at SIGUSR2, and when it is stopped"
                 : "record for longer, or with a higher -F");
    else if (!tally->samples)
        warn(warnings, "no-samples", "none of the %" PRIu64 " samples passes the filters",
             analysis->profile.totals.samples);
}
