#include "recorder/hotplug.h"

#include "common/text.h"
#include "common/units.h"
#include "format/hotplug.h"
#include "format/layout.h"

#include <errno.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#define ARRIVAL "online@/devices/system/cpu/cpu"

/* A look at the list of CPUs misses one that is back already, so the kernel's word is better. */
void hotplug_init(struct hotplug *hotplug, const struct target *target)
{
    VEC_EACH (cpu, &target->online_cpus)
        idset_add(&hotplug->online, *cpu);
    hotplug->socket_fd =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);
    const struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = 1};
    if (hotplug->socket_fd >= 0 &&
        bind(hotplug->socket_fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
        close_pointee(&hotplug->socket_fd);
}

/* Returns whether there was any announcement. */
static bool read_arrivals(const struct hotplug *hotplug, struct idset *arrivals)
{
    char message[64];
    bool has_news = false;
    for (ssize_t got; (got = recv(hotplug->socket_fd, message, sizeof(message) - 1, 0)) > 0;
         has_news = true) {
        uint64_t cpu;
        message[got] = '\0';
        if (text_starts_with(message, ARRIVAL) && parse_decimal(message + strlen(ARRIVAL), &cpu) &&
            cpu < MAX_CPUS)
            idset_add(arrivals, (int32_t)cpu);
    }
    return has_news;
}

static struct error *note(struct hotplug *hotplug, const struct drain *drain,
                          struct cpu_change change)
{
    AUTO(buf_deinit) struct buf line = {0};
    change.time_ns = record_clock_now(drain->clock);
    cpu_change_format(&change, &line);
    if (!hotplug->file.sink)
        TRY(sink_open(drain->capture->sink, &hotplug->file, FILE_HOTPLUG));
    return sink_append(&hotplug->file, line.data, line.size);
}

static struct capture_cpu *find_cpu(const struct capture *capture, int32_t number)
{
    VEC_EACH (cpu, &capture->cpus)
        if (cpu->cpu == number)
            return cpu;
    return NULL;
}

/* An event on a task goes on by itself when its CPU is back. One on a CPU has stopped for good. */
static struct error *welcome(struct hotplug *hotplug, struct drain *drain, int32_t number)
{
    struct capture *capture = drain->capture;
    struct capture_cpu *cpu = find_cpu(capture, number);
    struct cpu_change change = {.place = cpu_locate(number), .is_online = true, .is_covered = cpu};
    if (cpu && capture->plan->is_per_cpu) {
        cpu->planned->is_online = true;
        change.is_covered = !failed(capture_reopen(capture, cpu));
    }
    change.is_sampled = change.is_covered && cpu->is_sampled;
    drain_pin_all(drain);
    return note(hotplug, drain, change);
}

struct error *hotplug_tend(struct hotplug *hotplug, struct drain *drain)
{
    AUTO(idset_deinit) struct idset arrivals = {0}, before = {0};
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    if ((!read_arrivals(hotplug, &arrivals) && now_ns < hotplug->next_look_ns) ||
        drain->capture->options->topology)
        return NULL;
    hotplug->next_look_ns = now_ns + DRAIN_INTERVAL_NS;
    before = hotplug->online;
    hotplug->online = (struct idset){0};
    cpus_read("online", &hotplug->online);
    VEC_EACH (cpu, &before)
        if (!idset_has(&hotplug->online, *cpu) || idset_has(&arrivals, *cpu))
            TRY(note(hotplug, drain, (struct cpu_change){.place = {*cpu, -1, -1, -1}}));
    VEC_EACH (cpu, &hotplug->online)
        if (!idset_has(&before, *cpu) || idset_has(&arrivals, *cpu))
            TRY(welcome(hotplug, drain, *cpu));
    return NULL;
}

void hotplug_deinit(struct hotplug *hotplug)
{
    close_pointee(&hotplug->socket_fd);
    idset_deinit(&hotplug->online);
    sink_close(&hotplug->file);
}
