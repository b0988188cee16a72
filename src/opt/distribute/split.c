// Splits a plain function: chooses the arrays to divide, and takes each node to its treatment.
#include "analysis/uses.h"
#include "opt/distribute/splitter.h"
#include "opt/passes.h"

// A constant first size up to FEW_ROWS is not divided, and constants this close are one family.
enum { FEW_ROWS = 64, FUSION_ROUNDS = 6 };

bool split_is_major(const splitter *s, const ir_value *array) {
  const division *d = division_of(s, array);
  return d && !d->is_side && array->rank >= s->major_rank;
}

void split_refuse(const splitter *s, position at, const char *reason) {
  job_fail(s->job, FAILURE_REFUSED, at, "cannot distribute this: %s", reason);
}

static ir_value *gather(const splitter *s, const ir_value *array) {
  ir_value *joined = ir_collect(s->b, IR_COLLECTIVE_COLLECT, IR_VALUES(ir_get(s->r, array))).items[1];
  return ir_reshape(s->b, joined, ir_get_all(s->r, ir_sizes(array)));
}

ir_value *split_whole(splitter *s, const ir_value *value, position at, const char *reason) {
  if (!division_of(s, value)) return ir_get(s->r, value);
  if (s->wholes[value->id]) return s->wholes[value->id];
  if (split_is_major(s, value)) split_refuse(s, at, reason);
  s->is_gathered[value->id] = true;
  return gather(s, value);
}

ir_value *split_slice(const splitter *s, ir_value *whole, const division *d) {
  ir_builder *b = s->b;
  ir_values indices = ir_join(s->job, ir_open_indexed(b, whole->rank)->params, IR_NONE);
  indices.items[0] = ir_binary(b, IR_ADD, indices.items[0], d->first);
  ir_region *body = ir_close(b, IR_VALUES(ir_index(b, whole, indices)));
  return ir_parallel(b, IR_TABULATE, ir_with_rows(s->job, whole, d->rows), IR_NONE, body, NULL, 0).items[0];
}

static ir_value *cut(const splitter *s, const division *d, ir_value *rank) {
  ir_builder *b = s->b;
  ir_value *row = ir_binary(b, IR_DIV, ir_binary(b, IR_MUL, rank, d->base), ir_int(b, s->request->ranks));
  return ir_binary(b, IR_MAX, ir_binary(b, IR_MIN, row, d->size), ir_int(b, 0));
}

static void divide(const splitter *s, division *d, ir_value *base, ir_value *size) {
  ir_builder *b = s->b;
  ir_value *zero = ir_int(b, 0), *is_last = ir_binary(b, IR_EQ, s->rank, ir_int(b, s->request->ranks - 1));
  d->base = ir_binary(b, IR_MAX, base, zero);
  d->size = size;
  d->first = cut(s, d, s->rank);
  ir_value *last = ir_select(b, is_last, size, cut(s, d, ir_binary(b, IR_ADD, s->rank, ir_int(b, 1))));
  d->rows = ir_binary(b, IR_MAX, ir_binary(b, IR_SUB, ir_binary(b, IR_MIN, last, size), d->first), zero);
}

static void define_size(const splitter *s, const ir_value *size) {
  division *d = s->divisions[size->id];
  if (d) divide(s, d, ir_get(s->r, d->family), ir_get(s->r, size));
}

void split_define(splitter *s, ir_values old, ir_values values, bool are_whole) {
  ir_bind_all(s->r, old, values);
  for (int i = 0; i < old.count; i++) define_size(s, old.items[i]);
  for (int i = 0; i < old.count; i++) {
    const ir_value *array = old.items[i];
    const division *d = division_of(s, array);
    if (!d) continue;
    ir_values sizes = ir_get_all(s->r, ir_sizes(array));
    s->wholes[array->id] = are_whole ? ir_reshape(s->b, values.items[i], sizes) : NULL;
    sizes.items[0] = d->rows;
    ir_bind(s->r, array,
            are_whole ? split_slice(s, s->wholes[array->id], d) : ir_reshape(s->b, values.items[i], sizes));
    if (!are_whole && s->is_gathered[array->id]) s->wholes[array->id] = gather(s, array);
  }
}

