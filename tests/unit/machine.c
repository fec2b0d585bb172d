#include "analyzer/machine/machine.h"
#include "analyzer/live/forgetting.h"
#include "tests/unit/support/test.h"

#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { A = 100, B, C };

static struct change map_at(uint64_t time_ns, int32_t pid, int32_t tid, uint64_t start,
                            uint64_t end, uint32_t object)
{
    return (struct change){.time_ns = time_ns,
                           .kind = CHANGE_MAP,
                           .pid = pid,
                           .tid = tid,
                           .map = {start, end, -start, time_ns, object, MAP_OF_DATA}};
}

static struct change fork_at(uint64_t time_ns, int32_t pid, int32_t tid, int32_t parent_pid,
                             int32_t parent_tid)
{
    return (struct change){.time_ns = time_ns,
                           .kind = CHANGE_FORK,
                           .pid = pid,
                           .tid = tid,
                           .parent = {parent_pid, parent_tid}};
}

static struct change name_at(uint64_t time_ns, enum change_kind kind, int32_t pid, int32_t tid,
                             uint32_t name)
{
    return (struct change){.time_ns = time_ns, .kind = kind, .pid = pid, .tid = tid, .name = name};
}

static struct change found(struct change change)
{
    change.is_snapshot = true;
    return change;
}

#define APPLY(machine, ...)                                                     \
    do {                                                                        \
        struct change changes[] = {__VA_ARGS__};                                \
        machine_apply(machine, &(change_vec){changes, ARRAY_SIZE(changes), 0}); \
    } while (0)

#define MACHINE(name)                         \
    AUTO(machine_deinit) struct machine name; \
    machine_init(&(name))

static uint32_t object_at(const struct machine *machine, int32_t pid, int32_t tid, uint64_t time_ns,
                          uint64_t address)
{
    const struct map *map =
        map_tree_find(machine_view(machine, pid, tid, time_ns).user.tree, address);
    return map ? map->object : NO_ID;
}

TEST(threads_share_one_counted_group)
{
    MACHINE(machine);
    size_t groups_at_start = machine.group_count;
    APPLY(&machine, name_at(1, CHANGE_EXEC, 10, 10, 1));
    const struct map_group *group = machine_thread(&machine, 10, 1)->group;
    for (int32_t tid = 11; tid <= 13; tid++) {
        assert_int_equal(group->references, 1 + tid - 10);
        APPLY(&machine, fork_at((uint64_t)tid, 10, tid, 10, 10),
              name_at((uint64_t)tid, CHANGE_NAME, 10, tid, 2));
        assert_ptr_equal(machine_thread(&machine, tid, 20)->group, group);
    }
    APPLY(&machine, fork_at(20, 30, 30, 10, 12));
    assert_int_equal(group->references, 5);
    assert_int_equal(machine_thread(&machine, 30, 20)->group->references, 2);
    assert_int_equal(machine.group_count, groups_at_start + 2);
    machine_deinit(&machine);
    assert_int_equal(machine.group_count, 0);
}

TEST(a_map_by_any_thread_is_found_from_every_other)
{
    for (int32_t mapper = 11; mapper <= 13; mapper++) {
        MACHINE(machine); /* the leader, 10, is never seen */
        APPLY(&machine, name_at(1, CHANGE_NAME, 10, 11, 1), fork_at(2, 10, 12, 10, 11),
              map_at(3, 10, mapper, 0, 50, A));
        for (int32_t tid = 10; tid <= 14; tid++)
            assert_int_equal(object_at(&machine, 10, tid, 3, 7), A);
        assert_int_equal(object_at(&machine, 10, -1, 3, 7), A);
        assert_int_equal(object_at(&machine, 10, 11, 2, 7), NO_ID);
    }
}

TEST(exec_keeps_the_old_image_at_hand)
{
    MACHINE(machine);
    APPLY(&machine, map_at(1, 10, 10, 0, 50, A), name_at(5, CHANGE_EXEC, 10, 10, 1),
          map_at(6, 10, 10, 60, 70, B));
    assert_int_equal(object_at(&machine, 10, 10, 4, 7), A);
    assert_int_equal(object_at(&machine, 10, 10, 6, 7), NO_ID);
    assert_int_equal(map_tree_find(machine_view(&machine, 10, 10, 6).before_exec.tree, 7)->object,
                     A);
}

