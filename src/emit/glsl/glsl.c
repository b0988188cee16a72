// The dialect of Vulkan's GLSL. It has no pointers, so a buffer is its 64-bit address; and no implicit conversions.
//
// A shader has one entry point, so the macro KERNEL chooses one of a module's kernels, by number. Each argument is a
// 64-bit word of the push constants; where there are more than fit, the last word is the address of the rest.
#include "emit/walker.h"

enum { PUSHED_WORDS = 16 };

// Drivers simplify floats whose origin they see by the rules of real numbers, whatever `precise` says: x * 0 becomes 0,
// and a conversion is undone by the next. So constants and conversions reach them through a value that they cannot see.
static const char *opaque(walker *w, ir_type type, const char *value) {
  return job_format(w->job, "opaque_%s(%s)", ir_type_name(type), value);
}

static const char *constant(walker *w, ir_type type, ir_word word) {
  const char *name = ir_type_name(type);
  unsigned long long bits = word.u;
  if (type == IR_BOOL) return bits ? "true" : "false";
  if (type == IR_I32 && word.i >= 0) return job_format(w->job, "%d", (int)word.i);
  if (ir_is_signed(type) && word.i < 0 && word.i > INT32_MIN) return job_format(w->job, "%s(%d)", name, (int)word.i);
  if (ir_is_integer(type)) return job_format(w->job, "%s(%lluul)", name, bits);
  return opaque(w, type,
                job_format(w->job, type == IR_F32 ? "bitcast_u32_f32(0x%llxu)" : "bitcast_u64_f64(0x%llxul)", bits));
}

static ir_type stored(ir_type type) { return type == IR_BOOL ? IR_U8 : type; }

// Atomics take only integers of 32 or 64 bits, so that is what other elements are seen through.
static ir_type atomic_word(ir_type type) {
  int size = ir_type_size(type);
  return size >= 4 && ir_is_integer(type) ? type : size == 8 ? IR_U64 : IR_U32;
}

static bool is_packed(const walker *w, const ir_value *reference) {
  return ir_is(reference, IR_SHARED) && w->survey->fresh[reference->id] &&
         atomic_word(reference->type) != reference->type;
}

static void declare_shared(walker *w, const ir_node *node) {
  const ir_value *array = ir_result(node, 0);
  ir_type type = is_packed(w, array) ? atomic_word(array->type) : stored(array->type);
  emit_line(w, "shared %s v%d[%lld];", ir_type_name(type), array->id,
            (long long)(emit_shared_count(node) * ir_type_size(array->type) / ir_type_size(type)));
}

static const char *argument_word(walker *w, int index, int count) {
  if (count <= PUSHED_WORDS || index < PUSHED_WORDS - 1) return job_format(w->job, "words[%d]", index);
  return job_format(w->job, "fixed_u64(words[%d] + %d).at", PUSHED_WORDS - 1, 8 * (index - PUSHED_WORDS + 1));
}

static void open_kernel(walker *w, const ir_kernel *kernel) {
  emit_line(w, "#if KERNEL == %d // %s", w->kernel_number, kernel->symbol);
  for (int i = 0; i < w->survey->shared.count; i++) declare_shared(w, w->survey->shared.items[i]);
  if (w->survey->votes) emit_line(w, "shared u32 votes;");
  emit_line(w, "void kernel() {");
  ir_values params = ir_rest(kernel->function->body->params, IR_ID_COUNT);
  for (int i = 0; i < params.count; i++) {
    const ir_value *param = params.items[i];
    const char *word = argument_word(w, i + 1, params.count + 1);
    if (param->flags & IR_REFERENCE)
      emit_line(w, "const u64 v%d = %s;", param->id, word);
    else
      emit_define(w, param, job_format(w->job, "argument_%s(%s)", ir_type_name(param->type), word));
  }
}

