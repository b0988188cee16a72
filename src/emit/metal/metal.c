// The dialect of Metal Shading Language. A kernel's arguments are one struct of 64-bit members, as Metal 3 lays it out.
#include "emit/walker.h"

static bool is_wide_atomic(const ir_node *node) {
  return node->op == IR_ATOMIC && ir_type_size(ir_arg(node, 0)->type) == 8 && !ir_is(ir_arg(node, 0), IR_LOCAL);
}

static bool is_used(const ir_region *region, const ir_value *value) {
  if (!region) return false;
  IR_EACH_NODE(node, region) {
    if (ir_find(node->args, value) >= 0 || is_used(node->regions[0], value) || is_used(node->regions[1], value))
      return true;
  }
  return ir_find(region->yields, value) >= 0;
}

static void refuse_f64(walker *w, const ir_node *node, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (values.items[i]->type == IR_F64) job_fail(w->job, FAILURE_REFUSED, node->at, "Metal has no f64");
}

// A sum can be kept in two halves, but only its final value is then whole.
static bool write_node(walker *w, const ir_node *node) {
  if (node->op == IR_CONST) return true;
  refuse_f64(w, node, node->args);
  refuse_f64(w, node, node->results);
  if (!is_wide_atomic(node)) return false;
  if (node->attr.kind != IR_ATOMIC_ADD || (node->results.count && is_used(node->parent, ir_result(node, 0))))
    job_fail(w->job, FAILURE_REFUSED, node->at,
             "Metal has no 64-bit atomics, which this needs, except `atomic_add` without its result");
  emit_line(w, "%s;",
            emit_atomic(w, node, (const char *[]){emit_name(w, ir_arg(node, 1)), emit_name(w, ir_arg(node, 2)), NULL}));
  return true;
}

static const char *pointer_type(walker *w, const ir_value *buffer) {
  return job_format(w->job, "device %s%s *", buffer->flags & IR_READ_ONLY ? "const " : "",
                    emit_stored_type(buffer->type));
}

static void open_kernel(walker *w, const ir_kernel *kernel) {
  ir_values params = ir_rest(kernel->function->body->params, IR_ID_COUNT);
  emit_line(w, "struct %s_arguments {", kernel->symbol);
  emit_line(w, "device i64 *status;");
  for (int i = 0; i < params.count; i++) {
    const ir_value *param = params.items[i];
    emit_line(w, "%sv%d;", param->flags & IR_REFERENCE && param->type != IR_F64 ? pointer_type(w, param) : "u64 ",
              param->id);
  }
  emit_line(w, "};");
  int64_t threads = kernel->block[0] * kernel->block[1] * kernel->block[2];
  emit_line(w, "[[max_total_threads_per_threadgroup(%d)]]", threads ? (int)threads : 1024);
  emit_line(w, "kernel void %s(constant %s_arguments &given [[buffer(0)]], IDS) {", kernel->symbol, kernel->symbol);
  emit_line(w, "device i64 *const status = given.status;");
  for (int i = 0; i < params.count; i++) {
    const ir_value *param = params.items[i];
    if (param->type == IR_F64) continue; // refused where it is used, which has a position
    if (param->flags & IR_REFERENCE)
      emit_line(w, "%sconst v%d = given.v%d;", pointer_type(w, param), param->id, param->id);
    else
      emit_define(w, param, job_format(w->job, "argument_%s(given.v%d)", emit_stored_type(param->type), param->id));
  }
}

const dialect metal_dialect = {
    .preludes = {PRELUDE("metal", "apple.metal"), SHARED_PRELUDE("erf.h"), SHARED_PRELUDE("common.h")},
    .global = "device ",
    .shared = "threadgroup ",
    .shared_pointer = "threadgroup ",
    .local_pointer = "thread ",
    .aligned = " __attribute__((aligned(32)))",
    .shared_alignment = 32,
    .votes_in_memory = true,
    .ids = {"thread_id.x", "thread_id.y", "thread_id.z", "block_id.x", "block_id.y", "block_id.z"},
    .barrier = "BARRIER();",
    .fence = "FENCE();",
    .vote = "vote_bool(&votes, thread_id, %s)",
    .vote_state = "threadgroup u32 votes;",
    .unroll = "#pragma unroll",
    .rolled = "#pragma unroll 1",
    .members = {"x", "y", "z", "w"},
    .lacks_goto = true,
    .open_kernel = open_kernel,
    .node = write_node,
};
