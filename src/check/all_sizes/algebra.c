// Evaluates all but loops to formulas, with sums in their linear form.
#include "check/all_sizes/algebra.h"

enum { MOST_SPLITS = 6, MOST_STEPS = 200000, MOST_TERMS = 300000, MOST_MONOMIALS = 3000000 };

static _Noreturn void give_up(const algebra *a) { term_give_up(a->pool, "it is not whole-array algebra"); }

static void step(algebra *a) {
  if (++a->steps > MOST_STEPS || a->pool->monomials > MOST_MONOMIALS) give_up(a);
}

term *algebra_next_index(algebra *a) {
  if (a->depth == MOST_INDICES) give_up(a);
  return a->indices[a->depth++];
}

static bool depends_on(algebra *a, term *t, const term *index) {
  term_list found = {0};
  if (t->flags & TERM_HAS_PLACE) term_collect(a->pool, t, term_is_place, &found);
  for (int i = 0; i < found.count; i++)
    if (found.items[i] == index) return true;
  return false;
}

// Reductions whose bodies differ only in the names of their indices are one unknown function of the outer indices.
static term *reduction_atom(algebra *a, ir_op op, term *body, term *size) {
  term_pool *p = a->pool;
  term *outer[MOST_INDICES];
  int count = 0;
  for (int i = 0; i < a->depth - 1; i++)
    if (depends_on(a, body, a->indices[i]) || depends_on(a, size, a->indices[i])) outer[count++] = a->indices[i];
  substitution renaming = term_substitution(p, 0);
  renaming.needed = TERM_HAS_PLACE;
  term_bind(&renaming, a->indices[a->depth - 1], a->canonical[0]);
  for (int i = 0; i < count; i++) term_bind(&renaming, outer[i], a->canonical[1 + i]);
  reduction key = {op, term_substitute(&renaming, body), term_substitute(&renaming, size), NULL};
  key.body = normal_form(a->normaliser, key.body);
  key.size = normal_form(a->normaliser, key.size);
  for (int i = 0; i < a->reductions.count && !key.function; i++) {
    const reduction *known = &a->reductions.items[i];
    if (known->op == op && known->body == key.body && known->size == key.size) key.function = known->function;
  }
  if (!key.function) {
    // The extreme of no elements is infinite.
    unsigned special = op != IR_ADD && term_is_float(body) ? TERM_INFINITE : 0;
    key.function = term_variable(p, body->type, LEVEL_HOST, TERM_HAS_DATA | special);
    PUSH(p->job, a->reductions, key);
  }
  return term_at_all(p, key.function, outer, count);
}

static void split_product(algebra *a, term *t, term **constant, term **varying) {
  step(a);
  if (t->op == IR_MUL) {
    for (int i = 0; i < 2; i++) split_product(a, t->args[i], constant, varying);
    return;
  }
  term **into = depends_on(a, t, a->indices[a->depth - 1]) ? varying : constant;
  *into = term_binary(a->pool, IR_MUL, *into, t);
}

static term *sum_parts(algebra *a, term *t, term *size) {
  term_pool *p = a->pool;
  const term *index = a->indices[a->depth - 1];
  step(a);
  if (t->op == IR_ADD) return term_binary(p, IR_ADD, sum_parts(a, t->args[0], size), sum_parts(a, t->args[1], size));
  if (t->op == IR_DIV && term_is_float(t) && !depends_on(a, t->args[1], index))
    return term_binary(p, IR_DIV, sum_parts(a, t->args[0], size), t->args[1]);
  term *constant = term_number(p, t->type, 1), *varying = constant;
  split_product(a, t, &constant, &varying);
  return term_binary(p, IR_MUL, constant, reduction_atom(a, IR_ADD, varying, size));
}

static bool is_outer_choice(const term *t) {
  return t->op == IR_SELECT && t->flags & TERM_HAS_PLACE && !(t->args[0]->flags & TERM_HAS_PLACE);
}

