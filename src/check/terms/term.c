// The pool of terms, and substitution.
#include "check/terms/term.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"

enum { FIRST_TABLE_SIZE = 1024, TERM_LIMIT = 8000000, DEPTH_LIMIT = 150000 };

_Noreturn void term_give_up(term_pool *p, const char *format, ...) {
  va_list values;
  va_start(values, format);
  fail_list(p->job->why, FAILURE_REFUSED, (position){0}, format, values);
  va_end(values);
  job_stop(p->job);
}

void term_check_time(term_pool *p) {
  if (clock_now() > p->deadline) term_give_up(p, "the time limit was reached");
}

term_pool *term_pool_new(job *j, bool reals, int64_t deadline) {
  term_pool *p = NEW(j, term_pool);
  *p = (term_pool){j,
                   reals,
                   .deadline = deadline,
                   .limit = TERM_LIMIT,
                   .table = NEW_ARRAY(j, term *, FIRST_TABLE_SIZE),
                   FIRST_TABLE_SIZE};
  p->no = term_number(p, IR_BOOL, 0);
  p->yes = term_number(p, IR_BOOL, 1);
  for (int axis = 0; axis < IR_MAX_RANK; axis++)
    p->places[axis] = term_ranged(p, IR_I64, LEVEL_HOST, TERM_HAS_PLACE, (interval){0, IR_SIZE_LIMIT - 1});
  return p;
}

static term *allocate(term_pool *p, ir_op op, ir_type type) {
  if (p->count >= p->limit) term_give_up(p, "the formulas grow too large");
  if (p->count % 4096 == 4095) term_check_time(p);
  term *t = job_alloc(p->job, 1, sizeof *t + (type_is_float(type) ? 0 : sizeof(interval)));
  t->op = (uint8_t)op;
  t->type = (uint8_t)type;
  t->id = p->count++;
  return t;
}

static ir_type stored_type(const term_pool *p, ir_type type) { return p->reals && type_is_float(type) ? IR_F64 : type; }

static term **bucket(const term_pool *p, const term *t) {
  uint64_t hash = hash_mix(0, (uint64_t)t->op << 8 | t->type);
  if (term_is_const(t)) hash = hash_mix(hash_mix(hash, t->word.u), 0);
  for (int i = 0; i < 3 && !term_is_const(t); i++) hash = hash_mix(hash, (uintptr_t)t->args[i]);
  return &p->table[hash >> 32 & (uint64_t)(p->table_size - 1)];
}

static void enter(term_pool *p, term *t) {
  term **first = bucket(p, t);
  t->same_hash = *first;
  *first = t;
}

static void remember(term_pool *p, term *t) {
  if (++p->table_count > p->table_size / 2) {
    term **old = p->table;
    int old_size = p->table_size;
    p->table_size *= 8;
    p->table = NEW_ARRAY(p->job, term *, p->table_size);
    for (int i = 0; i < old_size; i++)
      for (term *moved = old[i], *next; moved; moved = next) {
        next = moved->same_hash;
        enter(p, moved);
      }
  }
  enter(p, t);
}

static bool matches(const term *t, const term *key) {
  return t && t->op == key->op && t->type == key->type && !memcmp(t->args, key->args, sizeof t->args);
}

static term *recall(const term_pool *p, const term *key) {
  for (int i = 0; i < term_arity(key); i++)
    if (matches(key->args[i]->first_user, key)) return key->args[i]->first_user;
  for (term *t = *bucket(p, key); t; t = t->same_hash)
    if (matches(t, key)) return t;
  return NULL;
}

term *term_const(term_pool *p, ir_type type, ir_word word) {
  if (p->reals && type_is_float(type)) word.f64 = ir_word_float(type, word) + 0.0; // there is one real zero
  term key = {.op = IR_CONST, .type = (uint8_t)stored_type(p, type), .args = {0}};
  key.word = word;
  term *t = recall(p, &key);
  if (t) return t;
  t = allocate(p, IR_CONST, key.type);
  t->word = word;
  if (!term_is_float(t)) t->range->low = t->range->high = type == IR_U64 ? (wide_int)word.u : (wide_int)word.i;
  if (term_is_float(t) && p->reals) t->flags = isnan(word.f64) ? TERM_WILD : isinf(word.f64) ? TERM_INFINITE : 0;
  if (p->reals) t->flags |= term_sign_flags(t);
  remember(p, t);
  return t;
}

