#include "analyzer/cli/views/payload.h"

#include "common/cli/terminal.h"
#include "common/file.h"
#include "common/text.h"

#include <signal.h>
#include <traceevent/event-parse.h>
#include <unistd.h>

/* libtraceevent follows a payload's 16-bit offsets and lengths without checking them. */
enum { REACH_BYTES = 3 * 65536 };

/* Its parser of formats keeps its state in globals. */
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

/* It also trusts a format, as to divide by what it says. That must end in a message, not a crash.
 */
static _Thread_local volatile sig_atomic_t is_in_library;

static void explain_fault(int signal_number)
{
    static const char message[] =
        "dotperf: a tracepoint's format in the recording is damaged, or "
        "beyond libtraceevent; leave out the payloads with -F -trace, or from -s\n";
    if (!is_in_library) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
        return;
    }
    write_fully(STDERR_FILENO, message, sizeof(message) - 1);
    _exit(exit_status_failure);
}

struct payload_printer {
    const struct kernel_symbols *kernel;
    struct tep_handle *tep;
    struct map64 usable; /* the ids of formats whose fields are within reach */
    struct trace_seq text;
    uint8_t copy[REACH_BYTES];
};

static char *find_function(void *argument, unsigned long long *address, char **module)
{
    const struct payload_printer *printer = argument;
    const struct symbol *symbol = kernel_symbols_find(printer->kernel, *address, false);
    if (!symbol)
        return NULL;
    *address = symbol->start + printer->kernel->slide;
    *module = NULL;
    return (char *)symbol->name;
}

static bool are_within_reach(const struct tep_format_field *field)
{
    for (; field; field = field->next)
        if (field->offset < 0 || field->size < 0 || field->offset > UINT16_MAX ||
            field->size > UINT16_MAX)
            return false;
    return true;
}

/* Newer kernels print a buffer with a helper that libtraceevent may lack. This is its equal. */
static void spell_out_dynamic_arrays(const struct buf *format, struct buf *out)
{
    static const char helper[] = "__print_dynamic_array(";
    AUTO_FREE char *text = must_strndup(format->size ? format->data : "", format->size);
    char *rest = text;
    for (char *call; (call = strstr(rest, helper));) {
        buf_add(out, rest, (size_t)(call - rest));
        rest = call + strlen(helper);
        int length = (int)strcspn(rest, ",)");
        if (text_starts_with(rest + length, ", 1)")) {
            buf_printf(out, "__print_hex(__get_dynamic_array(%.*s), __get_dynamic_array_len(%.*s))",
                       length, rest, length, rest);
            rest += length + strlen(", 1)");
        } else {
            buf_add_string(out, helper);
        }
    }
    buf_add_string(out, rest);
}

/* A probe's s8 and s16 fields are printed with %d, whose sign libtraceevent does not extend. */
static void keep_narrow_signs(struct buf *format)
{
    AUTO_FREE char *text = buf_take(format);
    const char *rest = text;
    for (const char *end; (end = strstr(rest, "=%d")); rest = end + strlen("=%d")) {
        const char *space = memrchr(text, ' ', (size_t)(end - text));
        int length = space ? (int)(end - space) : 0;
        AUTO_FREE char *byte = must_asprintf("field:s8%.*s;", length, end - length),
                       *half = must_asprintf("field:s16%.*s;", length, end - length);
        buf_add(format, rest, (size_t)(end - rest));
        buf_add_string(format, strstr(text, byte) ? "=%hhd" : strstr(text, half) ? "=%hd" : "=%d");
    }
    buf_add_string(format, rest);
}

struct payload_printer *payload_printer_create(const struct tracing *tracing,
                                               const struct kernel_symbols *kernel)
{
    struct payload_printer *printer = must_calloc(1, sizeof(*printer));
    printer->kernel = kernel;
    trace_seq_init(&printer->text);
    pthread_mutex_lock(&parser_lock);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = explain_fault}, NULL);
    sigaction(SIGFPE, &(struct sigaction){.sa_handler = explain_fault}, NULL);
    is_in_library = true;
    tep_set_loglevel(TEP_LOG_NONE);
    struct tep_handle *tep = printer->tep = tep_alloc();
    if (!tep || tep_set_function_resolver(tep, find_function, printer) < 0)
        out_of_memory();
    tep_set_file_bigendian(tep, tracing->is_big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_long_size(tep, tracing->long_bytes);
    if (tracing->printk_formats.size)
        tep_parse_printk_formats(tep, tracing->printk_formats.data);
    VEC_EACH (format, &tracing->formats) {
        struct tep_event *event = NULL;
        AUTO(buf_deinit) struct buf text = {0};
        spell_out_dynamic_arrays(&format->text, &text);
        if (text_starts_with(format->system, "dotperf_"))
            keep_narrow_signs(&text);
        tep_parse_format(tep, &event, buf_string(&text), text.size, format->system);
        if (event && are_within_reach(event->format.common_fields) &&
            are_within_reach(event->format.fields))
            map64_set(&printer->usable, (uint32_t)event->id, 0);
    }
    is_in_library = false;
    pthread_mutex_unlock(&parser_lock);
    return printer;
}

/* Where the library cannot follow a format, the fields are printed by name, and it returns true. */
static bool print_record(struct payload_printer *printer, struct tep_record *record)
{
    struct tep_event *event = tep_find_event_by_record(printer->tep, record);
    if (!event)
        return false;
    /* The library remembers a failure, and then the text would depend on who printed what before.
     */
    int flags = event->flags;
    if (!(flags & TEP_EVENT_FL_FAILED))
        tep_print_event(printer->tep, &printer->text, record, "%s", TEP_PRINT_INFO);
    bool has_failed = event->flags & TEP_EVENT_FL_FAILED;
    if (has_failed) {
        trace_seq_reset(&printer->text);
        tep_print_fields(&printer->text, record->data, record->size, event);
    }
    event->flags = flags;
    return has_failed;
}

void payload_print(struct payload_printer *printer, struct cursor payload, struct buf *out)
{
    struct cursor start = payload;
    start.swapped = tep_is_file_bigendian(printer->tep) != HOST_IS_BIG_ENDIAN;
    if (map64_get(&printer->usable, cursor_u16(&start)) == NO_ID || start.overrun)
        return;
    memcpy(printer->copy, payload.at, payload.left);
    struct tep_record record = {.data = printer->copy, .size = (int)payload.left};
    trace_seq_reset(&printer->text);
    is_in_library = true;
    bool is_by_name = print_record(printer, &record);
    is_in_library = false;
    memset(printer->copy, 0, payload.left);
    while (printer->text.len && printer->text.buffer[printer->text.len - 1] == '\n')
        printer->text.len--;
    trace_seq_terminate(&printer->text);
    text_add_inert(out, printer->text.buffer + (printer->text.buffer[0] == ' ' && is_by_name), "");
}

void payload_printer_destroy(struct payload_printer *printer)
{
    if (!printer)
        return;
    trace_seq_destroy(&printer->text);
    tep_free(printer->tep);
    map64_deinit(&printer->usable);
    free(printer);
}

static void *create_speller(struct session *session)
{
    /* The scan has reported any failure, unless it had no use for the kernel's names. */
    error_free(kernel_symbols_load(&session->locator.kernel));
    return payload_printer_create(&session->recording.tracing, &session->locator.kernel);
}

static void spell(void *printer, struct cursor payload, struct buf *out)
{
    payload_print(printer, payload, out);
}

static void destroy_speller(void *printer)
{
    payload_printer_destroy(printer);
}

const struct payload_speller payload_speller = {create_speller, spell, destroy_speller};
