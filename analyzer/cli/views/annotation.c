#include "analyzer/cli/views/annotation.h"

#include <inttypes.h>

#include "analyzer/symbols/disassembly.h"
#include "analyzer/symbols/source_file.h"
#include "analyzer/symbols/sources.h"
#include "common/sort.h"
#include "common/text.h"
#include "common/units.h"
#include "format/object_index.h"

enum { HOTTEST_LINES = 10, MAX_NOTES = 4 };

struct annotation_request {
    struct locator *locator;
    const struct object *object;
    const char *name, *event;
    uint64_t event_period;
    hot_spot_vec spots;
    struct annotation_options options;
};

struct source {
    struct source_file file;
    VEC(const char *) lines;
};

struct listing {
    const struct annotation_request *request;
    struct output *output;
    struct elf_names *names;
    const struct hot_spot *spots;
    size_t spot_count;
    struct weight total;
    instruction_vec instructions;
    u64_vec periods;         /* by instruction */
    struct source_job lines; /* its places are the instructions' */
    struct intern paths;
    VEC(struct source) sources; /* by path */
    size_t notes;
};

static void listing_deinit(struct listing *listing)
{
    instruction_vec_deinit(&listing->instructions);
    vec_deinit(&listing->periods);
    source_job_deinit(&listing->lines);
    intern_deinit(&listing->paths);
    VEC_EACH (source, &listing->sources) {
        source_file_deinit(&source->file);
        vec_deinit(&source->lines);
    }
    vec_deinit(&listing->sources);
}

/* Frees the error. */
static void print_note(struct listing *listing, struct error *note)
{
    if (listing->notes++ < MAX_NOTES) {
        output_color(listing->output, ANSI_YELLOW);
        buf_add_string(&listing->output->text, "# ");
        text_add_inert(&listing->output->text, note->message, "");
        output_color(listing->output, NULL);
        buf_add_char(&listing->output->text, '\n');
    }
    error_free(note);
}

static void print_share(const struct listing *listing, uint64_t period)
{
    double percent = percent_of(period, listing->total.period);
    if (!period) {
        buf_fill(&listing->output->text, ' ', 8);
        return;
    }
    output_color(listing->output, color_of_share(percent));
    buf_printf(&listing->output->text, "%7.2f%%", percent);
    output_color(listing->output, NULL);
}

static void load_source(struct listing *listing, struct source *source, const char *path)
{
    const struct annotation_request *request = listing->request;
    struct error *error = source_file_load(&source->file, request->locator, path);
    if (error) {
        print_note(listing,
                   error_context(error->errnum
                                     ? error_advise(error, "give a root for it with --symfs")
                                     : error,
                                 "the source is missing"));
        return;
    }
    if (source_is_newer(&source->file, locate_built_ns(request->locator->recording, request->object,
                                                       &listing->names->files.code)))
        print_note(listing, error_new("%s is newer than the binary, so its text may not be what "
                                      "ran; restore it, or rebuild and record again",
                                      path));
    for (char *rest = buf_string(&source->file.text); rest;)
        vec_push(&source->lines, text_trim(strsep(&rest, "\n")));
}

/* The text of a line that is given as "path:number", or "". */
static const char *text_of_line(struct listing *listing, uint32_t line)
{
    const char *place = intern_text(&listing->lines.strings, line), *colon = strrchr(place, ':');
    uint64_t number;
    if (!colon || !parse_decimal(colon + 1, &number) || listing->request->options.hides_source)
        return "";
    uint32_t path = intern_bytes(&listing->paths, place, (size_t)(colon - place));
    if (path == listing->sources.count) {
        vec_extend(&listing->sources, (size_t)path + 1);
        load_source(listing, vec_last(&listing->sources), intern_text(&listing->paths, path));
    }
    const struct source *source = &listing->sources.items[path];
    return number - 1 < source->lines.count ? source->lines.items[number - 1] : "";
}

