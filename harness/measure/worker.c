/* The worker process: opens the device, then does the jobs that the supervisor sends. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/system.h"
#include "measure/case.h"
#include "measure/survey.h"

/* If the system runs out of memory, it should take this process and not the supervisor. */
static void volunteer_for_memory_kill(void)
{
    const int file = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return;
    write_all(file, "1000", strlen("1000"));
    close(file);
}

/* The words are "key=value". */
static bool read_settings(char **words, struct measure_settings *settings, struct error *error)
{
    keys_preset(measure_keys, settings);
    for (; *words; ++words) {
        char name[64];
        const size_t length = strcspn(*words, "=");
        snprintf(name, sizeof name, "%.*s", (int)length, *words);
        const struct key *key = key_find(measure_keys, name);
        if (!key || (*words)[length] != '=')
            return fail(error, BAD_INPUT, "the worker has no setting \"%s\"", *words);
        if (!key_set(key, settings, *words + length + 1, error))
            return false;
    }
    return true;
}

static bool open_stopwatch(struct bench *bench, struct error *error)
{
    if (bench->stopwatch)
        return true;
#if ST_HAVE_CUDA
    if (is_gpu(&bench->machine->device)) {
        bench->stopwatch =
            gpu_stopwatch_open(bench->machine, bench->board, bench->asked.timer, error);
        return bench->stopwatch != NULL;
    }
#endif
    (void)error;
    bench->stopwatch = cpu_stopwatch();
    return true;
}

static bool open_bench(struct bench *bench, int ordinal, struct error *error)
{
    bench->machine = machine_open(ordinal, error);
    if (!bench->machine)
        return false;
    bench->arena.machine = bench->machine;
    if (bench->asked.pose && !device_pose(&bench->machine->device, bench->asked.pose, error))
        return fail_within(error, "--as");
    bench->board = board_open(bench->machine);
    /* A timer that was asked for by name must be known to work before the run begins. */
    return bench->asked.timer == TIMER_AUTO || open_stopwatch(bench, error);
}

static void close_bench(struct bench *bench)
{
    if (bench->stopwatch && bench->stopwatch->close)
        bench->stopwatch->close(bench->stopwatch);
    board_close(bench->board);
    if (bench->machine) {
        arena_release(&bench->arena);
        machine_close(bench->machine);
    }
    channel_close(&bench->channel);
}

static bool do_job(struct bench *bench, const json_t *message, struct error *error)
{
    if (!job_from_json(message, &bench->job, error))
        return false;
    bench->settings = settings_for(&bench->asked, bench->job.candidates[0].problem.op);
    if (!bench->job.untimed) {
        bench_announce(bench, NULL, "starting the timer", COMPILE_ALLOWANCE_SECONDS);
        if (!open_stopwatch(bench, error) ||
            (bench->stopwatch->adopt &&
             !bench->stopwatch->adopt(bench->stopwatch, &bench->settings, error)))
            return false;
    }
    measure_case(bench);
    bench_send(bench, &(struct news){.kind = NEWS_DONE});
    return true;
}

static bool serve(struct bench *bench, struct error *error)
{
    bench_send(bench, &(struct news){.kind = NEWS_READY,
                                     .environment = survey(bench->machine, bench->board)});
    json_t *message;
    while (!bench->stopped && channel_receive(&bench->channel, INFINITY, &message) == RECEIVED) {
        const bool done = do_job(bench, message, error);
        json_decref(message);
        if (!done)
            return false;
    }
    return true;
}

int worker_main(int argc, char **argv)
{
    struct stat socket;
    if (argc < 4 || fstat(WORKER_SOCKET, &socket) != 0 || !S_ISSOCK(socket.st_mode)) {
        fputs("steptune: " WORKER_COMMAND " is for steptune's own use\n", stderr);
        return 2;
    }
    fcntl(WORKER_SOCKET, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_NAME, "steptune-worker");
    volunteer_for_memory_kill();

    static struct bench bench;
    bench.channel.socket = WORKER_SOCKET;
    bench.asked.pose = *argv[3] ? argv[3] : NULL;
    struct error error;
    const bool served = read_settings(argv + 4, &bench.asked, &error) &&
                        open_bench(&bench, (int)strtol(argv[2], NULL, 10), &error) &&
                        serve(&bench, &error);
    if (!served)
        bench_give_up(&bench, &error);
    close_bench(&bench);
    return served ? EXIT_SUCCESS : EXIT_FAILURE;
}
