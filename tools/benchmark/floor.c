/* floor RAW.TRACE...: the least that a report must do. One thread counts the sampled addresses. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SLOT_BITS = 20, AT_IP = 16 };

static struct {
    uint64_t ip, count;
} slots[1 << SLOT_BITS];

static size_t count_records(const char *bytes, size_t size, uint64_t *samples)
{
    size_t at = 0;
    for (struct perf_event_header header; size - at >= sizeof(header); at += header.size) {
        memcpy(&header, bytes + at, sizeof(header));
        if (header.size < sizeof(header) || header.size > size - at)
            break;
        if (header.type != PERF_RECORD_SAMPLE)
            continue;
        uint64_t ip;
        memcpy(&ip, bytes + at + AT_IP, sizeof(ip));
        size_t slot = ip * 0x9e3779b97f4a7c15U >> (64 - SLOT_BITS);
        while (slots[slot].count && slots[slot].ip != ip)
            slot = (slot + 1) % (1 << SLOT_BITS);
        slots[slot].ip = ip;
        slots[slot].count++;
        ++*samples;
    }
    return at;
}

int main(int argc, char **argv)
{
    static char bytes[256 * 1024];
    uint64_t samples = 0;
    for (int i = 1; i < argc; i++) {
        int fd = open(argv[i], O_RDONLY);
        ssize_t got;
        for (size_t offset = 0, used = 1;
             used && (got = pread(fd, bytes, sizeof(bytes), (off_t)offset)) > 0; offset += used)
            used = count_records(bytes, (size_t)got, &samples);
        close(fd);
    }
    printf("%" PRIu64 "\n", samples);
    return 0;
}
