// Shows deep terms equal a few operations at a time. After many steps of a stencil a normal form needs more digits than
// it has; but each cell equals one of the spec's once the cells before it are known to. Fingerprints suggest such
// pairs, and the normal form confirms each, with what lies below it as unknowns.
#include <math.h>

#include "base/hash.h"
#include "check/terms/term.h"

enum { NEIGHBOURHOOD = 96, TABLE_SIZE = 1 << 16 };
#define PRIME (((uint64_t)1 << 61) - 1)

typedef struct entry {
  bool has_print, is_listed;
  uint64_t print;
  term *joined, *unknown, *same_print;
  unsigned near, cut; // the latest pair for which it was close below the spec's term, and for which it was an unknown
} entry;

struct joiner {
  term_pool *pool;
  normaliser *normaliser;
  LIST(entry) by_id;
  term **table; // the spec's terms, by fingerprint
  unsigned pair;
  int budget;
};

joiner *joiner_new(term_pool *p, normaliser *n) {
  joiner *made = NEW(p->job, joiner);
  *made = (joiner){p, .normaliser = n};
  return made;
}

static entry *entry_of(joiner *j, const term *t) {
  while (j->by_id.count <= t->id) PUSH(j->pool->job, j->by_id, (entry){0});
  return &j->by_id.items[t->id];
}

static uint64_t times(uint64_t a, uint64_t b) { return (uint64_t)((wide_int)a * b % PRIME); }

static uint64_t inverse(uint64_t a) {
  uint64_t result = 1;
  for (uint64_t exponent = PRIME - 2; exponent; exponent >>= 1, a = times(a, a))
    if (exponent & 1) result = times(result, a);
  return result;
}

// Two to the 61st is one.
static uint64_t print_of_number(double value) {
  int exponent = 0;
  uint64_t mantissa = (uint64_t)ldexp(frexp(fabs(value), &exponent), 53);
  uint64_t print = times(mantissa, (uint64_t)1 << (exponent - 53 + 61 * 20) % 61);
  return value < 0 ? PRIME - print : print;
}

static uint64_t print_of(joiner *j, const term *t) {
  if (entry_of(j, t)->has_print) return entry_of(j, t)->print;
  uint64_t parts[3] = {0}, print = term_arity(t) ? t->op : (uint64_t)t->id;
  for (int i = 0; i < term_arity(t); i++) print = hash_mix(print, parts[i] = print_of(j, t->args[i]));
  print = hash_mix(print, 1);
  if (term_is_float(t) && !(t->flags & (TERM_INFINITE | TERM_WILD))) {
    if (t->op == IR_CONST) print = print_of_number(t->word.f64);
    if (t->op == IR_ADD) print = parts[0] + parts[1];
    if (t->op == IR_SUB) print = parts[0] + PRIME - parts[1];
    if (t->op == IR_NEG) print = PRIME - parts[0];
    if (t->op == IR_MUL || t->op == IR_DIV) print = times(parts[0], t->op == IR_MUL ? parts[1] : inverse(parts[1]));
  }
  entry_of(j, t)->has_print = true;
  return entry_of(j, t)->print = print % PRIME;
}

static void list_parts(joiner *j, term *t) {
  if (entry_of(j, t)->is_listed) return;
  for (int i = 0; i < term_arity(t); i++) list_parts(j, t->args[i]);
  term **first = &j->table[print_of(j, t) % TABLE_SIZE];
  entry_of(j, t)->is_listed = true;
  entry_of(j, t)->same_print = *first;
  *first = t;
}

static void mark_near(joiner *j, term *t) {
  term *queue[NEIGHBOURHOOD] = {t};
  for (int next = 0, count = 1; next < count; next++)
    for (int i = 0; i < term_arity(queue[next]) && count < NEIGHBOURHOOD; i++) {
      entry *part = entry_of(j, queue[next]->args[i]);
      if (part->near != j->pair) queue[count++] = queue[next]->args[i];
      part->near = j->pair;
    }
}

// The term's top, over unknowns; NULL if that is large. The function's term decides where to cut, and the spec's
// follows.
static term *top_of(joiner *j, term *t, bool decides) {
  if (!term_arity(t)) return t;
  entry *e = entry_of(j, t);
  if (decides && e->near == j->pair) e->cut = j->pair;
  if (e->cut == j->pair) {
    if (!e->unknown) e->unknown = term_variable(j->pool, t->type, LEVEL_HOST, t->flags & (TERM_INFINITE | TERM_WILD));
    return e->unknown;
  }
  if (j->budget-- <= 0 || t->op == TERM_AT) return NULL;
  term *args[3] = {0};
  for (int i = 0; i < term_arity(t); i++) {
    args[i] = top_of(j, t->args[i], decides);
    if (!args[i]) return NULL;
  }
  return term_make(j->pool, t->op, t->type, args);
}

static bool confirm(joiner *j, term *own, term *wanted) {
  j->pair++;
  j->budget = 2 * NEIGHBOURHOOD;
  mark_near(j, wanted);
  term *a = top_of(j, own, true), *b = a ? top_of(j, wanted, false) : NULL;
  return b && normaliser_equal(j->normaliser, a, b);
}

// An equal term, which is one of the spec's if that can be shown.
static term *join(joiner *j, term *t) {
  if (!term_arity(t) || t->op == TERM_AT || entry_of(j, t)->is_listed) return t;
  if (entry_of(j, t)->joined) return entry_of(j, t)->joined;
  term *args[3] = {0};
  for (int i = 0; i < term_arity(t); i++) args[i] = join(j, t->args[i]);
  term *joined = term_make(j->pool, t->op, t->type, args);
  uint64_t print = print_of(j, joined);
  term *known = entry_of(j, joined)->is_listed ? NULL : j->table[print % TABLE_SIZE];
  while (known && (print_of(j, known) != print || known->type != t->type)) known = entry_of(j, known)->same_print;
  if (known && confirm(j, joined, known)) joined = known;
  return entry_of(j, t)->joined = joined;
}

bool joiner_equal(joiner *j, term *own, term *wanted) {
  if (!j->table && normaliser_equal(j->normaliser, own, wanted)) return true;
  if (!term_is_float(own)) return j->table && normaliser_equal(j->normaliser, own, wanted);
  bool is_first = !j->table;
  if (is_first) j->table = NEW_ARRAY(j->pool->job, term *, TABLE_SIZE);
  list_parts(j, wanted);
  return join(j, own) == wanted || (!is_first && normaliser_equal(j->normaliser, own, wanted));
}
