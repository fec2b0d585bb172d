/*
 * The kernel takes tens of milliseconds to let go of each tracepoint, one after another, in whoever
 * closes its last event. A child process does that waiting, so that the command need not.
 */
#pragma once

#include "recorder/capture.h"

/*
 * Starts one that shares the events of --sched and its kin, if there are any. Returns a descriptor
 * to close after the capture's own, which ends the child; or -1.
 */
int closer_start(const struct capture *capture);
