#include "analyzer/cli/commands/config.h"

#include <errno.h>
#include <ini.h>

#include "analyzer/cli/commands/commands.h"
#include "analyzer/profile/sort_keys.h"
#include "common/cli/command_line.h"
#include "common/file.h"
#include "common/suggest.h"
#include "common/text.h"

struct config {
    const char *path, *command;
    const string_vec *all_commands;
    struct option_defaults *defaults;
    char *rest;
    int line;
    struct error *error;
};

/* It counts the lines, and trims them: inih would take an indented one for more of the last value.
 */
static char *next_line(char *room, int room_bytes, void *argument)
{
    struct config *config = argument;
    if (!config->rest || config->error)
        return NULL;
    config->line++;
    size_t length = strcspn(config->rest, "\r\n");
    bool is_crlf = text_starts_with(config->rest + length, "\r\n");
    char *line = strsep(&config->rest, "\r\n");
    config->rest = is_crlf ? config->rest + 1 : config->rest;
    for (char *mark = line; (mark = strchr(mark, '#')); mark++)
        if (mark > line && strchr(" \t", mark[-1]))
            *mark = ';'; /* which inih takes for a comment after a value too */
    if (snprintf(room, (size_t)room_bytes, "%s", text_trim(line)) >= room_bytes - 1 &&
        !strchr("#;", *room))
        config->error =
            error_usage("%s:%d: the line is longer than %d characters; split a list over several",
                        config->path, config->line, room_bytes - 2);
    return config->error ? NULL : room;
}

/* A default is for every recording, so none of them can tell whether a bare word is a field. */
static struct error *check_sort_keys(const struct config *config, const char *value)
{
    struct sort_order order = {0};
    error_free(sort_order_parse(&order, value));
    for (const struct sort_key *key = order.keys; key < order.keys + order.count; key++)
        if (key->is_bare)
            return error_usage(
                "%s:%d: --sort: unknown sort key '%s'; in this file, a field is field:NAME",
                config->path, config->line, key->name);
    return NULL;
}

static int take_setting(void *argument, const char *section, const char *name, const char *value)
{
    struct config *config = argument;
    bool is_known = false;
    VEC_EACH (command, config->all_commands)
        is_known |= !strcmp(*command, section);
    if (!*section)
        config->error =
            error_usage("%s:%d: '%s' is in no section; put it under a command, such as [record]",
                        config->path, config->line, name);
    else if (!is_known)
        config->error = error_suggest(error_usage("%s:%d: '%s' is under [%s], which is no command",
                                                  config->path, config->line, name, section),
                                      section, config->all_commands, "see 'dotperf --help'");
    size_t length = strlen(value);
    bool is_quoted = length >= 2 && strchr("\"'", *value) && value[length - 1] == *value;
    if (!strcmp(section, config->command))
        vec_push(
            config->defaults,
            (struct option_default){must_strdup(name + strspn(name, "-")),
                                    must_strndup(value + is_quoted, length - 2 * (size_t)is_quoted),
                                    must_asprintf("%s:%d", config->path, config->line)});
    if (!config->error && !strcmp(section, config->command) &&
        !strcmp(vec_last(config->defaults)->name, "sort"))
        config->error = check_sort_keys(config, vec_last(config->defaults)->value);
    return true;
}

struct error *config_read(const char *command, struct option_defaults *defaults)
{
    const char *root = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    bool has_root = root && *root;
    AUTO_FREE char *path = must_asprintf("%s%s/dotperf/config",
                                         has_root ? root
                                         : home   ? home
                                                  : "",
                                         has_root ? "" : "/.config");
    AUTO(buf_deinit) struct buf text = {0};
    struct stat status;
    if (stat(path, &status) < 0) /* also behind another user's HOME, as after su */
        return NULL;
    TRY(file_read(path, MIB, &text));
    if (strlen(buf_string(&text)) < text.size)
        return error_usage("%s is not plain text; save it as UTF-8", path);
    AUTO(string_vec_deinit) string_vec all_commands = {0};
    commands_list(&all_commands);
    struct config config = {path, command, &all_commands, defaults, text.data, 0, NULL};
    int bad_line = ini_parse_stream(next_line, &config, take_setting, &config);
    return bad_line
               ? error_first(error_usage("%s:%d: this is neither '[command]' nor 'option = value'",
                                         path, bad_line),
                             config.error)
               : config.error;
}

struct error *config_parse(struct option_defaults *defaults, struct command_line *line, int argc,
                           char **argv)
{
    TRY(config_read(argv[0], defaults));
    line->defaults = defaults;
    return options_parse(line, argc, argv);
}
