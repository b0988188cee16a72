// Decides the safety properties: by proof, by a fault that the interpreter shows, or at the sizes of a plan.
#include "check/all_sizes/running_sum.h"
#include "check/inquiry.h"

enum { SEARCH_EFFORT = 3000000, MOST_FAILED_PROOFS = 3, MOST_SUMMARISED_DOUBTS = 32, MOST_HUNTING_TERMS = 30000 };
enum { MANY_OBLIGATIONS = 400 };

static unsigned open_properties(const inquiry *q) {
  unsigned open = 0;
  for (property which = 0; which < PROPERTY_OPERATOR; which++) open |= (unsigned)is_open(q, which) << which;
  return open;
}

int64_t least_block(const ir_node *launch) {
  int64_t threads = 1;
  for (int axis = 3; axis < IR_ID_COUNT && threads <= MOST_BLOCK_THREADS; axis++) {
    int64_t size = ir_is_const(ir_arg(launch, axis)) ? ir_const_word(ir_arg(launch, axis)).i : 1;
    threads *= size < 1 ? 1 : size > MOST_BLOCK_THREADS ? MOST_BLOCK_THREADS + 1 : size;
  }
  return threads;
}

static bool block_may_exceed(const ir_node *launch) {
  for (int axis = 3; axis < IR_ID_COUNT; axis++)
    if (!ir_is_const(ir_arg(launch, axis))) return true;
  return least_block(launch) > MOST_BLOCK_THREADS;
}

unsigned at_stake(const checked_function *function, const ir_region *region) {
  unsigned found = function->unchecked << PROPERTY_BOUNDS;
  IR_EACH_NODE(node, region) {
    if (node->op == IR_CHECK || (node->op == IR_LAUNCH && block_may_exceed(node)))
      found |= 1U << property_of_check(function, node);
    if (node->op == IR_STORE || node->op == IR_ATOMIC) found |= 1U << PROPERTY_RACE;
    if (node->op == IR_SHARED) found |= 1U << PROPERTY_INIT;
    if (is_wait(node)) found |= 1U << PROPERTY_BARRIER;
    for (int i = 0; i < 2 && node->regions[i]; i++) found |= at_stake(function, node->regions[i]);
  }
  return found;
}

static bool shows_fault(job *j, inquiry *q, const interp_datum *inputs, void *data) {
  return replay_for_faults(j, q, inputs)->broken == *(const property *)data;
}

// What was not shown of a line, and what may happen there.
static const struct {
  const char *unshown, *possible;
} doubts[] = {
    {"an index on line %d was not shown to be in bounds", "the index at line %d, column %d may be out of bounds"},
    {"a write on line %d was not shown to be free of races", "the write at line %d, column %d may race"},
    {"the threads were not shown to pass line %d together", "the threads may part at line %d, column %d"},
    {"the shared memory that line %d reads was not shown to be written first",
     "the read at line %d, column %d may come before any write"},
    {"the assertion on line %d was not shown to hold", "the assertion at line %d, column %d may fail"},
    {"the divisor on line %d was not shown to be other than zero", "the divisor at line %d, column %d may be zero"},
    {"the `requires` on line %d was not shown to hold", "the `requires` at line %d, column %d may fail"},
    {"the step or the block on line %d was not shown to be within its limits",
     "the step or the block at line %d, column %d may pass its limits"},
};

const char *describe_unshown(job *j, const obligation *o) {
  return job_format(j, doubts[o->property].unshown, o->node->at.line);
}

typedef bool exclusion(solver *, term_pool *, term *, unsigned);

bool is_excluded_in_outline(outliner *outlines, const obligation *o) {
  for (int i = 0; i < o->cases.count; i++)
    if (!outliner_excludes(outlines, o->cases.items[i])) return false;
  return o->cases.count;
}

// Outlines come first in a long function, and once a whole formula has failed where its outline did not.
static int next_doubt(const walker *w, property which, int start, exclusion *excludes) {
  outliner *outlines[OUTLINE_PATIENT + 1];
  for (outline_depth depth = 0; depth <= OUTLINE_PATIENT; depth++)
    outlines[depth] = outliner_new(w->solver, w->pool, depth);
  outliner *last_resort = outlines[excludes == solver_excludes_patiently ? OUTLINE_PATIENT : OUTLINE_BRIEF];
  for (bool by_outline = w->obligations.count > MANY_OBLIGATIONS; start < w->obligations.count; start++) {
    const obligation *o = &w->obligations.items[start];
    if (o->property != which) continue;
    bool has_products = o->fault->flags & TERM_HAS_PRODUCT;
    if (has_products && is_excluded_in_outline(outlines[by_outline ? OUTLINE_PATIENT : OUTLINE_LINEAR], o)) continue;
    if (excludes(w->solver, w->pool, o->fault, EFFORT_USUAL)) continue;
    if ((has_products && by_outline) || !is_excluded_in_outline(last_resort, o)) break;
    by_outline = true;
  }
  return start;
}

