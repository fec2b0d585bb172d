#include "analyzer/unwind/unwinder.h"

#include <dwarf.h>
#include <elf.h>

/* A frame pointer further up than this is taken for data, not for a cut stack. */
#define LARGEST_STACK_BYTES (64 * MIB)

/* A signal's frame, with the largest vector registers, is smaller than this. */
#define LARGEST_SIGNAL_FRAME_BYTES (24 * KIB)

enum { EXPRESSION_DEPTH = 16 };

/* clang-format off */
static const struct architecture x86_64 = {
    .elf_machine = EM_X86_64, .register_count = 17, .word_bytes = 8,
    .sp = 7, .fp = 6, .pc = 16, .link = 16, .argument_bit = 5,
    /* ax bx cx dx si di bp sp ip, flags and six segments, r8 to r15 */
    .of_perf_register = {0, 3, 2, 1, 4, 5, 6, 7, 16, -1, -1, -1, -1, -1, -1, -1,
                         8, 9, 10, 11, 12, 13, 14, 15, -1, -1, -1, -1, -1, -1, -1, -1, -1}};
static const struct architecture x86_32 = {
    .elf_machine = EM_386, .register_count = 9, .word_bytes = 4,
    .sp = 4, .fp = 5, .pc = 8, .link = 8, .argument_bit = 1,
    .of_perf_register = {0, 3, 1, 2, 6, 7, 5, 4, 8, -1, -1, -1, -1, -1, -1, -1,
                         -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1}};
static const struct architecture aarch64 = {
    .elf_machine = EM_AARCH64, .register_count = 33, .word_bytes = 8,
    .sp = 31, .fp = 29, .pc = 32, .link = 30, .argument_bit = 0,
    .of_perf_register = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
                         17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32}};
/* clang-format on */

const struct architecture *architecture_of(const char *name, uint64_t register_mask)
{
    if (name ? !strcmp(name, "x86_64") : register_mask == 0xff0fff)
        return &x86_64;
    bool is_aarch64 = name ? !strcmp(name, "aarch64") || !strcmp(name, "arm64")
                           : (uint32_t)(register_mask >> 1) == UINT32_MAX;
    return is_aarch64 ? &aarch64 : NULL;
}

const struct architecture *architecture_for(const struct architecture *host, uint16_t elf_machine)
{
    if (host == &x86_64 && elf_machine == EM_386)
        return &x86_32;
    return host && host->elf_machine == elf_machine ? host : NULL;
}

int argument_place(const struct architecture *host, const struct sample *sample)
{
    const struct architecture *own =
        sample->user_abi == PERF_SAMPLE_REGS_ABI_32 && host == &x86_64 ? &x86_32 : host;
    if (!own || !sample->user_abi || !(sample->user_register_mask >> own->argument_bit & 1))
        return -1;
    return __builtin_popcountll(sample->user_register_mask &
                                ((UINT64_C(1) << own->argument_bit) - 1));
}

bool rule_restores(const struct unwind_rule *rule, uint8_t number)
{
    for (size_t i = 0; i < rule->recipe_count; i++)
        if (rule->recipes[i].target == number)
            return true;
    return false;
}

bool unwinder_init(struct unwinder *unwinder, const struct architecture *architecture,
                   uint64_t register_mask, const struct sample *sample)
{
    if (sample->user_abi == PERF_SAMPLE_REGS_ABI_32)
        architecture = architecture_for(architecture, EM_386);
    if (!architecture || !sample->user_abi)
        return false;
    *unwinder = (struct unwinder){.architecture = architecture,
                                  .stack = sample->user_stack,
                                  .stack_is_full = sample->user_stack_is_full,
                                  .address_mask = UINT64_MAX >> (64 - 8 * architecture->word_bytes),
                                  .is_exact = true};
    if (architecture->word_bytes == 8 && unwinder->stack.left >= 8)
        unwinder->wide_limit = unwinder->stack.left - 7;
    struct cursor values = sample->user_registers;
    for (uint64_t bits = register_mask & ((UINT64_C(1) << MAX_REGISTERS) - 1); bits;
         bits &= bits - 1) {
        uint64_t value = cursor_u64(&values);
        int8_t number = architecture->of_perf_register[__builtin_ctzll(bits)];
        if (number >= 0)
            unwinder->registers[number] = value & unwinder->address_mask;
    }
    unwinder->stack_address = unwinder->registers[architecture->sp];
    return unwinder->stack_address && unwinder_pc(unwinder);
}

