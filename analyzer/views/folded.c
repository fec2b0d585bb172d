#include "analyzer/views/folded.h"

#include "common/parallel.h"

/* In keys, not stacks, as those may be thousands deep. */
enum { KEYS_PER_JOB = 32768, JOBS_PER_THREAD = 4 };

struct job {
    const struct listed_stack *first, *end;
    struct buf text;
};

struct printer {
    const struct folding *folding;
    bool by_samples;
    struct job *jobs;
};

static struct error *format_lines(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct printer *printer = argument;
    struct job job = printer->jobs[index];
    job.text.size = 0;
    /* A line is mostly the beginning of the one before it. */
    AUTO(buf_deinit) struct buf line = {0};
    AUTO(u64_vec_deinit) u64_vec ends = {0};
    for (const struct listed_stack *stack = job.first; stack < job.end; stack++) {
        uint32_t common = stack > job.first ? stacks_in_common(stack - 1, stack) : 0;
        vec_reserve(&ends, stack->length);
        ends.count = common;
        line.size = common ? *vec_last(&ends) : 0;
        for (uint32_t i = common; i < stack->length; i++) {
            buf_fill(&line, ';', i > 0);
            buf_add_string(&line, printer->folding->labels.items[stack->keys[i]].name);
            vec_push(&ends, line.size);
        }
        buf_add(&job.text, buf_string(&line), line.size);
        buf_add_char(&job.text, ' ');
        buf_add_decimal(&job.text,
                        printer->by_samples ? stack->weight.samples : stack->weight.period, 1, '0');
        buf_add_char(&job.text, '\n');
    }
    printer->jobs[index] = job;
    return NULL;
}

struct error *folded_print(const struct folding *folding, bool by_samples, size_t threads,
                           struct output *output)
{
    const size_t most = threads * JOBS_PER_THREAD;
    AUTO_FREE struct job *jobs = must_calloc(most, sizeof(*jobs));
    struct printer printer = {folding, by_samples, jobs};
    const struct listed_stack *stacks = folding->list.stacks.items;
    struct error *error = NULL;
    for (size_t next = 0; !error && next < folding->list.stacks.count;) {
        size_t count = 0;
        for (; count < most && next < folding->list.stacks.count; count++) {
            jobs[count].first = stacks + next;
            for (size_t keys = 0; keys < KEYS_PER_JOB && next < folding->list.stacks.count; next++)
                keys += stacks[next].length;
            jobs[count].end = stacks + next;
        }
        error = parallel_run(threads, count, format_lines, &printer, NULL);
        for (size_t i = 0; !error && i < count; i++)
            error = output_write(output, &jobs[i].text);
    }
    for (size_t i = 0; i < most; i++)
        buf_deinit(&jobs[i].text);
    return error;
}
