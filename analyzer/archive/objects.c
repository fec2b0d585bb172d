/* Packs the ELF files that frames lie in, with their debug information and their sources. */
#include "analyzer/archive/contents.h"

#include "analyzer/archive/reduce.h"
#include "analyzer/symbols/source_file.h"
#include "common/file.h"
#include "common/sort.h"
#include "common/units.h"
#include "format/layout.h"

#include <fcntl.h>

/* From the very descriptor whose identity was checked. Takes over `name`. */
static struct error *add_elf(struct contents *contents, char *name, const struct elf_file *file)
{
    struct member member = {
        .name = name, .rank = RANK_OBJECT, .mtime_ns = timespec_ns(file->status.st_mtim)};
    if (contents->manifest.objects == OBJECTS_SYMBOLS && elf_reduce(file, &member.blob))
        return packer_add(&contents->packer, member);
    if (file->fd >= 0 && (uint64_t)file->status.st_size > MAX_OBJECT_BYTES) {
        vec_push(&contents->complaints,
                 must_asprintf("%s: it is larger than the limit of %s; %s", file->path,
                               format_size(MAX_OBJECT_BYTES).text,
                               contents->manifest.objects == OBJECTS_SYMBOLS
                                   ? "copy it by hand, and give it with --debug-dir"
                                   : "give --objects=symbols"));
        free(name);
        return NULL;
    }
    if (file->fd < 0) {
        struct buf image = {0};
        buf_add(&image, file->image, file->image_bytes);
        member.blob = blob_of_buf(&image);
        return packer_add(&contents->packer, member);
    }
    int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0) {
        free(name);
        return error_advise(error_errno("cannot hold %s open", file->path), "raise ulimit -n");
    }
    member.owns_fd = true;
    blob_add_extent(&member.blob, fd, 0, (uint64_t)file->status.st_size);
    return packer_add(&contents->packer, member);
}

static struct error *add_supplement(struct contents *contents, const struct elf_file *holder)
{
    AUTO(elf_file_close) struct elf_file shared = {0};
    const char *link;
    if (!locate_supplement(&contents->session->locator, holder, &link, &shared)) {
        if (link)
            vec_push(&contents->complaints,
                     must_asprintf("%s: it is missing; give it with --debug-dir", link));
        return NULL;
    }
    return add_elf(
        contents,
        kept_object_name(&(struct file_identity){.build_id = shared.build_id}, KEPT_DEBUG),
        &shared);
}

static void describe_frames(struct session *session, const u64_vec *offsets, struct source_job *job)
{
    VEC_EACH (offset, offsets)
        vec_push(&job->places, source_place_at(*offset, (uint32_t)job->places.count));
    source_job_run(job, &session->machine.objects.items[job->object], &session->locator,
                   &(struct source_options){true, true, true});
}

/* libdw finds .dwo files only by their paths, so what they say of the frames is packed in their
 * place. */
static struct error *add_source_table(struct contents *contents, const struct source_job *job,
                                      const u64_vec *offsets)
{
    struct buf text = {0};
    source_table_format(job, offsets, &text);
    return packer_add(
        &contents->packer,
        (struct member){.name = object_kept_name(
                            &contents->session->machine.objects.items[job->object], KEPT_LINES),
                        .rank = RANK_OBJECT,
                        .blob = blob_of_buf(&text)});
}

static struct error *add_source(struct contents *contents, const char *path, uint64_t built_ns)
{
    AUTO(source_file_deinit) struct source_file file = {0};
    if (failed(source_file_load(&file, &contents->session->locator, path))) {
        vec_push(&contents->missing_sources, must_strdup(path));
        return NULL;
    }
    if (source_is_newer(&file, built_ns))
        vec_push(&contents->newer_sources, must_strdup(path));
    contents->counts.sources++;
    return packer_add(&contents->packer, (struct member){.name = source_stored_name(path),
                                                         .rank = RANK_OBJECT,
                                                         .blob = blob_of_buf(&file.text),
                                                         .mtime_ns = file.mtime_ns});
}

static struct error *add_sources(struct contents *contents, const struct source_job *job,
                                 uint64_t built_ns, struct intern *seen)
{
    AUTO(u32_vec_deinit) u32_vec files = {0};
    VEC_EACH (place, &job->places)
        vec_push(&files, place->line.file);
    VEC_EACH (call, &job->calls)
        vec_push(&files, call->call_line.file);
    VEC_EACH (file, &files) {
        uint32_t count = intern_count(seen);
        if (*file != NO_ID && intern_string(seen, intern_text(&job->strings, *file)) == count)
            TRY(add_source(contents, intern_text(seen, count), built_ns));
    }
    return NULL;
}

