// Simulates ranks in one function. Each node is copied once for each rank, except that a branch or loop with a
// collective inside is shared by all of them, after a check that they agree on it.
#include <string.h>

#include "check/inquiry.h"
#include "ir/rewrite.h"

typedef struct simulation {
  ir_builder *b;
  int count;
  ir_rewriter **ranks;
} simulation;

static bool is_peer(const ir_node *node) { return node->op == IR_RAW && strcmp(node->attr.text, LANG_PEER) == 0; }

// Copies a node for a rank that has parted from the others.
static bool alone(ir_rewriter *r, const ir_node *node) {
  if (!is_peer(node)) return false;
  ir_check(r->b, IR_CHECK_BARRIER, ir_bool(r->b, false), "rank {} reaches this collective, but not all ranks do",
           IR_VALUES(ir_int(r->b, (intptr_t)r->data)));
  ir_bind(r, ir_result(node, 0), ir_get(r, ir_arg(node, 0)));
  return true;
}

// All ranks' values, one rank after another.
static ir_values gather(const simulation *s, ir_values old) {
  ir_values all = {0};
  for (int rank = 0; rank < s->count; rank++) all = ir_join(s->b->job, all, ir_get_all(s->ranks[rank], old));
  return all;
}

static void spread(const simulation *s, ir_values old, ir_values all) {
  for (int rank = 0; rank < s->count; rank++) ir_bind_all(s->ranks[rank], old, ir_rest(all, rank * old.count));
}

static ir_value *agrees(const simulation *s, int rank, const ir_value *old) {
  return ir_binary(s->b, IR_EQ, ir_get(s->ranks[rank], old), ir_get(s->ranks[0], old));
}

static ir_value *agreed(const simulation *s, const ir_node *loop, const ir_value *old) {
  s->b->at = loop->at;
  for (int rank = 1; rank < s->count; rank++)
    ir_check(s->b, IR_CHECK_BARRIER, agrees(s, rank, old),
             "ranks 0 and {} differ in the turns of this loop, so not all ranks reach its collectives together",
             IR_VALUES(ir_int(s->b, rank)));
  return ir_get(s->ranks[0], old);
}

static void together(const simulation *s, const ir_region *region);

static ir_values shared_branch(const simulation *s, const ir_node *node) {
  ir_region *sides[2];
  for (int side = 0; side < 2; side++) {
    ir_open_branch(s->b);
    together(s, node->regions[side]);
    sides[side] = ir_close(s->b, gather(s, node->regions[side]->yields));
  }
  return ir_if(s->b, ir_get(s->ranks[0], ir_arg(node, 0)), sides[0], sides[1]);
}

static void branch_together(const simulation *s, const ir_node *node) {
  ir_value *all_agree = ir_bool(s->b, true);
  for (int rank = 1; rank < s->count; rank++)
    all_agree = ir_binary(s->b, IR_AND, all_agree, agrees(s, rank, ir_arg(node, 0)));
  if (ir_equals(all_agree, 1)) {
    spread(s, node->results, shared_branch(s, node));
    return;
  }
  ir_open_branch(s->b);
  ir_region *agreeing = ir_close(s->b, shared_branch(s, node));
  ir_open_branch(s->b);
  for (int rank = 0; rank < s->count; rank++) ir_visit(s->ranks[rank], node);
  spread(s, node->results, ir_if(s->b, all_agree, agreeing, ir_close(s->b, gather(s, node->results))));
}

static void loop_together(const simulation *s, const ir_node *node) {
  const ir_region *body = node->regions[0];
  ir_value *bounds[3] = {0};
  for (int i = 0; i < 3 && node->op == IR_FOR; i++) bounds[i] = agreed(s, node, ir_arg(node, i));
  ir_loop *loop = bounds[0] ? ir_begin_for(s->b, bounds[0], bounds[1], bounds[2]) : ir_begin_while(s->b);
  for (int rank = 0; rank < s->count; rank++) {
    ir_rewriter *r = s->ranks[rank];
    if (loop->index) ir_bind(r, body->params.items[0], loop->index);
    for (int i = 0; i < node->results.count; i++) {
      const ir_value *carried = ir_carried(node).items[i];
      ir_bind(r, carried,
              ir_carry_sized(s->b, loop, ir_get(r, ir_starts(node).items[i]), ir_get_all(r, ir_sizes(carried))));
    }
  }
  together(s, body);
  ir_value *goes_on = agreed(s, node, body->yields.items[0]);
  spread(s, node->results, ir_end_loop(s->b, loop, goes_on, gather(s, ir_nexts(node))));
}

static void together(const simulation *s, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    s->b->at = node->at;
    if (is_peer(node)) {
      ir_value *sent = ir_get(s->ranks[node->attr.kind], ir_arg(node, 0));
      for (int rank = 0; rank < s->count; rank++) ir_bind(s->ranks[rank], ir_result(node, 0), sent);
    } else if (!ir_node_contains(node, is_peer)) {
      for (int rank = 0; rank < s->count; rank++) ir_visit(s->ranks[rank], node);
    } else if (node->op == IR_IF) {
      branch_together(s, node);
    } else if (node->op == IR_FOR || node->op == IR_WHILE) {
      loop_together(s, node);
    } else {
      job_fail(s->b->job, FAILURE_REFUSED, (position){0}, "line %d has a collective inside a parallel operation",
               node->at.line);
    }
  }
}

ir_function *simulate_ranks(job *j, const ir_function *one, int count) {
  simulation s = {ir_begin(j), count, NEW_ARRAY(j, ir_rewriter *, count)};
  for (int rank = 0; rank < count; rank++) {
    s.ranks[rank] = subject_copier(s.b, one);
    s.ranks[rank]->hook = alone;
    s.ranks[rank]->data = (void *)(intptr_t)rank;
  }
  ir_copy_params(s.ranks[0]);
  ir_values *params = &s.b->function->body->params, old = one->body->params;
  params->count--;
  for (int rank = 0; rank < count; rank++) {
    ir_bind_all(s.ranks[rank], ir_slice(old, 0, params->count), *params);
    ir_bind(s.ranks[rank], old.items[params->count], ir_int(s.b, rank));
  }
  together(&s, one->body);
  return ir_finish(s.b, gather(&s, one->body->yields));
}
