// Calls that take arrays of any rank, which no Hone signature can, and so are built as IR: equality and two maps.
#include <string.h>

#include "api/lazy/graph.h"

static ir_value *equal_arrays(ir_builder *b, ir_value *x, ir_value *y) {
  ir_value *same_shape = ir_bool(b, true);
  for (int axis = 0; axis < x->rank; axis++)
    same_shape = ir_binary(b, IR_AND, same_shape, ir_binary(b, IR_EQ, x->sizes[axis], y->sizes[axis]));
  ir_values space = {0};
  for (int axis = 0; axis < x->rank; axis++)
    PUSH(b->job, space, ir_select(b, same_shape, x->sizes[axis], ir_int(b, 0)));
  ir_region *terms = ir_open_indexed(b, x->rank);
  ir_close(b, IR_VALUES(ir_binary(b, IR_EQ, ir_index(b, x, terms->params), ir_index(b, y, terms->params))));
  ir_region *both = ir_open_operator(b, IR_VALUES(same_shape));
  ir_close(b, IR_VALUES(ir_binary(b, IR_AND, both->params.items[0], both->params.items[1])));
  ir_values total = ir_parallel(b, IR_REDUCE, space, IR_VALUES(ir_bool(b, true)), terms, both, IR_COMMUTES);
  return ir_binary(b, IR_AND, same_shape, total.items[0]);
}

static lang_value single(job *j, const lang_type *of, ir_value *only) {
  return (lang_value){of, ir_join(j, IR_VALUES(only), IR_NONE)};
}

static lang_value build_equal(ir_builder *b, const callee *called, const lang_value *args, int count) {
  (void)called, (void)count;
  if (!lang_same_type(args[0].type, args[1].type))
    job_fail(b->job, FAILURE_REFUSED, b->at, "hone_equal cannot compare %s with %s",
             lang_type_text(b->job, args[0].type), lang_type_text(b->job, args[1].type));
  ir_value *equal = ir_bool(b, true);
  for (int i = 0; i < args[0].leaves.count; i++) {
    ir_value *x = args[0].leaves.items[i], *y = args[1].leaves.items[i];
    equal = ir_binary(b, IR_AND, equal, x->rank ? equal_arrays(b, x, y) : ir_binary(b, IR_EQ, x, y));
  }
  return single(b->job, lang_scalar_type(IR_BOOL), equal);
}

hone_value hone_equal(hone_value a, hone_value b) {
  context *c = call_begin_with(NULL, a, 1, &b);
  if (!c) return call_failed();
  return call_end(c,
                  graph_call(c, callee_find_form(c, "hone_equal", '=', false, build_equal), c->args, 2, (position){0}));
}

// Closes the body of a map over `space`, which gives `element`.
static lang_value finish_map(ir_builder *b, ir_values space, lang_value element) {
  bool is_element = element.leaves.count > 0;
  for (int i = 0; i < element.leaves.count; i++) is_element &= !element.leaves.items[i]->rank;
  if (!is_element)
    job_fail(b->job, FAILURE_REFUSED, b->at, "a map's function must give an element, but gives %s",
             lang_type_text(b->job, element.type));
  lang_type *array = NEW(b->job, lang_type);
  *array = (lang_type){.kind = LANG_ARRAY, .rank = space.count, .element = element.type};
  return (lang_value){array, ir_parallel(b, IR_TABULATE, space, IR_NONE, ir_close(b, element.leaves), NULL, 0)};
}

static lang_value build_map_indexed(ir_builder *b, const callee *called, const lang_value *args, int count) {
  job *j = b->job;
  b->at = lang_callee_position(called->parsed);
  ir_values space = ir_sizes(args[0].leaves.items[0]), indices = ir_open_indexed(b, space.count)->params;
  lang_value *passed = NEW_ARRAY(j, lang_value, count + 1);
  passed[0].type = args[0].type->element;
  for (int i = 0; i < args[0].leaves.count; i++)
    PUSH(j, passed[0].leaves, ir_index(b, args[0].leaves.items[i], indices));
  passed[1] = single(j, lang_scalar_type(IR_I64), ir_flatten(b, space, indices));
  for (int i = 1; i < count; i++) passed[i + 1] = args[i];
  return finish_map(b, space, lang_apply(b, called->parsed, passed, count + 1));
}

