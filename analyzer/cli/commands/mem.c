/* `mem contention`: the cache lines that one CPU took from another, and the code that uses them. */
#include "analyzer/cli/commands/mem.h"

#include "analyzer/cli/commands/reading.h"
#include "analyzer/profile/rows.h"
#include "common/text.h"
#include "format/access.h"

#include <inttypes.h>

/* The keys of the rows that it adds up. The last is there if the recording has it. */
#define KEYS "sharing,dcacheline,line_offset,symbol_daddr,symbol,pid,cpu,node"
enum { SHARING, LINE, OFFSET, VARIABLE, FUNCTION, PID, CPU, NODE, PHYSICAL_LINE };
enum { USUAL_LINES = 10 };

/* Of a line, or of one function's use of one offset in it. */
struct uses {
    const struct row *first;
    uint32_t line;
    uint64_t counts[SHARINGS], taken_cycles;
    struct idset cpus, nodes;
};

struct contention {
    const struct rows *rows;
    struct intern line_numbers, place_numbers;
    VEC(struct uses) lines, places;
};

static void contention_deinit(struct contention *contention)
{
    for (size_t i = 0; i < contention->lines.count + contention->places.count; i++) {
        struct uses *uses = i < contention->lines.count
                                ? &contention->lines.items[i]
                                : &contention->places.items[i - contention->lines.count];
        idset_deinit(&uses->cpus);
        idset_deinit(&uses->nodes);
    }
    vec_deinit(&contention->lines);
    vec_deinit(&contention->places);
    intern_deinit(&contention->line_numbers);
    intern_deinit(&contention->place_numbers);
}

static const char *text_of(const struct rows *rows, const struct row *row, size_t nth)
{
    return sort_key_text(rows->profile, &rows->options->order.keys[nth], row_value(rows, row, nth));
}

static bool has_value(const struct rows *rows, const struct row *row, size_t nth)
{
    return nth < rows->options->order.count && strcmp(text_of(rows, row, nth), "-") != 0;
}

static void add_use(struct uses *uses, const struct rows *rows, const struct row *row)
{
    enum sharing sharing = 0;
    while (sharing < SHARING_STORE &&
           strcmp(sharing_name(sharing), text_of(rows, row, SHARING)) != 0)
        sharing++;
    uses->counts[sharing] += row->self.samples;
    if (sharing == SHARING_LOCAL || sharing == SHARING_REMOTE)
        uses->taken_cycles += row->self.period;
    if ((int32_t)row_value(rows, row, CPU) >= 0)
        idset_add(&uses->cpus, (int32_t)row_value(rows, row, CPU));
    if ((int32_t)row_value(rows, row, NODE) >= 0)
        idset_add(&uses->nodes, (int32_t)row_value(rows, row, NODE));
}

/* Processes that share memory have it at different addresses, and all have the kernel's. */
static void add_row(struct contention *contention, const struct row *row)
{
    const struct rows *rows = contention->rows;
    if (!has_value(rows, row, LINE))
        return;
    bool is_physical = has_value(rows, row, PHYSICAL_LINE),
         is_shared = is_physical || strtoull(text_of(rows, row, LINE), NULL, 0) >> 63;
    const uint32_t key[] = {is_physical, row_value(rows, row, is_physical ? PHYSICAL_LINE : LINE),
                            is_shared ? 0 : row_value(rows, row, PID)};
    uint32_t line = intern_add(&contention->line_numbers, key, ARRAY_SIZE(key));
    const uint32_t place_key[] = {line, row_value(rows, row, OFFSET),
                                  row_value(rows, row, FUNCTION), row_value(rows, row, PID)};
    uint32_t place = intern_add(&contention->place_numbers, place_key, ARRAY_SIZE(place_key));
    if (line == contention->lines.count)
        vec_push(&contention->lines, (struct uses){row, .line = line});
    if (place == contention->places.count)
        vec_push(&contention->places, (struct uses){row, .line = line});
    add_use(&contention->lines.items[line], rows, row);
    add_use(&contention->places.items[place], rows, row);
}

static uint64_t times_taken(const struct uses *uses)
{
    return uses->counts[SHARING_LOCAL] + uses->counts[SHARING_REMOTE];
}

static int compare_uses(const void *a, const void *b, void *argument)
{
    const struct rows *rows = ((const struct contention *)argument)->rows;
    const struct uses *left = a, *right = b;
    int order = compare_u64(times_taken(right), times_taken(left));
    order = order ? order : compare_u64(right->counts[SHARING_STORE], left->counts[SHARING_STORE]);
    for (size_t i = LINE; !order && i <= PID; i++)
        order = sort_key_compare(rows->profile, &rows->options->order.keys[i],
                                 row_value(rows, left->first, i), row_value(rows, right->first, i));
    return order;
}

