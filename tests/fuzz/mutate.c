/* Drives a target with seeded damage to its seeds, where there is no libFuzzer.
 *
 *     mutate TARGET ROUNDS DICTIONARY SEED...
 *
 * Prints how many of the seeds the reader took, and how many of the damaged copies. */
#include <stdlib.h>
#include <string.h>

#include "core/system.h"
#include "damage.h"

enum { MOST_BYTES = 1 << 16, MOST_CHANGES = 3, LONGEST_CUT = 12, LONGEST_PIECE = 32 };

struct inputs {
    struct input *each;
    size_t count;
};

static void add_copy(struct inputs *inputs, const char *bytes, size_t size)
{
    char *copy = malloc(size + 1);
    inputs->each = grow_array(inputs->each, inputs->count, sizeof *inputs->each);
    expect(copy && inputs->each, "out of memory");
    inputs->each[inputs->count++] = (struct input){memcpy(copy, bytes, size), size};
}

static char *contents_of(const char *path, size_t *size)
{
    struct error error;
    char *bytes = read_file(path, MOST_BYTES, size, &error);
    expect(bytes, "%s", error.message);
    return bytes;
}

/* The dictionary is libFuzzer's: a word a line, in quotes, here with every byte as \xNN. */
static void add_words(struct inputs *words, const char *dictionary)
{
    for (const char *at = dictionary; *at == '"'; at += strlen("\"\n")) {
        char word[LONGEST_PIECE];
        size_t length = 0;
        for (++at; *at == '\\' && length < sizeof word; at += strlen("\\xNN"))
            word[length++] = (char)strtol(at + strlen("\\x"), NULL, 16);
        add_copy(words, word, length);
    }
}

static uint64_t state = 1;

static struct input random_piece(struct input text)
{
    const size_t start = random_below(&state, text.size + 1);
    return (struct input){text.bytes + start,
                          smaller(random_below(&state, LONGEST_PIECE), text.size - start)};
}

static void change(struct specimen *specimen, struct input seed, const struct inputs *words)
{
    const size_t at = random_below(&state, specimen->size + 1), kind = random_below(&state, 30);
    const size_t cut = random_below(&state, 2) ? 0 : random_below(&state, LONGEST_CUT);
    if (kind == 0)
        specimen->size = at;
    else if (kind < 12)
        change_number(specimen, &state);
    else if (kind < 24)
        splice(specimen, at, cut, words->each[random_below(&state, words->count)]);
    else
        splice(specimen, at, cut, random_piece(seed));
}

static bool try_damaged(target *try_input, struct input seed, const struct inputs *words)
{
    static char bytes[MOST_BYTES];
    struct specimen specimen = {memcpy(bytes, seed.bytes, seed.size), seed.size, sizeof bytes};
    for (size_t changes = 1 + random_below(&state, MOST_CHANGES); changes > 0; --changes)
        change(&specimen, seed, words);
    return try_input((struct input){specimen.bytes, specimen.size});
}

int main(int count, char **arguments)
{
    static struct inputs seeds, words;
    int64_t rounds;
    if (count < 5 || !parse_integer(arguments[2], &rounds)) {
        fputs("usage: mutate TARGET ROUNDS DICTIONARY SEED...\n", stderr);
        return 2;
    }
    for (int i = 3; i < count; ++i) {
        size_t size;
        char *bytes = contents_of(arguments[i], &size);
        if (i == 3)
            add_words(&words, bytes);
        else
            add_copy(&seeds, bytes, size);
        free(bytes);
    }
    expect(words.count > 0 && seeds.count > 0, "the dictionary is empty");

    target *try_input = target_start(arguments[1]);
    int whole = 0, damaged = 0;
    for (size_t i = 0; i < seeds.count; ++i)
        whole += try_input(seeds.each[i]);
    for (int64_t round = 0; round < rounds; ++round)
        damaged += try_damaged(try_input, seeds.each[round % seeds.count], &words);
    printf("%d %d\n", whole, damaged);
    return 0;
}
