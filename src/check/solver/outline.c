// Excludes a goal by an outline of its formula: sizes that come of products and quotients become unknowns, and only the
// facts that speak of the goal's own parts are kept. An outline holds wherever its formula does, whatever is left out.
#include "check/solver/solver.h"

enum {
  MOST_LAYERS = 3,
  MOST_NEW_LAYERS = 2,
  FOREIGN = MOST_NEW_LAYERS + 1,
  UNREACHED = -2,
  MOST_DEPTH = 5,
  MOST_ORDERED = 24
};

typedef struct part {
  int layers;     // of the host's products that are kept from here down; -1 in a factor of the last of those
  int new_layers; // of products that the goal lacks, or FOREIGN; -1 until it is known
  bool is_redundant;
  term *image;
  term *bounds[2]; // of a condition: one that implies it, and one that follows from it
} part;

typedef struct lemma {
  term *claim, *facts;
  bool holds;
} lemma;

struct outliner {
  solver *solver;
  term_pool *pool;
  outline_depth depth;
  uint64_t work;     // that has been spent in vain on the present suspicion
  LIST(part) parts;  // a term of the pool's stamp has its number here as its `image`
  term_list settled; // comparisons that earlier goals made: as facts they follow from the others, and slow the solver
  LIST(lemma) lemmas;
  LIST(struct name {
    const term *size;
    term *unknown;
  })
  names;
  LIST(struct asked {
    query query;
    answer found;
  })
  asked; // many goals have the same outline
  bool keeps_products, has_cut;
};

outliner *outliner_new(solver *s, term_pool *p, outline_depth depth) {
  outliner *o = NEW(p->job, outliner);
  *o = (outliner){s, p, .depth = depth};
  return o;
}

// Valid until the next call.
static part *part_of(outliner *o, term *t) {
  if (t->stamp != o->pool->stamp) {
    t->stamp = o->pool->stamp;
    t->image = (term *)(intptr_t)o->parts.count;
    PUSH(o->pool->job, o->parts, ((part){UNREACHED, .new_layers = -1}));
  }
  return &o->parts.items[(intptr_t)t->image];
}

static bool is_cut(const term *t, int layers) {
  if ((t->op == IR_SHL || t->op == IR_SHR) && !term_is_const(t->args[1]) && t->level == LEVEL_THREAD) return true;
  return t->level == LEVEL_HOST && t->flags & TERM_HAS_PRODUCT && t->type != IR_BOOL && !term_is_float(t) &&
         t->op != TERM_AT && (layers == -1 || (layers == 0 && term_is_product(t)));
}

static void reach(outliner *o, term *t, int layers) {
  if (part_of(o, t)->layers >= layers) return;
  part_of(o, t)->layers = layers;
  if (is_cut(t, layers)) return;
  if (t->level == LEVEL_HOST && term_is_product(t)) layers = layers > 1 ? layers - 1 : -1;
  for (int i = 0; i < term_arity(t); i++) reach(o, t->args[i], layers);
}

static int new_layers(outliner *o, term *t) {
  if (term_is_const(t) || part_of(o, t)->layers != UNREACHED) return 0;
  if (part_of(o, t)->new_layers >= 0) return part_of(o, t)->new_layers;
  bool is_product = term_is_product(t);
  bool is_costly = is_product && (t->level != LEVEL_HOST || !o->keeps_products || t->flags & TERM_WRAPS);
  int most = term_is_variable(t) || term_is_float(t) || is_costly ? FOREIGN : 0;
  for (int i = 0; i < term_arity(t) && most < FOREIGN; i++) {
    int below = new_layers(o, t->args[i]) + is_product;
    if (below > most) most = below;
  }
  return part_of(o, t)->new_layers = most;
}

static term *name_of(outliner *o, const term *size) {
  for (int i = 0; i < o->names.count; i++)
    if (o->names.items[i].size == size) return o->names.items[i].unknown;
  term *unknown = term_ranged(o->pool, size->type, size->level, 0, term_range(size));
  PUSH(o->pool->job, o->names, ((struct name){size, unknown}));
  return unknown;
}

static term *image_of(outliner *o, term *t) {
  term_pool *p = o->pool;
  if (!term_arity(t)) return t;
  if (part_of(o, t)->image) return part_of(o, t)->image;
  term *args[3] = {0}, *made = NULL;
  if (is_cut(t, part_of(o, t)->layers)) {
    o->has_cut |= t->level == LEVEL_HOST;
    made = name_of(o, t);
  } else {
    for (int i = 0; i < term_arity(t); i++) args[i] = image_of(o, t->args[i]);
    made = t->op == TERM_AT ? term_at(p, args[0], args[1]) : term_make(p, t->op, t->type, args);
  }
  return part_of(o, t)->image = made;
}

