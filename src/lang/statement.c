// Runs statements. Variables become SSA values, and `return`, `break` and `continue` become structured control flow.
//
// Where one branch of an `if` always exits, the statements after it go into the other branch. Any other exit clears
// flags in the frame, and what follows runs under `if` the turn goes on.
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "ir/oracle.h"
#include "lang/specialise.h"

// The statements that are still to run: the rest of a block, and then the rest of the blocks around it.
typedef struct rest {
  const ast *block;
  int next;
  const struct rest *outer;
} rest;

static void run_rest(specialiser *s, const rest *todo);

static ir_value *flag(const specialiser *s, int slot) { return leaf_of(s->frame->slots[slot]); }

void set_slot(specialiser *s, int slot, const value *v) {
  PUSH(s->job, s->frame->trail, ((slot_value){slot, s->frame->slots[slot]}));
  s->frame->slots[slot] = v;
}

// Puts the slots back as they were when the trail had this length.
static void undo(frame *f, int length) {
  for (; f->trail.count > length; f->trail.count--)
    f->slots[f->trail.items[f->trail.count - 1].slot] = f->trail.items[f->trail.count - 1].value;
}

static int compare_slots(const void *a, const void *b) {
  return ((const slot_value *)a)->slot - ((const slot_value *)b)->slot;
}

// Undoes them too. They are in the order of their slots, with repeats, and end with `slot_count`.
static const slot_value *take_changes(specialiser *s, int length, int slot_count) {
  slot_values changes = {0};
  for (int i = length; i < s->frame->trail.count; i++) {
    int slot = s->frame->trail.items[i].slot;
    if (slot < slot_count) PUSH(s->job, changes, ((slot_value){slot, s->frame->slots[slot]}));
  }
  PUSH(s->job, changes, ((slot_value){slot_count, NULL}));
  s->steps += changes.count / 8;
  qsort(changes.items, (size_t)changes.count, sizeof(slot_value), compare_slots);
  undo(s->frame, length);
  return changes.items;
}

static void set_flags(specialiser *s, int first_slot, ir_value *to) {
  for (int slot = first_slot; slot <= SLOT_IN_TURN; slot++) set_slot(s, slot, scalar_value(s, to));
}

static void run_block(specialiser *s, const ast *block) { run_rest(s, &(rest){.block = block}); }

// How many slots outlive the statements.
static int slots_after(const rest *todo) {
  while (todo->outer) todo = todo->outer;
  return todo->block->slot;
}

// The innermost block that has statements left, or NULL.
static const rest *unfinished(const rest *todo) {
  while (todo && todo->next == todo->block->items.count) todo = todo->outer;
  return todo;
}

// Either side may be NULL. Both start from all the slots as they are now, and the first `slot_count` are merged. If
// `resumes`, the condition says that nothing has exited.
static void run_branches(specialiser *s, ir_value *condition, const rest *yes, const rest *no, int slot_count,
                         bool resumes) {
  int length = s->frame->trail.count;
  merger m = {.condition = condition};
  const slot_value *changes[2];
  for (int side = 0; side < 2; side++) {
    ir_open_branch(s->b);
    if (resumes) set_flags(s, side ? SLOT_IN_TURN : SLOT_IN_FUNCTION, ir_bool(s->b, !side));
    run_rest(s, side ? no : yes);
    m.branches[side] = ir_close(s->b, IR_NONE);
    changes[side] = take_changes(s, length, slot_count);
  }
  for (int slot; (slot = changes[changes[1]->slot < changes[0]->slot]->slot) < slot_count;) {
    const value *sides[2] = {s->frame->slots[slot], s->frame->slots[slot]};
    for (int side = 0; side < 2; side++)
      for (; changes[side]->slot == slot; changes[side]++) sides[side] = changes[side]->value;
    set_slot(s, slot, merge_values(s, &m, sides[0], sides[1], "the returned values"));
  }
  finish_merge(s, &m);
}

