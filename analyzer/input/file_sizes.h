/* The check that every opening makes: that files have the sizes that are listed for them. */
#pragma once

#include "analyzer/input/recording.h"

/* Further ones are only counted. */
enum { MAX_NAMED_FILES = 8 };

/* Reads the manifest, if there is one, and notes and withholds the files that differ from it in
 * size. */
void manifest_check_sizes(struct recording *recording);
/* Notes and withholds the files that are shorter than the summary says. */
void summary_check_sizes(struct recording *recording);
