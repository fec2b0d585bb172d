#include "analyzer/probes/finder.h"

#include "analyzer/probes/call_sites.h"
#include "analyzer/probes/function_fields.h"
#include "analyzer/probes/markers.h"
#include "analyzer/probes/sites.h"
#include "analyzer/symbols/folding.h"
#include "analyzer/symbols/go_file.h"
#include "common/text.h"
#include "common/units.h"

typedef __typeof__(call_sites_find) *call_finder;

/* Whether a table of symbols has, or asks for, what throws or catches in C++ or Rust. */
static bool names_unwinding(const struct elf_file *file, uint32_t table_type)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Scn *table = elf_file_section_of_type(file, table_type, &header);
    Elf_Data *data = table ? elf_getdata(table, NULL) : NULL;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
        if (name &&
            (text_starts_with(name, "__cxa_throw") || text_starts_with(name, "__gxx_personality") ||
             strstr(name, "rust_eh_personality")))
            return true;
    }
    return false;
}

/* The kernel catches a return by replacing its address on the stack, where unwinders look. */
static struct error *check_return(const struct user_probe *probe, const struct elf_file *file,
                                  const struct loaded_files *loaded)
{
    if (elf_is_go(file))
        return error_new("%s is written in Go, and a return probe would kill it when its stack "
                         "grows; use uprobe, on the function or on the lines where it returns",
                         probe->binary);
    if (names_unwinding(file, SHT_DYNSYM) || names_unwinding(file, SHT_SYMTAB) ||
        loaded_files_find(loaded, "libstdc++") || loaded_files_find(loaded, "libc++"))
        environment_log(probe->environment, "probe-unsafe",
                        "an exception that passes through %s will abort the program, because of "
                        "the return probe; if one can, use uprobe on the lines where it returns",
                        probe->place ? probe->place : "the probed function");
    return NULL;
}

static void warn_if_folded(const struct user_probe *probe, struct binary *binary,
                           const u64_vec *sites)
{
    AUTO(elf_names_close) struct elf_names names;
    AUTO(folding_vec_deinit) folding_vec functions = {0};
    AUTO(buf_deinit) struct buf name = {0};
    elf_names_open(&names, &binary->object, &binary->locator);
    VEC_EACH (site, sites) {
        bool is_stub = false;
        const struct symbol *symbol = elf_names_function(&names, *site, &is_stub);
        if (symbol && symbol->name && !is_stub)
            vec_push(&functions, (struct folding){symbol->start, symbol, NULL});
    }
    find_folded(&names, &binary->locator, &functions);
    VEC_EACH (function, &functions) {
        if (!function->others)
            continue;
        elf_names_describe(&names, function->symbol, function->svma, false, &name);
        environment_log(probe->environment, "code-folded",
                        "the probe at %s may count other calls too, as identical functions were "
                        "folded into one: %s may be %s; " UNFOLDING_ADVICE,
                        probe->place, buf_string(&name), function->others);
        return;
    }
}

static struct error *find_sites(struct user_probe *probe, struct binary *binary,
                                call_finder find_call)
{
    AUTO_FREE char *place = must_strdup(probe->place);
    AUTO(field_requests_deinit) field_request_vec requests = {0};
    AUTO(u64_vec_deinit) u64_vec svmas = {0};
    TRY(field_requests_take(place, &requests));
    char *colon = strrchr(place, ':');
    uint64_t line, offset;
    bool is_line = colon && parse_decimal(colon + 1, &line);
    if (is_line && probe->kind != PROBE_ENTRY)
        return error_usage("a line has no return; use uprobe");
    if (requests.count && (is_line || probe->kind == PROBE_CALL))
        return error_usage("only uprobe and uretprobe on a function take fields");
    if (probe->kind == PROBE_CALL && !find_call)
        return error_as(ERROR_UNSUPPORTED,
                        error_new("the library has no decoder of instructions to find a function's "
                                  "returns; record calls with 'dotperf record'"));
    if (is_line)
        *colon = '\0';
    TRY(is_line ? sites_of_line(binary, place, line, &svmas)
                : sites_of_function(binary, place, probe->kind != PROBE_ENTRY, &svmas));
    warn_if_folded(probe, binary, &svmas);
    if (probe->kind == PROBE_CALL)
        return find_call(probe, binary, place, &svmas, elf_is_go(&binary->files.code));
    VEC_EACH (svma, &svmas) {
        binary_file_offset(binary, *svma, &offset);
        vec_push(&probe->sites, (struct probe_site){.path = must_strdup(binary->object.path),
                                                    .file_offset = offset});
    }
    return requests.count ? function_fields_add(probe, binary, place, &svmas, &requests) : NULL;
}

static struct error *find(struct user_probe *probe, call_finder find_call)
{
    elf_version(EV_CURRENT);
    if (probe->kind == PROBE_MARKER)
        return markers_find(probe);
    bool at_return = probe->kind == PROBE_RETURN;
    AUTO(loaded_files_deinit) struct loaded_files loaded = {0};
    if (at_return || !strchr(probe->binary, '/'))
        loaded_files_list(&loaded, probe->target, probe->command, probe->environment);
    if (!probe->place) {
        AUTO(elf_file_close) struct elf_file file = {0};
        return at_return && elf_file_open(&file, probe->binary)
                   ? check_return(probe, &file, &loaded)
                   : NULL;
    }
    AUTO(binary_close) struct binary binary = {0};
    TRY(binary_open(&binary, probe->binary, &loaded, probe->environment));
    TRY(find_sites(probe, &binary, find_call));
    return at_return ? check_return(probe, &binary.files.code, &loaded) : NULL;
}

struct error *probe_find(struct user_probe *probe)
{
    return find(probe, NULL);
}

struct error *probe_find_with_calls(struct user_probe *probe)
{
    return find(probe, call_sites_find);
}
