#include "analyzer/cli/commands/probe_definitions.h"

#include "analyzer/probes/finder.h"
#include "common/cli/terminal.h"
#include "common/text.h"

#include <stdio.h>

#define RETURN_SUFFIX "%return"

/* The same in the syntax of -e. A name that it gives to the event is dropped. */
static char *translate(const char *definition, const char *binary)
{
    const char *fields = strchrnul(definition, ' '), *equals = strchr(definition, '=');
    const char *start = equals && equals < fields ? equals + 1 : definition;
    AUTO_FREE char *place = must_strndup(start, (size_t)(fields - start));
    bool returns = text_ends_with(place, RETURN_SUFFIX);
    if (returns)
        place[strlen(place) - strlen(RETURN_SUFFIX)] = '\0';
    if (binary && (*place == '%' || text_starts_with(place, MARKER_PREFIX)))
        return must_asprintf("%s@%s%s", place + (*place == '%'), binary, fields);
    if (!binary)
        return must_asprintf("k%sprobe:%s", returns ? "ret" : "", place);
    return must_asprintf("u%sprobe:%s:%s%s", returns ? "ret" : "", binary, place, fields);
}

struct error *probe_definition_try(const char *definition, const char *binary,
                                   const struct environment *environment, bool is_quiet)
{
    AUTO_FREE char *event = translate(definition, binary);
    const char *more = definition + strcspn(definition, " =:+@;%");
    if (*more && strcmp(more, RETURN_SUFFIX) != 0)
        return error_usage(
            "a probe needs no defining; give it to record, stat or top, as in -e '%s'%s", event,
            !binary && strchr(definition, ' ') ? ". In the kernel, it has no fields" : "");
    AUTO(event_list_deinit) struct event_list events = {0};
    TRY(event_list_parse(&events, event));
    TRY(probes_make(&events, probe_find, &(struct target){0}, NULL, environment));
    AUTO_FREE char *inert = text_inert(event);
    if (!is_quiet)
        printf("It can be probed, and needs no adding. Use it as in:\n\n"
               "  dotperf record -e '%s' -a -- sleep 1\n",
               inert);
    return NULL;
}
