#include "analyzer/symbols/demangle.h"

#include <stdlib.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Fedora and RHEL */
#endif

void demangle(struct buf *out, const char *symbol)
{
    size_t length = 1 + strcspn(symbol + (*symbol != '\0'), "@");
    AUTO_FREE char *bare = must_strndup(symbol, length);
    bool is_mangled = bare[0] == '_' && (bare[1] == 'Z' || bare[1] == 'R');
    AUTO_FREE char *plain = is_mangled ? cplus_demangle(bare, DMGL_AUTO) : NULL;
    buf_add_string(out, plain ? plain : bare);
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
