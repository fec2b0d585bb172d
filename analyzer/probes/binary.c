#include "analyzer/probes/binary.h"

#include <glob.h>
#include <unistd.h>

#include "analyzer/symbols/elf_symbols.h"
#include "common/file.h"
#include "common/text.h"

static void list_candidates(const char *name, string_vec *paths)
{
    vec_push(paths, must_strdup(name));
    if (strchr(name, '/'))
        return;
    AUTO(string_vec_deinit) string_vec directories = {0};
    text_split(getenv("PATH") ? getenv("PATH") : "", ":", &directories);
    VEC_EACH (directory, &directories)
        vec_push(paths, must_asprintf("%s/%s", *directory, name));
    AUTO_FREE char *pattern =
        must_asprintf("{/usr/local,/usr,}/{lib64,lib/*-linux-*,lib}/%s{,.so,.so.*}", name);
    glob_t found;
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        vec_push(paths, must_strdup(found.gl_pathv[i]));
    globfree(&found);
}

struct error *binary_open(struct binary *binary, const char *name)
{
    AUTO(string_vec_deinit) string_vec paths = {0};
    AUTO(elf_file_close) struct elf_file own = {0}, file = {0};
    elf_file_open(&own, "/proc/self/exe");
    list_candidates(name, &paths);
    for (size_t i = 0; !file.elf && i < paths.count; i++)
        if (elf_file_open(&file, paths.items[i]) && i &&
            file.header.e_machine != own.header.e_machine)
            elf_file_close(&file);
    binary->object.path = file.elf ? realpath(file.path, NULL) : NULL;
    if (!binary->object.path)
        return error_new(
            access(name, F_OK) == 0
                ? "%s is not a readable ELF program or library; for a script, name its interpreter"
                : "there is no program or library '%s'; give its path",
            name);
    binary->object.name = path_base(binary->object.path);
    binary->object.key.kind = OBJECT_FILE;
    binary->object.key.identity =
        (struct file_identity){.build_id = file.build_id,
                               .has_status = true,
                               .size_bytes = (uint64_t)file.status.st_size,
                               .mtime_ns = timespec_ns(file.status.st_mtim)};
    locator_init(&binary->locator, &binary->recording, &binary->options);
    locate_object(&binary->locator, &binary->object, NEED_SYMBOLS, &binary->files);
    if (binary->files.status != STATUS_FOUND || binary->files.is_debug_file_alone)
        return error_new("%s has no code; name the program, not its debug file", name);
    elf_add_symbols(&binary->files.code, SHT_SYMTAB, false, &binary->symbols);
    elf_add_symbols(&binary->files.debug, SHT_SYMTAB, false, &binary->symbols);
    elf_add_symbols(&binary->files.code, SHT_DYNSYM, false, &binary->symbols);
    binary->problem = debug_info_open(&binary->info, &binary->object, &binary->locator);
    return NULL;
}

bool binary_file_offset(const struct binary *binary, uint64_t svma, uint64_t *offset)
{
    VEC_EACH (segment, &binary->files.code.segments) {
        *offset = svma - segment->p_vaddr + segment->p_offset;
        if (svma > 1 && (segment->p_flags & PF_X) && svma - segment->p_vaddr < segment->p_filesz)
            return true;
    }
    return false;
}

struct error *binary_need_dwarf(const struct binary *binary)
{
    return binary->info.dwarf
               ? NULL
               : error_new("%s has no source lines: %s", binary->object.path,
                           binary->problem ? binary->problem
                                           : "compile it with -g, or install its debug package");
}

void binary_close(struct binary *binary)
{
    debug_info_close(&binary->info);
    vec_deinit(&binary->symbols);
    object_files_close(&binary->files);
    locator_deinit(&binary->locator);
    string_vec_deinit(&binary->options.debug_dirs);
    free(binary->problem);
    free(binary->object.path);
}
