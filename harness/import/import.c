#include "import/import.h"

#include <stdarg.h>
#include <stdio.h>

#define FORMAT_INTO(text, format)                                                                  \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(text, sizeof(text), format, arguments);                                          \
        va_end(arguments);                                                                         \
    } while (0)

const struct node *entry_at(const struct node *map, const char *path)
{
    do {
        char key[NAME_CAPACITY];
        const size_t length = strcspn(path, ".");
        snprintf(key, sizeof key, "%.*s", (int)length, path);
        map = node_find(map, key);
        path += length;
    } while (*path++);
    return map && map->kind != NODE_EMPTY ? map : NULL;
}

bool is_on(const struct node *entry)
{
    bool flag;
    double number;
    if (!entry || !entry->text)
        return entry && entry->first;
    if (parse_flag(entry->text, &flag))
        return flag;
    return parse_real(entry->text, &number) ? number != 0 : !same_word(entry->text, "none");
}

static void read_as(struct import *import, const struct node *entry, struct key key, void *value)
{
    if (!import->ok || !entry)
        return;
    key.name = entry->key;
    if (!entry->text)
        refuse(import, entry, "%s takes a single value", entry->key);
    else
        import->ok =
            key_set(&key, value, entry->text, import->error) || locate(import->error, entry->place);
}

bool flag_of(struct import *import, const struct node *entry, bool preset)
{
    read_as(import, entry, (struct key){.type = KEY_TYPE_FLAG, .size = sizeof preset}, &preset);
    return preset;
}

int64_t count_of(struct import *import, const struct node *entry, int64_t least, int64_t preset)
{
    const struct key key = {
        .type = KEY_TYPE_INTEGER, .size = sizeof preset, .least = (double)least, .most = INT32_MAX};
    read_as(import, entry, key, &preset);
    return preset;
}

int word_of(struct import *import, const struct node *entry, const char *const *words, int preset)
{
    const struct key key = {.type = KEY_TYPE_WORD, .size = sizeof preset, .words = words};
    read_as(import, entry, key, &preset);
    return preset;
}

void start_map(struct import *import)
{
    import->builder =
        (struct builder){.arena = &import->config->arena, .place = import->root->place};
    import->ok = import->ok && build_open(&import->builder, NODE_MAP, import->error);
}

const struct node *finish_map(struct import *import)
{
    const struct node *map = import->ok ? build_close(&import->builder, import->error) : NULL;
    import->ok = map != NULL;
    return map;
}

void put(struct import *import, const struct node *source, const char *key, const char *format, ...)
{
    char text[NAME_CAPACITY];
    FORMAT_INTO(text, format);
    import->builder.place = (source ? source : import->root)->place;
    import->ok = import->ok && build_entry(&import->builder, key, text, import->error);
}

void put_flag(struct import *import, const char *key, bool value)
{
    put(import, NULL, key, "%s", value ? "true" : "false");
}

void refuse(struct import *import, const struct node *entry, const char *format, ...)
{
    char text[NAME_CAPACITY];
    FORMAT_INTO(text, format);
    import->ok = import->ok && fail_at(import->error, entry->place, "%s", text);
}

void caution(struct import *import, const struct node *entry, const char *format, ...)
{
    char text[NAME_CAPACITY];
    FORMAT_INTO(text, format);
    warnings_add(&import->config->warnings, "warning: %.400s:%d: %s", entry->place.source,
                 entry->key ? entry->key_line : entry->place.line, text);
}
