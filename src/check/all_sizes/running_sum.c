// Makes running sums, and states all that is known of them.
#include "check/all_sizes/running_sum.h"

enum { MOST_PARAMETERS = 4, MOST_TOTAL_DEPTH = 16, MOST_UNWRAPPED = 10 };
#define MOST_COUNTED ((int64_t)1 << 60) // a sum that rises stays here once it gets this far

typedef struct running_sum {
  term *summand; // of the `slots`
  int parameters;
  term *function; // of the parameters and then the index
  term *fact;     // about the summand at the first place, if it is a name for a count; else NULL
} running_sum;

struct running_sums {
  bool of_values;
  term *index, *slots[MOST_PARAMETERS]; // may be any i64
  LIST(running_sum) all;
};

running_sums *running_sums_new(term_pool *p, bool of_values) {
  running_sums *made = NEW(p->job, running_sums);
  made->of_values = of_values;
  made->index = term_variable(p, IR_I64, LEVEL_HOST, 0);
  for (int i = 0; i < MOST_PARAMETERS; i++) made->slots[i] = term_variable(p, IR_I64, LEVEL_HOST, 0);
  return made;
}

bool running_follows(const walker *w, ir_type type) {
  return w->sums && (ir_is_integer(type) || (w->sums->of_values && ir_is_float(type)));
}

// A wide integer that wraps to `t`, in which additions are exact.
static term *unwrapped(term_pool *p, term *t, int depth) {
  term *const *args = t->args;
  if (depth && (t->op == IR_ADD || t->op == IR_SUB))
    return term_binary(p, t->op, unwrapped(p, args[0], depth - 1), unwrapped(p, args[1], depth - 1));
  if (depth && t->op == IR_SELECT)
    return term_select(p, args[0], unwrapped(p, args[1], depth - 1), unwrapped(p, args[2], depth - 1));
  bool narrows = t->op == IR_CAST && t->type != TERM_WIDE && !term_is_float(args[0]) &&
                 (args[0]->type == TERM_WIDE || ir_type_size(args[0]->type) >= ir_type_size(t->type));
  return depth && narrows ? unwrapped(p, args[0], depth - 1) : term_wide(p, t);
}

term *running_differs(term_pool *p, term *a, term *b) {
  if (term_is_float(a)) return term_not(p, term_same(p, a, b));
  return term_binary(p, IR_NE, unwrapped(p, a, MOST_UNWRAPPED), unwrapped(p, b, MOST_UNWRAPPED));
}

static running_sum sum_of(const walker *w, const term *point) {
  int indices = 0;
  for (; point->op == TERM_AT; point = point->args[0]) indices++;
  for (const running_sum *s = w->sums->all.items; s != END_OF(w->sums->all); s++)
    if (s->function == point && s->parameters + 1 == indices) return *s;
  return (running_sum){0};
}

static term *summand_at(walker *w, const term *point, term *index) {
  running_sum s = sum_of(w, point);
  substitution given = term_substitution(w->pool, 0);
  term_bind(&given, w->sums->index, index);
  for (int i = s.parameters - 1; i >= 0; i--) {
    point = point->args[0];
    term_bind(&given, w->sums->slots[i], point->args[1]);
  }
  return term_substitute(&given, s.summand);
}

term *running_step(walker *w, term *point) {
  term_pool *p = w->pool;
  running_sum s = sum_of(w, point);
  if (!s.function) return p->yes;
  term *index = point->args[1], *limit = term_int(p, IR_SIZE_LIMIT);
  term *next = term_binary(p, IR_ADD, point, summand_at(w, point, index));
  if (s.function->flags & TERM_RISES) next = term_binary(p, IR_MIN, next, term_int(p, MOST_COUNTED));
  term *after = term_at(p, point->args[0], term_binary(p, IR_ADD, index, term_int(p, 1)));
  return term_implies(p, term_inside(p, &index, &limit, 1), term_same(p, after, next));
}

term *running_between(walker *w, ir_type type, term *point, term *index, term *from, term *to) {
  term_pool *p = w->pool;
  term *last = term_replace(p, point, index, term_cast(p, IR_I64, to));
  term *first = term_replace(p, point, index, term_cast(p, IR_I64, from));
  return term_cast(p, type, term_binary(p, IR_SUB, last, first));
}

