/* Changes that several threads have collected, and how they get into one machine. */
#pragma once

#include "analyzer/machine/machine.h"

struct change_part {
    change_vec changes;       /* of tasks */
    struct machine numbering; /* only its objects, names, jitdumps and gaps are in use */
    u32_vec objects, names;   /* their numbers in the real machine */
};

typedef VEC(struct change_part) change_parts;

/*
 * Like machine_apply() of `first`, which has the machine's own numbers, followed by each part.
 * It uses the parts up.
 */
void change_parts_apply(change_parts *parts, const change_vec *first, struct machine *machine,
                        size_t threads);
void change_parts_deinit(change_parts *parts);

/* In objects.c. Adds an object of another list, as if its maps came after all so far. */
uint32_t objects_adopt(struct objects *objects, const struct object *object);
