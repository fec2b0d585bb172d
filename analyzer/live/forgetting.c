#include "analyzer/live/forgetting.h"

#include "analyzer/machine/map_pruning.h"
#include "common/file.h"
#include "common/proc.h"
#include "common/text.h"
#include "format/layout.h"
#include "recorder/clock.h"

#include <time.h>
#include <unistd.h>

static uint64_t now_on(const struct record_clock *clock)
{
    return clock ? record_clock_now(clock) : clock_now_ns(CLOCK_MONOTONIC);
}

static void list_maps(map_listings *listings, int32_t pid, const struct record_clock *clock)
{
    struct map_listing listing = {.pid = pid, .from_ns = now_on(clock)};
    AUTO_FREE char *path = proc_path(pid, "maps");
    AUTO(buf_deinit) struct buf text = {0};
    if (failed(file_read(path, MAX_TABLE_BYTES, &text)))
        return;
    listing.until_ns = now_on(clock);
    char *rest = buf_string(&text);
    for (const char *line; (line = text_next_line(&rest));) {
        struct map map = {.seen_ns = 1};
        if (text_take_hex(&line, &map.start) && *line++ == '-' && text_take_hex(&line, &map.end))
            listing.present = map_tree_insert(listing.present, &map);
    }
    /* The list ends early if the process does. Such a process is soon retired, maps and all. */
    AUTO_FREE char *program = proc_path(pid, "exe");
    if (listing.present && access(program, F_OK) == 0)
        vec_push(listings, listing);
    else
        map_tree_release(listing.present);
}

/* Older versions stay as they are, for the samples of their time, until they are retired. */
static void prune(struct machine *machine, const struct map_listing *listing, uint64_t since_ns)
{
    const struct task_id *task = machine_task(machine, listing->pid);
    if (!task->images.count || vec_last(&task->images)->since_ns >= listing->from_ns)
        return;
    struct map_group *group = vec_last(&task->images)->group;
    const struct maps_version *last = vec_last(&group->versions);
    vec_push(
        &group->versions,
        (struct maps_version){max_u64(since_ns, last->since_ns),
                              {map_tree_pruned(last->maps.tree, listing->present, listing->from_ns),
                               ++machine->last_maps_id}});
}

static bool needs_listing(const map_listings *listings, const struct task_id *task, int32_t pid)
{
    if (!task->images.count ||
        !map_tree_is_overgrown(vec_last(&vec_last(&task->images)->group->versions)->maps.tree))
        return false;
    VEC_EACH (listing, listings)
        if (listing->pid == pid)
            return false;
    return true;
}

void forget_unmapped(map_listings *listings, struct machine *machine, uint64_t whole_until_ns,
                     const struct record_clock *clock)
{
    const struct map64 *numbers = &machine->task_numbers;
    map_listings waiting = {0};
    VEC_EACH (listing, listings)
        if (listing->until_ns > whole_until_ns)
            vec_push(&waiting, *listing);
    /* Before pruning, which hides how fast a process maps. */
    for (size_t i = 0; numbers->slots && i <= numbers->mask; i++) {
        const struct map64_slot *slot = &numbers->slots[i];
        if (slot->value_plus_one &&
            needs_listing(&waiting, &machine->tasks.items[slot->value_plus_one - 1],
                          (int32_t)slot->key))
            list_maps(&waiting, (int32_t)slot->key, clock);
    }
    VEC_EACH (listing, listings) {
        if (listing->until_ns <= whole_until_ns) {
            prune(machine, listing, whole_until_ns);
            map_tree_release(listing->present);
        }
    }
    vec_deinit(listings);
    *listings = waiting;
}

void map_listings_deinit(map_listings *listings)
{
    VEC_EACH (listing, listings)
        map_tree_release(listing->present);
    vec_deinit(listings);
}

void forget_unused_names(struct machine *machine)
{
    AUTO(intern_deinit) struct intern old = machine->names;
    machine->names = (struct intern){0};
    machine->outside_name =
        intern_string(&machine->names, intern_text(&old, machine->outside_name));
    VEC_EACH (task, &machine->tasks)
        VEC_EACH (thread, &task->threads)
            VEC_EACH (name, &thread->names)
                if (name->name != NO_ID)
                    name->name = intern_string(&machine->names, intern_text(&old, name->name));
}
