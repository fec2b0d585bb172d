#include "recorder/events/topology.h"

#include "common/file.h"

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#define CPU_SYSFS "/sys/devices/system/cpu"

void cpus_read(const char *kind, struct idset *cpus)
{
    AUTO_FREE char *list = file_text(CPU_SYSFS "/%s", kind);
    if (list && !failed(idset_parse(cpus, list, MAX_CPUS)))
        return;
    for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_ONLN); cpu < count; cpu++)
        idset_add(cpus, (int32_t)cpu);
}

struct cpu_place cpu_locate(int32_t cpu)
{
    AUTO_FREE char *path = must_asprintf(CPU_SYSFS "/cpu%d", cpu);
    AUTO(idset_deinit) struct idset nodes = {0};
    idset_add_directory(&nodes, path, "node");
    return (struct cpu_place){.cpu = cpu,
                              .core = (int32_t)file_number(-1, "%s/topology/core_id", path),
                              .socket =
                                  (int32_t)file_number(-1, "%s/topology/physical_package_id", path),
                              .node = nodes.count ? nodes.items[0] : 0};
}

/* The kernel makes this directory anew, and does not soon use an inode number again. */
uint64_t cpu_incarnation(int32_t cpu)
{
    AUTO_FREE char *path = must_asprintf(CPU_SYSFS "/cpu%d/topology", cpu);
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino ? status.st_ino : UINT64_MAX;
}

uint64_t cpu_group_key(const struct cpu_place *place, enum cpu_level level)
{
    uint64_t node = (uint16_t)place->node, socket = (uint16_t)place->socket;
    bool is_alone = level == LEVEL_CPU || place->core < 0;
    return level == LEVEL_NODE ? node
           : level == LEVEL_SOCKET
               ? socket
               : node << 48 | socket << 32 | (uint64_t)(uint16_t)place->core << 16 |
                     (is_alone ? (uint16_t)place->cpu : 0);
}

void cpus_allowed(struct idset *cpus)
{
    cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof(mask), mask) < 0) {
        cpus_read("online", cpus);
        return;
    }
    for (int32_t cpu = 0, count = CPU_COUNT_S(sizeof(mask), mask); cpus->count < (size_t)count;
         cpu++)
        if (CPU_ISSET_S(cpu, sizeof(mask), mask))
            idset_add(cpus, cpu);
}

struct error *cpu_level_parse(const char *text, enum cpu_level *level)
{
    static const struct {
        const char *name;
        enum cpu_level level;
    } policies[] = {{"cpu", LEVEL_CPU},        {"core", LEVEL_CORE}, {"socket", LEVEL_SOCKET},
                    {"package", LEVEL_SOCKET}, {"node", LEVEL_NODE}, {"numa", LEVEL_NODE}};
    for (size_t i = 0; i < ARRAY_SIZE(policies); i++) {
        if (!text || !strcasecmp(text, policies[i].name)) {
            *level = policies[i].level;
            return NULL;
        }
    }
    return error_usage("'%s' is not cpu, core, socket or node; for a number, use --num-thread",
                       text);
}
