// Vector code for each kind of node, with masks for branches and loops on which lanes disagree.
#include "emit/c/vectors.h"

#include <string.h>

#define FORMAT(...) job_format(v->w->job, __VA_ARGS__)

static shape of(const vector_writer *v, const ir_value *value) { return v->shapes[value->id]; }
static bool is_uniform(const vector_writer *v, const ir_value *value) { return of(v, value).kind == SHAPE_UNIFORM; }
static bool varies(const vector_writer *v, const ir_value *value) { return of(v, value).kind == SHAPE_VARYING; }

static const char *replaced(vector_writer *v, const char *pattern, const char *word, int number) {
  text out = {.job = v->w->job};
  for (const char *found; (found = strstr(pattern, word)); pattern = found + strlen(word))
    text_printf(&out, "%.*s%d", (int)(found - pattern), pattern, number);
  text_add(&out, pattern);
  return text_string(&out);
}

void vector_lines(vector_writer *v, const char *format, ...) {
  va_list values;
  va_start(values, format);
  const char *line = emit_format(v->w, format, values);
  va_end(values);
  for (int part = 0; part < v->parts; part++) emit_line(v->w, "%s", replaced(v, line, "$", part));
}

// The general form runs seldom, so the indices that only it holds in vectors may span two registers.
const char *vector_type(vector_writer *v, ir_type type) {
  if (v->steady || ir_is_float(type)) v->too_wide |= v->lanes * ir_type_size(type) > v->w->options->vector_bytes;
  return FORMAT("%sx%d", ir_type_name(type), v->lanes);
}

static const char *mask_type(vector_writer *v) { return vector_type(v, IR_BOOL); }

static const char *stride(vector_writer *v, const ir_value *value) {
  shape s = of(v, value);
  return s.kind == SHAPE_AFFINE && !s.stride ? FORMAT("s%d", value->id) : FORMAT("%lld", (long long)s.stride);
}

const char *vector_affine_at(vector_writer *v, const ir_value *value, const char *lane) {
  const char *type = ir_type_name(value->type);
  return FORMAT("add_%s(v%d, mul_%s($ * %d + %s, %s))", type, value->id, type, v->lanes, lane, stride(v, value));
}

static const char *lane_value(vector_writer *v, const ir_value *value) {
  if (is_uniform(v, value)) return emit_name(v->w, value);
  if (!varies(v, value)) return vector_affine_at(v, value, "lane");
  return FORMAT("(%s)v%d_$[lane]", ir_type_name(value->type), value->id);
}

// The value converted to `type`, which may wrap an integer.
static const char *vector_as(vector_writer *v, const ir_value *value, ir_type type) {
  const char *vector = vector_type(v, type);
  shape s = of(v, value);
  if (s.kind == SHAPE_UNIFORM) return FORMAT("splat_%s(%s)", vector, emit_name(v->w, value));
  if (s.kind == SHAPE_AFFINE)
    return FORMAT("ramp_%s(%s, %s)", vector, vector_affine_at(v, value, "0"), stride(v, value));
  if (s.stored == type) return FORMAT("v%d_$", value->id);
  return FORMAT("cast_%s_%s(v%d_$)", ir_type_name(s.stored), vector, value->id);
}

const char *vector_value(vector_writer *v, const ir_value *value) { return vector_as(v, value, value->type); }

static void define(vector_writer *v, const ir_value *value, const char *expression) {
  if (varies(v, value))
    vector_lines(v, "const %s v%d_$ = %s;", vector_type(v, of(v, value).stored), value->id, expression);
  else
    emit_line(v->w, "const %s v%d = %s;", ir_type_name(value->type), value->id, expression);
}

// `value` in the form that `target` has.
static const char *like(vector_writer *v, const ir_value *target, const ir_value *value) {
  return varies(v, target) ? vector_value(v, value) : emit_name(v->w, value);
}

static void assign(vector_writer *v, const ir_value *target, const ir_value *value, const char *mask) {
  int id = target->id;
  if (!varies(v, target))
    emit_line(v->w, "v%d = %s;", id, emit_name(v->w, value));
  else if (mask)
    vector_lines(v, "v%d_$ = select_%s(%s, %s, v%d_$);", id, vector_type(v, target->type), mask, like(v, target, value),
                 id);
  else
    vector_lines(v, "v%d_$ = %s;", id, like(v, target, value));
}