// True if it has run what comes after it, too.
static bool run_if(specialiser *s, const ast *statement, const rest *after) {
  ir_value *condition = evaluate_condition(s, statement->a);
  if (s->internal && !s->kernel) condition = ir_decide(s->b, condition);
  rest yes = {.block = statement->b}, otherwise = {.block = statement->c};
  const rest *no = statement->c ? &otherwise : NULL;
  bool is_settled = settle_recursion(s, statement, &condition);
  if ((is_settled || s->internal || s->const_turns || statement->flags & AST_FROM_STD) && ir_is_const(condition)) {
    run_rest(s, ir_equals(condition, 1) ? &yes : no);
    return false;
  }
  bool yes_exits = statement->b->flags & AST_EXITS, no_exits = statement->c && (statement->c->flags & AST_EXITS);
  if (yes_exits == no_exits) {
    run_branches(s, condition, &yes, no, statement->slot, false);
    return false;
  }
  if (no_exits)
    yes.outer = after;
  else if (no)
    otherwise.outer = after;
  else
    no = after;
  run_branches(s, condition, &yes, no, slots_after(after), false);
  return true;
}

bool is_own_array(const specialiser *s, const value *variable) {
  return is_kernel_code(s->frame->code) && !s->internal && variable->kind == VALUE_ARRAY;
}

// A schedule's own array of constant size keeps that too.
static bool is_held(const specialiser *s, const value *variable) {
  return s->frame->code->kind == AST_KERNEL && s->internal && variable->sizes.count == 1 &&
         ir_is_const(variable->sizes.items[0]);
}

static ast_change change_of(const specialiser *s, const ast *loop, int index) {
  ast_change change = loop->changes.items[index];
  const value *variable = s->frame->slots[change.slot];
  change.resizes &= !is_own_array(s, variable) && !is_held(s, variable);
  return change;
}

static void carry_variables(specialiser *s, const ast *statement, ir_loop *loop) {
  for (int i = 0; i < statement->changes.count; i++) {
    ast_change change = change_of(s, statement, i);
    const value *variable = s->frame->slots[change.slot];
    ir_values starts = leaves_of(s, variable), carried = {0};
    for (int k = 0; k < starts.count; k++) {
      ir_value *start = starts.items[k];
      PUSH(s->job, carried,
           change.resizes ? ir_carry(s->b, loop, start) : ir_carry_sized(s->b, loop, start, ir_sizes(start)));
      carried.items[k]->variable = (uint32_t)hash_bytes((uint64_t)k, change.name, strlen(change.name));
    }
    set_slot(s, change.slot, with_leaves(s, variable, carried, !change.resizes));
  }
}

static ir_values next_values(specialiser *s, const ast *statement, const ir_loop *loop, const value *const *before) {
  ir_values nexts = {0};
  for (int i = 0; i < statement->changes.count; i++) {
    ast_change change = change_of(s, statement, i);
    const value *variable = s->frame->slots[change.slot];
    if (!same_functions(before[i], variable))
      REFUSE(s, "this loop changes which function a variable holds; that must be known at compile time");
    ir_values leaves = leaves_of(s, variable);
    for (int k = 0; k < leaves.count; k++) {
      ir_value *next = leaves.items[k];
      if (next->rank && !change.resizes) next = ir_reshape(s->b, next, ir_sizes(loop->carried.items[nexts.count]));
      PUSH(s->job, nexts, next);
    }
  }
  return nexts;
}

// Carries out of the loop that its body has returned, and what.
static const value *carry_return(specialiser *s, ir_loop *loop, merger *exported, ir_values *nexts) {
  ir_carry(s->b, loop, ir_bool(s->b, true));
  PUSH(s->job, *nexts, flag(s, SLOT_IN_FUNCTION));
  const value *result = s->frame->slots[SLOT_RESULT];
  if (!result) return NULL;
  int first = nexts->count;
  result = export_value(s, exported, result, loop->body, nexts);
  for (int i = first; i < nexts->count; i++) {
    ir_close(s->b, IR_NONE);
    ir_value *start = placeholder(s, nexts->items[i]);
    ir_reopen(s->b, loop->body);
    ir_carry(s->b, loop, start);
  }
  return result;
}

