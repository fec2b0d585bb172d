#include "analyzer/input/wall_time.h"

#include "common/text.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#define DIGITS "0123456789"
#define DAY_NS (86400 * NS_PER_SECOND)
#define LAST_SECOND (INT64_MAX / (int64_t)NS_PER_SECOND)

static bool take_char(const char **text, const char *any_of)
{
    bool is_there = **text && strchr(any_of, **text);
    *text += is_there;
    return is_there;
}

static bool take_number(const char **text, int least_digits, int most_digits, int most, int *value)
{
    int digits = 0;
    for (*value = 0; digits < most_digits && isdigit((unsigned char)**text); digits++)
        *value = *value * 10 + *(*text)++ - '0';
    return digits >= least_digits && *value <= most;
}

static bool take_seconds(const char **text, uint64_t *ns)
{
    size_t length = strspn(*text, DIGITS ".");
    AUTO_FREE char *number = must_strndup(*text, length);
    *text += length;
    return parse_seconds(number, ns);
}

/* "3:10" or "03:10:20.5". The midnight that ends a day is "24:00". */
static bool take_time_of_day(const char **text, uint64_t *ns)
{
    int hour, minute;
    *ns = 0;
    if (!take_number(text, 1, 2, 24, &hour) || !take_char(text, ":") ||
        !take_number(text, 2, 2, 59, &minute) ||
        (take_char(text, ":") && (!take_seconds(text, ns) || *ns >= 60 * NS_PER_SECOND)))
        return false;
    *ns += (uint64_t)(hour * 60 + minute) * 60 * NS_PER_SECOND;
    return *ns <= DAY_NS;
}

static bool take_date(const char **text, struct tm *day)
{
    int year, month, number;
    if (!take_number(text, 4, 4, 9999, &year) || !take_char(text, "-") ||
        !take_number(text, 2, 2, 12, &month) || !take_char(text, "-") ||
        !take_number(text, 2, 2, 31, &number))
        return false;
    *day = (struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = number};
    struct tm normal = *day;
    timegm(&normal);
    return month && normal.tm_mday == number;
}

/* "Z", "UTC", "+01", "-0330" or "+01:00", in seconds east of Greenwich. */
static bool parse_zone(const char *text, int *east)
{
    int sign = *text == '-' ? -1 : 1, hours, minutes = 0;
    *east = 0;
    if (!strcasecmp(text, "Z") || !strcasecmp(text, "UTC"))
        return true;
    if (!take_char(&text, "+-") || !take_number(&text, 2, 2, 23, &hours) ||
        ((take_char(&text, ":") || *text) && !take_number(&text, 2, 2, 59, &minutes)))
        return false;
    *east = sign * (hours * 60 + minutes) * 60;
    return !*text;
}

/* `east` is NULL for local time, in which a day need not have 24 hours. */
static uint64_t moment_on(struct tm day, uint64_t of_day_ns, const int *east)
{
    int seconds = (int)(of_day_ns / NS_PER_SECOND);
    day.tm_hour = seconds / 3600;
    day.tm_min = seconds / 60 % 60;
    day.tm_sec = seconds % 60;
    day.tm_isdst = -1;
    int64_t whole = east ? timegm(&day) - *east : mktime(&day);
    return whole < 0 ? 0 : min_u64(whole, LAST_SECOND) * NS_PER_SECOND + of_day_ns % NS_PER_SECOND;
}

/* That time of day, `days` after the day of `near_ns`. */
static uint64_t moment_near(uint64_t near_ns, int days, uint64_t of_day_ns)
{
    time_t seconds = (time_t)(near_ns / NS_PER_SECOND);
    struct tm day = {0};
    tzset();
    localtime_r(&seconds, &day);
    day.tm_mday += days;
    return moment_on(day, of_day_ns, NULL);
}

static bool parse_dated(const char *text, uint64_t *ns)
{
    struct tm day;
    uint64_t of_day_ns = 0;
    int east;
    if (!take_date(&text, &day) ||
        (*text && !(take_char(&text, "Tt ") && take_time_of_day(&text, &of_day_ns))))
        return false;
    take_char(&text, " ");
    if (*text && !parse_zone(text, &east))
        return false;
    *ns = moment_on(day, of_day_ns, *text ? &east : NULL);
    return true;
}

static uint64_t take_unit(const char **text)
{
    static const struct {
        const char *names;
        uint64_t seconds;
    } units[] = {{" s sec secs second seconds ", 1},
                 {" m min mins minute minutes ", 60},
                 {" h hr hrs hour hours ", 3600},
                 {" d day days ", 86400},
                 {" w week weeks ", 604800}};
    take_char(text, " ");
    size_t length = strcspn(*text, DIGITS " ");
    AUTO_FREE char *word = must_asprintf(" %.*s ", (int)length, *text);
    *text += length;
    take_char(text, " ");
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (strstr(units[i].names, word))
            return units[i].seconds;
    return 0;
}

