/*
 * Probes, made in tracefs, where an event that children inherit does not break their fork. Each is
 * in a group that is named after the process that made it, so that a later one can clear it away.
 *
 * By itself it takes kprobe:FUNCTION, kretprobe:FUNCTION, and uprobe:SITES[=NAME] with the sites of
 * probe_sites.h; the same goes for uretprobe and call. Functions, lines and markers need a finder,
 * which reads symbols.
 */
#pragma once

#include "common/buf.h"
#include "recorder/events/event.h"
#include "recorder/events/item.h"
#include "recorder/events/probe_sites.h"
#include "recorder/events/target.h"

enum probe_kind { PROBE_ENTRY, PROBE_RETURN, PROBE_CALL, PROBE_MARKER };

struct user_probe {
    enum probe_kind kind;
    const char *binary; /* as it was typed; NULL for a marker, whose `place` may name one */
    /* FUNCTION, FILE:LINE or PROVIDER:NAME[@BINARY], and any fields; NULL if sites were given */
    const char *place;
    const struct target *target;
    char *const *command; /* NULL if there is none */
    const struct environment *environment;

    probe_site_vec sites;
};

/* Sets `sites` if there is a `place`; or refuses the probe. */
typedef struct error *(*probe_finder)(struct user_probe *probe);

/*
 * Removes the probes whose makers were killed, and makes those of the list. A call becomes its
 * entry, and its return is appended. `find` and `command` may be NULL.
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
/* For a command that does not pair a call's entry with its return. */
MUST_CHECK struct error *probes_refuse_calls(const struct event_list *list);
void probes_remove(string_vec *made);
/* Fails, with the reason, unless this user can make probes of a kind: "uprobe" or "kprobe". */
MUST_CHECK struct error *probes_check(const char *kind);
