// Works out an interval for each integer from those of its operands.
#include "analysis/estimates.h"

#include "analysis/affine.h"
#include "analysis/traits.h"

// An end that is not known is NULL.
typedef struct estimate {
  const ir_value *of;
  ir_value *low, *high;
} estimate;

static ir_value *number(const estimator *e, int64_t value) { return ir_number(e->r->b, IR_F64, value); }

static ir_value *both(const estimator *e, ir_op op, ir_value *x, ir_value *y) {
  return x && y ? ir_binary(e->r->b, op, x, y) : NULL;
}

static ir_value *either(const estimator *e, ir_op op, ir_value *x, ir_value *y) {
  return x && y ? ir_binary(e->r->b, op, x, y) : x ? x : y;
}

static estimate product(const estimator *e, estimate x, estimate y) {
  if (x.low && x.low == x.high && ir_is_const(x.low)) {
    bool falls = ir_const_word(x.low).f64 < 0;
    return (estimate){NULL, both(e, IR_MUL, x.low, falls ? y.high : y.low),
                      both(e, IR_MUL, x.low, falls ? y.low : y.high)};
  }
  ir_value *low = both(e, IR_MUL, x.low, y.low), *high = low;
  ir_value *others[] = {both(e, IR_MUL, x.low, y.high), both(e, IR_MUL, x.high, y.low),
                        both(e, IR_MUL, x.high, y.high)};
  for (size_t i = 0; i < COUNT_OF(others); i++) {
    low = both(e, IR_MIN, low, others[i]);
    high = both(e, IR_MAX, high, others[i]);
  }
  return (estimate){NULL, low, high};
}

static estimate of_atom(estimator *e, const ir_value *atom);

static estimate of_form(estimator *e, affine form) {
  estimate sum = {NULL, number(e, form.constant), number(e, form.constant)};
  for (int i = 0; i < form.count; i++) {
    estimate term = {NULL, number(e, form.terms[i].factor), number(e, form.terms[i].factor)};
    for (int k = 0; k < MONOMIAL_ATOMS && form.terms[i].of.atoms[k]; k++)
      term = product(e, term, of_atom(e, form.terms[i].of.atoms[k]));
    sum = (estimate){NULL, both(e, IR_ADD, sum.low, term.low), both(e, IR_ADD, sum.high, term.high)};
  }
  return form.count < 0 ? (estimate){0} : sum;
}

static estimate of_value(estimator *e, const ir_value *value) {
  if (ir_is_const(value)) return of_form(e, (affine){.constant = ir_const_word(value).i});
  return value->type == IR_I64 ? of_form(e, affine_of(value)) : of_atom(e, value);
}

static estimate of_index(estimator *e, const ir_value *index) {
  const ir_node *loop = index->region->owner;
  bool counts = loop->op == IR_FOR && index->index == 0;
  if (index->region != loop->regions[0] || !(counts || ir_is_parallel(loop->op))) return (estimate){0};
  return (estimate){NULL, counts ? of_value(e, ir_arg(loop, 0)).low : number(e, 0),
                    both(e, IR_SUB, of_value(e, ir_arg(loop, counts ? 1 : index->index)).high, number(e, 1))};
}

static estimate of_operation(estimator *e, const ir_node *node) {
  const ir_value *last = ir_arg(node, node->args.count - 1);
  if (!ir_is_scalar_op(node->op) || ir_is_float(last->type)) return (estimate){0};
  estimate x = of_value(e, ir_arg(node, node->op == IR_SELECT)), y = of_value(e, last);
  switch (node->op) {
  case IR_CAST: return x;
  case IR_MIN: return (estimate){NULL, both(e, IR_MIN, x.low, y.low), either(e, IR_MIN, x.high, y.high)};
  case IR_MAX: return (estimate){NULL, either(e, IR_MAX, x.low, y.low), both(e, IR_MAX, x.high, y.high)};
  case IR_SELECT: return (estimate){NULL, both(e, IR_MIN, x.low, y.low), both(e, IR_MAX, x.high, y.high)};
  case IR_AND:
  case IR_REM:
  case IR_MOD: return (estimate){NULL, number(e, 0), y.high};
  case IR_DIV:
  case IR_CDIV:
    y.low = either(e, IR_MAX, y.low, number(e, 1));
    return (estimate){NULL, both(e, IR_DIV, x.low, y.high), both(e, IR_DIV, x.high, y.low)};
  case IR_SHR: return (estimate){NULL, number(e, 0), x.high};
  default: return (estimate){0};
  }
}

