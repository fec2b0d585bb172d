#include "recorder/events/vendor.h"

#define REPLACEABLE __attribute__((weak))

static const char *find(const struct event_list *list, const char *name)
{
    size_t length = strlen(name);
    VEC_EACH (definition, &list->definitions)
        if (!strncasecmp(*definition, name, length) && strcspn(*definition, "=") == length)
            return *definition + length + 1;
    return NULL;
}

struct error *vendor_define(struct event_list *list, const char *name, const char **definition)
{
    if (!find(list, name))
        TRY(vendor_look_up(list, name));
    *definition = find(list, name);
    return NULL;
}

REPLACEABLE struct error *vendor_add_file(struct event_list *list, const char *path)
{
    (void)list;
    return error_usage("only dotperf can read %s; run 'dotperf record'", path);
}

REPLACEABLE struct error *vendor_look_up(struct event_list *list, const char *name)
{
    (void)list;
    (void)name;
    return NULL;
}

REPLACEABLE void vendor_list_names(const struct event_list *list, string_vec *names)
{
    (void)list;
    (void)names;
}