static void run_while_turn(specialiser *s, const ast *statement) {
  ir_value *condition = evaluate_condition(s, statement->a);
  if (!ir_equals(condition, 1)) {
    ast *leave = new_ast(s->job, AST_BREAK, statement->at), *otherwise = new_ast(s->job, AST_BLOCK, statement->at);
    leave->flags = statement->flags & AST_FROM_STD;
    PUSH(s->job, otherwise->items, leave);
    run_branches(s, condition, &(rest){.block = statement->b}, &(rest){.block = otherwise}, statement->slot, false);
  } else {
    run_block(s, statement->b);
  }
}

// A FOR only rises. One that counts down from `a` to `b` rises from `b` to `a`, and its variable is the mirror image.
typedef struct range {
  ir_value *bounds[3];
  const lang_type *type;
  bool is_downward;
} range;

static void set_loop_variable(specialiser *s, const ast *statement, const range *r, ir_value *index) {
  if (r->is_downward) index = ir_binary(s->b, IR_SUB, ir_binary(s->b, IR_ADD, r->bounds[0], r->bounds[1]), index);
  set_slot(s, statement->a->slot, value_of_type(s, r->type, IR_VALUES(index)));
  if (s->b->region->repeats && !ir_is_const(index)) note_turn(s, statement->a->name, IR_VALUES(index));
}

static void build_loop(specialiser *s, const ast *statement, ir_loop *loop, const range *r) {
  int length = s->frame->trail.count;
  const value **before = NEW_ARRAY(s->job, const value *, statement->changes.count);
  for (int i = 0; i < statement->changes.count; i++) before[i] = s->frame->slots[statement->changes.items[i].slot];
  loop->flags = (unsigned)statement->integer | (s->internal ? IR_LIBRARY : 0);
  carry_variables(s, statement, loop);
  PUSH(s->job, s->loops, loop);
  set_slot(s, SLOT_RESULT, NULL);
  if (loop->index) {
    set_loop_variable(s, statement, r, loop->index);
    loop->index->name = statement->a->name;
    run_block(s, statement->b);
  } else {
    run_while_turn(s, statement);
  }
  s->loops.count--;
  ir_values nexts = next_values(s, statement, loop, before);
  merger exported = {0};
  bool may_return = !ir_equals(flag(s, SLOT_IN_FUNCTION), 1);
  const value *result = may_return ? carry_return(s, loop, &exported, &nexts) : NULL;
  ir_values lasts = ir_end_loop(s->b, loop, flag(s, SLOT_IN_LOOP), nexts);
  undo(s->frame, length);
  for (int i = 0; i < statement->changes.count; i++) {
    ast_change change = change_of(s, statement, i);
    set_slot(s, change.slot, with_leaves(s, before[i], lasts, !change.resizes));
    lasts = ir_rest(lasts, leaves_of(s, before[i]).count);
  }
  if (!may_return) return;
  set_flags(s, SLOT_IN_FUNCTION, statement->flags & AST_EXITS ? ir_bool(s->b, false) : lasts.items[0]);
  for (int i = 0; i < exported.holes.count; i++) *exported.holes.items[i] = lasts.items[1 + i];
  if (result) set_slot(s, SLOT_RESULT, result);
}

static range evaluate_range(specialiser *s, const ast *statement) {
  const value *given[3], *model = NULL;
  for (int i = 0; i < 3; i++) {
    given[i] = i < statement->items.count ? evaluate(s, statement->items.items[i]) : loose_integer(s, 1);
    model = model ? unify(s, model, given[i]) : given[i];
  }
  if (model->type->kind != LANG_SCALAR || !ir_is_integer(model->type->scalar))
    refuse_type(s, "a loop's bound", "an integer", model);
  static const char *const names[] = {"the loop's start", "the loop's end", "the loop's step"};
  range r = {.type = is_loose(model) ? guessed_type(s, model, statement, false) : model->type};
  r.is_downward = statement->items.count > 2 && counts_down(s, statement->items.items[2], given[2]);
  if (r.is_downward) given[2] = apply_operator(s, IR_NEG, "-", VALUES(given[2]));
  position outer = s->at;
  for (int i = 0; i < 3; i++) {
    if (i < statement->items.count) go_to(s, statement->items.items[i]);
    r.bounds[r.is_downward && i < 2 ? !i : i] = leaf_of(coerce(s, given[i], r.type, names[i]));
  }
  check_step(s, "loop", r.bounds[2], r.is_downward);
  go_back(s, outer);
  return r;
}

