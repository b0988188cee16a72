// Lowers what repeats or chooses inside a kernel: maps and reductions become loops, and arrays that pass through
// branches and loops stay in one storage wherever they can.
#include "analysis/traits.h"
#include "opt/lower/lowerer.h"

// A sum of floats is taken in runs, and runs of runs, which keeps it about as accurate as a pairwise one.
enum { RUN = 128, LANES_RUN = 1024, SHORT_LOOP = 64, CHEAP_LOOP = 2000 };

ir_loop *begin_count(ir_builder *b, ir_value *count, unsigned flags) {
  ir_loop *loop = ir_begin_for(b, ir_int(b, 0), count, ir_int(b, 1));
  loop->flags = flags | IR_LIBRARY;
  return loop;
}

void end_count(ir_builder *b, ir_loop *loop) { ir_end_loop(b, loop, ir_bool(b, true), IR_NONE); }

// Turns that make arrays share their storages, and those that print keep their order.
static bool ties_turns(const ir_node *node) { return makes_array(node) || node->op == IR_PRINT; }

static unsigned lanes_flag(const ir_node *node) {
  return ir_contains(node->regions[0], ties_turns) || ir_contains(node->regions[1], ties_turns) ? 0 : IR_LANES;
}

static void make_homes(lowerer *l, ir_values arrays) {
  for (int i = 0; i < arrays.count; i++) {
    set_storage(l, arrays.items[i], storage_new(l, arrays.items[i]));
    storage_reserve(l, storage_of(l, arrays.items[i]), element_count(l, arrays.items[i]));
  }
}

// The new scalars among a region's yields. Its arrays are in their storages.
static ir_values run_region(lowerer *l, const ir_region *region, ir_values args) {
  ir_bind_all(l->r, ir_slice(region->params, 0, args.count), args);
  ir_visit_nodes(l->r, region);
  ir_values scalars = ir_list(l->b->job, region->yields.count);
  for (int i = 0; i < region->yields.count; i++)
    if (!region->yields.items[i]->rank) PUSH(l->b->job, scalars, ir_get(l->r, region->yields.items[i]));
  return scalars;
}

// Writes a yield, a scalar or a row, to its place in a result.
static void put_yield(lowerer *l, const ir_value *result, ir_value *place, const ir_value *yield) {
  ir_builder *b = l->b;
  if (!yield->rank) {
    storage_store(l, storage_of(l, result), place, ir_get(l->r, yield));
    return;
  }
  ir_value *count = element_count(l, yield), *start = ir_binary(b, IR_MUL, place, count);
  ir_loop *loop = begin_count(b, count, IR_LANES);
  storage_store(l, storage_of(l, result), ir_binary(b, IR_ADD, start, loop->index),
                storage_load(l, storage_of(l, yield), loop->index));
  end_count(b, loop);
}

void lower_tabulate(lowerer *l, const ir_node *node) {
  ir_builder *b = l->b;
  int rank = node->attr.rank;
  if (node->op == IR_PUT)
    set_storage(l, ir_result(node, 0), storage_to_change(l, node, rank, ir_result(node, 0)));
  else
    make_homes(l, node->results);
  ir_values space = ir_get_all(l->r, ir_space(node)), indices = {0};
  int64_t count = constant_count(space);
  bool unrolls =
      l->all->target.gpu && count >= 0 && count <= SHORT_LOOP && count * region_cost(node->regions[0]) <= CHEAP_LOOP;
  ir_loop *loops[IR_MAX_RANK] = {0};
  for (int axis = 0; axis < rank; axis++) {
    loops[axis] = begin_count(b, space.items[axis], unrolls ? IR_UNROLL : axis == rank - 1 ? lanes_flag(node) : 0);
    PUSH(b->job, indices, loops[axis]->index);
  }
  run_region(l, node->regions[0], indices);
  if (node->op == IR_PUT) {
    space = ir_get_all(l->r, ir_sizes(ir_result(node, 0)));
    for (int axis = 0; axis < indices.count; axis++)
      indices.items[axis] = ir_binary(b, IR_ADD, ir_get(l->r, ir_arg(node, rank + 1 + axis)), indices.items[axis]);
  }
  for (int i = 0; i < node->results.count; i++)
    put_yield(l, ir_result(node, i), ir_flatten(b, space, indices), node->regions[0]->yields.items[i]);
  for (int axis = rank - 1; axis >= 0; axis--) end_count(b, loops[axis]);
}

