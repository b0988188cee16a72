// Writes entry points as plain C: their kernels, and the tables from which support/cpu.h runs them.
#include <inttypes.h>

#include "aot/entry.h"
#include "emit/emit.h"
#include "exec/serial.h"

typedef struct writer {
  build *build;
  LIST(ir_kernel) kernels;
  text tables;
  int stages;
} writer;

// The entry's results in new parameters, which repeat its own.
static ir_values call_entry(ir_builder *b, const entry *e) {
  ir_rewriter *r = ir_rewriter_new(b, e->function);
  ir_values params = e->function->body->params;
  for (int i = 0; i < params.count; i++)
    ir_bind(r, params.items[i],
            ir_param(b, b->function->body, params.items[i]->type, ir_get_all(r, ir_sizes(params.items[i]))));
  b->at = lang_callee_position(e->callee);
  return ir_inline(r, e->function->body, IR_NONE);
}

// Gives the sizes of the allocated results; NULL if there are none.
static const ir_function *sizes_function(job *j, const entry *e) {
  ir_builder *b = ir_begin(j);
  ir_values results = call_entry(b, e), sizes = {0};
  for (int i = 0; i < results.count; i++)
    if (e->leaves.items[e->param_count + i].allocated) sizes = ir_join(j, sizes, ir_sizes(results.items[i]));
  return sizes.count ? ir_finish(b, sizes) : NULL;
}

// Takes those sizes too, so that all of its results' sizes are known at its start.
static const ir_function *work_function(job *j, const entry *e) {
  ir_builder *b = ir_begin(j);
  ir_values results = call_entry(b, e);
  for (int i = 0; i < results.count; i++) {
    if (!e->leaves.items[e->param_count + i].allocated) continue;
    ir_values sizes = {0};
    for (int axis = 0; axis < results.items[i]->rank; axis++)
      PUSH(j, sizes, ir_param(b, b->function->body, IR_I64, IR_NONE));
    ir_region *each = ir_open_indexed(b, sizes.count);
    ir_close(b, IR_VALUES(ir_index(b, results.items[i], each->params)));
    results.items[i] = ir_parallel(b, IR_TABULATE, sizes, IR_NONE, each, NULL, 0).items[0];
  }
  return ir_finish(b, results);
}

typedef struct stage {
  serial serial;
  int kernel_sites; // the sites after these are the prologue's, which have no ticket
  ir_values computed;
} stage;

static bool touches_arrays(const ir_node *node) {
  for (int i = 0; i < node->args.count + node->results.count; i++)
    if ((i < node->args.count ? ir_arg(node, i) : ir_result(node, i - node->args.count))->rank) return true;
  return node->op == IR_LAUNCH || node->op == IR_PRINT;
}

static bool copy_to_prologue(ir_rewriter *r, const ir_node *node) {
  stage *s = r->data;
  job *j = r->b->job;
  if (node->op == IR_CHECK) {
    PUSH(j, s->serial.sites, node);
    ir_add(r->b, IR_CHECK, ir_get_all(r, node->args),
           (ir_attr){.word.i = s->serial.sites.count, .kind = node->attr.kind, .text = node->attr.text});
    return true;
  }
  bool is_memory = node->op == IR_EMPTY || node->op == IR_LITERAL || node->op == IR_RESHAPE || node->op == IR_LAUNCH;
  if (touches_arrays(node) && (!is_memory || node->parent->owner))
    job_fail(j, FAILURE_INTERNAL, node->at, "a serial function left `%s` to the host", ir_ops[node->op].name);
  return is_memory;
}

// The host's part as a kernel of its own. It takes the function's parameters, and stores the words of `computed`.
static ir_function *make_prologue(job *j, stage *s) {
  ir_builder *b = ir_begin(j);
  ir_region *body = b->function->body;
  ir_rewriter *r = ir_rewriter_new(b, s->serial.host);
  r->hook = copy_to_prologue;
  r->data = s;
  for (int i = 0; i < IR_ID_COUNT; i++) ir_param(b, body, IR_I64, IR_NONE);
  ir_values params = s->serial.host->body->params;
  for (int i = 0; i < params.count; i++)
    ir_bind(r, params.items[i], ir_param(b, body, params.items[i]->rank ? IR_U64 : params.items[i]->type, IR_NONE));
  ir_value *words = ir_param(b, body, IR_U64, IR_VALUES(ir_int(b, s->computed.count)));
  words->flags = IR_REFERENCE;
  IR_EACH_NODE(node, s->serial.host->body) ir_visit(r, node);
  for (int i = 0; i < s->computed.count; i++) {
    ir_value *scalar = ir_get(r, s->computed.items[i]);
    if (ir_is_float(scalar->type)) scalar = ir_bitcast(b, ir_bits_type(scalar->type), scalar);
    ir_store(b, words, IR_VALUES(ir_int(b, i)), ir_cast(b, IR_U64, scalar), 0);
  }
  return ir_finish(b, IR_NONE);
}

static const char *write_table(writer *w, const ir_value *array, int arg) {
  job *j = w->build->job;
  bool is_table = ir_is(array, IR_LITERAL) && array->node->args.count;
  for (int i = 0; is_table && i < array->node->args.count; i++) is_table = ir_is_const(ir_arg(array->node, i));
  if (!is_table) job_fail(j, FAILURE_INTERNAL, array->node->at, "a serial function left an array to the host");
  const char *name = job_format(j, "table%d_%d", w->stages, arg);
  int count = array->node->args.count, bytes = ir_type_size(array->type);
  text_printf(&w->tables, "static const union { uint%d_t bits[%d]; %s elements[%d]; } %s = {{", 8 * bytes, count,
              entry_c_type(array->type), count, name);
  for (int i = 0; i < count; i++)
    text_printf(&w->tables, "%s0x%" PRIx64 "u,", i % 8 ? " " : "\n    ",
                ir_const_word(ir_arg(array->node, i)).u & UINT64_MAX >> (64 - 8 * bytes));
  text_add(&w->tables, "}};\n");
  return name;
}