// Whether the loop has another turn. A FOR's `index` then moves on.
static ir_value *begin_turn(specialiser *s, const ast *statement, const range *r, ir_value **index) {
  if (statement->kind == AST_WHILE) return evaluate_condition(s, statement->a);
  ir_value *now = *index, *next = ir_binary(s->b, IR_ADD, now, r->bounds[2]);
  set_loop_variable(s, statement, r, now);
  *index = ir_select(s->b, ir_binary(s->b, IR_LT, now, next), next, r->bounds[1]);
  return ir_binary(s->b, IR_LT, now, r->bounds[1]);
}

static bool changes_only_constants(specialiser *s, const ast *statement) {
  for (int i = 0; i < statement->changes.count; i++) {
    ir_values leaves = leaves_of(s, s->frame->slots[statement->changes.items[i].slot]);
    for (int k = 0; k < leaves.count; k++)
      if (!ir_is_const(leaves.items[k])) return false;
  }
  return ir_is_const(flag(s, SLOT_IN_FUNCTION)) && ir_is_const(flag(s, SLOT_IN_LOOP));
}

// Runs a loop of a const now, so that the const can size a `shared` array. The turns go into a branch that is given to
// no IF, so it gives up, with the variables as they were, if they do anything but fold.
static bool fold_loop(specialiser *s, const ast *statement, const range *r) {
  int length = s->frame->trail.count;
  ir_value *index = r->bounds[0];
  const ir_region *turns = ir_open_branch(s->b);
  bool ended = false;
  for (; !ended && !turns->first && s->const_turns > 1 && changes_only_constants(s, statement); s->const_turns--) {
    ir_value *goes_on = begin_turn(s, statement, r, &index);
    if (!ir_is_const(goes_on)) break;
    if (ir_equals(goes_on, 1)) run_block(s, statement->b);
    ended = ir_equals(goes_on, 0) || ir_equals(flag(s, SLOT_IN_LOOP), 0);
    set_flags(s, SLOT_IN_TURN, ir_bool(s->b, true));
  }
  ir_close(s->b, IR_NONE);
  ended = ended && !turns->first && changes_only_constants(s, statement);
  if (ended)
    set_flags(s, SLOT_IN_FUNCTION, flag(s, SLOT_IN_FUNCTION));
  else
    undo(s->frame, length);
  return ended;
}

// True if no turns are left. Such a loop counts upward, and has no `break`, `continue` or `return`.
static bool write_out_turns(specialiser *s, const ast *statement, range *r) {
  for (ir_value *index = r->bounds[0];; r->bounds[0] = index) {
    ir_value *goes_on = begin_turn(s, statement, r, &index);
    if (!ir_equals(goes_on, 1)) return ir_is_const(goes_on);
    run_block(s, statement->b);
  }
}

static void run_loop(specialiser *s, const ast *statement) {
  range r = statement->kind == AST_FOR ? evaluate_range(s, statement) : (range){0};
  if (statement->flags & AST_STATIC && write_out_turns(s, statement, &r)) return;
  if (s->const_turns && fold_loop(s, statement, &r)) return;
  build_loop(s, statement, ir_begin_loop(s->b, ir_view(r.bounds, r.type ? 3 : 0), 0), &r);
}

static void refuse_changing_size(specialiser *s, const ast *binding, const value *v) {
  for (int axis = 0; axis < v->sizes.count; axis++)
    if (!ir_is_const(v->sizes.items[axis]))
      REFUSE(s, "`%s` is a thread's own array, so its sizes must be constants", binding->name);
}

