/*
 * Where a path that we are to create, replace or write leads. We may be root in /tmp, where anyone
 * can plant a link, a file or a folder under the name that we are about to use. So the path is
 * walked here, whatever the fs.protected_* settings say, and all later work goes through a
 * descriptor of the folder that was reached.
 *
 * A stranger is any user but us, root, and whoever ran sudo. Something is planted if a stranger
 * owns it, and it is in a shared folder of someone else or in a planted folder.
 */
#pragma once

#include "common/environment.h"

#include <sys/stat.h>

/* A zeroed one is empty. */
struct place {
    uid_t sudo_user;
    char *path;       /* with the links replaced, for messages */
    const char *name; /* the end of `path` */
    int dir_fd;
    struct stat status; /* zero if nothing is there yet */
    bool is_descriptor; /* as /proc/self/fd/1 is, where it stands for something that has no name */
    bool wants_folder;  /* the path ended in a slash */
};

/* Follows no planted link, and ends at nothing planted. Call place_deinit() even if it fails. */
MUST_CHECK struct error *place_find(struct place *place, const char *path,
                                    const struct environment *environment);
/* Refuses what is beside the place, with this `status` and `path`, if it is planted. */
MUST_CHECK struct error *place_check(const struct place *place, const struct stat *status,
                                     const char *path);
/* Opens what was found for writing, or else creates it. */
MUST_CHECK struct error *place_open(const struct place *place, int flags, int *fd);
/* Creates a private file beside the place, under a new `name` that the caller frees. */
MUST_CHECK struct error *place_create_beside(const struct place *place, char **name, int *fd);
void place_deinit(struct place *place);

/* Whoever ran sudo, or else root. */
uid_t sudo_user(const struct environment *environment);
/* Whether the user is neither we, nor root, nor `trusted`. */
bool user_is_stranger(uid_t uid, uid_t trusted);
