#include "analyzer/symbols/demangle.h"

#include "common/text.h"
#include "common/vec.h"

#include <pthread.h>
#include <setjmp.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Fedora and RHEL */
#endif

enum {
    /* Substitutions let a short name stand for gigabytes. */
    MAX_NAME_BYTES = 64 * 1024,
    CUT_NAME_BYTES = 1024,
    MAX_D_EXPANSION_BYTES = 16 * 1024 * 1024,
    /* libiberty works on the stack, and by default refuses what is longer than this. */
    SHORT_SYMBOL_BYTES = 1024,
    MAX_SYMBOL_BYTES = 256 * 1024,
    STACK_BYTES_PER_LETTER = 512,
    PRINTING_STACK_BYTES = 2 * 1024 * 1024,
    MAX_PREFIXES_TRIED = 64,
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

struct printer {
    struct buf *out;
    size_t start;
    jmp_buf when_full;
};

static void print_piece(const char *piece, size_t size, void *argument)
{
    struct printer *printer = argument;
    buf_add(printer->out, piece, size);
    if (printer->out->size - printer->start > MAX_NAME_BYTES)
        longjmp(printer->when_full, 1);
}

typedef int demangler(const char *symbol, int options, demangle_callbackref print, void *argument);

/* These demanglers cannot be told to stop, but keep their state on the stack, so we jump out. */
static bool add_printed(struct buf *out, demangler *run, const char *symbol, int options)
{
    struct printer printer = {.out = out, .start = out->size};
    if (setjmp(printer.when_full)) {
        out->size = printer.start + CUT_NAME_BYTES;
        buf_add_string(out, "...");
        return true;
    }
    if (run(symbol, options, print_piece, &printer))
        return true;
    out->size = printer.start;
    return false;
}

/*
 * Compilers keep adding to what template arguments may hold. The name before them is the longest
 * prefix that ends at an `I`, which opens them, and is a whole name once it is closed.
 */
static bool add_template_name(struct buf *out, const char *symbol)
{
    size_t locals = strspn(symbol + 2, "Z"), start = out->size;
    const char *name = symbol + 2 + locals, *open = name;
    AUTO(buf_deinit) struct buf plain = {0};
    for (int i = 0; i < MAX_PREFIXES_TRIED && (open = strchr(open, 'I')); i++, open++) {
        AUTO_FREE char *prefix =
            must_asprintf("_Z%.*s%s", (int)(open - name), name, *name == 'N' ? "E" : "");
        plain.size = 0;
        if (!add_printed(&plain, cplus_demangle_v3_callback, prefix, 0))
            continue;
        /* An unnested name ends at its first list, and what follows would be passed over. */
        out->size = start;
        buf_printf(out, "%s<...>%s", buf_string(&plain), locals ? "::{local}" : "");
        if (*name != 'N')
            break;
    }
    return out->size > start;
}

/* No less than what a D name comes to. `Q` and a distance in base 26 repeat an earlier part. */
static uint64_t d_expansion_bytes(const char *symbol)
{
    AUTO(u64_vec_deinit) u64_vec before = {0};
    uint64_t total = 0;
    for (size_t at = 0; symbol[at] && total <= MAX_D_EXPANSION_BYTES; at++) {
        vec_push(&before, total++);
        if (symbol[at] != 'Q')
            continue;
        uint64_t distance = 0;
        const char *digit = symbol + at + 1;
        for (; is_upper(*digit) && distance <= at; digit++)
            distance = (distance + (uint64_t)(*digit - 'A')) * 26;
        distance += (uint64_t)(*digit - 'a');
        if (*digit < 'a' || distance > at)
            continue;
        const char *target = symbol + at - distance;
        total += is_digit(*target) ? min_u64(strtoul(target, NULL, 10), distance)
                                   : total - before.items[at - distance];
    }
    return total;
}

/* The plain identifiers that a D name begins with. */
static bool add_d_prefix(struct buf *out, const char *symbol)
{
    for (const char *at = symbol + 2; is_digit(*at);) {
        char *identifier;
        size_t length = strtoul(at, &identifier, 10);
        length = strnlen(identifier, length);
        buf_printf(out, "%.*s.", (int)length, identifier);
        at = identifier + length;
    }
    buf_add_string(out, "..");
    return true;
}

static bool add_d(struct buf *out, const char *symbol)
{
    if (d_expansion_bytes(symbol) > MAX_D_EXPANSION_BYTES)
        return add_d_prefix(out, symbol);
    size_t stable = stable_name_length(symbol);
    AUTO_FREE char *bare = must_strndup(symbol, stable);
    AUTO_FREE char *plain = dlang_demangle(bare, 0);
    if (!plain)
        return false;
    /* The parameters are the last parentheses, unless a name follows or they are a template's. */
    size_t length = strlen(plain);
    const char *at = strrchr(plain, ')');
    if (at && !strchr(at, '.')) {
        for (int depth = 1; depth && at > plain;) {
            at--;
            depth += (*at == ')') - (*at == '(');
        }
        length = at > plain && at[-1] != '!' ? (size_t)(at - plain) : length;
    }
    buf_add(out, plain, length > MAX_NAME_BYTES ? CUT_NAME_BYTES : length);
    buf_add_string(out, length > MAX_NAME_BYTES ? "..." : "");
    return true;
}

/* Modules are joined by `__`, or from OCaml 5.1 on by a dot. `$` and two digits are a byte. */
static bool add_ocaml(struct buf *out, const char *symbol)
{
    for (const char *at = symbol + strlen("caml"); *at; at++) {
        int high = *at == '$' ? hex_digit_value(at[1]) : -1;
        int low = high > 0 ? hex_digit_value(at[2]) : -1;
        if (low >= 0) {
            buf_add_char(out, (char)(high * 16 + low));
            at += 2;
        } else if (text_starts_with(at, "__")) {
            buf_add_char(out, '.');
            at++;
        } else {
            buf_add_char(out, *at);
        }
    }
    return true;
}

bool is_mangled(const char *symbol)
{
    if (symbol[0] == '_')
        return symbol[1] == 'Z' || symbol[1] == 'R' || (symbol[1] == 'D' && is_digit(symbol[2]));
    return symbol[0] == 'c' && text_starts_with(symbol, "caml") && is_upper(symbol[4]) &&
           (strstr(symbol, "__") || strchr(symbol, '.'));
}

struct demangling {
    struct buf *out;
    const char *symbol;
    int options;
    bool is_done;
};

static void *run_demanglers(void *argument)
{
    struct demangling *work = argument;
    const char *symbol = work->symbol;
    if (symbol[0] != '_')
        work->is_done = add_ocaml(work->out, symbol);
    else if (symbol[1] == 'D')
        work->is_done = add_d(work->out, symbol);
    else /* Rust's older names are valid C++, so Rust goes first. */
        work->is_done = add_printed(work->out, rust_demangle_callback, symbol, 0) ||
                        add_printed(work->out, cplus_demangle_v3_callback, symbol, work->options);
    return NULL;
}

/* Nothing tells how much stack the caller has left, so a long name gets one that is its own. */
static void run_on_own_stack(struct demangling *work, size_t length)
{
    pthread_attr_t attributes;
    pthread_t thread;
    work->options = DMGL_NO_RECURSE_LIMIT;
    pthread_attr_init(&attributes);
    if (!pthread_attr_setstacksize(&attributes,
                                   PRINTING_STACK_BYTES + length * STACK_BYTES_PER_LETTER) &&
        !pthread_create(&thread, &attributes, run_demanglers, work))
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

void demangle(struct buf *out, const char *symbol)
{
    add_symbol_name(out, symbol, false);
}

void add_symbol_name(struct buf *out, const char *symbol, bool stays_mangled)
{
    size_t length = *symbol ? 1 + strcspn(symbol + 1, "@") : 0;
    if (stays_mangled || !is_mangled(symbol)) {
        buf_add(out, symbol, length);
        return;
    }
    AUTO_FREE char *bare = must_strndup(symbol, length);
    struct demangling work = {.out = out, .symbol = bare};
    if (length <= SHORT_SYMBOL_BYTES)
        run_demanglers(&work);
    else if (length <= MAX_SYMBOL_BYTES)
        run_on_own_stack(&work, length);
    if (!work.is_done && (bare[1] != 'Z' || !add_template_name(out, bare)))
        buf_add_string(out, bare);
}

size_t stable_name_length(const char *name)
{
    static const char *const marks[] = {".isra", ".constprop", ".part",       ".cold",
                                        ".llvm", ".lto_priv",  ".localalias", ".__uniq"};
    size_t length = strlen(name);
    for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
        const char *mark = strstr(name, marks[i]), *after = mark ? mark + strlen(marks[i]) : NULL;
        if (mark && mark > name && (!*after || *after == '.'))
            length = min_u64(length, (size_t)(mark - name));
    }
    return length;
}
