/*
 * Unwind rules, compiled from each object's CFI when an address first needs one. Thread-safe,
 * with a lock for each object, so callers keep the pointers that they get.
 */
#pragma once

#include "analyzer/machine/frame.h"
#include "analyzer/symbols/locate.h"
#include "analyzer/unwind/unwinder.h"

struct rule_book;

struct rule_book *rule_book_create(const struct objects *objects, struct locator *locator,
                                   const struct architecture *architecture);
/* NULL where there is no CFI. A rule lives as long as the book. */
const struct unwind_rule *rule_book_find(struct rule_book *book, struct frame frame);
void rule_book_destroy(struct rule_book *book);
