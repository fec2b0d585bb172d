/*
 * Different mangled names at one address are different functions. Plain ones may be aliases, and
 * only DWARF can tell, as it defines no function for an alias. gold removes the local symbols of
 * what it folds, so there DWARF is all there is to go by.
 */
#include "analyzer/symbols/folding.h"

#include "analyzer/symbols/debug_info.h"
#include "analyzer/symbols/demangle.h"
#include "analyzer/symbols/function_names.h"
#include "analyzer/symbols/unit_lines.h"
#include "common/sort.h"
#include "common/text.h"

#include <dwarf.h>

enum { MAX_LISTED = 3, MAX_ALIASES_READ = 16, MAX_NESTING = 32 };

/* What is known of one of the functions. */
struct suspect {
    struct intern defined; /* the names that are known to be of functions in their own right */
    string_vec plain;      /* names at its address that may be */
    Dwarf_Die first;       /* the first definition that was met at its address */
    bool has_usual_alias;  /* so its other plain names are likely to be aliases too */
};

struct inquiry {
    const struct symbol_table *aliases;
    folding_vec *functions;
    struct suspect *suspects;    /* by function */
    struct intern wanted, found; /* of the plain names */
    bool is_gold, linker_can_fold;
    struct function_names function_names;
    struct buf text;
};

static bool comment_has(const struct elf_file *file, const char *word)
{
    GElf_Shdr header;
    const Elf_Data *data = elf_getdata(elf_file_section(file, ".comment", &header), NULL);
    return data && data->d_buf && memmem(data->d_buf, data->d_size, word, strlen(word));
}

static const char *stable_name(const char *symbol, struct buf *text)
{
    text->size = 0;
    demangle(text, symbol);
    text->size = stable_name_length(buf_string(text));
    return buf_string(text);
}

/* Allocators give their operators as aliases, and C libraries their inner names. */
static bool is_usual_alias(const char *name)
{
    static const char *const prefixes[] = {"__", "_Znw", "_Zna", "_Zdl", "_Zda"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            return true;
    return strchr(name, '@');
}

/* The variants of a constructor or destructor differ in one digit. This saves demangling them. */
static bool is_variant(const char *a, const char *b)
{
    size_t same = 0;
    while (a[same] && a[same] == b[same])
        same++;
    return same && a[same] && b[same] && strchr("CD", a[same - 1]) && strchr("012", a[same]) &&
           strchr("012", b[same]) && a[same + 1] == 'E' && !strcmp(a + same + 1, b + same + 1);
}

static void add_symbol(struct inquiry *inquiry, struct suspect *suspect,
                       const struct symbol *symbol)
{
    suspect->has_usual_alias |= is_usual_alias(symbol->name);
    if (is_usual_alias(symbol->name) || symbol->is_open_ended || symbol->is_indirect)
        return;
    const char *name = stable_name(symbol->name, &inquiry->text);
    if (is_mangled(symbol->name))
        intern_string(&suspect->defined, name);
    /* gcc itself folds a function only if nothing outside could compare its address. */
    else if (inquiry->linker_can_fold ? symbol->binding != BINDING_WEAK
                                      : symbol->binding == BINDING_LOCAL)
        vec_push(&suspect->plain, must_strdup(name));
}

static void read_symbols(struct inquiry *inquiry, const struct symbol *symbol,
                         struct suspect *suspect)
{
    size_t end = vec_count_up_to(inquiry->aliases, symbol->start), count = 0;
    for (size_t i = vec_count_up_to(inquiry->aliases, symbol->start - 1);
         i < end && count < MAX_ALIASES_READ; i++) {
        const struct symbol *alias = &inquiry->aliases->items[i];
        if (alias->end == symbol->end && !is_variant(alias->name, symbol->name)) {
            add_symbol(inquiry, suspect, alias);
            count++;
        }
    }
    if (count)
        add_symbol(inquiry, suspect, symbol);
    bool may_be_folded = intern_count(&suspect->defined) > 0;
    VEC_EACH (name, &suspect->plain)
        may_be_folded |= strcmp(*name, suspect->plain.items[0]) != 0;
    if (!may_be_folded || (suspect->has_usual_alias && !inquiry->linker_can_fold))
        string_vec_deinit(&suspect->plain);
    VEC_EACH (name, &suspect->plain)
        intern_string(&inquiry->wanted, *name);
}

static void add_definition(struct inquiry *inquiry, struct suspect *suspect, Dwarf_Die *die)
{
    Dwarf_Die unit;
    inquiry->text.size = 0;
    function_names_add(&inquiry->function_names, die,
                       dwarf_diecu(die, &unit, NULL, NULL) && unit_has_scopes(&unit),
                       &inquiry->text);
    if (inquiry->text.size)
        intern_string(&suspect->defined, buf_string(&inquiry->text));
}

static void visit_function(struct inquiry *inquiry, Dwarf_Die *die)
{
    if (dwarf_hasattr(die, DW_AT_declaration))
        return;
    const char *name = intern_count(&inquiry->wanted) ? dwarf_diename(die) : NULL;
    if (name && intern_find_bytes(&inquiry->wanted, name, strlen(name)) != NO_ID)
        intern_string(&inquiry->found, name);
    Dwarf_Addr base, start, end;
    if (!inquiry->is_gold || dwarf_ranges(die, 0, &base, &start, &end) <= 0)
        return;
    size_t count = vec_count_up_to(inquiry->functions, start);
    const struct symbol *symbol = count ? inquiry->functions->items[count - 1].symbol : NULL;
    if (!symbol || symbol->start != start || symbol->end != end)
        return;
    struct suspect *suspect = &inquiry->suspects[count - 1];
    if (!suspect->first.addr) {
        suspect->first = *die;
    } else if (intern_count(&suspect->defined) < MAX_ALIASES_READ) {
        add_definition(inquiry, suspect, &suspect->first);
        add_definition(inquiry, suspect, die);
    }
}

static void visit_scope(struct inquiry *inquiry, Dwarf_Die *scope, int depth)
{
    Dwarf_Die die;
    for (int end = depth < MAX_NESTING ? dwarf_child(scope, &die) : 1; !end;
         end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_subprogram)
            visit_function(inquiry, &die);
        else if (dwarf_tag(&die) == DW_TAG_namespace)
            visit_scope(inquiry, &die, depth + 1);
    }
}

