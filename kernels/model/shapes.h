/* What a model says of the shapes of the ops. */
#pragma once

#include "model/model.h"

/* Whether the op's shape has a whole model as its key `model`. */
bool op_holds_model(const struct op *op);

/* Whether it does, or a model fills in some of its keys. */
bool op_takes_model(const struct op *op);

enum { MAX_MODEL_SHAPES = 6, MODEL_SHAPE_CAPACITY = 256 };

/* Each as "heads=32 kv_heads=8". There are several where a model uses the op in several sizes. */
struct model_shapes {
    char each[MAX_MODEL_SHAPES][MODEL_SHAPE_CAPACITY];
    int count;
};

/* For an op that takes a model and does not hold it. Fails with BAD_INPUT if the model lacks it. */
bool model_shapes(const struct model *model, const struct op *op, struct model_shapes *shapes,
                  struct error *error);
