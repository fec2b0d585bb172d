#include "recorder/waits.h"

#include "common/file.h"
#include "common/proc.h"
#include "common/text.h"
#include "format/compress.h"
#include "format/layout.h"
#include "recorder/attributes.h"
#include "recorder/waiting_thread.h"

#include <fcntl.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

/* What bounds the cost on a host with very many threads. */
#define CPU_BUDGET_NS (NS_PER_SECOND / 2)
#define DUMP_BUDGET_BYTES (8 * MIB)

#define LARGEST_DUMP_BYTES (48 * KIB)
#define USUAL_DUMP_BYTES (16 * KIB)
#define WRITE_BYTES (256 * KIB)

struct listed_thread {
    int32_t pid, tid;
};

struct wait_survey {
    const struct capture *capture;
    bool is_later; /* than the start, so that the target may have grown */
    VEC(struct listed_thread) threads;
    struct sink_file file;
    struct compressor compressor;
    struct buf lines;
    bool is_full; /* --max-size has no more room */
    uint64_t denied, unread;
};

static void wait_survey_deinit(struct wait_survey *survey)
{
    vec_deinit(&survey->threads);
    sink_close(&survey->file);
    compressor_deinit(&survey->compressor);
    buf_deinit(&survey->lines);
}

/* From a file of numbers, which may be absent. */
static void add_listed_ids(const char *path, struct idset *ids)
{
    AUTO(buf_deinit) struct buf text = {0};
    error_free(file_read(path, MAX_METADATA_BYTES, &text));
    char *at = buf_string(&text);
    while (*at) {
        char *start = at;
        long id = strtol(start, &at, 10);
        if (at == start)
            return;
        if (id > 0)
            idset_add(ids, (int32_t)id);
    }
}

static void add_cgroup_threads(const char *folder, struct idset *threads)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    directory_list(AT_FDCWD, folder, &names);
    VEC_EACH (name, &names) {
        AUTO_FREE char *path = must_asprintf("%s/%s", folder, *name);
        if (!strcmp(*name, "cgroup.threads") || !strcmp(*name, "tasks"))
            add_listed_ids(path, threads);
        else
            add_cgroup_threads(path, threads);
    }
}

/* `chosen` is NULL for all of its threads. */
static void list_process(struct wait_survey *survey, int32_t pid, const struct idset *chosen)
{
    AUTO(idset_deinit) struct idset process = {0}, threads = {0};
    idset_add(&process, pid);
    threads_of_processes(&process, &threads);
    VEC_EACH (tid, &threads)
        if (!chosen || idset_has(chosen, *tid))
            vec_push(&survey->threads, (struct listed_thread){pid, *tid});
}

static void list_family(struct wait_survey *survey, int32_t pid)
{
    list_process(survey, pid, NULL);
    for (size_t i = 0; i < survey->threads.count; i++) {
        const struct listed_thread parent = survey->threads.items[i];
        AUTO_FREE char *path = proc_path(parent.pid, "task/%d/children", parent.tid);
        AUTO(idset_deinit) struct idset children = {0};
        add_listed_ids(path, &children);
        VEC_EACH (child, &children)
            list_process(survey, *child, NULL);
    }
}

/* Only threads whose running would be recorded, or else one that runs might pass for hung. */
static void list_threads(struct wait_survey *survey, int32_t workload_pid)
{
    const struct capture *capture = survey->capture;
    const struct record_options *options = capture->options;
    const struct target *target = &options->target;
    AUTO(idset_deinit) struct idset all = {0}, members = {0};
    if (target->kind == TARGET_CPUS)
        idset_add_directory(&all, "/proc", "");
    if (target->cgroup) {
        AUTO_FREE char *folder = must_asprintf("/proc/self/fd/%d", target->cgroup_fd);
        add_cgroup_threads(folder, &members);
    }
    VEC_EACH (pid, &all)
        list_process(survey, *pid, target->cgroup ? &members : NULL);
    bool has_new_threads =
        (options->control.starts_disabled || survey->is_later) && !options->no_inherit;
    VEC_EACH (pid, &target->processes)
        list_process(survey, *pid,
                     capture->plan->is_filtered ||
                             (has_new_threads && idset_has(&target->pids, *pid))
                         ? NULL
                         : &capture->sampled_threads);
    if (target->kind == TARGET_COMMAND && has_new_threads)
        list_family(survey, workload_pid);
    else if (target->kind == TARGET_COMMAND)
        list_process(survey, workload_pid, &capture->sampled_threads);
}

