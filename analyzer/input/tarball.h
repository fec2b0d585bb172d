/*
 * Tar and zip files, through libarchive, and single compressed files. A plain tar is only indexed.
 * Anything else is unpacked into the recording's spool. No name in it is ever used as a path.
 */
#pragma once

#include "analyzer/input/recording.h"

/* Fills `store` with the regular files in `file`, which must be made of extents. */
MUST_CHECK struct error *tarball_read(struct recording *recording, const struct blob *file,
                                      struct store *store);
