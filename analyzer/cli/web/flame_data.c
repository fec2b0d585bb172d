#include "analyzer/cli/web/flame_data.h"

#include <libdeflate.h>
#include <math.h>
#include <resolv.h>

#include "analyzer/cli/web/markup.h"

enum { MAX_PACKED_BYTES = 3 << 20, MAX_TOTALLED_BYTES = 3 << 20, LEVEL = 4 };

enum column {
    COLUMN_DESCENT,
    COLUMN_LABEL,
    COLUMN_SAMPLES,
    COLUMN_PERIOD,
    COLUMN_SELF,
    /* Only in a comparison. */
    COLUMN_OLD_SAMPLES,
    COLUMN_VERDICT,
    COLUMN_CHANGE,
    COLUMN_COLOUR,
    COLUMNS
};

static void add_number(struct buf *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        buf_add_char(out, (char)(number | 0x80));
    buf_add_char(out, (char)number);
}

/*
 * By label, the size of the stacks that hold it, with which a search makes up for dropped boxes.
 * NULL if none is dropped, or if there are too many names. The caller frees it.
 */
static uint64_t *total_labels(const struct flame_tree *tree)
{
    const struct folding *folding = &tree->folding;
    size_t bytes = 0;
    VEC_EACH (label, &folding->labels)
        bytes += strlen(label->name) + 4;
    if (!tree->dropped_size || bytes > MAX_TOTALLED_BYTES)
        return NULL;
    uint64_t *totals = must_calloc(folding->labels.count, sizeof(uint64_t));
    AUTO_FREE const void **last_stack = must_calloc(folding->labels.count, sizeof(void *));
    VEC_EACH (stack, &folding->list.stacks) {
        for (size_t i = 0; i < stack->length; i++) {
            if (last_stack[stack->keys[i]] != stack)
                totals[stack->keys[i]] += flame_size(tree, stack->weight);
            last_stack[stack->keys[i]] = stack;
        }
    }
    return totals;
}

/* Returns each label's number among those that are written. The caller frees it. */
static uint32_t *add_labels(struct buf *out, const struct flame_tree *tree)
{
    AUTO_FREE uint64_t *totals = total_labels(tree);
    uint32_t *numbers = must_calloc(tree->folding.labels.count, sizeof(uint32_t)), count = 0;
    VEC_EACH (box, &tree->boxes)
        numbers[box->label] = 1;
    for (size_t i = 0; i < tree->folding.labels.count; i++) {
        const struct label *label = &tree->folding.labels.items[i];
        if (!numbers[i] && !(totals && totals[i]))
            continue;
        numbers[i] = count++;
        buf_printf(out, "%s\t%s\t%06x\t", label->name, flame_look_of_kind(label->kind).name,
                   flame_colour_of_label(label));
        flame_add_origin(out, label);
        buf_add_char(out, '\t');
        if (totals)
            buf_add_decimal(out, totals[i], 0, ' ');
        buf_add_char(out, '\n');
    }
    buf_add_char(out, '\0');
    return numbers;
}

static void add_tables(struct buf *out, const struct flame_tree *tree)
{
    AUTO_FREE uint32_t *numbers = add_labels(out, tree);
    struct buf columns[COLUMNS] = {0};
    uint64_t before[COLUMNS] = {0};
    size_t count = tree->is_difference ? COLUMNS : COLUMN_OLD_SAMPLES;
    uint32_t next_depth = 0;
    for (size_t i = tree->boxes.count; i--;) {
        const struct flame_box *box = &tree->boxes.items[i];
        struct flame_change change =
            tree->is_difference ? flame_change_of(tree, box) : (struct flame_change){0};
        uint64_t hundredths = (uint64_t)nearbyint(fmin(fabs(change.percent) * 100, 1e15));
        const uint64_t row[COLUMNS] = {next_depth - box->depth,
                                       numbers[box->label],
                                       box->weight.samples,
                                       box->weight.period,
                                       box->self,
                                       box->old.samples,
                                       change.verdict,
                                       2 * hundredths + (change.percent < 0),
                                       change.colour};
        for (size_t column = 0; column < count; column++)
            add_number(&columns[column], row[column] == before[column] ? 0 : row[column] + 1);
        memcpy(before, row, sizeof(row));
        next_depth = box->depth + 1;
    }
    add_number(out, tree->boxes.count);
    for (size_t column = 0; column < count; column++) {
        buf_add(out, columns[column].data, columns[column].size);
        buf_deinit(&columns[column]);
    }
}

static void pack(struct buf *packed, const struct flame_tree *tree)
{
    AUTO(buf_deinit) struct buf tables = {0};
    add_tables(&tables, tree);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(LEVEL);
    if (!compressor)
        out_of_memory();
    size_t room = libdeflate_zlib_compress_bound(compressor, tables.size);
    packed->size = 0;
    packed->size = libdeflate_zlib_compress(compressor, tables.data, tables.size,
                                            buf_room(packed, room), room);
    libdeflate_free_compressor(compressor);
}

void flame_data_add(struct buf *out, struct flame_tree *tree)
{
    AUTO(buf_deinit) struct buf packed = {0};
    for (pack(&packed, tree); packed.size > MAX_PACKED_BYTES && tree->boxes.count > 1;
         pack(&packed, tree))
        flame_tree_thin(tree, tree->boxes.count * MAX_PACKED_BYTES / packed.size * 9 / 10);
    buf_printf(out, "<metadata id=\"tree\" data-size=\"%s\" data-unit=\"",
               tree->options->by_samples ? "samples" : "period");
    markup_add_name(out, tree->is_time ? "" : tree->unit);
    buf_printf(out, "\" data-against=\"%s\">",
               !tree->is_difference        ? ""
               : tree->options->normalizes ? "total"
                                           : "old total");
    size_t room = packed.size / 3 * 4 + 8;
    out->size +=
        (size_t)b64_ntop((const u_char *)packed.data, packed.size, buf_room(out, room), room);
    buf_add_string(out, "</metadata>\n");
}
