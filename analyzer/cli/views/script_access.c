/* The fields of `script` for branches and for accesses to memory. */
#include "analyzer/cli/views/script.h"

#include "common/text.h"
#include "format/access.h"

enum { WIDTH = 16 };

void script_add_access(uint32_t fields, uint64_t sample_type, const struct sample *sample,
                       struct buf *out)
{
    static const char *const labels[FACETS] = {" |OP ", "|LVL ", "|SNP ", "|TLB ", "|LCK "};
    if ((fields & FIELD_DATA_SOURCE) && (sample_type & PERF_SAMPLE_DATA_SRC)) {
        buf_add_hex(out, sample->data_source, WIDTH);
        for (enum access_facet facet = 0; facet < FACETS; facet++) {
            buf_add_string(out, labels[facet]);
            access_describe(sample->data_source, facet, out);
        }
    }
    if ((fields & FIELD_LATENCY) && (sample_type & SAMPLE_ANY_WEIGHT))
        buf_add_decimal(out, latency_in_weight(sample_type, sample->weight), WIDTH, ' ');
    if ((fields & FIELD_PHYSICAL_ADDRESS) && (sample_type & PERF_SAMPLE_PHYS_ADDR))
        buf_add_hex(out, sample->physical_address, WIDTH + 1);
}

static void add_end(const struct profile *profile, struct window *window, const struct entry *entry,
                    uint64_t address, bool is_named)
{
    struct buf *out = &window->output;
    const struct naming *naming = &profile->naming;
    uint32_t frame = is_named ? resolve_branch_end(window->resolver, entry->task, address) : NO_ID;
    const struct function *function = frame == NO_ID ? NULL : function_of_frame(naming, frame);
    if (function)
        text_add_inert(out, name_of_function(naming, function), "");
    if (!function || (function->quality != NAME_NONE && function->object > OBJECT_TRUNCATED)) {
        buf_add_string(out, function ? "+0x" : "0x");
        buf_add_hex(out, function ? naming->frames[frame].offset : address, 1);
    }
    buf_add_char(out, '/');
}

void script_add_branches(uint32_t fields, const struct profile *profile, struct window *window,
                         const struct entry *entry)
{
    struct buf *out = &window->output;
    for (size_t i = 0; i < entry->sample.branch_count; i++) {
        const struct taken_branch branch = sample_branch(&entry->sample, i);
        const char flags[] = {"-MP"[branch.prediction], '/', "-X"[branch.is_in_transaction], '/',
                              "-A"[branch.is_abort],    '/'};
        buf_add_char(out, ' ');
        add_end(profile, window, entry, branch.from, !(fields & FIELD_BRANCHES));
        add_end(profile, window, entry, branch.to, !(fields & FIELD_BRANCHES));
        buf_add(out, flags, sizeof(flags));
        buf_add_decimal(out, branch.cycles, 1, ' ');
        buf_add_char(out, '/');
        buf_add_string(out, branch_type_name(&branch));
        buf_add_char(out, ' ');
    }
}
