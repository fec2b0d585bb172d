#include "analyzer/probes/loaded.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "analyzer/symbols/elf_file.h"
#include "common/file.h"
#include "common/text.h"

static void add_file(struct loaded_files *files, const char *name, const char *path)
{
    name = path_base(name);
    /* musl's loader is its C library too. */
    vec_push(files, (struct loaded_file){
                        must_strdup(text_starts_with(name, "ld-musl-") ? "libc.so" : name),
                        must_strdup(path)});
}

static void list_mapped(struct loaded_files *files, int32_t pid)
{
    AUTO(buf_deinit) struct buf maps = {0};
    AUTO_FREE char *maps_path = must_asprintf("/proc/%d/maps", pid);
    if (failed(file_read(maps_path, 64 * MIB, &maps)))
        return;
    char *rest = buf_string(&maps);
    for (char *line; (line = text_next_line(&rest));) {
        const char *range = strsep(&line, " "), *access_rights = strsep(&line, " ");
        char *name = line ? strchr(line, '/') : NULL;
        if (!name || !strchr(access_rights, 'x'))
            continue;
        /* Those links have no leading zeros, and only root may follow them. */
        const char *end = strchr(range, '-') + 1;
        AUTO_FREE char *mapped = must_asprintf("/proc/%d/map_files/%llx-%llx", pid,
                                               strtoull(range, NULL, 16), strtoull(end, NULL, 16));
        AUTO_FREE char *rooted = must_asprintf("/proc/%d/root%s", pid, name);
        if (text_ends_with(name, " (deleted)"))
            *strrchr(name, ' ') = '\0';
        add_file(files, name, access(mapped, R_OK) == 0 ? mapped : rooted);
    }
}

/* NULL for a script or a static program. */
static char *loader_of(const char *program)
{
    AUTO(elf_file_close) struct elf_file file = {0};
    GElf_Phdr segment;
    if (!elf_file_open(&file, program))
        return NULL;
    for (int i = 0; gelf_getphdr(file.elf, i, &segment); i++) {
        Elf_Data *data = segment.p_type == PT_INTERP
                             ? elf_getdata_rawchunk(file.elf, (int64_t)segment.p_offset,
                                                    segment.p_filesz, ELF_T_BYTE)
                             : NULL;
        if (data)
            return must_strndup(data->d_buf, data->d_size);
    }
    return NULL;
}

/* Only the program's own loader knows its rules of search. With --list it runs none of the code. */
static void list_needed(struct loaded_files *files, char *program,
                        const struct environment *environment)
{
    AUTO_FREE char *loader = loader_of(program);
    AUTO_CLOSE int fd = memfd_create("libraries", MFD_CLOEXEC);
    if (!loader || fd < 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    char option[] = "--list";
    pid_t pid;
    if (!posix_spawn(&pid, loader, &actions, NULL, (char *[]){loader, option, program, NULL},
                     environment->variables))
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    posix_spawn_file_actions_destroy(&actions);
    AUTO_FREE char *text = must_calloc(1, MIB);
    read_fully_at(fd, text, MIB - 1, 0);
    /* A line is "[NAME => ]PATH (ADDRESS)". */
    for (char *rest = text, *line; (line = text_next_line(&rest));) {
        char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
        if (!address || address == line || !strchr(line, '/'))
            continue;
        address[-1] = '\0';
        if (arrow)
            *arrow = '\0';
        add_file(files, line, arrow ? arrow + strlen(" => ") : line);
    }
}

void list_on_path(const char *name, const struct environment *environment, string_vec *paths)
{
    const char *variable = environment_variable(environment, "PATH");
    AUTO(string_vec_deinit) string_vec directories = {0};
    text_split(variable ? variable : "", ":", &directories);
    VEC_EACH (directory, &directories)
        vec_push(paths, must_asprintf("%s/%s", *directory, name));
}

void loaded_files_list(struct loaded_files *files, const struct target *target,
                       char *const *command, const struct environment *environment)
{
    VEC_EACH (pid, &target->processes)
        list_mapped(files, *pid);
    if (target->processes.count || !command)
        return;
    AUTO(string_vec_deinit) string_vec paths = {0};
    if (strchr(*command, '/'))
        vec_push(&paths, must_strdup(*command));
    else
        list_on_path(*command, environment, &paths);
    VEC_EACH (path, &paths) {
        AUTO_FREE char *program = access(*path, X_OK) == 0 ? realpath(*path, NULL) : NULL;
        if (program) {
            add_file(files, *command, program);
            list_needed(files, program, environment);
            return;
        }
    }
}

const char *loaded_files_find(const struct loaded_files *files, const char *name)
{
    VEC_EACH (file, files) {
        if (!text_starts_with(file->name, name))
            continue;
        const char *rest = file->name + strlen(name);
        if (!*rest || text_starts_with(rest, ".so") ||
            (strchr(".-", *rest) && isdigit((unsigned char)rest[1])))
            return file->path;
    }
    return NULL;
}

void loaded_files_deinit(struct loaded_files *files)
{
    VEC_EACH (file, files) {
        free(file->name);
        free(file->path);
    }
    vec_deinit(files);
}