static void declare(vector_writer *v, const ir_value *value) {
  if (varies(v, value))
    vector_lines(v, "%s v%d_$ = {0};", vector_type(v, value->type), value->id);
  else
    emit_line(v->w, "%s v%d = 0;", ir_type_name(value->type), value->id);
}

static const char *any(vector_writer *v, const char *mask) {
  text all = {.job = v->w->job};
  for (int part = 0; part < v->parts; part++)
    text_printf(&all, "%s%s", part ? " | " : "", replaced(v, mask, "$", part));
  return FORMAT("bits_%s(%s)", mask_type(v), text_string(&all));
}

static const char *and_busy(vector_writer *v, const char *mask) {
  return v->mask ? FORMAT("(%s & %s)", v->mask, mask) : mask;
}

// Flipping the bits of both sides turns a falling value into a rising one, and reverses their order.
static rising rising_of(vector_writer *v, const ir_value *moving, const char *x, const char *bound, bool mirrored) {
  const char *type = ir_type_name(moving->type);
  long long step = of(v, moving).stride;
  if (step > 0) return (rising){x, bound, step, mirrored};
  return (rising){FORMAT("not_%s(%s)", type, x), FORMAT("not_%s(%s)", type, bound), -step, !mirrored};
}

static rising operands_rising(vector_writer *v, const ir_node *node, bool by_part) {
  bool right = is_uniform(v, ir_arg(node, 0));
  const ir_value *moving = ir_arg(node, right);
  return rising_of(v, moving, by_part ? vector_affine_at(v, moving, "0") : emit_name(v->w, moving),
                   emit_name(v->w, ir_arg(node, !right)), right);
}

rising vector_rising(vector_writer *v, const ir_node *node) { return operands_rising(v, node, false); }

static const char *rising_mask(vector_writer *v, ir_op op, ir_type type, rising r) {
  const char *call = FORMAT("%s_%s(%s, %s, %lld)", ir_type_name(type), mask_type(v), r.x, r.bound, r.stride);
  if (op == IR_EQ || op == IR_NE) return FORMAT("%s(upto_%s ^ below_%s)", op == IR_NE ? "~" : "", call, call);
  return FORMAT("%s%s_%s", r.mirrored ? "~" : "", (op == IR_LT) != r.mirrored ? "below" : "upto", call);
}

static bool counts_against(const vector_writer *v, const ir_value *moving, const ir_value *fixed) {
  return shape_counts(of(v, moving), moving->type) && is_uniform(v, fixed);
}

static const char *cast_expression(vector_writer *v, const ir_node *node) {
  const ir_value *x = ir_arg(node, 0);
  ir_type to = of(v, ir_result(node, 0)).stored;
  if (varies(v, x) || to == x->type) return vector_as(v, x, to);
  if (ir_is_float(to) && x->type == IR_I64 && of(v, x).stride)
    return FORMAT("count_%s(%s, %s)", vector_type(v, to), vector_affine_at(v, x, "0"), stride(v, x));
  return FORMAT("cast_%s_%s(%s)", ir_type_name(x->type), vector_type(v, to), vector_value(v, x));
}

static const char *vector_expression(vector_writer *v, const ir_node *node) {
  ir_op op = node->op;
  const ir_value *first = ir_arg(node, 0), *last = ir_arg(node, node->args.count - 1), *result = ir_result(node, 0);
  if (op == IR_CAST) return cast_expression(v, node);
  bool compares = op >= IR_EQ && op <= IR_LE;
  if (compares && (counts_against(v, first, last) || counts_against(v, last, first)))
    return rising_mask(v, op, last->type, operands_rising(v, node, true));
  int side = op == IR_SELECT ? shape_decided(v->shapes, first) : -1;
  if (side >= 0) return vector_value(v, ir_arg(node, 1 + side));
  ir_type type = op == IR_AND ? of(v, result).stored : last->type;
  const char *infix = compares ? NULL : emit_infix(v->w, op, type);
  if (infix) return FORMAT("%s %s %s", vector_as(v, first, type), infix, vector_as(v, last, type));
  text args = {.job = v->w->job};
  for (int i = 0; i < node->args.count; i++)
    text_printf(&args, "%s%s", i ? ", " : "", vector_value(v, ir_arg(node, i)));
  // Compilers turn a division by a constant into multiplications, but only one that has no special cases.
  bool divides = op >= IR_DIV && op <= IR_MOD && ir_is_integer(type) && ir_is_const(last) && ir_const_word(last).i > 0;
  return FORMAT("%s%s_%s(%s)", divides ? "plain_" : "", emit_helper(v->w, node),
                vector_type(v, op == IR_BITCAST ? result->type : type), text_string(&args));
}

