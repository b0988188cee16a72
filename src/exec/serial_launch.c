// Turns a user's LAUNCHes into loops over arrays, so that their function can run as one thread. Each is lowered as for
// the CPU, which removes its barriers; then each reference becomes an array that the loops and branches carry.
#include "exec/program.h"
#include "exec/serial.h"

typedef struct raiser {
  ir_value **contents; // of each reference, by id
  ir_values references;
} raiser;

static ir_value **contents_of(ir_rewriter *r, const ir_value *reference) {
  return &((raiser *)r->data)->contents[reference->id];
}

static bool writes_to(const ir_node *node, const ir_value *reference) {
  if ((node->op == IR_STORE || node->op == IR_ATOMIC) && ir_arg(node, 0) == reference) return true;
  for (int slot = 0; slot < 2 && node->regions[slot]; slot++) IR_EACH_NODE(inner, node->regions[slot]) {
      if (writes_to(inner, reference)) return true;
    }
  return false;
}

// The references from outside that the node changes.
static ir_values written_by(ir_rewriter *r, const ir_node *node) {
  ir_values all = ((raiser *)r->data)->references, written = {0};
  for (int i = 0; i < all.count; i++)
    if (ir_within(node->parent, all.items[i]->region) && writes_to(node, all.items[i]))
      PUSH(r->b->job, written, all.items[i]);
  return written;
}

static ir_values get_contents(ir_rewriter *r, ir_values references) {
  ir_values arrays = {0};
  for (int i = 0; i < references.count; i++) PUSH(r->b->job, arrays, *contents_of(r, references.items[i]));
  return arrays;
}

static void set_contents(ir_rewriter *r, ir_values references, ir_values arrays) {
  for (int i = 0; i < references.count; i++) *contents_of(r, references.items[i]) = arrays.items[i];
}

static ir_values raise_region(ir_rewriter *r, const ir_region *region, ir_values args, ir_values written) {
  ir_values yields = ir_inline(r, region, args);
  return ir_join(r->b->job, yields, get_contents(r, written));
}

static ir_values raise_if(ir_rewriter *r, const ir_node *node, ir_values written) {
  ir_values before = get_contents(r, written);
  ir_region *branches[2];
  for (int slot = 0; slot < 2; slot++) {
    set_contents(r, written, before);
    ir_open_branch(r->b);
    branches[slot] = ir_close(r->b, raise_region(r, node->regions[slot], IR_NONE, written));
  }
  return ir_if(r->b, ir_get(r, ir_arg(node, 0)), branches[0], branches[1]);
}

static void carry_all(ir_builder *b, ir_loop *loop, ir_values starts) {
  for (int i = 0; i < starts.count; i++) ir_carry_sized(b, loop, starts.items[i], ir_sizes(starts.items[i]));
}

static ir_values raise_loop(ir_rewriter *r, const ir_node *node, ir_values written) {
  ir_builder *b = r->b;
  ir_values args = ir_get_all(r, node->args);
  bool counts = node->op == IR_FOR;
  ir_loop *loop = counts ? ir_begin_for(b, args.items[0], args.items[1], args.items[2]) : ir_begin_while(b);
  carry_all(b, loop, ir_join(b->job, ir_rest(args, counts ? 3 : 0), get_contents(r, written)));
  set_contents(r, written, ir_rest(loop->carried, node->results.count));
  ir_values params = ir_join(b->job, ir_view(&loop->index, counts), ir_slice(loop->carried, 0, node->results.count));
  ir_values yields = raise_region(r, node->regions[0], params, written);
  return ir_end_loop(b, loop, yields.items[0], ir_rest(yields, 1));
}

static ir_value *atomic_result(ir_builder *b, ir_atomic_kind kind, ir_value *old, ir_values operands) {
  ir_value *given = operands.items[operands.count - 1];
  switch (kind) {
  case IR_ATOMIC_ADD: return ir_binary(b, IR_ADD, old, given);
  case IR_ATOMIC_MIN: return ir_binary(b, IR_MIN, old, given);
  case IR_ATOMIC_MAX: return ir_binary(b, IR_MAX, old, given);
  case IR_ATOMIC_EXCHANGE: return given;
  default:
    return ir_select(b, ir_binary(b, IR_EQ, ir_word_bits(b, old), ir_word_bits(b, operands.items[0])), given, old);
  }
}

