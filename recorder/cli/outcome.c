#include "recorder/cli/outcome.h"

#include "common/cli/terminal.h"
#include "common/text.h"
#include "common/units.h"
#include "format/layout.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static void describe_fit(const struct capture *capture, struct buf *line)
{
    const struct record_options *options = capture->options;
    const struct plan *plan = capture->plan;
    bool is_slower = !options->frequency && plan->frequency != DEFAULT_FREQUENCY,
         is_smaller = record_options_unwind(options) && !options->stack_dump_bytes &&
                      plan->stack_dump_bytes < MAX_STACK_DUMP_BYTES;
    if (!is_slower && !is_smaller)
        return;
    buf_printf(line, "%sso that the rings hold the stack dumps,", line->size ? "; " : "");
    if (is_slower)
        buf_printf(line, " the rate is %" PRIu64 " Hz%s", plan->frequency,
                   is_smaller ? " and" : "");
    if (is_smaller)
        buf_printf(line, " each is of %s", format_size(plan->stack_dump_bytes).text);
}

static void say_changes_to_events(const struct capture *capture)
{
    bool was_named = false;
    VEC_EACH (event, &capture->options->events)
        was_named |= event->may_be_clock && (event->concessions & CONCEDED_CYCLES);
    if (was_named)
        notice("this machine has no counter of cycles, so sampling cpu-clock instead");
    if (capture_concessions(capture) & CONCEDED_FOR_CLOCK)
        notice("the counter of cycles cannot read the clock %s, so sampling cpu-clock instead; "
               "leave out -k to sample cycles",
               clock_name(capture->options->clock_id));
    if (capture_concessions(capture) & CONCEDED_INHERIT)
        notice("before Linux 6.12, :S leaves out new threads and child processes; -a has them all");
}

void say_limits(const struct capture *capture)
{
    const struct plan *plan = capture->plan;
    AUTO(buf_deinit) struct buf line = {0};
    if (!capture->options->quiet)
        say_changes_to_events(capture);
    if (capture_concessions(capture) & CONCEDED_KERNEL)
        buf_printf(&line, "unprivileged, so recording user space only (%s can add the kernel)",
                   geteuid() ? "root" : "the host's root, with all its capabilities,");
    if (plan->rings_were_shrunk)
        buf_printf(
            &line,
            "%sthe rings are cut to %s + %s per CPU to fit the locked-memory limit (ulimit -l)",
            line.size ? "; " : "", format_size(plan->sample_ring_bytes).text,
            format_size(plan->sideband_ring_bytes).text);
    describe_fit(capture, &line);
    if (record_options_unwind(capture->options) && plan->source_dump_bytes &&
        !capture->options->stack_dump_bytes)
        buf_printf(&line,
                   "%sto keep up, waits and calls are unwound from %s of stack, in rings of %s "
                   "(--call-graph unwind,SIZE and -m change that)",
                   line.size ? "; " : "", format_size(plan->source_dump_bytes).text,
                   format_size(plan->sample_ring_bytes).text);
    if (plan->is_filtered)
        buf_printf(&line,
                   "%stoo many threads for the limit on open files, so recording whole CPUs; "
                   "reports will show only the chosen processes",
                   line.size ? "; " : "");
    if (line.size && !capture->options->quiet)
        notice("%s", buf_string(&line));
}

static const char *advice_on_loss(const struct capture *capture)
{
    if (capture->plan->rings_were_shrunk)
        return " (raise ulimit -l, or sample less often)";
    if (capture->plan->source_dump_bytes)
        return " (raise -m, or record smaller stacks or none)";
    VEC_EACH (event, &capture->options->events)
        if (event->source_of && capture->sink->dir_fd >= 0)
            return " (raise -m)";
    return capture->sink->dir_fd < 0 ? " (read the stream faster, raise -m, or sample less often)"
                                     : " (raise -m, or sample less often)";
}

static void describe_loss(const struct capture *capture, const struct cpu_summary *total,
                          bool is_exact, struct buf *line)
{
    if (is_exact)
        buf_printf(line, "; lost %" PRIu64 " samples%s", total->lost,
                   total->lost ? advice_on_loss(capture) : "");
    else
        buf_add_string(line, "; this kernel tells of loss only in the report");
    if (total->lost_sideband)
        buf_printf(line, "; lost %" PRIu64 " sideband records", total->lost_sideband);
}

