/*
 * The names that vendors give their events. Only dotperf has the tables: it links its own
 * vendor_add_file(), vendor_look_up() and vendor_list_names() over the ones here, which know none.
 */
#pragma once

#include "common/error.h"
#include "format/event.h"

/* Sets `definition` to PMU/TERMS, which the list owns, or to NULL. Case does not matter. */
MUST_CHECK struct error *vendor_define(struct event_list *list, const char *name,
                                       const char **definition);

MUST_CHECK struct error *vendor_add_file(struct event_list *list, const char *path);
/* Appends to the list's definitions, if the name is known. */
MUST_CHECK struct error *vendor_look_up(struct event_list *list, const char *name);
void vendor_list_names(const struct event_list *list, string_vec *names);