static void define_stride(vector_writer *v, const ir_node *node) {
  const ir_value *first = ir_arg(node, 0), *last = ir_arg(node, node->args.count - 1), *result = ir_result(node, 0);
  const char *type = ir_type_name(result->type), *a = stride(v, first), *b = stride(v, last);
  bool scales = node->op == IR_MUL || node->op == IR_SHL;
  if (scales && is_uniform(v, first)) a = emit_name(v->w, first);
  if (scales && is_uniform(v, last)) b = emit_name(v->w, last);
  if (node->args.count == 2)
    a = FORMAT("%s_%s(%s, %s)", emit_helper(v->w, node), type, a, b);
  else if (node->op == IR_NEG || node->op == IR_NOT)
    a = FORMAT("neg_%s(%s)", type, a);
  emit_line(v->w, "const %s s%d = %s;", type, result->id, a);
}

static void write_scalar_op(vector_writer *v, const ir_node *node) {
  const ir_value *result = ir_result(node, 0);
  shape s = of(v, result);
  int side = node->op == IR_SELECT ? shape_decided(v->shapes, ir_arg(node, 0)) : -1;
  if (s.kind == SHAPE_VARYING) {
    define(v, result, vector_expression(v, node));
  } else if (s.breakpoint && s.kind == SHAPE_AFFINE) {
    const char *type = ir_type_name(result->type);
    define(v, result, FORMAT("add_%s(first%d, mul_%s(turn, %lld))", type, result->id, type, (long long)s.stride));
  } else if (s.breakpoint) {
    if (node->op == IR_EQ || node->op == IR_NE) define(v, result, node->op == IR_NE ? "1" : "0");
  } else if (side >= 0) {
    define(v, result, emit_name(v->w, ir_arg(node, 1 + side)));
  } else {
    emit_node(v->w, node);
    if (s.kind == SHAPE_AFFINE && !s.stride) define_stride(v, node);
  }
}

// The index of the element that a lane reaches.
static const char *lane_place(vector_writer *v, const ir_node *access, int offset) {
  const char *index = FORMAT("%s + %d", lane_value(v, ir_arg(access, 1)), offset);
  if (!varies(v, ir_arg(access, 0))) return index;
  return FORMAT("(%s) * %d + $ * %d + lane", index, v->lanes * v->parts, v->lanes);
}

bool vector_addressed_ahead(const vector_writer *v, const ir_node *access) {
  return v->steady && of(v, ir_arg(access, 1)).ahead && is_uniform(v, ir_arg(access, 0)) &&
         shape_is_contiguous(v->shapes, access);
}

static const char *first_address(vector_writer *v, const ir_node *access, int offset) {
  int base = ir_arg(access, 0)->id, spread = varies(v, ir_arg(access, 0)) ? v->lanes * v->parts : 1;
  const char *index =
      vector_addressed_ahead(v, access) ? FORMAT("(place%d + turn)", access->id) : emit_name(v->w, ir_arg(access, 1));
  if (spread > 1) index = FORMAT("%s * %d", index, spread);
  return FORMAT("v%d + %s + (%d + $ * %d)", base, index, offset * spread, v->lanes);
}

// Only an outermost loop can be long enough, and only what the kernel never reads may leave the cache.
bool vector_may_stream(const vector_writer *v, const ir_node *store) {
  const ir_value *buffer = ir_arg(store, 0);
  return vector_addressed_ahead(v, store) && store->parent == v->loop->regions[0] && !v->loop->parent->parent &&
         store->args.count == 3 && !buffer->node && !v->w->read[buffer->id] && ir_type_size(buffer->type) >= 4;
}

