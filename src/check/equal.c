// Decides whether a function gives its spec's result: for all sizes, one unknown element at a time or by the algebra of
// whole arrays; or else at the sizes of a plan, by the identity of terms, then by their normal forms, and by the solver
// last.
#include <math.h>
#include <string.h>

#include "check/all_sizes/algebra.h"
#include "check/all_sizes/closed_form.h"
#include "check/bounded/runs.h"

enum { SEARCH_EFFORT = 3000000, SMALL_INPUTS = 2000, MOST_PROOF_TERMS = 30000 };

static bool is_converted_integer(const ir_value *value) {
  const ir_node *node = value->node;
  if (!node || !ir_is_float(value->type)) return false;
  if (node->op == IR_TABULATE) return is_converted_integer(node->regions[0]->yields.items[value->index]);
  if (node->op == IR_CAST && ir_is_integer(ir_arg(node, 0)->type)) return true;
  return (node->op == IR_INDEX || node->op == IR_RESHAPE) && is_converted_integer(ir_arg(node, 0));
}

static bool compares_converted_integer(const ir_node *node) {
  return node->op >= IR_EQ && node->op <= IR_LE &&
         (is_converted_integer(ir_arg(node, 0)) || is_converted_integer(ir_arg(node, 1)));
}

// A rounding error is small only as long as it stays in a float.
term_pool *equality_pool(job *j, const inquiry *q) {
  term_pool *p = term_pool_new(j, true, q->deadline);
  const ir_region *own = q->subject->own.ir->body, *spec = q->subject->spec.ir->body;
  p->rounds_integers = ir_contains(own, compares_converted_integer) || ir_contains(spec, compares_converted_integer);
  for (int i = 0; i < own->yields.count; i++) p->rounds_integers |= !ir_is_float(own->yields.items[i]->type);
  return p;
}

static bool refutes_exactly(job *j, inquiry *q, const interp_datum *inputs, void *data) {
  (void)data;
  return compare_runs(j, q, inputs, EVIDENCE_NONE).refutes;
}

static bool is_compared(job *j, inquiry *q, const interp_datum *inputs, void *data) {
  (void)data;
  return compare_runs(j, q, inputs, EVIDENCE_NONE).counts;
}

static term *mismatch(term_pool *p, normaliser *n, joiner *parts, term *own, term *wanted) {
  term *defined = term_defined(p, DEFINED_AT_END, wanted), *own_defined = p->yes;
  for (strictness how = 0; how < STRICTNESSES; how++) {
    term *own_part = term_defined(p, how, own), *part = term_defined(p, how, wanted);
    if (!normaliser_equal(n, own_part, part)) own_defined = term_and(p, own_defined, term_implies(p, part, own_part));
  }
  term *same = (parts ? joiner_equal(parts, own, wanted) : normaliser_equal(n, own, wanted))
                   ? p->yes
                   : term_same(p, own, wanted);
  return term_and(p, defined, term_not(p, term_and(p, own_defined, same)));
}

static term *result_mismatch(walker *own, walker *spec, int member) {
  term_pool *p = own->pool;
  const ir_value *values[2] = {own->function->ir->body->yields.items[member],
                               spec->function->ir->body->yields.items[member]};
  term *sizes[2][IR_MAX_RANK], *indices[IR_MAX_RANK], *elements[2];
  int rank = values[0]->rank;
  for (int axis = 0; axis < rank; axis++)
    indices[axis] = term_ranged(p, IR_I64, LEVEL_HOST, 0, (interval){0, IR_SIZE_LIMIT - 1});
  branch outer = walk_enter(own, p->yes);
  for (int side = 0; side < 2; side++) {
    walker *w = side ? spec : own;
    walk_terms(w, ir_sizes(values[side]), sizes[side]);
    elements[side] = walk_read(own, walk_symbol(w, values[side]), indices, rank);
  }
  term *read = term_and(p, term_inside(p, indices, sizes[1], rank), walk_leave(own, outer));
  return term_or(p, term_not(p, term_all_equal(p, sizes[0], sizes[1], rank)),
                 term_and(p, read, mismatch(p, normaliser_new(p), NULL, elements[0], elements[1])));
}