TEST(a_snapshot_holds_back_to_an_exec_a_fork_or_an_overlapping_map)
{
    MACHINE(machine);
    APPLY(&machine,
          /* 10 maps something while the snapshot is under way, and forks 11, which it misses. */
          found(map_at(100, 10, 10, 0, 10, A)), found(map_at(100, 10, 10, 20, 40, B)),
          found(name_at(100, CHANGE_NAME, 10, 10, 7)), map_at(50, 10, 10, 20, 30, B),
          fork_at(40, 11, 11, 10, 10),
          /* 20 execs. */
          found(map_at(100, 20, 20, 0, 10, C)), found(name_at(100, CHANGE_NAME, 20, 20, 8)),
          name_at(60, CHANGE_EXEC, 20, 20, 8),
          /* 30 is the second process with its id. */
          found(map_at(100, 30, 30, 50, 60, C)), fork_at(70, 30, 30, 10, 10));
    assert_int_equal(object_at(&machine, 10, 10, 1, 5), A);
    assert_int_equal(object_at(&machine, 10, 10, 49, 35), NO_ID);
    assert_int_equal(object_at(&machine, 10, 10, 51, 35), B);
    assert_int_equal(object_at(&machine, 11, 11, 200, 5), A);
    assert_int_equal(object_at(&machine, 11, 11, 200, 25), NO_ID);
    assert_int_equal(machine_view(&machine, 11, 11, 200).name, 7);
    assert_int_equal(object_at(&machine, 20, 20, 59, 5), NO_ID);
    assert_int_equal(machine_view(&machine, 20, 20, 59).name, NO_ID);
    assert_int_equal(object_at(&machine, 20, 20, 61, 5), C);
    assert_int_equal(object_at(&machine, 30, 30, 69, 55), NO_ID);
    assert_int_equal(object_at(&machine, 30, 30, 71, 55), C);
}

TEST(a_gap_casts_doubt_on_older_maps_until_they_are_seen_again)
{
    MACHINE(machine);
    machine_add_gap(&machine, (struct gap){10, 20});
    APPLY(&machine, map_at(5, 10, 10, 0, 10, A), map_at(30, 10, 10, 0, 10, A));
    static const struct {
        uint64_t time_ns;
        bool is_certain;
    } cases[] = {{9, true}, {10, false}, {29, false}, {30, true}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct task_view view = machine_view(&machine, 10, 10, cases[i].time_ns);
        assert_int_equal(map_tree_find(view.user.tree, 5)->seen_ns >= view.certain_from_ns,
                         cases[i].is_certain);
    }
}

enum { IDS = 8, ADDRESSES = 48, STEPS = 150 };

/* The naive model: a whole copy of every address space, byte by byte, after every step. */
struct world {
    struct byte {
        uint32_t object;
        uint64_t offset;
    } memory[IDS][ADDRESSES];
    int32_t pid_of[IDS];
    uint32_t name_of[IDS];
};

static struct change random_step(uint64_t *seed, uint64_t time_ns, struct world *world)
{
    int32_t tid = 1 + (int32_t)random_below(seed, IDS - 1),
            other = 1 + (int32_t)random_below(seed, IDS - 1);
    int32_t pid = world->pid_of[tid] ? world->pid_of[tid] : tid;
    uint32_t choice = world->pid_of[tid] ? random_below(seed, 10) : 0,
             name = random_below(seed, 1000);
    if (choice == 0) {
        memset(world->memory[pid], 0, sizeof(world->memory[pid]));
        world->pid_of[pid] = pid;
        world->name_of[pid] = name;
        return name_at(time_ns, CHANGE_EXEC, pid, pid, name);
    }
    if (choice <= 3 && other != pid && other != tid) {
        if (choice == 1)
            memcpy(world->memory[other], world->memory[pid], sizeof(world->memory[pid]));
        world->pid_of[other] = choice == 1 ? other : pid;
        world->name_of[other] = world->name_of[tid];
        return fork_at(time_ns, world->pid_of[other], other, pid, tid);
    }
    if (choice == 4) {
        world->name_of[tid] = name;
        return name_at(time_ns, CHANGE_NAME, pid, tid, name);
    }
    uint32_t start = random_below(seed, ADDRESSES),
             end = start + 1 + random_below(seed, ADDRESSES - start) / (1 + name % 4);
    for (uint32_t address = start; address < end; address++)
        world->memory[pid][address] = (struct byte){1 + name % 3, address - start};
    return map_at(time_ns, pid, tid, start, end, 1 + name % 3);
}

