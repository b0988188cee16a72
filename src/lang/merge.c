// Joins the values of two branches, and carries values out of the region that made them.
#include "lang/specialise.h"

// A placeholder keeps constant sizes up to this, so that a thread's own array stays of one size.
enum { SMALL_SIZE = 32 };

ir_value *placeholder(specialiser *s, const ir_value *leaf) {
  if (!leaf->rank) return ir_number(s->b, leaf->type, 0);
  ir_values sizes = {0};
  for (int axis = 0; axis < leaf->rank; axis++) {
    ir_value *size = leaf->sizes[axis];
    PUSH(s->job, sizes, ir_is_const(size) && ir_const_word(size).u <= SMALL_SIZE ? size : ir_int(s->b, 0));
  }
  return ir_empty(s->b, leaf->type, sizes);
}

// A copy whose lists of leaves, sizes and members are its own.
static value *open_copy(specialiser *s, const value *v) {
  value *copy = copy_value(s, v);
  copy->leaves = ir_join(s->job, v->leaves, IR_NONE);
  copy->sizes = ir_join(s->job, v->sizes, IR_NONE);
  set_members(s, copy, v->members);
  return copy;
}

static _Noreturn void refuse_function(specialiser *s) {
  REFUSE(s, "which function this is depends on a run-time condition; it must be known at compile time");
}

static void export_leaves(specialiser *s, merger *m, ir_values leaves, const ir_region *region, ir_values *inner) {
  for (int i = 0; i < leaves.count; i++) {
    if (region && !ir_within(leaves.items[i]->region, region)) continue;
    if (leaves.items[i]->flags & IR_REFERENCE) refuse_function(s);
    PUSH(s->job, *inner, leaves.items[i]);
    PUSH(s->job, m->holes, &leaves.items[i]);
  }
}

const value *export_value(specialiser *s, merger *m, const value *v, const ir_region *region, ir_values *inner) {
  value *copy = open_copy(s, v);
  export_leaves(s, m, copy->leaves, region, inner);
  export_leaves(s, m, copy->sizes, region, inner);
  // The region may hold the CHECKs of a loose value's indices or sizes. They pass through its results even if they are
  // outer values, so that those CHECKs stay, and so that they are zeros where the region did not run.
  bool is_checked = (v->kind == LOOSE_ELEMENT || v->kind == LOOSE_FILL) && region && region->first;
  for (int i = 0; i < v->members.count; i++) {
    const value *member = v->members.items[i];
    copy->members.items[i] =
        export_value(s, m, member, is_checked && member->kind == VALUE_SCALAR ? NULL : region, inner);
  }
  return copy;
}

static const value *export_side(specialiser *s, merger *m, const value *v, int side) {
  int first = m->yields[side].count;
  v = export_value(s, m, v, m->branches[side], &m->yields[side]);
  ir_reopen(s->b, m->branches[!side]);
  for (int i = first; i < m->yields[side].count; i++)
    PUSH(s->job, m->yields[!side], placeholder(s, m->yields[side].items[i]));
  ir_close(s->b, IR_NONE);
  return v;
}

static const value *merge_loose(specialiser *s, merger *m, const value *yes, const value *no) {
  const lang_type *type = unify(s, yes, no)->type;
  const value *first = export_side(s, m, yes, 0), *second = export_side(s, m, no, 1);
  value *choice =
      new_loose(s, rank_of(type) ? LOOSE_CHOICE : LOOSE_OP, type, VALUES(scalar_value(s, m->condition), first, second));
  choice->op = IR_SELECT;
  choice->digits = "?:";
  return choice;
}

static const value *settle_side(specialiser *s, merger *m, const value *v, const value *other, int side,
                                const char *what) {
  ir_reopen(s->b, m->branches[side]);
  v = coerce(s, v, other->type, job_format(s->job, "each of %s", what));
  ir_close(s->b, IR_NONE);
  return v;
}