int first_doubt(const walker *w, property which, int start, bool is_patient) {
  return next_doubt(w, which, start, is_patient ? solver_excludes_patiently : solver_excludes);
}

static bool is_unsettled(const inquiry *q, property which) {
  return is_open(q, which) && !q->findings[which].is_doubted;
}

static void seek_threshold(job *j, inquiry *q, const walker *w, term *const *inputs, const obligation *o) {
  threshold found = q->faulty ? (threshold){0} : find_threshold(w, q, inputs, o->fault);
  if (!found.sizes || threshold_is_crossed(j, q, found)) return;
  const char *what = job_format(j, doubts[o->property].possible, o->node->at.line, o->node->at.column);
  doubt_from(j, q, o->property, what, found);
}

typedef struct counted_places {
  inquiry *inquiry;
  LIST(const ir_node *) doubts;
  bool are_settled;
} counted_places;

static void summarise_places(job *j, void *data) {
  counted_places *c = data;
  c->are_settled = summary_settles(j, c->inquiry, c->doubts.items, c->doubts.count);
}

// The walk does not know what was counted before a store, as in a compaction, but a summary does.
static void prove_counted_places(job *j, inquiry *q, const walker *w, const int *first) {
  counted_places c = {.inquiry = q};
  const int end = w->obligations.count;
  if (q->faulty || q->subject->own.unchecked || !is_proved(q, PROPERTY_BARRIER) || !is_proved(q, PROPERTY_INIT) ||
      first[PROPERTY_RACE] == end || ir_arg(w->obligations.items[first[PROPERTY_RACE]].node, 0)->rank != 1 ||
      !(w->obligations.items[first[PROPERTY_RACE]].fault->flags & TERM_HAS_OPAQUE) ||
      (!is_proved(q, PROPERTY_BOUNDS) && first[PROPERTY_BOUNDS] == end))
    return;
  for (property which = PROPERTY_BOUNDS; which <= PROPERTY_RACE; which++)
    for (int i = first[which]; i < end && c.doubts.count <= MOST_SUMMARISED_DOUBTS;
         i = first_doubt(w, which, i + 1, false))
      PUSH(j, c.doubts, w->obligations.items[i].node);
  if (c.doubts.count <= MOST_SUMMARISED_DOUBTS) inquiry_attempt(j, summarise_places, &c);
  for (property which = PROPERTY_BOUNDS; which <= PROPERTY_RACE && c.are_settled; which++)
    decide(q, which, HONE_PROVED);
}

// What a first walk has left open: by property, its obligations from `first` on.
typedef struct leftovers {
  inquiry *inquiry;
  const walker *walker;
  const int *first;
} leftovers;

static const ir_node *launch_around(const ir_node *node) {
  while (node && node->op != IR_LAUNCH) node = node->parent->owner;
  return node;
}

static bool is_left_over(const leftovers *left, const obligation *o) {
  for (int i = left->first[o->property]; i < left->walker->obligations.count; i++) {
    const obligation *old = &left->walker->obligations.items[i];
    if (old->property == o->property &&
        (old->node == o->node || (o->property == PROPERTY_RACE && launch_around(old->node) == launch_around(o->node))))
      return true;
  }
  return false;
}

bool is_thoroughly_excluded(const walker *w, const obligation *o) {
  if (o->property == PROPERTY_RACE && o->gist &&
      is_excluded_in_outline(outliner_new(w->solver, w->pool, OUTLINE_LINEAR), o))
    return true;
  for (int is_whole = !o->gist; is_whole < 2; is_whole++) {
    query q = {is_whole ? o->fault : o->gist, ENCODE_INTEGERS, .effort = EFFORT_USUAL, .is_patient = true};
    if (solver_ask(w->solver, w->pool, &q) == ANSWER_NEVER) return true;
  }
  return false;
}

walker walk_thoroughly(term_pool *p, const inquiry *q) {
  const checked_function *own = &q->subject->own;
  walker w = walk_begin(p, q->solver, own, WALK_SAFETY, walk_admitted_inputs(p, q->solver, own));
  w.sums = running_sums_new(p, false);
  walk_region(&w, own->ir->body);
  return w;
}

