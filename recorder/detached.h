/* Tells at the end of a capture of the processes that the kernel stopped recording. */
#pragma once

#include "recorder/capture.h"

/*
 * It reads the sideband back, so it says nothing of a stream, or where that would take long or
 * some was lost. A report always does.
 */
void say_detached(const struct capture *capture, const struct summary *summary);
