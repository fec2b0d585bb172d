/* Draws the browser: a status line, headings, the list or a page of text, and a line of hints. */
#include <curses.h>
#include <inttypes.h>

#include "analyzer/cli/browser/browser.h"
#include "common/text.h"

enum { SHARE_WIDTH = 9, WIDEST_COLUMN = 24, MAX_INDENT = 40 };

size_t browser_list_height(void)
{
    return LINES > 4 ? (size_t)LINES - 3 : 1;
}

static void put_line(int y, const char *inert, enum ink ink, attr_t attributes)
{
    move(y, 0);
    attr_on(attributes, NULL);
    terminal_put(inert, COLS, ink);
    attr_off(attributes, NULL);
}

/* Loss comes first, so that no width hides it. */
static void draw_status(const struct browser *browser)
{
    const struct outline *outline = &browser->outline;
    const struct zoom *zoom = &outline->options.zoom;
    AUTO(buf_deinit) struct buf text = {0};
    buf_printf(&text, "lost %" PRIu64 " (%.1f%%)  %s", browser->lost,
               percent_of(browser->lost, browser->lost + browser->samples),
               browser->has_ended   ? "[ended]  "
               : browser->is_paused ? "[paused]  "
                                    : "");
    if (browser->has_profile)
        buf_printf(&text, "%s: %" PRIu64 " %ssamples",
                   outline->stacks->profile->events.items[outline->event].name,
                   outline->rows.totals.items[outline->event].samples,
                   browser->is_live ? "recent " : "");
    else
        buf_add_string(&text, "waiting for samples");
    if (zoom->has_pid || zoom->has_tid)
        buf_printf(&text, "  %s %s (%d)", zoom->has_tid ? "thread" : "process",
                   browser->zoomed_task, zoom->has_tid ? zoom->tid : zoom->pid);
    if (zoom->has_object)
        buf_printf(&text, "  object %s",
                   outline->stacks->profile->objects.items[zoom->object].name);
    if (outline->search)
        buf_printf(&text, "  search '%s'", outline->search);
    if (outline->open.count || outline->opens_all)
        buf_add_string(&text,
                       outline->options.tree_order == TREE_CALLEE ? "  callers" : "  callees");
    buf_add_string(&text, zoom->hides_idle ? "  idle hidden" : "");
    AUTO_FREE char *inert = text_inert(buf_string(&text));
    put_line(0, inert, browser->lost ? INK_HOT : INK_PLAIN, A_REVERSE);
}

static void draw_hints(const struct browser *browser)
{
    AUTO(buf_deinit) struct buf text = {0};
    size_t warnings = browser->warnings->count;
    if (browser->is_typing)
        buf_printf(&text, "Search: %s_", browser->outline.search ? browser->outline.search : "");
    else if (browser->message)
        buf_add_string(&text, browser->message);
    else if (browser->pages.count)
        buf_add_string(
            &text,
            vec_last(&browser->pages)->is_annotation
                ? "H hottest  Tab next hot  Enter follow a call or jump  Esc goes back  h help"
                : "Arrows scroll  Esc goes back");
    else if (warnings)
        buf_printf(&text, "h help  w %zu warning%s: %s", warnings, warnings > 1 ? "s" : "",
                   browser->warnings->items[0].message);
    else
        buf_add_string(&text, "h help  q quit  Enter expand  E all  a annotate  p t d zoom  / "
                              "search  s sort  g group");
    AUTO_FREE char *inert = text_inert(buf_string(&text));
    put_line(LINES - 1, inert,
             browser->message || (warnings && !browser->is_typing && !browser->pages.count)
                 ? INK_NOTE
                 : INK_PLAIN,
             A_NORMAL);
}

static enum ink ink_of(double percent)
{
    return percent >= 5 ? INK_HOT : percent >= 0.5 ? INK_WARM : INK_PLAIN;
}

static void put_share(const struct outline *outline, uint64_t period, bool is_chosen)
{
    double percent = percent_of(period, outline->rows.totals.items[outline->event].period);
    AUTO_FREE char *text = must_asprintf("%7.2f%%", percent);
    terminal_put(text, SHARE_WIDTH, is_chosen ? INK_PLAIN : ink_of(percent));
}

