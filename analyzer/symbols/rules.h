/* The unwind rules of a recording's objects, whose files are opened when they are first needed. */
#pragma once

#include "analyzer/machine/frame.h"
#include "analyzer/symbols/jit.h"
#include "analyzer/symbols/object_rules.h"

/*
 * Where a resolver gets its rules. `find` is thread-safe. It gives NULL where there is no CFI, and
 * returns false if it cannot tell yet.
 */
struct rule_source {
    bool (*find)(void *book, struct frame frame, const struct unwind_rule **rule);
    void *book;
};

struct rule_book;

struct rule_book *rule_book_create(const struct objects *objects, struct locator *locator,
                                   struct jit *jit, const struct architecture *architecture);
/* It can always tell. Its rules live as long as the book. */
struct rule_source rule_book_source(struct rule_book *book);
/* Whether it needed the object's file, and did not find it. */
bool rule_book_lacked(struct rule_book *book, uint32_t object);
void rule_book_destroy(struct rule_book *book);
