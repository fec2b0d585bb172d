#include "analyzer/live/current_rules.h"

#include "analyzer/live/current_code.h"
#include "common/parallel.h"
#include "common/sort.h"
#include "format/layout.h"
#include "recorder/mapped_file.h"

#include <time.h>

/* For the rules that no sample is using, and for those that one is. */
#define BUDGET_BYTES (32 * MIB)
#define ALWAYS_ON_BUDGET_BYTES (12 * MIB)
#define IN_USE_BUDGET_BYTES (64 * MIB)
#define PATIENCE_NS (250 * NS_PER_MS)
#define RETRY_NS NS_PER_SECOND

struct current_object {
    struct object_rules *_Atomic rules; /* NULL until its file has been opened */
    _Atomic uint32_t used_round;

    /* Under the lock. */
    struct object object;  /* its strings are the machine's */
    struct map_record map; /* the latest */
    enum rules_need need;  /* what would be fetched next */
    bool is_queued, is_loading;
    uint64_t wanted_ns; /* since when a sample has waited for it; or 0 */
    uint64_t retry_ns;  /* if its file was not found */
};

typedef VEC(struct current_object *) object_vec;

struct current_rules {
    const struct architecture *architecture;
    object_vec by_object; /* NULL for one that has no code in a file */
    uint32_t round;
    uint64_t budget_bytes;

    struct recording recording; /* only for the locator's sake */
    struct symbol_options options;
    struct locator locator;

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    object_vec wanted, foreseen; /* the latest is served first */
    uint64_t size_bytes;         /* of all rules, as of the last trim and what was loaded since */
    bool is_running, must_stop;
    pthread_t loader;
};

/* Returns whether there is no use in trying again. */
static bool load(struct current_rules *rules, struct current_object *current,
                 const struct object *object, const struct map_record *map, enum rules_need *need)
{
    struct stat status;
    AUTO_CLOSE int fd = object->key.kind == OBJECT_FILE ? open_mapped_file(map, &status) : -1;
    AUTO(object_files_close) struct object_files files;
    locate_opened_object(&rules->locator, object, fd, need_of_rules(*need), &files);
    if (object_is_absent(files.status) && object->key.kind == OBJECT_FILE && !object->may_hold_jit)
        return false;
    if (!current->rules)
        current->rules = object_rules_create(rules->architecture, object);
    *need = object_rules_give(current->rules, &files);
    return true;
}

/* It lets go of the lock meanwhile. */
static void serve(struct current_rules *rules, struct current_object *current)
{
    const struct object object = current->object;
    const struct map_record map = current->map;
    enum rules_need need = current->need;
    current->is_loading = true;
    pthread_mutex_unlock(&rules->lock);
    bool is_settled = load(rules, current, &object, &map, &need);
    pthread_mutex_lock(&rules->lock);
    rules->size_bytes += is_settled ? object_rules_bytes(current->rules) : 0;
    current->need = need;
    /* Only a sample's own process is sure to have been a way to the file. */
    current->retry_ns =
        is_settled || !current->wanted_ns ? 0 : clock_now_ns(CLOCK_MONOTONIC) + RETRY_NS;
    current->wanted_ns = 0;
    current->is_loading = false;
}

static void *run_loader(void *argument)
{
    struct current_rules *rules = argument;
    pthread_setname_np(pthread_self(), "dotperf-loader");
    pthread_mutex_lock(&rules->lock);
    while (!rules->must_stop) {
        if (rules->wanted.count) {
            serve(rules, rules->wanted.items[--rules->wanted.count]);
        } else if (rules->foreseen.count) {
            struct current_object *current = rules->foreseen.items[--rules->foreseen.count];
            current->is_queued = false;
            if (current->need == RULES_NEED_CODE && rules->size_bytes < rules->budget_bytes)
                serve(rules, current);
        } else {
            pthread_cond_wait(&rules->has_work, &rules->lock);
        }
    }
    pthread_mutex_unlock(&rules->lock);
    return NULL;
}

/* Returns whether it is worth asking again soon. */
static bool want(struct current_rules *rules, struct current_object *current, enum rules_need need,
                 int32_t pid)
{
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (need != current->need) /* it has just come */
        return true;
    if (now_ns < current->retry_ns)
        return false;
    if (!current->wanted_ns && !current->is_loading) {
        current->object.first_pid = pid;
        vec_push(&rules->wanted, current);
        pthread_cond_signal(&rules->has_work);
    }
    current->wanted_ns = current->wanted_ns ? current->wanted_ns : now_ns;
    return now_ns - current->wanted_ns < PATIENCE_NS;
}

