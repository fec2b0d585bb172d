/* The keeper as a child process, which can be killed if a file system hangs. */
#pragma once

#include "recorder/keeper/keeper.h"

/* It forks, so no thread may exist when it starts. */
extern const struct keeper_runner keeper_as_process;
