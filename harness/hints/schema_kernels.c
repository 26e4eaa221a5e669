#include "hints/schema_parts.h"
#include "user/definition.h"

static json_t *text(const char *description)
{
    return described(description, json_pack("{ss}", "type", "string"));
}

static json_t *expression(void)
{
    return json_pack("{s[sss]}", "type", "string", "number", "boolean");
}

/* A key that is left empty counts as absent. */
static json_t *up_to(int most, const char *description, json_t *item)
{
    return described(description, json_pack("{s[O{ss si so}{ss}]}", "anyOf", item, "type", "array",
                                            "maxItems", most, "items", item, "type", "null"));
}

static json_t *by_name(const char *description, json_t *value)
{
    return described(description, json_pack("{s[ss] so}", "type", "object", "null",
                                            "additionalProperties", value));
}

static json_t *requiring(json_t *keys, json_t *mapping)
{
    json_object_set_new(mapping, "required", keys);
    return mapping;
}

static void set(json_t *properties, const char *name, json_t *property)
{
    json_object_set_new(properties, name, must_have(property));
}

static json_t *launch_keys(void)
{
    json_t *keys = json_object();
    set(keys, "entry", text("the __global__ function, as C++ names it"));
    set(keys, "grid", up_to(DIMENSIONS, "blocks in x, y and z", expression()));
    set(keys, "block", up_to(DIMENSIONS, "threads in x, y and z", expression()));
    set(keys, "cluster", up_to(DIMENSIONS, "a cluster's blocks in x, y and z", expression()));
    set(keys, "arguments", up_to(MAX_ARGUMENTS, "one for each parameter", expression()));
    set(keys, "shared_bytes", up_to(1, "dynamic shared memory", expression()));
    set(keys, "zero", up_to(MAX_CLEARED, "operands, or workspace, to clear first", text("a name")));
    return keys;
}

static json_t *required_of_launch(void)
{
    return json_pack("[sss]", "entry", "grid", "block");
}

static json_t *tensor_map(void)
{
    json_t *keys = json_object();
    set(keys, "operand", text("the tensor that it describes"));
    set(keys, "box",
        described("rows and columns, in elements",
                  json_pack("{ss si si so}", "type", "array", "minItems", 2, "maxItems", 2, "items",
                            expression())));
    set(keys, "swizzle", described("with the pattern as wide as the box", refer("flag")));
    return requiring(json_pack("[ss]", "operand", "box"), closed_mapping(keys));
}

static json_t *op_names(void)
{
    json_t *names = json_array();
    for (const struct op *const *op = ops; *op; ++op)
        if ((*op)->operand_names)
            json_array_append_new(names, json_string((*op)->name));
    return json_pack("{so}", "enum", names);
}

static json_t *precisions(void)
{
    json_t *names = json_array();
    for (const char *const *name = precision_names; *name; ++name)
        json_array_append_new(names, json_string(*name));
    return json_pack("{so}", "enum", names);
}

static json_t *kernel_keys(void)
{
    json_t *keys = launch_keys();
    set(keys, "name",
        described("the variant's name",
                  json_pack("{ss ss}", "type", "string", "pattern", "^[A-Za-z0-9_.-]+$")));
    set(keys, "op", described("what it computes", op_names()));
    set(keys, "source", text("a CUDA file, from the config's folder"));
    set(keys, "precision", up_to(PRECISION_COUNT, "those that it computes in", precisions()));
    set(keys, "include", up_to(INT32_MAX, "folders to search for headers", text("a folder")));
    set(keys, "tuning",
        by_name("macros, each with a list of whole numbers or flags",
                up_to(MAX_TUNING_VALUES, "the likeliest first", refer("user_tuning"))));
    set(keys, "macros", by_name("macros with the value of an expression", expression()));
    set(keys, "require", up_to(MAX_REQUIREMENTS, "expressions that must hold", expression()));
    set(keys, "workspace", up_to(1, "bytes of scratch memory", expression()));
    set(keys, "tensor_maps", by_name("descriptors for TMA", tensor_map()));
    set(keys, "setup", up_to(MAX_LAUNCHES, "launches that are not timed", refer("launch")));
    set(keys, "forward", up_to(MAX_LAUNCHES, "launches of the forward pass", refer("launch")));
    set(keys, "backward", up_to(MAX_LAUNCHES, "launches of the backward pass", refer("launch")));
    set(keys, "files", by_name("the text of each file, as run.json has it", text("a file's text")));
    set(keys, "version", up_to(1, "of the kernel's format", expression()));
    return keys;
}

json_t *kernels_schema(struct schema *schema)
{
    json_decref(
        define(schema, "launch", requiring(required_of_launch(), closed_mapping(launch_keys()))));
    json_t *kernel =
        requiring(json_pack("[sss]", "name", "op", "source"), closed_mapping(kernel_keys()));
    set(kernel, "if", having("forward", json_true()));
    set(kernel, "else", requiring(required_of_launch(), json_object()));
    json_t *nothing = json_pack("{s[ss] si}", "type", "null", "array", "maxItems", 0);
    return described(
        "your own CUDA kernels, as further variants",
        json_pack("{s[oo]}", "anyOf", define_list(schema, "kernels", kernel), nothing));
}
