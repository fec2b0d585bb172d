#include "recorder/rotation_options.h"

#include "common/text.h"
#include "common/units.h"
#include "recorder/cgroups.h"
#include "recorder/options.h"

#include <ctype.h>

#define MIN_KEEP_BYTES MIB

enum { MAX_LABELS = 256, MAX_LABEL_BYTES = 4096 };

/* A number with s, m, h or d after it. */
static bool parse_span(const char *text, uint64_t *span_ns)
{
    static const char units[] = "smhd";
    static const uint64_t seconds[] = {1, 60, 3600, 86400};
    const char *unit = *text ? strchr(units, text[strlen(text) - 1]) : NULL;
    AUTO_FREE char *number = must_strndup(text, strlen(text) - !!unit);
    return unit && parse_seconds(number, span_ns) &&
           !__builtin_mul_overflow(*span_ns, seconds[unit - units], span_ns) && *span_ns &&
           *span_ns <= INT64_MAX;
}

static struct error *parse_rotate(void *field, const char *value)
{
    struct rotation_options *rotation = field;
    rotation->is_wanted = true;
    return parse_span(value, &rotation->interval_ns)
               ? NULL
               : option_parse_seconds(&rotation->interval_ns, value);
}

static struct error *parse_switch_output(void *field, const char *value)
{
    struct rotation_options *rotation = field;
    rotation->is_wanted = true;
    if (!value || !strcmp(value, "signal") || parse_span(value, &rotation->interval_ns) ||
        (parse_size(value, &rotation->size_bytes) && rotation->size_bytes))
        return NULL;
    return error_usage("'%s' is not signal, a size such as 100M, or a time such as 30s or 5m",
                       value);
}

static struct error *parse_keep(void *field, const char *value)
{
    if ((parse_size(value, field) || parse_decimal(value, field)) &&
        *(uint64_t *)field >= MIN_KEEP_BYTES)
        return NULL;
    return error_usage("'%s' is not a size of at least 1M, such as 2G", value);
}

static struct error *parse_label(void *field, const char *value)
{
    string_vec *labels = field;
    size_t length = 0;
    while (isascii(value[length]) &&
           (isalnum(value[length]) || (value[length] && strchr("_-./", value[length]))))
        length++;
    if (strlen(value) > MAX_LABEL_BYTES || labels->count == MAX_LABELS)
        return error_usage("there may be %d labels, of %d bytes each", MAX_LABELS, MAX_LABEL_BYTES);
    if (!length || value[length] != '=')
        return error_usage("'%s' is not KEY=VALUE, with a key of letters, digits and _-./", value);
    VEC_EACH (label, labels) {
        if (!strncmp(*label, value, length + 1)) {
            free(*label);
            *label = must_strdup(value);
            return NULL;
        }
    }
    vec_push(labels, must_strdup(value));
    return NULL;
}

#define FIELD(name) offsetof(struct rotation_options, name)

const struct option_spec rotation_option_specs[] = {
    {"rotate", 0, OPTION_CALL, "SECONDS",
     "make DIR a folder of segments, and start a new one this\noften, and at SIGUSR2", 0,
     parse_rotate},
    {"switch-output", 0, OPTION_ATTACHED, "signal|SIZE|TIME",
     "the same, at SIGUSR2 only, or also after a size such as\n100M or a time such as 30s", 0,
     parse_switch_output},
    {"keep", 0, OPTION_CALL, "SIZE", "delete the oldest segments to keep the folder this small",
     FIELD(keep_bytes), parse_keep},
    {"switch-max-files", 0, OPTION_NUMBER, "N", "delete all but this many segments",
     FIELD(most_segments), NULL},
    {"on-rotate", 0, OPTION_STRING, "COMMAND",
     "run this in sh for each closed segment, whose path is $1,\nuntil it succeeds", FIELD(command),
     NULL},
    {0},
};

const struct option_spec label_option_specs[] = {
    {"label", 0, OPTION_CALL, "KEY=VALUE", "mark the recording; may be repeated", 0, parse_label},
    {0},
};

static struct error *check_combination(const struct record_options *options)
{
    if (!strcmp(options->output, "-"))
        return error_usage("a stream cannot rotate; record into a directory");
    if (options->max_size_bytes)
        return error_usage("--max-size ends a capture, and rotation goes on; give --keep");
    VEC_EACH (event, &options->events)
        if (event->reads_group)
            return error_usage("the counts of :S run on from one segment to the next, so none "
                               "could be read alone; leave out :S");
    return NULL;
}

struct error *rotation_options_settle(struct record_options *options)
{
    const struct rotation_options *rotation = &options->rotation;
    if (options->overwrite)
        return rotation->size_bytes || rotation->keep_bytes || rotation->command
                   ? error_usage("--overwrite saves its rings at a signal or a time, and takes no "
                                 "size, --keep or --on-rotate; --switch-max-files bounds it")
                   : NULL;
    if (!rotation->is_wanted)
        return rotation->keep_bytes || rotation->most_segments || rotation->command
                   ? error_usage("--keep, --switch-max-files and --on-rotate are about segments; "
                                 "add --rotate SECONDS")
                   : NULL;
    TRY(check_combination(options));
    options->all_cgroups = options->all_cgroups || !failed(cgroups_check());
    return NULL;
}
