#include "analyzer/cli/web/flame.h"

#include <inttypes.h>
#include <math.h>

#include "analyzer/cli/web/markup.h"
#include "analyzer/profile/comparison.h"
#include "common/text.h"

EMBED_ASSET(flame_script, "flame.js");
EMBED_ASSET(flame_style, "flame.css");

/* In pixels. The script has the same widths. */
enum {
    PAGE_WIDTH = 1200,
    MARGIN = 10,
    GRAPH_WIDTH = PAGE_WIDTH - 2 * MARGIN,
    ROW = 17,
    HEAD = 58,
    FOOT = 52,
    MAX_NOTES = 6
};
#define CHARACTER_WIDTH 7.3
#define NARROWEST_BOX 0.1

static const struct look {
    const char *name;
    uint8_t red, green, blue;
} looks[] = {
    [LABEL_USER] = {"user", 250, 160, 80},
    [LABEL_KERNEL] = {"kernel", 125, 175, 235},
    [LABEL_JIT] = {"JIT", 125, 205, 120},
    [LABEL_INLINED] = {"inlined", 250, 220, 130},
    [LABEL_TRUNCATED] = {"truncated", 240, 110, 150},
    [LABEL_UNNAMED] = {"unnamed", 205, 185, 165},
    [LABEL_WAIT] = {"waiting", 185, 155, 230},
    [LABEL_ROOT] = {"root", 205, 208, 214},
};

/* While a box is open, `weight` and `old` are the totals before it. */
struct box {
    uint32_t label, depth;
    uint64_t start;
    struct weight weight, old;
};

struct flame {
    const struct folding *folding;
    const struct flame_options *options;
    struct weight total, old_total;
    bool is_exact, is_time;
    const char *unit; /* of what is not time */
    VEC(struct box) boxes;
    uint32_t depth;
    struct buf *out, text;
};

static uint64_t size_of(const struct flame *flame, struct weight weight)
{
    return flame->options->by_samples ? weight.samples : weight.period;
}

static double pixels(const struct flame *flame, uint64_t size)
{
    return percent_of(size, size_of(flame, flame->total)) * (double)GRAPH_WIDTH / 100;
}

static struct weight weight_since(struct weight now, struct weight before)
{
    return (struct weight){now.samples - before.samples, now.period - before.period};
}

static void lay_out(struct flame *flame)
{
    const struct stack_list *list = &flame->folding->list;
    VEC(struct box) open = {0};
    struct weight sum = {0}, old_sum = {0};
    for (size_t i = 0; i <= list->stacks.count; i++) {
        const struct listed_stack *stack = i < list->stacks.count ? &list->stacks.items[i] : NULL;
        for (uint32_t common = i && stack ? stacks_in_common(stack - 1, stack) : 0;
             open.count > common;) {
            struct box box = open.items[--open.count];
            box.weight = weight_since(sum, box.weight);
            box.old = weight_since(old_sum, box.old);
            if (pixels(flame, size_of(flame, box.weight)) < NARROWEST_BOX)
                continue;
            vec_push(&flame->boxes, box);
            flame->depth = (uint32_t)max_u64(flame->depth, box.depth);
        }
        if (!stack)
            break;
        while (open.count < stack->length)
            vec_push(&open, (struct box){stack->keys[open.count], (uint32_t)open.count + 1,
                                         size_of(flame, sum), sum, old_sum});
        weight_add(&sum, stack->weight);
        weight_add(&old_sum, stack->old);
    }
    vec_push(&flame->boxes, (struct box){NO_ID, 0, 0, sum, old_sum});
    vec_deinit(&open);
}

static struct change_in_cost change_of(const struct flame *flame, const struct box *box)
{
    struct cost_pair pair = {box->old, box->weight}, totals = {flame->old_total, flame->total};
    if (flame->options->by_samples) {
        struct weight *const weights[] = {&pair.old, &pair.new, &totals.old, &totals.new};
        for (size_t i = 0; i < ARRAY_SIZE(weights); i++)
            weights[i]->period = weights[i]->samples;
    }
    return compare_costs(pair, totals, flame->options->normalizes, flame->is_exact);
}

