// Runs queries. Z3's own timeout can hang, so a query is limited by its effort, and by solver_watch.
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "check/solver/encode.h"

enum { PATIENCE = 4, LEAST_ROUND = 400000 };
enum { WORK_OF_A_ROUND = 10000 }; // of reading a model and choosing lemmas

struct solver {
  Z3_context z;         // made at the first query
  Z3_solver standing;   // or NULL
  Z3_solver asked;      // likewise; it outlives a query whose job ends
  term_list wanted;     // of the standing formula
  pthread_mutex_t lock; // guards the rest
  int64_t deadline;     // of the running query, or 0
  bool interrupted;
};

solver *solver_open(void) {
  solver *s = mem_alloc(sizeof *s);
  if (s) pthread_mutex_init(&s->lock, NULL);
  return s;
}

static void drop_query(solver *s) {
  if (s->asked) Z3_solver_dec_ref(s->z, s->asked);
  s->asked = NULL;
}

static void drop_context(solver *s) {
  drop_query(s);
  if (s->standing) Z3_solver_dec_ref(s->z, s->standing);
  if (s->z) Z3_del_context(s->z);
  s->standing = NULL;
}

void solver_close(solver *s) {
  if (!s) return;
  drop_context(s);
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
  drop_context(s);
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

static Z3_solver new_solver(const encoder *e, unsigned effort, const char *logic) {
  Z3_context z = e->z;
  // Z3's choice of tactics takes milliseconds, which only bit vectors repay.
  Z3_solver made = logic                        ? Z3_mk_solver_for_logic(z, Z3_mk_string_symbol(z, logic))
                   : e->encoding == ENCODE_BITS ? Z3_mk_solver(z)
                                                : Z3_mk_simple_solver(z);
  Z3_solver_inc_ref(z, made);
  Z3_params params = Z3_mk_params(z);
  Z3_params_inc_ref(z, params);
  Z3_params_set_uint(z, params, Z3_mk_string_symbol(z, "rlimit"), effort);
  Z3_params_set_bool(z, params, Z3_mk_string_symbol(z, "ctrl_c"), false);
  // The older arithmetic is the quicker one on integers, but weak on products of reals.
  if (e->encoding == ENCODE_INTEGERS && !e->has_hard_reals)
    Z3_params_set_uint(z, params, Z3_mk_string_symbol(z, "arith.solver"), 2);
  Z3_solver_set_params(z, made, params);
  Z3_params_dec_ref(z, params);
  return made;
}

static Z3_ast *encode_all(encoder *e, term_list terms) {
  Z3_ast *images = NEW_ARRAY(e->pool->job, Z3_ast, terms.count);
  for (int i = 0; i < terms.count; i++) images[i] = encode_term(e, terms.items[i]);
  return images;
}

// The images of a query's wanted terms, and of what it assumes.
typedef struct question {
  const query *query;
  const Z3_ast *wanted, *assumed;
  int assumed_count;
  bool has_products;
} question;

// It cannot end the job.
static answer run_solver(solver *s, encoder *e, Z3_solver asked, question a) {
  Z3_context z = e->z;
  const query *q = a.query;
  set_deadline(s, e->pool->deadline);
  Z3_lbool found = Z3_solver_check_assumptions(z, asked, (unsigned)a.assumed_count, a.assumed);
  if (Z3_get_error_code(z) != Z3_OK) found = Z3_L_UNDEF;
  set_deadline(s, 0);
  if (s->interrupted) found = Z3_L_UNDEF;
  Z3_model model =
      found == Z3_L_TRUE && (q->wanted.count || a.has_products || e->late.count) ? Z3_solver_get_model(z, asked) : NULL;
  if (model) {
    Z3_model_inc_ref(z, model);
    for (int i = 0; i < q->wanted.count; i++) q->values[i] = value_of(e, model, q->wanted.items[i], a.wanted[i]);
    if (a.has_products) products_read_model(e, model);
    for (late_axiom *late = e->late.items; late != END_OF(e->late); late++)
      late->is_broken = !value_of(e, model, e->pool->yes, late->axiom).u;
    Z3_model_dec_ref(z, model);
  }
  return found == Z3_L_FALSE ? ANSWER_NEVER : found == Z3_L_TRUE ? ANSWER_MAYBE : ANSWER_UNDECIDED;
}

static encoder new_encoder(solver *s, term_pool *p, encoding how) {
  term_check_time(p);
  p->stamp++;
  return (encoder){.z = context_of(s, p), .pool = p, .encoding = how};
}

// All that the context has done so far.
static uint64_t work_done(Z3_context z, Z3_solver asked) {
  Z3_stats all = Z3_solver_get_statistics(z, asked);
  uint64_t work = 0;
  Z3_stats_inc_ref(z, all);
  for (unsigned i = 0; i < Z3_stats_size(z, all); i++)
    if (strcmp(Z3_stats_get_key(z, all, i), "rlimit count") == 0)
      work = Z3_stats_is_uint(z, all, i) ? Z3_stats_get_uint_value(z, all, i)
                                         : (uint64_t)Z3_stats_get_double_value(z, all, i);
  Z3_stats_dec_ref(z, all);
  return work;
}

// Adds axioms that the last model breaks; false if it knows none.
static bool refine(encoder *e, bool has_products) {
  if (has_products && products_refine(e)) return true;
  int before = e->axioms.count;
  for (int i = 0; i < e->late.count; i++)
    if (e->late.items[i].is_broken) encode_assume(e, e->late.items[i].axiom);
  return e->axioms.count > before;
}

// A search for integers is usually short and now and then endless, as its cuts grow. So a long one starts afresh, with
// another mix of branches and cuts.
static void vary_search(solver *s, unsigned effort, unsigned restarts) {
  static const unsigned branches_for_a_cut[] = {2, 16, 4, 1000};
  Z3_context z = s->z;
  Z3_params params = Z3_mk_params(z);
  Z3_params_inc_ref(z, params);
  Z3_params_set_uint(z, params, Z3_mk_string_symbol(z, "rlimit"), effort);
  Z3_params_set_uint(z, params, Z3_mk_string_symbol(z, "arith.branch_cut_ratio"),
                     branches_for_a_cut[restarts % COUNT_OF(branches_for_a_cut)]);
  Z3_solver_set_params(z, s->asked, params);
  Z3_params_dec_ref(z, params);
}

// Asks again and again, with lemmas against the last model, until the effort is spent.
static answer ask_with_lemmas(solver *s, encoder *e, query *q, question a) {
  const uint64_t start = work_done(e->z, s->asked);
  const unsigned most = q->effort * (q->is_patient ? PATIENCE : 1U);
  answer found = ANSWER_UNDECIDED;
  for (unsigned told = 0, round = 1, restarts = 0, limit = q->effort; q->work <= most; round++) {
    vary_search(s, limit < q->effort ? limit : q->effort, restarts);
    for (; told < (unsigned)e->axioms.count; told++) Z3_solver_assert(e->z, s->asked, e->axioms.items[told]);
    answer latest = run_solver(s, e, s->asked, a);
    if (s->interrupted) break;
    q->work = (uint32_t)(work_done(e->z, s->asked) - start) + round * WORK_OF_A_ROUND;
    if (round == 1) limit = LEAST_ROUND + 2 * q->work;
    if (latest != ANSWER_UNDECIDED) found = latest;
    if (found != ANSWER_MAYBE || (latest == ANSWER_MAYBE && !refine(e, a.has_products))) break;
    if (latest == ANSWER_MAYBE) continue;
    drop_query(s);
    s->asked = new_solver(e, q->effort, NULL);
    told = 0;
    restarts++;
    limit += limit / 2;
  }
  return found;
}

answer solver_ask(solver *s, term_pool *p, query *q) {
  if (q->formula == p->no) return ANSWER_NEVER;
  encoder e = new_encoder(s, p, q->encoding);
  e.hides = q->hides;
  encode_assume(&e, encode_term(&e, q->formula));
  question a = {q, .wanted = encode_all(&e, q->wanted)};
  a.has_products = products_prepare(&e);
  q->values = NEW_ARRAY(p->job, ir_word, q->wanted.count);
  q->work = 0;
  drop_query(s);
  s->asked = new_solver(&e, q->effort, NULL);
  bool is_plain = !a.has_products && !e.late.count;
  set_deadline(s, p->deadline);
  for (int i = 0; i < e.axioms.count && is_plain; i++) Z3_solver_assert(e.z, s->asked, e.axioms.items[i]);
  answer found = is_plain ? run_solver(s, &e, s->asked, a) : ask_with_lemmas(s, &e, q, a);
  drop_query(s);
  if (found == ANSWER_UNDECIDED || s->interrupted) term_check_time(p);
  return found;
}

void solver_begin(solver *s, term_pool *p, term_list unknowns) {
  encoder e = new_encoder(s, p, ENCODE_BITS);
  encode_all(&e, unknowns);
  s->wanted = unknowns;
  s->standing = new_solver(&e, 0, "QF_FD");
  for (int i = 0; i < e.axioms.count; i++) Z3_solver_assert(e.z, s->standing, e.axioms.items[i]);
}

// An interruption has cost the standing formula.
static encoder standing_encoder(solver *s, term_pool *p) {
  encoder e = new_encoder(s, p, ENCODE_BITS);
  if (!s->standing) term_give_up(p, "the solver was interrupted");
  return e;
}

void solver_assert(solver *s, term_pool *p, term *fact) {
  if (fact == p->yes) return;
  encoder e = standing_encoder(s, p);
  Z3_solver_assert(e.z, s->standing, encode_term(&e, fact));
}

answer solver_resume(solver *s, term_pool *p, term_list assumed, ir_word *values) {
  encoder e = standing_encoder(s, p);
  query q = {.wanted = s->wanted};
  q.values = values;
  answer found = run_solver(s, &e, s->standing,
                            (question){&q, encode_all(&e, s->wanted), encode_all(&e, assumed), assumed.count, false});
  if (found == ANSWER_UNDECIDED) term_check_time(p);
  return found;
}
