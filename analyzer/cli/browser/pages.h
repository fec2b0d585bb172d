/* Text in front of the browser's list: help, warnings, and annotations to move about in. */
#pragma once

#include "analyzer/cli/views/annotation.h"

/* It owns its text, so it outlasts a live profile. */
struct text_page {
    string_vec lines;
    size_t top;

    /* Only of an annotation. */
    bool is_annotation;
    size_t cursor;
    uint32_t object;
    annotated_vec instructions; /* their `text_offset` has become the number of a line */
    keyed_vec by_heat;          /* the values are lines with samples, the hottest first */
    size_t heat_rank;           /* of the last of those that was visited */
};

/* The last is shown. */
typedef VEC(struct text_page) text_pages;

struct annotation_source {
    struct locator *locator;
    const struct profile *profile;
    uint32_t event;
};

void pages_push_text(text_pages *pages, const char *text);
/*
 * Opens a function at its hottest instruction. Of several with that name, it takes the one in
 * `object` if there is one. Returns false if no stack has such a function.
 */
bool pages_push_annotation(text_pages *pages, const struct annotation_source *source,
                           const char *name, uint32_t object);
/* Goes where the call or jump under the cursor leads. Returns why not, for the caller to free. */
char *pages_follow(text_pages *pages, const struct annotation_source *source);
void pages_pop(text_pages *pages);
void pages_deinit(text_pages *pages);

/* Goes to the hottest instruction with 0, to the next cooler with 1, and back with -1. */
void page_step_by_heat(struct text_page *page, int step);
