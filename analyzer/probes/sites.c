#include "analyzer/probes/sites.h"

#include <dwarf.h>
#include <inttypes.h>

#include "analyzer/symbols/demangle.h"
#include "analyzer/symbols/function_names.h"
#include "analyzer/symbols/unit_lines.h"
#include "common/suggest.h"
#include "common/text.h"

enum { MAX_NESTING = 512 };
/* In place of an instance: a function that the linker left out. */
#define DROPPED (NO_ID - 1)

/* One copy of a function's code: the out-of-line one, or one that was inlined. */
struct instance {
    Dwarf_Die die;
    uint32_t outer; /* the one that it was inlined into, or NO_ID */
    uint64_t entry;
};

struct unit {
    Dwarf_CU *handle;
    Dwarf_Die die; /* which has the lines; for split DWARF, the skeleton */
    Dwarf_Die full;
    VEC(struct instance) instances;
    struct unit_lines lines;
    struct function_names names;
};

static void unit_deinit(struct unit *unit)
{
    vec_deinit(&unit->instances);
    unit_lines_deinit(&unit->lines);
    function_names_deinit(&unit->names);
}

static bool next_unit(const struct binary *binary, struct unit *unit)
{
    uint8_t type = 0;
    unit_deinit(unit);
    while (type != DW_UT_compile && type != DW_UT_skeleton)
        if (!binary->info.dwarf || dwarf_get_units(binary->info.dwarf, unit->handle, &unit->handle,
                                                   NULL, &type, &unit->die, &unit->full) != 0)
            return false;
    unit->full = type == DW_UT_skeleton && unit->full.addr ? unit->full : unit->die;
    unit->lines = (struct unit_lines){.unit = unit->die, .section = binary->info.line_section};
    return true;
}

static void find_instances(struct unit *unit, Dwarf_Die *parent, uint32_t outer, int depth)
{
    Dwarf_Die die;
    for (int end = depth < MAX_NESTING ? dwarf_child(parent, &die) : 1; !end;
         end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        Dwarf_Addr entry, base, stop;
        bool has_code =
            (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) &&
            (dwarf_entrypc(&die, &entry) == 0 || dwarf_ranges(&die, 0, &base, &entry, &stop) > 0);
        uint32_t inner = outer;
        if (has_code && (tag == DW_TAG_subprogram ? unit_lines_lack_function(&unit->lines, &die)
                                                  : outer == DROPPED)) {
            inner = DROPPED;
        } else if (has_code) {
            inner = (uint32_t)unit->instances.count;
            vec_push(&unit->instances,
                     (struct instance){die, tag == DW_TAG_subprogram ? NO_ID : outer, entry});
        }
        find_instances(unit, &die, inner, depth + 1);
    }
}

