/* Calls whose number and least duration are known. The argument chooses a scene. */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

enum { STEP_US = 10000, PAUSE_US = 300000 };

volatile int sink, three = 3;
static jmp_buf landing;

KEPT void nap(int steps)
{
    usleep((useconds_t)(steps * STEP_US));
    sink++;
}

/* Each level sleeps a step, so three last 1, 2 and 3 steps. */
KEPT void nested(int depth)
{
    nap(1);
    if (depth > 1)
        nested(depth - 1);
    sink++;
}

KEPT void by_tail(int steps)
{
    sink++;
    nap(steps);
}

KEPT void maybe_away(int is_away)
{
    if (is_away)
        usleep(PAUSE_US);
    else
        sink++;
}

KEPT void always_away(void)
{
    usleep(1);
}

KEPT __attribute__((cold)) void seldom(void)
{
    nap(1);
    sink++;
}

KEPT int with_cold(int number)
{
    if (number == 1) {
        seldom();
        return sink;
    }
    return number;
}

KEPT void escaping(int does_escape)
{
    if (does_escape)
        longjmp(landing, 1);
    nap(1);
    sink++;
}

KEPT void forking(void)
{
    if (fork())
        wait(NULL);
    nap(1);
    sink++;
}

KEPT void ending(char *next)
{
    if (next && *next)
        execl(next, next, "end", NULL);
    if (next)
        exit(0);
    sink++;
}

KEPT void quick(void)
{
    sink++;
}

static void *run_nested(void *unused)
{
    nested(three);
    return unused;
}

static void run_threads(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, run_nested, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    if (!strcmp(scene, "threads")) {
        run_threads();
    } else if (!strcmp(scene, "tails")) {
        for (int i = 0; i < three; i++) {
            by_tail(1);
            nap(1);
            sink = with_cold(i);
            maybe_away(i == 1);
        }
    } else if (!strcmp(scene, "longjmp")) {
        for (volatile int i = 0; i < 4; i++)
            if (setjmp(landing))
                usleep(PAUSE_US);
            else
                escaping(i == 1);
    } else if (!strcmp(scene, "fork")) {
        forking();
    } else if (!strcmp(scene, "exec") || !strcmp(scene, "end")) {
        ending(NULL);
        ending(strcmp(scene, "end") ? argv[0] : strchr(argv[0], '\0'));
    } else if (!strcmp(scene, "flood")) {
        for (int i = 0; i < 20000 * three; i++)
            quick();
    }
}