static void compare_view(const struct task_view *view, const struct world *world, int32_t pid,
                         int32_t tid)
{
    assert_int_equal(view->name, world->pid_of[tid] == pid ? world->name_of[tid] : NO_ID);
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct map *map = map_tree_find(view->user.tree, address);
        assert_int_equal(map ? map->object : 0, world->memory[pid][address].object);
        assert_int_equal(map ? address + map->bias : 0, world->memory[pid][address].offset);
    }
}

TEST(the_model_agrees_with_a_naive_replay)
{
    static struct world worlds[STEPS + 1];
    for (uint64_t round = 1; round <= 150; round++) {
        uint64_t seed = round;
        struct change changes[STEPS] = {0};
        for (uint32_t step = 1; step <= STEPS; step++) {
            worlds[step] = worlds[step - 1];
            uint32_t place = random_below(&seed, step); /* they arrive in any order */
            changes[step - 1] = changes[place];
            changes[place] = random_step(&seed, step, &worlds[step]);
        }
        MACHINE(machine);
        machine_apply(&machine, &(change_vec){changes, STEPS, 0});
        for (int query = 0; query < 300; query++) {
            uint32_t time_ns = random_below(&seed, STEPS + 1);
            int32_t tid = 1 + (int32_t)random_below(&seed, IDS - 1),
                    pid = worlds[time_ns].pid_of[tid];
            if (!pid || query % 4 == 0)
                pid = 1 + (int32_t)random_below(&seed, IDS - 1);
            struct task_view view = machine_view(&machine, pid, tid, time_ns);
            assert_in_range(time_ns, view.from_ns, view.until_ns - 1);
            compare_view(&view, &worlds[time_ns], pid, tid);
            compare_view(&view, &worlds[view.from_ns], pid, tid);
            compare_view(&view, &worlds[min_u64(view.until_ns - 1, STEPS)], pid, tid);
        }
        machine_deinit(&machine);
        assert_int_equal(machine.group_count, 0);
    }
}

TEST(retiring_frees_what_has_exited_and_keeps_what_runs)
{
    MACHINE(machine);
    size_t groups = machine.group_count, tasks = machine.tasks.count;
    APPLY(&machine, map_at(1, A, A, 0x1000, 0x2000, 20), name_at(1, CHANGE_NAME, A, A, 0));
    for (uint64_t now = 10; now < 10000; now += 10) {
        int32_t child = (int32_t)(1000 + now);
        APPLY(&machine, fork_at(now, child, child, A, A),
              name_at(now + 1, CHANGE_EXEC, child, child, 0),
              map_at(now + 2, child, child, 0x1000, 0x2000, 21),
              map_at(now + 2, A, A, 0x5000, 0x6000, (uint32_t)now),
              name_at(now + 3, CHANGE_EXIT, child, child, 0));
        machine_retire(&machine, now + 2);
        assert_int_equal(object_at(&machine, child, child, now + 4, 0x1000), 21);
        assert_int_equal(object_at(&machine, A, A, now + 4, 0x1000), 20);
        assert_int_equal(object_at(&machine, A, A, now + 4, 0x5000), now);
        assert_in_range(machine.group_count, groups + 2, groups + 3);
        assert_int_equal(machine.tasks.count, tasks + 2);
        assert_in_range(machine.last_maps_id, 1, 16);
    }
}

static void a_map_without_a_generation_is_of_the_first_file_with_its_inode(void **state)
{
    (void)state;
    static const uint64_t orders[][3] = {{0, 7, 8}, {7, 0, 8}};
    for (size_t i = 0; i < ARRAY_SIZE(orders); i++) {
        struct objects objects;
        objects_init(&objects);
        uint32_t ids[3];
        for (size_t n = 0; n < 3; n++) {
            const struct map_record map = {
                .path = "/bin/a", .inode = 5, .generation = orders[i][n]};
            ids[n] = objects_add_mapped(&objects, &map, (struct file_identity){0}, 10 - n);
        }
        assert_int_equal(ids[0], ids[1]);
        assert_int_equal(objects.items[ids[0]].key.generation, 7);
        assert_int_equal(objects.items[ids[0]].first_mapped_ns, 9);
        assert_int_equal(objects.items[ids[2]].key.generation, 8);
        objects_deinit(&objects);
    }
}

