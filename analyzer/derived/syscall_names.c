#include "analyzer/derived/syscall_names.h"

#include "common/text.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <pthread.h>
#include <seccomp.h>

/* From libiberty, whose header is in another place in each distribution. */
const char *strerrno(int number);

enum {
    MAX_ERRNO = 4095,
    LAST_SHARED_ERRNO = 34,
    FIRST_NEWER_ERRNO = 122,
    FIRST_KERNEL_ERRNO = 512,
    RESTART_BLOCK_ERRNO = 516,
    LISTED_SYSCALLS = 600,
    MOST_KNOWN = 10000,
};

static const struct {
    const char *pattern, *own, *of_32_bits;
} tables[] = {
    {"x86_64", "x86_64", "x86"}, {"i?86", "x86", NULL},      {"aarch64*", "aarch64", "arm"},
    {"arm64", "aarch64", "arm"}, {"arm*", "arm", NULL},      {"ppc64le", "ppc64le", NULL},
    {"ppc64", "ppc64", "ppc"},   {"s390x", "s390x", "s390"},
};

void syscall_names_init(struct syscall_names *names, const char *arch)
{
    arch = arch ? arch : "";
    *names = (struct syscall_names){
        .own_table = seccomp_arch_resolve_name(arch),
        .has_own_errors = text_starts_with(arch, "mips") || text_starts_with(arch, "sparc") ||
                          text_starts_with(arch, "alpha") || text_starts_with(arch, "parisc")};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        if (fnmatch(tables[i].pattern, arch, 0) != 0)
            continue;
        names->own_table = seccomp_arch_resolve_name(tables[i].own);
        names->table_of_32_bits =
            tables[i].of_32_bits ? seccomp_arch_resolve_name(tables[i].of_32_bits) : 0;
        return;
    }
}

void syscall_names_deinit(struct syscall_names *names)
{
    VEC_EACH (known, &names->known) {
        free((*known)->name);
        free(*known);
    }
    vec_deinit(&names->known);
    map64_deinit(&names->numbers);
    string_vec_deinit(&names->errors);
}

/* It takes `text` over. */
static uint32_t add_name(struct syscall_names *names, char *text)
{
    struct syscall_name *name = must_calloc(1, sizeof(*name));
    name->name = text;
    if (!strcmp(text, "futex") || !strcmp(text, "futex_time64") || !strcmp(text, "futex_wait"))
        name->kind = SYSCALL_FUTEX;
    else if (text_starts_with(text, "execve"))
        name->kind = SYSCALL_EXEC;
    else if (text_starts_with(text, "exit"))
        name->kind = SYSCALL_EXIT;
    else if (!strcmp(text, "restart_syscall"))
        name->kind = SYSCALL_RESTART;
    else if (text_ends_with(text, "sigreturn"))
        name->kind = SYSCALL_SIGRETURN;
    vec_push(&names->known, name);
    return (uint32_t)names->known.count - 1;
}

struct syscall_name *syscall_name_of(struct syscall_names *names, int64_t number, bool is_32_bit)
{
    is_32_bit &= names->table_of_32_bits != 0;
    uint64_t key = (uint64_t)(uint32_t)number << 1 | is_32_bit;
    uint32_t index = map64_get(&names->numbers, key);
    if (LIKELY(index != NO_ID))
        return names->known.items[index];
    if (names->known.count >= MOST_KNOWN && number != -1)
        return syscall_name_of(names, -1, is_32_bit);
    uint32_t table = is_32_bit ? names->table_of_32_bits : names->own_table;
    char *text = table && (int32_t)number >= 0
                     ? seccomp_syscall_resolve_num_arch(table, (int32_t)number)
                     : NULL;
    index =
        add_name(names, text ? text : must_asprintf(UNLISTED_PREFIX "%" PRId32, (int32_t)number));
    map64_set(&names->numbers, key, index);
    return names->known.items[index];
}

struct syscall_name *syscall_name_in(struct syscall_names *names, const char *function)
{
    static const char *const prefixes[] = {
        "__x64_sys_",   "__ia32_sys_",  "__ia32_compat_sys_", "__arm64_sys_", "__arm64_compat_sys_",
        "__s390x_sys_", "__riscv_sys_", "__do_sys_",          "__se_sys_",    "ksys_"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        if (!text_starts_with(function, prefixes[i]))
            continue;
        const char *rest = function + strlen(prefixes[i]);
        AUTO_FREE char *text = must_strndup(rest, strcspn(rest, "."));
        VEC_EACH (known, &names->known)
            if (!strcmp((*known)->name, text))
                return *known;
        uint32_t index = add_name(names, must_strdup(text));
        return names->known.items[index];
    }
    return NULL;
}

void syscall_names_list(struct syscall_names *names)
{
    for (int is_32_bit = 0; is_32_bit < 2; is_32_bit++)
        for (int64_t number = 0; number < LISTED_SYSCALLS; number++)
            syscall_name_of(names, number, is_32_bit);
}

/* libiberty's table ends before these, and is built at its first use. */
static char *name_error(const struct syscall_names *names, int number)
{
    static const char *const newer[] = {
        "EDQUOT",      "ENOMEDIUM",    "EMEDIUMTYPE", "ECANCELED",       "ENOKEY",  "EKEYEXPIRED",
        "EKEYREVOKED", "EKEYREJECTED", "EOWNERDEAD",  "ENOTRECOVERABLE", "ERFKILL", "EHWPOISON"};
    static const char *const of_kernel[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
                                            "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK"};
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    bool is_usual = number <= LAST_SHARED_ERRNO || !names->has_own_errors;
    pthread_mutex_lock(&lock);
    const char *text = is_usual ? strerrno(number) : NULL;
    if (is_usual && (size_t)(number - FIRST_NEWER_ERRNO) < ARRAY_SIZE(newer))
        text = newer[number - FIRST_NEWER_ERRNO];
    if ((size_t)(number - FIRST_KERNEL_ERRNO) < ARRAY_SIZE(of_kernel))
        text = of_kernel[number - FIRST_KERNEL_ERRNO];
    char *name = text && !strchr(text, ' ') ? must_strdup(text) : must_asprintf("E%d", number);
    pthread_mutex_unlock(&lock);
    return name;
}

const char *error_name_of(struct syscall_names *names, int64_t result)
{
    if (LIKELY(result >= 0 || result < -MAX_ERRNO))
        return NULL;
    vec_extend(&names->errors, (size_t)-result + 1);
    char **name = &names->errors.items[-result];
    *name = *name ? *name : name_error(names, (int)-result);
    return *name;
}

bool result_is_resumable(int64_t result)
{
    return result == -RESTART_BLOCK_ERRNO;
}
