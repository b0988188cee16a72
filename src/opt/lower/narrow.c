// 32-bit and unsigned arithmetic. The low half of a sum or product needs only the low halves of its operands, so an
// i64 whose value fits, or that indexes a short buffer, is computed from them; the unused wide form is then dead.
#include "opt/lower/narrow.h"

#include "ir/rewrite.h"

enum { DEEPEST = 8 };

enum finding {
  FITS = 1,         // the operands fit in an i32
  NOT_NEGATIVE = 2, // a division's operands
  ONE_WRAP = 4,     // a modulus whose left side is less than one divisor out of range
};

typedef struct narrower {
  const opt_target *target;
  bool short_indices;
  unsigned char *findings; // by node
} narrower;

static bool is_division(ir_op op) { return op == IR_DIV || op == IR_REM || op == IR_MOD || op == IR_CDIV; }

static bool wraps_once(ranges *known, const ir_node *node) {
  const ir_value *a = ir_arg(node, 0), *n = ir_arg(node, 1);
  interval left = range_of(known, a), right = range_of(known, n);
  // With n >= 1, a in -1..n + 1 is in -n..2n.
  bool low = left.low >= (node->op == IR_MOD ? -right.low : 0);
  return right.low >= 1 && !ir_is_const(n) && low && range_at_most(known, a, 1 - (int64_t)right.low, n);
}

static void examine(ranges *known, const ir_node *node, void *data) {
  narrower *n = data;
  int first = node->op == IR_SELECT, count = node->op == IR_FOR ? 3 : node->args.count;
  if (!(ir_is_scalar_op(node->op) || node->op == IR_FOR) || !ir_is_signed(ir_arg(node, first)->type)) return;
  unsigned found = ir_arg(node, first)->type == IR_I64 ? FITS | NOT_NEGATIVE : NOT_NEGATIVE;
  for (int i = first; i < count; i++) {
    interval range = range_of(known, ir_arg(node, i));
    if (!interval_within(range, (interval){-INT32_MAX, INT32_MAX})) found &= ~(unsigned)FITS;
    if (range.low < 0) found &= ~(unsigned)NOT_NEGATIVE;
  }
  if ((node->op == IR_MOD || node->op == IR_REM) && wraps_once(known, node)) found |= ONE_WRAP;
  n->findings[node->id] = (unsigned char)found;
}

static bool keeps_low_bits(const ir_node *node) {
  switch (node->op) {
  case IR_ADD:
  case IR_SUB:
  case IR_MUL:
  case IR_NEG:
  case IR_AND:
  case IR_OR:
  case IR_XOR:
  case IR_NOT:
  case IR_SELECT: return true;
  case IR_SHL: return ir_is_const(ir_arg(node, 1)) && ir_const_word(ir_arg(node, 1)).u < 32;
  default: return false;
  }
}

static ir_value *low_half(ir_builder *b, ir_value *value, int depth) {
  if (value->type != IR_I64) return value;
  if (!depth || !value->node || !keeps_low_bits(value->node)) return ir_cast(b, IR_I32, value);
  ir_value *args[3];
  // An offset does not count, so that neighbours keep one base.
  depth -= !(ir_is(value, IR_ADD) && ir_is_const(ir_arg(value->node, 1)));
  for (int i = 0; i < value->node->args.count; i++) args[i] = low_half(b, ir_arg(value->node, i), depth);
  return ir_scalar(b, value->node->op, IR_I32, ir_view(args, value->node->args.count));
}

static ir_value *divide(ir_builder *b, ir_op op, ir_value *x, ir_value *y, unsigned found) {
  ir_type type = x->type, plain = ir_unsigned(type);
  if (found & ONE_WRAP) {
    ir_value *inside = ir_select(b, ir_binary(b, IR_LT, x, y), x, ir_binary(b, IR_SUB, x, y));
    if (found & NOT_NEGATIVE) return inside;
    return ir_select(b, ir_binary(b, IR_LT, x, ir_number(b, type, 0)), ir_binary(b, IR_ADD, x, y), inside);
  }
  if (!(found & NOT_NEGATIVE)) return ir_binary(b, op, x, y);
  return ir_cast(b, type, ir_binary(b, op == IR_MOD ? IR_REM : op, ir_cast(b, plain, x), ir_cast(b, plain, y)));
}