static __attribute__((noinline)) bool read_unusual(const struct unwinder *unwinder, uint64_t offset,
                                                   uint64_t *value, enum unwind_result *failure)
{
    const struct cursor *stack = &unwinder->stack;
    if (unwinder->architecture->word_bytes == 4 && offset < stack->left &&
        stack->left - offset >= 4) {
        *value = load_u32(stack->at + offset, stack->swapped);
        return true;
    }
    *failure = stack->left && offset < LARGEST_STACK_BYTES ? UNWIND_TRUNCATED : UNWIND_BROKEN;
    return false;
}

/* Notes in `failure` what a read outside the copy means. */
static ALWAYS_INLINE bool read_stack(const struct unwinder *unwinder, uint64_t address,
                                     uint64_t *value, enum unwind_result *failure)
{
    uint64_t offset = address - unwinder->stack_address;
    if (UNLIKELY(offset >= unwinder->wide_limit))
        return read_unusual(unwinder, offset, value, failure);
    *value = load_u64(unwinder->stack.at + offset, unwinder->stack.swapped);
    return true;
}

static bool combine(uint8_t atom, uint64_t a, uint64_t b, uint64_t *result)
{
    /* clang-format off */
    switch (atom) {
    case DW_OP_plus: *result = a + b; return true;
    case DW_OP_minus: *result = a - b; return true;
    case DW_OP_mul: *result = a * b; return true;
    case DW_OP_and: *result = a & b; return true;
    case DW_OP_or: *result = a | b; return true;
    case DW_OP_xor: *result = a ^ b; return true;
    case DW_OP_shl: *result = b < 64 ? a << b : 0; return true;
    case DW_OP_shr: *result = b < 64 ? a >> b : 0; return true;
    case DW_OP_eq: *result = a == b; return true;
    case DW_OP_ne: *result = a != b; return true;
    case DW_OP_lt: *result = (int64_t)a < (int64_t)b; return true;
    case DW_OP_le: *result = (int64_t)a <= (int64_t)b; return true;
    case DW_OP_gt: *result = (int64_t)a > (int64_t)b; return true;
    case DW_OP_ge: *result = (int64_t)a >= (int64_t)b; return true;
    default: return false;
    }
    /* clang-format on */
}

/* For the operations that only push a value. */
static bool operand(const struct unwinder *unwinder, const struct unwind_op *op, uint64_t cfa,
                    uint64_t *value)
{
    uint8_t atom = op->atom;
    bool is_short_register = atom >= DW_OP_breg0 && atom <= DW_OP_breg31;
    if (is_short_register || atom == DW_OP_bregx) {
        uint64_t number = is_short_register ? (uint64_t)atom - DW_OP_breg0 : op->number;
        if (number >= unwinder->architecture->register_count)
            return false;
        *value = unwinder->registers[number] + (is_short_register ? op->number : op->number2);
        return true;
    }
    bool is_literal = atom >= DW_OP_lit0 && atom <= DW_OP_lit31;
    *value = is_literal                     ? (uint64_t)atom - DW_OP_lit0
             : atom == DW_OP_call_frame_cfa ? cfa
                                            : op->number;
    return is_literal || atom == DW_OP_call_frame_cfa ||
           (atom >= DW_OP_const1u && atom <= DW_OP_consts);
}

