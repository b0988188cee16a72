// Range analysis. Each integer has an interval, and linear facts relate integers to one another. A sum is taken as
// linear only where the intervals show that it cannot wrap. A claim is proved by replacing its innermost unknown with
// what the facts say of it, until intervals settle it.
#include "analysis/range.h"

enum {
  MOST_TERMS = 6,
  INTERVAL_DEPTH = 3,
  FORM_DEPTH = 10,
  CONDITION_DEPTH = 24,
  PROOF_STEPS = 200,
  MOST_FACTOR = 1 << 20
};

// constant + the sum of factor * atom, innermost atom first. A count of -1 marks a form that grew too large.
typedef struct form {
  int count;
  wide_int constant;
  struct {
    const ir_value *atom;
    int64_t factor;
  } terms[MOST_TERMS];
} form;

typedef struct fact {
  form at_least_zero;
  const struct fact *next;
} fact;

typedef struct knowledge {
  bool bounded;
  interval bounds;
  const fact *facts; // those whose innermost atom this is
} knowledge;

typedef struct change {
  int id;
  knowledge before;
} change;

struct ranges {
  job *job;
  knowledge *of;
  LIST(change) trail;
  int steps;
  void (*visit)(ranges *, const ir_node *, void *);
  void *data;
};

static interval stored_interval(const ranges *known, const ir_value *value) {
  if (ir_is_const(value) && !ir_is_float(value->type)) {
    wide_int constant = ir_is_signed(value->type) ? (wide_int)ir_const_word(value).i : (wide_int)ir_const_word(value).u;
    return (interval){constant, constant};
  }
  return known->of[value->id].bounded ? known->of[value->id].bounds : type_interval(value->type);
}

static interval intersect(interval a, interval b) {
  interval both = {a.low > b.low ? a.low : b.low, a.high < b.high ? a.high : b.high};
  return both.low <= both.high ? both : a; // empty only where no run arrives
}

static bool is_integer_op(const ir_value *value) {
  const ir_node *node = value->node;
  return node && ir_is_scalar_op(node->op) && ir_is_integer(value->type) &&
         !ir_is_float(ir_arg(node, node->args.count - 1)->type);
}

static interval interval_at(const ranges *known, const ir_value *value, int depth);

static interval unwrapped(const ranges *known, const ir_value *value, int depth) {
  interval args[3] = {{0}};
  for (int i = 0; i < value->node->args.count; i++) args[i] = interval_at(known, ir_arg(value->node, i), depth);
  return interval_apply(value->node->op, value->type, args);
}

// More may be known of the operands here than where the value was defined.
static interval interval_at(const ranges *known, const ir_value *value, int depth) {
  interval stored = stored_interval(known, value);
  if (!depth || !is_integer_op(value)) return stored;
  interval computed = unwrapped(known, value, depth - 1);
  return interval_within(computed, type_interval(value->type)) ? intersect(stored, computed) : stored;
}

interval range_of(ranges *known, const ir_value *value) { return interval_at(known, value, INTERVAL_DEPTH); }

static bool is_inner(const ir_value *a, const ir_value *b) {
  return a->region->depth != b->region->depth ? a->region->depth > b->region->depth : a->id > b->id;
}

// p * a + q * b
static form combine(const form *a, int64_t p, const form *b, int64_t q) {
  const wide_int largest = (wide_int)1 << 90;
  form sum = {.constant = p * a->constant + q * b->constant}, broken = {.count = -1};
  if (a->count < 0 || b->count < 0 || sum.constant > largest || sum.constant < -largest) return broken;
  for (int i = 0, k = 0; i < a->count || k < b->count;) {
    bool from_a = k == b->count || (i < a->count && is_inner(a->terms[i].atom, b->terms[k].atom));
    const ir_value *atom = from_a ? a->terms[i].atom : b->terms[k].atom;
    int64_t factor = 0;
    if (i < a->count && a->terms[i].atom == atom) factor += p * a->terms[i++].factor;
    if (k < b->count && b->terms[k].atom == atom) factor += q * b->terms[k++].factor;
    if (!factor) continue;
    if (sum.count == MOST_TERMS || factor > MOST_FACTOR || factor < -MOST_FACTOR) return broken;
    sum.terms[sum.count].atom = atom;
    sum.terms[sum.count++].factor = factor;
  }
  return sum;
}