static void find_points(walker *w, term *t, bool is_wanted, int depth, term_list *found) {
  if (is_wanted && sum_of(w, t).function) PUSH(w->pool->job, *found, t);
  if (!depth || (t->op != IR_ADD && t->op != IR_SUB && t->op != IR_CAST && t->op != IR_SELECT)) return;
  for (int i = t->op == IR_SELECT; i < term_arity(t) && found->count < MOST_TOTAL_DEPTH; i++)
    find_points(w, t->args[i], is_wanted != (t->op == IR_SUB && i), depth - 1, found);
}

term_list running_points(walker *w, term *total, bool subtracted) {
  term_list found = {0};
  find_points(w, total, !subtracted, MOST_TOTAL_DEPTH, &found);
  return found;
}

static bool has_part(term_pool *p, term *t, term *part) {
  term_list unknowns = {0};
  term_collect(p, t, term_is_variable, &unknowns);
  for (int i = 0; i < unknowns.count; i++)
    if (unknowns.items[i] == part) return true;
  return false;
}

// The largest integers in it that do not depend on the index, and are not the same throughout the function.
static void find_parameters(term_pool *p, term *t, term *index, term_list *found, int *budget) {
  if (!(t->flags & (TERM_HAS_OPAQUE | TERM_HAS_PLACE)) || t == index || --*budget < 0) return;
  if (ir_is_integer(t->type) && t->type != TERM_WIDE && !has_part(p, t, index)) {
    for (int i = 0; i < found->count; i++)
      if (found->items[i] == t) return;
    PUSH(p->job, *found, t);
    return;
  }
  for (const term *at = t; at->op == TERM_AT; at = at->args[0]) find_parameters(p, at->args[1], index, found, budget);
  for (int i = 0; i < term_arity(t) && t->op != TERM_AT; i++) find_parameters(p, t->args[i], index, found, budget);
}

// The function is newer than the summand's unknowns and has their level, so whatever renames those renames it too.
static term *function_for(walker *w, term *summand, int parameters) {
  term_pool *p = w->pool;
  bool rises = !term_is_float(summand) && term_range(summand).low >= 0 && term_range(summand).high <= MOST_COUNTED;
  if ((!rises && !w->sums->of_values) || summand->flags & TERM_HAS_PLACE || is_irregular(p, summand)) return NULL;
  if (!term_is_float(summand)) summand = rises ? term_cast(p, IR_I64, summand) : unwrapped(p, summand, MOST_UNWRAPPED);
  for (const running_sum *s = w->sums->all.items; s != END_OF(w->sums->all); s++)
    if (s->summand == summand && s->parameters == parameters) return s->function;
  unsigned flags = !rises ? 0 : term_range(summand).high > 1 ? TERM_RISES : TERM_RISES | TERM_RISES_BY_ONE;
  term *function = term_ranged(p, summand->type, summand->level, flags | (summand->flags & TERM_HAS_OPAQUE),
                               rises ? (interval){0, MOST_COUNTED} : interval_of_type(summand->type));
  PUSH(p->job, w->sums->all, ((running_sum){summand, parameters, function, NULL}));
  return function;
}

static term *point_of(term_pool *p, term *function, term_list parameters, term *place) {
  for (int i = 0; i < parameters.count; i++) function = term_at(p, function, term_cast(p, IR_I64, parameters.items[i]));
  return term_at(p, function, place);
}

// The oldest count that has been spelt in another way, or else the point itself.
static term *oldest_alike(walker *w, term *point, term_list parameters, term *premise) {
  enum { MOST_TRIED = 6 };
  term_pool *p = w->pool;
  const term *own = term_function(point);
  term *place = point->args[1];
  for (int i = 0, tried = 0; w->sums->all.items[i].function != own && tried < MOST_TRIED; i++) {
    running_sum old = w->sums->all.items[i];
    if (old.parameters != parameters.count || !(old.function->flags & own->flags & TERM_RISES_BY_ONE)) continue;
    term *other = point_of(p, old.function, parameters, place);
    term *differs = term_binary(p, IR_NE, summand_at(w, point, place), summand_at(w, other, place));
    query q = {term_and(p, premise, differs), ENCODE_INTEGERS, .effort = EFFORT_SMALL};
    if (solver_ask(w->solver, p, &q) == ANSWER_NEVER) return other;
    tried++;
  }
  return point;
}

