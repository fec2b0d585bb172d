/* A place in an object, free of where and when any process had it mapped. Frames get names. */
#pragma once

#include "common/intern.h"

enum frame_flag {
    FRAME_KERNEL = 1 << 0,
    FRAME_RETURN = 1 << 1,    /* `offset` is a return address less one, so it is inside the call */
    FRAME_UNCERTAIN = 1 << 2, /* a lost record may have replaced its map */
    FRAME_DATA = 1 << 3,
    FRAME_AFTER_FILE = 1 << 4, /* anonymous memory behind the object's map: its .bss, perhaps */
    FRAME_INPUT = 1 << 8, /* times the number of its input, as kernels and JITs share objects */
};

struct frame {
    uint64_t offset; /* in the file; an address in the kernel; 0 where nothing could name it */
    uint32_t object;
    uint32_t flags;
};

enum { FRAME_WORDS = sizeof(struct frame) / sizeof(uint32_t) };

static inline struct frame frame_of(const struct intern *frames, uint32_t id)
{
    struct frame frame;
    memcpy(&frame, intern_key(frames, id), sizeof(frame));
    return frame;
}
