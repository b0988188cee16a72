// Ranks and their collectives, for real ranks and for those that the checker simulates. With one rank, each collective
// returns what it is given.
#include "ir/collective.h"
#include "lang/specialise.h"

static int rank_count(specialiser *s) {
  if (s->ranks) s->ranks->used = true;
  return s->ranks ? s->ranks->count : 1;
}

static ir_value *count_value(specialiser *s) {
  int count = rank_count(s);
  return count > 1 && s->ranks->unknown_count ? s->ranks->unknown_count : ir_int(s->b, count);
}

static ir_value *own_rank(specialiser *s) { return rank_count(s) > 1 ? s->ranks->rank : ir_int(s->b, 0); }

static bool are_real(const specialiser *s) { return s->ranks && s->ranks->are_real; }

// The value that a SHIFT or a BROADCAST brings.
static const value *received_value(specialiser *s, ir_collective_kind kind, ir_value *from, const value *own) {
  ir_values sent = leaves_of(s, own), leaves = {0};
  for (int i = 0; i < sent.count; i++) {
    PUSH(s->job, leaves, ir_receive(s->b, kind, from, sent.items[i]));
    know_shape(s, ir_sizes(leaves.items[i]));
  }
  s->effects++;
  return with_leaves(s, own, leaves, false);
}

static ir_value *peer_leaf(specialiser *s, ir_value *leaf, int rank) {
  ir_values sizes = {0};
  for (int axis = 0; axis < leaf->rank; axis++) PUSH(s->job, sizes, peer_leaf(s, leaf->sizes[axis], rank));
  s->effects++;
  ir_node *node = ir_add(s->b, IR_RAW, IR_VALUES(leaf), (ir_attr){.kind = rank, .text = LANG_PEER});
  return ir_add_result(s->b, node, leaf->type, sizes);
}

static ir_values peer_leaves(specialiser *s, const value *v, int rank) {
  ir_values own = leaves_of(s, v), leaves = {0};
  for (int i = 0; i < own.count; i++) PUSH(s->job, leaves, peer_leaf(s, own.items[i], rank));
  return leaves;
}

static const value *peer(specialiser *s, const value *v, int rank) {
  return with_leaves(s, v, peer_leaves(s, v, rank), false);
}

const value *builtin_rank(specialiser *s, const builtin_call *call) {
  return scalar_value(s, call->builtin->variant ? count_value(s) : own_rank(s));
}

static ir_value *first_row(specialiser *s, ir_value *rank, ir_value *rows) {
  return ir_binary(s->b, IR_DIV, ir_binary(s->b, IR_MUL, rank, rows), count_value(s));
}

const value *builtin_distribute(specialiser *s, const builtin_call *call) {
  const value *whole = array_argument(s, call, 0, 0);
  if (rank_count(s) == 1) return whole;
  ir_builder *b = s->b;
  if (!are_real(s)) peer_leaf(s, own_rank(s), 0); // nothing is sent, but the ranks must still meet
  ir_values sizes = ir_join(s->job, whole->sizes, IR_NONE);
  ir_value *first = first_row(s, own_rank(s), sizes.items[0]);
  sizes.items[0] =
      ir_binary(b, IR_SUB, first_row(s, ir_binary(b, IR_ADD, own_rank(s), ir_int(b, 1)), sizes.items[0]), first);
  know_shape(s, sizes);
  if (are_real(s)) {
    ir_values parts = {0};
    for (int i = 0; i < whole->leaves.count; i++) {
      ir_node *node =
          ir_collective(b, IR_COLLECTIVE_DISTRIBUTE, IR_VALUES(whole->leaves.items[i], first, sizes.items[0]));
      PUSH(s->job, parts, ir_add_result(b, node, whole->leaves.items[i]->type, sizes));
    }
    return array_value(s, whole->type->element, parts, sizes);
  }
  ir_values indices = ir_join(s->job, open_indices(s, sizes.count), IR_NONE);
  indices.items[0] = ir_binary(b, IR_ADD, indices.items[0], first);
  return close_tabulate(s, sizes, element_at(s, whole, indices));
}

