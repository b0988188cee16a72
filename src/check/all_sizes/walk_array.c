// Walks the nodes that make and read arrays.
#include "check/all_sizes/running_sum.h"

static bool splits_a_sum(const term *t) {
  return (t->op == IR_DIV || t->op == IR_REM) && !term_is_float(t) && !term_is_const(t->args[1]) &&
         term_uncast(t->args[0])->op == IR_ADD;
}

// The `row` of `(row * w + column) / w`, or the `column` of the remainder; NULL if it has not that form.
static term *likely_digit(const term *t) {
  const term *sum = term_uncast(t->args[0]), *base = term_uncast(t->args[1]);
  for (int side = 0; side < 4; side++) {
    const term *start = sum->args[side / 2];
    if (start->op == IR_MUL && start->args[side % 2] == base)
      return t->op == IR_DIV ? start->args[!(side % 2)] : sum->args[!(side / 2)];
  }
  return NULL;
}

// A formula of the places takes a flat index apart, and the reader has just put it together.
static term *with_digits(walker *w, term *t) {
  term_pool *p = w->pool;
  term_list splits = {0};
  if (w->sums) term_collect(p, t, splits_a_sum, &splits);
  for (int i = 0; i < splits.count; i++) {
    term *digit = likely_digit(splits.items[i]);
    if (digit) digit = term_cast(p, splits.items[i]->type, digit);
    if (digit && walk_excludes(w, w->known, term_not(p, term_equal(p, splits.items[i], digit))))
      t = term_replace(p, t, splits.items[i], digit);
  }
  return t;
}

term *walk_read(walker *w, symbol array, term *const *indices, int rank) {
  term_pool *p = w->pool;
  walk_assume(w, with_digits(w, term_place(p, array.fact, indices, rank)));
  for (int i = 0; i < w->universals.count; i++)
    if (w->universals.items[i].rank == rank) walk_assume(w, term_place(p, w->universals.items[i].fact, indices, rank));
  term *element = with_digits(w, term_place(p, array.value, indices, rank));
  walk_assume(w, with_digits(w, running_facts(w, element)));
  return element;
}

void walk_indices(walker *w, const ir_node *node, term **indices) {
  const ir_value *array = ir_arg(node, 0);
  term *sizes[IR_MAX_RANK];
  walk_terms(w, ir_slice(node->args, 1, 1 + array->rank), indices);
  if (!w->function->unchecked) return;
  walk_terms(w, ir_sizes(array), sizes);
  term *inside = term_inside(w->pool, indices, sizes, array->rank);
  walk_oblige(w, PROPERTY_BOUNDS, node, term_not(w->pool, inside));
  walk_assume(w, inside);
}

static symbol scalar(const walker *w, term *value) { return (symbol){value, w->pool->yes, NULL}; }

static symbol moved(term_pool *p, symbol array, term *const *indices, int rank) {
  return (symbol){term_place(p, array.value, indices, rank), term_place(p, array.fact, indices, rank), NULL};
}

static symbol reshaped(walker *w, const ir_value *from, const ir_value *to) {
  term_pool *p = w->pool;
  term *old_sizes[IR_MAX_RANK], *sizes[IR_MAX_RANK], *indices[IR_MAX_RANK];
  walk_terms(w, ir_sizes(from), old_sizes);
  walk_terms(w, ir_sizes(to), sizes);
  indices[0] = term_flatten(p, p->places, sizes, to->rank);
  for (int axis = from->rank - 1; axis > 0; axis--) {
    indices[axis] = term_binary(p, IR_REM, indices[0], old_sizes[axis]);
    indices[0] = term_binary(p, IR_DIV, indices[0], old_sizes[axis]);
  }
  return moved(p, walk_symbol(w, from), indices, from->rank);
}

static symbol literal(walker *w, const ir_node *node) {
  enum { MOST_ELEMENTS = 256 };
  term_pool *p = w->pool;
  if (!node->args.count || node->args.count > MOST_ELEMENTS) return walk_unknown(w, ir_result(node, 0));
  term *value = walk_term(w, ir_arg(node, 0));
  for (int i = 1; i < node->args.count; i++)
    value = term_select(p, term_equal(p, p->places[0], term_int(p, i)), walk_term(w, ir_arg(node, i)), value);
  return scalar(w, value);
}

// A parallel node whose first region has been walked at unknown indices.
typedef struct spread {
  walker *walker;
  const ir_node *node;
  int rank, first_term;
  term *sizes[IR_MAX_RANK], *indices[IR_MAX_RANK];
  term *gained;
} spread;