// Following totals and contents takes time, so it is done only where the plain walk fails.
static void prove_thoroughly(job *j, void *data) {
  const leftovers *left = data;
  inquiry *q = left->inquiry;
  walker w = walk_thoroughly(term_pool_new(j, false, clock_now() + (q->deadline - clock_now()) / 3 * 2), q);
  for (property which = 0; which < PROPERTY_OPERATOR; which++) {
    bool holds = is_open(q, which) && left->first[which] < left->walker->obligations.count;
    for (const obligation *o = w.obligations.items; o != END_OF(w.obligations) && holds; o++)
      holds = o->property != which || !is_left_over(left, o) || is_thoroughly_excluded(&w, o);
    if (holds) decide(q, which, HONE_PROVED);
  }
}

// Sets each property's first obligation that stays in doubt, or the end; true if there is one.
static bool settle(job *j, inquiry *q, const walker *w, int *next, exclusion *excludes) {
  // What is quick comes first, so that the time limit takes as little as it can.
  static const property order[] = {PROPERTY_BARRIER, PROPERTY_ASSERT, PROPERTY_DIVISION, PROPERTY_REQUIRES,
                                   PROPERTY_LIMITS,  PROPERTY_BOUNDS, PROPERTY_INIT,     PROPERTY_RACE};
  bool has_doubt = false;
  for (size_t i = 0; i < COUNT_OF(order); i++) {
    property which = order[i];
    if (!is_open(q, which) || !(q->wanted >> which & 1 || q->wanted >> PROPERTY_EQUAL & 1)) {
      next[which] = w->obligations.count;
      continue;
    }
    next[which] = next_doubt(w, which, next[which], excludes);
    has_doubt |= next[which] < w->obligations.count;
    if (next[which] == w->obligations.count)
      decide(q, which, HONE_PROVED);
    else
      q->findings[which].text = inquiry_keep_string(j, q, describe_unshown(j, &w->obligations.items[next[which]]));
  }
  return has_doubt;
}

static void prove(job *j, void *data) {
  inquiry *q = data;
  term_pool *p = term_pool_new(j, false, q->deadline);
  term **inputs = walk_admitted_inputs(p, q->solver, &q->subject->own);
  walker w = walk_begin(p, q->solver, &q->subject->own, WALK_SAFETY, inputs);
  walk_region(&w, q->subject->own.ir->body);
  int next[PROPERTY_OPERATOR] = {0}, end = w.obligations.count;
  if (settle(j, q, &w, next, q->faulty ? solver_excludes : solver_excludes_on_integers) && !q->faulty) {
    inquiry_attempt(j, prove_thoroughly, &(leftovers){q, &w, next});
    settle(j, q, &w, next, solver_excludes_patiently);
  }
  prove_counted_places(j, q, &w, next);
  for (int round = 0, left = 1; left; round++) {
    left = 0;
    for (property which = 0; which < PROPERTY_OPERATOR; which++) {
      if (!is_unsettled(q, which) || next[which] == end || (round >= MOST_FAILED_PROOFS && q->faulty)) continue;
      if (round && (next[which] = first_doubt(&w, which, next[which] + 1, false)) == end) continue;
      const obligation *o = &w.obligations.items[next[which]];
      seek_threshold(j, q, &w, inputs, o);
      if (round < MOST_FAILED_PROOFS && is_unsettled(q, which))
        replay_models(p, q, inputs, o->fault, shows_fault, &which);
      left++;
    }
  }
}

// A proof takes a kernel's loads to be anything, so its models say nothing of the inputs that those loads read.
static void hunt(job *j, void *data) {
  inquiry *q = data;
  term_pool *p = term_pool_new(j, false, q->deadline);
  p->limit = MOST_HUNTING_TERMS;
  term **inputs = walk_inputs(p, q->subject->own.ir);
  walker w = walk_begin(p, q->solver, &q->subject->own, WALK_SAFETY, inputs);
  w.hunts = true;
  walk_region(&w, q->subject->own.ir->body);
  for (int i = 0, tries = 0; i < w.obligations.count && tries < MOST_FAILED_PROOFS; i++) {
    obligation *o = &w.obligations.items[i];
    if (o->property >= PROPERTY_OPERATOR || !is_open(q, o->property) || !(o->fault->flags & TERM_HAS_DATA)) continue;
    if (solver_excludes(q->solver, p, o->fault, EFFORT_SMALL)) continue;
    replay_models(p, q, inputs, o->fault, shows_fault, &o->property);
    tries++;
  }
}

typedef struct trial {
  inquiry *inquiry;
  const plan *plan;
  int next;
  int64_t effort;
} trial;