const value *builtin_collect(specialiser *s, const builtin_call *call) {
  const value *own = array_argument(s, call, 0, 0);
  if (rank_count(s) == 1) return own;
  if (are_real(s)) {
    s->effects++;
    ir_values joined = ir_rest(ir_collect(s->b, IR_COLLECTIVE_COLLECT, own->leaves), 1);
    ir_values sizes = ir_join(s->job, ir_sizes(joined.items[0]), IR_NONE);
    know_shape(s, sizes);
    return array_value(s, own->type->element, joined, sizes);
  }
  builtin_call parts = {.builtin = call->builtin};
  for (int rank = 0; rank < rank_count(s); rank++) PUSH(s->job, parts.args, peer(s, own, rank));
  return builtin_concat(s, &parts);
}

static const value *sent_argument(specialiser *s, const builtin_call *call) {
  const value *v = call->args.items[0];
  if (is_data_type(v->type)) return settled(s, v);
  if (call->site) go_to(s, call->site->items.items[0]);
  refuse_type(s, argument_name(s, call, 0), "free of functions", v);
}

const value *builtin_shift(specialiser *s, const builtin_call *call) {
  ir_builder *b = s->b;
  ir_value *distance = coerce_integer(s, call->args.items[1], argument_name(s, call, 1));
  const value *own = sent_argument(s, call);
  if (rank_count(s) == 1) return own;
  ir_value *count = count_value(s);
  distance = ir_cast(b, IR_I64, ir_binary(b, IR_MOD, distance, ir_cast(b, distance->type, count)));
  if (are_real(s)) return received_value(s, IR_COLLECTIVE_SHIFT, distance, own);
  ir_value *source = ir_binary(b, IR_MOD, ir_binary(b, IR_SUB, own_rank(s), distance), count);
  ir_values received = peer_leaves(s, own, 0);
  for (int rank = 1; rank < rank_count(s); rank++) {
    ir_values sent = peer_leaves(s, own, rank);
    ir_value *is_source = ir_binary(b, IR_EQ, source, ir_int(b, rank));
    ir_open_branch(b);
    ir_region *yes = ir_close(b, sent);
    ir_open_branch(b);
    received = ir_if(b, is_source, yes, ir_close(b, received));
  }
  return with_leaves(s, own, received, false);
}

// Rank `rank`'s value. Scalars have come all at once, as `gathered`; arrays come one rank at a time, to save memory.
static const value *value_of_rank(specialiser *s, const value *own, ir_values gathered, ir_value *rank) {
  if (!gathered.count) return received_value(s, IR_COLLECTIVE_BROADCAST, rank, own);
  ir_values leaves = {0};
  for (int i = 0; i < gathered.count; i++) PUSH(s->job, leaves, ir_index(s->b, gathered.items[i], IR_VALUES(rank)));
  return with_leaves(s, own, leaves, true);
}

static const value *reduce_real_ranks(specialiser *s, const value *own, const value *combine) {
  ir_builder *b = s->b;
  s->effects++;
  ir_values gathered = is_element_type(own->type) ? ir_gather(b, count_value(s), leaves_of(s, own)) : IR_NONE;
  ir_values starts = leaves_of(s, value_of_rank(s, own, gathered, ir_int(b, 0)));
  ir_loop *loop = ir_begin_for(b, ir_int(b, 1), count_value(s), ir_int(b, 1));
  for (int i = 0; i < starts.count; i++) ir_carry(b, loop, starts.items[i]);
  const value *total = with_leaves(s, own, loop->carried, false);
  total = call_function(s, combine, VALUES(total, value_of_rank(s, own, gathered, loop->index)), NULL);
  ir_values nexts = leaves_of(s, coerce(s, total, own->type, "the result of the operator of `allreduce`"));
  return with_leaves(s, own, ir_end_loop(b, loop, ir_bool(b, true), nexts), false);
}

// For one rank the operator is only checked, in a branch that is given to no IF.
const value *builtin_allreduce(specialiser *s, const builtin_call *call) {
  const value *own = sent_argument(s, call), *combine = function_argument(s, call, 1);
  bool alone = rank_count(s) == 1;
  if (!alone && are_real(s)) return reduce_real_ranks(s, own, combine);
  if (alone) ir_open_branch(s->b);
  const value *total = alone ? own : peer(s, own, 0);
  for (int rank = 1; rank < rank_count(s) + alone; rank++) {
    total = call_function(s, combine, VALUES(total, alone ? own : peer(s, own, rank)), NULL);
    total = coerce(s, total, own->type, "the result of the operator of `allreduce`");
  }
  if (alone) ir_close(s->b, IR_NONE);
  return alone ? own : total;
}
