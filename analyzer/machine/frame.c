#include "analyzer/machine/frame.h"

enum { LOOK_AHEAD = 16 };

static void place(struct frames *frames, struct frame_slot slot)
{
    size_t at = frames_first_slot(frames, slot.offset, slot.object_and_flags);
    while (frames->slots[at].id_plus_one)
        at = (at + 1) & frames->mask;
    frames->slots[at] = slot;
}

static void grow(struct frames *frames)
{
    size_t old_size = frames->slots ? frames->mask + 1 : 0, size = max_u64(64, old_size * 2);
    AUTO_FREE struct frame_slot *old = frames->slots;
    frames->slots = must_alloc_table(size, sizeof(*old));
    frames->mask = size - 1;
    for (size_t i = 0; i < old_size; i++)
        if (old[i].id_plus_one)
            place(frames, old[i]);
}

uint32_t frames_insert(struct frames *frames, struct frame frame)
{
    if (frames->list.count >= NO_ID - 1 || frame.object > UINT32_MAX / FRAME_INPUT)
        out_of_memory();
    if (!frames->slots || frames->list.count * 2 > frames->mask)
        grow(frames);
    vec_push(&frames->list, frame);
    place(frames,
          (struct frame_slot){frame.offset, frame_object_and_flags(frame), frames_count(frames)});
    return frames_count(frames) - 1;
}

void frames_absorb(struct frames *frames, struct frames *other, u32_vec *ids)
{
    const uint32_t count = frames_count(other);
    vec_reserve(ids, ids->count + count);
    if (!frames->slots) {
        *frames = *other;
        *other = (struct frames){0};
        for (uint32_t id = 0; id < count; id++)
            vec_push(ids, id);
        return;
    }
    frames_drop_index(other);
    for (uint32_t id = 0; id < count; id++) {
        frames_prefetch(frames,
                        frame_of(other, (uint32_t)min_u64((uint64_t)id + LOOK_AHEAD, count - 1)));
        vec_push(ids, frames_add(frames, frame_of(other, id)));
    }
    frames_deinit(other);
}

void frames_drop_index(struct frames *frames)
{
    free(frames->slots);
    frames->slots = NULL;
}

void frames_deinit(struct frames *frames)
{
    frames_drop_index(frames);
    vec_deinit(&frames->list);
}
