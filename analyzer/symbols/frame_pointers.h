/* Judges from a sample of its CFI whether a program was built with frame pointers. */
#pragma once

#include "analyzer/unwind/unwinder.h"

/* True only if it surely was not. */
bool program_lacks_frame_pointers(const struct architecture *architecture, const char *path);
