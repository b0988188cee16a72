// Chooses the loops that become persistent kernels, and the shape of each one's team.
#include "opt/persistent/team.h"

enum { SMALL_BLOCK = 256, MIDDLE_BLOCK = 512, LARGE_BLOCK = 1024, LEAST_BLOCK = 64, FEW_ELEMENTS = 2048 };
// What is left of a multiprocessor's memory is its cache.
enum { MOST_SHARED = 160 << 10, SPARE_SHARED = 4 << 10, ALIGNMENT = 32 };

static bool is_at_most(const team *t, ir_value *value, int64_t limit) {
  ir_builder *b = t->r->b;
  return ir_equals(ir_decide(b, ir_binary(b, IR_LE, value, ir_number(b, value->type, limit))), 1);
}

static int64_t bytes_for_totals(const team *t) {
  return t->total_bytes * (team_lanes(t) ? LARGE_BLOCK / team_lanes(t) : 2 * SMALL_BLOCK) + SPARE_SHARED;
}

static bool may_be_shared(const team *t, const family *f) { return !t->is_grid || f->is_owned; }

// The families that a block can hold share its memory equally.
static void share_memory(const team *t) {
  int64_t budget = t->target->max_shared_bytes - bytes_for_totals(t), bytes = 0;
  for (int i = 0; i < t->families.count; i++) {
    const family *f = t->families.items[i];
    if (may_be_shared(t, f) && f->members.items[0]->rank) bytes += (int64_t)f->slots * ir_type_size(f->type);
  }
  int64_t room = (budget < MOST_SHARED ? budget : MOST_SHARED) / (bytes ? bytes : 1) / LEAST_BLOCK * LEAST_BLOCK;
  for (int i = 0; i < t->families.count; i++) {
    family *f = t->families.items[i];
    if (may_be_shared(t, f))
      f->shared_capacity = !f->members.items[0]->rank                                   ? 1
                           : is_at_most(t, t->is_grid ? t->stretch : f->capacity, room) ? room
                                                                                        : 0;
    f->in_global = !f->shared_capacity || (t->is_grid && !f->is_private);
  }
}

static void shape_team(team *t, const team_choice *c) {
  ir_builder *b = t->r->b;
  const opt_target *target = t->target;
  ir_value *is_grid = ir_decide(b, c->prefers_grid);
  t->is_grid = target->cooperative && !ir_equals(is_grid, 0);
  if (!team_lanes(t) || (!t->is_grid && is_at_most(t, c->widest, FEW_ELEMENTS)))
    t->threads = SMALL_BLOCK;
  else if (c->is_heavy || !b->oracle ||
           (t->is_grid && is_at_most(t, c->widest, (int64_t)MIDDLE_BLOCK * target->workers)))
    t->threads = MIDDLE_BLOCK;
  else
    t->threads = LARGE_BLOCK;
  while (t->threads > target->max_threads) t->threads /= 2;
  t->blocks = ir_int(b, 1);
  if (t->is_grid) {
    ir_value *wanted =
        ir_binary(b, IR_MAX, ir_binary(b, IR_DIV, c->widest, ir_number(b, IR_F64, t->threads)), c->blocks_wanted);
    wanted = ir_binary(b, IR_MIN, ir_unary(b, IR_CEIL, wanted), ir_number(b, IR_F64, target->workers));
    wanted =
        ir_binary(b, IR_MIN, ir_binary(b, IR_MAX, ir_cast(b, IR_I64, wanted), t->blocks), ir_int(b, target->workers));
    t->blocks = ir_select(b, is_grid, wanted, t->blocks);
  }
  if (t->space.count) t->stretch = ir_product(b, ir_get_all(t->r, t->space));
  if (t->space.count && t->is_grid) {
    ir_value *unit = ir_int(b, ALIGNMENT);
    t->stretch = ir_binary(b, IR_MUL, ir_binary(b, IR_CDIV, t->stretch, ir_binary(b, IR_MUL, t->blocks, unit)), unit);
  }
  share_memory(t);
}

// A plan is for all sizes and may not wait for the device, as it would for a scalar that the host used to compute.
static bool keeps_host_informed(const team *t, const ir_node *loop) {
  if (t->r->b->oracle) return true;
  for (int i = 0; i < loop->results.count; i++)
    if (!ir_result(loop, i)->rank && t->all->uses->of[ir_result(loop, i)->id].count) return false;
  return loop->op == IR_FOR && always_goes_on(loop);
}

static bool is_array_step(const ir_node *node) { return is_parallel(node) || is_independent(node); }
static bool join_loop(ir_rewriter *r, const ir_node *node);

static bool decline(const optimiser *o, const ir_node *loop, const char *reason) {
  opt_remark_on(o, loop->at, "block_loop", reason);
  return false;
}

static ir_values build_team(team *t, const team_choice *c) {
  shape_team(t, c);
  ir_values results = launch_team(t, c->turns);
  t->r->hook = join_loop;
  return results;
}

static bool join_loop(ir_rewriter *r, const ir_node *node) {
  team *t = r->data;
  t->r = r;
  const opt_target *target = t->target;
  if ((node->op != IR_FOR && node->op != IR_WHILE) || runs_on_device(node->parent)) return false;
  if (is_independent(node)) {
    if (assign_roles(t, node) || t->roles[node->id] != ROLE_SPREAD) return false;
    ir_bind_all(r, node->results, launch_turns(t));
    r->hook = join_loop;
    return true;
  }
  if (!target->persists || target->max_threads < LEAST_BLOCK || !is_users_loop(node) ||
      !ir_contains(node->regions[0], is_array_step) || ir_contains(node->regions[0], is_launch) ||
      !keeps_host_informed(t, node))
    return false;
  const char *fault = assign_roles(t, node);
  if (!fault && bytes_for_totals(t) > target->max_shared_bytes / 2) fault = "it has too many totals";
  if (fault) return decline(t->all->optimiser, node, fault);
  ir_builder *b = r->b;
  team_choice c = weigh_team(t, outermost_loop(node));
  if (!c.pays) c = weigh_team(t, node);
  if (!c.pays) return decline(t->all->optimiser, node, "the sizes or turns inside it depend on the data");
  ir_value *pays = ir_decide(b, c.pays);
  if (ir_equals(pays, 0)) return false;
  if (ir_equals(pays, 1)) {
    ir_bind_all(r, node->results, build_team(t, &c));
    return true;
  }
  ir_open_branch(b);
  ir_region *joined = ir_close(b, build_team(t, &c));
  ir_open_branch(b);
  ir_copy_node(r, node);
  ir_bind_all(r, node->results, ir_if(b, pays, joined, ir_close(b, ir_get_all(r, node->results))));
  return true;
}

static bool may_join(const ir_node *node) {
  return (node->op == IR_FOR || node->op == IR_WHILE) && ir_node_contains(node, is_array_step);
}

const ir_function *persist_loops(const optimiser *o, const ir_function *function) {
  if (!ir_contains(function->body, o->target->persists ? may_join : is_independent)) return function;
  job *j = o->job;
  const survey *all = survey_of(o, function);
  function = all->function;
  team t = {j,
            o->target,
            all,
            .family_of = NEW_ARRAY(j, family *, function->value_count),
            .roles = NEW_ARRAY(j, role, function->node_count),
            .groups = NEW_ARRAY(j, bool, function->node_count)};
  return carry_out(all, join_loop, &t);
}
