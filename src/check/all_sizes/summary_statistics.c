// Running means and variances, as Welford updates them and Chan merges them. The count, the mean and the squared
// deviations of a sample are unknowns while a block works on them. Whatever is shown to merge two samples becomes an
// unknown of their union, and only a write puts in the sums of the elements and of their squares.
#include "check/all_sizes/fraction.h"
#include "check/all_sizes/summary_loop.h"

typedef enum role { ROLE_NONE, ROLE_COUNT, ROLE_MEAN, ROLE_DEVIATIONS, ROLES } role;
enum { MOST_OWNERS = 4, MANY = MOST_OWNERS + 1 };

typedef struct sample {
  term *count, *sum, *squares;
  bool has_elements;
  const struct sample *parts[2]; // NULL if a loop has gathered it
  loop gatherer;
} sample;

// The samples whose unknowns a term has.
typedef struct owners {
  const sample *items[MOST_OWNERS];
  int count;
} owners;

typedef struct term_note {
  term *merged; // the term with unknowns for its merges; NULL until that is known
  owners owners;
  role role; // of an unknown
} term_note;

typedef struct statistics {
  LIST(term_note) notes;
  LIST(sample *) unions;
} statistics;

static term_note *note_of(summariser *s, const term *t) {
  if (!s->statistics) s->statistics = NEW(s->pool->job, statistics);
  while (s->statistics->notes.count <= t->id) PUSH(s->pool->job, s->statistics->notes, (term_note){0});
  return &s->statistics->notes.items[t->id];
}

static term *new_unknown(summariser *s, const sample *owner, role which) {
  term_pool *p = s->pool;
  term *unknown = which != ROLE_COUNT ? summary_any_real(s)
                                      : term_at_all(p, term_ranged(p, IR_I64, LEVEL_HOST, 0, term_range(owner->count)),
                                                    s->open.items, s->open.count);
  *note_of(s, unknown) = (term_note){unknown, {{owner}, 1}, which};
  return unknown;
}

static fraction any_count(term_pool *p, int least) {
  return whole_fraction(p, term_binary(p, IR_ADD, term_variable(p, IR_F64, LEVEL_HOST, TERM_NOT_NEGATIVE),
                                       term_number(p, IR_F64, least)));
}

static fraction any_real(term_pool *p) { return whole_fraction(p, term_variable(p, IR_F64, LEVEL_HOST, 0)); }

typedef fraction moments[ROLES];

// Those of the union; with no elements its mean is anything.
static void merge_moments(const fractions *f, const moments a, const moments b, moments both) {
  both[ROLE_COUNT] = combine_fractions(f, IR_ADD, a[ROLE_COUNT], b[ROLE_COUNT]);
  fraction gap = combine_fractions(f, IR_SUB, b[ROLE_MEAN], a[ROLE_MEAN]);
  fraction move = combine_fractions(f, IR_MUL, gap, combine_fractions(f, IR_DIV, b[ROLE_COUNT], both[ROLE_COUNT]));
  both[ROLE_MEAN] = combine_fractions(f, IR_ADD, a[ROLE_MEAN], move);
  both[ROLE_DEVIATIONS] = combine_fractions(f, IR_ADD, a[ROLE_DEVIATIONS], b[ROLE_DEVIATIONS]);
  if (move.top)
    both[ROLE_DEVIATIONS] =
        combine_fractions(f, IR_ADD, both[ROLE_DEVIATIONS],
                          combine_fractions(f, IR_MUL, combine_fractions(f, IR_MUL, gap, move), a[ROLE_COUNT]));
}

// One turn, which merges a sample of one element.
typedef struct update_step {
  const term *turn, *mean, *deviations, *element;
  moments before, added, after;
} update_step;

static fraction atom_of_step(const fractions *f, term *t) {
  const update_step *u = f->data;
  if (t == u->element) return u->added[ROLE_MEAN];
  role which = t == u->turn ? ROLE_COUNT : t == u->mean ? ROLE_MEAN : t == u->deviations ? ROLE_DEVIATIONS : ROLE_NONE;
  return u->before[which];
}

// A guess: the largest part of the next mean that reads the inputs, and no state.
static bool is_element(const term *t) {
  return term_is_float(t) && t->flags & TERM_HAS_DATA && !(t->flags & TERM_HAS_OPAQUE);
}

