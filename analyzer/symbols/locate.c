#include "analyzer/symbols/locate.h"

#include "analyzer/symbols/elf_rebuild.h"
#include "analyzer/symbols/vdso32.h"
#include "common/file.h"
#include "common/proc.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#define DELETED_SUFFIX " (deleted)"

/* An inode means something only on its own host, and old perf.data files have not even that. */
static bool is_same_place(const struct features *features, const struct object *object,
                          const struct elf_file *file)
{
    return object->key.inode ? file->status.st_ino == object->key.inode &&
                                   (!features->host || features_are_of_this_host(features))
                             : features_are_of_this_host(features);
}

/* With only an inode to go by, the file must also be untouched since it was first mapped. */
static bool is_same_inode(const struct recording *recording, const struct object *object,
                          const struct elf_file *file)
{
    const struct features *features = &recording->features;
    long generation = 0;
    if (object->key.generation && ioctl(file->fd, FS_IOC_GETVERSION, &generation) == 0 &&
        (uint32_t)generation != (uint32_t)object->key.generation)
        return false;
    uint64_t latest_wall_ns = recording->written_wall_ns;
    if (features->wall_ns && !recording->has_no_times)
        latest_wall_ns = features->wall_ns + (max_u64(object->first_mapped_ns, features->clock_ns) -
                                              features->clock_ns);
    /* perf hard-links files into its cache, which changes their ctime. */
    struct timespec changed =
        recording->traits.uses_perf_cache ? file->status.st_mtim : file->status.st_ctim;
    return is_same_place(features, object, file) && timespec_ns(changed) <= latest_wall_ns;
}

static bool is_same_file(const struct locator *locator, const struct object *object,
                         const struct elf_file *file, bool is_trusted)
{
    const struct file_identity *identity = &object->key.identity;
    if (identity->build_id.size)
        return build_id_equal(&identity->build_id, &file->build_id);
    if (is_trusted)
        return true;
    /* The recorder sees only a build-id that is in a note segment, and Go's is not. */
    if (identity->has_status)
        return (!file->build_id.size || !build_id_from_elf(file->fd).size) &&
               (uint64_t)file->status.st_size == identity->size_bytes &&
               timespec_ns(file->status.st_mtim) == identity->mtime_ns;
    return is_same_inode(locator->recording, object, file);
}

/* Why a file would not open as ELF, by errno. Only ELF files have build-ids. */
static enum object_status status_of_failure(const struct object *object, const char *path)
{
    if (errno != ENOEXEC)
        return errno == EACCES ? STATUS_FORBIDDEN : STATUS_MISSING;
    struct stat status;
    char magic[SELFMAG];
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, &status);
    if (read_fully_at(fd, magic, SELFMAG, 0) != SELFMAG || !memcmp(magic, ELFMAG, SELFMAG))
        return STATUS_MISSING; /* it is cut off */
    return object->key.identity.build_id.size ? STATUS_MISMATCH : STATUS_NOT_ELF;
}

/* The recorded identity is that of the zip file. */
static void try_zip(const struct locator *locator, const struct object *object, const char *path,
                    bool is_trusted, struct object_files *files)
{
    struct elf_file zip = {0};
    AUTO_CLOSE int fd = zip.fd = file_open_regular(AT_FDCWD, path, &zip.status);
    if (fd < 0 || !elf_open_in_zip(&files->code, path, fd, object->code_offset - 1))
        return;
    files->status =
        is_same_file(locator, object, &zip, is_trusted) ? STATUS_FOUND : STATUS_MISMATCH;
    if (files->status != STATUS_FOUND)
        elf_file_close(&files->code);
}

static void try_code(const struct locator *locator, const struct object *object, const char *path,
                     bool is_trusted, struct object_files *files)
{
    if (files->status == STATUS_FOUND)
        return;
    if (!elf_file_open(&files->code, path)) {
        bool may_be_zip = errno == ENOEXEC && object->code_offset > 1;
        if (files->status == STATUS_MISSING)
            files->status = status_of_failure(object, path);
        if (may_be_zip)
            try_zip(locator, object, path, is_trusted, files);
        return;
    }
    if (!is_same_file(locator, object, &files->code, is_trusted))
        files->status = STATUS_MISMATCH;
    else if (elf_file_has_code(&files->code) && !elf_file_is_cut(&files->code))
        files->status = STATUS_FOUND;
    if (files->status != STATUS_FOUND)
        elf_file_close(&files->code);
}

