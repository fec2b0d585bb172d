#include "analyzer/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <stdlib.h>

void demangle(struct buf *out, const char *symbol)
{
    size_t length = 1 + strcspn(symbol + (*symbol != '\0'), "@");
    AUTO_FREE char *bare = must_strndup(symbol, length);
    bool is_mangled = bare[0] == '_' && (bare[1] == 'Z' || bare[1] == 'R');
    AUTO_FREE char *plain = is_mangled ? cplus_demangle(bare, DMGL_AUTO) : NULL;
    buf_add_string(out, plain ? plain : bare);
}