static bool holds_any(Dwarf_Die *unit, const folding_vec *functions)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0;)
        if (!is_tombstone(start) &&
            vec_count_up_to(functions, start - 1) < vec_count_up_to(functions, end - 1))
            return true;
    return false;
}

/* False if there is no DWARF, or it is in other files. */
static bool read_dwarf(struct inquiry *inquiry, const struct object *object,
                       struct locator *locator)
{
    AUTO(debug_info_close) struct debug_info info;
    free(debug_info_open(&info, object, locator));
    /* Other linkers leave no trace of where a function went, so it may be in any unit. */
    bool reads_all = inquiry->linker_can_fold && !inquiry->is_gold, is_whole = info.dwarf;
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    uint8_t type;
    while (info.dwarf && dwarf_get_units(info.dwarf, unit, &unit, NULL, &type, &die, NULL) == 0) {
        is_whole &= type != DW_UT_skeleton;
        /* The assembler describes every symbol as a function, aliases too. */
        if (type == DW_UT_compile && dwarf_srclang(&die) != DW_LANG_Mips_Assembler &&
            (reads_all || holds_any(&die, inquiry->functions)))
            visit_scope(inquiry, &die, 0);
    }
    function_names_deinit(&inquiry->function_names);
    return is_whole;
}

/* An alias is mostly its function's name with something added. */
static bool looks_independent(const struct suspect *suspect, const char *name)
{
    VEC_EACH (other, &suspect->plain)
        if (*other != name && (strstr(*other, name) || strstr(name, *other)))
            return false;
    return *name != '_' && !suspect->has_usual_alias;
}

static char *conclude(struct inquiry *inquiry, const struct symbol *symbol, struct suspect *suspect,
                      bool has_dwarf)
{
    bool is_sure = has_dwarf || intern_count(&suspect->defined) > 1;
    VEC_EACH (name, &suspect->plain)
        if (has_dwarf ? intern_find_bytes(&inquiry->found, *name, strlen(*name)) != NO_ID
                      : looks_independent(suspect, *name))
            intern_string(&suspect->defined, *name);
    if (intern_count(&suspect->defined) < 2)
        return NULL;
    const char *own = stable_name(symbol->name, &inquiry->text);
    struct buf list = {0};
    size_t count = 0;
    for (uint32_t id = 0; id < intern_count(&suspect->defined); id++) {
        const char *name = intern_text(&suspect->defined, id);
        if (strcmp(name, own) != 0 && count++ < MAX_LISTED)
            buf_printf(&list, "%s%s", list.size ? " or " : "", name);
    }
    buf_add_string(&list, count > MAX_LISTED ? " or others" : "");
    buf_add_string(&list, is_sure ? "" : ", unless that is only an alias");
    return buf_take(&list);
}

static void sort_without_repeats(folding_vec *functions)
{
    vec_sort_by_key(functions);
    size_t kept = 0;
    VEC_EACH (function, functions)
        if (!kept || functions->items[kept - 1].svma != function->svma)
            functions->items[kept++] = *function;
    functions->count = kept;
}

void find_folded(const struct elf_names *names, struct locator *locator, folding_vec *functions)
{
    sort_without_repeats(functions);
    const struct elf_file *code = &names->files.code;
    GElf_Shdr header;
    struct inquiry inquiry = {.aliases = &names->aliases,
                              .functions = functions,
                              .suspects = must_calloc(functions->count, sizeof(struct suspect)),
                              .is_gold = elf_file_section(code, ".note.gnu.gold-version", &header)};
    inquiry.linker_can_fold =
        inquiry.is_gold || comment_has(code, "LLD") || comment_has(code, "mold");
    for (size_t i = 0; i < functions->count; i++)
        read_symbols(&inquiry, functions->items[i].symbol, &inquiry.suspects[i]);
    bool has_dwarf = locator && functions->count &&
                     (inquiry.is_gold || intern_count(&inquiry.wanted)) &&
                     read_dwarf(&inquiry, names->object, locator);
    for (size_t i = 0; i < functions->count; i++) {
        struct suspect *suspect = &inquiry.suspects[i];
        functions->items[i].others =
            conclude(&inquiry, functions->items[i].symbol, suspect, has_dwarf);
        intern_deinit(&suspect->defined);
        string_vec_deinit(&suspect->plain);
    }
    free(inquiry.suspects);
    intern_deinit(&inquiry.wanted);
    intern_deinit(&inquiry.found);
    buf_deinit(&inquiry.text);
}

void folding_vec_deinit(folding_vec *functions)
{
    VEC_EACH (function, functions)
        free(function->others);
    vec_deinit(functions);
}
