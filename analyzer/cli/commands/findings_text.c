#include "analyzer/cli/commands/findings_text.h"

#include "common/text.h"
#include "common/units.h"
#include "format/layout.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    SCREEN_LINES = 24,
    LEAST_FUNCTIONS = 3,
    MOST_FUNCTIONS = 8,
    MOST_WAITS = 3,
    MOST_WARNINGS = 2
};
/* The waits' heading, the page, the next step, and the shell's prompt. */
enum { LINES_BELOW_FUNCTIONS = MOST_WAITS + 5 };
enum {
    FIGURES_WIDTH = 20,
    OBJECT_WIDTH = 20,
    BAR_WIDTH = 30,
    FEW_SAMPLES = 100,
    LEAST_TO_ANNOTATE = 10
};
#define LEAST_PERCENT 0.5
#define HOT_PERCENT 15.0
#define PATH_REPORT "report -e " CRITICAL_PATH_EVENT " --no-children"
#define PYTHON_PREFIX "py::"

static void add_heading(struct output *output, const char *heading)
{
    output_color(output, ANSI_BOLD);
    buf_add_string(&output->text, heading);
    output_color(output, NULL);
}

static void add_figures(struct output *output, double percent, const char *amount)
{
    buf_printf(&output->text, "  %5.1f%%  %8s  ", percent, amount);
}

static size_t add_name(struct output *output, const char *name, size_t width)
{
    AUTO_FREE char *inert = text_inert(name);
    return text_add_fitted(&output->text, inert, width);
}

static void print_split(const struct elapsed *elapsed, struct output *output)
{
    static const char *const labels[TIME_USES] = {"running", "waiting for a CPU", "blocked",
                                                  "not known"};
    struct buf *out = &output->text;
    uint64_t total_ns = elapsed_total_ns(elapsed), cpu_ns = elapsed->threads_ns[TIME_RUNNING];
    add_heading(output, "Elapsed time");
    buf_printf(out, ": %s", format_duration(total_ns).text);
    if (elapsed->threads.count > 1)
        buf_printf(out, "%s; %zu threads", elapsed->follows_path ? " along the critical path" : "",
                   elapsed->threads.count);
    if (elapsed->threads.count > 1 && elapsed->threads_ns[TIME_LOST] < cpu_ns / 10)
        buf_printf(out, " kept %.1f CPUs busy", (double)cpu_ns / (double)total_ns);
    buf_add_char(out, '\n');
    for (enum time_use use = 0; use < TIME_USES; use++) {
        double percent = percent_of(elapsed->split_ns[use], total_ns);
        if (use == TIME_LOST && percent < 0.05)
            continue;
        size_t bar = (size_t)(percent * (double)BAR_WIDTH / 100 + 0.5);
        add_figures(output, percent, format_duration(elapsed->split_ns[use]).text);
        buf_printf(out, "%-*s", bar ? FIGURES_WIDTH : 0, labels[use]);
        buf_fill(out, '#', bar);
        buf_add_char(out, '\n');
    }
}

/* Whether it is hot, and yet the end hardly waited for it. */
static bool is_beside_path(const struct findings *findings, const struct top_function *function)
{
    double percent = percent_of(function->self.period, findings->total.period);
    return findings->elapsed.follows_path && findings->elapsed.threads.count > 1 &&
           findings->total.samples >= FEW_SAMPLES && percent >= HOT_PERCENT &&
           percent_of(function->path_ns, findings->elapsed.split_ns[TIME_RUNNING]) < percent / 10;
}

