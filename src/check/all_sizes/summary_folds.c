// Totals of an operator that makes no sum, and need not commute. An unknown function names the spec's total over any
// stretch of its terms, of which those past the last count for nothing. The function's formulas are then read from the
// elements up: whatever is the operator on two neighbouring stretches is the total over both.
#include "check/all_sizes/summary.h"

enum { MOST_FOLDS = 6000 };

struct monoid {
  summariser spec;
  meaning *frame;
  const ir_region *op;
  int width;
  term *size;
  term **terms, **neutral; // the first at the place
  term **totals;           // functions of where a stretch starts and ends
  term **clipped;          // the same for one that is not empty, and ends within the terms
};

// Formulas that are the total over a stretch.
typedef struct fold {
  term *from, *to;
  term **members;
} fold;
typedef LIST(fold) folds;

// A term that the formulas take under a condition on indices alone.
typedef struct choice {
  term *condition, *taken;
} choice;

typedef struct search {
  summariser *summariser;
  monoid *monoid;
  term *premise;
  bool *is_present; // by term, up to `known`
  int known;
  LIST(choice) choices;
  folds found;
  folds elements; // each of which is a total only if it is among the terms
} search;

static term **applied(summariser *s, const ir_region *op, meaning *frame, term *const *left, term *const *right) {
  int width = op->yields.count;
  term **results = NEW_ARRAY(s->pool->job, term *, width);
  for (int i = 0; i < 2 * width; i++)
    frame[op->params.items[i]->id] = (meaning){.formula = i < width ? left[i] : right[i - width]};
  summarise_region(s, op, (team){&frame, 1, -1});
  for (int k = 0; k < width; k++) results[k] = formula_of(s, frame, op->yields.items[k]);
  return results;
}

static term **combined(monoid *m, term *const *left, term *const *right) {
  return applied(&m->spec, m->op, m->frame, left, right);
}

static term *total_over(term_pool *p, const monoid *m, int member, term *from, term *to) {
  return term_at(p, term_at(p, m->totals[member], from), to);
}

// The member whose total the term is, or -1.
static int member_named(const monoid *m, const term *t) {
  for (int k = 0; k < m->width && t->op == TERM_AT && t->args[0]->op == TERM_AT; k++)
    if (t->args[0]->args[0] == m->totals[k]) return k;
  return -1;
}

static term *is_empty(term_pool *p, const monoid *m, term *from, term *to) {
  return term_or(p, term_at_most(p, m->size, from), term_at_most(p, to, from));
}

static bool is_index(const term *t) { return term_range(t).low >= 0 && term_range(t).high < (wide_int)1 << 62; }

static void mark(search *s, term *t) {
  if (s->is_present[t->id]) return;
  s->is_present[t->id] = true;
  term_pool *p = s->summariser->pool;
  // A choice of a bool and a constant has become an AND or an OR.
  bool is_logic = t->type == IR_BOOL && (t->op == IR_AND || t->op == IR_OR) && t->flags & TERM_HAS_DATA;
  for (int side = 0; side < 2 && (t->op == IR_SELECT || is_logic); side++) {
    term *test = t->args[is_logic ? side : 0];
    if (test->flags & TERM_HAS_DATA) continue;
    test = (is_logic ? t->op == IR_OR : side) ? term_not(p, test) : test;
    PUSH(p->job, s->choices, ((choice){test, t->args[is_logic ? !side : 1 + side]}));
  }
  for (int i = 0; i < term_arity(t); i++) mark(s, t->args[i]);
}

static bool is_present(const search *s, const term *t) {
  return t->id < s->known && s->is_present[t->id] && !term_is_const(t);
}

// Whether the formulas have a member that its operands lack.
static bool is_computed(const search *s, term *const *members, term *const *left, term *const *right) {
  for (int k = 0; k < s->monoid->width; k++)
    if (members[k] != left[k] && members[k] != right[k] && is_present(s, members[k])) return true;
  return false;
}