static void load_instances(struct unit *unit)
{
    if (!unit->instances.count)
        find_instances(unit, &unit->full, NO_ID, 0);
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *name_of(struct unit *unit, Dwarf_Die *die, struct buf *name)
{
    name->size = 0;
    function_names_add(&unit->names, die, unit_has_scopes(&unit->full), name);
    return buf_string(name);
}

/* A template's name stands for all its instantiations, and an anonymous namespace may be left out.
 */
static bool names_match(const char *name, const char *wanted)
{
    static const char anonymous[] = "(anonymous namespace)::";
    for (int depth = 0; *name; name++) {
        if (text_starts_with(name, anonymous) && !text_starts_with(wanted, anonymous))
            name += strlen(anonymous) - 1;
        else if (!depth && *name == *wanted)
            wanted++;
        else if (*name == '<' || depth)
            depth += (*name == '<') - (*name == '>');
        else
            return false;
        if (depth && !name[1])
            return false;
    }
    return !*wanted;
}

static bool is_instance_of(struct unit *unit, struct instance *instance, const char *function,
                           struct buf *scratch)
{
    const char *plain = string_of(&instance->die, DW_AT_name),
               *mangled = string_of(&instance->die, DW_AT_linkage_name);
    if (mangled && !strcmp(mangled, function))
        return true;
    AUTO_FREE char *stem = plain ? must_strndup(plain, strcspn(plain, "<")) : NULL;
    return stem && strstr(function, stem) &&
           names_match(name_of(unit, &instance->die, scratch), function);
}

/* The compiler cuts pieces off a function, which its calls pass through after its start. */
static bool is_piece(const char *symbol)
{
    return strstr(symbol, ".cold") || strstr(symbol, ".part.");
}

static bool is_inlined_piece(const struct unit *unit, struct instance *instance)
{
    Dwarf_Attribute attribute;
    Dwarf_Word call_line = 0;
    int line = 0;
    dwarf_formudata(dwarf_attr(&instance->die, DW_AT_call_line, &attribute), &call_line);
    dwarf_decl_line(&instance->die, &line);
    return declaration_of(unit->instances.items[instance->outer].die).addr ==
               declaration_of(instance->die).addr &&
           call_line == (Dwarf_Word)line;
}

static bool statement_at(const struct unit *unit, size_t index, struct line_row *statement)
{
    *statement = unit_lines_row(&unit->lines, index);
    return statement->is_statement && !statement->is_end && statement->path;
}

/* libdw's own function does not take DWARF 5's file 0. */
static const char *file_of(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &number) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return "";
    const char *path = dwarf_filesrc(files, number, NULL, NULL);
    return path ? path : "";
}

static void add_site(const struct binary *binary, u64_vec *sites, uint64_t svma)
{
    uint64_t offset;
    VEC_EACH (site, sites)
        if (*site == svma)
            return;
    if (binary_file_offset(binary, svma, &offset))
        vec_push(sites, svma);
}

/*
 * An unrolled loop has several copies of an inlined call, and only one is the instance's entry. gcc
 * marks each in the line table, with the position of the function's name.
 */
static void add_marked_entries(const struct binary *binary, struct unit *unit,
                               struct instance *instance, u64_vec *sites)
{
    struct line_row statement;
    int line, column;
    if (dwarf_decl_line(&instance->die, &line) != 0 ||
        dwarf_decl_column(&instance->die, &column) != 0)
        return;
    const char *file = path_base(file_of(&instance->die));
    Dwarf_Die *holder = &unit->instances.items[instance->outer].die;
    for (size_t i = 0; i < unit_lines_count(&unit->lines); i++) {
        if (!statement_at(unit, i, &statement) || statement.line != line ||
            statement.column != column || strcmp(path_base(statement.path), file) != 0)
            continue;
        bool is_other_entry = false;
        VEC_EACH (other, &unit->instances)
            is_other_entry |= other->entry == statement.svma;
        if (!is_other_entry && dwarf_haspc(holder, statement.svma) == 1)
            add_site(binary, sites, statement.svma);
    }
}

/* Other compilers mark nothing. There, all that shows a copy is that its first statement recurs. */
static bool may_have_unmarked_entries(struct unit *unit, struct instance *instance)
{
    struct line_row first = {0}, statement;
    bool has_left = false;
    if (dwarf_hasattr_integrate(&instance->die, DW_AT_decl_column))
        return false;
    for (size_t i = 0; i < unit_lines_count(&unit->lines); i++) {
        if (!statement_at(unit, i, &statement) || statement.svma < instance->entry ||
            dwarf_haspc(&instance->die, statement.svma) != 1)
            continue;
        first = first.path ? first : statement;
        bool is_same = statement.line == first.line && statement.column == first.column &&
                       statement.path == first.path;
        if (is_same && has_left)
            return true;
        has_left |= !is_same;
    }
    return false;
}

static const char *name_of_symbol(const struct symbol *symbol, struct buf *name)
{

    name->size = 0;
    demangle(name, symbol->name);
    name->size = stable_name_length(buf_string(name));
    return buf_string(name);
}

