/* Fitting a function's name into a box, as assets/labels.js does in a browser. */
#pragma once

#include "common/buf.h"

/* Appends what is best to show of an inert name in so many columns, which may be nothing. */
void label_add_fitted(struct buf *out, const char *inert, size_t columns);
/* Appends inert text, with an ellipsis in place of its end if it is too wide. */
void label_add_cut(struct buf *out, const char *inert, size_t columns);
