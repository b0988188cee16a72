// Launches, and what only kernels have: ids, shared arrays, barriers and atomics.
#include "lang/specialise.h"

enum { AXES = 3 };

static const value *id_value(specialiser *s, ir_values axes) {
  static const char *const names[] = {"x", "y", "z"};
  const lang_type **members = NEW_ARRAY(s->job, const lang_type *, AXES);
  for (int axis = 0; axis < AXES; axis++) members[axis] = lang_scalar_type(IR_I64);
  lang_type *type = NEW(s->job, lang_type);
  *type = (lang_type){.kind = LANG_STRUCT,
                      .count = AXES,
                      .members = members,
                      .name = "an id with `.x`, `.y` and `.z`",
                      .member_names = names};
  return value_of_type(s, type, axes);
}

static const kernel_state *new_kernel_state(specialiser *s, const ir_region *body, ir_values shape, bool is_over) {
  ir_values thread = ir_slice(body->params, 0, AXES), block = ir_slice(body->params, AXES, 2 * AXES), global = {0};
  for (int axis = 0; axis < AXES; axis++) {
    ir_value *first = ir_binary(s->b, IR_MUL, block.items[axis], shape.items[AXES + axis]);
    PUSH(s->job, global, ir_binary(s->b, IR_ADD, first, thread.items[axis]));
  }
  kernel_state *state = NEW(s->job, kernel_state);
  *state = (kernel_state){.is_over = is_over,
                          .body = body,
                          .ids = {id_value(s, thread), id_value(s, block), id_value(s, global),
                                  id_value(s, ir_rest(shape, AXES)), id_value(s, ir_slice(shape, 0, AXES))}};
  return state;
}

static void run_within_limits(specialiser *s, const ast *body, ir_values limits) {
  if (!limits.count) {
    run_body(s, body);
    return;
  }
  merger m = {.condition = ir_bool(s->b, true)};
  ir_values global = leaves_of(s, s->kernel->ids[ID_GLOBAL]);
  for (int axis = 0; axis < limits.count; axis++)
    m.condition = ir_binary(s->b, IR_AND, m.condition, ir_binary(s->b, IR_LT, global.items[axis], limits.items[axis]));
  for (int side = 0; side < 2; side++) {
    ir_open_branch(s->b);
    if (side == 0) run_body(s, body);
    m.branches[side] = ir_close(s->b, IR_NONE);
  }
  finish_merge(s, &m);
}

// Gives the `mut` parameters new leaves, in order.
static void replace_written(specialiser *s, const ast *kernel, ir_values leaves) {
  for (int i = 0; i < kernel->items.count; i++) {
    const ast *parameter = kernel->items.items[i];
    if (!(parameter->flags & AST_MUTABLE)) continue;
    const value **slot = &s->frame->slots[parameter->slot];
    *slot = with_leaves(s, *slot, leaves, true);
    int count = leaves_of(s, *slot).count;
    for (int k = 0; k < count; k++)
      if (leaves.items[k]->flags & IR_REFERENCE) leaves.items[k]->name = parameter->name;
    leaves = ir_rest(leaves, count);
  }
}

values launch_kernel(specialiser *s, const ast *kernel, values args, ir_values shape, ir_values limits,
                     const ast *site) {
  if (s->kernel) REFUSE(s, "a kernel cannot launch another, not through a function either");
  frame *outer = s->frame;
  s->frame = new_frame(s, kernel);
  bind_parameters(s, args, site);
  ir_values arrays = {0};
  for (int i = 0; i < args.count; i++)
    if (kernel->items.items[i]->flags & AST_MUTABLE)
      arrays = ir_join(s->job, arrays, leaves_of(s, s->frame->slots[kernel->items.items[i]->slot]));
  ir_region *body = ir_open_kernel(s->b, arrays);
  replace_written(s, kernel, ir_rest(body->params, IR_ID_COUNT));
  s->kernel = new_kernel_state(s, body, shape, limits.count > 0);
  run_within_limits(s, kernel->b, limits);
  s->kernel = NULL;
  ir_close(s->b, IR_NONE);
  unsigned flags =
      (site ? (unsigned)site->integer : 0) | (s->internal ? IR_LIBRARY : 0) | (limits.count ? IR_ANY_BLOCK : 0);
  if (outer) outer->has_launched = true;
  replace_written(s, kernel, ir_launch(s->b, shape, arrays, body, (ir_attr){.flags = flags, .text = kernel->name}));
  values after = {0};
  for (int i = 0; i < args.count; i++) PUSH(s->job, after, s->frame->slots[kernel->items.items[i]->slot]);
  s->frame = outer;
  return after;
}

