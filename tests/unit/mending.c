/*
 * Mending a frame-pointer chain from a stack dump, on made-up x86-64 stacks. A stack is written
 * leaf first, with a letter for each function: a capital keeps a frame pointer, and a small letter
 * does not. The last is the outermost. In an answer, '?' is [unknown], '~' is [truncated] and '#'
 * is the kernel.
 */
#include "analyzer/samples/resolver.h"
#include "tests/unit/support/test.h"

#include <ctype.h>

enum { PID = 7, WORDS = 256, LOCAL_WORDS = 2, FUNCTION_BYTES = 0x100, DWARF_SP = 7, DWARF_PC = 16 };

#define CODE UINT64_C(0x400000)
#define STACK UINT64_C(0x7ffe0000)
#define KERNEL UINT64_C(0xffffffff81000000)

struct scene {
    const char *functions;
    size_t dump_words; /* 0: all */
    bool is_in_kernel, is_chain_garbage;
};

struct stack {
    uint64_t words[WORDS], fp;
    size_t top;
};

static uint64_t address_in(char function)
{
    return CODE + (uint64_t)function * FUNCTION_BYTES + 0x10;
}

static void make_calls(struct stack *stack, const char *functions)
{
    *stack = (struct stack){.top = WORDS};
    for (size_t caller = strlen(functions) - 1; caller > 0; caller--) {
        stack->words[--stack->top] = address_in(functions[caller]);
        if (isupper(functions[caller - 1])) {
            stack->words[--stack->top] = stack->fp;
            stack->fp = STACK + stack->top * 8;
        }
        stack->top -= LOCAL_WORDS;
    }
}

/* As the kernel does. */
static uint32_t walk_frame_pointers(const struct scene *scene, const struct stack *stack,
                                    uint64_t *chain)
{
    uint32_t length = 0;
    if (scene->is_in_kernel) {
        chain[length++] = PERF_CONTEXT_KERNEL;
        chain[length++] = KERNEL;
    }
    chain[length++] = PERF_CONTEXT_USER;
    chain[length++] = address_in(scene->functions[0]);
    if (scene->is_chain_garbage)
        chain[length++] = 0x1234;
    for (uint64_t fp = stack->fp; fp; fp = stack->words[(fp - STACK) / 8])
        chain[length++] = stack->words[(fp - STACK) / 8 + 1];
    return length;
}

/* In place of CFI. A function with no rule is left by its frame pointer. */
static void give_rules(struct resolver *resolver, const struct task *task, const char *functions,
                       const struct unwind_rule *frameless)
{
    static const struct unwind_rule outermost = {.is_outermost = true};
    for (const char *at = functions; *at; at++) {
        uint32_t frame =
            resolve_address(resolver, task, &task->user, address_in(*at), at > functions);
        vec_extend(&resolver->rules, (size_t)frame + 1);
        resolver->rules.items[frame] = (struct cached_rule){!at[1]         ? &outermost
                                                            : isupper(*at) ? NULL
                                                                           : frameless,
                                                            true};
    }
}

static char letter_of(struct frame frame, uint64_t address)
{
    if (frame.flags & FRAME_KERNEL)
        return '#';
    if (frame.object == OBJECT_UNKNOWN || frame.object == OBJECT_TRUNCATED)
        return frame.object == OBJECT_UNKNOWN ? '?' : '~';
    char function = (char)(frame.offset / FUNCTION_BYTES);
    assert_int_equal(address, address_in(function));
    return function;
}