// The point at `place` of the summand's own running sum, where it depends on the index only through that place.
static term *new_point(walker *w, term *summand, term *index, term *place, term *premise) {
  enum { MOST_PARTS = 400 };
  term_pool *p = w->pool;
  term_list parameters = {0};
  find_parameters(p, term_replace(p, summand, place, index), index, &parameters, &(int){MOST_PARTS});
  if (parameters.count > MOST_PARAMETERS) return NULL;
  term *slots[MOST_PARAMETERS];
  for (int i = 0; i < parameters.count; i++) slots[i] = term_cast(p, parameters.items[i]->type, w->sums->slots[i]);
  substitution named = term_substitution(p, 0);
  term_bind(&named, place, w->sums->index);
  for (int i = 0; i < parameters.count; i++) term_bind(&named, parameters.items[i], slots[i]);
  summand = term_substitute(&named, summand);
  term *function = has_part(p, summand, index) ? NULL : function_for(w, summand, parameters.count);
  return function ? oldest_alike(w, point_of(p, function, parameters, place), parameters, premise) : NULL;
}

term *running_guess(walker *w, term *summand, term *index, term *premise) {
  term_pool *p = w->pool;
  if (!has_part(p, summand, index)) return NULL;
  term_list starts = running_points(w, summand, true), reads = {0};
  for (int i = 0; i < starts.count; i++)
    if (has_part(p, starts.items[i]->args[1], index)) return starts.items[i];
  term_collect(p, summand, term_is_application, &reads);
  for (int i = 0; i < reads.count; i++) {
    term *place = reads.items[i]->args[1];
    if (place->op != IR_ADD || (place->args[0] != index && place->args[1] != index)) continue;
    term *point = new_point(w, summand, index, place, premise);
    if (point) return point;
  }
  return new_point(w, summand, index, index, premise);
}

// Element `at` of an array of counts: `from` and `to` are points of one sum.
typedef struct tally {
  term *is_inside, *value, *from, *to;
} tally;

static tally tally_at(term_pool *p, tally all, term *at) {
  return (tally){term_place(p, all.is_inside, &at, 1), term_place(p, all.value, &at, 1),
                 term_place(p, all.from, &at, 1), term_place(p, all.to, &at, 1)};
}

static term *counts_thing(walker *w, tally t, term *thing) {
  term_pool *p = w->pool;
  term *is_between = term_and(p, term_at_most(p, t.from->args[1], thing), term_less(p, thing, t.to->args[1]));
  return term_and(p, term_and(p, t.is_inside, is_between), term_less(p, term_int(p, 0), summand_at(w, t.from, thing)));
}

// Whether each element is at most a count of things below `end`, and no thing is counted for two of them.
static bool counts_each_once(walker *w, tally all, term *end) {
  term_pool *p = w->pool;
  term *at = term_ranged(p, IR_I64, LEVEL_HOST, 0, term_range(p->places[0]));
  term *elsewhere = term_twin(p, at), *thing = term_twin(p, at);
  tally one = tally_at(p, all, at), other = tally_at(p, all, elsewhere);
  term *value = term_wide(p, one.value), *zero = term_exact(p, 0);
  term *most = term_binary(p, IR_MAX, term_wide(p, term_binary(p, IR_SUB, one.to, one.from)), zero);
  term *exceeds = term_or(p, term_less(p, most, value), term_less(p, end, one.to->args[1]));
  term *both = term_and(p, counts_thing(w, one, thing), counts_thing(w, other, thing));
  return walk_excludes(w, w->known, term_and(p, one.is_inside, term_or(p, exceeds, term_less(p, value, zero)))) &&
         walk_excludes(w, w->known, term_and(p, both, term_less(p, at, elsewhere)));
}

