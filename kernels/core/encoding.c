#include "core/encoding.h"

#include <endian.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { BYTE_ORDER_MARK = 0xfeff, REPLACEMENT = 0xfffd, LAST_CODE = 0x10ffff, DOS_END = 0x1a };

struct reader {
    const unsigned char *at, *end;
    int width; /* bytes in a code unit */
    bool big_endian;
};

static uint32_t peek_unit(const struct reader *reader)
{
    uint32_t unit = 0;
    if (reader->end - reader->at >= reader->width)
        for (int i = 0; i < reader->width; ++i)
            unit = unit << 8 | reader->at[reader->big_endian ? i : reader->width - 1 - i];
    return unit;
}

/* A file starts with a byte-order mark or with ASCII, which only the right reading shows. */
static struct reader detect_encoding(const char *bytes, size_t size)
{
    struct reader reader = {(const unsigned char *)bytes, (const unsigned char *)bytes + size, 4,
                            false};
    for (; reader.width > 1; reader.width /= 2) {
        for (int big_endian = 0; big_endian < 2; ++big_endian) {
            reader.big_endian = big_endian;
            const uint32_t first = peek_unit(&reader);
            if (first == BYTE_ORDER_MARK || (first >= '\t' && first <= '~'))
                return reader;
        }
    }
    return reader;
}

static bool is_surrogate(uint32_t code)
{
    return code >> 11 == 0xd800 >> 11;
}

static uint32_t next_utf8(struct reader *reader)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const uint32_t lead = *reader->at++;
    const int more = (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
    if (more == 0 || lead >= 0xf8 || reader->end - reader->at < more)
        return lead;
    uint32_t code = lead & 0x3fU >> more;
    for (int i = 0; i < more; ++i) {
        if (reader->at[i] >> 6 != 2)
            return lead;
        code = code << 6 | (reader->at[i] & 0x3fU);
    }
    if (code < least[more] || code > LAST_CODE || is_surrogate(code))
        return lead;
    reader->at += more;
    return code;
}

static uint32_t next_code(struct reader *reader)
{
    if (reader->width == 1)
        return next_utf8(reader);
    const uint32_t unit = peek_unit(reader);
    reader->at += reader->width;
    const uint32_t low = peek_unit(reader);
    if (unit >> 10 != 0xd800 >> 10 || low >> 10 != 0xdc00 >> 10)
        return unit;
    reader->at += reader->width;
    return 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
}

static bool is_odd_space(uint32_t code)
{
    return code == 0xa0 || (code >= 0x2000 && code <= 0x200a) || code == 0x202f || code == 0x3000;
}

/* Turns the odd spaces of pasted text into plain ones, except between double quotes, where they may
 * belong to a path; and what libyaml would refuse or take for a line's end into something harmless.
 */
static uint32_t tame(uint32_t code, bool quoted)
{
    if (code == '\f' || code == 0x2028 || code == 0x2029 || (is_odd_space(code) && !quoted))
        return ' ';
    if ((code >= 0x7f && code < 0xa0) || is_surrogate(code) || code == 0xfffe || code == 0xffff ||
        code > LAST_CODE)
        return REPLACEMENT;
    return code == '\r' ? '\n' : code;
}

static char *put_utf8(char *out, uint32_t code)
{
    static const uint32_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[more] | code >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

static bool is_plain(unsigned char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

size_t count_plain_bytes(const char *text, size_t size)
{
    /* Eight at a time. A carry or a borrow can flag a byte falsely, but only after a true one. */
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t count = 0;
    for (uint64_t bytes; size - count >= sizeof bytes; count += sizeof bytes) {
        memcpy(&bytes, text + count, sizeof bytes);
        bytes = le64toh(bytes);
        const uint64_t outside = bytes | (bytes + ones) | (bytes - ones * ' ');
        const uint64_t special = ((bytes ^ ones * '"') - ones) | ((bytes ^ ones * '\\') - ones);
        const uint64_t flags = (outside | special) & ones * 0x80;
        if (flags)
            return count + (size_t)__builtin_ctzll(flags) / 8;
    }
    while (count < size && is_plain(text[count]))
        ++count;
    return count;
}

static bool transcode(struct reader reader, const char *path, char *out, struct error *error)
{
    uint32_t previous = 0;
    int line = 1;
    bool quoted = false;
    while (reader.end - reader.at >= reader.width) {
        const size_t plain =
            reader.width == 1 ? count_plain_bytes((const char *)reader.at, reader.end - reader.at)
                              : 0;
        if (plain > 0) {
            out = (char *)memmove(out, reader.at, plain) + plain;
            reader.at += plain;
            previous = (unsigned char)out[-1];
            continue;
        }
        const uint32_t read = next_code(&reader), code = tame(read, quoted);
        const bool is_idle = read == BYTE_ORDER_MARK || read == 0x200b ||
                             (read == '\n' && previous == '\r') ||
                             (read == DOS_END && reader.at == reader.end);
        quoted = code != '\n' && quoted != (code == '"' && previous != '\\');
        previous = read;
        if (is_idle)
            continue;
        if (code < ' ' && code != '\t' && code != '\n')
            return fail(error, BAD_INPUT, "%s:%d: %s (0x%02x): this is not a text file", path, line,
                        code ? "a control character" : "a NUL byte", code);
        line += code == '\n';
        out = put_utf8(out, code);
    }
    *out = '\0';
    return reader.at == reader.end ||
           fail(error, BAD_INPUT, "%s:%d: the file ends in the middle of a UTF-%d character", path,
                line, 8 * reader.width);
}

char *decode_text(const char *path, const char *bytes, size_t size, struct error *error)
{
    char *text = malloc(3 * size + 1);
    if (!text) {
        fail(error, BAD_ENVIRONMENT, "out of memory while reading %s", path);
        return NULL;
    }
    if (transcode(detect_encoding(bytes, size), path, text, error))
        return text;
    free(text);
    return NULL;
}

/* Whether no character's code can be longer than the bytes that it is read from. */
static bool cannot_grow(struct reader reader)
{
    while (reader.width == 1 && reader.at < reader.end) {
        reader.at += count_plain_bytes((const char *)reader.at, reader.end - reader.at);
        const unsigned char *start = reader.at;
        char code[4];
        const char *end =
            start < reader.end ? put_utf8(code, tame(next_utf8(&reader), true)) : code;
        if (end - code > reader.at - start)
            return false;
    }
    return reader.width == 1;
}

char *decode_in_place(const char *path, char *bytes, size_t size, struct error *error)
{
    const struct reader reader = detect_encoding(bytes, size);
    char *text = NULL;
    if (!cannot_grow(reader))
        text = decode_text(path, bytes, size, error);
    else if (transcode(reader, path, bytes, error))
        return bytes;
    free(bytes);
    return text;
}