static void print_line(struct listing *listing, const struct source_place *place)
{
    struct buf *out = &listing->output->text;
    AUTO_FREE char *text = must_strdup(text_of_line(listing, place->line));
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    text_add_inert(out, path_base(intern_text(&listing->lines.strings, place->line)), "");
    if (place->innermost != NO_ID) {
        buf_add_string(out, " (in ");
        text_add_inert(
            out,
            intern_text(&listing->lines.strings, listing->lines.calls.items[place->innermost].name),
            "");
        buf_add_char(out, ')');
    }
    buf_add_string(out, *text ? "  " : "");
    text_add_inert(out, text, "");
}

static void print_hottest(struct listing *listing)
{
    AUTO(keyed_vec_deinit) keyed_vec hottest = {0};
    AUTO(map64_deinit) struct map64 numbers = {0};
    VEC_EACH (place, &listing->lines.places) {
        if (place->line == NO_ID)
            continue;
        text_of_line(listing, place->line); /* so that what there is to say of it comes first */
        uint32_t number = map64_number(&numbers, place->line);
        if (number >= hottest.count)
            vec_push(&hottest,
                     (struct keyed){UINT64_MAX, (uint64_t)(place - listing->lines.places.items)});
        hottest.items[number].key -= listing->periods.items[place->frame_id];
    }
    if (!hottest.count) {
        print_note(listing, listing->lines.problem
                                ? error_new("no source lines: %s", listing->lines.problem)
                                : error_new("no source lines; compile with -g, install the debug "
                                            "package, or give --debug-dir"));
        return;
    }
    vec_sort_by_key(&hottest);
    buf_add_string(&listing->output->text, "#\n# Hottest lines\n");
    for (size_t i = 0; i < min_u64(hottest.count, HOTTEST_LINES) && ~hottest.items[i].key; i++) {
        print_share(listing, ~hottest.items[i].key);
        buf_add_string(&listing->output->text, "  ");
        print_line(listing, &listing->lines.places.items[hottest.items[i].value]);
        buf_add_char(&listing->output->text, '\n');
    }
}

static void print_instructions(struct listing *listing)
{
    struct output *output = listing->output;
    uint32_t line = NO_ID;
    buf_add_string(&output->text, "#\n#  Share   Address  Source and instructions\n");
    VEC_EACH (place, &listing->lines.places) {
        if (place->line != line && place->line != NO_ID) {
            buf_fill(&output->text, ' ', 20);
            output_color(output, ANSI_BOLD);
            print_line(listing, place);
            output_color(output, NULL);
            buf_add_char(&output->text, '\n');
        }
        line = place->line;
        print_share(listing, listing->periods.items[place->frame_id]);
        buf_printf(&output->text, "  %8" PRIx64 ":    ",
                   listing->instructions.items[place->frame_id].svma);
        text_add_inert(&output->text, listing->instructions.items[place->frame_id].text, "");
        buf_add_char(&output->text, '\n');
        output_spill(output);
    }
}

static struct error *read_code(struct listing *listing)
{
    const struct annotation_request *request = listing->request;
    struct elf_names *names = listing->names;
    if (!object_is_elf(request->object))
        return error_new("a recording does not hold the code of the kernel or of a JIT");
    uint64_t offset = listing->spots[0].offset - listing->spots[0].from_start, svma;
    bool is_stub;
    const struct symbol *symbol = names->files.status == STATUS_FOUND &&
                                          elf_file_svma(&names->files.code, offset, false, &svma)
                                      ? elf_names_function(names, svma, &is_stub)
                                      : NULL;
    if (!symbol)
        return error_new("it is not known where this function begins and ends; give its debug file "
                         "with --debug-dir");
    AUTO(u64_vec_deinit) u64_vec sampled = {0};
    for (size_t i = 0; i < listing->spot_count; i++)
        vec_push(&sampled, svma + listing->spots[i].from_start);
    TRY(disassemble(
        &(struct disassembly_request){
            names, offset, svma,
            max_u64(symbol->end - svma, listing->spots[listing->spot_count - 1].from_start + 1),
            &sampled, request->options.is_intel},
        &listing->instructions));
    vec_extend(&listing->periods, listing->instructions.count);
    for (size_t i = 0; i < sampled.count; i++)
        listing->periods.items[vec_count_up_to(&listing->instructions, sampled.items[i]) - 1] +=
            listing->spots[i].weight.period;
    for (uint32_t i = 0; i < listing->instructions.count; i++)
        vec_push(&listing->lines.places,
                 (struct source_place){offset + listing->instructions.items[i].svma - svma, i,
                                       NO_ID, NO_ID, false});
    source_job_run(&listing->lines, request->object, request->locator,
                   &(struct source_options){true, true, true});
    return NULL;
}

