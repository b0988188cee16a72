// Builds COLLECTIVE nodes.
#include "ir/collective.h"

ir_node *ir_collective(ir_builder *b, ir_collective_kind kind, ir_values args) {
  return ir_add(b, IR_COLLECTIVE, args, (ir_attr){.kind = (int)kind});
}

// The clamp tells range analysis what a rank can be.
ir_value *ir_own_rank(ir_builder *b, int ranks) {
  ir_value *rank = ir_add_result(b, ir_collective(b, IR_COLLECTIVE_RANK, IR_NONE), IR_I64, IR_NONE);
  return ir_binary(b, IR_MIN, ir_binary(b, IR_MAX, rank, ir_int(b, 0)), ir_int(b, ranks - 1));
}

ir_values ir_with_rows(job *j, const ir_value *array, ir_value *rows) {
  return ir_join(j, IR_VALUES(rows), ir_rest(ir_sizes(array), 1));
}

ir_values ir_collect(ir_builder *b, ir_collective_kind kind, ir_values arrays) {
  ir_node *node = ir_collective(b, kind, arrays);
  ir_value *rows = ir_add_result(b, node, IR_I64, IR_NONE);
  for (int i = 0; kind == IR_COLLECTIVE_COLLECT && i < arrays.count; i++)
    ir_add_result(b, node, arrays.items[i]->type, ir_with_rows(b->job, arrays.items[i], rows));
  return ir_rest(node->results, 0);
}

ir_value *ir_receive(ir_builder *b, ir_collective_kind kind, ir_value *from, ir_value *value) {
  ir_node *node = ir_collective(b, kind, IR_VALUES(from, value));
  ir_values sizes = {0};
  for (int axis = 0; axis < value->rank; axis++) PUSH(b->job, sizes, ir_add_result(b, node, IR_I64, IR_NONE));
  return ir_add_result(b, node, value->type, sizes);
}

ir_values ir_gather(ir_builder *b, ir_value *ranks, ir_values scalars) {
  ir_node *node = ir_collective(b, IR_COLLECTIVE_GATHER, scalars);
  for (int i = 0; i < scalars.count; i++) ir_add_result(b, node, scalars.items[i]->type, IR_VALUES(ranks));
  return ir_rest(node->results, 0);
}
