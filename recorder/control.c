#include "recorder/control.h"

#include "common/file.h"
#include "common/text.h"
#include "common/units.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

enum { MAX_COMMAND_BYTES = 256 };

static bool add_turn(u64_vec *turns_ns, const char *milliseconds)
{
    uint64_t time_ns;
    if (!milliseconds || failed(option_parse_milliseconds(&time_ns, milliseconds)) ||
        (turns_ns->count && time_ns <= *vec_last(turns_ns)))
        return false;
    vec_push(turns_ns, time_ns);
    return true;
}

static struct error *parse_delay(void *field, const char *value)
{
    struct control_options *options = field;
    options->turns_ns.count = 0;
    options->starts_disabled = true;
    if (!strcmp(value, "-1"))
        return NULL;
    if (!strpbrk(value, "-,")) {
        uint64_t delay_ns;
        TRY(option_parse_milliseconds(&delay_ns, value));
        options->starts_disabled = delay_ns;
        if (delay_ns)
            vec_push(&options->turns_ns, delay_ns);
        return NULL;
    }
    AUTO_FREE char *copy = must_strdup(value);
    for (char *rest = copy, *range; (range = strsep(&rest, ","));) {
        const char *from = strsep(&range, "-");
        if (!add_turn(&options->turns_ns, from) || !add_turn(&options->turns_ns, range))
            return error_usage(
                "'%s' is not a number of milliseconds, -1, or ranges that follow one "
                "another, such as 10-20,30-40",
                value);
    }
    return NULL;
}

/* It is checked now, as later the number may be that of a file of our own. */
static struct error *inherit(struct control_end *end, const char *number, int wrong_access)
{
    uint64_t fd;
    int flags = parse_decimal(number, &fd) && fd <= INT32_MAX ? fcntl((int)fd, F_GETFL) : -1;
    if (flags < 0 || (flags & O_ACCMODE) == wrong_access)
        return error_usage("'%s' is not a descriptor that is open for %s; in bash, 'exec 8<>FIFO' "
                           "opens 8",
                           number, wrong_access == O_RDONLY ? "writing" : "reading");
    *end = (struct control_end){.is_inherited = true, .fd = (int)fd};
    return NULL;
}

static void forget_channel(struct control_options *options)
{
    free(options->commands.path);
    free(options->acks.path);
    options->commands = options->acks = (struct control_end){0};
}

static struct error *parse_channel(void *field, const char *value)
{
    struct control_options *options = field;
    AUTO_FREE char *copy = must_strdup(value);
    char *acks = copy;
    const char *kind = strsep(&acks, ":"), *commands = strsep(&acks, ",");
    bool is_fifo = !strcmp(kind, "fifo");
    if ((!is_fifo && strcmp(kind, "fd") != 0) || !commands || !*commands)
        return error_usage(
            "write fifo:COMMANDS[,ACKS] with paths, or fd:COMMANDS[,ACKS] with numbers");
    bool has_acks = acks && *acks;
    if (has_acks && is_fifo && !strcmp(commands, acks))
        return error_usage("one FIFO cannot carry both commands and acks; make a second");
    forget_channel(options);
    if (is_fifo) {
        options->commands.path = must_strdup(commands);
        options->acks.path = has_acks ? must_strdup(acks) : NULL;
        return NULL;
    }
    TRY(inherit(&options->commands, commands, O_WRONLY));
    return has_acks ? inherit(&options->acks, acks, O_RDONLY) : NULL;
}

const struct option_spec control_option_specs[] = {
    {"delay", 'D', OPTION_CALL, "MS",
     "start after this many milliseconds; or run only in ranges,\nas in 10-20,30-40; or with -1, "
     "wait for --control",
     0, parse_delay},
    {"control", 0, OPTION_CALL, "fifo:PATH[,ACKS]|fd:N[,ACKS]",
     "read enable, disable, ping and stop from there, and\nanswer each with ack", 0, parse_channel},
    {0},
};

void control_options_deinit(struct control_options *options)
{
    vec_deinit(&options->turns_ns);
    forget_channel(options);
}