static void bind_pattern(specialiser *s, const ast *pattern, const value *v) {
  if (pattern->kind == AST_BINDING) {
    v = pattern->flags & AST_MUTABLE ? settled_variable(s, v, pattern) : named_value(s, v, pattern);
    if (is_own_array(s, v) && (pattern->flags & AST_MUTABLE)) refuse_changing_size(s, pattern, v);
    set_slot(s, pattern->slot, v);
    return;
  }
  if (v->type->kind != LANG_TUPLE || v->members.count != pattern->items.count)
    refuse_type(s, "this value", job_format(s->job, "a tuple of %d members", pattern->items.count), v);
  for (int i = 0; i < v->members.count; i++) bind_pattern(s, pattern->items.items[i], v->members.items[i]);
}

static void run_let(specialiser *s, const ast *statement) {
  const value *v = evaluate(s, statement->c);
  go_to(s, statement->c);
  if (statement->b) {
    const char *name = statement->a->name;
    v = conform(s, v, statement->b, name ? job_format(s->job, "the value of `%s`", name) : "this value");
  }
  bind_pattern(s, statement->a, v);
}

static void run_return(specialiser *s, const ast *statement) {
  if (statement->a) {
    const ast *code = s->frame->code;
    const value *v = evaluate(s, statement->a);
    go_to(s, statement->a);
    if (code->a) v = conform(s, v, code->a, job_format(s->job, "the result of `%s`", code->name));
    set_slot(s, SLOT_RESULT, v);
  }
  set_flags(s, SLOT_IN_FUNCTION, ir_bool(s->b, false));
}

static void run_effect(specialiser *s, const ast *call) {
  int effects = s->effects;
  s->statement = call;
  evaluate_in_place(s, call);
  if (s->effects == effects && !s->internal && !(call->flags & AST_FROM_STD))
    REFUSE(s, "this call has no effect, and its result is not used; values never change in place, so assign it");
}

static void run_simple(specialiser *s, const ast *statement) {
  switch (statement->kind) {
  case AST_LET: run_let(s, statement); break;
  case AST_SHARED: set_slot(s, statement->a->slot, shared_array(s, statement)); break;
  case AST_ASSIGN: run_assignment(s, statement); break;
  case AST_FOR:
  case AST_WHILE: run_loop(s, statement); break;
  case AST_BREAK: set_flags(s, SLOT_IN_LOOP, ir_bool(s->b, false)); break;
  case AST_CONTINUE: set_flags(s, SLOT_IN_TURN, ir_bool(s->b, false)); break;
  case AST_RETURN: run_return(s, statement); break;
  case AST_BARRIER: add_barrier(s); break;
  case AST_LAUNCH: run_launch(s, statement); break;
  case AST_BLOCK: run_block(s, statement); break;
  default: run_effect(s, statement->a);
  }
}

// False if nothing is left for the caller to run.
static bool run_statement(specialiser *s, const ast *statement, const rest *after) {
  if (statement->kind != AST_IF)
    run_simple(s, statement);
  else if (run_if(s, statement, after))
    return false;
  ir_value *goes_on = flag(s, SLOT_IN_TURN);
  if (ir_is_const(goes_on)) return ir_equals(goes_on, 1);
  if (unfinished(after)) run_branches(s, goes_on, after, NULL, slots_after(after), true);
  return false;
}

static void run_rest(specialiser *s, const rest *todo) {
  if (!todo) return;
  descend(s);
  position outer = s->at;
  rest left = *todo;
  while ((todo = unfinished(&left))) {
    left = *todo;
    const ast *statement = left.block->items.items[left.next++];
    go_to(s, statement);
    if (!run_statement(s, statement, &left)) break;
  }
  go_back(s, outer);
  s->depth--;
}

const value *run_body(specialiser *s, const ast *body) {
  set_flags(s, SLOT_IN_FUNCTION, ir_bool(s->b, true));
  const ast *outer = s->generic;
  if (!outer && s->frame->code->code->type_parameters.count) {
    s->generic = s->frame->code;
    s->generic_use = s->at;
  }
  run_block(s, body);
  s->generic = outer;
  const value *result = s->frame->slots[SLOT_RESULT];
  if (result) return result;
  if (s->internal || is_kernel_code(s->frame->code) || s->frame->code->flags & AST_FROM_STD) return &no_value;
  go_to(s, s->frame->code);
  REFUSE(s, "this function never returns");
}