static const char *operation(walker *w, const ir_node *node) {
  ir_op op = node->op;
  ir_type operand = ir_arg(node, node->args.count - 1)->type, result = ir_result(node, 0)->type;
  const char *args[3] = {0};
  text list = {.job = w->job};
  for (int i = 0; i < node->args.count; i++)
    text_printf(&list, "%s%s", i ? ", " : "", args[i] = emit_name(w, ir_arg(node, i)));
  if (op == IR_SELECT) return job_format(w->job, "mix(%s, %s, %s)", args[2], args[1], args[0]);
  bool has_helper = ir_is_float(operand) ? !ir_is_float(result)
                                         : operand == IR_I32 && ir_is_integer(result) && ir_type_size(result) == 8;
  if (op == IR_CAST && !has_helper) return emit_cast(w, result, args[0]);
  bool compares = op == IR_EQ || op == IR_NE || op == IR_LT || op == IR_LE;
  bool wraps = op == IR_ADD || op == IR_SUB || op == IR_MUL || op == IR_AND || op == IR_OR || op == IR_XOR;
  if (operand != IR_BOOL && (compares || wraps))
    return job_format(w->job, "%s %s %s", args[0], ir_ops[op].name, args[1]);
  return job_format(w->job, "%s_%s(%s)", emit_helper(w, node), ir_type_name(op == IR_ISNAN ? operand : result),
                    text_string(&list));
}

static const char *scalar(walker *w, const ir_node *node) {
  ir_type type = ir_result(node, 0)->type;
  const char *value = operation(w, node);
  if (ir_is_float(type) && (node->op == IR_CAST || node->op == IR_BITCAST)) value = opaque(w, type, value);
  bool flushes = w->options->flushes && type == IR_F32 && node->op != IR_BITCAST;
  return flushes ? job_format(w->job, "flushed_f32(%s)", value) : value;
}

// A valid index is not negative, so a constant was added to it without wrapping.
static const char *address(walker *w, const ir_node *access, int offset) {
  const ir_value *reference = ir_arg(access, 0), *index = ir_arg(access, 1);
  int64_t step = offset, size = ir_type_size(reference->type);
  if (ir_is(index, IR_ADD) && ir_is_const(ir_arg(index->node, 1))) {
    int64_t added = ir_const_word(ir_arg(index->node, 1)).i;
    if (added >= 0 && added < INT32_MAX) {
      step += added;
      index = ir_arg(index->node, 0);
    }
  }
  return job_format(w->job, "v%d + u64(i64(%s) * %d) + %lldul", reference->id, emit_name(w, index), (int)size,
                    (long long)step * (long long)size);
}

static bool is_buffer(const ir_value *reference) { return !ir_is(reference, IR_SHARED) && !ir_is(reference, IR_LOCAL); }

// Which of the prelude's block types a buffer is reached through.
static const char *view(const walker *w, const ir_value *buffer) {
  if (buffer->flags & IR_READ_ONLY) return buffer->flags & IR_MAY_ALIAS ? "plain" : "fixed";
  return w->survey->talks || w->survey->fresh[buffer->id] ? "common" : "plain";
}

static const char *array_index(walker *w, const ir_node *access, int offset) {
  return job_format(w->job, "index_i32(i32(%s) + %d)", emit_name(w, ir_arg(access, 1)), offset);
}

static const char *element(walker *w, const ir_node *access, int offset) {
  const ir_value *reference = ir_arg(access, 0);
  if (!is_buffer(reference)) return job_format(w->job, "v%d[%s]", reference->id, array_index(w, access, offset));
  return job_format(w->job, "%s_%s(%s).at", view(w, reference), emit_stored_type(reference->type),
                    address(w, access, offset));
}

