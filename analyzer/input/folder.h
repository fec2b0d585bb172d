/*
 * The folder of a rotating recorder, as an input. Its segments become one recording as far as they
 * can. One that cannot, as after a reboot, begins the next *part*, which is opened by itself.
 */
#pragma once

#include "analyzer/input/recording.h"
#include "format/segments.h"

struct folder {
    int fd;               /* borrowed */
    segment_vec segments; /* all that it holds */
    size_t first, end;    /* those that the range needs */
    struct span wanted;   /* wall times */
    struct folder_counts counts;
    bool is_running;
    bool has_next_part;
    struct input_request next_part;
};

/* Fills the recording's store with the part that its request asks for, and opens that. */
MUST_CHECK struct error *folder_open(struct recording *recording, int fd);

static inline void folder_destroy(struct folder *folder)
{
    if (folder)
        vec_deinit(&folder->segments);
    free(folder);
}

/* Whether a running recorder may not have closed it yet. */
bool folder_may_be_writing(const struct folder *folder, size_t index);
/* The times between these segments in which nothing was recorded, as `excerpt` has them. */
json_t *folder_gaps(const struct folder *folder, struct span within);

/* What opens the rest of the input, or NULL if there is none. */
static inline const struct input_request *recording_next_part(const struct recording *recording)
{
    return recording->folder && recording->folder->has_next_part ? &recording->folder->next_part
                                                                 : NULL;
}

/* For whoever can take only one recording: an error that tells how to choose, or NULL. */
MUST_CHECK struct error *recording_refuse_parts(const struct recording *recording);
