// Cuts a nest's row into statements, and finds the skew under which no dependence points to the left.
#include "opt/wavefront/wavefront.h"

enum { MOST_SKEW = 4, MOST_LINES = 6, MOST_PAIRS = 600, LARGEST_OWN_ARRAY = 64 };

static bool counts_by_one(const ir_node *node) {
  return node->op == IR_FOR && is_users_loop(node) && always_goes_on(node) && ir_equals(ir_arg(node, 2), 1) &&
         index_of(node)->type == IR_I64;
}

static bool is_sweep(const ir_node *node) { return counts_by_one(node) && makes_array(node); }

// The one axis of a size other than 1, or -1.
static int long_axis(const ir_node *node) {
  int found = -1;
  for (int axis = 0; axis < node->attr.rank; axis++) {
    if (ir_equals(ir_arg(node, axis), 1)) continue;
    if (found >= 0) return -1;
    found = axis;
  }
  return found;
}

// Whether only the PUT reads the map, each element for the one that has its number.
static bool feeds(const wavefront *w, const ir_node *map, const statement *put) {
  int axis = map && map->op == IR_TABULATE && map->results.count == 1 && !yields_arrays(map) ? long_axis(map) : -1;
  use_list list = axis < 0 ? (use_list){0} : w->all->uses->of[ir_result(map, 0)->id];
  const ir_region *body = put->line->regions[0];
  return list.count == 1 && list.items[0].node && list.items[0].node->op == IR_INDEX && list.items[0].region == body &&
         ir_arg(list.items[0].node, 1 + axis) == body->params.items[put->axis];
}

// `previous` is the last node before it that is no scalar operation.
static bool describe_line(const wavefront *w, const ir_node *node, const ir_node *previous, statement *s) {
  *s = (statement){.line = node, .axis = is_put(node) ? long_axis(node) : -1};
  if (!is_sweep(node) && s->axis < 0) return false;
  const ir_value *first = is_put(node) ? ir_arg(node, node->attr.rank + 1 + s->axis) : ir_arg(node, 0);
  const ir_value *last = is_put(node) ? without_clamp(ir_arg(node, s->axis)) : ir_arg(node, 1);
  s->from = affine_of(first);
  s->to = is_put(node) ? affine_add(s->from, affine_of(last), 1) : affine_of(last);
  if (is_put(node) && feeds(w, previous, s)) s->source = previous;
  return s->to.count >= 0 && is_index_arithmetic(first, w->loop) && is_index_arithmetic(last, w->loop);
}

static bool cut_row(wavefront *w) {
  const ir_node *first = w->loop->regions[0]->first, *previous = NULL;
  bool sweeps = false;
  IR_EACH_NODE(node, w->loop->regions[0]) {
    statement line;
    // Later fronts would rely on it, also on a GPU that goes on after an error.
    if (is_check(node)) return false;
    if (describe_line(w, node, previous, &line)) {
      PUSH(w->job, w->statements, ((statement){first, node, .from = line.from, .to = line.from}));
      PUSH(w->job, w->statements, line);
      first = node->next;
      sweeps = sweeps || node->op == IR_FOR;
    }
    if (!ir_is_scalar_op(node->op)) previous = node;
  }
  if (!sweeps || w->statements.count > 2 * MOST_LINES) return false;
  affine end = w->statements.items[w->statements.count - 1].to;
  PUSH(w->job, w->statements, ((statement){first, NULL, .from = end, .to = end}));
  return true;
}

static const ir_node *in_row(const wavefront *w, const ir_node *node) {
  while (node->parent != w->loop->regions[0]) node = node->parent->owner;
  return node;
}

int statement_of(const wavefront *w, const ir_node *node) {
  node = in_row(w, node);
  for (int i = 1; i < w->statements.count; i += 2) {
    const statement *s = &w->statements.items[i];
    if (node == s->line || node == s->source) return i;
    if (w->all->uses->start[node->id] < w->all->uses->start[s->line->id]) return i - 1;
  }
  return w->statements.count - 1;
}

static bool is_version(const wavefront *w, const ir_value *array) {
  for (int i = 0; i < w->loop->results.count; i++)
    if (ir_find(w->webs[i].versions, array) >= 0) return true;
  return false;
}

// Whether a thread can run it with no memory but the nest's arrays.
static bool is_self_contained(const wavefront *w, const ir_region *region) {
  if (!region) return true;
  IR_EACH_NODE(node, region) {
    if (is_launch(node) || node->op == IR_PRINT || node->op == IR_COLLECTIVE) return false;
    bool is_top = region == w->loop->regions[0];
    for (int i = 0; i < node->results.count; i++) {
      const ir_value *result = ir_result(node, i);
      int64_t count = constant_count(ir_sizes(result));
      if (!result->rank || is_version(w, result) || w->statements.items[statement_of(w, node)].source == node) continue;
      if (is_top || count < 0 || count > LARGEST_OWN_ARRAY) return false;
    }
    if (!is_self_contained(w, node->regions[0]) || !is_self_contained(w, node->regions[1])) return false;
  }
  return true;
}

// Whether each version is gone once the next is there, so that one piece of memory can hold them all.
static bool changes_in_place(const wavefront *w, const web *array) {
  for (const access *write = array->writes.items; write != END_OF(array->writes); write++)
    if (write->node->op != IR_UPDATE && write->node->op != IR_PUT) return false;
  for (int i = 0; i < array->versions.count; i++) {
    const ir_value *version = array->versions.items[i];
    use_list list = w->all->uses->of[version->id];
    for (const use *site = list.items; site != END_OF(list); site++) {
      const ir_node *node = site->node ? site->node : site->region->owner;
      if (node->op == IR_INDEX) continue;
      if (used_beyond(w->all->uses, version, site->region, w->all->uses->end[node->id])) return false;
      bool reads_safely = site->node && is_put(node) &&
                          (node->attr.flags & IR_IN_PLACE || w->statements.items[statement_of(w, node)].line == node);
      if (site->node && !reads_safely && used_inside(w->all->uses, version, node)) return false;
    }
  }
  return true;
}

