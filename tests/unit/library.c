/* The lifetimes of the library's handles: threads, cancelling, and closing in any order. */
#include "analyzer/library/dotperf.h"
#include "common/file.h"
#include "tests/unit/support/test.h"

#include <fcntl.h>
#include <pthread.h>

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum { SAMPLES = 191 };

/* They are the same capture. The tests run in the project's root. */
static const char *const inputs[] = {"tests/data/format1/recording",
                                     "tests/data/format1/archive.tar"};

/* A handle that is NULL was not opened. */
struct reading {
    dotperf_recording *recording;
    dotperf_rows *rows;
    dotperf_cursor *cursor;
    uint64_t in_rows, in_cursor;
    uint64_t digest; /* of each sample's time, stack number and frames */
    bool has_info;
};

static dotperf_error *read_cursor(struct reading *reading)
{
    const dotperf_record *sample;
    dotperf_error *error;
    while (!(error = dotperf_cursor_next(reading->cursor, &sample)) && sample) {
        const dotperf_frame *const *frames;
        size_t depth;
        if ((error = dotperf_cursor_stack(reading->cursor, sample->stack_id, &frames, &depth)))
            break;
        reading->in_cursor++;
        reading->digest = reading->digest * 31 + sample->time_ns + sample->stack_id;
        while (depth--)
            reading->digest =
                reading->digest * 31 + strlen(frames[depth]->symbol) + frames[depth]->line;
    }
    return error;
}

static void read_rows(struct reading *reading)
{
    for (const dotperf_row *row; (row = dotperf_rows_next(reading->rows));)
        reading->in_rows += row->samples;
}

static dotperf_error *open_both(struct reading *reading)
{
    dotperf_error *error =
        dotperf_rows_open(reading->recording, OPTIONS("sort=symbol,srcline"), &reading->rows);
    return error ? error : dotperf_cursor_open(reading->recording, NULL, &reading->cursor);
}

/* Returns the error. */
static void *read_all(void *argument)
{
    struct reading *reading = argument;
    AUTO_FREE char *json = NULL;
    dotperf_error *error = open_both(reading);
    error = error ? error : read_cursor(reading);
    error = error ? error : dotperf_info(reading->recording, &json);
    reading->has_info = json;
    if (reading->rows)
        read_rows(reading);
    dotperf_rows_close(reading->rows);
    dotperf_cursor_close(reading->cursor);
    return error;
}

static void must(void *error)
{
    assert_ok(error);
}

static uint64_t digest_of(const char *input)
{
    struct reading reading = {0};
    must(dotperf_open(NULL, input, OPTIONS("jobs=1"), &reading.recording));
    must(read_all(&reading));
    dotperf_close(reading.recording);
    return reading.digest;
}

static void assert_whole(const struct reading *reading, uint64_t digest)
{
    assert_int_equal(reading->in_rows, SAMPLES);
    assert_int_equal(reading->in_cursor, SAMPLES);
    assert_int_equal(reading->digest, digest);
}

static size_t count_of(const char *directory)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    assert_true(directory_list(AT_FDCWD, directory, &names));
    return names.count;
}

TEST(threads_share_a_recording)
{
    for (size_t input = 0; input < ARRAY_SIZE(inputs); input++) {
        dotperf_recording *recording;
        must(dotperf_open(NULL, inputs[input], NULL, &recording));
        struct reading readings[6] = {0};
        pthread_t threads[ARRAY_SIZE(readings)];
        void *errors[ARRAY_SIZE(readings)];
        for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
            readings[i].recording = recording;
            assert_int_equal(pthread_create(&threads[i], NULL, read_all, &readings[i]), 0);
        }
        for (size_t i = 0; i < ARRAY_SIZE(readings); i++)
            pthread_join(threads[i], &errors[i]);
        uint64_t digest = digest_of(inputs[input]);
        for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
            must(errors[i]);
            assert_whole(&readings[i], digest);
        }
        dotperf_close(recording);
    }
}

TEST(handles_close_in_any_order_and_leave_no_descriptor)
{
    static const char *const orders[] = {"RrC", "RCr", "rRC", "rCR", "CRr", "CrR"};
    size_t descriptors = count_of("/proc/self/fd");
    uint64_t digest = digest_of(inputs[1]);
    for (size_t i = 0; i < 2 * ARRAY_SIZE(orders); i++) {
        bool is_read = i % 2;
        struct reading reading = {0};
        must(dotperf_open(NULL, inputs[1], NULL, &reading.recording));
        must(open_both(&reading));
        for (const char *step = orders[i / 2]; *step; step++) {
            if (*step == 'R') {
                dotperf_close(reading.recording);
            } else if (*step == 'r') {
                if (is_read)
                    read_rows(&reading);
                dotperf_rows_close(reading.rows);
            } else {
                must(is_read ? read_cursor(&reading) : NULL);
                dotperf_cursor_close(reading.cursor);
            }
        }
        if (is_read)
            assert_whole(&reading, digest);
    }
    assert_int_equal(count_of("/proc/self/fd"), descriptors);
}

static bool count_down(void *calls_left, const char *label, double fraction)
{
    (void)label;
    return fraction >= 0 && fraction <= 1 && --*(int64_t *)calls_left >= 0;
}

TEST(cancelled_at_any_point_a_recording_gives_the_right_answer_afterwards)
{
    for (size_t input = 0; input < ARRAY_SIZE(inputs); input++) {
        uint64_t digest = digest_of(inputs[input]);
        int64_t calls = 0, calls_left = -1, cancellations = 0;
        dotperf_context *context = dotperf_context_create(NULL, count_down, NULL, &calls_left);
        for (bool was_refused = true; was_refused; calls++) {
            struct reading first = {0};
            calls_left = calls;
            dotperf_error *error =
                dotperf_open(context, inputs[input], OPTIONS("jobs=1"), &first.recording);
            error = error ? error : read_all(&first);
            was_refused = calls_left < 0;
            cancellations += error != NULL;
            if (error)
                assert_int_equal(dotperf_error_code(error), DOTPERF_CANCELLED);
            else
                assert_whole(&first, digest);
            dotperf_error_free(error);

            struct reading second = {.recording = first.recording};
            calls_left = INT64_MAX;
            if (second.recording) {
                must(read_all(&second));
                assert_whole(&second, digest);
            }
            dotperf_close(first.recording);
        }
        assert_true(cancellations >= 3);
        dotperf_context_free(context);
    }
}

static dotperf_code code_of(const char *path, const char *const *options)
{
    dotperf_recording *recording = (dotperf_recording *)&path;
    dotperf_error *error = dotperf_open(NULL, path, options, &recording);
    assert_non_null(error);
    assert_null(recording);
    dotperf_code code = dotperf_error_code(error);
    dotperf_error_free(error);
    return code;
}

TEST(what_cannot_be_opened_has_its_code)
{
    assert_int_equal(code_of("tests/data/absent", NULL), DOTPERF_NOT_FOUND);
    assert_int_equal(code_of("Makefile", NULL), DOTPERF_BAD_INPUT);
    assert_int_equal(code_of(inputs[0], OPTIONS("coms=a")), DOTPERF_BAD_ARGUMENT);
    assert_int_equal(code_of(inputs[0], OPTIONS("pid=x")), DOTPERF_BAD_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_a_recording),
        cmocka_unit_test(handles_close_in_any_order_and_leave_no_descriptor),
        cmocka_unit_test(cancelled_at_any_point_a_recording_gives_the_right_answer_afterwards),
        cmocka_unit_test(what_cannot_be_opened_has_its_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
