// Makes room for the shared arrays that are sized at their launch, since a compiled kernel has a fixed amount. With an
// oracle each gets the next power of two. Without, the host chooses among a few versions with equal shares.
#include "analysis/traits.h"
#include "opt/passes.h"

enum { LEAST_ROOM = 64, VERSIONS = 3, MOST_COUNT = 1 << 30 };

typedef struct sizer {
  const opt_target *target;
  LIST(const ir_node *) arrays; // of the launch that is being copied
  int64_t *rooms;               // their numbers of elements
  int64_t free_bytes;
} sizer;

static bool is_sized_late(const ir_node *node) {
  for (int axis = 0; node->op == IR_SHARED && axis < node->args.count; axis++)
    if (!ir_is_const(ir_arg(node, axis))) return true;
  return false;
}

static void find_arrays(ir_rewriter *r, const ir_region *region) {
  sizer *s = r->data;
  IR_EACH_NODE(node, region) {
    if (is_sized_late(node) && r->live_node[node->id]) PUSH(r->b->job, s->arrays, node);
    if (node->op == IR_SHARED && constant_count(node->args) > 0)
      s->free_bytes -= constant_count(node->args) * ir_type_size(ir_result(node, 0)->type);
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) find_arrays(r, node->regions[slot]);
  }
}

static int element_bytes(const sizer *s, int index) { return ir_type_size(ir_result(s->arrays.items[index], 0)->type); }

static ir_value *fits(ir_builder *b, ir_value *count, int64_t room) {
  return ir_binary(b, IR_LE, count, ir_int(b, room));
}

// Where rounding up would take much of the memory, the rooms are exact.
static bool decide_rooms(ir_builder *b, sizer *s, ir_values counts) {
  int64_t bytes = 0;
  for (int i = 0; i < counts.count; i++) {
    for (s->rooms[i] = LEAST_ROOM; s->rooms[i] < MOST_COUNT; s->rooms[i] *= 2) {
      ir_value *answer = ir_decide(b, fits(b, counts.items[i], s->rooms[i]));
      if (!ir_is_const(answer)) return false;
      if (ir_equals(answer, 1)) break;
    }
    bytes += s->rooms[i] * element_bytes(s, i);
  }
  for (int i = 0; i < counts.count && 2 * bytes > s->free_bytes; i++) {
    ir_value *exact = ir_decide_integer(b, counts.items[i]);
    if (ir_is_const(exact) && ir_const_word(exact).i > 0) s->rooms[i] = ir_const_word(exact).i;
  }
  return true;
}

static ir_values copy_launch(ir_rewriter *r, const ir_node *launch, unsigned flags) {
  ir_values args = ir_get_all(r, launch->args), arrays = ir_rest(args, IR_ID_COUNT);
  ir_region *body = ir_open_kernel(r->b, arrays);
  ir_close(r->b, ir_inline(r, launch->regions[0], body->params));
  ir_attr attr = launch->attr;
  attr.flags |= flags;
  r->b->at = launch->at;
  return ir_launch(r->b, ir_slice(args, 0, IR_ID_COUNT), arrays, body, attr);
}

// The version that has a 4^-`level` part of the memory, and the larger ones.
static ir_values choose_version(ir_rewriter *r, const ir_node *launch, ir_values counts, int level) {
  ir_builder *b = r->b;
  sizer *s = r->data;
  ir_value *all_fit = ir_bool(b, true);
  for (int i = 0; i < counts.count; i++) {
    // Some is kept for what lowering adds.
    int64_t room =
        (s->free_bytes - s->target->max_shared_bytes / 16) / counts.count / element_bytes(s, i) / (1 << 2 * level);
    s->rooms[i] = room > 0 ? room : 1;
    all_fit = ir_binary(b, IR_AND, all_fit, fits(b, counts.items[i], s->rooms[i]));
    b->at = s->arrays.items[i]->at;
    if (!level)
      ir_check(b, IR_CHECK_LIMIT, fits(b, counts.items[i], s->rooms[i]),
               "a shared array of {} elements exceeds the limit of {}, its share of the block's memory",
               IR_VALUES(counts.items[i], ir_int(b, s->rooms[i])));
  }
  if (!level) return copy_launch(r, launch, IR_VARIANT);
  ir_open_branch(b);
  ir_region *small = ir_close(b, copy_launch(r, launch, IR_VARIANT));
  ir_open_branch(b);
  return ir_if(b, all_fit, small, ir_close(b, choose_version(r, launch, counts, level - 1)));
}

static bool size_node(ir_rewriter *r, const ir_node *node) {
  ir_builder *b = r->b;
  sizer *s = r->data;
  for (int i = 0; i < s->arrays.count; i++) {
    if (s->arrays.items[i] != node) continue;
    ir_copy_node(r, node);
    ir_get(r, ir_result(node, 0))->node->attr.word.i = s->rooms[i];
    return true;
  }
  if (!is_launch(node) || !ir_contains(node->regions[0], is_sized_late)) return false;
  *s = (sizer){s->target, .free_bytes = s->target->max_shared_bytes};
  find_arrays(r, node->regions[0]);
  s->rooms = NEW_ARRAY(b->job, int64_t, s->arrays.count);
  ir_values counts = {0};
  for (int i = 0; i < s->arrays.count; i++)
    PUSH(b->job, counts, ir_product(b, ir_get_all(r, s->arrays.items[i]->args)));
  ir_bind_all(r, node->results,
              decide_rooms(b, s, counts) ? copy_launch(r, node, 0)
                                         : choose_version(r, node, counts, s->target->gpu ? VERSIONS - 1 : 0));
  return true;
}

const ir_function *size_shared(const optimiser *o, const ir_function *function) {
  return ir_contains(function->body, is_sized_late)
             ? opt_transform(o, function, size_node, &(sizer){.target = o->target})
             : function;
}
