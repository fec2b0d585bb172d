/* The sort keys that an input has if it is already counted. */
#include "analyzer/profile/counted.h"

#include "analyzer/input/counted.h"

static bool has_key(const struct counted *counted, const struct sort_key *key)
{
    if (key->type == KEY_CELL)
        return key->part == PART_FIELD || key->detail == DETAIL_CALLERS;
    return !key->detail || (key->detail == DETAIL_COMM && counted->has_comms) ||
           (key->detail == DETAIL_PID && counted->has_pids);
}

struct error *counted_check_keying(const struct recording *recording, const struct keying *keying,
                                   string_vec *fields)
{
    const struct counted *counted = recording->counted;
    if (keying->counts_branches)
        return counted_lacks(recording->name, "branches");
    if (keying->weight && strcmp(keying->weight, "samples") != 0)
        return counted_lacks(recording->name, "weights but period and samples");
    for (size_t i = 0; keying->order && i < keying->order->count; i++) {
        const struct sort_key *key = &keying->order->keys[i];
        AUTO_FREE char *what = must_asprintf("key '%s'", key->name);
        if (!has_key(counted, key))
            return counted_lacks(recording->name, what);
    }
    for (uint32_t id = 0; id < intern_count(&counted->field_names); id++)
        vec_push(fields, must_strdup(intern_text(&counted->field_names, id)));
    return NULL;
}
