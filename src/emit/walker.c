// Writes a kernel's nodes as the statements of a language like C. Value 12 is the variable v12.
#include "emit/walker.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "emit/c/vectors.h"

const char *emit_format(walker *w, const char *format, va_list values) {
  va_list again;
  va_copy(again, values);
  size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
  va_end(again);
  char *string = job_alloc(w->job, size, 1);
  vsnprintf(string, size, format, values);
  return string;
}

void emit_line(walker *w, const char *format, ...) {
  va_list values;
  va_start(values, format);
  const char *line = emit_format(w, format, values);
  va_end(values);
  size_t length = strlen(line);
  if (line[0] == '}') w->depth--;
  for (int i = 0; i < w->depth; i++) text_add(w->out, "  ");
  text_append(w->out, line, length);
  text_add(w->out, "\n");
  if (length && line[length - 1] == '{') w->depth++;
}

static const char *float_constant(job *j, ir_type type, ir_word word) {
  double value = ir_word_float(type, word);
  const char *suffix = type == IR_F32 ? "f" : "", *open = signbit(value) ? "(-" : "", *close = *open ? ")" : "";
  if (!isfinite(value))
    return job_format(j, "bitcast_%s_%s(0x%llxu)", type == IR_F32 ? "u32" : "u64", ir_type_name(type),
                      (unsigned long long)word.u);
  value = fabs(value);
  if (value < 1e6 && value == floor(value)) return job_format(j, "%s%d.0%s%s", open, (int)value, suffix, close);
  int exponent;
  uint64_t digits = (uint64_t)ldexp(frexp(value, &exponent), 53);
  for (exponent -= 53; digits % 2 == 0; exponent++) digits /= 2;
  return job_format(j, "%s0x%llxp%d%s%s", open, (unsigned long long)digits, exponent, suffix, close);
}

const char *emit_constant(walker *w, ir_type type, ir_word word) {
  if (w->dialect->constant) return w->dialect->constant(w, type, word);
  if (ir_is_float(type)) return float_constant(w->job, type, word);
  const char *name = ir_type_name(type);
  if (type == IR_BOOL) return word.u ? "1" : "0";
  if (!ir_is_signed(type)) return job_format(w->job, "(%s)%lluu", name, (unsigned long long)word.u);
  if (word.i == INT64_MIN) return "(i64)(-9223372036854775807 - 1)";
  if (type == IR_I32 && word.i >= 0) return job_format(w->job, "%d", (int)word.i);
  return job_format(w->job, "(%s)%lld", name, (long long)word.i);
}

const char *emit_name(walker *w, const ir_value *value) {
  if (ir_is_const(value)) return emit_constant(w, value->type, ir_const_word(value));
  return job_format(w->job, "v%d", value->id);
}

static const char *const *names(walker *w, ir_values values) {
  const char **list = NEW_ARRAY(w->job, const char *, values.count + 1);
  for (int i = 0; i < values.count; i++) list[i] = emit_name(w, values.items[i]);
  return list;
}

static const char *joined(walker *w, const char *const *list) {
  text out = {.job = w->job};
  for (int i = 0; list[i]; i++) text_printf(&out, "%s%s", i ? ", " : "", list[i]);
  return text_string(&out);
}

const char *emit_cast(walker *w, ir_type type, const char *operand) {
  return job_format(w->job, w->dialect->cast ? w->dialect->cast : "(%s)%s", ir_type_name(type), operand);
}

int64_t emit_shared_count(const ir_node *shared) {
  int size = ir_type_size(ir_result(shared, 0)->type);
  int64_t per_word = size < 4 ? 4 / size : 1, count = ir_const_word(ir_arg(shared, 0)).i;
  return count ? (count + per_word - 1) / per_word * per_word : per_word;
}

const char *emit_stored_type(ir_type type) { return ir_type_name(type == IR_BOOL ? IR_U8 : type); }

