/* The critical path as a timeline in text. */
#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/reading.h"
#include "analyzer/profile/path_lines.h"
#include "common/text.h"
#include "common/units.h"

#include <inttypes.h>

#define USUAL_LEAST_PERCENT 0.5
#define NOTABLE_PERCENT 10.0
enum { WHO_WIDTH = 28 };

static void add_share(struct buf *out, uint64_t part_ns, uint64_t whole_ns)
{
    double percent = percent_of(min_u64(part_ns, whole_ns), whole_ns);
    if (percent < 0.5)
        buf_printf(out, "  %8s", "-");
    else
        buf_printf(out, "  %7.0f%%", percent);
}

static void add_who(struct buf *out, const struct path_line *line, const struct machine *machine)
{
    if (!line->is_long)
        buf_printf(out, "%" PRIu32 " short step%s ", line->steps,
                   line->steps == 1 ? ":" : "s, most:");
    text_add_inert(out, line->comm == NO_ID ? "-" : intern_text(&machine->names, line->comm), "");
    if (line->is_long)
        buf_printf(out, " %" PRId32, line->tid);
}

static void add_notes(struct buf *out, const struct path_line *line, const struct naming *naming)
{
    uint64_t length_ns = line->until_ns - line->from_ns;
    double function_percent = percent_of(min_u64(line->function_ns, length_ns), length_ns);
    if (function_percent >= NOTABLE_PERCENT) {
        buf_printf(out, "; %.0f%% ", function_percent);
        text_add_inert(out, name_of_function(naming, &naming->functions.items[line->function]), "");
    }
    if (line->syscall && percent_of(line->blocked_ns, length_ns) >= NOTABLE_PERCENT)
        buf_printf(out, "; blocked in %s", line->syscall);
    if (line->lost_ns)
        buf_printf(out, "; %s lost", format_duration(line->lost_ns).text);
    if (line->guesses && line->steps == 1)
        buf_add_string(out, "; a guess");
    else if (line->guesses)
        buf_printf(out, "; %" PRIu32 " guessed", line->guesses);
}

static void print_line(const struct path_lines *path, const struct path_line *line,
                       const struct reading *reading, struct output *output)
{
    struct buf *out = &output->text;
    AUTO(buf_deinit) struct buf who = {0}, notes = {0};
    uint64_t length_ns = line->until_ns - line->from_ns,
             waiting_ns = min_u64(line->blocked_ns + line->runnable_ns + line->lost_ns, length_ns);
    buf_printf(out, "  %11.6f  ", (double)(line->from_ns - path->from_ns) / NS_PER_SECOND);
    output_color(output, color_of_share(percent_of(length_ns, path->until_ns - path->from_ns)));
    buf_printf(out, "%8s", format_duration(length_ns).text);
    output_color(output, NULL);
    add_share(out, length_ns - waiting_ns, length_ns);
    add_share(out, line->blocked_ns, length_ns);
    add_share(out, line->runnable_ns, length_ns);
    add_who(&who, line, &reading->session.machine);
    if (filter_chooses_by_frames(&reading->session.filter))
        buf_printf(&notes, "; %s passes the filters",
                   format_duration(min_u64(line->passing_ns, length_ns)).text);
    add_notes(&notes, line, &reading->profile.naming);
    buf_printf(out, "  %s", buf_string(&who));
    if (notes.size) {
        buf_fill(out, ' ', WHO_WIDTH - min_u64(WHO_WIDTH, text_width(who.data)));
        buf_printf(out, " %s", buf_string(&notes) + 1);
    }
    buf_add_char(out, '\n');
    output_spill(output);
}

static const struct option_spec specs[] = {
    {"percent-limit", 0, OPTION_CALL, "PERCENT",
     "join the steps that are shorter than this (default: 0.5)",
     offsetof(struct path_lines, least_percent), option_parse_percent},
    {0},
};

static struct error *check_filters(const struct filter *filter)
{
    return filter->pids.count || filter->comms.count || filter->cpus.count || filter->dsos.count ||
                   filter->symbols.count
               ? error_usage("a timeline has every step, so only --tid and --time apply, beside "
                             "--focus and its like; filter "
                             "with 'dotperf report -e critical-path'")
               : NULL;
}

struct error *command_critical_path(int argc, char **argv)
{
    AUTO(path_lines_deinit) struct path_lines path = {.least_percent = USUAL_LEAST_PERCENT};
    const struct command_line line = {
        .command = "dotperf critical-path",
        .description = "Shows what the end of a command had to wait for, one thread after "
                       "another.\nIt needs 'record --sched'. --tid and --time choose another end.",
        .examples = "  dotperf critical-path\n"
                    "  dotperf critical-path --percent-limit 5\n",
    };
    AUTO(reading_deinit)
    struct reading reading = {.only_event = CRITICAL_PATH_EVENT,
                              .derive = {.hear = path_lines_hear,
                                         .context = &path,
                                         .heard_kinds = INTERVAL_BIT(INTERVAL_STEP)}};
    TRY(reading_parse(&reading, line, (struct option_group){"Timeline", specs, &path}, argc, argv));
    if (reading.is_done)
        return NULL;
    TRY(check_filters(&reading.options.filter));
    TRY(reading_open(&reading));
    TRY(reading_run(&reading, DETAIL_SLICES | DETAIL_NO_INLINED));
    TRY(path_lines_finish(&path, &reading.profile, &reading.session));
    struct output *output = reading_output(&reading);
    buf_printf(&output->text, "# critical-path: %s in %zu step%s, from ",
               format_duration(path.until_ns - path.from_ns).text, path.is_guess.count,
               path.is_guess.count == 1 ? "" : "s");
    buf_add_seconds(&output->text, path.from_ns, 1, false);
    buf_printf(&output->text, "\n# %11s  %8s  %8s  %8s  %8s  Thread\n", "Start", "Length",
               "Running", "Blocked", "Runnable");
    size_t left_out = 0;
    VEC_EACH (each, &path.lines) {
        if (each->passing_ns || !filter_chooses_by_frames(&reading.session.filter))
            print_line(&path, each, &reading, output);
        else
            left_out += each->steps;
    }
    if (left_out)
        buf_printf(&output->text, "# Left out, as nothing in them passes the filters: %zu step%s\n",
                   left_out, left_out == 1 ? "" : "s");
    return output_close(output);
}
