#include "common/units.h"

#include "common/text.h"

#include <ctype.h>
#include <stdio.h>

static bool take_decimal(const char **text, uint64_t *value)
{
    const char *start = *text;
    for (*value = 0; isdigit((unsigned char)**text); ++*text)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, **text - '0', value))
            return false;
    return *text > start;
}

bool parse_decimal(const char *text, uint64_t *value)
{
    return take_decimal(&text, value) && !*text;
}

bool parse_number(const char *text, uint64_t *value)
{
    if (text_starts_with(text, "0x"))
        return text_take_hex(&text, value) && !*text;
    return parse_decimal(text, value);
}

bool parse_size(const char *text, uint64_t *size_bytes)
{
    static const char units[] = "BKMG";
    if (!take_decimal(&text, size_bytes) || !*text)
        return false;
    const char *unit = strchr(units, toupper((unsigned char)*text++));
    if (!unit || (*text && strcasecmp(text, "B") != 0 && strcasecmp(text, "iB") != 0))
        return false;
    return !__builtin_mul_overflow(*size_bytes, UINT64_C(1) << 10 * (unit - units), size_bytes);
}

bool parse_seconds(const char *text, uint64_t *time_ns)
{
    uint64_t seconds = 0, fraction_ns = 0;
    bool starts_with_point = text[0] == '.' && text[1];
    if (!starts_with_point && !take_decimal(&text, &seconds))
        return false;
    if (*text == '.') {
        text++;
        for (uint64_t place = NS_PER_SECOND / 10; place && isdigit((unsigned char)*text);
             place /= 10)
            fraction_ns += place * (uint64_t)(*text++ - '0');
    }
    return !*text && !__builtin_mul_overflow(seconds, NS_PER_SECOND, time_ns) &&
           !__builtin_add_overflow(*time_ns, fraction_ns, time_ns);
}

bool parse_percent(const char *text, double *percent)
{
    char *end;
    *percent = strtod(text, &end);
    return end > text && (!*end || !strcmp(end, "%")) && *percent >= 0 && *percent <= 100;
}

struct short_text format_size(uint64_t size_bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    struct short_text result;
    size_t unit = 0;
    while (unit + 1 < ARRAY_SIZE(units) && size_bytes >> 10 * (unit + 1))
        unit++;
    uint64_t scale = UINT64_C(1) << 10 * unit;
    snprintf(result.text, sizeof(result.text), "%.*f %s", size_bytes % scale ? 1 : 0,
             (double)size_bytes / (double)scale, units[unit]);
    return result;
}

struct short_text format_duration(uint64_t duration_ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)duration_ns;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
        value /= 1000;
    int decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%.*f %s", decimals, value, units[unit]);
    return result;
}
