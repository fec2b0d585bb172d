#include "analyzer/live/current_maps.h"

#include "analyzer/machine/task_changes.h"
#include "common/file.h"
#include "format/layout.h"
#include "recorder/mapped_file.h"
#include "recorder/sideband.h"

#include <limits.h>
#include <sys/mman.h>
#include <time.h>

/* These keep sweeps and clean-ups a small share of one CPU, however large the host. */
enum { SWEEP_INTERVAL_NS_PER_CPU = 4000, TIDY_INTERVAL_NS_PER_TASK = 20000 };
enum { LARGEST_RECORD_BYTES = PATH_MAX + 128 };

/* What one sweep has taken. */
struct sweep {
    struct current_maps *maps;
    uint64_t until_ns;
    struct followed_cpu *cpu; /* that is being read */
    bool is_snapshot;
    VEC(struct gap) gaps;
    change_vec changes;
    struct intern files; /* that came with no build-id */
    VEC(struct examined_file {
        struct file_identity identity;
        uint64_t since_ns; /* it has not changed after this */
    }) examined;
};

static void sweep_deinit(struct sweep *sweep)
{
    vec_deinit(&sweep->gaps);
    vec_deinit(&sweep->changes);
    intern_deinit(&sweep->files);
    vec_deinit(&sweep->examined);
}

void current_maps_init(struct current_maps *maps, const struct capture *capture,
                       const struct record_clock *clock, struct current_rules *rules)
{
    *maps = (struct current_maps){.capture = capture,
                                  .clock = clock,
                                  .rules = rules,
                                  .sweep_lock = PTHREAD_MUTEX_INITIALIZER,
                                  .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    machine_init(&maps->machine);
    vec_extend(&maps->cpus, capture->cpus.count);
    VEC_EACH (cpu, &maps->cpus)
        pthread_mutex_init(&cpu->lock, NULL);
}

void current_maps_begin(struct current_maps *maps, struct buf *snapshot)
{
    pthread_mutex_lock(&maps->sweep_lock);
    maps->snapshot = *snapshot;
    *snapshot = (struct buf){0};
    maps->has_snapshot = true;
    pthread_mutex_unlock(&maps->sweep_lock);
    current_maps_catch_up(maps, true);
}

bool current_maps_await_snapshot(struct current_maps *maps)
{
    pthread_mutex_lock(&maps->sweep_lock);
    bool had_gap = maps->has_gap;
    maps->has_snapshot = !had_gap;
    maps->has_gap = false;
    pthread_mutex_unlock(&maps->sweep_lock);
    return had_gap;
}

static struct followed_cpu *followed_of(const struct current_maps *maps,
                                        const struct capture_cpu *cpu)
{
    return &maps->cpus.items[cpu - maps->capture->cpus.items];
}

bool current_maps_lag(const struct current_maps *maps, const struct capture_cpu *cpu)
{
    const struct followed_cpu *followed = followed_of(maps, cpu);
    /* In this order, since a copy sets `has_records` before it moves `copied`. */
    return cpu->has_files &&
           (ring_head(&cpu->sideband) != followed->copied || followed->has_records);
}

/*
 * The kernel tells of a loss only with the next record that fits, which may be long in coming. So a
 * ring that may have been too full for a record counts as having lost one.
 */
static void copy_ring(const struct current_maps *maps, struct followed_cpu *followed,
                      const struct ring *ring)
{
    uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_RELAXED),
             head = ring_head(ring);
    if (head != followed->copied &&
        head - followed->seen_tail + min_u64(LARGEST_RECORD_BYTES, ring->size_bytes / 4) >
            ring->size_bytes)
        followed->nearly_full_ns = record_clock_now(maps->clock);
    followed->seen_tail = tail;
    ring_copy(ring, followed->copied, head, &followed->records);
    followed->has_records = followed->records.size > 0;
    followed->copied = head;
}

uint64_t current_maps_follow(struct current_maps *maps, const struct capture_cpu *cpu)
{
    struct followed_cpu *followed = followed_of(maps, cpu);
    pthread_mutex_lock(&followed->lock);
    copy_ring(maps, followed, &cpu->sideband);
    uint64_t copied = followed->copied;
    pthread_mutex_unlock(&followed->lock);
    return copied;
}

