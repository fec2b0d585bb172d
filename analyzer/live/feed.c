#include "analyzer/live/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/cli/terminal.h"
#include "common/file.h"
#include "common/parallel.h"
#include "common/text.h"
#include "format/layout.h"
#include "recorder/session.h"

#define WAKE_BYTES (32 * MIB)
/* Past this the recorder must wait, so that the kernel drops and counts what we cannot hold. */
#define MAX_WAITING_BYTES (128 * MIB)
enum { MAX_MESSAGE_BYTES = 4096 };

static void add_piece(struct feed *feed, const char *name, const struct buf *bytes)
{
    pthread_mutex_lock(&feed->lock);
    while (feed->waiting_bytes > MAX_WAITING_BYTES && feed->started_ns && !feed->is_stopping)
        pthread_cond_wait(&feed->was_taken, &feed->lock);
    uint32_t id = intern_string(&feed->names, name);
    vec_extend(&feed->waiting, (size_t)id + 1);
    buf_add(&feed->waiting.items[id], bytes->data, feed->is_stopping ? 0 : bytes->size);
    feed->waiting_bytes += bytes->size;
    bool has_begun = !strcmp(name, FILE_STARTED);
    if (has_begun)
        feed->started_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (has_begun || feed->waiting_bytes > WAKE_BYTES)
        eventfd_write(feed->wake_fd, 1);
    pthread_mutex_unlock(&feed->lock);
}

static void *read_stream(void *argument)
{
    struct feed *feed = argument;
    FILE *stream = fdopen(feed->stream_fd, "r");
    AUTO(buf_deinit) struct buf bytes = {0};
    struct append_header header;
    char name[MAX_APPEND_NAME_BYTES + 1];
    for (bool goes_on = stream && fread(name, STREAM_MAGIC_BYTES, 1, stream);
         goes_on && fread(&header, sizeof(header), 1, stream);) {
        size_t name_bytes = min_u64(le32toh(header.name_bytes), MAX_APPEND_NAME_BYTES),
               size = le64toh(header.size_bytes);
        bytes.size = 0;
        goes_on = le32toh(header.mark) == APPEND_MARK &&
                  fread(name, 1, name_bytes, stream) == name_bytes &&
                  fread(buf_room(&bytes, size), 1, size, stream) == size;
        name[name_bytes] = '\0';
        bytes.size = size;
        if (goes_on)
            add_piece(feed, name, &bytes);
    }
    if (stream)
        fclose(stream);
    pthread_mutex_lock(&feed->lock);
    feed->has_ended = true;
    pthread_mutex_unlock(&feed->lock);
    eventfd_write(feed->wake_fd, 1);
    return NULL;
}

/* In a process group of its own, it gets none of the terminal's signals. */
static _Noreturn void become_recorder(struct record_options *options, pid_t parent, int stream_fd,
                                      int messages_fd)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(stream_fd, STDOUT_FILENO);
    dup2(messages_fd, STDERR_FILENO);
    close(stream_fd);
    prctl(PR_SET_NAME, RECORDER_NAME);
    int status = 0;
    struct error *error = getppid() == parent ? session_run(options, &status) : NULL;
    _exit(error ? error_report(error) : status);
}

struct error *feed_start(struct feed *feed, struct record_options *options)
{
    *feed = (struct feed){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .was_taken = PTHREAD_COND_INITIALIZER,
                          .messages_fd = memfd_create("messages", MFD_CLOEXEC),
                          .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    int ends[2];
    pid_t self = getpid();
    if (feed->messages_fd < 0 || feed->wake_fd < 0 || pipe2(ends, O_CLOEXEC) < 0 ||
        (feed->pid = fork()) < 0) {
        feed->pid = 0;
        return error_errno("cannot start the recorder");
    }
    if (!feed->pid) {
        close(ends[0]);
        become_recorder(options, self, ends[1], feed->messages_fd);
    }
    close(ends[1]);
    feed->stream_fd = ends[0];
    fcntl(feed->stream_fd, F_SETPIPE_SZ, (int)MIB);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    struct error *error = thread_start(&feed->thread, read_stream, feed);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    feed->has_thread = !error;
    if (error)
        close(feed->stream_fd);
    return error;
}

struct feed_state feed_take(struct feed *feed,
                            void (*take)(void *context, const char *name, struct buf *bytes),
                            void *context)
{
    eventfd_t wakes;
    pthread_mutex_lock(&feed->lock);
    eventfd_read(feed->wake_fd, &wakes);
    struct feed_state state = {feed->started_ns, feed->has_ended};
    for (uint32_t id = 0; state.started_ns && id < feed->waiting.count; id++) {
        take(context, intern_text(&feed->names, id), &feed->waiting.items[id]);
        feed->waiting.items[id].size = feed->waiting_bytes = 0;
    }
    pthread_cond_signal(&feed->was_taken);
    pthread_mutex_unlock(&feed->lock);
    return state;
}

void feed_take_warnings(struct feed *feed, struct warnings *warnings)
{
    static const char prefix[] = "dotperf: warning: ";
    char said[MAX_MESSAGE_BYTES] = {0};
    read_fully_at(feed->messages_fd, said, sizeof(said) - 1, feed->taken_message_bytes);
    for (char *line = said, *end; text_starts_with(line, prefix) && (end = strchr(line, '\n'));
         line = end + 1) {
        *end = '\0';
        warn(warnings, "recorder", "%s", line + strlen(prefix));
        feed->taken_message_bytes += (size_t)(end + 1 - line);
    }
}

struct error *feed_stop(struct feed *feed)
{
    if (!feed->pid)
        return NULL;
    pthread_mutex_lock(&feed->lock);
    feed->is_stopping = true;
    bool had_ended = feed->has_ended;
    pthread_cond_signal(&feed->was_taken);
    pthread_mutex_unlock(&feed->lock);
    if (!had_ended)
        kill(feed->pid, SIGTERM);
    if (feed->has_thread)
        pthread_join(feed->thread, NULL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(feed->pid, &status, 0));
    char said[MAX_MESSAGE_BYTES] = {0};
    read_fully_at(feed->messages_fd, said, sizeof(said) - 1, feed->taken_message_bytes);
    const char *message =
        text_trim(said) + (text_starts_with(said, "dotperf: ") ? strlen("dotperf: ") : 0);
    VEC_EACH (bytes, &feed->waiting)
        buf_deinit(bytes);
    vec_deinit(&feed->waiting);
    intern_deinit(&feed->names);
    close(feed->messages_fd);
    close(feed->wake_fd);
    feed->pid = 0;
    if (!had_ended || !status)
        return NULL;
    if (WIFSIGNALED(status))
        return error_new("the recorder was killed by signal %d", WTERMSIG(status));
    return WEXITSTATUS(status) == EXIT_USAGE ? error_usage("%s", message)
                                             : error_new("%s", message);
}