static void draw_line(const struct outline *outline, const struct outline_line *line,
                      const int *widths, bool is_chosen)
{
    const char *mark = !line->can_open ? " " : line->is_open ? "-" : "+";
    if (line->node) {
        AUTO_FREE char *name =
            text_inert(intern_text(&outline->stacks->profile->naming.strings, line->node->name));
        AUTO_FREE char *text =
            must_asprintf("%s %s%s", mark, name, line->node->is_inlined ? " (inlined)" : "");
        terminal_put("", 2, INK_PLAIN);
        put_share(outline, line->node->weight.period, is_chosen);
        terminal_put("", SHARE_WIDTH + (int)min_u64(line->indent, MAX_INDENT), INK_PLAIN);
        terminal_put(text, COLS, INK_PLAIN);
        return;
    }
    terminal_put(mark, 2, INK_PLAIN);
    if (outline->options.with_children)
        put_share(outline, line->row->children.period, is_chosen);
    put_share(outline, line->row->self.period, is_chosen);
    for (size_t i = 0; i < outline->options.order.count; i++) {
        AUTO_FREE char *cell = outline_cell(&outline->rows, line->row, i);
        terminal_put("", 1 + (i > 0), INK_PLAIN);
        terminal_put(cell, widths[i], INK_PLAIN);
    }
}

static void put_heading(const char *text, int width, bool is_order)
{
    attr_on(is_order ? A_UNDERLINE : A_NORMAL, NULL);
    terminal_put(text, (int)min_u64(strlen(text), (size_t)width), INK_PLAIN);
    attr_off(A_UNDERLINE, NULL);
    terminal_put("", width - (int)strlen(text), INK_PLAIN);
}

static void draw_list(struct browser *browser)
{
    const struct outline *outline = &browser->outline;
    const struct sort_order *order = &outline->options.order;
    size_t height = browser_list_height();
    browser->top =
        min_u64(browser->cursor, max_u64(browser->top + height, browser->cursor + 1) - height);
    size_t end = min_u64(outline->lines.count, browser->top + height);
    int widths[MAX_SORT_KEYS] = {0};
    move(1, 2);
    attr_on(A_BOLD, NULL);
    if (outline->options.with_children)
        put_heading("Children", SHARE_WIDTH, outline->order == BY_CHILDREN);
    terminal_put("", 4, INK_PLAIN);
    put_heading("Self", SHARE_WIDTH - 4, outline->order == BY_SELF);
    for (size_t i = 0; i < order->count; i++) {
        size_t width = strlen(sort_key_heading(&order->keys[i]));
        for (size_t n = browser->top; n < end; n++) {
            AUTO_FREE char *cell = outline_cell(&outline->rows, outline->lines.items[n].row, i);
            width =
                max_u64(width, min_u64(text_width(cell), max_u64(WIDEST_COLUMN, (size_t)COLS / 6)));
        }
        widths[i] = i + 1 < order->count ? (int)width : COLS;
        terminal_put("", 1 + (i > 0), INK_PLAIN);
        put_heading(sort_key_heading(&order->keys[i]), widths[i],
                    outline->order == BY_NAME && i + 1 == order->count);
    }
    attr_off(A_BOLD, NULL);
    for (size_t n = browser->top; n < end && move(2 + (int)(n - browser->top), 0) == OK; n++) {
        attr_on(n == browser->cursor ? A_REVERSE : A_NORMAL, NULL);
        draw_line(outline, &outline->lines.items[n], widths, n == browser->cursor);
        attr_off(A_REVERSE, NULL);
    }
}

/* A step scrolls by as little as it can, and a leap puts the cursor in the middle. */
static void scroll_to_cursor(struct text_page *page, size_t height)
{
    if (page->cursor + 1 == page->top || page->cursor == page->top + height)
        page->top = page->cursor < page->top ? page->cursor : page->top + 1;
    else if (page->cursor < page->top || page->cursor > page->top + height)
        page->top = min_u64(page->cursor - min_u64(page->cursor, height / 2),
                            max_u64(page->lines.count, height) - height);
}

/* An annotation's first line, which names the function, stays in view. */
static void draw_page(struct text_page *page)
{
    size_t height = browser_list_height(), first = page->top;
    if (page->is_annotation) {
        page->cursor = max_u64(page->cursor, 1);
        page->top = max_u64(page->top, 1);
        scroll_to_cursor(page, height);
        page->top = max_u64(page->top, 1);
        first = page->top - 1;
    }
    for (size_t n = first; n < page->lines.count && n - first <= height; n++) {
        bool is_title = page->is_annotation && n == first,
             is_chosen = page->is_annotation && n == page->cursor;
        const char *line = page->lines.items[is_title ? 0 : n];
        char *after;
        double percent = strtod(line, &after);
        put_line(1 + (int)(n - first), line,
                 *after == '%' && !is_chosen ? ink_of(percent) : INK_PLAIN,
                 is_title    ? A_BOLD
                 : is_chosen ? A_REVERSE
                             : A_NORMAL);
    }
}

void browser_draw(struct browser *browser)
{
    erase();
    if (browser->pages.count)
        draw_page(vec_last(&browser->pages));
    else if (browser->has_profile)
        draw_list(browser);
    draw_hints(browser);
    draw_status(browser);
    refresh();
}
