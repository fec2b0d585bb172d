/*
 * Probes, made in tracefs, where an event that children inherit does not break their fork. Each is
 * in a group that is named after the process that made it, so that a later one can clear it away.
 *
 * By itself it takes kprobe:FUNCTION, kretprobe:FUNCTION, and with offsets in the file
 * uprobe:PATH:0xOFFSET[+0xOFFSET...][=NAME] and the same with uretprobe. Functions and lines need
 * a finder, which reads symbols.
 */
#pragma once

#include "common/buf.h"
#include "recorder/events/event.h"
#include "recorder/events/target.h"

struct user_probe {
    const char *binary; /* as it was typed */
    const char *place;  /* FUNCTION or FILE:LINE; NULL if offsets were given */
    bool at_return;
    const struct target *target;
    char *const *command; /* NULL if there is none */
    const struct environment *environment;

    char *path;      /* NULL: `binary` is one */
    u64_vec offsets; /* in the file */
};

/* Sets `path` and `offsets` if there is a `place`; or refuses the probe. */
typedef struct error *(*probe_finder)(struct user_probe *probe);

bool probe_is_named(const char *text);
/*
 * Removes the probes whose makers were killed, and makes those of the list. `find` and `command`
 * may be NULL.
 */
MUST_CHECK struct error *probes_make(struct event_list *list, probe_finder find,
                                     const struct target *target, char *const *command,
                                     const struct environment *environment);
/*
 * Appends the argument of an -e with offsets in place of functions and lines, for a recorder that
 * has no finder. `blank` says whom the probes are for.
 */
MUST_CHECK struct error *probes_spell_out(const char *text, probe_finder find,
                                          struct user_probe blank, struct buf *out);
void probes_remove(string_vec *made);
/* Fails, with the reason, unless this user can make probes of a kind: "uprobe" or "kprobe". */
MUST_CHECK struct error *probes_check(const char *kind);
