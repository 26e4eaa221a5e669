/* Running a graph in laps. On the stream a lap is
 *
 *     [flush L2]  gate  start event  launches  end event  clock probe
 *
 * and the gate holds it until the host has enqueued its last launch. A large graph is not held: it
 * may not fit in the driver's queue, where the host would wait for the GPU that waits for it. */
#pragma once

#include "measure/gpu/recording.h"

enum { MAX_LAPS_AHEAD = 64 };

struct track *track_open(struct machine *machine, struct error *error);
void track_close(struct track *track);

/* Must come before the first cold lap. */
bool track_allow_cold(struct track *track, struct error *error);

/* Starts a series, in which the host keeps at most `laps_ahead` laps in the stream. */
void track_start(struct track *track, int laps_ahead, bool cold);

/* `recording` may be NULL if there are no launches. */
bool track_lap(struct track *track, const struct recording *recording, int launches,
               struct error *error);

/* Waits until no more than so many laps are left in the stream. */
bool track_catch_up(struct track *track, int laps_left, struct error *error);

/* Takes the laps so far out of the tally. */
void track_count_from_here(struct track *track);

struct tally {
    int uncounted_laps, counted_laps;
    double event_us; /* from start to end, over all the counted laps */
    double sm_mhz;
};

/* Waits for the series to end. */
bool track_finish(struct track *track, struct tally *tally, struct error *error);
