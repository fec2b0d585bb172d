/*
 * Probes, made in tracefs, where an event that children inherit does not break their fork. Each is
 * in a group that is named after the process that made it, so that a later one can clear it away.
 *
 * It takes kprobe:FUNCTION, kretprobe:FUNCTION, and with offsets in the file
 * uprobe:PATH:0xOFFSET[+0xOFFSET...][=NAME] and the same with uretprobe.
 */
#pragma once

#include "common/events/event.h"

bool probe_is_named(const char *text);
/* Makes the event a tracepoint, and adds its name to `made`. */
MUST_CHECK struct error *probe_create(const char *text, struct event *event, string_vec *made);
void probes_remove(string_vec *made);
/* Removes those whose makers were killed. Call it before making any. */
void probes_sweep(void);
/* Fails, with the reason, unless this user can make probes of a kind: "uprobe" or "kprobe". */
MUST_CHECK struct error *probes_check(const char *kind);
