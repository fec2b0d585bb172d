#include "analyzer/symbols/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>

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
    const struct environment *environment;
    const char *label;
} progress;

/* It never cancels, since the library would note in its cache that the file does not exist. */
static int tell_progress(void *client, long done, long total)
{
    (void)client;
    error_free(environment_progress(progress.environment, progress.label,
                                    total > 0 ? (double)done / (double)total : 0));
    return 0;
}

void debuginfod_init(struct debuginfod *debuginfod, const struct environment *environment)
{
    const char *urls = environment_variable(environment, "DEBUGINFOD_URLS"),
               *cache = environment_variable(environment, "DEBUGINFOD_CACHE_PATH"),
               *root = environment_variable(environment, "XDG_CACHE_HOME"),
               *home = environment_variable(environment, "HOME");
    *debuginfod = (struct debuginfod){.environment = environment,
                                      .is_set = urls && urls[strspn(urls, " ")],
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .has_arrived = PTHREAD_COND_INITIALIZER};
    if (cache)
        debuginfod->cache = must_strdup(cache);
    else if (root || home)
        debuginfod->cache =
            must_asprintf("%s%s/debuginfod_client", root ? root : home, root ? "" : "/.cache");
}

/* A client is for one thread at a time. Call it with the lock held. */
static void *take_client(struct debuginfod *debuginfod)
{
    if (debuginfod->idle_clients.count)
        return debuginfod->idle_clients.items[--debuginfod->idle_clients.count];
    if (!debuginfod->has_tried_library)
        debuginfod->library = dlopen(LIBRARY, RTLD_NOW);
    debuginfod->has_tried_library = true;
    void *client =
        debuginfod->library ? CALL(debuginfod->library, begin_function, "begin", ) : NULL;
    if (!client && !debuginfod->problem)
        debuginfod->problem = must_strdup(LIBRARY " cannot be loaded; install libdebuginfod1");
    if (client)
        CALL(debuginfod->library, set_progress_function, "set_progressfn", client, tell_progress);
    return client;
}

/* Returns 0 or an errno. */
static int download(const struct debuginfod *debuginfod, void *client, const struct build_id *id,
                    bool is_executable, const char *name, char **path)
{
    AUTO_FREE char *label = must_asprintf("Downloading for %s", name);
    progress.environment = debuginfod->environment;
    progress.label = label;
    find_function find =
        (find_function)dlsym(debuginfod->library, is_executable ? "debuginfod_find_executable"
                                                                : "debuginfod_find_debuginfo");
    AUTO_CLOSE int fd = find(client, id->bytes, (int)id->size, path);
    error_free(environment_progress(debuginfod->environment, NULL, 1));
    return fd < 0 ? -fd : 0;
}

static void note_failure(struct debuginfod *debuginfod, const char *name, int errnum)
{
    bool is_unreachable = errnum == ETIME || errnum == ECONNREFUSED || errnum == EHOSTUNREACH ||
                          errnum == ENETUNREACH || errnum == ECONNRESET;
    if (!errnum || errnum == ENOENT || debuginfod->is_unreachable ||
        (debuginfod->problem && !is_unreachable))
        return;
    free(debuginfod->problem);
    debuginfod->is_unreachable = is_unreachable;
    debuginfod->problem =
        is_unreachable
            ? must_asprintf("a server did not answer (%s), so no more was asked; check the "
                            "servers, or unset it",
                            strerror(errnum))
            : must_asprintf(
                  "asking for %s failed: %s; check the servers and the cache, or unset it", name,
                  strerror(errnum));
}

static char *cached_path(const struct debuginfod *debuginfod, const struct build_id *id,
                         bool is_executable)
{
    return debuginfod->cache ? must_asprintf("%s/%s/%s", debuginfod->cache, build_id_hex(id).text,
                                             is_executable ? "executable" : "debuginfo")
                             : NULL;
}

const char *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id,
                             bool is_executable, const char *name)
{
    if (!debuginfod->is_set || !id->size)
        return NULL;
    AUTO_FREE char *request = must_asprintf("%d%s", is_executable, build_id_hex(id).text);
    pthread_mutex_lock(&debuginfod->lock);
    uint32_t number = intern_string(&debuginfod->requests, request);
    if (number >= debuginfod->downloads.count) {
        vec_push(&debuginfod->downloads, (struct download){0});
        void *client = debuginfod->is_unreachable ? NULL : take_client(debuginfod);
        char *path = client ? NULL : cached_path(debuginfod, id, is_executable);
        if (client) {
            pthread_mutex_unlock(&debuginfod->lock);
            int errnum = download(debuginfod, client, id, is_executable, name, &path);
            pthread_mutex_lock(&debuginfod->lock);
            note_failure(debuginfod, name, errnum);
            vec_push(&debuginfod->idle_clients, client);
        }
        debuginfod->downloads.items[number] = (struct download){true, path};
        pthread_cond_broadcast(&debuginfod->has_arrived);
    }
    while (!debuginfod->downloads.items[number].is_done)
        pthread_cond_wait(&debuginfod->has_arrived, &debuginfod->lock);
    const char *path = debuginfod->downloads.items[number].path;
    pthread_mutex_unlock(&debuginfod->lock);
    return path;
}

void debuginfod_deinit(struct debuginfod *debuginfod)
{
    VEC_EACH (client, &debuginfod->idle_clients)
        CALL(debuginfod->library, end_function, "end", *client);
    VEC_EACH (each, &debuginfod->downloads)
        free(each->path);
    vec_deinit(&debuginfod->idle_clients);
    vec_deinit(&debuginfod->downloads);
    free(debuginfod->cache);
    free(debuginfod->problem);
    intern_deinit(&debuginfod->requests);
}