static void keep(search *s, folds *list, fold made) {
  for (const fold *old = list->items; old != END_OF(*list); old++) {
    bool is_same = old->from == made.from && old->to == made.to;
    for (int k = 0; k < s->monoid->width && is_same; k++) is_same = old->members[k] == made.members[k];
    if (is_same) return;
  }
  if (list->count < MOST_FOLDS) PUSH(s->summariser->pool->job, *list, made);
}

// `made` is a total where `needs` holds, and so is `shorter` where the stretch has nothing from `rest` on. Keeps a
// choice between the two that the formulas have.
static void keep_guarded(search *s, fold made, term *needs, term *const *shorter, term *rest) {
  term_pool *p = s->summariser->pool;
  int width = s->monoid->width;
  for (const choice *c = s->choices.items; c != END_OF(s->choices); c++) {
    int k = 0;
    while (k < width && (c->taken != made.members[k] || term_is_const(c->taken))) k++;
    if (k == width || !is_present(s, merge_terms(p, c->condition, c->taken, shorter[k])) ||
        !sums_imply(s->summariser->sums, s->premise,
                    term_select(p, c->condition, needs, is_empty(p, s->monoid, rest, made.to))))
      continue;
    fold guarded = {made.from, made.to, NEW_ARRAY(p->job, term *, width)};
    for (k = 0; k < width; k++) guarded.members[k] = merge_terms(p, c->condition, made.members[k], shorter[k]);
    keep(s, &s->found, guarded);
  }
}

static void add_element(search *s, fold before, fold element, bool is_alone) {
  term **members = is_alone ? element.members : combined(s->monoid, before.members, element.members);
  if (!is_alone && !is_computed(s, members, before.members, before.members)) return;
  term *needs = term_less(s->summariser->pool, element.from, s->monoid->size);
  fold made = {before.from, element.to, members};
  int count = s->found.count;
  keep_guarded(s, made, needs, before.members, element.from);
  if (count == s->found.count && sums_imply(s->summariser->sums, s->premise, needs)) keep(s, &s->found, made);
}

static void add_neighbours(search *s, fold left, fold right) {
  if (left.to != right.from) return;
  fold made = {left.from, right.to, combined(s->monoid, left.members, right.members)};
  if (!is_computed(s, made.members, left.members, right.members)) return;
  keep(s, &s->found, made);
  keep_guarded(s, made, s->summariser->pool->yes, left.members, right.from);
}

static void add_read(search *s, term *read) {
  term_pool *p = s->summariser->pool;
  monoid *m = s->monoid;
  normaliser *n = s->summariser->sums->normaliser;
  bool is_total = member_named(m, read) >= 0;
  term *start = is_total ? read->args[0]->args[1] : read->args[1];
  term *end = is_total ? read->args[1] : term_binary(p, IR_ADD, start, term_int(p, 1));
  fold made = {normal_form(n, start), normal_form(n, end), NEW_ARRAY(p->job, term *, m->width)};
  if (!is_index(made.from) || !is_index(made.to) || !is_index(normal_form(n, term_binary(p, IR_SUB, end, start))))
    return;
  for (int k = 0; k < m->width; k++)
    made.members[k] = is_total ? total_over(p, m, k, start, end) : term_place(p, m->terms[k], &start, 1);
  keep(s, is_total ? &s->found : &s->elements, made);
}

static folds find_folds(summariser *own, term *premise, term *const *formulas, int count) {
  term_pool *p = own->pool;
  monoid *m = own->sums->monoid;
  search s = {own, m, premise, NEW_ARRAY(p->job, bool, p->count), .known = p->count};
  term_list reads = {0};
  for (int i = 0; i < count; i++) mark(&s, formulas[i]);
  for (int i = 0; i < count; i++) term_collect(p, formulas[i], is_input_read, &reads);
  for (int i = 0; i < reads.count; i++) add_read(&s, reads.items[i]);
  for (int i = 0; i < 2 * s.elements.count; i++) {
    fold element = s.elements.items[i / 2];
    add_element(&s, (fold){element.from, element.from, m->neutral}, element, i % 2);
  }
  for (int i = 0; i < s.found.count; i++) {
    fold one = s.found.items[i];
    term_check_time(p);
    keep_guarded(&s, one, p->yes, m->neutral, one.from);
    add_neighbours(&s, (fold){one.from, one.from, m->neutral}, one);
    add_neighbours(&s, one, (fold){one.to, one.to, m->neutral});
    for (int k = 0; k < i; k++) {
      add_neighbours(&s, s.found.items[k], one);
      add_neighbours(&s, one, s.found.items[k]);
    }
    for (int k = 0; k < s.elements.count; k++)
      if (s.elements.items[k].from == one.to) add_element(&s, one, s.elements.items[k], false);
  }
  return s.found;
}

