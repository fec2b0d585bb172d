#include "analyzer/symbols/jit.h"

#include "analyzer/symbols/jit_index.h"
#include "analyzer/symbols/jit_loader.h"
#include "analyzer/symbols/jit_rules.h"
#include "common/sort.h"

/* A runtime may log code a little after it has begun to run. */
#define LOGGING_DELAY_NS NS_PER_SECOND

/* A frame's offset holds a pid, an entry, and then how far into that the frame is. */
enum { OFFSET_BITS = 18, MAX_OFFSET = (1 << OFFSET_BITS) - 1 };
enum { MAX_ANCESTORS = 64 };

struct jit_excerpt {
    struct jit_log log;
    struct jit_entries entries;
};

void jit_warn(const struct jit *jit, struct warnings *warnings)
{
    const struct jit_code *first = NULL;
    size_t count = 0;
    VEC_EACH (each, &jit->codes) {
        const struct jit_code *code = *each;
        if (!code->complaint || code->has_log)
            continue;
        first = first && first->pid < code->pid ? first : code;
        count++;
    }
    if (count > 1)
        warn(warnings, "jit-log-unused", "the JIT logs of %zu processes are not used. For one, %s",
             count, first->complaint);
    else if (first)
        warn(warnings, "jit-log-unused", "%s", first->complaint);
}

const struct jit_code *jit_code_of(struct jit *jit, int32_t pid)
{
    pthread_mutex_lock(&jit->lock);
    uint32_t number = map64_number(&jit->numbers, (uint32_t)pid);
    if (number >= jit->codes.count) {
        vec_push(&jit->codes, must_calloc(1, sizeof(struct jit_code)));
        jit->codes.items[number]->pid = pid;
        jit_load(jit, jit->codes.items[number]);
    }
    const struct jit_code *code = jit->codes.items[number];
    pthread_mutex_unlock(&jit->lock);
    return code;
}

enum object_status jit_status_of_file(struct jit *jit, uint32_t object)
{
    pthread_mutex_lock(&jit->lock);
    uint32_t status = map64_get(&jit->statuses, object);
    if (status == NO_ID) {
        AUTO(object_files_close) struct object_files files;
        locate_object(jit->locator, &jit->machine->objects.items[object], NEED_CODE, &files);
        status = files.status;
        map64_set(&jit->statuses, object, status);
    }
    pthread_mutex_unlock(&jit->lock);
    return (enum object_status)status;
}

static const struct jit_process *process_at(const struct jit_code *code, uint64_t time_ns)
{
    return &code->processes.items[vec_count_up_to(&code->processes, time_ns) - 1];
}

/* A log that has all that a file says of an address. */
static const struct jit_log *log_about(struct jit *jit, const struct jit_code *code,
                                       const struct jit_file *file, uint64_t address)
{
    if (!file->index)
        return &file->log;
    struct jit_excerpts *excerpts = code->excerpts;
    const uint64_t key[] = {(uintptr_t)file->index, address};
    pthread_mutex_lock(&jit->lock);
    uint32_t number = intern_bytes(&excerpts->numbers, key, sizeof(key));
    if (number >= excerpts->all.count) {
        struct jit_excerpt *made = must_calloc(1, sizeof(*made));
        made->entries.first = intern_count(&code->entries.entries) + excerpts->entry_count;
        jit_index_excerpt(file->index, address, &made->log, &made->entries);
        excerpts->entry_count += intern_count(&made->entries.entries);
        vec_push(&excerpts->all, made);
        if (intern_count(&made->entries.entries))
            vec_push(&excerpts->by_entry, (struct keyed){made->entries.first, number});
    }
    const struct jit_log *log = &excerpts->all.items[number]->log;
    pthread_mutex_unlock(&jit->lock);
    return log;
}

static const struct jit_entries *entries_with(struct jit *jit, const struct jit_code *code,
                                              uint32_t entry)
{
    if (entry < intern_count(&code->entries.entries))
        return &code->entries;
    pthread_mutex_lock(&jit->lock);
    const keyed_vec *by_entry = &code->excerpts->by_entry;
    const struct jit_excerpt *excerpt =
        code->excerpts->all.items[by_entry->items[vec_count_up_to(by_entry, entry) - 1].value];
    pthread_mutex_unlock(&jit->lock);
    return &excerpt->entries;
}

static const char *name_in(struct jit *jit, const struct jit_code *code, const struct map *map)
{
    return jit_entry_of(entries_with(jit, code, map->object), map->object)->name;
}

/* A dump has times, and a map has not. So the map speaks only where the dump has nothing to say. */
static const struct map *find_in_logs(struct jit *jit, const struct jit_code *code,
                                      const struct jit_process *process, uint64_t address,
                                      uint64_t time_ns, uint64_t delay_ns)
{
    const struct jit_log *dump = log_about(jit, code, &process->dump, address);
    const struct map *dumped = jit_log_find(dump, address, time_ns, delay_ns);
    bool is_past_dump = process->dump.log.is_cut && time_ns > process->dump.log.until_ns;
    if (!is_past_dump && (dumped || jit_log_find(dump, address, UINT64_MAX, 0)))
        return dumped;
    const struct map *mapped =
        jit_log_find(log_about(jit, code, &process->map, address), address, time_ns, 1);
    /* Where they agree, it is the dump that may have a table. */
    bool is_news =
        mapped && (!dumped || strcmp(name_in(jit, code, mapped), name_in(jit, code, dumped)) != 0);
    return is_news ? mapped : dumped;
}

