#include "analyzer/symbols/debug_info.h"

#include "common/file.h"

#include <dwarf.h>
#include <fcntl.h>

/* We read neither where variables are, nor macros, nor the indexes of names. */
static bool is_needed(const char *name)
{
    static const char *const unread[] = {"debug_loc", "debug_mac", "debug_pub", "debug_gnu_pub",
                                         "debug_names"};
    for (size_t i = 0; i < ARRAY_SIZE(unread); i++)
        if (strstr(name, unread[i]))
            return false;
    return strstr(name, "debug");
}

static char *map(const struct debug_info *info, struct locator *locator, struct elf_file *file,
                 struct elf_copy **copy)
{
    if (info->may_map)
        return elf_file_map(file) ? NULL : must_asprintf("cannot map %s", file->path);
    struct error *error = elf_copies_map(&locator->unpacked.dwarf, file, is_needed, copy);
    char *problem = error ? must_strdup(error->message) : NULL;
    error_free(error);
    return problem;
}

/* libdw passes over a section that it cannot decompress without a word. */
static char *begin(struct debug_info *info, struct locator *locator, struct elf_file *file,
                   Dwarf **dwarf)
{
    GElf_Shdr header;
    GElf_Chdr compression;
    inflated_share(&locator->inflated, file, is_needed, &info->inflated);
    Elf_Scn *section = elf_file_section(file, ".debug_info", &header);
    if (section && (header.sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &compression) &&
        compression.ch_type == COMPRESSED_WITH_ZSTD && elf_compress(section, 0, 0) < 0)
        return must_asprintf("the zstd-compressed sections of %s are damaged", file->path);
    *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return *dwarf ? NULL
                  : must_asprintf("the DWARF in %s is not readable (%s)", file->path,
                                  dwarf_errmsg(-1));
}

/* Call it once libdw has decompressed what is left. */
static struct cursor line_section_of(const struct elf_file *file)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, ".debug_line", &header);
    const Elf_Data *data =
        elf_getdata(section ? section : elf_file_section(file, ".zdebug_line", &header), NULL);
    return cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0,
                       elf_file_is_swapped(file));
}

/* libdw looks for a package only beside the file that it is given, so a copy comes second then. */
static void locate_dwarf(struct locator *locator, const struct object *object,
                         struct object_files *files)
{
    AUTO_FREE char *package = must_asprintf("%s.dwp", object->path);
    struct stat status;
    AUTO_CLOSE int fd = !recording_is_sealed(locator->recording) && stat(package, &status) == 0
                            ? file_open_regular(AT_FDCWD, object->path, &status)
                            : -1;
    locate_opened_object(locator, object, fd, NEED_DWARF, files);
    if (fd >= 0 && files->code.status.st_dev == status.st_dev &&
        files->code.status.st_ino == status.st_ino) {
        free(files->code.path);
        files->code.path = must_strdup(object->path);
    }
}

char *debug_info_open(struct debug_info *info, const struct object *object, struct locator *locator)
{
    *info = (struct debug_info){.may_map = locator->recording->environment.handles_bus_errors};
    locate_dwarf(locator, object, &info->files);
    struct elf_file *file =
        elf_has_dwarf(&info->files.code) ? &info->files.code : &info->files.debug;
    if (!elf_has_dwarf(file))
        return NULL;
    char *problem = map(info, locator, file, &info->copy);
    problem = problem ? problem : begin(info, locator, file, &info->dwarf);
    if (!info->dwarf)
        return problem;
    info->line_section = line_section_of(file);
    /* dwz moves what several files share into one more. libdw would take any file at that path. */
    const char *link;
    if (locate_supplement(locator, file, &link, &info->shared_file)) {
        problem = map(info, locator, &info->shared_file, &info->shared_copy);
        problem = problem ? problem : begin(info, locator, &info->shared_file, &info->shared);
    }
    if (info->shared)
        dwarf_setalt(info->dwarf, info->shared);
    if (!link || info->shared)
        return NULL;
    problem =
        problem
            ? problem
            : must_asprintf(
                  "its dwz file %s is missing or of another build; give it with --debug-dir", link);
    dwarf_end(info->dwarf);
    info->dwarf = NULL;
    return problem;
}

bool debug_info_secure_split(struct debug_info *info, Dwarf_Die *split)
{
    Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(split->cu));
    if (!info->may_map && map64_get(&info->split_is_safe, (uintptr_t)elf) == NO_ID)
        map64_set(&info->split_is_safe, (uintptr_t)elf, elf_copy_over_mapping(elf));
    return info->may_map || map64_get(&info->split_is_safe, (uintptr_t)elf);
}

char *debug_info_secure_all(struct debug_info *info)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die split;
    uint8_t type;
    while (info->dwarf && !info->may_map &&
           dwarf_get_units(info->dwarf, unit, &unit, NULL, &type, NULL, &split) == 0) {
        if (type == DW_UT_skeleton && split.addr && !debug_info_secure_split(info, &split)) {
            dwarf_end(info->dwarf);
            info->dwarf = NULL;
            return must_strdup("a split DWARF file changed while it was being read; try again");
        }
    }
    return NULL;
}

void debug_info_close(struct debug_info *info)
{
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    elf_file_close(&info->shared_file);
    object_files_close(&info->files);
    inflated_release(&info->inflated);
    elf_copy_release(info->copy);
    elf_copy_release(info->shared_copy);
    map64_deinit(&info->split_is_safe);
}
