/* What the keys do. */
#include "analyzer/cli/browser/browser.h"

#include <curses.h>
#include <poll.h>
#include <unistd.h>

#include "common/text.h"

#define NO_STACKS "There are no call stacks; give -g."
enum { ESCAPE = 27, DELETE = 127 };

static const char help[] =
    "Up Down PgUp PgDn Home End   move; so do k and j\n"
    "Enter, Right, Left           expand or collapse\n"
    "c, C                         expand callers, or callees\n"
    "E                            expand all rows; then C, or E again, collapses all\n"
    "a                            annotate the function, and there:\n"
    "  H                            go to the hottest instruction\n"
    "  Tab, Shift-Tab               go to the next cooler one, or the next hotter\n"
    "  Enter, Right                 follow a call or a jump\n"
    "  Esc, Left, q                 go back\n"
    "p, t, d                      zoom into the row's busiest process, thread or object\n"
    "Esc, u                       clear the search, or zoom out\n"
    "/                            search\n"
    "s                            sort by self, children or name\n"
    "g                            group by function, process, thread or object\n"
    "e, Tab                       the next event\n"
    "i                            show or hide idle time\n"
    "Space, f                     pause a live profile; samples meanwhile are left out\n"
    "w                            warnings\n"
    "h, ?                         this help\n"
    "q                            quit";

static const char *const groupings[] = {"dso,symbol", "comm,dso,symbol", "pid,comm", "pid,tid,comm",
                                        "dso"};

static void move_cursor(struct browser *browser, size_t line)
{
    size_t count = browser->outline.lines.count;
    browser->cursor = count ? min_u64(line, count - 1) : 0;
    browser->cursor_id = count ? browser->outline.lines.items[browser->cursor].id : 0;
}

void browser_update(struct browser *browser)
{
    struct outline *outline = &browser->outline;
    outline_build(outline);
    browser->has_profile = true;
    size_t line = 0;
    while (line < outline->lines.count && outline->lines.items[line].id != browser->cursor_id)
        line++;
    if (browser->cursor_id)
        move_cursor(browser, line < outline->lines.count ? line : browser->cursor);
    else
        browser->cursor = 0;
}

static void say(struct browser *browser, const char *message)
{
    free(browser->message);
    browser->message = message ? must_strdup(message) : NULL;
}

static void show_warnings(struct browser *browser)
{
    AUTO(buf_deinit) struct buf text = {0};
    VEC_EACH (warning, browser->warnings) {
        AUTO_FREE char *inert = text_inert(warning->message);
        text_add_wrapped(&text, inert, (size_t)COLS - 1);
        buf_add_char(&text, '\n');
    }
    pages_push_text(&browser->pages, text.size ? buf_string(&text) : "No warnings.");
}

static struct annotation_source annotation_source_of(const struct browser *browser)
{
    return (struct annotation_source){browser->locator, browser->outline.stacks->profile,
                                      browser->outline.event};
}

static void annotate(struct browser *browser, const struct outline_line *line)
{
    const struct annotation_source source = annotation_source_of(browser);
    uint32_t place[2] = {NO_ID, line->node ? line->node->name : NO_ID};
    if (!line->node)
        outline_heaviest(&browser->outline, line->row, "dso", "symbol", place);
    if (place[1] == NO_ID ||
        !pages_push_annotation(&browser->pages, &source,
                               intern_text(&source.profile->naming.strings, place[1]), place[0]))
        say(browser, "No sample is in that function's own code.");
}

static void zoom_in(struct browser *browser, const struct outline_line *line, int key)
{
    struct zoom *zoom = &browser->outline.options.zoom;
    uint32_t values[2];
    if (!outline_heaviest(&browser->outline, line->row,
                          key == 'd'   ? "dso"
                          : key == 'p' ? "pid"
                                       : "tid",
                          "comm", values))
        return;
    if (key == 'd') {
        zoom->has_object = true;
        zoom->object = values[0];
        return;
    }
    *(key == 'p' ? &zoom->has_pid : &zoom->has_tid) = true;
    *(key == 'p' ? &zoom->pid : &zoom->tid) = (int32_t)values[0];
    zoom->has_tid &= key == 't';
    free(browser->zoomed_task);
    browser->zoomed_task =
        must_strdup(intern_text(&browser->outline.stacks->profile->naming.strings, values[1]));
}

