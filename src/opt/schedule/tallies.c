// The schedule of a SCATTER that adds many values into few places, or takes their least or greatest. Each group of
// threads combines its share in a tally of its own, and the tallies are then combined in a fixed order.
#include "opt/schedule/task.h"

static ir_op operator_of(const task *t, int member) { return plain_operator(t->node->regions[1], member); }
static bool is_live(const task *t, int member) { return t->r->live_value[ir_result(t->node, member)->id]; }

static bool suits_tallies(const task *t) {
  const opt_target *target = t->s->target;
  const ir_region *op = t->node->regions[1];
  if (!op || (target->gpu && !target->subgroups) || (target->exact && has_float(t->neutrals)) ||
      ir_node_contains(t->node, is_pinned))
    return false;
  for (int i = 0; i < op->yields.count; i++) {
    ir_op plain = operator_of(t, i);
    if (op->yields.items[i]->type == IR_BOOL || (plain != IR_ADD && plain != IR_MIN && plain != IR_MAX)) return false;
  }
  return true;
}

// Of floats, only the negative zero leaves every other as it is.
static ir_values identities(const task *t) {
  ir_builder *b = t->r->b;
  ir_values found = {0};
  for (int i = 0; i < t->node->results.count; i++) {
    ir_type type = ir_result(t->node, i)->type;
    ir_op op = operator_of(t, i);
    ir_word zero = ir_is_float(type) ? ir_word_of_float(type, -0.0) : (ir_word){0};
    ir_word word = op == IR_ADD ? zero : op == IR_MIN ? ir_word_highest(type) : ir_word_lowest(type);
    if (is_live(t, i)) PUSH(b->job, found, ir_const(b, type, word));
  }
  return found;
}

// (references, place, members)
ir_values call_atomic_operator(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  int count = t->neutrals.count;
  for (int member = 0, live = 0; member < t->node->results.count; member++) {
    if (!is_live(t, member)) continue;
    ir_op op = operator_of(t, member);
    ir_attr attr = {.kind = op == IR_ADD ? IR_ATOMIC_ADD : op == IR_MIN ? IR_ATOMIC_MIN : IR_ATOMIC_MAX};
    ir_values operands = IR_VALUES(args.items[live], args.items[count], args.items[count + 1 + live]);
    ir_add_result(b, ir_add(b, IR_ATOMIC, operands, attr), args.items[live++]->type, IR_NONE);
  }
  return IR_NONE;
}

static const char *tally_file(const task *t) { return t->s->target->gpu ? "tallies_gpu" : "tallies_cpu"; }

static ir_values scatter_by_tallies(task *t) {
  ir_builder *b = t->r->b;
  return CALL(tally_file(t), "scatter_by_tallies", VALUE(ir_product(b, t->space)), ELEMENTS(t->neutrals),
              ELEMENTS(identities(t)), VALUE(ir_bool(b, has_float(t->neutrals))),
              VALUE(ir_int(b, region_cost(t->node->regions[0]))), FUNCTION(call_body), FUNCTION(call_operator),
              FUNCTION(call_atomic_operator));
}

ir_values schedule_tallies(task *t, ir_values (*otherwise)(task *)) {
  if (!suits_tallies(t)) return otherwise(t);
  ir_builder *b = t->r->b;
  ir_values pays = CALL(tally_file(t), "tallies_pay", VALUE(ir_product(b, t->space)), ELEMENTS(t->neutrals),
                        VALUE(ir_bool(b, has_float(t->neutrals))));
  return schedule_either(t, pays.items[0], scatter_by_tallies, otherwise);
}
