#include "analyzer/profile/folding.h"

#include "analyzer/derived/interval.h"
#include "common/text.h"

struct folder {
    struct folding *folding;
    const struct profile *profile;
    const struct folding_options *options;
    u32_vec of_function, of_root; /* labels; the second by context, then by key */
    struct buf text;
};

struct error *folding_parse_roots(void *order, const char *text)
{
    struct sort_order *roots = order;
    TRY(sort_order_parse(roots, text));
    for (size_t i = 0; i < roots->count; i++)
        if (roots->keys[i].source != KEY_OF_CONTEXT)
            return error_usage(
                "a stack cannot begin with '%s'; use host, comm, pid, tid, cpu, "
                "core, core_kind, socket, node, caller, lock, time, trace or a field",
                roots->keys[i].name);
    return NULL;
}

/* A label is interned as its name, a NUL, its kind as a digit, and its object. */
static uint32_t add_label(struct folder *folder, const char *name, enum label_kind kind,
                          const char *object)
{
    struct buf *text = &folder->text;
    bool is_plain = folder->options->is_plain;
    text->size = 0;
    text_add_inert(text, name, "");
    for (char *at = buf_string(text); is_plain && (at = strchr(at, ';'));)
        *at = ':';
    buf_add_char(text, '\0');
    buf_add_char(text, (char)('0' + (is_plain ? 0 : kind)));
    text_add_inert(text, is_plain ? "" : object, "");
    return intern_bytes(&folder->folding->texts, text->data, text->size);
}

static struct label label_of(const struct intern *texts, uint32_t id)
{
    const char *name = intern_text(texts, id), *kind = name + strlen(name) + 1;
    return (struct label){name, kind + 1, (enum label_kind)(*kind - '0')};
}

enum label_kind label_kind_of(const struct function *function, const char *name)
{
    if (function->object == OBJECT_TRUNCATED)
        return LABEL_TRUNCATED;
    if (function->is_kernel)
        return is_thread_state(name) ? LABEL_WAIT : LABEL_KERNEL;
    if (function->object == OBJECT_JIT)
        return LABEL_JIT;
    return function->is_inlined             ? LABEL_INLINED
           : function->quality == NAME_GOOD ? LABEL_USER
                                            : LABEL_UNNAMED;
}

static uint32_t add_root(struct folder *folder, const struct sort_key *key,
                         const struct context *context)
{
    const struct profile *profile = folder->profile;
    uint32_t value = sort_key_value(profile, key, context);
    AUTO_FREE char *number =
        key->type == KEY_NUMBER ? must_asprintf("%s %d", key->name, (int32_t)value)
        : sort_key_kind(profile, key, value) == CELL_TEXT
            ? NULL
            : must_asprintf("%s %s", key->name, sort_key_text(profile, key, value));
    return add_label(folder, number ? number : sort_key_text(profile, key, value), LABEL_ROOT, "");
}

static int compare_labels(const void *a, const void *b, void *texts)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    int order = strcmp(intern_text(texts, left), intern_text(texts, right));
    return order ? order
                 : strcmp(label_of(texts, left).object - 1, label_of(texts, right).object - 1);
}

/* Stacks hold the labels' ranks, so comparing stacks compares no strings. */
static void rank_labels(struct folder *folder)
{
    struct folding *folding = folder->folding;
    uint32_t count = intern_count(&folding->texts);
    AUTO_FREE uint32_t *by_rank = must_calloc(count, sizeof(uint32_t)),
                       *rank_of = must_calloc(count, sizeof(uint32_t));
    for (uint32_t id = 0; id < count; id++)
        by_rank[id] = id;
    qsort_r(by_rank, count, sizeof(uint32_t), compare_labels, &folding->texts);
    for (uint32_t rank = 0; rank < count; rank++) {
        rank_of[by_rank[rank]] = rank;
        vec_push(&folding->labels, label_of(&folding->texts, by_rank[rank]));
    }
    VEC_EACH (label, &folder->of_function)
        *label = rank_of[*label];
    VEC_EACH (label, &folder->of_root)
        *label = rank_of[*label];
}

static void fold_stack(const void *argument, const uint32_t *words, size_t length, u32_vec *keys)
{
    const struct folder *folder = argument;
    const struct folding_options *options = folder->options;
    const struct naming *naming = &folder->profile->naming;
    uint32_t event = context_of(folder->profile, words[STACK_CONTEXT]).event;
    if (!options->is_included)
        vec_push(keys, event);
    else if (!options->is_included[event])
        return;
    size_t first = keys->count;
    for (size_t i = 0; i < options->roots.count; i++)
        vec_push(keys, folder->of_root.items[words[STACK_CONTEXT] * options->roots.count + i]);
    for (size_t i = length; i-- > STACK_LEAF;) {
        const struct frame_name *frame = &naming->frames[words[i]];
        vec_push(keys, folder->of_function.items[frame->function]);
        for (uint32_t n = frame->inlined_count; n--;)
            vec_push(keys,
                     folder->of_function.items[naming->inlined.items[frame->first_inlined + n]]);
    }
    for (size_t end = keys->count; options->is_reversed && first + 1 < end; first++) {
        uint32_t key = keys->items[--end];
        keys->items[end] = keys->items[first];
        keys->items[first] = key;
    }
}

void folding_build(struct folding *folding, const struct profile *profile,
                   const struct folding_options *options)
{
    *folding = (struct folding){0};
    struct folder folder = {.folding = folding, .profile = profile, .options = options};
    for (uint32_t id = 0; id < (uint32_t)profile->contexts.count; id++) {
        struct context context = context_of(profile, id);
        for (size_t i = 0; i < options->roots.count; i++)
            vec_push(&folder.of_root, add_root(&folder, &options->roots.keys[i], &context));
    }
    VEC_EACH (function, &profile->naming.functions) {
        const char *name = name_of_function(&profile->naming, function);
        vec_push(&folder.of_function, add_label(&folder, name, label_kind_of(function, name),
                                                profile->objects.items[function->object].name));
    }
    rank_labels(&folder);
    stack_list_build(&folding->list, profile,
                     &(struct stack_list_request){fold_stack, &folder, options->old_input,
                                                  options->is_tracked, false, options->used_up});
    vec_deinit(&folder.of_function);
    vec_deinit(&folder.of_root);
    buf_deinit(&folder.text);
}

void folding_deinit(struct folding *folding)
{
    stack_list_deinit(&folding->list);
    vec_deinit(&folding->labels);
    intern_deinit(&folding->texts);
}
