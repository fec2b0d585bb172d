#include "analyzer/symbols/object_rules.h"

#include "analyzer/symbols/bare_code.h"
#include "analyzer/symbols/elf_symbols.h"
#include "analyzer/symbols/inflated.h"
#include "analyzer/unwind/landmarks.h"
#include "common/map64.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum { MAX_OPS = 255 };
/* What a rule takes, with its index and libdw's notes on its function. */
enum { BYTES_PER_RULE = 192 };

/* aarch64's signal trampoline, `mov x8, #139; svc #0`, and where the kernel saved x0 above it. */
#define SIGRETURN_CODE UINT64_C(0xd4000001d2801168)
enum { SIGNAL_CONTEXT_OFFSET = 312 };

struct object_rules {
    const struct architecture *architecture;
    pthread_mutex_t lock;
    enum rules_need need; /* the next thing to be given */
    bool is_vdso;
    struct elf_file code, debug;
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* for .debug_frame */
    struct bare_code bare;
    VEC(struct span) stubs;
    struct map64 numbers; /* by twice the file offset, plus one for a return address */
    VEC(struct unwind_rule *) rules;
    _Atomic uint64_t size_bytes;
};

/* A rule while it is put together. */
struct parts {
    struct recipe cfa, recipes[MAX_REGISTERS];
    struct unwind_op ops[MAX_OPS];
    uint8_t recipe_count, op_count, return_register;
    bool is_outermost, is_planted, is_guess, is_signal;
};

static struct unwind_rule *assemble(const struct parts *parts)
{
    size_t recipe_bytes = parts->recipe_count * sizeof(struct recipe),
           op_bytes = parts->op_count * sizeof(struct unwind_op);
    struct unwind_rule *rule = must_malloc(sizeof(*rule) + recipe_bytes + op_bytes);
    *rule = (struct unwind_rule){parts->is_outermost,
                                 parts->is_planted,
                                 parts->is_guess,
                                 parts->is_signal,
                                 parts->return_register,
                                 parts->recipe_count,
                                 memcpy(rule->recipes + parts->recipe_count, parts->ops, op_bytes),
                                 parts->cfa};
    memcpy(rule->recipes, parts->recipes, recipe_bytes);
    return rule;
}

static bool fits_offset(uint64_t number)
{
    return (int64_t)number == (int32_t)number;
}

/* libdw describes a place; unless it says that it is a value, we must read what is there. */
static bool compile(struct parts *parts, const struct architecture *architecture,
                    const Dwarf_Op *ops, size_t count, bool is_value, struct recipe *recipe)
{
    if (count && ops[count - 1].atom == DW_OP_stack_value) {
        is_value = true;
        count--;
    }
    bool is_register =
        count == 1 && (ops->atom == DW_OP_regx || (is_value && ops->atom == DW_OP_bregx));
    if (is_register && ops->number < architecture->register_count && fits_offset(ops->number2)) {
        recipe->kind = RECIPE_REGISTER;
        recipe->base = (uint8_t)ops->number;
        recipe->offset = ops->atom == DW_OP_regx ? 0 : (int32_t)ops->number2;
        return true;
    }
    if (!is_value && count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
        ops[1].atom == DW_OP_plus_uconst && fits_offset(ops[1].number)) {
        recipe->kind = RECIPE_AT_CFA;
        recipe->offset = (int32_t)ops[1].number;
        return true;
    }
    if (!count || parts->op_count + count >= MAX_OPS)
        return false;
    recipe->kind = RECIPE_EXPRESSION;
    recipe->offset = parts->op_count;
    recipe->op_count = (uint8_t)(count + !is_value);
    for (size_t i = 0; i < count; i++)
        parts->ops[parts->op_count++] =
            (struct unwind_op){ops[i].atom, ops[i].number, ops[i].number2};
    if (!is_value)
        parts->ops[parts->op_count++] = (struct unwind_op){.atom = DW_OP_deref};
    return true;
}

