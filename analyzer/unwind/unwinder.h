/*
 * One step up a stack: registers and copied stack bytes in, the caller's registers out. It does
 * no I/O, takes no lock and allocates nothing. Registers have their DWARF numbers.
 */
#pragma once

#include "format/record.h"

enum { MAX_REGISTERS = 33 };

struct architecture {
    uint16_t elf_machine;
    uint8_t register_count, word_bytes;
    uint8_t sp, fp, pc;
    uint8_t link;         /* where a call leaves the return address; `pc` if that is on the stack */
    uint8_t argument_bit; /* of a system call's first, in sample_regs_user */
    int8_t of_perf_register[MAX_REGISTERS]; /* by bit of sample_regs_user; -1 for one of no use */
};

/* NULL for one that cannot be unwound. Without a name, the mask of registers decides. */
const struct architecture *architecture_of(const char *name, uint64_t register_mask);
/* That of the ELF files of `elf_machine`, if they run on `host`; or NULL. */
const struct architecture *architecture_for(const struct architecture *host, uint16_t elf_machine);
/* Which of a sample's user registers holds a system call's first argument; or -1. */
int argument_place(const struct architecture *host, const struct sample *sample);

/* An operation of a DWARF expression. */
struct unwind_op {
    uint8_t atom;
    uint64_t number, number2;
};

/* How to get the canonical frame address, or the caller's value of one register. */
struct recipe {
    uint8_t target, base; /* registers */
    enum __attribute__((packed)) recipe_kind {
        RECIPE_AT_CFA,     /* saved at the CFA plus `offset` */
        RECIPE_REGISTER,   /* `base` plus `offset` */
        RECIPE_EXPRESSION, /* the value of `op_count` operations, from the rule's op number `offset`
                            */
    } kind;
    uint8_t op_count;
    int32_t offset;
};

/* What holds at one address. Registers that it does not mention keep their values. */
struct unwind_rule {
    bool is_outermost;
    bool is_planted; /* no call made this return address: a coroutine's maker put it there */
    bool is_guess;   /* it holds only if it leads to a likely caller */
    bool is_signal;  /* the next frame was interrupted, and made no call */
    uint8_t return_register, recipe_count;
    const struct unwind_op *ops;
    struct recipe cfa;
    struct recipe recipes[];
};

struct unwinder {
    const struct architecture *architecture;
    uint64_t registers[MAX_REGISTERS];
    struct cursor stack;
    uint64_t stack_address;
    uint64_t wide_limit;   /* at offsets below this, the copy has a word of 8 bytes */
    bool stack_is_full;    /* the copy is as long as was asked for */
    uint64_t address_mask; /* clears the signature that aarch64 puts into return addresses */
    bool is_exact;         /* the pc is where the frame was stopped, not a return address */
    bool sp_is_guess;
    bool came_by_frame_pointer;
};

enum unwind_result {
    UNWIND_CALLER,    /* the registers are now the caller's */
    UNWIND_COMPLETE,  /* this was the outermost frame */
    UNWIND_TRUNCATED, /* the caller is beyond the copy */
    UNWIND_BROKEN,
};

/* False if the sample lacks the registers, or is of a 32-bit Arm process. */
bool unwinder_init(struct unwinder *unwinder, const struct architecture *architecture,
                   uint64_t register_mask, const struct sample *sample);
/* With no rule, it follows the frame pointer. */
enum unwind_result unwinder_step(struct unwinder *unwinder, const struct unwind_rule *rule);
/* For code with no rule, when the link register is known to hold its return address. */
enum unwind_result unwinder_step_by_link(struct unwinder *unwinder);

/* Whether the caller's value of a register is anywhere but in that register. */
bool rule_restores(const struct unwind_rule *rule, uint8_t number);

static inline uint64_t unwinder_link(const struct unwinder *unwinder)
{
    return unwinder->registers[unwinder->architecture->link] & unwinder->address_mask;
}

static inline uint64_t unwinder_pc(const struct unwinder *unwinder)
{
    return unwinder->registers[unwinder->architecture->pc];
}
