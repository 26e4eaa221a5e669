#include "hints/schema_parts.h"

#include <stdlib.h>
#include <string.h>

json_t *refer(const char *name)
{
    return json_pack("{ss+}", "$ref", "#/definitions/", name);
}

json_t *define(struct schema *schema, const char *name, json_t *definition)
{
    json_object_set_new(schema->definitions, name, must_have(definition));
    return refer(name);
}

static json_t *list_of(const char *name)
{
    return json_pack("{ss si so}", "type", "array", "minItems", 1, "items", refer(name));
}

json_t *define_list(struct schema *schema, const char *name, json_t *item)
{
    return define(schema, name, json_pack("{s[oo]}", "anyOf", item, list_of(name)));
}

/* Draft 7 ignores whatever stands beside a reference. */
json_t *described(const char *description, json_t *subject)
{
    if (json_object_get(subject, "$ref"))
        subject = json_pack("{s[o]}", "allOf", subject);
    json_object_set_new(subject, "description", json_string(description));
    return subject;
}

json_t *closed_mapping(json_t *properties)
{
    return json_pack("{ss so s{sb} sb}", "type", "object", "properties", properties,
                     "patternProperties", "^(" IGNORED_KEYS ")$", true, "additionalProperties",
                     false);
}

json_t *having(const char *key, json_t *value)
{
    return json_pack("{ss s[s] s{so}}", "type", "object", "required", key, "properties", key,
                     value);
}

static json_t *text_like(const char *pattern, const char *complaint)
{
    return json_pack("{ss ss ss}", "type", "string", "pattern", pattern, "patternErrorMessage",
                     complaint);
}

static json_t *range_number(const char *description)
{
    return described(description,
                     json_pack("{s[{ss}o]}", "anyOf", "type", "number", refer("numeral")));
}

static json_t *range_schema(void)
{
    json_t *properties = json_pack("{so so so so}", "from", range_number("the first value"), "to",
                                   range_number("the last value, if the range reaches it"), "step",
                                   range_number("what is added each time"), "times",
                                   range_number("the factor from one value to the next"));
    return json_pack("{ss so sb s[ss] s[{s[s]}{s[s]}]}", "type", "object", "properties", properties,
                     "additionalProperties", false, "required", "from", "to", "oneOf", "required",
                     "step", "required", "times");
}

struct schema schema_start(void)
{
    struct schema schema = {.definitions = json_object(), .axes = json_object()};
    json_t *numeral =
        text_like("^[+-]?([0-9][0-9_]*\\.?|\\.[0-9])[0-9_]*([eE][+-]?[0-9]+)?[kKmMgG]?$",
                  "Expected a number, such as 4096, 4_096 or 4k.");
    json_t *flag_word = text_like("^(true|false|yes|no|on|off|0|1)$", "Expected true or false.");
    json_t *flag = json_pack("{s[{ss}o{ss si si}]}", "anyOf", "type", "boolean", flag_word, "type",
                             "integer", "minimum", 0, "maximum", 1);
    json_t *user_tuning = json_pack("{s[{ss}oo{ss}]}", "anyOf", "type", "integer", refer("numeral"),
                                    refer("flag"), "const", "auto");
    json_object_update_new(schema.definitions,
                           json_pack("{so so so so}", "numeral", numeral, "flag", flag, "range",
                                     range_schema(), "user_tuning", user_tuning));
    return schema;
}

static void add_once(json_t *list, json_t *value)
{
    bool is_there = false;
    for (size_t i = 0; i < json_array_size(list); ++i)
        is_there |= json_equal(json_array_get(list, i), value);
    if (!is_there)
        json_array_append(list, value);
    json_decref(value);
}

void allow_value(json_t *property, json_t *value)
{
    add_once(json_object_get(property, "anyOf"), value);
}

