// Finds the groups among the strided accesses of a loop (see groups.h).
#include "emit/c/groups.h"

#include <stdlib.h>

enum {
  MOST_TERMS = 12,
  MOST_STEPS = 64,   // for taking one index apart
  FARTHEST = 4000,   // nodes from one member to the next
  WIDEST_GAPPED = 4, // past these widths, the shuffles cost more than the lanes' own accesses
  WIDEST_ODD = 7,
};

// An index as a sum of multiples of values, wrapping.
typedef struct sum {
  const ir_value *values[MOST_TERMS];
  uint64_t factors[MOST_TERMS], constant;
  int count, steps;
} sum;

typedef struct member {
  const ir_node *node;
  int64_t offset;
  int order;
} member;

typedef LIST(member) members;

typedef struct finder {
  job *job;
  const shape *shapes;
  int lanes;
  const access_group **groups;
  bool *seen; // by node
} finder;

static bool add_terms(sum *s, const ir_value *value, uint64_t factor) {
  if (s->steps++ > MOST_STEPS) return false;
  if (ir_is_const(value)) {
    s->constant += factor * ir_const_word(value).u;
    return true;
  }
  const ir_node *node = value->node;
  if (ir_is(value, IR_ADD) || ir_is(value, IR_SUB))
    return add_terms(s, ir_arg(node, 0), factor) &&
           add_terms(s, ir_arg(node, 1), node->op == IR_ADD ? factor : -factor);
  if (ir_is(value, IR_MUL) && ir_is_const(ir_arg(node, 1)))
    return add_terms(s, ir_arg(node, 0), factor * ir_const_word(ir_arg(node, 1)).u);
  int at = 0;
  while (at < s->count && s->values[at] != value) at++;
  if (at == MOST_TERMS) return false;
  if (at == s->count) s->values[s->count++] = value;
  s->factors[at] += factor;
  return true;
}

// Whether one index is the other plus a constant.
static bool find_distance(const ir_value *from, const ir_value *to, int64_t *distance) {
  sum difference = {0};
  if (from->type != to->type || !add_terms(&difference, to, 1) || !add_terms(&difference, from, -(uint64_t)1))
    return false;
  for (int i = 0; i < difference.count; i++)
    if (difference.factors[i]) return false;
  *distance = (int64_t)difference.constant;
  return *distance > INT16_MIN && *distance < INT16_MAX;
}

static bool is_strided(const shape *shapes, const ir_node *node) {
  if (node->op == IR_LOAD ? node->results.count != 1 : node->op != IR_STORE || node->args.count != 3) return false;
  const ir_value *buffer = ir_arg(node, 0);
  shape index = shapes[ir_arg(node, 1)->id];
  return buffer->type != IR_BOOL && shapes[buffer->id].kind == SHAPE_UNIFORM && index.kind == SHAPE_AFFINE &&
         index.stride != 1 && index.stride != -1;
}

// Whether a load cannot move up past the node, or a store down.
static bool is_in_way(const ir_node *node, const ir_node *access) {
  if (node->op == IR_CHECK) return true;
  if (node->op == IR_STORE || node->op == IR_ATOMIC || (node->op == IR_LOAD && access->op == IR_STORE)) {
    const ir_value *own = ir_arg(access, 0), *other = ir_arg(node, 0);
    return own == other || own->flags & other->flags & IR_MAY_ALIAS;
  }
  for (int slot = 0; slot < 2 && node->regions[slot]; slot++) {
    IR_EACH_NODE(inner, node->regions[slot]) {
      if (is_in_way(inner, access)) return true;
    }
  }
  return false;
}

static bool has_offset(members run, int64_t offset) {
  for (int i = 0; i < run.count; i++)
    if (run.items[i].offset == offset) return true;
  return false;
}

// The accesses from `first` on that are at constant distances from it, with nothing in the way.
static members find_run(finder *f, const ir_node *first) {
  members run = {0};
  int passed = 0;
  for (const ir_node *node = first; node && passed++ < FARTHEST; node = node->next) {
    int64_t offset;
    if (node->op == first->op && ir_arg(node, 0) == ir_arg(first, 0) && !f->seen[node->id] &&
        is_strided(f->shapes, node) && find_distance(ir_arg(first, 1), ir_arg(node, 1), &offset) &&
        !has_offset(run, offset)) {
      member found = {node, offset, run.count};
      PUSH(f->job, run, found);
      f->seen[node->id] = true;
      passed = 0;
    } else if (is_in_way(node, first)) {
      break;
    }
  }
  return run;
}

static int by_offset(const void *a, const void *b) {
  return (int)(((const member *)a)->offset - ((const member *)b)->offset);
}

static void make_group(finder *f, const member *first, int count, int width) {
  access_group *group = NEW(f->job, access_group);
  const member *leader = first;
  for (const member *m = first; m < first + count; m++) {
    group->members[m->offset - first->offset] = m->node;
    f->groups[m->node->id] = group;
    if ((m->order < leader->order) == (m->node->op == IR_LOAD)) leader = m;
  }
  group->width = width;
  group->leader = leader->node;
  group->leader_offset = (int)(leader->offset - first->offset);
}

static void divide_run(finder *f, members run) {
  if (!run.count) return;
  qsort(run.items, (size_t)run.count, sizeof *run.items, by_offset);
  const ir_node *sample = run.items[0].node;
  int64_t stride = f->shapes[ir_arg(sample, 1)->id].stride;
  bool interleaves = stride > 1 && stride <= (stride & (stride - 1) ? WIDEST_ODD : MOST_MEMBERS) &&
                     (stride <= f->lanes || stride <= WIDEST_GAPPED);
  int width = interleaves ? (int)stride : f->lanes;
  bool allows_gaps = interleaves && sample->op == IR_LOAD && width <= WIDEST_GAPPED;
  for (int from = 0, count; from < run.count; from += count) {
    count = 1;
    while (from + count < run.count && run.items[from + count].offset - run.items[from].offset < width) count++;
    if (count == width || allows_gaps)
      make_group(f, &run.items[from], count, width);
    else
      count = 1;
  }
}

static void find_in_region(finder *f, const ir_region *region) {
  IR_EACH_NODE(node, region) {
    if (!f->seen[node->id] && is_strided(f->shapes, node)) divide_run(f, find_run(f, node));
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) find_in_region(f, node->regions[slot]);
  }
}

const access_group **find_access_groups(job *j, const ir_function *function, const ir_node *loop, const shape *shapes,
                                        int lanes) {
  finder f = {j, shapes, lanes, NEW_ARRAY(j, const access_group *, function->node_count),
              NEW_ARRAY(j, bool, function->node_count)};
  find_in_region(&f, loop->regions[0]);
  return f.groups;
}