term *term_number(term_pool *p, ir_type type, int64_t value) {
  ir_word words[3] = {{.i = value}};
  return term_const(p, type, type == TERM_WIDE ? words[0] : ir_eval(IR_CAST, type, IR_I64, words));
}

term *term_ranged(term_pool *p, ir_type type, term_level level, unsigned flags, interval range) {
  term *t = allocate(p, TERM_VARIABLE, stored_type(p, type));
  t->level = (uint8_t)level;
  t->flags = (uint16_t)flags;
  // An unknown that can have no value is never reached; giving it one keeps the formulas about other paths consistent.
  if (!term_is_float(t)) t->range[0] = (interval){range.low, range.high < range.low ? range.low : range.high};
  return t;
}

term *term_variable(term_pool *p, ir_type type, term_level level, unsigned flags) {
  return term_ranged(p, type, level, flags, interval_of_type(type));
}

term *term_twin(term_pool *p, const term *variable) {
  interval range = term_is_float(variable) ? (interval){0} : term_range(variable);
  return term_ranged(p, variable->type, variable->level, variable->flags, range);
}

static unsigned real_flags(const term *t) {
  unsigned special = 0;
  for (int i = 0; i < term_arity(t); i++) special |= t->args[i]->flags & (TERM_INFINITE | TERM_WILD);
  bool keeps_order = t->op == IR_SELECT || t->op == IR_MIN || t->op == IR_MAX || t->op == IR_NEG || t->op == IR_ABS;
  if (!term_is_float(t)) return 0;
  keeps_order |= t->op == TERM_AT && term_function(t)->flags & TERM_HAS_SUM;
  return t->op == IR_BITCAST || (special && !keeps_order) ? TERM_WILD : special;
}

static bool needs_bits(const term_pool *p, const term *t) {
  if (t->op == TERM_AT || t->op == IR_SELECT) return false;
  if (term_is_float(t->args[0])) return !p->reals;
  if (t->type == IR_BOOL || term_is_float(t)) return false;
  bool is_product = t->op == IR_MUL && t->flags & TERM_WRAPS && t->type != IR_I64;
  return is_product || (t->op >= IR_AND && t->op <= IR_SHR) || t->op == IR_POPCOUNT || t->op == IR_CLZ;
}

static void describe(term_pool *p, term *t) {
  for (int i = 0; i < term_arity(t); i++) {
    term *part = t->args[i];
    t->flags |= part->flags & TERM_INHERITED;
    if (part->level > t->level) t->level = part->level;
    if (part->depth >= t->depth) t->depth = part->depth + 1;
    if (part->uses < 2) part->uses++;
  }
  if (t->depth > DEPTH_LIMIT) term_give_up(p, "the formulas grow too large");
  if (!term_is_float(t)) {
    interval exact = t->op == TERM_AT ? term_range(t->args[0]) : interval_of_operation(t->op, t->type, t->args);
    interval whole = interval_of_type(t->type);
    bool fits = exact.low >= whole.low && exact.high <= whole.high;
    t->range[0] = fits ? exact : whole;
    if (!fits) t->flags |= TERM_WRAPS;
  }
  if (p->reals) t->flags |= real_flags(t) | term_sign_flags(t);
  if (term_may_be_undefined(t)) t->flags |= TERM_HAS_PARTIAL;
  if (term_is_product(t)) t->flags |= TERM_HAS_PRODUCT;
  if (needs_bits(p, t)) t->flags |= TERM_HAS_BITS;
}

term *term_intern(term_pool *p, ir_op op, ir_type type, term *const *args) {
  term key = {.op = (uint8_t)op, .type = (uint8_t)stored_type(p, type), .args = {0}};
  term *unused = NULL;
  for (int i = 0; i < term_arity(&key); i++) {
    key.args[i] = args[i];
    if (!args[i]->uses) unused = args[i];
  }
  term *t = unused ? NULL : recall(p, &key);
  if (t) return t;
  t = allocate(p, op, key.type);
  memcpy(t->args, key.args, sizeof t->args);
  describe(p, t);
  if (unused)
    unused->first_user = t;
  else
    remember(p, t);
  return t;
}