static form form_of(const ranges *known, const ir_value *value, int depth) {
  form atom = {.count = 1, .terms = {{value, 1}}}, none = {0};
  if (ir_is_const(value)) return (form){.constant = stored_interval(known, value).low};
  if (!depth || !is_integer_op(value)) return atom;
  const ir_node *node = value->node;
  bool scales = node->op == IR_MUL && ir_is_const(ir_arg(node, 1)) &&
                interval_within(stored_interval(known, ir_arg(node, 1)), (interval){-MOST_FACTOR, MOST_FACTOR});
  bool adds = node->op == IR_ADD || node->op == IR_SUB;
  if (!(adds || scales || node->op == IR_NEG || node->op == IR_CAST) ||
      !interval_within(unwrapped(known, value, INTERVAL_DEPTH - 1), type_interval(value->type)))
    return atom;
  form a = form_of(known, ir_arg(node, 0), depth - 1), b = adds ? form_of(known, ir_arg(node, 1), depth - 1) : none;
  int64_t factor = scales ? ir_const_word(ir_arg(node, 1)).i : node->op == IR_NEG ? -1 : 1;
  form sum = combine(&a, factor, &b, node->op == IR_SUB ? -1 : 1);
  return sum.count < 0 ? atom : sum;
}

// q * b - p * a - margin
static form gap(const ranges *known, const ir_value *a, int64_t p, int64_t margin, const ir_value *b, int64_t q) {
  form low = form_of(known, a, FORM_DEPTH), high = form_of(known, b, FORM_DEPTH),
       difference = combine(&high, q, &low, -p);
  difference.constant -= margin;
  return difference;
}

static bool prove(ranges *known, const form *claim) {
  if (claim->count < 0 || --known->steps < 0) return false;
  if (claim->count == 0) return claim->constant >= 0;
  const ir_value *atom = claim->terms[0].atom;
  int64_t factor = claim->terms[0].factor;
  interval bounds = range_of(known, atom);
  form bound = {1, factor > 0 ? -bounds.low : bounds.high, {{atom, factor > 0 ? 1 : -1}}};
  form rest = combine(claim, 1, &bound, factor > 0 ? -factor : factor);
  if (prove(known, &rest)) return true;
  for (const fact *f = known->of[atom->id].facts; f && known->steps > 0; f = f->next) {
    int64_t other = f->at_least_zero.terms[0].factor;
    if ((other > 0) != (factor > 0)) continue;
    // claim >= 0 follows from claim > -1, which leaves room for the rounding of a scaled claim.
    int64_t scale = other > 0 ? other : -other;
    rest = combine(claim, scale, &f->at_least_zero, factor > 0 ? -factor : factor);
    rest.constant += scale - 1;
    if (prove(known, &rest)) return true;
  }
  // It is one of two values: the claim holds if it does for both.
  if (!ir_is(atom, factor > 0 ? IR_MIN : IR_MAX) && !ir_is(atom, IR_SELECT)) return false;
  form self = {1, 0, {{atom, 1}}}, others = combine(claim, 1, &self, -factor);
  for (int i = atom->node->args.count - 2; i < atom->node->args.count; i++) {
    form choice = form_of(known, ir_arg(atom->node, i), FORM_DEPTH);
    rest = combine(&others, 1, &choice, factor);
    if (!prove(known, &rest)) return false;
  }
  return true;
}

bool range_at_most(ranges *known, const ir_value *a, int64_t margin, const ir_value *b) {
  if (range_of(known, a).high + margin <= range_of(known, b).low) return true;
  form claim = gap(known, a, 1, margin, b, 1);
  known->steps = PROOF_STEPS;
  return prove(known, &claim);
}

static bool compares_integers(const ir_node *node) {
  return node->op >= IR_EQ && node->op <= IR_LE && ir_is_integer(ir_arg(node, 0)->type);
}