// Where a size changes, the target is a family of its own.
ir_values split_pass(splitter *s, ir_values values, ir_values targets, position at) {
  ir_values passed = {0};
  for (int i = 0; i < values.count; i++) {
    const division *from = division_of(s, values.items[i]), *to = division_of(s, targets.items[i]);
    bool fits = from && to && (from == to || (!from->offset && !to->offset));
    ir_value *value = fits ? ir_get(s->r, values.items[i])
                           : split_whole(s, values.items[i], at, "an array's number of rows changes here");
    if (to && !fits) {
      division own = {0};
      divide(s, &own, to->offset ? to->base : value->sizes[0], value->sizes[0]);
      value = split_slice(s, value, &own);
    }
    PUSH(s->job, passed, value);
  }
  return passed;
}

void split_replicate(splitter *s, const ir_node *node, const char *reason) {
  // These make an array from little, which each rank can then cut.
  bool only_makes = node->op == IR_LITERAL || node->op == IR_HISTOGRAM || node->op == IR_RESHAPE;
  for (int i = 0; i < node->results.count && !only_makes; i++)
    if (split_is_major(s, ir_result(node, i))) split_refuse(s, node->at, reason);
  needs n = split_survey(s, node, NULL);
  ir_values slabs = split_enter(s, node, &n, reason);
  if (n.columns.count)
    split_columns(s, node, &n);
  else if (!split_read(s, node))
    ir_copy_node(s->r, node);
  split_leave(s, &n, slabs);
  split_define(s, node->results, ir_get_all(s->r, node->results), true);
}

static const char *why_whole(const splitter *s, const ir_node *node) {
  switch (node->op) {
  case IR_LAUNCH: return "a kernel can touch any row; launch it on each rank's part, in an `spmd fn`";
  case IR_PRINT: return "`print` needs the whole array on one rank";
  case IR_RESHAPE: return "`reshape` changes the first axis, along which arrays are split";
  case IR_SCAN:
  case IR_FILTER:
  case IR_SCATTER:
  case IR_SORT:
  case IR_ARGSORT:
    return job_format(s->job, "`%s` needs the rows of other ranks, however far away", ir_ops[node->op].name);
  default: return "it reads a row that is not within a constant distance of the one that it computes";
  }
}

static void split_parallel(splitter *s, const ir_node *node) {
  const division *d = s->divisions[ir_arg(node, 0)->id];
  needs n = split_survey(s, node, d);
  ir_values slabs = split_enter(s, node, &n, why_whole(s, node));
  if (node->op != IR_TABULATE && node->op != IR_PUT) {
    split_total(s, node, &n);
    split_leave(s, &n, slabs);
    split_define(s, node->results, ir_get_all(s->r, node->results), true);
    return;
  }
  ir_values results = split_map(s, node, &n), operands = ir_rest(node->args, node->attr.rank);
  split_leave(s, &n, slabs);
  if (node->op == IR_PUT) {
    operands = ir_get_all(s->r, operands);
    results = ir_join(s->job, IR_VALUES(ir_put_block(s->b, operands.items[0], ir_rest(operands, 1), results.items[0])),
                      IR_NONE);
  }
  split_define(s, node->results, results, false);
}

// Whether the node only makes a divided array of the slabs' size: an EMPTY, or a RESHAPE that keeps the rows.
static bool split_shape(splitter *s, const ir_node *node) {
  const ir_value *result = ir_result(node, 0), *source = ir_arg(node, 0);
  const division *to = division_of(s, result), *from = division_of(s, source);
  if (!to) return false;
  if (node->op == IR_RESHAPE && from != to &&
      !(from && !from->offset && !to->offset && share_knows_equal(node, from->old_size, to->old_size)))
    return false;
  ir_values sizes = ir_get_all(s->r, ir_sizes(result));
  sizes.items[0] = to->rows;
  ir_value *slab =
      node->op == IR_EMPTY ? ir_empty(s->b, result->type, sizes) : ir_reshape(s->b, ir_get(s->r, source), sizes);
  split_define(s, node->results, IR_VALUES(slab), false);
  return true;
}