static bool has_log(const struct jit_process *process)
{
    return process->dump.log.versions.count || process->map.log.versions.count;
}

bool jit_find(struct jit *jit, const struct jit_code *code, const struct lineage *lineage,
              uint64_t address, uint64_t time_ns, uint64_t *frame_offset)
{
    const struct jit_process *process = process_at(code, time_ns);
    const struct map *map = find_in_logs(jit, code, process, address, time_ns, LOGGING_DELAY_NS);
    runtime_set unlogged = has_log(process) ? 0 : lineage->runtimes;
    struct lineage heir = *lineage;
    for (size_t i = 0; !map && heir.parent_pid && i < MAX_ANCESTORS; i++) {
        struct task_view parent = machine_view(jit->machine, heir.parent_pid, -1, heir.forked_ns);
        if (!map_tree_find(parent.user.tree, address))
            break;
        code = jit_code_of(jit, heir.parent_pid);
        process = process_at(code, heir.forked_ns);
        map = find_in_logs(jit, code, process, address, heir.forked_ns, 1);
        unlogged = has_log(process) ? 0 : unlogged;
        heir = parent.lineage;
    }
    if (unlogged & ~jit->unlogged_runtimes)
        jit->unlogged_runtimes |= unlogged;
    if (map)
        *frame_offset = ((uint64_t)code->pid << JIT_ENTRY_BITS | map->object) << OFFSET_BITS |
                        min_u64(address + map->bias, MAX_OFFSET);
    return map;
}

static uint32_t entry_in(uint64_t frame_offset)
{
    return frame_offset >> OFFSET_BITS & ((1 << JIT_ENTRY_BITS) - 1);
}

static const struct jit_entries *entries_of(struct jit *jit, uint64_t frame_offset)
{
    int32_t pid = (int32_t)(frame_offset >> (OFFSET_BITS + JIT_ENTRY_BITS));
    return entries_with(jit, jit_code_of(jit, pid), entry_in(frame_offset));
}

const char *jit_name_of(struct jit *jit, uint64_t frame_offset, uint64_t *offset)
{
    *offset = frame_offset & MAX_OFFSET;
    return jit_entry_of(entries_of(jit, frame_offset), entry_in(frame_offset))->name;
}

const struct unwind_rule *jit_rule_of(struct jit *jit, const struct architecture *architecture,
                                      uint64_t frame_offset)
{
    const struct jit_entries *entries = entries_of(jit, frame_offset);
    const struct jit_entry *entry = jit_entry_of(entries, entry_in(frame_offset));
    uint64_t offset = frame_offset & MAX_OFFSET;
    const struct unwind_rule *rule = trampoline_rule(architecture, entry->trampoline, offset);
    if (rule || entry->table == NO_ID || offset == MAX_OFFSET)
        return rule;
    pthread_mutex_lock(&jit->lock);
    uint32_t number = map64_number(&jit->rule_numbers, frame_offset);
    if (number >= jit->rules.count)
        vec_push(&jit->rules,
                 rule_from_table(architecture, intern_key(&entries->tables, entry->table),
                                 entry->table_bytes, entry->table_offset, offset));
    rule = jit->rules.items[number];
    pthread_mutex_unlock(&jit->lock);
    return rule;
}

static void file_deinit(struct jit_file *file)
{
    jit_log_deinit(&file->log);
    jit_index_destroy(file->index);
    free(file->name);
    free(file->path);
}

static void excerpts_destroy(struct jit_excerpts *excerpts)
{
    if (!excerpts)
        return;
    VEC_EACH (excerpt, &excerpts->all) {
        jit_log_deinit(&(*excerpt)->log);
        jit_entries_deinit(&(*excerpt)->entries);
        free(*excerpt);
    }
    vec_deinit(&excerpts->all);
    vec_deinit(&excerpts->by_entry);
    intern_deinit(&excerpts->numbers);
    free(excerpts);
}

static void code_destroy(struct jit_code *code)
{
    VEC_EACH (process, &code->processes) {
        file_deinit(&process->dump);
        file_deinit(&process->map);
    }
    vec_deinit(&code->processes);
    jit_entries_deinit(&code->entries);
    excerpts_destroy(code->excerpts);
    free(code->complaint);
    free(code);
}

void jit_deinit(struct jit *jit)
{
    VEC_EACH (code, &jit->codes)
        code_destroy(*code);
    VEC_EACH (rule, &jit->rules)
        free(*rule);
    vec_deinit(&jit->codes);
    vec_deinit(&jit->rules);
    map64_deinit(&jit->numbers);
    map64_deinit(&jit->statuses);
    map64_deinit(&jit->rule_numbers);
}
