/* How the commands speak to their user. Nothing in the library may include this. */
#pragma once

#include "common/environment.h"

enum { EXIT_USAGE = 2 };

/* The status with which this program reports its own failure. Each main.c defines it. */
extern const int exit_status_failure;

/* For a command whose failures have another status. Call it before any thread exists. */
void out_of_memory_exits_with(int status);

/* One line on stderr, with control characters made inert. */
void notice(const char *format, ...) PRINTF_LIKE(1);
/* Prints and frees `error`, and returns the exit status that goes with it. */
int error_report(struct error *error);

/*
 * This process's variables, and a thread for each CPU. It logs to stderr, and draws progress there
 * if that is a terminal and the work takes over half a second.
 */
struct environment terminal_environment(void);
