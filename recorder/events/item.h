/* The items of a list of events, before they are parsed. */
#pragma once

#include "common/base.h"

#define MARKER_PREFIX "sdt_"

/* The length of the item that a list begins with: up to a comma outside braces and terms. */
size_t event_item_length(const char *text);
bool probe_is_named(const char *text);