term *algebra_sum(algebra *a, term *body, term *size) {
  if (body->flags & (TERM_INFINITE | TERM_WILD)) give_up(a);
  step(a);
  // A choice between whole arrays is made outside the sum.
  term_list choices = {0};
  term_collect(a->pool, body, is_outer_choice, &choices);
  if (!choices.count) return sum_parts(a, normal_form(a->normaliser, body), size);
  term *condition = choices.items[0]->args[0], *sides[2];
  for (int side = 0; side < 2; side++) {
    substitution decided = term_substitution(a->pool, 0);
    term_bind(&decided, condition, side ? a->pool->no : a->pool->yes);
    sides[side] = algebra_sum(a, term_substitute(&decided, body), size);
  }
  return term_select(a->pool, condition, sides[0], sides[1]);
}

static bool is_uniform_choice(const term *t) { return t->op == IR_SELECT && !(t->args[0]->flags & TERM_HAS_PLACE); }

static bool equal_by_cases(algebra *a, term *x, term *y, int splits) {
  if (normaliser_equal(a->normaliser, x, y)) return true;
  term_list choices = {0};
  term *both[2] = {normal_form(a->normaliser, x), normal_form(a->normaliser, y)};
  for (int i = 0; i < 2 && splits; i++) term_collect(a->pool, both[i], is_uniform_choice, &choices);
  for (int side = 0; side < 2 && choices.count; side++) {
    substitution decided = term_substitution(a->pool, 0);
    term_bind(&decided, choices.items[0]->args[0], side ? a->pool->no : a->pool->yes);
    x = term_substitute(&decided, both[0]);
    y = term_substitute(&decided, both[1]);
    if (!equal_by_cases(a, x, y, splits - 1)) return false;
  }
  return choices.count > 0;
}

bool algebra_equal(algebra *a, term *x, term *y) { return equal_by_cases(a, x, y, MOST_SPLITS); }

static term *get(const algebra_side *s, const ir_value *value) { return s->values[value->id]; }

static void add_claim(algebra *a, algebra_side *s, term *condition) {
  PUSH(a->pool->job, s->claims, ((claim){a->guard, condition}));
}

static term *is_defined(const algebra *a, const algebra_side *s, strictness how, const ir_value *value) {
  return s->defined[how][value->id] ? s->defined[how][value->id] : a->pool->yes;
}

static term_list conjuncts(algebra *a, term *t) {
  term_list all = {0}, parts = {0};
  PUSH(a->pool->job, parts, t);
  for (; parts.count; step(a)) {
    t = parts.items[--parts.count];
    for (int i = 0; i < 2 && t->op == IR_AND; i++) PUSH(a->pool->job, parts, t->args[i]);
    if (t->op != IR_AND && t != a->pool->yes) PUSH(a->pool->job, all, t);
  }
  return all;
}

// That it holds for each value of the last index that is in use.
static term *for_all(algebra *a, term *condition, term *size) {
  term_pool *p = a->pool;
  term_list parts = conjuncts(a, condition);
  term *all = p->yes;
  for (int i = 0; i < parts.count; i++)
    all = term_and(p, all,
                   depends_on(a, parts.items[i], a->indices[a->depth - 1])
                       ? reduction_atom(a, IR_AND, parts.items[i], size)
                       : term_implies(p, term_less(p, term_int(p, 0), size), parts.items[i]));
  return all;
}

void algebra_claim_defined(algebra *a, algebra_side *s, ir_values values) {
  term_pool *p = a->pool;
  for (int i = 0; i < values.count; i++) {
    term_list parts = conjuncts(a, is_defined(a, s, DEFINED_THROUGHOUT, values.items[i]));
    for (int k = 0; k < parts.count; k++, a->partial_claims++) {
      term *sizes[IR_MAX_RANK];
      int rank = parts.items[k]->flags & TERM_HAS_PLACE ? values.items[i]->rank : 0;
      for (int axis = 0; axis < rank; axis++) sizes[axis] = get(s, values.items[i]->sizes[axis]);
      PUSH(p->job, s->claims, ((claim){term_and(p, a->guard, term_inside(p, p->places, sizes, rank)), parts.items[k]}));
    }
  }
}