static void try_recorded_path(const struct locator *locator, const struct object *object,
                              const char *root, struct object_files *files)
{
    AUTO_FREE char *path = must_asprintf("%s%s", root ? root : "", object->path);
    try_code(locator, object, path, root != NULL, files);
    if (text_ends_with(path, DELETED_SUFFIX)) {
        path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
        try_code(locator, object, path, root != NULL, files);
    }
}

static void find_file(struct locator *locator, const struct object *object,
                      struct object_files *files)
{
    const struct recording *recording = locator->recording;
    AUTO_FREE char *name = object_kept_name(object, KEPT_CODE);
    if (locate_kept(locator, object, KEPT_CODE, &files->code))
        files->status = STATUS_FOUND;
    else if (manifest_was_mismatch(&recording->manifest, name))
        files->status = STATUS_MISMATCH;
    if (locator->options->symfs)
        try_recorded_path(locator, object, locator->options->symfs, files);
    if (!recording_is_sealed(recording) &&
        (!recording->is_archive || object->key.identity.build_id.size))
        try_recorded_path(locator, object, NULL, files);
    /* A running process still has what is in its container, or was deleted. */
    for (int i = 0; recording->is_live && i < 4; i++) {
        AUTO_FREE char *path = proc_path(i % 2 ? object->first_pid : object->last_pid, "%s%s",
                                         i < 2 ? "root" : "exe", i < 2 ? object->path : "");
        enum object_status status = files->status;
        try_code(locator, object, path, false, files);
        files->status = files->status == STATUS_FOUND ? STATUS_FOUND : status;
    }
}

/* With the code gone, its debug file can still name it, if its layout comes out as it was mapped.
 */
static void settle_for_debug_file(const struct object *object, struct object_files *files)
{
    struct elf_file *file = &files->code;
    bool is_cut = elf_file_is_cut(file);
    elf_file_restore_offsets(file);
    VEC_EACH (segment, &file->segments)
        if (!is_cut && (segment->p_flags & PF_X) &&
            segment->p_offset + 1 - object->code_offset < max_u64(segment->p_align, 1) &&
            build_id_equal(&file->build_id, &object->key.identity.build_id))
            files->status = STATUS_FOUND;
    files->is_debug_file_alone = files->status == STATUS_FOUND;
    if (files->status != STATUS_FOUND)
        elf_file_close(file);
}

static void find_by_build_id(struct locator *locator, const struct object *object,
                             struct object_files *files)
{
    const struct build_id *id = &object->key.identity.build_id;
    if (files->status == STATUS_FOUND)
        return;
    AUTO(string_vec_deinit) string_vec paths = {0};
    locate_by_build_id(locator, id, &paths);
    enum object_status at_own_path = files->status;
    VEC_EACH (path, &paths)
        try_code(locator, object, *path, false, files);
    files->status = files->status == STATUS_FOUND ? STATUS_FOUND : at_own_path;
    for (int is_executable = 1; files->status != STATUS_FOUND && is_executable >= 0;
         is_executable--) {
        const char *fetched =
            debuginfod_fetch(&locator->debuginfod, id, is_executable, object->name);
        if (fetched) {
            try_code(locator, object, fetched, false, files);
            vec_push(&paths, must_strdup(fetched));
        }
    }
    if (files->status != STATUS_FOUND && locate_kept(locator, object, KEPT_DEBUG, &files->code))
        settle_for_debug_file(object, files);
    VEC_EACH (path, &paths)
        if (files->status != STATUS_FOUND && elf_file_open(&files->code, *path))
            settle_for_debug_file(object, files);
}

/* A perf.data has no vdso. Ours will do if it has the same build-id, or failing that, the same
 * kernel. */