static ir_value *narrow_scalar(ir_builder *b, const ir_node *node, ir_values args, unsigned found) {
  ir_op op = node->op;
  ir_type type = ir_result(node, 0)->type;
  if (op == IR_CAST && ir_is_integer(type) && ir_type_size(type) <= 4)
    return ir_cast(b, type, low_half(b, args.items[0], DEEPEST));
  bool small_shift = op == IR_SHR && ir_is_const(args.items[1]) && ir_const_word(args.items[1]).u < 32;
  bool narrows = found & FITS && (is_division(op) || (op >= IR_EQ && op <= IR_LE) || op == IR_MIN || op == IR_MAX ||
                                  op == IR_ABS || small_shift || (op == IR_CAST && ir_is_float(type)));
  for (int i = 0; narrows && i < args.count; i++) args.items[i] = low_half(b, args.items[i], DEEPEST);
  if (is_division(op)) return ir_cast(b, type, divide(b, op, args.items[0], args.items[1], found));
  return ir_cast(b, type, ir_scalar(b, op, narrows && type == IR_I64 ? IR_I32 : type, args));
}

static bool is_in_lanes(const ir_region *region) {
  while (region->owner && !(region->owner->op == IR_FOR && region->owner->attr.flags & IR_LANES))
    region = region->parent;
  return region->owner != NULL;
}

// Whether an index that varies from lane to lane is more than a sum of products: a CPU then holds it in a vector.
static bool is_irregular(const ir_value *index, int depth) {
  const ir_node *node = index->node;
  if (!node || !depth || !is_in_lanes(index->region)) return false;
  if (node->op != IR_ADD && node->op != IR_SUB && node->op != IR_MUL) return true;
  return is_irregular(ir_arg(node, 0), depth - 1) || is_irregular(ir_arg(node, 1), depth - 1);
}

static void narrow_access(ir_rewriter *r, const ir_node *node) {
  const narrower *n = r->data;
  ir_values args = ir_get_all(r, node->args);
  bool is_short = n->short_indices || args.items[0]->node;
  if (is_short && (n->target->gpu || is_irregular(ir_arg(node, 1), DEEPEST)))
    args.items[1] = low_half(r->b, args.items[1], DEEPEST);
  ir_node *copy = ir_add(r->b, node->op, args, node->attr);
  for (int i = 0; i < node->results.count; i++)
    ir_bind(r, ir_result(node, i), ir_add_result(r->b, copy, ir_result(node, i)->type, IR_NONE));
}

static void narrow_loop(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  ir_value *bounds[3];
  for (int i = 0; i < 3; i++) bounds[i] = low_half(b, ir_get(r, ir_arg(node, i)), DEEPEST);
  ir_values starts = ir_get_all(r, ir_live_members(r, node->results, ir_starts(node)));
  ir_bind_live(r, node->results, ir_copy_loop(r, node, ir_view(bounds, 3), starts));
}

static bool narrow_node(ir_rewriter *r, const ir_node *node) {
  const narrower *n = r->data;
  unsigned found = n->findings[node->id];
  if (ir_is_scalar_op(node->op))
    ir_bind(r, ir_result(node, 0), narrow_scalar(r->b, node, ir_get_all(r, node->args), found));
  else if (node->op == IR_LOAD || node->op == IR_STORE || node->op == IR_ATOMIC)
    narrow_access(r, node);
  else if (node->op == IR_FOR && found & FITS && n->target->gpu)
    narrow_loop(r, node);
  else
    return false;
  return true;
}

ir_function *narrow_integers(job *j, const ir_function *kernel, const opt_target *target, const interval *params,
                             bool short_indices) {
  narrower n = {target, short_indices, NEW_ARRAY(j, unsigned char, kernel->node_count)};
  walk_ranges(j, kernel, params, examine, &n);
  return ir_transform(j, kernel, narrow_node, &n);
}