// A function may take the spec's last few steps after its loop.
static bool is_excluded(walker *own, term *fault, term *premise) {
  enum { MOST_LATE_STEPS = 2 };
  for (int depth = 0; depth <= (own->followed.count ? MOST_LATE_STEPS : 0); depth++) {
    term *facts = term_and(own->pool, premise, orbit_facts(own, fault, depth, premise));
    if ((own->followed.count ? solver_excludes_by_form : solver_excludes)(
            own->solver, own->pool, term_and(own->pool, facts, fault), EFFORT_USUAL))
      return true;
  }
  return false;
}

// A fault of the function that neither the proofs of safety nor the solver exclude; or NULL.
static term *first_failure(const inquiry *q, const walker *own) {
  for (const obligation *o = own->obligations.items; o != END_OF(own->obligations); o++)
    if ((o->property == PROPERTY_SIZE || !is_proved(q, o->property)) &&
        !solver_excludes(q->solver, own->pool, o->fault, EFFORT_USUAL))
      return o->fault;
  return NULL;
}

bool running_sums_agree(term_pool *p, const inquiry *q, term **inputs) {
  const subject *s = q->subject;
  // Only the function's own kernels are known to be free of races.
  if (ir_contains(s->spec.ir->body, is_launch_node)) return false;
  walker spec = walk_begin(p, q->solver, &s->spec, WALK_SAFETY, inputs);
  walker own = walk_begin(p, q->solver, &s->own, WALK_SAFETY, inputs);
  own.sums = spec.sums = running_sums_new(p, true);
  walk_region(&spec, s->spec.ir->body);
  ir_values results = s->spec.ir->body->yields;
  for (int i = 0; i < results.count; i++)
    if (walk_term(&spec, results.items[i])->flags & TERM_HAS_OPAQUE) return false;
  walk_assume(&own, spec.known);
  for (int i = 0; i < spec.universals.count; i++) PUSH(p->job, own.universals, spec.universals.items[i]);
  walk_region(&own, s->own.ir->body);
  for (int i = 0; i < results.count; i++)
    if (own.may_not_end || !walk_excludes(&own, own.known, result_mismatch(&own, &spec, i))) return false;
  return !first_failure(q, &own);
}

term *first_difference(term_pool *p, const inquiry *q, term **inputs, walker *own) {
  const subject *s = q->subject;
  p->limit = MOST_PROOF_TERMS;
  walker spec = walk_begin(p, q->solver, &s->spec, WALK_VALUES, inputs);
  spec.is_spec = true;
  walk_region(&spec, s->spec.ir->body);
  if (spec.followed.count) p->limit *= 4;
  *own = s->ranks == ANY_RANKS ? walk_begin_on_ranks(p, q->solver, &s->own, WALK_VALUES, inputs)
                               : walk_begin(p, q->solver, &s->own, WALK_VALUES, inputs);
  walk_assume(own, spec.known);
  for (int i = 0; i < spec.universals.count; i++) PUSH(p->job, own->universals, spec.universals.items[i]);
  for (int i = 0; i < spec.followed.count; i++) PUSH(p->job, own->followed, spec.followed.items[i]);
  ir_values results = s->spec.ir->body->yields;
  for (int i = 0; i < results.count; i++)
    term_collect(p, walk_term(&spec, results.items[i]), is_input_read, &own->hints);
  walk_region(own, s->own.ir->body);
  if (own->may_not_end) term_give_up(p, "a loop may not end");
  for (int i = 0; i < results.count; i++) {
    term *fault = result_mismatch(own, &spec, i);
    if (!is_excluded(own, fault, own->known)) return term_and(p, own->known, fault);
  }
  return first_failure(q, own);
}

const char *describe_difference(job *j, const walker *own) {
  return own->strays ? job_format(j, "the loop on line %d was not shown to take the spec's steps", own->strays->at.line)
                     : "the elements of the results were not shown to be the same formulas";
}

typedef struct proof {
  inquiry *inquiry;
  threshold fails_from;
} proof;

