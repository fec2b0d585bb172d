#include "tools/generate/writer.h"

#include "common/file.h"
#include "format/perf_data.h"
#include "tools/generate/code.h"
#include "tools/generate/perf_header.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* These empty `bytes`. No file stays open, as there are thousands. */

static struct error *append(const struct writer *writer, const char *name, struct buf *bytes)
{
    AUTO_CLOSE int fd = openat(writer->folder_fd, name, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0)
        fd = file_create_with_parents(writer->folder_fd, name);
    if (fd < 0 || !write_fully(fd, bytes->data, bytes->size))
        return error_errno("cannot write %s/%s", writer->folder, name);
    bytes->size = 0;
    return NULL;
}

static struct error *append_to_perf_data(struct writer *writer, struct buf *bytes)
{
    if (bytes->size && !write_fully(writer->perf_fd, bytes->data, bytes->size))
        return error_errno("cannot write %s", writer->plan->output);
    writer->perf_data_bytes += bytes->size;
    bytes->size = 0;
    return NULL;
}

static struct error *append_records(struct writer *writer, const char *name, struct buf *bytes,
                                    uint64_t *total_bytes)
{
    *total_bytes += bytes->size;
    if (writer->plan->is_perf_data)
        return append_to_perf_data(writer, bytes);
    if (!writer->plan->is_compressed)
        return append(writer, name, bytes);
    AUTO(buf_deinit) struct buf frames = {0};
    for (size_t at = 0, size; at < bytes->size; at += size) {
        size = whole_records_bytes(bytes->data + at, bytes->size - at, false,
                                   frame_bytes_for(writer->plan->streams));
        compress_frame(&writer->compressor, bytes->data + at, size, &frames);
    }
    if (!bytes->size)
        compress_frame(&writer->compressor, "", 0, &frames);
    bytes->size = 0;
    AUTO_FREE char *stored_name = must_asprintf("%s" COMPRESSED_SUFFIX, name);
    return append(writer, stored_name, &frames);
}

static struct error *write_symbols(const struct writer *writer)
{
    bool is_symfs = writer->plan->is_perf_data;
    AUTO(buf_deinit) struct buf bytes = {0};
    for (uint32_t i = 0; i < IMAGE_KERNEL; i++) {
        const struct image image = image_of(i);
        AUTO_FREE char *kept = must_asprintf("objects/%s/elf", build_id_hex(&image.build_id).text);
        image_format_elf(&image, &bytes);
        TRY(append(writer, is_symfs ? image.path.text + 1 : kept, &bytes));
    }
    kernel_format_symbols(&bytes);
    return append(writer, is_symfs ? "kallsyms" : FILE_KALLSYMS, &bytes);
}

static struct error *write_description(const struct writer *writer)
{
    AUTO(buf_deinit) struct buf bytes = {0};
    features_format(&writer->features, &bytes);
    TRY(append(writer, FILE_FEATURES, &bytes));
    char name[] = "cpu-clock";
    struct event event = {.name = name, .attr = writer->attr};
    evlist_format(&(struct event_list){.items = &event, .count = 1}, &bytes);
    TRY(append(writer, FILE_EVLIST, &bytes));
    buf_add(&bytes, writer->features.producer, strlen(writer->features.producer) + 1);
    return append(writer, FILE_CMDLINE, &bytes);
}

static struct error *begin_perf_data(struct writer *writer)
{
    const struct plan *plan = writer->plan;
    AUTO(buf_deinit) struct buf head = {0}, tail = {0};
    describe_perf_data(&writer->features, writer->attr, writer->plan->streams,
                       writer->perf_data_bytes, &head, &tail);
    TRY(append_to_perf_data(writer, &head));
    writer->perf_data_bytes = 0;
    const struct side_record kernel = {.type = PERF_RECORD_MMAP,
                                       .cpu_mode = PERF_RECORD_MISC_KERNEL,
                                       .map = {.pid = -1,
                                               .start = KERNEL_TEXT,
                                               .length = TEXT_OFFSET + TEXT_BYTES,
                                               .file_offset = KERNEL_TEXT,
                                               .protection = PROT_EXEC,
                                               .path = KERNEL_MAP_NAME "_text"}};
    side_record_encode(&writer->snapshot, sample_type_of(plan), id_of_stream(0), &kernel);
    return NULL;
}

