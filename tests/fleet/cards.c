/* Pretend cards for the tests' programs, which the linker puts in front of the CPU.
 *
 * $PRETEND_CARDS names cuda:0, cuda:1 and so on, with commas between. A card named "broken" never
 * opens, and "flaky" only once. With $PRETEND_GATE, a worker on the CPU or on cuda:0 does one job,
 * and then waits until that file exists; the other cards start only when it waits. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "measure/case.h"
#include "measure/survey.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
struct machine *__real_machine_open(int ordinal, struct error *error);
struct machine *__wrap_machine_open(int ordinal, struct error *error);
struct environment __real_survey(const struct machine *machine, const struct board *board);
struct environment __wrap_survey(const struct machine *machine, const struct board *board);
void __real_measure_case(struct bench *bench);
void __wrap_measure_case(struct bench *bench);

static int card_count;

/* False if it was there already. */
static bool make_file(const char *path)
{
    const int file = open(path, O_CREAT | O_EXCL | O_WRONLY, 0666);
    return file >= 0 && close(file) == 0;
}

static bool opens(const char *name)
{
    if (strcmp(name, "flaky") == 0)
        return make_file("flaky-was-opened");
    return *name && strcmp(name, "broken") != 0;
}

struct machine *__wrap_machine_open(int ordinal, struct error *error)
{
    const char *cards = getenv("PRETEND_CARDS");
    if (!cards || ordinal == CPU_ORDINAL)
        return __real_machine_open(ordinal, error);

    char list[256], *rest = list;
    snprintf(list, sizeof list, "%s", cards);
    const char *name = "";
    for (const char *word; (word = strtok_r(rest, ",", &rest));)
        if (card_count++ == ordinal)
            name = word;
    if (!opens(name)) {
        fail(error, BAD_ENVIRONMENT, "the pretend card does not open");
        return NULL;
    }
    struct machine *machine = __real_machine_open(CPU_ORDINAL, error);
    machine->ordinal = ordinal;
    snprintf(machine->device.name, sizeof machine->device.name, "%s",
             strcmp(name, "flaky") == 0 ? "sound" : name);
    return machine;
}

struct environment __wrap_survey(const struct machine *machine, const struct board *board)
{
    struct environment environment = __real_survey(machine, board);
    if (card_count == 0)
        return environment;
    environment.gpus = card_count;
    environment.power_limit_w = machine->ordinal < 3 ? 700 : 500;
    snprintf(environment.card, sizeof environment.card, "GPU-%08x", (unsigned)machine->ordinal);
    return environment;
}

static void await_file(const char *path)
{
    while (access(path, F_OK) != 0)
        usleep(20000);
}

void __wrap_measure_case(struct bench *bench)
{
    static int jobs;
    const char *gate = getenv("PRETEND_GATE");
    if (gate && bench->machine->ordinal > 0) {
        await_file("gate-was-reached");
    } else if (gate && jobs++ > 0) {
        make_file("gate-was-reached");
        await_file(gate);
    }
    __real_measure_case(bench);
}
/* NOLINTEND(bugprone-reserved-identifier) */