static struct error *add_files(struct contents *contents, const struct object *object,
                               struct object_files *files)
{
    struct locator *locator = &contents->session->locator;
    bool is_full = contents->manifest.objects == OBJECTS_FULL;
    if (object->key.kind != OBJECT_VDSO || object->key.is_below_4g ||
        contents->session->recording.traits.lacks_system_files)
        TRY(add_elf(contents,
                    object_kept_name(object, files->is_debug_file_alone ? KEPT_DEBUG : KEPT_CODE),
                    &files->code));
    contents->counts.objects++;
    if (is_full)
        locate_debug_file(locator, object, NEED_DWARF, files);
    if (!files->debug.path)
        locate_debug_file(locator, object, NEED_SYMBOLS, files);
    if (files->debug.path && !files->debug_is_partial) {
        contents->counts.debug_files++;
        TRY(add_elf(contents, object_kept_name(object, KEPT_DEBUG), &files->debug));
    }
    return is_full ? add_supplement(contents,
                                    elf_has_dwarf(&files->code) ? &files->code : &files->debug)
                   : NULL;
}

static struct error *add_object(struct contents *contents, uint32_t id, const u64_vec *offsets,
                                struct intern *sources)
{
    struct session *session = contents->session;
    const struct object *object = &session->machine.objects.items[id];
    AUTO(object_files_close) struct object_files files;
    locate_object(&session->locator, object, NEED_CODE, &files);
    if (files.status != STATUS_FOUND) {
        AUTO_FREE char *name = object_kept_name(object, KEPT_CODE);
        manifest_add_absent(&contents->manifest, name, object->path,
                            files.status == STATUS_MISMATCH);
        bool has_id = object->key.identity.build_id.size;
        AUTO_FREE char *advice = locate_advice(&session->locator, has_id, !has_id);
        if (offsets->count && !object->may_hold_jit && files.status != STATUS_NOT_ELF)
            vec_push(
                &contents->complaints,
                files.status == STATUS_FORBIDDEN
                    ? must_asprintf("%s: this user may not read it; run as one who may",
                                    object->path)
                    : must_asprintf("%s: it %s; %s", object->path,
                                    files.status == STATUS_MISMATCH ? "has changed" : "is missing",
                                    advice));
        return NULL;
    }
    TRY(add_files(contents, object, &files));
    GElf_Shdr header;
    bool may_be_split = contents->manifest.objects == OBJECTS_FULL &&
                        (elf_file_section(&files.code, ".debug_addr", &header) ||
                         elf_file_section(&files.debug, ".debug_addr", &header));
    AUTO(source_job_deinit) struct source_job job = {.object = id};
    if (may_be_split || contents->with_sources)
        describe_frames(session, offsets, &job);
    if (job.used_split_units)
        TRY(add_source_table(contents, &job, offsets));
    if (!contents->with_sources)
        return NULL;
    return add_sources(contents, &job, locate_built_ns(&session->recording, object, &files.code),
                       sources);
}

struct error *contents_add_objects(struct contents *contents)
{
    const struct session *session = contents->session;
    const struct objects *objects = &session->machine.objects;
    if (contents->manifest.objects == OBJECTS_NONE)
        return NULL;
    AUTO_FREE u64_vec *offsets = must_calloc(objects->count, sizeof(*offsets));
    AUTO_FREE bool *is_touched = must_calloc(objects->count, sizeof(*is_touched));
    for (uint32_t id = 0; id < frames_count(&contents->scanned.frames); id++) {
        struct frame frame = frame_of(&contents->scanned.frames, id);
        is_touched[frame.object] = object_is_elf(&objects->items[frame.object]);
        if (is_touched[frame.object] && !(frame.flags & FRAME_DATA))
            vec_push(&offsets[frame.object], frame.offset);
    }
    AUTO(intern_deinit) struct intern sources = {0};
    struct error *error = NULL;
    for (uint32_t id = 0; id < objects->count; u64_vec_deinit(&offsets[id++])) {
        vec_sort_by_key(&offsets[id]);
        if (is_touched[id] && !error)
            error = add_object(contents, id, &offsets[id], &sources);
    }
    return error;
}
