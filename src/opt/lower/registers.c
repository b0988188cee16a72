// Replaces a kernel's small array with its elements, if it is only ever indexed by constants. The versions of an array
// that updates, branches and loops connect form a web, which is replaced whole or not at all.
#include "analysis/traits.h"
#include "opt/passes.h"

enum { MOST_ELEMENTS = 256 };

typedef struct webs {
  job *job;
  int *parent;         // by value: a step towards its web's root, plus one
  bool *in_memory;     // by root
  ir_values *elements; // by value
} webs;

static int root(webs *w, const ir_value *array) {
  int top = array->id;
  while (w->parent[top]) top = w->parent[top] - 1;
  for (int at = array->id, next; at != top; at = next) {
    next = w->parent[at] - 1;
    w->parent[at] = top + 1;
  }
  return top;
}

static void pin(webs *w, const ir_value *value) {
  if (value->rank) w->in_memory[root(w, value)] = true;
}

static void connect(webs *w, ir_values first, ir_values second) {
  for (int i = 0; i < first.count; i++) {
    if (!first.items[i]->rank) continue;
    int a = root(w, first.items[i]), b = root(w, second.items[i]);
    if (a == b) continue;
    w->parent[a] = b + 1;
    w->in_memory[b] |= w->in_memory[a];
    if (!ir_same_values(ir_sizes(first.items[i]), ir_sizes(second.items[i]))) w->in_memory[b] = true;
  }
}

// The element that an INDEX or UPDATE names, or -1.
static int64_t constant_place(const ir_node *access) {
  const ir_value *array = ir_arg(access, 0);
  int64_t place = 0, count = constant_count(ir_sizes(array));
  for (int axis = 0; axis < array->rank; axis++) {
    const ir_value *index = ir_arg(access, 1 + axis);
    if (count < 0 || !ir_is_const(index) || ir_const_word(index).u >= ir_const_word(array->sizes[axis]).u) return -1;
    place = place * ir_const_word(array->sizes[axis]).i + ir_const_word(index).i;
  }
  return place;
}

static void pin_all(webs *w, ir_values values) {
  for (int i = 0; i < values.count; i++) pin(w, values.items[i]);
}

static void find_webs(webs *w, const ir_region *region, bool in_kernel) {
  IR_EACH_NODE(node, region) {
    bool is_access = node->op == IR_INDEX || node->op == IR_UPDATE;
    bool same_count =
        node->op == IR_RESHAPE && constant_count(ir_sizes(ir_arg(node, 0))) == constant_count(ir_rest(node->args, 1));
    if (node->op == IR_IF) {
      for (int slot = 0; slot < 2; slot++) connect(w, node->regions[slot]->yields, node->results);
    } else if (node->op == IR_FOR || node->op == IR_WHILE) {
      connect(w, ir_starts(node), ir_carried(node));
      connect(w, ir_nexts(node), ir_carried(node));
      connect(w, node->results, ir_carried(node));
    } else if (is_access && constant_place(node) >= 0) {
      connect(w, node->results, node->args);
    } else if (same_count) {
      int from = root(w, ir_arg(node, 0)), own = root(w, ir_result(node, 0));
      if (own != from) w->parent[own] = from + 1;
      w->in_memory[from] |= w->in_memory[own];
    } else if (node->op != IR_EMPTY && node->op != IR_LITERAL) {
      pin_all(w, node->args);
      pin_all(w, node->results);
      if (node->regions[0]) pin_all(w, node->regions[0]->yields);
    }
    for (int i = 0; i < node->results.count; i++) {
      int64_t count = constant_count(ir_sizes(ir_result(node, i)));
      if (!in_kernel || count < 0 || count > MOST_ELEMENTS) pin(w, ir_result(node, i));
    }
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
      find_webs(w, node->regions[slot], in_kernel || is_launch(node) || ir_is_parallel(node->op));
  }
}

static bool is_split(webs *w, const ir_value *value) { return ir_is_array(value) && !w->in_memory[root(w, value)]; }

