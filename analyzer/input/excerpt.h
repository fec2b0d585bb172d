/* The key `excerpt` of `features`: what a recording has of a folder, or of a longer recording. */
#pragma once

#include "analyzer/input/recording.h"

/* Gives the recording its window and breaks, and warns of its gaps and damage. */
void excerpt_read(struct recording *recording, const struct buf *features);
/* Puts the window into `features`. Returns whether a reader must know of excerpts to be right. */
bool excerpt_write(const struct recording *recording, json_t *features);
/* "FROM to UNTIL (LENGTH), as ...", for an entry of `gaps`. The caller frees it. */
char *gap_describe(const json_t *gap);
