#include "analyzer/symbols/range_index.h"

#include "common/sort.h"

enum { BATCH_RANGES = 256 * 1024, BLOCK_RANGES = 256 };

static void end_batch(struct range_index *index, bool stays_in_memory)
{
    range_vec *ranges = &index->pending;
    struct range_batch batch = {0};
    vec_sort_by_key(ranges);
    uint64_t reach = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        const struct indexed_range *range = &ranges->items[i];
        if (i % BLOCK_RANGES == 0)
            vec_push(&batch.blocks, (struct range_block){.start = range->start});
        struct range_block *block = vec_last(&batch.blocks);
        block->reach = reach = max_u64(reach, range->end);
        block->end = max_u64(block->end, range->end);
    }
    size_t size_bytes = ranges->count * sizeof(*ranges->items);
    if (stays_in_memory ||
        failed(spool_append(&index->spool, ranges->items, size_bytes, &batch.ranges))) {
        blob_deinit(&batch.ranges);
        batch.ranges = (struct blob){.memory = (char *)ranges->items, .size_bytes = size_bytes};
        *ranges = (range_vec){0};
    }
    ranges->count = 0;
    vec_push(&index->batches, batch);
}

void range_index_add(struct range_index *index, struct indexed_range range)
{
    if (index->pending.count == BATCH_RANGES)
        end_batch(index, false);
    vec_push(&index->pending, range);
}

void range_index_finish(struct range_index *index)
{
    end_batch(index, true);
}

static void find_in_block(const struct range_batch *batch, size_t nth, uint64_t number,
                          range_vec *found)
{
    struct indexed_range ranges[BLOCK_RANGES];
    size_t size_bytes = min_u64(sizeof(ranges), batch->ranges.size_bytes - nth * sizeof(ranges));
    if (failed(blob_read(&batch->ranges, nth * sizeof(ranges), size_bytes, ranges)))
        return;
    for (size_t i = 0; i < size_bytes / sizeof(*ranges) && ranges[i].start <= number; i++)
        if (number < ranges[i].end)
            vec_push(found, ranges[i]);
}

void range_index_find(const struct range_index *index, uint64_t number, range_vec *found)
{
    VEC_EACH (batch, &index->batches)
        for (size_t nth = vec_count_up_to(&batch->blocks, number);
             nth-- && batch->blocks.items[nth].reach > number;)
            if (batch->blocks.items[nth].end > number)
                find_in_block(batch, nth, number, found);
}

void range_index_deinit(struct range_index *index)
{
    VEC_EACH (batch, &index->batches) {
        vec_deinit(&batch->blocks);
        blob_deinit(&batch->ranges);
    }
    vec_deinit(&index->batches);
    vec_deinit(&index->pending);
    spool_deinit(&index->spool);
}