static void gather_sample(const loop *l, const any_turn *turn, slots all, slot *mean) {
  summariser *s = turn->summariser;
  term_pool *p = s->pool;
  term_list elements = {0};
  term_collect(p, mean->next, is_element, &elements);
  if (!elements.count || !is_plain_real(elements.items[0]) || !is_plain_real(mean->start)) return;
  term *element = elements.items[0], *zero = term_number(p, IR_F64, 0);
  update_step u = {turn->number,
                   mean->state,
                   NULL,
                   element,
                   {{0}, any_count(p, 0), any_real(p), any_real(p)},
                   .added = {{0}, whole_fraction(p, term_number(p, IR_F64, 1)), any_real(p), whole_fraction(p, zero)}};
  fractions f = {p, s->sums->normaliser, atom_of_step, &u};
  merge_moments(&f, u.before, u.added, u.after);
  if (!same_fraction(&f, fraction_of(&f, mean->next), u.after[ROLE_MEAN])) return;
  sample *made = NEW(p->job, sample);
  term *count = term_binary(p, IR_MAX, term_binary(p, IR_MIN, turn->count, term_int(p, IR_SIZE_LIMIT)), term_int(p, 0));
  *made = (sample){count, sum_over(s->sums, IR_ADD, turn->number, turn->runs, element),
                   sum_over(s->sums, IR_ADD, turn->number, turn->runs, term_binary(p, IR_MUL, element, element)),
                   sums_imply(s->sums, s->path, term_less(p, l->from, l->to)), .gatherer = *l};
  mean->last = new_unknown(s, made, ROLE_MEAN);
  for (slot *other = all.items; other != END_OF(all); other++) {
    if (other->thread != mean->thread || other == mean) continue;
    u.deviations = other->known ? NULL : other->state;
    if (other->known && (term_is_float(other->known) || other->known->type == IR_I64) &&
        other->known == term_cast(p, other->known->type, turn->number) &&
        other->last == term_cast(p, other->known->type, turn->count))
      other->last = term_cast(p, other->known->type, new_unknown(s, made, ROLE_COUNT));
    else if (!other->known && other->last->flags & TERM_WILD && is_plain_real(other->start) &&
             same_fraction(&f, fraction_of(&f, other->next), u.after[ROLE_DEVIATIONS]))
      other->last = term_binary(p, IR_ADD, other->start, new_unknown(s, made, ROLE_DEVIATIONS));
  }
}

void find_statistics(const loop *l, const any_turn *turn, slots all) {
  for (slot *value = all.items; value != END_OF(all); value++)
    if (value->thread >= 0 && !value->known && value->last->flags & TERM_WILD) gather_sample(l, turn, all, value);
}

static bool is_part(const sample *whole, const sample *part) {
  return whole->parts[0] == part || whole->parts[1] == part;
}

// A union beside one of its parts counts as its parts.
static void add_owner(owners *all, const sample *added) {
  for (int i = 0; i < all->count && all->count != MANY; i++) {
    const sample *known = all->items[i], *whole = is_part(known, added) ? known : added;
    if (known == added) return;
    if (!is_part(known, added) && !is_part(added, known)) continue;
    all->items[i] = all->items[--all->count];
    for (int k = 0; k < 2; k++) add_owner(all, whole->parts[k]);
    return;
  }
  if (all->count < MOST_OWNERS) all->items[all->count] = added;
  all->count += all->count != MANY;
}

static const sample *union_of(summariser *s, const sample *a, const sample *b) {
  term_pool *p = s->pool;
  for (int i = s->statistics->unions.count - 1; i >= 0; i--)
    if (is_part(s->statistics->unions.items[i], a) && is_part(s->statistics->unions.items[i], b))
      return s->statistics->unions.items[i];
  sample *made = NEW(p->job, sample);
  *made = (sample){term_binary(p, IR_ADD, a->count, b->count), term_binary(p, IR_ADD, a->sum, b->sum),
                   term_binary(p, IR_ADD, a->squares, b->squares), a->has_elements || b->has_elements, .parts = {a, b}};
  PUSH(p->job, s->statistics->unions, made);
  return made;
}

typedef struct merge_case {
  summariser *summariser;
  const sample *samples[2];
  moments of[3]; // the last is the union
} merge_case;

// Each unknown for the mean of no elements is a number of its own.
static fraction atom_of_merge(const fractions *f, term *t) {
  const merge_case *m = f->data;
  const term_note note = *note_of(m->summariser, t);
  if (!note.role) return (fraction){0};
  const sample *owner = note.owners.items[0];
  int which = owner == m->samples[0] ? 0 : owner == m->samples[1] ? 1 : 2;
  if (which == 2 && !(is_part(owner, m->samples[0]) && is_part(owner, m->samples[1]))) return (fraction){0};
  bool is_empty = !(m->of[which][ROLE_COUNT].top->flags & TERM_POSITIVE);
  return note.role == ROLE_MEAN && is_empty ? whole_fraction(f->pool, t) : m->of[which][note.role];
}

