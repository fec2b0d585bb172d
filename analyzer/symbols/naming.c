#include "analyzer/symbols/naming.h"

#include "analyzer/symbols/demangle.h"
#include "common/parallel.h"
#include "common/sort.h"

/* An object with fewer frames than this for each thread is not worth opening twice. */
enum { PLACES_PER_JOB = 256 };
/* libdw takes megabytes for each job on a large object, so more than a few need more to do. */
enum { FEW_JOBS = 8, PLACES_PER_FURTHER_JOB = 4096 };
enum { MAX_PROBLEMS_TOLD = 4 };

struct naming_work {
    const struct naming_request *request;
    VEC(struct batch) batches;
    VEC(struct source_job) source_jobs;
};

static void naming_work_deinit(struct naming_work *work)
{
    VEC_EACH (batch, &work->batches) {
        vec_deinit(&batch->answers);
        intern_deinit(&batch->names);
        vec_deinit(&batch->folded);
        free(batch->source);
    }
    VEC_EACH (job, &work->source_jobs)
        source_job_deinit(job);
    vec_deinit(&work->batches);
    vec_deinit(&work->source_jobs);
}

/* Long jobs first, so that none is left for last. */
static int compare_batches(const void *a, const void *b)
{
    const struct batch *left = a, *right = b;
    return compare_u64(right->answers.count, left->answers.count);
}

static void make_batches(struct naming_work *work)
{
    const struct frames *frames = work->request->frames;
    AUTO(map64_deinit) struct map64 numbers = {0};
    for (uint32_t id = 0; id < frames_count(frames); id++) {
        struct frame frame = frame_of(frames, id);
        uint32_t owner = object_is_in_kallsyms(&work->request->objects->items[frame.object])
                             ? OBJECT_KERNEL
                             : frame.object;
        uint32_t number = map64_number(&numbers, owner);
        vec_extend(&work->batches, number + 1);
        struct batch *batch = &work->batches.items[number];
        batch->object = owner;
        vec_push(&batch->answers,
                 (struct answer){.frame = frame,
                                 .frame_id = id,
                                 .object = frame.flags & FRAME_AFTER_FILE ? OBJECT_ANONYMOUS
                                                                          : frame.object,
                                 .name = NO_ID});
    }
    vec_sort(&work->batches, compare_batches);
}

static struct error *sort_batch(void *work, size_t index, size_t worker)
{
    (void)worker;
    vec_sort_by_key(&((struct naming_work *)work)->batches.items[index].answers);
    return NULL;
}

