/* Two threads count the vowels of a text. -DCHECKED is the release that got slow. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { LINES = 1000000, THREADS = 2 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char line[401];
static long vowels;

static __attribute__((noinline)) int count_vowels(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += *text == 'a' || *text == 'e';
    return count;
}

static __attribute__((noinline)) void add_to_total(const char *text, int count)
{
    pthread_mutex_lock(&lock);
#ifdef CHECKED
    unsigned checksum = 0;
    for (size_t i = 0; text[i]; i++)
        checksum = (checksum * 31 + (unsigned)text[i]) % 65521;
    count += checksum == 0;
#endif
    vowels += *text ? count : 0;
    pthread_mutex_unlock(&lock);
}

static void *work(void *unused)
{
    for (int i = 0; i < LINES; i++)
        add_to_total(line, count_vowels(line));
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    memset(line, 'e', sizeof(line) - 1);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return printf("%ld\n", vowels) < 0;
}