static bool is_choice(const term *t) { return t->type == IR_BOOL && t->op == IR_AND && !(t->flags & TERM_HAS_DATA); }

// A launch's result is a choice by whether its writer ran, which would hide it from the operator.
static term *without_settled_choices(summariser *s, term *premise, term *t) {
  term_pool *p = s->pool;
  term_list conditions = {0}, settled = {0};
  term_collect(p, t, is_choice, &conditions);
  for (int i = 0; i < conditions.count; i++)
    if (sums_imply(s->sums, premise, conditions.items[i])) PUSH(p->job, settled, conditions.items[i]);
  substitution decided = term_substitution(p, 0);
  for (int i = 0; i < settled.count; i++) term_bind(&decided, settled.items[i], p->yes);
  return term_substitute(&decided, t);
}

// Spells the formulas with totals, where the premise holds, and gives those.
static folds name_folds(summariser *s, term *premise, term **formulas, int count) {
  term_pool *p = s->pool;
  const monoid *m = s->sums->monoid;
  for (int i = 0; i < count; i++) formulas[i] = without_settled_choices(s, premise, formulas[i]);
  folds all = find_folds(s, premise, formulas, count);
  substitution named = term_substitution(p, 0);
  for (const fold *f = all.items; f != END_OF(all); f++)
    for (int k = 0; k < m->width; k++) term_bind(&named, f->members[k], total_over(p, m, k, f->from, f->to));
  for (int i = 0; i < count; i++) formulas[i] = term_substitute(&named, formulas[i]);
  return all;
}

// The solver then knows which stretches are the same.
static bool follows(summariser *s, term *premise, term *claim) {
  term_pool *p = s->pool;
  const monoid *m = s->sums->monoid;
  if (claim->flags & (TERM_HAS_SUM | TERM_HAS_OPAQUE | TERM_HAS_PARTIAL)) return false;
  term_list reads = {0};
  term_collect(p, claim, is_input_read, &reads);
  substitution clip = term_substitution(p, 0);
  for (int i = 0; i < reads.count; i++) {
    int k = member_named(m, reads.items[i]);
    if (k < 0) continue;
    term *from = reads.items[i]->args[0]->args[1], *to = reads.items[i]->args[1];
    term *inside = term_at(p, term_at(p, m->clipped[k], from), term_binary(p, IR_MIN, to, m->size));
    term_bind(&clip, reads.items[i], term_select(p, is_empty(p, m, from, to), m->neutral[k], inside));
  }
  term *fails = term_and(p, term_not(p, term_substitute(&clip, claim)), without_sums(p, premise));
  return solver_excludes_by_form(s->sums->solver, p, term_and(p, s->sums->facts, fails), EFFORT_USUAL);
}

bool folds_equal(summariser *s, term *premise, term *own, term *wanted) {
  name_folds(s, premise, &own, 1);
  return !(own->flags & TERM_HAS_PARTIAL) && follows(s, premise, term_same(s->pool, own, wanted));
}

static term **any_operands(term_pool *p, const ir_region *op) {
  term **operands = NEW_ARRAY(p->job, term *, op->params.count);
  for (int i = 0; i < op->params.count; i++) operands[i] = term_variable(p, op->params.items[i]->type, LEVEL_HOST, 0);
  return operands;
}

