#include "measure/gpu/recording.h"

#include <stdlib.h>

#include "core/system.h"

static CUgraph capture(const struct course *course, int first, int end, CUstream stream,
                       struct error *error)
{
    /* Relaxed, since a library may load a module or ask the device something on the way. */
    if (!DRIVER_CALL(error, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED))
        return NULL;
    const bool ran = run_course(course, first, end, stream, error);

    CUgraph graph = NULL;
    const CUresult ended = driver.cuStreamEndCapture(stream, &graph);
    if (ran && driver_check(ended, "cuStreamEndCapture", error))
        return graph;
    if (graph)
        driver.cuGraphDestroy(graph);
    return NULL;
}

/* A launch is one node; a library's call is as many as it is seen to make. */
static bool count_nodes(const struct course *course, int step, CUstream stream, size_t *count,
                        struct error *error)
{
    *count = 1;
    if (!course->plan->steps[step].is_call)
        return true;
    CUgraph graph = capture(course, step, step + 1, stream, error);
    if (!graph)
        return false;
    const bool counted = DRIVER_CALL(error, cuGraphGetNodes, graph, NULL, count);
    driver.cuGraphDestroy(graph);
    return counted;
}

static bool add_node(struct recording *recording, const struct course *course, int part)
{
    const struct heading *heading = course->breakdown ? &course->breakdown->headings[part] : NULL;
    const char **parts = grow_array(recording->parts, recording->node_count, sizeof *parts);
    if (!parts)
        return false;
    recording->parts = parts;
    parts[recording->node_count] = heading ? heading->part : course->plan->parts[part]->path;
    if (heading) {
        int *grown = grow_array(recording->ops, recording->node_count, sizeof *grown);
        if (!grown)
            return false;
        recording->ops = grown;
        grown[recording->node_count] = heading->op;
    }
    ++recording->node_count;
    return true;
}

static bool name_nodes(struct recording *recording, const struct course *course, CUstream stream,
                       struct error *error)
{
    const struct plan *plan = course->plan;
    for (int step = course->first; step < course->end; ++step) {
        size_t count = 0;
        if (step_is_within(plan, step, course->part) &&
            !count_nodes(course, step, stream, &count, error))
            return false;
        for (; count > 0; --count)
            if (!add_node(recording, course, plan->steps[step].part))
                return out_of_host_memory(error);
    }
    return true;
}

struct recording *recording_create(const struct course *course, CUstream stream,
                                   struct error *error)
{
    struct recording *recording = calloc(1, sizeof *recording);
    if (!recording) {
        out_of_host_memory(error);
        return NULL;
    }
    CUgraph graph = capture(course, course->first, course->end, stream, error);
    const bool made =
        graph && DRIVER_CALL(error, cuGraphInstantiateWithFlags, &recording->graph, graph, 0) &&
        DRIVER_CALL(error, cuGraphUpload, recording->graph, stream) &&
        name_nodes(recording, course, stream, error);
    if (graph)
        driver.cuGraphDestroy(graph);
    if (made)
        return recording;
    recording_destroy(recording);
    return NULL;
}

void recording_destroy(struct recording *recording)
{
    if (!recording)
        return;
    if (recording->graph)
        driver.cuGraphExecDestroy(recording->graph);
    free(recording->parts);
    free(recording->ops);
    free(recording);
}
