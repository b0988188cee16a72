// Evaluates terms for one candidate, and says which facts about its holes gave them their values.
#include <float.h>
#include <math.h>

#include "synth/synth.h"

typedef struct note {
  valued value;
  uint64_t epoch; // when it was evaluated, or 0
  int depth;      // it depends on no holes but the first so many that were read
  int hole;       // of a hole's unknown
  unsigned explained;
  bool is_lowered;
  term *lowered;
} note;

typedef struct valuation {
  LIST(note) notes; // by term
  uint64_t epoch;
  uint64_t *changes; // by depth: the epoch in which it last changed
  hole_order order;
  unsigned explanation;
} valuation;

static note *note_of(search *s, const term *t) {
  while (s->valuation->notes.count <= t->id) PUSH(s->job, s->valuation->notes, (note){0});
  return &s->valuation->notes.items[t->id];
}

void valuation_begin(search *s) {
  valuation *v = s->valuation = NEW(s->job, valuation);
  v->epoch = 1;
  v->changes = NEW_ARRAY(s->job, uint64_t, s->group.holes.count + 1);
  v->changes[0] = 1;
  for (int i = 0; i < s->group.holes.count; i++) note_of(s, s->variables[i])->hole = i;
}

void valuation_set(search *s, term *variable, ir_word word) {
  note *n = note_of(s, variable);
  n->value = (valued){true, word, 0};
  n->epoch = s->valuation->epoch;
}

void valuation_change(search *s, int place) {
  valuation *v = s->valuation;
  v->epoch++;
  for (int depth = place + 1; depth <= s->group.holes.count; depth++) v->changes[depth] = v->epoch;
  v->order.count = place;
}

const hole_order *valuation_update(search *s) {
  valuation_change(s, 0);
  return &s->valuation->order;
}

// How far the operands' errors may move a function's value: as far as moving each to an end of its range does.
static double spread(const term *t, const valued *args, double result) {
  double total = 0;
  for (int i = 0; i < term_arity(t); i++) {
    double most = 0;
    for (int sign = -1; sign <= 1 && args[i].error > 0; sign += 2) {
      ir_word moved[3] = {args[0].word, args[1].word, args[2].word};
      moved[i].f64 += sign * args[i].error;
      double change = fabs(ir_eval(t->op, IR_F64, IR_F64, moved).f64 - result);
      most = isnan(change) ? INFINITY : fmax(most, change);
    }
    total += most;
  }
  return total;
}

static valued apply(const term *t, const valued *args) {
  ir_word words[3] = {args[0].word, args[1].word, args[2].word};
  valued result = {true, ir_eval(t->op, t->type, t->args[term_arity(t) - 1]->type, words), 0};
  if (!term_is_float(t) || !isfinite(result.word.f64)) {
    if (t->op == IR_DIV && term_is_float(t) && words[1].f64 == 0) result.word.f64 = NAN;
    return result;
  }
  double a = fabs(words[0].f64), b = fabs(words[1].f64), size = fabs(result.word.f64);
  if (t->op == IR_ADD || t->op == IR_SUB)
    result.error = args[0].error + args[1].error;
  else if (t->op == IR_MUL)
    result.error = a * args[1].error + (b + args[1].error) * args[0].error;
  else if (t->op == IR_DIV && b <= args[1].error) // what rounding alone keeps from zero is zero
    result.word.f64 = NAN;
  else if (t->op == IR_DIV)
    result.error = (args[0].error + size * args[1].error) / (b - args[1].error);
  else
    result.error = spread(t, args, result.word.f64);
  result.error += size * DBL_EPSILON;
  return result;
}

static bool decides(const term *t, valued side) {
  return t->type == IR_BOOL && side.is_known && (t->op == IR_AND || t->op == IR_OR) && side.word.u == (t->op == IR_OR);
}

static valued evaluate(search *s, term *t, int *depth);