static bool split_node(ir_rewriter *r, const ir_node *node) {
  splitter *s = r->data;
  if (s->own_row) return split_column(s, node) || split_read(s, node);
  bool has_divided_rows = ir_is_parallel(node->op) && s->divisions[ir_arg(node, 0)->id];
  if (has_divided_rows && node->op == IR_TABULATE && node->results.count && !split_is_major(s, ir_result(node, 0)))
    has_divided_rows = !split_survey(s, node, NULL).columns.count;
  bool changes_divided = (node->op == IR_PUT || node->op == IR_UPDATE) && division_of(s, ir_result(node, 0));
  if (node->op == IR_IF)
    split_if(s, node);
  else if (node->op == IR_FOR || node->op == IR_WHILE)
    split_loop(s, node);
  else if (changes_divided && split_writes_tape(node))
    split_parallel(s, node);
  else if (changes_divided)
    (node->op == IR_PUT ? split_put : split_update)(s, node);
  else if (has_divided_rows && (node->op == IR_TABULATE || node->op == IR_REDUCE || node->op == IR_HISTOGRAM))
    split_parallel(s, node);
  else if ((node->op != IR_EMPTY && node->op != IR_RESHAPE) || !split_shape(s, node))
    split_replicate(s, node, why_whole(s, node));
  return true;
}

// The choice of what to divide.
typedef struct chooser {
  splitter *s;
  ir_values constants; // the families of constant sizes
  ir_values argument_families, argument_sizes;
  int highest_rank;
  bool generates; // some divided array has a size that comes from no array argument
} chooser;

static void choose_size(chooser *c, ir_value *size, bool is_argument) {
  splitter *s = c->s;
  if (s->divisions[size->id]) return;
  division *d = s->divisions[size->id] = NEW(s->job, division);
  offset_value sum = split_offset(size);
  *d = (division){.old_size = size, .family = size};
  if (!is_argument && sum.base && sum.offset >= -REACH_LIMIT && sum.offset <= REACH_LIMIT)
    *d = (division){.old_size = size, .family = sum.base, .offset = sum.offset};
  for (int i = 0; !is_argument && !sum.base && i < c->constants.count && d->family == size; i++) {
    int64_t offset = (int64_t)((uint64_t)sum.offset - ir_const_word(c->constants.items[i]).u);
    if (offset >= -FEW_ROWS && offset <= FEW_ROWS)
      *d = (division){.old_size = size, .family = c->constants.items[i], .offset = offset};
  }
  if (!sum.base && d->family == size) PUSH(s->job, c->constants, size);
  if (is_argument) PUSH(s->job, c->argument_families, size);
  c->generates |= ir_find(c->argument_sizes, d->family) < 0 && (!d->family->node || ir_is_const(d->family)) &&
                  !d->family->region->parent;
}

static void choose_shape(chooser *c, ir_values sizes) {
  if (!sizes.count) return;
  int64_t count = constant_count(sizes), rows = constant_count(ir_slice(sizes, 0, 1));
  bool is_little = (rows >= 0 && rows <= FEW_ROWS) || (count >= 0 && count <= SHARE_SMALL_ARRAY);
  // A slice of an argument of constant size goes with it, however small.
  for (int i = 0; i < c->argument_families.count && rows > 0; i++) {
    const ir_value *family = c->argument_families.items[i];
    is_little &= !ir_is_const(family) || rows > ir_const_word(family).i || 2 * rows <= ir_const_word(family).i;
  }
  if (!is_little) choose_size(c, sizes.items[0], false);
  if (c->s->divisions[sizes.items[0]->id] && sizes.count > c->highest_rank) c->highest_rank = sizes.count;
}

static void choose_in_region(chooser *c, const ir_region *region) {
  for (int i = 0; i < region->params.count; i++) choose_shape(c, ir_sizes(region->params.items[i]));
  IR_EACH_NODE(node, region) {
    if (ir_is_parallel(node->op) && node->op != IR_PUT) choose_shape(c, ir_space(node));
    for (int slot = 0; slot < 2 && node->regions[slot] && !runs_on_device(node->regions[slot]); slot++)
      choose_in_region(c, node->regions[slot]);
    for (int i = 0; i < node->results.count; i++) choose_shape(c, ir_sizes(ir_result(node, i)));
  }
}