static void add_maps(struct machine *machine, int32_t pid, uint64_t count)
{
    for (uint64_t i = 1; i <= count; i++)
        APPLY(machine, map_at(i + 1, pid, pid, 2 * i, 2 * i + 1, A));
}

static uint64_t peak_bytes(void)
{
    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
    return (uint64_t)usage.ru_maxrss * KIB;
}

TEST(a_version_of_a_large_address_space_costs_a_few_nodes)
{
    enum { COUNT = 50000 };
    static struct map_tree *versions[COUNT + 1];
    uint64_t before = peak_bytes();
    for (uint64_t i = 1; i <= COUNT; i++)
        versions[i] = map_tree_insert(map_tree_retain(versions[i - 1]),
                                      &(struct map){.start = 2 * i, .end = 2 * i + 1});
#ifndef SANITIZED /* a sanitizer's own memory would count */
    assert_in_range(peak_bytes() - before, 0, COUNT * 600);
#endif
    (void)before;
    for (uint64_t i = 1; i <= COUNT; i++) {
        assert_non_null(map_tree_find(versions[i], 2 * (i / 2 + 1)));
        assert_null(map_tree_find(versions[i], 2 * i + 2));
        map_tree_release(versions[i]);
    }
}

TEST(a_live_model_forgets_what_was_unmapped_once_its_samples_are_past)
{
    MACHINE(machine);
    AUTO(map_listings_deinit) map_listings listings = {0};
    int32_t pid = getpid();
    uint64_t here = (uintptr_t)&machine, early_ns = 6000;
    APPLY(&machine, map_at(1, pid, pid, here, here + 1, B));
    add_maps(&machine, pid, 5000);
    for (int step = 0; step < 2; step++)
        forget_unmapped(&listings, &machine, early_ns, NULL);
    assert_int_equal(object_at(&machine, pid, pid, early_ns, 2), A);
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    APPLY(&machine, map_at(now_ns, pid, pid, 1, 2, C));
    forget_unmapped(&listings, &machine, now_ns + 1, NULL);
    assert_int_equal(object_at(&machine, pid, pid, now_ns, 2), A);
    assert_int_equal(object_at(&machine, pid, pid, now_ns + 1, 2), NO_ID);
    assert_int_equal(object_at(&machine, pid, pid, now_ns + 1, 1), C);
    assert_int_equal(object_at(&machine, pid, pid, now_ns + 1, here), B);
}

TEST(a_live_model_forgets_old_names)
{
    MACHINE(machine);
    for (uint64_t now = 1; now <= 100; now++) {
        AUTO_FREE char *name = must_asprintf("job-%d", (int)now);
        APPLY(&machine, name_at(now, CHANGE_NAME, A, A, intern_string(&machine.names, name)));
        machine_retire(&machine, now);
        forget_unused_names(&machine);
        assert_string_equal(intern_text(&machine.names, machine_view(&machine, A, A, now).name),
                            name);
        assert_string_equal(intern_text(&machine.names, machine.outside_name), "[outside]");
        assert_int_equal(intern_count(&machine.names), 3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_without_a_generation_is_of_the_first_file_with_its_inode),
        cmocka_unit_test(threads_share_one_counted_group),
        cmocka_unit_test(a_map_by_any_thread_is_found_from_every_other),
        cmocka_unit_test(exec_keeps_the_old_image_at_hand),
        cmocka_unit_test(a_snapshot_holds_back_to_an_exec_a_fork_or_an_overlapping_map),
        cmocka_unit_test(a_gap_casts_doubt_on_older_maps_until_they_are_seen_again),
        cmocka_unit_test(the_model_agrees_with_a_naive_replay),
        cmocka_unit_test(retiring_frees_what_has_exited_and_keeps_what_runs),
        cmocka_unit_test(a_version_of_a_large_address_space_costs_a_few_nodes),
        cmocka_unit_test(a_live_model_forgets_what_was_unmapped_once_its_samples_are_past),
        cmocka_unit_test(a_live_model_forgets_old_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