const char *emit_infix(const walker *w, ir_op op, ir_type operand) {
  switch (op) {
  // NVIDIA's OpenCL may fuse a product whatever the pragma says, but not the one in the prelude.
  case IR_MUL: return ir_is_float(operand) && !(w->options->ptx && w->options->language == EMIT_OPENCL) ? "*" : NULL;
  case IR_ADD:
  case IR_SUB:
  case IR_DIV: return ir_is_float(operand) ? ir_ops[op].name : NULL;
  case IR_AND:
  case IR_OR:
  case IR_XOR:
  case IR_EQ:
  case IR_NE:
  case IR_LT:
  case IR_LE: return ir_ops[op].name;
  default: return NULL;
  }
}

// What a float that is not NaN is at least, as far as sums of squares and constants show.
static double lower_bound(const ir_value *value, int depth) {
  if (ir_is_const(value)) return ir_word_float(value->type, ir_const_word(value));
  if (ir_is(value, IR_ABS) || (ir_is(value, IR_MUL) && ir_arg(value->node, 0) == ir_arg(value->node, 1))) return 0;
  bool adds_square = ir_is(value, IR_FMA) && ir_arg(value->node, 0) == ir_arg(value->node, 1);
  if (!(ir_is(value, IR_ADD) || adds_square) || !depth) return -INFINITY;
  double left = adds_square ? 0 : lower_bound(ir_arg(value->node, 0), depth - 1);
  double right = lower_bound(ir_arg(value->node, 1 + adds_square), depth - 1);
  return left >= 0 && right >= 0 ? fmax(left, right) : -INFINITY;
}

// Hardware estimates treat a subnormal as zero, so the general form must test for one.
static bool is_normal_rsqrt(const walker *w, const ir_node *node) {
  return node->op == IR_RSQRT && ir_arg(node, 0)->type == IR_F32 && !w->options->exact &&
         lower_bound(ir_arg(node, 0), 8) >= FLT_MIN;
}

const char *emit_helper(walker *w, const ir_node *node) {
#define OP_WORD(op, name, arity, types, cost) #op,
  static const char *const words[] = {IR_SCALAR_OPS(OP_WORD)};
#undef OP_WORD
  if (is_normal_rsqrt(w, node)) return "normal_rsqrt";
  char *word = job_format(w->job, "%s", words[node->op]);
  for (char *c = word; *c; c++)
    if (*c >= 'A') *c += 'a' - 'A';
  if (node->op != IR_CAST && node->op != IR_BITCAST) return word;
  return job_format(w->job, "%s_%s", word, ir_type_name(ir_arg(node, 0)->type));
}

static const char *scalar_expression(walker *w, const ir_node *node) {
  const char *const *args = names(w, node->args);
  ir_type operand = ir_arg(node, node->args.count - 1)->type, result = ir_result(node, 0)->type;
  const char *infix = emit_infix(w, node->op, operand);
  if (infix) return job_format(w->job, "%s %s %s", args[0], infix, args[1]);
  if (node->op == IR_SELECT) return job_format(w->job, "%s ? %s : %s", args[0], args[1], args[2]);
  if (node->op == IR_CAST && result == IR_BOOL) return job_format(w->job, "%s != 0", args[0]);
  if (node->op == IR_CAST && (ir_is_float(result) || !ir_is_float(operand)))
    return job_format(w->job, "(%s)%s", ir_type_name(result), args[0]);
  return job_format(w->job, "%s_%s(%s)", emit_helper(w, node), ir_type_name(node->op == IR_ISNAN ? operand : result),
                    joined(w, args));
}

void emit_define(walker *w, const ir_value *value, const char *expression) {
  emit_line(w, "const %s v%d = %s;", ir_type_name(value->type), value->id, expression);
}

void emit_declare(walker *w, ir_values values, ir_values starts) {
  for (int i = 0; i < values.count; i++) {
    const ir_value *value = values.items[i];
    if (value->rank) job_fail(w->job, FAILURE_INTERNAL, value->node->at, "a kernel's region yields a reference");
    emit_line(w, "%s v%d = %s;", ir_type_name(value->type), value->id,
              starts.count ? emit_name(w, starts.items[i]) : emit_constant(w, value->type, (ir_word){0}));
  }
}