hone_value hone_map_indexed(const char *function, hone_value x, int count, const hone_value *context_values) {
  context *c = call_begin_with(NULL, x, count, context_values);
  if (!c) return call_failed();
  if (!value_expect_array(c, c->args[0], "hone_map_indexed")) return call_end(c, NULL);
  callee *called = callee_find_form(c, function, 'i', true, build_map_indexed);
  return call_end(c, graph_call(c, called, c->args, count + 1, (position){0}));
}

// The source is a letter for the result's type, each context value's name with a space after it, and the expression.
static lang_value build_unsafe_map(ir_builder *b, const callee *called, const lang_value *args, int count) {
  job *j = b->job;
  const char *rest = called->source;
  ir_type result = (ir_type)(*rest++ - 'a');
  ir_value *x = args[0].leaves.items[0];
  const char **names = NEW_ARRAY(j, const char *, count + 3);
  ir_values operands = {0};
  for (int i = 1; i < count; i++) {
    ir_value *given = args[i].leaves.items[0];
    PUSH(j, operands, given->rank > 1 ? ir_reshape(b, given, IR_VALUES(ir_product(b, ir_sizes(given)))) : given);
    names[i - 1] = job_string(j, rest, strcspn(rest, " "));
    rest += strlen(names[i - 1]) + 1;
  }
  source_file *file = NEW(j, source_file);
  *file = (source_file){"<unsafe map>", rest, .length = strlen(rest)};
  b->at = (position){file, "unsafe_map", 1, 1};
  ir_values space = ir_sizes(x), indices = ir_open_indexed(b, x->rank)->params;
  operands =
      ir_join(j, operands, IR_VALUES(ir_index(b, x, indices), ir_flatten(b, space, indices), ir_product(b, space)));
  memcpy(names + count - 1, (const char *[]){"x", "i", "n"}, 3 * sizeof *names);
  ir_node *raw = ir_add(b, IR_RAW, operands, (ir_attr){.text = rest, .names = names});
  return finish_map(b, space, single(j, lang_scalar_type(result), ir_add_result(b, raw, result, IR_NONE)));
}

typedef struct unsafe_map {
  context *context;
  const char *expression;
  hone_dtype result;
  const char *const *names;
  callee *called;
} unsafe_map;

static bool is_free_name(const char *const *names, int index) {
  static const char letters[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  const char *name = names[index];
  if (!name || !*name || name[strspn(name, letters)] || *name <= '9' || (!name[1] && strchr("xin", *name)))
    return false;
  for (int i = 0; i < index; i++)
    if (strcmp(names[i], name) == 0) return false;
  return true;
}

static void find_unsafe_map(job *j, void *data) {
  unsafe_map *m = data;
  context *c = m->context;
  position nowhere = {0};
  if (c->device->kind == DEVICE_REF) job_fail(j, FAILURE_REFUSED, nowhere, "`ref` has no language for hone_unsafe_map");
  if (!m->expression) job_fail(j, FAILURE_REFUSED, nowhere, "the expression is NULL");
  if (!hone_dtype_size(m->result)) job_fail(j, FAILURE_REFUSED, nowhere, "%d is no element type", (int)m->result);
  text source = {.job = j};
  text_printf(&source, "%c", 'a' + (int)m->result);
  for (int i = 0; i < (int)c->arg_count; i++) {
    if (!type_is_plain(c->args[i]->type))
      job_fail(j, FAILURE_REFUSED, nowhere, "hone_unsafe_map takes scalars and arrays of them, but was given %s",
               c->args[i]->type->public.name);
    if (i == 0) continue;
    if (!m->names || !is_free_name(m->names, i - 1))
      job_fail(j, FAILURE_REFUSED, nowhere, "context value %d needs an identifier of its own, other than x, i and n",
               i - 1);
    text_printf(&source, "%s ", m->names[i - 1]);
  }
  text_add(&source, m->expression);
  m->called = callee_find_form(c, text_string(&source), 'u', false, build_unsafe_map);
  if (m->called) m->called->name = "hone_unsafe_map";
}

hone_value hone_unsafe_map(const char *expression, hone_dtype result, hone_value x, int count, const char *const *names,
                           const hone_value *context_values) {
  context *c = call_begin_with(NULL, x, count, context_values);
  if (!c) return call_failed();
  unsafe_map m = {c, expression, result, names, NULL};
  arena scratch = {0};
  if (value_expect_array(c, c->args[0], "hone_unsafe_map")) job_run(&scratch, &c->why, find_unsafe_map, &m);
  arena_free(&scratch);
  value *mapped = graph_call(c, m.called, c->args, count + 1, (position){0});
  return call_end(c, mapped);
}
