/* The language runtimes that dotperf knows, and how each is told from the files that it maps. */
#pragma once

#include "common/base.h"

enum runtime { RUNTIME_PYTHON, RUNTIME_NODE, RUNTIME_JVM, RUNTIME_DOTNET, RUNTIMES };

/* One bit for each. A process may hold several. */
typedef uint8_t runtime_set;

/* One environment variable has a runtime write a perf map. */
struct runtime_facts {
    const char *name;
    const char *variable, *value;
    bool takes_options; /* the variable is a list, which others may add to */
    /* Any of these, in a process's arguments or variables, asks for the map. */
    const char *requests[3];
};

extern const struct runtime_facts runtime_facts[RUNTIMES];

/* The runtime that this program or library is, or none. */
runtime_set runtimes_of_file(const char *path);
/* Whether its name shows it to be a Python before 3.12, which cannot name its functions. */
bool file_is_old_python(const char *path);

/* How many of a runtime's `requests` are in a text. */
size_t count_requests(enum runtime runtime, const char *text);

static inline bool runtimes_have(runtime_set set, enum runtime runtime)
{
    return set >> runtime & 1;
}

/* Whether the generated code is unwound by frame pointer, whatever tables its log has. */
static inline bool runtimes_use_frame_pointers(runtime_set set)
{
    return set & ~(1 << RUNTIME_PYTHON);
}
