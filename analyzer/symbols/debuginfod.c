#include "analyzer/symbols/debuginfod.h"

#include "common/text.h"
#include "common/units.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define LIBRARY "libdebuginfod.so.1"

typedef int (*progress_function)(void *client, long done, long total);

/* Calls a function of the library, whose types debuginfod_find_debuginfo(3) gives. */
#define CALL(library, type, name, ...) ((type)dlsym(library, "debuginfod_" name))(__VA_ARGS__)
typedef void *(*begin_function)(void);
typedef void (*end_function)(void *client);
typedef void (*set_progress_function)(void *client, progress_function progress);
typedef int (*find_function)(void *client, const unsigned char *id, int id_bytes, char **path);

/* The library calls back on the thread that asked. */
static _Thread_local struct {
    const char *name;
    uint64_t draw_at_ns;
    bool has_drawn;
} progress;

static int draw_progress(void *client, long done, long total)
{
    (void)client;
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (now_ns >= progress.draw_at_ns) {
        fprintf(stderr, "\rDownloading for %s: %s%s%s\033[K", progress.name,
                format_size((uint64_t)done).text, total > 0 ? " of " : "",
                total > 0 ? format_size((uint64_t)total).text : "");
        progress.draw_at_ns = now_ns + 100 * NS_PER_MS;
        progress.has_drawn = true;
    }
    return 0;
}

static void connect_library(struct debuginfod *debuginfod)
{
    debuginfod->has_tried_library = true;
    debuginfod->library = dlopen(LIBRARY, RTLD_NOW);
    if (debuginfod->library)
        debuginfod->client = CALL(debuginfod->library, begin_function, "begin", );
    if (!debuginfod->client)
        debuginfod->problem = must_strdup(LIBRARY " cannot be loaded; install libdebuginfod1");
    else if (isatty(STDERR_FILENO))
        CALL(debuginfod->library, set_progress_function, "set_progressfn", debuginfod->client,
             draw_progress);
}

static char *download(struct debuginfod *debuginfod, const struct build_id *id, bool is_executable,
                      const char *name)
{
    if (!debuginfod->has_tried_library)
        connect_library(debuginfod);
    if (!debuginfod->client)
        return NULL;
    AUTO_FREE char *inert = text_inert(name);
    progress.name = inert;
    progress.draw_at_ns = clock_now_ns(CLOCK_MONOTONIC) + 500 * NS_PER_MS;
    progress.has_drawn = false;
    char *path = NULL;
    find_function find =
        (find_function)dlsym(debuginfod->library, is_executable ? "debuginfod_find_executable"
                                                                : "debuginfod_find_debuginfo");
    int fd = find(debuginfod->client, id->bytes, (int)id->size, &path);
    if (progress.has_drawn)
        fputs("\r\033[K", stderr);
    if (fd < 0 && fd != -ENOENT && !debuginfod->problem)
        debuginfod->problem = must_asprintf(
            "asking for %s failed: %s; check the servers, or unset it", name, strerror(-fd));
    close_pointee(&fd);
    return path;
}

const char *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id,
                             bool is_executable, const char *name)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !urls[strspn(urls, " ")] || !id->size)
        return NULL;
    AUTO_FREE char *request = must_asprintf("%d%s", is_executable, build_id_hex(id).text);
    pthread_mutex_lock(&debuginfod->lock);
    uint32_t number = intern_string(&debuginfod->requests, request);
    if (number >= debuginfod->paths.count)
        vec_push(&debuginfod->paths, download(debuginfod, id, is_executable, name));
    const char *path = debuginfod->paths.items[number];
    pthread_mutex_unlock(&debuginfod->lock);
    return path;
}

void debuginfod_deinit(struct debuginfod *debuginfod)
{
    if (debuginfod->client)
        CALL(debuginfod->library, end_function, "end", debuginfod->client);
    free(debuginfod->problem);
    intern_deinit(&debuginfod->requests);
    string_vec_deinit(&debuginfod->paths);
}