static void assign(walker *w, ir_values to, ir_values from) {
  for (int i = 0; i < to.count; i++) emit_line(w, "v%d = %s;", to.items[i]->id, emit_name(w, from.items[i]));
}

static void emit_if(walker *w, const ir_node *node) {
  emit_declare(w, node->results, IR_NONE);
  emit_line(w, "if (%s) {", emit_name(w, ir_arg(node, 0)));
  for (int side = 0; side < 2; side++) {
    const ir_region *branch = node->regions[side];
    if (side && (!branch || (!branch->first && !node->results.count))) break;
    if (side) emit_line(w, "} else {");
    emit_region(w, branch);
    assign(w, node->results, branch->yields);
  }
  emit_line(w, "}");
}

// Whether adding the step to an index below the end can overflow.
static bool may_wrap(const ir_node *loop) {
  const ir_value *to = ir_arg(loop, 1), *step = ir_arg(loop, 2);
  if (ir_equals(step, 1)) return false;
  if (!ir_is_const(to) || !ir_is_const(step) || ir_const_word(to).i < 0) return true;
  return ir_const_word(step).u > ir_word_highest(to->type).u - ir_const_word(to).u;
}

static int64_t body_cost(const ir_region *region) {
  int64_t cost = 0;
  IR_EACH_NODE(node, region) {
    cost += ir_is_scalar_op(node->op) ? ir_ops[node->op].cost : 1;
    for (int i = 0; i < 2 && node->regions[i]; i++) cost += body_cost(node->regions[i]);
  }
  return cost;
}

// Copies of a long body gain nothing, and cost much of the time of a first call.
static void advise_unrolling(walker *w, const ir_node *loop) {
  enum { SHORT_BODY = 48 };
  if (!w->dialect->unroll) return;
  if (ir_is_const(ir_arg(loop, 0)) && ir_is_const(ir_arg(loop, 1))) {
    if (loop->attr.flags & IR_UNROLL) emit_line(w, "%s", w->dialect->unroll);
  } else if (loop->attr.flags & IR_LIBRARY && body_cost(loop->regions[0]) > SHORT_BODY) {
    emit_line(w, "%s", w->dialect->rolled);
  }
}

void emit_open_count(walker *w, const ir_node *loop) {
  const char *const *bounds = names(w, ir_slice(loop->args, 0, 3));
  const ir_value *index = loop->regions[0]->params.items[0];
  const char *type = ir_type_name(index->type);
  int id = index->id;
  if (may_wrap(loop)) {
    emit_line(w, "if (%s < %s) {", bounds[0], bounds[1]);
    emit_line(w, "const %s last%d = last_%s(%s);", type, id, type, joined(w, bounds));
    advise_unrolling(w, loop);
    emit_line(w, "for (%s v%d = %s;; v%d += %s) {", type, id, bounds[0], id, bounds[2]);
    return;
  }
  advise_unrolling(w, loop);
  emit_line(w, "for (%s v%d = %s; v%d < %s; v%d += %s) {", type, id, bounds[0], id, bounds[1], id, bounds[2]);
}

void emit_close_count(walker *w, const ir_node *loop) {
  int id = loop->regions[0]->params.items[0]->id;
  if (may_wrap(loop)) {
    emit_line(w, "if (v%d >= last%d) break;", id, id);
    emit_line(w, "}");
  }
  emit_line(w, "}");
}