// For a result that is op(operands), where an IF counts as a SELECT.
static void note_defined(algebra *a, algebra_side *s, const ir_value *result, ir_op op, ir_values operands) {
  for (strictness how = 0; how < STRICTNESSES; how++) {
    term *args[3] = {0}, *parts[3] = {0};
    for (int i = 0; i < operands.count; i++) {
      args[i] = get(s, operands.items[i]);
      parts[i] = is_defined(a, s, how, operands.items[i]);
    }
    s->defined[how][result->id] = term_defined_from(a->pool, how, op, result->type, args, parts);
  }
}

static void evaluate_node(algebra *a, algebra_side *s, const ir_node *node);

static void evaluate_region(algebra *a, algebra_side *s, const ir_region *region, term *condition) {
  term *outer = a->guard;
  a->guard = term_and(a->pool, outer, condition);
  IR_EACH_NODE(node, region) evaluate_node(a, s, node);
  a->guard = outer;
}

// The lowest limb of a total is a sum that wraps. Each other is an unknown function of all limbs of the terms.
static void evaluate_limbs(algebra *a, algebra_side *s, const ir_node *node, term *const *sizes) {
  term_pool *p = a->pool;
  ir_values limbs = node->regions[0]->yields;
  term *lowest = get(s, limbs.items[0]), *all = lowest;
  for (int i = 1; i < limbs.count; i++)
    all = term_select(p, term_equal(p, a->limb, term_int(p, i)), get(s, limbs.items[i]), all);
  if (is_defined(a, s, DEFINED_THROUGHOUT, limbs.items[0]) != p->yes) give_up(a);
  for (int axis = node->attr.rank - 1; axis >= 0; axis--, a->depth--) {
    lowest = algebra_sum(a, lowest, sizes[axis]);
    all = reduction_atom(a, IR_REDUCE, all, sizes[axis]);
  }
  for (int i = 0; i < limbs.count; i++)
    s->values[ir_result(node, i)->id] = i ? term_at(p, all, term_int(p, limbs.count * limbs.count + i)) : lowest;
}

static void evaluate_parallel(algebra *a, algebra_side *s, const ir_node *node) {
  term_pool *p = a->pool;
  const ir_region *body = node->regions[0];
  int rank = node->attr.rank, outer = a->depth;
  term *sizes[IR_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    sizes[axis] = get(s, ir_arg(node, axis));
    s->values[body->params.items[axis]->id] = algebra_next_index(a);
  }
  evaluate_region(a, s, body, term_inside(p, a->indices + outer, sizes, rank));
  if (adds_limbs(node)) {
    evaluate_limbs(a, s, node, sizes);
    return;
  }
  for (int i = 0; i < node->results.count; i++) {
    if (body->yields.items[i]->rank) give_up(a);
    term *result = get(s, body->yields.items[i]), *defined[STRICTNESSES];
    for (strictness how = 0; how < STRICTNESSES; how++) defined[how] = is_defined(a, s, how, body->yields.items[i]);
    if (node->op == IR_TABULATE) {
      substitution placed = term_substitution(p, 0);
      placed.needed = TERM_HAS_PLACE;
      for (int axis = 0; axis < rank; axis++) term_bind(&placed, a->indices[outer + axis], p->places[axis]);
      result = term_substitute(&placed, result);
      for (strictness how = 0; how < STRICTNESSES; how++) defined[how] = term_substitute(&placed, defined[how]);
    }
    for (; node->op == IR_REDUCE && a->depth > outer; a->depth--) {
      const ir_node *combine = node->regions[1]->yields.items[0]->node;
      if (has_own_operator(node) || node->results.count > 1 || !combine || result->flags & TERM_WILD) give_up(a);
      term *size = sizes[a->depth - 1 - outer];
      result = combine->op == IR_ADD ? algebra_sum(a, result, size) : reduction_atom(a, combine->op, result, size);
      if (combine->op == IR_MIN || combine->op == IR_MAX) defined[DEFINED_AT_END] = p->yes;
      for (strictness how = 0; how < STRICTNESSES; how++) defined[how] = for_all(a, defined[how], size);
    }
    s->values[ir_result(node, i)->id] = result;
    for (strictness how = 0; how < STRICTNESSES; how++) s->defined[how][ir_result(node, i)->id] = defined[how];
  }
  a->depth = outer;
}

