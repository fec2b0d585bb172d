#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/web/page.h"
#include "common/cli/command_line.h"

struct html_options {
    const char *output, *title;
};

static const struct option_spec specs[] = {
    {"output", 'o', OPTION_STRING, "FILE",
     "where to write, or - for stdout (default: profile.html)",
     offsetof(struct html_options, output), NULL},
    {"title", 0, OPTION_STRING, "TEXT", "the heading (default: the recording and its host)",
     offsetof(struct html_options, title), NULL},
    {0},
};

struct error *command_html(int argc, char **argv)
{
    struct html_options options = {.output = "profile.html"};
    const struct command_line line = {
        .command = "dotperf html",
        .description = "Writes one page that needs no server: a heat map of CPUs through time, and "
                       "a flame graph\n"
                       "and table of whatever is selected in it.",
        .examples = "  dotperf html -o profile.html\n"
                    "  dotperf html -i run.tar --pid 4242 -o server.html\n",
    };
    AUTO(reading_deinit) struct reading reading = {.merges_twins = true};
    TRY(reading_begin(&reading, line, (struct option_group){"Page", specs, &options}, argc, argv));
    if (reading.is_done)
        return NULL;
    AUTO(output_file_close) struct destination destination = {0};
    TRY(reading_open_destination(&reading, &destination, options.output, false));
    TRY(reading_run(&reading, PAGE_DETAILS));
    print_warnings(&reading.profile.warnings);
    AUTO(buf_deinit) struct buf page = {0};
    page_write(&reading.session, &reading.profile, options.title, &page);
    return output_file_put(&destination, &page);
}
