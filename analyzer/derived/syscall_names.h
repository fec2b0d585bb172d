/* The names of system calls and errors, as the recorded machine has them. */
#pragma once

#include "common/map64.h"
#include "common/vec.h"

#define UNLISTED_PREFIX "syscall_"

struct syscall_name {
    char *name;
    uint64_t leaf; /* for the user to set */
    enum {
        SYSCALL_PLAIN,
        SYSCALL_FUTEX,
        SYSCALL_EXEC,
        SYSCALL_EXIT,
        SYSCALL_RESTART,
        SYSCALL_SIGRETURN
    } kind;
};

/* Names last as long as it does. */
struct syscall_names {
    uint32_t own_table, table_of_32_bits; /* libseccomp's; 0 if it has none */
    bool has_own_errors;                  /* the architecture numbers them in its own way */
    struct map64 numbers;
    VEC(struct syscall_name *) known;
    string_vec errors;
};

/* `arch` is as uname gives it, or NULL. */
void syscall_names_init(struct syscall_names *names, const char *arch);
void syscall_names_deinit(struct syscall_names *names);

/* A call that the tables lack is UNLISTED_PREFIX and its number. */
struct syscall_name *syscall_name_of(struct syscall_names *names, int64_t number, bool is_32_bit);
/* The call that a function of the kernel, such as __x64_sys_read, serves; or NULL. */
struct syscall_name *syscall_name_in(struct syscall_names *names, const char *function);
/* Fills `known` with every call of the tables. */
void syscall_names_list(struct syscall_names *names);
/* "ENOENT" for -2. NULL if the result is no error. */
const char *error_name_of(struct syscall_names *names, int64_t result);
/* Whether the kernel may go on with the call later, as restart_syscall. */
bool result_is_resumable(int64_t result);