// The outline of a product of sizes as if nothing wrapped, which is never less; or NULL.
static term *unwrapped(outliner *o, term *t) {
  term_pool *p = o->pool;
  if (t->op != IR_MUL || !(t->flags & TERM_WRAPS) || is_cut(t, part_of(o, t)->layers))
    return term_range(t).low >= 0 && new_layers(o, t) < FOREIGN ? term_wide(p, image_of(o, t)) : NULL;
  term *a = unwrapped(o, t->args[0]), *b = unwrapped(o, t->args[1]);
  return a && b ? term_binary(p, IR_MUL, a, b) : NULL;
}

// What follows if a size is not zero: nor are its factors.
static term *is_not_zero(outliner *o, term *size, int depth) {
  term_pool *p = o->pool;
  term *all = p->yes;
  if (new_layers(o, size) < FOREIGN) all = term_not(p, term_equal(p, image_of(o, size), term_number(p, size->type, 0)));
  bool keeps_zero = size->op == IR_DIV || size->op == IR_CDIV || size->op == IR_SHL || size->op == IR_SHR;
  for (int i = 0; i < (size->op == IR_MUL ? 2 : keeps_zero) && depth; i++)
    all = term_and(p, all, is_not_zero(o, size->args[i], depth - 1));
  return all;
}

// What follows from a fact such as `block < across * down`, where the goal lacks the block or the product.
static term *below_size(outliner *o, term *t) {
  term_pool *p = o->pool;
  if (t->op != IR_LT || t->level == LEVEL_HOST || t->args[1]->level != LEVEL_HOST || term_is_float(t->args[1]) ||
      term_range(t->args[0]).low < 0)
    return p->yes;
  term *place = t->args[0], *limit = o->keeps_products ? unwrapped(o, t->args[1]) : NULL;
  term *below =
      limit && new_layers(o, place) < FOREIGN ? term_less(p, term_wide(p, image_of(o, place)), limit) : p->yes;
  return term_and(p, below, is_not_zero(o, t->args[1], MOST_DEPTH));
}

// A condition that follows from `t`, or that implies it.
static term *bound_of(outliner *o, term *t, bool follows) {
  term_pool *p = o->pool;
  term *made = part_of(o, t)->bounds[follows];
  if (made) return made;
  if (t->op == IR_NOT) {
    made = term_not(p, bound_of(o, t->args[0], !follows));
  } else if (t->op == IR_AND || t->op == IR_OR) {
    term *first = bound_of(o, t->args[0], follows);
    made = term_binary(p, t->op, first, bound_of(o, t->args[1], follows));
  } else if (t->op == IR_SELECT) {
    term *yes = bound_of(o, t->args[1], follows), *no = bound_of(o, t->args[2], follows);
    made = new_layers(o, t->args[0]) < FOREIGN ? term_select(p, image_of(o, t->args[0]), yes, no)
                                               : term_binary(p, follows ? IR_OR : IR_AND, yes, no);
  } else if (t->level == LEVEL_HOST && !(t->flags & (TERM_HAS_PRODUCT | TERM_HAS_BITS | TERM_HAS_DATA))) {
    made = t;
  } else if (part_of(o, t)->is_redundant) {
    made = follows ? p->yes : p->no;
  } else {
    made = new_layers(o, t) < FOREIGN ? image_of(o, t) : follows ? below_size(o, t) : p->no;
  }
  return part_of(o, t)->bounds[follows] = made;
}

// The goal's own outline; `facts` gets theirs.
static term *draw(outliner *o, term *goal, term **facts, int layers) {
  o->pool->stamp++;
  o->parts.count = 0;
  o->keeps_products = layers > 0;
  o->has_cut = false;
  reach(o, goal, layers);
  for (int i = 0; i < o->settled.count; i++) part_of(o, o->settled.items[i])->is_redundant = true;
  term *own = image_of(o, goal);
  *facts = bound_of(o, *facts, true);
  return own;
}

// ANSWER_UNDECIDED if more effort may help.
static answer ask(outliner *o, query q) {
  for (const struct asked *old = o->asked.items; old != END_OF(o->asked); old++)
    if (old->query.formula == q.formula && old->query.hides == q.hides &&
        (old->query.effort >= q.effort || old->found != ANSWER_UNDECIDED))
      return old->found;
  if (o->depth != OUTLINE_PATIENT && o->work > EFFORT_USUAL) return ANSWER_UNDECIDED;
  answer found = solver_ask(o->solver, o->pool, &q);
  o->work += found == ANSWER_NEVER ? 0 : found == ANSWER_MAYBE ? q.work : q.effort;
  if (found == ANSWER_MAYBE && q.work > q.effort) found = ANSWER_UNDECIDED;
  PUSH(o->pool->job, o->asked, ((struct asked){q, found}));
  return found;
}