struct unwind_rule *rule_from_cfi(const struct architecture *architecture, Dwarf_CFI *cfi,
                                  uint64_t svma)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    if (!cfi || dwarf_cfi_addrframe(cfi, svma, &frame) != 0)
        return NULL;
    struct parts parts = {0};
    Dwarf_Op *ops, own_ops[3];
    size_t count;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &parts.is_signal);
    if (return_register < 0 || return_register >= architecture->register_count ||
        dwarf_frame_cfa(frame, &ops, &count) != 0 ||
        !compile(&parts, architecture, ops, count, true, &parts.cfa))
        return NULL;
    parts.return_register = (uint8_t)return_register;
    for (uint8_t number = 0; number < architecture->register_count; number++) {
        if (dwarf_frame_register(frame, number, own_ops, &ops, &count) != 0)
            continue;
        struct recipe *recipe = &parts.recipes[parts.recipe_count];
        recipe->target = number;
        /* That the stack pointer becomes the CFA goes without saying. */
        bool is_implied =
            number == architecture->sp && count == 2 && ops[1].atom == DW_OP_stack_value;
        if (!count && number == return_register)
            parts.is_outermost = ops != NULL; /* "undefined", as against "unchanged" */
        else if (count && !is_implied)
            parts.recipe_count += compile(&parts, architecture, ops, count, false, recipe);
    }
    return assemble(&parts);
}

/* For a frame whose return address is where the call left it. */
static struct unwind_rule *plain_rule(const struct architecture *architecture, struct recipe cfa,
                                      int32_t fp_offset)
{
    struct parts parts = {.cfa = cfa, .return_register = architecture->link};
    if (architecture->link == architecture->pc)
        parts.recipes[parts.recipe_count++] = (struct recipe){
            .target = architecture->pc, .kind = RECIPE_AT_CFA, .offset = -architecture->word_bytes};
    if (fp_offset)
        parts.recipes[parts.recipe_count++] =
            (struct recipe){.target = architecture->fp, .kind = RECIPE_AT_CFA, .offset = fp_offset};
    return assemble(&parts);
}

/* Most linkers give the PLT no CFI. A stub has touched nothing since the call. */
static struct unwind_rule *rule_for_stub(const struct architecture *architecture)
{
    int32_t offset = architecture->link == architecture->pc ? architecture->word_bytes : 0;
    return plain_rule(
        architecture,
        (struct recipe){.base = architecture->sp, .kind = RECIPE_REGISTER, .offset = offset}, 0);
}

