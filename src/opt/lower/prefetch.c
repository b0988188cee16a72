// A user's loop that walks down a column waits for memory in every turn, since each thread has one load under way. So
// on NVIDIA's cards it asks for the line that it will need some turns later. An address outside the array does no harm.
#include "analysis/affine.h"
#include "analysis/traits.h"
#include "opt/passes.h"

enum { TURNS_AHEAD = 8, LEAST_STRIDE = 32, MOST_STREAMS = 8, DEEPEST = 8 };

typedef struct streams {
  const ir_node *loop;
  const ir_node *loads[MOST_STREAMS]; // of that loop, for which it has asked
  int count;
} streams;

static bool is_long_user_loop(const ir_node *loop) {
  if (!loop || loop->op != IR_FOR || loop->attr.flags & (IR_LIBRARY | IR_UNROLL) ||
      ir_contains(loop->regions[0], is_loop))
    return false;
  int64_t turns = ir_trip_count(ir_bounds(loop));
  return turns < 0 || turns > TURNS_AHEAD;
}

// How much the value grows with the index; NULL unless that is the same in each turn.
static ir_value *slope_of(ir_rewriter *r, const ir_value *value, const ir_value *index, int depth) {
  ir_builder *b = r->b;
  if (value == index || !depends_on(value, index)) return ir_int(b, value == index);
  const ir_node *node = value->node;
  if (!node || !depth || (node->op != IR_ADD && node->op != IR_SUB && node->op != IR_MUL)) return NULL;
  ir_value *left = slope_of(r, ir_arg(node, 0), index, depth - 1),
           *right = slope_of(r, ir_arg(node, 1), index, depth - 1);
  if (!left || !right) return NULL;
  if (node->op != IR_MUL) return ir_binary(b, node->op, left, right);
  if (ir_equals(right, 0)) return ir_binary(b, IR_MUL, left, ir_get(r, ir_arg(node, 1)));
  return ir_equals(left, 0) ? ir_binary(b, IR_MUL, ir_get(r, ir_arg(node, 0)), right) : NULL;
}

// Whether another load of the loop follows the same line, a few turns or cells away.
static bool is_covered(const streams *s, const ir_node *load) {
  affine place = affine_of(ir_arg(load, 1)), slope, rest;
  if (!affine_split(place, s->loop->regions[0]->params.items[0], &slope, &rest)) return false;
  for (int i = 0; i < s->count; i++) {
    affine gap = affine_add(place, affine_of(ir_arg(s->loads[i], 1)), -1);
    for (int turns = -2; turns <= 2 && ir_arg(load, 0) == ir_arg(s->loads[i], 0); turns++)
      if (!affine_add(gap, slope, turns).count) return true;
  }
  return false;
}

static bool ask_ahead(ir_rewriter *r, const ir_node *load) {
  streams *s = r->data;
  const ir_node *loop = load->parent->owner;
  while (loop && loop->op == IR_IF) loop = loop->parent->owner;
  if (load->op != IR_LOAD || ir_arg(load, 0)->node || !is_long_user_loop(loop)) return false;
  if (s->loop != loop) *s = (streams){.loop = loop};
  if (s->count == MOST_STREAMS || ir_arg(loop, 0)->type != IR_I64 || is_covered(s, load)) return false;
  ir_value *slope = slope_of(r, ir_arg(load, 1), loop->regions[0]->params.items[0], DEEPEST);
  if (!slope || (ir_is_const(slope) && ir_const_word(slope).i > -LEAST_STRIDE && ir_const_word(slope).i < LEAST_STRIDE))
    return false;
  s->loads[s->count++] = load;
  ir_builder *b = r->b;
  ir_value *reach = ir_binary(b, IR_MUL, ir_get(r, ir_arg(loop, 2)), ir_int(b, TURNS_AHEAD));
  ir_value *place = ir_binary(b, IR_ADD, ir_get(r, ir_arg(load, 1)), ir_binary(b, IR_MUL, slope, reach));
  const char *code = job_format(b->job, "{ .reg .b64 a; mad.lo.s64 a, %%1, %d, %%0; prefetch.global.L2 [a]; }",
                                ir_type_size(ir_arg(load, 0)->type));
  ir_add(b, IR_INSTRUCTION, IR_VALUES(ir_get(r, ir_arg(load, 0)), place),
         (ir_attr){.kind = IR_PTX_VALUE, .text = code});
  return false;
}

ir_function *prefetch_columns(job *j, const ir_function *kernel) {
  return ir_transform(j, kernel, ask_ahead, &(streams){0});
}
