// A long loop whose turns need only the turn a fixed lag before is that many loops, and a GPU gives each a thread.
//
//   for i in lag..n { y[i] += gain * y[i - lag]; }
#include "analysis/bounds.h"
#include "analysis/traits.h"
#include "opt/normalise/webs.h"

// Whether the array is assigned at the index, give or take a constant, and otherwise only read `lag` before that. A lag
// of zero is not known yet.
static bool keeps_to_lag(const web *w, affine *lag) {
  if (w->fault || w->writes.count != 1 || w->writes.items->node->op != IR_UPDATE) return false;
  affine place = affine_of(w->writes.items->starts[0]);
  if (!affine_is_outside(affine_add(place, affine_atom(index_of(w->loop)), -1), w->loop->regions[0])) return false;
  for (const access *read = w->reads.items; read != END_OF(w->reads); read++) {
    affine behind = affine_add(place, affine_of(read->starts[0]), -1);
    if (affine_is(*lag, 0)) *lag = behind;
    if (!affine_is(behind, 0) && !affine_same(behind, *lag)) return false;
  }
  return affine_is_outside(*lag, w->loop->regions[0]);
}

static bool is_lag_at_hand(const survey *all, affine lag, const ir_node *loop) {
  for (int i = 0; i < lag.count && !all->optimiser->run->oracle; i++)
    if (lag.terms[i].of.atoms[1] || !is_known_to_host(all->dependences, lag.terms[i].of.atoms[0], loop)) return false;
  return lag.count > 0 || lag.constant > 1;
}

// Where it starts at a lag that the data give.
static bool seems_long(const survey *all, const ir_node *loop) {
  enum { MANY_TURNS = 1 << 15 };
  ir_builder *b = all->forecast->b;
  estimator about = forecast_for(all, loop);
  about.guesses = true;
  ir_value *turns = b->oracle ? estimate_turns(&about, loop) : NULL;
  return turns && surely(b, ir_binary(b, IR_LE, ir_number(b, IR_F64, MANY_TURNS), turns));
}

static void *plan(survey *all, const ir_node *loop) {
  affine lag = {0};
  if (!is_counted(loop) || !ir_equals(ir_arg(loop, 2), 1) || ir_contains(loop->regions[0], is_loop) ||
      ir_contains(loop->regions[0], keeps_its_order))
    return NULL;
  for (int i = 0; i < loop->results.count; i++) {
    web w = ir_result(loop, i)->rank == 1 ? find_web(all, loop, i) : (web){.fault = ""};
    if (!keeps_to_lag(&w, &lag)) return NULL;
  }
  if (!is_lag_at_hand(all, lag, loop) || !(is_long(all, loop) || seems_long(all, loop))) return NULL;
  opt_remark_on(all->optimiser, loop->at, OPT_LOOP, NULL);
  return KEEP(all, lag);
}

static bool strand_node(ir_rewriter *r, const ir_node *node) {
  const affine *lag = plan_of(r, node);
  if (!lag) return false;
  ir_builder *b = r->b;
  ir_value *one = ir_int(b, 1), *trips = trip_count(b, ir_get_all(r, ir_bounds(node)), false);
  ir_value *strands = ir_binary(b, IR_MAX, ir_binary(b, IR_MIN, affine_build(b, *lag, r), trips), one);
  ir_loop *all = ir_begin_loop(b, IR_VALUES(ir_int(b, 0), strands, one), IR_INDEPENDENT | IR_LIBRARY);
  ir_values arrays = carry_all(b, all, ir_get_all(r, ir_starts(node)));
  ir_loop *own = ir_begin_loop(b, IR_VALUES(all->index, trips, strands), IR_LIBRARY);
  arrays = carry_all(b, own, arrays);
  ir_values yields =
      ir_inline(r, node->regions[0], ir_join(b->job, IR_VALUES(index_at_turn(r, node, own->index)), arrays));
  arrays = ir_end_loop(b, own, ir_bool(b, true), ir_rest(yields, 1));
  ir_bind_all(r, node->results, ir_end_loop(b, all, ir_bool(b, true), arrays));
  return true;
}

const ir_function *split_strands(survey *all) {
  return all->optimiser->target->gpu ? change_loops(all, OUTERMOST_ON_HOST, plan, strand_node) : NULL;
}
