#include "analyzer/views/folded.h"

#include "common/text.h"

struct line {
    uint32_t comm, depth;
    const uint32_t *frames; /* from the leaf */
    uint64_t weight;
};

/* Names as they are printed. Stacks hold their ranks, so comparing stacks compares no strings. */
struct labels {
    struct intern texts;
    u32_vec by_rank;
    uint32_t *rank_of; /* by text */
};

static uint32_t add_label(struct labels *labels, const char *name)
{
    AUTO_FREE char *text = text_inert(name);
    for (char *at = text; (at = strchr(at, ';'));)
        *at = ':';
    return intern_string(&labels->texts, text);
}

static int compare_texts(const void *a, const void *b, void *texts)
{
    return strcmp(intern_text(texts, *(const uint32_t *)a),
                  intern_text(texts, *(const uint32_t *)b));
}

static void rank_labels(struct labels *labels)
{
    uint32_t count = intern_count(&labels->texts);
    vec_extend(&labels->by_rank, count);
    for (uint32_t id = 0; id < count; id++)
        labels->by_rank.items[id] = id;
    qsort_r(labels->by_rank.items, count, sizeof(uint32_t), compare_texts, &labels->texts);
    labels->rank_of = must_calloc(count, sizeof(uint32_t));
    for (uint32_t rank = 0; rank < count; rank++)
        labels->rank_of[labels->by_rank.items[rank]] = rank;
}

static int compare_lines(const void *a, const void *b)
{
    const struct line *left = a, *right = b;
    int order = compare_u64(left->comm, right->comm);
    for (uint32_t i = 1; !order && i <= left->depth && i <= right->depth; i++)
        order = compare_u64(left->frames[left->depth - i], right->frames[right->depth - i]);
    return order ? order : compare_u64(left->depth, right->depth);
}

static void print_line(const struct labels *labels, const struct line *line, struct buf *out)
{
    buf_add_string(out, intern_text(&labels->texts, labels->by_rank.items[line->comm]));
    for (uint32_t i = line->depth; i-- > 0;) {
        buf_add_char(out, ';');
        buf_add_string(out, intern_text(&labels->texts, labels->by_rank.items[line->frames[i]]));
    }
    buf_add_char(out, ' ');
    buf_add_decimal(out, line->weight, 1, '0');
    buf_add_char(out, '\n');
}

/* Fills `comms` with each context's label, and makes the stacks hold ranks. */
static void label_stacks(struct analysis *analysis, struct labels *labels, u32_vec *comms)
{
    const struct naming *naming = &analysis->naming;
    AUTO(u32_vec_deinit) u32_vec of_function = {0};
    for (uint32_t id = 0; id < intern_count(&analysis->profile.contexts); id++) {
        struct context context = context_of(&analysis->profile, id);
        uint32_t comm = analysis_comm(analysis, &context);
        vec_push(comms, add_label(labels, intern_text(&naming->strings, comm)));
    }
    VEC_EACH (function, &naming->functions)
        vec_push(&of_function, add_label(labels, name_of_function(naming, function)));
    rank_labels(labels);
    VEC_EACH (label, &of_function)
        *label = labels->rank_of[*label];
    analysis_regroup(analysis, of_function.items);
}

void folded_print(struct analysis *analysis, const bool *is_included, bool by_samples,
                  struct output *output)
{
    struct labels labels = {0};
    AUTO(u32_vec_deinit) u32_vec comms = {0};
    label_stacks(analysis, &labels, &comms);
    VEC(struct line) lines = {0};
    VEC_EACH (part, &analysis->profile.parts) {
        for (uint32_t id = 0; comms.count && id < intern_count(&part->runs); id++) {
            const uint32_t *run = intern_key(&part->runs, id);
            const struct weight *weight = &part->weights.items[id];
            if (is_included[context_of(&analysis->profile, run[STACK_CONTEXT]).event])
                vec_push(&lines, (struct line){labels.rank_of[comms.items[run[STACK_CONTEXT]]],
                                               intern_length(&part->runs, id) - STACK_LEAF,
                                               run + STACK_LEAF,
                                               by_samples ? weight->samples : weight->period});
        }
    }
    vec_sort(&lines, compare_lines);
    for (size_t next = 0; next < lines.count;) {
        struct line line = lines.items[next];
        for (next++; next < lines.count && !compare_lines(&line, &lines.items[next]); next++)
            line.weight += lines.items[next].weight;
        print_line(&labels, &line, &output->text);
        output_spill(output);
    }
    vec_deinit(&lines);
    intern_deinit(&labels.texts);
    vec_deinit(&labels.by_rank);
    free(labels.rank_of);
}