static bool find_rule(void *book, struct frame frame, const struct unwind_rule **rule)
{
    struct rule_asker *asker = book;
    struct current_rules *rules = asker->rules;
    struct current_object *current =
        frame.object < rules->by_object.count ? rules->by_object.items[frame.object] : NULL;
    *rule =
        frame.object == OBJECT_JIT ? current_code_rule(rules->architecture, frame.offset) : NULL;
    if (!current)
        return true;
    current->used_round = rules->round;
    struct object_rules *known = current->rules;
    enum rules_need need = known ? object_rules_find(known, frame, rule) : RULES_NEED_CODE;
    if (need == RULES_NEED_NOTHING)
        return true;
    pthread_mutex_lock(&rules->lock);
    asker->is_coming = want(rules, current, need, asker->pid);
    pthread_mutex_unlock(&rules->lock);
    return false;
}

struct rule_source current_rules_source(struct rule_asker *asker)
{
    return (struct rule_source){find_rule, asker};
}

void current_rules_note_map(struct current_rules *rules, const struct objects *objects, uint32_t id,
                            const struct map_record *map, bool is_new)
{
    if (!object_is_elf(&objects->items[id]))
        return;
    vec_extend(&rules->by_object, (size_t)id + 1);
    struct current_object *current = rules->by_object.items[id];
    if (!current) {
        current = rules->by_object.items[id] = must_calloc(1, sizeof(*current));
        current->need = RULES_NEED_CODE;
    }
    pthread_mutex_lock(&rules->lock);
    current->object = objects->items[id];
    current->map = *map;
    current->map.path = current->object.path;
    current->retry_ns = 0;
    if (is_new && current->need == RULES_NEED_CODE && !current->is_queued) {
        current->is_queued = true;
        vec_push(&rules->foreseen, current);
        pthread_cond_signal(&rules->has_work);
    }
    pthread_mutex_unlock(&rules->lock);
}

bool current_rules_trim(struct current_rules *rules)
{
    AUTO(keyed_vec_deinit) keyed_vec by_age = {0};
    bool has_dropped = false;
    pthread_mutex_lock(&rules->lock);
    rules->size_bytes = 0;
    for (size_t id = 0; id < rules->by_object.count; id++) {
        const struct current_object *current = rules->by_object.items[id];
        if (!current || !current->rules || current->is_loading || current->wanted_ns)
            continue;
        rules->size_bytes += object_rules_bytes(current->rules);
        vec_push(&by_age, (struct keyed){current->used_round, id});
    }
    vec_sort_by_key(&by_age);
    uint64_t most_bytes =
        rules->size_bytes > rules->budget_bytes ? rules->budget_bytes / 4 * 3 : rules->budget_bytes;
    VEC_EACH (oldest, &by_age) {
        if (rules->size_bytes <= (oldest->key == rules->round ? IN_USE_BUDGET_BYTES : most_bytes))
            break;
        struct current_object *current = rules->by_object.items[oldest->value];
        rules->size_bytes -= object_rules_bytes(current->rules);
        object_rules_destroy(current->rules);
        current->rules = NULL;
        current->need = RULES_NEED_CODE;
        has_dropped = true;
    }
    rules->round++;
    pthread_mutex_unlock(&rules->lock);
    return has_dropped;
}

struct error *current_rules_create(const struct architecture *architecture, bool is_always_on,
                                   struct current_rules **created)
{
    struct current_rules *rules = *created = must_malloc(sizeof(*rules));
    *rules =
        (struct current_rules){.architecture = architecture,
                               .round = 1,
                               .budget_bytes = is_always_on ? ALWAYS_ON_BUDGET_BYTES : BUDGET_BYTES,
                               .recording = {.name = "the recording", .is_live = true},
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .has_work = PTHREAD_COND_INITIALIZER};
    struct buf vdso = {0};
    size_t vdso_bytes;
    const void *image = own_vdso(&vdso_bytes);
    buf_add(&vdso, image, image ? vdso_bytes : 0);
    rules->recording.store = store_create(-1, &rules->recording.spool);
    *store_piece(rules->recording.store, FILE_VDSO, strlen(FILE_VDSO)) = blob_of_buf(&vdso);
    locator_init(&rules->locator, &rules->recording, &rules->options);
    TRY(thread_start(&rules->loader, run_loader, rules));
    rules->is_running = true;
    return NULL;
}

void current_rules_destroy(struct current_rules *rules)
{
    if (!rules)
        return;
    pthread_mutex_lock(&rules->lock);
    rules->must_stop = true;
    pthread_cond_signal(&rules->has_work);
    pthread_mutex_unlock(&rules->lock);
    if (rules->is_running)
        pthread_join(rules->loader, NULL);
    VEC_EACH (current, &rules->by_object) {
        if (*current)
            object_rules_destroy((*current)->rules);
        free(*current);
    }
    vec_deinit(&rules->by_object);
    vec_deinit(&rules->wanted);
    vec_deinit(&rules->foreseen);
    locator_deinit(&rules->locator);
    recording_deinit(&rules->recording);
    free(rules);
}