static void try_point(job *j, void *data) {
  trial *t = data;
  const int64_t *at = t->plan->all.items[t->next];
  int64_t weight = point_weight(t->inquiry, at);
  if (weight > SEARCH_EFFORT / (t->inquiry->faulty ? 100 : 3)) return;
  for (filling how = 0; how < FILL_KINDS; how++) {
    bool is_early = t->effort < SEARCH_EFFORT / 8;
    if (!is_early && (int)how != t->next % FILL_KINDS) continue;
    const interp_datum *inputs = replay_inputs(j, t->inquiry, t->plan->swept, at, how, (unsigned)t->next);
    t->effort += weight + replay_for_faults(j, t->inquiry, inputs)->effort;
  }
}

static void search(job *j, void *data) {
  inquiry *q = data;
  bool *swept = plan_counts(j, q);
  plan sizes = plan_points(j, q, swept, false);
  trial t = {q, .plan = &sizes};
  for (; t.next < sizes.all.count && t.effort < SEARCH_EFFORT / (q->faulty ? 10 : 1) && open_properties(q); t.next++)
    if (inquiry_attempt(j, try_point, &t)) return;
}

typedef struct doubt {
  unsigned properties; // that some point has not settled
} doubt;

static void judge_checks(inquiry *q, traced_point *t, property which, doubt *left) {
  term_pool *p = t->pool;
  answer found = ANSWER_MAYBE;
  term *fault = term_and(p, t->own.admitted, t->own.faults[which]);
  for (encoding how = ENCODE_INTEGERS; how <= ENCODE_BITS && found != ANSWER_NEVER && is_open(q, which); how++) {
    const interp_datum *inputs = point_model(q, t, fault, how, &found);
    if (inputs) replay_for_faults(p->job, q, inputs);
  }
  if (found != ANSWER_NEVER) left->properties |= 1U << which;
}

// Where no unknown steers a kernel, one run shows its races, its barriers and what it initialises, for all values.
static bool judge(inquiry *q, traced_point *t, void *data) {
  const unsigned of_kernels = 1U << PROPERTY_RACE | 1U << PROPERTY_BARRIER | 1U << PROPERTY_INIT |
                              (unsigned)q->subject->own.unchecked << PROPERTY_BOUNDS;
  doubt *left = data;
  job *j = t->pool->job;
  if (t->own.certain_fault || ((t->own.launches || q->subject->own.unchecked) && open_properties(q) & of_kernels)) {
    const run *r = replay_for_faults(j, q, replay_inputs(j, q, t->swept, t->at, FILL_ZERO, 0));
    trace_spend(&t->own, 10 * r->effort);
    if (t->own.certain_fault && r->broken == PROPERTY_SIZE) return false;
    if (!r->succeeded || t->own.steered) left->properties |= t->own.certain_fault ? ~0U : of_kernels;
  }
  for (property which = 0; which < PROPERTY_OPERATOR; which++)
    if (is_open(q, which) && !(left->properties >> which & 1)) judge_checks(q, t, which, left);
  if (!(open_properties(q) & ~left->properties) && open_properties(q)) term_give_up(t->pool, "the data decide");
  return true;
}

static void bound(job *j, inquiry *q) {
  doubt left = {0};
  sweep s = {.judge = judge, .data = &left, .properties = open_properties(q)};
  if (!s.properties || q->faulty || sweep_run(j, q, &s) || q->faulty) return;
  // A race would let a kernel run in other orders than the one that was traced.
  if (is_open(q, PROPERTY_RACE) && left.properties >> PROPERTY_RACE & 1) return;
  for (property which = 0; which < PROPERTY_OPERATOR; which++)
    if (is_open(q, which) && !(left.properties >> which & 1)) sweep_decide(j, q, &s, which);
}

void decide_safety(job *j, inquiry *q) {
  unsigned stakes = at_stake(&q->subject->own, q->subject->own.ir->body);
  for (property which = 0; which < PROPERTY_OPERATOR; which++)
    if ((~stakes | q->any_ranks.proved) >> which & 1 && is_open(q, which)) decide(q, which, HONE_PROVED);
  // A proof would hold for this number of ranks alone, so the quicker way comes first.
  if (q->subject->ranks) bound(j, q);
  const int64_t deadline = q->deadline;
  q->deadline = clock_now() + (deadline - clock_now()) / 3 * 2;
  const char *reason = open_properties(q) ? inquiry_attempt(j, prove, q) : NULL;
  q->deadline = deadline;
  if (!(open_properties(q) & q->wanted) && !(q->wanted >> PROPERTY_EQUAL & 1)) return;
  if (open_properties(q)) inquiry_attempt(j, search, q);
  if (open_properties(q) && !q->faulty) inquiry_attempt(j, hunt, q);
  if (!q->subject->ranks) bound(j, q);
  for (property which = 0; which < PROPERTY_OPERATOR; which++)
    if (is_open(q, which) && !q->findings[which].text) q->findings[which].text = inquiry_keep_string(j, q, reason);
}
