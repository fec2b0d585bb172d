/*
 * The unwind rules of the objects that are mapped while a recorder runs. A thread of its own opens
 * their files, so that no drain thread waits for a disk, and the least recently used are dropped.
 */
#pragma once

#include "analyzer/symbols/rules.h"

struct current_rules;

/* One thread's view of them: the `book` of a rule source. */
struct rule_asker {
    struct current_rules *rules;
    int32_t pid;    /* that was sampled, and so can reach the file */
    bool is_coming; /* out: the rule that could not be told is worth waiting for */
};

/* Sets `*rules` even on failure. */
MUST_CHECK struct error *current_rules_create(const struct architecture *architecture,
                                              bool is_always_on, struct current_rules **rules);
struct rule_source current_rules_source(struct rule_asker *asker);
void current_rules_destroy(struct current_rules *rules);

/* No thread may be asking during these two. */

/* Code was mapped. If `is_new`, its file is opened at once, as it may soon be out of reach. */
void current_rules_note_map(struct current_rules *rules, const struct objects *objects, uint32_t id,
                            const struct map_record *map, bool is_new);
/* Call it about once a second. Returns whether rules that were given out are gone. */
bool current_rules_trim(struct current_rules *rules);