static void print_counts(const struct uses *uses, struct buf *out)
{
    AUTO(buf_deinit) struct buf cpus = {0}, nodes = {0};
    idset_format(&uses->cpus, &cpus);
    idset_format(&uses->nodes, &nodes);
    buf_printf(out,
               "  %7" PRIu64 " %7" PRIu64 " %7" PRIu64 " %7" PRIu64 " %7" PRIu64 "  %-12s %-6s",
               times_taken(uses), uses->counts[SHARING_REMOTE],
               uses->taken_cycles / max_u64(times_taken(uses), 1), uses->counts[SHARING_NONE],
               uses->counts[SHARING_STORE], cpus.size ? buf_string(&cpus) : "-",
               nodes.size ? buf_string(&nodes) : "-");
}

static void print_line(const struct contention *contention, const struct uses *line,
                       struct output *output)
{
    const struct rows *rows = contention->rows;
    struct buf *out = &output->text;
    output_color(output, ANSI_BOLD);
    print_counts(line, out);
    buf_printf(out, " %s", text_of(rows, line->first, LINE));
    output_color(output, NULL);
    buf_add_char(out, '\n');
    VEC_EACH (place, &contention->places) {
        if (place->line != line->line)
            continue;
        print_counts(place, out);
        buf_printf(out, "   +%-2s ", text_of(rows, place->first, OFFSET));
        text_add_inert(out, text_of(rows, place->first, VARIABLE), "");
        buf_add_string(out, " in ");
        text_add_inert(out, text_of(rows, place->first, FUNCTION), "");
        buf_printf(out, " (pid %" PRId32 ")\n", (int32_t)row_value(rows, place->first, PID));
    }
    output_spill(output);
}

static void print(struct contention *contention, uint64_t most_lines, struct output *output)
{
    size_t contended = 0, kept = 0;
    VEC_EACH (place, &contention->places) {
        const struct uses moved = *place;
        if (!times_taken(&contention->lines.items[place->line]))
            continue;
        *place = contention->places.items[kept];
        contention->places.items[kept++] = moved;
    }
    VEC_EACH (line, &contention->lines)
        contended += times_taken(line) > 0;
    buf_printf(&output->text,
               "# %zu of %zu cache lines were taken from a CPU that had changed them\n", contended,
               contention->lines.count);
    if (!contended)
        return;
    qsort_r(contention->places.items, kept, sizeof(struct uses), compare_uses, contention);
    qsort_r(contention->lines.items, contention->lines.count, sizeof(struct uses), compare_uses,
            contention);
    buf_printf(&output->text, "# %7s %7s %7s %7s %7s  %-12s %-6s Line, and its users\n", "Taken",
               "Remote", "Cycles", "Loads", "Stores", "CPUs", "Nodes");
    for (size_t i = 0; i < min_u64(contended, most_lines); i++)
        print_line(contention, &contention->lines.items[i], output);
}

struct error *command_mem_contention(int argc, char **argv)
{
    static const struct option_spec specs[] = {
        {"entries", 'E', OPTION_NUMBER, "N", "lines to show (default: 10)", 0, NULL}, {0}};
    const struct command_line line = {
        .command = "dotperf mem contention",
        .description = "Shows the cache lines that loads took from another CPU's cache, where they "
                       "had been changed.\nUnder each is the code that uses it, by offset.",
        .examples = "  dotperf mem contention -E 3\n",
    };
    uint64_t most_lines = USUAL_LINES;
    AUTO(reading_deinit) struct reading reading = {0};
    TRY(reading_begin(&reading, line, (struct option_group){"Contention", specs, &most_lines}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    const struct recording *recording = &reading.session.recording;
    struct row_options options = {0};
    TRY(sort_order_parse(&options.order, recording_has_field(recording, PERF_SAMPLE_PHYS_ADDR)
                                             ? KEYS ",phys_line"
                                             : KEYS));
    const struct keying keying = {
        .order = &options.order,
        .weight = recording_has_field(recording, SAMPLE_ANY_WEIGHT) ? "latency" : "samples"};
    TRY(profile_build_keyed(&reading.profile, &reading.session, DETAIL_NO_INLINED, &keying));
    AUTO(rows_deinit) struct rows rows;
    rows_build(&rows, &reading.profile, &options);
    AUTO(contention_deinit) struct contention contention = {.rows = &rows};
    VEC_EACH (row, &rows.shown)
        add_row(&contention, *row);
    print(&contention, most_lines, reading_output(&reading));
    return output_close(&reading.output);
}