// Too few layers can be as hard to refute as enough are to prove, so each first gets a little effort.
static bool excludes_by_layers(outliner *o, term *goal, term *facts) {
  static const unsigned efforts[] = {2 * EFFORT_SMALL, EFFORT_USUAL};
  for (size_t i = 0; i < (o->depth == OUTLINE_PATIENT ? COUNT_OF(efforts) : 1); i++)
    for (int layers = 0, is_last = false; layers <= (o->depth == OUTLINE_LINEAR ? 0 : MOST_LAYERS) && !is_last;
         layers++) {
      term *kept = facts, *own = draw(o, goal, &kept, layers);
      is_last = layers && !o->has_cut;
      if (!layers && own->flags & TERM_HAS_PRODUCT) continue; // its factors will matter
      if (ask(o, (query){term_and(o->pool, own, kept), ENCODE_INTEGERS, .effort = efforts[i]}) == ANSWER_NEVER)
        return true;
    }
  return false;
}

static void take_for_granted(const substitution *s, term *fact) {
  if (fact->stamp == s->pool->stamp || term_is_const(fact)) return;
  term_bind(s, fact, s->pool->yes);
  if (fact->op == IR_NOT) term_bind(s, fact->args[0], s->pool->no);
  for (int i = 0; i < 2 && fact->op == IR_AND; i++) take_for_granted(s, fact->args[i]);
}

// The claim if it follows from the facts, and else `yes`. An answer stands for as long as its facts are among them.
static term *try_lemma(outliner *o, term *claim, term *facts) {
  term_pool *p = o->pool;
  if (term_is_const(claim)) return p->yes;
  substitution given = term_substitution(p, 0);
  take_for_granted(&given, facts);
  for (const lemma *l = o->lemmas.items; l != END_OF(o->lemmas); l++)
    if (l->claim == claim && l->facts->stamp == p->stamp && l->facts->image == p->yes) return l->holds ? claim : p->yes;
  lemma made = {claim, facts, excludes_by_layers(o, term_not(p, claim), facts)};
  PUSH(p->job, o->lemmas, made);
  return made.holds ? claim : p->yes;
}

// In `i * length + j < limit`, the whole of stretch i is likely to lie within the limit.
static term *stretch_lemmas(outliner *o, term *index, term *limit, term *facts, int depth) {
  term_pool *p = o->pool;
  term *all = p->yes;
  if (index->level == LEVEL_HOST || !depth) return all;
  for (int side = 0; side < 2 && index->op == IR_ADD; side++)
    all = term_and(p, all, stretch_lemmas(o, index->args[side], limit, facts, depth - 1));
  for (int side = 0; side < 2 && index->op == IR_MUL && term_is_product(index); side++) {
    if (index->args[side]->level != LEVEL_HOST) continue;
    term *end = term_binary(p, IR_ADD, term_wide(p, index), term_wide(p, index->args[side]));
    all = try_lemma(o, term_at_most(p, end, term_wide(p, limit)), facts);
    if (all != p->yes)
      all = term_and(p, all, try_lemma(o, term_at_most(p, term_number(p, index->type, 0), index), facts));
  }
  return all;
}

static void find_divisions(term_pool *p, term *t, term_list *found) {
  if (t->stamp == p->stamp || t->level == LEVEL_HOST) return;
  t->stamp = p->stamp;
  if (term_is_product(t) && (t->op == IR_DIV || t->op == IR_REM)) PUSH(p->job, *found, t);
  for (int i = 0; i < term_arity(t); i++) find_divisions(p, t->args[i], found);
}

// A quotient and a remainder tell their dividend, and that is why two blocks have different tiles.
static term *division_laws(outliner *o, term *goal, term *facts) {
  term_pool *p = o->pool;
  term_list divisions = {0};
  term *all = p->yes;
  p->stamp++;
  find_divisions(p, goal, &divisions);
  for (int i = 0; i < divisions.count; i++) {
    term *a = divisions.items[i]->args[0], *d = divisions.items[i]->args[1], *zero = term_number(p, a->type, 0);
    term *rest = term_binary(p, IR_REM, a, d), *quotient = term_binary(p, IR_DIV, a, d);
    term *joined =
        term_binary(p, IR_ADD, term_binary(p, IR_MUL, term_wide(p, quotient), term_wide(p, d)), term_wide(p, rest));
    term *law = term_and(p, term_equal(p, term_wide(p, a), joined),
                         term_and(p, term_at_most(p, zero, rest), term_less(p, rest, d)));
    law = term_and(p, law, term_and(p, term_at_most(p, zero, quotient), term_at_most(p, quotient, a)));
    law = term_and(p, law, term_implies(p, term_less(p, a, d), term_equal(p, rest, a)));
    all = term_and(p, all, term_implies(p, term_and(p, term_at_most(p, zero, a), term_less(p, zero, d)), law));
    if (d->level == LEVEL_HOST) all = term_and(p, all, try_lemma(o, term_less(p, zero, d), facts));
  }
  return all;
}