static const char *each_lane(vector_writer *v) {
  return v->mask ? FORMAT("EACH_BIT(lane, bits_%s(%s))", mask_type(v), v->mask)
                 : FORMAT("EACH_LANE(lane, %d)", v->lanes);
}

static void define_by_lane(vector_writer *v, const ir_value *value, const char *expression) {
  declare(v, value);
  vector_lines(v, "%s v%d_$[lane] = %s%s;", each_lane(v), value->id, value->type == IR_BOOL ? "-" : "", expression);
}

// The elements of all the lanes, each of which has its own place.
static const char *gathered(vector_writer *v, const ir_node *node, int offset, const char *element) {
  const ir_value *result = ir_result(node, offset);
  const char *type = vector_type(v, result->type);
  if (shape_is_reversed(v->shapes, node))
    return FORMAT("swap_%s(load_%s(&%s), %d)", type, type, replaced(v, element, "lane", v->lanes - 1), v->lanes - 1);
  text list = {.job = v->w->job};
  for (int lane = 0; lane < v->lanes; lane++)
    text_printf(&list, "%s%s, ", result->type == IR_BOOL ? "-" : "", replaced(v, element, "lane", lane));
  if (v->lanes == 16 && ir_type_size(result->type) == 4 && ir_arg(node, 1)->type == IR_I32 &&
      !varies(v, ir_arg(node, 0)))
    return FORMAT("gather_%s(v%d + %d, %s, %s)", type, ir_arg(node, 0)->id, offset, vector_value(v, ir_arg(node, 1)),
                  text_string(&list));
  return FORMAT("(%s){%s}", type, text_string(&list));
}

static void write_load(vector_writer *v, const ir_node *node, int offset) {
  const ir_value *result = ir_result(node, offset);
  const char *type = vector_type(v, result->type);
  if (shape_is_contiguous(v->shapes, node)) {
    const char *address = first_address(v, node, offset);
    define(v, result,
           v->mask ? FORMAT("load_some_%s(%s, %s)", type, address, v->mask) : FORMAT("load_%s(%s)", type, address));
    return;
  }
  const char *element = FORMAT("v%d[%s]", ir_arg(node, 0)->id, lane_place(v, node, offset));
  if (!v->mask) {
    define(v, result, gathered(v, node, offset, element));
    return;
  }
  if (!v->steady) {
    define_by_lane(v, result, element);
    return;
  }
  // Filling a vector lane by lane stalls, and a branch that guards an index is mostly taken by all lanes.
  declare(v, result);
  vector_lines(v, "if (bits_%s(%s) == %uu) v%d_$ = %s; else %s v%d_$[lane] = %s%s;", mask_type(v), v->mask,
               (unsigned)((1ULL << v->lanes) - 1), result->id, gathered(v, node, offset, element), each_lane(v),
               result->id, result->type == IR_BOOL ? "-" : "", element);
}

static void write_store(vector_writer *v, const ir_node *node, int offset) {
  const ir_value *element = ir_arg(node, 2 + offset);
  if (!shape_is_contiguous(v->shapes, node)) {
    vector_lines(v, "%s v%d[%s] = %s;", each_lane(v), ir_arg(node, 0)->id, lane_place(v, node, offset),
                 lane_value(v, element));
    return;
  }
  const char *type = vector_type(v, element->type), *address = first_address(v, node, offset);
  if (v->mask)
    vector_lines(v, "store_some_%s(%s, %s, %s);", type, address, vector_value(v, element), v->mask);
  else if (vector_may_stream(v, node))
    vector_lines(v, "stream_%s(%s, %s, streams%d);", type, address, vector_value(v, element), node->id);
  else
    vector_lines(v, "store_%s(%s, %s);", type, address, vector_value(v, element));
}

static void write_atomic(vector_writer *v, const ir_node *node) {
  const char *operands[4] = {lane_place(v, node, 0)};
  for (int i = 2; i < node->args.count; i++) operands[i - 1] = lane_value(v, ir_arg(node, i));
  const char *call = emit_atomic(v->w, node, operands);
  if (node->results.count)
    define_by_lane(v, ir_result(node, 0), call);
  else
    vector_lines(v, "%s %s;", each_lane(v), call);
}

static bool is_ahead(const vector_writer *v, const ir_value *value) {
  return of(v, value).ahead || !of(v, value).inside;
}

