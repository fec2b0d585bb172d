#include "analyzer/symbols/rules.h"

struct book_entry {
    pthread_mutex_t lock;
    struct object_rules *rules;
    bool lacked_code;
};

struct rule_book {
    const struct objects *objects;
    struct locator *locator;
    struct jit *jit;
    const struct architecture *architecture;
    struct book_entry *by_object;
    size_t object_count; /* objects may be added, though not while it is in use */
};

static bool find_rule(void *argument, struct frame frame, const struct unwind_rule **rule)
{
    const struct rule_book *book = argument;
    const struct object *object = &book->objects->items[frame.object];
    *rule = frame.object == OBJECT_JIT ? jit_rule_of(book->jit, book->architecture, frame.offset)
                                       : NULL;
    if (!object_is_elf(object))
        return true;
    struct book_entry *entry = &book->by_object[frame.object];
    pthread_mutex_lock(&entry->lock);
    if (!entry->rules)
        entry->rules = object_rules_create(book->architecture, object);
    for (enum rules_need need;
         (need = object_rules_find(entry->rules, frame, rule)) != RULES_NEED_NOTHING;) {
        AUTO(object_files_close) struct object_files files;
        locate_object(book->locator, object, need_of_rules(need), &files);
        entry->lacked_code |= need == RULES_NEED_CODE && files.status != STATUS_FOUND;
        object_rules_give(entry->rules, &files);
    }
    pthread_mutex_unlock(&entry->lock);
    return true;
}

struct rule_source rule_book_source(struct rule_book *book)
{
    return (struct rule_source){find_rule, book};
}

bool rule_book_lacked(struct rule_book *book, uint32_t object)
{
    struct book_entry *entry = &book->by_object[object];
    pthread_mutex_lock(&entry->lock);
    bool lacked = entry->lacked_code;
    pthread_mutex_unlock(&entry->lock);
    return lacked;
}

struct rule_book *rule_book_create(const struct objects *objects, struct locator *locator,
                                   struct jit *jit, const struct architecture *architecture)
{
    struct rule_book *book = must_malloc(sizeof(*book));
    *book = (struct rule_book){objects,
                               locator,
                               jit,
                               architecture,
                               must_calloc(objects->count, sizeof(struct book_entry)),
                               objects->count};
    for (size_t i = 0; i < objects->count; i++)
        pthread_mutex_init(&book->by_object[i].lock, NULL);
    return book;
}

void rule_book_destroy(struct rule_book *book)
{
    for (size_t i = 0; book && i < book->object_count; i++)
        object_rules_destroy(book->by_object[i].rules);
    if (book)
        free(book->by_object);
    free(book);
}
