/* churn MEGABYTES: makes about that much sideband, and then spins in settled(). It loses none, as
 * it waits after each burst for the recorder to write into .perf, and to replace a long file. */
#include "spin.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A burst passes the watermark of a 1 MiB ring, and three of them fit in it. */
enum { RECORD_BYTES = 104, BURST = 2700, LONG_BYTES = 16000000 };

SPINNER(settled)

static off_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

int main(int argc, char **argv)
{
    int cpu = sched_getcpu();
    cpu_set_t set = {0};
    CPU_SET(cpu, &set);
    CHECK(sched_setaffinity(0, sizeof(set), &set) == 0);
    char *sideband, *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(asprintf(&sideband, ".perf/ring_buffers/cpu%d/sideband.trace", cpu) > 0);
    for (long n = number_argument(argc, argv, 1, 1) * 1000000 / RECORD_BYTES / BURST; n > 0; n--) {
        off_t before = size_of(sideband);
        for (int i = 0; i < BURST; i++)
            CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0 &&
                  mprotect(page, 4096, PROT_READ) == 0);
        for (off_t size; (size = size_of(sideband)) == before || size > LONG_BYTES;)
            usleep(1000);
    }
    free(sideband);
    settled(200);
    return 0;
}