static void find_exact_products(term_pool *p, term *t, term_list *found) {
  if (t->stamp == p->stamp || !(t->flags & TERM_HAS_PRODUCT)) return;
  t->stamp = p->stamp;
  if (t->op == IR_MUL && term_is_product(t) && !(t->flags & TERM_WRAPS)) PUSH(p->job, *found, t);
  for (int i = 0; i < term_arity(t); i++) find_exact_products(p, t->args[i], found);
}

// Of `x * length` and `y * length`: a later stretch starts where an earlier one has ended.
static term *order_law(term_pool *p, term *const *products, term *x, term *y, term *length) {
  term *end = term_binary(p, IR_ADD, term_wide(p, products[0]), length), *next = term_wide(p, products[1]);
  term *is_earlier = term_and(p, term_at_most(p, term_exact(p, 0), length), term_less(p, x, y));
  return term_and(p, term_implies(p, is_earlier, term_at_most(p, end, next)),
                  term_implies(p, term_equal(p, x, y), term_equal(p, term_wide(p, products[0]), next)));
}

static term *product_laws(term_pool *p, term *goal) {
  term_list products = {0};
  term *all = p->yes;
  p->stamp++;
  find_exact_products(p, goal, &products);
  for (int i = 0; i < 2 * products.count && products.count <= MOST_ORDERED; i++) {
    term *own = products.items[i / 2], *length = own->args[i % 2], *x = term_wide(p, own->args[!(i % 2)]);
    term *zero = term_exact(p, 0);
    all = term_and(p, all, term_implies(p, term_equal(p, x, zero), term_equal(p, term_wide(p, own), zero)));
    for (int k = 0; k < 2 * products.count && length->level == LEVEL_HOST; k++) {
      term *other = products.items[k / 2];
      if (other != own && term_uncast(other->args[k % 2]) == term_uncast(length))
        all = term_and(
            p, all, order_law(p, (term *[]){own, other}, x, term_wide(p, other->args[!(k % 2)]), term_wide(p, length)));
    }
  }
  return all;
}

// The solver takes products and quotients to be any functions, of which it knows only these lemmas.
static bool excludes_linearly(outliner *o, term *goal, term *facts, term *lemmas) {
  term_pool *p = o->pool;
  term *whole = term_and(p, term_and(p, goal, lemmas), division_laws(o, goal, facts));
  term_list products = {0};
  p->stamp++;
  find_exact_products(p, goal, &products);
  if (goal->op == IR_AND && products.count) whole = term_and(p, whole, product_laws(p, whole));
  term *own = draw(o, whole, &facts, 0);
  query q = {term_and(p, own, facts), ENCODE_INTEGERS,
             .effort = o->depth == OUTLINE_LINEAR ? EFFORT_SMALL : EFFORT_USUAL, .hides = term_is_product};
  return own->flags & TERM_HAS_PRODUCT && ask(o, q) == ANSWER_NEVER;
}

static bool excludes_one(outliner *o, term *goal, term *facts, term *lemmas) {
  if (goal == o->pool->no) return true;
  if (!excludes_linearly(o, goal, facts, lemmas) && !excludes_by_layers(o, goal, facts)) return false;
  term *test = goal->op == IR_NOT ? goal->args[0] : goal;
  if (test->op == IR_LT && test->level != LEVEL_HOST) PUSH(o->pool->job, o->settled, test);
  return true;
}

static void list_conditions(term_pool *p, term *all, term_list *found, int depth) {
  for (int i = 0; i < 2 && all->op == IR_AND && depth; i++) list_conditions(p, all->args[i], found, depth - 1);
  if (all->op != IR_AND || !depth) PUSH(p->job, *found, all);
}

bool outliner_excludes(outliner *o, suspicion s) {
  term_pool *p = o->pool;
  o->work = 0;
  substitution given = term_substitution(p, 0);
  take_for_granted(&given, s.facts);
  // A goal that denies several conditions, as that of an index does, is taken one at a time.
  term_list wanted = {0};
  list_conditions(p, term_not(p, term_substitute(&given, s.goal)), &wanted, MOST_DEPTH);
  term *lemmas = p->yes;
  for (term **t = wanted.items; t != END_OF(wanted); t++)
    if ((*t)->op == IR_LT && (*t)->args[1]->level == LEVEL_HOST)
      lemmas = term_and(p, lemmas, stretch_lemmas(o, (*t)->args[0], (*t)->args[1], s.facts, MOST_DEPTH));
  for (int i = 0; i < wanted.count; i++)
    if (!excludes_one(o, term_not(p, wanted.items[i]), s.facts, lemmas)) return false;
  return true;
}
