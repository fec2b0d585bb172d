#include "common/suggest.h"

#include "common/buf.h"

#include <ctype.h>

enum { MAX_NAME_LENGTH = 128, MAX_SUGGESTIONS = 3, FAR = 1000 };

static size_t edit_distance(const char *a, const char *b)
{
    size_t b_length = strlen(b), row[MAX_NAME_LENGTH + 1];
    if (strlen(a) > MAX_NAME_LENGTH || b_length > MAX_NAME_LENGTH)
        return FAR;
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            bool differs = tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]);
            size_t best = min_u64(diagonal + differs, min_u64(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[b_length];
}

/* A name that contains what was typed is close, however much longer it is. */
static size_t distance(const char *typed, const char *candidate)
{
    size_t edits = edit_distance(typed, candidate);
    return strlen(typed) >= 4 && strstr(candidate, typed) ? min_u64(edits, 2) : edits;
}

struct error *error_suggest(struct error *error, const char *typed, const string_vec *candidates,
                            const char *otherwise)
{
    size_t nearest = FAR, shown = 0;
    VEC_EACH (candidate, candidates)
        nearest = min_u64(nearest, distance(typed, *candidate));
    if (nearest > max_u64(2, strlen(typed) / 3))
        return error_advise(error, "%s", otherwise);
    AUTO(buf_deinit) struct buf names = {0};
    for (size_t wanted = nearest; wanted <= nearest + 1; wanted++)
        VEC_EACH (candidate, candidates)
            if (shown < MAX_SUGGESTIONS && distance(typed, *candidate) == wanted)
                buf_printf(&names, "%s%s", shown++ ? " or " : "", *candidate);
    return error_advise(error, "did you mean %s?", buf_string(&names));
}
