#include "reference/formula.h"

bool next_patch(const struct reference *reference, int operand, struct patch *patch)
{
    const struct workspace *workspace = reference->workspace;
    const struct tensor tensor = reference->part->operands[operand].tensor;
    const int rows = (int)tensor.rows, cols = (int)tensor.cols;
    patch->region = patch->region.rows > 0 ? next_region(workspace, rows, cols, patch->region)
                                           : first_region(workspace, rows, cols);
    patch->values = workspace_slab(workspace, SLOT_RESULT, patch->region);
    patch->floors = (struct slab){reference->floors, patch->values.across};
    return patch->region.rows > 0;
}
