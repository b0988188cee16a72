// A hint is a condition on the holes under which a float is right for a plain reason: it is computed as the spec
// computes it, or at least from the spec's own intermediate values. That finds most index holes at once. The solver
// only ever assumes hints, so they hide no solution.
#include <math.h>

#include "base/hash.h"
#include "synth/synth.h"

enum { MATCH_TABLE = 1 << 12, MOST_MATCHES = 1 << 17, MOST_CASES = 256 };

typedef struct match {
  const term *own, *wanted;
  term *condition;
  struct match *next;
} match;

typedef struct matcher {
  match *table[MATCH_TABLE];
  int budget;
} matcher;

static term *matches(search *s, term *own, term *wanted);

static term *match_parts(search *s, term *own, term *wanted) {
  term_pool *p = s->pool;
  if (own->op == IR_SELECT) {
    term *condition = without_floats(s, own->args[0]);
    term *yes = condition == p->no ? p->no : matches(s, own->args[1], wanted);
    term *no = condition == p->yes ? p->no : matches(s, own->args[2], wanted);
    return condition ? term_select(p, condition, yes, no) : term_or(p, yes, no);
  }
  if (wanted->op == IR_SELECT) return matches(s, own, wanted->args[holds_now(s, wanted->args[0]) ? 1 : 2]);
  if (own->op == IR_CAST && without_floats(s, own->args[0]) && !(wanted->flags & TERM_HAS_DATA)) {
    double number = value_of(s, wanted).word.f64;
    if (number != floor(number) || fabs(number) > 0x1p53) return p->no;
    return term_equal(p, term_cast(p, IR_I64, without_floats(s, own->args[0])), term_int(p, (int64_t)number));
  }
  if (own->op != wanted->op || own->args[0]->type != wanted->args[0]->type) return p->no;
  bool commutes = own->op == IR_ADD || own->op == IR_MUL || own->op == IR_MIN || own->op == IR_MAX;
  term *any = p->no;
  for (int swapped = 0; swapped <= commutes; swapped++) {
    term *all = p->yes;
    for (int i = 0; i < term_arity(own) && all != p->no; i++)
      all = term_and(p, all, matches(s, own->args[i], wanted->args[i ^ swapped]));
    any = term_or(p, any, all);
  }
  return any;
}

// `wanted` has no holes.
static term *matches(search *s, term *own, term *wanted) {
  term_pool *p = s->pool;
  if (!(own->flags & TERM_HAS_HOLE)) return differ(s, own, wanted) ? p->no : p->yes;
  if (!term_is_float(own)) {
    term *a = without_floats(s, own), *b = without_floats(s, wanted);
    return a && b ? term_equal(p, a, b) : p->yes;
  }
  match **first = &s->matcher->table[hash_mix((uint64_t)own->id, (uint64_t)wanted->id) % MATCH_TABLE];
  for (const match *m = *first; m; m = m->next)
    if (m->own == own && m->wanted == wanted) return m->condition;
  if (s->matcher->budget-- <= 0) return p->yes;
  match *made = NEW(s->job, match);
  *made = (match){own, wanted, match_parts(s, own, wanted), NULL};
  made->next = *first;
  *first = made;
  return made->condition;
}

void begin_hints(search *s) {
  if (!s->matcher) s->matcher = NEW(s->job, matcher);
  *s->matcher = (matcher){.budget = MOST_MATCHES};
}

// Under the condition, a term equals this one, which has no holes.
typedef struct outcome {
  term *value, *condition;
} outcome;
typedef LIST(outcome) outcomes;

typedef struct splitter {
  search *search;
  term_list landmarks;  // the floats that the spec computes on its way
  LIST(outcomes) known; // by the number in a term's `image`
  unsigned stamp;
} splitter;

static void find_landmarks(splitter *p, term *t) {
  if (t->stamp == p->stamp) return;
  t->stamp = p->stamp;
  if (term_is_float(t)) PUSH(p->search->job, p->landmarks, t);
  p->search->matcher->budget--;
  for (int i = 0; i < term_arity(t); i++) find_landmarks(p, t->args[i]);
}

static void add_outcome(search *s, outcomes *all, outcome found) {
  if (found.condition == s->pool->no || all->count == MOST_CASES) return;
  int i = 0;
  while (i < all->count && all->items[i].value != found.value) i++;
  if (i == all->count) PUSH(s->job, *all, ((outcome){found.value, s->pool->no}));
  all->items[i].condition = term_or(s->pool, all->items[i].condition, found.condition);
}

static outcomes split(splitter *p, term *t);

// A choice, as that of what a cell holds, keeps only what is given or what the spec has too.
static outcomes split_choice(splitter *p, term *t) {
  search *s = p->search;
  term *condition = without_floats(s, t->args[0]);
  outcomes all = {0};
  for (int side = 1; side <= 2 && condition; side++) {
    term *taken = side == 1 ? condition : term_not(s->pool, condition);
    outcomes part = taken == s->pool->no ? (outcomes){0} : split(p, t->args[side]);
    for (int i = 0; i < part.count; i++) {
      term *value = part.items[i].value;
      bool is_kept = t->args[side]->op == IR_SELECT || !(t->args[side]->flags & TERM_HAS_HOLE);
      for (int k = 0; k < p->landmarks.count && !is_kept; k++) {
        is_kept = !differ(s, value, p->landmarks.items[k]);
        if (is_kept) value = p->landmarks.items[k];
      }
      if (is_kept) add_outcome(s, &all, (outcome){value, term_and(s->pool, taken, part.items[i].condition)});
    }
  }
  return all;
}

static outcomes split_operation(splitter *p, term *t) {
  search *s = p->search;
  outcomes parts[3], all = {0};
  int count = 1, arity = term_arity(t);
  for (int i = 0; i < arity; i++) {
    parts[i] = split(p, t->args[i]);
    count *= parts[i].count;
  }
  for (int number = 0; number < count && number < MOST_CASES && s->matcher->budget-- > 0; number++) {
    term *args[3] = {0}, *condition = s->pool->yes;
    for (int i = 0, rest = number; i < arity; rest /= parts[i++].count) {
      args[i] = parts[i].items[rest % parts[i].count].value;
      condition = term_and(s->pool, condition, parts[i].items[rest % parts[i].count].condition);
    }
    add_outcome(s, &all, (outcome){term_make(s->pool, t->op, t->type, args), condition});
  }
  return all;
}

// Some of the values that the term may have.
static outcomes split(splitter *p, term *t) {
  outcomes all = {0};
  if (!(t->flags & TERM_HAS_HOLE)) PUSH(p->search->job, all, ((outcome){t, p->search->pool->yes}));
  if (!(t->flags & TERM_HAS_HOLE) || !term_is_float(t) || p->search->matcher->budget <= 0) return all;
  if (t->stamp == p->stamp && p->known.items) return p->known.items[(intptr_t)t->image];
  all = t->op == IR_SELECT ? split_choice(p, t) : split_operation(p, t);
  t->stamp = p->stamp;
  t->image = (term *)(intptr_t)p->known.count;
  PUSH(p->search->job, p->known, all);
  return all;
}

term *hint(search *s, term *own, term *wanted) {
  term *condition = matches(s, own, wanted);
  if (condition != s->pool->no) return condition;
  splitter p = {s, .stamp = ++s->pool->stamp};
  find_landmarks(&p, wanted);
  outcomes all = split(&p, own);
  for (int i = 0; i < all.count; i++)
    if (!differ(s, all.items[i].value, wanted)) condition = term_or(s->pool, condition, all.items[i].condition);
  return s->matcher->budget > 0 ? condition : s->pool->yes;
}