static void prove(job *j, void *data) {
  proof *attempt = data;
  inquiry *q = attempt->inquiry;
  term_pool *p = equality_pool(j, q);
  term **inputs = walk_admitted_inputs(p, q->solver, &q->subject->own);
  walker own;
  term *fault = first_difference(p, q, inputs, &own);
  if (fault && own.strays) q->findings[PROPERTY_EQUAL].text = inquiry_keep_string(j, q, describe_difference(j, &own));
  if (fault && p->count < MOST_PROOF_TERMS / 20) replay_models(p, q, inputs, fault, refutes_exactly, NULL);
  if (fault && is_open(q, PROPERTY_EQUAL)) attempt->fails_from = find_threshold(&own, q, inputs, fault);
  // The claim must be about some input.
  if (!fault && replay_models(p, q, inputs, own.known, is_compared, NULL) && is_open(q, PROPERTY_EQUAL))
    decide(q, PROPERTY_EQUAL, HONE_PROVED);
}

// What is left to decide at one point.
typedef struct residue {
  term *premise;   // the spec succeeds, and both `requires` hold
  term *failure;   // the function fails, or a size of its result differs
  term *mismatch;  // some element differs
  term_list pairs; // for each element in doubt: the function's, the spec's, and whether that is defined
} residue;

static void compare_member(traced_point *t, normaliser *n, joiner *parts, int member, residue *left) {
  term_pool *p = t->pool;
  const ir_value *own = t->own.function->ir->body->yields.items[member];
  const ir_value *wanted = t->spec.function->ir->body->yields.items[member];
  for (int axis = 0; axis < own->rank; axis++)
    if (trace_known(&t->own, own->sizes[axis]) != trace_known(&t->spec, wanted->sizes[axis])) left->failure = p->yes;
  cell values[2] = {trace_get(&t->own, own), trace_get(&t->spec, wanted)};
  if (own->rank && values[0].array->count != values[1].array->count) left->failure = p->yes;
  if (left->failure == p->yes) return;
  const cell *cells[2] = {&values[0], &values[1]};
  for (int side = 0; side < 2 && own->rank; side++) cells[side] = version_cells(&t->own, values[side].array);
  for (int64_t k = 0; k < (own->rank ? values[0].array->count : 1); k++) {
    term *a = cell_term(p, own->type, cells[0][k]), *b = cell_term(p, own->type, cells[1][k]);
    term *differs = a == b ? p->no : mismatch(p, n, parts, a, b);
    if (differs == p->no) continue;
    left->mismatch = term_or(p, left->mismatch, differs);
    term *pair[] = {a, b, term_defined(p, DEFINED_AT_END, b)};
    for (int i = 0; i < 3; i++) PUSH(p->job, left->pairs, pair[i]);
  }
}

static residue compare_traces(inquiry *q, traced_point *t) {
  term_pool *p = t->pool;
  residue left = {term_not(p, t->own.faults[PROPERTY_NONE]), p->no, .mismatch = p->no};
  for (property which = 0; which <= PROPERTY_NONE; which++) {
    left.premise = term_and(p, left.premise, term_not(p, t->spec.faults[which]));
    bool is_safe = which < PROPERTY_COUNT && is_proved(q, which) && !t->own.certain_fault;
    if (which != PROPERTY_NONE && !is_safe) left.failure = term_or(p, left.failure, t->own.faults[which]);
  }
  normaliser *n = normaliser_new(p);
  joiner *parts = joiner_new(p, n);
  for (int i = 0; i < t->own.function->ir->body->yields.count && !t->own.certain_fault; i++)
    compare_member(t, n, parts, i, &left);
  return left;
}

// Whether the terms, in double precision, differ clearly; then a difference on the machine is more than rounding.
static bool terms_differ(inquiry *q, traced_point *t, const residue *left, const interp_datum *inputs) {
  ir_word *values = NEW_ARRAY(t->pool->job, ir_word, left->pairs.count);
  if (!point_evaluate(q, t, inputs, left->pairs, values)) return false;
  for (int i = 0; i < left->pairs.count; i += 3) {
    if (!values[i + 2].u) continue;
    double a = values[i].f64, b = values[i + 1].f64;
    if (!term_is_float(left->pairs.items[i]) ? values[i].u != values[i + 1].u
                                             : isfinite(b) && (isnan(a) || fabs(a - b) > 1e-6 * (fabs(b) + 1e-3)))
      return true;
  }
  return false;
}

