/* Stepping down to what the kernel allows. Each opening gives a descriptor, or -1 and errno. */
#pragma once

#include "recorder/events/event.h"

int event_open_once(struct event *event, int32_t tid, int32_t cpu, int group_fd);
/* Gives up one thing after another until it opens, and notes them in `event`. */
int event_open_first_time(struct event *event, int32_t tid, int32_t cpu, int group_fd);
/* It takes over `name`. */
void event_rename(struct event *event, char *name);
