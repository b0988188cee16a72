// Summarises what a loop makes of an array that it assigns to. Either each turn has a row or element of its own, which
// it finds as the loop did; or the turns only add to the elements, each of which is then a sum like any scalar.
#include "check/all_sizes/summary_loop.h"

static bool names_place(const term *t) {
  return t->op == IR_EQ && term_is_place(t->args[0]) != term_is_place(t->args[1]);
}

// Whether the test is `place == first + stride * turn`, which no other turn's is.
static bool read_owner(const any_turn *turn, term *test, array_slot *a) {
  term_pool *p = turn->summariser->pool;
  normaliser *n = turn->summariser->sums->normaliser;
  int side = term_is_place(test->args[1]);
  term *place = test->args[side], *index = test->args[!side];
  if (index->flags & (TERM_HAS_OPAQUE | TERM_HAS_PLACE | TERM_HAS_SUM)) return false;
  term *first = term_replace(p, index, turn->number, term_int(p, 0));
  term *stride = normal_form(n, term_binary(p, IR_SUB, term_replace(p, index, turn->number, term_int(p, 1)), first));
  if (!term_is_const(stride) || !stride->word.i || stride->word.i < -LARGEST_TILE || stride->word.i > LARGEST_TILE ||
      !normaliser_equal(n, index, term_binary(p, IR_ADD, first, term_binary(p, IR_MUL, turn->number, stride))))
    return false;
  bool falls = stride->word.i < 0;
  term *distance = normal_form(n, term_binary(p, IR_SUB, falls ? first : place, falls ? place : first));
  stride = term_int(p, falls ? -stride->word.i : stride->word.i);
  a->owner = term_binary(p, IR_DIV, distance, stride);
  a->is_owned = term_inside(p, &a->owner, (term *[]){term_int(p, IR_SIZE_LIMIT)}, 1);
  if (stride->word.i > 1)
    a->is_owned = term_and(p, a->is_owned, term_equal(p, term_binary(p, IR_REM, distance, stride), term_int(p, 0)));
  return true;
}

static bool is_choice(const term *t) { return t->op == IR_SELECT && t->args[0]->flags & TERM_HAS_PLACE; }

// Whether the test holds only in the turn's own row of a flat array.
static bool read_row_owner(const any_turn *turn, term *test, array_slot *a) {
  summariser *s = turn->summariser;
  term_pool *p = s->pool;
  term *length = likely_row_length(p, test, (term_list){(term *[]){turn->number}, 1, 0});
  if (!length || a->rank != 1) return false;
  term *owner = term_binary(p, IR_DIV, p->places[0], length);
  term *is_row = term_and(p, term_less(p, term_int(p, 0), length), term_equal(p, owner, turn->number));
  if (!sums_imply(s->sums, term_and(p, s->path, turn->runs), term_implies(p, test, is_row))) return false;
  a->owner = owner;
  a->is_owned = term_and(p, term_inside(p, &owner, (term *[]){term_int(p, IR_SIZE_LIMIT)}, 1),
                         term_replace(p, test, turn->number, owner));
  return true;
}

bool find_owner(const any_turn *turn, array_slot *a) {
  term_pool *p = turn->summariser->pool;
  term_list tests = {0};
  if (!a->is_own) term_collect(p, a->next, names_place, &tests);
  int named = tests.count;
  if (!a->is_own) term_collect(p, a->next, is_choice, &tests);
  for (int i = 0; i < tests.count; i++) {
    term *test = i < named ? tests.items[i] : tests.items[i]->args[0];
    if (term_replace(p, a->next, test, p->no) != a->state || !(i < named ? read_owner : read_row_owner)(turn, test, a))
      continue;
    a->is_own = test;
    a->state = term_select(p, a->is_own, a->start, a->state);
    return true;
  }
  return false;
}

static term *of_one_turn(const substitution *change, term *variable) {
  const any_turn *turn = change->data;
  return variable->flags & TERM_HAS_OPAQUE ? term_at(change->pool, variable, turn->number) : variable;
}

// The loop's states that were not solved for differ from turn to turn.
static term *left_by_owner(const any_turn *turn, const array_slot *a) {
  term_pool *p = turn->summariser->pool;
  substitution apart = term_substitution(p, turn->number->id);
  apart.replace = of_one_turn;
  apart.data = turn;
  term_bind(&apart, a->is_own, p->yes);
  term *left = term_replace(p, term_substitute(&apart, a->next), turn->number, a->owner);
  return merge_terms(p, term_and(p, a->is_owned, term_replace(p, turn->runs, turn->number, a->owner)), left, a->start);
}

// Parts a condition into what is the same in all turns, and the rest.
static void split_condition(const any_turn *turn, term *condition, term **steady, term **varying) {
  term_pool *p = turn->summariser->pool;
  for (int i = 0; i < 2 && condition->op == IR_AND; i++) split_condition(turn, condition->args[i], steady, varying);
  if (condition->op == IR_AND) return;
  bool varies =
      condition->flags & TERM_HAS_OPAQUE || term_replace(p, condition, turn->number, term_int(p, 0)) != condition;
  *(varies ? varying : steady) = term_and(p, *(varies ? varying : steady), condition);
}

// What tells the element stays outside the sum, where a loop around this one looks for it.
static term *summed(const any_turn *turn, ir_op op, term *more, term *runs, int rank) {
  summariser *s = turn->summariser;
  term_pool *p = s->pool;
  term *neutral = neutral_term(p, op, more->type), *steady = p->yes;
  if (more->op == op && more->args[0]->flags & more->args[1]->flags & TERM_HAS_PLACE)
    return term_binary(p, op, summed(turn, op, more->args[0], runs, rank), summed(turn, op, more->args[1], runs, rank));
  if (more->op == IR_SELECT && more->args[2] == neutral) {
    split_condition(turn, more->args[0], &steady, &runs);
    return term_select(p, steady, summed(turn, op, more->args[1], runs, rank), neutral);
  }
  if (!((more->flags | runs->flags) & TERM_HAS_OPAQUE)) return sum_over(s->sums, op, turn->number, runs, more);
  return summary_opaque(s, more->type, rank);
}

term *last_array(const any_turn *turn, const array_slot *a) {
  summariser *s = turn->summariser;
  if (a->is_own) return left_by_owner(turn, a);
  ir_op op = IR_ADD;
  term *more = contribution(s, &(slot){.state = a->state, .next = a->next}, &op);
  if (!more) return summary_opaque(s, a->start->type, a->rank);
  return term_binary(s->pool, op, a->start, summed(turn, op, more, turn->runs, a->rank));
}
