/*
 * One object's unwind rules, each made from its CFI or its code when an address first needs it.
 * Finding a rule does no I/O: it says which file it lacks, and the caller fetches that when it can
 * afford to.
 */
#pragma once

#include "analyzer/machine/frame.h"
#include "analyzer/symbols/locate.h"
#include "analyzer/unwind/unwinder.h"

#include <elfutils/libdw.h>

struct object_rules;

enum rules_need { RULES_NEED_NOTHING, RULES_NEED_CODE, RULES_NEED_DEBUG_FRAME };

/* What to ask the locator for. */
static inline enum need need_of_rules(enum rules_need need)
{
    return need == RULES_NEED_CODE ? NEED_CODE : NEED_DWARF;
}

struct object_rules *object_rules_create(const struct architecture *architecture,
                                         const struct object *object);
/*
 * If it needs nothing, `rule` is set: NULL where neither CFI nor the code tells. A rule lives as
 * long as `known`. Thread-safe.
 */
enum rules_need object_rules_find(struct object_rules *known, struct frame frame,
                                  const struct unwind_rule **rule);
/*
 * Meets the need that was last stated, even if the files were not found, and takes what it keeps
 * of them. Returns what it may need next. One thread at a time may give, while any find.
 */
enum rules_need object_rules_give(struct object_rules *known, struct object_files *files);
/* Roughly, the memory that it holds. */
uint64_t object_rules_bytes(const struct object_rules *known);
void object_rules_destroy(struct object_rules *known);

/* For CFI that is in no object. NULL if it has nothing on the address; the caller frees it. */
struct unwind_rule *rule_from_cfi(const struct architecture *architecture, Dwarf_CFI *cfi,
                                  uint64_t svma);
