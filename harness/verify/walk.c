#include "verify/walk.h"

#include <stdlib.h>

/* The step at which a scratch buffer's life begins, or ends. */
struct event {
    int step;
    buffer_id buffer;
};

struct calendar {
    struct event *events; /* by step */
    int count, next;
};

struct walk {
    struct court *court;
    const struct subject *subject;
    struct calendar births, deaths;
    int next_step, next_hearing; /* the first that have not begun */
    struct error *error;
};

static int compare_events(const void *first, const void *second)
{
    const struct event *a = first, *b = second;
    return a->step != b->step ? a->step - b->step : a->buffer - b->buffer;
}

static bool write_calendars(struct walk *walk)
{
    const struct plan *plan = walk->subject->plan;
    struct calendar *births = &walk->births, *deaths = &walk->deaths;
    births->events = calloc((size_t)plan->buffer_count, sizeof *births->events);
    deaths->events = calloc((size_t)plan->buffer_count, sizeof *deaths->events);
    if (!births->events || !deaths->events)
        return out_of_host_memory(walk->error);
    for (buffer_id id = 1; id < plan->buffer_count; ++id) {
        const struct buffer *buffer = &plan->buffers[id];
        if (buffer->kind != SCRATCH || is_window(buffer) || buffer->first_step > buffer->last_step)
            continue;
        births->events[births->count++] = (struct event){buffer->first_step, id};
        deaths->events[deaths->count++] = (struct event){buffer->last_step, id};
    }
    qsort(births->events, births->count, sizeof *births->events, compare_events);
    qsort(deaths->events, deaths->count, sizeof *deaths->events, compare_events);
    return true;
}

/* The next buffer whose event is at `step` or before, or none. */
static buffer_id take_due(struct calendar *calendar, int step)
{
    const bool is_due =
        calendar->next < calendar->count && calendar->events[calendar->next].step <= step;
    return is_due ? calendar->events[calendar->next++].buffer : 0;
}

/* Lets go of the scratch that no step from the next on uses. */
static bool retire_scratch(struct walk *walk)
{
    for (buffer_id id; (id = take_due(&walk->deaths, walk->next_step - 1));)
        if (!guards_collect(&walk->court->guards, id, walk->error) ||
            !court_keep(walk->court, id, walk->error))
            return false;
    return true;
}

static bool prepare_next_step(struct walk *walk)
{
    if (!retire_scratch(walk))
        return false;
    for (buffer_id id; (id = take_due(&walk->births, walk->next_step));)
        if (!arm_buffer(walk->subject, id, walk->error))
            return false;
    return true;
}

static bool run_next_step(struct walk *walk)
{
    const struct subject *subject = walk->subject;
    const int index = walk->next_step++;
    const struct part *part = subject->plan->parts[subject->plan->steps[index].part];
    if (program_run(subject->program, index, index + 1, subject->addresses,
                    subject->machine->stream, walk->error) &&
        machine_wait(subject->machine, walk->error))
        return true;
    return part->index != 0 ? fail_within(walk->error, "part %s", part->path) : false;
}

/* A window may lie in memory that earlier parts have written. */
static bool poison_output_windows(struct walk *walk, const struct part_span *span)
{
    const struct plan *plan = walk->subject->plan;
    const struct part *part = plan->parts[span->part];
    for (int i = 0; i < MAX_OPERANDS; ++i) {
        const buffer_id id = part->buffers[i];
        if (is_window(&plan->buffers[id]) && part->operands[i].kind == OUTPUT &&
            part->operands[i].phase == span->part_phase &&
            !arm_buffer(walk->subject, id, walk->error))
            return false;
    }
    return true;
}

static bool walk_until(struct walk *walk, int end);

/* Scratch that ended before the span did has its guards inspected first, as no operand of it. */
static bool walk_on_trial(struct walk *walk, const struct part_span *span)
{
    struct court *court = walk->court;
    struct trial trial;
    const bool right = trial_open(court, &trial, span, walk->error) &&
                       walk_until(walk, span->end) && (span->part != 0 || retire_scratch(walk)) &&
                       guards_inspect(&court->guards, walk->error) &&
                       trial_judge(court, &trial, walk->error);
    trial_close(court, &trial);
    return right;
}

static bool hear(struct walk *walk, const struct hearing *hearing)
{
    return poison_output_windows(walk, hearing->span) &&
           (!hearing->is_judged || walk_on_trial(walk, hearing->span));
}

static bool walk_until(struct walk *walk, int end)
{
    const struct docket *docket = &walk->court->docket;
    while (walk->next_step < end) {
        const bool begins = walk->next_hearing < docket->count &&
                            docket->hearings[walk->next_hearing].span->first == walk->next_step;
        if (!prepare_next_step(walk) ||
            !(begins ? hear(walk, &docket->hearings[walk->next_hearing++]) : run_next_step(walk)))
            return false;
    }
    return true;
}

/* The whole op is on trial for each phase, even one in which its variant does nothing. */
static bool walk_phase(struct walk *walk, enum phase phase)
{
    const int *starts = walk->subject->plan->phase_start;
    const struct part_span whole = {0, phase, phase, starts[phase], starts[phase + 1]};
    return walk->subject->part ? walk_until(walk, whole.end) : walk_on_trial(walk, &whole);
}

static bool inspect_remaining_guards(struct walk *walk)
{
    const struct plan *plan = walk->subject->plan;
    struct guards *guards = &walk->court->guards;
    for (buffer_id id = 1; id < plan->buffer_count; ++id)
        if (is_lasting(&plan->buffers[id]) && !guards_collect(guards, id, walk->error))
            return false;
    return retire_scratch(walk) && guards_inspect(guards, walk->error);
}

bool walk_plan(struct court *court, int *steps_run, struct error *error)
{
    const struct subject *subject = court->subject;
    const bool has_backward =
        subject->plan->parts[0]->problem.pass != PASS_FWD && !plan_trains_in_forward(subject->plan);
    struct walk walk = {.court = court, .subject = subject, .error = error};
    const bool right =
        write_calendars(&walk) && arm_lasting_buffers(subject, error) &&
        fill_inputs(subject, error) && walk_phase(&walk, SETUP) && walk_phase(&walk, FORWARD) &&
        (!has_backward || walk_phase(&walk, BACKWARD)) && inspect_remaining_guards(&walk);
    free(walk.births.events);
    free(walk.deaths.events);
    *steps_run = walk.next_step;
    return right;
}
