/* Built twice, so that alpha() and beta() lie at the same offset of two libraries. */
#include "spin.h"

#ifndef NAME
#define NAME alpha
#endif

SPINNER(NAME)