static scope *open_scope(walker *w) {
  if (!w->kernel) return NULL;
  scope *opened = NEW(w->pool->job, scope);
  *opened = (scope){w->scope, NULL, true, w->pool->count, NULL};
  w->scope = opened;
  return opened;
}

static void close_scope(walker *w, scope *opened) {
  if (!opened) return;
  opened->open = false;
  w->scope = opened->outer;
}

static spread walk_indexed(walker *w, const ir_node *node) {
  term_pool *p = w->pool;
  spread s = {w, node, .rank = node->attr.rank, .first_term = p->count};
  if (ir_node_contains(node, is_wait)) term_give_up(p, "line %d waits inside a parallel operation", node->at.line);
  walk_terms(w, ir_slice(node->args, 0, s.rank), s.sizes);
  scope *own = open_scope(w);
  for (int axis = 0; axis < s.rank; axis++) {
    wide_int size = term_range(s.sizes[axis]).high;
    s.indices[axis] = walk_fresh(w, IR_I64, false, (interval){0, (size < IR_SIZE_LIMIT ? size : IR_SIZE_LIMIT) - 1});
    walk_bind(w, node->regions[0]->params.items[axis], scalar(w, s.indices[axis]));
  }
  branch outer = walk_enter(w, term_inside(p, s.indices, s.sizes, s.rank));
  int universals = w->universals.count;
  walk_region(w, node->regions[0]);
  if (node->op == IR_SCATTER && w->function->unchecked) {
    term *place = walk_term(w, node->regions[0]->yields.items[0]), *size = walk_term(w, ir_result(node, 0)->sizes[0]);
    walk_oblige(w, PROPERTY_BOUNDS, node, term_not(p, term_inside(p, &place, &size, 1)));
  }
  w->universals.count = universals;
  s.gained = walk_leave(w, outer);
  close_scope(w, own);
  return s;
}

static term *per_element(const substitution *change, term *variable) {
  const spread *s = change->data;
  // A running sum of inputs alone is the same wherever it was made.
  bool is_common = variable->id < s->first_term || (s->walker->sums && !(variable->flags & TERM_HAS_OPAQUE));
  return is_common ? variable : term_at_all(change->pool, variable, change->pool->places, s->rank);
}

// The array of a yield. Each element has unknowns of its own, so those of the region become functions of the places.
static symbol gathered(const spread *s, int yield) {
  term_pool *p = s->walker->pool;
  const ir_value *value = s->node->regions[0]->yields.items[yield];
  symbol inner = walk_symbol(s->walker, value);
  substitution change = term_substitution(p, value->rank ? 0 : s->first_term);
  change.replace = per_element;
  change.data = s;
  for (int axis = 0; axis < s->rank; axis++) term_bind(&change, s->indices[axis], p->places[axis]);
  for (int axis = 0; axis < value->rank; axis++) term_bind(&change, p->places[axis], p->places[s->rank + axis]);
  term *fact = term_substitute(&change, term_and(p, s->gained, inner.fact));
  return (symbol){term_substitute(&change, inner.value),
                  term_implies(p, term_inside(p, p->places, s->sizes, s->rank), fact), NULL};
}

// The array whose every element is some element of the yield's, one for which `kept` holds.
static symbol picked(const spread *s, int yield, term *source, term *kept) {
  term_pool *p = s->walker->pool;
  symbol all = gathered(s, yield);
  all.fact = term_and(p, all.fact, term_and(p, kept, term_inside(p, p->places, s->sizes, 1)));
  return moved(p, all, &source, 1);
}

static term *new_source(walker *w) {
  return term_at(w->pool, walk_fresh(w, IR_I64, false, (interval){0, IR_SIZE_LIMIT - 1}), w->pool->places[0]);
}

static void walk_filter(walker *w, const spread *s) {
  term_pool *p = w->pool;
  term *count = walk_fresh(w, IR_I64, false, (interval){0, IR_SIZE_LIMIT - 1}), *source = new_source(w);
  walk_assume(w, term_at_most(p, count, s->sizes[0]));
  walk_bind(w, ir_result(s->node, 0), scalar(w, count));
  for (int i = 1; i < s->node->results.count; i++)
    walk_bind(w, ir_result(s->node, i), picked(s, i, source, gathered(s, 0).value));
}

static void walk_put(walker *w, const spread *s) {
  term_pool *p = w->pool;
  term *offsets[IR_MAX_RANK];
  for (int axis = 0; axis < s->rank; axis++)
    offsets[axis] = term_binary(p, IR_SUB, p->places[axis], walk_term(w, ir_arg(s->node, s->rank + 1 + axis)));
  walk_bind(w, ir_result(s->node, 0),
            walk_merge(w, term_inside(p, offsets, s->sizes, s->rank), moved(p, gathered(s, 0), offsets, s->rank),
                       walk_symbol(w, ir_arg(s->node, s->rank))));
}