static bool follows_host(const dependences *d, const ir_value *value, const ir_node *nest, int *steps) {
  const ir_node *node = value->node, *owner = value->region->owner;
  if (ir_is_const(value) || is_size_at(d, value, nest)) return true;
  if (!node) return !owner || (owner->op == IR_FOR && value->index == 0);
  for (int i = 0; i < node->args.count; i++)
    if (!ir_is_scalar_op(node->op) || --*steps < 0 || !follows_host(d, ir_arg(node, i), nest, steps)) return false;
  return true;
}

bool is_known_to_host(const dependences *d, const ir_value *value, const ir_node *nest) {
  enum { MOST_STEPS = 256 };
  return follows_host(d, value, nest, &(int){MOST_STEPS});
}

// A value from before the nest. Where the rewriter has not got there, only arithmetic on what it has; or NULL.
static ir_value *value_before(const estimator *e, const ir_value *value, int depth) {
  const ir_node *node = value->node;
  if (ir_is_const(value) || e->r->map[value->id]) return ir_get(e->r, value);
  if (!node || !ir_is_scalar_op(node->op) || !depth) return NULL;
  ir_value *args[3];
  for (int i = 0; i < node->args.count; i++) {
    args[i] = value_before(e, ir_arg(node, i), depth - 1);
    if (!args[i]) return NULL;
  }
  return e->r->map[value->id] = ir_scalar(e->r->b, node->op, value->type, ir_view(args, node->args.count));
}

static estimate of_atom(estimator *e, const ir_value *atom) {
  enum { DEEPEST = 16 };
  for (int i = 0; i < e->known.count; i++)
    if (e->known.items[i].of == atom) return e->known.items[i];
  estimate found = {0};
  // A program for all sizes may be a plan, which cannot wait.
  if (atom->region->depth <= e->nest->parent->depth) {
    ir_value *value =
        e->r->b->oracle || is_known_to_host(e->dependences, atom, e->nest) ? value_before(e, atom, DEEPEST) : NULL;
    found.low = found.high = value ? ir_cast(e->r->b, IR_F64, value) : NULL;
  } else {
    found = !atom->node ? of_index(e, atom) : ir_is_scalar_op(atom->node->op) ? of_operation(e, atom->node) : found;
  }
  if (e->guesses && !found.low && !found.high) found.low = found.high = number(e, 0);
  found.of = atom;
  PUSH(e->r->b->job, e->known, found);
  return found;
}

ir_value *estimate_turns(estimator *e, const ir_node *node) {
  ir_value *count = number(e, 1), *zero = number(e, 0);
  if (node->op == IR_WHILE) return NULL;
  for (int axis = 0; axis < node->attr.rank; axis++)
    count = both(e, IR_MUL, count, both(e, IR_MAX, of_value(e, ir_arg(node, axis)).high, zero));
  if (node->op != IR_FOR) return count;
  const ir_value *from = ir_arg(node, 0), *to = ir_arg(node, 1);
  ir_value *length = from->type == IR_I64 ? of_form(e, affine_add(affine_of(to), affine_of(from), -1)).high
                                          : both(e, IR_SUB, of_value(e, to).high, of_value(e, from).low);
  return both(e, IR_DIV, both(e, IR_MAX, length, zero), either(e, IR_MAX, of_value(e, ir_arg(node, 2)).low, count));
}

ir_value *estimate_within(estimator *e, affine form, int64_t low, int64_t high) {
  estimate found = of_form(e, form);
  ir_value *holds =
      both(e, IR_AND, both(e, IR_LE, number(e, low), found.low), both(e, IR_LE, found.high, number(e, high)));
  return holds ? holds : ir_bool(e->r->b, false);
}

ir_value *estimate_work(estimator *e, const ir_region *region) {
  if (!ir_contains(region, is_loop)) return number(e, region_cost(region) + 1);
  ir_value *work = number(e, 1);
  IR_EACH_NODE(node, region) {
    if (!node->regions[0]) continue;
    ir_value *once = both(e, IR_ADD, estimate_work(e, node->regions[0]), estimate_work(e, node->regions[1]));
    ir_value *turns = is_loop(node) ? estimate_turns(e, node) : number(e, 1);
    work = both(e, IR_ADD, work, both(e, IR_MUL, once, turns ? turns : number(e, LOOP_TURNS)));
  }
  return work;
}
