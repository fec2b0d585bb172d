/* churn MEGABYTES: makes about that much sideband, slowly enough to lose none, and then spins in
 * settled(). */
#include "spin.h"

#include <sys/mman.h>
#include <unistd.h>

enum { RECORD_BYTES = 104, BURST = 1000 };

SPINNER(settled)

int main(int argc, char **argv)
{
    char *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long n = number_argument(argc, argv, 1, 1) * 1000000 / RECORD_BYTES; n > 0; n--) {
        CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0 &&
              mprotect(page, 4096, PROT_READ) == 0);
        if (n % BURST == 0)
            usleep(2000);
    }
    settled(200);
    return 0;
}
