#include "analyzer/symbols/sources.h"

#include "analyzer/symbols/debug_info.h"
#include "analyzer/symbols/function_names.h"
#include "analyzer/symbols/go_file.h"
#include "analyzer/symbols/unit_lines.h"
#include "common/map64.h"
#include "common/sort.h"
#include "common/text.h"
#include "format/layout.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <unistd.h>

#define FIRST_WITH_PACKAGES "0.191"

enum { MAX_NESTING = 512 };

struct walk {
    struct source_job *job;
    const struct source_options *options;
    const struct object *object;
    struct debug_info *info;
    const char *path;   /* of the file with the DWARF */
    struct map64 names; /* by where the function's description is in memory */
    struct buf text;
    struct function_names function_names;
    struct unit_lines lines; /* of the current unit */
    Dwarf_Files *files;
    const char *directory; /* in which that was compiled, or NULL */
    bool has_scopes;
    size_t unsettled; /* how many places */
};

static void note_problem(struct source_job *job, char *problem)
{
    bool is_first_by_name = !job->problem || strcmp(problem, job->problem) < 0;
    free(is_first_by_name ? job->problem : problem);
    job->problem = is_first_by_name ? problem : job->problem;
}

/* Steps through the job's unsettled places that lie in a DIE's ranges. Start with a zeroed one. */
struct places_in {
    ptrdiff_t next_range;
    Dwarf_Addr base, end;
    size_t next;
    bool has_begun, has_ranges;
};

static struct source_place *next_in_ranges(const struct source_job *job, Dwarf_Die *die,
                                           struct places_in *cursor)
{
    while (!cursor->has_begun || cursor->next >= job->places.count ||
           job->places.items[cursor->next].offset >= cursor->end) {
        Dwarf_Addr start;
        cursor->has_begun = true;
        cursor->next_range =
            dwarf_ranges(die, cursor->next_range, &cursor->base, &start, &cursor->end);
        if (cursor->next_range <= 0)
            return NULL;
        cursor->has_ranges = true;
        cursor->next =
            is_tombstone(start) ? job->places.count : vec_count_up_to(&job->places, start - 1);
    }
    return &job->places.items[cursor->next++];
}

static struct source_place *next_place(const struct source_job *job, Dwarf_Die *die,
                                       struct places_in *cursor)
{
    struct source_place *place;
    while ((place = next_in_ranges(job, die, cursor)) && place->is_settled)
        continue;
    return place;
}

static struct source_line number_line(struct walk *walk, const char *path, uint64_t line,
                                      uint32_t function_start)
{
    if (!path)
        return NO_LINE;
    walk->text.size = 0;
    if (walk->options->with_full_paths && *path != '/' && walk->directory &&
        !text_starts_with(path, walk->directory))
        buf_printf(&walk->text, "%s/", walk->directory);
    buf_add_string(&walk->text, walk->options->with_full_paths ? path : path_base(path));
    return (struct source_line){intern_bytes(&walk->job->strings, walk->text.data, walk->text.size),
                                (uint32_t)line, function_start};
}

static struct source_line call_line_of(struct walk *walk, Dwarf_Die *call, uint32_t caller_start)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    if (!walk->files ||
        dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) != 0)
        return NO_LINE;
    return number_line(walk, dwarf_filesrc(walk->files, file, NULL, NULL), line, caller_start);
}

static uint32_t start_line_of(const struct walk *walk, Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line;
    if (!walk->options->with_lines ||
        dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_line, &attribute), &line) != 0)
        return 0;
    return (uint32_t)line;
}

static uint32_t name_of(struct walk *walk, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin = *call;
    dwarf_formref_die(dwarf_attr(call, DW_AT_abstract_origin, &attribute), &origin);
    uint32_t name = map64_get(&walk->names, (uintptr_t)origin.addr);
    if (name != NO_ID)
        return name;
    walk->text.size = 0;
    function_names_add(&walk->function_names, &origin, walk->has_scopes, &walk->text);
    buf_add_string(&walk->text, walk->text.size ? "" : "[unknown]");
    name = intern_bytes(&walk->job->strings, walk->text.data, walk->text.size);
    map64_set(&walk->names, (uintptr_t)origin.addr, name);
    return name;
}

/* Marks the places inside a function, a call or a block, and tells whether to look deeper. */
static bool visit_code(struct walk *walk, Dwarf_Die *die, int tag, uint32_t *call)
{
    struct source_job *job = walk->job;
    struct places_in cursor = {0};
    struct source_place *place = next_place(job, die, &cursor);
    if (!place)
        return tag == DW_TAG_lexical_block && !cursor.has_ranges;
    if (tag == DW_TAG_subprogram && unit_lines_lack_function(&walk->lines, die))
        return false;
    if (tag == DW_TAG_lexical_block)
        return true;
    if (tag == DW_TAG_inlined_subroutine) {
        /* The place is still marked as the caller's. */
        struct source_line line = call_line_of(walk, die, place->line.function_start);
        vec_push(&job->calls, (struct inlined_call){name_of(walk, die), line, *call});
    }
    *call = tag == DW_TAG_subprogram ? NO_ID : (uint32_t)job->calls.count - 1;
    uint32_t start = start_line_of(walk, die);
    for (; place; place = next_place(job, die, &cursor)) {
        place->line.function_start = start;
        place->innermost = *call;
        place->is_in_function = true;
    }
    return true;
}