static valued compute(search *s, term *t, int *depth) {
  if (term_is_const(t)) return (valued){true, t->word, 0};
  if (t->op == TERM_VARIABLE && t->flags & TERM_HAS_HOLE) {
    int hole = note_of(s, t)->hole;
    PUSH(s->job, s->valuation->order, hole);
    *depth = s->valuation->order.count;
    return (valued){true, {.i = s->group.holes.items[hole]->value}, 0};
  }
  if (t->op >= TERM_VARIABLE || (t->op == IR_BITCAST && (term_is_float(t) || term_is_float(t->args[0]))))
    return (valued){0};
  valued args[3] = {{0}};
  bool is_known = true;
  for (int i = 0; i < term_arity(t); i++) {
    args[i] = evaluate(s, t->args[i], depth);
    if (t->op == IR_SELECT) return args[0].is_known ? evaluate(s, t->args[args[0].word.u ? 1 : 2], depth) : args[0];
    if (decides(t, args[i])) return args[i];
    is_known &= args[i].is_known;
  }
  return is_known ? apply(t, args) : (valued){0};
}

// Raises `depth` to the term's.
static valued evaluate(search *s, term *t, int *depth) {
  note *n = note_of(s, t);
  if (n->epoch < s->valuation->changes[n->depth]) {
    int own = 0;
    s->evaluations++;
    n->value = compute(s, t, &own); // its parts are older, so the notes do not move
    n->depth = own;
    n->epoch = s->valuation->epoch;
  }
  if (n->depth > *depth) *depth = n->depth;
  return n->value;
}

valued value_of(search *s, term *t) { return evaluate(s, t, &(int){0}); }

bool holds_now(search *s, term *t) {
  valued value = value_of(s, t);
  return value.is_known && value.word.u;
}

static bool fits(const term *t, ir_type type) {
  interval range = term_range(t), room = interval_of_type(type);
  return t->type == IR_BOOL || (range.low >= room.low && range.high <= room.high);
}

// Indices are small, and the solver pays for every bit.
static term *make_narrow(term_pool *p, const term *t, term **args, int arity) {
  bool is_plain = t->op <= IR_NEG || (t->op >= IR_EQ && t->op <= IR_SELECT) || t->op == IR_MIN || t->op == IR_MAX;
  ir_type operand = t->args[arity - 1]->type;
  for (ir_type type = IR_I8; is_plain && operand != IR_BOOL && ir_type_size(type) < ir_type_size(operand); type++) {
    bool all_fit = fits(t, type);
    for (int i = 0; i < arity; i++) all_fit &= fits(args[i], type);
    if (!all_fit) continue;
    for (int i = t->op == IR_SELECT; i < arity; i++) args[i] = term_cast(p, type, args[i]);
    return term_cast(p, t->type, term_make(p, t->op, t->type == IR_BOOL ? IR_BOOL : type, args));
  }
  return term_make(p, t->op, t->type, args);
}

static term *lower(search *s, term *t) {
  if (!(t->flags & TERM_HAS_HOLE)) {
    valued value = value_of(s, t);
    return value.is_known ? term_const(s->pool, t->type, value.word) : NULL;
  }
  if (t->op == TERM_VARIABLE) return t;
  term *args[3] = {0};
  int arity = term_arity(t);
  for (int i = 0; i < arity; i++) {
    args[i] = without_floats(s, t->args[i]);
    if (!args[i]) return NULL;
  }
  return make_narrow(s->pool, t, args, arity);
}

term *without_floats(search *s, term *t) {
  if (term_is_float(t)) return NULL;
  if (note_of(s, t)->is_lowered) return note_of(s, t)->lowered;
  term *lowered = lower(s, t);
  note *n = note_of(s, t);
  n->is_lowered = true;
  return n->lowered = lowered;
}

static void gather_reasons(search *s, term *t, term **reasons) {
  term_pool *p = s->pool;
  if (!(t->flags & TERM_HAS_HOLE) || note_of(s, t)->explained == s->valuation->explanation) return;
  note_of(s, t)->explained = s->valuation->explanation;
  term *lowered = without_floats(s, t);
  if (lowered) {
    *reasons = term_and(p, *reasons, term_equal(p, lowered, term_const(p, t->type, value_of(s, t).word)));
    return;
  }
  for (int i = 0; i < term_arity(t); i++)
    if (decides(t, value_of(s, t->args[i]))) {
      gather_reasons(s, t->args[i], reasons);
      return;
    }
  int untaken = t->op != IR_SELECT ? -1 : holds_now(s, t->args[0]) ? 2 : 1;
  for (int i = 0; i < term_arity(t); i++)
    if (i != untaken) gather_reasons(s, t->args[i], reasons);
}

term *explain(search *s, term_list terms) {
  term *reasons = s->pool->yes;
  s->valuation->explanation++;
  for (int i = 0; i < terms.count; i++) gather_reasons(s, terms.items[i], &reasons);
  return reasons;
}