static void set_search(struct browser *browser)
{
    free(browser->outline.search);
    browser->outline.search = browser->typed.size ? must_strdup(buf_string(&browser->typed)) : NULL;
    browser->cursor_id = 0;
}

static void step_back(struct browser *browser)
{
    struct zoom *zoom = &browser->outline.options.zoom;
    if (browser->outline.search) {
        browser->typed.size = 0;
        set_search(browser);
    } else {
        *(zoom->has_object ? &zoom->has_object
          : zoom->has_tid  ? &zoom->has_tid
                           : &zoom->has_pid) = false;
    }
}

static void type(struct browser *browser, int key)
{
    struct buf *typed = &browser->typed;
    browser->is_typing = key != '\n' && key != KEY_ENTER && key != ESCAPE;
    if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
        while (typed->size && (typed->data[--typed->size] & 0xc0) == 0x80)
            continue;
    } else if (key == ESCAPE) {
        typed->size = 0;
    } else if (key >= ' ' && key <= UINT8_MAX) {
        buf_add_char(typed, (char)key);
    }
    set_search(browser);
}

/* Returns whether the key is one that moves. */
static bool obey_movement(int key, size_t *position, size_t count)
{
    size_t step = key == KEY_PPAGE || key == KEY_NPAGE ? browser_list_height()
                  : key == KEY_HOME || key == KEY_END  ? count
                                                       : 1;
    if (key == KEY_UP || key == 'k' || key == KEY_PPAGE || key == KEY_HOME)
        *position -= min_u64(step, *position);
    else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE || key == KEY_END)
        *position = min_u64(*position + step, max_u64(count, 1) - 1);
    else
        return false;
    return true;
}

static void obey_on_line(struct browser *browser, int key)
{
    struct outline *outline = &browser->outline;
    const struct outline_line *line = &outline->lines.items[browser->cursor];
    if (key == 'a') {
        annotate(browser, line);
    } else if (key == 'p' || key == 't' || key == 'd') {
        zoom_in(browser, line, key);
    } else if (key == KEY_LEFT && !line->is_open) {
        size_t parent = browser->cursor;
        while (line->indent && outline->lines.items[parent].indent >= line->indent)
            parent--;
        move_cursor(browser, parent);
    } else if (key == 'c' || key == 'C' || key == '\n' || key == KEY_ENTER || key == KEY_RIGHT ||
               key == KEY_LEFT) {
        if (!outline->options.with_children)
            say(browser, NO_STACKS);
        outline->options.tree_order = key == 'c'   ? TREE_CALLEE
                                      : key == 'C' ? TREE_CALLER
                                                   : outline->options.tree_order;
        outline_set_open(outline, line,
                         key == '\n' || key == KEY_ENTER ? !line->is_open : key != KEY_LEFT);
        move_cursor(browser, browser->cursor);
    }
}

static void obey_in_list(struct browser *browser, int key)
{
    struct outline *outline = &browser->outline;
    if (key == '/') {
        browser->is_typing = true;
    } else if (key == ESCAPE || key == 'u') {
        step_back(browser);
    } else if (key == 's') {
        outline->order =
            (outline->order + 1 + (outline->order == BY_SELF && !outline->options.with_children)) %
            OUTLINE_ORDERS;
        browser->cursor_id = 0;
    } else if (key == 'g') {
        outline->options.order.count = 0;
        error_free(sort_order_parse(&outline->options.order,
                                    groupings[++browser->grouping % ARRAY_SIZE(groupings)]));
        browser->cursor_id = 0;
    } else if (key == 'e' || key == '\t') {
        size_t count = outline->stacks->profile->events.count;
        for (size_t tries = 0;
             tries < count &&
             (!tries || !profile_lists_event(outline->stacks->profile, outline->event));
             tries++)
            outline->event = (uint32_t)((outline->event + 1) % count);
    } else if (key == 'E' || (key == 'C' && outline->opens_all)) {
        if (!outline->options.with_children)
            say(browser, NO_STACKS);
        while (browser->cursor && outline->lines.items[browser->cursor].indent)
            move_cursor(browser, browser->cursor - 1);
        outline_open_all(outline, !outline->opens_all);
    } else if (key == 'i') {
        outline->options.zoom.hides_idle = !outline->options.zoom.hides_idle;
    } else if (outline->lines.count) {
        obey_on_line(browser, key);
    }
}

