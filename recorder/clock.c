#include "recorder/clock.h"

#include "format/record.h"
#include "recorder/options.h"
#include "recorder/ring.h"

#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* Setting our own name makes the kernel write a COMM record, stamped with its perf clock. */
static struct error *measure_offset(struct record_clock *clock)
{
    AUTO(event_deinit) struct event probe = event_dummy("clock probe");
    probe.attr.disabled = 0;
    probe.attr.comm = probe.attr.sample_id_all = 1;
    probe.attr.sample_type = PERF_SAMPLE_TIME;
    AUTO(ring_close) struct ring ring = {0};
    TRY(ring_open(&ring, &probe, -1, (size_t)getpagesize(), RING_COPIED));
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    prctl(PR_SET_NAME, name);
    uint64_t now_ns = clock_now_ns(clock->id);
    if (!ring_head(&ring))
        return error_new("cannot read the kernel's perf clock; choose another with -k");
    struct record comm = record_at(ring.data, false);
    clock->offset_ns = load_u64(comm.bytes + comm.size - sizeof(uint64_t), false) - now_ns;
    return NULL;
}

struct error *record_clock_init(struct record_clock *clock, int clock_id)
{
    *clock = (struct record_clock){.id = clock_id == CLOCK_PERF ? CLOCK_MONOTONIC_RAW : clock_id};
    return clock_id == CLOCK_PERF ? measure_offset(clock) : NULL;
}
