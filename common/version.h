#pragma once

#define DOTPERF_VERSION "0.1.0"
