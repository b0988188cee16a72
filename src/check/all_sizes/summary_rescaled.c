// Sums of `exp`s that a loop rescales by a running maximum, and the -inf that such a maximum starts from.
#include <math.h>

#include "check/all_sizes/summary_loop.h"

static term *exponential(term_pool *p, term *exponent) { return term_make(p, IR_EXP, IR_F64, (term *[3]){exponent}); }

// A real number where the condition holds, and else -inf.
typedef struct masked {
  term *condition, *real; // NULL if the term is no such thing; `real` is NULL if the condition is false
} masked;

static masked unmask(term_pool *p, term *t) {
  if (!term_is_float(t) || t->flags & TERM_WILD) return (masked){0};
  if (!(t->flags & TERM_INFINITE)) return (masked){p->yes, t};
  if (term_is_const(t)) return (masked){t->word.f64 < 0 ? p->no : NULL, NULL};
  if (t->op != IR_SELECT) return (masked){0};
  masked yes = unmask(p, t->args[1]), no = yes.condition ? unmask(p, t->args[2]) : yes;
  if (!no.condition) return no;
  return (masked){term_select(p, t->args[0], yes.condition, no.condition),
                  yes.real && no.real ? term_select(p, t->args[0], yes.real, no.real)
                  : yes.real          ? yes.real
                                      : no.real};
}

term *summary_if_real(summariser *s, term *t) {
  masked m = t->flags & TERM_INFINITE ? unmask(s->pool, t) : (masked){0};
  return m.real && sums_imply(s->sums, s->path, m.condition) ? m.real : t;
}

term *summarise_infinite(summariser *s, ir_op op, term **args) {
  term_pool *p = s->pool;
  masked a = unmask(p, args[0]), b = ir_ops[op].arity == 2 ? unmask(p, args[1]) : a;
  term *lowest = term_const(p, IR_F64, (ir_word){.f64 = -INFINITY});
  if (a.real && b.real && op == IR_MAX) {
    term *greater = term_binary(p, IR_MAX, term_select(p, a.condition, a.real, b.real),
                                term_select(p, b.condition, b.real, a.real));
    return term_select(p, term_or(p, a.condition, b.condition), greater, lowest);
  }
  if (a.real && op == IR_EXP) return term_select(p, a.condition, exponential(p, a.real), term_number(p, IR_F64, 0));
  if (ir_ops[op].arity == 2) args[1] = summary_if_real(s, args[1]);
  bool keeps_lowest = op == IR_ADD || op == IR_SUB || (op == IR_MUL && args[1]->flags & TERM_POSITIVE);
  term *real = summary_if_real(s, args[0]);
  if (real == args[0] && a.real && keeps_lowest && !(args[1]->flags & (TERM_INFINITE | TERM_WILD | TERM_HAS_PARTIAL)))
    return term_select(p, a.condition, term_binary(p, op, a.real, args[1]), lowest);
  args[0] = real;
  return NULL;
}

// Whether it stays a real number, whatever the loop's other values are. Those that start and go on as it does are the
// same number.
static bool stays_real(summariser *s, const slot *value, slots all) {
  term *number = term_variable(s->pool, IR_F64, LEVEL_HOST, 0);
  substitution real = term_substitution(s->pool, 0);
  for (const slot *other = all.items; other != END_OF(all); other++)
    if (other->start == value->start && other->next == value->next && !other->known)
      term_bind(&real, other->state, number);
  return is_plain_real(value->start) && is_plain_real(term_substitute(&real, value->next));
}

// If each turn only adds to total * exp(scale), as in a softmax with a running maximum, this gives the last total.
static term *rescaled_total(const any_turn *turn, const slot *total, const slot *scale) {
  summariser *s = turn->summariser;
  term_pool *p = s->pool;
  if (!is_plain_real(total->start) || total->next->flags & TERM_HAS_PARTIAL) return NULL;
  term *added = sums_multiply_out(
      s->sums, term_binary(p, IR_SUB, term_binary(p, IR_MUL, total->next, exponential(p, scale->next)),
                           term_binary(p, IR_MUL, total->state, exponential(p, scale->state))));
  if (!added || !is_plain_real(added)) return NULL;
  term *start = term_binary(p, IR_MUL, total->start, exponential(p, scale->start));
  return term_binary(p, IR_MUL,
                     term_binary(p, IR_ADD, start, sum_over(s->sums, IR_ADD, turn->number, turn->runs, added)),
                     exponential(p, term_make(p, IR_NEG, IR_F64, (term *[3]){scale->last})));
}

static bool is_unknown_real(const slot *value) { return value->thread >= 0 && value->last->flags & TERM_WILD; }

void find_rescaled_totals(const any_turn *turn, slots all) {
  summariser *s = turn->summariser;
  slots unknown = {0};
  for (const slot *value = all.items; value != END_OF(all); value++)
    if (is_unknown_real(value)) PUSH(s->pool->job, unknown, *value);
  for (slot *scale = all.items, *first = scale; scale != END_OF(all); scale++) {
    if (first->thread != scale->thread) first = scale;
    if (!is_unknown_real(scale) || !stays_real(s, scale, unknown)) continue;
    scale->last = summary_any_real(s);
    for (slot *value = first; value != END_OF(all) && value->thread == scale->thread; value++) {
      term *total = is_unknown_real(value) ? rescaled_total(turn, value, scale) : NULL;
      if (total) value->last = total;
    }
  }
}