void say_rotation_outcome(const struct capture *capture, const struct rotation *rotation)
{
    struct cpu_summary total = {0};
    VEC_EACH (cpu, &rotation->counted.cpus) {
        total.lost += cpu->lost;
        total.lost_sideband += cpu->lost_sideband;
    }
    const struct folder_counts counts = folder_counts_read(rotation->folder->dir_fd, ".");
    if (capture->options->quiet && !total.lost && !total.lost_sideband && !counts.dropped_unshipped)
        return;
    AUTO(buf_deinit) struct buf line = {0};
    describe_loss(capture, &total, rotation->counted.lost_is_exact, &line);
    if (counts.dropped)
        buf_printf(&line, "; the folder has dropped %" PRIu64, counts.dropped);
    if (counts.dropped_unshipped)
        buf_printf(&line, ", %" PRIu64 " of them unshipped", counts.dropped_unshipped);
    if (counts.unshipped)
        buf_printf(&line, "; %" PRIu64 " left to ship at the next start", counts.unshipped);
    uint64_t count = rotation->current.number - rotation->current.run + 1;
    notice("wrote %" PRIu64 " segment%s to %s%s; used %.3f s of CPU", count, count == 1 ? "" : "s",
           rotation->folder->name, buf_string(&line),
           (double)rotation->counted.recorder_cpu_ns / (double)NS_PER_SECOND);
}

void say_outcome(const struct capture *capture, const struct summary *summary)
{
    struct cpu_summary total = {0};
    uint64_t size_bytes = summary->tasks_bytes;
    VEC_EACH (cpu, &summary->cpus) {
        size_bytes += cpu->sideband_bytes;
        total.lost += cpu->lost;
        total.lost_sideband += cpu->lost_sideband;
    }
    uint64_t kept_dumps = 0;
    VEC_EACH (cpu, &capture->cpus) {
        size_bytes += cpu->raw_file.size_bytes;
        kept_dumps += cpu->kept_dumps;
    }
    if (capture->options->quiet && !total.lost && !total.lost_sideband)
        return;
    AUTO(buf_deinit) struct buf line = {0};
    if (summary->reached_max_size)
        buf_add_string(&line, ", and stopped at --max-size");
    describe_loss(capture, &total, summary->lost_is_exact, &line);
    if (kept_dumps)
        buf_printf(&line, "; %" PRIu64 " samples kept their stack dumps", kept_dumps);
    if (summary->keeper_was_stopped || faccessat(capture->sink->dir_fd, FILE_MISSED, F_OK, 0) == 0)
        buf_add_string(&line, "; some mapped files were not kept ('dotperf info' lists them)");
    notice("wrote %s to %s%s; used %.3f s of CPU", format_size(size_bytes).text,
           capture->sink->name, buf_string(&line),
           (double)summary->recorder_cpu_ns / (double)NS_PER_SECOND);
}

static void print_group(FILE *to, const struct plan *plan, const struct drain_group *group)
{
    AUTO(idset_deinit) struct idset cpus = {0};
    AUTO(buf_deinit) struct buf line = {0};
    VEC_EACH (member, &group->members)
        idset_add(&cpus, plan->cpus.items[*member].place.cpu);
    idset_format(&cpus, &line);
    buf_add_string(&line, group->near.count ? ", and runs on " : "");
    idset_format(&group->near, &line);
    fprintf(to, "                 drains CPU %s%s\n", buf_string(&line),
            group->starts_late ? " (when it is needed)" : "");
}

void print_plan(FILE *to, const struct plan *plan, const struct record_options *options)
{
    size_t threads = 0, page_bytes = (size_t)getpagesize();
    VEC_EACH (group, &plan->groups)
        threads += !group->starts_late;
    fprintf(to, "cpus           %zu online, %zu sampled\n", plan->online_count,
            plan->sampled_count);
    VEC_EACH (event, &options->events) {
        AUTO_FREE char *name = text_inert(event->name);
        fprintf(to, "%-15s%s\n", event == options->events.items ? "events" : "", name);
    }
    fprintf(to, "opened on      %s\n",
            plan->is_filtered  ? "each CPU, with a filter for the processes"
            : plan->is_per_cpu ? "each CPU"
                               : "each task and CPU");
    fprintf(to, "threads        %zu\n", threads);
    VEC_EACH (group, &plan->groups)
        print_group(to, plan, group);
    fprintf(to, "rings          %zu of %s for samples, and %zu of %s for sideband\n",
            plan->sampled_count, format_size(plan->sample_ring_bytes).text, plan->online_count,
            format_size(plan->sideband_ring_bytes).text);
    if (record_options_unwind(options))
        fprintf(to, "stack dumps    %" PRIu32 " bytes\n", plan->stack_dump_bytes);
    fprintf(to, "locked memory  %s\n",
            format_size((uint64_t)plan->sampled_count * (plan->sample_ring_bytes + page_bytes) +
                        (uint64_t)plan->online_count * (plan->sideband_ring_bytes + page_bytes))
                .text);
    fprintf(to, "descriptors    %" PRIu64 " of %" PRIu64 "\n", plan->descriptors,
            plan->descriptor_limit);
}
