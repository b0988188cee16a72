// Tries the operator of a `reduce` or `scan` on chosen operands, to find its neutral element, and to refuse one that is
// plainly not associative.
#include <math.h>

#include "base/hash.h"
#include "lang/specialise.h"

enum { TRIALS = 48, MOST_THRESHOLDS = 8, MOST_WORK = 1 << 20 };

// What is known of a scalar of the operator.
typedef struct fact {
  enum { UNKNOWN, CONSTANT, OPERAND, EQUALS, DIFFERS } kind; // the last two compare an operand with `word`
  int member;                                                // which one of the operand
  ir_word word;
} fact;

typedef struct trial {
  const ir_region *op;
  int width, first_id;
  fact *facts;    // by id, from `first_id` on
  int captured;   // the value of every scalar from outside that is no constant, or 0 to leave them unknown
  int work;       // nodes so far, since a large operator is tried less
  bool is_finite; // so far no float has been infinite or NaN, and no check has failed
} trial;

static fact constant(ir_word word) { return (fact){.kind = CONSTANT, .word = word}; }
static ir_word number(ir_type type, int64_t n) { return ir_eval(IR_CAST, type, IR_I64, (ir_word[3]){{.i = n}}); }
static ir_type member_type(const trial *t, int member) { return t->op->yields.items[member]->type; }

static fact fact_of(const trial *t, const ir_value *v) {
  if (ir_is_const(v)) return constant(ir_const_word(v));
  if (ir_within(v->region, t->op)) return t->facts[v->id - t->first_id];
  if (!t->captured || v->rank) return (fact){0};
  return constant(number(v->type, v->type == IR_BOOL ? t->captured & 1 : t->captured));
}

static bool is_word(fact f, ir_word word) { return f.kind == CONSTANT && f.word.u == word.u; }
static bool is_number(fact f, ir_type type, int n) { return f.kind == CONSTANT && ir_word_float(type, f.word) == n; }

// `x op y`, where only `x` is a constant. Floats are read as real numbers, as they are when terms are regrouped.
static fact with_constant(ir_op op, ir_type type, fact x, fact y) {
  bool is_zero = is_number(x, type, 0), is_ones = is_word(x, ir_word_of_bits(type, UINT64_MAX));
  switch (op) {
  case IR_ADD:
  case IR_XOR: return is_zero ? y : (fact){0};
  case IR_MUL: return is_zero ? x : is_number(x, type, 1) ? y : (fact){0};
  case IR_OR: return is_zero ? y : is_ones ? x : (fact){0};
  case IR_AND: return is_zero ? x : is_ones ? y : (fact){0};
  case IR_MIN: return is_word(x, ir_word_highest(type)) ? y : (fact){0};
  case IR_MAX: return is_word(x, ir_word_lowest(type)) ? y : (fact){0};
  case IR_EQ:
  case IR_NE: return y.kind == OPERAND ? (fact){op == IR_EQ ? EQUALS : DIFFERS, y.member, x.word} : (fact){0};
  default: return (fact){0};
  }
}

static fact chosen(fact condition, fact yes, fact no) {
  if (condition.kind == CONSTANT) return condition.word.u ? yes : no;
  if (yes.kind == no.kind && yes.member == no.member && yes.word.u == no.word.u) return yes;
  // `x != c ? x : c` is `x`.
  fact equal = condition.kind == EQUALS ? yes : no, other = condition.kind == EQUALS ? no : yes;
  bool is_operand = condition.kind >= EQUALS && other.kind == OPERAND && other.member == condition.member;
  return is_operand && is_word(equal, condition.word) ? other : (fact){0};
}

static fact scalar_fact(trial *t, const ir_node *node) {
  fact args[3] = {{0}};
  ir_word words[3] = {{0}};
  int constants = 0;
  for (int i = 0; i < node->args.count; i++) {
    args[i] = fact_of(t, ir_arg(node, i));
    words[i] = args[i].word;
    constants += args[i].kind == CONSTANT;
  }
  ir_type type = ir_result(node, 0)->type, operand = ir_arg(node, node->args.count - 1)->type;
  if (node->op == IR_SELECT) return chosen(args[0], args[1], args[2]);
  if (constants == node->args.count) {
    ir_word word = ir_eval(node->op, type, operand, words);
    t->is_finite &= isfinite(ir_word_float(type, word)) != 0;
    return constant(word);
  }
  if (node->args.count != 2 || !constants) return (fact){0};
  return with_constant(node->op, operand, args[args[0].kind != CONSTANT], args[args[0].kind == CONSTANT]);
}

