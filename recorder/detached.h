/* Warning of the processes from which the kernel took their events; see format/detached.h. */
#pragma once

#include "common/intern.h"
#include "common/map64.h"
#include "format/detached.h"
#include "recorder/capture.h"
#include "recorder/sideband.h"

/* The latest of each, as the CPUs' records come in no order. */
struct surveyed_process {
    uint64_t exec_ns, map_ns, exit_ns;
    uint32_t name;
};

/* What sideband says of execs. A zeroed one is empty. */
struct exec_survey {
    struct map64 numbers;
    VEC(struct surveyed_process) processes;
    struct intern names;
};

struct sideband_reader exec_survey_reader(struct exec_survey *survey);
/* Returns whether there was anything to warn of. No record may have been lost. */
bool exec_survey_tell(const struct exec_survey *survey, enum detached_loss loss,
                      const struct environment *environment);
void exec_survey_deinit(struct exec_survey *survey);

/*
 * At the end of a capture. It reads the sideband back, so it says nothing of a stream, or where
 * that would take long or some was lost. A report always does.
 */
void detached_tell(const struct capture *capture, const struct summary *summary);