static bool refutes(inquiry *q, traced_point *t, const residue *left, const interp_datum *inputs) {
  evidence given = terms_differ(q, t, left, inputs) ? EVIDENCE_OF_TERMS : EVIDENCE_NONE;
  return compare_runs(t->pool->job, q, inputs, given).refutes;
}

// Unless proofs cover them, a run shows a point's races, barriers and reads of shared memory, if no data steer them.
static void confirm_order(inquiry *q, traced_point *t) {
  job *j = t->pool->job;
  bool own_is_safe = is_proved(q, PROPERTY_RACE) && is_proved(q, PROPERTY_BARRIER) && is_proved(q, PROPERTY_INIT);
  if (own_is_safe || !t->own.launches) return;
  comparison found = compare_runs(j, q, replay_inputs(j, q, t->swept, t->at, FILL_ZERO, 0), EVIDENCE_NONE);
  trace_spend(&t->own, 10 * found.effort);
  if (!found.refutes && (t->own.steered || !found.counts))
    term_give_up(t->pool, "its kernels were not shown to be free of races, divergence and uninitialised reads");
}

// The term for inputs that are all 0 or 1, if it is made of inputs, MIN and MAX alone; else NULL.
static term *on_bits(term_pool *p, term *t) {
  if (t->stamp == p->stamp) return t->image;
  term *image = t->op == TERM_VARIABLE && !(t->flags & TERM_WILD) ? term_variable(p, IR_BOOL, LEVEL_HOST, 0) : NULL;
  if (t->op == IR_MIN || t->op == IR_MAX) {
    term *a = on_bits(p, t->args[0]), *b = a ? on_bits(p, t->args[1]) : NULL;
    image = b ? term_binary(p, t->op, a, b) : NULL;
  }
  t->stamp = p->stamp;
  return t->image = image;
}

// Networks of MIN and MAX that agree on zeros and ones agree on all values.
static bool agree_as_networks(inquiry *q, term_pool *p, const residue *left) {
  query bits = {p->no, ENCODE_BITS, .effort = EFFORT_LARGE * 5};
  p->stamp++;
  for (int i = 0; i < left->pairs.count; i += 3) {
    term *own = on_bits(p, left->pairs.items[i]), *wanted = on_bits(p, left->pairs.items[i + 1]);
    if (!own || !wanted) return false;
    bits.formula = term_or(p, bits.formula, term_binary(p, IR_NE, own, wanted));
  }
  return solver_ask(q->solver, p, &bits) == ANSWER_NEVER;
}

static bool judge(inquiry *q, traced_point *t, void *data) {
  (void)data;
  term_pool *p = t->pool;
  residue left = compare_traces(q, t);
  term *fault = term_and(p, left.premise, term_or(p, left.failure, left.mismatch));
  for (filling how = 0; how < FILL_SPECIAL && fault != p->no; how++)
    if (refutes(q, t, &left, replay_inputs(p->job, q, t->swept, t->at, how, how))) return false;
  if (agree_as_networks(q, p, &left)) fault = term_and(p, left.premise, left.failure);
  answer found = ANSWER_MAYBE;
  for (int turn = 0; turn < 2 && found != ANSWER_NEVER; turn++) {
    encoding how = !(fault->flags & TERM_HAS_BITS) == !turn ? ENCODE_INTEGERS : ENCODE_BITS;
    const interp_datum *inputs = point_model(q, t, fault, how, &found);
    if (inputs && refutes(q, t, &left, inputs)) return false;
  }
  if (found != ANSWER_NEVER)
    term_give_up(p, fault->flags & TERM_HAS_OPAQUE ? "the result may depend on the order of atomic operations"
                                                   : "the results were neither shown equal nor found to differ");
  if (left.premise != p->yes &&
      !compare_runs(p->job, q, replay_inputs(p->job, q, t->swept, t->at, FILL_ZERO, 0), EVIDENCE_NONE).counts) {
    const interp_datum *inputs = point_model(q, t, left.premise, ENCODE_BITS, &found);
    if (!inputs || !compare_runs(p->job, q, inputs, EVIDENCE_NONE).counts) return false;
  }
  confirm_order(q, t);
  return true;
}

