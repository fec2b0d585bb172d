#include "recorder/hotplug.h"

#include "common/text.h"
#include "common/units.h"
#include "format/hotplug.h"
#include "format/layout.h"

#include <errno.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#define ARRIVAL "online@/devices/system/cpu/cpu"
#define DEPARTURE "offline@/devices/system/cpu/cpu"

static void make_room(struct hotplug *hotplug, const struct idset *cpus)
{
    if (cpus->count)
        vec_extend(&hotplug->incarnations, (size_t)*vec_last(cpus) + 1);
}

void hotplug_init(struct hotplug *hotplug, const struct target *target)
{
    make_room(hotplug, &target->online_cpus);
    VEC_EACH (cpu, &target->online_cpus)
        hotplug->incarnations.items[*cpu] = cpu_incarnation(*cpu);
    hotplug->socket_fd =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);
    const struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = 1};
    if (hotplug->socket_fd >= 0 &&
        bind(hotplug->socket_fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
        close_pointee(&hotplug->socket_fd);
}

/* Returns whether any CPU was announced. */
static bool read_arrivals(const struct hotplug *hotplug, struct idset *arrivals)
{
    char message[64];
    bool has_departures = false;
    for (ssize_t got; (got = recv(hotplug->socket_fd, message, sizeof(message) - 1, 0)) > 0;) {
        uint64_t cpu;
        message[got] = '\0';
        has_departures |= text_starts_with(message, DEPARTURE);
        if (text_starts_with(message, ARRIVAL) && parse_decimal(message + strlen(ARRIVAL), &cpu) &&
            cpu < MAX_CPUS)
            idset_add(arrivals, (int32_t)cpu);
    }
    return has_departures || arrivals->count;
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

static struct error *note_departure(struct hotplug *hotplug, const struct drain *drain,
                                    int32_t number)
{
    hotplug->incarnations.items[number] = 0;
    return note(hotplug, drain, (struct cpu_change){.place = {number, -1, -1, -1}});
}

/* It came and went between two looks. That is news only if it was never recorded. */
static struct error *note_visit(struct hotplug *hotplug, const struct drain *drain, int32_t number)
{
    const struct capture_cpu *cpu = find_cpu(drain->capture, number);
    if (cpu && cpu->has_files)
        return NULL;
    TRY(note(hotplug, drain,
             (struct cpu_change){.place = {number, -1, -1, -1}, .is_online = true}));
    return note_departure(hotplug, drain, number);
}

/* An event on a task goes on by itself when its CPU is back. One on a CPU has stopped for good. */
static struct error *welcome(struct hotplug *hotplug, struct drain *drain, int32_t number,
                             uint64_t incarnation)
{
    struct capture *capture = drain->capture;
    struct capture_cpu *cpu = find_cpu(capture, number);
    struct cpu_change change = {.place = cpu_locate(number), .is_online = true, .is_covered = cpu};
    if (cpu) {
        cpu->planned->is_online = true;
        cpu->planned->place = change.place;
        struct error *error = capture_reopen(capture, cpu);
        /* A CPU is listed as online a little before it takes events, and a little after. */
        bool is_in_transit = error && error->errnum == ENODEV;
        change.is_covered = !failed(error);
        if (is_in_transit)
            return NULL;
    }
    change.is_sampled = change.is_covered && cpu->is_sampled;
    hotplug->incarnations.items[number] = incarnation;
    return note(hotplug, drain, change);
}

static struct error *look(struct hotplug *hotplug, struct drain *drain,
                          const struct idset *arrivals)
{
    AUTO(idset_deinit) struct idset online = {0};
    cpus_read("online", &online);
    make_room(hotplug, &online);
    make_room(hotplug, arrivals);
    bool has_arrivals = arrivals->count;
    for (int32_t cpu = 0; (size_t)cpu < hotplug->incarnations.count; cpu++) {
        uint64_t before = hotplug->incarnations.items[cpu],
                 now = idset_has(&online, cpu) ? cpu_incarnation(cpu) : 0;
        if (before && now != before)
            TRY(note_departure(hotplug, drain, cpu));
        if (now && now != before) {
            TRY(welcome(hotplug, drain, cpu, now));
            has_arrivals = true;
        }
        if (!before && !hotplug->incarnations.items[cpu] && idset_has(arrivals, cpu))
            TRY(note_visit(hotplug, drain, cpu));
    }
    /* Also for one that an earlier look saw: it may not have taken threads yet. */
    if (has_arrivals) {
        plan_place_again(drain->capture->plan, drain->capture->options);
        drain_pin_all(drain);
    }
    return NULL;
}

struct error *hotplug_check(struct hotplug *hotplug, struct drain *drain, bool is_last)
{
    AUTO(idset_deinit) struct idset arrivals = {0};
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    bool is_due = read_arrivals(hotplug, &arrivals) || is_last || now_ns >= hotplug->next_look_ns;
    if (!is_due || drain->capture->options->topology)
        return NULL;
    hotplug->next_look_ns = now_ns + DRAIN_INTERVAL_NS;
    return look(hotplug, drain, &arrivals);
}

void hotplug_deinit(struct hotplug *hotplug)
{
    close_pointee(&hotplug->socket_fd);
    vec_deinit(&hotplug->incarnations);
    sink_close(&hotplug->file);
}
