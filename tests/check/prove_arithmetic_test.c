// Holds the solver's integers against the machine's: random terms at random points, and laws of indices.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/hash.h"
#include "check/solver/solver.h"

#include <cmocka.h>

enum { UNKNOWNS = 3, QUICK_TERMS = 100, SLOW_TERMS = 400 };

typedef struct generator {
  term_pool *pool;
  solver *solver;
  uint64_t seed;
  term *unknowns[UNKNOWNS];
} generator;

static unsigned pick(generator *g, size_t count) {
  return (unsigned)(((g->seed = hash_mix(g->seed, 1)) >> 20) % count);
}

static int64_t any_value(generator *g) {
  static const int64_t near[] = {
      0, 0, 0, 0, 100, -100, (int64_t)1 << 32, -((int64_t)1 << 31), INT64_MAX - 7, INT64_MIN + 7};
  int64_t base = near[pick(g, COUNT_OF(near))];
  return base + ((int64_t)pick(g, 15) - 7);
}

static term *any_term(generator *g, int depth) {
  static const ir_op ops[] = {IR_ADD, IR_SUB, IR_MUL, IR_MUL, IR_MUL, IR_DIV, IR_REM, IR_MOD, IR_CDIV, IR_MIN, IR_SHR};
  if (!depth)
    return pick(g, 5) ? g->unknowns[pick(g, UNKNOWNS)] : term_number(g->pool, g->unknowns[0]->type, any_value(g));
  ir_op op = ops[pick(g, COUNT_OF(ops))];
  term *a = any_term(g, depth - 1);
  return term_binary(g->pool, op, a, any_term(g, (int)pick(g, (size_t)depth)));
}

// The unknowns lie in a box around a point, and the term has the value that it has at that point.
static term *true_formula(generator *g) {
  static const ir_type types[] = {IR_I64, IR_I64, IR_I64, IR_I32, IR_U64};
  term_pool *p = g->pool;
  ir_type type = types[pick(g, COUNT_OF(types))];
  term *box = p->yes, *point[UNKNOWNS];
  for (int i = 0; i < UNKNOWNS; i++) {
    point[i] = term_number(p, type, any_value(g));
    interval range = interval_of_type(type);
    if (pick(g, 2)) range.low = term_range(point[i]).low;
    term *x = g->unknowns[i] = term_ranged(p, type, LEVEL_HOST, 0, range);
    term *gap = term_binary(p, IR_SUB, term_wide(p, x), term_wide(p, point[i])), *reach = term_exact(p, pick(g, 2));
    box = term_and(p, box, term_and(p, term_at_most(p, term_exact(p, 0), gap), term_at_most(p, gap, reach)));
  }
  term *t = any_term(g, 3);
  substitution at = term_substitution(p, 0);
  for (int i = 0; i < UNKNOWNS; i++) term_bind(&at, g->unknowns[i], point[i]);
  term *value = term_substitute(&at, t);
  assert_true(term_is_const(value));
  return term_and(p, box, term_equal(p, t, value));
}

static void try_random_terms(job *j, void *data) {
  const char *many = getenv("HONE_TERMS");
  uint64_t count = many ? strtoull(many, NULL, 10) : getenv("HONE_SLOW") ? SLOW_TERMS : QUICK_TERMS;
  for (uint64_t seed = 0; seed < count; seed++) {
    generator g = {term_pool_new(j, false, INT64_MAX), data, .seed = seed};
    query q = {true_formula(&g), ENCODE_INTEGERS, .effort = EFFORT_SMALL};
    if (solver_ask(data, g.pool, &q) == ANSWER_NEVER) fail_msg("seed %d: a true formula is excluded", (int)seed);
  }
}

static void try_laws(job *j, void *data) {
  term_pool *p = term_pool_new(j, false, INT64_MAX);
  term *sizes[3], *one[3], *other[3];
  for (int axis = 0; axis < 3; axis++) {
    term **unknowns[] = {sizes, one, other};
    for (int k = 0; k < 3; k++) unknowns[k][axis] = term_ranged(p, IR_I64, LEVEL_HOST, 0, (interval){0, (1 << 20) - 1});
  }
  term *inside = term_and(p, term_inside(p, one, sizes, 3), term_inside(p, other, sizes, 3));
  term *place = term_flatten(p, one, sizes, 3);
  term *count = term_binary(p, IR_MUL, sizes[0], term_binary(p, IR_MUL, sizes[2], sizes[1]));
  term *share = term_binary(p, IR_CDIV, sizes[1], sizes[0]);
  term *laws[] = {
      term_less(p, place, count),
      term_implies(p, term_equal(p, place, term_flatten(p, other, sizes, 3)), term_all_equal(p, one, other, 3)),
      term_equal(p, term_binary(p, IR_REM, place, sizes[2]), one[2]),
      term_less(p, term_binary(p, IR_MUL, one[0], share), term_binary(p, IR_ADD, sizes[0], sizes[1])),
  };
  for (size_t i = 0; i < COUNT_OF(laws); i++)
    if (!solver_excludes(data, p, term_and(p, inside, term_not(p, laws[i])), EFFORT_USUAL))
      fail_msg("law %zu is not proved", i);
}

static void with_solver(void (*work)(job *, void *)) {
  solver *s = solver_open();
  arena memory = {0};
  failure why = {0};
  job_run(&memory, &why, work, s);
  arena_free(&memory);
  solver_close(s);
  assert_string_equal(why.text, "");
}

static void no_true_formula_is_excluded(void **state) {
  (void)state;
  with_solver(try_random_terms);
}

static void laws_of_indices_are_proved(void **state) {
  (void)state;
  with_solver(try_laws);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(no_true_formula_is_excluded),
                                     cmocka_unit_test(laws_of_indices_are_proved)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
