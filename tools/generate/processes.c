#include "tools/generate/processes.h"

#include "common/map64.h"

#include <sys/mman.h>

enum { FIRST_PID = 1000, PAGE_BYTES = 4096 };

static uint64_t scramble(uint64_t number, uint64_t purpose)
{
    return hash_u64(hash_u64(number << 8 | purpose) + 1);
}

/* Addresses differ from process to process, as the kernel randomizes them. */
static void lay_out(struct process *process, uint64_t number)
{
    uint32_t program = (uint32_t)min_u64(scramble(number, 1) % PROGRAMS,
                                         scramble(number, 2) % (PROGRAMS + PROGRAMS / 2));
    process->map_count = 4 + program % (MAX_MAPS - 3);
    process->maps[MAP_OF_PROGRAM].image = program;
    process->maps[MAP_OF_PROGRAM].text =
        UINT64_C(0x550000000000) + (scramble(number, 3) >> 36) * PAGE_BYTES;
    uint64_t top = UINT64_C(0x7f0000000000) + (scramble(number, 4) >> 37) * PAGE_BYTES;
    for (uint32_t i = MAP_OF_LOADER; i < process->map_count; i++) {
        process->maps[i].image = i <= MAP_OF_LIBC
                                     ? IMAGE_LOADER + i - MAP_OF_LOADER
                                     : IMAGE_LIBC + 1 + (program + i) % (LIBRARIES - 2);
        process->maps[i].text = top - i * MIB;
    }
}

struct process process_of(const struct plan *plan, uint64_t number)
{
    uint64_t services = service_count(plan), parent = scramble(number, 5) % services;
    struct process process = {.pid = (int32_t)(FIRST_PID + number * SERVICE_THREADS),
                              .parent_pid = 1,
                              .thread_count = SERVICE_THREADS,
                              .has_own_image = true};
    if (number >= services)
        process = (struct process){
            .pid = (int32_t)(FIRST_PID + services * SERVICE_THREADS + number - services),
            .parent_pid = (int32_t)(FIRST_PID + parent * SERVICE_THREADS),
            .thread_count = 1,
            .has_own_image = scramble(number, 6) % 8 != 0};
    lay_out(&process, process.has_own_image ? number : parent);
    return process;
}

/* Where a process's records go, and the time of the next. */
struct pen {
    const struct plan *plan;
    struct buf *out;
    struct origin origin;
    uint64_t step_ns;
};

static struct pen sideband_pen(struct writer *writer, int32_t pid, uint64_t cpu, uint64_t time_ns)
{
    uint64_t stream = cpu % writer->plan->streams;
    return (struct pen){writer->plan,
                        &writer->rings[stream].sideband,
                        {time_ns, pid, pid, (int32_t)stream},
                        STEP_NS};
}

static void put(struct pen *pen, struct side_record side)
{
    side.origin = pen->origin;
    side_record_encode(pen->out, sample_type_of(pen->plan), id_of_stream(pen->origin.cpu), &side);
    pen->origin.time_ns += pen->step_ns;
}

static void put_maps(struct pen *pen, const struct image *images, const struct process *process)
{
    for (uint32_t i = 0; i < process->map_count; i++) {
        const struct image *image = &images[process->maps[i].image];
        put(pen, (struct side_record){.type = PERF_RECORD_MMAP2,
                                      .cpu_mode = PERF_RECORD_MISC_USER,
                                      .map = {.pid = process->pid,
                                              .tid = process->pid,
                                              .start = process->maps[i].text,
                                              .length = TEXT_BYTES,
                                              .file_offset = TEXT_OFFSET,
                                              .build_id = image->build_id,
                                              .protection = PROT_READ | PROT_EXEC,
                                              .flags = MAP_PRIVATE,
                                              .path = image->path.text}});
    }
}

static void put_name(struct pen *pen, const struct image *images, const struct process *process,
                     int32_t tid, bool is_exec)
{
    const char *name = images[process->maps[MAP_OF_PROGRAM].image].name.text;
    put(pen,
        (struct side_record){.type = PERF_RECORD_COMM, .comm = {process->pid, tid, name, is_exec}});
}

static void put_task(struct pen *pen, uint32_t type, const struct process *process, int32_t tid)
{
    int32_t parent = tid == process->pid ? process->parent_pid : process->pid;
    bool is_synthesized = pen->plan->is_perf_data && !pen->step_ns;
    put(pen, (struct side_record){.type = type,
                                  .task = {process->pid, parent, tid, parent, is_synthesized}});
}

void write_service(struct writer *writer, const struct image *images, const struct process *process)
{
    /* perf gives what it reads from /proc no time. */
    struct pen pen = {writer->plan,
                      &writer->snapshot,
                      {writer->plan->is_perf_data ? 0 : START_NS, process->pid, process->pid, 0},
                      0};
    for (int32_t i = 0; i < SERVICE_THREADS; i++) {
        put_task(&pen, PERF_RECORD_FORK, process, process->pid + i);
        put_name(&pen, images, process, process->pid + i, false);
    }
    put_maps(&pen, images, process);
}

void write_job_start(struct writer *writer, const struct image *images,
                     const struct process *process, uint64_t cpu, uint64_t time_ns)
{
    struct pen pen = sideband_pen(writer, process->parent_pid, cpu, time_ns);
    put_task(&pen, PERF_RECORD_FORK, process, process->pid);
    if (!process->has_own_image)
        return;
    pen.origin.pid = pen.origin.tid = process->pid;
    put_name(&pen, images, process, process->pid, true);
    put_maps(&pen, images, process);
}

void write_job_exit(struct writer *writer, const struct process *process, uint64_t cpu,
                    uint64_t time_ns)
{
    struct pen pen = sideband_pen(writer, process->pid, cpu, time_ns);
    put_task(&pen, PERF_RECORD_EXIT, process, process->pid);
}