// The results hold the carried values, and each turn starts with a copy of them, so they can be set in any order.
void emit_turns(walker *w, const ir_node *loop) {
  const ir_region *body = loop->regions[0];
  if (loop->op == IR_FOR)
    emit_open_count(w, loop);
  else
    emit_line(w, "for (;;) {");
  for (int i = 0; i < loop->results.count; i++)
    emit_define(w, ir_carried(loop).items[i], emit_name(w, ir_result(loop, i)));
  emit_region(w, body);
  assign(w, loop->results, ir_nexts(loop));
  if (!ir_equals(body->yields.items[0], 1)) emit_line(w, "if (!%s) break;", emit_name(w, body->yields.items[0]));
  if (loop->op == IR_FOR)
    emit_close_count(w, loop);
  else
    emit_line(w, "}");
  if (w->guard && w->dialect->lacks_goto) emit_line(w, "if (failed) break;");
}

void emit_failure(walker *w, const ir_node *check, const char *const *values) {
  text list = {.job = w->job};
  for (int i = 0; i < KERNEL_CHECK_VALUES; i++)
    text_printf(&list, ", %s", emit_cast(w, IR_I64, i + 1 < check->args.count ? values[i] : "0"));
  emit_line(w, "report_i64(status, %uu%s);", (unsigned)check->attr.word.u, text_string(&list));
  if (w->guard && w->dialect->lacks_goto)
    emit_line(w, "failed = true; break;");
  else if (w->guard)
    emit_line(w, "goto after%d;", w->guard->id);
  else if (w->dialect->ends_together && w->survey && w->survey->votes)
    emit_line(w, "goto end;");
  else
    emit_line(w, w->dialect->host ? "return 0;" : "return;");
}

static void emit_guard(walker *w, const ir_node *node) {
  const ir_node *outer = w->guard;
  emit_declare(w, node->results, IR_NONE);
  emit_line(w, w->dialect->lacks_goto ? "do {" : "{");
  if (!w->dialect->host) w->guard = node;
  emit_region(w, node->regions[0]);
  w->guard = outer;
  emit_line(w, "v%d = %s;", ir_result(node, 0)->id, emit_constant(w, IR_BOOL, (ir_word){1}));
  assign(w, ir_rest(node->results, 1), node->regions[0]->yields);
  if (w->dialect->lacks_goto)
    emit_line(w, "} while (false);");
  else
    emit_line(w, "}");
  if (!w->dialect->host) emit_line(w, w->dialect->lacks_goto ? "failed = false; // after%d" : "after%d:;", node->id);
}

static const char *pointer_prefix(const walker *w, const ir_value *reference) {
  if (ir_is(reference, IR_LOCAL)) return w->dialect->local_pointer ? w->dialect->local_pointer : "";
  return ir_is(reference, IR_SHARED) ? w->dialect->shared_pointer : w->dialect->global;
}

// A valid index is not negative, so a constant was added to it without wrapping. Saying so lets the compiler fold the
// constant into the access.
static const char *address(walker *w, const ir_node *access) {
  const ir_value *index = ir_arg(access, 1);
  int base = ir_arg(access, 0)->id;
  if (ir_is(index, IR_ADD) && ir_is_const(ir_arg(index->node, 1))) {
    int64_t offset = ir_const_word(ir_arg(index->node, 1)).i;
    if (!w->dialect->host && (offset >= 0 || index->type == IR_I64))
      return job_format(w->job, "v%d + %s + %lld", base, emit_name(w, ir_arg(index->node, 0)), (long long)offset);
  }
  return job_format(w->job, "v%d + %s", base, emit_name(w, index));
}

static const char *element(walker *w, const ir_node *access, int offset) {
  const ir_value *reference = ir_arg(access, 0);
  if (!(access->attr.flags & IR_FRESH)) return job_format(w->job, "(%s)[%d]", address(w, access), offset);
  return job_format(w->job, "((volatile %s%s%s *)(%s))[%d]", pointer_prefix(w, reference),
                    access->op == IR_LOAD ? "const " : "", emit_stored_type(reference->type), address(w, access),
                    offset);
}

// The type that moves all of an access's elements at once, or NULL.
static const char *wide_type(walker *w, const ir_node *access, int count) {
  const ir_value *reference = ir_arg(access, 0);
  if (count == 1 || !w->dialect->members[0] || (access->attr.flags & IR_FRESH) || ir_is(reference, IR_LOCAL))
    return NULL;
  return job_format(w->job, "%sx%d", emit_stored_type(reference->type), count);
}

