/*
 * A kept recording, and the call of the progress function that cancels; options for opening it, one
 * on each line; a NUL, and options for reading it.
 */
#include "common/text.h"
#include "tests/fuzz/support/fuzz.h"

static bool goes_on(void *calls_left, const char *label, double fraction)
{
    (void)label;
    (void)fraction;
    return --*(int *)calls_left != 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* A search path would lead out of the project. */
    if (size < 2 || memchr(data + 2, '/', size - 2) || memmem(data + 2, size - 2, "..", 2))
        return 0;
    AUTO(buf_deinit) struct buf text = fuzz_text(data + 2, size - 2);
    AUTO(string_vec_deinit) string_vec options = {0}, later = {0};
    text_split(text.data, "\n", &options);
    text_split(text.data + min_u64(strlen(text.data) + 1, text.size), "\n", &later);
    vec_push(&options, must_strdup("jobs=1"));
    vec_push(&options, NULL);
    vec_push(&later, NULL);
    int calls_left = data[1];
    dotperf_context *context = dotperf_context_create(NULL, goes_on, NULL, &calls_left);
    fuzz_library(context, fuzz_kept(data[0]), (const char *const *)options.items,
                 (const char *const *)later.items);
    dotperf_context_free(context);
    return 0;
}
