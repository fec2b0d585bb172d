/* What a thread was doing while it waited: its stack, its system call, and the futex of that. */
#include "analyzer/derived/deriving.h"

#include "analyzer/unwind/unwinder.h"
#include "common/text.h"
#include "format/synthesize.h"

#include <errno.h>
#include <inttypes.h>

/* No stack or code is here, so unwinding stops at the first frame that needs such a register. */
enum { UNKNOWN_REGISTER = 1 };

/* Bits of sample_regs_user. */
struct registers {
    const char *arch;
    int sp, pc;
};

static const struct registers *registers_of(const struct deriving *deriving)
{
    static const struct registers known[] = {{"x86_64", 7, 8}, {"aarch64", 31, 32}};
    const char *arch = deriving->recording->features.arch;
    for (size_t i = 0; arch && i < ARRAY_SIZE(known); i++)
        if (!strcmp(arch, known[i].arch))
            return &known[i];
    return NULL;
}

void found_waits_load(struct deriving *deriving)
{
    struct recording *recording = deriving->recording;
    AUTO(buf_deinit) struct buf text = {0};
    struct error *error = recording->original_files.count || !recording->store
                              ? NULL
                              : store_load(recording->store, FILE_WAITS, MAX_TABLE_BYTES, &text);
    if (error && error->errnum != ENOENT)
        recording_damaged(recording, "file-unreadable", "%s; going on without it", error->message);
    error_free(error);
    uint64_t unread = 0, denied = 0;
    char *rest = buf_string(&text);
    for (const char *line; (line = text_next_line(&rest));) {
        struct found_wait wait = {0};
        if (!found_wait_parse(line, &wait, &unread) || wait.tid <= 0) {
            found_wait_deinit(&wait);
            continue;
        }
        denied += !!(wait.lacks & LACKS_USER_ACCESS);
        vec_push(&deriving->found_waits, wait);
    }
    if (denied)
        warn(&recording->warnings, "waits-denied",
             "%" PRIu64 " threads were already waiting, and the recorder was denied their user "
             "stacks; it needs CAP_SYS_PTRACE, and no security module against it",
             denied);
    if (unread)
        warn(&recording->warnings, "waits-unread",
             "the recorder had no time to read %" PRIu64 " threads, which are missing if they "
             "never ran; choose fewer with -p or -G",
             unread);
}

struct sample found_wait_stack(struct deriving *deriving, const struct found_wait *found)
{
    const struct registers *registers = registers_of(deriving);
    uint32_t model = deriving->sources.event_of[ROLE_SWITCH_STACK];
    uint64_t mask = model == NO_ID ? 0 : deriving->recording->layouts[model].user_register_mask;
    bool has_dump = registers && mask && found->dump.size;
    struct buf *words = &deriving->found_stack;
    words->size = 0;
    /* Inside the leaves, as all but the first are taken for return addresses. */
    VEC_EACH (function, &found->kernel_frames)
        put_u64(words, writer_add_leaf(&deriving->writer, *function) + 1);
    if (found->pc && !has_dump) {
        put_u64(words, PERF_CONTEXT_USER);
        put_u64(words, found->pc);
        put_u64(words, UNKNOWN_REGISTER);
    }
    size_t chain_bytes = words->size;
    for (int bit = 0; has_dump && bit < 64; bit++)
        if (mask >> bit & 1)
            put_u64(words, bit == registers->sp   ? found->sp
                           : bit == registers->pc ? found->pc
                                                  : UNKNOWN_REGISTER);
    struct sample stack = {.callchain = (const uint8_t *)words->data,
                           .callchain_length = (uint32_t)(chain_bytes / sizeof(uint64_t))};
    if (!has_dump)
        return stack;
    stack.user_abi = found->is_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
    stack.user_register_mask = mask;
    stack.user_registers = cursor_over(words->data + chain_bytes, words->size - chain_bytes, false);
    stack.user_stack = cursor_over(found->dump.data, found->dump.size, false);
    stack.user_stack_is_full = found->dump_is_cut;
    return stack;
}

static const struct syscall_name *syscall_at(struct deriving *deriving, uint64_t address)
{
    uint32_t number = map64_get(&deriving->syscall_at, address);
    if (UNLIKELY(number == NO_ID)) {
        struct kernel_symbols *kernel = &deriving->session->locator.kernel;
        error_free(kernel_symbols_load(kernel)); /* the scan reports that */
        const struct symbol *symbol = kernel_symbols_find(kernel, address - 1, false);
        const struct syscall_name *name =
            symbol ? syscall_name_in(&deriving->syscall_names, symbol->name) : NULL;
        if (name)
            vec_push(&deriving->syscalls_in_stacks, name);
        number = name ? (uint32_t)deriving->syscalls_in_stacks.count : 0;
        map64_set(&deriving->syscall_at, address, number);
    }
    return number ? deriving->syscalls_in_stacks.items[number - 1] : NULL;
}

/* The outermost function counts, as one call's may use another's. */
static const struct syscall_name *syscall_in_stack(struct deriving *deriving,
                                                   const struct sample *stack)
{
    const struct syscall_name *outermost = NULL;
    for (uint32_t i = 0; i < stack->callchain_length; i++) {
        uint64_t address = load_u64(stack->callchain + i * sizeof(uint64_t), false);
        if (address == PERF_CONTEXT_USER)
            break;
        const struct syscall_name *name = syscall_at(deriving, address);
        outermost = name ? name : outermost;
    }
    return outermost;
}

static uint64_t first_argument(const struct deriving *deriving, const struct sample *stack)
{
    int place = argument_place(
        architecture_of(deriving->recording->features.arch, stack->user_register_mask), stack);
    struct cursor words = stack->user_registers;
    return place >= 0 && cursor_take_array(&words, place, sizeof(uint64_t)) ? cursor_u64(&words)
                                                                            : 0;
}

struct sample wait_describe(struct deriving *deriving, const struct followed *thread,
                            uint64_t until_ns, struct interval *wait)
{
    const struct found_wait *found = thread->found;
    const struct syscall_name *name = NULL;
    struct sample stack = {0};
    if (thread->phase == PHASE_UNSEEN && found && found->time_ns <= until_ns) {
        stack = found_wait_stack(deriving, found);
        if (found->syscall != NO_SYSCALL)
            name = syscall_name_of(&deriving->syscall_names, found->syscall, found->is_32_bit);
        wait->address = name && name->kind == SYSCALL_FUTEX ? found->arguments[0] : 0;
    } else if (thread->phase == PHASE_WAITING) {
        if (thread->has_switch_stack)
            stack = kept_sample_get(&thread->switch_stack, deriving->recording);
        name = thread->syscall.name;
        if (name && may_be_mispaired(deriving, thread->syscall.entry.origin.time_ns, until_ns))
            name = NULL;
        wait->address = name ? thread->syscall.futex : 0;
        if (!name && (name = syscall_in_stack(deriving, &stack)) && name->kind == SYSCALL_FUTEX)
            wait->address = first_argument(deriving, &stack);
    }
    wait->syscall = name ? name->name : NULL;
    return stack;
}
