#include "common/cli/perf_omissions.h"

#include "common/text.h"

#include <fnmatch.h>

bool globs_match(const char *globs, const char *text)
{
    AUTO(string_vec_deinit) string_vec patterns = {0};
    text_split(globs, ",", &patterns);
    VEC_EACH (pattern, &patterns)
        if (fnmatch(*pattern, text, 0) == 0)
            return true;
    return false;
}

bool command_is_among(const char *command, const char *globs)
{
    const char *space = strchr(command, ' ');
    return globs_match(globs, space ? space + 1 : command);
}

const char *perf_omission_advice(const char *command, const char *spelling)
{
    const struct perf_omission *const tables[] = {perf_reading_omissions, perf_recording_omissions};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        for (const struct perf_omission *row = tables[i]; row->commands; row++)
            if (command_is_among(command, row->commands) && globs_match(row->spellings, spelling))
                return row->advice;
    if (!text_starts_with(spelling, "--no-"))
        return NULL;
    AUTO_FREE char *positive = must_asprintf("--%s", spelling + strlen("--no-"));
    return perf_omission_advice(command, positive);
}