static ir_values launch_sizes(specialiser *s, const ast *given, const char *what, int least) {
  ir_values sizes = {0};
  for (int axis = 0; axis < given->items.count; axis++) {
    const value *v = evaluate(s, given->items.items[axis]);
    position outer = go_to(s, given->items.items[axis]);
    ir_value *size = coerce_scalar(s, v, IR_I64, what);
    if (!is_known_shape(s, IR_VALUES(size)) || least)
      add_check(s, least ? IR_CHECK_LIMIT : IR_CHECK_SIZE, ir_binary(s->b, IR_LE, ir_int(s->b, least), size),
                job_format(s->job, "%s must %s, but is {}", what, least ? "be positive" : "not be negative"),
                IR_VALUES(size));
    go_back(s, outer);
    PUSH(s->job, sizes, size);
  }
  return sizes;
}

void run_launch(specialiser *s, const ast *statement) {
  static const int64_t chosen_blocks[AXES][AXES] = {{256}, {32, 8}, {32, 4, 2}};
  const ast *kernel = statement->a->target;
  values args = {0};
  for (int i = 0; i < statement->items.count; i++) PUSH(s->job, args, evaluate(s, statement->items.items[i]));
  ir_values grid = {0}, block = {0}, limits = {0};
  if (statement->c) {
    grid = launch_sizes(s, statement->b, "a grid's size", 0);
    block = launch_sizes(s, statement->c, "a block's size", 1);
  } else {
    limits = launch_sizes(s, statement->b, "a size of `over`", 0);
  }
  for (int axis = 0; axis < limits.count; axis++) {
    PUSH(s->job, block, ir_int(s->b, chosen_blocks[limits.count - 1][axis]));
    PUSH(s->job, grid, ir_binary(s->b, IR_CDIV, limits.items[axis], block.items[axis]));
  }
  while (grid.count < AXES) PUSH(s->job, grid, ir_int(s->b, 1));
  while (block.count < AXES) PUSH(s->job, block, ir_int(s->b, 1));
  values after = launch_kernel(s, kernel, args, ir_join(s->job, grid, block), limits, statement);
  for (int i = 0; i < args.count; i++) {
    if (!(kernel->items.items[i]->flags & AST_MUTABLE)) continue;
    set_slot(s, statement->items.items[i]->slot, with_leaves(s, args.items[i], leaves_of(s, after.items[i]), true));
  }
}

const kernel_state *current_kernel(specialiser *s) {
  if (!s->kernel) REFUSE(s, "this can be used only in a kernel");
  return s->kernel;
}

void enter_kernel_function(specialiser *s) {
  current_kernel(s);
  s->effects++;
  const ast *code = s->frame->code;
  for (int i = 0; i < code->items.count; i++) {
    const ast *parameter = code->items.items[i];
    if (parameter->flags & AST_MUTABLE && !is_reference(s->frame->slots[parameter->slot]))
      REFUSE(s, "the `mut` parameter `%s` of `%s` needs an array of exactly its type", parameter->name, code->name);
  }
}