static void assert_stack(struct scene scene, const char *wanted)
{
    AUTO(machine_deinit) struct machine machine;
    machine_init(&machine);
    uint32_t object =
        objects_add(&machine.objects, &(struct object_key){.kind = OBJECT_FILE}, "/program", 0);
    struct change change = {
        .time_ns = 1,
        .kind = CHANGE_MAP,
        .pid = PID,
        .tid = PID,
        .map = {.start = CODE, .end = 2 * CODE, .bias = -CODE, .seen_ns = 1, .object = object}};
    machine_apply(&machine, &(change_vec){&change, 1, 0});

    struct stack stack;
    make_calls(&stack, scene.functions);
    uint64_t chain[WORDS],
        registers[] = {stack.fp, STACK + stack.top * 8, address_in(scene.functions[0])};
    struct sample sample = {
        .origin = {.time_ns = 2, .pid = PID, .tid = PID},
        .ip = scene.is_in_kernel ? KERNEL : address_in(scene.functions[0]),
        .cpu_mode = scene.is_in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
        .callchain = (const uint8_t *)chain,
        .callchain_length = walk_frame_pointers(&scene, &stack, chain),
        .has_stack_dump = true,
        .user_abi = PERF_SAMPLE_REGS_ABI_64,
        .user_register_mask = 7 << 6, /* bp, sp and ip */
        .user_registers = {.at = (const uint8_t *)registers, .left = sizeof(registers)},
        .user_stack = {.at = (const uint8_t *)&stack.words[stack.top],
                       .left = 8 * (scene.dump_words ? scene.dump_words : WORDS - stack.top)},
        .user_stack_is_full = scene.dump_words > 0};

    AUTO_FREE struct unwind_rule *frameless =
        must_alloc_table(1, sizeof(*frameless) + sizeof(struct recipe));
    frameless->return_register = DWARF_PC;
    frameless->recipe_count = 1;
    frameless->cfa =
        (struct recipe){.kind = RECIPE_REGISTER, .base = DWARF_SP, .offset = 8 * (LOCAL_WORDS + 1)};
    frameless->recipes[0] =
        (struct recipe){.target = DWARF_PC, .kind = RECIPE_AT_CFA, .offset = -8};

    AUTO(frames_deinit) struct frames frames = {0};
    struct filter filter = {0};
    struct resolver *resolver = resolver_create(&(struct resolver_setup){
        .machine = &machine, .filter = &filter, .architecture = architecture_of("x86_64", 0)});
    resolver->frames = &frames;
    const struct task *task = resolve_task(resolver, &sample.origin);
    give_rules(resolver, task, scene.functions, frameless);

    uint32_t ids[MAX_STACK_FRAMES];
    char got[WORDS] = "";
    size_t count = resolve_stack(resolver, task, &sample, ids);
    assert_in_range(count, 1, WORDS - 1);
    for (size_t i = 0; i < count; i++)
        got[i] = letter_of(frame_of(&frames, ids[i]), resolver->addresses[i]);
    resolver_destroy(resolver);
    assert_string_equal(got, wanted);
}

TEST(a_whole_chain_is_left_as_it_is)
{
    assert_stack((struct scene){.functions = "ABCz"}, "ABCz");
    assert_stack((struct scene){.functions = "AAAAz"}, "AAAAz");
}

TEST(the_callers_of_frameless_functions_are_put_back)
{
    assert_stack((struct scene){.functions = "aBCz"}, "aBCz");
    assert_stack((struct scene){.functions = "abcDEz"}, "abcDEz");
    assert_stack((struct scene){.functions = "abz"}, "abz");
}

TEST(the_chain_goes_on_where_the_dump_ends)
{
    assert_stack((struct scene){.functions = "abCDEFGHz", .dump_words = 10}, "abCDEFGHz");
    assert_stack((struct scene){.functions = "abCDEFGHz", .dump_words = 6}, "abCDEFGHz");
    assert_stack((struct scene){.functions = "abCDEFGHz", .dump_words = 3}, "abDEFGHz");
}

TEST(kernel_frames_stay_in_front)
{
    assert_stack((struct scene){.functions = "abCDz", .is_in_kernel = true}, "#abCDz");
    assert_stack((struct scene){.functions = "ABz", .is_in_kernel = true}, "#ABz");
}

TEST(a_chain_of_garbage_gives_way_to_the_dump)
{
    assert_stack((struct scene){.functions = "abCz", .is_chain_garbage = true}, "abCz");
    assert_stack((struct scene){.functions = "abcdz", .is_chain_garbage = true, .dump_words = 6},
                 "abc~");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_chain_is_left_as_it_is),
        cmocka_unit_test(the_callers_of_frameless_functions_are_put_back),
        cmocka_unit_test(the_chain_goes_on_where_the_dump_ends),
        cmocka_unit_test(kernel_frames_stay_in_front),
        cmocka_unit_test(a_chain_of_garbage_gives_way_to_the_dump),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
