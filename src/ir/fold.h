// The builder's algebra. Private to src/ir.
#ifndef HONE_IR_FOLD_H
#define HONE_IR_FOLD_H

#include "ir/build.h"

// A simpler value for the scalar operation, or NULL.
ir_value *ir_fold(ir_builder *b, ir_op op, ir_type result, ir_values args);
// Gives a closed region to its node.
void ir_adopt(ir_node *node, int slot, ir_region *region);

#endif
