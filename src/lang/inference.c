// Infers the types of variables and arrays that are made of literals.
//
// Such a value gets a type that is a guess, at first the literals' default, and what is computed from it has that very
// type. Guesses that meet are joined, by union-find. Where one meets another type, that is noted and the run goes on
// with a stand-in. Then the run's IR is thrown away, and it starts again with better guesses. So in
//
//   var s = 0.0; for i in 0..n { s += x[i]; }
//
// the first run learns from `+=` that `s` is an f64, and the second is as if that had been declared.
#include "base/hash.h"
#include "lang/specialise.h"

typedef struct lang_guess {
  lang_type type; // it points back here, until a run has decided it
  struct lang_guess *parent;
  ir_type wanted;  // IR_BOOL if nothing asks for another type
  unsigned totals; // a bit for each element type of the integer totals that it holds
  unsigned uses;
} lang_guess;

struct inference {
  LIST(lang_guess *) guesses;
  map by_key;
};

inference *new_inference(job *j) { return NEW(j, inference); }

static lang_guess *guess_for(specialiser *s, uint64_t key, ir_type first) {
  lang_guess *guess = map_get(&s->inference->by_key, key);
  if (guess) return guess;
  guess = NEW(s->job, lang_guess);
  guess->type = (lang_type){.scalar = first, .guess = guess};
  map_set(s->job, &s->inference->by_key, key, guess);
  PUSH(s->job, s->inference->guesses, guess);
  return guess;
}

static lang_guess *root_of(lang_guess *guess) {
  for (; guess && guess->parent; guess = guess->parent)
    if (guess->parent->parent) guess->parent = guess->parent->parent;
  return guess;
}

static uint64_t hash_type(uint64_t hash, const lang_type *type) {
  type = element_type(type);
  for (int i = 0; i < type->count; i++) hash = hash_type(hash, type->members[i]);
  return hash_mix(hash, type->scalar);
}

static uint64_t hash_values(uint64_t hash, values all, int depth) {
  for (int i = 0; i < all.count; i++) {
    const value *v = all.items[i];
    hash = hash_type(hash, v->type);
    if (v->kind == VALUE_FUNCTION && depth)
      hash = hash_values(hash_mix(hash, (uintptr_t)v->code), v->members, depth - 1);
  }
  return hash;
}

// Tells the instances of a generic function or a lambda apart, by the types that it is given and captures.
static uint64_t frame_key(frame *f) {
  if (!f) return 0;
  if (!f->key) f->key = hash_values(hash_values(hash_mix(1, (uintptr_t)f->code), f->args, 2), f->captures, 2);
  return f->key;
}

static uint64_t hash_position(uint64_t hash, position at) {
  return hash_mix(hash_mix(hash_mix(hash, (uintptr_t)at.file), (uint64_t)at.line), (uint64_t)at.column);
}

static const lang_type *guess_type(specialiser *s, const value *v, const lang_type *type, uint64_t key, bool integers) {
  if (type->kind == LANG_ARRAY) return array_type(s->job, guess_type(s, v, type->element, key, integers), type->rank);
  if (type->kind == LANG_SCALAR) {
    if (type->scalar != IR_F32 && (type->scalar != IR_I64 || !(integers || v->totals))) return type;
    lang_guess *guess = guess_for(s, hash_mix(key, type->scalar), type->scalar);
    root_of(guess)->totals |= v->totals;
    return &guess->type;
  }
  if (type->kind != LANG_TUPLE || (v->kind == LOOSE_LIST && !v->members.count)) return type;
  // The members of a tuple, or of the first element, tell which parts are literals.
  while (v->kind != VALUE_TUPLE && is_loose(v)) v = v->members.items[v->kind == LOOSE_LIST ? 0 : v->members.count - 1];
  if (v->kind != VALUE_TUPLE) return type;
  const lang_type **members = job_copy(s->job, type->members, (size_t)type->count, sizeof(lang_type *));
  for (int i = 0; i < type->count; i++)
    if (holds_loose(v->members.items[i]) && members[i]->kind == v->members.items[i]->type->kind && !members[i]->guess &&
        lang_same_type(members[i], v->members.items[i]->type))
      members[i] = guess_type(s, v->members.items[i], members[i], hash_mix(key, (uint64_t)i), integers);
  lang_type *guessed = job_copy(s->job, type, 1, sizeof *type);
  guessed->members = members;
  return guessed;
}

const lang_type *guessed_type(specialiser *s, const value *v, const void *owner, bool integers) {
  if (!s->inference) return v->type;
  uint64_t key = hash_position(hash_position(hash_mix(frame_key(s->frame), (uintptr_t)owner), s->at), v->at);
  return guess_type(s, v, v->type, key, integers);
}

void note_use(const lang_type *type, unsigned use) {
  if (type->guess) root_of(type->guess)->uses |= use;
}

