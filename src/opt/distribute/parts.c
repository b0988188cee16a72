// The share of an `spmd fn`, and what all shares have in common.
#include "analysis/traits.h"
#include "analysis/uses.h"
#include "ir/collective.h"
#include "opt/distribute/share.h"

static void check_region(job *j, const ir_region *region) {
  if (!region) return;
  IR_EACH_NODE(node, region) {
    if (ir_is_collective(node) && runs_on_device(region))
      job_fail(j, FAILURE_REFUSED, node->at,
               "on several ranks, a collective cannot be inside a parallel operation or a kernel; use a `for` loop");
    for (int slot = 0; slot < 2; slot++) check_region(j, node->regions[slot]);
  }
}

void share_check_collectives(job *j, const ir_function *function) { check_region(j, function->body); }

void share_params(ir_rewriter *r) {
  ir_values old = r->from->body->params, rows = {0};
  ir_region *body = r->b->function->body;
  ir_value **rows_of = NEW_ARRAY(r->b->job, ir_value *, r->from->value_count);
  for (int i = 0; i < old.count; i++) {
    if (!old.items[i]->rank) continue;
    PUSH(r->b->job, rows, ir_param(r->b, body, IR_I64, IR_NONE));
    if (!rows_of[old.items[i]->sizes[0]->id]) rows_of[old.items[i]->sizes[0]->id] = rows.items[rows.count - 1];
  }
  for (int i = 0; i < old.count; i++)
    ir_bind(r, old.items[i], ir_param(r->b, body, old.items[i]->type, ir_sizes(old.items[i])));
  // A size may be a later parameter.
  for (int i = 0; i < old.count; i++)
    for (int axis = 0; axis < old.items[i]->rank; axis++) {
      const ir_value *size = old.items[i]->sizes[axis];
      ir_get(r, old.items[i])->sizes[axis] = axis ? ir_get(r, size) : rows_of[size->id];
    }
}

static bool implies_equal(const ir_value *condition, const ir_value *a, const ir_value *b) {
  if (ir_is(condition, IR_AND))
    return implies_equal(ir_arg(condition->node, 0), a, b) || implies_equal(ir_arg(condition->node, 1), a, b);
  return ir_is(condition, IR_EQ) && ir_find(condition->node->args, a) >= 0 && ir_find(condition->node->args, b) >= 0;
}

bool share_knows_equal(const ir_node *node, const ir_value *a, const ir_value *b) {
  if (a == b) return true;
  for (; node; node = node->parent->owner)
    for (const ir_node *before = node->parent->first; before != node; before = before->next)
      if (is_check(before) && implies_equal(ir_arg(before, 0), a, b)) return true;
  return false;
}

typedef struct parter {
  const uses *uses;
  ir_value **parts; // by parameter
} parter;

// The array that a result is, but for the names of its sizes.
static const ir_value *plain_array(const ir_value *result) {
  if (!ir_is(result, IR_RESHAPE)) return result;
  const ir_value *source = ir_arg(result->node, 0);
  bool same = source->rank == result->rank;
  for (int axis = 0; same && axis < result->rank; axis++)
    same = share_knows_equal(result->node, source->sizes[axis], result->sizes[axis]);
  return same ? source : result;
}

static bool is_only_returned(const uses *u, const ir_value *array) {
  use_list list = u->of[array->id];
  for (int i = 0; i < list.count; i++) {
    const ir_node *user = list.items[i].node;
    if (!user ? list.items[i].region->parent != NULL
              : user->op != IR_RESHAPE || plain_array(ir_result(user, 0)) != array ||
                    !is_only_returned(u, ir_result(user, 0)))
      return false;
  }
  return true;
}

// The parameter that an array is, or NULL.
static const ir_value *parameter_of(const ir_value *array) {
  array = plain_array(array);
  return !array->node && !array->region->parent ? array : NULL;
}

static bool is_only_distributed(const uses *u, const ir_value *array) {
  use_list list = u->of[array->id];
  for (int i = 0; i < list.count; i++) {
    const ir_node *user = list.items[i].node;
    if (!ir_is_collective_of(user, IR_COLLECTIVE_DISTRIBUTE) &&
        !(user && user->op == IR_RESHAPE && plain_array(ir_result(user, 0)) == array &&
          is_only_distributed(u, ir_result(user, 0))))
      return false;
  }
  return true;
}

static bool part_node(ir_rewriter *r, const ir_node *node) {
  const parter *p = r->data;
  if (node->op == IR_RESHAPE) return !r->map[ir_arg(node, 0)->id];
  if (ir_is_collective_of(node, IR_COLLECTIVE_DISTRIBUTE)) {
    const ir_value *param = parameter_of(ir_arg(node, 0));
    if (!param) return false;
    // Under its own name for the rows, the part is still the parameter, which can be changed in place.
    ir_bind(r, ir_result(node, 0),
            ir_reshape(r->b, p->parts[param->index], ir_get_all(r, ir_sizes(ir_result(node, 0)))));
    return true;
  }
  if (!ir_is_collective_of(node, IR_COLLECTIVE_COLLECT) || node->parent->parent) return false;
  for (int i = 1; i < node->results.count; i++)
    if (!is_only_returned(p->uses, ir_result(node, i))) return false;
  ir_bind(r, ir_result(node, 0), ir_collect(r->b, IR_COLLECTIVE_COUNT, ir_get_all(r, node->args)).items[0]);
  return true;
}

share share_parts(job *j, const ir_function *function) {
  ir_rewriter *r = ir_rewriter_new(ir_begin(j), function);
  ir_values params = function->body->params, results = function->body->yields, parts = {0};
  parter p = {find_uses(j, function), NEW_ARRAY(j, ir_value *, params.count)};
  r->hook = part_node;
  r->data = &p;
  share_params(r);
  for (int i = 0; i < params.count; i++) {
    const ir_value *param = params.items[i];
    if (!param->rank) continue;
    p.parts[i] = ir_get(r, param);
    ir_bind(r, param,
            is_only_distributed(p.uses, param)
                ? NULL
                : ir_reshape(r->b, ir_collect(r->b, IR_COLLECTIVE_COLLECT, IR_VALUES(p.parts[i])).items[1],
                             ir_get_all(r, ir_sizes(param))));
  }
  ir_visit_nodes(r, function->body);
  share made = {.is_part = NEW_ARRAY(j, bool, results.count), .loop_end = -1};
  for (int i = 0; i < results.count; i++) {
    const ir_value *result = plain_array(results.items[i]);
    made.is_part[i] = result->rank && ir_is_collective_of(result->node, IR_COLLECTIVE_COLLECT);
    PUSH(j, parts, ir_get(r, made.is_part[i] ? ir_arg(result->node, result->index - 1) : results.items[i]));
  }
  made.function = ir_finish(r->b, parts);
  return made;
}
