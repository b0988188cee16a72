// Reads an index as a numeral, and solves it for its digits.
#include "check/all_sizes/numeral.h"

static bool is_among(term_list all, const term *t) {
  for (int i = 0; i < all.count; i++)
    if (all.items[i] == t) return true;
  return false;
}

// Whether the term has one of the variables. Its i64 parts that do go on the list.
static bool find_dependent(term_pool *p, term *t, term_list variables, term_list *found) {
  if (t->stamp == p->stamp) return t->image;
  bool depends = t->op == TERM_VARIABLE && is_among(variables, t);
  for (int i = 0; i < term_arity(t); i++) depends |= find_dependent(p, t->args[i], variables, found);
  if (depends && t->type == IR_I64) PUSH(p->job, *found, t);
  t->stamp = p->stamp;
  t->image = depends ? t : NULL;
  return depends;
}

term_list variables_in(term_pool *p, term *t, term_list variables) {
  term_list parts = {0}, found = {0};
  p->stamp++;
  find_dependent(p, t, variables, &parts);
  for (int i = 0; i < variables.count; i++)
    if (variables.items[i]->stamp == p->stamp) PUSH(p->job, found, variables.items[i]);
  return found;
}

// The index with one digit 1, if that is not NULL, and the others 0.
static term *with_one_digit(sums *c, const numeral *n, const term *one) {
  term_pool *p = c->pool;
  substitution digits = term_substitution(p, 0);
  for (int i = 0; i < n->count; i++) term_bind(&digits, n->variables[i], term_int(p, n->variables[i] == one));
  return term_substitute(&digits, n->index);
}

static void swap_digits(numeral *n, int a, int b) {
  term *variable = n->variables[a], *weight = n->weights[a];
  n->variables[a] = n->variables[b];
  n->weights[a] = n->weights[b];
  n->variables[b] = variable;
  n->weights[b] = weight;
}

static term *exact(sums *c, term *t) { return term_wide(c->pool, t); }

// That each weight exceeds all that follows it, and the whole is an index.
static term *is_unambiguous(sums *c, const numeral *n) {
  term_pool *p = c->pool;
  term *tail = term_exact(p, n->offset), *holds = p->yes, *limit = term_exact(p, IR_SIZE_LIMIT);
  for (int i = n->count - 1; i >= 0; i--) {
    holds = term_and(p, holds, term_less(p, tail, exact(c, n->weights[i])));
    tail = term_binary(p, IR_ADD, tail, term_binary(p, IR_MUL, exact(c, n->variables[i]), exact(c, n->weights[i])));
  }
  tail = term_binary(p, IR_ADD, tail, exact(c, n->base));
  return term_and(p, holds, term_and(p, term_at_most(p, term_exact(p, 0), tail), term_less(p, tail, limit)));
}

static term *without_data(term_pool *p, term *guard) {
  if (!(guard->flags & TERM_HAS_DATA)) return guard;
  return guard->op == IR_AND ? term_and(p, without_data(p, guard->args[0]), without_data(p, guard->args[1])) : p->yes;
}

// Few guards need their tests of elements for this, and without those many ask one question.
static bool follows(sums *c, term *premise, term *guard, term *claim) {
  term_pool *p = c->pool;
  term *whole = without_sums(p, guard), *plain = claim->flags & TERM_HAS_DATA ? whole : without_data(p, whole);
  return sums_imply(c, premise, term_implies(p, plain, claim)) ||
         (plain != whole && sums_imply(c, premise, term_implies(p, whole, claim)));
}

// The offset is the part of the constant that lies below the last weight.
static bool fits_in_this_order(sums *c, term *premise, term *guard, numeral *n) {
  term_pool *p = c->pool;
  numeral tried = *n;
  const term *last = n->count ? n->weights[n->count - 1] : NULL;
  int64_t constant = (int64_t)linear_form_of(p, n->base, false).constant;
  if (last && term_is_const(last) && last->word.i <= 0) return false;
  if (last && term_is_const(last))
    tried.offset = (constant % last->word.i + last->word.i) % last->word.i;
  else if (last && constant > 0)
    tried.offset = constant;
  tried.base = normal_form(c->normaliser, term_binary(p, IR_SUB, n->base, term_int(p, tried.offset)));
  if (!follows(c, premise, guard, is_unambiguous(c, &tried))) return false;
  *n = tried;
  return true;
}

