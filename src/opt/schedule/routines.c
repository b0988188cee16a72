// Chooses between the plain version of each of the library's routines and its version for the device. It comes before
// all other passes, so that they fuse and schedule whichever is chosen together with the user's code. A routine that
// takes batches leaves the map that it is in:
//
//   tabulate(q, z => abs(fft(f(z))))   becomes   let y = fft(tabulate(q, f)); tabulate(q, z => abs(y[z]))
#include <string.h>

#include "analysis/traits.h"
#include "opt/passes.h"

enum { MOST_ROUNDS = 32 };

typedef struct chooser {
  const optimiser *optimiser;
  bool waits; // a routine that may yet leave its map stays for the next round
  bool has_lifted;
  const ir_node *lifted; // while its map is copied; `batches` are its results for all rows, and `row` is this one
  ir_values batches;
  ir_value *row;
} chooser;

static bool is_routine(const ir_node *node) { return node->op == IR_ROUTINE; }

// Launches behind a condition get the flags `if_chosen`.
static void name_launches_from(ir_node *node, unsigned flags, unsigned if_chosen) {
  for (; node; node = node->next) {
    if (is_launch(node) && !node->attr.schedule) node->attr.schedule = "routine";
    if (is_launch(node)) node->attr.flags |= flags;
    for (int slot = 0; slot < 2 && !is_launch(node) && node->regions[slot]; slot++)
      name_launches_from(node->regions[slot]->first, node->op == IR_IF ? if_chosen : flags, if_chosen);
  }
}

// The device's version is told whether it would run inside a thread. It gives nothing if it declines.
static ir_values call_version(ir_rewriter *r, const ir_node *node, ir_values args, bool is_inside) {
  job *j = r->b->job;
  ir_library *library = ((const chooser *)r->data)->optimiser->library;
  LIST(ir_operand) operands = {0};
  PUSH(j, operands, value_operand(j, ir_bool(r->b, is_inside)));
  for (int i = 0, parts; i < args.count; i += parts) {
    parts = node->attr.word.u >> i & 1 ? 2 : 1;
    PUSH(j, operands,
         ((ir_operand){.kind = parts == 2 ? IR_OPERAND_COMPLEX : IR_OPERAND_VALUE,
                       .values = ir_slice(args, i, i + parts)}));
  }
  const char *name = node->attr.text, *colon = strchr(name, ':');
  const ir_node *last = r->b->region->last;
  r->b->at = node->at;
  ir_values results = library->call(library, r->b, job_string(j, name, (size_t)(colon - name)), colon + 1,
                                    operands.items, operands.count);
  // A C compiler takes seconds over a transform of unknown length, so only the kernels that are reached are built.
  bool is_gpu = ((const chooser *)r->data)->optimiser->target->gpu;
  name_launches_from(last ? last->next : r->b->region->first, 0, is_gpu ? 0 : IR_VARIANT);
  return results;
}

static bool has_outer_shapes(ir_values values, const ir_node *map) {
  for (int i = 0; i < values.count; i++) {
    ir_values scalars = values.items[i]->rank ? ir_sizes(values.items[i]) : ir_slice(values, i, i + 1);
    for (int k = 0; k < scalars.count; k++)
      if (ir_within(scalars.items[k]->region, map->regions[0])) return false;
    if (values.items[i]->rank + map->attr.rank > IR_MAX_RANK) return false;
  }
  return true;
}

// The first routine that can leave the map, or NULL. The map's body is then copied twice, so it may have no effects.
static const ir_node *find_liftable(ir_rewriter *r, const ir_node *map) {
  if (map->op != IR_TABULATE || runs_on_device(map->parent) || ir_contains(map->regions[0], is_pinned)) return NULL;
  IR_EACH_NODE(node, map->regions[0]) {
    if (!is_routine(node) || !node->attr.kind || !r->live_node[node->id] || !has_outer_shapes(node->args, map))
      continue;
    const ir_value *array = ir_arg(node, 0);
    int64_t most = ((const chooser *)r->data)->optimiser->target->memory_bytes / 16 / ir_type_size(array->type);
    ir_value *count = ir_cast(r->b, IR_F64, ir_product(r->b, ir_get_all(r, ir_space(map))));
    count = ir_binary(r->b, IR_MUL, count, ir_cast(r->b, IR_F64, ir_product(r->b, ir_get_all(r, ir_sizes(array)))));
    return ir_equals(ir_decide(r->b, ir_binary(r->b, IR_LE, count, ir_number(r->b, IR_F64, most))), 0) ? NULL : node;
  }
  return NULL;
}

