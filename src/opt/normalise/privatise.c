// Privatisation: a loop that could not be raised, but whose turns only add to what it carries, is dealt out to workers.
// Each runs its turns as they are written, on totals of its own, and those are combined at the end.
//
//   for photon in 0..n { while is_inside(at) { at = step(at); tally[cell(at)] += 1; } }
#include "analysis/traits.h"
#include "opt/normalise/accumulators.h"
#include "opt/normalise/recurrences.h"

// Of all the workers' arrays together, in elements; and the work that each of those should stand for.
enum { MOST_PRIVATE = 1 << 26, WORK_EACH = 32, LEAST_WORK = 1 << 20 };
// The threads that a GPU can use, and those that beat the parallel work within a turn.
enum { GPU_THREADS = 1 << 15, BUSY_THREADS = 1 << 12 };

// For each member; or NULL.
static ir_op *operators_of(const survey *all, const ir_node *loop) {
  job *j = all->job;
  if (!is_counted(loop) || runs_on_device(loop->parent) || !makes_array(loop) ||
      ir_contains(loop->regions[0], keeps_its_order))
    return NULL;
  const recurrence *scalars = find_recurrences(all, loop);
  ir_op *ops = NEW_ARRAY(j, ir_op, loop->results.count);
  for (int i = 0; i < loop->results.count; i++) {
    const ir_value *member = ir_result(loop, i);
    web w = member->rank ? find_web(all, loop, i) : (web){0};
    ops[i] = member->rank                          ? accumulating_operator(all, &w)
             : scalars[i].kind == RECURRENCE_TOTAL ? scalars[i].op
                                                   : IR_OP_COUNT;
    if (ops[i] == IR_OP_COUNT || (ops[i] == IR_MUL && ir_is_float(member->type))) return NULL;
  }
  return ops;
}

static bool is_large(const ir_node *node) {
  enum { SMALL_SPACE = 256 };
  int64_t count = is_parallel(node) ? constant_count(ir_space(node)) : 0;
  return count < 0 || count > SMALL_SPACE;
}

static ir_value *count_workers(ir_rewriter *r, const ir_node *loop, ir_value *trips, ir_value **pays) {
  const opt_target *target = ((const survey *)r->data)->optimiser->target;
  ir_builder *b = r->b;
  ir_value *size = ir_int(b, 1);
  for (int i = 0; i < loop->results.count; i++)
    size = ir_binary(b, IR_ADD, size, ir_product(b, ir_get_all(r, ir_sizes(ir_result(loop, i)))));
  ir_value *work =
      ir_binary(b, IR_MUL, ir_binary(b, IR_MIN, trips, ir_int(b, INT32_MAX)), ir_int(b, region_cost(loop->regions[0])));
  ir_value *room = ir_binary(b, IR_MIN, ir_binary(b, IR_DIV, work, ir_int(b, WORK_EACH)), ir_int(b, MOST_PRIVATE));
  ir_value *workers =
      ir_binary(b, IR_MIN, ir_binary(b, IR_DIV, room, size), ir_int(b, target->gpu ? GPU_THREADS : target->workers));
  workers = ir_binary(b, IR_MIN, workers, ir_binary(b, IR_DIV, trips, ir_int(b, target->gpu ? 1 : 16)));
  int64_t least = !ir_contains(loop->regions[0], is_large) ? 2 : target->gpu ? BUSY_THREADS : target->workers;
  *pays = ir_binary(b, IR_AND, ir_binary(b, IR_LE, ir_int(b, least < 2 ? 2 : least), workers),
                    ir_binary(b, IR_LE, ir_int(b, LEAST_WORK), work));
  *pays = ir_decide(b, *pays);
  return workers;
}

static ir_value *filled(ir_builder *b, ir_values sizes, ir_value *element) {
  if (!sizes.count) return element;
  ir_region *body = ir_open_indexed(b, sizes.count);
  ir_close(b, IR_VALUES(element));
  return ir_parallel(b, IR_TABULATE, sizes, IR_NONE, body, NULL, 0).items[0];
}

