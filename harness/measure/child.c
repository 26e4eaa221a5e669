#include "measure/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/system.h"
#include "measure/messages.h"

enum { MAX_SETTINGS = 32, WORD_CAPACITY = 96, EXEC_FAILED = 127 };

static int64_t count_memory_kills(void)
{
    static const char label[] = "\noom_kill ";
    struct error ignored;
    char *text = read_file("/proc/vmstat", 1 << 20, NULL, &ignored);
    const char *line = text ? strstr(text, label) : NULL;
    const int64_t count = line ? strtoll(line + strlen(label), NULL, 10) : 0;
    free(text);
    return count;
}

static void close_files_from(int first)
{
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
#endif
    const int64_t end = smaller(sysconf(_SC_OPEN_MAX), 1 << 16);
    for (int file = first; file < end; ++file)
        close(file);
}

/* By its own path, which valgrind needs. Once the file has been replaced or deleted, that path ends
 * in "(deleted)", and only the link still leads to this very program. */
static void exec_self(char *const *arguments)
{
    static const char link[] = "/proc/self/exe";
    char path[PATH_MAX] = {0};
    if (readlink(link, path, sizeof path - 1) > 0)
        execv(path, arguments);
    execv(link, arguments);
}

/* It takes exec: CUDA does not start in a mere fork of a process that has used its libraries. */
static _Noreturn void become_worker(pid_t parent, int socket, char *const *arguments)
{
    /* A terminal or a scheduler signals both processes. Were the worker to die of that first, its
     * candidate would go on record as crashed. */
    static const int ignored[] = {SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(ignored); ++i)
        signal(ignored[i], SIG_IGN);

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        dup2(socket, WORKER_SOCKET) >= 0 && fcntl(WORKER_SOCKET, F_SETFD, 0) == 0) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
        close_files_from(WORKER_SOCKET + 1);
        exec_self(arguments);
    }
    _exit(EXEC_FAILED);
}

bool child_start(struct child *child, int ordinal, const struct measure_settings *settings,
                 struct error *error)
{
    char device[WORD_CAPACITY], words[MAX_SETTINGS][WORD_CAPACITY];
    char *arguments[4 + MAX_SETTINGS + 1] = {program_invocation_name, WORKER_COMMAND, device,
                                             (char *)(settings->pose ? settings->pose : "")};
    snprintf(device, sizeof device, "%d", ordinal);
    for (int i = 0; i < MAX_SETTINGS && measure_keys[i].name; ++i) {
        const int length = snprintf(words[i], WORD_CAPACITY, "%s=", measure_keys[i].name);
        key_format(&measure_keys[i], settings, words[i] + length, WORD_CAPACITY - length);
        arguments[4 + i] = words[i];
    }

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(error, BAD_ENVIRONMENT, "cannot make a socket for the worker: %s",
                    strerror(errno));

    const int64_t memory_kills = count_memory_kills();
    const pid_t parent = getpid(), id = fork();
    if (id == 0)
        become_worker(parent, ends[1], arguments);
    if (id < 0) {
        fail(error, BAD_ENVIRONMENT, "cannot start the worker: %s", strerror(errno));
        close(ends[0]);
    } else {
        *child = (struct child){.id = id, .channel.socket = ends[0], .memory_kills = memory_kills};
    }
    close(ends[1]);
    return id > 0;
}

static void explain(const struct child *child, int status, struct error *cause)
{
    if (!WIFSIGNALED(status))
        fail(cause, CRASHED, "the worker exited with code %d", WEXITSTATUS(status));
    else if (WTERMSIG(status) == SIGKILL && count_memory_kills() > child->memory_kills)
        fail(cause, OUT_OF_MEMORY, "the system ran out of memory and killed the worker");
    else
        fail(cause, CRASHED, "the worker died of signal %d (%s)", WTERMSIG(status),
             strsignal(WTERMSIG(status)));
}

void child_end(struct child *child, double seconds, struct error *cause)
{
    if (child->id == 0)
        return;
    channel_close(&child->channel);

    int status = 0;
    const double deadline = monotonic_seconds() + seconds;
    pid_t ended;
    while ((ended = waitpid(child->id, &status, WNOHANG)) == 0 && monotonic_seconds() < deadline)
        usleep(1000);
    if (ended == 0) {
        /* Waits, so that the next worker finds the device and its memory free. */
        kill(child->id, SIGKILL);
        while (waitpid(child->id, &status, 0) < 0 && errno == EINTR)
            continue;
    }
    if (cause)
        explain(child, status, cause);
    child->id = 0;
}
