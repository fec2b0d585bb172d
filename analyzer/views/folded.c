#include "analyzer/views/folded.h"

void folded_print(const struct folding *folding, bool by_samples, struct output *output)
{
    /* A line is mostly the beginning of the one before it. */
    AUTO(buf_deinit) struct buf line = {0};
    AUTO(u64_vec_deinit) u64_vec ends = {0};
    VEC_EACH (stack, &folding->list.stacks) {
        uint32_t common =
            stack > folding->list.stacks.items ? stacks_in_common(stack - 1, stack) : 0;
        vec_reserve(&ends, stack->length);
        ends.count = common;
        line.size = common ? *vec_last(&ends) : 0;
        for (uint32_t i = common; i < stack->length; i++) {
            buf_fill(&line, ';', i > 0);
            buf_add_string(&line, folding->labels.items[stack->keys[i]].name);
            vec_push(&ends, line.size);
        }
        buf_add(&output->text, buf_string(&line), line.size);
        buf_add_char(&output->text, ' ');
        buf_add_decimal(&output->text, by_samples ? stack->weight.samples : stack->weight.period, 1,
                        '0');
        buf_add_char(&output->text, '\n');
        output_spill(output);
    }
}
