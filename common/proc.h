/*
 * Other processes, as /proc shows them. After `unshare -pf` or `nsenter -p`, /proc is still that of
 * another PID namespace, where our numbers mean other processes. Nothing here reads those.
 */
#pragma once

#include "common/error.h"

bool proc_is_ours(void);
/* An error with its fix, unless /proc is ours. `need` is as in "-p needs it". */
MUST_CHECK struct error *proc_require(const char *need);
/* "/proc/ID/...", for the caller to free. If /proc is not ours it is "", which names no file. */
char *proc_path(int32_t id, const char *format, ...) PRINTF_LIKE(2);
/* As file_text(). */
char *proc_text(int32_t id, const char *name);
/* The last number on the line of /proc/ID/status that has a label such as "Tgid", or `fallback`. */
int64_t proc_status_number(int32_t id, const char *label, int64_t fallback);
/* When it was started, on the wall clock and to within a clock tick; or `fallback_ns`. */
uint64_t proc_birth_ns(int32_t pid, uint64_t fallback_ns);

/* Its letter in ps, or 'X' if it is gone. */
char thread_state(int32_t tid);
bool thread_is_alive(int32_t tid);
bool process_is_alive(int32_t pid);