struct error *writer_open(struct writer *writer, const struct plan *plan, uint64_t period_ns)
{
    *writer = (struct writer){
        .plan = plan,
        .attr = {.type = PERF_TYPE_SOFTWARE,
                 .size = sizeof(struct perf_event_attr),
                 .config = PERF_COUNT_SW_CPU_CLOCK,
                 .sample_period = period_ns,
                 .sample_type = sample_type_of(plan),
                 .sample_id_all = 1},
        .rings = must_calloc(plan->streams, sizeof(struct rings)),
        .summary = {.lost_is_exact = true,
                    .start_ns = START_NS,
                    .end_ns = START_NS + plan->duration_ns,
                    .exit_status = -1},
        .compressor.level = 1,
        .folder = must_asprintf("%s%s", plan->output, plan->is_perf_data ? ".symfs" : ""),
        .folder_fd = -1,
        .perf_fd = -1};
    host_describe(plan, &writer->features);
    if (plan->is_perf_data) {
        writer->perf_fd = open(plan->output, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (writer->perf_fd < 0)
            return error_errno("cannot create %s", plan->output);
    }
    if (mkdir(writer->folder, 0700) == 0)
        writer->folder_fd = open(writer->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (writer->folder_fd < 0)
        return error_errno("cannot create %s", writer->folder);
    TRY(write_symbols(writer));
    return plan->is_perf_data ? begin_perf_data(writer) : write_description(writer);
}

static struct error *drain_ring(struct writer *writer, int cpu, const char *file, struct buf *bytes,
                                uint64_t *total_bytes, bool is_last)
{
    if (!bytes->size && (*total_bytes || !is_last))
        return NULL;
    AUTO_FREE char *name = must_asprintf(CPU_FILE, cpu, file);
    return append_records(writer, name, bytes, total_bytes);
}

/* The last drain also creates the files that got no record. */
static struct error *drain(struct writer *writer, uint64_t time_ns, bool is_last)
{
    if (writer->snapshot.size)
        TRY(append_records(writer, FILE_TASKS, &writer->snapshot, &writer->summary.tasks_bytes));
    for (int cpu = 0; (uint64_t)cpu < writer->plan->streams; cpu++) {
        struct rings *rings = &writer->rings[cpu];
        struct cpu_summary *sizes = &rings->summary;
        TRY(drain_ring(writer, cpu, FILE_SIDEBAND, &rings->sideband, &sizes->sideband_bytes,
                       is_last));
        TRY(drain_ring(writer, cpu, FILE_RAW, &rings->samples, &sizes->raw_bytes, is_last));
        const struct drain_mark mark = {sizes->raw_bytes, time_ns, sizes->sideband_bytes};
        buf_add(&rings->index, &mark, sizeof(mark));
    }
    if (!writer->plan->is_perf_data)
        return NULL;
    AUTO(buf_deinit) struct buf round = {0};
    record_end(&round, record_begin(&round, RECORD_FINISHED_ROUND, 0));
    return append_to_perf_data(writer, &round);
}

struct error *writer_drain(struct writer *writer, uint64_t time_ns)
{
    return drain(writer, time_ns, false);
}

static struct error *finish_perf_data(struct writer *writer)
{
    AUTO(buf_deinit) struct buf head = {0}, tail = {0};
    describe_perf_data(&writer->features, writer->attr, writer->plan->streams,
                       writer->perf_data_bytes, &head, &tail);
    TRY(append_to_perf_data(writer, &tail));
    if (lseek(writer->perf_fd, 0, SEEK_SET) < 0)
        return error_errno("cannot write %s", writer->plan->output);
    return append_to_perf_data(writer, &head);
}

struct error *writer_finish(struct writer *writer)
{
    TRY(drain(writer, writer->summary.end_ns, true));
    if (writer->plan->is_perf_data)
        return finish_perf_data(writer);
    AUTO(buf_deinit) struct buf bytes = {0};
    for (int cpu = 0; (uint64_t)cpu < writer->plan->streams; cpu++) {
        struct rings *rings = &writer->rings[cpu];
        AUTO_FREE char *index = must_asprintf(CPU_FILE, cpu, FILE_RAW_INDEX);
        TRY(append(writer, index, &rings->index));
        AUTO_FREE char *ids = must_asprintf(CPU_FILE, cpu, FILE_IDS);
        buf_add(&bytes, &(struct id_entry){id_of_stream(cpu), 0}, sizeof(struct id_entry));
        TRY(append(writer, ids, &bytes));
        rings->summary.cpu = cpu;
        vec_push(&writer->summary.cpus, rings->summary);
    }
    summary_format(&writer->summary, &bytes);
    return append(writer, FILE_SUMMARY, &bytes);
}

void writer_deinit(struct writer *writer)
{
    if (!writer->plan)
        return;
    for (uint64_t i = 0; i < writer->plan->streams; i++) {
        buf_deinit(&writer->rings[i].samples);
        buf_deinit(&writer->rings[i].sideband);
        buf_deinit(&writer->rings[i].index);
    }
    free(writer->rings);
    free(writer->folder);
    buf_deinit(&writer->snapshot);
    features_deinit(&writer->features);
    summary_deinit(&writer->summary);
    compressor_deinit(&writer->compressor);
    close_pointee(&writer->folder_fd);
    close_pointee(&writer->perf_fd);
}