static bool proves(ranges *known, const ir_value *condition, bool truth, int *budget) {
  interval value = stored_interval(known, condition);
  const ir_node *node = condition->node;
  if (value.low == value.high) return value.low == truth;
  if (!node || --*budget < 0) return false;
  if (node->op == IR_NOT) return proves(known, ir_arg(node, 0), !truth, budget);
  if (node->op == IR_AND || node->op == IR_OR) {
    bool needs_both = (node->op == IR_AND) == truth;
    return proves(known, ir_arg(node, 0), truth, budget) == needs_both ? proves(known, ir_arg(node, 1), truth, budget)
                                                                       : !needs_both;
  }
  if (!compares_integers(node)) return false;
  const ir_value *a = ir_arg(node, 0), *b = ir_arg(node, 1);
  if (node->op == IR_LT || node->op == IR_LE)
    return truth ? range_at_most(known, a, node->op == IR_LT, b) : range_at_most(known, b, node->op == IR_LE, a);
  if ((node->op == IR_EQ) == truth) return range_at_most(known, a, 0, b) && range_at_most(known, b, 0, a);
  return range_at_most(known, a, 1, b) || range_at_most(known, b, 1, a);
}

bool range_proves(ranges *known, const ir_value *condition, bool truth) {
  return proves(known, condition, truth, &(int){CONDITION_DEPTH});
}

static knowledge *learn(ranges *known, const ir_value *value) {
  PUSH(known->job, known->trail, ((change){value->id, known->of[value->id]}));
  return &known->of[value->id];
}

static void narrow_to(ranges *known, const ir_value *value, interval bounds) {
  interval before = stored_interval(known, value);
  if (ir_is_const(value) || interval_within(before, bounds)) return;
  knowledge *entry = learn(known, value);
  entry->bounds = intersect(before, bounds);
  entry->bounded = true;
  if (!ir_is(value, IR_ADD) || !is_integer_op(value) || !ir_is_const(ir_arg(value->node, 1)) ||
      !interval_within(unwrapped(known, value, INTERVAL_DEPTH - 1), type_interval(value->type)))
    return;
  wide_int offset = stored_interval(known, ir_arg(value->node, 1)).low;
  narrow_to(known, ir_arg(value->node, 0), (interval){bounds.low - offset, bounds.high - offset});
}

static void add_fact(ranges *known, form holds) {
  if (holds.count <= 0) return;
  const ir_value *atom = holds.terms[0].atom;
  int64_t factor = holds.terms[0].factor;
  if (holds.count == 1 && (factor == 1 || factor == -1)) {
    interval all = type_interval(atom->type);
    narrow_to(known, atom, factor > 0 ? (interval){-holds.constant, all.high} : (interval){all.low, holds.constant});
    return;
  }
  fact *added = NEW(known->job, fact);
  knowledge *entry = learn(known, atom);
  *added = (fact){holds, entry->facts};
  entry->facts = added;
}

static void assume_at_most(ranges *known, const ir_value *a, int64_t margin, const ir_value *b) {
  interval low = range_of(known, a), high = range_of(known, b);
  narrow_to(known, a, (interval){low.low, high.high - margin});
  narrow_to(known, b, (interval){low.low + margin, high.high});
  add_fact(known, gap(known, a, 1, margin, b, 1));
}

// Orders are learnt in one round and differences in the next, since `a != b` says something only next to an order.
static void assume_round(ranges *known, const ir_value *condition, bool truth, bool differences, int *budget) {
  narrow_to(known, condition, (interval){truth, truth});
  const ir_node *node = condition->node;
  if (!node || --*budget < 0) return;
  if (node->op == IR_NOT) assume_round(known, ir_arg(node, 0), !truth, differences, budget);
  if (node->op == (truth ? IR_AND : IR_OR))
    for (int i = 0; i < 2; i++) assume_round(known, ir_arg(node, i), truth, differences, budget);
  if (!compares_integers(node) || differences != (node->op == (truth ? IR_NE : IR_EQ))) return;
  const ir_value *a = ir_arg(node, 0), *b = ir_arg(node, 1);
  if (differences) {
    if (range_at_most(known, a, 0, b))
      assume_at_most(known, a, 1, b);
    else if (range_at_most(known, b, 0, a))
      assume_at_most(known, b, 1, a);
    return;
  }
  bool equal = node->op == IR_EQ || node->op == IR_NE;
  if (equal || truth) assume_at_most(known, a, node->op == IR_LT, b);
  if (equal || !truth) assume_at_most(known, b, node->op == IR_LE, a);
}

static void assume(ranges *known, const ir_value *condition, bool truth) {
  for (int round = 0; round < 2; round++) assume_round(known, condition, truth, round, &(int){CONDITION_DEPTH});
}

