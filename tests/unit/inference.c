/* The frames of code that has no CFI, from instructions whose effect is known. */
#include "analyzer/unwind/inference.h"
#include "analyzer/unwind/x86_length.h"
#include "tests/unit/support/test.h"

enum { SVMA = 0x1000, RBP = 6, RSP = 7, SP = 31 };

#define BYTES(text) cursor_over(text, sizeof(text) - 1, false)

static struct inferred_frame infer(const char *architecture, struct cursor bytes, bool is_return)
{
    struct code_piece piece = {SVMA, bytes.left, (uint8_t *)bytes.at};
    return infer_frame(architecture_of(architecture, 0), &(struct bare_code){&piece, 1, 0, false},
                       SVMA, is_return);
}

static void assert_frame(struct inferred_frame frame, int base, int offset, int fp_offset)
{
    assert_int_equal(frame.shape, SHAPE_ORDINARY);
    assert_int_equal(frame.cfa.base, base);
    assert_int_equal(frame.cfa.offset, offset);
    assert_int_equal(frame.fp_offset, fp_offset);
}

TEST(an_instruction_needs_all_its_bytes_and_no_more)
{
    const struct cursor instructions[] = {
        BYTES("\x48\xb8\1\2\3\4\5\6\7\x08"),       /* movabs */
        BYTES("\x66\xc7\x44\x24\x08\1\0"),         /* movw $1, 8(%rsp) */
        BYTES("\xf7\x05\1\2\3\4\1\0\0\0"),         /* testl $1, x(%rip) */
        BYTES("\xf7\xd8"),                         /* neg */
        BYTES("\x66\x0f\x3a\x0f\xc1\4"),           /* palignr */
        BYTES("\xc5\xf8\x77"),                     /* vzeroupper */
        BYTES("\xc4\xe3\x7d\x18\xc1\1"),           /* vinsertf128 */
        BYTES("\x62\xf1\xfe\x48\x6f\x44\x24\x01"), /* vmovdqu64 */
    };
    for (size_t i = 0; i < ARRAY_SIZE(instructions); i++) {
        struct cursor code = instructions[i];
        struct x86_parts parts;
        assert_true(x86_take_apart(code, true, &parts));
        assert_int_equal(parts.size_bytes, code.left--);
        assert_false(x86_take_apart(code, true, &parts));
    }
}

TEST(the_way_to_a_return_gives_the_frame)
{
    /* add $40, %rsp; pop %rbp; pop %rbx; ret */
    assert_frame(infer("x86_64", BYTES("\x48\x83\xc4\x28\x5d\x5b\xc3"), true), RSP, 64, -24);
    /* leave; ret */
    assert_frame(infer("x86_64", BYTES("\xc9\xc3"), true), RBP, 16, -16);
    /* push %rbp; mov %rsp, %rbp; and $-64, %rsp; leave; ret */
    assert_frame(infer("x86_64", BYTES("\x55\x48\x89\xe5\x48\x83\xe4\xc0\xc9\xc3"), false), RSP, 8,
                 0);
    /* je 1f; ud2; 1: pop %rbx; ret */
    assert_frame(infer("x86_64", BYTES("\x74\x02\x0f\x0b\x5b\xc3"), false), RSP, 16, 0);
    /* add sp, sp, #32; ret */
    assert_frame(infer("aarch64", BYTES("\xff\x83\x00\x91\xc0\x03\x5f\xd6"), false), SP, 32, 0);
}

TEST(code_that_does_not_tell_gives_none)
{
    /* an endless loop */
    assert_int_equal(infer("x86_64", BYTES("\xeb\xfe"), false).shape, SHAPE_UNKNOWN);
    /* mov %rax, %rsp; ret */
    assert_int_equal(infer("x86_64", BYTES("\x48\x89\xc4\xc3"), false).shape, SHAPE_UNKNOWN);
    /* after a call that never returns, the next function: push %rbx; pop %rbx; ret */
    assert_int_equal(infer("x86_64", BYTES("\x53\x5b\xc3"), true).shape, SHAPE_UNKNOWN);
    /* ldp x29, x30, [sp], #16; ret */
    assert_int_equal(infer("aarch64", BYTES("\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6"), false).shape,
                     SHAPE_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_instruction_needs_all_its_bytes_and_no_more),
        cmocka_unit_test(the_way_to_a_return_gives_the_frame),
        cmocka_unit_test(code_that_does_not_tell_gives_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
