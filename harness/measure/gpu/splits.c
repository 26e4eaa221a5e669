#include "measure/gpu/splits.h"

#include <stdlib.h>

static int op_at(const struct course *course, int step)
{
    return course->breakdown->headings[course->plan->steps[step].part].op;
}

/* `events` has one before each step that starts a stretch, and one at the course's end. */
static bool make_events(const struct course *course, CUevent *events, struct error *error)
{
    for (int step = course->first; step <= course->end; ++step) {
        const bool is_boundary = step == course->first || step == course->end ||
                                 op_at(course, step) != op_at(course, step - 1);
        if (is_boundary && !DRIVER_CALL(error, cuEventCreate, &events[step], CU_EVENT_DEFAULT))
            return false;
    }
    return true;
}

static bool run_marked(const struct course *course, CUevent *events, CUstream stream,
                       struct error *error)
{
    for (int step = course->first; step < course->end; ++step)
        if ((events[step] && !DRIVER_CALL(error, cuEventRecord, events[step], stream)) ||
            !run_course(course, step, step + 1, stream, error))
            return false;
    return DRIVER_CALL(error, cuEventRecord, events[course->end], stream) &&
           DRIVER_CALL(error, cuEventSynchronize, events[course->end]);
}

static bool read_events(const struct course *course, CUevent *events, double op_us[MAX_OPS],
                        struct error *error)
{
    for (int start = course->first, step = start + 1; step <= course->end; ++step) {
        float milliseconds;
        if (!events[step])
            continue;
        if (!DRIVER_CALL(error, cuEventElapsedTime, &milliseconds, events[start], events[step]))
            return false;
        op_us[op_at(course, start)] += milliseconds * 1e3;
        start = step;
    }
    return true;
}

bool take_splits(const struct course *course, CUstream stream, double op_us[MAX_OPS],
                 struct error *error)
{
    CUevent *events = calloc((size_t)course->end + 1, sizeof(CUevent));
    if (!events)
        return out_of_host_memory(error);
    const bool taken = make_events(course, events, error) && run_lead_in(course, stream, error) &&
                       run_marked(course, events, stream, error) &&
                       read_events(course, events, op_us, error);
    for (int step = 0; step <= course->end; ++step)
        if (events[step])
            driver.cuEventDestroy(events[step]);
    free(events);
    return taken;
}
