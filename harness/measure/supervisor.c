#include "measure/supervisor.h"

#include <stdlib.h>

#include "core/text.h"
#include "measure/cards.h"
#include "measure/child.h"
#include "measure/messages.h"

static const double START_SECONDS = 120; /* a large node's driver can take a minute to wake */
static const double EXIT_SECONDS = 30;   /* profilers write their reports as a process ends */

struct supervisor {
    int ordinal;
    struct measure_settings settings;
    struct environment environment;
    struct child worker;

    struct job job;
    size_t sources[MAX_JOB_CANDIDATES]; /* each of its candidates' index in the assignment */
    struct news news, working;          /* the last of any kind, and the last WORKING */
};

/* Gets the worker's next news. Without any, the worker is gone and `loss` says how. */
static bool hear(struct supervisor *supervisor, double seconds, struct error *loss)
{
    json_t *message = NULL;
    const enum reception reception =
        channel_receive(&supervisor->worker.channel, seconds, &message);
    if (reception == CLOSED) {
        child_end(&supervisor->worker, EXIT_SECONDS, loss);
        return false;
    }

    const bool heard = message && news_from_json(message, &supervisor->news, loss);
    json_decref(message);
    if (heard)
        return true;
    child_end(&supervisor->worker, 0, NULL);
    return reception == SILENT ? fail(loss, TIMEOUT, "no progress for %.3g s", seconds)
                               : fail(loss, CRASHED, "the worker sent a garbled message");
}

static bool launch_worker(struct supervisor *supervisor, struct error *error)
{
    return child_start(&supervisor->worker, supervisor->ordinal, &supervisor->settings, error);
}

static bool await_worker(struct supervisor *supervisor, struct error *error)
{
    if (!hear(supervisor, fmax(START_SECONDS, supervisor->settings.timeout), error)) {
        error->status = BAD_ENVIRONMENT;
        return fail_within(error, "cannot open the device");
    }
    if (supervisor->news.kind == NEWS_READY)
        return true;
    child_end(&supervisor->worker, 0, NULL);
    return fail(error, BAD_ENVIRONMENT, "%s", supervisor->news.failure.message);
}

struct supervisor *supervisor_launch(int ordinal, const struct measure_settings *settings,
                                     struct error *error)
{
    struct supervisor *supervisor = calloc(1, sizeof *supervisor);
    if (!supervisor) {
        fail(error, BAD_ENVIRONMENT, "no host memory is left");
        return NULL;
    }
    supervisor->ordinal = ordinal;
    supervisor->settings = *settings;
    if (launch_worker(supervisor, error))
        return supervisor;
    free(supervisor);
    return NULL;
}

bool supervisor_await(struct supervisor *supervisor, struct error *error)
{
    if (!await_worker(supervisor, error))
        return false;
    supervisor->environment = supervisor->news.environment;
    return true;
}

struct supervisor *supervisor_start(const char *device, const struct measure_settings *settings,
                                    struct error *error)
{
    int ordinal;
    if (!device_ordinal(device, &ordinal, error))
        return NULL;
    struct supervisor *supervisor = supervisor_launch(ordinal, settings, error);
    if (!supervisor || supervisor_await(supervisor, error))
        return supervisor;

    if (ordinal != CPU_ORDINAL) {
        if (same_word(device, "auto"))
            fail_within(error, "this machine has an NVIDIA card, but it cannot be used");
        text_append(error->message, sizeof error->message,
                    "; to run without a GPU, pass --device cpu");
    }
    free(supervisor);
    return NULL;
}

void supervisor_dismiss(struct supervisor *supervisor)
{
    child_end(&supervisor->worker, EXIT_SECONDS, NULL);
}

void supervisor_stop(struct supervisor *supervisor)
{
    if (supervisor)
        supervisor_dismiss(supervisor);
    free(supervisor);
}

const struct environment *supervisor_environment(const struct supervisor *supervisor)
{
    return &supervisor->environment;
}

/* An assignment on its way through as many jobs and workers as it takes. */
struct progress {
    const struct assignment *assignment;
    bool *reported;       /* by the assignment's index */
    size_t first_missing; /* all before it are reported */
    bool lost_blameless;  /* a worker died that was working on no candidate */
};

