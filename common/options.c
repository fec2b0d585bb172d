#include "common/options.h"

#include "common/idset.h"
#include "common/suggest.h"
#include "common/text.h"
#include "common/units.h"

#include <getopt.h>
#include <stdio.h>

enum { FIRST_LONG_CODE = 256, HELP_COLUMN = 30 };

struct entry {
    const struct option_spec *spec;
    void *field;
    bool is_negation;
};

/* The tables in getopt's terms. Entry i has the code FIRST_LONG_CODE + i. */
struct parser {
    VEC(struct entry) entries;
    VEC(struct option) long_options;
    string_vec spellings;
    struct buf letters;
};

static const struct option_spec help_spec = {.name = "help", .letter = 'h'};

static void parser_deinit(struct parser *parser)
{
    vec_deinit(&parser->entries);
    vec_deinit(&parser->long_options);
    string_vec_deinit(&parser->spellings);
    buf_deinit(&parser->letters);
}

static void add_entry(struct parser *parser, struct entry entry)
{
    const struct option_spec *spec = entry.spec;
    int arity = !spec->value_name ? no_argument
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
            add_entry(parser, (struct entry){spec, field, false});
            if (spec->kind == OPTION_SWITCH)
                add_entry(parser, (struct entry){spec, field, true});
        }
    }
    vec_push(&parser->long_options, (struct option){0});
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
    printf("Usage: %s [options]%s%s\n\n%s\n", line->command, line->operands ? " " : "",
           line->operands ? line->operands : "", line->description);
    for (size_t i = 0; i < line->group_count; i++) {
        const struct option_group *group = &line->groups[i];
        printf("\n%s:\n", group->title);
        for (const struct option_spec *spec = group->specs; spec->name || spec->letter; spec++)
            if (spec->help)
                print_option(spec);
    }
    printf("\nExamples:\n%s", line->examples);
}

static struct error *apply(const struct entry *entry, const char *value)
{
    void *field = entry->field;
    switch (entry->spec->kind) {
    case OPTION_FLAG:
        *(bool *)field = true;
        break;
    case OPTION_SWITCH:
        *(enum choice *)field = entry->is_negation ? CHOICE_NO : CHOICE_YES;
        break;
    case OPTION_STRING:
        *(const char **)field = value;
        return *value ? NULL : error_usage("the value is empty");
    case OPTION_NUMBER:
        if (!parse_number(value, field) || !*(uint64_t *)field)
            return error_usage("'%s' is not a whole number above 0", value);
        break;
    case OPTION_LIST:
        text_split(value, ",", field);
        return ((string_vec *)field)->count ? NULL : error_usage("the list is empty");
    case OPTION_CPUS:
        return idset_parse(field, value, MAX_CPUS);
    case OPTION_PIDS:
        return idset_parse(field, value, MAX_PID + 1);
    case OPTION_CALL:
    case OPTION_OPTIONAL:
        return entry->spec->parse(field, value);
    case OPTION_ATTACHED:
        return entry->spec->parse(field, value && *value == '=' ? value + 1 : value);
    case OPTION_IGNORED:
        break;
    }
    return NULL;
}

static struct error *with_option_name(struct error *error, const struct option_spec *spec, int code)
{
    return code < FIRST_LONG_CODE ? error_context(error, "-%c", spec->letter)
                                  : error_context(error, "--%s", spec->name);
}

/* getopt refused `word`; `optopt` tells which option it took it for, if any. */
static struct error *refusal(const struct parser *parser, const struct command_line *line,
                             const char *word)
{
    AUTO_FREE char *see_help = must_asprintf("see '%s --help'", line->command);
    const struct entry *entry = entry_of(parser, optopt);
    if (entry) {
        const char *value_name = entry->spec->value_name;
        return with_option_name(value_name
                                    ? error_usage("needs a value (%s); %s", value_name, see_help)
                                    : error_usage("takes no value; %s", see_help),
                                entry->spec, optopt);
    }
    if (optopt)
        return error_usage("unknown option -%c; %s", optopt, see_help);
    AUTO_FREE char *name = must_strndup(word, strcspn(word, "="));
    return error_suggest(error_usage("unknown option %s", name), name, &parser->spellings,
                         see_help);
}

struct error *options_parse(struct command_line *line, int argc, char **argv)
{
    AUTO(parser_deinit) struct parser parser = {0};
    parser_init(&parser, line);
    const char *letters = buf_string(&parser.letters);
    optind = 0;
    for (int code;
         (code = getopt_long(argc, argv, letters, parser.long_options.items, NULL)) != -1;) {
        const struct entry *entry = entry_of(&parser, code);
        if (!entry)
            return refusal(&parser, line, argv[optind - 1]);
        if (entry->spec == &help_spec) {
            print_help(line);
            line->showed_help = true;
            return NULL;
        }
        const char *value = optarg;
        if (entry->spec->kind == OPTION_OPTIONAL && !value && optind < argc &&
            argv[optind][0] != '-')
            value = argv[optind++];
        TRY(with_option_name(apply(entry, value), entry->spec, code));
    }
    line->rest = argv + optind;
    if (!line->operands && *line->rest)
        return error_usage("unexpected argument '%s'; see '%s --help'", *line->rest, line->command);
    return NULL;
}