static void choose_divisions(splitter *s, const ir_function *function) {
  chooser c = {.s = s};
  ir_values params = function->body->params;
  for (int i = 0; i < params.count; i++)
    c.argument_sizes = ir_join(s->job, c.argument_sizes, ir_sizes(params.items[i]));
  for (int i = 0; i < params.count; i++)
    if (params.items[i]->rank) choose_size(&c, params.items[i]->sizes[0], true);
  choose_in_region(&c, function->body);
  const share_sizes *sizes = &s->request->sizes;
  ir_values major = {0};
  for (int i = 0; i < params.count; i++) {
    // A small argument of a function that makes its own grid is only a table of coefficients.
    if (!(i < SHARE_PARAMETERS && sizes->is_large[i]) && (i != sizes->largest || c.generates)) continue;
    if (!major.count || params.items[i]->rank < s->major_rank) s->major_rank = params.items[i]->rank;
    PUSH(s->job, major, params.items[i]->sizes[0]);
  }
  if (!major.count) s->major_rank = c.highest_rank;
  for (int id = 0; id < function->value_count; id++) {
    division *d = s->divisions[id];
    if (d) d->is_side = ir_find(c.argument_families, d->family) >= 0 && ir_find(major, d->family) < 0;
  }
}

// Large arguments with equally many rows are divided alike, whatever their types say.
static const ir_function *equate_rows(job *j, const ir_function *function, const share_sizes *sizes) {
  ir_rewriter *r = ir_rewriter_new(ir_begin(j), function);
  ir_copy_params(r);
  ir_values params = r->b->function->body->params;
  for (int i = 0; i < params.count && i < SHARE_PARAMETERS; i++)
    if (sizes->has_same_rows[i])
      ir_check(r->b, IR_CHECK_SIZE,
               ir_binary(r->b, IR_EQ, params.items[i]->sizes[0], params.items[sizes->largest]->sizes[0]),
               "internal error: two arguments' rows differ", IR_NONE);
  return ir_finish(r->b, ir_inline(r, function->body, IR_NONE));
}

// A PUT of many rows is a map over the whole array, which can then be a stage of a stencil.
static bool spread_put(ir_rewriter *r, const ir_node *node) {
  if (node->op != IR_PUT || runs_on_device(node->parent) || ir_equals(ir_arg(node, 0), 1) || split_writes_tape(node))
    return false;
  ir_builder *b = r->b;
  ir_value *array = ir_get(r, ir_arg(node, node->attr.rank)), *inside = ir_bool(b, true);
  ir_values indices = ir_open_indexed(b, array->rank)->params, places = {0};
  for (int axis = 0; axis < array->rank; axis++) {
    ir_value *place = ir_binary(b, IR_SUB, indices.items[axis], ir_get(r, ir_arg(node, node->attr.rank + 1 + axis)));
    inside = ir_binary(b, IR_AND, inside, ir_binary(b, IR_LE, ir_int(b, 0), place));
    inside = ir_binary(b, IR_AND, inside, ir_binary(b, IR_LT, place, ir_get(r, ir_arg(node, axis))));
    PUSH(b->job, places, place);
  }
  ir_open_branch(b);
  ir_region *changed = ir_close(b, ir_inline(r, node->regions[0], places));
  ir_open_branch(b);
  ir_region *kept = ir_close(b, IR_VALUES(ir_index(b, array, indices)));
  ir_region *body = ir_close(b, ir_if(b, inside, changed, kept));
  ir_bind_all(r, node->results, ir_parallel(b, IR_TABULATE, ir_sizes(array), IR_NONE, body, NULL, 0));
  return true;
}

// Slices and rows must have become the indices of their readers. No device has a say, since ranks may differ in theirs.
static const ir_function *prepare(job *j, const ir_function *source) {
  const optimiser *o = &(optimiser){.job = j, .target = &(opt_target){0}};
  const ir_function *function = simplify(o, remove_checks(o, settle_invariants(o, simplify(o, source))));
  function = ir_transform(j, split_turn_tapes(j, function), spread_put, NULL);
  for (int round = 0, before = -1; round < FUSION_ROUNDS && function->node_count != before; round++) {
    before = function->node_count;
    function = simplify(o, fuse(o, function));
  }
  return ir_transform(j, remove_checks(o, function), NULL, NULL);
}