static ir_values combine(lowerer *l, const ir_node *node, ir_values left, ir_values right) {
  return run_region(l, node->regions[1], ir_join(l->b->job, left, right));
}

// SIMD lanes divide a run among them, so it can be longer.
static int64_t run_length(const lowerer *l, const ir_node *node) {
  const opt_target *target = &l->all->target;
  return !target->gpu && !target->scalar && commutes(node) && lanes_flag(node) ? LANES_RUN : RUN;
}

static bool may_round(const ir_node *reduce) {
  for (int i = 0; i < reduce->regions[1]->yields.count; i++) {
    ir_op op = ir_plain_operator(reduce->regions[1], i);
    if (ir_is_float(ir_result(reduce, i)->type) && op != IR_MIN && op != IR_MAX) return true;
  }
  return false;
}

// A reduction has a loop for each axis, which spares it divisions, unless one index does for all.
typedef struct reduction {
  const ir_node *node;
  ir_values axes;
  ir_values indices; // of the loops that are open
} reduction;

static ir_values reduce_axis(lowerer *l, reduction r);

// The total of terms from..to of the next axis, in runs of `step`, each of which is taken in shorter runs.
static ir_values reduce_runs(lowerer *l, reduction r, ir_value *from, ir_value *to, int64_t step) {
  ir_builder *b = l->b;
  const ir_node *node = r.node;
  ir_values neutrals = ir_get_all(l->r, ir_rest(node->args, node->attr.rank)), terms = {0};
  bool is_last = r.indices.count == r.axes.count - 1;
  ir_region *op = NULL;
  if (step == 1 && is_last && commutes(node) && lanes_flag(node)) {
    op = ir_open_operator(b, neutrals);
    ir_close(b, combine(l, node, op->params, IR_NONE));
  }
  ir_loop *loop = ir_begin_for(b, from, to, ir_int(b, step));
  loop->combine = op;
  loop->flags = IR_LIBRARY | (op ? IR_LANES : 0);
  for (int i = 0; i < neutrals.count; i++) ir_carry(b, loop, neutrals.items[i]);
  if (step == 1) r.indices = ir_join(b->job, r.indices, IR_VALUES(loop->index));
  if (step > 1) {
    ir_value *end = ir_binary(b, IR_MIN, ir_binary(b, IR_ADD, loop->index, ir_int(b, step)), to);
    terms = reduce_runs(l, r, loop->index, end, step / run_length(l, node));
  } else if (!is_last) {
    terms = reduce_axis(l, r);
  } else {
    ir_values space = ir_get_all(l->r, ir_space(node));
    terms = run_region(l, node->regions[0], r.axes.count > 1 ? r.indices : ir_unflatten(b, space, loop->index));
    for (int i = neutrals.count; i < terms.count; i++)
      storage_store(l, storage_of(l, ir_result(node, i)), ir_flatten(b, r.axes, r.indices), terms.items[i]);
  }
  return ir_end_loop(b, loop, ir_bool(b, true), combine(l, node, loop->carried, ir_slice(terms, 0, neutrals.count)));
}

static ir_values reduce_axis(lowerer *l, reduction r) {
  ir_value *size = r.axes.items[r.indices.count];
  int64_t count = constant_count(IR_VALUES(size)), step = 1, run = run_length(l, r.node);
  int levels = !may_round(r.node) ? 0 : r.axes.count > 1 ? 1 : run == RUN ? 3 : 2;
  for (int level = 0; level < levels && (count < 0 || count > step * run); level++) step *= run;
  return reduce_runs(l, r, ir_int(l->b, 0), size, step);
}

void lower_reduce(lowerer *l, const ir_node *node) {
  int totals = node->args.count - node->attr.rank;
  make_homes(l, ir_rest(node->results, totals));
  ir_values axes = ir_get_all(l->r, ir_space(node));
  ir_value *count = ir_product(l->b, axes);
  reduction r = {node, is_flat(l->all->uses, node) ? ir_view(&count, 1) : axes, IR_NONE};
  ir_bind_all(l->r, ir_slice(node->results, 0, totals), reduce_axis(l, r));
}

