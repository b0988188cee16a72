// Builds the nodes that make arrays, and those of kernels.
#include "ir/fold.h"

// A literal of more constants than this is a table: it is made once, outside every loop and kernel.
enum { SMALL_LITERAL = 16 };

ir_value *ir_empty(ir_builder *b, ir_type type, ir_values sizes) {
  return ir_add_result(b, ir_add(b, IR_EMPTY, sizes, (ir_attr){0}), type, sizes);
}

ir_value *ir_literal(ir_builder *b, ir_type type, ir_values elements) {
  ir_value *size = ir_int(b, elements.count);
  bool is_table = elements.count > SMALL_LITERAL;
  for (int i = 0; i < elements.count; i++) is_table = is_table && ir_is_const(elements.items[i]);
  ir_region *here = b->region;
  if (is_table) b->region = b->function->body;
  ir_value *array = ir_add_result(b, ir_add(b, IR_LITERAL, elements, (ir_attr){0}), type, IR_VALUES(size));
  b->region = here;
  return array;
}

static ir_node *add_access(ir_builder *b, ir_op op, ir_value *array, ir_values indices, ir_value *element,
                           unsigned flags) {
  ir_values args = ir_join(b->job, IR_VALUES(array), indices);
  if (element) PUSH(b->job, args, element);
  return ir_add(b, op, args, (ir_attr){.flags = flags});
}

ir_value *ir_index_if(ir_builder *b, ir_value *condition, ir_value *array, ir_values indices) {
  if (ir_equals(condition, 1)) return ir_index(b, array, indices);
  ir_open_branch(b);
  ir_region *inside = ir_close(b, IR_VALUES(ir_index(b, array, indices)));
  ir_open_branch(b);
  return ir_if(b, condition, inside, ir_close(b, IR_VALUES(ir_number(b, array->type, 0)))).items[0];
}

ir_value *ir_index_if_inside(ir_builder *b, ir_value *array, ir_values indices) {
  ir_value *inside = ir_bool(b, true);
  for (int axis = 0; axis < array->rank; axis++) {
    ir_value *index = indices.items[axis], *above = ir_binary(b, IR_LE, ir_int(b, 0), index);
    inside = ir_binary(b, IR_AND, inside, ir_binary(b, IR_AND, above, ir_binary(b, IR_LT, index, array->sizes[axis])));
  }
  return ir_index_if(b, inside, array, indices);
}

ir_value *ir_update(ir_builder *b, ir_value *array, ir_values indices, ir_value *element) {
  return ir_add_result(b, add_access(b, IR_UPDATE, array, indices, element, 0), array->type, ir_sizes(array));
}

ir_value *ir_reference(ir_builder *b, ir_op op, ir_type type, ir_values sizes) {
  ir_value *reference = ir_add_result(b, ir_add(b, op, sizes, (ir_attr){0}), type, sizes);
  reference->flags = IR_REFERENCE;
  return reference;
}

ir_value *ir_load(ir_builder *b, ir_value *reference, ir_values indices, unsigned flags) {
  return ir_add_result(b, add_access(b, IR_LOAD, reference, indices, NULL, flags), reference->type, IR_NONE);
}

void ir_store(ir_builder *b, ir_value *reference, ir_values indices, ir_value *element, unsigned flags) {
  add_access(b, IR_STORE, reference, indices, element, flags);
}

ir_region *ir_open_indexed(ir_builder *b, int rank) {
  ir_region *region = ir_open_body(b);
  for (int i = 0; i < rank; i++) ir_param(b, region, IR_I64, IR_NONE);
  return region;
}

ir_region *ir_open_operator(ir_builder *b, ir_values samples) {
  ir_region *region = ir_open_body(b);
  for (int i = 0; i < 2 * samples.count; i++) ir_param(b, region, samples.items[i % samples.count]->type, IR_NONE);
  return region;
}

static void add_results_like(ir_builder *b, ir_node *node, ir_values samples, ir_values outer_sizes) {
  for (int i = 0; i < samples.count; i++)
    ir_add_result(b, node, samples.items[i]->type, ir_join(b->job, outer_sizes, ir_sizes(samples.items[i])));
}

ir_values ir_parallel(ir_builder *b, ir_op op, ir_values space, ir_values operands, ir_region *body, ir_region *combine,
                      unsigned flags) {
  ir_node *node = ir_add(b, op, ir_join(b->job, space, operands), (ir_attr){.rank = space.count, .flags = flags});
  ir_adopt(node, 0, body);
  ir_adopt(node, 1, combine);
  switch (op) {
  case IR_PUT: add_results_like(b, node, ir_slice(operands, 0, 1), IR_NONE); break;
  case IR_SCATTER: add_results_like(b, node, operands, IR_NONE); break;
  case IR_REDUCE:
    add_results_like(b, node, operands, IR_NONE);
    add_results_like(b, node, ir_rest(body->yields, operands.count), space);
    break;
  case IR_FILTER: {
    ir_value *count = ir_add_result(b, node, IR_I64, IR_NONE);
    add_results_like(b, node, ir_rest(body->yields, 1), IR_VALUES(count));
    break;
  }
  case IR_HISTOGRAM: ir_add_result(b, node, IR_I64, operands); break;
  case IR_ARGSORT: ir_add_result(b, node, IR_I64, space); break;
  default: add_results_like(b, node, body->yields, space); break;
  }
  return ir_rest(node->results, 0);
}

ir_value *ir_put_block(ir_builder *b, ir_value *array, ir_values starts, ir_value *block) {
  if (!block->rank) return ir_update(b, array, starts, block);
  ir_values space = {0}, operands = ir_join(b->job, IR_VALUES(array), starts);
  while (space.count < array->rank - block->rank) PUSH(b->job, space, ir_int(b, 1));
  while (operands.count <= array->rank) PUSH(b->job, operands, ir_int(b, 0));
  ir_region *body = ir_open_indexed(b, array->rank);
  ir_close(b, IR_VALUES(ir_index(b, block, ir_rest(body->params, space.count))));
  return ir_parallel(b, IR_PUT, ir_join(b->job, space, ir_sizes(block)), operands, body, NULL, 0).items[0];
}

ir_value *ir_identity(ir_builder *b, ir_op op, ir_type type) {
  switch (op) {
  case IR_MUL: return ir_number(b, type, 1);
  case IR_MIN: return ir_const(b, type, ir_word_highest(type));
  case IR_MAX: return ir_const(b, type, ir_word_lowest(type));
  case IR_AND: return ir_number(b, type, -1);
  default: return ir_is_float(type) ? ir_const(b, type, ir_word_of_float(type, -0.0)) : ir_number(b, type, 0);
  }
}

ir_region *ir_open_kernel(ir_builder *b, ir_values arrays) {
  ir_region *region = ir_open_indexed(b, IR_ID_COUNT);
  for (int i = 0; i < arrays.count; i++)
    ir_param(b, region, arrays.items[i]->type, ir_sizes(arrays.items[i]))->flags = IR_REFERENCE;
  return region;
}

ir_values ir_launch(ir_builder *b, ir_values shape, ir_values arrays, ir_region *body, ir_attr attr) {
  ir_node *node = ir_add(b, IR_LAUNCH, ir_join(b->job, shape, arrays), attr);
  ir_adopt(node, 0, body);
  add_results_like(b, node, arrays, IR_NONE);
  return ir_rest(node->results, 0);
}
