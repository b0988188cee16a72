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

static bool is_index(const term *t) { return t->op == TERM_VARIABLE && t->flags & TERM_HAS_PLACE; }

static bool depends_on(algebra *a, term *t, const term *index) {
  term_list found = {0};
  if (t->flags & TERM_HAS_PLACE) term_collect(a->pool, t, is_index, &found);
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

static void evaluate_node(algebra *a, algebra_side *s, const ir_node *node);

static void evaluate_region(algebra *a, algebra_side *s, const ir_region *region, term *condition) {
  term *outer = a->guard;
  a->guard = term_and(a->pool, outer, condition);
  IR_EACH_NODE(node, region) evaluate_node(a, s, node);
  a->guard = outer;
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
  for (int i = 0; i < node->results.count; i++) {
    if (body->yields.items[i]->rank) give_up(a);
    term *result = get(s, body->yields.items[i]);
    if (node->op == IR_TABULATE) {
      substitution placed = term_substitution(p, 0);
      placed.needed = TERM_HAS_PLACE;
      for (int axis = 0; axis < rank; axis++) term_bind(&placed, a->indices[outer + axis], p->places[axis]);
      result = term_substitute(&placed, result);
    }
    for (; node->op == IR_REDUCE && a->depth > outer; a->depth--) {
      const ir_node *combine = node->regions[1]->yields.items[0]->node;
      if (has_own_operator(node) || node->results.count > 1 || !combine || result->flags & TERM_WILD) give_up(a);
      term *size = sizes[a->depth - 1 - outer];
      result = combine->op == IR_ADD ? algebra_sum(a, result, size) : reduction_atom(a, combine->op, result, size);
    }
    s->values[ir_result(node, i)->id] = result;
  }
  a->depth = outer;
}

static void evaluate_if(algebra *a, algebra_side *s, const ir_node *node) {
  term *condition = get(s, ir_arg(node, 0));
  for (int side = 0; side < 2; side++)
    evaluate_region(a, s, node->regions[side], side ? term_not(a->pool, condition) : condition);
  for (int i = 0; i < node->results.count; i++)
    s->values[ir_result(node, i)->id] = term_select(a->pool, condition, get(s, node->regions[0]->yields.items[i]),
                                                    get(s, node->regions[1]->yields.items[i]));
}

static term *evaluate_value(algebra *a, algebra_side *s, const ir_node *node) {
  term_pool *p = a->pool;
  term *args[2 + IR_MAX_RANK] = {0};
  if (node->results.count != 1 || node->args.count > (int)COUNT_OF(args)) give_up(a);
  const ir_value *result = ir_result(node, 0);
  for (int i = 0; i < node->args.count; i++) args[i] = get(s, ir_arg(node, i));
  if (node->op == IR_CONST) return term_const(p, result->type, node->attr.word);
  if (node->op == IR_INDEX) return term_place(p, args[0], args + 1, node->args.count - 1);
  if (node->op == IR_RESHAPE && ir_arg(node, 0)->rank == result->rank) {
    for (int axis = 1; axis < result->rank; axis++)
      if (!normaliser_equal(a->normaliser, get(s, ir_arg(node, 0)->sizes[axis]), args[1 + axis])) give_up(a);
    return args[0];
  }
  if (!ir_is_scalar_op(node->op)) give_up(a);
  if (ir_is_float(result->type) && (node->op == IR_DIV || node->op == IR_RSQRT))
    add_claim(a, s, term_binary(p, IR_NE, args[node->args.count - 1], term_number(p, result->type, 0)));
  return term_make(p, node->op, result->type, args);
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
  return false;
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
  for (int i = outer[1]; i < a->sides[1].claims.count && with_claims; i++)
    if (!follows(a, a->sides[1].claims.items[i])) give_up(a);
  for (int side = 0; side < 2; side++) a->sides[side].claims.count = outer[side];
}

static bool agree(algebra *a, const ir_value *wanted, const ir_value *own) {
  for (int axis = 0; axis < own->rank; axis++)
    if (!agree(a, wanted->sizes[axis], own->sizes[axis])) return false;
  return algebra_equal(a, get(&a->sides[0], wanted), get(&a->sides[1], own));
}

bool algebra_proves(term_pool *p, const inquiry *q, term *const *inputs) {
  algebra a = {
      p, q, normaliser_new(p), {{.function = &q->subject->spec}, {.function = &q->subject->own}}, .guard = p->yes};
  p->limit = MOST_TERMS;
  for (int i = 0; i < MOST_INDICES; i++) {
    a.indices[i] = term_twin(p, p->places[0]);
    a.canonical[i] = term_twin(p, p->places[0]);
  }
  const ir_region *bodies[2];
  for (int side = 0; side < 2; side++) {
    const ir_function *function = a.sides[side].function->ir;
    term **values = a.sides[side].values = NEW_ARRAY(p->job, term *, function->value_count);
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