static void add_fill(const struct flame *flame, const struct box *box, const struct label *label)
{
    const struct look *look = &looks[label->kind];
    uint32_t hash = 0;
    for (const char *at = label->name; *at; at++)
        hash = hash * 31 + (uint8_t)*at;
    int shade = (int)(hash_u64(hash) % 41) - 20;
    int red = look->red, green = look->green + shade, blue = look->blue + shade / 2;
    if (flame->options->is_difference) {
        struct change_in_cost change = change_of(flame, box);
        double width = percent_of(
            size_of(flame, box->weight),
            size_of(flame, flame->options->normalizes ? flame->total : flame->old_total));
        int pale = 215 - (int)(120 * fmin(1, fabs(change.percent) / fmax(width, 1e-9)));
        red = change.is_noise ? 225 : change.percent > 0 ? 255 : pale;
        blue = change.is_noise ? 225 : change.percent > 0 ? pale : 255;
        green = change.is_noise ? 225 : pale + (change.percent < 0) * 20;
    }
    buf_printf(flame->out, "#%02x%02x%02x", red, green, blue);
}

static void add_tooltip(const struct flame *flame, const struct box *box, const struct label *label)
{
    struct buf *out = flame->out;
    markup_add_text(out, label->name);
    buf_printf(out, " (%" PRIu64 " samples, %.2f%%)\n", box->weight.samples,
               percent_of(size_of(flame, box->weight), size_of(flame, flame->total)));
    buf_printf(out, flame->is_time ? "%.3f ms" : "%.0f ",
               (double)box->weight.period / (flame->is_time ? 1e6 : 1));
    markup_add_text(out, flame->is_time ? "" : flame->unit);
    if (label->kind != LABEL_ROOT) {
        buf_printf(out, ", %s", looks[label->kind].name);
        buf_add_string(out,
                       label->kind == LABEL_TRUNCATED || label->kind == LABEL_WAIT ? "" : ", in ");
        markup_add_text(
            out, label->kind == LABEL_TRUNCATED || label->kind == LABEL_WAIT ? "" : label->object);
    }
    if (!flame->options->is_difference)
        return;
    struct change_in_cost change = change_of(flame, box);
    buf_printf(out, "\n%+.2f%% of the %s, from %" PRIu64 " samples%s", change.percent,
               flame->options->normalizes ? "total" : "old total", box->old.samples,
               change.is_noise ? ", within noise" : "");
}

static void draw_box(struct flame *flame, const struct box *box, size_t top)
{
    static const struct label all = {"all", "", LABEL_ROOT};
    const struct label *label =
        box->label == NO_ID ? &all : &flame->folding->labels.items[box->label];
    struct buf *out = flame->out;
    double x = (double)MARGIN + pixels(flame, box->start),
           width = box->depth ? pixels(flame, size_of(flame, box->weight)) : (double)GRAPH_WIDTH;
    size_t y = top + (size_t)(flame->depth - box->depth) * ROW;
    buf_printf(out, "<g class=\"%s\"><title>", looks[label->kind].name);
    add_tooltip(flame, box, label);
    buf_printf(out, "</title><rect x=\"%.3f\" y=\"%zu\" width=\"%.3f\" height=\"%d\" fill=\"", x, y,
               width, ROW - 1);
    add_fill(flame, box, label);
    buf_add_string(out, "\"/>");
    if (width >= 6 + 3 * CHARACTER_WIDTH) {
        flame->text.size = 0;
        text_add_fitted(&flame->text, label->name, (size_t)((width - 6) / CHARACTER_WIDTH));
        buf_printf(out, "<text x=\"%.1f\" y=\"%zu\">", x + 3, y + 12);
        markup_add_text(out, buf_string(&flame->text));
        buf_add_string(out, "</text>");
    }
    buf_add_string(out, "</g>\n");
}

static void draw_heading(const struct flame *flame, const char *events)
{
    struct buf *out = flame->out;
    buf_printf(out, "<text id=\"heading\" x=\"%d\" y=\"24\">", MARGIN);
    markup_add_name(out, flame->options->title ? flame->options->title : events);
    buf_printf(out, "</text>\n<text class=\"note\" x=\"%d\" y=\"43\">%" PRIu64 " samples of ",
               MARGIN, flame->total.samples);
    markup_add_name(out, events);
    if (flame->options->is_difference) {
        struct weight gone = {0};
        VEC_EACH (stack, &flame->folding->list.stacks)
            if (!stack->weight.samples)
                weight_add(&gone, stack->old);
        buf_printf(out,
                   ", against %" PRIu64
                   ". Widths are the new; %.1f%% of the old is in stacks that are gone",
                   flame->old_total.samples,
                   percent_of(size_of(flame, gone), size_of(flame, flame->old_total)));
    }
    buf_printf(out,
               "</text>\n<text id=\"reset\" class=\"button\" x=\"%d\" y=\"24\">Reset zoom</text>\n"
               "<text id=\"search\" class=\"button\" x=\"%d\" y=\"24\">Search</text>\n"
               "<text id=\"matched\" x=\"%d\" y=\"43\"></text>\n",
               PAGE_WIDTH - MARGIN - 70, PAGE_WIDTH - MARGIN, PAGE_WIDTH - MARGIN);
}

