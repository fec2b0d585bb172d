#include "recorder/history.h"

#include "common/sort.h"
#include "format/layout.h"
#include "format/synthesize.h"
#include "recorder/sideband.h"

struct birth {
    uint64_t time_ns;
    int32_t pid, parent_pid;
};

struct reading {
    struct history *history;
    bool wants_forks;
    VEC(struct birth) births;
};

static bool note_record(void *context, const struct side_record *side, uint64_t offset, size_t size)
{
    (void)offset, (void)size;
    struct reading *reading = context;
    if (side->type == PERF_RECORD_FORK && reading->wants_forks && side->task.pid == side->task.tid)
        vec_push(&reading->births,
                 (struct birth){side->origin.time_ns, side->task.pid, side->task.parent_pid});
    if (side->type == PERF_RECORD_KSYMBOL)
        vec_push(&reading->history->symbols,
                 (struct generated_symbol){side->origin.time_ns, side->ksymbol.start,
                                           side->ksymbol.length, side->ksymbol.kind,
                                           side->ksymbol.flags, must_strdup(side->ksymbol.name)});
    return true;
}

/* Only the last word on an address counts. */
static void settle_symbols(struct history *history)
{
    AUTO(map64_deinit) struct map64 last = {0};
    vec_sort_by_key(&history->symbols);
    for (uint32_t i = 0; i < history->symbols.count; i++)
        map64_set(&last, history->symbols.items[i].start, i);
    size_t kept = 0;
    for (uint32_t i = 0; i < history->symbols.count; i++) {
        struct generated_symbol symbol = history->symbols.items[i];
        if (map64_get(&last, symbol.start) == i &&
            !(symbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
            history->symbols.items[kept++] = symbol;
        else
            free(symbol.name);
    }
    history->symbols.count = kept;
}

void history_read(struct history *history, const struct capture *capture, const u64_vec *ends)
{
    struct reading reading = {.history = history,
                              .wants_forks = capture->options->target.kind != TARGET_CPUS};
    struct sideband_reader reader = {.visit = note_record, .context = &reading};
    for (size_t i = 0; i < ends->count; i++)
        if (ends->items[i])
            sideband_read_fd(&reader, capture->cpus.items[i].sideband_file.fd, &(uint64_t){0},
                             ends->items[i]);
    settle_symbols(history);
    vec_sort_by_key(&reading.births);
    VEC_EACH (birth, &reading.births)
        if (!capture->plan->is_filtered || idset_has(&history->family, birth->parent_pid))
            idset_add(&history->family, birth->pid);
    vec_deinit(&reading.births);
}

void history_keep_only(struct history *history, const struct idset *processes)
{
    size_t kept = 0;
    VEC_EACH (pid, &history->family)
        if (idset_has(processes, *pid))
            history->family.items[kept++] = *pid;
    history->family.count = kept;
}

void history_describe_symbols(const struct history *history, struct buf *records)
{
    VEC_EACH (symbol, &history->symbols)
        side_record_encode(
            records, COMMON_SAMPLE_TYPE, 0,
            &(struct side_record){.type = PERF_RECORD_KSYMBOL,
                                  .origin = {symbol->time_ns, 0, 0, -1},
                                  .ksymbol = {symbol->start, symbol->length, symbol->kind,
                                              symbol->flags, symbol->name}});
}

void history_deinit(struct history *history)
{
    VEC_EACH (symbol, &history->symbols)
        free(symbol->name);
    vec_deinit(&history->symbols);
    idset_deinit(&history->family);
}