/* The stack pointer is at a ucontext_t. */
static struct unwind_rule *rule_for_x86_64_sigreturn(const struct architecture *architecture)
{
    enum { REGISTERS_OFFSET = 40 };
    static const uint8_t saved[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
    struct parts parts = {
        .cfa = {.base = architecture->sp, .kind = RECIPE_REGISTER, .offset = REGISTERS_OFFSET},
        .return_register = architecture->pc,
        .is_signal = true};
    for (; parts.recipe_count < ARRAY_SIZE(saved); parts.recipe_count++)
        parts.recipes[parts.recipe_count] = (struct recipe){.target = saved[parts.recipe_count],
                                                            .kind = RECIPE_AT_CFA,
                                                            .offset = 8 * parts.recipe_count};
    return assemble(&parts);
}

/* `svma` is of the next instruction to run. */
static struct unwind_rule *rule_from_code(const struct object_rules *known, uint64_t svma,
                                          bool is_return)
{
    const struct architecture *architecture = known->architecture;
    /*
     * No call comes before the start of a function. It is returned to if it is a signal trampoline,
     * or if makecontext() has said so.
     */
    struct unwind_rule *rule =
        is_return ? rule_from_cfi(architecture, known->eh_frame, svma) : NULL;
    if (rule && rule->is_signal)
        return rule;
    bool follows_padding =
        rule && known->bare.piece_count && !bare_code_at(&known->bare, svma - 1).left;
    free(rule);
    if (follows_padding)
        return assemble(&(struct parts){.is_outermost = true, .is_planted = true});
    struct inferred_frame frame = {.shape =
                                       landmark_at(architecture, &known->bare, svma, is_return)};
    if (!frame.shape)
        frame = infer_frame(architecture, &known->bare, svma, is_return);
    switch (frame.shape) {
    case SHAPE_ORDINARY:
    case SHAPE_GUESSED:
        rule = plain_rule(architecture, frame.cfa, frame.fp_offset);
        rule->is_guess = frame.shape == SHAPE_GUESSED;
        return rule;
    case SHAPE_OUTERMOST:
        return assemble(&(struct parts){.is_outermost = true});
    case SHAPE_SIGRETURN:
        return rule_for_x86_64_sigreturn(architecture);
    default:
        return NULL;
    }
}

/* aarch64's vdso has none for its signal trampoline either. */
static struct unwind_rule *rule_for_sigreturn(const struct architecture *architecture,
                                              const struct elf_file *vdso, uint64_t file_offset)
{
    size_t size;
    const char *image = elf_rawfile(vdso->elf, &size);
    struct cursor code = cursor_over(image, image ? size : 0, HOST_IS_BIG_ENDIAN);
    cursor_take(&code, (file_offset + 1) & ~(uint64_t)3);
    if (cursor_u64(&code) != SIGRETURN_CODE)
        return NULL;
    struct parts parts = {
        .cfa = {.base = architecture->sp, .kind = RECIPE_REGISTER, .offset = SIGNAL_CONTEXT_OFFSET},
        .return_register = architecture->pc,
        .is_signal = true};
    for (; parts.recipe_count < architecture->register_count; parts.recipe_count++)
        parts.recipes[parts.recipe_count] = (struct recipe){
            .target = parts.recipe_count, .kind = RECIPE_AT_CFA, .offset = 8 * parts.recipe_count};
    return assemble(&parts);
}

static bool is_any(const char *section)
{
    return *section;
}

static bool is_debug_frame(const char *section)
{
    return strcmp(section, ".debug_frame") == 0;
}

static uint64_t section_bytes(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    return elf_file_section(file, name, &header) ? header.sh_size : 0;
}

/*
 * libdw uses the index of .eh_frame only if its section comes first, and otherwise reads every
 * entry, which takes a large library a fifth of a second. gold, mold and BOLT put it second.
 */
static void put_index_first(const struct elf_file *code)
{
    GElf_Shdr frames_header, index_header;
    Elf_Scn *frames = elf_file_section(code, ".eh_frame", &frames_header),
            *index = elf_file_section(code, ".eh_frame_hdr", &index_header);
    if (frames && index && elf_ndxscn(frames) < elf_ndxscn(index)) {
        gelf_update_shdr(frames, &index_header);
        gelf_update_shdr(index, &frames_header);
    }
}

/* Thousands of objects may be open at once, so none keeps a descriptor. */
static void take_code(struct object_rules *known, struct object_files *files)
{
    struct elf_file *code = &known->code;
    const struct architecture *own =
        architecture_for(known->architecture, files->code.header.e_machine);
    if (files->status != STATUS_FOUND || !own)
        return;
    known->architecture = own;
    *code = files->code;
    files->code = (struct elf_file){0};
    /* Its bytes are needed later. libelf leaks what it has read if it is asked for them then. */
    if (known->is_vdso)
        error_free(elf_copy_map(code, is_any));
    GElf_Shdr header;
    for (const char *const *name = plt_section_names; *name; name++)
        if (elf_file_section(code, *name, &header))
            vec_push(&known->stubs, (struct span){header.sh_addr, header.sh_addr + header.sh_size});
    put_index_first(code);
    known->eh_frame = dwarf_getcfi_elf(code->elf);
    known->size_bytes += section_bytes(code, ".eh_frame") + section_bytes(code, ".eh_frame_hdr");
    elf_file_release_descriptor(code);
}

static void take_debug_frame(struct object_rules *known, struct object_files *files)
{
    if (known->code.elf && files->status == STATUS_FOUND)
        known->size_bytes += bare_code_read(&known->bare, &files->code);
    if (known->is_vdso) /* its entry is that of system calls */
        known->bare.entry_svma = 0;
    struct elf_file *holder =
        section_bytes(&files->code, ".debug_frame") ? &files->code : &files->debug;
    if (!section_bytes(holder, ".debug_frame") || failed(elf_copy_map(holder, is_debug_frame)))
        return;
    elf_inflate_sections(holder);
    known->dwarf = dwarf_begin_elf(holder->elf, DWARF_C_READ, NULL);
    known->size_bytes += 4 * section_bytes(holder, ".debug_frame");
    elf_file_release_descriptor(holder);
    known->debug = *holder;
    *holder = (struct elf_file){0};
    /* The section has no index. Looking for what is not there has libdw make one now. */
    free(rule_from_cfi(known->architecture, dwarf_getcfi(known->dwarf), UINT64_MAX));
}

/* Until `need` moves on, no other thread looks at what is filled in here. */
enum rules_need object_rules_give(struct object_rules *known, struct object_files *files)
{
    (known->need == RULES_NEED_CODE ? take_code : take_debug_frame)(known, files);
    pthread_mutex_lock(&known->lock);
    known->need = known->need == RULES_NEED_CODE ? RULES_NEED_DEBUG_FRAME : RULES_NEED_NOTHING;
    pthread_mutex_unlock(&known->lock);
    return known->need;
}

static struct unwind_rule *rule_from_debug_frame(const struct object_rules *known, uint64_t svma)
{
    const struct architecture *architecture = known->architecture;
    struct unwind_rule *rule = rule_from_cfi(architecture, dwarf_getcfi(known->dwarf), svma);
    /* Go does not say that every frame has the frame pointer at its top. */
    if (!rule || !known->bare.is_go || architecture->elf_machine != EM_X86_64 ||
        rule->cfa.kind != RECIPE_REGISTER || rule->cfa.offset <= 8 ||
        rule_restores(rule, architecture->fp))
        return rule;
    const struct recipe cfa = rule->cfa;
    free(rule);
    return plain_rule(architecture, cfa, -16);
}

static enum rules_need make_rule(const struct object_rules *known, struct frame frame,
                                 struct unwind_rule **rule)
{
    if (known->need == RULES_NEED_CODE)
        return RULES_NEED_CODE;
    const struct architecture *architecture = known->architecture;
    uint64_t file_offset = frame.offset, svma;
    bool is_return = frame.flags & FRAME_RETURN;
    if (!elf_file_svma(&known->code, file_offset, false, &svma))
        return RULES_NEED_NOTHING;
    if (known->is_vdso && architecture->elf_machine == EM_AARCH64)
        *rule = rule_for_sigreturn(architecture, &known->code, file_offset);
    *rule = *rule ? *rule : rule_from_cfi(architecture, known->eh_frame, svma);
    VEC_EACH (stubs, &known->stubs)
        if (!*rule && svma >= stubs->begin && svma < stubs->end)
            *rule = rule_for_stub(architecture);
    if (!*rule && known->need == RULES_NEED_DEBUG_FRAME)
        return RULES_NEED_DEBUG_FRAME;
    if (!*rule && !landmark_at(architecture, &known->bare, svma + is_return, is_return))
        *rule = rule_from_debug_frame(known, svma);
    *rule = *rule ? *rule : rule_from_code(known, svma + is_return, is_return);
    return RULES_NEED_NOTHING;
}

enum rules_need object_rules_find(struct object_rules *known, struct frame frame,
                                  const struct unwind_rule **rule)
{
    uint64_t key = 2 * frame.offset + !!(frame.flags & FRAME_RETURN);
    pthread_mutex_lock(&known->lock);
    uint32_t number = map64_get(&known->numbers, key);
    struct unwind_rule *found = number == NO_ID ? NULL : known->rules.items[number];
    enum rules_need need = number == NO_ID ? make_rule(known, frame, &found) : RULES_NEED_NOTHING;
    if (number == NO_ID && need == RULES_NEED_NOTHING) {
        map64_number(&known->numbers, key);
        vec_push(&known->rules, found);
        known->size_bytes += BYTES_PER_RULE;
    }
    pthread_mutex_unlock(&known->lock);
    *rule = found;
    return need;
}

struct object_rules *object_rules_create(const struct architecture *architecture,
                                         const struct object *object)
{
    struct object_rules *known = must_malloc(sizeof(*known));
    *known = (struct object_rules){.architecture = architecture,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .need = RULES_NEED_CODE,
                                   .is_vdso = object->key.kind == OBJECT_VDSO};
    return known;
}

uint64_t object_rules_bytes(const struct object_rules *known)
{
    return known->size_bytes;
}

void object_rules_destroy(struct object_rules *known)
{
    if (!known)
        return;
    VEC_EACH (rule, &known->rules)
        free(*rule);
    vec_deinit(&known->rules);
    vec_deinit(&known->stubs);
    bare_code_deinit(&known->bare);
    map64_deinit(&known->numbers);
    dwarf_cfi_end(known->eh_frame);
    dwarf_end(known->dwarf);
    elf_file_close(&known->code);
    elf_file_close(&known->debug);
    free(known);
}
