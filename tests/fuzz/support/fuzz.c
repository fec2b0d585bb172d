#include "tests/fuzz/support/fuzz.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analyzer/cli/commands/commands.h"
#include "analyzer/cli/commands/mem.h"
#include "common/cli/terminal.h"
#include "common/file.h"
#include "common/json.h"
#include "common/text.h"
#include "format/layout.h"

#define KALLSYMS "tests/fuzz/support/kallsyms"

const int exit_status_failure = 1;

struct buf fuzz_text(const uint8_t *data, size_t size)
{
    struct buf text = {0};
    buf_add(&text, data, size);
    buf_string(&text);
    return text;
}

void fuzz_path(uint8_t choice, const char *path, bool needs_kallsyms)
{
    static const struct {
        struct error *(*run)(int argc, char **argv);
        const char *arguments;
    } choices[] = {
        {command_report, "-s comm,tid,core,dso,symbol,srcline"},
        {command_script, "-F +addr,+cpu --show-task-events --show-mmap-events --show-lost-events "
                         "--show-switch-events"},
        {command_info, "--json"},
        {command_verify, ""},
        {command_flame, "-o /dev/null --time 10%-90%"},
        {command_html, "-o /dev/null"},
        {command_export, "-o /dev/null --format perf"},
        {command_export, "-o /dev/null --format pprof"},
        {command_annotate, ""},
        {command_archive, "-o /dev/null --objects=symbols"},
        {command_diff, "-i tests/data/format1/recording --children --json"},
        {command_report, "--json -g -s symbol_daddr"},
        {command_latency, ""},
        {command_critical_path, ""},
        {command_sched_latency, ""},
        {command_sched_timehist, ""},
        {command_trace, "-s"},
        {command_lock_contention, ""},
        {command_fold, "-e wall --time 10%-90%"},
        {command_report, "-b -s symbol_from,symbol_to,mispredict,cycles"},
        {command_report, "--group"},
        {command_mem_report, ""},
        {command_mem_contention, ""},
        {command_script, "--json"},
        {command_script, "-F +brstack,+brstacksym"},
        {command_script, "-F +data_src,+weight,+phys_addr"},
        {command_export, "-o /dev/null --format firefox"},
        {NULL, "the C interface"},
    };
    json_setup();
    choice %= ARRAY_SIZE(choices);
    if (!choices[choice].run) {
        fuzz_library(NULL, path,
                     (const char *[]){"jobs=1", needs_kallsyms ? "kallsyms=" KALLSYMS : NULL, NULL},
                     NULL);
        return;
    }
    bool has_kallsyms = needs_kallsyms && choices[choice].run != command_verify;
    AUTO_FREE char *line = must_asprintf("dotperf -j1 -i %s %s %s", path, choices[choice].arguments,
                                         has_kallsyms ? "--kallsyms " KALLSYMS : "");
    AUTO(string_vec_deinit) string_vec arguments = {0};
    text_split(line, " ", &arguments);
    vec_push(&arguments, NULL);
    error_free(choices[choice].run((int)arguments.count - 1, arguments.items));
}

void fuzz_command(uint8_t choice, const void *bytes, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    if (!write_fully(fd, bytes, size))
        abort();
    AUTO_FREE char *path = must_asprintf("/proc/self/fd/%d", fd);
    /* Reading this machine's kallsyms for a perf.data would take nearly all of the time. */
    fuzz_path(choice, path, size && *(const char *)bytes != *STREAM_MAGIC);
}

static void append(struct buf *stream, struct replacement file)
{
    const struct append_header header = {htole64(file.size), htole32((uint32_t)strlen(file.name)),
                                         htole32(APPEND_MARK)};
    buf_add(stream, &header, sizeof(header));
    buf_add_string(stream, file.name);
    buf_add(stream, file.bytes, file.size);
}

const char *fuzz_kept(uint8_t choice)
{
    static const char *const kept[] = {
        "tests/data/format1/recording",  "tests/data/aarch64/recording",
        "tests/data/kinds/branch-calls", "tests/data/kinds/branches",
        "tests/data/kinds/calls",        "tests/data/kinds/groups",
        "tests/data/kinds/jitdump",      "tests/data/kinds/locks",
        "tests/data/kinds/memory",       "tests/data/kinds/sched",
        "tests/data/kinds/syscalls",     "tests/data/kinds/unwound"};
    return kept[choice % ARRAY_SIZE(kept)];
}

void fuzz_recording(uint8_t choice, const char *base, const struct replacement *files, size_t count)
{
    AUTO(buf_deinit) struct buf stream = {0}, contents = {0};
    AUTO_FREE char *root = must_strdup(base);
    buf_add_string(&stream, STREAM_MAGIC);
    FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_NS)
            abort(); /* this is not the project's root */
        bool is_kept = entry->fts_info == FTS_F;
        for (size_t i = 0; is_kept && i < count; i++)
            is_kept = !text_starts_with(files[i].name, entry->fts_path + strlen(root) + 1);
        contents.size = 0;
        if (is_kept && !failed(file_read(entry->fts_path, MIB, &contents)))
            append(&stream, (struct replacement){entry->fts_path + strlen(root) + 1, contents.data,
                                                 contents.size});
    }
    fts_close(walk);
    for (size_t i = 0; i < count; i++)
        append(&stream, files[i]);
    fuzz_command(choice, stream.data, stream.size);
}
