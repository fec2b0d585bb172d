#include "analyzer/probes/call_sites.h"

#include "analyzer/probes/branches.h"
#include "analyzer/probes/operand.h"
#include "analyzer/symbols/elf_symbols.h"
#include "common/text.h"
#include "format/call_events.h"

/* Each function that is followed slows its other callers too. */
enum { MAX_FOLLOWED = 16 };

/* The function itself, a cold piece of it, or a function that it ends by jumping to. */
struct part {
    uint64_t start, end;
    bool is_own;
    branch_vec branches;
};

struct search {
    const struct binary *binary;
    const u64_vec *entries;
    struct symbol_table ranges; /* from the unwind tables, for functions that have no symbol */
    VEC(struct part) parts;
    size_t followed;
    u64_vec exits;
    struct map64 steps; /* an enum call_step for each exit */
    size_t returns, jumps_away;
};

static void search_deinit(struct search *search)
{
    VEC_EACH (part, &search->parts)
        vec_deinit(&part->branches);
    vec_deinit(&search->parts);
    vec_deinit(&search->ranges);
    vec_deinit(&search->exits);
    map64_deinit(&search->steps);
}

static bool is_entry(const struct search *search, uint64_t svma)
{
    VEC_EACH (entry, search->entries)
        if (*entry == svma)
            return true;
    return false;
}

static bool is_in_stubs(const struct elf_file *file, uint64_t svma)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    GElf_Shdr header;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (elf_file_section(file, names[i], &header) && svma - header.sh_addr < header.sh_size)
            return true;
    return false;
}

static const struct symbol *function_over(const struct search *search, uint64_t svma)
{
    if (is_in_stubs(&search->binary->files.code, svma))
        return NULL;
    VEC_EACH (symbol, &search->binary->symbols)
        if (!symbol->is_open_ended && svma >= symbol->start && svma < symbol->end)
            return symbol;
    return symbol_table_find(&search->ranges, svma);
}

static bool is_covered(const struct search *search, uint64_t svma)
{
    VEC_EACH (part, &search->parts)
        if (svma >= part->start && svma < part->end)
            return true;
    return false;
}

static bool add_part(struct search *search, const struct symbol *symbol, bool is_own)
{
    struct part part = {.start = symbol->start, .end = symbol->end, .is_own = is_own};
    if (!branches_find(search->binary, part.start, part.end, &part.branches)) {
        vec_deinit(&part.branches);
        return false;
    }
    vec_push(&search->parts, part);
    return true;
}

/* No jump leads to a cold piece that only catches exceptions, so these are found by name. */
static struct error *add_own_parts(struct search *search, const char *function, uint64_t entry)
{
    const struct symbol *whole = function_over(search, entry);
    if (!whole)
        return error_new("nothing says where %s ends, so its returns cannot be found; uprobe "
                         "counts its calls",
                         function);
    bool is_read = is_covered(search, entry) || add_part(search, whole, true);
    AUTO_FREE char *cold = must_asprintf("%s.cold", whole->name ? whole->name : function);
    VEC_EACH (symbol, &search->binary->symbols)
        if (text_starts_with(symbol->name, cold) && !symbol->is_open_ended &&
            !is_covered(search, symbol->start))
            is_read &= add_part(search, symbol, true);
    return is_read ? NULL
                   : error_new("not all of %s reads as instructions, so its returns cannot be "
                               "probed safely; uprobe counts its calls",
                               function);
}

static void add_exit(struct search *search, uint64_t svma, enum call_step step)
{
    uint32_t known = map64_get(&search->steps, svma);
    if (known == NO_ID)
        vec_push(&search->exits, svma);
    if (known == NO_ID || known == CALL_STAYS)
        map64_set(&search->steps, svma, step);
}

/* A probe is hit whether or not its jump is taken, so the next instruction has to tell. */
static void add_jump(struct search *search, const struct branch *jump, enum call_step step)
{
    add_exit(search, jump->svma, step);
    if (jump->is_conditional && is_covered(search, jump->next_svma))
        add_exit(search, jump->next_svma, CALL_STAYS);
    search->jumps_away += step == CALL_LEAVES;
}

/* A function cannot end by a jump while it has anything on the stack. */
static bool has_frame(const struct binary *binary, uint64_t svma)
{
    uint16_t machine = binary->files.code.header.e_machine;
    struct operand address = frame_address(binary, svma);
    return address.kind && (address.dwarf_register != stack_register(machine) ||
                            address.number != (machine == EM_AARCH64 ? 0 : pointer_bytes(binary)));
}