static struct short_text format_count(uint64_t count)
{
    static const char *const units[] = {"", " k", " M", " G", " T"};
    double scaled = (double)count;
    size_t unit = 0;
    for (; scaled >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
        scaled /= 1000;
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%.3g%s", scaled, units[unit]);
    return result;
}

/* Warnings take their lines from the functions. */
static size_t room_for_functions(const struct buf *above)
{
    size_t used = LINES_BELOW_FUNCTIONS;
    for (size_t i = 0; i < above->size; i++)
        used += above->data[i] == '\n';
    return min_u64(SCREEN_LINES - min_u64(used, SCREEN_LINES - LEAST_FUNCTIONS), MOST_FUNCTIONS);
}

static void print_functions(const struct findings *findings, struct output *output)
{
    struct buf *out = &output->text;
    add_heading(output, "Top functions");
    if (!findings->event) {
        buf_add_string(out, ": none, as it ran too little for a sample\n");
        return;
    }
    bool is_time = event_counts_time(findings->event);
    uint64_t samples = findings->total.samples;
    buf_add_string(out,
                   is_time || strstr(findings->event->name, "cycles") ? " by self time: " : ": ");
    buf_printf(out, "%s%" PRIu64 " sample%s of ", samples < FEW_SAMPLES ? "only " : "", samples,
               samples == 1 ? "" : "s");
    text_add_inert(out, findings->event->name, "");
    buf_add_string(out, samples < FEW_SAMPLES ? ", so these are rough\n" : "\n");
    size_t count = min_u64(findings->functions.count, room_for_functions(out)), name_width = 0;
    for (size_t i = 0; i < count; i++)
        name_width = max_u64(name_width, strlen(findings->functions.items[i].name));
    name_width = min_u64(name_width, output->width - FIGURES_WIDTH - OBJECT_WIDTH - 2);
    for (size_t i = 0; i < count; i++) {
        const struct top_function *function = &findings->functions.items[i];
        double percent = percent_of(function->self.period, findings->total.period);
        if (i && percent < LEAST_PERCENT)
            break;
        add_figures(output, percent,
                    (is_time ? format_duration : format_count)(function->self.period).text);
        buf_fill(out, ' ', name_width + 2 - add_name(output, function->name, name_width));
        add_name(output, function->object->name, OBJECT_WIDTH);
        buf_add_string(out, is_beside_path(findings, function) ? "  (not on the path)\n" : "\n");
    }
}

static void describe_wait(const struct top_wait *wait, struct buf *text)
{
    buf_add_string(text, wait->comm ? wait->comm : "a thread");
    if (wait->syscall)
        buf_printf(text, " in %s", wait->syscall);
    if (wait->count > 1)
        buf_printf(text, ", %" PRIu64 " times", wait->count);
    if (wait->caller && *wait->caller != '[')
        buf_printf(text, ", from %s", wait->caller);
    if (wait->waker && *wait->waker != '[')
        buf_printf(text, ", woken by %s", wait->waker);
}

static void print_waits(const struct findings *findings, const struct findings_view *view,
                        struct output *output)
{
    uint64_t total_ns = elapsed_total_ns(&findings->elapsed);
    for (size_t i = 0; i < min_u64(findings->waits.count, MOST_WAITS); i++) {
        const struct top_wait *wait = &findings->waits.items[i];
        double percent = percent_of(wait->total_ns, total_ns);
        if (percent < LEAST_PERCENT)
            break;
        if (!i) {
            add_heading(output, "Top waits");
            buf_printf(&output->text, " of the elapsed time%s\n",
                       view->root_would_show_more ? " (root would also see their stacks)" : "");
        }
        AUTO(buf_deinit) struct buf text = {0};
        describe_wait(wait, &text);
        add_figures(output, percent, format_duration(wait->total_ns).text);
        add_name(output, buf_string(&text), output->width - FIGURES_WIDTH);
        buf_add_char(&output->text, '\n');
    }
}

/* The summary has said these in its own words, or shows nothing that they are about. */
static bool is_worth_saying(const struct warning *warning)
{
    static const char *const codes[] = {"no-samples", "off-cpu-no-stacks", "path-guessed",
                                        "stacks-", "callers-"};
    for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
        if (text_starts_with(warning->code, codes[i]))
            return false;
    return true;
}

static void print_doubts(const struct warnings *warnings, struct output *output)
{
    size_t count = 0;
    VEC_EACH (warning, warnings) {
        if (!is_worth_saying(warning) || ++count > MOST_WARNINGS)
            continue;
        AUTO_FREE char *text = must_asprintf("Warning: %s", warning->message),
                       *inert = text_inert(text);
        text_add_wrapped(&output->text, inert, output->width);
    }
    if (count > MOST_WARNINGS)
        buf_printf(&output->text, "The page has these warnings and %zu more.\n",
                   count - MOST_WARNINGS);
}

/* One word for a shell. A name that is not inert needs the escapes of $'...'. */
static void add_quoted(struct buf *out, const char *word)
{
    bool is_plain = *word;
    for (const char *at = word; *at; at++)
        is_plain &= isalnum((unsigned char)*at) || strchr("_-+./:,@", *at);
    AUTO_FREE char *inert = text_inert(word);
    if (is_plain) {
        buf_add_string(out, word);
    } else if (!strcmp(inert, word) && !strchr(word, '\'')) {
        buf_printf(out, "'%s'", word);
    } else {
        buf_add_string(out, "$'");
        for (const char *at = word; *at; at++)
            buf_printf(out, isprint((unsigned char)*at) && !strchr("'\\", *at) ? "%c" : "\\x%02x",
                       (unsigned char)*at);
        buf_add_char(out, '\'');
    }
}

static bool has_python_frames(const struct naming *naming)
{
    VEC_EACH (function, &naming->functions)
        if (text_starts_with(name_of_function(naming, function), PYTHON_PREFIX))
            return true;
    return false;
}

struct next_step {
    const char *purpose, *command;
    const char *operand; /* or NULL */
    bool is_of_samples;  /* so it must name their event */
    bool runs_again;     /* with the arguments that it had */
};

static struct next_step step_for_running(const struct findings *findings)
{
    const struct top_function *hottest = findings->functions.items;
    if (is_beside_path(findings, hottest))
        return (struct next_step){"the functions that the end waited for", .command = PATH_REPORT};
    if (runtimes_have(hottest->object->runtimes, RUNTIME_PYTHON) &&
        has_python_frames(&findings->reading.profile.naming))
        return (struct next_step){"the functions written in Python",
                                  "report --no-children -g none --show", PYTHON_PREFIX,
                                  .is_of_samples = true};
    if (percent_of(hottest->self.period, findings->total.period) >= HOT_PERCENT &&
        hottest->self.samples >= LEAST_TO_ANNOTATE && !hottest->object->runtimes &&
        hottest->object->key.kind == OBJECT_FILE && !strchr("[-", *hottest->name) &&
        !strstr(hottest->object->name, "libc.so"))
        return (struct next_step){"the hot lines of the top function", "annotate", hottest->name,
                                  .is_of_samples = true};
    return (struct next_step){"who calls the top functions", "report --no-children", NULL,
                              .is_of_samples = true};
}

/* The path goes on in any waker that was recorded. The kernel's own threads have a slash. */
static bool waits_for_another_program(const struct findings *findings)
{
    const struct top_wait *wait = findings->waits.items;
    return findings->waits.count && wait->total_ns > elapsed_total_ns(&findings->elapsed) / 3 &&
           wait->waker && !strpbrk(wait->waker, "[/");
}

static struct next_step choose_step(const struct findings *findings,
                                    const struct findings_view *view)
{
    const struct elapsed *elapsed = &findings->elapsed;
    const uint64_t *split_ns = elapsed->split_ns;
    if (findings->event &&
        split_ns[TIME_RUNNING] >= max_u64(split_ns[TIME_RUNNABLE], split_ns[TIME_BLOCKED]))
        return step_for_running(findings);
    if (!elapsed_total_ns(elapsed))
        return (struct next_step){"what was recorded", .command = "info"};
    if (!elapsed->follows_path)
        return (struct next_step){"the waits of each thread",
                                  .command = "latency -e off-cpu -s comm,state"};
    if (split_ns[TIME_RUNNABLE] > split_ns[TIME_BLOCKED])
        return (struct next_step){"who waited for a CPU", .command = "latency -e runnable"};
    if (view->arguments && waits_for_another_program(findings))
        return (struct next_step){"the program that it waited for", "run -a", .runs_again = true};
    return (struct next_step){"the stacks of the waits", .command = PATH_REPORT};
}

static void print_next(const struct findings *findings, const struct findings_view *view,
                       struct output *output)
{
    const struct recording *recording = &findings->reading.session.recording;
    struct buf *out = &output->text;
    struct next_step step = choose_step(findings, view);
    add_heading(output, "Next");
    buf_printf(out, ", to see %s:\n  %s", step.purpose, view->is_under_sudo ? "sudo " : "");
    add_quoted(out, view->program);
    buf_printf(out, " %s", step.command);
    const char *const more[][2] = {
        {" ", step.operand},
        {" -e ", step.is_of_samples ? findings->event->name : NULL},
        {" -i ", !step.runs_again && strcmp(recording->name, DEFAULT_RECORDING) != 0
                     ? recording->name
                     : NULL}};
    for (size_t i = 0; i < ARRAY_SIZE(more); i++) {
        if (!more[i][1])
            continue;
        buf_add_string(out, more[i][0]);
        add_quoted(out, more[i][1]);
    }
    for (char *const *word = view->arguments; step.runs_again && *word; word++) {
        buf_add_char(out, ' ');
        add_quoted(out, *word);
    }
    buf_add_char(out, '\n');
}

void findings_print(const struct findings *findings, const struct findings_view *view,
                    struct output *output)
{
    buf_add_char(&output->text, '\n');
    print_doubts(&findings->reading.profile.warnings, output);
    if (elapsed_total_ns(&findings->elapsed))
        print_split(&findings->elapsed, output);
    print_functions(findings, output);
    print_waits(findings, view, output);
    if (view->page) {
        add_heading(output, "Page");
        buf_add_string(&output->text, ": ");
        text_add_inert(&output->text, view->page, "");
        buf_add_char(&output->text, '\n');
    }
    print_next(findings, view, output);
}
