#include "hints/schema.h"

#include "config/config.h"
#include "hints/schema_parts.h"

/* What a config that is one sweep holds beside that sweep's keys. */
#define TOP_KEYS "name|version|measure|defaults|kernels"

/* A config's own kernels bring variants and tunings whose names a schema cannot know. So all that
 * holds a sweep's keys is defined twice, and the stricter one serves configs without kernels. */
struct edition {
    struct schema *schema;
    bool has_kernels;
};

static const char *name_in(struct edition edition, const char *name, const char *ending)
{
    return pool_format(&edition.schema->pool, "%s%s%s", edition.has_kernels ? "with_kernels." : "",
                       name, ending);
}

static void allow_op(struct edition edition, const struct op *op, json_t *keys, json_t *tunings)
{
    struct schema *schema = edition.schema;
    for (const struct term *term = op_terms(&schema->pool, op, NULL); term; term = term->next) {
        const char *name = term->key.name;
        if (term->target != TARGET_TUNING) {
            allow_term(schema, keys, name, term);
            continue;
        }
        allow_term(schema, tunings, name, term);
        if (edition.has_kernels)
            allow_value(json_object_get(tunings, name), refer("user_tuning"));
    }
    if (edition.has_kernels)
        allow_value(json_object_get(keys, "variant"), json_pack("{ss}", "type", "string"));
}

/* A tuning is written under `tuning`, as `tuning.key`, or bare unless the op has such a key. */
static void add_tunings(struct edition edition, json_t *keys, json_t *tunings, json_t *others)
{
    const char *name;
    json_t *axis;
    json_object_foreach(tunings, name, axis)
    {
        if (!json_object_get(keys, name))
            json_object_set(keys, name, axis);
        json_object_set(keys, pool_format(&edition.schema->pool, "tuning.%s", name), axis);
    }
    json_object_set_new(keys, "tuning",
                        described("the variants' knobs, which change only speed",
                                  json_pack("{s[ss] so sO}", "type", "object", "null", "properties",
                                            tunings, "additionalProperties", others)));
}

static json_t *without(const char *keys, json_t *subject)
{
    return json_pack("{ss s[o] s{s++b}}", "type", "object", "allOf", subject, "patternProperties",
                     "^(", keys, ")$", false);
}

/* A case has the keys of its sweep's op, unless it names another. */
static json_t *cases_schema(struct edition edition, const char *scope)
{
    json_t *one =
        json_pack("{so so so}", "if", having("op", json_true()), "then",
                  refer(name_in(edition, "sweep", "")), "else", refer(name_in(edition, scope, "")));
    return described("mappings of keys that go together",
                     define_list(edition.schema, name_in(edition, scope, ".cases"),
                                 without("cases|" TOP_KEYS, one)));
}

/* The keys that a sweep may have if it is of one of `users`, which ends with NULL. */
static json_t *define_keys(struct edition edition, const char *scope, const struct op *const *users)
{
    struct schema *schema = edition.schema;
    json_t *keys = json_object(), *tunings = json_object();
    allow_term(schema, keys, "op", op_term(&schema->pool));
    for (const struct op *const *op = users; *op; ++op)
        allow_op(edition, *op, keys, tunings);

    json_t *others = edition.has_kernels ? refer("user_tunings") : json_false();
    add_tunings(edition, make_axes(schema, keys), make_axes(schema, tunings), others);
    json_object_set_new(keys, "cases", cases_schema(edition, scope));
    return define(schema, name_in(edition, scope, ""),
                  json_pack("{so s{sb} so}", "properties", keys, "patternProperties",
                            "^(" IGNORED_KEYS "|" TOP_KEYS ")$", true, "additionalProperties",
                            others));
}

/* A sweep that names several ops, or leaves that to others, may have the keys of any. */
static json_t *define_sweep(struct edition edition)
{
    json_t *rules = json_array(), *names = json_array();
    for (const struct op *const *op = ops; *op; ++op) {
        const char *scope = pool_format(&edition.schema->pool, "op.%s", (*op)->name);
        json_t *keys = define_keys(edition, scope, (const struct op *const[]){*op, NULL});
        json_array_append_new(
            rules, json_pack("{so so}", "if", having("op", json_pack("{ss}", "const", (*op)->name)),
                             "then", keys));
        json_array_append_new(names, json_string((*op)->name));
    }
    json_array_append_new(rules,
                          json_pack("{so so}", "if", having("op", json_pack("{so}", "enum", names)),
                                    "else", define_keys(edition, "any_op", ops)));
    return define(edition.schema, name_in(edition, "sweep", ""), json_pack("{so}", "allOf", rules));
}

static json_t *measure_schema(struct schema *schema)
{
    json_t *keys = json_object();
    for (const struct term *term = measure_terms(&schema->pool); term; term = term->next)
        allow_term(schema, keys, term->key.name, term);
    return define(schema, "measure",
                  json_pack("{ss s[ss] so sb}", "description", "how to measure", "type", "object",
                            "null", "properties", keys, "additionalProperties", false));
}

static json_t *top_keys(struct edition edition)
{
    json_t *defaults = without("cases|" TOP_KEYS, refer(name_in(edition, "any_op", "")));
    json_object_set_new(defaults, "type", json_pack("[ss]", "object", "null"));
    json_t *name = json_pack("{s[sss]}", "type", "string", "number", "null");
    json_t *version =
        json_pack("{s[io]}", "enum", CONFIG_VERSION, json_sprintf("%d", CONFIG_VERSION));
    return json_pack("{so so so so so}", "name", described("the run's name", name), "version",
                     described("of the config format", version), "measure",
                     measure_schema(edition.schema), "defaults",
                     described("keys for each sweep whose op has them", defaults), "kernels",
                     kernels_schema(edition.schema));
}

/* A list of sweeps, one sweep among the top keys, or the top keys with `sweeps`. */
static json_t *edition_schema(struct edition edition)
{
    struct schema *schema = edition.schema;
    json_t *sweep = define_sweep(edition), *top = top_keys(edition);
    json_t *sweeps =
        define_list(schema, name_in(edition, "sweeps", ""), without(TOP_KEYS, json_incref(sweep)));
    json_t *several = json_copy(top);
    json_object_set_new(several, "sweeps", described("a list of sweeps", json_incref(sweeps)));
    allow_term(schema, several, "op", op_term(&schema->pool)); /* for an editor to offer */

    json_t *is_lone =
        json_pack("{s[oo]}", "anyOf", having("op", json_true()), having("cases", json_true()));
    json_t *mapping = json_pack("{so s{s[o] so} so}", "if", is_lone, "then", "allOf", sweep,
                                "properties", top, "else", closed_mapping(several));
    return json_pack("{s{ss} so so}", "if", "type", "array", "then", sweeps, "else", mapping);
}

json_t *config_schema(void)
{
    struct schema schema = schema_start();
    json_decref(define_list(&schema, "user_tunings",
                            json_pack("{s[oo]}", "anyOf", refer("user_tuning"), refer("range"))));
    json_t *plain = edition_schema((struct edition){&schema, .has_kernels = false});
    json_t *with_kernels = edition_schema((struct edition){&schema, .has_kernels = true});
    json_t *root =
        json_pack("{ss ss so so so so}", "$schema", "http://json-schema.org/draft-07/schema#",
                  "title", "steptune config", "if", having("kernels", json_true()), "then",
                  with_kernels, "else", plain, "definitions", schema.definitions);
    json_decref(schema.axes);
    pool_free(&schema.pool);
    return must_have(root);
}
