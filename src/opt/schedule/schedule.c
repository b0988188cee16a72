// The table of schedules. A parallel node takes the first row that has its form and pays at its sizes; where those are
// not known, the host program branches.
#include <string.h>

#include "opt/schedule/task.h"

#define OF(op) (1U << (IR_##op - IR_TABULATE))
#define MAPS (OF(TABULATE) | OF(PUT))

typedef struct schedule_row {
  const char *name; // as `hone explain` and `// plan:` give it; NULL if it only rewrites the node into others
  unsigned ops;
  ir_value *(*suits)(task *); // NULL if it suits all
  ir_values (*build)(task *);
  const char *if_unpaid; // what `hone explain` says where it suits but does not pay, or NULL
} schedule_row;

#define ROW(name, ops, schedule)                                                                                       \
  { name, ops, suits_##schedule, build_##schedule, NULL }
#define PRODUCT_ROW(schedule)                                                                                          \
  { #schedule, OF(TABULATE), suits_##schedule, build_##schedule, "the product is too small at these sizes" }

static const schedule_row table[] = {
    ROW(NULL, OF(TABULATE), batches),
    ROW(NULL, OF(TABULATE), fission),
    ROW(NULL, ~OF(TABULATE), stored_terms),
    ROW(NULL, OF(TABULATE), rectangle),
    ROW(NULL, OF(TABULATE), squeezed),
    ROW("chunks", OF(TABULATE), chunks),
    ROW("stages", OF(TABULATE), stages),
    PRODUCT_ROW(units),
    PRODUCT_ROW(tiles),
    ROW("packing", OF(TABULATE), packing),
    {"map", OF(TABULATE), suits_short_rows, build_map, NULL},
    ROW("jam", OF(TABULATE), jam),
    ROW("scans", OF(TABULATE), scans),
    ROW("sorts", OF(TABULATE), sorts),
    ROW(NULL, OF(TABULATE), rows_in_turn),
    ROW("ragged", OF(TABULATE), ragged_rows),
    ROW("rows", OF(TABULATE), rows),
    ROW("unrolled", OF(TABULATE), cells),
    ROW("transpose", MAPS, transposition),
    ROW("unrolled", OF(TABULATE), unrolled),
    {"map", MAPS, NULL, build_map, NULL},
    ROW("map", OF(SCATTER), unique),
    ROW("privatised", OF(SCATTER), privatised),
    ROW("digits", OF(SCATTER), digits),
    ROW("atomics", OF(SCATTER), atomics),
    {"scatter", OF(SCATTER), NULL, build_scatter, NULL},
    {"reduce", OF(REDUCE), NULL, build_reduce, NULL},
    {"scan", OF(SCAN), NULL, build_scan, NULL},
    {"filter", OF(FILTER), NULL, build_filter, NULL},
    {"histogram", OF(HISTOGRAM), NULL, build_histogram, NULL},
    {"sort", OF(SORT) | OF(ARGSORT), NULL, build_sort, NULL},
};

ir_value *decline(const task *t, const char *reason) {
  opt_remark_on(t->s->optimiser, t->node->at, t->row->name ? t->row->name : "fission", reason);
  return NULL;
}

static ir_values shaped_as_results(const task *t, ir_values results) {
  ir_values live = ir_live_members(t->r, t->node->results, t->node->results), shaped = {0};
  for (int i = 0; i < live.count; i++) {
    ir_value *result = results.items[i];
    // A FILTER's count is the size of the results after it.
    if (!result->rank) ir_bind(t->r, live.items[i], result);
    PUSH(t->r->b->job, shaped,
         result->rank ? ir_reshape(t->r->b, result, ir_get_all(t->r, ir_sizes(live.items[i]))) : result);
  }
  return shaped;
}

typedef struct marking {
  unsigned flags;
  const char *name, *work;
} marking;

// A parallel node that a schedule leaves behind keeps its name, as far as no later one has a better.
static void mark_from(ir_node *node, marking m) {
  for (; node; node = node->next) {
    bool is_whole = is_launch(node) || is_parallel(node);
    if (is_whole) node->attr.flags |= m.flags;
    if (is_whole && m.name && !node->attr.schedule) node->attr.schedule = m.name;
    if (is_launch(node) && m.work && !node->attr.work) node->attr.work = m.work;
    for (int slot = 0; slot < 2 && !is_whole && node->regions[slot]; slot++) mark_from(node->regions[slot]->first, m);
  }
}

static ir_node *after(const ir_builder *b, const ir_node *last) { return last ? last->next : b->region->first; }

void mark_variants(ir_builder *b, const ir_node *last) { mark_from(after(b, last), (marking){.flags = IR_VARIANT}); }

void name_launches(const task *t, const ir_node *last, const char *name, const char *work) {
  mark_from(after(t->r->b, last), (marking){.name = name, .work = work});
}

const char *describe_sizes(const task *t, ir_values sizes) {
  if (!t->s->optimiser->run->explains) return NULL;
  text out = {.job = t->r->b->job};
  for (int axis = 0; axis < sizes.count; axis++) {
    if (axis) text_add(&out, " x ");
    text size = {.job = out.job};
    ir_print_formula(&size, sizes.items[axis], sizes.count > 1);
    text_add(&out, strchr(text_string(&size), '?') ? "_" : text_string(&size));
  }
  return text_string(&out);
}

static const char *describe_work(const task *t) {
  const char *space = describe_sizes(t, ir_space(t->node));
  if (!space) return NULL;
  text out = {.job = t->r->b->job};
  text_printf(&out, "parallel over %s", space);
  const ir_node *inner = t->stored.count ? NULL : next_loop(t, t->node->regions[0]->first);
  while (inner && inner->op == IR_IF) {
    const ir_node *found = next_loop(t, inner->regions[0]->first);
    inner = found ? found : next_loop(t, inner->regions[1]->first);
  }
  if (inner && is_parallel(inner))
    text_printf(&out, ", with one %s over %s in each", inner->op == IR_TABULATE ? "map" : ir_ops[inner->op].name,
                describe_sizes(t, ir_space(inner)));
  else if (inner)
    text_add(&out, ", with a sequential loop in each");
  return text_string(&out);
}

static ir_values build_row(task *t) {
  const ir_node *last = t->r->b->region->last;
  const char *name = t->row->name, *inherited = t->node->attr.schedule;
  ir_values results = shaped_as_results(t, t->row->build(t));
  bool is_last_resort = !t->row->suits || t->row->suits == suits_short_rows || t->row->suits == suits_rows;
  name_launches(t, last, inherited && (is_last_resort || !name) ? inherited : name, name ? describe_work(t) : NULL);
  return results;
}

static ir_values build_either(task *t, ir_value *pays) {
  ir_builder *b = t->r->b;
  task other = *t;
  ir_open_branch(b);
  ir_region *first = ir_close(b, build_row(t));
  ir_open_branch(b);
  ir_region *second = ir_close(b, schedule_by_later_rows(&other));
  return ir_if(b, pays, first, second);
}

ir_values schedule_by_later_rows(task *t) {
  ir_builder *b = t->r->b;
  const ir_node *last = b->region->last;
  bool is_variant = t->node->attr.flags & IR_VARIANT;
  for (t->row = t->row ? t->row + 1 : table;; t->row++) {
    if (!(t->row->ops >> (t->node->op - IR_TABULATE) & 1) || (t->row->suits && is_inner(t))) continue;
    b->at = t->node->at;
    ir_value *pays = t->row->suits ? t->row->suits(t) : ir_bool(b, true);
    if (!pays) continue;
    is_variant = is_variant || !ir_is_const(pays);
    pays = ir_decide(b, pays);
    if (ir_equals(pays, 0) && t->row->if_unpaid) decline(t, t->row->if_unpaid);
    if (ir_equals(pays, 0)) continue;
    ir_values results = ir_is_const(pays) ? build_row(t) : build_either(t, pays);
    if (is_variant) mark_variants(b, last);
    return results;
  }
}

static bool is_scheduled_inside(const ir_node *node, const opt_target *target) {
  if (node->op == IR_REDUCE) return target->exact && has_float(ir_rest(node->args, node->attr.rank));
  return is_parallel(node) && node->op != IR_TABULATE && node->op != IR_PUT;
}

static bool replace(ir_rewriter *r, const ir_node *node, bool is_due) {
  for (const override *o = ((scheduler *)r->data)->overrides; o; o = o->outer)
    if (o->build(o->data, node)) return true;
  if (!is_due) return false;
  task t = task_of(r, node);
  ir_bind_live(r, node->results, schedule_by_later_rows(&t));
  return true;
}

// A schedule may give its result as a view. What reads that waits a round, so that the two can fuse.
static bool reads_new_view(ir_rewriter *r, const ir_node *node) {
  ir_values captured = ir_captures(r->b->job, node);
  for (int i = 0; i < captured.count; i++) {
    const ir_node *old = captured.items[i]->node;
    if (!captured.items[i]->rank || !old || old->attr.schedule || !ir_contains(old->regions[0], is_loop)) continue;
    const ir_value *now = r->live_value[captured.items[i]->id] ? ir_get(r, captured.items[i]) : NULL;
    if (now && ir_is(now, IR_TABULATE) && now->node->attr.schedule && !ir_contains(now->node->regions[0], is_loop))
      return true;
  }
  return false;
}

static bool schedule_outer_node(ir_rewriter *r, const ir_node *node) {
  return replace(r, node, is_parallel(node) && !runs_on_device(node->parent) && !reads_new_view(r, node));
}

static bool schedule_inner_node(ir_rewriter *r, const ir_node *node) {
  return replace(r, node, is_scheduled_inside(node, ((const scheduler *)r->data)->optimiser->target));
}

const ir_function *schedule(const optimiser *o, const ir_function *function) {
  scheduler s = {o, find_uses(o->job, function), dependences_new(o->job, function), NULL};
  return opt_transform(o, function, schedule_outer_node, &s);
}

const ir_function *schedule_inner(const optimiser *o, const ir_function *function) {
  return opt_transform(o, function, schedule_inner_node, &(scheduler){.optimiser = o});
}