// The routine's operands for all rows of the map.
static ir_values batch_operands(ir_rewriter *r, const ir_node *map, const ir_node *routine) {
  ir_builder *b = r->b;
  ir_values space = ir_get_all(r, ir_space(map)), arrays = {0};
  ir_bind_all(r, map->regions[0]->params, ir_open_indexed(b, space.count)->params);
  for (const ir_node *node = map->regions[0]->first; node != routine; node = node->next) ir_visit(r, node);
  ir_values args = ir_get_all(r, routine->args);
  for (int i = 0; i < args.count; i++)
    if (args.items[i]->rank)
      PUSH(b->job, arrays, ir_reshape(b, args.items[i], ir_get_all(r, ir_sizes(ir_arg(routine, i)))));
  b->at = map->at;
  arrays = ir_parallel(b, IR_TABULATE, space, IR_NONE, ir_close(b, arrays), NULL, 0);
  for (int i = 0, next = 0; i < args.count; i++) {
    if (!args.items[i]->rank) continue;
    ir_values sizes = ir_get_all(r, ir_sizes(ir_arg(routine, i)));
    sizes.items[0] = ir_binary(b, IR_MUL, ir_product(b, space), sizes.items[0]);
    args.items[i] = ir_reshape(b, arrays.items[next++], sizes);
  }
  return args;
}

static void bind_row(ir_rewriter *r, const chooser *c) {
  ir_builder *b = r->b;
  ir_values sizes = ir_get_all(r, ir_sizes(ir_result(c->lifted, 0))), elements = {0};
  ir_values indices = ir_join(b->job, ir_open_indexed(b, sizes.count)->params, IR_NONE);
  indices.items[0] = ir_equals(sizes.items[0], 1)
                         ? c->row
                         : ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, c->row, sizes.items[0]), indices.items[0]);
  for (int i = 0; i < c->batches.count; i++) PUSH(b->job, elements, ir_index(b, c->batches.items[i], indices));
  ir_bind_all(r, c->lifted->results, ir_parallel(b, IR_TABULATE, sizes, IR_NONE, ir_close(b, elements), NULL, 0));
}

static bool lift_routine(ir_rewriter *r, const ir_node *map) {
  chooser *c = r->data;
  if (map == c->lifted) {
    bind_row(r, c);
    return true;
  }
  const ir_node *routine = find_liftable(r, map);
  if (!routine) return false;
  ir_builder *b = r->b;
  ir_values space = ir_get_all(r, ir_space(map));
  c->batches = call_version(r, routine, batch_operands(r, map, routine), false);
  c->lifted = routine;
  c->has_lifted = true;
  ir_region *body = ir_open_indexed(b, space.count);
  c->row = ir_flatten(b, space, body->params);
  ir_close(b, ir_compact(b->job, ir_inline(r, map->regions[0], body->params)));
  c->lifted = NULL;
  b->at = map->at;
  ir_bind_live(r, map->results, ir_parallel(b, IR_TABULATE, space, IR_NONE, body, NULL, map->attr.flags));
  return true;
}

static bool choose_routine(ir_rewriter *r, const ir_node *node) {
  if (!is_routine(node)) return false;
  const chooser *c = r->data;
  bool is_inside = runs_on_device(node->parent);
  if (c->waits && node->attr.kind && is_inside) return false;
  ir_values results =
      c->optimiser->target->exact ? IR_NONE : call_version(r, node, ir_get_all(r, node->args), is_inside);
  if (!results.count) results = ir_inline(r, node->regions[0], IR_NONE);
  for (int i = 0; i < results.count; i++) {
    const ir_value *old = ir_result(node, i);
    ir_bind(r, old, old->rank ? ir_reshape(r->b, results.items[i], ir_get_all(r, ir_sizes(old))) : results.items[i]);
  }
  return true;
}

const ir_function *choose_routines(const optimiser *o, const ir_function *function) {
  if (!ir_contains(function->body, is_routine)) return function;
  chooser c = {.optimiser = o, .waits = !o->target->exact, .has_lifted = true};
  function = opt_transform(o, tidy(o, settle_invariants(o, function)), choose_routine, &c);
  for (int round = 0; round < MOST_ROUNDS && c.has_lifted && ir_contains(function->body, is_routine); round++) {
    c.has_lifted = false;
    function = opt_transform(o, tidy(o, function), lift_routine, &c);
  }
  c.waits = false;
  return opt_transform(o, function, choose_routine, &c);
}
