#include "common/base.h"

const int exit_status_failure = 1;
