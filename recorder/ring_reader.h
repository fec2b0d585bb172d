/* Reading a capture's rings in this process, in time order, in place of writing them to files. */
#pragma once

#include "common/map64.h"
#include "common/sort.h"
#include "format/record.h"
#include "recorder/capture.h"

/* For one thread at a time. */
struct ring_reader {
    struct capture *capture;
    int fd; /* becomes readable when a ring gets a record */
    struct map64 event_of_id;
    VEC(struct record_layout) layouts; /* by event */
    struct record_layout side_layout;

    struct buf batch; /* what the rings held, copied so that they have room again */
    keyed_vec order, scratch;
    size_t next;

    /* The kernel tells of a loss in a counter at once, and in a record when there is room. */
    uint64_t lost_in_records, lost_told, latest_ns;
    bool may_have_lost; /* set it to have the counters looked at */
};

struct read_record {
    enum { READ_NOTHING, READ_SAMPLE, READ_SIDE } kind;
    uint32_t event; /* of a sample */
    struct sample sample;
    struct side_record side;
};

/* Makes the rings wake at each record. Call it before the capture's events are opened. */
MUST_CHECK struct error *ring_reader_prepare(struct capture *capture);
/* The capture's events must be open, with their two times in `read_format`. */
MUST_CHECK struct error *ring_reader_init(struct ring_reader *reader, struct capture *capture);
/* It never waits. What `record` points at is valid until the next call. */
void ring_reader_next(struct ring_reader *reader, struct read_record *record);
void ring_reader_deinit(struct ring_reader *reader);

/* What read() gives for such an event. Before Linux 6.0, `lost` stays 0. */
struct event_reading {
    uint64_t value, enabled_ns, running_ns, lost;
};

MUST_CHECK struct error *event_read(int fd, struct event_reading *reading);