static void run_region(trial *t, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    t->work++;
    fact condition = node->op == IR_IF || node->op == IR_CHECK ? fact_of(t, ir_arg(node, 0)) : (fact){0};
    if (node->op == IR_CHECK) t->is_finite &= is_number(condition, IR_BOOL, 1);
    for (int side = 0; side < 2 && node->op == IR_IF; side++)
      if (!is_number(condition, IR_BOOL, side)) run_region(t, node->regions[side]);
    for (int i = 0; i < node->results.count; i++) {
      fact *result = &t->facts[ir_result(node, i)->id - t->first_id];
      if (node->op == IR_IF)
        *result = chosen(condition, fact_of(t, node->regions[0]->yields.items[i]),
                         fact_of(t, node->regions[1]->yields.items[i]));
      else
        *result = ir_is_scalar_op(node->op) ? scalar_fact(t, node) : (fact){0};
    }
  }
}

// `result` may be one of the operands.
static fact *apply(trial *t, const fact *left, const fact *right, fact *result) {
  for (int i = 0; i < 2 * t->width; i++)
    t->facts[t->op->params.items[i]->id - t->first_id] = i < t->width ? left[i] : right[i - t->width];
  t->work += t->width;
  run_region(t, t->op);
  for (int i = 0; i < t->width; i++) result[i] = fact_of(t, t->op->yields.items[i]);
  return result;
}

static trial new_trial(specialiser *s, const ir_region *op) {
  int first_id = op->params.items[0]->id;
  return (trial){op, op->yields.count, first_id,
                 .facts = NEW_ARRAY(s->job, fact, s->b->function->value_count - first_id)};
}

// Whether the candidate leaves the members from..to of any operand as they are, and those of itself.
static bool is_neutral(trial *t, const fact *candidate, int from, int to, fact *scratch) {
  fact *any = scratch, *result = scratch + t->width;
  for (int i = 0; i < t->width; i++) any[i] = (fact){.kind = OPERAND, .member = i};
  for (int side = 0; side < 2; side++) {
    apply(t, side ? any : candidate, side ? candidate : any, result);
    for (int i = from; i < to; i++)
      if (result[i].kind != OPERAND || result[i].member != i) return false;
  }
  apply(t, candidate, candidate, result);
  for (int i = from; i < to; i++)
    if (!is_word(result[i], candidate[i].word)) return false;
  return true;
}

// Tries the usual neutral elements for one member, and leaves it as it was if none is one.
static void improve(trial *t, fact *candidate, int member, fact *scratch) {
  ir_type type = member_type(t, member);
  const ir_word usual[] = {candidate[member].word, number(type, 0),       number(type, 1),
                           ir_word_lowest(type),   ir_word_highest(type), number(type, -1)};
  for (size_t i = 0; i < COUNT_OF(usual); i++) {
    candidate[member] = constant(usual[i]);
    if (is_neutral(t, candidate, member, member + 1, scratch)) return;
  }
  candidate[member] = constant(usual[0]);
}

ir_values find_neutral(specialiser *s, const ir_region *op, ir_values start) {
  trial t = new_trial(s, op);
  fact *candidate = NEW_ARRAY(s->job, fact, t.width), *scratch = NEW_ARRAY(s->job, fact, 2 * t.width);
  for (int i = 0; i < t.width; i++)
    candidate[i] = constant(ir_is_const(start.items[i]) ? ir_const_word(start.items[i]) : (ir_word){0});
  // One member may wait for another, hence the second sweep.
  for (int turn = 0; !is_neutral(&t, candidate, 0, t.width, scratch); turn++) {
    if (turn == 2 * t.width || t.work > MOST_WORK) return IR_NONE;
    improve(&t, candidate, turn % t.width, scratch);
  }
  ir_values neutral = {0};
  for (int i = 0; i < t.width; i++) PUSH(s->job, neutral, ir_const(s->b, member_type(&t, i), candidate[i].word));
  return neutral;
}

// The operands that are tried. Many a sound operator is meant only for flags, or for numbers that are not negative.
typedef enum domain { POSITIVE, SIGNED, FLAGS } domain;
enum { A, B, C, LEFT_FIRST, RIGHT_FIRST, SWAPPED, ROWS };

typedef struct search {
  trial trial;
  LIST(double) thresholds; // the constants that the operator compares with
  bool has_remainder;
  fact *rows[ROWS];
  int conclusive, broken;
  bool commutes;
  const char *example; // of the first that broke the law
} search;

static void survey(specialiser *s, search *found, const ir_region *region) {
  if (!region) return;
  IR_EACH_NODE(node, region) {
    found->has_remainder |= node->op == IR_REM;
    for (int i = 0; node->op >= IR_EQ && node->op <= IR_LE && i < 2; i++) {
      const ir_value *side = ir_arg(node, i);
      double threshold = ir_is_const(side) ? ir_word_float(side->type, ir_const_word(side)) : 0;
      if (threshold > 1 && threshold < 1e9 && found->thresholds.count < MOST_THRESHOLDS)
        PUSH(s->job, found->thresholds, threshold);
    }
    for (int i = 0; i < 2; i++) survey(s, found, node->regions[i]);
  }
}