static void visit_children(struct walk *walk, Dwarf_Die *parent, uint32_t call, int depth)
{
    Dwarf_Die die;
    for (int end = depth < MAX_NESTING ? dwarf_child(parent, &die) : 1; !end;
         end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        uint32_t inner_call = call;
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            visit_code(walk, &die, tag, &inner_call))
            visit_children(walk, &die, inner_call, depth + 1);
    }
}

static void visit_functions(struct walk *walk, Dwarf_Die *unit)
{
    const struct unit_outline outline = *function_names_outline(&walk->function_names, unit);
    VEC_EACH (offset, &outline.functions) {
        Dwarf_Die function;
        uint32_t call = NO_ID;
        if (dwarf_offdie(outline.dwarf, *offset, &function) &&
            visit_code(walk, &function, DW_TAG_subprogram, &call))
            visit_children(walk, &function, call, 0);
    }
    function_names_deinit(&walk->function_names);
}

/* libdw opens it by itself, beside the file or where it was compiled, and would wait on a FIFO. */
static bool may_open_split_file(const struct walk *walk, const char *name)
{
    AUTO_FREE char *real = realpath(walk->path, NULL);
    AUTO_FREE char *package = must_asprintf("%s.dwp", real ? real : "");
    struct stat status;
    if (stat(package, &status) == 0 && !S_ISREG(status.st_mode))
        return false;
    int beside = real ? (int)(path_base(real) - real) : 0;
    const char *directories[] = {".", walk->directory ? walk->directory : "."};
    for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
        AUTO_FREE char *path = *name == '/'
                                   ? must_strdup(name)
                                   : must_asprintf("%.*s%s/%s", *directories[i] == '/' ? 0 : beside,
                                                   real ? real : "", directories[i], name);
        if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
            return false;
    }
    return true;
}

static char *why_no_split_unit(const struct walk *walk, const char *name)
{
    AUTO_FREE char *real = realpath(walk->path, NULL);
    AUTO_FREE char *beside = must_asprintf("%s.dwp", real ? real : walk->object->path);
    AUTO_FREE char *recorded = must_asprintf("%s.dwp", walk->object->path);
    bool is_beside = real && access(beside, F_OK) == 0;
    if (!is_beside && access(recorded, F_OK) != 0)
        return must_asprintf("its split DWARF file %s is missing or of another build; put it back",
                             name);
    if (strverscmp(dwfl_version(NULL), FIRST_WITH_PACKAGES) < 0)
        return must_asprintf("elfutils %s cannot read the package %s; keep the .dwo files, or use "
                             "elfutils " FIRST_WITH_PACKAGES " or later",
                             dwfl_version(NULL), is_beside ? beside : recorded);
    if (is_beside)
        return must_asprintf("the package %s lacks %s, or is of another build; pack it again",
                             beside, name);
    return must_asprintf("the package %s is read only beside the file with the DWARF, which is %s; "
                         "put the recorded build, unstripped, beside the package",
                         recorded, walk->path);
}

/* For split DWARF, the unit that its skeleton stands for. */
static bool find_full_unit(struct walk *walk, Dwarf_CU *unit, uint8_t type, Dwarf_Die *die)
{
    Dwarf_Die split = {0};
    if (type != DW_UT_skeleton)
        return true;
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr(
        die, dwarf_hasattr(die, DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name, &attribute));
    if (name && may_open_split_file(walk, name) &&
        dwarf_cu_info(unit, NULL, NULL, NULL, &split, NULL, NULL, NULL) == 0 && split.addr &&
        debug_info_secure_split(walk->info, &split)) {
        *die = split;
        walk->job->used_split_units = true;
        return true;
    }
    note_problem(walk->job, why_no_split_unit(walk, name ? name : "(.dwo)"));
    return false;
}

static void visit_unit(struct walk *walk, Dwarf_CU *unit, uint8_t type, Dwarf_Die *die)
{
    struct source_job *job = walk->job;
    struct places_in cursor = {0};
    struct source_place *place = next_place(job, die, &cursor);
    if (!place)
        return;
    Dwarf_Attribute attribute;
    walk->directory = dwarf_formstring(dwarf_attr(die, DW_AT_comp_dir, &attribute));
    unit_lines_deinit(&walk->lines);
    walk->lines = (struct unit_lines){.unit = *die, .section = walk->info->line_section};
    struct line_row row;
    for (; walk->options->with_lines && place; place = next_place(job, die, &cursor))
        if (place->line.file == NO_ID && unit_lines_find(&walk->lines, place->offset, &row))
            place->line = number_line(walk, row.path, (uint32_t)row.line, 0);
    Dwarf_Die full = *die;
    if (walk->options->with_inlined && find_full_unit(walk, unit, type, &full)) {
        if (!walk->options->with_lines || dwarf_getsrcfiles(&full, &walk->files, NULL) != 0)
            walk->files = NULL;
        walk->has_scopes = unit_has_scopes(&full);
        visit_functions(walk, &full);
    }
    for (cursor = (struct places_in){0}; (place = next_place(job, die, &cursor));) {
        place->is_settled = (place->is_in_function || !walk->options->with_inlined) &&
                            (place->line.file != NO_ID || !walk->options->with_lines);
        walk->unsettled -= place->is_settled;
    }
}

