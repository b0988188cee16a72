// Learns about holes in the indices of a map at any size. A magic number that stands for a division fails only at large
// indices, where an example is too large to trace. But one element can be had as a formula: if the function reads at
// another index than its spec, then some data make them differ, so every solution has the spec's index there.
#include "synth/synth.h"

enum { MOST_FORMULA_DEPTH = 16 };

typedef struct remapping {
  search *search;
  const subject *open; // with the holes as its last parameters
  term_pool *pool;
  term **inputs, **holes;
  term_list unknowns; // the integers among the inputs, and the element's indices
  term *lemma;        // in the search's pool
  bool applies;
} remapping;

static bool is_sequential(const ir_node *node) {
  return node->op == IR_LAUNCH || node->op == IR_FOR || node->op == IR_WHILE;
}
static bool is_exact(const term *t) { return !(t->flags & (TERM_HAS_DATA | TERM_HAS_OPAQUE)); }

// Whether an operation gives different results for different values of one operand, if the other is this. The inputs'
// elements may be taken to be positive.
static bool keeps_apart(const term *operation, const term *other) {
  if (other->flags & (TERM_HAS_OPAQUE | TERM_HAS_PARTIAL | TERM_INFINITE | TERM_WILD)) return false;
  if (operation->op == IR_ADD || operation->op == IR_SUB) return true;
  return operation->op == IR_MUL && term_is_float(other) &&
         (is_input_read(other) || (term_is_const(other) && other->word.f64 != 0));
}

// That two indices, or two results made of indices, differ so that the terms can; NULL if the terms are not so alike.
static term *difference(term_pool *p, term *own, term *wanted) {
  if (own == wanted) return p->no;
  if (is_exact(own) && is_exact(wanted)) return term_is_float(own) ? NULL : term_binary(p, IR_NE, own, wanted);
  if (own->op != wanted->op || term_arity(own) != 2) return NULL;
  if (own->op == TERM_AT) {
    term *outer = is_input_read(own) ? difference(p, own->args[0], wanted->args[0]) : NULL;
    term *last = outer && is_exact(own->args[1]) && is_exact(wanted->args[1])
                     ? difference(p, own->args[1], wanted->args[1])
                     : NULL;
    return last ? term_or(p, outer, last) : NULL;
  }
  for (int i = 0; i < 2; i++)
    for (int k = 0; k < 2; k++)
      if (own->args[i] == wanted->args[k] && (i == k || own->op != IR_SUB) && keeps_apart(own, own->args[i]))
        return difference(p, own->args[!i], wanted->args[!k]);
  return NULL;
}

static term *with_candidate(const remapping *r, term *t) {
  substitution values = term_substitution(r->pool, 0);
  for (int i = 0; i < r->search->group.holes.count; i++)
    term_bind(&values, r->holes[i], term_int(r->pool, r->search->group.holes.items[i]->value));
  return term_substitute(&values, t);
}

// The same term in the search's pool, with these values for the unknowns.
static term *for_search(const remapping *r, term *t, const ir_word *values) {
  search *s = r->search;
  for (int i = 0; i < s->group.holes.count; i++)
    if (t == r->holes[i]) return term_cast(s->pool, IR_I64, s->variables[i]);
  for (int i = 0; i < r->unknowns.count; i++)
    if (t == r->unknowns.items[i]) return term_const(s->pool, t->type, values[i]);
  if (term_is_const(t)) return term_const(s->pool, t->type, t->word);
  if (t->op >= TERM_VARIABLE || term_is_float(t) || t->depth > MOST_FORMULA_DEPTH)
    term_give_up(r->pool, "an index is no formula");
  term *args[3] = {0};
  for (int i = 0; i < term_arity(t); i++) args[i] = for_search(r, t->args[i], values);
  return term_make(s->pool, t->op, t->type, args);
}

// The further out an index is, the more it says. NULL if the formula was not shown to hold anywhere.
static const ir_word *furthest_fault(const remapping *r, term *fault, term *index) {
  term_pool *p = r->pool;
  const ir_word *found = NULL;
  for (int64_t low = 0, high = IR_SIZE_LIMIT; low < high;) {
    int64_t least = found ? low + (high - low) / 2 : 0;
    query q = {term_and(p, fault, term_at_most(p, term_int(p, least), index)), ENCODE_INTEGERS, EFFORT_SMALL,
               .wanted = r->unknowns};
    bool holds = solver_ask(r->search->problem->checker, p, &q) == ANSWER_MAYBE;
    found = holds ? q.values : found;
    *(holds ? &low : &high) = holds ? q.values[r->unknowns.count - 1].i + 1 : least;
  }
  return found;
}