// The host checks those that are not constants, before the launch.
static void check_shared_sizes(specialiser *s, ir_values sizes) {
  LIST(ir_region *) left = {0};
  while (ir_within(s->b->region, s->kernel->body)) PUSH(s->job, left, ir_close(s->b, IR_NONE));
  ir_value *room = ir_int(s->b, IR_SIZE_LIMIT - 1), *one = ir_int(s->b, 1);
  for (int axis = 0; axis < sizes.count; axis++) {
    add_check(s, IR_CHECK_LIMIT, ir_binary(s->b, IR_LE, ir_int(s->b, 0), sizes.items[axis]), "the size {} is negative",
              IR_VALUES(sizes.items[axis]));
    room = ir_binary(s->b, IR_DIV, room, ir_binary(s->b, IR_MAX, sizes.items[axis], one));
  }
  add_check(s, IR_CHECK_LIMIT, ir_binary(s->b, IR_LE, one, room),
            "this size is too large; an array has fewer than 2^48 elements", IR_NONE);
  while (left.count) ir_reopen(s->b, left.items[--left.count]);
}

const value *shared_array(specialiser *s, const ast *statement) {
  const lang_type *type = resolve_type_of(s, statement->b);
  ir_values sizes = {0}, leaves = {0};
  int64_t count = 1;
  bool is_constant = true;
  for (int axis = 0; axis < type->rank; axis++) {
    const ast *given = statement->b->items.items[axis];
    position outer = go_to(s, given);
    ir_value *size = given->kind == AST_ANY_SIZE ? NULL : coerce_scalar(s, evaluate(s, given), IR_I64, "a size");
    if (!size || (!ir_is_const(size) && (s->internal || ir_within(size->region, current_kernel(s)->body))))
      REFUSE(s, "the size of a `shared` array must be known at the launch; work it out there, and pass it in");
    int64_t known = ir_is_const(size) ? ir_const_word(size).i : 1;
    if (known < 0) REFUSE(s, "the size %lld is negative", (long long)known);
    if (__builtin_mul_overflow(count, known, &count) || count >= IR_SIZE_LIMIT)
      REFUSE(s, "this size is too large; an array has fewer than 2^48 elements");
    go_back(s, outer);
    is_constant &= ir_is_const(size);
    PUSH(s->job, sizes, size);
  }
  if (!is_constant) check_shared_sizes(s, sizes);
  for (int i = 0; i < lang_leaf_count(type); i++) {
    PUSH(s->job, leaves, ir_reference(s->b, IR_SHARED, leaf_type(type, i), sizes));
    leaves.items[i]->name = statement->a->name;
  }
  return array_value(s, type->element, leaves, sizes);
}

void add_barrier(specialiser *s) {
  if (s->kernel && s->kernel->is_over)
    REFUSE(s, "a kernel with a barrier cannot be launched with `over`; give it a `grid` and a `block`");
  s->effects++;
  ir_add(s->b, IR_BARRIER, IR_NONE, (ir_attr){0});
}

const value *builtin_barrier(specialiser *s, const builtin_call *call) {
  (void)call;
  add_barrier(s);
  return &no_value;
}

const value *builtin_id(specialiser *s, const builtin_call *call) {
  return current_kernel(s)->ids[call->builtin->variant];
}

const value *form_atomic(specialiser *s, const ast *call) {
  const builtin *atomic = call->a->builtin;
  element_place target = find_element(s, call->items.items[0], atomic->name);
  const lang_type *element = target.array->type->element;
  if (element->kind != LANG_SCALAR || element->scalar == IR_BOOL)
    REFUSE(s, "`%s` works on numbers, not on %s", atomic->name, lang_type_text(s->job, element));
  ir_values args = ir_join(s->job, target.array->leaves, target.indices);
  for (int i = 1; i < call->items.count; i++) {
    const value *v = evaluate(s, call->items.items[i]);
    position outer = go_to(s, call->items.items[i]);
    PUSH(s->job, args,
         coerce_scalar(s, v, element->scalar, job_format(s->job, "argument %d of `%s`", i + 1, atomic->name)));
    go_back(s, outer);
  }
  s->effects++;
  ir_node *node = ir_add(s->b, IR_ATOMIC, args, (ir_attr){.kind = atomic->variant});
  return scalar_value(s, ir_add_result(s->b, node, element->scalar, IR_NONE));
}
