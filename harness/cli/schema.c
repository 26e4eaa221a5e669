#include "hints/schema.h"

#include "cli/command.h"

static bool print_schema(const struct arguments *arguments, struct error *error)
{
    (void)arguments, (void)error;
    json_t *schema = config_schema();
    json_dumpf(schema, stdout, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
    putchar('\n');
    json_decref(schema);
    return true;
}

const struct command schema_command = {
    .name = "schema",
    .words = "",
    .summary = "print the JSON Schema of a config, for editors",
    .details =
        "Prints the JSON Schema of a config. With it an editor completes, explains and checks\n"
        "the keys. For yaml-language-server, start a config with this line:\n\n"
        "  # yaml-language-server: $schema=steptune.schema.json\n",
    .examples = {"> steptune.schema.json"},
    .run = print_schema,
};