/* "-5m", "-1h30m" or "5 min ago". */
static bool parse_ago(const char *text, uint64_t *ns)
{
    const char *ending = take_char(&text, "-") ? "" : "ago";
    do {
        uint64_t count_ns, seconds;
        if (!take_seconds(&text, &count_ns) || !(seconds = take_unit(&text)))
            return false;
        *ns -= count_ns > *ns / seconds ? *ns : count_ns * seconds;
    } while (strcmp(text, ending) != 0);
    return true;
}

static bool parse_moment(const char *text, uint64_t *ns)
{
    *ns = clock_now_ns(CLOCK_REALTIME);
    if (!strcmp(text, "today") || !strcmp(text, "yesterday"))
        *ns = moment_near(*ns, *text == 'y' ? -1 : 0, 0);
    else if (*text == '@')
        return parse_seconds(text + 1, ns);
    else if (strcmp(text, "now") != 0)
        return parse_dated(text, ns) || parse_ago(text, ns);
    return true;
}

struct error *wall_time_parse(void *field, const char *text)
{
    struct wall_time *time = field;
    AUTO_FREE char *copy = must_strdup(text);
    const char *trimmed = text_trim(copy), *rest = trimmed;
    time->kind = take_time_of_day(&rest, &time->ns) && !*rest ? WALL_TIME_OF_DAY : WALL_MOMENT;
    if (time->kind == WALL_TIME_OF_DAY || parse_moment(trimmed, &time->ns))
        return NULL;
    return error_usage("'%s' is not a wall time; write 03:10, 03:10:20.5, '2026-12-29 03:10', "
                       "2026-12-29T03:10:00Z, @SECONDS since 1970, or -5m",
                       text);
}

static uint64_t last_before(uint64_t limit_ns, uint64_t of_day_ns)
{
    uint64_t same_day_ns = moment_near(limit_ns, 0, of_day_ns);
    return same_day_ns < limit_ns ? same_day_ns : moment_near(limit_ns, -1, of_day_ns);
}

static uint64_t first_after(uint64_t limit_ns, uint64_t of_day_ns)
{
    uint64_t same_day_ns = moment_near(limit_ns, 0, of_day_ns);
    return same_day_ns > limit_ns ? same_day_ns : moment_near(limit_ns, 1, of_day_ns);
}

/* The last time that the clock showed this during `held`, or else the nearest. */
static uint64_t nearest(struct span held, uint64_t of_day_ns)
{
    uint64_t before_ns = last_before(held.end, of_day_ns),
             after_ns = first_after(before_ns, of_day_ns);
    return before_ns >= held.begin || held.begin - before_ns <= after_ns - held.end ? before_ns
                                                                                    : after_ns;
}

struct error *wall_range_resolve(const struct wall_range *range, struct span held,
                                 struct span *wanted)
{
    const struct wall_time *since = &range->since, *until = &range->until;
    *wanted = (struct span){since->ns, until->kind ? until->ns : UINT64_MAX};
    if (since->kind == WALL_TIME_OF_DAY)
        wanted->begin = until->kind == WALL_MOMENT ? last_before(until->ns, since->ns)
                                                   : nearest(held, since->ns);
    if (until->kind == WALL_TIME_OF_DAY)
        wanted->end =
            since->kind ? first_after(wanted->begin, until->ns) : nearest(held, until->ns);
    /* A long range may reach into the input from the day before, although it began far from it. */
    if (since->kind == WALL_TIME_OF_DAY && until->kind == WALL_TIME_OF_DAY) {
        uint64_t begin_ns = last_before(held.end, since->ns);
        if (first_after(begin_ns, until->ns) > held.begin)
            *wanted = (struct span){begin_ns, first_after(begin_ns, until->ns)};
    }
    return wanted->begin < wanted->end
               ? NULL
               : error_usage("--until is %s, which is not after the start of the range, %s",
                             format_wall_time(wanted->end).text,
                             format_wall_time(wanted->begin).text);
}

struct error *wall_range_error(struct span wanted, const char *holdings)
{
    AUTO(buf_deinit) struct buf range = {0};
    if (wanted.begin)
        buf_printf(&range, " since %s", format_wall_time(wanted.begin).text);
    if (wanted.end < UINT64_MAX)
        buf_printf(&range, " until %s", format_wall_time(wanted.end).text);
    struct error *error =
        error_new("nothing was recorded%s; it holds %s", buf_string(&range), holdings);
    error->errnum = ERANGE; /* nothing is wrong with the input */
    return error;
}

struct short_text format_wall_time(uint64_t wall_ns)
{
    struct short_text result = {""};
    time_t seconds = (time_t)(wall_ns / NS_PER_SECOND);
    struct tm parts = {0};
    tzset();
    localtime_r(&seconds, &parts);
    size_t length = strftime(result.text, sizeof(result.text), "%FT%T", &parts);
    snprintf(result.text + length, sizeof(result.text) - length, ".%03u",
             (unsigned)(wall_ns % NS_PER_SECOND / NS_PER_MS));
    return result;
}