/* All threads get the same share of the budget. */
static size_t dump_bytes_for(const struct wait_survey *survey)
{
    const struct record_options *options = survey->capture->options;
    const struct allowance *allowance = survey->capture->sink->allowance;
    if (options->keep_dumps == KEEP_NONE || !USER_REGISTER_MASK)
        return 0;
    uint64_t budget_bytes =
                 min_u64(DUMP_BUDGET_BYTES, allowance ? allowance->left_bytes / 16 : UINT64_MAX),
             wanted_bytes =
                 min_u64(max_u64(options->stack_dump_bytes, USUAL_DUMP_BYTES), LARGEST_DUMP_BYTES);
    return min_u64(wanted_bytes, budget_bytes / max_u64(survey->threads.count, 1)) & ~(size_t)7;
}

static struct error *flush(struct wait_survey *survey)
{
    if (!survey->lines.size || survey->is_full)
        return NULL;
    bool compresses = survey->compressor.level;
    AUTO(buf_deinit) struct buf packed = {0};
    if (compresses)
        compress_frame(&survey->compressor, survey->lines.data, survey->lines.size, &packed);
    if (!survey->file.sink)
        TRY(sink_open(survey->capture->sink, &survey->file, FILE_WAITS "%s",
                      compresses ? COMPRESSED_SUFFIX : ""));
    const struct buf *bytes = compresses ? &packed : &survey->lines;
    struct error *error = sink_append(&survey->file, bytes->data, bytes->size);
    survey->lines.size = 0;
    survey->is_full = error && error->errnum == OVER_ALLOWANCE;
    if (survey->is_full)
        error_free(error);
    return survey->is_full ? NULL : error;
}

static void tell_lacks(const struct wait_survey *survey)
{
    const struct record_options *options = survey->capture->options;
    if (survey->denied && !options->quiet)
        environment_log(options->environment, "waits-denied",
                        "access to the user stacks of %" PRIu64 " waiting thread%s is denied; %s",
                        survey->denied, survey->denied == 1 ? "" : "s",
                        geteuid() ? "run as root"
                                  : "it needs CAP_SYS_PTRACE, and no security module against it");
    if (survey->unread || survey->is_full)
        environment_log(options->environment, "waits-unread",
                        "some threads that never run will be missing, as there was no %s",
                        survey->is_full ? "room for them; raise --max-size"
                                        : "time to read them all; choose fewer with -p or -G");
}

static struct error *write_waits(const struct capture *capture, const struct record_clock *clock,
                                 int32_t workload_pid, bool is_later)
{
    const struct record_options *options = capture->options;
    if (!(options->off_cpu || options->sched) || (starts_at_exec(options) && !is_later))
        return NULL;
    uint64_t end_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) + CPU_BUDGET_NS;
    AUTO(wait_survey_deinit)
    struct wait_survey survey = {
        .capture = capture, .is_later = is_later, .compressor.level = options->compression_level};
    list_threads(&survey, workload_pid);
    struct wait_request request = {.dump_bytes = dump_bytes_for(&survey),
                                   .skips_idle_kernel_threads =
                                       options->target.kind == TARGET_CPUS};
    survey.unread = survey.threads.count;
    VEC_EACH (thread, &survey.threads) {
        if (survey.is_full || clock_now_ns(CLOCK_THREAD_CPUTIME_ID) > end_ns)
            break;
        survey.unread--;
        request.pid = thread->pid;
        request.tid = thread->tid;
        AUTO(found_wait_deinit) struct found_wait wait = {0};
        if (!waiting_thread_read(&request, &wait))
            continue;
        wait.time_ns = record_clock_now(clock);
        survey.denied += !!(wait.lacks & LACKS_USER_ACCESS);
        found_wait_format(&wait, &survey.lines);
        if (survey.lines.size >= WRITE_BYTES)
            TRY(flush(&survey));
    }
    if (survey.unread)
        unread_waits_format(survey.unread, &survey.lines);
    TRY(flush(&survey));
    if (!is_later)
        tell_lacks(&survey);
    return NULL;
}

struct error *waits_write(const struct capture *capture, const struct record_clock *clock,
                          int32_t workload_pid)
{
    return write_waits(capture, clock, workload_pid, false);
}

struct error *waits_write_again(const struct capture *capture, const struct record_clock *clock,
                                int32_t workload_pid)
{
    return write_waits(capture, clock, workload_pid, true);
}