static bool find_order(sums *c, term *premise, term *guard, numeral *n, int placed) {
  if (placed == n->count) return fits_in_this_order(c, premise, guard, n);
  for (int i = placed; i < n->count; i++) {
    swap_digits(n, placed, i);
    if (find_order(c, premise, guard, n, placed + 1)) return true;
    swap_digits(n, placed, i);
  }
  return false;
}

bool numeral_read(sums *c, term *premise, term *guard, term *index, term_list variables, numeral *n) {
  term_pool *p = c->pool;
  *n = (numeral){.index = index};
  term_list digits = variables_in(p, index, variables);
  if (digits.count > MOST_DIGITS || index->flags & (TERM_HAS_SUM | TERM_HAS_OPAQUE)) return false;
  for (int i = 0; i < digits.count; i++) n->variables[n->count++] = digits.items[i];
  term *whole = n->base = normal_form(c->normaliser, with_one_digit(c, n, NULL));
  for (int i = 0; i < n->count; i++) {
    n->weights[i] = normal_form(c->normaliser, term_binary(p, IR_SUB, with_one_digit(c, n, n->variables[i]), n->base));
    whole = term_binary(p, IR_ADD, whole, term_binary(p, IR_MUL, n->variables[i], n->weights[i]));
  }
  if (!normaliser_equal(c->normaliser, whole, index)) return false;
  // The likeliest order comes first.
  for (int i = 1; i < n->count; i++)
    for (int k = i; k && term_range(n->weights[k]).high > term_range(n->weights[k - 1]).high; k--)
      swap_digits(n, k, k - 1);
  return find_order(c, premise, guard, n, 0);
}

// `t` as `whole` or its negative, plus something without digits; or NULL.
static term *in_terms_of(sums *c, const numeral *n, term *whole, term *t) {
  term_pool *p = c->pool;
  for (int is_mirrored = 0; is_mirrored < 2; is_mirrored++) {
    term *rest = normal_form(c->normaliser, term_binary(p, is_mirrored ? IR_ADD : IR_SUB, t, n->index));
    if (!variables_in(p, rest, (term_list){(term **)n->variables, n->count, 0}).count)
      return term_binary(p, is_mirrored ? IR_SUB : IR_ADD, rest, whole);
  }
  return NULL;
}

static bool compares_integers(const term *t) {
  return (t->op == IR_LT || t->op == IR_EQ) && !term_is_float(t->args[0]) && t->args[0]->type != IR_BOOL &&
         !(t->flags & TERM_HAS_SUM);
}

// The comparison with `tail`, which is the last digit times its weight plus the offset, in the place of that digit. All
// of a tile's threads then have one guard. Comparisons of the index itself are left for in_terms_of.
static term *with_tail(sums *c, const numeral *n, term *tail, term *test) {
  term_pool *p = c->pool;
  term_list last = {(term **)&n->variables[n->count - 1], 1, 0};
  term *weight = exact(c, n->weights[n->count - 1]), *zero = term_exact(p, 0);
  for (int side = 0; side < 2; side++)
    if (test->args[side]->type == IR_I64 && in_terms_of(c, n, n->index, test->args[side])) return test;
  term *gap = term_binary(p, IR_SUB, exact(c, test->args[0]), exact(c, test->args[1]));
  linear_form form = linear_form_of(p, gap, true);
  if (!form.constant || form.constant != (int32_t)form.constant) return test;
  term *rest = term_exact(p, (int64_t)form.constant), *moved = NULL;
  for (const multiple *part = form.parts.items; part != END_OF(form.parts); part++) {
    term *scale = term_exact(p, (int64_t)part->coefficient);
    if (part->atom == last.items[0])
      moved = term_binary(p, IR_MUL, term_binary(p, IR_SUB, tail, term_exact(p, n->offset)), scale);
    else
      rest = term_binary(p, IR_ADD, rest, term_binary(p, IR_MUL, exact(c, part->atom), scale));
  }
  return moved ? term_binary(p, test->op, term_binary(p, IR_ADD, moved, term_binary(p, IR_MUL, rest, weight)), zero)
               : test;
}