static void evaluate_if(algebra *a, algebra_side *s, const ir_node *node) {
  term *condition = get(s, ir_arg(node, 0));
  for (int side = 0; side < 2; side++)
    evaluate_region(a, s, node->regions[side], side ? term_not(a->pool, condition) : condition);
  for (int i = 0; i < node->results.count; i++) {
    ir_value *yes = node->regions[0]->yields.items[i], *no = node->regions[1]->yields.items[i];
    s->values[ir_result(node, i)->id] = term_select(a->pool, condition, get(s, yes), get(s, no));
    note_defined(a, s, ir_result(node, i), IR_SELECT, IR_VALUES(ir_arg(node, 0), yes, no));
  }
}

static term *evaluate_value(algebra *a, algebra_side *s, const ir_node *node) {
  term_pool *p = a->pool;
  term *args[2 + IR_MAX_RANK] = {0};
  if (node->results.count != 1 || node->args.count > (int)COUNT_OF(args)) give_up(a);
  const ir_value *result = ir_result(node, 0);
  for (int i = 0; i < node->args.count; i++) args[i] = get(s, ir_arg(node, i));
  if (node->op == IR_CONST) return term_const(p, result->type, node->attr.word);
  for (strictness how = 0; how < STRICTNESSES && (node->op == IR_INDEX || node->op == IR_RESHAPE); how++) {
    term *defined = is_defined(a, s, how, ir_arg(node, 0));
    if (node->op == IR_INDEX) defined = term_place(p, defined, args + 1, node->args.count - 1);
    for (int i = 1; i < node->args.count; i++) defined = term_and(p, defined, is_defined(a, s, how, ir_arg(node, i)));
    s->defined[how][result->id] = defined;
  }
  if (node->op == IR_INDEX) return term_place(p, args[0], args + 1, node->args.count - 1);
  if (node->op == IR_RESHAPE && ir_arg(node, 0)->rank == result->rank) {
    for (int axis = 1; axis < result->rank; axis++)
      if (!normaliser_equal(a->normaliser, get(s, ir_arg(node, 0)->sizes[axis]), args[1 + axis])) give_up(a);
    return args[0];
  }
  if (!ir_is_scalar_op(node->op)) give_up(a);
  note_defined(a, s, result, node->op, node->args);
  return term_of_operation(p, node->op, result->type, args);
}

static void evaluate_node(algebra *a, algebra_side *s, const ir_node *node) {
  step(a);
  if (node->op == IR_CHECK) {
    property which = property_of_check(s->function, node);
    bool is_safe = which == PROPERTY_NONE || (which != PROPERTY_SIZE && is_proved(a->inquiry, which));
    if (s == a->sides || !is_safe) add_claim(a, s, get(s, ir_arg(node, 0)));
  } else if (node->op == IR_IF) {
    evaluate_if(a, s, node);
  } else if (node->op == IR_TABULATE || node->op == IR_REDUCE) {
    evaluate_parallel(a, s, node);
  } else if (node->op != IR_PRINT) {
    term *value = evaluate_value(a, s, node);
    s->values[ir_result(node, 0)->id] = value;
  }
}

static bool follows(algebra *a, claim wanted) {
  normaliser *n = a->normaliser;
  if (wanted.guard == a->pool->no || normal_form(n, wanted.condition) == a->pool->yes) return true;
  for (int i = 0; i < a->sides[0].claims.count; i++) {
    claim known = a->sides[0].claims.items[i];
    if (normaliser_equal(n, known.condition, wanted.condition) &&
        (known.guard == a->pool->yes || normaliser_equal(n, known.guard, wanted.guard)))
      return true;
  }
  term_pool *p = a->pool;
  term *fails = term_and(p, a->admitted, normal_form(n, term_and(p, wanted.guard, term_not(p, wanted.condition))));
  for (int i = 0; i < a->sides[0].claims.count; i++) {
    claim known = a->sides[0].claims.items[i];
    fails = term_and(p, fails, term_implies(p, normal_form(n, known.guard), normal_form(n, known.condition)));
  }
  return solver_excludes(a->inquiry->solver, p, fails, EFFORT_SMALL);
}

