/* The arguments and results that a probe on a function is asked to record. */
#pragma once

#include "analyzer/probes/operand.h"
#include "recorder/events/probe.h"

/* Adds them to the probe's sites, whose addresses are `svmas`. */
MUST_CHECK struct error *function_fields_add(struct user_probe *probe, const struct binary *binary,
                                             const char *function, const u64_vec *svmas,
                                             const field_request_vec *requests);
