/*
 * Naming and opening events. Every command that opens any shares this layer, which knows nothing
 * about rings or files.
 */
#pragma once

#include "common/environment.h"
#include "common/options.h"
#include "format/event.h"

/* -e and --filter, for a struct event_list. */
extern const struct option_spec event_option_specs[];

/* Appends the events of one -e argument. */
MUST_CHECK struct error *event_list_parse(struct event_list *list, const char *text);
/* Appends cycles, which becomes cpu-clock when it is opened if there is no such counter. */
void event_list_add_default(struct event_list *list);
/* Gives a filter to the tracepoints of the latest -e. A second filter must hold as well. */
MUST_CHECK struct error *event_list_filter(struct event_list *list, const char *filter);
/* Where there are several kinds of core, repeats each group that needs their PMU for each kind. */
void event_list_split_hybrid(struct event_list *list);
/* Appends the context switches that become times off the CPU. */
void event_list_add_off_cpu(struct event_list *list);

static inline bool event_runs_on(const struct event *event, int32_t cpu)
{
    return !event->cpus.count || idset_has(&event->cpus, cpu);
}

/*
 * Opens `event` for a thread (-1: all) on a CPU, and sets its filter. The first time, it steps
 * down until the kernel agrees, and notes each step in `event`. An error has the errno in it.
 */
MUST_CHECK struct error *event_open(struct event *event, int32_t tid, int32_t cpu, int group_fd,
                                    int *fd);

/* Whether event_open() would work. It changes nothing that `trial` points at. */
bool event_would_open(struct event trial, int32_t tid, int32_t cpu, int group_fd);

/*
 * Takes an event out of the list if event_open() refused it, the first time, with `error`, and
 * others that its glob matched are left. Later events move down, so none of them may be open.
 */
bool event_list_skip(struct event_list *list, size_t index, const struct error *error);
/* Warns of those, if there are any. */
void event_list_tell_skipped(struct event_list *list, const struct environment *environment);

/* A software event that never fires by itself, to carry side records or own a ring. */
struct event event_dummy(const char *name);

/* Whether event_open() failed because this machine has no such event. */
bool event_is_unsupported(const struct error *error);
