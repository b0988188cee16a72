// Array packing: the CPU's schedule of a map whose every row goes down the same table, as a search for the nearest
// centre does. SIMD lanes would have to gather from the table's rows, so the map first gets a transposed copy of it.
#include "opt/schedule/task.h"

// The parallel node inside the map that has this as its last index, or NULL.
static const ir_node *owner_of_index(const ir_node *map, const ir_value *index) {
  const ir_node *owner = index->node ? NULL : index->region->owner;
  bool is_inner = owner && owner != map && is_parallel(owner) && ir_within(index->region, map->regions[0]);
  return is_inner && index->region == owner->regions[0] && index->index == owner->attr.rank - 1 ? owner : NULL;
}

// Whether it is `table[j, k]`, where j belongs to an inner node and k is a constant or belongs to a node inside that.
static bool goes_down(const ir_node *map, const ir_node *read) {
  const ir_value *array = ir_arg(read, 0);
  if (read->op != IR_INDEX || array->rank != 2 || array->region->depth > map->parent->depth) return false;
  const ir_node *rows = owner_of_index(map, ir_arg(read, 1)), *columns = owner_of_index(map, ir_arg(read, 2));
  return rows && (ir_is_const(ir_arg(read, 2)) || (columns && ir_within(columns->parent, rows->regions[0])));
}

static const ir_value *find_table(const ir_node *map, const ir_region *region) {
  if (!region) return NULL;
  IR_EACH_NODE(node, region) {
    if (node->op == IR_INDEX && goes_down(map, node)) return ir_arg(node, 0);
    const ir_value *found = find_table(map, node->regions[0]);
    if (found) return found;
  }
  return NULL;
}

typedef struct packing {
  const task *t;
  const ir_value *table;
  ir_value *copy;
} packing;

static bool read_copy(void *data, const ir_node *node) {
  const packing *p = data;
  ir_rewriter *r = p->t->r;
  if (node->op != IR_INDEX || ir_arg(node, 0) != p->table || !goes_down(p->t->node, node)) return false;
  ir_value *row = ir_get(r, ir_arg(node, 1)), *column = ir_get(r, ir_arg(node, 2));
  ir_bind(r, ir_result(node, 0), ir_index(r->b, p->copy, IR_VALUES(column, row)));
  return true;
}

ir_value *suits_packing(task *t) {
  const ir_value *found = t->target->gpu || t->target->scalar ? NULL : find_table(t->node, t->node->regions[0]);
  if (!found) return NULL;
  return CALL("transposes_cpu", "transposing_pays", VALUE(element_count(t)), VALUE(ir_get(t->r, found)->sizes[0]))
      .items[0];
}

// The copy is launched at once, since fusion would only undo it.
ir_values build_packing(task *t) {
  ir_rewriter *r = t->r;
  packing p = {t, find_table(t->node, t->node->regions[0]), NULL};
  ir_value *table = ir_get(r, p.table);
  p.copy =
      CALL("transposes_cpu", "transposed", ELEMENTS(IR_VALUES(table)), VALUE(table->sizes[0]), VALUE(table->sizes[1]))
          .items[0];
  override reads = {read_copy, &p, NULL};
  push_override(t, &reads);
  ir_region *body = ir_open_indexed(r->b, t->space.count);
  ir_close(r->b, ir_compact(r->b->job, ir_inline(r, t->node->regions[0], body->params)));
  pop_override(t);
  return ir_parallel(r->b, IR_TABULATE, t->space, IR_NONE, body, NULL, t->node->attr.flags);
}