// The new values, with each split array's elements in its place.
static ir_values expand(ir_rewriter *r, ir_values old) {
  webs *w = r->data;
  ir_values values = ir_list(w->job, old.count);
  for (int i = 0; i < old.count; i++) {
    ir_values members =
        is_split(w, old.items[i]) ? w->elements[old.items[i]->id] : ir_get_all(r, ir_slice(old, i, i + 1));
    for (int k = 0; k < members.count; k++) PUSH(w->job, values, members.items[k]);
  }
  return values;
}

static void bind_expanded(ir_rewriter *r, ir_values old, ir_values values) {
  webs *w = r->data;
  for (int i = 0, at = 0; i < old.count; i++) {
    if (!is_split(w, old.items[i])) {
      ir_bind(r, old.items[i], values.items[at++]);
      continue;
    }
    int count = (int)constant_count(ir_sizes(old.items[i]));
    w->elements[old.items[i]->id] = ir_slice(values, at, at + count);
    at += count;
  }
}

static void split_if(ir_rewriter *r, const ir_node *node) {
  ir_region *branches[2];
  for (int slot = 0; slot < 2; slot++) {
    ir_open_branch(r->b);
    ir_visit_nodes(r, node->regions[slot]);
    branches[slot] = ir_close(r->b, expand(r, node->regions[slot]->yields));
  }
  bind_expanded(r, node->results, ir_if(r->b, ir_get(r, ir_arg(node, 0)), branches[0], branches[1]));
}

static void split_loop(ir_rewriter *r, const ir_node *node) {
  ir_values starts = expand(r, ir_starts(node));
  ir_loop *loop = ir_begin_loop(r->b, ir_get_all(r, ir_bounds(node)), node->attr.flags);
  for (int i = 0; i < starts.count; i++) ir_carry(r->b, loop, starts.items[i]);
  if (loop->index) ir_bind(r, node->regions[0]->params.items[0], loop->index);
  bind_expanded(r, ir_carried(node), loop->carried);
  ir_visit_nodes(r, node->regions[0]);
  ir_values yields = expand(r, node->regions[0]->yields);
  bind_expanded(r, node->results, ir_end_loop(r->b, loop, yields.items[0], ir_rest(yields, 1)));
}

static bool split_node(ir_rewriter *r, const ir_node *node) {
  webs *w = r->data;
  if (node->op == IR_INDEX && is_split(w, ir_arg(node, 0))) {
    ir_bind(r, ir_result(node, 0), w->elements[ir_arg(node, 0)->id].items[constant_place(node)]);
    return true;
  }
  bool splits = false;
  for (int i = 0; i < node->results.count; i++) splits = splits || is_split(w, ir_result(node, i));
  if (!splits) return false;
  const ir_value *result = ir_result(node, 0);
  ir_values *elements = &w->elements[result->id];
  switch (node->op) {
  case IR_IF: split_if(r, node); break;
  case IR_LITERAL: *elements = ir_get_all(r, node->args); break;
  case IR_RESHAPE: *elements = w->elements[ir_arg(node, 0)->id]; break;
  case IR_UPDATE:
    *elements = ir_join(w->job, w->elements[ir_arg(node, 0)->id], IR_NONE);
    elements->items[constant_place(node)] = ir_get(r, ir_arg(node, node->args.count - 1));
    break;
  case IR_EMPTY:
    *elements = IR_NONE;
    for (int64_t i = constant_count(node->args); i > 0; i--) PUSH(w->job, *elements, ir_number(r->b, result->type, 0));
    break;
  default: split_loop(r, node); break;
  }
  return true;
}

static bool splits_any(webs *w, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    for (int i = 0; i < node->results.count; i++)
      if (is_split(w, ir_result(node, i))) return true;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++)
      if (splits_any(w, node->regions[slot])) return true;
  }
  return false;
}

const ir_function *keep_in_registers(const optimiser *o, const ir_function *function) {
  job *j = o->job;
  int count = function->value_count;
  webs w = {j, NEW_ARRAY(j, int, count), NEW_ARRAY(j, bool, count), NEW_ARRAY(j, ir_values, count)};
  pin_all(&w, function->body->params);
  find_webs(&w, function->body, false);
  if (!splits_any(&w, function->body)) return function;
  ir_rewriter *r = ir_rewriter_new(ir_begin(j), function);
  ir_keep_everything(r);
  r->hook = split_node;
  r->data = &w;
  return ir_rewrite(r);
}
