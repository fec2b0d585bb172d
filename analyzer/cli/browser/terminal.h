/* The screen, through ncurses. The terminal is put back however the process ends. */
#pragma once

#include "common/error.h"
#include <sys/types.h>

/* A zeroed one is closed. */
struct terminal {
    void *screen;
    pid_t guardian;
    int guardian_fd;
};

enum ink { INK_PLAIN, INK_HOT, INK_WARM, INK_NOTE };

/* Whether standard input and output are a terminal that can be drawn on. */
bool terminal_is_usable(void);
MUST_CHECK struct error *terminal_open(struct terminal *terminal);
void terminal_close(struct terminal *terminal);
/* Writes inert text in exactly `width` columns, or as many as are left of the line. */
void terminal_put(const char *inert, int width, enum ink ink);
/* A descriptor that becomes readable at SIGINT, SIGTERM or SIGHUP, which it blocks; or -1. */
int stop_signals_open(void);