// The word that holds an element, and the element's first bit in it.
static const char *word_and_shift(walker *w, const ir_node *access, int offset) {
  const ir_value *reference = ir_arg(access, 0);
  int size = ir_type_size(reference->type), per_word = size < 4 ? 4 / size : 1;
  const char *word = ir_type_name(atomic_word(reference->type)), *index = array_index(w, access, offset);
  if (!is_buffer(reference))
    return job_format(w->job, "v%d[(%s) / %d], (%s) %% %d * %d", reference->id, index, per_word, index, per_word,
                      8 * size);
  const char *place = address(w, access, offset);
  if (size >= 4) return job_format(w->job, "common_%s(%s).at, 0", word, place);
  return job_format(w->job, "common_u32((%s) & ~3ul).at, i32((%s) & 3ul) * 8", place, place);
}

static bool goes_by_words(const walker *w, const ir_node *access) {
  return is_packed(w, ir_arg(access, 0)) || (is_buffer(ir_arg(access, 0)) && (access->attr.flags & IR_FRESH));
}

static const char *wide_place(walker *w, const ir_node *access, int count) {
  const ir_value *reference = ir_arg(access, 0);
  if (count == 1 || !is_buffer(reference) || goes_by_words(w, access)) return NULL;
  return job_format(w->job, "%s_%sx%d(%s).at", view(w, reference), emit_stored_type(reference->type), count,
                    address(w, access, 0));
}

static void load(walker *w, const ir_node *node) {
  int count = node->results.count;
  const char *type = emit_stored_type(ir_arg(node, 0)->type), *wide = wide_place(w, node, count);
  if (wide) emit_line(w, "const %svec%d wide%d = %s;", type, count, node->id, wide);
  for (int i = 0; i < count; i++) {
    const char *value = wide                     ? job_format(w->job, "wide%d[%d]", node->id, i)
                        : goes_by_words(w, node) ? job_format(w->job, "peek_%s(%s)", type, word_and_shift(w, node, i))
                                                 : element(w, node, i);
    emit_define(w, ir_result(node, i), emit_cast(w, ir_result(node, i)->type, value));
  }
}

static void store(walker *w, const ir_node *node) {
  ir_values elements = ir_rest(node->args, 2);
  ir_type type = stored(ir_arg(node, 0)->type);
  const char *wide = wide_place(w, node, elements.count);
  text list = {.job = w->job};
  for (int i = 0; i < elements.count; i++) {
    const char *value = emit_cast(w, type, emit_name(w, elements.items[i]));
    if (wide)
      text_printf(&list, "%s%s", i ? ", " : "", value);
    else if (goes_by_words(w, node))
      emit_line(w, "poke_%s(%s, %s);", ir_type_name(type), word_and_shift(w, node, i), value);
    else
      emit_line(w, "%s = %s;", element(w, node, i), value);
  }
  if (wide) emit_line(w, "%s = %svec%d(%s);", wide, ir_type_name(type), elements.count, text_string(&list));
}

static void atomic(walker *w, const ir_node *node) {
  static const char *const kinds[] = {"add", "min", "max", "exchange", "cas"};
  const ir_value *reference = ir_arg(node, 0);
  ir_type type = stored(reference->type);
  bool own = ir_is(reference, IR_LOCAL);
  text operands = {.job = w->job};
  for (int i = 2; i < node->args.count; i++)
    text_printf(&operands, ", %s", emit_cast(w, type, emit_name(w, ir_arg(node, i))));
  emit_line(w, "%s old%d;", ir_type_name(type), node->id);
  emit_line(w, "%s_%s_%s(old%d, %s%s);", own ? "own" : "atomic", kinds[node->attr.kind], ir_type_name(type), node->id,
            own ? element(w, node, 0) : word_and_shift(w, node, 0), text_string(&operands));
  if (node->results.count)
    emit_define(w, ir_result(node, 0), emit_cast(w, reference->type, job_format(w->job, "old%d", node->id)));
}

// GLSL takes no index of 64 bits, which is what an element's place is.
static const char *with_narrow_indices(walker *w, const char *expression) {
  text out = {.job = w->job};
  for (const char *at = expression; *at; at++) {
    if (*at == ']') text_add(&out, "))");
    text_append(&out, at, 1);
    if (*at == '[') text_add(&out, "index_i32(i32(");
  }
  return text_string(&out);
}

