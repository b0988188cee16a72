// Compaction. If each store goes to the place that counts the stores before it, then those places differ, and fill the
// start of the array in order. The counts may come from earlier kernels and scans, since they are compared as sums.
#include <stdlib.h>

#include "check/all_sizes/summary_kernel.h"

// One of the elements that a block or a turn may keep.
typedef struct candidate {
  term *is_kept, *value;
  term *index; // as the program computes it; NULL in a FILTER
  int64_t order;
} candidate;

typedef struct packing {
  term *group; // the variable that numbers the blocks or turns
  LIST(candidate) candidates;
  term *count, *room;       // of the kept elements, and of the array if that has no sums; else NULL
  term *element, *is_there; // unknown functions of a place
} packing;

static term *in_group(term_pool *p, const packing *k, term *t, term *group) {
  return term_replace(p, t, k->group, group);
}

// How many the groups below `end` keep; all of them if that is NULL.
static term *count_kept(summariser *s, const packing *k, term *end) {
  term_pool *p = s->pool;
  term *group = sum_variable(p), *count = term_int(p, 0);
  for (const candidate *c = k->candidates.items; c != END_OF(k->candidates); c++)
    count = term_binary(p, IR_ADD, count, term_cast(p, IR_I64, c->is_kept));
  return sum_over(s->sums, IR_ADD, group, end ? term_less(p, group, end) : p->yes, in_group(p, k, count, group));
}

static packing *add_packing(summariser *s, packing made, ir_type type) {
  term_pool *p = s->pool;
  made.element = term_variable(p, type, LEVEL_HOST, TERM_HAS_DATA);
  made.is_there = term_variable(p, IR_BOOL, LEVEL_HOST, TERM_HAS_DATA);
  packing *kept = job_copy(p->job, &made, 1, sizeof made);
  PUSH(p->job, s->packings, kept);
  return kept;
}

static bool is_plain(const term *t) { return t && !(t->flags & (TERM_HAS_SUM | TERM_HAS_OPAQUE | TERM_HAS_PARTIAL)); }

term *summarise_filter(summariser *s, term *index, term *is_kept, term *value, term **count) {
  term_pool *p = s->pool;
  packing made = {.group = index};
  candidate only = {resolve_results(s, is_kept, 0), .value = resolve_results(s, value, 0)};
  if (!is_plain(only.is_kept) || !only.value || s->open.count || s->in_kernel) return NULL;
  PUSH(p->job, made.candidates, only);
  *count = made.count = count_kept(s, &made, NULL);
  return term_at(p, add_packing(s, made, value->type)->element, p->places[0]);
}

static int by_order(const void *left, const void *right) {
  const candidate *a = left, *b = right;
  return (a->order > b->order) - (a->order < b->order);
}

static bool are_equal(summariser *s, term *premise, term *point, term *own, term *wanted) {
  own = resolve_results(s, own, 0);
  return own && sums_equal(s->sums, (sum_premises){premise, s->path, point}, own, wanted);
}

// The order in which they read is only a guess of the order in which they are packed.
static bool find_candidates(summariser *s, const written *w, packing *made) {
  term_pool *p = s->pool;
  for (const update *u = w->updates.items; u != END_OF(w->updates); u++) {
    candidate c = {resolve_results(s, u->condition, 0), resolve_results(s, u->value, 0), u->indices[0], 0};
    if (u->variables.count != 1 || u->variables.items[0] != made->group || !is_plain(c.is_kept) || !c.value)
      return false;
    term_list reads = {0};
    term_collect(p, c.is_kept, is_input_read, &reads);
    c.order = reads.count ? (int64_t)linear_form_of(p, reads.items[0]->args[1], false).constant : 0;
    PUSH(p->job, made->candidates, c);
  }
  if (made->candidates.count)
    qsort(made->candidates.items, (size_t)made->candidates.count, sizeof(candidate), by_order);
  return true;
}

static term *place_in_all(term_pool *p, const packing *k, int number) {
  return term_binary(p, IR_ADD, term_binary(p, IR_MUL, k->group, term_int(p, k->candidates.count)),
                     term_int(p, number));
}

term *summarise_packing(summariser *s, const written *w, term *size) {
  term_pool *p = s->pool;
  const update *first = w->updates.items;
  if (!w->updates.count || w->updates.count > LARGEST_TILE || w->rank != 1 || w->op != IR_CONST || w->is_loaded ||
      first->variables.count != 1)
    return NULL;
  packing made = {first->variables.items[0], .room = is_plain(size) && !(size->flags & TERM_HAS_DATA) ? size : NULL};
  if (!find_candidates(s, w, &made)) return NULL;
  made.count = count_kept(s, &made, NULL);
  if (!made.room && !are_equal(s, s->path, NULL, size, made.count)) return NULL;
  term *before = count_kept(s, &made, made.group);
  for (int i = 0; i < made.candidates.count; i++) {
    const candidate *c = &made.candidates.items[i];
    if (!are_equal(s, c->is_kept, made.group, c->index, before) ||
        (made.room && !sums_imply(s->sums, c->is_kept, term_less(p, place_in_all(p, &made, i), size))))
      return NULL;
    before = term_binary(p, IR_ADD, before, term_cast(p, IR_I64, c->is_kept));
  }
  const packing *kept = add_packing(s, made, first->value->type);
  return term_select(p, term_at(p, kept->is_there, p->places[0]), term_at(p, kept->element, p->places[0]),
                     read_meaning(s, w->initial, p->places, 1));
}

