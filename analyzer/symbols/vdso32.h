/* The running kernel's vdso for 32-bit x86 programs, which a 64-bit process does not have. */
#pragma once

#include "common/buf.h"

/* Fills an empty `image`. False if the kernel has none, or will not show it. */
bool vdso32_read(struct buf *image);
