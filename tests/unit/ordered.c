/* The ordered cursor, on made-up streams. A sample's period is its place among all of them. */
#include "analyzer/samples/ordered.h"
#include "format/synthesize.h"
#include "tests/unit/support/test.h"

enum { STREAMS = 5, SAMPLE_TYPE = COMMON_SAMPLE_TYPE | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD };

struct scene {
    struct recording recording;
    slice_vec slices;
    keyed_vec expected, got; /* time, and period */
    size_t padding_bytes, deliveries, fail_at, cancel_in;
};

static void scene_deinit(struct scene *scene)
{
    recording_deinit(&scene->recording);
    vec_deinit(&scene->slices);
    vec_deinit(&scene->expected);
    vec_deinit(&scene->got);
}

/* Times rise by less than `step_ns`, and one sample in 50 is anywhere up to `late_ns` earlier. */
static void add_stream(struct scene *scene, uint64_t *seed, uint32_t step_ns, uint32_t late_ns)
{
    struct buf bytes = {0};
    uint64_t now_ns = late_ns;
    for (uint32_t slices = random_below(seed, 60); slices; slices--) {
        struct slice slice = {UINT64_MAX, 0, bytes.size, 0,
                              (uint32_t)scene->recording.streams.count};
        for (uint32_t count = 1 + random_below(seed, 30); count; count--) {
            now_ns += random_below(seed, step_ns);
            const struct sample sample = {
                .origin.time_ns =
                    now_ns - (random_below(seed, 50) ? 0 : random_below(seed, late_ns)),
                .period = scene->expected.count};
            sample_encode(&bytes, SAMPLE_TYPE, 1, &sample);
            vec_push(&scene->expected, (struct keyed){sample.origin.time_ns, sample.period});
            slice.first_ns = min_u64(slice.first_ns, sample.origin.time_ns);
            slice.last_ns = max_u64(slice.last_ns, sample.origin.time_ns);
        }
        slice.size_bytes = (uint32_t)(bytes.size - slice.offset);
        vec_push(&scene->slices, slice);
    }
    vec_push(&scene->recording.streams, (struct stream){.kind = STREAM_SAMPLES,
                                                        .label = must_strdup("made up"),
                                                        .blob = blob_of_buf(&bytes)});
}

static int compare_keyed(const void *a, const void *b)
{
    const struct keyed *left = a, *right = b;
    return left->key != right->key ? compare_u64(left->key, right->key)
                                   : compare_u64(left->value, right->value);
}

static struct ordered_request set_up(struct scene *scene, uint64_t seed)
{
    static const uint32_t steps_ns[] = {1, 2, 1000}, lates_ns[] = {1, 100, 1000000};
    *scene = (struct scene){.recording.environment.threads = 1 + seed % 4};
    vec_push(&scene->recording.events, (struct event){.attr.sample_type = SAMPLE_TYPE});
    recording_set_layouts(&scene->recording, false);
    uint32_t step_ns = steps_ns[seed % 3], late_ns = lates_ns[seed / 3 % 3];
    for (int i = 0; i < STREAMS; i++)
        add_stream(scene, &seed, step_ns, late_ns);
    vec_sort(&scene->expected, compare_keyed);
    return (struct ordered_request){
        .recording = &scene->recording, .slices = &scene->slices, .window_bytes = 2000};
}

static void prepare(void *context, struct window *window)
{
    const struct scene *scene = context;
    for (struct entry entry; window_next(window, &entry);) {
        const struct keyed pair = {entry.sample.origin.time_ns, entry.sample.period};
        memcpy(buf_room(&window->output, sizeof(pair) + scene->padding_bytes), &pair, sizeof(pair));
        window->output.size += sizeof(pair) + scene->padding_bytes;
    }
}

static struct error *deliver(void *context, struct window *window)
{
    struct scene *scene = context;
    if (++scene->deliveries == scene->fail_at)
        return error_new("the disk is full");
    for (size_t at = 0; at < window->output.size;
         at += sizeof(struct keyed) + scene->padding_bytes) {
        vec_extend(&scene->got, scene->got.count + 1);
        memcpy(vec_last(&scene->got), window->output.data + at, sizeof(struct keyed));
    }
    return NULL;
}

static void assert_begins_right(const struct scene *scene)
{
    assert_true(scene->got.count > 0 && scene->got.count <= scene->expected.count);
    assert_memory_equal(scene->got.items, scene->expected.items,
                        scene->got.count * sizeof(struct keyed));
}

static void assert_all_right(const struct scene *scene)
{
    assert_int_equal(scene->got.count, scene->expected.count);
    assert_begins_right(scene);
}

TEST(any_disorder_comes_out_sorted_with_ties_by_stream_and_position)
{
    for (uint64_t seed = 0; seed < 72; seed++) {
        AUTO(scene_deinit) struct scene scene;
        const struct ordered_request request = set_up(&scene, seed);
        assert_ok(ordered_read_all(&request, &(struct ordered_consumer){&scene, prepare, deliver}));
        assert_all_right(&scene);
    }
}

TEST(a_window_with_much_output_is_delivered_in_parts)
{
    AUTO(scene_deinit) struct scene scene;
    const struct ordered_request request = set_up(&scene, 5);
    scene.padding_bytes = MAX_WINDOW_OUTPUT_BYTES / 4;
    assert_ok(ordered_read_all(&request, &(struct ordered_consumer){&scene, prepare, deliver}));
    assert_all_right(&scene);
    assert_true(scene.deliveries >= scene.expected.count / 4);
}

static bool cancel_now_and_then(void *host, const char *label, double fraction)
{
    (void)label;
    (void)fraction;
    return ++((struct scene *)host)->cancel_in % 3;
}

TEST(it_goes_on_after_each_step_and_after_being_cancelled)
{
    AUTO(scene_deinit) struct scene scene;
    const struct ordered_request request = set_up(&scene, 7);
    scene.recording.environment.progress = cancel_now_and_then;
    scene.recording.environment.host = &scene;
    struct ordered_cursor *cursor = ordered_open(&request);
    size_t cancelled = 0;
    while (!ordered_is_done(cursor)) {
        struct error *error =
            ordered_read(cursor, &(struct ordered_consumer){&scene, prepare, deliver}, 3);
        assert_true(!error || error->code == ERROR_CANCELLED);
        cancelled += failed(error);
    }
    ordered_close(cursor);
    assert_all_right(&scene);
    assert_true(cancelled > 0);
}

TEST(nothing_is_delivered_after_a_failure)
{
    AUTO(scene_deinit) struct scene scene;
    const struct ordered_request request = set_up(&scene, 11);
    const struct ordered_consumer consumer = {&scene, prepare, deliver};
    scene.fail_at = 4;
    struct ordered_cursor *cursor = ordered_open(&request);
    assert_fails_with(ordered_read(cursor, &consumer, SIZE_MAX), "the disk is full");
    assert_fails_with(ordered_read(cursor, &consumer, SIZE_MAX), "an earlier read failed");
    assert_false(ordered_is_done(cursor));
    ordered_close(cursor);
    assert_int_equal(scene.deliveries, 4);
    assert_begins_right(&scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_disorder_comes_out_sorted_with_ties_by_stream_and_position),
        cmocka_unit_test(a_window_with_much_output_is_delivered_in_parts),
        cmocka_unit_test(it_goes_on_after_each_step_and_after_being_cancelled),
        cmocka_unit_test(nothing_is_delivered_after_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
