#include "analyzer/symbols/debug_file.h"

#include "common/file.h"
#include "common/text.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>

#define MAX_MINI_DEBUG_BYTES (256 * MIB)

bool elf_has_dwarf(const struct elf_file *file)
{
    GElf_Shdr header;
    return elf_file_section(file, ".debug_info", &header) ||
           elf_file_section(file, ".zdebug_info", &header);
}

static bool meets(const struct elf_file *file, enum need need)
{
    GElf_Shdr header;
    if (need == NEED_DWARF)
        return elf_has_dwarf(file) || elf_file_section(file, ".debug_frame", &header);
    return elf_file_section_of_type(file, SHT_SYMTAB, &header);
}

static uint32_t checksum_of(const struct elf_file *file)
{
    uint8_t bytes[32 * 1024];
    uint32_t checksum = 0;
    uint64_t offset = 0;
    for (int64_t got; (got = read_fully_at(file->fd, bytes, sizeof(bytes), offset)) > 0;
         offset += (uint64_t)got)
        checksum = lzma_crc32(bytes, (size_t)got, checksum);
    return checksum;
}

/* Where the tools that write a debuglink expect its file to be put. */
static void add_linked_paths(const struct locator *locator, const struct object *object,
                             const struct elf_file *code, const char *link, string_vec *paths)
{
    const char *symfs = locator->options->symfs;
    const char *roots[] = {symfs, ""};
    size_t root_count = recording_is_sealed(locator->recording) ? 1 : 2;
    int length = (int)(path_base(object->path) - object->path);
    if (code->fd >= 0 && root_count > 1)
        vec_push(paths, must_asprintf("%.*s%s", (int)(path_base(code->path) - code->path),
                                      code->path, link));
    for (size_t i = !symfs; i < root_count; i++) {
        vec_push(paths, must_asprintf("%s%.*s%s", roots[i], length, object->path, link));
        vec_push(paths, must_asprintf("%s%.*s.debug/%s", roots[i], length, object->path, link));
        vec_push(paths, must_asprintf("%s" SYSTEM_DEBUG_DIR "%.*s%s", roots[i], length,
                                      object->path, link));
    }
    VEC_EACH (directory, &locator->options->debug_dirs)
        vec_push(paths, must_asprintf("%s/%s", *directory, link));
}

static bool try_debug_file(struct object_files *files, const char *path, enum need need,
                           const uint32_t *checksum)
{
    struct elf_file *debug = &files->debug;
    if (path && elf_file_open(debug, path) && meets(debug, need) &&
        (files->code.build_id.size && debug->build_id.size
             ? build_id_equal(&debug->build_id, &files->code.build_id)
             : checksum && checksum_of(debug) == *checksum))
        return true;
    elf_file_close(debug);
    return false;
}

/* MiniDebugInfo: an xz-compressed ELF file of the symbols that .dynsym lacks. */
static void open_embedded(struct object_files *files)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(&files->code, ".gnu_debugdata", &header);
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!data || lzma_stream_decoder(&stream, MAX_MINI_DEBUG_BYTES, 0) != LZMA_OK)
        return;
    AUTO(buf_deinit) struct buf image = {0};
    stream.next_in = data->d_buf;
    stream.avail_in = data->d_size;
    lzma_ret result = LZMA_OK;
    for (; result == LZMA_OK && image.size < MAX_MINI_DEBUG_BYTES; image.size = stream.total_out) {
        stream.next_out = (uint8_t *)buf_room(&image, 64 * KIB);
        stream.avail_out = 64 * KIB;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    lzma_end(&stream);
    files->debug_is_partial =
        result == LZMA_STREAM_END && elf_file_adopt(&files->debug, "its MiniDebugInfo", &image);
}

void locate_debug_file(struct locator *locator, const struct object *object, enum need need,
                       struct object_files *files)
{
    if (meets(&files->code, need))
        return;
    if (locate_kept(locator, object, KEPT_DEBUG, &files->debug) && meets(&files->debug, need))
        return;
    elf_file_close(&files->debug);
    AUTO(string_vec_deinit) string_vec paths = {0};
    locate_by_build_id(locator, &files->code.build_id, &paths);
    uint32_t checksum;
    const char *link = dwelf_elf_gnu_debuglink(files->code.elf, &checksum);
    size_t first_linked = paths.count;
    if (link)
        add_linked_paths(locator, object, &files->code, link, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (try_debug_file(files, paths.items[i], need, i >= first_linked ? &checksum : NULL))
            return;
    if (!try_debug_file(
            files,
            debuginfod_fetch(&locator->debuginfod, &files->code.build_id, false, object->name),
            need, NULL) &&
        need == NEED_SYMBOLS)
        open_embedded(files);
}

static void add_supplement_paths(const struct locator *locator, const struct elf_file *user,
                                 const char *link, string_vec *paths)
{
    if (locator->options->symfs)
        vec_push(paths, must_asprintf("%s/%s", locator->options->symfs, link));
    if (recording_is_sealed(locator->recording))
        return;
    AUTO_FREE char *real = realpath(user->path, NULL);
    if (*link != '/' && real)
        vec_push(paths, must_asprintf("%.*s%s", (int)(path_base(real) - real), real, link));
    vec_push(paths, must_strdup(link));
}

bool locate_supplement(struct locator *locator, const struct elf_file *user, const char **link,
                       struct elf_file *file)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(user, ".gnu_debugaltlink", &header);
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    struct cursor fields =
        cursor_over(data ? data->d_buf : NULL, data && data->d_buf ? data->d_size : 0, false);
    *link = cursor_string(&fields);
    if (!fields.left) {
        *link = NULL;
        return false;
    }
    const struct object shared = {.key.identity.build_id =
                                      build_id_from_bytes(fields.at, fields.left)};
    const struct build_id *id = &shared.key.identity.build_id;
    if (locate_kept(locator, &shared, KEPT_DEBUG, file))
        return true;
    AUTO(string_vec_deinit) string_vec paths = {0};
    locate_by_build_id(locator, id, &paths);
    add_supplement_paths(locator, user, *link, &paths);
    for (size_t i = 0; i <= paths.count; i++) {
        const char *path =
            i < paths.count ? paths.items[i]
                            : debuginfod_fetch(&locator->debuginfod, id, false, path_base(*link));
        if (path && elf_file_open(file, path) && build_id_equal(&file->build_id, id))
            return true;
        elf_file_close(file);
    }
    return false;
}
