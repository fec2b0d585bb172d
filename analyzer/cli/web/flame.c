/* The still picture. Where scripts run, assets/flame.js draws a live one in its place. */
#include "analyzer/cli/web/flame.h"

#include <inttypes.h>

#include "analyzer/cli/web/flame_data.h"
#include "analyzer/cli/web/label.h"
#include "analyzer/cli/web/markup.h"
#include "common/text.h"

EMBED_ASSET(flame_body, "flame.html");
EMBED_ASSET(flame_palette, "palette.css");
EMBED_ASSET(flame_style, "flame.css");
EMBED_ASSET(flame_search_script, "search.js");
EMBED_ASSET(flame_labels_script, "labels.js");
EMBED_ASSET(flame_data_script, "flame_data.js");
EMBED_ASSET(flame_graph_script, "flame_graph.js");
EMBED_ASSET(flame_script, "flame.js");

/* In pixels. */
enum {
    PAGE_WIDTH = 1200,
    MARGIN = 10,
    GRAPH_WIDTH = PAGE_WIDTH - 2 * MARGIN,
    ROW = 17,
    HEAD = 58,
    FOOT = 34,
    STUB = 3,
};
#define CHARACTER_WIDTH 7.3
#define NARROWEST_BOX 0.1

enum { MAX_WARNINGS = 6, MAX_WARNING_LINES = 3, HEADING_COLUMNS = 100, LINE_COLUMNS = 160 };
enum { MAX_FRAMES_BYTES = 3000000, MARKUP_BYTES_PER_FRAME = 150 };

struct picture {
    const struct flame_tree *tree;
    double narrowest; /* in pixels */
    uint32_t depth;
    size_t top;
    struct buf *out, text;
};

static double pixels(const struct picture *picture, uint64_t size)
{
    return percent_of(size, flame_size(picture->tree, picture->tree->total)) * (double)GRAPH_WIDTH /
           100;
}

static double width_of(const struct picture *picture, const struct flame_box *box)
{
    return box->depth ? pixels(picture, flame_size(picture->tree, box->weight))
                      : (double)GRAPH_WIDTH;
}

static bool is_drawn(const struct picture *picture, const struct flame_box *box)
{
    return width_of(picture, box) >= picture->narrowest;
}

static size_t y_of(const struct picture *picture, const struct flame_box *box)
{
    return picture->top + (size_t)(picture->depth - box->depth) * ROW;
}

static void choose_boxes(struct picture *picture)
{
    const struct flame_tree *tree = picture->tree;
    picture->narrowest = NARROWEST_BOX;
    for (;;) {
        size_t bytes = 0;
        picture->depth = 0;
        VEC_EACH (box, &tree->boxes) {
            if (!is_drawn(picture, box))
                continue;
            bytes += MARKUP_BYTES_PER_FRAME + strlen(tree->folding.labels.items[box->label].name);
            picture->depth = (uint32_t)max_u64(picture->depth, box->depth);
        }
        /* A single deep stack is as wide as the picture, and is better drawn than not. */
        if (bytes <= MAX_FRAMES_BYTES || picture->narrowest > (double)GRAPH_WIDTH / 10)
            return;
        picture->narrowest *= 1.5;
    }
}

/* Programs read these. The script words its own in the same way. */
static void add_tooltip(struct buf *out, const struct flame_tree *tree, const struct flame_box *box)
{
    const struct label *label = &tree->folding.labels.items[box->label];
    buf_printf(out, "%s (%" PRIu64 " samples, %.2f%%)\n", label->name, box->weight.samples,
               percent_of(flame_size(tree, box->weight), flame_size(tree, tree->total)));
    buf_printf(out, tree->is_time ? "%.3f ms" : "%.0f ",
               (double)box->weight.period / (tree->is_time ? 1e6 : 1));
    text_add_inert(out, tree->is_time ? "" : tree->unit, "");
    flame_add_origin(out, label);
    if (!tree->is_difference)
        return;
    struct flame_change change = flame_change_of(tree, box);
    if (change.verdict == VERDICT_NOT_COMPARED)
        buf_add_string(out, "\nnot compared");
    else
        buf_printf(out, "\n%+.2f%% of the %s, from %" PRIu64 " samples%s", change.percent,
                   tree->options->normalizes ? "total" : "old total", box->old.samples,
                   change.verdict == VERDICT_NOISE ? ", within noise" : "");
}

/* Moves the picture's `text` into it. */
static void put_text(struct picture *picture)
{
    markup_add_text(picture->out, buf_string(&picture->text));
    picture->text.size = 0;
}

