/* Fields of CSV as RFC 4180 has it. */
#pragma once

#include "common/buf.h"

#define CSV_LINE_END "\r\n"

/*
 * Appends a name as it may stand between double quotes: inert, with every character in `reserved`
 * escaped, and never the start of a formula.
 */
void csv_add_unquoted(struct buf *out, const char *name, const char *reserved);
/* The same, in its quotes. */
void csv_add_name(struct buf *out, const char *name);
