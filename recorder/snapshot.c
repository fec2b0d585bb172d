#include "recorder/snapshot.h"

#include "common/file.h"
#include "common/text.h"
#include "format/layout.h"
#include "format/synthesize.h"

#include "common/parallel.h"
#include "common/proc.h"
#include "recorder/cgroups.h"
#include "recorder/mapped_file.h"
#include "recorder/sources.h"

#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define MAX_PROC_FILE_BYTES (256 * MIB)
#define LATER_PASSES_CPU_NS (20 * NS_PER_MS)

enum { PROCESSES_PER_JOB = 64, MAX_SNAPSHOT_THREADS = 32, MAX_PASSES = 64 };

struct survey {
    struct idset processes;
    bool with_data_maps;
    bool is_held_workload;  /* a fork of this process, which is sampled only from its execve() on */
    atomic_bool has_missed; /* the maps of a process */
    pthread_mutex_t lock;   /* over the three below */
    struct identifier *identifier;
    struct sink_file file;
    struct buf *copy;
};

/* One job's part of it. */
struct snapshot {
    struct survey *survey;
    struct buf records, text;
    uint64_t time_ns; /* just before the current process was read */
};

static char *read_proc(struct snapshot *snapshot, int32_t pid, int32_t tid, const char *name)
{
    AUTO_FREE char *path = proc_path(pid, "task/%d/%s", tid, name);
    snapshot->text.size = 0;
    if (failed(file_read(path, MAX_PROC_FILE_BYTES, &snapshot->text)) || !snapshot->text.size)
        return NULL;
    return buf_string(&snapshot->text);
}

static void add_record(struct snapshot *snapshot, int32_t pid, int32_t tid, struct side_record side)
{
    side.origin = (struct origin){snapshot->time_ns, pid, tid, -1};
    side_record_encode(&snapshot->records, COMMON_SAMPLE_TYPE, 0, &side);
}

static void add_thread(struct snapshot *snapshot, int32_t pid, int32_t tid)
{
    /* "TID (NAME) STATE PARENT ...", where the name may hold anything. */
    char *stat = read_proc(snapshot, pid, tid, "stat");
    char *name = stat ? strchr(stat, '(') : NULL, *name_end = name ? strrchr(name, ')') : NULL;
    if (!name_end || strlen(name_end) < strlen(") S 1"))
        return;
    int32_t parent = tid == pid ? (int32_t)strtol(name_end + strlen(") S "), NULL, 10) : pid;
    *name_end = '\0';
    add_record(
        snapshot, pid, tid,
        (struct side_record){.type = PERF_RECORD_FORK, .task = {pid, parent, tid, parent, false}});
    add_record(snapshot, pid, tid,
               (struct side_record){.type = PERF_RECORD_COMM, .comm = {pid, tid, name + 1, false}});
}

static bool take_hex_before(const char **text, char separator, uint64_t *value)
{
    return text_take_hex(text, value) && *(*text)++ == separator;
}

