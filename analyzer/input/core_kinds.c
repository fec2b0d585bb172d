#include "analyzer/input/core_kinds.h"

#include "common/buf.h"
#include "common/text.h"

size_t core_kind_length(const char *event_name)
{
    static const char *const families[] = {"cpu_", "armv", "apple_"};
    size_t length = strcspn(event_name, "/:");
    for (size_t i = 0; event_name[length] == '/' && i < ARRAY_SIZE(families); i++)
        if (text_starts_with(event_name, families[i]))
            return length;
    return 0;
}

char *twins_name(const char *event_name)
{
    size_t length = core_kind_length(event_name);
    if (!length)
        return NULL;
    const char *terms = event_name + length + 1, *end = strrchr(terms, '/');
    /* The same numbers, as in event=0x3c, may mean different things to different cores. */
    if (!end || end == terms || terms[strcspn(terms, "=,/")] == '=')
        return NULL;
    const char *modifiers = end + 1 + (end[1] == ':');
    return must_asprintf("%.*s%s%s", (int)(end - terms), terms, *modifiers ? ":" : "", modifiers);
}
