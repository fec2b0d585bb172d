#include "analyzer/profile/trust.h"

#include "analyzer/profile/counted.h"

#include <inttypes.h>

static void judge_loss(struct profile *profile, const struct session *session)
{
    const struct recording *recording = &session->recording;
    const struct scan_totals *totals = &profile->totals;
    struct loss *loss = &profile->loss;
    AUTO(idset_deinit) struct idset cpus = {0};
    VEC_EACH (cpu, &recording->summary.cpus) {
        loss->samples += cpu->lost;
        loss->switches += cpu->lost_switches;
        loss->skipped += cpu->skipped;
        if (cpu->lost)
            idset_add(&cpus, cpu->cpu);
    }
    loss->is_exact = recording->summary.lost_is_exact && !recording->summary.error;
    if (recording->traits.has_one_ring &&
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
    if (recording->traits.has_one_ring && totals->lost_in_records)
        buf_add_string(&where, ", perhaps with records that names depend on");
    if (loss->samples)
        warn(&profile->warnings, "samples-lost",
             "%s%" PRIu64
             " samples (%.1f%%) were lost%s, because a ring was full; record with a larger -m, "
             "or sample less often (-F, -c)",
             loss->is_exact ? "" : "at least ", loss->samples,
             percent_of(loss->samples, loss->samples + totals->samples - totals->derived),
             buf_string(&where));
    if (portion_is_notable((struct portion){loss->skipped, (double)loss->skipped},
                           (struct portion){0, (double)(loss->skipped + totals->samples)}))
        warn(&profile->warnings, "samples-skipped",
             "the kernel skipped %" PRIu64 " samples (%.1f%%) although the rings had room, as it "
             "may when a timer is late; sample less often (-F, -c)",
             loss->skipped, percent_of(loss->skipped, loss->skipped + totals->samples));
    if (loss->switches)
        warn(&profile->warnings, "switches-lost",
             "%" PRIu64 " context switches were lost; record with a larger -m", loss->switches);
    profile->is_complete = recording->is_complete && !totals->undecodable;
    if (totals->undecodable)
        warn(&profile->warnings, "samples-undecodable",
             "%" PRIu64 " samples are malformed or belong to no known event, and were skipped; "
             "copy the recording again if you can",
             totals->undecodable);
    if (profile->throttled_ns)
        warn(&profile->warnings, "throttled",
             "the kernel throttled sampling for %.1f ms of CPU time, which has no samples; sample "
             "less often (-F, -c)",
             (double)profile->throttled_ns / (double)NS_PER_MS);
    if (recording->features.unattached_threads)
        warn(&profile->warnings, "threads-missed",
             "up to %" PRIu64
             " threads that started while the recorder attached may have no samples; "
             "to be sure of all, record with -a and report with --pid",
             recording->features.unattached_threads);
}

/* Each CPU is in one warning, by what became of its last arrival. */
static void judge_hotplug(struct profile *profile, const struct recording *recording)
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
        warn(&profile->warnings, "cpu-hotplug",
             "CPU %s was offline for part of the recording; its first moments back may lack "
             "samples and maps",
             buf_string(&changed_list));
    const char *target = recording->features.target;
    if (uncovered.count)
        warn(&profile->warnings, "cpu-not-recorded",
             "CPU %s came online, and what then ran there was not recorded; record again%s",
             buf_string(&uncovered_list), target && !strcmp(target, "cpus") ? "" : ", or with -a");
}

static void judge_coverage(struct profile *profile, const struct recording *recording)
{
    judge_hotplug(profile, recording);
    if (recording->summary.reached_max_size)
        warn(&profile->warnings, "max-size",
             "the capture stopped at --max-size, with %" PRIu64
             " records of its last moments unwritten; raise it, add -z, or sample less often",
             recording->summary.unwritten);
}

static void judge_sideband(struct profile *profile)
{
    const struct tally *tally = &profile->tally;
    AUTO(buf_deinit) struct buf effect = {0};
    if (tally->uncertain.samples)
        buf_printf(&effect,
                   "; %" PRIu64 " samples (%.1f%%) may depend on them, and are shown as [name?]",
                   tally->uncertain.samples, portion_percent(tally->uncertain, tally->all));
    if (profile->loss.sideband)
        warn(&profile->warnings, "sideband-lost",
             "%" PRIu64
             " sideband records of maps and tasks were lost%s; record again, with less load, "
             "without -d, or to a faster disk",
             profile->loss.sideband, buf_string(&effect));
    else if (tally->uncertain.samples)
        warn(&profile->warnings, "sideband-incomplete",
             "sideband records of maps and tasks may be missing%s", buf_string(&effect));
}

static void judge_namespace(struct profile *profile, const struct session *session)
{
    const struct tally *tally = &profile->tally;
    if (!portion_is_notable(tally->outside, tally->all))
        return;
    const char *doubt = "";
    if (!session->resolver_setup.idle_code)
        doubt = ", or in the kernel as swapper";
    else if (!session->idle_code.count && event_list_samples_kernel(&profile->events))
        doubt = " (as is idle time, without the kernel's symbols)";
    warn(&profile->warnings, "outside-namespace",
         "%.1f%% of samples are of tasks outside the recorder's PID namespace, which have no names "
         "in it and are shown as [outside]%s; record in the host's namespace (docker run "
         "--pid=host)",
         portion_percent(tally->outside, tally->all), doubt);
}

static const char *advice_for_no_samples(const struct profile *profile,
                                         const struct session *session)
{
    const struct recording *recording = &session->recording;
    if (recording->features.is_flight_recording && !recording->has_summary)
        return "a flight recorder writes them at SIGUSR2, and when it is stopped";
    if (profile->loss.samples || !recording->is_complete)
        return "the other warnings say what became of them";
    bool has_frequency = false, has_period = false;
    for (size_t i = 0; i < recording->events.count; i++) {
        const struct perf_event_attr *attr = &recording->events.items[i].attr;
        has_frequency |= recording_lists_event(recording, i) && attr->freq;
        has_period |= recording_lists_event(recording, i) && !attr->freq && attr->sample_period > 1;
    }
    return has_frequency ? "record for longer, or with a higher -F"
           : has_period  ? "record for longer, or with a smaller -c"
                         : "its events did not occur in what was recorded; check the target and "
                           "any --filter, or record for longer";
}

void judge_trust(struct profile *profile, const struct session *session)
{
    struct warnings *warnings = &profile->warnings;
    warnings_add_all(warnings, &session->recording.warnings);
    if (session->recording.counted) {
        profile->is_complete = session->recording.is_complete;
        counted_judge(profile);
        return;
    }
    profile->loss.sideband = session->lost_sideband;
    judge_loss(profile, session);
    judge_coverage(profile, &session->recording);
    judge_sideband(profile);
    judge_namespace(profile, session);
    kernel_symbols_warn(&session->locator.kernel, warnings);
    judge_names(profile, session);
    jit_warn(&session->jit, warnings);
    judge_stacks(profile, session);
    if (!profile->totals.samples)
        warn(warnings, "no-samples", "the recording has no samples; %s",
             advice_for_no_samples(profile, session));
    else if (!profile->tally.all.samples && (profile->details & DETAIL_BRANCHES))
        warn(warnings, "no-samples", "no sample that passes the filters has a branch");
    else if (!profile->tally.all.samples)
        warn(warnings, "no-samples", "none of the %" PRIu64 " samples passes the filters",
             profile->totals.samples);
}