static ir_value *combined(ir_builder *b, ir_op op, ir_value *start, ir_value *parts) {
  ir_region *map = start->rank ? ir_open_indexed(b, start->rank) : NULL, *terms = ir_open_indexed(b, 1);
  ir_values at = map ? map->params : IR_NONE;
  ir_value *term = ir_index(b, parts, ir_join(b->job, terms->params, at));
  ir_value *total = reduce_by(b, op, IR_VALUES(parts->sizes[0]), term, 0);
  total = ir_binary(b, op, map ? ir_index(b, start, at) : start, total);
  return map ? ir_parallel(b, IR_TABULATE, ir_sizes(start), IR_NONE, ir_close(b, IR_VALUES(total)), NULL, 0).items[0]
             : total;
}

// The workers take the turns in rotation, which evens out a triangle; but a CPU's short turns go in stretches.
static ir_values share_of(ir_rewriter *r, const ir_node *loop, ir_value *worker, ir_value *workers, ir_value *trips) {
  ir_builder *b = r->b;
  if (((const survey *)r->data)->optimiser->target->gpu || region_cost(loop->regions[0]) > LOOP_TURNS)
    return ir_join(b->job, IR_VALUES(worker, trips, workers), IR_NONE);
  ir_value *each = ir_binary(b, IR_CDIV, trips, workers), *from = ir_binary(b, IR_MUL, worker, each);
  return ir_join(b->job, IR_VALUES(from, ir_binary(b, IR_MIN, ir_binary(b, IR_ADD, from, each), trips), ir_int(b, 1)),
                 IR_NONE);
}

static bool privatise_loop(ir_rewriter *r, const ir_node *node) {
  const ir_op *ops = operators_of(r->data, node);
  if (!ops) return false;
  ir_builder *b = r->b;
  ir_values bounds = ir_get_all(r, ir_bounds(node)), starts = ir_get_all(r, ir_starts(node));
  ir_value *trips = trip_count(b, bounds, false), *pays = NULL, *workers = count_workers(r, node, trips, &pays);
  if (!ir_equals(pays, 1) && (ir_is_const(pays) || b->oracle || !has_host_bounds(r->data, node))) return false;
  if (!ir_is_const(pays)) ir_open_branch(b);
  ir_region *body = ir_open_indexed(b, 1);
  ir_values own = ir_list(b->job, starts.count);
  for (int i = 0; i < starts.count; i++)
    PUSH(b->job, own, filled(b, ir_sizes(starts.items[i]), ir_identity(b, ops[i], starts.items[i]->type)));
  ir_loop *turns = ir_begin_loop(b, share_of(r, node, body->params.items[0], workers, trips), IR_LIBRARY);
  carry_all(b, turns, own);
  ir_value *index = ir_binary(b, IR_ADD, bounds.items[0], ir_binary(b, IR_MUL, turns->index, bounds.items[2]));
  r->hook = NULL;
  ir_values yields = ir_inline(r, node->regions[0], ir_join(b->job, IR_VALUES(index), turns->carried));
  r->hook = privatise_loop;
  b->at = node->at;
  ir_close(b, ir_end_loop(b, turns, ir_bool(b, true), ir_rest(yields, 1)));
  ir_values parts = ir_parallel(b, IR_TABULATE, IR_VALUES(workers), IR_NONE, body, NULL, IR_SEPARATE | IR_RAISED);
  for (int i = 0; i < starts.count; i++)
    ir_bind(r, ir_result(node, i), combined(b, ops[i], starts.items[i], parts.items[i]));
  if (!ir_is_const(pays)) end_version(r, node, pays);
  opt_remark_on(((const survey *)r->data)->optimiser, node->at, OPT_LOOP, NULL);
  return true;
}

const ir_function *privatise_loops(const optimiser *o, const ir_function *source) {
  if (!o->target->workers || !ir_contains(source->body, is_users_loop)) return source;
  survey *all = survey_of(o, source);
  return carry_out(all, privatise_loop, all);
}