static ir_values arrays_among(job *j, ir_values values, bool arrays) {
  ir_values chosen = {0};
  for (int i = 0; i < values.count; i++)
    if ((values.items[i]->rank > 0) == arrays) PUSH(j, chosen, values.items[i]);
  return chosen;
}

static storage **storages_of(lowerer *l, ir_values arrays) {
  storage **storages = NEW_ARRAY(l->b->job, storage *, arrays.count);
  for (int i = 0; i < arrays.count; i++) storages[i] = storage_of(l, arrays.items[i]);
  return storages;
}

// The array from outside the IF that a yield is a changed form of, or NULL.
static const ir_value *origin(const ir_value *array, const ir_node *choice) {
  while (array->region->depth > choice->parent->depth) {
    const ir_node *node = array->node;
    if (node->op == IR_IF) {
      const ir_value *first = origin(node->regions[0]->yields.items[array->index], choice);
      if (first) return first;
      array = node->regions[1]->yields.items[array->index];
    } else if (node->op == IR_UPDATE || node->op == IR_PUT) {
      array = ir_arg(node, node->attr.rank);
    } else if (node->op == IR_FOR || node->op == IR_WHILE) {
      array = ir_starts(node).items[array->index];
    } else {
      return NULL;
    }
  }
  return array;
}

static storage *storage_of_choice(lowerer *l, const ir_node *node, const ir_value *result) {
  for (int slot = 0; slot < 2; slot++) {
    const ir_value *outer = origin(node->regions[slot]->yields.items[result->index], node);
    storage *place = outer ? storage_of(l, outer) : NULL;
    bool suits = place && place->owned && !used_after(l->all->uses, outer, node) &&
                 (place->extent || ir_same_values(ir_sizes(outer), ir_sizes(result)));
    for (int i = 0; suits && i < result->index; i++)
      suits = !ir_result(node, i)->rank || storage_of(l, ir_result(node, i)) != place;
    if (suits) return place;
  }
  return storage_new(l, result);
}

void lower_if(lowerer *l, const ir_node *node) {
  ir_builder *b = l->b;
  ir_values arrays = arrays_among(b->job, node->results, true);
  for (int i = 0; i < arrays.count; i++) set_storage(l, arrays.items[i], storage_of_choice(l, node, arrays.items[i]));
  ir_region *branches[2];
  for (int slot = 0; slot < 2; slot++) {
    ir_open_branch(b);
    ir_values scalars = run_region(l, node->regions[slot], IR_NONE);
    copy_arrays(l, arrays_among(b->job, node->regions[slot]->yields, true), storages_of(l, arrays));
    branches[slot] = ir_close(b, scalars);
  }
  ir_bind_all(l->r, arrays_among(b->job, node->results, false),
              ir_if(b, ir_get(l->r, ir_arg(node, 0)), branches[0], branches[1]));
}

void lower_loop(lowerer *l, const ir_node *node) {
  ir_builder *b = l->b;
  ir_values carried = ir_carried(node), bounds = ir_get_all(l->r, ir_bounds(node));
  for (int i = 0; i < carried.count; i++) {
    if (!carried.items[i]->rank) continue;
    set_storage(l, carried.items[i], storage_to_change(l, node, bounds.count + i, carried.items[i]));
    set_storage(l, ir_result(node, i), storage_of(l, carried.items[i]));
  }
  ir_values starts = ir_get_all(l->r, arrays_among(b->job, ir_starts(node), false));
  ir_loop *loop = ir_begin_loop(b, bounds, node->attr.flags & ~(unsigned)IR_LANES);
  for (int i = 0; i < starts.count; i++) ir_carry(b, loop, starts.items[i]);
  ir_bind_all(l->r, arrays_among(b->job, carried, false), loop->carried);
  ir_values scalars = run_region(l, node->regions[0], ir_view(&loop->index, bounds.count ? 1 : 0));
  copy_arrays(l, arrays_among(b->job, ir_nexts(node), true), storages_of(l, arrays_among(b->job, carried, true)));
  ir_bind_all(l->r, arrays_among(b->job, node->results, false),
              ir_end_loop(b, loop, scalars.items[0], ir_rest(scalars, 1)));
}

bool needs_own_lowering(const ir_node *node) { return ir_node_contains(node, ties_turns); }
