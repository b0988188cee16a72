// Runs queries. Z3's own timeout can hang, so a query is limited by its effort, and by solver_watch.
#include <pthread.h>

#include "base/clock.h"
#include "prove/encode.h"

struct solver {
  Z3_context z;         // made at the first query
  pthread_mutex_t lock; // guards the rest
  int64_t deadline;     // of the running query, or 0
  bool interrupted;
};

solver *solver_open(void) {
  solver *s = mem_alloc(sizeof *s);
  if (s) pthread_mutex_init(&s->lock, NULL);
  return s;
}

void solver_close(solver *s) {
  if (!s) return;
  if (s->z) Z3_del_context(s->z);
  pthread_mutex_destroy(&s->lock);
  mem_free(s);
}

void solver_watch(solver *s) {
  pthread_mutex_lock(&s->lock);
  if (s->deadline && clock_now() > s->deadline) {
    Z3_interrupt(s->z);
    s->interrupted = true;
  }
  pthread_mutex_unlock(&s->lock);
}

static void set_deadline(solver *s, int64_t deadline) {
  pthread_mutex_lock(&s->lock);
  s->deadline = deadline;
  pthread_mutex_unlock(&s->lock);
}

// An interrupted context may stay cancelled, so it is replaced.
static Z3_context context_of(solver *s, term_pool *p) {
  if (s->z && !s->interrupted) return s->z;
  if (s->z) Z3_del_context(s->z);
  s->interrupted = false;
  Z3_config config = Z3_mk_config();
  s->z = config ? Z3_mk_context(config) : NULL;
  if (config) Z3_del_config(config);
  if (!s->z) job_fail(p->job, FAILURE_MEMORY, (position){0}, "out of memory");
  Z3_set_error_handler(s->z, NULL);
  return s->z;
}

static ir_word float_of(const encoder *e, Z3_model model, const term *t, Z3_ast value) {
  Z3_context z = e->z;
  ir_word word = {0};
  if (e->pool->reals) {
    if (Z3_is_algebraic_number(z, value)) value = Z3_get_algebraic_number_lower(z, value, 17);
    if (Z3_is_numeral_ast(z, value)) word.f64 = Z3_get_numeral_double(z, value);
  } else if (e->encoding == ENCODE_BITS && Z3_fpa_is_numeral_nan(z, value)) {
    word = ir_word_of_float(t->type, __builtin_nan(""));
  } else if (e->encoding == ENCODE_BITS && Z3_model_eval(z, model, Z3_mk_fpa_to_ieee_bv(z, value), true, &value)) {
    Z3_get_numeral_uint64(z, value, &word.u);
  }
  return word;
}

static ir_word value_of(const encoder *e, Z3_model model, const term *t, Z3_ast image) {
  Z3_ast value = NULL;
  ir_word word = {0};
  if (!Z3_model_eval(e->z, model, image, true, &value)) return word;
  if (t->type == IR_BOOL) return (ir_word){.u = Z3_get_bool_value(e->z, value) == Z3_L_TRUE};
  if (term_is_float(t)) return float_of(e, model, t, value);
  if (!Z3_is_numeral_ast(e->z, value)) return word;
  if (!Z3_get_numeral_int64(e->z, value, &word.i)) Z3_get_numeral_uint64(e->z, value, &word.u);
  return t->type == TERM_WIDE ? word : ir_word_of_bits(t->type, word.u);
}

static Z3_solver new_solver(const encoder *e, unsigned effort) {
  Z3_context z = e->z;
  // Z3's choice of tactics takes milliseconds, which only bit vectors repay.
  Z3_solver made = e->encoding == ENCODE_BITS ? Z3_mk_solver(z) : Z3_mk_simple_solver(z);
  Z3_solver_inc_ref(z, made);
  Z3_params params = Z3_mk_params(z);
  Z3_params_inc_ref(z, params);
  Z3_params_set_uint(z, params, Z3_mk_string_symbol(z, "rlimit"), effort);
  Z3_params_set_bool(z, params, Z3_mk_string_symbol(z, "ctrl_c"), false);
  // The older arithmetic is the quicker one on integers, but weak on products of reals.
  if (e->encoding == ENCODE_INTEGERS && !e->has_reals)
    Z3_params_set_uint(z, params, Z3_mk_string_symbol(z, "arith.solver"), 2);
  Z3_solver_set_params(z, made, params);
  Z3_params_dec_ref(z, params);
  return made;
}

answer solver_ask(solver *s, term_pool *p, query *q) {
  if (q->formula == p->no) return ANSWER_NEVER;
  term_check_time(p);
  Z3_context z = context_of(s, p);
  encoder e = {.z = z, .pool = p, .encoding = q->encoding};
  p->stamp++;
  encode_assume(&e, encode_term(&e, q->formula));
  Z3_ast *images = NEW_ARRAY(p->job, Z3_ast, q->wanted.count);
  for (int i = 0; i < q->wanted.count; i++) images[i] = encode_term(&e, q->wanted.items[i]);
  q->values = NEW_ARRAY(p->job, ir_word, q->wanted.count);
  // Nothing below may end the job, which would leak Z3's objects.
  Z3_solver asked = new_solver(&e, q->effort);
  set_deadline(s, p->deadline);
  for (int i = 0; i < e.axioms.count; i++) Z3_solver_assert(z, asked, e.axioms.items[i]);
  Z3_lbool found = Z3_solver_check(z, asked);
  if (Z3_get_error_code(z) != Z3_OK) found = Z3_L_UNDEF;
  set_deadline(s, 0);
  if (s->interrupted) found = Z3_L_UNDEF;
  Z3_model model = found == Z3_L_TRUE && q->wanted.count ? Z3_solver_get_model(z, asked) : NULL;
  if (model) {
    Z3_model_inc_ref(z, model);
    for (int i = 0; i < q->wanted.count; i++) q->values[i] = value_of(&e, model, q->wanted.items[i], images[i]);
    Z3_model_dec_ref(z, model);
  }
  Z3_solver_dec_ref(z, asked);
  if (found == Z3_L_UNDEF) term_check_time(p);
  return found == Z3_L_FALSE ? ANSWER_NEVER : found == Z3_L_TRUE ? ANSWER_MAYBE : ANSWER_UNDECIDED;
}

bool solver_excludes(solver *s, term_pool *p, term *formula, unsigned effort) {
  query q = {formula, ENCODE_INTEGERS, .effort = effort};
  if (formula->flags & TERM_HAS_BITS) q.effort = effort / 4;
  if (solver_ask(s, p, &q) == ANSWER_NEVER) return true;
  q = (query){formula, ENCODE_BITS, .effort = effort};
  return formula->flags & TERM_HAS_BITS && solver_ask(s, p, &q) == ANSWER_NEVER;
}
