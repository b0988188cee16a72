// A math function that depends on only one index of a nest is worked out once for each value of that, in a table.
//
//   tabulate(n, n, (i, j) => sum(tabulate(a, k => f(i, j, cos(step * k)))))       reads cosines[k]
#include "analysis/estimates.h"
#include "analysis/traits.h"
#include "opt/normalise/loops.h"

enum { LEAST_COST = 12, LEAST_READS = 32, LONGEST_TABLE = 1 << 20, MOST_STEPS = 64 };

// The calls that are worth a kernel of their own.
enum { CPU_CALLS = 1 << 16, GPU_CALLS = 1 << 24 };

typedef struct table {
  const ir_value *index;
  ir_value *made;
} table;

typedef struct tabler {
  dependences *dependences;
  int64_t least_calls;
  const ir_node *nest;
  table **of_node;
} tabler;

static bool is_math(const ir_node *node) { return ir_is_scalar_op(node->op) && ir_ops[node->op].cost >= LEAST_COST; }

// Whether the value follows from one index of the nest, which is then `*index`, and from what is known before it.
static bool follows_index(const ir_value *value, const ir_node *nest, const ir_value **index, int *steps) {
  if (is_before(value, nest)) return true;
  const ir_node *node = value->node;
  if (!node) {
    if (!*index && is_index_arithmetic(value, nest)) *index = value;
    return *index == value;
  }
  if (--*steps < 0 || (node->op != IR_INDEX && (!ir_is_scalar_op(node->op) || may_trap(node)))) return false;
  for (int i = 0; i < node->args.count; i++)
    if (!follows_index(ir_arg(node, i), nest, index, steps)) return false;
  return true;
}

// The count of an index that goes up by one from 0, if that is known before the nest.
static const ir_value *extent_of(const ir_value *index, const ir_node *nest) {
  const ir_node *loop = index->region->owner;
  if (index->type != IR_I64 ||
      (loop->op == IR_FOR && !(ir_equals(ir_arg(loop, 0), 0) && ir_equals(ir_arg(loop, 2), 1))))
    return NULL;
  const ir_value *extent = ir_arg(loop, loop->op == IR_FOR ? 1 : index->index);
  return is_before(extent, nest) ? extent : NULL;
}

static bool pays(ir_rewriter *r, const ir_node *function, const ir_value *extent) {
  const tabler *t = r->data;
  ir_builder *b = r->b;
  estimator about = estimator_of(r, t->dependences, t->nest);
  ir_value *uses = ir_number(b, IR_F64, 1), *length = ir_cast(b, IR_F64, ir_get(r, extent));
  int axes = 0;
  for (const ir_node *around = function; around != t->nest;) {
    around = around->parent->owner;
    ir_value *turns = is_loop(around) ? estimate_turns(&about, around) : NULL;
    if (turns) uses = ir_binary(b, IR_MUL, uses, turns);
    axes += !turns ? 0 : around->op == IR_FOR ? 1 : around->attr.rank;
  }
  if (axes < 2) return false;
  ir_value *least = ir_binary(b, IR_MAX, ir_binary(b, IR_MUL, length, ir_number(b, IR_F64, LEAST_READS)),
                              ir_number(b, IR_F64, t->least_calls));
  ir_value *fits = ir_binary(b, IR_AND, ir_binary(b, IR_LE, ir_number(b, IR_F64, 1), length),
                             ir_binary(b, IR_LE, length, ir_number(b, IR_F64, LONGEST_TABLE)));
  return ir_equals(ir_decide(b, ir_binary(b, IR_AND, fits, ir_binary(b, IR_LE, least, uses))), 1);
}

// A table that only another one needs is dropped later.
static void make_tables(ir_rewriter *r, const ir_region *region) {
  tabler *t = r->data;
  ir_builder *b = r->b;
  IR_EACH_NODE(node, region) {
    if (!r->live_node[node->id] || is_launch(node)) continue;
    if (node->regions[0]) make_tables(r, node->regions[0]);
    if (node->op == IR_IF) make_tables(r, node->regions[1]);
    const ir_value *index = NULL, *extent = NULL;
    if (is_math(node) && follows_index(ir_result(node, 0), t->nest, &index, &(int){MOST_STEPS}) && index)
      extent = extent_of(index, t->nest);
    if (!extent || !pays(r, node, extent)) continue;
    b->at = node->at;
    ir_region *body = ir_open_indexed(b, 1);
    ir_bind(r, index, body->params.items[0]);
    ir_close(b, IR_VALUES(rebuild_arithmetic(r, ir_result(node, 0), t->nest)));
    t->of_node[node->id] = NEW(b->job, table);
    *t->of_node[node->id] = (table){
        index, ir_parallel(b, IR_TABULATE, IR_VALUES(ir_get(r, extent)), IR_NONE, body, NULL, IR_SEPARATE).items[0]};
  }
}

static bool table_node(ir_rewriter *r, const ir_node *node) {
  tabler *t = r->data;
  const table *found = t->of_node[node->id];
  if (found) ir_bind(r, ir_result(node, 0), ir_index(r->b, found->made, IR_VALUES(ir_get(r, found->index))));
  if (found || t->nest || !is_parallel(node) || runs_on_device(node->parent)) return found != NULL;
  t->nest = node;
  make_tables(r, node->regions[0]);
  ir_copy_node(r, node);
  t->nest = NULL;
  return true;
}

const ir_function *tabulate_math(const optimiser *o, const ir_function *function) {
  if (!ir_contains(function->body, is_math)) return function;
  tabler t = {dependences_new(o->job, function), o->target->gpu ? GPU_CALLS : CPU_CALLS, NULL,
              NEW_ARRAY(o->job, table *, function->node_count)};
  return opt_transform(o, function, table_node, &t);
}