/* A FIFO is opened both ways, so that we neither wait for the other side nor see it leave. */
static struct error *open_end(const struct control_end *end, int *fd)
{
    if (!end->path) {
        *fd = end->is_inherited ? fcntl(end->fd, F_DUPFD_CLOEXEC, 0) : -1;
        return end->is_inherited && *fd < 0 ? error_errno("cannot use descriptor %d", end->fd)
                                            : NULL;
    }
    struct stat status;
    if (stat(end->path, &status) == 0 ? !S_ISFIFO(status.st_mode) : errno == ENOENT)
        return error_usage("there is no FIFO named %s; 'mkfifo' makes one", end->path);
    *fd = open(end->path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (*fd < 0 || fstat(*fd, &status) < 0)
        return error_errno("cannot open %s for reading and writing", end->path);
    return S_ISFIFO(status.st_mode) ? NULL : error_new("%s was replaced; try again", end->path);
}

struct error *control_open(struct control *control, const struct control_options *options,
                           const struct environment *environment)
{
    *control = (struct control){options, environment, .command_fd = -1, .ack_fd = -1};
    if (options->starts_disabled && !options->turns_ns.count && !control_has_channel(options))
        environment_log(environment, "never-enabled",
                        "-D -1 leaves the events off, and without --control nothing turns them on");
    TRY(error_context(open_end(&options->commands, &control->command_fd), "--control"));
    return error_context(open_end(&options->acks, &control->ack_fd), "--control");
}

void control_begin(struct control *control)
{
    control->start_ns = clock_now_ns(CLOCK_MONOTONIC);
    control->next_turn = 0;
}

uint64_t control_due_ns(const struct control *control)
{
    const u64_vec *turns_ns = &control->options->turns_ns;
    return control->next_turn < turns_ns->count
               ? control->start_ns + turns_ns->items[control->next_turn]
               : UINT64_MAX;
}

static short poll_now(int fd, short events)
{
    struct pollfd watched = {.fd = fd, .events = events};
    poll(&watched, 1, 0);
    return watched.revents;
}

/*
 * Returns whether `line` is whole. As in perf, it ends with a newline, a NUL, or the last byte that
 * was written; but a word that is written in pieces may go on.
 */
static bool read_line(struct control *control)
{
    while (poll_now(control->command_fd, POLLIN)) {
        char byte;
        ssize_t got = read(control->command_fd, &byte, 1);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        if (got <= 0)
            close_pointee(&control->command_fd);
        if (got <= 0 || byte == '\n' || !byte || control->line.size == MAX_COMMAND_BYTES)
            return true;
        buf_add_char(&control->line, byte);
    }
    return false;
}

enum order control_next(struct control *control)
{
    static const char *const words[] = {[ORDER_NONE] = "ping",
                                        [ORDER_ENABLE] = "enable",
                                        [ORDER_DISABLE] = "disable",
                                        [ORDER_SNAPSHOT] = "snapshot",
                                        [ORDER_STOP] = "stop"};
    if (clock_now_ns(CLOCK_MONOTONIC) >= control_due_ns(control))
        return control->next_turn++ % 2 ? ORDER_DISABLE : ORDER_ENABLE;
    bool is_whole = read_line(control);
    if (!control->line.size)
        return ORDER_NONE;
    AUTO_FREE char *copy = must_strdup(buf_string(&control->line));
    const char *command = text_trim(copy);
    for (enum order order = ORDER_NONE; order < ARRAY_SIZE(words); order++) {
        if (!strcmp(command, words[order])) {
            control->line.size = 0;
            control->owes_ack = true;
            return order;
        }
    }
    if (!is_whole)
        return ORDER_NONE;
    control->line.size = 0;
    /* perf answers these, so their sender is waiting. */
    control->owes_ack = text_starts_with(command, "evlist") ||
                        text_starts_with(command, "enable ") ||
                        text_starts_with(command, "disable ");
    if (*command)
        environment_log(control->environment, "control-ignored",
                        "--control: '%s' is ignored; send enable, disable, ping or stop, which act "
                        "on all events",
                        command);
    return ORDER_NONE;
}

void control_acknowledge(struct control *control)
{
    /* perf sends the NUL too, and its clients read five bytes. Nobody who does not read stalls us.
     */
    static const char ack[] = "ack\n";
    if (control->owes_ack && poll_now(control->ack_fd, POLLOUT) == POLLOUT)
        write_fully(control->ack_fd, ack, sizeof(ack));
    control->owes_ack = false;
}

void control_close(struct control *control)
{
    if (!control->options)
        return;
    close_pointee(&control->command_fd);
    close_pointee(&control->ack_fd);
    buf_deinit(&control->line);
}
