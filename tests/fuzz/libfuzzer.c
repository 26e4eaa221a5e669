/* The entry points of libFuzzer, which passes over arguments with two dashes: --target=NAME comes
 * first. The target changes folder, so other paths must be absolute. */
#include <string.h>

#include "damage.h"

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

static target *try_input;

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    const char *equals = *count > 1 ? strchr((*arguments)[1], '=') : NULL;
    try_input = target_start(equals ? equals + 1 : "");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    try_input((struct input){(const char *)bytes, size});
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    uint64_t state = seed;
    if (random_below(&state, 3) > 0)
        return LLVMFuzzerMutate(bytes, size, capacity);
    struct specimen specimen = {(char *)bytes, size, capacity};
    change_number(&specimen, &state);
    return specimen.size;
}