static void raise_access(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  ir_value **array = contents_of(r, ir_arg(node, 0)), *index = ir_cast(b, IR_I64, ir_get(r, ir_arg(node, 1)));
  ir_values operands = ir_get_all(r, ir_rest(node->args, 2));
  ir_value *old = node->op == IR_STORE ? NULL : ir_index(b, *array, IR_VALUES(index));
  if (old) ir_bind(r, ir_result(node, 0), old);
  if (node->op == IR_LOAD) return;
  *array = ir_update(b, *array, IR_VALUES(index),
                     old ? atomic_result(b, (ir_atomic_kind)node->attr.kind, old, operands) : operands.items[0]);
}

static void add_reference(ir_rewriter *r, ir_value *reference, ir_value *array) {
  PUSH(r->b->job, ((raiser *)r->data)->references, reference);
  *contents_of(r, reference) = array;
}

static bool raise_node(ir_rewriter *r, const ir_node *node) {
  switch (node->op) {
  case IR_IF:
  case IR_FOR:
  case IR_WHILE: {
    ir_values written = written_by(r, node), results = (node->op == IR_IF ? raise_if : raise_loop)(r, node, written);
    ir_bind_all(r, node->results, results);
    set_contents(r, written, ir_rest(results, node->results.count));
    return true;
  }
  case IR_LOCAL:
  case IR_SHARED:
    add_reference(r, ir_result(node, 0), ir_empty(r->b, ir_result(node, 0)->type, ir_get_all(r, node->args)));
    return true;
  case IR_LOAD:
  case IR_STORE:
  case IR_ATOMIC: raise_access(r, node); return true;
  case IR_CHECK: // without its ticket
    ir_check(r->b, (ir_check_kind)node->attr.kind, ir_get(r, ir_arg(node, 0)), node->attr.text,
             ir_get_all(r, ir_rest(node->args, 2)));
    return true;
  case IR_FENCE: return true;
  case IR_EXIT:
  case IR_GUARD:
  case IR_RAW:
    job_fail(r->b->job, FAILURE_INTERNAL, node->at, "internal error: `%s` in a CPU kernel", ir_ops[node->op].name);
  default: return false;
  }
}

// Runs the kernel for the block at `offset`, and gives the new contents of the LAUNCH's flattened `arrays`.
static ir_values run_block(ir_rewriter *host, const lowered *code, ir_value *const offset[3], ir_values arrays) {
  ir_builder *b = host->b;
  const ir_function *kernel = code->kernel.function;
  ir_rewriter *r = ir_rewriter_new(b, kernel);
  ir_keep_everything(r);
  r->hook = raise_node;
  r->data = &(raiser){.contents = NEW_ARRAY(b->job, ir_value *, kernel->value_count)};
  ir_values params = kernel->body->params, changed = ir_join(b->job, arrays, IR_NONE);
  for (int id = 0; id < IR_ID_COUNT; id++) ir_bind(r, params.items[id], ir_number(b, params.items[id]->type, 0));
  for (int i = 0; i < code->inputs.count; i++) {
    const kernel_input *input = &code->inputs.items[i];
    ir_value *param = params.items[IR_ID_COUNT + i];
    switch (input->kind) {
    case INPUT_SCALAR: ir_bind(r, param, ir_get(host, input->value)); break;
    case INPUT_ARRAY: add_reference(r, param, ir_ravel(b, ir_get(host, input->value))); break;
    case INPUT_MUTABLE: add_reference(r, changed.items[input->index] = param, arrays.items[input->index]); break;
    case INPUT_SCRATCH: {
      ir_value *each = ir_product(b, ir_get_all(host, ir_slice(code->launch->args, 3, IR_ID_COUNT)));
      add_reference(r, param,
                    ir_empty(b, input->type, IR_VALUES(ir_binary(b, IR_MUL, each, ir_int(b, code->fixed_scratch)))));
      break;
    }
    case INPUT_OFFSET: ir_bind(r, param, offset[input->index]); break;
    case INPUT_PART: ir_bind(r, param, ir_int(b, 1)); break;
    default: ir_bind(r, param, ir_number(b, input->type, code->fixed_scratch));
    }
  }
  ir_inline(r, kernel->body, IR_NONE);
  return get_contents(r, changed);
}

