#include "analyzer/cli/browser/terminal.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "common/file.h"
#include "common/text.h"

enum { ESCAPE_DELAY_MS = 50 };

bool terminal_is_usable(void)
{
    const char *name = getenv("TERM");
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && name && *name &&
           strcmp(name, "dumb") != 0;
}

/* It acts only if the pipe closes while it lives, as after a crash or kill -9. */
static _Noreturn void guard(int fd, const struct termios *original, const struct termios *ours,
                            const struct buf *reset)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    char word;
    struct termios now;
    if (read(fd, &word, 1) == 0 && write_fully(STDOUT_FILENO, reset->data, reset->size) &&
        tcgetattr(STDIN_FILENO, &now) == 0 && now.c_lflag == ours->c_lflag &&
        now.c_oflag == ours->c_oflag)
        tcsetattr(STDIN_FILENO, TCSANOW, original); /* unless the shell has taken over already */
    _exit(0);
}

static void start_guardian(struct terminal *terminal, const struct termios *original)
{
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    AUTO(buf_deinit) struct buf reset = {0};
    for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++) {
        const char *sequence = tigetstr(capabilities[i]);
        buf_add(&reset, sequence, sequence ? strcspn(sequence, "$") : 0);
    }
    struct termios ours;
    int ends[2];
    if (tcgetattr(STDIN_FILENO, &ours) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return;
    terminal->guardian = fork();
    if (!terminal->guardian) {
        close(ends[1]);
        guard(ends[0], original, &ours, &reset);
    }
    close(ends[0]);
    terminal->guardian_fd = ends[1];
}

struct error *terminal_open(struct terminal *terminal)
{
    struct termios original;
    if (!terminal_is_usable() || tcgetattr(STDIN_FILENO, &original) < 0)
        return error_usage(
            "the browser needs a terminal, and TERM set; for plain text, give --stdio");
    setlocale(LC_CTYPE, "");
    terminal->screen = newterm(NULL, stdout, stdin);
    if (!terminal->screen)
        return error_new(
            "there is no description of the terminal '%s'; set TERM=xterm, or give --stdio",
            getenv("TERM"));
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    const char *no_color = getenv("NO_COLOR");
    if (!(no_color && *no_color) && start_color() == OK && use_default_colors() == OK) {
        init_pair(INK_HOT, COLOR_RED, -1);
        init_pair(INK_WARM, COLOR_GREEN, -1);
        init_pair(INK_NOTE, COLOR_YELLOW, -1);
    }
    start_guardian(terminal, &original);
    return NULL;
}

void terminal_close(struct terminal *terminal)
{
    if (!terminal->screen)
        return;
    endwin();
    delscreen(terminal->screen);
    if (terminal->guardian > 0 && kill(terminal->guardian, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(terminal->guardian, NULL, 0));
    if (terminal->guardian)
        close(terminal->guardian_fd);
    *terminal = (struct terminal){0};
}

void terminal_put(const char *inert, int width, enum ink ink)
{
    AUTO(buf_deinit) struct buf text = {0};
    int y = getcury(stdscr), left = COLS - getcurx(stdscr);
    width = width < left ? width : left;
    if (width <= 0 || left <= 1)
        return;
    size_t used = text_add_fitted(&text, inert, (size_t)width);
    buf_fill(&text, ' ', (size_t)width - min_u64(used, (size_t)width));
    color_set((short)ink, NULL);
    addstr(buf_string(&text));
    color_set(INK_PLAIN, NULL);
    if (width == left)
        move(y, COLS - 1);
}

int stop_signals_open(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}