void sites_list_functions(const struct binary *binary, struct intern *names)
{
    AUTO(buf_deinit) struct buf name = {0};
    AUTO(map64_deinit) struct map64 seen = {0};
    VEC_EACH (symbol, &binary->symbols)
        if (!symbol->is_indirect && !is_piece(symbol->name))
            intern_string(names, name_of_symbol(symbol, &name));
    for (AUTO(unit_deinit) struct unit unit = {0}; next_unit(binary, &unit);) {
        load_instances(&unit);
        VEC_EACH (instance, &unit.instances) {
            size_t known = seen.count;
            if (instance->outer != NO_ID && instance->entry > 1 &&
                map64_number(&seen, (uintptr_t)declaration_of(instance->die).addr) == known &&
                *name_of(&unit, &instance->die, &name))
                intern_string(names, name.data);
        }
    }
}

static struct error *no_such_function(const struct binary *binary, const char *function)
{
    AUTO(intern_deinit) struct intern names = {0};
    AUTO(string_vec_deinit) string_vec known = {0};
    sites_list_functions(binary, &names);
    for (uint32_t id = 0; id < intern_count(&names); id++)
        vec_push(&known, must_strdup(intern_text(&names, id)));
    return error_suggest(error_new("%s has no function '%s'", binary->object.path, function),
                         function, &known,
                         !binary_has_all_symbols(binary)
                             ? "it is stripped, so install its debug package; 'dotperf probe -x "
                               "BINARY --funcs' lists what is left"
                             : "'dotperf probe -x BINARY --funcs' lists those that it has");
}

struct error *sites_of_function(const struct binary *binary, const char *function, bool at_return,
                                u64_vec *sites)
{
    AUTO(buf_deinit) struct buf name = {0};
    VEC_EACH (symbol, &binary->symbols) {
        if (strcmp(symbol->name, function) != 0 &&
            (is_piece(symbol->name) || !names_match(name_of_symbol(symbol, &name), function)))
            continue;
        if (symbol->is_indirect && !binary_has_all_symbols(binary))
            return error_new("%s only chooses among versions for different processors, whose "
                             "names %s lacks; install its debug package, and probe those",
                             function, binary->object.path);
        if (symbol->is_indirect)
            return error_new("%s only chooses among versions for different processors; probe "
                             "those, which 'dotperf probe -x %s --funcs \"*%s*\"' lists",
                             function, binary->object.path, function);
        add_site(binary, sites, symbol->start);
    }
    size_t inlined = 0, doubtful = 0;
    for (AUTO(unit_deinit) struct unit unit = {0}; next_unit(binary, &unit);) {
        load_instances(&unit);
        VEC_EACH (instance, &unit.instances) {
            if (instance->outer == NO_ID || instance->entry <= 1 ||
                !is_instance_of(&unit, instance, function, &name) ||
                is_inlined_piece(&unit, instance))
                continue;
            inlined++;
            if (!at_return) {
                add_site(binary, sites, instance->entry);
                add_marked_entries(binary, &unit, instance, sites);
                doubtful += may_have_unmarked_entries(&unit, instance);
            }
        }
    }
    if (at_return && inlined && !sites->count)
        return error_new("%s is inlined everywhere, so it never returns; probe its last line, "
                         "which 'dotperf probe -L' shows",
                         function);
    if (at_return && inlined)
        environment_log(&binary->recording.environment, "probe-incomplete",
                        "%s is also inlined in %zu places, where it has no return to catch",
                        function, inlined);
    if (doubtful)
        environment_log(
            &binary->recording.environment, "probe-incomplete",
            "%zu inlined calls of %s may be in unrolled loops, whose copies the "
            "compiler did not mark, so the count may be too low; build with -fno-unroll-loops",
            doubtful, function);
    if (binary->problem)
        environment_log(&binary->recording.environment, "probe-incomplete",
                        "calls of %s that were inlined are missed: %s", function, binary->problem);
    return sites->count ? NULL : no_such_function(binary, function);
}

