/* An architecture, an expression and two recipes that use it; registers; a stack. */
#include "analyzer/unwind/unwinder.h"
#include "tests/fuzz/support/fuzz.h"

enum { MAX_OPS = 16, RECIPES = 2, MAX_STEPS = 1000 };

/* As valid as those that are compiled from CFI. */
static struct recipe take_recipe(struct cursor *input, const struct architecture *architecture,
                                 uint8_t op_count)
{
    struct recipe recipe = {.op_count = op_count};
    recipe.target = cursor_u8(input) % architecture->register_count;
    recipe.base = cursor_u8(input) % architecture->register_count;
    recipe.kind = cursor_u8(input) % (RECIPE_EXPRESSION + 1);
    recipe.offset = recipe.kind == RECIPE_EXPRESSION ? 0 : (int32_t)cursor_leb128(input, true);
    return recipe;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size, false);
    uint8_t flags = cursor_u8(&input), op_count = cursor_u8(&input) % MAX_OPS + 1;
    uint64_t mask = flags & 1 ? 0x1ffffffff : 0xff0fff;
    const struct architecture *architecture = architecture_of(NULL, mask);
    struct unwind_op ops[MAX_OPS];
    for (size_t i = 0; i < op_count; i++) {
        ops[i].atom = cursor_u8(&input);
        ops[i].number = cursor_leb128(&input, true);
        ops[i].number2 = cursor_leb128(&input, true);
    }
    AUTO_FREE struct unwind_rule *rule =
        must_calloc(1, sizeof(*rule) + RECIPES * sizeof(struct recipe));
    *rule = (struct unwind_rule){.is_signal = flags & 2,
                                 .return_register = architecture->link,
                                 .recipe_count = RECIPES,
                                 .ops = ops,
                                 .cfa = take_recipe(&input, architecture, op_count)};
    for (size_t i = 0; i < RECIPES; i++)
        rule->recipes[i] = take_recipe(&input, architecture, op_count);
    struct sample sample = {.user_abi =
                                size % 4 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32,
                            .user_stack_is_full = flags & 4};
    sample.user_registers = cursor_slice(&input, 8 * (uint64_t)__builtin_popcountll(mask));
    sample.user_stack = input;
    struct unwinder unwinder;
    if (!unwinder_init(&unwinder, architecture, mask, &sample))
        return 0;
    for (int step = 0; step < MAX_STEPS; step++)
        if ((flags & 8 && !step
                 ? unwinder_step_by_link(&unwinder)
                 : unwinder_step(&unwinder, flags >> (4 + step % 4) & 1 ? NULL : rule)) !=
            UNWIND_CALLER)
            break;
    return 0;
}