static bool prepare_job(struct supervisor *supervisor, struct progress *progress)
{
    const struct assignment *assignment = progress->assignment;
    while (progress->first_missing < assignment->count &&
           progress->reported[progress->first_missing])
        ++progress->first_missing;

    struct job *job = &supervisor->job;
    job->purpose = assignment->purpose;
    job->part = assignment->part;
    job->untimed = assignment->untimed;
    job->dump_folder = assignment->dump_folder;
    /* If it was the compiler that died, compiling one by one shows on whose kernel. */
    job->compile_ahead = !progress->lost_blameless;
    job->count = 0;
    for (size_t i = progress->first_missing;
         i < assignment->count && job->count < MAX_JOB_CANDIDATES; ++i) {
        if (progress->reported[i])
            continue;
        supervisor->sources[job->count] = i;
        job->candidates[job->count++] = assignment->candidates[i];
    }
    return job->count > 0;
}

static bool is_pending(const struct supervisor *supervisor, const struct progress *progress,
                       int candidate)
{
    return candidate >= 0 && candidate < supervisor->job.count &&
           !progress->reported[supervisor->sources[candidate]];
}

static bool report(const struct supervisor *supervisor, struct progress *progress,
                   const struct news *news, struct error *error)
{
    if (!is_pending(supervisor, progress, news->candidate))
        return fail(error, BAD_ENVIRONMENT, "the worker reported a candidate that it did not have");
    const struct assignment *assignment = progress->assignment;
    const size_t source = supervisor->sources[news->candidate];
    progress->reported[source] = true;
    return assignment->report(assignment->context, &assignment->candidates[source], &news->outcome,
                              error);
}

/* The loss of a worker is the outcome of the candidate that it was working on. */
static bool blame(struct supervisor *supervisor, struct progress *progress,
                  const struct error *loss, struct error *error)
{
    struct news *working = &supervisor->working;
    if (is_pending(supervisor, progress, working->candidate)) {
        fail(&working->outcome.result, loss->status, "%s while %s%s", loss->message, working->doing,
             loss->status == TIMEOUT ? "; if it is only slow, raise timeout" : "");
        return report(supervisor, progress, working, error);
    }
    if (progress->lost_blameless)
        return fail(error, BAD_ENVIRONMENT, "%s while %s", loss->message, working->doing);
    progress->lost_blameless = true;
    return true;
}

/* Returns when the job is done or the worker is gone. */
static bool follow_job(struct supervisor *supervisor, struct progress *progress,
                       struct error *error)
{
    const struct news *news = &supervisor->news;
    supervisor->working = (struct news){.candidate = NO_CANDIDATE, .doing = "starting on a case"};
    const double most = progress->assignment->most_timeout;
    const double timeout = fmin(supervisor->settings.timeout, most > 0 ? most : INFINITY);
    struct error loss;
    while (hear(supervisor, timeout + supervisor->working.allowance, &loss)) {
        switch (news->kind) {
        case NEWS_WORKING:
            supervisor->working = *news;
            break;
        case NEWS_OUTCOME:
            if (!report(supervisor, progress, news, error))
                return false;
            if (ends_worker(news->outcome.result.status)) {
                child_end(&supervisor->worker, 0, NULL);
                return true;
            }
            break;
        case NEWS_FAILURE:
            *error = news->failure;
            return false;
        case NEWS_READY:
        case NEWS_DONE:
            return true;
        }
    }
    return blame(supervisor, progress, &loss, error);
}

static bool run_job(struct supervisor *supervisor, struct progress *progress, struct error *error)
{
    if (supervisor->worker.id == 0 &&
        !(launch_worker(supervisor, error) && await_worker(supervisor, error)))
        return fail_within(error, "replacing the worker");
    /* A worker that is gone shows as such when it is listened to. */
    channel_send(&supervisor->worker.channel, job_to_json(&supervisor->job));
    return follow_job(supervisor, progress, error);
}

bool supervisor_measure(struct supervisor *supervisor, const struct assignment *assignment,
                        struct error *error)
{
    struct progress progress = {
        .assignment = assignment,
        .reported = calloc(assignment->count + 1, sizeof(bool)),
    };
    if (!progress.reported)
        return fail(error, BAD_ENVIRONMENT, "no host memory is left");

    bool going = true;
    while (going && prepare_job(supervisor, &progress))
        going = run_job(supervisor, &progress, error);
    if (!going)
        child_end(&supervisor->worker, 0, NULL);
    free(progress.reported);
    return going;
}
