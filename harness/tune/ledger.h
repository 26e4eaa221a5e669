/* trials.jsonl, from which `tune` resumes: a line for each batch, on disk before the next is run.
 * Once it is open, any thread may use it. */
#pragma once

#include <jansson.h>
#include <pthread.h>

#include "tune/study.h"

/* What a case and recipe has used of its budget. */
struct spending {
    double seconds;
    int64_t trials;
};

struct ledger {
    const char *path;
    int file;
    json_t *batches;  /* from a study's name, and then an account's, to its lines */
    json_t *accounts; /* from the name of a case and recipe to its last line */
    json_t *open;     /* from an account's name to whether its search is yet to end */
    pthread_mutex_t lock;
    struct pool pool;
};

/* Reads any earlier trials in the folder, which the caller has locked. Fails with BAD_INPUT and the
 * line that is damaged. Whether or not it succeeds, the ledger is to be closed. */
bool ledger_open(struct ledger *ledger, const char *folder, struct error *error);
void ledger_close(struct ledger *ledger);

/* `account` names the case and recipe that pays for the batch, and has now spent so much. */
bool ledger_add(struct ledger *ledger, const char *account, struct spending spent,
                const struct batch *batch, struct error *error);

/* No other account builds on the trials of an open one. */
void ledger_open_account(struct ledger *ledger, const char *account);
void ledger_close_account(struct ledger *ledger, const char *account);

struct spending ledger_spending(struct ledger *ledger, const char *account);

/* Teaches a new study its earlier batches: the account's own, or else those of a closed one. False
 * in the second case. */
bool ledger_restore(struct ledger *ledger, const char *account, struct study *study);
