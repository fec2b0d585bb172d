#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/views/latency.h"
#include "analyzer/export/latency_json.h"
#include "common/units.h"

enum { USUAL_SLOWEST = 3, MOST_SLOWEST = 1000 };

struct latency_command {
    struct latency_options options;
    struct latency_view view;
    bool as_json;
};

static struct error *parse_slowest(void *field, const char *value)
{
    uint64_t count;
    if (!parse_decimal(value, &count) || count > MOST_SLOWEST)
        return error_usage("'%s' is not a number from 0 to %d", value, MOST_SLOWEST);
    *(size_t *)field = count;
    return NULL;
}

#define FIELD(name) offsetof(struct latency_command, name)
static const struct option_spec specs[] = {
    {"sort", 's', OPTION_CALL, "KEYS",
     "group by these keys of report, such as caller or lock\n(default: those that suit each event)",
     FIELD(options.order), sort_order_parse},
    {"hist", 0, OPTION_FLAG, NULL, "add a histogram to each row", FIELD(view.with_histograms),
     NULL},
    {"slowest", 0, OPTION_CALL, "N", "single intervals to show for each event (default: 3)",
     FIELD(options.keying.slowest_count), parse_slowest},
    {"json", 0, OPTION_FLAG, NULL, "print JSON", FIELD(as_json), NULL},
    {0},
};

struct error *command_latency(int argc, char **argv)
{
    struct latency_command command = {.options.keying.slowest_count = USUAL_SLOWEST};
    const struct command_line line = {
        .command = "dotperf latency",
        .description = "Shows how long waits, system calls, locks, I/O and calls took, and the "
                       "slowest of them.\n"
                       "Its stacks have inlined functions only with --inline.",
        .examples = "  dotperf latency\n"
                    "  dotperf latency -e off-cpu -s lock,caller\n"
                    "  dotperf latency -e syscall -s syscall,errno --hist\n",
    };
    AUTO(reading_deinit)
    struct reading reading = {.keying = &command.options.keying, .derive.finds_more = true};
    TRY(reading_begin(&reading, line, (struct option_group){"Latency", specs, &command}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    AUTO(latency_deinit) struct latency latency;
    TRY(latency_prepare(&latency, &reading.session, &command.options));
    TRY(profile_build_keyed(&reading.profile, &reading.session, latency.details, &latency.keying));
    latency_build(&latency, &reading.profile);
    struct output *output = reading_output(&reading);
    command.view.is_summary = !command.options.order.count;
    if (command.as_json)
        latency_add_json(&latency, command.view.with_histograms, &output->text);
    else
        latency_print_text(&latency, &command.view, output);
    return output_close(output);
}
