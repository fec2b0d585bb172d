#include "analyzer/probes/markers.h"

#include <unistd.h>

#include "analyzer/probes/marker_operand.h"
#include "analyzer/symbols/elf_symbols.h"
#include "common/cursor.h"
#include "common/suggest.h"
#include "common/text.h"

#define NOTE_OWNER "stapsdt"
enum { NOTE_TYPE = 3, MAX_ARGUMENTS = 12 };

struct note {
    char *name; /* sdt_PROVIDER:NAME */
    uint64_t svma, semaphore_svma;
    const char *arguments; /* in the file */
};
typedef VEC(struct note) note_vec;

/* The sites of one marker, in any number of files. */
struct gathered {
    probe_site_vec sites;
    VEC(struct operand) arguments[MAX_ARGUMENTS]; /* of each site */
    size_t argument_count;
    uint16_t machine;
};

static void notes_deinit(note_vec *notes)
{
    VEC_EACH (note, notes)
        free(note->name);
    vec_deinit(notes);
}

static void gathered_deinit(struct gathered *gathered)
{
    probe_sites_deinit(&gathered->sites);
    for (size_t i = 0; i < MAX_ARGUMENTS; i++)
        vec_deinit(&gathered->arguments[i]);
}

static void variables_deinit(struct symbol_table *variables)
{
    vec_deinit(variables);
}

static uint64_t take_address(struct cursor *cursor, const struct elf_file *file)
{
    return file->header.e_ident[EI_CLASS] == ELFCLASS64 ? cursor_u64(cursor) : cursor_u32(cursor);
}

/* A note says where the section .stapsdt.base was, so that it holds if the file was moved since. */
static void read_notes(const struct elf_file *file, note_vec *notes)
{
    GElf_Shdr header, base;
    GElf_Nhdr note;
    Elf_Scn *section = elf_file_section(file, ".note.stapsdt", &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    bool has_base = elf_file_section(file, ".stapsdt.base", &base);
    for (size_t at = 0, owner, body; data && (at = gelf_getnote(data, at, &note, &owner, &body));) {
        const char *bytes = data->d_buf;
        if (note.n_type != NOTE_TYPE || note.n_namesz != sizeof(NOTE_OWNER) ||
            memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) != 0)
            continue;
        struct cursor fields = cursor_over(bytes + body, note.n_descsz, elf_file_is_swapped(file));
        uint64_t svma = take_address(&fields, file), old_base = take_address(&fields, file),
                 semaphore = take_address(&fields, file),
                 moved = has_base && old_base ? base.sh_addr - old_base : 0;
        const char *provider = cursor_string(&fields), *name = cursor_string(&fields),
                   *arguments = cursor_string(&fields);
        if (!fields.overrun)
            vec_push(notes,
                     (struct note){must_asprintf(MARKER_PREFIX "%s:%s", provider, name),
                                   svma + moved, semaphore ? semaphore + moved : 0, arguments});
    }
}

static void load_variables(const struct binary *binary, struct symbol_table *variables)
{
    elf_add_symbols(&binary->files.code, SHT_SYMTAB, true, variables);
    elf_add_symbols(&binary->files.debug, SHT_SYMTAB, true, variables);
    elf_add_symbols(&binary->files.code, SHT_DYNSYM, true, variables);
}

/* The kernel raises a semaphore in the first writable map of its page, whichever that is. */
static struct error *find_semaphore(const struct binary *binary, uint64_t svma, uint64_t *offset)
{
    uint64_t page_bytes = (uint64_t)getpagesize(), earlier_end = 0;
    VEC_EACH (segment, &binary->files.code.segments) {
        if (!(segment->p_flags & PF_W))
            continue;
        if (svma - segment->p_vaddr < segment->p_filesz) {
            *offset = svma - segment->p_vaddr + segment->p_offset;
            if (earlier_end > *offset / page_bytes * page_bytes)
                environment_log(&binary->recording.environment, "probe-incomplete",
                                "%s maps its semaphores' page twice, so a marker may stay off in "
                                "a process that starts later; attach with -p, or link it with "
                                "-z separate-loadable-segments",
                                binary->object.path);
            return NULL;
        }
        earlier_end = segment->p_offset + segment->p_filesz;
    }
    return error_new("its semaphore is not among the data in %s, so the kernel cannot turn it on",
                     binary->object.path);
}

