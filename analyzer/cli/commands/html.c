#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/commands/reading.h"
#include "analyzer/cli/web/page.h"
#include "analyzer/input/counted.h"
#include "analyzer/profile/comparison.h"
#include "common/cli/command_line.h"
#include "common/text.h"

struct html_options {
    const char *output, *title, *old;
    enum choice annotates;
    bool normalizes;
};

#define FIELD(name) offsetof(struct html_options, name)
static const struct option_spec specs[] = {
    {"output", 'o', OPTION_STRING, "FILE",
     "where to write, or - for stdout (default: profile.html)", FIELD(output), NULL},
    {"title", 0, OPTION_STRING, "TEXT", "the heading (default: the recording and its host)",
     FIELD(title), NULL},
    {"diff", 0, OPTION_STRING, "OLD", "show what has changed since this recording", FIELD(old),
     NULL},
    {"normalize", 0, OPTION_FLAG, NULL, "with --diff, compare shares and not costs",
     FIELD(normalizes), NULL},
    {"annotate", 0, OPTION_SWITCH, NULL,
     "include the hottest functions' source and instructions\n(default: yes, except with --diff)",
     FIELD(annotates), NULL},
    {0},
};

static struct error *check_options(const void *own)
{
    const struct html_options *options = own;
    if (options->normalizes && !options->old)
        return error_usage("--normalize is for comparing; give --diff OLD too");
    return options->old && options->annotates == CHOICE_YES
               ? error_usage("a comparison has no source; leave out --diff or --annotate")
               : NULL;
}

/* The page has the bound times, and names the input also if that was the default. */
static void list_arguments(const struct applied_options *applied, const char *input,
                           string_vec *arguments)
{
    vec_push(arguments, must_asprintf("--input=%s", input));
    VEC_EACH (option, applied)
        if (option->table != specs && !text_starts_with(option->argument, "--input=") &&
            !text_starts_with(option->argument, "--time=") && option->table != thread_option_specs)
            vec_push(arguments, must_strdup(option->argument));
}

/* Every event that both recordings have. The caller frees `is_compared`. */
static struct error *prepare_comparison(struct profile *profile, bool **is_compared)
{
    *is_compared = memset(must_malloc(profile->events.count), true, profile->events.count);
    return comparison_prepare(profile, 1, *is_compared);
}

struct error *command_html(int argc, char **argv)
{
    struct html_options options = {.output = "profile.html"};
    AUTO(applied_options_deinit) struct applied_options applied = {0};
    const struct command_line line = {
        .command = "dotperf html",
        .description =
            "Writes one page that needs no server: an overview, CPUs and threads through time,\n"
            "and a flame graph and table of whatever is selected in them.",
        .examples = "  dotperf html -o profile.html\n"
                    "  dotperf html -i run.tar --pid 4242 -o server.html\n"
                    "  dotperf html --diff .perf.old -o change.html\n",
        .applied = &applied,
    };
    AUTO(tracks_deinit) struct tracks tracks = {0};
    AUTO(reading_deinit)
    struct reading reading = {.check_options = check_options,
                              .takes_counted = true,
                              .merges_twins = true,
                              .derive = {.is_overview = true,
                                         .hear = tracks_hear,
                                         .context = &tracks,
                                         .heard_kinds = TRACK_KINDS}};
    TRY(reading_parse(&reading, line, (struct option_group){"Page", specs, &options}, argc, argv));
    if (reading.is_done)
        return NULL;
    reading.options.filter.clips = true; /* as a selection in the page does */
    if (options.old) {
        vec_extend(&reading.inputs, 1);
        vec_push(&reading.inputs, options.old);
    }
    TRY(reading_open(&reading));
    if (reading.session.recording.counted && options.annotates == CHOICE_YES)
        return counted_lacks(reading.session.recording.name, "addresses to annotate");
    reading.derive.heard_kinds = 0; /* the old recording has no tracks */
    AUTO(output_file_close) struct destination destination = {0};
    TRY(reading_open_destination(&reading, &destination, options.output, false));
    TRY(reading_run(&reading, PAGE_DETAILS));
    AUTO_FREE bool *is_compared = NULL;
    struct error *error = options.old ? prepare_comparison(&reading.profile, &is_compared) : NULL;
    print_warnings(&reading.profile.warnings);
    if (error)
        return error;
    struct page_request request = {.session = &reading.session,
                                   .profile = &reading.profile,
                                   .tracks = &tracks,
                                   .title = options.title,
                                   .annotates = !options.old && options.annotates != CHOICE_NO &&
                                                !reading.session.recording.counted,
                                   .is_compared = is_compared,
                                   .normalizes = options.normalizes};
    const char *input = reading.inputs.count ? reading.inputs.items[0] : NULL;
    list_arguments(&applied, input ? input : reading.session.recording.name, &request.arguments);
    AUTO(buf_deinit) struct buf page = {0};
    page_write(&request, &page);
    string_vec_deinit(&request.arguments);
    return output_file_put(&destination, &page);
}
