#include "common/cli/command_line.h"

#include "common/cli/perf_meanings.h"
#include "common/cli/perf_omissions.h"
#include "common/cli/seniority.h"
#include "common/suggest.h"
#include "common/text.h"

#include <getopt.h>
#include <stdio.h>

enum { FIRST_LONG_CODE = 256, HELP_COLUMN = 30 };

struct entry {
    const struct option_spec *spec;
    void *field;
    bool is_negation; /* of a switch; or of any other option's default */
    const struct option_spec *table;
};

struct setting {
    const struct option_spec *spec;
    size_t entry;
    int code;
    const char *value, *origin;
};

/* The tables in getopt's terms. Entry i has the code FIRST_LONG_CODE + i. */
struct parser {
    VEC(struct entry) entries;
    VEC(struct option) long_options;
    string_vec spellings, abbreviations;
    struct buf letters;
    VEC(struct setting) defaults, given;
};

static const struct option_spec help_spec = {.name = "help", .letter = 'h'};

static void parser_deinit(struct parser *parser)
{
    vec_deinit(&parser->entries);
    vec_deinit(&parser->long_options);
    string_vec_deinit(&parser->spellings);
    string_vec_deinit(&parser->abbreviations);
    buf_deinit(&parser->letters);
    vec_deinit(&parser->defaults);
    vec_deinit(&parser->given);
}

static void add_entry(struct parser *parser, struct entry entry)
{
    const struct option_spec *spec = entry.spec;
    int arity = !spec->value_name || entry.is_negation ? no_argument
                : spec->kind == OPTION_OPTIONAL || spec->kind == OPTION_ATTACHED
                    ? optional_argument
                    : required_argument;
    if (spec->letter && !entry.is_negation)
        buf_printf(&parser->letters, "%c%.*s", spec->letter, arity, "::");
    if (spec->name) {
        char *spelling = must_asprintf("--%s%s", entry.is_negation ? "no-" : "", spec->name);
        int code = FIRST_LONG_CODE + (int)parser->entries.count;
        vec_push(&parser->spellings, spelling);
        vec_push(&parser->long_options, (struct option){spelling + 2, arity, NULL, code});
    }
    vec_push(&parser->entries, entry);
}

static void parser_init(struct parser *parser, const struct command_line *line)
{
    buf_add_string(&parser->letters, line->permutes ? ":" : "+:");
    add_entry(parser, (struct entry){.spec = &help_spec});
    for (size_t i = 0; i < line->group_count; i++) {
        const struct option_group *group = &line->groups[i];
        for (const struct option_spec *spec = group->specs; spec->name || spec->letter; spec++) {
            void *field = (char *)group->target + spec->offset;
            add_entry(parser, (struct entry){spec, field, false, group->specs});
            if (spec->kind == OPTION_SWITCH)
                add_entry(parser, (struct entry){spec, field, true, group->specs});
        }
    }
}

static const struct entry *entry_of(const struct parser *parser, int code)
{
    if (code >= FIRST_LONG_CODE)
        return &parser->entries.items[code - FIRST_LONG_CODE];
    VEC_EACH (entry, &parser->entries)
        if (code && entry->spec->letter == code)
            return entry;
    return NULL;
}

static void print_option(const struct option_spec *spec)
{
    int width =
        spec->letter ? printf("  -%c%s", spec->letter, spec->name ? ", " : "") : printf("      ");
    if (spec->name)
        width += printf("--%s%s", spec->kind == OPTION_SWITCH ? "[no-]" : "", spec->name);
    if (spec->value_name)
        width += printf(spec->kind == OPTION_OPTIONAL   ? " [%s]"
                        : spec->kind == OPTION_ATTACHED ? "[=%s]"
                                                        : " %s",
                        spec->value_name);
    if (width + 2 > HELP_COLUMN) {
        putchar('\n');
        width = 0;
    }
    for (const char *line = spec->help; *line; width = 0) {
        int length = (int)strcspn(line, "\n");
        printf("%*s%.*s\n", HELP_COLUMN - width, "", length, line);
        line += length + (line[length] != '\0');
    }
}

static void print_help(const struct command_line *line)
{
    printf("Usage: %s [options]%s%s\n\n%s\n", line->command,
           line->operands && *line->operands ? " " : "", line->operands ? line->operands : "",
           line->description);
    for (size_t i = 0; i < line->group_count; i++) {
        const struct option_group *group = &line->groups[i];
        if (group->title)
            printf("\n%s:\n", group->title);
        for (const struct option_spec *spec = group->specs; spec->name || spec->letter; spec++)
            if (spec->help)
                print_option(spec);
    }
    printf("\nExamples:\n%s", line->examples);
}