// Each element of the function's result is defined where the spec's is.
static void require_defined(algebra *a, const ir_value *wanted, const ir_value *own) {
  term_pool *p = a->pool;
  term *sizes[IR_MAX_RANK];
  for (int axis = 0; axis < wanted->rank; axis++) sizes[axis] = get(a->sides, wanted->sizes[axis]);
  for (strictness how = 0; how < STRICTNESSES; how++) {
    term *guard = term_and(p, term_inside(p, p->places, sizes, wanted->rank), is_defined(a, a->sides, how, wanted));
    if (!follows(a, (claim){guard, is_defined(a, a->sides + 1, how, own)})) give_up(a);
  }
}

void algebra_regions(algebra *a, const ir_region *const regions[2], bool with_claims) {
  const ir_node *next[2] = {regions[0]->first, regions[1]->first};
  int outer[2] = {a->sides[0].claims.count, a->sides[1].claims.count};
  for (;;) {
    for (int side = 0; side < 2; side++)
      for (; next[side] && next[side]->op != IR_FOR && next[side]->op != IR_WHILE; next[side] = next[side]->next)
        evaluate_node(a, &a->sides[side], next[side]);
    if (!next[0] && !next[1]) break;
    if (!next[0] || !next[1] || next[0]->op != next[1]->op) give_up(a);
    algebra_loops(a, next, with_claims);
    for (int side = 0; side < 2; side++) next[side] = next[side]->next;
  }
  for (int side = 0; side < 2 && with_claims && regions[0]->owner; side++)
    algebra_claim_defined(a, &a->sides[side], regions[side]->yields);
  for (int i = 0; i < regions[0]->yields.count && !regions[0]->owner; i++)
    require_defined(a, regions[0]->yields.items[i], regions[1]->yields.items[i]);
  for (int i = outer[1]; i < a->sides[1].claims.count && with_claims; i++)
    if (!follows(a, a->sides[1].claims.items[i])) give_up(a);
  for (int side = 0; side < 2; side++) a->sides[side].claims.count = outer[side];
}

static bool agree(algebra *a, const ir_value *wanted, const ir_value *own) {
  for (int axis = 0; axis < own->rank; axis++)
    if (!agree(a, wanted->sizes[axis], own->sizes[axis])) return false;
  return algebra_equal(a, get(&a->sides[0], wanted), get(&a->sides[1], own));
}

bool algebra_proves(term_pool *p, const inquiry *q, term *const *inputs, term *admitted) {
  algebra a = {p,
               q,
               normaliser_new(p),
               {{.function = &q->subject->spec}, {.function = &q->subject->own}},
               .admitted = admitted,
               .guard = p->yes};
  p->limit = MOST_TERMS;
  a.limb = term_variable(p, IR_I64, LEVEL_HOST, 0);
  for (int i = 0; i < MOST_INDICES; i++) {
    a.indices[i] = term_twin(p, p->places[0]);
    a.canonical[i] = term_twin(p, p->places[0]);
  }
  const ir_region *bodies[2];
  for (int side = 0; side < 2; side++) {
    const ir_function *function = a.sides[side].function->ir;
    term **values = a.sides[side].values = NEW_ARRAY(p->job, term *, function->value_count);
    for (strictness how = 0; how < STRICTNESSES; how++)
      a.sides[side].defined[how] = NEW_ARRAY(p->job, term *, function->value_count);
    bodies[side] = function->body;
    for (int i = 0; i < function->body->params.count; i++) {
      const ir_value *param = function->body->params.items[i];
      values[param->id] = term_at_all(p, inputs[i], p->places, param->rank);
    }
  }
  algebra_regions(&a, bodies, true);
  for (int i = 0; i < bodies[0]->yields.count; i++)
    if (!agree(&a, bodies[0]->yields.items[i], bodies[1]->yields.items[i])) return false;
  return true;
}
