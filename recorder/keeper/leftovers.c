#include "recorder/keeper/leftovers.h"

#include "common/file.h"
#include "common/proc.h"
#include "common/text.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#define MAX_SETTINGS_BYTES (8 * MIB)

/* `text` has a process's arguments and variables, with spaces between them. */
static bool asks_for_v8_log(const char *text)
{
    static const char *const flags[] = {" --prof ", "=--prof ", "--perf-prof", "--log ", "--log-"};
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
        if (strstr(text, flags[i]))
            return true;
    return false;
}

struct leftovers leftovers_assume(const struct record_options *options,
                                  const struct leftovers *parent)
{
    struct leftovers assumed = parent ? *parent : (struct leftovers){0};
    assumed.runtimes &= 1 << RUNTIME_PYTHON; /* the others do not live on in a fork */
    assumed.tmp_fd = assumed.cwd_fd = -1;
    if (parent || !options->asked_runtimes || options->target.kind != TARGET_COMMAND)
        return assumed;
    AUTO(buf_deinit) struct buf text = {0};
    for (char **word = options->command; *word; word++)
        buf_printf(&text, "%s ", *word);
    const char *node_options = environment_variable(options->environment, "NODE_OPTIONS");
    buf_printf(&text, "%s ", node_options ? node_options : "");
    assumed.wants_v8_log = asks_for_v8_log(buf_string(&text));
    text.size -= strlen(node_options ? node_options : "") + 1;
    for (enum runtime runtime = 0; runtime < RUNTIMES; runtime++)
        if (!count_requests(runtime, buf_string(&text)))
            assumed.unwanted |= (runtime_set)(options->asked_runtimes & 1 << runtime);
    return assumed;
}

static bool read_words(int32_t pid, const char *name, struct buf *text)
{
    AUTO_FREE char *path = proc_path(pid, "%s", name);
    size_t start = text->size;
    if (failed(file_read(path, MAX_SETTINGS_BYTES, text)))
        return false;
    for (size_t i = start; i < text->size; i++)
        if (!text->data[i])
            text->data[i] = ' ';
    return text->size > start;
}

static void open_folder(int *fd, int32_t pid, const char *name, int flags)
{
    AUTO_FREE char *path = proc_path(pid, "%s", name);
    int opened = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);
    if (opened < 0)
        return;
    close_pointee(fd);
    *fd = opened;
}

void leftovers_examine(struct leftovers *leftovers, const struct record_options *options,
                       int32_t pid)
{
    AUTO(buf_deinit) struct buf words = {0};
    if (!options->asked_runtimes || !read_words(pid, "cmdline", &words) ||
        !read_words(pid, "environ", &words))
        return;
    const char *text = buf_string(&words);
    bool is_ours = !options->runtimes_mark || strstr(text, options->runtimes_mark);
    leftovers->unwanted = 0;
    leftovers->wants_v8_log = asks_for_v8_log(text);
    for (enum runtime runtime = 0; is_ours && runtime < RUNTIMES; runtime++) {
        const struct runtime_facts *facts = &runtime_facts[runtime];
        AUTO_FREE char *setting = must_asprintf(" %s=%s ", facts->variable, facts->value);
        if (strstr(text, facts->takes_options ? facts->value : setting) &&
            count_requests(runtime, text) == 1)
            leftovers->unwanted |= (runtime_set)(options->asked_runtimes & 1 << runtime);
    }
    if (leftovers->unwanted) {
        open_folder(&leftovers->tmp_fd, pid, "root/tmp", O_NOFOLLOW);
        open_folder(&leftovers->cwd_fd, pid, "cwd", 0);
    }
}

static void remove_if_same(int dir_fd, const char *name, int fd)
{
    struct stat held, named;
    if (fstat(fd, &held) == 0 && fstatat(dir_fd, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
        held.st_ino == named.st_ino && held.st_dev == named.st_dev)
        unlinkat(dir_fd, name, 0);
}

/* With its map, node starts a log for each of its threads, in the folder where it runs. */
static void remove_v8_logs(int dir_fd, int32_t own_pid)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    AUTO_FREE char *pattern = must_asprintf("isolate-0x*-%d-v8.log", own_pid);
    directory_list(dir_fd, ".", &names);
    VEC_EACH (name, &names)
        if (!fnmatch(pattern, *name, 0))
            unlinkat(dir_fd, *name, 0);
}

/* A child of Python is Python too, until it runs another program. Its map shows which wrote it. */
static runtime_set writers_of(const struct leftovers *leftovers, int map_fd)
{
    char start[64] = {0};
    if (read_fully_at(map_fd, start, sizeof(start) - 1, 0) <= 0)
        return leftovers->runtimes;
    return (leftovers->runtimes & ~(1 << RUNTIME_PYTHON)) |
           (strstr(start, " py::") ? 1 << RUNTIME_PYTHON : 0);
}

void leftovers_remove(const struct leftovers *leftovers, int32_t own_pid, int map_fd, int dump_fd)
{
    runtime_set writers = writers_of(leftovers, map_fd);
    if (!writers || (writers & ~leftovers->unwanted))
        return;
    AUTO_CLOSE int own_tmp_fd = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
    int tmp_fd = leftovers->tmp_fd >= 0 ? leftovers->tmp_fd : own_tmp_fd;
    AUTO_FREE char *map = must_asprintf("perf-%d.map", own_pid),
                   *dump = must_asprintf("jit-%d.dump", own_pid),
                   *assemblies = must_asprintf("perfinfo-%d.map", own_pid);
    remove_if_same(tmp_fd, map, map_fd);
    if (runtimes_have(writers, RUNTIME_DOTNET)) {
        remove_if_same(tmp_fd, dump, dump_fd);
        unlinkat(tmp_fd, assemblies, 0);
    }
    if (runtimes_have(writers, RUNTIME_NODE) && !leftovers->wants_v8_log) {
        remove_v8_logs(leftovers->cwd_fd, own_pid);
        remove_v8_logs(AT_FDCWD, own_pid);
    }
}

void leftovers_deinit(struct leftovers *leftovers)
{
    close_pointee(&leftovers->tmp_fd);
    close_pointee(&leftovers->cwd_fd);
}