/* Where perf would take the same words for something else, the error says so, or else a warning. */
static struct error *with_perf_meaning(struct error *error, const struct command_line *line,
                                       const struct option_spec *spec, int code, const char *value)
{
    AUTO_FREE char *spelling = code < FIRST_LONG_CODE ? must_asprintf("-%c", spec->letter)
                                                      : must_asprintf("--%s", spec->name);
    const char *meaning = perf_meaning(line->command, spelling, spec->name, value);
    if (meaning && !error)
        notice("warning: %s %s: %s", spelling, value, meaning);
    return error_context(meaning ? error_advise(error, "%s", meaning) : error, "%s", spelling);
}

/* getopt refused `word`; `optopt` tells which option it took it for, if any. */
static struct error *refusal(const struct parser *parser, const struct command_line *line,
                             const char *word)
{
    AUTO_FREE char *see_help = must_asprintf("see '%s --help'", line->command);
    const struct entry *entry = entry_of(parser, optopt);
    if (entry) {
        const char *value_name = entry->spec->value_name;
        return with_perf_meaning(value_name
                                     ? error_usage("needs a value (%s); %s", value_name, see_help)
                                     : error_usage("takes no value; %s", see_help),
                                 line, entry->spec, optopt, "");
    }
    AUTO_FREE char *name =
        optopt ? must_asprintf("-%c", optopt) : must_strndup(word, strcspn(word, "="));
    const char *advice = perf_omission_advice(line->command, name);
    if (advice)
        return error_usage("perf's %s is left out; %s", name, advice);
    if (optopt)
        return error_usage("unknown option %s; %s", name, see_help);
    AUTO(buf_deinit) struct buf longer = {0};
    VEC_EACH (spelling, &parser->spellings)
        if (text_starts_with(*spelling, name))
            buf_printf(&longer, "%s%s", longer.size ? " or " : "", *spelling);
    if (longer.size)
        return error_usage("%s is ambiguous; write %s", name, buf_string(&longer));
    return error_suggest(error_usage("unknown option %s", name), name, &parser->spellings,
                         see_help);
}

/* If `word` begins several options, and one is older than the rest, it becomes a name of that. */
static void settle_abbreviation(struct parser *parser, const char *command, const char *word)
{
    size_t length = strcspn(word, "="), ties = 0;
    struct option oldest = {0};
    unsigned oldest_release = 0;
    for (size_t i = 0; i < parser->spellings.count; i++) {
        const struct option *option = &parser->long_options.items[i];
        if (strncmp(option->name, word, length) != 0)
            continue;
        if (!option->name[length])
            return;
        unsigned release = option_release(command, option->name);
        ties += release == oldest_release;
        if (!oldest.name || release < oldest_release) {
            oldest = *option;
            oldest_release = release;
            ties = 0;
        }
    }
    if (!length || !oldest.name || ties)
        return;
    vec_push(&parser->abbreviations, must_strndup(word, length));
    oldest.name = *vec_last(&parser->abbreviations);
    vec_push(&parser->long_options, oldest);
}