/* /proc writes a newline in a path as \012, and escapes nothing else. */
static void restore_newlines(char *path)
{
    while ((path = strstr(path, "\\012"))) {
        *path++ = '\n';
        memmove(path, path + 3, strlen(path + 3) + 1);
    }
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE PATH" */
static bool parse_map(const char *line, struct map_record *map)
{
    uint64_t end, major, minor;
    if (!take_hex_before(&line, '-', &map->start) || !take_hex_before(&line, ' ', &end) ||
        strlen(line) < 5)
        return false;
    map->protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
                      (line[2] == 'x' ? PROT_EXEC : 0);
    map->flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
    line += 5;
    if (!take_hex_before(&line, ' ', &map->file_offset) || !take_hex_before(&line, ':', &major) ||
        !take_hex_before(&line, ' ', &minor))
        return false;
    char *path;
    map->inode = strtoull(line, &path, 10);
    map->length = end - map->start;
    map->major = (uint32_t)major;
    map->minor = (uint32_t)minor;
    path += strspn(path, " ");
    restore_newlines(path);
    map->path = *path ? path : "//anon";
    return true;
}

/*
 * Some programs copy their text onto huge pages, and /proc then shows only anonymous memory. It is
 * the program's text if it lies where the program's headers put that.
 */
static void recognize_moved_text(struct map_record *map, const struct map_record *program_start)
{
    struct stat status;
    AUTO_CLOSE int fd = open_mapped_file(program_start, &status);
    uint64_t file_offset;
    if (fd < 0 || !elf_code_offset_at(fd, map->start - program_start->start, &file_offset))
        return;
    struct map_record text = *program_start;
    text.start = map->start;
    text.length = map->length;
    text.protection = map->protection;
    text.file_offset = file_offset;
    *map = text;
}

/* Of the many files that we have mapped, only these two are on the stack of that call. */
static bool leads_to_exec(const struct map_record *map)
{
    return (uintptr_t)execve - map->start < map->length ||
           (uintptr_t)snapshot_write - map->start < map->length;
}

static bool add_maps(struct snapshot *snapshot, int32_t pid, int32_t tid)
{
    char *rest = read_proc(snapshot, pid, tid, "maps");
    if (!rest)
        return false;
    AUTO_FREE char *link = proc_path(pid, "task/%d/exe", tid);
    char program[PATH_MAX] = "";
    bool knows_program = readlink(link, program, sizeof(program) - 1) > 0;
    VEC(struct map_record) maps = {0};
    struct map_record program_start = {0};
    while (rest) {
        struct map_record map = {.pid = pid, .tid = tid};
        if (!parse_map(strsep(&rest, "\n"), &map) ||
            (snapshot->survey->is_held_workload && !leads_to_exec(&map)))
            continue;
        if (knows_program && !program_start.path && !map.file_offset && !strcmp(map.path, program))
            program_start = map;
        if (program_start.path && (map.protection & PROT_EXEC) && !map_path_is_file(map.path) &&
            map.start - program_start.start < 4 * GIB)
            recognize_moved_text(&map, &program_start);
        if (snapshot->survey->with_data_maps || (map.protection & PROT_EXEC))
            vec_push(&maps, map);
    }
    /* The program's own maps go first, as after an exec: that is how a reader knows them. */
    for (int pass = 0; pass < 2; pass++) {
        VEC_EACH (map, &maps) {
            if ((strcmp(map->path, program) != 0) != pass)
                continue;
            pthread_mutex_lock(&snapshot->survey->lock);
            if (map_path_is_file(map->path))
                map->build_id = identify_existing_map(snapshot->survey->identifier, map);
            pthread_mutex_unlock(&snapshot->survey->lock);
            add_record(snapshot, pid, tid,
                       (struct side_record){.type = PERF_RECORD_MMAP2,
                                            .cpu_mode = PERF_RECORD_MISC_USER,
                                            .map = *map});
        }
    }
    vec_deinit(&maps);
    return true;
}

static void add_process(struct snapshot *snapshot, int32_t pid)
{
    snapshot->time_ns = record_clock_now(snapshot->survey->identifier->clock);
    AUTO_FREE char *path = proc_path(pid, "task");
    AUTO(idset_deinit) struct idset threads = {0};
    idset_add_directory(&threads, path, "");
    VEC_EACH (tid, &threads)
        add_thread(snapshot, pid, *tid);
    /* A leader that has exited shows no maps, and any other thread shows them all. */
    VEC_EACH (tid, &threads)
        if (add_maps(snapshot, pid, *tid))
            return;
    snapshot->survey->has_missed = true;
}

static struct error *add_processes(void *argument, size_t index, size_t worker)
{
    (void)worker;
    struct survey *survey = argument;
    struct snapshot snapshot = {.survey = survey};
    for (size_t i = index * PROCESSES_PER_JOB;
         i < min_u64(survey->processes.count, (index + 1) * PROCESSES_PER_JOB); i++)
        add_process(&snapshot, survey->processes.items[i]);
    pthread_mutex_lock(&survey->lock);
    struct error *error = sink_append(&survey->file, snapshot.records.data, snapshot.records.size);
    if (survey->copy)
        buf_add(survey->copy, snapshot.records.data, snapshot.records.size);
    pthread_mutex_unlock(&survey->lock);
    buf_deinit(&snapshot.records);
    buf_deinit(&snapshot.text);
    return error;
}

static void survey_deinit(struct survey *survey)
{
    idset_deinit(&survey->processes);
    sink_close(&survey->file);
}

static struct error *read_processes(struct survey *survey)
{
    return parallel_run(min_u64(parallel_default_threads(), MAX_SNAPSHOT_THREADS),
                        (survey->processes.count + PROCESSES_PER_JOB - 1) / PROCESSES_PER_JOB,
                        add_processes, survey);
}

static struct error *finish(struct survey *survey, const struct record_options *options,
                            uint64_t *size_bytes)
{
    if (options->all_cgroups) {
        AUTO(buf_deinit) struct buf cgroups = {0};
        cgroups_describe(record_clock_now(survey->identifier->clock), &cgroups);
        TRY(sink_append(&survey->file, cgroups.data, cgroups.size));
    }
    *size_bytes = survey->file.size_bytes;
    return identifier_flush(survey->identifier);
}

struct error *snapshot_write(const struct record_options *options, int32_t workload_pid,
                             struct identifier *identifier, uint64_t *size_bytes, struct buf *copy)
{
    const struct target *target = &options->target;
    AUTO(survey_deinit)
    struct survey survey = {.with_data_maps = records_data_maps(options),
                            .is_held_workload =
                                target->kind == TARGET_COMMAND && workload_pid != EVERY_PROCESS,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .identifier = identifier,
                            .copy = copy};
    if (target->kind == TARGET_CPUS || workload_pid == EVERY_PROCESS)
        idset_add_directory(&survey.processes, "/proc", "");
    else if (target->kind == TARGET_COMMAND)
        idset_add(&survey.processes, workload_pid);
    VEC_EACH (pid, &target->processes)
        idset_add(&survey.processes, *pid);
    TRY(sink_open(identifier->file.sink, &survey.file, FILE_TASKS));
    TRY(read_processes(&survey));
    return finish(&survey, options, size_bytes);
}

/*
 * A child has its maps from its parent, which may end or exec before it is read. So those that were
 * born during a pass are read in another, until a pass misses nobody.
 */
struct error *snapshot_write_again(const struct record_options *options, const struct idset *chosen,
                                   struct idset *listed, const struct buf *more,
                                   struct identifier *identifier, uint64_t *size_bytes,
                                   struct buf *copy)
{
    AUTO(survey_deinit)
    struct survey survey = {.with_data_maps = records_data_maps(options),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .identifier = identifier,
                            .copy = copy};
    TRY(sink_open(identifier->file.sink, &survey.file, FILE_TASKS));
    VEC_EACH (pid, chosen)
        if (idset_has(listed, *pid))
            idset_add(&survey.processes, *pid);
    uint64_t until_ns = UINT64_MAX;
    for (int pass = 0; pass < MAX_PASSES && clock_now_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns;
         pass++) {
        AUTO(idset_deinit) struct idset now = {0};
        idset_add_directory(&now, "/proc", "");
        VEC_EACH (pid, &now) {
            if (!idset_has(listed, *pid))
                idset_add(&survey.processes, *pid);
            idset_add(listed, *pid);
        }
        survey.has_missed = false;
        TRY(read_processes(&survey));
        survey.processes.count = 0;
        if (pass && !survey.has_missed)
            break;
        if (!pass)
            until_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) + LATER_PASSES_CPU_NS;
    }
    TRY(sink_append(&survey.file, more->data, more->size));
    return finish(&survey, options, size_bytes);
}
