/* Ending in good order on Ctrl-C, SIGTERM or SIGHUP, whatever the main thread is waiting for. */
#pragma once

/* From now on such a signal calls `finish` on another thread, and then ends the program as it would
 * have. A second one ends it at once. Call this once. */
void interrupt_watch(void (*finish)(void *context), void *context);

/* `finish` never runs between these two, and only one thread at a time is between them. Once a
 * signal has come, the first does not return. */
void interrupt_hold(void);
void interrupt_release(void);

/* After `interrupt_hold`: `finish` is no longer needed, and a signal just ends the program. */
void interrupt_unwatch(void);
