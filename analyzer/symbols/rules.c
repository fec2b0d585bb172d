#include "analyzer/symbols/rules.h"

#include "analyzer/symbols/elf_symbols.h"
#include "common/map64.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum { MAX_OPS = 255 };

/* aarch64's signal trampoline, `mov x8, #139; svc #0`, and where the kernel saved x0 above it. */
#define SIGRETURN_CODE UINT64_C(0xd4000001d2801168)
enum { SIGNAL_CONTEXT_OFFSET = 312 };

struct object_rules {
    pthread_mutex_t lock;
    bool is_open, has_tried_debug_frame;
    struct object_files files;
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* for .debug_frame */
    VEC(struct span) stubs;
    struct map64 numbers; /* by file offset */
    VEC(struct unwind_rule *) rules;
};

struct rule_book {
    const struct objects *objects;
    struct locator *locator;
    const struct architecture *architecture;
    struct object_rules *by_object;
    size_t object_count; /* objects may be added, though not while it is in use */
};

/* A rule while it is put together. */
struct parts {
    struct recipe cfa, recipes[MAX_REGISTERS];
    struct unwind_op ops[MAX_OPS];
    uint8_t recipe_count, op_count, return_register;
    bool is_outermost, is_signal;
};

static struct unwind_rule *assemble(const struct parts *parts)
{
    size_t recipe_bytes = parts->recipe_count * sizeof(struct recipe),
           op_bytes = parts->op_count * sizeof(struct unwind_op);
    struct unwind_rule *rule = must_malloc(sizeof(*rule) + recipe_bytes + op_bytes);
    *rule = (struct unwind_rule){parts->is_outermost,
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

static struct unwind_rule *rule_from_cfi(const struct architecture *architecture, Dwarf_CFI *cfi,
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

/* Most linkers give the PLT no CFI. A stub has touched nothing since the call. */
static struct unwind_rule *rule_for_stub(const struct architecture *architecture)
{
    bool is_on_stack = architecture->link == architecture->pc;
    return assemble(&(struct parts){
        .cfa = {.base = architecture->sp, .kind = RECIPE_REGISTER, .offset = is_on_stack ? 8 : 0},
        .recipes = {{.target = architecture->pc, .kind = RECIPE_AT_CFA, .offset = -8}},
        .recipe_count = is_on_stack,
        .return_register = architecture->link});
}

/* aarch64's vdso has none for its signal trampoline either. */
static struct unwind_rule *rule_for_sigreturn(const struct architecture *architecture,
                                              const struct elf_file *vdso, struct frame frame)
{
    size_t size;
    const char *image = elf_rawfile(vdso->elf, &size);
    struct cursor code = cursor_over(image, image ? size : 0, HOST_IS_BIG_ENDIAN);
    cursor_take(&code, (frame.offset + 1) & ~(uint64_t)3);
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

/* Thousands of objects may be open at once, so none keeps a descriptor. */
static void open_object(const struct rule_book *book, const struct object *object,
                        struct object_rules *known)
{
    known->is_open = true;
    struct elf_file *code = &known->files.code;
    locate_object(book->locator, object, NEED_CODE, &known->files);
    if (known->files.status != STATUS_FOUND ||
        code->header.e_machine != book->architecture->elf_machine) {
        object_files_close(&known->files);
        return;
    }
    /* Its bytes are needed later. libelf leaks what it has read if it is asked for them then. */
    if (object->key.kind == OBJECT_VDSO)
        error_free(elf_copy_map(code, is_any));
    GElf_Shdr header;
    for (const char *const *name = plt_section_names; *name; name++)
        if (elf_file_section(code, *name, &header))
            vec_push(&known->stubs, (struct span){header.sh_addr, header.sh_addr + header.sh_size});
    known->eh_frame = dwarf_getcfi_elf(code->elf);

    elf_file_release_descriptor(code);
}

static Dwarf_CFI *debug_frame_of(const struct rule_book *book, const struct object *object,
                                 struct object_rules *known)
{
    if (!known->has_tried_debug_frame) {
        known->has_tried_debug_frame = true;
        AUTO(object_files_close) struct object_files files;
        locate_object(book->locator, object, NEED_DWARF, &files);
        GElf_Shdr header;
        struct elf_file *holder =
            elf_file_section(&files.code, ".debug_frame", &header) ? &files.code : &files.debug;
        if (elf_file_section(holder, ".debug_frame", &header) &&
            !failed(elf_copy_map(holder, is_debug_frame))) {
            known->dwarf = dwarf_begin_elf(holder->elf, DWARF_C_READ, NULL);
            elf_file_release_descriptor(holder);
            elf_file_close(&known->files.debug);
            known->files.debug = *holder;
            *holder = (struct elf_file){0};
        }
    }
    return dwarf_getcfi(known->dwarf);
}

static struct unwind_rule *make_rule(const struct rule_book *book, const struct object *object,
                                     struct object_rules *known, struct frame frame)
{
    const struct architecture *architecture = book->architecture;
    uint64_t svma;
    if (!elf_file_svma(&known->files.code, frame.offset, false, &svma))
        return NULL;
    struct unwind_rule *rule = NULL;
    if (object->key.kind == OBJECT_VDSO && architecture->elf_machine == EM_AARCH64)
        rule = rule_for_sigreturn(architecture, &known->files.code, frame);
    rule = rule ? rule : rule_from_cfi(architecture, known->eh_frame, svma);
    VEC_EACH (stubs, &known->stubs)
        if (!rule && svma >= stubs->begin && svma < stubs->end)
            rule = rule_for_stub(architecture);
    return rule ? rule : rule_from_cfi(architecture, debug_frame_of(book, object, known), svma);
}

const struct unwind_rule *rule_book_find(struct rule_book *book, struct frame frame)
{
    const struct object *object = &book->objects->items[frame.object];
    if (!object_is_elf(object))
        return NULL;
    struct object_rules *known = &book->by_object[frame.object];
    pthread_mutex_lock(&known->lock);
    if (!known->is_open)
        open_object(book, object, known);
    uint32_t number = map64_number(&known->numbers, frame.offset);
    if (number >= known->rules.count)
        vec_push(&known->rules, make_rule(book, object, known, frame));
    const struct unwind_rule *rule = known->rules.items[number];
    pthread_mutex_unlock(&known->lock);
    return rule;
}

struct rule_book *rule_book_create(const struct objects *objects, struct locator *locator,
                                   const struct architecture *architecture)
{
    struct rule_book *book = must_malloc(sizeof(*book));
    *book = (struct rule_book){objects, locator, architecture,
                               must_calloc(objects->count, sizeof(struct object_rules)),
                               objects->count};
    for (size_t i = 0; i < objects->count; i++)
        pthread_mutex_init(&book->by_object[i].lock, NULL);
    return book;
}

void rule_book_destroy(struct rule_book *book)
{
    for (size_t i = 0; book && i < book->object_count; i++) {
        struct object_rules *known = &book->by_object[i];
        VEC_EACH (rule, &known->rules)
            free(*rule);
        vec_deinit(&known->rules);
        vec_deinit(&known->stubs);
        map64_deinit(&known->numbers);
        dwarf_cfi_end(known->eh_frame);
        dwarf_end(known->dwarf);
        object_files_close(&known->files);
    }
    if (book)
        free(book->by_object);
    free(book);
}
