#include "cuda/cache.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/system.h"

#define FORMAT "steptune cubin 2"

enum { MAX_ENTRY_BYTES = 1 << 30 };

/* An entry is this, the cubin, then the log. */
struct header {
    char format[sizeof FORMAT - 1];
    uint64_t cubin_bytes;
    uint64_t checksum; /* of the key and of all that follows the header */
};

bool compiler_cache_folder(char *folder, size_t capacity)
{
    static const struct {
        const char *variable, *below;
    } places[] = {
        {"STEPTUNE_CACHE", ""},
        {"XDG_CACHE_HOME", "/steptune"},
        {"HOME", "/.cache/steptune"},
    };
    for (size_t index = 0; index < COUNT_OF(places); ++index) {
        const char *value = getenv(places[index].variable);
        if (value && value[0])
            return snprintf(folder, capacity, "%s%s", value, places[index].below) < (int)capacity;
    }
    return false;
}

bool cache_is_writable(void)
{
    char folder[PATH_MAX];
    struct error ignored;
    return compiler_cache_folder(folder, sizeof folder) && make_folders(folder, &ignored) &&
           access(folder, W_OK) == 0;
}

static bool entry_path(uint64_t key, char path[PATH_MAX])
{
    if (!compiler_cache_folder(path, PATH_MAX - 32))
        return false;
    text_append(path, PATH_MAX, "/%016" PRIx64 ".kernel", key);
    return true;
}

static struct header header_of(uint64_t key, uint64_t cubin_bytes, const char *body, size_t bytes)
{
    struct header header = {
        .cubin_bytes = cubin_bytes,
        .checksum = hash_bytes(hash_bytes(key, &cubin_bytes, sizeof cubin_bytes), body, bytes),
    };
    memcpy(header.format, FORMAT, sizeof header.format);
    return header;
}

static bool unpack(uint64_t key, const char *entry, size_t bytes, struct binary *binary)
{
    struct header header;
    if (bytes < sizeof header)
        return false;
    memcpy(&header, entry, sizeof header);
    const char *body = entry + sizeof header;
    const struct header expected = header_of(key, header.cubin_bytes, body, bytes - sizeof header);
    if (memcmp(&header, &expected, sizeof header) != 0 || header.cubin_bytes == 0 ||
        header.cubin_bytes > bytes - sizeof header)
        return false;

    binary->bytes = header.cubin_bytes;
    binary->cubin = malloc(binary->bytes);
    binary->log = strdup(body + binary->bytes);
    if (!binary->cubin || !binary->log) {
        binary_free(binary);
        return false;
    }
    memcpy(binary->cubin, body, binary->bytes);
    return true;
}

bool cache_read(uint64_t key, struct binary *binary)
{
    char path[PATH_MAX];
    size_t bytes;
    struct error ignored;
    char *entry = entry_path(key, path) ? read_file(path, MAX_ENTRY_BYTES, &bytes, &ignored) : NULL;
    const bool found = entry && unpack(key, entry, bytes, binary);
    free(entry);
    return found;
}

void cache_write(uint64_t key, const struct binary *binary)
{
    char path[PATH_MAX];
    if (!cache_is_writable() || !entry_path(key, path))
        return;
    const size_t log_bytes = strlen(binary->log) + 1, body_bytes = binary->bytes + log_bytes;
    char *entry = malloc(sizeof(struct header) + body_bytes);
    if (!entry)
        return;
    char *body = entry + sizeof(struct header);
    memcpy(body, binary->cubin, binary->bytes);
    memcpy(body + binary->bytes, binary->log, log_bytes);
    const struct header header = header_of(key, binary->bytes, body, body_bytes);
    memcpy(entry, &header, sizeof header);

    struct error ignored;
    replace_file(path, entry, sizeof header + body_bytes, &ignored);
    free(entry);
}
