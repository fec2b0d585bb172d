/*
 * --runtimes for JVMs that are running already: jcmd has each write its perf map. jcmd sends a
 * SIGQUIT, which ends most programs, so it is run only on what is seen to be a JVM that handles it.
 */
#pragma once

#include "common/vec.h"
#include "recorder/events/target.h"

#include <pthread.h>

/* A zeroed one has asked none. It must not move. */
struct jvms {
    const struct target *target;
    int32_t command_pid; /* set it if the target is a command */
    VEC(struct jvm {
        int32_t pid;
        uint64_t born_ns;
        int tmp_fd;
        char *map_name;
        bool owns_map; /* it was not there before, and the JVM's own options ask for none */
        bool has_failed;
    })
    known;
    bool is_quiet, is_silent; /* the second: not even warnings */
    bool is_repeating;
    int stop_fd;
    pthread_t thread;
};

/* Asks each JVM of the target, and waits for its map. A later call brings the maps up to date. */
void jvms_ask(struct jvms *jvms, const struct target *target, bool is_quiet);
/* After that: asks again now and then, from a thread, and prints nothing. */
MUST_CHECK struct error *jvms_keep_asking(struct jvms *jvms);
/* Removes the maps that only we asked for. */
void jvms_deinit(struct jvms *jvms);