static void obey_on_page(struct browser *browser, int key)
{
    struct text_page *page = vec_last(&browser->pages);
    size_t height = browser_list_height();
    if (!page->is_annotation) {
        if (!obey_movement(key, &page->top, max_u64(page->lines.count, height) - height))
            pages_pop(&browser->pages);
    } else if (key == 'H' || key == '\t' || key == KEY_BTAB) {
        page_step_by_heat(page, (key == '\t') - (key == KEY_BTAB));
    } else if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT) {
        const struct annotation_source source = annotation_source_of(browser);
        browser->message = pages_follow(&browser->pages, &source);
    } else if (key == ESCAPE || key == KEY_LEFT || key == 'q') {
        pages_pop(&browser->pages);
    } else if (key == 'h' || key == '?') {
        pages_push_text(&browser->pages, help);
    } else {
        obey_movement(key, &page->cursor, page->lines.count);
    }
}

static void obey(struct browser *browser, int key)
{
    say(browser, NULL);
    if (key == KEY_RESIZE)
        return;
    if (browser->is_typing) {
        type(browser, key);
        browser_update(browser);
    } else if (browser->pages.count) {
        obey_on_page(browser, key);
    } else if (key == 'q') {
        browser->wants_to_quit = true;
    } else if (key == 'h' || key == '?') {
        pages_push_text(&browser->pages, help);
    } else if (key == 'w') {
        show_warnings(browser);
    } else if (key == ' ' || key == 'f') {
        browser->is_paused = browser->is_live && browser->has_profile && !browser->is_paused;
    } else if (obey_movement(key, &browser->cursor, browser->outline.lines.count)) {
        move_cursor(browser, browser->cursor);
    } else if (browser->has_profile) {
        obey_in_list(browser, key);
        browser_update(browser);
    }
}

void browser_serve(struct browser *browser, int stop_fd, int wake_fd, uint64_t until_ns)
{
    struct pollfd watched[] = {
        {STDIN_FILENO, POLLIN, 0}, {stop_fd, POLLIN, 0}, {wake_fd, POLLIN, 0}};
    for (uint64_t now_ns; !watched[2].revents;) {
        for (int key; !browser->wants_to_quit && (key = getch()) != ERR;)
            obey(browser, key);
        browser->wants_to_quit |= watched[1].revents || (watched[0].revents & ~POLLIN);
        if (browser->wants_to_quit)
            return;
        browser_draw(browser);
        if ((now_ns = clock_now_ns(CLOCK_MONOTONIC)) >= until_ns)
            return;
        poll(watched, ARRAY_SIZE(watched), (int)min_u64((until_ns - now_ns) / NS_PER_MS + 1, 1000));
    }
}

void browser_deinit(struct browser *browser)
{
    terminal_close(&browser->terminal);
    outline_deinit(&browser->outline);
    pages_deinit(&browser->pages);
    buf_deinit(&browser->typed);
    free(browser->zoomed_task);
    free(browser->message);
}

struct error *browse_recording(struct locator *locator, const struct profile *profile,
                               const struct row_options *options, bool by_children)
{
    AUTO(function_stacks_deinit) struct function_stacks stacks;
    function_stacks_build(&stacks, profile);
    AUTO(browser_deinit)
    struct browser browser = {.locator = locator,
                              .warnings = &profile->warnings,
                              .samples = profile->totals.samples,
                              .lost = profile->loss.samples,
                              .outline = {.stacks = &stacks,
                                          .options = *options,
                                          .order = by_children ? BY_CHILDREN : BY_SELF}};
    for (uint32_t event = (uint32_t)profile->events.count; event--;)
        browser.outline.event =
            profile->tally.events.items[event].samples ? event : browser.outline.event;
    browser_update(&browser);
    AUTO_CLOSE int stop_fd = stop_signals_open();
    TRY(terminal_open(&browser.terminal));
    browser_serve(&browser, stop_fd, -1, UINT64_MAX);
    return NULL;
}