static void define_params(splitter *s, const ir_region *body) {
  ir_builder *b = s->b;
  share_params(s->r);
  s->rank = ir_own_rank(b, s->request->ranks);
  IR_EACH_NODE(node, body) {
    if (node->op == IR_CONST) define_size(s, ir_result(node, 0));
  }
  for (int i = 0; i < body->params.count; i++) define_size(s, body->params.items[i]);
  // The CHECKs that made two sizes one come before anything relies on it.
  IR_EACH_NODE(node, body) {
    if (ir_is_scalar_op(node->op) || is_check(node)) ir_visit(s->r, node);
    if (node->op != IR_CONST && !ir_is_scalar_op(node->op) && !is_check(node)) break;
    s->r->live_node[node->id] = false;
  }
  for (int i = 0; i < body->params.count; i++) {
    const ir_value *param = body->params.items[i];
    if (!param->rank) continue;
    division *d = s->divisions[param->sizes[0]->id];
    d->rows = ir_get(s->r, param)->sizes[0];
    // Range analysis learns from it.
    ir_check(b, IR_CHECK_SIZE, ir_binary(b, IR_LE, ir_binary(b, IR_ADD, d->first, d->rows), d->size),
             "internal error: a rank's rows end after the array's", IR_NONE);
    if (s->is_gathered[param->id]) s->wholes[param->id] = gather(s, param);
  }
}

static int find_loop_end(const splitter *s, const ir_function *function) {
  if (s->checkpointed_loops != 1 || s->checkpointed->op != IR_FOR) return -1;
  const ir_value *end = ir_arg(s->checkpointed, 1);
  bool is_alone = !end->node && !end->region->parent && find_uses(s->job, function)->of[end->id].count == 1;
  return is_alone && !s->divisions[end->id] ? end->index : -1;
}

static share attempt(splitter *s, const ir_function *function) {
  s->r = ir_rewriter_new(s->b = ir_begin(s->job), function);
  ir_keep_everything(s->r);
  s->r->hook = split_node;
  s->r->data = s;
  s->wholes = NEW_ARRAY(s->job, ir_value *, function->value_count);
  s->checkpointed_loops = 0;
  s->saved_variables = 0;
  define_params(s, function->body);
  ir_values results = function->body->yields;
  share made = {.is_part = NEW_ARRAY(s->job, bool, results.count)};
  made.function = ir_finish(s->b, ir_inline(s->r, function->body, IR_NONE));
  for (int i = 0; i < results.count; i++) made.is_part[i] = division_of(s, results.items[i]) != NULL;
  made.loop_end = find_loop_end(s, function);
  return made;
}

static share split_function(job *j, const ir_function *source, const share_request *request) {
  const ir_function *function = prepare(j, equate_rows(j, source, &request->sizes));
  ir_constant *constants = NEW_ARRAY(j, ir_constant, OPT_CONSTANT_COUNT);
  opt_constants(&(opt_target){.exact = true}, constants);
  splitter s = {.job = j, .request = request, .library = request->library(j, constants, OPT_CONSTANT_COUNT)};
  s.divisions = NEW_ARRAY(j, division *, function->value_count);
  s.is_gathered = NEW_ARRAY(j, bool, function->value_count);
  s.reads = NEW_ARRAY(j, array_read, function->node_count);
  choose_divisions(&s, function);
  // The first attempt finds the arrays to gather, and the second gathers each once, where it is made.
  attempt(&s, function);
  share made = attempt(&s, function);
  if (request->checkpoints && !s.checkpointed_loops)
    job_fail(j, FAILURE_REFUSED, (position){0}, "checkpoints need a loop over arrays, and this function has none");
  made.saved_variables = s.saved_variables;
  return made;
}

typedef struct trial {
  const ir_function *source;
  const share_request *request;
  share made;
} trial;

static void split_as_written(job *j, void *data) {
  trial *t = data;
  t->made = split_function(j, t->source, t->request);
}

// A checkpoint names the loops as they are written, so those are raised to maps only where they cannot be split.
share share_split(job *j, const ir_function *source, const share_request *request) {
  trial t = {.source = source, .request = request};
  if (job_run(j->memory, &(failure){0}, split_as_written, &t)) return t.made;
  opt_run run = {.last_pass = "interiors"};
  const optimiser o = {.job = j, .target = &(opt_target){.exact = true}, .run = &run};
  return split_function(j, optimise(&o, source), request);
}