void sites_find_instances(const struct binary *binary, const char *function, const u64_vec *sites,
                          struct site_instance *found)
{
    AUTO(buf_deinit) struct buf name = {0};
    for (AUTO(unit_deinit) struct unit unit = {0}; next_unit(binary, &unit);) {
        load_instances(&unit);
        /* Outer ones come first. One that has another name may be an alias, or only the holder. */
        VEC_EACH (instance, &unit.instances) {
            for (size_t i = 0; i < sites->count; i++) {
                if (instance->entry != sites->items[i] ||
                    (instance->outer != NO_ID &&
                     (!is_instance_of(&unit, instance, function, &name) ||
                      is_inlined_piece(&unit, instance))))
                    continue;
                const struct instance *holder = instance;
                while (holder->outer != NO_ID)
                    holder = &unit.instances.items[holder->outer];
                found[i] = (struct site_instance){instance->die, holder->die};
            }
        }
    }
}

/* Of the instances over a statement, the one whose function it is written in; or NO_ID. */
static uint32_t owner_of(struct unit *unit, const struct line_row *statement)
{
    uint32_t owner = NO_ID;
    int best_line = -1;
    load_instances(unit);
    for (uint32_t i = 0; i < unit->instances.count; i++) {
        struct instance *instance = &unit->instances.items[i];
        int line = 0;
        if (instance->entry != statement->svma && dwarf_haspc(&instance->die, statement->svma) != 1)
            continue;
        if (dwarf_decl_line(&instance->die, &line) != 0 || line > statement->line ||
            strcmp(path_base(file_of(&instance->die)), path_base(statement->path)) != 0)
            line = 0;
        if (line > best_line || (line && line == best_line)) {
            owner = i;
            best_line = line;
        }
    }
    return owner;
}

static char *whole_path(struct unit *unit, const char *path)
{
    const char *directory = string_of(&unit->die, DW_AT_comp_dir);
    return *path == '/' || !directory
               ? must_strdup(path)
               : must_asprintf("%s/%s", directory, path + (text_starts_with(path, "./") ? 2 : 0));
}

static bool path_matches(struct unit *unit, const char *path, const char *wanted)
{
    if (strcmp(path_base(path), path_base(wanted)) != 0)
        return false;
    AUTO_FREE char *whole = whole_path(unit, path);
    wanted += text_starts_with(wanted, "./") ? 2 : 0;
    return text_ends_with(whole, wanted) &&
           (strlen(whole) == strlen(wanted) || whole[strlen(whole) - strlen(wanted) - 1] == '/');
}

struct line_search {
    const char *file;
    uint64_t line, next_line;
    bool has_file;
    size_t doubtful;
};

static bool marks_entry(struct unit *unit, const struct line_row *statement, uint32_t owner)
{
    int line, column;
    Dwarf_Die *die = owner < unit->instances.count ? &unit->instances.items[owner].die : NULL;
    return die && dwarf_decl_line(die, &line) == 0 && dwarf_decl_column(die, &column) == 0 &&
           statement->line == line && statement->column == column;
}

/*
 * A line may have many statements. The first in each copy of its function stands for it. The same
 * statement further on is either part of a macro or an unrolled copy, and nothing tells which.
 */