bool vector_checked_ahead(const vector_writer *v, const ir_node *check) {
  if (!v->steady || !is_ahead(v, ir_arg(check, 0))) return false;
  for (const ir_node *owner = check->parent->owner; owner != v->loop; owner = owner->parent->owner)
    if (owner->op == IR_IF && !is_ahead(v, ir_arg(owner, 0))) return false;
  return check->parent != v->loop->regions[1];
}

static void write_check(vector_writer *v, const ir_node *node) {
  if (vector_checked_ahead(v, node)) return;
  const char *failed = and_busy(v, FORMAT("~%s", vector_value(v, ir_arg(node, 0)))), *values[KERNEL_CHECK_VALUES];
  for (int part = 0; part < v->parts; part++) {
    const char *bits = FORMAT("bits_%s(%s)", mask_type(v), replaced(v, failed, "$", part));
    emit_line(v->w, "if (UNLIKELY(%s != 0)) {", bits);
    emit_line(v->w, "const int lane = __builtin_ctz(%s);", bits);
    for (int i = 1; i < node->args.count; i++) values[i - 1] = replaced(v, lane_value(v, ir_arg(node, i)), "$", part);
    emit_failure(v->w, node, values);
    emit_line(v->w, "}");
  }
}

static void write_branch(vector_writer *v, const ir_node *node, int side, const char *blend) {
  vector_region(v, node->regions[side]);
  for (int i = 0; i < node->results.count; i++)
    assign(v, ir_result(node, i), node->regions[side]->yields.items[i], blend);
}

static void write_if(vector_writer *v, const ir_node *node) {
  const ir_value *condition = ir_arg(node, 0);
  for (int i = 0; i < node->results.count; i++) declare(v, ir_result(node, i));
  int decided = shape_decided(v->shapes, condition);
  if (is_uniform(v, condition)) {
    emit_line(v->w, "if (%s) {", emit_name(v->w, condition));
    if (decided != 1) write_branch(v, node, 0, NULL);
    emit_line(v->w, "} else {");
    if (decided != 0) write_branch(v, node, 1, NULL);
    emit_line(v->w, "}");
    return;
  }
  const char *outer = v->mask;
  for (int side = 0; side < 2 && (!side || node->regions[1]->first || node->results.count); side++) {
    const char *mask = FORMAT("%s%d_$", side ? "else" : "then", node->id);
    vector_lines(v, "const %s %s = %s;", mask_type(v), mask,
                 and_busy(v, FORMAT("%s%s", side ? "~" : "", vector_value(v, condition))));
    emit_line(v->w, "if (%s) {", node->regions[side]->first ? any(v, mask) : "1");
    v->mask = mask;
    write_branch(v, node, side, side ? mask : NULL);
    v->mask = outer;
    emit_line(v->w, "}");
  }
}

// The lanes whose index is below `bound`, a scalar if the loop's end and step are uniform.
static const char *counting_mask(vector_writer *v, const ir_value *index, const char *bound) {
  return rising_mask(v, IR_LT, index->type, rising_of(v, index, vector_affine_at(v, index, "0"), bound, false));
}

// Opens a FOR with bounds that vary, and takes the lanes that make no turn out of `mask`.
static void open_divergent_count(vector_writer *v, const ir_node *loop, const char *mask) {
  const ir_value *index = loop->regions[0]->params.items[0], *to = ir_arg(loop, 1);
  declare(v, index);
  assign(v, index, ir_arg(loop, 0), NULL);
  if (counts_against(v, index, to))
    vector_lines(v, "%s &= %s;", mask, counting_mask(v, index, emit_name(v->w, to)));
  else
    vector_lines(v, "%s &= lt_%s(%s, %s);", mask, vector_type(v, index->type), vector_value(v, index),
                 vector_value(v, to));
  emit_line(v->w, "while (%s) {", any(v, mask));
}