static term **apply(walker *w, const ir_region *op, term *const *left, term *const *right) {
  int width = op->yields.count;
  for (int i = 0; i < 2 * width; i++)
    walk_bind(w, op->params.items[i], scalar(w, i < width ? left[i] : right[i - width]));
  walk_region(w, op);
  term **results = NEW_ARRAY(w->pool->job, term *, width);
  walk_terms(w, op->yields, results);
  return results;
}

static term **new_operands(walker *w, const ir_region *op, int count) {
  term **operands = NEW_ARRAY(w->pool->job, term *, count);
  for (int i = 0; i < count; i++) {
    ir_type type = op->yields.items[i % op->yields.count]->type;
    operands[i] = w->purpose == WALK_OPERATORS ? term_variable(w->pool, type, LEVEL_HOST, TERM_HAS_DATA)
                                               : walk_fresh(w, type, false, interval_of_type(type));
  }
  return operands;
}

static term *differ(normaliser *n, term_pool *p, term *const *a, term *const *b, int count) {
  term *any = p->no;
  for (int i = 0; i < count; i++) {
    term *defined = term_and(p, term_defined(p, DEFINED_THROUGHOUT, a[i]), term_defined(p, DEFINED_THROUGHOUT, b[i]));
    if (!normaliser_equal(n, a[i], b[i]))
      any = term_or(p, any, term_and(p, defined, term_not(p, term_same(p, a[i], b[i]))));
  }
  return any;
}

static void oblige_laws(walker *w, const ir_node *node) {
  term_pool *p = w->pool;
  const ir_region *op = node->regions[1];
  int width = op->yields.count;
  term **a = new_operands(w, op, 4 * width), **b = a + width, **c = b + width, **neutral = c + width;
  walk_terms(w, ir_rest(node->args, node->attr.rank), neutral);
  obligation laws = {PROPERTY_OPERATOR, node, .witnesses = {a, 4 * width, 4 * width}};
  ir_values captures = ir_captures(p->job, node);
  for (int i = 0; i < captures.count; i++)
    PUSH(p->job, laws.witnesses, captures.items[i]->rank ? p->no : walk_term(w, captures.items[i]));
  normaliser *n = normaliser_new(p);
  for (int law = 0; law < 2; law++) {
    branch outer = walk_enter(w, p->yes);
    term *broken = law ? differ(n, p, apply(w, op, apply(w, op, a, b), c), apply(w, op, a, apply(w, op, b, c)), width)
                       : term_or(p, differ(n, p, apply(w, op, neutral, a), a, width),
                                 differ(n, p, apply(w, op, a, neutral), a, width));
    laws.is_exact = !(broken->flags & TERM_HAS_OPAQUE);
    laws.fault = term_and(p, w->known, broken);
    walk_leave(w, outer);
    if (laws.fault != p->no) PUSH(p->job, w->obligations, laws);
  }
}

// Whether a total of indices below `count` is one too, as argmin's is.
static void bound_index(walker *w, const spread *s, int member, term *const *operands, term *combined, term *known) {
  term_pool *p = w->pool;
  term *count = term_int(p, 1), *total = walk_term(w, ir_result(s->node, member));
  for (int axis = 0; axis < s->rank; axis++) count = term_binary(p, IR_MUL, count, s->sizes[axis]);
  term *left = operands[member], *right = operands[s->node->regions[1]->yields.count + member];
  if (combined->op != IR_SELECT && combined->op != IR_MIN && combined->op != IR_MAX) return;
  term *first = walk_term(w, s->node->regions[0]->yields.items[member]);
  term *starts = term_and(p, term_inside(p, s->indices, s->sizes, s->rank), s->gained);
  term *both = term_and(p, term_inside(p, &left, &count, 1), term_inside(p, &right, &count, 1));
  term *escapes = term_or(p, term_and(p, starts, term_not(p, term_inside(p, &first, &count, 1))),
                          term_and(p, both, term_not(p, term_inside(p, &combined, &count, 1))));
  if (solver_excludes(w->solver, p, term_and(p, known, escapes), EFFORT_SMALL))
    walk_assume(w, term_implies(p, term_less(p, term_int(p, 0), count), term_inside(p, &total, &count, 1)));
}

