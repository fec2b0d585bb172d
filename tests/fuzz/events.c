/* What people type: events, times, lists of CPUs and sort keys. */
#include "analyzer/profile/sort_keys.h"
#include "analyzer/samples/filter.h"
#include "recorder/events/event.h"
#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(buf_deinit) struct buf text = fuzz_text(data, size);
    /* A probe would be made in the kernel, and ".." would lead out of the made-up PMUs. */
    if (strstr(text.data, "probe:") || strstr(text.data, ".."))
        return 0;
    AUTO(event_list_deinit)
    struct event_list events = {.pmu_root = size % 2 ? "tests/data/pmus" : "tests/data/hybrid"};
    if (!failed(event_list_parse(&events, text.data)))
        event_list_split_hybrid(&events);
    AUTO(filter_deinit) struct filter filter = {0};
    if (!failed(filter_parse_time(&filter, text.data)))
        filter_bind_times(&filter, 1, UINT64_MAX);
    error_free(idset_parse(&filter.cpus, text.data, MAX_CPUS));
    error_free(sort_order_parse(&(struct sort_order){0}, text.data));
    return 0;
}