// The condition on sizes and integers under which the spec succeeds and both `requires` hold; NULL if it is no such
// one.
static term *counting_inputs(const remapping *r, const walker *spec) {
  term_pool *p = r->pool;
  walker own = walk_requires(p, spec->solver, &r->open->own, r->inputs),
         wanted = walk_requires(p, spec->solver, &r->open->spec, r->inputs);
  term *admitted = term_and(p, own.known, wanted.known);
  if (!is_exact(admitted) || with_candidate(r, admitted) != admitted) return NULL;
  for (const obligation *o = spec->obligations.items; o != END_OF(spec->obligations); o++)
    if (!solver_excludes(spec->solver, p, term_and(p, admitted, o->fault), EFFORT_SMALL)) return NULL;
  return admitted;
}

static term *element_of(walker *w, term *const *indices) {
  const ir_value *result = w->function->ir->body->yields.items[0];
  return term_place(w->pool, walk_term(w, result), indices, result->rank);
}

static void seek_lemma(job *j, void *data) {
  remapping *r = data;
  search *s = r->search;
  s->job = s->pool->job = j;
  term_pool *p = r->pool = term_pool_new(j, true, s->problem->deadline);
  ir_values params = r->open->own.ir->body->params;
  const ir_value *result = r->open->spec.ir->body->yields.items[0];
  r->inputs = walk_inputs(p, r->open->own.ir);
  r->holes = r->inputs + params.count - s->group.holes.count;
  for (int i = 0; r->inputs + i != r->holes; i++)
    if (!params.items[i]->rank && !ir_is_float(params.items[i]->type)) PUSH(j, r->unknowns, r->inputs[i]);
  walker spec = walk_begin(p, s->problem->checker, &r->open->spec, WALK_VALUES, r->inputs);
  walker own = walk_begin(p, s->problem->checker, &r->open->own, WALK_VALUES, r->inputs);
  walk_region(&spec, r->open->spec.ir->body);
  walk_region(&own, r->open->own.ir->body);
  term *indices[IR_MAX_RANK], *sizes[IR_MAX_RANK];
  walk_terms(&spec, ir_sizes(result), sizes);
  for (int axis = result->rank - 1; axis >= 0; axis--) {
    indices[axis] = term_ranged(p, IR_I64, LEVEL_HOST, 0, (interval){0, IR_SIZE_LIMIT - 1});
    PUSH(j, r->unknowns, indices[axis]);
  }
  term *differs = difference(p, element_of(&own, indices), element_of(&spec, indices));
  term *counts = differs ? counting_inputs(r, &spec) : NULL;
  if (!counts) return;
  term *fault = term_and(p, term_and(p, counts, term_inside(p, indices, sizes, result->rank)), differs);
  const ir_word *values = furthest_fault(r, with_candidate(r, fault), indices[0]);
  // The solver's products are not exact, so the values are put into the whole formula.
  if (values) r->lemma = term_not(s->pool, for_search(r, fault, values));
  r->applies = true;
}

bool breaks_remapping(search *s, model *m) {
  if (m->has_no_remapping) return false;
  m->has_no_remapping = true;
  for (int i = 0; i < s->group.goals.count; i++) {
    remapping r = {s, .open = s->group.goals.items[i].has_ranks ? NULL : model_subject(s, m, i, 0)};
    if (!r.open || !r.open->spec.ir || !r.open->own.ir->body->yields.items[0]->rank ||
        ir_contains(r.open->own.ir->body, is_sequential) || ir_contains(r.open->spec.ir->body, is_sequential))
      continue;
    job *outer = s->job;
    job_run(&s->memory, &(failure){0}, seek_lemma, &r);
    s->job = s->pool->job = outer;
    term_check_time(s->pool);
    m->has_no_remapping &= !r.applies;
    if (!r.lemma || holds_now(s, r.lemma)) continue;
    assert_term(s, term_implies(s->pool, m->path, r.lemma));
    m->has_no_remapping = false;
    return true;
  }
  return false;
}
