/*
 * The processes, each a function of its number. The first tenth are services, which have threads
 * and were running before. The rest are jobs: a service forks each, and most then exec.
 */
#pragma once

#include "tools/generate/code.h"
#include "tools/generate/writer.h"

enum { MAX_MAPS = 8, SERVICE_THREADS = 4 };

/* A job's records are this far apart, and it has run none of its code until the last. */
enum { STEP_NS = 1000, JOB_START_NS = (2 + MAX_MAPS) * STEP_NS };

struct process {
    int32_t pid, parent_pid;
    uint32_t thread_count; /* their ids follow the process's */
    bool has_own_image;    /* it is not merely a copy of its parent */
    uint32_t map_count;
    struct {
        uint32_t image;
        uint64_t text;
    } maps[MAX_MAPS]; /* the program, the loader, libc, and other libraries */
};

enum { MAP_OF_PROGRAM, MAP_OF_LOADER, MAP_OF_LIBC };

static inline uint64_t service_count(const struct plan *plan)
{
    return (plan->processes + 9) / 10;
}

struct process process_of(const struct plan *plan, uint64_t number);

/* `images` holds each image_of(). */
void write_service(struct writer *writer, const struct image *images,
                   const struct process *process);
void write_job_start(struct writer *writer, const struct image *images,
                     const struct process *process, uint64_t cpu, uint64_t time_ns);
void write_job_exit(struct writer *writer, const struct process *process, uint64_t cpu,
                    uint64_t time_ns);
