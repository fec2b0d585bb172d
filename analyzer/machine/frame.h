/* A place in an object, free of where and when any process had it mapped. Frames get names. */
#pragma once

#include "common/vec.h"

enum frame_flag {
    FRAME_KERNEL = 1 << 0,
    FRAME_RETURN = 1 << 1,    /* `offset` is a return address less one, so it is inside the call */
    FRAME_UNCERTAIN = 1 << 2, /* a lost record may have replaced its map */
    FRAME_DATA = 1 << 3,
    FRAME_AFTER_FILE = 1 << 4, /* anonymous memory behind the object's map: its .bss, perhaps */
    FRAME_INPUT = 1 << 5, /* times the number of its input, as kernels and JITs share objects */
};

struct frame {
    uint64_t offset; /* in the file; an address in the kernel; 0 where nothing could name it */
    uint32_t object;
    uint32_t flags;
};

/* A slot holds its whole key, so that a lookup in a large table waits for memory only once. */
struct frame_slot {
    uint64_t offset;
    uint32_t object_and_flags;
    uint32_t id_plus_one; /* 0: free */
};

/* Numbers frames from 0 up. A zeroed one is empty. Threads may read it while none adds. */
struct frames {
    VEC(struct frame) list; /* by number */
    struct frame_slot *slots;
    size_t mask;
};

static ALWAYS_INLINE uint32_t frame_object_and_flags(struct frame frame)
{
    return frame.object * FRAME_INPUT | frame.flags;
}

static ALWAYS_INLINE size_t frames_first_slot(const struct frames *frames, uint64_t offset,
                                              uint32_t object_and_flags)
{
    return ((offset + ((uint64_t)object_and_flags << 32)) * UINT64_C(0x9e3779b97f4a7c15) >> 32) &
           frames->mask;
}

static ALWAYS_INLINE void frames_prefetch(const struct frames *frames, struct frame frame)
{
    __builtin_prefetch(
        &frames->slots[frames_first_slot(frames, frame.offset, frame_object_and_flags(frame))]);
}

/* The frame's number, or NO_ID. */
static ALWAYS_INLINE uint32_t frames_find(const struct frames *frames, struct frame frame)
{
    if (UNLIKELY(!frames->slots))
        return NO_ID;
    uint32_t rest = frame_object_and_flags(frame);
    for (size_t at = frames_first_slot(frames, frame.offset, rest);; at = (at + 1) & frames->mask) {
        const struct frame_slot *slot = &frames->slots[at];
        if ((slot->offset == frame.offset && slot->object_and_flags == rest) || !slot->id_plus_one)
            return slot->id_plus_one - 1;
    }
}

/* For a frame of the first input that is not there yet. */
uint32_t frames_insert(struct frames *frames, struct frame frame);

static ALWAYS_INLINE uint32_t frames_add(struct frames *frames, struct frame frame)
{
    uint32_t id = frames_find(frames, frame);
    return LIKELY(id != NO_ID) ? id : frames_insert(frames, frame);
}

/* Moves the frames of `other` in, and appends the new number of each to `ids`. */
void frames_absorb(struct frames *frames, struct frames *other, u32_vec *ids);
/* Frees what only finding and adding need. */
void frames_drop_index(struct frames *frames);
void frames_deinit(struct frames *frames);

static inline uint32_t frames_count(const struct frames *frames)
{
    return (uint32_t)frames->list.count;
}

static inline struct frame frame_of(const struct frames *frames, uint32_t id)
{
    return frames->list.items[id];
}
