#include "analyzer/probes/binary.h"

#include <dlfcn.h>
#include <glob.h>
#include <unistd.h>

#include "analyzer/symbols/elf_symbols.h"
#include "analyzer/symbols/go_file.h"
#include "common/file.h"
#include "common/text.h"

static void list_libraries(const char *folders, const char *name, string_vec *paths)
{
    AUTO_FREE char *pattern = must_asprintf("%s/%s{,.so,.so.*}", folders, name);
    glob_t found;
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        vec_push(paths, must_strdup(found.gl_pathv[i]));
    globfree(&found);
}

/* The folder of our own C library comes first: others may be another toolchain's. */
static void list_installed(const char *name, const struct environment *environment,
                           string_vec *paths)
{
    list_on_path(name, environment, paths);
    Dl_info own;
    if (dladdr(dlsym(RTLD_NEXT, "getpid"), &own) && strchr(own.dli_fname, '/')) {
        AUTO_FREE char *folder =
            must_strndup(own.dli_fname, (size_t)(strrchr(own.dli_fname, '/') - own.dli_fname));
        list_libraries(folder, name, paths);
    }
    list_libraries("{/usr/local,/usr,}/{lib64,lib/*-linux-*,lib}", name, paths);
}

static void open_named(struct elf_file *file, const char *name, const struct loaded_files *loaded,
                       const struct environment *environment)
{
    if (elf_file_open(file, name) || strchr(name, '/'))
        return;
    const char *path = loaded_files_find(loaded, name);
    if (path && elf_file_open(file, path))
        return;
    AUTO(string_vec_deinit) string_vec paths = {0};
    AUTO(elf_file_close) struct elf_file own = {0};
    elf_file_open(&own, "/proc/self/exe");
    list_installed(name, environment, &paths);
    for (size_t i = 0; !file->elf && i < paths.count; i++)
        if (elf_file_open(file, paths.items[i]) && file->header.e_machine != own.header.e_machine)
            elf_file_close(file);
}

/* A link in /proc may lead to a file that has no path here. */
static char *best_path(const struct elf_file *file)
{
    char *real = realpath(file->path, NULL);
    struct stat status;
    if (real && stat(real, &status) == 0 && status.st_dev == file->status.st_dev &&
        status.st_ino == file->status.st_ino)
        return real;
    free(real);
    return must_strdup(file->path);
}

struct error *binary_open(struct binary *binary, const char *name,
                          const struct loaded_files *loaded, const struct environment *environment)
{
    AUTO(elf_file_close) struct elf_file file = {0};
    binary->recording.environment = *environment;
    open_named(&file, name, loaded, environment);
    binary->object.path = file.elf ? best_path(&file) : NULL;
    if (!binary->object.path)
        return error_as(ERROR_NOT_FOUND,
                        error_new(access(name, F_OK) == 0
                                      ? "%s is not a readable ELF program or library; for a "
                                        "script, name its interpreter"
                                      : "there is no program or library '%s'; give its path",
                                  name));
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
    if (!binary_has_all_symbols(binary))
        elf_add_go_symbols(&binary->files.code, &binary->symbols);
    binary->problem = debug_info_open(&binary->info, &binary->object, &binary->locator);
    binary->problem = binary->problem ? binary->problem : debug_info_secure_all(&binary->info);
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

bool binary_has_all_symbols(const struct binary *binary)
{
    GElf_Shdr header;
    return elf_file_section_of_type(&binary->files.code, SHT_SYMTAB, &header) ||
           elf_file_section_of_type(&binary->files.debug, SHT_SYMTAB, &header);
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
