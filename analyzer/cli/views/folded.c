#include "analyzer/cli/views/folded.h"

struct printer {
    const struct folding *folding;
    bool by_samples;
};

static size_t length_of_stack(const void *printer, size_t index)
{
    return ((const struct printer *)printer)->folding->list.stacks.items[index].length;
}

static void print_stacks(const void *argument, size_t first, size_t end, struct output *output)
{
    const struct printer *printer = argument;
    /* A line is mostly the beginning of the one before it. */
    AUTO(buf_deinit) struct buf line = {0};
    AUTO(u64_vec_deinit) u64_vec ends = {0};
    for (size_t index = first; index < end; index++) {
        const struct listed_stack *stack = &printer->folding->list.stacks.items[index];
        uint32_t common = index > first ? stacks_in_common(stack - 1, stack) : 0;
        vec_reserve(&ends, stack->length);
        ends.count = common;
        line.size = common ? *vec_last(&ends) : 0;
        for (uint32_t i = common; i < stack->length; i++) {
            buf_fill(&line, ';', i > 0);
            buf_add_string(&line, printer->folding->labels.items[stack->keys[i]].name);
            vec_push(&ends, line.size);
        }
        buf_add(&output->text, buf_string(&line), line.size);
        buf_add_char(&output->text, ' ');
        buf_add_decimal(&output->text,
                        printer->by_samples ? stack->weight.samples : stack->weight.period, 1, '0');
        buf_add_char(&output->text, '\n');
    }
}

void folded_print(const struct folding *folding, bool by_samples, size_t threads,
                  struct output *output)
{
    const struct printer printer = {folding, by_samples};
    output_in_parallel(
        output,
        &(struct printout){&printer, folding->list.stacks.count, length_of_stack, print_stacks},
        threads);
}
