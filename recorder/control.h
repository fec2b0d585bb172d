/*
 * When events are switched on and off: at the times of -D, and on the word of another program
 * (--control). It only gives orders, which its owner carries out.
 */
#pragma once

#include "common/buf.h"
#include "common/environment.h"
#include "common/options.h"

/* One direction of --control: a FIFO, an inherited descriptor, or neither. */
struct control_end {
    char *path;
    bool is_inherited;
    int fd;
};

/* With a zeroed one, events are always on. */
struct control_options {
    bool starts_disabled;
    u64_vec turns_ns; /* after the start, ascending: on, off, on and so on */
    struct control_end commands, acks;
};

/* -D and --control, for a struct control_options. */
extern const struct option_spec control_option_specs[];

static inline bool control_has_channel(const struct control_options *options)
{
    return options->commands.path || options->commands.is_inherited;
}

/* How long -D waits before it first enables the events. A duration counts from then. */
static inline uint64_t control_delay_ns(const struct control_options *options)
{
    return options->turns_ns.count ? options->turns_ns.items[0] : 0;
}

void control_options_deinit(struct control_options *options);

enum order { ORDER_NONE, ORDER_ENABLE, ORDER_DISABLE, ORDER_SNAPSHOT, ORDER_STOP };

struct control {
    const struct control_options *options; /* NULL if it is not open */
    const struct environment *environment;
    int command_fd; /* for the owner to poll; -1 if nothing more can come */
    int ack_fd;
    struct buf line; /* of a command that is not whole yet */
    uint64_t start_ns;
    size_t next_turn;
    bool owes_ack;
};

MUST_CHECK struct error *control_open(struct control *control,
                                      const struct control_options *options,
                                      const struct environment *environment);
/* The times of -D count from now. */
void control_begin(struct control *control);
/* When the next of those comes, on the monotonic clock; or UINT64_MAX. */
uint64_t control_due_ns(const struct control *control);
/* Takes at most one order, without waiting. */
enum order control_next(struct control *control);
/* Call it after each control_next(), once the order is carried out. */
void control_acknowledge(struct control *control);
void control_close(struct control *control);
