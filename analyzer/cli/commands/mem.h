/* The commands of `mem` that read. */
#pragma once

#include "common/error.h"

MUST_CHECK struct error *command_mem_report(int argc, char **argv);
MUST_CHECK struct error *command_mem_contention(int argc, char **argv);
