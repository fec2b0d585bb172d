/*
 * The places of a probe in user space, and their spelling for a recorder that reads no symbols:
 *
 *     PATH:SITE[+[PATH:]SITE...]      SITE is [^]0xOFFSET[(0xSEMAPHORE)][[FIELD FIELD...]]
 *
 * A FIELD is NAME=SOURCE:TYPE, as tracefs takes it. ^ marks a place where a call may end.
 */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "common/vec.h"

struct probe_site {
    char *path;
    uint64_t file_offset;
    uint64_t semaphore_offset; /* of a counter that the kernel raises while it probes; or 0 */
    char *fields;              /* or NULL. All sites of an event have the same names and types */
    bool is_exit;
};
typedef VEC(struct probe_site) probe_site_vec;

void probe_sites_deinit(probe_site_vec *sites);
void probe_sites_spell(const probe_site_vec *sites, struct buf *out);
/* Appends the sites that `*text` begins with, and moves it to the end or to an '='. */
MUST_CHECK struct error *probe_sites_parse(const char **text, probe_site_vec *sites);
/* Adds a site to the event `name`. `control` is uprobe_events, and `kind` is 'p' or 'r'. */
MUST_CHECK struct error *probe_site_define(const struct probe_site *site, int control, char kind,
                                           const char *name);
