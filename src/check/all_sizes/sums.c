// Makes sums, and asks the solver about what has none.
#include "check/all_sizes/pieces.h"

enum { SUM_WORK = 6000000, MOST_INSTANCES = 24 };

const ir_op sum_kinds[SUM_KINDS] = {IR_ADD, IR_MIN, IR_MAX, IR_AND, IR_OR, IR_XOR, IR_MUL};

int sum_kind(ir_op op) {
  int kind = SUM_KINDS - 1;
  while (kind >= 0 && sum_kinds[kind] != op) kind--;
  return kind;
}

static bool is_extreme(ir_op op) { return op == IR_MIN || op == IR_MAX; }

term *sum_variable(term_pool *p) { return term_ranged(p, IR_I64, LEVEL_HOST, 0, (interval){0, IR_SIZE_LIMIT - 1}); }

sums *sums_new(term_pool *p, solver *s, const walker *admission) {
  sums *c = NEW(p->job, sums);
  *c = (sums){p, s, normaliser_new(p), admission, .facts = admission->known, .work = SUM_WORK};
  // The extreme of no elements is infinite.
  for (int kind = 0; kind < SUM_KINDS; kind++)
    for (ir_type type = 0; type < IR_TYPE_COUNT; type++)
      c->operators[kind][type] = term_variable(
          p, type, LEVEL_HOST, TERM_HAS_SUM | (is_extreme(sum_kinds[kind]) && type_is_float(type) ? TERM_INFINITE : 0));
  for (int i = 0; i < MOST_NESTED_COMPARISONS; i++)
    for (int k = 0; k < MOST_NESTED_SUMS; k++)
      c->levels[i][k] = term_ranged(p, IR_I64, LEVEL_THREAD, 0, (interval){0, IR_SIZE_LIMIT - 1});
  for (int k = 0; k < MOST_NESTED_SUMS; k++) c->formers[k] = term_twin(p, c->levels[0][k]);
  return c;
}

term *neutral_term(term_pool *p, ir_op op, ir_type type) {
  return !is_extreme(op) ? term_number(p, type,
                                       op == IR_MUL   ? 1
                                       : op == IR_AND ? -1
                                                      : 0)
                         : term_const(p, type, op == IR_MIN ? ir_word_highest(type) : ir_word_lowest(type));
}

// It is spelt as a function of its variable and its body, so no solver may see it.
term *sum_over(sums *c, ir_op op, term *variable, term *condition, term *body) {
  term_pool *p = c->pool;
  term *neutral = neutral_term(p, op, body->type), *function = c->operators[sum_kind(op)][body->type];
  body = term_select(p, condition, body, neutral);
  return body == neutral ? body : term_at(p, term_at(p, function, variable), body);
}

ir_op sum_operation(const sums *c, const term *t) {
  for (int kind = 0; kind < SUM_KINDS && t->op == TERM_AT; kind++)
    if (term_function(t) == c->operators[kind][t->type]) return sum_kinds[kind];
  return IR_CONST;
}

ir_op extreme_of(const sums *c, const term *t) {
  while (t->flags & TERM_HAS_SUM && (sum_kind(t->op) > 0 || t->op == IR_SELECT)) {
    const term *first = t->args[t->op == IR_SELECT];
    t = first->flags & TERM_HAS_SUM ? first : t->args[1 + (t->op == IR_SELECT)];
  }
  return sum_operation(c, t) == IR_CONST ? IR_ADD : sum_operation(c, t);
}

static term *without(term_pool *p, term *premise, unsigned flags) {
  if (!(premise->flags & flags)) return premise;
  return premise->op != IR_AND ? p->yes
                               : term_and(p, without(p, premise->args[0], flags), without(p, premise->args[1], flags));
}

// What the `requires` say of each element that the formula reads. Facts on products would only slow a linear one.
static term *facts_for(sums *c, term *formula) {
  term_pool *p = c->pool;
  term *facts = without(p, c->facts, ~formula->flags & TERM_HAS_PRODUCT);
  term_list reads = {0};
  if (c->admission->universals.count) term_collect(p, formula, is_input_read, &reads);
  for (int i = 0; i < reads.count && i < MOST_INSTANCES; i++) {
    term *indices[IR_MAX_RANK], *read = reads.items[i];
    int rank = 0;
    for (; read->op == TERM_AT && rank < IR_MAX_RANK; read = read->args[0])
      indices[IR_MAX_RANK - ++rank] = read->args[1];
    term *const *at = indices + IR_MAX_RANK - rank, *limits[IR_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) limits[axis] = term_int(p, IR_SIZE_LIMIT);
    for (int k = 0; k < c->admission->universals.count; k++) {
      universal u = c->admission->universals.items[k];
      if (u.rank == rank)
        facts = term_and(p, facts, term_implies(p, term_inside(p, at, limits, rank), term_place(p, u.fact, at, rank)));
    }
  }
  return facts;
}

term *without_sums(term_pool *p, term *premise) { return without(p, premise, TERM_HAS_SUM | TERM_HAS_OPAQUE); }

bool sums_imply(sums *c, term *premise, term *claim) {
  term_pool *p = c->pool;
  if (claim == p->yes || notes_of(c, claim)->excluded_under == premise) return true;
  if (claim->flags & (TERM_HAS_SUM | TERM_HAS_OPAQUE) || notes_of(c, claim)->open_under == premise) return false;
  term *fails = term_and(p, without_sums(p, premise), term_not(p, claim));
  query asked = {term_and(p, fails, facts_for(c, fails)), ENCODE_INTEGERS,
                 .effort = c->is_thorough ? EFFORT_USUAL : EFFORT_SMALL};
  bool holds = solver_ask(c->solver, p, &asked) == ANSWER_NEVER;
  c->work -= 500 + asked.work / 100;
  *(holds ? &notes_of(c, claim)->excluded_under : &notes_of(c, claim)->open_under) = premise;
  return holds;
}