// What `all`, `any`, `minimum` and `maximum` say of every element.
static void learn_from_total(walker *w, const spread *s, term *const *operands, const term *combined) {
  term_pool *p = w->pool;
  if (term_arity(combined) != 2 || combined->args[0] != operands[1] || combined->args[1] != operands[0]) return;
  bool is_least = combined->op == IR_MIN || (combined->op == IR_AND && combined->type == IR_BOOL);
  bool is_most = combined->op == IR_MAX || (combined->op == IR_OR && combined->type == IR_BOOL);
  if ((!is_least && !is_most) || term_is_float(combined)) return;
  symbol all = gathered(s, 0);
  term *total = walk_term(w, ir_result(s->node, 0));
  term *ordered = is_least ? term_at_most(p, total, all.value) : term_at_most(p, all.value, total);
  term *applies = term_and(p, w->known, term_inside(p, p->places, s->sizes, s->rank));
  PUSH(p->job, w->universals, ((universal){s->rank, term_implies(p, applies, term_and(p, all.fact, ordered))}));
}

static void walk_operator(walker *w, const spread *s) {
  term_pool *p = w->pool;
  const ir_node *node = s->node;
  int width = node->regions[1]->yields.count;
  if (w->purpose == WALK_OPERATORS && has_own_operator(node)) oblige_laws(w, node);
  scope *own = open_scope(w);
  branch outer = walk_enter(w, term_inside(p, s->indices, s->sizes, s->rank));
  term **operands = new_operands(w, node->regions[1], 2 * width);
  term **combined = apply(w, node->regions[1], operands, operands + width);
  walk_leave(w, outer);
  close_scope(w, own);
  if (node->op != IR_REDUCE) return;
  for (int i = width; i < node->results.count; i++) walk_bind(w, ir_result(node, i), gathered(s, i));
  if (width == 1 && !w->kernel) learn_from_total(w, s, operands, combined[0]);
  for (int i = 0; i < width && w->purpose == WALK_SAFETY; i++)
    if (combined[i]->type == IR_I64) bound_index(w, s, i, operands, combined[i], w->known);
}

static void walk_parallel(walker *w, const ir_node *node) {
  term_pool *p = w->pool;
  spread s = walk_indexed(w, node);
  for (int i = 0; i < node->results.count; i++)
    walk_bind(w, ir_result(node, i), node->op == IR_TABULATE ? gathered(&s, i) : walk_unknown(w, ir_result(node, i)));
  if (node->regions[1]) walk_operator(w, &s);
  if (node->op == IR_PUT) walk_put(w, &s);
  if (node->op == IR_FILTER) walk_filter(w, &s);
  if (node->op == IR_SORT) walk_bind(w, ir_result(node, 0), picked(&s, 0, new_source(w), p->yes));
  if (node->op == IR_ARGSORT) {
    term *source = new_source(w);
    walk_bind(w, ir_result(node, 0), (symbol){source, term_less(p, source, s.sizes[0]), NULL});
  }
  if (node->op == IR_HISTOGRAM) {
    term *counts = walk_fresh(w, IR_I64, false, (interval){0, IR_SIZE_LIMIT - 1});
    walk_bind(w, ir_result(node, 0), scalar(w, term_at(p, counts, p->places[0])));
  }
  if (w->sums && s.rank == 1 && (node->op == IR_REDUCE || node->op == IR_SCAN || node->op == IR_HISTOGRAM))
    running_results(w, node, s.indices[0], s.gained);
}

void walk_array_node(walker *w, const ir_node *node) {
  term_pool *p = w->pool;
  if (ir_is_parallel(node->op)) {
    walk_parallel(w, node);
    if (node->op == IR_TABULATE && node->attr.rank > 2 && w->purpose == WALK_SAFETY)
      walk_assume_count_fits(w, ir_result(node, 0));
    return;
  }
  const ir_value *result = ir_result(node, 0);
  term *indices[IR_MAX_RANK];
  if (node->op == IR_INDEX || node->op == IR_UPDATE) walk_indices(w, node, indices);
  if (node->op == IR_EMPTY && result->rank > 1 && w->function->unchecked) walk_assume_count_fits(w, result);
  symbol made;
  switch (node->op) {
  case IR_INDEX: made = scalar(w, walk_read(w, walk_symbol(w, ir_arg(node, 0)), indices, ir_arg(node, 0)->rank)); break;
  case IR_UPDATE:
    made = walk_merge(w, term_all_equal(p, p->places, indices, result->rank),
                      walk_symbol(w, ir_arg(node, 1 + result->rank)), walk_symbol(w, ir_arg(node, 0)));
    break;
  case IR_RESHAPE: made = reshaped(w, ir_arg(node, 0), result); break;
  case IR_COUNTERS: made = scalar(w, term_number(p, result->type, 0)); break;
  case IR_LITERAL: made = literal(w, node); break;
  default: made = w->sums && !w->kernel ? scalar(w, walk_garbage(w, result)) : walk_unknown(w, result); break;
  }
  walk_bind(w, result, made);
}