typedef struct trial {
  inquiry *inquiry;
  const bool *swept;
  const int64_t *at;
  int64_t effort;
} trial;

static void try_point(job *j, void *data) {
  trial *t = data;
  bool is_small = point_weight(t->inquiry, t->at) <= SMALL_INPUTS;
  for (filling how = is_small ? FILL_COUNTING : FILL_SMALL; how <= (is_small ? FILL_WIDE : FILL_SMALL); how++) {
    comparison found =
        compare_runs(j, t->inquiry, replay_inputs(j, t->inquiry, t->swept, t->at, how, 1), EVIDENCE_OF_ROUNDING);
    t->effort += found.effort;
    if (found.refutes) return;
  }
}

// Runs the points of a plan that were not traced, on sample values. A threshold that was not crossed lies among the
// last.
static void search(job *j, inquiry *q, const plan *sizes, points covered, int64_t budget) {
  trial t = {q, .swept = sizes->swept};
  for (int i = 0; i < sizes->all.count && is_open(q, PROPERTY_EQUAL) && t.effort < budget; i++) {
    t.at = sizes->all.items[sizes->uncrossed ? sizes->all.count - 1 - i : i];
    bool is_covered = false;
    for (int k = 0; k < covered.count; k++) is_covered |= covered.items[k] == t.at;
    int64_t most = sizes->uncrossed ? MOST_REPLAYED_ELEMENTS : budget / 2;
    if (!is_covered && point_weight(q, t.at) <= most && inquiry_attempt(j, try_point, &t)) return;
  }
}

// A small counterexample is the plainest.
void search_small(job *j, void *data) {
  inquiry *q = data;
  plan sizes = plan_points(j, q, plan_counts(j, q), true);
  sizes.uncrossed = 0;
  search(j, q, &sizes, (points){0}, SEARCH_EFFORT / 4);
}

// The proof of a kernel takes long to fail.
static bool is_searched_first(const inquiry *q) { return ir_contains(q->subject->own.ir->body, is_launch_node); }

typedef enum method { BY_ALGEBRA, BY_SUMMARIES, BY_RUNNING_SUMS, FOR_ANY_RANKS } method;

static void prove_whole(job *j, inquiry *q, method how) {
  const subject *s = q->subject;
  term_pool *p = equality_pool(j, q);
  term **inputs = walk_inputs(p, s->own.ir);
  term *admitted =
      term_and(p, walk_admission(p, q->solver, &s->spec, inputs), walk_admission(p, q->solver, &s->own, inputs));
  if ((how == BY_ALGEBRA && !algebra_proves(p, q, inputs, admitted)) ||
      (how == BY_SUMMARIES && !summaries_agree(p, q, inputs)) ||
      (how == BY_RUNNING_SUMS && !running_sums_agree(p, q, inputs)))
    return;
  // A summary overlooks what a running maximum is, which decides whether `exp` underflows.
  if (how != BY_ALGEBRA && !is_searched_first(q)) search_small(j, q);
  if (replay_models(p, q, inputs, admitted, is_compared, NULL) && is_open(q, PROPERTY_EQUAL))
    decide(q, PROPERTY_EQUAL, HONE_PROVED);
}

static void prove_by_algebra(job *j, void *data) { prove_whole(j, data, BY_ALGEBRA); }
static void prove_by_summaries(job *j, void *data) { prove_whole(j, data, BY_SUMMARIES); }
static void prove_by_running_sums(job *j, void *data) { prove_whole(j, data, BY_RUNNING_SUMS); }
static void adopt_proof(job *j, void *data) { prove_whole(j, data, FOR_ANY_RANKS); }

static void try_faulty(job *j, void *data) {
  inquiry *q = data;
  compare_runs(j, q, q->faulty, EVIDENCE_NONE);
}

static bool has_sizes(const inquiry *q) {
  for (int i = 0; i < params_of(q).count; i++)
    if (sizes_an_input(params_of(q).items[i])) return true;
  return false;
}

