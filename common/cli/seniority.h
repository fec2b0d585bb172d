/* Which release each long option came in, so that a new one never takes an old one's abbreviation.
 */
#pragma once

/* 1 for an option of `command` ("dotperf report") in the first release; UINT_MAX if in none yet. */
unsigned option_release(const char *command, const char *name);