static void print_offsets(const struct listing *listing)
{
    buf_add_string(&listing->output->text, "#\n#  Share  Offset\n");
    for (size_t i = 0; i < listing->spot_count; i++) {
        print_share(listing, listing->spots[i].weight.period);
        buf_printf(&listing->output->text, "  +0x%" PRIx64 "\n", listing->spots[i].from_start);
    }
}

static void print_function(struct listing *listing)
{
    const struct annotation_request *request = listing->request;
    struct buf *out = &listing->output->text;
    for (size_t i = 0; i < listing->spot_count; i++)
        weight_add(&listing->total, listing->spots[i].weight);
    AUTO_FREE char *title =
        must_asprintf("# %s in %s: %" PRIu64 " samples, %.2f%% of %s", request->name,
                      request->object->path, listing->total.samples,
                      percent_of(listing->total.period, request->event_period), request->event);
    text_add_inert(out, title, "");
    buf_add_char(out, '\n');
    struct error *error = read_code(listing);
    if (error) {
        print_note(listing, error_context(error, "no instructions"));
        print_offsets(listing);
    } else {
        print_hottest(listing);
        print_instructions(listing);
    }
    buf_add_char(out, '\n');
}

static uint64_t start_of(const struct annotation_request *request, const struct hot_spot *spot)
{
    return object_is_elf(request->object) ? spot->offset - spot->from_start : 0;
}

static void print_functions(struct annotation_request *request, struct output *output)
{
    hot_spot_vec *spots = &request->spots;
    VEC_EACH (spot, spots) /* code that is not in a file has had many addresses */
        spot->offset = object_is_elf(request->object) ? spot->offset : spot->from_start;
    vec_sort_by_key(spots);
    size_t count = 0;
    VEC_EACH (spot, spots) {
        if (count && spots->items[count - 1].offset == spot->offset)
            weight_add(&spots->items[count - 1].weight, spot->weight);
        else
            spots->items[count++] = *spot;
    }
    spots->count = count;
    AUTO(elf_names_close) struct elf_names names = {0};
    if (object_is_elf(request->object))
        elf_names_open(&names, request->object, request->locator);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               start_of(request, &spots->items[end]) == start_of(request, &spots->items[first]))
            end++;
        AUTO(listing_deinit)
        struct listing listing = {.request = request,
                                  .output = output,
                                  .names = &names,
                                  .spots = spots->items + first,
                                  .spot_count = end - first};
        print_function(&listing);
    }
}

void annotation_print(struct analysis *analysis, const struct stacks *spots,
                      const struct function *function, const bool *is_included,
                      struct annotation_options options, struct output *output)
{
    struct annotation_request request = {.locator = &analysis->locator,
                                         .object =
                                             &analysis->machine.objects.items[function->object],
                                         .name = name_of_function(&analysis->naming, function),
                                         .options = options};
    for (size_t i = analysis->recording.events.count; i--;)
        request.event = is_included[i] ? analysis->recording.events.items[i].name : request.event;
    for (uint32_t id = 0; id < spots->weights.count; id++)
        request.event_period += is_included[intern_key(&spots->runs, id)[SPOT_EVENT]]
                                    ? spots->weights.items[id].period
                                    : 0;
    spots_select(spots, &analysis->naming, function, is_included, &request.spots);
    print_functions(&request, output);
    vec_deinit(&request.spots);
}