static bool is_word_of(const char *words, const char *word)
{
    for (const char *at = words; word && *word && (at = strcasestr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && strchr(" ", at[strlen(word)]))
            return true;
    return false;
}

static struct error *add_default(struct parser *parser, const struct command_line *line,
                                 const struct option_default *wanted)
{
    const char *name = wanted->name, *value = wanted->value;
    struct setting setting = {.code = FIRST_LONG_CODE, .value = value, .origin = wanted->origin};
    AUTO(string_vec_deinit) string_vec names = {0};
    for (size_t i = 1; i < parser->spellings.count; i++) {
        vec_push(&names, must_strdup(parser->spellings.items[i] + strlen("--")));
        if (!setting.entry && !strcmp(*vec_last(&names), name))
            setting.entry = (size_t)parser->long_options.items[i].val - FIRST_LONG_CODE;
    }
    if (!setting.entry)
        return error_suggest(
            error_usage("%s: '%s' has no option '%s'", setting.origin, line->command, name), name,
            &names, "use the long names that its --help lists");
    struct entry entry = parser->entries.items[setting.entry];
    setting.spec = entry.spec;
    bool is_yes = is_word_of("true yes on 1", value), is_no = is_word_of("false no off 0", value);
    if (!entry.spec->value_name && !is_yes && !is_no)
        return error_usage("%s: '%s' is true or false, not '%s'", setting.origin, name, value);
    bool takes_no_value = !entry.spec->value_name ||
                          (entry.spec->kind >= OPTION_OPTIONAL && *value && !strcmp(value, "true"));
    setting.value = takes_no_value ? NULL : value;
    if (entry.spec->kind == OPTION_SWITCH)
        setting.entry += is_no ? (entry.is_negation ? -1 : 1) : 0;
    else if (!entry.is_negation)
        add_entry(parser, (struct entry){entry.spec, entry.field, true, entry.table});
    if (entry.spec->kind == OPTION_SWITCH ||
        (!entry.is_negation && (entry.spec->value_name || is_yes)))
        vec_push(&parser->defaults, setting);
    return NULL;
}

static bool is_overridden(const struct parser *parser, const struct command_line *line,
                          const struct option_spec *spec)
{
    VEC_EACH (given, &parser->given) {
        if (given->spec == spec)
            return true;
        for (const char *const *alternatives = line->alternatives; alternatives && *alternatives;
             alternatives++)
            if (is_word_of(*alternatives, spec->name) &&
                is_word_of(*alternatives, given->spec->name))
                return true;
    }
    return false;
}

static char *spell(const struct entry *entry, const char *value)
{
    const struct option_spec *spec = entry->spec;
    if (!spec->name)
        return must_asprintf("-%c%s", spec->letter, value ? value : "");
    return must_asprintf("--%s%s%s%s", entry->is_negation ? "no-" : "", spec->name,
                         value ? "=" : "", value ? value : "");
}

static struct error *apply_setting(const struct parser *parser, const struct command_line *line,
                                   const struct setting *setting)
{
    const struct entry *entry = &parser->entries.items[setting->entry];
    if (entry->is_negation && entry->spec->kind != OPTION_SWITCH)
        return NULL;
    if (line->applied)
        vec_push(line->applied,
                 (struct applied_option){entry->table, spell(entry, setting->value)});
    return with_perf_meaning(
        option_apply(entry->spec, entry->field, entry->is_negation, setting->value), line,
        entry->spec, setting->code, setting->value);
}

static struct error *read_arguments(struct parser *parser, struct command_line *line, int argc,
                                    char **argv)
{
    const char *letters = buf_string(&parser->letters);
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (text_starts_with(argv[i], "--"))
            settle_abbreviation(parser, line->command, argv[i] + 2);
    vec_push(&parser->long_options, (struct option){0});
    optind = 0;
    for (int code;
         (code = getopt_long(argc, argv, letters, parser->long_options.items, NULL)) != -1;) {
        const struct entry *entry = entry_of(parser, code);
        if (!entry)
            return refusal(parser, line, argv[optind - 1]);
        line->showed_help = entry->spec == &help_spec;
        if (line->showed_help)
            return NULL;
        const char *value = optarg;
        if (entry->spec->kind == OPTION_OPTIONAL && !entry->is_negation && !value &&
            optind < argc && argv[optind][0] != '-')
            value = argv[optind++];
        vec_push(&parser->given,
                 (struct setting){entry->spec, (size_t)(entry - parser->entries.items), code, value,
                                  NULL});
    }
    line->rest = argv + optind;
    if (line->operands || !*line->rest)
        return NULL;
    VEC_EACH (entry, &parser->entries)
        if (entry->spec->name && !strcmp(entry->spec->name, "input"))
            return error_usage("unexpected argument '%s'; a recording is given with -i",
                               *line->rest);
    return error_usage("unexpected argument '%s'; see '%s --help'", *line->rest, line->command);
}

struct error *options_parse(struct command_line *line, int argc, char **argv)
{
    AUTO(parser_deinit) struct parser parser = {0};
    parser_init(&parser, line);
    for (size_t i = 0; line->defaults && i < line->defaults->count; i++)
        TRY(add_default(&parser, line, &line->defaults->items[i]));
    TRY(read_arguments(&parser, line, argc, argv));
    if (line->showed_help) {
        print_help(line);
        return NULL;
    }
    VEC_EACH (setting, &parser.defaults)
        if (!is_overridden(&parser, line, setting->spec))
            TRY(error_context(apply_setting(&parser, line, setting), "%s", setting->origin));
    VEC_EACH (setting, &parser.given)
        TRY(apply_setting(&parser, line, setting));
    return NULL;
}

void applied_options_deinit(struct applied_options *applied)
{
    VEC_EACH (option, applied)
        free(option->argument);
    vec_deinit(applied);
}

void option_defaults_deinit(struct option_defaults *defaults)
{
    VEC_EACH (setting, defaults) {
        free(setting->name);
        free(setting->value);
        free(setting->origin);
    }
    vec_deinit(defaults);
}
