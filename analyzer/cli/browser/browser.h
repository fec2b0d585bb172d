/* The terminal browser of `top` and `report --tui`. Only one thread may use it. */
#pragma once

#include "analyzer/cli/browser/outline.h"
#include "analyzer/cli/browser/pages.h"
#include "analyzer/cli/browser/terminal.h"

/* What the browser must have been told apart, beside its sort keys. */
enum { BROWSER_DETAILS = DETAIL_COMM | DETAIL_PID | DETAIL_TID | DETAIL_CALLERS };

/* Fill in the first group of a zeroed one, and the outline's, and keep it up to date. */
struct browser {
    struct locator *locator;
    const struct warnings *warnings;
    uint64_t samples, lost;
    bool is_live, has_ended;
    struct outline outline;

    struct terminal terminal;
    bool has_profile, is_paused, wants_to_quit, is_typing;
    size_t cursor, top, grouping;
    uint64_t cursor_id; /* 0: the cursor stays on the first line, whatever that is */
    char *zoomed_task, *message;
    struct buf typed;
    text_pages pages;
};

/* After the profile has changed. */
void browser_update(struct browser *browser);
/* Draws and obeys keys until the user quits, one of two descriptors is readable, or it is time. */
void browser_serve(struct browser *browser, int stop_fd, int wake_fd, uint64_t until_ns);
void browser_deinit(struct browser *browser);
/* The whole of `report --tui`. */
MUST_CHECK struct error *browse_recording(struct locator *locator, const struct profile *profile,
                                          const struct row_options *options, bool by_children);

/* In screen.c. */
void browser_draw(struct browser *browser);
size_t browser_list_height(void);
