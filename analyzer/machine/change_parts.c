#include "analyzer/machine/change_parts.h"

#include "common/parallel.h"
#include "common/sort.h"

/* Changes are applied a block at a time, so that the model can grow into the blocks it has had. */
enum { BLOCK_CHANGES = 1024, PART_SHIFT = 40 };

struct merger {
    const change_parts *parts;
    const change_vec *first;
    keyed_vec order; /* by time: one more than the part, or 0 for `first`; and the place in it */
    VEC(struct block {
        size_t start; /* in `order` */
        change_vec changes;
    }) blocks;
};

static void adopt_numbers(struct machine *machine, struct change_part *part)
{
    const struct machine *own = &part->numbering;
    VEC_EACH (object, &own->objects)
        vec_push(&part->objects, objects_adopt(&machine->objects, object));
    for (uint32_t id = 0; id < intern_count(&own->names); id++)
        vec_push(&part->names, intern_string(&machine->names, intern_text(&own->names, id)));
    for (size_t i = 0; own->jit_dumps.slots && i <= own->jit_dumps.mask; i++) {
        const struct map64_slot *slot = &own->jit_dumps.slots[i];
        if (slot->value_plus_one)
            map64_set(&machine->jit_dumps, slot->key,
                      part->objects.items[slot->value_plus_one - 1]);
    }
    VEC_EACH (gap, &own->gaps)
        machine_add_gap(machine, *gap);
}

/* Returns the time of the last snapshot among them. */
static uint64_t add_times(keyed_vec *order, const change_vec *changes, uint64_t number)
{
    uint64_t snapshot_ns = 0;
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        vec_push(order, (struct keyed){change->time_ns, number << PART_SHIFT | i});
        snapshot_ns = change->is_snapshot ? max_u64(snapshot_ns, change->time_ns) : snapshot_ns;
    }
    return snapshot_ns;
}

/* The first block has all snapshots, as they are moved back in time. */
static void plan_blocks(struct merger *merger)
{
    size_t count = merger->first->count;
    VEC_EACH (part, merger->parts)
        count += part->changes.count;
    vec_reserve(&merger->order, count);
    uint64_t snapshot_ns = add_times(&merger->order, merger->first, 0);
    for (size_t i = 0; i < merger->parts->count; i++)
        snapshot_ns = max_u64(snapshot_ns,
                              add_times(&merger->order, &merger->parts->items[i].changes, i + 1));
    AUTO(keyed_vec_deinit) keyed_vec scratch = {0};
    sort_keyed(&merger->order, &scratch);
    size_t start = 0, size = vec_count_up_to(&merger->order, snapshot_ns);
    do {
        struct block block = {.start = start};
        vec_reserve(&block.changes, size);
        block.changes.count = size;
        vec_push(&merger->blocks, block);
        start += size;
        size = min_u64(BLOCK_CHANGES, count - start);
    } while (size);
}

static struct change change_at(const struct merger *merger, uint64_t place)
{
    size_t number = place >> PART_SHIFT, index = place & ((UINT64_C(1) << PART_SHIFT) - 1);
    if (!number)
        return merger->first->items[index];
    const struct change_part *part = &merger->parts->items[number - 1];
    struct change change = part->changes.items[index];
    if (change.kind == CHANGE_MAP)
        change.map.object = part->objects.items[change.map.object];
    else if ((change.kind == CHANGE_NAME || change.kind == CHANGE_EXEC) && change.name != NO_ID)
        change.name = part->names.items[change.name];
    return change;
}

static struct error *fill_block(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct merger *merger = context;
    const struct block *block = &merger->blocks.items[index];
    for (size_t i = 0; i < block->changes.count; i++)
        block->changes.items[i] = change_at(merger, merger->order.items[block->start + i].value);
    return NULL;
}

void change_parts_apply(change_parts *parts, const change_vec *first, struct machine *machine,
                        size_t threads)
{
    VEC_EACH (part, parts)
        adopt_numbers(machine, part);
    struct merger merger = {.parts = parts, .first = first};
    plan_blocks(&merger);
    error_free(parallel_run(threads, merger.blocks.count, fill_block, &merger));
    vec_deinit(&merger.order);
    change_parts_deinit(parts);
    VEC_EACH (block, &merger.blocks) {
        machine_apply(machine, &block->changes);
        vec_deinit(&block->changes);
    }
    vec_deinit(&merger.blocks);
}

void change_parts_deinit(change_parts *parts)
{
    VEC_EACH (part, parts) {
        vec_deinit(&part->changes);
        machine_deinit(&part->numbering);
        vec_deinit(&part->objects);
        vec_deinit(&part->names);
    }
    vec_deinit(parts);
}
