/* Everything that an address can lie in, numbered. Two files of one name are two objects. */
#pragma once

#include "common/buf.h"
#include "common/intern.h"
#include "format/object_index.h"
#include "format/runtime.h"

enum object_kind {
    /* There is one of each of these, and its number is its kind. */
    OBJECT_UNKNOWN,   /* no map holds the address */
    OBJECT_GUEST,     /* in a virtual machine */
    OBJECT_TRUNCATED, /* stands for the frames beyond the end of a cut stack */
    OBJECT_KERNEL,
    OBJECT_BPF, /* where every OBJECT_BPF_PROGRAM is said to be */
    OBJECT_ANONYMOUS,
    OBJECT_JIT, /* the part of anonymous memory that a runtime has named */

    OBJECT_FILE,
    OBJECT_VDSO,
    OBJECT_MEMORY, /* [heap], [stack] and the like */
    OBJECT_MODULE,
    /* One function that the kernel generated; `path` is its name. */
    OBJECT_BPF_PROGRAM,
    OBJECT_TRAMPOLINE,
};

/* Objects of one path differ if anything here does. It has no padding, as it is hashed whole. */
struct object_key {
    enum object_kind kind;
    uint32_t is_below_4g; /* a vdso there is a 32-bit one */
    struct file_identity identity;
    uint64_t inode, generation; /* only if `identity` is empty */
    uint64_t zip_offset;        /* of a map of code in a zip file, which may hold many libraries */
};

struct object {
    struct object_key key;
    char *path;
    const char *name; /* what reports show: the end of `path` */
    uint64_t first_mapped_ns;
    uint64_t code_offset;        /* of its first executable map, plus one; 0 if it had none */
    int32_t first_pid, last_pid; /* that mapped it */
    bool may_hold_jit, is_jit_dump;
    runtime_set runtimes;  /* that it is the program or library of */
    uint64_t load_address; /* of a module */
};

struct objects {
    struct object *items;
    size_t count, capacity;
    struct intern numbers;
    struct buf scratch;
};

void objects_init(struct objects *objects);
uint32_t objects_add(struct objects *objects, const struct object_key *key, const char *path,
                     uint64_t time_ns);
/* The object that a user-space mapping shows. `identity` is what else is known of its file. */
uint32_t objects_add_mapped(struct objects *objects, const struct map_record *map,
                            struct file_identity identity, uint64_t time_ns);
/* Makes `copy`, which must be zeroed, the same objects under the same numbers. */
void objects_copy(struct objects *copy, const struct objects *objects);
void objects_deinit(struct objects *objects);

static inline bool object_is_in_kallsyms(const struct object *object)
{
    return object->key.kind == OBJECT_KERNEL || object->key.kind == OBJECT_MODULE;
}

static inline bool object_is_elf(const struct object *object)
{
    return object->key.kind == OBJECT_FILE || object->key.kind == OBJECT_VDSO;
}

/* Only a look at it can tell. */
static inline bool object_may_be_no_elf(const struct object *object)
{
    return object->key.kind == OBJECT_FILE && !object->key.identity.build_id.size;
}
