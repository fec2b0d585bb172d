#include "format/hotplug.h"

#include "common/json.h"

void cpu_change_format(const struct cpu_change *change, struct buf *out)
{
    const struct cpu_place *place = &change->place;
    AUTO_JSON json_t *line = json_pack(
        "{so si sb sb sb si si si}", "time_ns", json_wide(change->time_ns), "cpu", place->cpu,
        "online", change->is_online, "covered", change->is_covered, "sampled", change->is_sampled,
        "core", place->core, "socket", place->socket, "node", place->node);
    json_add_text(out, line, JSON_COMPACT);
    buf_add_char(out, '\n');
}

bool cpu_change_parse(const char *line, struct cpu_change *change)
{
    AUTO_JSON json_t *entry = json_loads(line, 0, NULL);
    *change =
        (struct cpu_change){json_get_u64(entry, "time_ns", 0),
                            {json_get_i32(entry, "cpu", -1), json_get_i32(entry, "core", -1),
                             json_get_i32(entry, "socket", -1), json_get_i32(entry, "node", -1)},
                            json_get_bool(entry, "online"),
                            json_get_bool(entry, "covered"),
                            json_get_bool(entry, "sampled")};
    return change->place.cpu >= 0 && change->place.cpu < MAX_CPUS;
}
