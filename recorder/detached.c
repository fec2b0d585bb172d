#include "recorder/detached.h"

#include "common/file.h"
#include "format/layout.h"

#define MAX_REREAD_BYTES (16 * MIB)

void exec_survey_deinit(struct exec_survey *survey)
{
    map64_deinit(&survey->numbers);
    vec_deinit(&survey->processes);
    intern_deinit(&survey->names);
}

static struct surveyed_process *process_of(struct exec_survey *survey, int32_t pid)
{
    uint32_t number = map64_number(&survey->numbers, (uint32_t)pid);
    vec_extend(&survey->processes, number + 1);
    return &survey->processes.items[number];
}

static bool note(void *context, const struct side_record *side, uint64_t offset, size_t size)
{
    (void)offset, (void)size;
    struct exec_survey *survey = context;
    uint64_t time_ns = side->origin.time_ns;
    struct surveyed_process *process = process_of(survey, side->origin.pid);
    if (side->type == PERF_RECORD_MMAP2) {
        process->map_ns = max_u64(process->map_ns, time_ns);
    } else if (side->type == PERF_RECORD_EXIT) {
        process->exit_ns = max_u64(process->exit_ns, time_ns);
    } else if (side->type == PERF_RECORD_COMM && side->comm.is_exec && time_ns > process->exec_ns) {
        process->exec_ns = time_ns;
        process->name = intern_string(&survey->names, side->comm.name);
    }
    return true;
}

struct sideband_reader exec_survey_reader(struct exec_survey *survey)
{
    return (struct sideband_reader){.visit = note, .context = survey};
}

bool exec_survey_tell(const struct exec_survey *survey, enum detached_loss loss,
                      const struct environment *environment)
{
    AUTO(intern_deinit) struct intern programs = {0};
    size_t count = 0;
    VEC_EACH (process, &survey->processes) {
        if (process->map_ns >= process->exec_ns || process->exit_ns < process->exec_ns)
            continue;
        intern_string(&programs, intern_text(&survey->names, process->name));
        count++;
    }
    if (!count)
        return false;
    AUTO(buf_deinit) struct buf message = {0};
    detached_describe_loss(loss, count, &programs, &message);
    environment_log(environment, "tasks-detached", "%s", buf_string(&message));
    return true;
}

void detached_tell(const struct capture *capture, const struct summary *summary)
{
    uint64_t size_bytes = 0;
    VEC_EACH (cpu, &summary->cpus)
        size_bytes += cpu->sideband_bytes;
    if (capture->options->target.kind == TARGET_CPUS || capture->plan->is_filtered ||
        capture->sink->dir_fd < 0 || summary->reached_max_size || size_bytes > MAX_REREAD_BYTES)
        return;
    AUTO(exec_survey_deinit) struct exec_survey survey = {0};
    struct sideband_reader reader = exec_survey_reader(&survey);
    VEC_EACH (cpu, &summary->cpus) {
        AUTO_FREE char *name = must_asprintf(CPU_FILE, cpu->cpu, FILE_SIDEBAND);
        struct stat status;
        AUTO_CLOSE int fd = file_open_regular(capture->sink->dir_fd, name, &status);
        uint64_t offset = 0;
        sideband_read_fd(&reader, fd, &offset, cpu->sideband_bytes);
        if (cpu->lost_sideband || reader.has_seen_loss || offset != cpu->sideband_bytes)
            return;
    }
    exec_survey_tell(&survey, DETACHED_SAMPLES, capture->options->environment);
}
