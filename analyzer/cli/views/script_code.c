#include "analyzer/cli/views/script_code.h"

#include "analyzer/cli/views/script.h"
#include "analyzer/symbols/elf_names.h"
#include "analyzer/symbols/x86.h"
#include "common/sort.h"

static size_t instruction_size(uint16_t machine, const uint8_t *bytes)
{
    struct x86_instruction x86;
    if (machine == EM_X86_64 || machine == EM_386)
        return x86_decode((struct x86_dialect){machine == EM_X86_64, false}, bytes,
                          LONGEST_INSTRUCTION_BYTES, 0, &x86)
                   ? x86.size_bytes
                   : 0;
    return machine == EM_AARCH64 ? 4 : 0;
}

static void read_instruction(const struct elf_file *file, uint64_t offset,
                             struct sampled_code *code)
{
    Elf_Data *data =
        elf_getdata_rawchunk(file->elf, (int64_t)offset, sizeof(code->bytes), ELF_T_BYTE);
    if (!data || !data->d_buf)
        return;
    memcpy(code->bytes, data->d_buf, sizeof(code->bytes));
    code->size_bytes = (uint8_t)instruction_size(file->header.e_machine, code->bytes);
}

struct sampled_code *script_read_code(struct locator *locator, const struct profile *profile)
{
    struct sampled_code *codes = must_calloc(frames_count(&profile->frames), sizeof(*codes));
    AUTO(keyed_vec_deinit) keyed_vec by_object = {0};
    for (uint32_t id = 0; id < frames_count(&profile->frames); id++) {
        struct frame frame = frame_of(&profile->frames, id);
        if (object_is_elf(&profile->objects.items[frame.object]) &&
            !(frame.flags & (FRAME_RETURN | FRAME_DATA | FRAME_UNCERTAIN)))
            vec_push(&by_object, (struct keyed){frame.object, id});
    }
    vec_sort_by_key(&by_object);
    for (size_t at = 0; at < by_object.count;) {
        uint64_t object = by_object.items[at].key;
        AUTO(elf_names_close) struct elf_names names;
        elf_names_open(&names, &profile->objects.items[object], locator);
        bool has_code = names.files.status == STATUS_FOUND && elf_file_has_code(&names.files.code);
        for (; at < by_object.count && by_object.items[at].key == object; at++) {
            uint32_t id = (uint32_t)by_object.items[at].value;
            if (has_code)
                read_instruction(&names.files.code, frame_of(&profile->frames, id).offset,
                                 &codes[id]);
        }
    }
    return codes;
}

void script_add_code(uint32_t fields, const struct sampled_code *code, struct buf *out)
{
    size_t size = code ? code->size_bytes : 0;
    if (fields & FIELD_CODE_SIZE)
        buf_printf(out, " ilen: %zu", size);
    for (size_t i = 0; (fields & FIELD_CODE) && i < size; i++)
        buf_printf(out, "%s %02x", i ? "" : " insn:", code->bytes[i]);
}
