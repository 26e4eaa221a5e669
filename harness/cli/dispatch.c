#include "cli/dispatch.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cli/interrupt.h"
#include "cli/workload.h"
#include "core/machine.h"
#include "core/system.h"

struct span {
    size_t first, end;
};

struct queue {
    struct span *cases;
    size_t count, taken;
};

struct hand {
    struct dispatch *dispatch;
    struct supervisor *supervisor;
    struct queue own; /* the cases that its card began in an earlier attempt */
    pthread_t thread;
    bool has_thread;
};

/* The queues and the failure are touched only while interrupts are held. */
struct dispatch {
    struct run *run;
    errand_runner *runner;
    void *context;
    struct hand *hands;
    struct queue common;
    struct error *failure;
    bool has_failed;
};

/* The first case from `start` on that lacks a row. It is empty if there is none. */
static struct span next_pending(const struct run *run, size_t start)
{
    for (size_t first = start, end; first < sweep_size(run->sweep); first = end) {
        end = case_end(run->sweep, first);
        for (size_t i = first; i < end; ++i)
            if (!run->folder->row_of[i])
                return (struct span){first, end};
    }
    return (struct span){0};
}

size_t count_busy_workers(const struct run *run)
{
    size_t count = 1;
    struct span span = next_pending(run, 0);
    while (span.end > 0 && count < run->fleet.count)
        count += (span = next_pending(run, span.end)).end > 0;
    return count;
}

/* Empty if the case has no rows yet, or they name no card. */
static const char *earlier_card(const struct folder *folder, struct span span)
{
    for (size_t i = span.first; i < span.end; ++i)
        if (folder->row_of[i])
            return folder->row_of[i]->card;
    return "";
}

static struct queue *queue_for(struct dispatch *dispatch, const char *card)
{
    for (size_t i = 0; *card && i < dispatch->run->fleet.count; ++i)
        if (strcmp(card, fleet_environment(&dispatch->run->fleet, i)->card) == 0)
            return &dispatch->hands[i].own;
    return &dispatch->common;
}

static void fill_queues(struct dispatch *dispatch)
{
    const struct run *run = dispatch->run;
    size_t moved = 0;
    for (struct span span = next_pending(run, 0); span.end > 0;
         span = next_pending(run, span.end)) {
        const char *card = earlier_card(run->folder, span);
        struct queue *queue = queue_for(dispatch, card);
        moved += *card && queue == &dispatch->common;
        queue->cases = must_have(grow_array(queue->cases, queue->count, sizeof span));
        queue->cases[queue->count++] = span;
    }
    if (moved > 0)
        fprintf(stderr, "warning: %zu case%s begun on another card will be finished here\n", moved,
                plural(moved));
}

static const struct span *take_case(struct hand *hand)
{
    interrupt_hold();
    struct queue *queue = hand->own.taken < hand->own.count ? &hand->own : &hand->dispatch->common;
    const bool has_more = !hand->dispatch->has_failed && queue->taken < queue->count;
    const struct span *span = has_more ? &queue->cases[queue->taken++] : NULL;
    interrupt_release();
    return span;
}

static void note_failure(const struct hand *hand, struct error *error)
{
    struct dispatch *dispatch = hand->dispatch;
    const int ordinal = supervisor_environment(hand->supervisor)->ordinal;
    if (dispatch->run->fleet.count > 1 && ordinal != CPU_ORDINAL)
        fail_within(error, "cuda:%d", ordinal);
    interrupt_hold();
    if (!dispatch->has_failed)
        *dispatch->failure = *error;
    dispatch->has_failed = true;
    interrupt_release();
}

static void *work(void *context)
{
    struct hand *hand = context;
    const struct dispatch *dispatch = hand->dispatch;
    for (const struct span *span; (span = take_case(hand));) {
        const struct errand errand = {dispatch->run, hand->supervisor, span->first, span->end};
        struct error error;
        if (!dispatch->runner(&errand, dispatch->context, &error))
            note_failure(hand, &error);
    }
    /* A worker that this thread started would be killed when the thread ends. */
    if (dispatch->run->fleet.count > 1)
        supervisor_dismiss(hand->supervisor);
    return NULL;
}

bool dispatch_cases(struct run *run, errand_runner *runner, void *context, struct error *error)
{
    const size_t count = run->fleet.count;
    struct hand *hands = must_have(calloc(count, sizeof *hands));
    struct dispatch dispatch = {
        .run = run, .runner = runner, .context = context, .hands = hands, .failure = error};
    for (size_t i = 0; i < count; ++i)
        hands[i] = (struct hand){.dispatch = &dispatch, .supervisor = run->fleet.each[i]};
    interrupt_hold();
    fill_queues(&dispatch);
    interrupt_release();

    /* This thread serves the first worker, and then any for which no thread could be had. */
    for (size_t i = 1; i < count; ++i)
        hands[i].has_thread = pthread_create(&hands[i].thread, NULL, work, &hands[i]) == 0;
    for (size_t i = 0; i < count; ++i) {
        if (hands[i].has_thread)
            pthread_join(hands[i].thread, NULL);
        else
            work(&hands[i]);
        free(hands[i].own.cases);
    }
    free(dispatch.common.cases);
    free(hands);
    return !dispatch.has_failed;
}
