#include "analyzer/symbols/naming.h"

#include "common/parallel.h"
#include "common/sort.h"

struct run {
    const struct objects *objects;
    struct locator *locator;
    VEC(struct batch) batches;
};

static void run_deinit(struct run *run)
{
    VEC_EACH (batch, &run->batches) {
        vec_deinit(&batch->answers);
        intern_deinit(&batch->names);
        free(batch->source);
    }
    vec_deinit(&run->batches);
}

/* Long jobs first, so that none is left for last: kallsyms, then by number of frames. */
static int compare_batches(const void *a, const void *b)
{
    const struct batch *left = a, *right = b;
    return compare_u64(right->object == OBJECT_KERNEL ? UINT64_MAX : right->answers.count,
                       left->object == OBJECT_KERNEL ? UINT64_MAX : left->answers.count);
}

static void make_batches(struct run *run, const struct intern *frames)
{
    AUTO(map64_deinit) struct map64 numbers = {0};
    for (uint32_t id = 0; id < intern_count(frames); id++) {
        struct frame frame = frame_of(frames, id);
        uint32_t owner = object_is_in_kallsyms(&run->objects->items[frame.object]) ? OBJECT_KERNEL
                                                                                   : frame.object;
        uint32_t number = map64_number(&numbers, owner);
        vec_extend(&run->batches, number + 1);
        struct batch *batch = &run->batches.items[number];
        batch->object = owner;
        vec_push(&batch->answers,
                 (struct answer){.frame = frame,
                                 .frame_id = id,
                                 .object = frame.flags & FRAME_AFTER_FILE ? OBJECT_ANONYMOUS
                                                                          : frame.object,
                                 .name = NO_ID});
    }
    vec_sort(&run->batches, compare_batches);
}

static void name_all(struct batch *batch, const char *name, uint32_t object)
{
    VEC_EACH (answer, &batch->answers) {
        answer->name = intern_string(&batch->names, name);
        answer->quality = NAME_GOOD;
        answer->object = object;
        answer->offset = answer->frame.offset;
    }
}

static struct error *name_batch(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct run *run = argument;
    struct batch *batch = &run->batches.items[index];
    const struct object *object = &run->objects->items[batch->object];
    vec_sort_by_key(&batch->answers);
    switch (object->key.kind) {
    case OBJECT_KERNEL:
        return name_kernel_frames(batch, run->objects, &run->locator->kernel);
    case OBJECT_FILE:
    case OBJECT_VDSO:
        name_elf_frames(batch, object, run->locator);
        break;
    case OBJECT_BPF_PROGRAM:
    case OBJECT_TRAMPOLINE:
        name_all(batch, object->path,
                 object->key.kind == OBJECT_BPF_PROGRAM ? OBJECT_BPF : OBJECT_KERNEL);
        break;
    case OBJECT_GUEST:
    case OBJECT_TRUNCATED:
        name_all(batch, object->key.kind == OBJECT_GUEST ? "[guest]" : "[truncated]",
                 batch->object);
        break;
    default:
        break;
    }
    return NULL;
}

static uint32_t number_function(struct naming *naming, const struct batch *batch,
                                const struct answer *answer)
{
    const char *name =
        answer->name == NO_ID ? "[unknown]" : intern_text(&batch->names, answer->name);
    bool is_uncertain = (answer->frame.flags & FRAME_UNCERTAIN) && answer->quality != NAME_NONE;
    AUTO_FREE char *marked = NULL;
    if (is_uncertain)
        marked = answer->quality == NAME_GOOD
                     ? must_asprintf("[%s?]", name)
                     : must_asprintf("%.*s?]", (int)strlen(name) - 1, name);
    const struct function function = {intern_string(&naming->strings, marked ? marked : name),
                                      answer->object, answer->frame.flags & FRAME_KERNEL,
                                      is_uncertain ? NAME_UNCERTAIN : answer->quality};
    uint32_t number = intern_bytes(&naming->function_numbers, &function, sizeof(function));
    if (number == naming->functions.count)
        vec_push(&naming->functions, function);
    return number;
}

static bool is_same_function(const struct answer *a, const struct answer *b)
{
    return a->name == b->name && a->object == b->object && a->quality == b->quality &&
           !((a->frame.flags ^ b->frame.flags) & (FRAME_KERNEL | FRAME_UNCERTAIN));
}

static void adopt_batch(struct naming *naming, struct batch *batch)
{
    uint32_t function = NO_ID;
    VEC_EACH (answer, &batch->answers) {
        if (function == NO_ID || !is_same_function(answer, answer - 1))
            function = number_function(naming, batch, answer);
        naming->frames[answer->frame_id] = (struct frame_name){function, (uint32_t)answer->offset};
    }
    naming->outcomes.items[batch->object] = (struct object_outcome){batch->status, batch->source};
    batch->source = NULL;
}

struct error *naming_run(struct naming *naming, const struct intern *frames,
                         const struct objects *objects, struct locator *locator, size_t threads)
{
    *naming =
        (struct naming){.frames = must_calloc(intern_count(frames), sizeof(struct frame_name))};
    vec_extend(&naming->outcomes, objects->count);
    AUTO(run_deinit) struct run run = {.objects = objects, .locator = locator};
    make_batches(&run, frames);
    TRY(parallel_run(threads, run.batches.count, name_batch, &run, "Reading symbols"));
    VEC_EACH (batch, &run.batches)
        adopt_batch(naming, batch);
    return NULL;
}

void naming_deinit(struct naming *naming)
{
    intern_deinit(&naming->strings);
    intern_deinit(&naming->function_numbers);
    vec_deinit(&naming->functions);
    free(naming->frames);
    naming->frames = NULL;
    VEC_EACH (outcome, &naming->outcomes)
        free(outcome->source);
    vec_deinit(&naming->outcomes);
}
