// Writes a module: each kernel's signature and entry point around the walker's statements.
#include "emit/link.h"
#include "emit/walker.h"
#include "ir/halves.h"

static void survey_region(job *j, kernel_survey *s, const ir_region *region) {
  if (!region) return;
  IR_EACH_NODE(node, region) {
    ir_op op = node->op;
    if (op == IR_ATOMIC || ((op == IR_LOAD || op == IR_STORE) && (node->attr.flags & IR_FRESH)))
      s->fresh[ir_arg(node, 0)->id] = true;
    if (op == IR_LOAD || op == IR_ATOMIC) s->read[ir_arg(node, 0)->id] = true;
    if (op == IR_SHARED) PUSH(j, s->shared, node);
    s->votes |= op == IR_VOTE;
    s->uses_subgroups |= ir_is_subgroup_op(node);
    s->talks |= op == IR_BARRIER || op == IR_VOTE || op == IR_FENCE || op == IR_SHUFFLE || op == IR_BALLOT;
    survey_region(j, s, node->regions[0]);
    survey_region(j, s, node->regions[1]);
  }
}

static kernel_survey survey(job *j, const ir_kernel *kernel) {
  int values = kernel->function->value_count;
  kernel_survey s = {.fresh = NEW_ARRAY(j, bool, values), .read = NEW_ARRAY(j, bool, values)};
  survey_region(j, &s, kernel->function->body);
  return s;
}

// Places a shared array at `*end` or just after, and moves that past it. Gives its offset.
static int64_t place_shared(const dialect *d, const ir_node *shared, int64_t *end) {
  int64_t alignment = d->shared_alignment ? d->shared_alignment : 1;
  int64_t start = (*end + alignment - 1) / alignment * alignment;
  *end = start + emit_shared_count(shared) * ir_type_size(ir_result(shared, 0)->type);
  return start;
}

static int64_t shared_bytes(const dialect *d, const kernel_survey *s) {
  int64_t end = 0;
  for (int i = 0; i < s->shared.count; i++) place_shared(d, s->shared.items[i], &end);
  return end + (s->votes && d->votes_in_memory ? (int64_t)sizeof(uint32_t) : 0);
}

static int64_t dynamic_shared_bytes(const dialect *d, const kernel_survey *s) {
  int64_t bytes = shared_bytes(d, s);
  return d->most_static_shared && bytes > d->most_static_shared ? bytes : 0;
}

int64_t emit_shared_bytes(job *j, const ir_kernel *kernel, emit_language language) {
  kernel_survey s = survey(j, kernel);
  return shared_bytes(emit_dialects[language], &s);
}

int64_t emit_dynamic_shared_bytes(job *j, const ir_kernel *kernel, emit_language language) {
  kernel_survey s = survey(j, kernel);
  return dynamic_shared_bytes(emit_dialects[language], &s);
}

static void declare_shared(walker *w, const kernel_survey *s) {
  const dialect *d = w->dialect;
  int64_t dynamic = dynamic_shared_bytes(d, s), end = 0;
  if (dynamic)
    emit_line(w, "extern %su8 dynamic[]%s; // a launch gives %lld bytes", d->shared, d->aligned, (long long)dynamic);
  for (int i = 0; i < s->shared.count; i++) {
    const ir_value *array = ir_result(s->shared.items[i], 0);
    const char *type = emit_stored_type(array->type);
    if (dynamic)
      emit_line(w, "%s *const v%d = (%s *)(dynamic + %lld);", type, array->id, type,
                (long long)place_shared(d, s->shared.items[i], &end));
    else
      emit_line(w, "%s%s v%d[%lld]%s;", d->shared, type, array->id, (long long)emit_shared_count(s->shared.items[i]),
                d->aligned);
  }
}

static const char *parameter(walker *w, const kernel_survey *s, const ir_value *value) {
  const char *type = emit_stored_type(value->type);
  if (!(value->flags & IR_REFERENCE)) return job_format(w->job, "const %s v%d", type, value->id);
  // A compiler may keep what an unaliased pointer reaches in registers, even across a barrier.
  bool read_only = value->flags & IR_READ_ONLY;
  bool unaliased = !(value->flags & IR_MAY_ALIAS) && !s->fresh[value->id] && (read_only || !s->talks);
  return job_format(w->job, "%s%s%s *%s v%d", w->dialect->global, read_only ? "const " : "", type,
                    unaliased ? w->dialect->unaliased : "", value->id);
}

