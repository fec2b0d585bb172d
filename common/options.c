#include "common/options.h"

#include "common/idset.h"
#include "common/suggest.h"
#include "common/text.h"
#include "common/units.h"

struct error *option_apply(const struct option_spec *spec, void *field, bool is_negation,
                           const char *value)
{
    switch (spec->kind) {
    case OPTION_FLAG:
        *(bool *)field = true;
        break;
    case OPTION_SWITCH:
        *(enum choice *)field = is_negation ? CHOICE_NO : CHOICE_YES;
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
        return spec->parse(field, value);
    case OPTION_ATTACHED:
        return spec->parse(field, value && *value == '=' ? value + 1 : value);
    case OPTION_IGNORED:
        break;
    }
    return NULL;
}

static struct error *apply_setting(const struct option_group *groups, size_t group_count,
                                   const char *setting)
{
    AUTO_FREE char *name = must_strndup(setting, strcspn(setting, "="));
    const char *value = setting[strlen(name)] ? setting + strlen(name) + 1 : NULL;
    AUTO(string_vec_deinit) string_vec known = {0};
    for (const struct option_group *group = groups; group < groups + group_count; group++) {
        for (const struct option_spec *spec = group->specs; spec->name || spec->letter; spec++) {
            if (!spec->name)
                continue;
            vec_push(&known, must_strdup(spec->name));
            bool is_negation = spec->kind == OPTION_SWITCH && text_starts_with(name, "no-");
            if (strcmp(name + (is_negation ? strlen("no-") : 0), spec->name) != 0)
                continue;
            if (value && !spec->value_name)
                return error_usage("%s: takes no value", name);
            if (!value && spec->value_name && spec->kind != OPTION_OPTIONAL &&
                spec->kind != OPTION_ATTACHED)
                return error_usage("%s: needs a value (%s)", name, spec->value_name);
            return error_context(
                option_apply(spec, (char *)group->target + spec->offset, is_negation, value), "%s",
                name);
        }
    }
    AUTO(buf_deinit) struct buf advice = {0};
    VEC_EACH (each, &known)
        buf_printf(&advice, "%s%s", advice.size ? ", " : "use ", *each);
    return error_suggest(error_usage("unknown option '%s'", name), name, &known,
                         buf_string(&advice));
}

struct error *options_apply(const struct option_group *groups, size_t group_count,
                            const char *const *settings)
{
    for (; settings && *settings; settings++)
        TRY(apply_setting(groups, group_count, *settings));
    return NULL;
}

struct error *option_parse_milliseconds(void *field, const char *value)
{
    uint64_t delay_ms;
    if (!parse_decimal(value, &delay_ms) || delay_ms > INT32_MAX)
        return error_usage("'%s' is not a number of milliseconds", value);
    *(uint64_t *)field = delay_ms * NS_PER_MS;
    return NULL;
}

struct error *option_parse_seconds(void *field, const char *value)
{
    uint64_t *duration_ns = field;
    if (!parse_seconds(value, duration_ns) || !*duration_ns || *duration_ns > INT64_MAX)
        return error_usage("'%s' is not a number of seconds above 0, such as 2.5", value);
    return NULL;
}

struct error *option_parse_percent(void *field, const char *value)
{
    return parse_percent(value, field)
               ? NULL
               : error_usage("'%s' is not a percentage from 0 to 100", value);
}