static void emit_load(walker *w, const ir_node *node) {
  const char *wide = wide_type(w, node, node->results.count);
  if (wide)
    emit_line(w, "const %s wide%d = *(%sconst %s *)(%s);", wide, node->id, pointer_prefix(w, ir_arg(node, 0)), wide,
              address(w, node));
  for (int i = 0; i < node->results.count; i++)
    emit_define(w, ir_result(node, i),
                wide ? job_format(w->job, "wide%d.%s", node->id, w->dialect->members[i]) : element(w, node, i));
}

static void emit_store(walker *w, const ir_node *node) {
  ir_values elements = ir_rest(node->args, 2);
  const char *wide = wide_type(w, node, elements.count);
  if (wide) emit_line(w, "%s wide%d;", wide, node->id);
  for (int i = 0; i < elements.count; i++)
    emit_line(w, "%s = %s;",
              wide ? job_format(w->job, "wide%d.%s", node->id, w->dialect->members[i]) : element(w, node, i),
              emit_name(w, elements.items[i]));
  if (wide)
    emit_line(w, "*(%s%s *)(%s) = wide%d;", pointer_prefix(w, ir_arg(node, 0)), wide, address(w, node), node->id);
}

const char *emit_atomic(walker *w, const ir_node *node, const char *const *operands) {
  static const char *const kinds[] = {"add", "min", "max", "exchange", "cas"};
  const ir_value *reference = ir_arg(node, 0);
  bool own = ir_is(reference, IR_LOCAL) || (ir_is(reference, IR_SHARED) && w->dialect->host);
  const char *space = own ? "own" : ir_is(reference, IR_SHARED) ? "shared" : "global";
  return job_format(w->job, "%s_%s_%s(v%d + %s)", space, kinds[node->attr.kind], emit_stored_type(reference->type),
                    reference->id, joined(w, operands));
}

// The operands pass through names that no user's name hides.
static void emit_raw(walker *w, const ir_node *node) {
  const ir_value *result = ir_result(node, 0);
  emit_line(w, "%s raw%d_;", ir_type_name(result->type), node->id);
  for (int inner = 0; inner < 2; inner++) {
    emit_line(w, "{");
    for (int i = 0; i < node->args.count; i++) {
      const ir_value *arg = ir_arg(node, i);
      const char *type = ir_type_name(arg->type), *copy = job_format(w->job, "raw%d_%d_", node->id, i);
      if (arg->rank) type = job_format(w->job, "%sconst %s *", pointer_prefix(w, arg), emit_stored_type(arg->type));
      emit_line(w, "%s const %s = %s;", type, inner ? node->attr.names[i] : copy, inner ? copy : emit_name(w, arg));
    }
  }
  emit_line(w, "raw%d_ = (%s\n);", node->id, node->attr.text);
  emit_line(w, "}");
  emit_line(w, "}");
  emit_define(w, result, job_format(w->job, "raw%d_", node->id));
}

static void emit_subgroup(walker *w, const ir_node *node) {
  if (w->options->language != EMIT_CUDA && !w->options->subgroup)
    job_fail(w->job, FAILURE_DEVICE, node->at, "this device has no subgroups for `%s`", ir_ops[node->op].name);
  const ir_value *result = ir_result(node, 0);
  emit_define(w, result,
              job_format(w->job, "%s_%s(%s)",
                         node->op == IR_BALLOT && node->attr.kind ? "agreeing" : ir_ops[node->op].name,
                         emit_stored_type(result->type), joined(w, names(w, node->args))));
}