/* All of a property's words share one enum, so that an editor's complaint lists them all. */
static void allow_word(json_t *property, const char *word)
{
    if (strcmp(word, "true") == 0 || strcmp(word, "false") == 0) {
        allow_value(property, refer("flag"));
        return;
    }
    json_t *values = json_object_get(property, "anyOf");
    if (!json_object_get(json_array_get(values, 0), "enum"))
        json_array_insert_new(values, 0, json_pack("{s[]}", "enum"));
    int64_t number;
    add_once(json_object_get(json_array_get(values, 0), "enum"),
             parse_integer(word, &number) ? json_integer(number) : json_string(word));
}

static void allow_number(json_t *property, const struct key *key)
{
    if (key->type == KEY_TYPE_REAL)
        allow_value(property, json_pack("{ss sf sf}", "type", "number", "minimum", key->least,
                                        "maximum", key->most));
    else if (!key->choices)
        allow_value(property, json_pack("{ss sI sI}", "type", "integer", "minimum",
                                        (json_int_t)key->least, "maximum", (json_int_t)key->most));
    allow_value(property, refer("numeral"));
}

static void allow_data_file(json_t *property)
{
    allow_value(property, text_like("\\.safetensors$", "Expected a .safetensors file."));
    allow_value(property,
                json_pack("{ss s{s{ss} s{s[ss]}} s[ss] sb}", "type", "object", "properties", "file",
                          "type", "string", "name", "type", "string", "number", "required", "file",
                          "name", "additionalProperties", false));
}

static void add_help(json_t *property, const char *help)
{
    const char *earlier = json_string_value(json_object_get(property, "description"));
    if (!strstr(earlier, help))
        json_object_set_new(property, "description",
                            json_sprintf("%s%s%s", earlier, *earlier ? "\n\n" : "", help));
}

void allow_term(struct schema *schema, json_t *properties, const char *name,
                const struct term *term)
{
    if (!json_object_get(properties, name))
        json_object_set_new(properties, name, json_pack("{ss s[]}", "description", "", "anyOf"));
    json_t *property = json_object_get(properties, name);
    const struct key *key = &term->key;
    add_help(property, key->help);
    for (const char *const *word = term_values(&schema->pool, term); *word; ++word)
        allow_word(property, *word);
    if (key->type == KEY_TYPE_INTEGER || key->type == KEY_TYPE_REAL)
        allow_number(property, key);
    if (key->type == KEY_TYPE_TEXT) {
        allow_value(property, json_pack("{s[ss]}", "type", "string", "number"));
        allow_value(property, refer("numeral"));
    }
    if (term->target == TARGET_DATA)
        allow_data_file(property);
}

static bool takes_numbers(const json_t *property)
{
    const json_t *values = json_object_get(property, "anyOf");
    json_t *numeral = refer("numeral"), *user_tuning = refer("user_tuning");
    bool found = false;
    for (size_t i = 0; i < json_array_size(values); ++i)
        found |= json_equal(json_array_get(values, i), numeral) ||
                 json_equal(json_array_get(values, i), user_tuning);
    json_decref(numeral);
    json_decref(user_tuning);
    return found;
}

/* Keys that are alike in several ops share a definition. The others get a number. */
static json_t *define_axis(struct schema *schema, const char *key, json_t *property)
{
    char *text = must_have(json_dumps(property, JSON_COMPACT));
    const char *name = json_string_value(json_object_get(schema->axes, text));
    if (!name) {
        name = pool_format(&schema->pool, "key.%s", key);
        for (int number = 2; json_object_get(schema->definitions, name); ++number)
            name = pool_format(&schema->pool, "key.%s.%d", key, number);
        if (takes_numbers(property))
            allow_value(property, refer("range"));
        allow_value(property, list_of(name));
        json_object_set(schema->definitions, name, property);
        json_object_set_new(schema->axes, text, json_string(name));
    }
    free(text);
    return refer(name);
}

json_t *make_axes(struct schema *schema, json_t *properties)
{
    const char *key;
    json_t *property;
    json_object_foreach(properties, key, property)
        json_object_set_new(properties, key, define_axis(schema, key, property));
    return properties;
}