// An array's name becomes a macro, since nothing else can stand for one.
static void raw(walker *w, const ir_node *node) {
  const ir_value *result = ir_result(node, 0);
  emit_line(w, "%s raw%d_;", ir_type_name(result->type), node->id);
  emit_line(w, "{");
  for (int i = 0; i < node->args.count; i++) {
    const ir_value *arg = ir_arg(node, i);
    const char *type = arg->rank ? emit_stored_type(arg->type) : ir_type_name(arg->type);
    if (arg->rank && is_packed(w, arg))
      job_fail(w->job, FAILURE_REFUSED, node->at, "GLSL cannot index a shared array of %s that atomics change", type);
    if (!arg->rank) emit_line(w, "const %s raw%d_%d_ = %s;", type, node->id, i, emit_name(w, arg));
    if (arg->rank && is_buffer(arg))
      emit_line(w, "array_%s raw%d_%d_ = array_%s(v%d);", type, node->id, i, type, arg->id);
  }
  for (int i = 0; i < node->args.count; i++) {
    const ir_value *arg = ir_arg(node, i);
    if (arg->rank && !is_buffer(arg))
      emit_line(w, "#define %s v%d", node->attr.names[i], arg->id);
    else
      emit_line(w, "#define %s raw%d_%d_%s", node->attr.names[i], node->id, i, arg->rank ? ".at_" : "");
  }
  emit_line(w, "raw%d_ = %s(%s\n);", node->id, ir_type_name(result->type), with_narrow_indices(w, node->attr.text));
  for (int i = 0; i < node->args.count; i++) emit_line(w, "#undef %s", node->attr.names[i]);
  emit_line(w, "}");
  emit_define(w, result, job_format(w->job, "raw%d_", node->id));
}

static bool write_node(walker *w, const ir_node *node) {
  const ir_value *result = node->results.count ? ir_result(node, 0) : NULL;
  switch (node->op) {
  case IR_LOAD: load(w, node); return true;
  case IR_STORE: store(w, node); return true;
  case IR_ATOMIC: atomic(w, node); return true;
  case IR_RAW: raw(w, node); return true;
  case IR_VOTE: emit_line(w, "VOTE(v%d, %s);", ir_result(node, 0)->id, emit_name(w, ir_arg(node, 0))); return true;
  case IR_SHUFFLE:
    if (ir_result(node, 0)->type != IR_BOOL) return false;
    emit_define(
        w, result,
        job_format(w->job, "bool(shuffle_u8(%s, %s))", emit_name(w, ir_arg(node, 0)), emit_name(w, ir_arg(node, 1))));
    return true;
  default:
    if (!result || !ir_is_scalar_op(node->op)) return false;
    emit_line(w, "%s%s v%d = %s;", ir_is_float(result->type) ? "precise " : "", ir_type_name(result->type), result->id,
              scalar(w, node));
    return true;
  }
}

const dialect glsl_dialect = {
    .preludes = {PRELUDE("glsl", "vulkan.glsl"), PRELUDE("glsl", "elementary.glsl"), PRELUDE("glsl", "series.glsl"),
                 SHARED_PRELUDE("erf.h")},
    .shared_alignment = 8,
    .votes_in_memory = true,
    .ids = {"gl_LocalInvocationID.x", "gl_LocalInvocationID.y", "gl_LocalInvocationID.z", "gl_WorkGroupID.x",
            "gl_WorkGroupID.y", "gl_WorkGroupID.z"},
    .barrier = "BARRIER();",
    .fence = "FENCE();",
    .unroll = "[[unroll]]",
    .rolled = "[[dont_unroll]]",
    .kernel_end = "#endif",
    .lacks_goto = true,
    .cast = "%s(%s)",
    .open_kernel = open_kernel,
    .constant = constant,
    .node = write_node,
};