// What the term is to the union, whether or not each part has elements.
static role role_in_union(summariser *s, term *t, const owners *both) {
  term_pool *p = s->pool;
  unsigned roles = term_is_float(t) ? (1U << ROLES) - 2 : 1U << ROLE_COUNT;
  for (int empty = 0; empty < 4 && roles; empty++) {
    merge_case m = {s, .samples = {both->items[0], both->items[1]}};
    fractions f = {p, s->sums->normaliser, atom_of_merge, &m};
    if ((empty & 1 && m.samples[0]->has_elements) || (empty & 2 && m.samples[1]->has_elements)) continue;
    for (int i = 0; i < 2; i++)
      for (role which = ROLE_COUNT; which < ROLES; which++)
        m.of[i][which] = empty >> i & 1        ? whole_fraction(p, term_number(p, IR_F64, 0))
                         : which == ROLE_COUNT ? any_count(p, 1)
                                               : any_real(p);
    merge_moments(&f, m.of[0], m.of[1], m.of[2]);
    fraction value = fraction_of(&f, t);
    for (role which = ROLE_COUNT; which < ROLES; which++)
      if (roles >> which & 1 && (!value.top || (m.of[2][which].top && !same_fraction(&f, value, m.of[2][which]))))
        roles &= ~(1U << which);
  }
  return roles ? (role)__builtin_ctz(roles) : ROLE_NONE;
}

static term *with_merges(summariser *s, term *t) {
  term_pool *p = s->pool;
  if (note_of(s, t)->merged) return note_of(s, t)->merged;
  term *args[3] = {0}, *made = t;
  owners all = {0};
  for (int i = 0; i < term_arity(t) && t->op != TERM_AT; i++) {
    args[i] = with_merges(s, t->args[i]);
    const owners more = note_of(s, args[i])->owners;
    for (int k = 0; k < more.count && more.count != MANY; k++) add_owner(&all, more.items[k]);
    if (more.count == MANY) all.count = MANY;
  }
  if (all.count) made = term_make(p, t->op, t->type, args);
  role which = all.count == 2 && (term_is_float(t) || t->type == IR_I64) && !note_of(s, made)->role
                   ? role_in_union(s, made, &all)
                   : ROLE_NONE;
  const sample *both = which ? union_of(s, all.items[0], all.items[1]) : NULL;
  if (both && !(both->count->flags & TERM_WRAPS)) {
    made = term_cast(p, t->type, new_unknown(s, both, which));
    all = (owners){{both}, 1};
  }
  if (!note_of(s, made)->merged) *note_of(s, made) = (term_note){made, all, ROLE_NONE};
  return note_of(s, t)->merged = made;
}

// Marks the first index of each loop in the sample. False unless they differ, and the loops are otherwise alike.
static bool mark_starts(const sample *whole, const loop *like, bool *is_taken, int64_t *found) {
  if (whole->parts[0])
    return mark_starts(whole->parts[0], like, is_taken, found) && mark_starts(whole->parts[1], like, is_taken, found);
  const loop *l = &whole->gatherer;
  if (l->to != like->to || l->step != like->step || !term_is_const(l->from) || l->from->word.u >= l->step->word.u ||
      is_taken[l->from->word.u])
    return false;
  ++*found;
  return is_taken[l->from->word.u] = true;
}

// Loops that start at each index below their step share out all indices.
static term *count_of(summariser *s, const sample *whole) {
  const sample *first = whole;
  while (first->parts[0]) first = first->parts[0];
  const loop *l = &first->gatherer;
  int64_t found = 0;
  bool is_shared_out = term_is_const(l->step) && l->step->word.u <= LARGEST_TILE && l->to->type == IR_I64 &&
                       term_range(l->to).low >= 0 &&
                       mark_starts(whole, l, NEW_ARRAY(s->pool->job, bool, l->step->word.u), &found) &&
                       found == l->step->word.i;
  return is_shared_out ? l->to : whole->count;
}

static bool is_unknown(const term *t) {
  return (t->op == TERM_AT || t->op == TERM_VARIABLE) && !(t->flags & TERM_HAS_DATA);
}

term *with_statistics(summariser *s, term *t) {
  term_pool *p = s->pool;
  if (!s->statistics) return t;
  t = with_merges(s, t);
  term_list unknowns = {0}, values = {0};
  term_collect(p, t, is_unknown, &unknowns);
  for (int i = 0; i < unknowns.count; i++) {
    const term_note note = *note_of(s, unknowns.items[i]);
    const sample *owner = note.owners.items[0];
    term *count = note.role ? count_of(s, owner) : NULL, *value = note.role == ROLE_COUNT ? count : NULL;
    if (note.role > ROLE_COUNT && sums_imply(s->sums, s->path, term_less(p, term_int(p, 0), count))) {
      value = term_binary(p, IR_DIV, owner->sum, term_cast(p, IR_F64, count));
      if (note.role == ROLE_DEVIATIONS)
        value = term_binary(p, IR_SUB, owner->squares, term_binary(p, IR_MUL, owner->sum, value));
    }
    PUSH(p->job, values, value || !note.role ? value : summary_opaque(s, IR_F64, 0));
  }
  substitution defined = term_substitution(p, 0);
  for (int i = 0; i < unknowns.count; i++)
    if (values.items[i]) term_bind(&defined, unknowns.items[i], values.items[i]);
  return term_substitute(&defined, t);
}
