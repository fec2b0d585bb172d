#include "format/access.h"

/* Of union perf_mem_data_src, which old headers know only a part of. */
#define BITS(first, count) (((UINT64_C(1) << (count)) - 1) << (first))
enum { AT_LEVEL = 5, AT_SNOOP = 19, AT_LOCK = 24, AT_TLB = 26 };
enum { AT_LEVEL_NUMBER = 33, AT_REMOTE = 37, AT_SNOOP_MORE = 38, AT_HOPS = 43 };
enum { IS_STORE = 4, IS_HIT = 2, IS_MISS = 4, FIRST_PLACE = 3 };
enum { SNOOP_MODIFIED = 0x10, SNOOP_PEER = 2, REMOTE_LEVELS = 0xf00 };

uint64_t branch_flags(const struct taken_branch *branch)
{
    const struct {
        uint64_t value;
        int first, count;
    } fields[] = {{branch->prediction == PREDICTION_WRONG, 0, 1},
                  {branch->prediction == PREDICTION_RIGHT, 1, 1},
                  {branch->is_in_transaction, 2, 1},
                  {branch->is_abort, 3, 1},
                  {branch->cycles, 4, 16},
                  {branch->type, 20, 4}};
    uint64_t flags = 0;
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        flags |= fields[i].value << (HOST_IS_BIG_ENDIAN ? 64 - fields[i].first - fields[i].count
                                                        : fields[i].first);
    return flags;
}

const char *branch_type_name(const struct taken_branch *branch)
{
    static const char *const names[] = {"",         "COND", "UNCOND",  "IND",    "CALL",
                                        "IND_CALL", "RET",  "SYSCALL", "SYSRET", "COND_CALL",
                                        "COND_RET", "ERET", "IRQ",     "SERROR", "NO_TX"};
    return branch->type < ARRAY_SIZE(names) ? names[branch->type] : "";
}

uint64_t access_facet_bits(uint64_t data_source, enum access_facet facet)
{
    static const uint64_t masks[FACETS] = {
        [FACET_OPERATION] = BITS(0, 5),
        [FACET_LEVEL] = BITS(AT_LEVEL, 14) | BITS(AT_LEVEL_NUMBER, 5) | BITS(AT_HOPS, 3),
        [FACET_SNOOP] = BITS(AT_SNOOP, 5) | BITS(AT_SNOOP_MORE, 2),
        [FACET_TLB] = BITS(AT_TLB, 7),
        [FACET_LOCK] = BITS(AT_LOCK, 2)};
    return data_source & masks[facet];
}

/* `names` ends with NULL, and has one for each bit from the lowest on. */
static void add_choices(struct buf *out, size_t start, uint64_t bits, const char *const *names)
{
    for (; *names; names++, bits >>= 1)
        if (bits & 1)
            buf_printf(out, "%s%s", out->size > start ? " or " : "", *names);
}

static void add_outcome(struct buf *out, size_t start, uint64_t bits)
{
    if (bits & (IS_HIT | IS_MISS))
        buf_printf(out, "%s%s", out->size > start ? " " : "", bits & IS_HIT ? "hit" : "miss");
}

/* A level's number replaced its bit, and says more. Many processors give both. */
static void add_level(struct buf *out, size_t start, uint64_t source)
{
    static const char *const numbered[16] = {
        NULL,  "L1",       "L2",  "L3",  "L4",        "L2 MHB",  "memory-side cache",
        "L0",  "uncached", "CXL", "I/O", "any cache", "LFB/MAB", "RAM",
        "PMEM"};
    static const char *const hops[8] = {NULL, "another core", "another node", "another socket",
                                        "another board"};
    const char *name = numbered[source >> AT_LEVEL_NUMBER & 15], *hop = hops[source >> AT_HOPS & 7];
    if (name)
        buf_printf(out, "%s%s", source >> AT_REMOTE & 1 ? "remote " : "", name);
    else
        add_choices(out, start, source >> (AT_LEVEL + FIRST_PLACE),
                    (const char *const[]){"L1", "LFB/MAB", "L2", "L3", "RAM", "remote RAM",
                                          "remote RAM (2 hops)", "remote cache",
                                          "remote cache (2 hops)", "I/O", "uncached", NULL});
    add_outcome(out, start, source >> AT_LEVEL);
    if (name && hop)
        buf_printf(out, " (%s)", hop);
}

void access_describe(uint64_t data_source, enum access_facet facet, struct buf *out)
{
    size_t start = out->size;
    if (facet == FACET_OPERATION) {
        add_choices(out, start, data_source >> 1,
                    (const char *const[]){"load", "store", "prefetch", "fetch", NULL});
    } else if (facet == FACET_LEVEL) {
        add_level(out, start, data_source);
    } else if (facet == FACET_SNOOP) {
        add_choices(out, start, data_source >> (AT_SNOOP + 1),
                    (const char *const[]){"None", "Hit", "Miss", "HitM", NULL});
        add_choices(out, start, data_source >> AT_SNOOP_MORE,
                    (const char *const[]){"Fwd", "Peer", NULL});
    } else if (facet == FACET_TLB) {
        add_choices(out, start, data_source >> (AT_TLB + FIRST_PLACE),
                    (const char *const[]){"L1", "L2", "walker", "fault", NULL});
        add_outcome(out, start, data_source >> AT_TLB);
    } else if (!(data_source >> AT_LOCK & 1)) {
        buf_add_string(out, data_source >> (AT_LOCK + 1) & 1 ? "Yes" : "No");
    }
    if (out->size == start)
        buf_add_string(out, "N/A");
}

enum sharing access_sharing(uint64_t data_source)
{
    if (data_source & IS_STORE)
        return SHARING_STORE;
    if (!(data_source >> AT_SNOOP & SNOOP_MODIFIED) && !(data_source >> AT_SNOOP_MORE & SNOOP_PEER))
        return SHARING_NONE;
    /* The first hop is to another core of the same node. */
    bool is_remote = (data_source >> AT_REMOTE & 1) && (data_source >> AT_HOPS & 7) != 1;
    return is_remote || (data_source >> AT_LEVEL & REMOTE_LEVELS) ? SHARING_REMOTE : SHARING_LOCAL;
}

const char *sharing_name(enum sharing sharing)
{
    static const char *const names[SHARINGS] = {"load", "taken", "taken remotely", "store"};
    return names[sharing];
}
