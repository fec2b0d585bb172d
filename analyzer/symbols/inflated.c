#include "analyzer/symbols/inflated.h"

#include "common/file.h"
#include "format/layout.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdatomic.h>
#include <zstd.h>

struct inflated_section {
    char *key;
    atomic_size_t users;
    pthread_mutex_t lock; /* of the rest */
    bool was_tried;
    char *bytes; /* NULL if it is damaged */
};

/* A compressed section of an open file. */
struct packed {
    Elf_Scn *section;
    GElf_Shdr header;
    GElf_Chdr compression;
    const char *bytes;
    size_t size_bytes;
};

/* Start with a zeroed one. */
static bool next_packed(const struct elf_file *file, struct packed *packed)
{
    const GElf_Chdr *compression = &packed->compression;
    size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    while ((packed->section = elf_nextscn(file->elf, packed->section))) {
        if (!gelf_getshdr(packed->section, &packed->header) ||
            packed->header.sh_type != SHT_PROGBITS ||
            !gelf_getchdr(packed->section, &packed->compression) ||
            (compression->ch_type != ELFCOMPRESS_ZLIB &&
             compression->ch_type != COMPRESSED_WITH_ZSTD) ||
            compression->ch_size / MAX_INFLATION > packed->header.sh_size)
            continue;
        const Elf_Data *data = elf_getdata(packed->section, NULL);
        if (data && elf_rawdata(packed->section, NULL)) {
            packed->bytes = (const char *)data->d_buf + skipped;
            packed->size_bytes = data->d_size - skipped;
            return true;
        }
    }
    return false;
}

static bool decompress_into(const struct packed *packed, void *to, size_t to_bytes)
{
    if (packed->compression.ch_type == COMPRESSED_WITH_ZSTD)
        return ZSTD_decompress(to, to_bytes, packed->bytes, packed->size_bytes) == to_bytes;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        out_of_memory();
    bool is_whole = libdeflate_zlib_decompress(decompressor, packed->bytes, packed->size_bytes, to,
                                               to_bytes, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return is_whole;
}

static char *decompress(const struct packed *packed)
{
    char *bytes = must_reallocarray(NULL, packed->compression.ch_size, 1);
    if (decompress_into(packed, bytes, packed->compression.ch_size))
        return bytes;
    free(bytes);
    return NULL;
}

/* libelf has two views of a section: libdw reads the raw one from 0.189 on, and the other before.
 */
static void replace_contents(struct packed *packed, void *bytes)
{
    Elf_Data *data = elf_getdata(packed->section, NULL), *raw = elf_rawdata(packed->section, NULL);
    packed->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    packed->header.sh_size = packed->compression.ch_size;
    if (bytes && gelf_update_shdr(packed->section, &packed->header))
        *raw = *data = (Elf_Data){.d_buf = bytes,
                                  .d_type = ELF_T_BYTE,
                                  .d_version = EV_CURRENT,
                                  .d_size = packed->compression.ch_size,
                                  .d_align = 1};
}

void elf_inflate_sections(struct elf_file *file)
{
    for (struct packed packed = {0}; next_packed(file, &packed);) {
        char *bytes = decompress(&packed);
        vec_push(&file->inflated, bytes);
        replace_contents(&packed, bytes);
    }
}

/* A file in memory has no status. There, the stream's end, with its checksum, helps the name. */
static char *key_of(const struct elf_file *file, const struct packed *packed)
{
    uint64_t tail = 0;
    size_t tail_bytes = min_u64(sizeof(tail), packed->size_bytes);
    memcpy(&tail, packed->bytes + packed->size_bytes - tail_bytes, tail_bytes);
    return must_asprintf("%jx %jx %" PRIx64 " %zx %zx %" PRIx64 " %" PRIx64 " %s %s",
                         (uintmax_t)file->status.st_dev, (uintmax_t)file->status.st_ino,
                         timespec_ns(file->status.st_mtim), elf_ndxscn(packed->section),
                         packed->size_bytes, packed->compression.ch_size, tail,
                         build_id_hex(&file->build_id).text, file->fd < 0 ? file->path : "");
}

/* Takes over `key`. */
static struct inflated_section *hold(struct inflated_sections *sections, char *key)
{
    struct inflated_section *found = NULL;
    pthread_mutex_lock(&sections->lock);
    VEC_EACH (section, &sections->all)
        found = strcmp((*section)->key, key) != 0 ? found : *section;
    if (found) {
        free(key);
    } else {
        found = must_malloc(sizeof(*found));
        *found = (struct inflated_section){.key = key, .lock = PTHREAD_MUTEX_INITIALIZER};
        vec_push(&sections->all, found);
    }
    found->users++;
    pthread_mutex_unlock(&sections->lock);
    return found;
}

static void fill(struct inflated_section *section, const struct packed *packed, bool waits)
{
    if ((waits ? pthread_mutex_lock : pthread_mutex_trylock)(&section->lock) != 0)
        return;
    if (!section->was_tried)
        section->bytes = decompress(packed);
    section->was_tried = true;
    pthread_mutex_unlock(&section->lock);
}

void inflated_share(struct inflated_sections *sections, struct elf_file *file,
                    section_test *is_wanted, inflated_vec *held)
{
    VEC(struct packed) wanted = {0};
    size_t names = 0, first = held->count;
    elf_getshdrstrndx(file->elf, &names);
    for (struct packed packed = {0}; next_packed(file, &packed);) {
        const char *name = elf_strptr(file->elf, names, packed.header.sh_name);
        if (name && is_wanted(name)) {
            vec_push(&wanted, packed);
            vec_push(held, hold(sections, key_of(file, &packed)));
        } else {
            packed.header.sh_type = SHT_NOBITS; /* or libdw would decompress it */
            gelf_update_shdr(packed.section, &packed.header);
        }
    }
    if (wanted.count)
        inflated_trim(sections);
    for (size_t i = 0; i < wanted.count; i++)
        fill(held->items[first + i], &wanted.items[i], false);
    for (size_t i = 0; i < wanted.count; i++) {
        fill(held->items[first + i], &wanted.items[i], true);
        replace_contents(&wanted.items[i], held->items[first + i]->bytes);
    }
    vec_deinit(&wanted);
}

void inflated_release(inflated_vec *held)
{
    VEC_EACH (section, held)
        (*section)->users--;
    vec_deinit(held);
}

void inflated_trim(struct inflated_sections *sections)
{
    pthread_mutex_lock(&sections->lock);
    size_t kept = 0;
    VEC_EACH (each, &sections->all) {
        struct inflated_section *section = *each;
        if (section->users) {
            sections->all.items[kept++] = section;
            continue;
        }
        free(section->key);
        free(section->bytes);
        free(section);
    }
    sections->all.count = kept;
    if (!kept)
        vec_deinit(&sections->all);
    pthread_mutex_unlock(&sections->lock);
}