static ir_word draw(const search *found, domain from, int turn, int place, ir_type type) {
  uint64_t bits = hash_mix(hash_mix((uint64_t)turn, (uint64_t)place), 1) >> 8;
  if (type == IR_BOOL || (from == FLAGS && !ir_is_float(type))) return number(type, (int64_t)(bits & 1));
  double x = turn ? (double)(bits % 7 + 1) : place + 1;
  if (turn % 2 && ir_is_float(type)) x /= 4;
  if (turn >= TRIALS / 2 && found->thresholds.count && bits >> 8 & 1)
    x = found->thresholds.items[(bits >> 16) % (uint64_t)found->thresholds.count] + (double)((bits >> 24) % 3) - 1;
  return ir_word_of_float(type, from == SIGNED && bits >> 32 & 1 ? -x : x);
}

// Floats differ if rounding cannot explain it.
static bool rows_differ(const search *found, int first, int second) {
  for (int i = 0; i < found->trial.width; i++) {
    ir_type type = member_type(&found->trial, i);
    ir_word x = found->rows[first][i].word, y = found->rows[second][i].word;
    double scale = 1;
    for (int row = A; row <= RIGHT_FIRST; row++)
      scale = fmax(scale, fabs(ir_word_float(type, found->rows[row][i].word)));
    if (ir_is_float(type) ? fabs(ir_word_float(type, x) - ir_word_float(type, y)) > 1e-3 * scale : x.u != y.u)
      return true;
  }
  return false;
}

static const char *row_text(specialiser *s, const search *found, int row) {
  text shown = {.job = s->job};
  for (int i = 0; i < found->trial.width; i++) {
    char digits[NUMBER_TEXT];
    ir_word_format(digits, member_type(&found->trial, i), found->rows[row][i].word);
    text_printf(&shown, "%s%s", i ? ", " : "", digits);
  }
  return job_format(s->job, found->trial.width > 1 ? "(%.120s)" : "%s", text_string(&shown));
}

static void try_domain(specialiser *s, search *found, domain from) {
  trial *t = &found->trial;
  fact *const *rows = found->rows;
  found->conclusive = found->broken = 0;
  found->commutes = true;
  for (int turn = 0; turn < TRIALS && t->work < MOST_WORK; turn++) {
    for (int i = 0; i < 3 * t->width; i++)
      rows[i / t->width][i % t->width] = constant(draw(found, from, turn, i, member_type(t, i % t->width)));
    t->is_finite = true;
    apply(t, rows[A], rows[B], rows[LEFT_FIRST]);
    apply(t, rows[B], rows[A], rows[SWAPPED]);
    found->commutes &= !rows_differ(found, LEFT_FIRST, SWAPPED);
    apply(t, rows[LEFT_FIRST], rows[C], rows[LEFT_FIRST]);
    apply(t, rows[A], apply(t, rows[B], rows[C], rows[RIGHT_FIRST]), rows[RIGHT_FIRST]);
    for (int i = 0; i < t->width; i++)
      t->is_finite &= rows[LEFT_FIRST][i].kind == CONSTANT && rows[RIGHT_FIRST][i].kind == CONSTANT;
    found->conclusive += t->is_finite;
    if (!t->is_finite || !rows_differ(found, LEFT_FIRST, RIGHT_FIRST) || found->broken++) continue;
    found->example = job_format(
        s->job, "for a = %s, b = %s and c = %s, op(op(a, b), c) is %s but op(a, op(b, c)) is %s", row_text(s, found, A),
        row_text(s, found, B), row_text(s, found, C), row_text(s, found, LEFT_FIRST), row_text(s, found, RIGHT_FIRST));
  }
}

// The members of a tuple are often bound to each other, as sorted keys are, so one counterexample is not enough there.
// Sums that saturate or take a remainder fail on negative numbers alone.
static bool is_plainly_broken(specialiser *s, search *found) {
  if (found->trial.width > 1) {
    try_domain(s, found, FLAGS);
    if (!found->broken) return false;
    try_domain(s, found, POSITIVE);
    return 2 * found->broken > found->conclusive;
  }
  try_domain(s, found, POSITIVE);
  if (found->broken || found->has_remainder) return found->broken;
  try_domain(s, found, SIGNED);
  return found->broken && !found->commutes;
}

void refuse_if_not_associative(specialiser *s, const ir_region *op, const char *user) {
  search found = {.trial = new_trial(s, op)};
  for (int row = 0; row < ROWS; row++) found.rows[row] = NEW_ARRAY(s->job, fact, found.trial.width);
  survey(s, &found, op);
  // What it captures is known only at run time, so it must fail for an even and for an odd value of that.
  for (found.trial.captured = 3; found.trial.captured >= 2; found.trial.captured--)
    if (!is_plainly_broken(s, &found)) return;
  REFUSE(s, "the operator of `%s` is not associative: %s. %s", user, found.example,
         *user == 'r' ? "Use `fold`, which goes in order, or `map` the terms first"
                      : "Use `fold` or a `for` loop, which go in order, or `map` the terms first");
}
