#include "tune/ledger.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "measure/fields.h"
#include "measure/outcome.h"
#include "results/files.h"
#include "results/journal.h"

static const struct field spending_fields[] = {
    NAMED_FIELD("spent_seconds", FIELD_REAL, struct spending, seconds),
    NAMED_FIELD("spent_trials", FIELD_INTEGER, struct spending, trials),
    {0},
};

static const struct field trial_fields[] = {
    NAMED_FIELD("message", FIELD_TEXT, struct trial, result.message),
    FIELD(FIELD_REAL, struct trial, time_us),
    NAMED_FIELD("samples", FIELD_INTEGER, struct trial, sample_count),
    {0},
};

static bool read_trial(const json_t *json, struct trial *trial, struct error *error)
{
    *trial = (struct trial){.time_us = NAN};
    if (!fields_from_json(trial_fields, json, trial, error))
        return false;
    if (!text_at(json, "tuning"))
        return fail(error, BAD_INPUT, "a trial lacks its \"tuning\"");
    if (!status_from_json(json, &trial->result.status, error))
        return false;
    return trial->result.status != OK || trial->time_us > 0 ||
           fail(error, BAD_INPUT, "an ok trial lacks its \"time_us\"");
}

static bool file_line(json_t *line, void *context, struct error *error)
{
    struct ledger *ledger = context;
    const char *study = text_at(line, "study"), *account = text_at(line, "case");
    const json_t *trials = json_object_get(line, "trials");
    if (!study || !account || json_array_size(trials) < 1 || json_array_size(trials) > MAX_BATCH)
        return fail(error, BAD_INPUT, "expected \"case\", \"study\" and 1 to %d \"trials\"",
                    MAX_BATCH);
    if (!fields_from_json(spending_fields, line, &(struct spending){0}, error))
        return false;
    for (size_t i = 0; i < json_array_size(trials); ++i)
        if (!read_trial(json_array_get(trials, i), &(struct trial){0}, error))
            return false;

    if (!json_object_get(ledger->batches, study))
        json_object_set_new(ledger->batches, study, json_object());
    json_t *payers = json_object_get(ledger->batches, study);
    if (!json_object_get(payers, account))
        json_object_set_new(payers, account, json_array());
    json_array_append(json_object_get(payers, account), line);
    json_object_set(ledger->accounts, account, line);
    return true;
}

bool ledger_open(struct ledger *ledger, const char *folder, struct error *error)
{
    *ledger = (struct ledger){
        .batches = must_have(json_object()),
        .accounts = must_have(json_object()),
        .open = must_have(json_object()),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    ledger->path = join_path(&ledger->pool, folder, TRIALS_FILE);
    ledger->file = open(ledger->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (ledger->file < 0)
        return fail_with_errno("write", ledger->path, error);
    size_t whole_bytes;
    return journal_visit(ledger->path, file_line, ledger, &whole_bytes, error) &&
           (ftruncate(ledger->file, (off_t)whole_bytes) == 0 ||
            fail_with_errno("write", ledger->path, error));
}

void ledger_close(struct ledger *ledger)
{
    if (ledger->path && ledger->file >= 0)
        close(ledger->file);
    json_decref(ledger->batches);
    json_decref(ledger->accounts);
    json_decref(ledger->open);
    pool_free(&ledger->pool);
}

static json_t *trial_to_json(const struct study *study, const struct trial *trial)
{
    json_t *json = json_pack("{so ss}", "tuning", text_to_json(study->points[trial->point].text),
                             "status", status_name(trial->result.status));
    json_object_update_new(json, fields_to_json(trial_fields, trial));
    return must_have(json);
}

bool ledger_add(struct ledger *ledger, const char *account, struct spending spent,
                const struct batch *batch, struct error *error)
{
    json_t *trials = must_have(json_array());
    for (int i = 0; i < batch->count; ++i)
        json_array_append_new(trials, trial_to_json(batch->study, &batch->trials[i]));
    json_t *line = must_have(json_pack("{si so so sb so}",                         //
                                       FORMAT_VERSION_NAME, FORMAT_VERSION,        //
                                       "case", text_to_json(account),              //
                                       "study", text_to_json(batch->study->name),  //
                                       "challenge", batch->is_challenge,           //
                                       "trials", trials));
    json_object_update_new(line, fields_to_json(spending_fields, &spent));
    pthread_mutex_lock(&ledger->lock);
    const bool ok =
        file_line(line, ledger, error) &&
        (journal_append(ledger->file, line) || fail_with_errno("write", ledger->path, error));
    json_decref(line);
    pthread_mutex_unlock(&ledger->lock);
    return ok;
}

/* Names are filed as they were written, without the bytes that JSON cannot hold. */
static json_t *look_up(const json_t *object, const char *name)
{
    json_t *key = must_have(text_to_json(name));
    json_t *found = json_object_get(object, json_string_value(key));
    json_decref(key);
    return found;
}

static void set_open(struct ledger *ledger, const char *account, bool is_open)
{
    json_t *key = must_have(text_to_json(account));
    pthread_mutex_lock(&ledger->lock);
    json_object_set_new(ledger->open, json_string_value(key), json_boolean(is_open));
    pthread_mutex_unlock(&ledger->lock);
    json_decref(key);
}

void ledger_open_account(struct ledger *ledger, const char *account)
{
    set_open(ledger, account, true);
}

void ledger_close_account(struct ledger *ledger, const char *account)
{
    set_open(ledger, account, false);
}

struct spending ledger_spending(struct ledger *ledger, const char *account)
{
    struct spending spent = {0};
    struct error ignored;
    pthread_mutex_lock(&ledger->lock);
    fields_from_json(spending_fields, look_up(ledger->accounts, account), &spent, &ignored);
    pthread_mutex_unlock(&ledger->lock);
    return spent;
}

/* A tuning that the space no longer has is passed over. */
static void restore_batch(const json_t *line, struct study *study)
{
    struct batch batch = {.is_challenge = json_is_true(json_object_get(line, "challenge"))};
    const json_t *trials = json_object_get(line, "trials");
    for (size_t i = 0; i < json_array_size(trials); ++i) {
        struct trial *trial = &batch.trials[batch.count];
        struct error ignored;
        read_trial(json_array_get(trials, i), trial, &ignored);
        trial->point = study_find(study, text_at(json_array_get(trials, i), "tuning"));
        if (trial->point == NO_POINT)
            continue;
        study->proposed += !study->points[trial->point].is_tried;
        ++batch.count;
    }
    study_learn(study, &batch);
}

static const json_t *lines_of_closed(const struct ledger *ledger, json_t *payers)
{
    const char *account;
    json_t *lines;
    json_object_foreach(payers, account, lines)
    {
        if (!json_is_true(json_object_get(ledger->open, account)))
            return lines;
    }
    return NULL;
}

bool ledger_restore(struct ledger *ledger, const char *account, struct study *study)
{
    pthread_mutex_lock(&ledger->lock);
    json_t *payers = look_up(ledger->batches, study->name);
    const json_t *own = look_up(payers, account);
    const json_t *lines = own ? own : lines_of_closed(ledger, payers);
    for (size_t i = 0; i < json_array_size(lines); ++i)
        restore_batch(json_array_get(lines, i), study);
    pthread_mutex_unlock(&ledger->lock);
    return lines == own;
}
