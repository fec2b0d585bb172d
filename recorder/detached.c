#include "recorder/detached.h"

#include "common/cli/terminal.h"
#include "common/file.h"
#include "common/map64.h"
#include "format/detached.h"
#include "format/layout.h"
#include "format/record.h"

#define MAX_REREAD_BYTES (16 * MIB)

/* The latest of each, as the CPUs' files come in no order. */
struct process {
    uint64_t exec_ns, map_ns, exit_ns;
    uint32_t name;
};

struct survey {
    struct map64 numbers;
    VEC(struct process) processes;
    struct intern names;
};

static void survey_deinit(struct survey *survey)
{
    map64_deinit(&survey->numbers);
    vec_deinit(&survey->processes);
    intern_deinit(&survey->names);
}

static struct process *process_of(struct survey *survey, int32_t pid)
{
    uint32_t number = map64_number(&survey->numbers, (uint32_t)pid);
    vec_extend(&survey->processes, number + 1);
    return &survey->processes.items[number];
}

static void note(struct survey *survey, const struct side_record *side)
{
    uint64_t time_ns = side->origin.time_ns;
    struct process *process = process_of(survey, side->origin.pid);
    if (side->type == PERF_RECORD_MMAP2) {
        process->map_ns = max_u64(process->map_ns, time_ns);
    } else if (side->type == PERF_RECORD_EXIT) {
        process->exit_ns = max_u64(process->exit_ns, time_ns);
    } else if (side->type == PERF_RECORD_COMM && side->comm.is_exec && time_ns > process->exec_ns) {
        process->exec_ns = time_ns;
        process->name = intern_string(&survey->names, side->comm.name);
    }
}

/* Returns whether the file is whole and tells of no loss. */
static bool read_sideband(struct survey *survey, int dir_fd, const struct cpu_summary *cpu)
{
    const struct record_layout layout = record_layout_of(
        &(struct perf_event_attr){.sample_type = COMMON_SAMPLE_TYPE, .sample_id_all = 1}, false);
    AUTO_FREE char *name = must_asprintf(CPU_FILE, cpu->cpu, FILE_SIDEBAND),
                   *bytes = must_malloc(cpu->sideband_bytes + 1);
    struct stat status;
    AUTO_CLOSE int fd = file_open_regular(dir_fd, name, &status);
    if (cpu->lost_sideband ||
        read_fully_at(fd, bytes, cpu->sideband_bytes, 0) != (int64_t)cpu->sideband_bytes)
        return false;
    struct cursor rest = cursor_over(bytes, cpu->sideband_bytes, false);
    for (struct record record; cursor_record(&rest, &record);) {
        struct side_record side;
        bool is_malformed;
        if (record.type == PERF_RECORD_LOST)
            return false;
        if (side_record_decode(&layout, record, false, &side, &is_malformed))
            note(survey, &side);
    }
    return true;
}

void say_detached(const struct capture *capture, const struct summary *summary)
{
    uint64_t size_bytes = 0;
    VEC_EACH (cpu, &summary->cpus)
        size_bytes += cpu->sideband_bytes;
    if (capture->options->target.kind == TARGET_CPUS || capture->plan->is_filtered ||
        capture->sink->dir_fd < 0 || summary->reached_max_size || size_bytes > MAX_REREAD_BYTES)
        return;
    AUTO(survey_deinit) struct survey survey = {0};
    VEC_EACH (cpu, &summary->cpus)
        if (!read_sideband(&survey, capture->sink->dir_fd, cpu))
            return;
    AUTO(intern_deinit) struct intern programs = {0};
    size_t count = 0;
    VEC_EACH (process, &survey.processes) {
        if (process->map_ns >= process->exec_ns || process->exit_ns < process->exec_ns)
            continue;
        intern_string(&programs, intern_text(&survey.names, process->name));
        count++;
    }
    if (!count)
        return;
    AUTO(buf_deinit) struct buf message = {0};
    detached_describe(count, &programs, &message);
    notice("warning: %s", buf_string(&message));
}