bool ask_for(const lang_type *guessed, ir_type type) {
  lang_guess *root = root_of(guessed->guess);
  if (!root || (root->uses & USE_AS_GUESSED) || type == IR_BOOL) return false;
  if (ir_is_float(guessed->scalar) && !ir_is_float(type)) return false;
  // Only a literal asks for f32 where another use needs f64.
  if (root->wanted && root->wanted != type && !(ir_is_float(type) && ir_is_float(root->wanted))) return false;
  if (type > root->wanted) root->wanted = type;
  return true;
}

static void join(lang_guess *a, lang_guess *b) {
  if (a == b) return;
  b->parent = a;
  a->uses |= b->uses;
  a->totals |= b->totals;
  if (b->wanted > a->wanted) a->wanted = b->wanted;
}

static bool scalars_agree(const lang_type *a, const lang_type *b) {
  if (a->scalar != b->scalar) return ask_for(a, b->scalar) || ask_for(b, a->scalar);
  if (a->guess && b->guess)
    join(root_of(a->guess), root_of(b->guess));
  else
    note_use(a->guess ? a : b, USE_AS_GUESSED);
  return true;
}

bool types_agree(const lang_type *a, const lang_type *b) {
  if (a == b) return true;
  if (lang_is_complex(a) && lang_is_complex(b)) return scalars_agree(part_type(a), part_type(b));
  if (a->kind != b->kind || a->kind == LANG_STRUCT) return lang_same_type(a, b);
  if (a->kind == LANG_SCALAR) return scalars_agree(a, b);
  if (a->kind == LANG_ARRAY) return a->rank == b->rank && types_agree(a->element, b->element);
  bool agree = a->count == b->count;
  for (int i = 0; agree && i < a->count; i++) agree = types_agree(a->members[i], b->members[i]);
  return agree;
}

const value *typed_as(specialiser *s, const value *v, const lang_type *element) {
  if (element_type(v->type) == element) return v;
  value *copy = copy_value(s, v);
  copy->type = array_type(s->job, element, rank_of(v->type));
  return copy;
}

const value *stand_in(specialiser *s, const value *v, const lang_type *type) {
  if (lang_same_type(v->type, type)) return v;
  if (v->kind == VALUE_TUPLE) {
    values members = {0};
    for (int i = 0; i < type->count; i++) PUSH(s->job, members, stand_in(s, v->members.items[i], type->members[i]));
    return typed_as(s, with_members(s, v, members), type);
  }
  if (v->kind == VALUE_SCALAR) return value_of_type(s, type, IR_VALUES(ir_cast(s->b, type->scalar, leaf_of(v))));
  ir_values leaves = {0};
  for (int i = 0; i < v->leaves.count; i++) PUSH(s->job, leaves, ir_empty(s->b, leaf_type(type, i), v->sizes));
  return array_value(s, type->element, leaves, v->sizes);
}

values ask_for_floats(specialiser *s, values args) {
  for (int i = 0; i < args.count; i++) {
    const value *v = args.items[i];
    const lang_type *element = element_type(v->type);
    if (is_loose(v) || !has_scalar_elements(v) || element->scalar != IR_I64 || !ask_for(element, IR_F32)) continue;
    const lang_type *floats = guessed_type(s, loose_float(s, "0"), element->guess, false);
    args.items = job_copy(s->job, args.items, (size_t)args.count, sizeof(value *));
    args.items[i] = stand_in(s, v, array_type(s->job, floats, rank_of(v->type)));
  }
  return args;
}

// A counter must not become a float, nor a sum a narrow integer: either would go wrong in silence as it grows.
static bool would_overflow(const lang_guess *root, ir_type type) {
  if (root->type.scalar != IR_I64 || root->totals & 1U << type) return false;
  return ir_is_float(type) ? root->uses & USE_COUNTS : ir_type_size(type) < 4 && (root->uses & USE_GROWS);
}

// IR_BOOL if the guess stands.
static ir_type better_type(lang_guess *guess) {
  const lang_guess *root = root_of(guess);
  if (!guess->type.guess) return IR_BOOL;
  if (root->wanted) return would_overflow(root, root->wanted) ? guess->type.scalar : root->wanted;
  return (root->uses & (USE_WIDENED | USE_AS_GUESSED)) == USE_WIDENED ? IR_F64 : IR_BOOL;
}

bool revise_guesses(specialiser *s) {
  inference *in = s->inference;
  ir_type *better = NEW_ARRAY(s->job, ir_type, in->guesses.count);
  bool is_wrong = false;
  for (int i = 0; i < in->guesses.count; i++) {
    better[i] = better_type(in->guesses.items[i]);
    is_wrong |= better[i] != IR_BOOL;
  }
  for (int i = 0; is_wrong && i < in->guesses.count; i++) {
    lang_guess *guess = in->guesses.items[i];
    lang_type type = guess->type;
    // What was asked to be an f32 may yet turn out to be an f64.
    if (better[i]) type = (lang_type){.scalar = better[i], .guess = better[i] == IR_F32 ? guess : NULL};
    *guess = (lang_guess){.type = type};
  }
  s->steps += in->guesses.count;
  return is_wrong;
}
