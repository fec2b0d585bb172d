/* zipped ZIP (OFFSET SIZE FUNCTION)...: maps each library out of ZIP, and calls that offset in it.
 */
#include "spin.h"

#include <fcntl.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    int fd = open(argv[1], O_RDONLY);
    for (int i = 2; i + 2 < argc; i += 3) {
        char *library =
            mmap(NULL, (size_t)number_argument(argc, argv, i + 1, 0), PROT_READ | PROT_EXEC,
                 MAP_PRIVATE, fd, number_argument(argc, argv, i, 0));
        CHECK(library != MAP_FAILED);
        void (*function)(void) = (void (*)(void))(library + number_argument(argc, argv, i + 2, 0));
        for (int64_t end_ns = cpu_time_ns() + 80000000; cpu_time_ns() < end_ns;)
            function();
    }
    return 0;
}