// Without those, the proof by elements is the likelier one.
static bool combines_elements(const ir_node *node) {
  for (int i = 0; i < node->results.count && node->op == IR_FOR; i++)
    if (!ir_result(node, i)->rank && ir_is_float(ir_result(node, i)->type)) return true;
  return ir_is_parallel(node->op) && node->op != IR_TABULATE && node->op != IR_PUT;
}

static void try_proof(job *j, inquiry *q) {
  const int64_t deadline = q->deadline;
  finding *f = &q->findings[PROPERTY_EQUAL];
  for (property which = PROPERTY_RACE; which <= PROPERTY_INIT; which++) {
    if (is_proved(q, which)) continue;
    if (!f->decided)
      f->text =
          inquiry_keep_string(j, q, job_format(j, "it rests on `%s`, which is not proved", property_names[which]));
    return;
  }
  if (q->any_ranks.proved >> PROPERTY_EQUAL & 1) inquiry_attempt(j, adopt_proof, q);
  q->deadline = clock_now() + (deadline - clock_now()) / 2;
  proof attempt = {.inquiry = q};
  bool has_totals = ir_contains(q->subject->spec.ir->body, combines_elements);
  if (is_open(q, PROPERTY_EQUAL) && !q->subject->ranks) inquiry_attempt(j, prove_by_algebra, q);
  if (is_open(q, PROPERTY_EQUAL) && !q->subject->ranks && !has_totals) inquiry_attempt(j, prove, &attempt);
  const char *step =
      is_open(q, PROPERTY_EQUAL) && !q->subject->ranks ? inquiry_attempt(j, prove_by_summaries, q) : NULL;
  if (!f->decided && !f->text) f->text = inquiry_keep_string(j, q, step);
  if (is_open(q, PROPERTY_EQUAL) && !q->subject->ranks && has_totals) inquiry_attempt(j, prove, &attempt);
  if (is_open(q, PROPERTY_EQUAL) && !q->subject->ranks) inquiry_attempt(j, prove_by_running_sums, q);
  q->deadline = clock_now() + (deadline - clock_now()) / 4 * 3;
  if (attempt.fails_from.sizes && !threshold_is_crossed(j, q, attempt.fails_from) && is_open(q, PROPERTY_EQUAL))
    doubt_from(j, q, PROPERTY_EQUAL, "the results may differ", attempt.fails_from);
  q->deadline = deadline;
}

void attempt_equality(job *j, inquiry *q) {
  if (q->faulty) inquiry_attempt(j, try_faulty, q);
  run_special_values(j, q, false);
  // Without sizes one trace may be a proof, and the quicker one.
  if (has_sizes(q) && !is_searched_first(q)) try_proof(j, q);
  if (is_open(q, PROPERTY_EQUAL)) inquiry_attempt(j, search_small, q);
  if (has_sizes(q) && is_searched_first(q)) try_proof(j, q);
}

void bound_equality(job *j, inquiry *q) {
  finding *f = &q->findings[PROPERTY_EQUAL];
  if (!is_open(q, PROPERTY_EQUAL) || f->is_doubted) return;
  const int64_t deadline = q->deadline;
  if (has_sizes(q)) q->deadline = clock_now() + (deadline - clock_now()) / 8 * 7;
  sweep s = {true, judge, .properties = 1U << PROPERTY_EQUAL};
  const char *reason = sweep_run(j, q, &s);
  q->deadline = deadline;
  if (!reason && !(is_proved(q, PROPERTY_OPERATOR) && operators_hold(j, q, &q->subject->spec)))
    reason = "it depends on the grouping of an operator that was not shown to be associative";
  if (!has_sizes(q) && (reason || !s.is_whole)) try_proof(j, q);
  if (reason) run_special_values(j, q, true);
  search(j, q, &s.plan, s.covered, SEARCH_EFFORT / (reason ? 1 : 6));
  if (is_open(q, PROPERTY_EQUAL) && reason)
    f->text = inquiry_keep_string(j, q,
                                  f->text && !strstr(f->text, "time limit") && !f->is_doubted
                                      ? job_format(j, "%s; not proved for all sizes: %s", reason, f->text)
                                      : reason);
  if (is_open(q, PROPERTY_EQUAL) && !reason) sweep_decide(j, q, &s, PROPERTY_EQUAL);
}
