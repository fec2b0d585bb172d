#include "common/suggest.h"

#include "common/buf.h"

#include <ctype.h>

enum { MAX_NAME_LENGTH = 128, MAX_SUGGESTIONS = 3, FAR = 1000 };

static bool differ(char a, char b)
{
    return tolower((unsigned char)a) != tolower((unsigned char)b);
}

/* Two neighbours that changed places are one edit. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strlen(b), rows[3][MAX_NAME_LENGTH + 1];
    if (a_length > MAX_NAME_LENGTH || b_length > MAX_NAME_LENGTH)
        return FAR;
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i - 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = min_u64(above[j - 1] + differ(a[i - 1], b[j - 1]),
                             min_u64(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && !differ(a[i - 1], b[j - 2]) && !differ(a[i - 2], b[j - 1]))
                row[j] = min_u64(row[j], rows[(i - 2) % 3][j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

/* Near is one edit in four letters, or a name that contains what was typed. The rest are FAR. */
static size_t distance(const char *typed, const char *candidate)
{
    size_t letters = strlen(typed) - strspn(typed, "-"), edits = edit_distance(typed, candidate);
    if (letters >= 4 && strstr(candidate, typed))
        return min_u64(edits, 2);
    return edits <= (letters + 1) / 4 ? edits : FAR;
}

struct error *error_suggest(struct error *error, const char *typed, const string_vec *candidates,
                            const char *otherwise)
{
    size_t nearest = FAR, shown = 0;
    VEC_EACH (candidate, candidates)
        nearest = min_u64(nearest, distance(typed, *candidate));
    if (nearest == FAR)
        return error_advise(error, "%s", otherwise);
    AUTO(buf_deinit) struct buf names = {0};
    for (size_t wanted = nearest; wanted <= nearest + 1; wanted++)
        VEC_EACH (candidate, candidates)
            if (shown < MAX_SUGGESTIONS && distance(typed, *candidate) == wanted)
                buf_printf(&names, "%s%s", shown++ ? " or " : "", *candidate);
    return error_advise(error, "did you mean %s?", buf_string(&names));
}
