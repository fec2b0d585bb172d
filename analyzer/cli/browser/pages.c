#include "analyzer/cli/browser/pages.h"

#include "common/sort.h"
#include "common/text.h"

void pages_push_text(text_pages *pages, const char *text)
{
    struct text_page page = {0};
    AUTO_FREE char *copy = must_strdup(text);
    for (char *rest = copy; rest;)
        vec_push(&page.lines, must_strdup(strsep(&rest, "\n")));
    vec_push(pages, page);
}

void page_step_by_heat(struct text_page *page, int step)
{
    size_t count = page->by_heat.count;
    if (!count)
        return;
    page->heat_rank = step ? (page->heat_rank + count + (size_t)step) % count : 0;
    page->cursor = page->by_heat.items[page->heat_rank].value;
}

/* A frame in the function, or NO_ID. */
static uint32_t find_frame(const struct profile *profile, const char *name, uint32_t object)
{
    const struct naming *naming = &profile->naming;
    uint32_t wanted = intern_find_bytes(&naming->strings, name, strlen(name)), found = NO_ID;
    for (uint32_t frame = 0; frame < frames_count(&profile->frames); frame++) {
        const struct function *function = function_of_frame(naming, frame);
        if (function->name == wanted && (found == NO_ID || function->object == object))
            found = frame;
    }
    return found;
}

static void index_instructions(struct text_page *page)
{
    size_t line = 0, offset = 0;
    VEC_EACH (instruction, &page->instructions) {
        while (offset < instruction->text_offset)
            offset += strlen(page->lines.items[line++]) + 1;
        instruction->text_offset = line;
        if (instruction->period)
            vec_push(&page->by_heat, (struct keyed){~instruction->period, line});
    }
    AUTO(keyed_vec_deinit) keyed_vec scratch = {0};
    sort_keyed(&page->by_heat, &scratch);
    page->cursor = page->instructions.count ? page->instructions.items[0].text_offset : 0;
    page_step_by_heat(page, 0);
}

bool pages_push_annotation(text_pages *pages, const struct annotation_source *source,
                           const char *name, uint32_t object)
{
    const struct profile *profile = source->profile;
    uint32_t frame = find_frame(profile, name, object);
    if (frame == NO_ID)
        return false;
    const struct function *function = function_of_frame(&profile->naming, frame);
    AUTO_FREE bool *is_included = must_calloc(profile->events.count, sizeof(bool));
    is_included[source->event] = true;
    annotated_vec instructions = {0};
    const struct annotation_options options = {.instructions = &instructions,
                                               .start_offset =
                                                   frame_of(&profile->frames, frame).offset -
                                                   profile->naming.frames[frame].offset};
    struct output text = {0};
    annotation_print(source->locator, profile, function, is_included, options, &text);
    if (!text.text.size)
        return false;
    pages_push_text(pages, buf_string(&text.text));
    buf_deinit(&text.text);
    struct text_page *page = vec_last(pages);
    page->is_annotation = true;
    page->object = function->object;
    page->instructions = instructions;
    index_instructions(page);
    return true;
}

/* Several functions of one name follow each other, so the search stays within this one. */
static bool jump_within(struct text_page *page, const struct annotated *from, uint64_t from_start)
{
    const struct annotated *at = from, *last = vec_last(&page->instructions);
    while (at->from_start > from_start)
        at--;
    while (at < last && at[1].from_start && at->from_start < from_start)
        at++;
    if (at->from_start == from_start)
        page->cursor = at->text_offset;
    return at->from_start == from_start;
}

char *pages_follow(text_pages *pages, const struct annotation_source *source)
{
    struct text_page *page = vec_last(pages);
    const struct annotated *from = NULL;
    VEC_EACH (instruction, &page->instructions)
        from = instruction->text_offset == page->cursor ? instruction : from;
    if (!from || !from->target)
        return must_strdup("That is no call or jump with a fixed target.");
    if (text_starts_with(from->target, "+0x"))
        return jump_within(page, from, strtoull(from->target + 1, NULL, 16))
                   ? NULL
                   : must_strdup("It jumps into the middle of an instruction.");
    AUTO_FREE char *name = must_strdup(from->target);
    char *offset = strrchr(name, '+'), *stub = strstr(name, "@plt");
    if (offset && text_starts_with(offset, "+0x"))
        *offset = '\0';
    if (stub)
        *stub = '\0';
    return pages_push_annotation(pages, source, name, page->object)
               ? NULL
               : must_asprintf("No sample is in or under a function called %s.", name);
}

void pages_pop(text_pages *pages)
{
    struct text_page *page = &pages->items[--pages->count];
    string_vec_deinit(&page->lines);
    annotated_vec_deinit(&page->instructions);
    vec_deinit(&page->by_heat);
}

void pages_deinit(text_pages *pages)
{
    while (pages->count)
        pages_pop(pages);
    vec_deinit(pages);
}