static uint64_t visit(struct sweep *sweep, const struct buf *records,
                      bool (*visitor)(void *, const struct side_record *, uint64_t, size_t))
{
    sweep->is_snapshot = records == &sweep->maps->snapshot;
    struct sideband_reader reader = {
        .trusts_build_ids = sweep->is_snapshot || sweep->maps->capture->sideband.attr.build_id,
        .visit = visitor,
        .context = sweep};
    uint64_t offset = 0;
    sideband_read_bytes(&reader, records->data, records->size, &offset);
    return offset;
}

static bool is_due(void *context, const struct side_record *side, uint64_t offset, size_t size)
{
    (void)size;
    struct sweep *sweep = context;
    struct followed_cpu *cpu = sweep->cpu;
    if (side->origin.time_ns > sweep->until_ns && offset >= cpu->overdue_bytes)
        return false;
    if (side->type == PERF_RECORD_LOST)
        vec_push(&sweep->gaps, (struct gap){cpu->last_ns + 1, side->origin.time_ns});
    cpu->last_ns = max_u64(cpu->last_ns, side->origin.time_ns);
    return true;
}

static void take_records(struct sweep *sweep, const struct capture_cpu *source)
{
    struct followed_cpu *cpu = sweep->cpu = followed_of(sweep->maps, source);
    pthread_mutex_lock(&cpu->lock);
    copy_ring(sweep->maps, cpu, &source->sideband);
    size_t taken = visit(sweep, &cpu->records, is_due);
    buf_add(&sweep->maps->batch, cpu->records.data, taken);
    cpu->overdue_bytes = cpu->records.size -= taken;
    if (cpu->records.size)
        memmove(cpu->records.data, cpu->records.data + taken, cpu->records.size);
    cpu->has_records = cpu->records.size > 0;
    if (cpu->nearly_full_ns)
        vec_push(&sweep->gaps, (struct gap){cpu->last_ns + 1, cpu->nearly_full_ns});
    cpu->nearly_full_ns = 0;
    pthread_mutex_unlock(&cpu->lock);
}

static bool is_code(const struct side_record *side)
{
    return side->type == PERF_RECORD_MMAP2 && (side->map.protection & PROT_EXEC);
}

static bool lacks_identity(const struct side_record *side)
{
    return is_code(side) && !side->map.build_id.size && map_path_is_file(side->map.path);
}

/* An inode does not tell a file from what was later written over it. */
static bool examine(void *context, const struct side_record *side, uint64_t offset, size_t size)
{
    (void)offset, (void)size;
    struct sweep *sweep = context;
    if (!lacks_identity(side) ||
        mapped_file_number(&sweep->files, &side->map) < sweep->examined.count)
        return true;
    struct stat status;
    AUTO_CLOSE int fd = open_mapped_file(&side->map, &status);
    struct examined_file file = {0};
    if (fd >= 0) {
        uint64_t now_ns = record_clock_now(sweep->maps->clock),
                 wall_ns = clock_now_ns(CLOCK_REALTIME);
        file.since_ns =
            now_ns - min_u64(now_ns, wall_ns - min_u64(wall_ns, timespec_ns(status.st_ctim)));
        file.identity =
            (struct file_identity){build_id_from_elf(fd), !map_may_hold_jit(side->map.path),
                                   (uint64_t)status.st_size, timespec_ns(status.st_mtim)};
    }
    vec_push(&sweep->examined, file);
    return true;
}

