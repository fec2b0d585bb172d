/* Defaults against the command line, the end of the options, and perf's meanings. */
#include "common/options.h"
#include "common/buf.h"
#include "common/cli/command_line.h"
#include "common/cli/perf_meanings.h"
#include "common/text.h"
#include "tests/unit/support/test.h"

#include <inttypes.h>

struct settings {
    uint64_t freq, count;
    bool quiet;
    enum choice children;
    string_vec names;
    const char *color;
};

static struct error *parse_color(void *field, const char *value)
{
    *(const char **)field = value ? value : "(bare)";
    return NULL;
}

#define FIELD(name) offsetof(struct settings, name)
static const struct option_spec specs[] = {
    {"freq", 'F', OPTION_NUMBER, "N", "", FIELD(freq), NULL},
    {"count", 'c', OPTION_NUMBER, "N", "", FIELD(count), NULL},
    {"quiet", 'q', OPTION_FLAG, NULL, "", FIELD(quiet), NULL},
    {"children", 0, OPTION_SWITCH, NULL, "", FIELD(children), NULL},
    {"event", 'e', OPTION_LIST, "LIST", "", FIELD(names), NULL},
    {"color", 0, OPTION_OPTIONAL, "WHEN", "", FIELD(color), parse_color},
    {0},
};

static void settings_deinit(struct settings *settings)
{
    string_vec_deinit(&settings->names);
}

/* `file` is "NAME=VALUE NAME=VALUE". `out` gets what was set, and then the operands. */
static struct error *parse(const char *file, const char *arguments, struct buf *out)
{
    AUTO(option_defaults_deinit) struct option_defaults defaults = {0};
    AUTO(string_vec_deinit) string_vec lines = {0}, words = {0};
    AUTO(settings_deinit) struct settings settings = {0};
    text_split(file, " ", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        char *value = lines.items[i];
        const char *name = strsep(&value, "=");
        vec_push(&defaults, (struct option_default){must_strdup(name), must_strdup(value),
                                                    must_asprintf("config:%zu", i + 1)});
    }
    vec_push(&words, must_strdup("test"));
    text_split(arguments, " ", &words);
    vec_push(&words, NULL);
    struct command_line line = {.command = "dotperf test",
                                .operands = "",
                                .groups = &(struct option_group){"", specs, &settings},
                                .group_count = 1,
                                .alternatives = (const char *const[]){"freq count", NULL},
                                .defaults = &defaults};
    TRY(options_parse(&line, (int)words.count - 1, words.items));
    if (settings.freq)
        buf_printf(out, "freq=%" PRIu64 " ", settings.freq);
    if (settings.count)
        buf_printf(out, "count=%" PRIu64 " ", settings.count);
    if (settings.quiet)
        buf_add_string(out, "quiet ");
    if (settings.children)
        buf_add_string(out, settings.children == CHOICE_YES ? "children " : "no-children ");
    if (settings.color)
        buf_printf(out, "color=%s ", settings.color);
    VEC_EACH (name, &settings.names)
        buf_printf(out, "event=%s ", *name);
    for (char **word = line.rest; *word; word++)
        buf_printf(out, "[%s] ", *word);
    return NULL;
}

TEST(defaults_count_unless_the_command_line_speaks)
{
    static const struct {
        const char *file, *arguments, *wanted;
    } cases[] = {
        {"freq=99 quiet=yes", "", "freq=99 quiet"},
        {"freq=99 quiet=off", "-F 7", "freq=7"},
        {"freq=99", "-c 3", "count=3"},
        {"freq=99 quiet=1", "--no-freq --no-quiet", ""},
        {"freq=bad", "-F 7", "freq=7"},
        {"event=a,b event=c", "", "event=a event=b event=c"},
        {"event=a,b event=c", "-e d", "event=d"},
        {"children=false", "", "no-children"},
        {"no-children=false", "", "children"},
        {"children=false", "--children", "children"},
        {"color=true", "", "color=(bare)"},
        {"color=never", "", "color=never"},
        {"event=a", "--quiet echo -e b", "quiet event=a [echo] [-e] [b]"},
        {"", "-- --default:freq=9", "[--default:freq=9]"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(buf_deinit) struct buf got = {0};
        assert_ok(parse(cases[i].file, cases[i].arguments, &got));
        assert_string_equal(text_trim(buf_string(&got)), cases[i].wanted);
    }
}

TEST(a_mistake_names_its_origin)
{
    AUTO(buf_deinit) struct buf got = {0};
    assert_fails_with(parse("quiet=1 frek=9", "", &got),
                      "config:2: 'dotperf test' has no option 'frek'; did you mean freq");
    assert_fails_with(parse("freq=0", "", &got), "config:1: --freq: '0' is not a whole number");
    assert_fails_with(parse("quiet=maybe", "", &got), "config:1: 'quiet' is true or false");
    assert_fails_with(parse("", "--default:freq=9", &got), "unknown option --default:freq");
}

TEST(only_perfs_values_have_perfs_meaning)
{
    assert_non_null(perf_meaning("dotperf diff", "-c", "comms", "wdiff:1,2"));
    assert_null(perf_meaning("dotperf diff", "-c", "comms", "nginx"));
    assert_null(perf_meaning("dotperf diff", "--comms", "comms", "ratio"));
    assert_null(perf_meaning("dotperf report", "-c", "comms", "ratio"));
    assert_null(perf_meaning("dotperf diff", "-C", "cpu", "0,2-3"));
    assert_null(perf_meaning("dotperf report", "-g", "call-graph", "graph,0.5,caller"));
    assert_null(perf_meaning("dotperf report", "-g", "call-graph", NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_count_unless_the_command_line_speaks),
        cmocka_unit_test(a_mistake_names_its_origin),
        cmocka_unit_test(only_perfs_values_have_perfs_meaning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