/* Returns false for a marker in code that the linker dropped, or that is there already. */
static bool gather_site(struct gathered *gathered, const struct binary *binary,
                        const struct symbol_table *variables, const struct note *note)
{
    struct marker_site site = {binary->files.code.header.e_machine, note->svma, 0, variables};
    if (!binary_file_offset(binary, note->svma, &site.file_offset))
        return false;
    VEC_EACH (other, &gathered->sites)
        if (other->file_offset == site.file_offset && !strcmp(other->path, binary->object.path))
            return false;
    vec_push(&gathered->sites, (struct probe_site){.path = must_strdup(binary->object.path),
                                                   .file_offset = site.file_offset});
    AUTO(string_vec_deinit) string_vec words = {0};
    marker_split_arguments(note->arguments, &words);
    gathered->machine = gathered->machine ? gathered->machine : site.machine;
    gathered->argument_count =
        max_u64(gathered->argument_count, min_u64(words.count, MAX_ARGUMENTS));
    for (size_t i = 0; i < MAX_ARGUMENTS; i++)
        vec_push(&gathered->arguments[i], i < words.count && site.machine == gathered->machine
                                              ? marker_operand(&site, words.items[i])
                                              : operand_missing("not all of its places have it"));
    return true;
}

static struct error *gather_file(struct gathered *gathered, const struct binary *binary,
                                 const char *name, string_vec *known)
{
    AUTO(notes_deinit) note_vec notes = {0};
    AUTO(variables_deinit) struct symbol_table variables = {0};
    read_notes(&binary->files.code, &notes);
    load_variables(binary, &variables);
    VEC_EACH (note, &notes) {
        vec_push(known, must_strdup(note->name));
        if (!strcmp(note->name, name) && gather_site(gathered, binary, &variables, note) &&
            note->semaphore_svma)
            TRY(find_semaphore(binary, note->semaphore_svma,
                               &vec_last(&gathered->sites)->semaphore_offset));
    }
    return NULL;
}

/* Only a file that has the marker is worth opening with its symbols. */
static struct error *gather_loaded(struct gathered *gathered, const struct loaded_files *loaded,
                                   const char *name, const struct environment *environment,
                                   string_vec *known)
{
    AUTO(map64_deinit) struct map64 seen = {0};
    VEC_EACH (candidate, loaded) {
        AUTO(elf_file_close) struct elf_file file = {0};
        AUTO(notes_deinit) note_vec notes = {0};
        size_t seen_count = seen.count;
        if (!elf_file_open(&file, candidate->path) ||
            map64_number(&seen, hash_u64(file.status.st_dev) + file.status.st_ino) != seen_count)
            continue;
        read_notes(&file, &notes);
        bool has_marker = false;
        VEC_EACH (note, &notes) {
            has_marker |= !strcmp(note->name, name);
            vec_push(known, must_strdup(note->name));
        }
        if (!has_marker)
            continue;
        AUTO(binary_close) struct binary binary = {0};
        TRY(binary_open(&binary, candidate->path, loaded, environment));
        TRY(gather_file(gathered, &binary, name, known));
    }
    return NULL;
}

/* Returns why it cannot, or NULL. */
static const char *add_argument(struct gathered *gathered, size_t number, struct value_type type)
{
    AUTO_FREE char *name = must_asprintf("arg%zu", number);
    return sites_add_field(&gathered->sites, gathered->machine, &(struct field_request){name, type},
                           gathered->arguments[number - 1].items);
}