/* The straight-line subset of DWARF that PLTs, signal frames and realigned stacks use. */
static bool evaluate(const struct unwinder *unwinder, const struct unwind_op *ops, size_t count,
                     uint64_t cfa, uint64_t *result, enum unwind_result *failure)
{
    uint64_t values[EXPRESSION_DEPTH] = {0};
    size_t depth = 0;
    for (const struct unwind_op *op = ops; op < ops + count; op++) {
        uint64_t *top = &values[depth ? depth - 1 : 0], value;
        if (depth < EXPRESSION_DEPTH && operand(unwinder, op, cfa, &value)) {
            values[depth++] = value;
        } else if (depth && op->atom == DW_OP_deref) {
            if (!read_stack(unwinder, *top, top, failure))
                return false;
        } else if (depth && op->atom == DW_OP_plus_uconst) {
            *top += op->number;
        } else if (depth && depth < EXPRESSION_DEPTH && op->atom == DW_OP_dup) {
            values[depth++] = *top;
        } else if ((depth && op->atom == DW_OP_drop) ||
                   (depth >= 2 && combine(op->atom, top[-1], *top, &top[-1]))) {
            depth--;
        } else {
            return false;
        }
    }
    *result = values[depth ? depth - 1 : 0];
    return depth > 0;
}

static ALWAYS_INLINE bool follow(const struct unwinder *unwinder, const struct unwind_rule *rule,
                                 const struct recipe *recipe, uint64_t cfa, uint64_t *value,
                                 enum unwind_result *failure)
{
    if (LIKELY(recipe->kind == RECIPE_AT_CFA))
        return read_stack(unwinder, cfa + (uint64_t)(int64_t)recipe->offset, value, failure);
    if (recipe->kind == RECIPE_EXPRESSION)
        return evaluate(unwinder, rule->ops + recipe->offset, recipe->op_count, cfa, value,
                        failure);
    *value = unwinder->registers[recipe->base] + (uint64_t)(int64_t)recipe->offset;
    return true;
}

/* A zero ends a stack. But where the leaf should have its caller, it means that the rule is wrong.
 */
static enum unwind_result arrive(struct unwinder *unwinder, uint64_t pc, bool is_exact)
{
    bool was_exact = unwinder->is_exact;
    unwinder->registers[unwinder->architecture->pc] = pc & unwinder->address_mask;
    unwinder->is_exact = is_exact;
    return LIKELY(unwinder_pc(unwinder)) ? UNWIND_CALLER
           : was_exact                   ? UNWIND_BROKEN
                                         : UNWIND_COMPLETE;
}

static enum unwind_result step_by_frame_pointer(struct unwinder *unwinder)
{
    const struct architecture *architecture = unwinder->architecture;
    uint64_t *registers = unwinder->registers, fp = registers[architecture->fp], caller_fp, pc;
    uint64_t word_bytes = architecture->word_bytes;
    enum unwind_result failure = UNWIND_BROKEN;
    /* A zero ends a chain of frames. With no chain, the register may be in use for anything. */
    if (!fp)
        return unwinder->came_by_frame_pointer ||
                       (!unwinder->is_exact && architecture->link != architecture->pc)
                   ? UNWIND_COMPLETE
                   : UNWIND_BROKEN;
    if (fp < registers[architecture->sp] || (fp & (word_bytes - 1)) ||
        !read_stack(unwinder, fp, &caller_fp, &failure) ||
        !read_stack(unwinder, fp + word_bytes, &pc, &failure))
        /* A short copy ended at the top, or at a page that was never touched. Only CFI can tell. */
        return unwinder->stack_is_full ? failure : UNWIND_BROKEN;
    registers[architecture->fp] = caller_fp;
    registers[architecture->sp] = fp + 2 * word_bytes;
    unwinder->came_by_frame_pointer = true;
    /* On aarch64 the pair may be anywhere in its frame. */
    unwinder->sp_is_guess = architecture->link != architecture->pc;
    return arrive(unwinder, pc, false);
}

enum unwind_result unwinder_step_by_link(struct unwinder *unwinder)
{
    uint64_t link = unwinder_link(unwinder), saved;
    enum unwind_result failure;
    bool has_frame = read_stack(unwinder, unwinder->registers[unwinder->architecture->fp] + 8,
                                &saved, &failure) &&
                     (saved & unwinder->address_mask) == link;
    if (has_frame)
        return step_by_frame_pointer(unwinder);
    unwinder->sp_is_guess = true;
    return arrive(unwinder, link, false);
}

/*
 * An aarch64 signal handler's frame pointer leads to a copy of the interrupted x29 and x30, at no
 * fixed distance above the saved registers. This finds the originals, or gives 0.
 */
