/*
 * One recording, from the first check to the summary. One thread makes all the calls, in the order
 * of this file, and must not be one that is sampled. The recorder's own threads have its signal
 * mask.
 */
#pragma once

#include "recorder/background.h"
#include "recorder/drain.h"
#include "recorder/flight.h"
#include "recorder/hotplug.h"
#include "recorder/keeper/keeper.h"
#include "recorder/rotation.h"
#include "recorder/writeback.h"

/* It must not move. */
struct recorder {
    struct record_options *options;
    const struct keeper_runner *keeper_runner;
    struct record_clock clock;
    struct sink *sink;
    struct allowance *allowance;
    struct plan plan;
    struct capture capture;
    struct drain drain;
    struct identifier identifier;
    struct background background;
    struct keeper keeper;
    struct hotplug hotplug;
    struct writeback writeback;
    struct flight flight;
    struct rotation rotation;
    pollfd_vec watched;
    int32_t workload_pid;
    struct control control;
    uint64_t due_ns;     /* the end of the duration */
    uint64_t save_at_ns; /* the end of the interval of rotation */
    uint64_t paused_ns;  /* when sampling was switched off, on the samples' clock; or 0 */
    bool has_alarm;
    struct error *failure; /* of the calling thread's part in the capture */
    struct summary summary;
};

/* Why recorder_capture() returned. An alarm is a failure, or the end of --max-size. The
 * command `stop` of --control is a deadline. With the options of rotation, each wake-up is a tick.
 */
enum wake { WAKE_CALLER, WAKE_DEADLINE, WAKE_TARGET_ENDED, WAKE_ALARM, WAKE_TICK };

/* `options` are settled. With keeper_as_thread, it takes itself for a guest in the process. */
void recorder_init(struct recorder *recorder, struct record_options *options,
                   const struct keeper_runner *keeper_runner);
/* In place of all the rest: opens everything, so that the plan is what the limits really allow. */
MUST_CHECK struct error *recorder_rehearse(struct recorder *recorder);
/*
 * Everything that can go wrong before the first sample. Nothing outside DIR.new is touched.
 * `workload_pid` is the command's, held before its exec, or 0.
 */
MUST_CHECK struct error *recorder_prepare(struct recorder *recorder, int32_t workload_pid);
/* Starts sampling, unless that waits for -D or for the command's exec. */
MUST_CHECK struct error *recorder_start(struct recorder *recorder);
/* Puts the recording in the place of an earlier one. If that fails, `failure` is set. */
void recorder_commit(struct recorder *recorder);
/*
 * Captures until `wake_fd` is readable, after which it may be called again, or until the capture
 * must end. The end of a command is for the caller to notice.
 */
enum wake recorder_capture(struct recorder *recorder, int wake_fd);
/* After a tick: whether the time or the size calls for the next function. */
bool recorder_should_save(struct recorder *recorder);
/* Between those calls: starts a new segment, or with --overwrite saves the rings as DIR.N. */
void recorder_save(struct recorder *recorder);
/* Nothing is sampled after this. With `awaits_command`, the caller ends that before finishing. */
void recorder_stop(struct recorder *recorder, bool awaits_command);
/* Writes the summary, and returns what went wrong since the commit. `exit_status` may be -1. */
MUST_CHECK struct error *recorder_finish(struct recorder *recorder, int exit_status);
void recorder_deinit(struct recorder *recorder);