static void draw_warnings(struct flame *flame, const struct warnings *warnings)
{
    for (size_t i = 0; i < min_u64(warnings->count, MAX_NOTES); i++) {
        AUTO_FREE char *inert = i + 1 == MAX_NOTES && warnings->count > MAX_NOTES
                                    ? must_asprintf("and %zu more warnings", warnings->count - i)
                                    : text_inert(warnings->items[i].message);
        flame->text.size = 0;
        text_add_fitted(&flame->text, inert, (size_t)((double)GRAPH_WIDTH / CHARACTER_WIDTH));
        buf_printf(flame->out, "<text class=\"warning\" x=\"%d\" y=\"%zu\"><title>", MARGIN,
                   HEAD + 4 + i * ROW);
        markup_add_text(flame->out, inert);
        buf_add_string(flame->out, "</title>");
        markup_add_text(flame->out, buf_string(&flame->text));
        buf_add_string(flame->out, "</text>\n");
    }
}

static void draw_legend(const struct flame *flame, size_t y)
{
    static const struct look changes[] = {
        {"slower", 255, 130, 130}, {"faster", 130, 150, 255}, {"noise", 225, 225, 225}};
    bool is_used[ARRAY_SIZE(looks)] = {0};
    VEC_EACH (box, &flame->boxes)
        if (box->label != NO_ID)
            is_used[flame->folding->labels.items[box->label].kind] = true;
    size_t x = MARGIN;
    for (size_t i = 0; i < (flame->options->is_difference ? ARRAY_SIZE(changes) : LABEL_ROOT);
         i++) {
        const struct look *look = flame->options->is_difference ? &changes[i] : &looks[i];
        if (!flame->options->is_difference && !is_used[i])
            continue;
        buf_printf(flame->out,
                   "<circle cx=\"%zu\" cy=\"%zu\" r=\"6\" fill=\"#%02x%02x%02x\"/><text "
                   "class=\"note\" x=\"%zu\" y=\"%zu\">%s</text>\n",
                   x + 6, y - 4, look->red, look->green, look->blue, x + 16, y, look->name);
        x += 34 + 7 * strlen(look->name);
    }
}

void flame_draw(const struct profile *profile, const struct folding *folding,
                const bool *is_included, const struct flame_options *options, struct buf *out)
{
    struct flame flame = {.folding = folding,
                          .options = options,
                          .out = out,
                          .is_exact = true,
                          .is_time = true,
                          .unit = profile->weight ? profile->weight : "events"};
    AUTO(buf_deinit) struct buf events = {0};
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        if (!is_included[i])
            continue;
        buf_printf(&events, "%s%s", events.size ? " + " : "", event->name);
        flame.is_exact &= event_is_exhaustive(event);
        flame.is_time &= profile_counts_time(profile, event);
    }
    VEC_EACH (stack, &folding->list.stacks) {
        weight_add(&flame.total, stack->weight);
        weight_add(&flame.old_total, stack->old);
    }
    lay_out(&flame);

    const struct warnings *warnings = &profile->warnings;
    size_t top = HEAD + ROW * min_u64(warnings->count, MAX_NOTES),
           bottom = top + ((size_t)flame.depth + 1) * ROW;
    buf_printf(out,
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
               "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" viewBox=\"0 "
               "0 %d %zu\">\n"
               "<style>%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
               PAGE_WIDTH, bottom + FOOT, PAGE_WIDTH, bottom + FOOT, flame_style);
    draw_heading(&flame, events.size ? buf_string(&events) : "no event");
    draw_warnings(&flame, warnings);
    buf_add_string(out, "<g id=\"frames\">\n");
    for (size_t i = flame.boxes.count; i--;)
        draw_box(&flame, &flame.boxes.items[i], top);
    buf_printf(out, "</g>\n<text id=\"details\" x=\"%d\" y=\"%zu\"></text>\n", MARGIN, bottom + 17);
    draw_legend(&flame, bottom + 40);
    buf_printf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
    vec_deinit(&flame.boxes);
    buf_deinit(&flame.text);
}
