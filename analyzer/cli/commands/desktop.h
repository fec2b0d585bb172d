/* Showing a page to the person who typed the command. */
#pragma once

#include "common/error.h"

/* Whether this is root on another user's behalf. */
bool is_under_sudo(void);
/* Whether a window would open in front of a person, and as that person. */
bool desktop_is_watched(void);
/* Under sudo, makes a file of ours the invoking user's, so that a browser of theirs can read it. */
void desktop_give_to_user(const char *path);
/* Starts the user's browser with `variables`, and does not wait for it. */
MUST_CHECK struct error *desktop_open(const char *path, char *const *variables);
