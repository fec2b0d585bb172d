#include "analyzer/samples/pattern.h"

#include "common/buf.h"
#include "common/text.h"

#include <ctype.h>

#define SPECIAL_CHARACTERS "\\^$.|?*+()[{"
/* The C library writes out each repetition, so nested ones take memory without bound. */
enum { MOST_REPETITIONS = 1000, LONGEST_PATTERN_BYTES = 16384 };

static void add_literal(struct buf *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        buf_fill(out, '\\', strchr(SPECIAL_CHARACTERS, text[i]) != NULL);
        buf_add_char(out, text[i]);
    }
}

/* The length of a name such as [blocked] that is a whole alternative at `at`, or 0. */
static size_t bracketed_name_length(const char *text, const char *at)
{
    size_t length = strcspn(at, "]") + 1;
    if (!at[length - 1] || length < 5 || strchr("^[\\", at[1]) || at[2] == '-')
        return 0;
    bool is_anchored = at > text && at[-1] == '^';
    if (is_anchored)
        return at[length] == '$' ? length : 0;
    bool is_first = at == text || at[-1] == '|',
         is_in_group = at > text && at[-1] == '(' && at[length] == '|';
    return is_in_group || (is_first && strchr("|)", at[length])) ? length : 0;
}

/* The length of a part of a name at `at` that would mean nothing useful as an expression, or 0. */
static size_t literal_length(const char *text, const char *at)
{
    if (text_starts_with(at, "()") || text_starts_with(at, "[]"))
        return 2;
    if (text_starts_with(at, "(*") && strchr(at, ')')) /* Go's main.(*Server).Run */
        return strcspn(at, ")") + 1;
    if (*at == '[')
        return bracketed_name_length(text, at);
    return *at == '{' && !isdigit((unsigned char)at[1]);
}

static const char *class_of_escape(char letter)
{
    return letter == 'd'   ? "[:digit:]"
           : letter == 's' ? "[:space:]"
           : letter == 'w' ? "[:alnum:]_"
                           : NULL;
}

/* These two take what is at `*at`. In POSIX's sets a backslash would be only itself. */
static struct error *translate_set(const char **at, struct buf *out)
{
    const char *next = *at + 1 + ((*at)[1] == '^');
    buf_add(out, *at, (size_t)(next - *at));
    for (const char *first = next; *next && (*next != ']' || next == first); next++) {
        const char *class_end = text_starts_with(next, "[:") ? strstr(next, ":]") : NULL;
        if (class_end) {
            buf_add(out, next, (size_t)(class_end + 2 - next));
            next = class_end + 1;
        } else if (*next != '\\' || !next[1]) {
            buf_add_char(out, *next);
        } else if (class_of_escape(*++next)) {
            buf_add_string(out, class_of_escape(*next));
        } else {
            buf_printf(out, strchr("]-^", *next) ? "[.%c.]" : "%c", *next);
        }
    }
    *at = next;
    return *next ? NULL : error_usage("a [ has no ]");
}

static struct error *translate_escape(const char **at, struct buf *out)
{
    char letter = (*at)[1];
    if (!letter)
        return error_usage("it ends in a backslash");
    *at += 2;
    const char *class = class_of_escape((char)tolower((unsigned char)letter));
    if (letter == 'Q') {
        const char *end = strstr(*at, "\\E");
        size_t length = end ? (size_t)(end - *at) : strlen(*at);
        add_literal(out, *at, length);
        *at += length + (end ? 2 : 0);
    } else if (class) {
        buf_printf(out, "[%s%s]", letter < 'a' ? "^" : "", class);
    } else if (letter == 'b' || letter == 'B') {
        buf_printf(out, "\\%c", letter);
    } else if (isalnum((unsigned char)letter)) {
        return error_usage("\\%c is not supported", letter);
    } else {
        add_literal(out, &letter, 1);
    }
    return NULL;
}

static uint64_t most_repetitions(const char *bounds)
{
    char *end;
    uint64_t least = strtoull(bounds, &end, 10);
    uint64_t most = max_u64(least, *end == ',' ? strtoull(end + 1, NULL, 10) : 0);
    return min_u64(max_u64(most, 1), MOST_REPETITIONS + 1);
}

static struct error *translate(const char *text, struct buf *out)
{
    uint64_t repetitions = 1;
    size_t depth = 0;
    for (const char *at = text; *at;) {
        size_t literal = literal_length(text, at);
        if (literal) {
            add_literal(out, at, literal);
            at += literal;
        } else if (*at == '\\') {
            TRY(translate_escape(&at, out));
        } else if (*at == '[') {
            TRY(translate_set(&at, out));
        } else if (*at == '|' && (at == text || (!depth && strchr("|", at[1])))) {
            return error_usage("an empty alternative would match every name");
        } else if (*at == ')' && !depth) {
            return error_usage("a ) has no (");
        } else if (*at == '{' && (repetitions *= most_repetitions(at + 1)) > MOST_REPETITIONS) {
            return error_usage("its repetitions multiply to more than %d", MOST_REPETITIONS);
        } else {
            depth += (*at == '(') - (*at == ')');
            buf_add_char(out, *at);
            at += text_starts_with(at, "(?:") ? 3 : 1;
        }
    }
    return depth ? error_usage("a ( has no )") : NULL;
}

static struct error *compile(struct pattern *pattern)
{
    bool ignores_case = text_starts_with(pattern->text, "(?i)");
    AUTO(buf_deinit) struct buf posix = {0};
    TRY(translate(pattern->text + (ignores_case ? strlen("(?i)") : 0), &posix));
    int code = regcomp(&pattern->regex, buf_string(&posix),
                       REG_EXTENDED | REG_NOSUB | (ignores_case ? REG_ICASE : 0));
    pattern->is_compiled = !code;
    if (!code)
        return NULL;
    if (code == REG_BADRPT)
        return error_usage("a *, + or ? has nothing before it to repeat");
    char reason[128];
    regerror(code, &pattern->regex, reason, sizeof(reason));
    return error_usage("%s", reason);
}

struct error *pattern_init(struct pattern *pattern, const char *text)
{
    *pattern = (struct pattern){.text = text};
    if (!*text)
        return error_usage("the expression is empty");
    if (strlen(text) > LONGEST_PATTERN_BYTES)
        return error_usage("an expression has at most %d bytes; give several shorter ones",
                           LONGEST_PATTERN_BYTES);
    struct error *error = strpbrk(text, SPECIAL_CHARACTERS) ? compile(pattern) : NULL;
    return error_advise(error_context(error, "'%s' is not a regular expression", text),
                        "for a name as it stands, put \\Q before it");
}

bool pattern_matches(const struct pattern *pattern, const char *name)
{
    if (!pattern->is_compiled)
        return strstr(name, pattern->text);
    return !strcmp(name, pattern->text) || regexec(&pattern->regex, name, 0, NULL, 0) == 0;
}

void pattern_deinit(struct pattern *pattern)
{
    if (pattern->is_compiled)
        regfree(&pattern->regex);
    pattern->is_compiled = false;
}