// `terms` are at the place.
static monoid *new_monoid(summariser *s, const ir_node *node, meaning *frame, term **terms) {
  term_pool *p = s->pool;
  int width = node->results.count;
  monoid *m = NEW(p->job, monoid);
  *m = (monoid){*s,
                frame,
                node->regions[1],
                width,
                formula_of(s, frame, ir_arg(node, 0)),
                terms,
                NEW_ARRAY(p->job, term *, width),
                NEW_ARRAY(p->job, term *, width),
                NEW_ARRAY(p->job, term *, width)};
  term **operands = any_operands(p, m->op), **results = combined(m, operands, operands + width);
  unsigned flags = m->size->flags;
  for (int k = 0; k < width; k++) {
    m->neutral[k] = formula_of(s, frame, ir_arg(node, 1 + k));
    flags |= m->neutral[k]->flags | terms[k]->flags | results[k]->flags;
  }
  if (flags & (TERM_HAS_SUM | TERM_HAS_OPAQUE | TERM_HAS_PARTIAL | TERM_WILD)) return NULL;
  for (int k = 0; k < width; k++) {
    m->totals[k] = term_variable(p, terms[k]->type, LEVEL_HOST,
                                 TERM_HAS_DATA | (term_is_float(terms[k]) ? flags & TERM_INFINITE : 0));
    m->clipped[k] = term_twin(p, m->totals[k]);
  }
  return m;
}

static bool is_same_monoid(summariser *s, const ir_node *node, meaning *frame) {
  monoid *m = s->sums->monoid;
  const ir_region *op = node->regions[1];
  for (int k = 0; k < m->width; k++)
    if (op->yields.count != m->width || op->yields.items[k]->type != m->op->yields.items[k]->type) return false;
  term **operands = any_operands(s->pool, op), **wanted = combined(m, operands, operands + m->width);
  term **own = applied(s, op, frame, operands, operands + m->width);
  for (int k = 0; k < m->width; k++)
    if (own[k] != wanted[k] || formula_of(s, frame, ir_arg(node, 1 + k)) != m->neutral[k]) return false;
  return true;
}

// Where the stretch starts that the terms at `index` are the total of, if the next one starts at its end; or NULL.
static term *find_stretches(summariser *s, term *index, term *inside, term **terms) {
  term_pool *p = s->pool;
  const monoid *m = s->sums->monoid;
  term *premise = term_and(p, s->path, inside), *claim = p->yes;
  for (int k = 0; k < m->width; k++)
    if (!(terms[k] = resolve_results(s, terms[k], 0))) return NULL;
  folds all = name_folds(s, premise, terms, m->width);
  if (!all.count) return NULL;
  fold last = all.items[all.count - 1];
  for (int k = 0; k < m->width; k++)
    claim = term_and(p, claim, term_same(p, terms[k], total_over(p, m, k, last.from, last.to)));
  term *next = term_replace(p, last.from, index, term_binary(p, IR_ADD, index, term_int(p, 1)));
  return normaliser_equal(s->sums->normaliser, next, last.to) && follows(s, premise, claim) ? last.from : NULL;
}

bool summarise_fold(summariser *s, const ir_node *node, meaning *frame, term *index, term *inside) {
  term_pool *p = s->pool;
  int width = node->results.count;
  term **terms = NEW_ARRAY(p->job, term *, width), *from = index;
  for (int k = 0; k < width; k++) terms[k] = formula_of(s, frame, node->regions[0]->yields.items[k]);
  if (s->is_spec && !s->sums->monoid) {
    for (int k = 0; k < width; k++) terms[k] = term_replace(p, terms[k], index, p->places[0]);
    if (!(s->sums->monoid = new_monoid(s, node, frame, terms))) return false;
  } else if (!s->sums->monoid || !is_same_monoid(s, node, frame) || !(from = find_stretches(s, index, inside, terms))) {
    return false;
  }
  term *count = node->op == IR_SCAN ? term_binary(p, IR_ADD, p->places[0], term_int(p, 1))
                                    : formula_of(s, frame, ir_arg(node, 0));
  term *first = term_replace(p, from, index, term_int(p, 0)), *end = term_replace(p, from, index, count);
  if (count->flags & (TERM_HAS_SUM | TERM_HAS_OPAQUE)) return false;
  for (int k = 0; k < width; k++)
    frame[ir_result(node, k)->id] = (meaning){.formula = total_over(p, s->sums->monoid, k, first, end)};
  return true;
}