static const char *argument_text(writer *w, stage *s, int arg) {
  job *j = w->build->job;
  const kernel_input *input = &s->serial.kernel->inputs.items[arg];
  const ir_value *origin = input->kind == INPUT_ARRAY ? serial_origin(input->value) : NULL;
  switch (input->kind) {
  case INPUT_SCALAR:
    PUSH(j, s->computed, input->value);
    return job_format(j, "BUILT_COMPUTED, %d, NULL", s->computed.count - 1);
  case INPUT_ARRAY:
    return origin->node ? job_format(j, "BUILT_TABLE, 0, &%s", write_table(w, origin, arg))
                        : job_format(j, "BUILT_GIVEN, %d, NULL", origin->index);
  case INPUT_MUTABLE: return job_format(j, "BUILT_GIVEN, %d, NULL", s->serial.host->body->params.count + input->index);
  case INPUT_SCRATCH: return job_format(j, "BUILT_SCRATCH, %d, NULL", ir_type_size(input->type));
  case INPUT_FIXED: return job_format(j, "BUILT_CONSTANT, %" PRId64 ", NULL", s->serial.kernel->fixed_scratch);
  case INPUT_CAPACITY: return "BUILT_CAPACITY, 0, NULL";
  default: return job_format(j, "BUILT_CONSTANT, %d, NULL", input->kind == INPUT_PART);
  }
}

static void write_sites(text *out, const stage *s, int number) {
  text_printf(out, "static const built_site sites%d[] = {\n", number);
  for (int i = 0; i < s->serial.sites.count; i++) {
    const ir_node *check = s->serial.sites.items[i];
    int first = i < s->kernel_sites ? 2 : 1;
    unsigned unsigned_values = 0;
    for (int k = first; k < check->args.count; k++)
      unsigned_values |= (unsigned)!ir_is_signed(ir_arg(check, k)->type) << (k - first);
    text message = {.job = out->job};
    for (const char *at = check->at.file ? check->at.file->path : ""; *at; at++)
      text_printf(&message, *at == '{' ? "{%c" : "%c", *at);
    if (check->at.file) text_printf(&message, ":%d:%d: error: ", check->at.line, check->at.column);
    text_add(out, "    {");
    if (check->attr.kind == IR_CHECK_SCRATCH) {
      text_add(out, "NULL");
    } else {
      text_add(&message, check->attr.text);
      write_quoted(out, text_string(&message));
    }
    text_printf(out, ", %d, %u},\n", first, unsigned_values);
  }
  text_add(out, "    {0}};\n");
}

static const char *add_kernel(writer *w, ir_function *function) {
  job *j = w->build->job;
  const char *symbol = job_format(j, "built_kernel%d", w->kernels.count);
  PUSH(j, w->kernels, ((ir_kernel){symbol, function, .block = {1, 1, 1}}));
  return symbol;
}

// Gives the address of the stage's table.
static const char *write_stage(writer *w, const ir_function *function) {
  if (!function) return "NULL";
  job *j = w->build->job;
  stage s = {.serial = serial_lower(j, function, NULL, w->build->exact, false)};
  s.kernel_sites = s.serial.sites.count;
  const lowered *kernel = s.serial.kernel;
  int count = kernel ? kernel->inputs.count : 0, number = w->stages;
  text arguments = {.job = j};
  for (int i = 0; i < count; i++) text_printf(&arguments, "    {%s},\n", argument_text(w, &s, i));
  const char *prologue = add_kernel(w, make_prologue(j, &s));
  text_printf(&w->tables, "static const built_argument arguments%d[] = {\n%s    {0}};\n", number,
              text_string(&arguments));
  write_sites(&w->tables, &s, number);
  text_printf(&w->tables, "static const built_stage stage%d = {%s, %s, %d, %d, arguments%d, sites%d, %" PRId64 "};\n",
              number, prologue, kernel ? add_kernel(w, kernel->kernel.function) : "NULL", function->body->params.count,
              count, number, number, kernel ? kernel->fixed_scratch : 0);
  if (count > w->build->most_words) w->build->most_words = count;
  return job_format(j, "&stage%d", w->stages++);
}

void write_cpu_source(text *out, build *b) {
  job *j = b->job;
  writer w = {.build = b, .tables.job = j};
  for (int i = 0; i < b->entries.count; i++) {
    const entry *e = &b->entries.items[i];
    serial_refuse_prints(j, e->function->body, "a function that is built for the CPU");
    const char *sizes = write_stage(&w, sizes_function(j, e)), *work = write_stage(&w, work_function(j, e));
    entry_write_leaves(&w.tables, e, i);
    text_printf(&w.tables, "static const built_entry entry%d = {%s, %d, %s, %s};\n\n", i, entry_call_text(j, e, i),
                e->function->body->params.count, sizes, work);
    entry_write_function(&w.tables, b, e, i);
  }
  write_support(out, b, "cpu.h");
  // Declared first as static, the kernels clash with those of no other built file.
  for (int i = 0; i < w.kernels.count; i++) text_printf(out, "static built_kernel %s;\n", w.kernels.items[i].symbol);
  text_printf(
      out, "\n%s%s", text_string(&w.tables),
      emit_module(j, w.kernels.items, w.kernels.count, &(emit_options){.language = EMIT_PLAIN_C, .exact = b->exact}));
}