// The member of a line that the nest's scalar passes through and nothing else, or -1.
static int passes_through(const wavefront *w, int member, const ir_node **line) {
  const ir_value *carried = ir_carried(w->loop).items[member], *next = ir_nexts(w->loop).items[member];
  *line = next->node;
  if (!next->node || next->region != w->loop->regions[0] || next->node->op != IR_FOR ||
      w->statements.items[statement_of(w, next->node)].line != next->node || next->node->results.count > MOST_MEMBERS)
    return -1;
  bool is_alone = w->all->uses->of[carried->id].count == 1 && w->all->uses->of[next->id].count == 1;
  return is_alone && ir_starts(next->node).items[next->index] == carried ? next->index : -1;
}

static bool find_tally(wavefront *w, int member) {
  tally *t = &w->tallies[member];
  t->member = passes_through(w, member, &t->line);
  if (t->member < 0) return false;
  const recurrence *all = find_recurrences(w->all, t->line);
  int chooser = all[t->member].kind == RECURRENCE_LATEST ? all[t->member].leader : t->member;
  if (chooser < 0) return false;
  t->how = all[chooser];
  t->leader = t->how.kind == RECURRENCE_TOTAL ? -1 : ir_find(ir_nexts(w->loop), ir_result(t->line, chooser));
  if (t->how.kind == RECURRENCE_TOTAL) return true;
  // A follower that each row starts anew would see choices that the whole nest does not make.
  for (int i = 0; i < t->line->results.count; i++)
    if (all[i].kind == RECURRENCE_LATEST && all[i].leader == chooser &&
        ir_find(ir_nexts(w->loop), ir_result(t->line, i)) < 0)
      return false;
  return t->how.kind == RECURRENCE_EXTREME && t->leader >= 0 && ir_is(t->how.comparison, IR_LT);
}

static affine position_of(const wavefront *w, access a) {
  const statement *s = &w->statements.items[statement_of(w, a.node)];
  const ir_node *top = in_row(w, a.node);
  if (!s->line) return s->from;
  if (top->op == IR_FOR) return affine_atom(index_of(top));
  return affine_add(s->from, affine_atom(top->regions[0]->params.items[long_axis(top)]), 1);
}

static affine negative(affine form) { return affine_add((affine){0}, form, -1); }

// That the first is greater.
static relation exceeds(affine first, affine second) {
  return (relation){affine_add(first, (affine){.constant = 1}, -1), negative(second)};
}

// Whether the order of the two in one row would change.
static bool breaks_row(const wavefront *w, access first, access second, bool second_reads) {
  int before = statement_of(w, first.node), after = statement_of(w, second.node);
  affine here = position_of(w, first), there = position_of(w, second);
  const ir_node *line = w->statements.items[before].line;
  relation order = before < after ? exceeds(here, there) : exceeds(negative(here), negative(there));
  // A PUT's elements are now written one by one.
  bool matters = before < after || (before == after && second_reads && line && is_put(line));
  return matters && may_meet_if(w->all->dependences, first, second, w->loop->regions[0], w->loop, &order, 1);
}

static bool breaks_rows(const wavefront *w, access first, access second) {
  affine row = affine_atom(index_of(w->loop));
  relation order[] = {exceeds(negative(row), negative(row)), exceeds(affine_add(position_of(w, first), row, w->skew),
                                                                     affine_add(position_of(w, second), row, w->skew))};
  return may_meet_if(w->all->dependences, first, second, w->loop->parent, w->loop, order, 2);
}

static bool keep_order(wavefront *w, access write, access other, bool other_reads) {
  if (breaks_row(w, write, other, other_reads) || breaks_row(w, other, write, false)) return false;
  while (w->skew <= MOST_SKEW && (breaks_rows(w, write, other) || breaks_rows(w, other, write))) w->skew++;
  return w->skew <= MOST_SKEW;
}

static bool find_skew(wavefront *w, const web *array) {
  if (array->writes.count * (array->writes.count + array->reads.count) > MOST_PAIRS) return false;
  for (const access *write = array->writes.items; write != END_OF(array->writes); write++) {
    for (const access *other = write; other != END_OF(array->writes); other++)
      if (!keep_order(w, *write, *other, false)) return false;
    for (const access *read = array->reads.items; read != END_OF(array->reads); read++)
      if (!keep_order(w, *write, *read, true)) return false;
  }
  return true;
}

bool find_wavefront(wavefront *w, const ir_node *loop) {
  w->loop = loop;
  w->statements.count = w->skew = 0;
  if (!is_sweep(loop) || runs_on_device(loop->parent) || !cut_row(w)) return false;
  int count = loop->results.count;
  w->webs = NEW_ARRAY(w->job, web, count);
  w->tallies = NEW_ARRAY(w->job, tally, count);
  for (int i = 0; i < count; i++) {
    if (ir_result(loop, i)->rank) w->webs[i] = find_web(w->all, loop, i);
    if (w->webs[i].fault || !changes_in_place(w, &w->webs[i])) return false;
  }
  if (!is_self_contained(w, loop->regions[0])) return false;
  for (int i = 0; i < count; i++)
    if (ir_result(loop, i)->rank ? !find_skew(w, &w->webs[i]) : !find_tally(w, i)) return false;
  return true;
}
