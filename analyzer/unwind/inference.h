/*
 * Works out the frame of code that has no CFI, by following its instructions to a return and noting
 * what they do to the stack pointer and the frame pointer. It does no I/O.
 */
#pragma once

#include "analyzer/unwind/unwinder.h"

/* Some of an object's instructions. */
struct code_piece {
    uint64_t svma;
    size_t size_bytes;
    uint8_t *bytes;
};

struct bare_code {
    struct code_piece *pieces; /* in order */
    size_t piece_count;
    uint64_t entry_svma;
    bool is_go;
};

struct inferred_frame {
    enum frame_shape {
        SHAPE_UNKNOWN,
        SHAPE_ORDINARY,
        SHAPE_GUESSED,   /* ordinary, but by a path that may not be a return */
        SHAPE_OUTERMOST, /* it starts a process, a thread or a goroutine */
        SHAPE_SIGRETURN,
    } shape;
    /* Of an ordinary one. The return address is where a call leaves it. */
    struct recipe cfa;
    int32_t fp_offset; /* where the caller's frame pointer is, from the CFA; 0 if it is in place */
};

/* The bytes from `svma` on. It is empty if there are none. */
struct cursor bare_code_at(const struct bare_code *code, uint64_t svma);
/* `svma` is of the next instruction to run. `is_return` says that a call will return there. */
struct inferred_frame infer_frame(const struct architecture *architecture,
                                  const struct bare_code *code, uint64_t svma, bool is_return);
