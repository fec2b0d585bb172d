/* For JSON that is too large to be built as values first. */
#pragma once

#include "common/buf.h"

/* Appends what json_name() and json_add_text() would. */
void json_text_add_name(struct buf *out, const char *name);