static void close_divergent_count(vector_writer *v, const ir_node *loop, const char *mask) {
  const ir_value *index = loop->regions[0]->params.items[0], *to = ir_arg(loop, 1), *step = ir_arg(loop, 2);
  const char *type = ir_type_name(index->type);
  if (counts_against(v, index, to)) {
    const char *lowest = emit_constant(v->w, index->type, ir_word_lowest(index->type));
    const char *last = FORMAT("last_%s(%s, %s, %s)", type, lowest, emit_name(v->w, to), emit_name(v->w, step));
    vector_lines(v, "%s &= %s;", mask, counting_mask(v, index, last));
  } else {
    vector_lines(v, "%s &= more_%s(%s, %s, %s);", mask, vector_type(v, index->type), vector_value(v, index),
                 vector_value(v, to), vector_value(v, step));
  }
  if (varies(v, index))
    vector_lines(v, "v%d_$ = add_%s(v%d_$, %s);", index->id, vector_type(v, index->type), index->id,
                 vector_value(v, step));
  else
    emit_line(v->w, "v%d = add_%s(v%d, %s);", index->id, type, index->id, emit_name(v->w, step));
  emit_line(v->w, "}");
}

static void write_loop(vector_writer *v, const ir_node *loop) {
  const ir_value *go_on = loop->regions[0]->yields.items[0];
  const char *outer = v->mask, *mask = shape_diverges(v->shapes, loop) ? FORMAT("busy%d_$", loop->id) : NULL;
  bool bounds_vary = false;
  for (int i = 0; i < 3 && loop->op == IR_FOR; i++) bounds_vary |= !is_uniform(v, ir_arg(loop, i));
  for (int i = 0; i < loop->results.count; i++) {
    declare(v, ir_result(loop, i));
    assign(v, ir_result(loop, i), ir_starts(loop).items[i], NULL);
  }
  if (mask) {
    vector_lines(v, "%s %s = %s;", mask_type(v), mask, outer ? outer : FORMAT("splat_%s(1)", mask_type(v)));
    v->mask = mask;
  }
  if (bounds_vary)
    open_divergent_count(v, loop, mask);
  else if (loop->op == IR_FOR)
    emit_open_count(v->w, loop);
  else
    emit_line(v->w, "for (;;) {");
  for (int i = 0; i < loop->results.count; i++)
    define(v, ir_carried(loop).items[i], like(v, ir_result(loop, i), ir_result(loop, i)));
  vector_region(v, loop->regions[0]);
  for (int i = 0; i < loop->results.count; i++) assign(v, ir_result(loop, i), ir_nexts(loop).items[i], mask);
  if (!ir_equals(go_on, 1)) {
    if (mask) vector_lines(v, "%s &= %s;", mask, vector_value(v, go_on));
    emit_line(v->w, "if (!%s) break;", mask ? any(v, mask) : emit_name(v->w, go_on));
  }
  if (bounds_vary)
    close_divergent_count(v, loop, mask);
  else if (loop->op == IR_FOR)
    emit_close_count(v->w, loop);
  else
    emit_line(v->w, "}");
  v->mask = outer;
}

static void write_node(vector_writer *v, const ir_node *node) {
  bool uniform = true;
  for (int i = 0; i < node->args.count; i++) uniform &= is_uniform(v, ir_arg(node, i));
  if (uniform && (node->op == IR_LOAD || node->op == IR_STORE || node->op == IR_CHECK)) {
    if (node->op != IR_CHECK || !vector_checked_ahead(v, node)) emit_node(v->w, node);
    return;
  }
  if (vector_group(v, node)) return;
  switch (node->op) {
  case IR_CONST:
  case IR_SHARED: break;
  case IR_IF: write_if(v, node); break;
  case IR_FOR:
  case IR_WHILE: write_loop(v, node); break;
  case IR_CHECK: write_check(v, node); break;
  case IR_ATOMIC: write_atomic(v, node); break;
  case IR_LOCAL:
    emit_line(v->w, "%s v%d[%lld];", emit_stored_type(ir_result(node, 0)->type), ir_result(node, 0)->id,
              (long long)ir_const_word(ir_arg(node, 0)).i * v->lanes * v->parts);
    break;
  case IR_LOAD:
    for (int i = 0; i < node->results.count; i++) write_load(v, node, i);
    break;
  case IR_STORE:
    for (int i = 0; i < node->args.count - 2; i++) write_store(v, node, i);
    break;
  default: write_scalar_op(v, node); break;
  }
}

void vector_region(vector_writer *v, const ir_region *region) { IR_EACH_NODE(node, region) write_node(v, node); }
