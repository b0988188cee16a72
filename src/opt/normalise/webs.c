// Follows a carried array back from its next value to its parameter.
#include "opt/normalise/webs.h"

#include <stdlib.h>

#include "analysis/traits.h"

typedef struct tracer {
  job *job;
  web *w;
} tracer;

const ir_value *changed_version(const ir_value *result) {
  const ir_node *node = result->node;
  return node->op == IR_TABULATE ? NULL : ir_arg(node, node->attr.rank + (node->op == IR_SCATTER ? result->index : 0));
}

// Gives the version from outside `value`'s region that it descends from, or NULL if it is made afresh.
static const ir_value *trace(tracer *t, ir_value *value, const ir_region *region) {
  web *w = t->w;
  const ir_node *node = value->node;
  if (is_before(value, w->loop) || !ir_same_values(ir_sizes(value), ir_sizes(w->versions.items[0])))
    w->fault = "it replaces an array by another";
  if (w->fault || value->region != region || !node) return value;
  if (w->writes.count == MOST_WRITES || w->versions.count > 4 * MOST_WRITES)
    w->fault = "it assigns to one array in too many places";
  if (w->fault) return value;
  PUSH(t->job, w->versions, value);
  const ir_value *before = NULL;
  switch (node->op) {
  case IR_UPDATE:
  case IR_PUT:
  case IR_SCATTER:
  case IR_TABULATE:
    PUSH(t->job, w->writes, access_of(node, value));
    before = changed_version(value);
    break;
  case IR_IF: {
    before = trace(t, node->regions[0]->yields.items[value->index], node->regions[0]);
    const ir_value *other = trace(t, node->regions[1]->yields.items[value->index], node->regions[1]);
    if (before && other && before != other) w->fault = "it chooses between two versions of an array";
    if (!before) before = other;
    break;
  }
  case IR_FOR:
  case IR_WHILE: {
    ir_value *carried = ir_carried(node).items[value->index];
    w->has_loops = true;
    PUSH(t->job, w->versions, carried);
    const ir_value *inner = trace(t, ir_nexts(node).items[value->index], node->regions[0]);
    if (inner && inner != carried) w->fault = "it exchanges arrays";
    before = ir_starts(node).items[value->index];
    break;
  }
  default: w->fault = "it replaces an array by another"; break;
  }
  return before ? trace(t, (ir_value *)before, region) : NULL;
}

// Whether the use passes the version on to the next, and to nothing else.
static bool passes_on(const tracer *t, const ir_value *version, const use *site) {
  const ir_node *node = site->node ? site->node : site->region->owner;
  bool is_loop_node = node->op == IR_FOR || node->op == IR_WHILE;
  if (node->op == IR_TABULATE || (!site->node && is_parallel(node))) return false;
  ir_values passed = !site->node    ? ir_rest(site->region->yields, is_loop_node)
                     : is_loop_node ? ir_starts(node)
                                    : ir_rest(node->args, node->attr.rank);
  ir_values receivers = is_loop_node ? ir_carried(node) : node->results;
  for (int i = 0; i < passed.count; i++)
    if (passed.items[i] == version && (i >= receivers.count || ir_find(t->w->versions, receivers.items[i]) < 0))
      return false;
  return true;
}

static bool only_keeps(const ir_node *read) {
  const ir_node *branch = read->parent->owner, *put = branch->parent->owner;
  return put && put_mask(put) == branch && read->parent == branch->regions[1] &&
         ir_result(read, 0) == read->parent->yields.items[0];
}

static int by_place(const void *first, const void *second) {
  return ((const access *)first)->node->id - ((const access *)second)->node->id;
}

web find_web(const survey *all, const ir_node *loop, int member) {
  job *j = all->job;
  web w = {.loop = loop};
  tracer t = {j, &w};
  PUSH(j, w.versions, ir_carried(loop).items[member]);
  if (!ir_same_values(ir_sizes(w.versions.items[0]), ir_sizes(ir_starts(loop).items[member])))
    w.fault = "an array changes its size";
  const ir_value *first = w.fault ? NULL : trace(&t, ir_nexts(loop).items[member], loop->regions[0]);
  if (!w.fault && first && first != w.versions.items[0]) w.fault = "it exchanges arrays";
  for (int i = 0; i < w.versions.count && !w.fault; i++) {
    use_list list = all->uses->of[w.versions.items[i]->id];
    for (const use *site = list.items; site != END_OF(list) && !w.fault; site++) {
      if (!site->node || site->node->op != IR_INDEX)
        w.fault = passes_on(&t, w.versions.items[i], site) ? NULL : "it uses the whole of an array that it changes";
      else if (w.reads.count == MOST_READS)
        w.fault = "it reads one array in too many places";
      else if (!only_keeps(site->node))
        PUSH(j, w.reads, access_of(site->node, w.versions.items[i]));
    }
  }
  if (w.writes.count) qsort(w.writes.items, (size_t)w.writes.count, sizeof(access), by_place);
  return w;
}

bool has_flow_dependence(dependences *d, const web *w, const ir_node *loop, access *read) {
  for (int i = 0; i < w->reads.count; i++) {
    *read = w->reads.items[i];
    for (int k = 0; k < w->writes.count; k++)
      if (may_meet_later(d, w->writes.items[k], *read, loop)) return true;
  }
  return false;
}