static bool follow(struct search *search, const struct branch *jump)
{
    if (is_covered(search, jump->target_svma))
        return true;
    const struct symbol *target = function_over(search, jump->target_svma);
    return target && search->followed++ < MAX_FOLLOWED && add_part(search, target, false);
}

static void find_exits(struct search *search)
{
    for (size_t i = 0; i < search->parts.count; i++) {
        const struct part part = search->parts.items[i];
        VEC_EACH (branch, &part.branches) {
            bool is_direct = branch->kind == BRANCH_DIRECT;
            search->returns += branch->kind == BRANCH_RETURN;
            if (branch->kind == BRANCH_RETURN)
                add_exit(search, branch->svma, part.is_own ? CALL_RETURNS : CALL_SHARED_RETURNS);
            else if (is_direct && is_entry(search, branch->target_svma))
                add_jump(search, branch, CALL_REPEATS);
            else if (!(is_direct && follow(search, branch)) &&
                     !has_frame(search->binary, branch->svma))
                add_jump(search, branch, CALL_LEAVES);
        }
    }
}

/*
 * Go moves stacks, and goroutines between threads. Since it passes arguments in registers, it also
 * keeps the goroutine in one, and the top of the stack is that structure's second word. Functions
 * that do not are named with .abi0, and those in C have no package.
 */
static struct error *find_goroutine(const struct search *search, const char *function,
                                    const char **fields)
{
    uint16_t machine = search->binary->files.code.header.e_machine;
    const struct symbol *symbol = function_over(search, search->entries->items[0]);
    if (!symbol || !symbol->name || !strchr(symbol->name, '.'))
        return NULL;
    bool has_registers = false;
    VEC_EACH (other, &search->binary->symbols)
        has_registers |= !strcmp(other->name, "runtime.morestack.abi0");
    if (!has_registers || machine == EM_386 || text_ends_with(symbol->name, ".abi0"))
        return error_new("the goroutine that runs %s cannot be told; that needs a function in Go "
                         "1.18 or later, for 64 bits, and with its symbols",
                         function);
    *fields = machine == EM_X86_64 ? " goroutine=%r14:x64 stack_top=+8(%r14):x64"
                                   : " goroutine=%x28:x64 stack_top=+8(%x28):x64";
    return NULL;
}

static void add_site(struct user_probe *probe, const struct search *search, uint64_t svma,
                     bool is_exit, const char *more_fields)
{
    uint16_t machine = search->binary->files.code.header.e_machine;
    uint32_t step = map64_get(&search->steps, svma);
    struct probe_site site = {.is_exit = is_exit};
    if (!binary_file_offset(search->binary, svma, &site.file_offset))
        return;
    int bits = 8 * pointer_bytes(search->binary);
    site.path = must_strdup(search->binary->object.path);
    site.fields = must_asprintf("sp=%%sp:x%d return_address=%s:x%d step=\\%u:u8%s", bits,
                                machine == EM_AARCH64 ? "%x30" : "+0(%sp)", bits,
                                step == NO_ID ? CALL_STAYS : step, more_fields);
    vec_push(&probe->sites, site);
}

struct error *call_sites_find(struct user_probe *probe, const struct binary *binary,
                              const char *function, const u64_vec *entries, bool is_go)
{
    if (stack_register(binary->files.code.header.e_machine) == NO_ID)
        return error_as(ERROR_UNSUPPORTED, error_new("returns can be found only in code for x86 "
                                                     "and aarch64; use uprobe and uretprobe"));
    AUTO(search_deinit) struct search search = {.binary = binary, .entries = entries};
    const char *more_fields = "";
    elf_load_function_ranges(&binary->files.code, &search.ranges);
    VEC_EACH (entry, entries)
        TRY(add_own_parts(&search, function, *entry));
    if (is_go)
        TRY(find_goroutine(&search, function, &more_fields));
    find_exits(&search);
    if (!search.returns && search.jumps_away)
        return error_new("%s never returns by itself, but jumps to another file's function or "
                         "through a pointer; time that function, or compile with "
                         "-fno-optimize-sibling-calls",
                         function);
    if (!search.returns)
        return error_new("%s never returns; uprobe counts its calls", function);
    /* Nothing orders two probes on one instruction. There, the entry's `step` says it all. */
    size_t exits = 0;
    VEC_EACH (entry, entries)
        add_site(probe, &search, *entry, false, more_fields);
    VEC_EACH (svma, &search.exits) {
        exits += !is_entry(&search, *svma);
        if (!is_entry(&search, *svma))
            add_site(probe, &search, *svma, true, more_fields);
    }
    return exits ? NULL
                 : error_new("%s returns at its first instruction, so it takes no time; uprobe "
                             "counts its calls",
                             function);
}