static void emit_signature(walker *w, const kernel_survey *s, const ir_kernel *kernel) {
  const dialect *d = w->dialect;
  const int64_t *block = kernel->block;
  text head = {.job = w->job};
  text_add(&head, d->kernel);
  int threads = (int)(block[0] * block[1] * block[2]);
  // Without a bound the compiler may use so many registers that a large block cannot start.
  const char *blocks = kernel->least_blocks ? job_format(head.job, ", %d", kernel->least_blocks) : "";
  if (d->thread_bound) text_printf(&head, d->thread_bound, threads ? threads : 1024, blocks);
  if (d->block_shape && threads) text_printf(&head, d->block_shape, (int)block[0], (int)block[1], (int)block[2]);
  if (d->lane_count && s->uses_subgroups) text_printf(&head, d->lane_count, w->options->subgroup);
  text_printf(&head, " %s%s(%si64 *status%s", kernel->symbol, d->host ? "_block" : "", d->global,
              d->host ? ", const i64 *block, const i64 *grid" : "");
  ir_values params = kernel->function->body->params;
  for (int i = IR_ID_COUNT; i < params.count; i++) text_printf(&head, ", %s", parameter(w, s, params.items[i]));
  emit_line(w, "%s) {", text_string(&head));
}

static void emit_host_entry(walker *w, const ir_kernel *kernel) {
  ir_values params = ir_rest(kernel->function->body->params, IR_ID_COUNT);
  text args = {.job = w->job};
  for (int i = 0; i < params.count; i++) {
    const ir_value *param = params.items[i];
    if (param->flags & IR_REFERENCE)
      text_printf(&args, ", ADDRESS(args[%d])", i + 1);
    else
      text_printf(&args, ", argument_%s(args[%d])", emit_stored_type(param->type), i + 1);
  }
  emit_line(w, "void %s(const u64 *args, i64 first, i64 last, const i64 *grid) {", kernel->symbol);
  emit_line(w, "EACH_BLOCK(block, first, last, grid)");
  emit_line(w, "if (!%s_block(ADDRESS(args[0]), block, grid%s)) return;", kernel->symbol, text_string(&args));
  emit_line(w, "}");
}

static void emit_kernel(walker *w, const ir_kernel *kernel) {
  const dialect *d = w->dialect;
  const ir_region *body = kernel->function->body;
  kernel_survey s = survey(w->job, kernel);
  w->function = kernel->function;
  w->read = s.read;
  text_add(w->out, "\n");
  w->survey = &s;
  if (d->open_kernel)
    d->open_kernel(w, kernel);
  else
    emit_signature(w, &s, kernel);
  if (d->shared) declare_shared(w, &s);
  if (d->lacks_goto) emit_line(w, "bool failed = false;");
  if (s.votes && d->vote_state) emit_line(w, "%s", d->vote_state);
  for (int i = 0; i < IR_ID_COUNT; i++) {
    const ir_value *id = body->params.items[i];
    emit_define(w, id, emit_cast(w, id->type, i < 3 && kernel->block[i] == 1 ? "0" : d->ids[i]));
  }
  if (ir_contains(body, ir_waits_for_grid))
    emit_line(w, "u32 phase = 0; if (!join_i64(status, status + %d, &phase)) return;", KERNEL_BARRIER_WORD);
  emit_region(w, body);
  if (d->ends_together && s.votes) emit_line(w, "end: %s", d->barrier);
  if (d->host) emit_line(w, "return 1;");
  emit_line(w, "}");
  if (d->host) emit_host_entry(w, kernel);
  if (d->kernel_end) emit_line(w, "%s", d->kernel_end);
  w->survey = NULL;
  w->kernel_number++;
}

const char *emit_kernels(job *j, const ir_kernel *kernels, int count, const emit_options *options) {
  text out = {.job = j};
  walker w = {.job = j, .options = options, .dialect = emit_dialects[options->language], .out = &out};
  for (int i = 0; i < count; i++) {
    ir_kernel kernel = kernels[i];
    kernel.function = ir_expand_halves(j, kernel.function, options->language == EMIT_CUDA);
    emit_kernel(&w, &kernel);
  }
  return text_string(&out);
}

const char *emit_module(job *j, const ir_kernel *kernels, int count, const emit_options *options) {
  return emit_link(j, emit_dialects[options->language]->preludes, options, emit_kernels(j, kernels, count, options));
}