static const char *ptx_operand(walker *w, const ir_value *value, const char *mode) {
  if (ir_is(value, IR_SHARED)) return job_format(w->job, "\"r\"((u32)__cvta_generic_to_shared(v%d))", value->id);
  int size = value->rank ? 8 : ir_type_size(value->type);
  const char *kinds = !value->rank && ir_is_float(value->type) ? " fd" : "hrl";
  return job_format(w->job, "\"%s%c\"(%s)", mode, kinds[size / 4], emit_name(w, value));
}

static void emit_instruction(walker *w, const ir_node *node) {
  if (node->attr.kind == IR_HELPER) {
    emit_define(w, ir_result(node, 0), job_format(w->job, "%s(%s)", node->attr.text, joined(w, names(w, node->args))));
    return;
  }
  int count = node->results.count;
  const char **results = NEW_ARRAY(w->job, const char *, count + 1),
             **operands = NEW_ARRAY(w->job, const char *, node->args.count + 1);
  for (int i = 0; i < count; i++) results[i] = ptx_operand(w, ir_result(node, i), "+");
  for (int i = count; i < node->args.count; i++) operands[i - count] = ptx_operand(w, ir_arg(node, i), "");
  emit_declare(w, node->results, node->args);
  emit_line(w, "asm volatile(\"%s\" : %s : %s%s);", node->attr.text, joined(w, results), joined(w, operands),
            node->attr.kind == IR_PTX ? " : \"memory\"" : "");
}

void emit_node(walker *w, const ir_node *node) {
  const dialect *d = w->dialect;
  const ir_value *result = node->results.count ? ir_result(node, 0) : NULL;
  if (d->node && d->node(w, node)) return;
  switch (node->op) {
  case IR_CONST:
  case IR_SHARED: break; // declared at the top of the kernel
  case IR_IF: emit_if(w, node); break;
  case IR_FOR:
  case IR_WHILE: emit_any_loop(w, node); break;
  case IR_CHECK:
    emit_line(w, "if (UNLIKELY(!%s)) {", emit_name(w, ir_arg(node, 0)));
    emit_failure(w, node, names(w, ir_rest(node->args, 1)));
    emit_line(w, "}");
    break;
  case IR_GUARD: emit_guard(w, node); break;
  case IR_EXIT: emit_line(w, d->host ? "return 1;" : "return;"); break;
  case IR_LOCAL: {
    int64_t count = ir_const_word(ir_arg(node, 0)).i;
    emit_line(w, "%s v%d[%lld];", emit_stored_type(ir_result(node, 0)->type), ir_result(node, 0)->id,
              (long long)(count ? count : 1));
    break;
  }
  case IR_LOAD: emit_load(w, node); break;
  case IR_STORE: emit_store(w, node); break;
  case IR_ATOMIC: {
    const char *call = emit_atomic(w, node, names(w, ir_rest(node->args, 1)));
    if (result)
      emit_define(w, result, call);
    else
      emit_line(w, "%s;", call);
    break;
  }
  case IR_BARRIER:
    if (ir_waits_for_grid(node))
      emit_line(w, "if (!meet_i64(status, status + %d, &phase, %d)) return;", KERNEL_BARRIER_WORD,
                ir_contains(w->function->body, ir_checks));
    else if (d->barrier)
      emit_line(w, "%s", d->barrier);
    break;
  case IR_FENCE: emit_line(w, "%s", d->fence); break;
  case IR_VOTE: emit_define(w, ir_result(node, 0), job_format(w->job, d->vote, emit_name(w, ir_arg(node, 0)))); break;
  case IR_SHUFFLE:
  case IR_BALLOT: emit_subgroup(w, node); break;
  case IR_INSTRUCTION: emit_instruction(w, node); break;
  case IR_RAW: emit_raw(w, node); break;
  default:
    if (!ir_is_scalar_op(node->op))
      job_fail(w->job, FAILURE_INTERNAL, node->at, "`%s` is left in a lowered kernel", ir_ops[node->op].name);
    emit_define(w, ir_result(node, 0), scalar_expression(w, node));
  }
}

void emit_region(walker *w, const ir_region *region) { IR_EACH_NODE(node, region) emit_node(w, node); }
