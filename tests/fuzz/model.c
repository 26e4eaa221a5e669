/* A config.json is refused by name, or gives a model that its name repeats. */
#include <string.h>

#include "model/model.h"
#include "target.h"

bool try_model(struct input input)
{
    save_file("config.json", input.bytes, input.size);
    struct error error = {0};
    struct model model, again;
    if (!model_find("config.json", "", &model, &error))
        return expect_refusal(&error, "config.json");

    char name[MODEL_NAME_CAPACITY], step[NAME_CAPACITY] = "";
    expect(model_find(model_name(&model, name), "", &again, &error), "%s", error.message);
    expect(same_keys(model_keys, &model, &again), "the name %s means another model", name);
    expect(!strpbrk(name, " ,=\""), "the name %s is not one word", name);
    expect(model_parameters(&model) > 0, "%s has no parameters", name);

    struct problem problem;
    text_append(step, sizeof step, "step model=%s batch=1 seq=1", name);
    if (!problem_parse(step, &problem, NULL, &error))
        expect_refusal(&error, "");
    return true;
}
