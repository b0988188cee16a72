// Keeps only the barriers between steps that touch the same memory from different threads.
#include <string.h>

#include "opt/persistent/team.h"

// A barrier of begin_step has the number of its step, from 1, as its `kind`.
typedef struct pruner {
  const team *t;
  bool *is_needed; // by step
} pruner;

static bool conflict(const footprint *earlier, const footprint *later) {
  for (toucher a = 0; a < TOUCHERS; a++)
    for (toucher b = 0; b < TOUCHERS; b++)
      if ((a != b || a == TOUCHED_BY_ANY) &&
          ((earlier->writes[a] & (later->reads[b] | later->writes[b])) || (earlier->reads[a] & later->writes[b])))
        return true;
  return false;
}

static footprint joined(footprint a, footprint b) {
  for (toucher by = 0; by < TOUCHERS; by++) {
    a.reads[by] |= b.reads[by];
    a.writes[by] |= b.writes[by];
  }
  return a;
}

// What may have been touched since the last barrier at the region's end, from what may have been at its start.
static footprint follow(const pruner *p, const ir_region *region, footprint pending) {
  IR_EACH_NODE(node, region) {
    if (node->op == IR_BARRIER && node->attr.kind) {
      const footprint *step = &p->t->footprints.items[node->attr.kind - 1];
      p->is_needed[node->attr.kind - 1] |= conflict(&pending, step);
      pending = p->is_needed[node->attr.kind - 1] ? *step : joined(pending, *step);
    } else if (node->op == IR_BARRIER && ir_waits_for_grid(node) == p->t->is_grid) {
      pending = (footprint){0};
    } else if (node->op == IR_IF) {
      pending = joined(follow(p, node->regions[0], pending), follow(p, node->regions[1], pending));
    } else if ((node->op == IR_FOR || node->op == IR_WHILE) && ir_contains(node->regions[0], waits_for_block)) {
      footprint before;
      do {
        before = pending;
        pending = joined(pending, follow(p, node->regions[0], pending));
      } while (memcmp(&before, &pending, sizeof before) != 0);
    }
  }
  return pending;
}

static void drop_unneeded(const pruner *p, ir_region *region) {
  region->last = NULL;
  for (ir_node **link = &region->first, *node; (node = *link);) {
    if (node->op == IR_BARRIER && node->attr.kind && !p->is_needed[node->attr.kind - 1]) {
      *link = node->next;
      continue;
    }
    if (node->op == IR_BARRIER) node->attr.kind = 0;
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) drop_unneeded(p, node->regions[slot]);
    region->last = node;
    link = &node->next;
  }
}

void prune_barriers(const team *t, ir_region *kernel) {
  pruner p = {t, NEW_ARRAY(t->job, bool, t->footprints.count)};
  follow(&p, kernel, (footprint){0});
  drop_unneeded(&p, kernel);
}
