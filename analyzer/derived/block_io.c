/* Requests to block devices. Only its device, sector and operation tell a request from others. */
#include "analyzer/derived/deriving.h"

#include <inttypes.h>
#include <stdio.h>

enum { SECTOR_BYTES = 512, MINOR_BITS = 20 };
/* Of an open interval. */
enum { ALL_SECTORS, SECTORS_LEFT, IS_OF_TARGET };

/* An F before another operation's letter is a flush that comes first. */
static char operation_of(const struct hit *hit)
{
    char flags[COMM_BYTES] = "";
    hit_text(hit, IO_FLAGS, flags);
    return flags[flags[0] == 'F' && flags[1] && strchr("RWDFN", flags[1])];
}

static const char *name_of_operation(char letter)
{
    switch (letter) {
    case 'R':
        return "read";
    case 'W':
        return "write";
    case 'D':
        return "discard";
    case 'F':
        return "flush";
    default:
        return "other";
    }
}

static struct open_key key_of(const struct hit *hit)
{
    return (struct open_key){hit_number(hit, IO_DEVICE) << 8 | (uint8_t)operation_of(hit),
                             hit_number(hit, IO_SECTORS) ? hit_number(hit, IO_SECTOR) : 0};
}

/* One whose completion was lost would take that of the next request to its sector. */
static struct open_interval *find_request(struct deriving *deriving, const struct hit *hit)
{
    struct open_interval *open;
    while ((open = open_table_find(&deriving->requests, key_of(hit))) &&
           may_be_mispaired(deriving, open->start.origin.time_ns, hit->time_ns)) {
        deriving->counts[INTERVAL_BLOCK_IO].dropped += open->words[IS_OF_TARGET];
        open_table_remove(&deriving->requests, open);
    }
    return open;
}

void block_io_take_issue(struct deriving *deriving, const struct hit *hit)
{
    const struct followed *thread = hit->thread;
    bool is_in_interrupt = hit_is_in(hit, IN_HARD_INTERRUPT | IN_SOFT_INTERRUPT),
         is_of_target =
             deriving->target == TARGET_IS_ALL
                 ? !thread->is_left_out
                 : !is_in_interrupt && (thread->is_target || deriving->target == TARGET_IS_CGROUP);
    find_request(deriving, hit);
    struct open_interval *open = open_table_add(&deriving->requests, key_of(hit));
    open->words[ALL_SECTORS] = open->words[SECTORS_LEFT] = hit_number(hit, IO_SECTORS);
    open->words[IS_OF_TARGET] = is_of_target;
    deriving->requests_of_others += !is_of_target;
    kept_sample_set(&open->start, hit->entry, is_of_target && !is_in_interrupt);
    if (is_in_interrupt)
        open->start.origin.pid = open->start.origin.tid = 0;
}

/* It will be issued again. */
void block_io_take_requeue(struct deriving *deriving, const struct hit *hit)
{
    struct open_interval *open = find_request(deriving, hit);
    if (open)
        open_table_remove(&deriving->requests, open);
}

void block_io_take_completion(struct deriving *deriving, const struct hit *hit)
{
    struct open_interval *open = find_request(deriving, hit);
    uint64_t sectors = hit_number(hit, IO_SECTORS), device = hit_number(hit, IO_DEVICE);
    if (!open || (!sectors && open->words[SECTORS_LEFT]))
        return;
    if (sectors < open->words[SECTORS_LEFT]) {
        open->words[SECTORS_LEFT] -= sectors;
        open_table_rekey(&deriving->requests, open,
                         (struct open_key){open->key.owner, open->key.place + sectors});
        return;
    }
    char name[48];
    snprintf(name, sizeof(name), "%" PRIu64 ":%" PRIu64, device >> MINOR_BITS,
             device % (1 << MINOR_BITS));
    const struct sample stack = kept_sample_get(&open->start, deriving->recording);
    struct interval request = {
        .kind = INTERVAL_BLOCK_IO,
        .origin = stack.origin,
        .duration_ns = time_between(stack.origin.time_ns, hit->time_ns),
        .device = name,
        .operation = name_of_operation(operation_of(hit)),
        .bytes = (int64_t)(open->words[ALL_SECTORS] * SECTOR_BYTES),
        .error = error_name_of(&deriving->syscall_names, (int64_t)hit_number(hit, IO_ERROR))};
    if (open->words[IS_OF_TARGET])
        emit(deriving, NULL, &request, 0, &stack);
    open_table_remove(&deriving->requests, open);
}