void running_bound(walker *w, const ir_value *value) {
  term_pool *p = w->pool;
  if (w->kernel || value->rank != 1 || !ir_is_integer(value->type)) return;
  symbol array = walk_symbol(w, value);
  term *size = walk_term(w, value->sizes[0]);
  term_list starts = running_points(w, array.value, true), ends = running_points(w, array.value, false);
  if (!starts.count || !ends.count || !(term_function(starts.items[0])->flags & TERM_RISES_BY_ONE) ||
      !(starts.items[0]->args[0]->flags & TERM_HAS_PLACE))
    return;
  term *last = ends.items[0]->args[1];
  term *end =
      last->op == IR_MIN && last->flags & TERM_HAS_PLACE ? last->args[last->args[0]->flags & TERM_HAS_PLACE] : last;
  tally all = {term_inside(p, p->places, &size, 1), array.value, starts.items[0],
               term_at(p, starts.items[0]->args[0], last)};
  if (end->flags & TERM_HAS_PLACE || term_range(end).high > IR_SIZE_LIMIT || !counts_each_once(w, all, end)) return;
  end = term_binary(p, IR_MAX, end, term_int(p, 0));
  wide_int highest = interval_of_type(array.value->type).high;
  if (term_range(end).high < highest) highest = term_range(end).high;
  term *counts = walk_fresh(w, array.value->type, false, (interval){0, highest});
  term *total = function_for(w, term_at(p, counts, w->sums->index), 0), *element = term_at(p, counts, p->places[0]);
  if (!total) return;
  walk_assume(w, term_at_most(p, term_at(p, total, size), end));
  term *fact = term_implies(p, all.is_inside, term_and(p, array.fact, term_equal(p, element, array.value)));
  fact = term_and(p, fact, running_step(w, term_at(p, total, p->places[0])));
  w->sums->all.items[w->sums->all.count - 1].fact = term_implies(p, w->known, fact);
  walk_bind(w, value, (symbol){element, fact, NULL});
}

term *running_facts(walker *w, term *element) {
  term_list points = w->sums ? running_points(w, element, false) : (term_list){0};
  term *fact = points.count ? sum_of(w, points.items[0]).fact : NULL;
  if (!fact) return w->pool->yes;
  term *index = points.items[0]->args[1], *limit = term_int(w->pool, IR_SIZE_LIMIT);
  // Who reads where a stretch ends also reads its length.
  if (index->op == IR_ADD && term_is_const(index->args[1]) && index->args[0]->op != IR_SUB) return w->pool->yes;
  return term_implies(w->pool, term_inside(w->pool, &index, &limit, 1), term_place(w->pool, fact, &index, 1));
}

// The sum of the summand below `end`, which is at most the node's size; or NULL.
static term *total_below(walker *w, term *summand, term *index, term *premise, term *end) {
  term_pool *p = w->pool;
  term *point = is_irregular(p, summand) ? NULL : running_guess(w, summand, index, premise);
  if (!point) return NULL;
  term *moved = running_between(w, summand->type, point, index, index, term_binary(p, IR_ADD, index, term_int(p, 1)));
  term *differs = term_and(p, running_step(w, point), running_differs(p, moved, summand));
  return walk_excludes(w, w->known, term_and(p, premise, differs))
             ? running_between(w, summand->type, point, index, term_int(p, 0), end)
             : NULL;
}

void running_results(walker *w, const ir_node *node, term *index, term *gained) {
  term_pool *p = w->pool;
  term *size = walk_term(w, ir_arg(node, 0)), *premise = term_and(p, term_inside(p, &index, &size, 1), gained);
  ir_values yields = node->regions[0]->yields;
  if (!term_is_variable(index) || term_range(size).low < 0) return;
  if (node->op == IR_HISTOGRAM) {
    term *is_counted = term_cast(p, IR_I64, term_equal(p, p->places[0], walk_term(w, yields.items[0])));
    term *bins = walk_term(w, ir_arg(node, 1));
    term *counts = total_below(w, is_counted, index, term_and(p, premise, term_inside(p, p->places, &bins, 1)), size);
    if (counts) walk_bind(w, ir_result(node, 0), (symbol){counts, p->yes, NULL});
    running_bound(w, ir_result(node, 0));
    return;
  }
  term *end = node->op == IR_SCAN ? term_binary(p, IR_ADD, p->places[0], term_int(p, 1)) : size;
  for (int i = 0; i < node->regions[1]->yields.count; i++) {
    if (ir_plain_operator(node->regions[1], i) != IR_ADD || !running_follows(w, yields.items[i]->type)) continue;
    term *total = total_below(w, walk_term(w, yields.items[i]), index, premise, end);
    if (total) walk_bind(w, ir_result(node, i), (symbol){total, p->yes, NULL});
  }
}
