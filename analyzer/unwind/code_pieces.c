/* Finding an address among the pieces of code that were kept. */
#include "analyzer/unwind/inference.h"

struct cursor bare_code_at(const struct bare_code *code, uint64_t svma)
{
    size_t low = 0, high = code->piece_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct code_piece *piece = &code->pieces[middle];
        uint64_t offset = svma - piece->svma;
        if (offset < piece->size_bytes)
            return cursor_over(piece->bytes + offset, piece->size_bytes - offset,
                               HOST_IS_BIG_ENDIAN);
        if (svma < piece->svma)
            high = middle;
        else
            low = middle + 1;
    }
    return (struct cursor){0};
}
