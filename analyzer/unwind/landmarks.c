#include "analyzer/unwind/landmarks.h"

#include <elf.h>

enum { ENTRY_BYTES = 96, GO_SWITCH_BYTES = 56 };

/* In `pattern`, a ? stands for any byte. */
static bool has_bytes(const struct bare_code *code, uint64_t svma, const char *pattern,
                      size_t size_bytes)
{
    struct cursor bytes = bare_code_at(code, svma);
    for (size_t i = 0; i < size_bytes; i++)
        if (cursor_u8(&bytes) != (uint8_t)pattern[i] && pattern[i] != '?')
            return false;
    return !bytes.overrun;
}

#define HAS_BYTES(code, svma, pattern) has_bytes(code, svma, pattern, sizeof(pattern) - 1)

/* Go moves to a thread's own stack by loading the stack pointer from 0x38 in its `g`. */
static bool loads_go_stack(const struct bare_code *code, uint64_t svma)
{
    struct cursor bytes = bare_code_at(code, svma);
    return (cursor_u32(&bytes) & 0xfff8fffe) == 0x38608b48 ||     /* mov 0x38(%reg), %rsp */
           HAS_BYTES(code, svma, "\x48\x8b\x5a\x38\x48\x89\xdc"); /* the same, through %rbx */
}

static bool starts_go_stack(const struct bare_code *code, uint64_t return_svma)
{
    for (uint64_t back = 0; back < GO_SWITCH_BYTES; back++)
        if (loads_go_stack(code, return_svma - back))
            return true;
    return HAS_BYTES(code, return_svma - 1, "\x90\xe8????\x90\xcc") || /* runtime.goexit */
           HAS_BYTES(code, return_svma - 6, "\xcc\xe8????\xc3\xcc");   /* runtime.mstart */
}

enum frame_shape landmark_at(const struct architecture *architecture, const struct bare_code *code,
                             uint64_t svma, bool is_return)
{
    /* Where glibc's makecontext() has its function return: lea (%esp,%ebx,4), %esp; cmpl */
    if (architecture->elf_machine == EM_386 && HAS_BYTES(code, svma, "\x8d\x24\x9c\x83\x3c\x24"))
        return SHAPE_OUTERMOST;
    if (architecture->elf_machine != EM_X86_64)
        return SHAPE_UNKNOWN;
    static const char sigreturn[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"; /* mov $15, %rax; syscall */
    if (HAS_BYTES(code, svma, sigreturn) || HAS_BYTES(code, svma - 7, sigreturn) ||
        HAS_BYTES(code, svma - 9, sigreturn))
        return SHAPE_SIGRETURN;
    return code->is_go && is_return && starts_go_stack(code, svma) ? SHAPE_OUTERMOST
                                                                   : SHAPE_UNKNOWN;
}

bool may_be_launcher(const struct architecture *architecture, const struct bare_code *code,
                     uint64_t svma, bool is_return)
{
    if (architecture->link != architecture->pc)
        return false;
    if (code->entry_svma && svma - code->entry_svma < ENTRY_BYTES)
        return true;
    /* A call through a pointer whose result is passed straight on, as in musl's exit(main()). */
    return is_return && (HAS_BYTES(code, svma - 2, "\xff") || HAS_BYTES(code, svma - 3, "\xff")) &&
           (HAS_BYTES(code, svma, "\x89\xc7\xe8") || HAS_BYTES(code, svma, "\x48\x89\xc7\xe8") ||
            HAS_BYTES(code, svma, "\x48\x63\xf8\xe8") || HAS_BYTES(code, svma, "\x89\xc7\x31\xc0"));
}