static struct error *add_fields(struct gathered *gathered, const field_request_vec *requests,
                                const char *name, const struct environment *environment)
{
    VEC_EACH (request, requests) {
        size_t number = argument_number(request->name);
        if (!number || number > gathered->argument_count)
            return error_usage("it has no field %s; its arguments are named from arg1 on, and it "
                               "has %zu",
                               request->name, gathered->argument_count);
        const char *problem = add_argument(gathered, number, request->type);
        if (problem)
            return error_new("%s cannot be recorded, as %s; leave it out", request->name, problem);
    }
    for (size_t number = 1; !requests->count && number <= gathered->argument_count; number++) {
        const char *problem = add_argument(gathered, number, (struct value_type){0});
        if (problem)
            environment_log(environment, "field-left-out", "arg%zu of %s is left out, as %s",
                            number, name, problem);
    }
    return NULL;
}

struct error *markers_find(struct user_probe *probe)
{
    AUTO_FREE char *name = must_asprintf(MARKER_PREFIX "%s", probe->place);
    AUTO(field_requests_deinit) field_request_vec requests = {0};
    AUTO(loaded_files_deinit) struct loaded_files loaded = {0};
    AUTO(gathered_deinit) struct gathered gathered = {0};
    AUTO(string_vec_deinit) string_vec known = {0};
    TRY(field_requests_take(name, &requests));
    char *file = strchr(name, '@');
    if (file)
        *file++ = '\0';
    if (!file || !strchr(file, '/'))
        loaded_files_list(&loaded, probe->target, probe->command, probe->environment);
    if (file) {
        AUTO(binary_close) struct binary binary = {0};
        TRY(binary_open(&binary, file, &loaded, probe->environment));
        TRY(gather_file(&gathered, &binary, name, &known));
    } else {
        TRY(gather_loaded(&gathered, &loaded, name, probe->environment, &known));
    }
    if (!gathered.sites.count)
        return error_suggest(
            error_as(ERROR_NOT_FOUND, error_new("there is no such marker in %s",
                                                file ? file : "the workload or its libraries")),
            name, &known,
            file ? "'dotperf probe -x BINARY --markers' lists those that it has"
                 : "name the file that has it, as in sdt_PROVIDER:NAME@BINARY");
    TRY(add_fields(&gathered, &requests, name, probe->environment));
    probe->sites = gathered.sites;
    gathered.sites = (probe_site_vec){0};
    return NULL;
}

static int compare_notes(const void *a, const void *b)
{
    return strcmp(((const struct note *)a)->name, ((const struct note *)b)->name);
}

static char *describe_fields(struct gathered *gathered)
{
    struct buf text = {0};
    for (size_t number = 1; number <= gathered->argument_count; number++)
        if (!add_argument(gathered, number, (struct value_type){0}))
            buf_printf(&text, "%sarg%zu%s", text.size ? " " : "", number,
                       strrchr(gathered->sites.items->fields, ':'));
    return buf_take(&text);
}

void markers_list(const struct binary *binary, marker_summary_vec *markers)
{
    AUTO(notes_deinit) note_vec notes = {0};
    AUTO(variables_deinit) struct symbol_table variables = {0};
    read_notes(&binary->files.code, &notes);
    load_variables(binary, &variables);
    vec_sort(&notes, compare_notes);
    for (size_t first = 0, end = 0; first < notes.count; first = end) {
        AUTO(gathered_deinit) struct gathered gathered = {0};
        for (; end < notes.count && !compare_notes(&notes.items[first], &notes.items[end]); end++)
            gather_site(&gathered, binary, &variables, &notes.items[end]);
        if (gathered.sites.count)
            vec_push(markers,
                     (struct marker_summary){must_strdup(notes.items[first].name),
                                             describe_fields(&gathered), gathered.sites.count});
    }
}

void marker_summaries_deinit(marker_summary_vec *markers)
{
    VEC_EACH (marker, markers) {
        free(marker->name);
        free(marker->fields);
    }
    vec_deinit(markers);
}