/* Neighbouring addresses are mostly in one compilation unit, so each job gets a run of them. */
static void make_source_jobs(struct naming_work *work, const struct batch *batch)
{
    size_t count = batch->answers.count;
    size_t worthwhile =
        max_u64(min_u64(count / PLACES_PER_JOB, FEW_JOBS), count / PLACES_PER_FURTHER_JOB);
    size_t jobs =
        max_u64(1, min_u64(work->request->locator->recording->environment.threads, worthwhile));
    for (size_t n = 0; n < jobs; n++) {
        struct source_job job = {.object = batch->object};
        for (size_t i = n * count / jobs; i < (n + 1) * count / jobs; i++) {
            const struct answer *answer = &batch->answers.items[i];
            if (!(answer->frame.flags & FRAME_DATA))
                vec_push(&job.places, source_place_at(answer->frame.offset, answer->frame_id));
        }
        if (job.places.count)
            vec_push(&work->source_jobs, job);
    }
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

static void name_jit_frames(struct batch *batch, struct jit *jit, bool stay_mangled)
{
    AUTO(buf_deinit) struct buf text = {0};
    VEC_EACH (answer, &batch->answers) {
        const char *name = jit_name_of(jit, answer->frame.offset, &answer->offset);
        text.size = 0;
        if (name[0] == '_') /* only then can it be mangled; an @ in any other is no version */
            add_symbol_name(&text, name, stay_mangled);
        answer->name = intern_string(&batch->names, text.size ? buf_string(&text) : name);
        answer->quality = NAME_GOOD;
    }
    batch->status = STATUS_FOUND;
    batch->source = must_strdup("the runtimes' perf maps and jitdump files");
}

static struct error *run_job(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct naming_work *work = argument;
    const struct naming_request *request = work->request;
    if (index < work->source_jobs.count) {
        struct source_job *job = &work->source_jobs.items[index];
        source_job_run(job, &request->objects->items[job->object], request->locator,
                       &request->sources);
        return NULL;
    }
    struct batch *batch = &work->batches.items[index - work->source_jobs.count];
    const struct object *object = &request->objects->items[batch->object];

    switch (object->key.kind) {
    case OBJECT_KERNEL:
        return name_kernel_frames(batch, request->objects, &request->locator->kernel);
    case OBJECT_FILE:
    case OBJECT_VDSO:
        name_elf_frames(batch, object, request->locator,
                        request->kept ? &request->kept[batch->object] : NULL);
        break;
    case OBJECT_JIT:
        name_jit_frames(batch, request->jit, request->locator->options->demangles == CHOICE_NO);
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

/* Downloads wait for the network, so more of them work at once than there are CPUs. */
static struct error *fetch_files(void *argument, size_t index, size_t worker)
{
    (void)worker;
    const struct naming_work *work = argument;
    const struct naming_request *request = work->request;
    const struct object *object = &request->objects->items[work->batches.items[index].object];
    AUTO(object_files_close) struct object_files files = {0};
    if (object_is_elf(object))
        locate_object(request->locator, object, work->source_jobs.count ? NEED_DWARF : NEED_SYMBOLS,
                      &files);
    return NULL;
}

uint32_t naming_add_function(struct naming *naming, struct function function)
{
    uint32_t number =
        intern_bytes(&naming->function_numbers, &function, offsetof(struct function, srcline));
    if (number < naming->functions.count)
        return number;
    const char *file = file_of_function(naming, &function);
    AUTO_FREE char *srcline = file ? must_asprintf("%s:%u", file, function.line.number) : NULL;
    function.srcline = intern_string(&naming->strings, srcline ? srcline : "[unknown]");
    vec_push(&naming->functions, function);
    return number;
}

uint32_t naming_adopt_function(struct naming *naming, const struct naming *other, uint32_t id,
                               uint32_t object)
{
    struct function function = other->functions.items[id];
    const char *file = file_of_function(other, &function);
    function.name = intern_string(&naming->strings, name_of_function(other, &function));
    function.line.file = file ? intern_string(&naming->strings, file) : NO_ID;
    function.object = object;
    return naming_add_function(naming, function);
}

static struct function function_of_answer(struct naming *naming, const struct batch *batch,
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
    return (struct function){.name = intern_string(&naming->strings, marked ? marked : name),
                             .line = NO_LINE,
                             .object = answer->object,
                             .is_kernel = (answer->frame.flags & FRAME_KERNEL) != 0,
                             .is_entry = answer->is_entry,
                             .quality = is_uncertain ? NAME_UNCERTAIN : answer->quality};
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
            function = naming_add_function(naming, function_of_answer(naming, batch, answer));
        naming->frames[answer->frame_id] =
            (struct frame_name){.function = function, .offset = (uint32_t)answer->offset};
    }
    VEC_EACH (frame, &batch->folded) {
        const char *others = intern_text(&batch->names, (uint32_t)frame->value);
        vec_push(&naming->folded,
                 (struct keyed){frame->key, intern_string(&naming->strings, others)});
    }
    naming->outcomes.items[batch->object] =
        (struct object_outcome){batch->status, batch->source, NULL};
    batch->source = NULL;
}

static struct source_line adopt_line(const u32_vec *strings, struct source_line line)
{
    if (line.file == NO_ID)
        return NO_LINE;
    line.file = strings->items[line.file];
    return line;
}

/* Each function of a chain is at the line that calls the one inside it; the innermost at the
 * address's own. */
static void adopt_place(struct naming *naming, const struct source_job *job, const u32_vec *strings,
                        const struct source_place *place)
{
    struct frame_name *frame = &naming->frames[place->frame_id];
    struct function outer = naming->functions.items[frame->function], inner = outer;
    if (outer.quality == NAME_UNCERTAIN || !strings->count)
        return;
    struct source_line line = place->line;
    frame->first_inlined = (uint32_t)naming->inlined.count;
    inner.is_inlined = true;
    for (uint32_t id = place->innermost; id != NO_ID; id = job->calls.items[id].outer) {
        inner.name = strings->items[job->calls.items[id].name];
        inner.line = adopt_line(strings, line);
        vec_push(&naming->inlined, naming_add_function(naming, inner));
        frame->inlined_count++;
        line = job->calls.items[id].call_line;
    }
    if (line.file != NO_ID) {
        outer.line = adopt_line(strings, line);
        frame->function = naming_add_function(naming, outer);
    }
}

static void adopt_source_job(struct naming *naming, struct source_job *job)
{
    AUTO(u32_vec_deinit) u32_vec strings = {0};
    for (uint32_t id = 0; id < intern_count(&job->strings); id++)
        vec_push(&strings, intern_string(&naming->strings, intern_text(&job->strings, id)));
    VEC_EACH (place, &job->places)
        adopt_place(naming, job, &strings, place);
    /* Of several problems, the one that is shown must not depend on how the work was divided. */
    char **problem = &naming->outcomes.items[job->object].problem;
    if (job->problem && (!*problem || strcmp(job->problem, *problem) < 0)) {
        free(*problem);
        *problem = job->problem;
        job->problem = NULL;
    }
}

struct error *naming_run(struct naming *naming, const struct naming_request *request)
{
    *naming = (struct naming){
        .frames = must_calloc(frames_count(request->frames), sizeof(struct frame_name))};
    vec_extend(&naming->outcomes, request->objects->count);
    AUTO(naming_work_deinit) struct naming_work work = {.request = request};
    const struct environment *environment = &request->locator->recording->environment;
    struct environment for_downloads = *environment;
    for_downloads.threads = DEBUGINFOD_DOWNLOADS;
    make_batches(&work);
    TRY(parallel_run(environment->threads, work.batches.count, sort_batch, &work));
    VEC_EACH (batch, &work.batches)
        if ((request->sources.with_inlined || request->sources.with_lines) &&
            object_is_elf(&request->objects->items[batch->object]))
            make_source_jobs(&work, batch);
    if (debuginfod_is_set(&request->locator->debuginfod) && !request->kept)
        TRY(parallel_work(&for_downloads, NULL, work.batches.count, fetch_files, &work));
    TRY(parallel_work(environment, "Reading symbols", work.source_jobs.count + work.batches.count,
                      run_job, &work));
    inflated_trim(&request->locator->inflated);
    VEC_EACH (batch, &work.batches)
        adopt_batch(naming, batch);
    VEC_EACH (job, &work.source_jobs)
        adopt_source_job(naming, job);
    return NULL;
}

void naming_warn(const struct naming *naming, const struct objects *objects,
                 const struct locator *locator, struct warnings *warnings)
{
    size_t count = 0;
    for (size_t id = 0; id < naming->outcomes.count; id++) {
        const char *problem = naming->outcomes.items[id].problem;
        if (problem && count++ < MAX_PROBLEMS_TOLD)
            warn(warnings, "debug-info-unreadable", "%s has no inlined frames or lines: %s",
                 objects->items[id].name, problem);
    }
    if (locator->debuginfod.problem)
        warn(warnings, "debuginfod-failed", "DEBUGINFOD_URLS is set, but %s",
             locator->debuginfod.problem);
}

void naming_deinit(struct naming *naming)
{
    intern_deinit(&naming->strings);
    intern_deinit(&naming->function_numbers);
    vec_deinit(&naming->functions);
    vec_deinit(&naming->inlined);
    vec_deinit(&naming->folded);
    free(naming->frames);
    naming->frames = NULL;
    VEC_EACH (outcome, &naming->outcomes) {
        free(outcome->source);
        free(outcome->problem);
    }
    vec_deinit(&naming->outcomes);
}