/*
 * Units are found by their own ranges, as clang writes no .debug_aranges. Every unit that has a
 * copy of an inline function or a template claims the one that the linker kept. The last is
 * believed.
 */
static void visit_units(struct walk *walk, Dwarf *dwarf)
{
    VEC(struct unit {
        Dwarf_Die die;
        uint8_t type;
    }) units = {0};
    struct unit unit;
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(dwarf, at, &at, NULL, &unit.type, &unit.die, NULL) == 0;)
        if (unit.type == DW_UT_compile || unit.type == DW_UT_skeleton)
            vec_push(&units, unit);
    walk->unsettled = walk->job->places.count;
    for (size_t i = units.count; i-- && walk->unsettled;)
        visit_unit(walk, units.items[i].die.cu, units.items[i].type, &units.items[i].die);
    vec_deinit(&units);
    map64_deinit(&walk->names);
    unit_lines_deinit(&walk->lines);
    buf_deinit(&walk->text);
}

static struct source_line go_line(struct walk *walk, const struct go_frame *frame)
{
    return walk->options->with_lines && *frame->path
               ? number_line(walk, frame->path, frame->line, frame->start_line)
               : NO_LINE;
}

static void visit_go_table(struct walk *walk, const struct elf_file *file)
{
    struct source_job *job = walk->job;
    struct go_file go;
    struct go_frame frames[GO_MAX_INLINED];
    if (!go_file_open(&go, file, walk->options->with_inlined))
        return;
    if (walk->options->with_inlined && !go.function_data_svma)
        note_problem(
            job,
            must_strdup("the inlined calls in its Go table were not found; link it without -w"));
    VEC_EACH (place, &job->places) {
        size_t count = go_table_frames(&go.table, place->offset, frames);
        if (count)
            place->line = go_line(walk, &frames[0]);
        for (; count > 1; count--) {
            vec_push(&job->calls,
                     (struct inlined_call){intern_string(&job->strings, frames[count - 2].name),
                                           go_line(walk, &frames[count - 1]), place->innermost});
            place->innermost = (uint32_t)job->calls.count - 1;
        }
    }
    buf_deinit(&walk->text);
}

struct opened_source {
    struct debug_info info;
    char *problem;
};

static struct opened_source *open_once(struct source_reader *reader)
{
    if (!reader->opened) {
        reader->opened = must_malloc(sizeof(*reader->opened));
        reader->opened->problem =
            debug_info_open(&reader->opened->info, reader->object, reader->locator);
    }
    return reader->opened;
}

void source_reader_deinit(struct source_reader *reader)
{
    if (!reader->opened)
        return;
    debug_info_close(&reader->opened->info);
    free(reader->opened->problem);
    free(reader->opened);
}

void source_reader_run(struct source_reader *reader, struct source_job *job,
                       const struct source_options *options)
{
    const struct object *object = reader->object;
    const struct locator *locator = reader->locator;
    AUTO_FREE char *name = object_kept_name(object, KEPT_LINES);
    AUTO(buf_deinit) struct buf table = {0};
    const struct store *store = locator->recording->store;
    if (options->with_inlined && store &&
        !failed(store_load(store, name, MAX_TABLE_BYTES, &table)) &&
        source_table_answer(job, &table, options))
        return;
    struct opened_source *opened = open_once(reader);
    struct debug_info *info = &opened->info;
    if (opened->problem)
        note_problem(job, must_strdup(opened->problem));
    if (!info->dwarf && !elf_is_go(&info->files.code))
        return;
    VEC_EACH (place, &job->places)
        if (!elf_file_svma(&info->files.code, place->offset, false, &place->offset))
            place->offset = 0;
    vec_sort_by_key(&job->places);
    struct walk walk = {.job = job,
                        .options = options,
                        .object = object,
                        .function_names.stay_mangled = locator->options->demangles == CHOICE_NO,
                        .info = info,
                        .path = elf_has_dwarf(&info->files.code) ? info->files.code.path
                                                                 : info->files.debug.path};
    if (info->dwarf)
        visit_units(&walk, info->dwarf);
    else
        visit_go_table(&walk, &info->files.code);
}

void source_job_run(struct source_job *job, const struct object *object, struct locator *locator,
                    const struct source_options *options)
{
    AUTO(source_reader_deinit) struct source_reader reader = {.object = object, .locator = locator};
    source_reader_run(&reader, job, options);
}

void source_job_deinit(struct source_job *job)
{
    vec_deinit(&job->places);
    intern_deinit(&job->strings);
    vec_deinit(&job->calls);
    free(job->problem);
}