static void search_unit(const struct binary *binary, struct unit *unit, struct line_search *search,
                        u64_vec *sites)
{
    AUTO(map64_deinit) struct map64 columns = {0}; /* by owner */
    const char *producer = string_of(&unit->full, DW_AT_producer);
    bool is_optimized = producer && strstr(producer, " -O") && !strstr(producer, " -O0"),
         has_left_line = true;
    uint32_t owner = NO_ID;
    struct line_row statement;
    for (size_t i = 0; i < unit_lines_count(&unit->lines); i++) {
        if (!statement_at(unit, i, &statement) || !path_matches(unit, statement.path, search->file))
            continue;
        search->has_file = true;
        if (marks_entry(unit, &statement, owner))
            map64_deinit(&columns);
        if ((uint64_t)statement.line != search->line) {
            search->next_line = min_u64(search->next_line, (uint64_t)statement.line > search->line
                                                               ? (uint64_t)statement.line
                                                               : UINT64_MAX);
            has_left_line = true;
            continue;
        }
        owner = owner_of(unit, &statement);
        uint32_t column = map64_get(&columns, owner);
        bool is_inlined =
            owner < unit->instances.count && unit->instances.items[owner].outer != NO_ID;
        search->doubtful +=
            (is_optimized || is_inlined) && has_left_line && column == (uint32_t)statement.column;
        has_left_line = false;
        if (column == NO_ID) {
            map64_set(&columns, owner, (uint32_t)statement.column);
            add_site(binary, sites, statement.svma);
        }
    }
}

struct error *sites_of_line(const struct binary *binary, const char *file, uint64_t line,
                            u64_vec *sites)
{
    TRY(binary_need_dwarf(binary));
    struct line_search search = {.file = file, .line = line, .next_line = UINT64_MAX};
    for (AUTO(unit_deinit) struct unit unit = {0}; next_unit(binary, &unit);)
        search_unit(binary, &unit, &search, sites);
    if (search.doubtful)
        environment_log(
            &binary->recording.environment, "probe-incomplete",
            "%s:%" PRIu64
            " has %zu more places, which are not probed; if the compiler copied the line, as in "
            "unrolling a loop, the count is too low",
            file, line, search.doubtful);
    if (!search.has_file)
        return error_new("%s has no code from a file %s; 'dotperf probe -x BINARY -L FUNCTION' "
                         "shows a function's",
                         binary->object.path, file);
    if (!sites->count && search.next_line < UINT64_MAX)
        return error_new("%s:%" PRIu64
                         " has no code of its own; the next line that has is %" PRIu64,
                         file, line, search.next_line);
    return sites->count ? NULL
                        : error_new("%s has no code at line %" PRIu64 " or after it", file, line);
}

static void add_lines(struct unit *unit, uint32_t index, struct function_source *source)
{
    struct instance *instance = &unit->instances.items[index];
    struct line_row statement;
    for (size_t i = 0; i < unit_lines_count(&unit->lines); i++)
        if (statement_at(unit, i, &statement) && statement.line >= (int)source->first_line &&
            !idset_has(&source->lines, statement.line) &&
            (instance->entry == statement.svma ||
             dwarf_haspc(&instance->die, statement.svma) == 1) &&
            !strcmp(path_base(statement.path), path_base(source->path)) &&
            owner_of(unit, &statement) == index)
            idset_add(&source->lines, statement.line);
}

struct error *sites_of_source(const struct binary *binary, const char *function,
                              struct function_source *source)
{
    TRY(binary_need_dwarf(binary));
    AUTO(buf_deinit) struct buf name = {0};
    for (AUTO(unit_deinit) struct unit unit = {0}; next_unit(binary, &unit);) {
        load_instances(&unit);
        for (uint32_t i = 0; i < unit.instances.count; i++) {
            struct instance *instance = &unit.instances.items[i];
            int line;
            if (instance->entry <= 1 || !is_instance_of(&unit, instance, function, &name) ||
                dwarf_decl_line(&instance->die, &line) != 0)
                continue;
            if (!source->path)
                *source =
                    (struct function_source){.path = whole_path(&unit, file_of(&instance->die)),
                                             .first_line = (uint32_t)line};
            if ((uint32_t)line == source->first_line)
                add_lines(&unit, i, source);
        }
    }
    return source->lines.count ? NULL : no_such_function(binary, function);
}

void function_source_deinit(struct function_source *source)
{
    free(source->path);
    idset_deinit(&source->lines);
}