static void assume_sizes(ranges *known, ir_values values) {
  for (int i = 0; i < values.count; i++)
    for (int axis = 0; axis < values.items[i]->rank && ir_is_array(values.items[i]); axis++) {
      const ir_value *size = values.items[i]->sizes[axis];
      if (range_of(known, size).low < 0) {
        form plain = form_of(known, size, FORM_DEPTH);
        add_fact(known, plain);
      }
      narrow_to(known, size, (interval){0, IR_SIZE_LIMIT - 1});
    }
}

static void assume_index(ranges *known, const ir_value *index, const ir_value *count) {
  narrow_to(known, index, (interval){0, INT64_MAX});
  assume_at_most(known, index, 1, count);
}

static void assume_quotient(ranges *known, const ir_value *value, const ir_value *a, const ir_value *b) {
  if (range_of(known, a).low < 0 || range_of(known, b).low < 1) return;
  if (!ir_is_const(b) || range_of(known, b).high > MOST_FACTOR) {
    assume_at_most(known, value, 0, a);
    return;
  }
  int64_t divisor = ir_const_word(b).i, slack = ir_is(value, IR_CDIV) ? divisor - 1 : 0;
  add_fact(known, gap(known, value, divisor, -slack, a, 1));
  add_fact(known, gap(known, a, 1, slack - divisor + 1, value, divisor));
}

// What an operation's result says beyond its interval.
static void assume_definition(ranges *known, const ir_value *value) {
  narrow_to(known, value, range_of(known, value));
  const ir_value *a = ir_arg(value->node, 0), *b = ir_arg(value->node, value->node->args.count - 1);
  switch (value->node->op) {
  case IR_MIN:
    assume_at_most(known, value, 0, a);
    assume_at_most(known, value, 0, b);
    break;
  case IR_MAX:
    assume_at_most(known, a, 0, value);
    assume_at_most(known, b, 0, value);
    break;
  case IR_REM:
  case IR_MOD:
    if (range_of(known, b).low > 0) assume_at_most(known, value, 1, b);
    break;
  case IR_DIV:
  case IR_CDIV: assume_quotient(known, value, a, b); break;
  default: break;
  }
}

static void assume_entry(ranges *known, const ir_node *owner, int slot) {
  ir_values params = owner->regions[slot]->params;
  assume_sizes(known, params);
  if (owner->op == IR_IF) assume(known, ir_arg(owner, 0), slot == 0);
  if (slot) return;
  if (owner->op == IR_FOR) {
    assume_at_most(known, params.items[0], 1, ir_arg(owner, 1));
    assume_at_most(known, ir_arg(owner, 0), 0, params.items[0]);
  }
  for (int axis = 0; ir_is_parallel(owner->op) && axis < owner->attr.rank; axis++) {
    narrow_to(known, ir_arg(owner, axis), (interval){0, IR_SIZE_LIMIT - 1});
    assume_index(known, params.items[axis], ir_arg(owner, axis));
  }
  for (int id = 0; owner->op == IR_LAUNCH && id < IR_ID_COUNT; id++)
    assume_index(known, params.items[id], ir_arg(owner, (id + 3) % IR_ID_COUNT));
}

static void walk_region(ranges *known, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    known->visit(known, node, known->data);
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) {
      int mark = known->trail.count;
      assume_entry(known, node, slot);
      walk_region(known, node->regions[slot]);
      while (known->trail.count > mark) {
        const change *last = &known->trail.items[--known->trail.count];
        known->of[last->id] = last->before;
      }
    }
    if (node->op == IR_CHECK) assume(known, ir_arg(node, 0), true);
    if (node->results.count && is_integer_op(ir_result(node, 0))) assume_definition(known, ir_result(node, 0));
    assume_sizes(known, node->results);
  }
}

void walk_ranges(job *j, const ir_function *function, const interval *params,
                 void (*visit)(ranges *, const ir_node *, void *), void *data) {
  ranges known = {.job = j, .of = NEW_ARRAY(j, knowledge, function->value_count), .visit = visit, .data = data};
  ir_values values = function->body->params;
  for (int i = 0; params && i < values.count; i++)
    if (!values.items[i]->rank && ir_is_integer(values.items[i]->type)) narrow_to(&known, values.items[i], params[i]);
  assume_sizes(&known, values);
  walk_region(&known, function->body);
}