static bool open_own_vdso(const struct locator *locator, const struct object *object,
                          struct elf_file *file)
{
    AUTO(buf_deinit) struct buf image = {0};
    size_t size;
    const void *bytes = own_vdso(&size);
    buf_add(&image, bytes, size);
    const struct build_id *id = &object->key.identity.build_id;
    if (size && elf_file_adopt(file, "this machine's vdso", &image) &&
        (id->size ? build_id_equal(id, &file->build_id)
                  : kernel_is_running_here(&locator->recording->features)))
        return true;
    elf_file_close(file);
    return false;
}

/* Only an archive has a copy. Otherwise it takes the kernel that was recorded. */
static bool open_vdso32(struct locator *locator, const struct object *object, struct elf_file *file)
{
    const struct recording *recording = locator->recording;
    AUTO(buf_deinit) struct buf image = {0};
    return locate_kept(locator, object, KEPT_CODE, file) ||
           (!recording->is_archive &&
            (recording->is_live || kernel_is_running_here(&recording->features)) &&
            vdso32_read(&image) && elf_file_adopt(file, "this machine's 32-bit vdso", &image));
}

static void find_vdso(struct locator *locator, const struct object *object,
                      struct object_files *files)
{
    if (!(object->key.is_below_4g && open_vdso32(locator, object, &files->code)) &&
        !locate_stored(locator, FILE_VDSO, &files->code) &&
        !locate_kept(locator, object, KEPT_CODE, &files->code) &&
        !(locator->recording->traits.lacks_system_files && !locator->recording->is_archive &&
          open_own_vdso(locator, object, &files->code)))
        return;
    /* The recorder saved its own; a process of another word size has another. */
    if ((files->code.header.e_ident[EI_CLASS] == ELFCLASS32) == object->key.is_below_4g)
        files->status = STATUS_FOUND;
    else
        elf_file_close(&files->code);
}

void locate_object(struct locator *locator, const struct object *object, enum need need,
                   struct object_files *files)
{
    locate_opened_object(locator, object, -1, need, files);
}

void locate_opened_object(struct locator *locator, const struct object *object, int fd,
                          enum need need, struct object_files *files)
{
    *files = (struct object_files){.status = STATUS_MISSING};
    AUTO_FREE char *path = must_asprintf("/proc/self/fd/%d", fd);
    if (fd >= 0)
        try_code(locator, object, path, false, files);
    if (object->key.kind == OBJECT_VDSO)
        find_vdso(locator, object, files);
    else if (files->status != STATUS_FOUND)
        find_file(locator, object, files);
    find_by_build_id(locator, object, files);
    elf_rebuild_sections(&files->code);
    if (files->status == STATUS_FOUND && need != NEED_CODE)
        locate_debug_file(locator, object, need, files);
}

char *locate_advice(const struct locator *locator, bool some_have_id, bool some_lack_id)
{
    if (!some_have_id)
        return must_strdup("there is no build-id to search by, so put the recorded build at its "
                           "path under a folder and give that with --symfs");
    return must_asprintf(
        "%s%s",
        some_lack_id ? "put the recorded builds at their paths under a folder and give it with "
                       "--symfs, as --debug-dir finds only those that have a build-id"
                     : "give the recorded build with --debug-dir or --symfs",
        debuginfod_is_set(&locator->debuginfod)
            ? ""
            : ", or set DEBUGINFOD_URLS to a debuginfod server that has it");
}

void object_files_close(struct object_files *files)
{
    elf_file_close(&files->code);
    elf_file_close(&files->debug);
}

uint64_t locate_built_ns(const struct recording *recording, const struct object *object,
                         const struct elf_file *code)
{
    AUTO_FREE char *name = object_kept_name(object, KEPT_CODE);
    uint64_t mtime_ns = manifest_mtime_of(&recording->manifest, name);
    mtime_ns = mtime_ns ? mtime_ns : timespec_ns(code->status.st_mtim);
    /* Reproducible builds date their files 0 or 1. */
    return mtime_ns > NS_PER_SECOND ? mtime_ns : recording->features.wall_ns;
}