static void merge_leaves(specialiser *s, merger *m, ir_values yes, ir_values no) {
  for (int i = 0; i < yes.count; i++) {
    if (yes.items[i] == no.items[i]) continue;
    if ((yes.items[i]->flags | no.items[i]->flags) & IR_REFERENCE) refuse_function(s);
    PUSH(s->job, m->yields[0], yes.items[i]);
    PUSH(s->job, m->yields[1], no.items[i]);
    PUSH(s->job, m->holes, &yes.items[i]);
  }
}

// The function without the `fn` types that it is held to.
static const value *bare_function(const value *function) {
  while (function->code && function->code->kind == AST_FN_TYPE && !function->opaque)
    function = function->members.items[function->members.count - 1];
  return function;
}

static bool same_code(const value *a, const value *b) {
  if (a->builtin && b->builtin)
    return a->builtin->apply == b->builtin->apply && a->builtin->variant == b->builtin->variant;
  if (a->opaque && b->opaque) return true;
  if (a->code != b->code || a->builtin != b->builtin || a->operand != b->operand || !a->target != !b->target)
    return false;
  if (a->target) return types_agree(a->target, b->target);
  for (int i = 0; a->type_arguments != b->type_arguments && i < a->code->code->type_parameter_count; i++) {
    const lang_type *first = a->type_arguments[i], *second = b->type_arguments[i];
    if (first != second && (!first || !second || !lang_same_type(first, second))) return false;
  }
  return true;
}

bool same_functions(const value *a, const value *b) {
  if (a->kind == VALUE_FUNCTION) {
    a = bare_function(a);
    b = bare_function(b);
    if (a == b) return true;
    for (int i = 0; i < a->members.count && i < b->members.count; i++)
      if (a->members.items[i] != b->members.items[i]) return false;
    return same_code(a, b);
  }
  for (int i = 0; a->kind == VALUE_TUPLE && i < a->members.count; i++)
    if (!same_functions(a->members.items[i], b->members.items[i])) return false;
  return true;
}

const value *merge_values(specialiser *s, merger *m, const value *yes, const value *no, const char *what) {
  if (yes == no) return yes;
  if (!yes || !no) return export_side(s, m, yes ? yes : no, !yes);
  if (is_loose(yes) && is_loose(no) && rank_of(yes->type) == rank_of(no->type)) return merge_loose(s, m, yes, no);
  if (is_loose(yes)) yes = settle_side(s, m, yes, no, 0, what);
  if (is_loose(no)) no = settle_side(s, m, no, yes, 1, what);
  bool are_tuples = yes->type->kind == LANG_TUPLE && no->type->kind == LANG_TUPLE;
  if (are_tuples ? yes->members.count != no->members.count
                 : !types_agree(yes->type, no->type) && !are_forms_of_one(s, yes->type, no->type))
    REFUSE(s, "%s must have one type, but are %s and %s", what, describe(s, yes), describe(s, no));
  if (!are_tuples && !lang_same_type(yes->type, no->type)) no = settle_side(s, m, no, yes, 1, what);
  if (yes->kind == VALUE_FUNCTION && !same_code(yes, no)) {
    yes = bare_function(yes);
    no = bare_function(no);
    if (!same_code(yes, no)) refuse_function(s);
  }
  value *merged = open_copy(s, yes);
  merge_leaves(s, m, merged->leaves, no->leaves);
  merge_leaves(s, m, merged->sizes, no->sizes);
  for (int i = 0; i < yes->members.count && i < no->members.count; i++)
    merged->members.items[i] = merge_values(s, m, yes->members.items[i], no->members.items[i], what);
  return are_tuples ? with_members(s, merged, merged->members) : merged;
}

void finish_merge(specialiser *s, merger *m) {
  for (int side = 0; side < 2; side++) ir_set_yields(s->b, m->branches[side], m->yields[side]);
  ir_values results = ir_if(s->b, m->condition, m->branches[0], m->branches[1]);
  for (int i = 0; i < results.count; i++) *m->holes.items[i] = results.items[i];
}