static void put_tail(sums *c, const numeral *n, term *tail, term **terms, int count) {
  term_pool *p = c->pool;
  if (!n->count || !term_is_const(n->weights[n->count - 1])) return;
  term_list tests = {0}, images = {0};
  for (int i = 0; i < count; i++) term_collect(p, terms[i], compares_integers, &tests);
  for (int i = 0; i < tests.count; i++) PUSH(p->job, images, with_tail(c, n, tail, tests.items[i]));
  substitution change = term_substitution(p, 0);
  for (int i = 0; i < tests.count; i++) term_bind(&change, tests.items[i], images.items[i]);
  for (int i = 0; i < count; i++) terms[i] = term_substitute(&change, terms[i]);
}

term *numeral_replace(sums *c, const numeral *n, term *whole, term **terms, int count) {
  term_pool *p = c->pool;
  term *zero = term_exact(p, 0), *digits[MOST_DIGITS];
  term *left = term_binary(p, IR_SUB, exact(c, whole), exact(c, n->base)), *exist = term_at_most(p, zero, left);
  for (int i = 0; i < n->count; i++) {
    term *weight = exact(c, n->weights[i]), *digit = term_binary(p, IR_DIV, left, weight);
    exist = term_and(p, exist, term_less(p, zero, weight));
    exist = term_and(p, exist, term_less(p, digit, term_exact(p, IR_SIZE_LIMIT)));
    digits[i] = term_cast(p, IR_I64, digit);
    if (i == n->count - 1) put_tail(c, n, left, terms, count);
    left = term_binary(p, IR_REM, left, weight);
  }
  term_list parts = {0}, images = {0};
  p->stamp++;
  for (int i = 0; i < count; i++) find_dependent(p, terms[i], (term_list){(term **)n->variables, n->count, 0}, &parts);
  for (int i = 0; i < parts.count; i++) {
    bool is_arithmetic = !(parts.items[i]->flags & TERM_HAS_SUM) && parts.items[i]->op != TERM_AT;
    PUSH(p->job, images, is_arithmetic ? in_terms_of(c, n, whole, parts.items[i]) : NULL);
  }
  substitution change = term_substitution(p, 0);
  for (int i = 0; i < n->count; i++) term_bind(&change, n->variables[i], digits[i]);
  for (int i = 0; i < parts.count; i++)
    if (images.items[i]) term_bind(&change, parts.items[i], images.items[i]);
  for (int i = 0; i < count; i++) terms[i] = term_substitute(&change, terms[i]);
  return term_and(p, exist, term_equal(p, left, term_exact(p, n->offset)));
}

term *split_variable(term_pool *p, term *flat, term *divisor, term *const row_and_column[2], term **terms, int count) {
  term *row = row_and_column[0], *column = row_and_column[1];
  term *whole = term_binary(p, IR_ADD, term_binary(p, IR_MUL, row, divisor), column);
  term *wide =
      term_binary(p, IR_ADD, term_binary(p, IR_MUL, term_wide(p, row), term_wide(p, divisor)), term_wide(p, column));
  term *parts[] = {term_binary(p, IR_DIV, flat, divisor), term_binary(p, IR_REM, flat, divisor),
                   term_binary(p, IR_MOD, flat, divisor)};
  substitution change = term_substitution(p, 0);
  for (int i = 0; i < 3; i++) term_bind(&change, parts[i], i ? column : row);
  term_bind(&change, flat, whole);
  for (int i = 0; i < count; i++) terms[i] = term_substitute(&change, terms[i]);
  return term_and(p, term_less(p, column, divisor), term_less(p, wide, term_exact(p, IR_SIZE_LIMIT)));
}
