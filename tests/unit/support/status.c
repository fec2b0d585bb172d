#include "common/base.h"
#include "common/cli/terminal.h"

const int exit_status_failure = 1;