static bool packs_alike(sums *c, const packing *tiled, const packing *plain) {
  term_pool *p = c->pool;
  if (plain->candidates.count != 1 || plain->element->type != tiled->element->type) return false;
  for (int i = 0; i < tiled->candidates.count; i++) {
    term *place = place_in_all(p, tiled, i), *is_kept = in_group(p, plain, plain->candidates.items->is_kept, place);
    const candidate *own = &tiled->candidates.items[i];
    is_kept = term_and(p, term_less(p, place, term_int(p, IR_SIZE_LIMIT)), is_kept);
    if (!sums_imply(c, p->yes, term_same(p, own->is_kept, is_kept)) ||
        !sums_equal(c, (sum_premises){is_kept, p->yes, NULL}, own->value,
                    in_group(p, plain, plain->candidates.items->value, place)))
      return false;
  }
  return true;
}

term *with_packings_of(summariser *s, const summariser *spec, term *t, term *index, term *size) {
  term_pool *p = s->pool;
  for (int i = 0; i < s->packings.count; i++) {
    const packing *own = s->packings.items[i];
    term *element = own->element, *is_there = term_at(p, own->is_there, index);
    for (int k = 0; k < spec->packings.count && element == own->element; k++)
      if (packs_alike(s->sums, own, spec->packings.items[k])) element = spec->packings.items[k]->element;
    bool is_whole = are_equal(s, p->yes, NULL, size, own->count);
    substitution known = term_substitution(p, 0);
    term_bind(&known, own->element, element);
    if (is_whole) term_bind(&known, is_there, p->yes);
    t = term_substitute(&known, t);
  }
  return t;
}

static bool compares_counts(const term *t) { return t->op == IR_LT && t->args[0]->type == IR_I64; }

// Puts unknowns for the packing's count and places in the check, and asks what their order says of it.
static bool follows_from(summariser *s, const packing *k, const made_check *check) {
  term_pool *p = s->pool;
  term *count = term_ranged(p, IR_I64, LEVEL_HOST, 0, (interval){0, INT64_MAX});
  term *facts = k->room ? term_at_most(p, count, k->room) : p->yes;
  term_list tests = {0}, parts = {0}, unknowns = {0};
  term_collect(p, term_implies(p, check->path, check->condition), compares_counts, &tests);
  for (int i = 0; i < 2 * tests.count; i++) {
    term *part = tests.items[i / 2]->args[i % 2], *unknown = NULL;
    if (!(part->flags & (TERM_HAS_SUM | TERM_HAS_DATA))) continue;
    for (int seen = 0; seen < parts.count; seen++) unknown = parts.items[seen] == part ? unknowns.items[seen] : unknown;
    for (const candidate *c = k->candidates.items; c != END_OF(k->candidates) && !unknown; c++) {
      if (c->index != part) continue;
      unknown = term_variable(p, IR_I64, LEVEL_HOST, 0);
      facts = term_and(p, facts, term_implies(p, c->is_kept, term_inside(p, &unknown, &count, 1)));
    }
    if (!unknown && are_equal(s, p->yes, NULL, part, k->count)) unknown = count;
    if (!unknown) continue;
    PUSH(p->job, parts, part);
    PUSH(p->job, unknowns, unknown);
  }
  substitution named = term_substitution(p, 0);
  for (int i = 0; i < parts.count; i++) term_bind(&named, parts.items[i], unknowns.items[i]);
  term *condition = term_substitute(&named, check->condition),
       *path = resolve_results(s, term_substitute(&named, check->path), 0);
  return path && sums_imply(s->sums, term_and(p, path, facts), condition);
}

bool packings_settle(summariser *s, const ir_node *node) {
  const ir_value *array = node->op == IR_CHECK || !node->args.count ? NULL : ir_arg(node, 0);
  if (array) return ir_find(s->packed, array) >= 0 && ir_find(s->unpacked, array) < 0;
  for (int i = 0; i < s->skipped.count; i++)
    if (ir_within(node->parent, s->skipped.items[i])) return false;
  bool is_made = false;
  for (const made_check *check = s->checks.items; check != END_OF(s->checks); check++) {
    bool holds = check->node != node;
    is_made |= !holds;
    for (int i = 0; i < s->packings.count && !holds; i++) holds = follows_from(s, s->packings.items[i], check);
    if (!holds) return false;
  }
  return is_made;
}
