/* A command, a kind of recording, a sample type, the size of the sideband; sideband; samples. */
#include "common/file.h"
#include "common/json.h"
#include "format/layout.h"
#include "format/metadata.h"
#include "recorder/events/event.h"
#include "tests/fuzz/support/fuzz.h"

enum kind { FRAME_POINTERS, STACK_DUMPS, ANY_FIELDS, OFF_CPU, KINDS };

static void describe(enum kind kind, uint32_t fields, struct buf *features, struct buf *evlist)
{
    AUTO(event_list_deinit) struct event_list events = {0};
    event_list_add_default(&events);
    event_list_add_off_cpu(&events);
    VEC_EACH (event, &events) {
        event->attr.sample_type =
            COMMON_SAMPLE_TYPE | PERF_SAMPLE_IP | (fields & (PERF_SAMPLE_MAX - 1));
        event->attr.sample_id_all = 1;
        event->attr.read_format = fields >> 27;
        event->attr.sample_regs_user = 0xff0fff;
    }
    evlist_format(&events, evlist);
    buf_printf(features,
               "{\"format\": \"dotperf\", \"format_version\": 1, \"byte_order\": \"little\", "
               "\"off_cpu\": %s, \"cpus\": [{\"cpu\": 1, \"sampled\": true}]}",
               kind == OFF_CPU ? "true" : "false");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size, false);
    uint8_t command = cursor_u8(&input);
    enum kind kind = cursor_u8(&input) % KINDS;
    uint32_t fields = cursor_u32(&input);
    struct cursor sideband = cursor_slice(&input, cursor_u16(&input));
    AUTO(buf_deinit) struct buf features = {0}, evlist = {0};
    describe(kind, fields, &features, &evlist);
    const struct id_entry ids[] = {{0, 0}, {1, 1}};
    bool is_first_cpu = kind == STACK_DUMPS;
    const struct replacement files[] = {
        {is_first_cpu ? "ring_buffers/cpu0/sideband.trace" : "ring_buffers/cpu1/sideband.trace",
         sideband.at, sideband.left},
        {is_first_cpu ? "ring_buffers/cpu0/raw.trace" : "ring_buffers/cpu1/raw.trace", input.at,
         input.left},
        {FILE_FEATURES, features.data, features.size},
        {FILE_EVLIST, evlist.data, evlist.size},
        {"ring_buffers/cpu1/ids", ids, sizeof(ids)},
    };
    fuzz_recording(command, fuzz_kept(kind == STACK_DUMPS), files,
                   kind >= ANY_FIELDS ? ARRAY_SIZE(files) : 2);
    return 0;
}