static uint64_t find_saved_pair(const struct unwinder *unwinder)
{
    uint64_t fp = unwinder->registers[unwinder->architecture->fp], copy[2], pair[2];
    enum unwind_result failure;
    if (!read_stack(unwinder, fp, &copy[0], &failure) ||
        !read_stack(unwinder, fp + 8, &copy[1], &failure))
        return 0;
    for (uint64_t at = unwinder->registers[unwinder->architecture->sp];
         at < fp && read_stack(unwinder, at, &pair[0], &failure) &&
         read_stack(unwinder, at + 8, &pair[1], &failure);
         at += 8)
        if (pair[0] == copy[0] && pair[1] == copy[1])
            return at;
    return 0;
}

/* Where the stack pointer is not known, the slot of the frame pointer gives the CFA. */
static uint64_t cfa_by_frame_pointer(const struct unwinder *unwinder,
                                     const struct unwind_rule *rule, uint64_t slot,
                                     uint64_t fallback)
{
    for (const struct recipe *recipe = rule->recipes; recipe < rule->recipes + rule->recipe_count;
         recipe++)
        if (recipe->target == unwinder->architecture->fp && recipe->kind == RECIPE_AT_CFA)
            return slot - (uint64_t)(int64_t)recipe->offset;
    return fallback;
}

/* A handler that has a stack of its own is at the top of that. The other stack was not copied. */
static bool has_left_signal_stack(const struct unwinder *unwinder, uint64_t handler_sp)
{
    uint64_t sp = unwinder->registers[unwinder->architecture->sp];
    return sp - unwinder->stack_address >= unwinder->stack.left &&
           sp - handler_sp > LARGEST_SIGNAL_FRAME_BYTES;
}

enum unwind_result unwinder_step(struct unwinder *unwinder, const struct unwind_rule *rule)
{
    if (!rule)
        return step_by_frame_pointer(unwinder);
    /* A frame pointer that is none can lead to a function's address, which looks planted. */
    if (rule->is_outermost)
        return rule->is_planted && unwinder->came_by_frame_pointer ? UNWIND_BROKEN
                                                                   : UNWIND_COMPLETE;
    const struct architecture *architecture = unwinder->architecture;
    uint64_t *registers = unwinder->registers, cfa, values[MAX_REGISTERS];
    enum unwind_result failure = UNWIND_BROKEN;
    if (!follow(unwinder, rule, &rule->cfa, 0, &cfa, &failure))
        return failure;
    if (UNLIKELY(unwinder->sp_is_guess)) {
        uint64_t slot = rule->is_signal ? find_saved_pair(unwinder) : registers[architecture->fp];
        if (!slot && rule->is_signal)
            return step_by_frame_pointer(unwinder);
        cfa = cfa_by_frame_pointer(unwinder, rule, slot, cfa);
    }
    /* Only a frame that was stopped in its tracks can have used no stack. This also ends any loop.
     */
    if (cfa < registers[architecture->sp] + !unwinder->is_exact && !rule->is_signal)
        return UNWIND_BROKEN;
    for (size_t i = 0; i < rule->recipe_count; i++) {
        const struct recipe *recipe = &rule->recipes[i];
        /* In an epilogue a slot can lie below the copy, but then the register is restored already.
         */
        if (UNLIKELY(!follow(unwinder, rule, recipe, cfa, &values[i], &failure))) {
            bool was_popped = recipe->kind == RECIPE_AT_CFA && unwinder->is_exact &&
                              failure == UNWIND_BROKEN && recipe->target != architecture->pc;
            if (recipe->target == rule->return_register && !was_popped)
                return failure;
            values[i] = registers[recipe->target];
        }
    }
    uint64_t old_sp = registers[architecture->sp];
    registers[architecture->sp] = cfa;
    for (size_t i = 0; i < rule->recipe_count; i++)
        registers[rule->recipes[i].target] = values[i];
    unwinder->sp_is_guess = unwinder->came_by_frame_pointer = false;
    if (UNLIKELY(rule->is_signal) && has_left_signal_stack(unwinder, old_sp))
        return UNWIND_COMPLETE;
    return arrive(unwinder, registers[rule->return_register], rule->is_signal);
}