static bool raise_launch(ir_rewriter *r, const ir_node *node) {
  if (node->op != IR_LAUNCH) return false;
  ir_builder *b = r->b;
  lowering *all = r->data;
  const lowered *code = lower_launch(all, node, false);
  if (!code->kernel.function)
    job_fail(b->job, FAILURE_REFUSED, node->at,
             "the block exceeds the limits of %d threads and %d bytes of shared memory", (int)all->target.max_threads,
             (int)all->target.max_shared_bytes);
  if (code->open_scratch)
    job_fail(b->job, FAILURE_REFUSED, code->scratch_at, "here a kernel's own arrays must have constant sizes");
  ir_values args = ir_get_all(r, node->args), given = ir_rest(args, IR_ID_COUNT), arrays = {0};
  ir_value *limit = ir_int(b, all->target.max_threads), *threads = ir_int(b, 1), *offset[3];
  for (int axis = 0; axis < 3; axis++)
    threads =
        ir_binary(b, IR_MUL, threads, ir_binary(b, IR_MIN, args.items[3 + axis], ir_binary(b, IR_ADD, limit, limit)));
  ir_check(b, IR_CHECK_SIZE, ir_binary(b, IR_LE, threads, limit), "the block exceeds the limit of {} threads a block",
           IR_VALUES(limit));
  for (int i = 0; i < given.count; i++) PUSH(b->job, arrays, ir_ravel(b, given.items[i]));
  ir_loop *loops[3];
  for (int axis = 2; axis >= 0; axis--) {
    loops[axis] = ir_begin_for(b, ir_int(b, 0), args.items[axis], ir_int(b, 1));
    carry_all(b, loops[axis], arrays);
    arrays = loops[axis]->carried;
    offset[axis] = loops[axis]->index;
  }
  arrays = run_block(r, code, offset, arrays);
  for (int axis = 0; axis < 3; axis++) arrays = ir_end_loop(b, loops[axis], ir_bool(b, true), arrays);
  for (int i = 0; i < given.count; i++)
    ir_bind(r, ir_result(node, i), ir_reshape(b, arrays.items[i], ir_sizes(given.items[i])));
  return true;
}

// Makes `old` a parameter of the rewriter's function, after its sizes.
static void capture(ir_rewriter *alone, ir_value *old, ir_values *captured) {
  if (ir_is_const(old) || ir_find(*captured, old) >= 0) return;
  for (int axis = 0; axis < old->rank; axis++) capture(alone, old->sizes[axis], captured);
  ir_bind(alone, old, ir_param(alone->b, alone->b->function->body, old->type, ir_get_all(alone, ir_sizes(old))));
  PUSH(alone->b->job, *captured, old);
}

// The LAUNCH is optimised as a function of its own, which leaves the work around it free to fuse.
static bool replace_launch(ir_rewriter *r, const ir_node *node) {
  if (node->op != IR_LAUNCH) return false;
  job *j = r->b->job;
  ir_rewriter *alone = ir_rewriter_new(ir_begin(j), r->from);
  ir_keep_everything(alone);
  ir_values used = ir_join(j, node->args, ir_captures(j, node)), captured = {0};
  for (int i = 0; i < used.count; i++) capture(alone, used.items[i], &captured);
  ir_visit(alone, node);
  const ir_function *host = program_optimise(j, ir_finish(alone->b, ir_get_all(alone, node->results)), r->data, NULL);
  ir_rewriter *back = ir_rewriter_new(r->b, host);
  back->hook = raise_launch;
  back->data = lowering_new(j, host, r->data);
  ir_bind_all(r, node->results, ir_inline(back, host->body, ir_get_all(r, captured)));
  return true;
}

const ir_function *serial_without_launches(job *j, const ir_function *function, const opt_target *target) {
  ir_rewriter *r = ir_rewriter_new(ir_begin(j), ir_transform(j, function, NULL, NULL));
  ir_keep_everything(r);
  r->hook = replace_launch;
  r->data = (void *)target;
  return ir_rewrite(r);
}
