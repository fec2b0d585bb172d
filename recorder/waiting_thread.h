/* Reading from /proc where one thread waits. */
#pragma once

#include "format/waits.h"

struct wait_request {
    int32_t pid, tid;
    size_t dump_bytes;
    bool skips_idle_kernel_threads;
};

/* Fills in all of a zeroed `wait` but its time. False if the thread runs or has ended. */
bool waiting_thread_read(const struct wait_request *request, struct found_wait *wait);