static void draw_box(struct picture *picture, const struct flame_box *box)
{
    const struct flame_tree *tree = picture->tree;
    const struct label *label = &tree->folding.labels.items[box->label];
    struct buf *out = picture->out;
    double x = (double)MARGIN + pixels(picture, box->start), width = width_of(picture, box);
    buf_printf(out, "<g class=\"%s\"><title>", flame_look_of_kind(label->kind).name);
    add_tooltip(&picture->text, tree, box);
    put_text(picture);
    buf_printf(
        out, "</title><rect x=\"%.3f\" y=\"%zu\" width=\"%.3f\" height=\"%d\" fill=\"#%06x\"/>", x,
        y_of(picture, box), width, ROW - 1,
        tree->is_difference ? flame_change_of(tree, box).colour : flame_colour_of_label(label));
    if (width >= 6 + CHARACTER_WIDTH)
        label_add_fitted(&picture->text, label->name, (size_t)((width - 6) / CHARACTER_WIDTH));
    if (picture->text.size) {
        buf_printf(out, "<text x=\"%.1f\" y=\"%zu\">", x + 3, y_of(picture, box) + 12);
        put_text(picture);
        buf_add_string(out, "</text>");
    }
    buf_add_string(out, "</g>\n");
}

/*
 * A flat top would mean that the time is a box's own, so a stub stands for the callees that are too
 * thin. The others are drawn over it. Returns whether there is any.
 */
static bool draw_stubs(const struct picture *picture)
{
    AUTO_FREE uint64_t *drawn = must_calloc((size_t)picture->depth + 2, sizeof(uint64_t));
    bool has_any = false;
    buf_add_string(picture->out, "<path class=\"stubs\" d=\"");
    VEC_EACH (box, &picture->tree->boxes) {
        if (!is_drawn(picture, box))
            continue;
        uint64_t size = flame_size(picture->tree, box->weight);
        double width = pixels(picture, size - box->self);
        if (drawn[box->depth + 1] < size - box->self) {
            buf_printf(picture->out, "M%.1f %zuh%.1fv-%dh-%.1fz",
                       (double)MARGIN + pixels(picture, box->start + box->self),
                       y_of(picture, box) - 1, width, STUB, width);
            has_any = true;
        }
        drawn[box->depth + 1] = 0;
        drawn[box->depth] += size;
    }
    buf_add_string(picture->out, "\"/>\n");
    return has_any;
}

/* Neighbours may have one colour. Thin boxes would vanish under a line. */
static void draw_edges(const struct picture *picture)
{
    buf_add_string(picture->out, "<path id=\"edges\" d=\"");
    VEC_EACH (box, &picture->tree->boxes)
        if (box->start && width_of(picture, box) >= CHARACTER_WIDTH && is_drawn(picture, box))
            buf_printf(picture->out, "M%.1f %zuv%d", (double)MARGIN + pixels(picture, box->start),
                       y_of(picture, box), ROW - 1);
    buf_add_string(picture->out, "\"/>\n");
}

static void draw_heading(struct picture *picture, const char *events)
{
    const struct flame_tree *tree = picture->tree;
    struct buf *out = picture->out;
    AUTO_FREE char *heading = text_inert(tree->options->title ? tree->options->title : events);
    buf_printf(out, "<text id=\"heading\" x=\"%d\" y=\"24\">", MARGIN);
    label_add_cut(&picture->text, heading, HEADING_COLUMNS);
    put_text(picture);
    buf_printf(out,
               "</text>\n<text id=\"totals\" class=\"note\" x=\"%d\" y=\"43\">%" PRIu64
               " samples of ",
               MARGIN, tree->total.samples);
    markup_add_name(out, events);
    if (tree->is_difference) {
        struct weight gone = {0};
        VEC_EACH (stack, &tree->folding.list.stacks)
            if (!stack->weight.samples)
                weight_add(&gone, stack->old);
        buf_printf(out,
                   ", against %" PRIu64
                   ". Widths are the new; %.1f%% of the old is in stacks that the new lacks",
                   tree->old_total.samples,
                   percent_of(flame_size(tree, gone), flame_size(tree, tree->old_total)));
    }
    buf_add_string(out, "</text>\n");
}