static bool add_change(void *context, const struct side_record *record, uint64_t offset,
                       size_t size)
{
    (void)offset, (void)size;
    struct sweep *sweep = context;
    struct current_maps *maps = sweep->maps;
    struct side_record side = *record;
    struct file_identity identity = {0};
    if (lacks_identity(&side)) {
        const struct examined_file *file =
            &sweep->examined.items[mapped_file_number(&sweep->files, &side.map)];
        if (sweep->is_snapshot || file->since_ns <= side.origin.time_ns)
            identity = file->identity;
    }
    if (side.type == PERF_RECORD_COMM) /* names are of no use here, and would pile up */
        side.comm.name = "";
    /* One that was published late can matter only to samples that came later still. */
    side.origin.time_ns = max_u64(side.origin.time_ns, maps->horizon_ns + 1);
    size_t count = sweep->changes.count;
    task_changes_add(&sweep->changes, &maps->machine, &side, identity, sweep->is_snapshot);
    if (sweep->changes.count > count && is_code(&side))
        current_rules_note_map(maps->rules, &maps->machine.objects,
                               vec_last(&sweep->changes)->map.object, &side.map,
                               !sweep->is_snapshot);
    return true;
}

/* Samples stay in a ring for a while, so the model keeps what was so two clean-ups ago. */
static void tidy(struct current_maps *maps)
{
    maps->oldest_ns = maps->tidied_ns[0];
    maps->tidied_ns[0] = maps->tidied_ns[1];
    maps->tidied_ns[1] = maps->horizon_ns;
    machine_retire(&maps->machine, maps->oldest_ns);
    forget_unmapped(&maps->listings, &maps->machine, maps->horizon_ns, maps->clock);
    maps->maps_version++;
    maps->rules_version += current_rules_trim(maps->rules);
    maps->tidy_at_ns = maps->swept_at_ns + max_u64(NS_PER_SECOND, maps->machine.tasks.count *
                                                                      TIDY_INTERVAL_NS_PER_TASK);
}

static void apply(struct sweep *sweep)
{
    struct current_maps *maps = sweep->maps;
    visit(sweep, &maps->snapshot, examine);
    visit(sweep, &maps->batch, examine);
    pthread_rwlock_wrlock(&maps->lock);
    visit(sweep, &maps->snapshot, add_change);
    visit(sweep, &maps->batch, add_change);
    VEC_EACH (gap, &sweep->gaps)
        machine_add_gap(&maps->machine, *gap);
    machine_apply(&maps->machine, &sweep->changes);
    /* After a gap, a resolver's numbers for address spaces follow on from the machine's. */
    maps->maps_version += maps->machine.gaps.count > 0;
    if (maps->swept_at_ns >= maps->tidy_at_ns)
        tidy(maps);
    pthread_rwlock_unlock(&maps->lock);
    buf_deinit(&maps->snapshot);
    maps->batch.size = 0;
}

static void sweep_rings(struct current_maps *maps)
{
    maps->sweep_count++;
    AUTO(sweep_deinit)
    struct sweep sweep = {.maps = maps, .until_ns = record_clock_now(maps->clock)};
    VEC_EACH (cpu, &maps->capture->cpus)
        if (current_maps_lag(maps, cpu))
            take_records(&sweep, cpu);
    maps->has_gap |= sweep.gaps.count > 0;
    maps->swept_at_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (maps->snapshot.size || maps->batch.size || sweep.gaps.count ||
        maps->swept_at_ns >= maps->tidy_at_ns)
        apply(&sweep);
    maps->horizon_ns = max_u64(maps->horizon_ns, sweep.until_ns);
}

uint64_t current_maps_catch_up(struct current_maps *maps, bool is_urgent)
{
    uint64_t begun = maps->sweep_count, until_ns = UINT64_MAX;
    pthread_mutex_lock(&maps->sweep_lock);
    if (!maps->has_snapshot)
        until_ns = 0;
    else if (maps->sweep_count == begun && !is_urgent &&
             clock_now_ns(CLOCK_MONOTONIC) - maps->swept_at_ns <
                 maps->cpus.count * SWEEP_INTERVAL_NS_PER_CPU)
        until_ns = maps->horizon_ns;
    else if (maps->sweep_count == begun)
        sweep_rings(maps);
    pthread_mutex_unlock(&maps->sweep_lock);
    return until_ns;
}

void current_maps_deinit(struct current_maps *maps)
{
    VEC_EACH (cpu, &maps->cpus)
        buf_deinit(&cpu->records);
    vec_deinit(&maps->cpus);
    buf_deinit(&maps->snapshot);
    buf_deinit(&maps->batch);
    map_listings_deinit(&maps->listings);
    machine_deinit(&maps->machine);
}