term *term_at(term_pool *p, term *function, term *index) {
  return term_intern(p, TERM_AT, function->type, (term *[3]){function, index});
}

term *term_at_all(term_pool *p, term *function, term *const *indices, int count) {
  for (int i = 0; i < count; i++) function = term_at(p, function, indices[i]);
  return function;
}

const term *term_function(const term *at) {
  while (at->op == TERM_AT) at = at->args[0];
  return at;
}

term *term_binary(term_pool *p, ir_op op, term *a, term *b) {
  return term_make(p, op, op >= IR_EQ && op <= IR_LE ? IR_BOOL : (ir_type)a->type, (term *[3]){a, b});
}

term *term_cast(term_pool *p, ir_type type, term *a) { return term_make(p, IR_CAST, type, (term *[3]){a}); }
term *term_not(term_pool *p, term *a) { return term_make(p, IR_NOT, IR_BOOL, (term *[3]){a}); }

term *term_select(term_pool *p, term *condition, term *yes, term *no) {
  return term_make(p, IR_SELECT, yes->type, (term *[3]){condition, yes, no});
}

term *term_same(term_pool *p, term *a, term *b) { return a == b ? p->yes : term_equal(p, a, b); }

term *term_all_equal(term_pool *p, term *const *a, term *const *b, int count) {
  term *all = p->yes;
  for (int i = 0; i < count; i++) all = term_and(p, all, term_same(p, a[i], b[i]));
  return all;
}

term *term_inside(term_pool *p, term *const *indices, term *const *sizes, int count) {
  term *all = p->yes;
  for (int i = 0; i < count; i++)
    all =
        term_and(p, all, term_and(p, term_at_most(p, term_int(p, 0), indices[i]), term_less(p, indices[i], sizes[i])));
  return all;
}

term *term_flatten(term_pool *p, term *const *indices, term *const *sizes, int count) {
  term *place = term_int(p, 0);
  for (int i = 0; i < count; i++) place = term_binary(p, IR_ADD, term_binary(p, IR_MUL, place, sizes[i]), indices[i]);
  return place;
}

substitution term_substitution(term_pool *p, int first) {
  term_check_time(p);
  p->stamp++;
  return (substitution){.pool = p, .first = first};
}

void term_bind(const substitution *s, term *variable, term *value) {
  variable->stamp = s->pool->stamp;
  variable->image = value;
}

term *term_substitute(const substitution *s, term *t) {
  if (t->id < s->first || (t->flags & s->needed) != s->needed || term_is_const(t)) return t;
  if (t->stamp == s->pool->stamp) return t->image;
  term *image = t, *args[3] = {0};
  bool changed = false;
  for (int i = 0; i < term_arity(t); i++) {
    args[i] = term_substitute(s, t->args[i]);
    changed |= args[i] != t->args[i];
  }
  if (t->op == TERM_VARIABLE && s->replace) image = s->replace(s, t);
  if (changed) image = t->op == TERM_AT ? term_at(s->pool, args[0], args[1]) : term_make(s->pool, t->op, t->type, args);
  term_bind(s, t, image);
  return image;
}

term *term_replace(term_pool *p, term *t, term *part, term *by) {
  substitution s = term_substitution(p, part->id);
  term_bind(&s, part, by);
  return term_substitute(&s, t);
}

term *term_place(term_pool *p, term *t, term *const *indices, int count) {
  substitution s = term_substitution(p, 0);
  s.needed = TERM_HAS_PLACE;
  for (int axis = 0; axis < count; axis++) term_bind(&s, p->places[axis], indices[axis]);
  return term_substitute(&s, t);
}

static void collect(term_pool *p, term *t, bool (*wanted)(const term *), term_list *found) {
  if (t->stamp == p->stamp) return;
  t->stamp = p->stamp;
  bool taken = wanted(t);
  if (taken) PUSH(p->job, *found, t);
  for (int i = 0; i < term_arity(t) && (!taken || t->op == TERM_AT); i++) collect(p, t->args[i], wanted, found);
}

void term_collect(term_pool *p, term *t, bool (*wanted)(const term *), term_list *found) {
  p->stamp++;
  collect(p, t, wanted, found);
}