/* Each title has the whole of its warning. Returns the number of lines. */
static size_t draw_warnings(struct picture *picture, const struct warnings *warnings)
{
    size_t lines = 0;
    for (size_t i = 0; i < warnings->count; i++) {
        AUTO_FREE char *inert = text_inert(warnings->items[i].message);
        AUTO(buf_deinit) struct buf wrapped = {0};
        if (i + 1 < MAX_WARNINGS || warnings->count <= MAX_WARNINGS)
            text_add_wrapped(&wrapped, inert, LINE_COLUMNS);
        else if (i + 1 == MAX_WARNINGS)
            buf_printf(&wrapped, "and %zu more warnings", warnings->count - i);
        buf_add_string(picture->out, "<text class=\"warning\"><title>");
        markup_add_text(picture->out, inert);
        buf_add_string(picture->out, "</title>");
        char *rest = buf_string(&wrapped);
        for (size_t n = 1; n <= MAX_WARNING_LINES && rest && *rest; n++) {
            char *line = n < MAX_WARNING_LINES ? strsep(&rest, "\n") : rest;
            buf_printf(picture->out, "<tspan x=\"%d\" y=\"%zu\">", MARGIN,
                       HEAD + 4 + lines++ * ROW);
            label_add_cut(&picture->text, text_trim(line), LINE_COLUMNS);
            put_text(picture);
            buf_add_string(picture->out, "</tspan>");
        }
        buf_add_string(picture->out, "</text>\n");
    }
    return lines;
}

static void draw_legend(const struct picture *picture, bool has_stubs, size_t y)
{
    const struct flame_tree *tree = picture->tree;
    uint32_t used = tree->is_difference ? (1U << VERDICT_NOT_COMPARED) - 1 : 0;
    VEC_EACH (box, &tree->boxes)
        used |= tree->is_difference ? (uint32_t)!box->is_compared << VERDICT_NOT_COMPARED
                                    : 1U << tree->folding.labels.items[box->label].kind;
    buf_add_string(picture->out, "<g id=\"legend\">\n");
    for (size_t i = 0, x = MARGIN; i < LABEL_ROOT; i++) {
        if (!(used >> i & 1))
            continue;
        struct flame_look look = tree->is_difference
                                     ? flame_look_of_verdict(tree, (enum flame_verdict)i)
                                     : flame_look_of_kind((enum label_kind)i);
        buf_printf(picture->out,
                   "<circle cx=\"%zu\" cy=\"%zu\" r=\"6\" fill=\"#%06x\"/>"
                   "<text class=\"note\" x=\"%zu\" y=\"%zu\">%s</text>\n",
                   x + 6, y - 4, look.colour, x + 16, y, look.name);
        x += 34 + 7 * strlen(look.name);
    }
    buf_add_string(picture->out, "</g>\n");
    if (has_stubs)
        buf_printf(picture->out,
                   "<text class=\"note\" x=\"%d\" y=\"%zu\" text-anchor=\"end\">A grey edge stands "
                   "for frames too thin to draw. Open the file in a browser to zoom.</text>\n",
                   PAGE_WIDTH - MARGIN, y);
}

/* Returns its height. */
static size_t draw_picture(struct flame_tree *tree, const struct warnings *warnings,
                           struct buf *out)
{
    struct picture picture = {.tree = tree, .out = out};
    choose_boxes(&picture);
    draw_heading(&picture, tree->events.size ? buf_string(&tree->events) : "no event");
    picture.top = HEAD + ROW * draw_warnings(&picture, warnings);
    bool has_stubs = draw_stubs(&picture);
    buf_add_string(out, "<g id=\"frames\">\n");
    for (size_t i = tree->boxes.count; i--;)
        if (is_drawn(&picture, &tree->boxes.items[i]))
            draw_box(&picture, &tree->boxes.items[i]);
    buf_add_string(out, "</g>\n");
    draw_edges(&picture);
    size_t bottom = picture.top + ((size_t)picture.depth + 1) * ROW;
    draw_legend(&picture, has_stubs, bottom + 21);
    buf_deinit(&picture.text);
    return bottom + FOOT;
}

void flame_draw(struct profile *profile, const struct folding_options *stacks,
                const struct flame_options *options, struct buf *out)
{
    AUTO(flame_tree_deinit) struct flame_tree tree;
    /* What is said of a comparison comes first, where it cannot be among "more warnings". */
    AUTO(warnings_deinit) struct warnings earlier = profile->warnings;
    profile->warnings = (struct warnings){0};
    flame_tree_build(&tree, profile, stacks, options);
    warnings_add_all(&profile->warnings, &earlier);
    AUTO(buf_deinit) struct buf picture = {0};
    size_t height = draw_picture(&tree, &profile->warnings, &picture);
    buf_printf(out,
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
               "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
               "viewBox=\"0 0 %d %zu\">\n<style>%s%s</style>\n"
               "<rect id=\"paper\" width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
               PAGE_WIDTH, height, PAGE_WIDTH, height, flame_palette, flame_style);
    buf_add(out, picture.data, picture.size);
    flame_data_add(out, &tree);
    buf_printf(out,
               "<foreignObject id=\"live\" width=\"100%%\" height=\"100%%\" display=\"none\">\n%s"
               "</foreignObject>\n<script><![CDATA[\n%s%s%s%s%s]]></script>\n</svg>\n",
               flame_body, flame_search_script, flame_labels_script, flame_data_script,
               flame_graph_script, flame_script);
}
