// Schedules each chain of chain.h as one kernel, which keeps no more of the scores than a tile. Where that does not
// pay, the chain's maps are left for the other schedules.
#include "opt/schedule/chain.h"

#include "opt/schedule/task.h"

typedef struct chainer {
  scheduler scheduler; // first, since task_of takes the rewriter's data for one
  const chain **of;    // by node: that of which it is a part
} chainer;

// The chain being built, and the place at which formulas are wanted.
typedef struct builder {
  task *t;
  const chain *c;
  ir_value **made; // by formula
  ir_value *axes[IR_MAX_RANK], *key, *depth, *score, *total, *greatest, *sum;
} builder;

static unsigned batch_axes(const chain *c) { return ~(c->row | c->columns); }

static ir_values sizes_of(const builder *at, unsigned axes) {
  ir_values sizes = {0};
  for (int axis = 0; axis < at->c->sizes.count; axis++)
    if (axes >> axis & 1) PUSH(at->t->r->b->job, sizes, ir_get(at->t->r, at->c->sizes.items[axis]));
  return sizes;
}

static void place(builder *at, unsigned axes, ir_value *number) {
  ir_values indices = number ? ir_unflatten(at->t->r->b, sizes_of(at, axes), number) : IR_NONE;
  for (int axis = 0, next = 0; number && axis < at->c->sizes.count; axis++)
    if (axes >> axis & 1) at->axes[axis] = indices.items[next++];
}

// Each may be NULL where the formulas do not follow it.
static builder builder_at(const builder *whole, ir_value *batch, ir_value *row, ir_value *key, ir_value *column) {
  builder at = {whole->t, whole->c, NEW_ARRAY(whole->t->r->b->job, ir_value *, whole->c->formula_count), .key = key};
  place(&at, batch_axes(at.c), batch);
  place(&at, at.c->row, row);
  place(&at, at.c->columns, column);
  return at;
}

// The size of the axis that an index runs over, or NULL for any other formula.
static const ir_value *range_of_index(const chain *c, const formula *f) {
  if (f->kind != FORMULA_INDEX) return NULL;
  return f->follows == BY_KEY     ? c->keys
         : f->follows == BY_DEPTH ? c->score->value
                                  : c->sizes.items[__builtin_ctz(f->follows)];
}

static bool is_plain_read(const chain *c, const formula *read) {
  for (int axis = 0; read->kind == FORMULA_READ && axis < read->count; axis++)
    if (range_of_index(c, read->operands[axis]) != read->value->sizes[axis]) return false;
  return read->kind == FORMULA_READ;
}

static ir_value *build(builder *at, const formula *f);

// A read may have been behind a condition, so any but a plain one tests its bounds.
static ir_value *build_operation(builder *at, const formula *f) {
  ir_builder *b = at->t->r->b;
  ir_value *all[IR_MAX_RANK] = {0};
  for (int i = 0; i < f->count; i++) all[i] = build(at, f->operands[i]);
  ir_values operands = ir_view(all, f->count);
  if (f->kind == FORMULA_READ)
    return (is_plain_read(at->c, f) ? ir_index : ir_index_if_inside)(b, ir_get(at->t->r, f->value), operands);
  if (at->c->rescales && f->op == IR_DIV && ir_is_float(f->type) && f->follows & BY_SCORE &&
      !(f->operands[1]->follows & BY_KEY))
    return ir_binary(b, IR_MUL, all[0], ir_binary(b, IR_DIV, ir_number(b, f->type, 1), all[1]));
  return ir_scalar(b, f->op, f->type, operands);
}

static ir_value *build(builder *at, const formula *f) {
  switch (f->kind) {
  case FORMULA_HOST: return ir_get(at->t->r, f->value);
  case FORMULA_INDEX:
    return f->follows == BY_KEY ? at->key : f->follows == BY_DEPTH ? at->depth : at->axes[__builtin_ctz(f->follows)];
  case FORMULA_SCORE: return at->score;
  case FORMULA_GREATEST: return at->greatest;
  case FORMULA_SUM: return at->sum;
  case FORMULA_TOTAL: return at->total;
  default: return at->made[f->id] ? at->made[f->id] : (at->made[f->id] = build_operation(at, f));
  }
}

static ir_values one(ir_builder *b, ir_value *value) { return ir_join(b->job, IR_VALUES(value), IR_NONE); }

// (batch, i, d)
static ir_values call_query(void *data, ir_builder *b, ir_values args) {
  builder at = builder_at(data, args.items[0], args.items[1], NULL, NULL);
  at.depth = args.items[2];
  return one(b, build(&at, at.c->score->operands[0]));
}

// (batch, j, d)
static ir_values call_key(void *data, ir_builder *b, ir_values args) {
  builder at = builder_at(data, args.items[0], NULL, args.items[1], NULL);
  at.depth = args.items[2];
  return one(b, build(&at, at.c->score->operands[1]));
}

// (batch, j, c)
static ir_values call_value(void *data, ir_builder *b, ir_values args) {
  builder at = builder_at(data, args.items[0], NULL, args.items[1], args.items[2]);
  return one(b, build(&at, at.c->value));
}

// (batch, i, j, score)
static ir_values call_x(void *data, ir_builder *b, ir_values args) {
  builder at = builder_at(data, args.items[0], args.items[1], args.items[2], NULL);
  at.score = args.items[3];
  return one(b, build(&at, at.c->x));
}

// (batch, least i, greatest i, least j, greatest j) -> may the masks hold anywhere there?, do they everywhere?
static ir_values call_masks(void *data, ir_builder *b, ir_values args) {
  const chain *c = ((const builder *)data)->c;
  ir_value *anywhere = ir_bool(b, true), *everywhere = anywhere;
  for (int i = 0; i < c->masks.count; i++) {
    ir_value *some = ir_bool(b, false);
    for (int corner = 0; corner < 4; corner++) {
      builder at = builder_at(data, args.items[0], args.items[1 + corner / 2], args.items[3 + corner % 2], NULL);
      ir_value *holds = build(&at, c->masks.items[i]);
      some = ir_binary(b, IR_OR, some, holds);
      everywhere = ir_binary(b, IR_AND, everywhere, holds);
    }
    anywhere = ir_binary(b, IR_AND, anywhere, some);
  }
  return ir_join(b->job, IR_VALUES(anywhere, everywhere), IR_NONE);
}

// (references, batch, i, c, total, the row's greatest x, its sum)
static ir_values call_finish(void *data, ir_builder *b, ir_values args) {
  const chain *c = ((const builder *)data)->c;
  ir_value *const *given = args.items + c->results.count;
  builder at = builder_at(data, given[0], given[1], NULL, given[2]);
  at.total = given[3];
  at.greatest = given[4];
  at.sum = given[5];
  for (int i = 0; i < c->results.count; i++)
    ir_store(b, args.items[i], ir_view(at.axes, c->sizes.count),
             ir_cast(b, args.items[i]->type, build(&at, c->results.items[i])), 0);
  return IR_NONE;
}

static const formula *stored_form(const formula *f) {
  return f->kind == FORMULA_SCALAR && f->op == IR_CAST && ir_is_half(f->operands[0]->type) ? f->operands[0] : f;
}

// Weights of a softmax that the program leaves in f32 can enter the matrix units as the sum of two half floats, if the
// results are rounded to one.
static ir_type half_of_weights(const builder *at) {
  const chain *c = at->c;
  if (ir_is_half(c->rounded) || !c->rescales || at->t->target->matrix_units != 90) return c->rounded;
  for (int i = 0; i < c->root->results.count; i++)
    if (ir_result(c->root, i)->type != ir_result(c->root, 0)->type) return c->rounded;
  return ir_result(c->root, 0)->type;
}

// The half float that all factors of both products are, or else their type.
static ir_type factor_type(const builder *at) {
  const chain *c = at->c;
  ir_type half = half_of_weights(at);
  if (!ir_is_half(half)) return c->score->type;
  const formula *factors[] = {c->score->operands[0], c->score->operands[1], c->value};
  for (size_t i = 0; i < COUNT_OF(factors); i++)
    if (stored_form(factors[i])->type != half &&
        !(factors[i]->kind == FORMULA_READ && converted_from(factors[i]->value) == half))
      return c->score->type;
  return half;
}

// The flat array that holds just the factor's batches of matrices, whose rows and columns follow these; or none.
static ir_values whole_array(const builder *at, const formula *factor, unsigned rows, unsigned columns) {
  const formula *read = stored_form(factor);
  if (!is_plain_read(at->c, read) || read->type != factor_type(at)) return IR_NONE;
  unsigned groups[] = {batch_axes(at->c) & ((1U << at->c->sizes.count) - 1), rows, columns};
  int axis = 0;
  for (size_t i = 0; i < COUNT_OF(groups); i++)
    for (unsigned left = groups[i]; left; left &= left - 1)
      if (axis == read->count || read->operands[axis++]->follows != (left & -left)) return IR_NONE;
  ir_builder *b = at->t->r->b;
  ir_value *array = ir_get(at->t->r, read->value);
  return axis == read->count ? one(b, ir_ravel(b, array)) : IR_NONE;
}

static const char *chain_file(const task *t) { return t->target->gpu ? "chain_gpu" : "chain_cpu"; }

// The members of a Chain in std/internal/chain.hone.
static ir_values description(const builder *at) {
  ir_rewriter *r = at->t->r;
  const chain *c = at->c;
  return ir_join(r->b->job,
                 IR_VALUES(ir_product(r->b, sizes_of(at, batch_axes(c))), ir_product(r->b, sizes_of(at, c->row)),
                           ir_get(r, c->keys), ir_get(r, c->score->value), ir_product(r->b, sizes_of(at, c->columns)),
                           ir_bool(r->b, c->rescales), ir_bool(r->b, c->normalises),
                           ir_int(r->b, ir_is_half(c->rounded) ? 1 : 2)),
                 IR_NONE);
}

static ir_values build_together(builder *at) {
  task *t = at->t;
  const chain *c = at->c;
  ir_builder *b = t->r->b;
  const ir_node *last = b->region->last;
  for (int i = 0; i < c->results.count; i++)
    PUSH(b->job, t->outputs, ir_empty(b, ir_result(c->root, i)->type, sizes_of(at, ALL_AXES)));
  ir_values results =
      CALL(chain_file(t), "run_chain", AS(members, ELEMENTS(description(at))), AS(start, ELEMENTS(t->outputs)),
           AS(sample, VALUE(ir_number(b, factor_type(at), 0))), AS(query, function_operand(at, call_query, true)),
           AS(key, function_operand(at, call_key, true)), AS(value, function_operand(at, call_value, true)),
           AS(query_array, ELEMENTS(whole_array(at, c->score->operands[0], c->row, BY_DEPTH))),
           AS(key_array, ELEMENTS(whole_array(at, c->score->operands[1], BY_KEY, BY_DEPTH))),
           AS(value_array, ELEMENTS(whole_array(at, c->value, BY_KEY, c->columns))),
           AS(x_of, function_operand(at, call_x, true)), AS(masks, FUNCTION_OF(at, call_masks)),
           AS(finish, FUNCTION_OF(at, call_finish)));
  const char *shape = describe_sizes(t, sizes_of(at, ALL_AXES)),
             *keys = describe_sizes(t, IR_VALUES(ir_get(t->r, c->keys)));
  name_launches(
      t, last, "chain",
      shape ? job_format(b->job, "parallel over %s, with two products over tiles of %s scores in each", shape, keys)
            : NULL);
  mark_variants(b, last);
  for (int i = 0; i < results.count; i++)
    results.items[i] = ir_reshape(b, results.items[i], ir_get_all(t->r, ir_sizes(ir_result(c->root, i))));
  return ir_live_members(t->r, c->root->results, results);
}

static ir_values build_apart(ir_rewriter *r, const chain *c) {
  for (int i = 0; i < c->sunk.count; i++)
    if (r->live_node[c->sunk.items[i]->id]) ir_copy_node(r, c->sunk.items[i]);
  ir_copy_node(r, c->root);
  return ir_get_all(r, ir_live_members(r, c->root->results, c->root->results));
}

static bool schedule_chain(ir_rewriter *r, const ir_node *node) {
  const chain *c = ((const chainer *)r->data)->of[node->id];
  if (!c || node != c->root) return c != NULL;
  task whole = task_of(r, node), *t = &whole;
  builder at = {.t = t, .c = c};
  ir_value *pays = ir_decide(
      r->b, CALL(chain_file(t), "chain_pays", ELEMENTS(description(&at)), VALUE(ir_number(r->b, factor_type(&at), 0)))
                .items[0]);
  if (ir_is_const(pays)) {
    ir_bind_live(r, node->results, ir_equals(pays, 1) ? build_together(&at) : build_apart(r, c));
    return true;
  }
  ir_open_branch(r->b);
  ir_region *together = ir_close(r->b, build_together(&at));
  ir_open_branch(r->b);
  ir_values results = build_apart(r, c);
  mark_variants(r->b, NULL);
  ir_bind_live(r, node->results, ir_if(r->b, pays, together, ir_close(r->b, results)));
  return true;
}

// Gives whether there are any that share no node with an earlier one.
static bool claim_chains(chainer *all, const ir_region *region, bool rescales) {
  bool found = false;
  IR_EACH_NODE(node, region) {
    for (int slot = 0; slot < 2 && node->regions[slot] && !is_launch(node) && !is_parallel(node); slot++)
      found |= claim_chains(all, node->regions[slot], rescales);
    const chain *c =
        all->of[node->id] ? NULL : chain_ending_in(all->scheduler.optimiser->job, all->scheduler.uses, node, rescales);
    for (int i = 0; c && i < c->sunk.count; i++)
      if (all->of[c->sunk.items[i]->id]) c = NULL;
    for (int i = 0; c && i <= c->sunk.count; i++) all->of[(i < c->sunk.count ? c->sunk.items[i] : node)->id] = c;
    found |= c != NULL;
  }
  return found;
}

const ir_function *schedule_chains(const optimiser *o, const ir_function *function) {
  if (o->target->exact || (o->target->gpu && !o->target->subgroup)) return function;
  chainer all = {{.optimiser = o, .uses = find_uses(o->job, function)},
                 NEW_ARRAY(o->job, const chain *, function->node_count)};
  // Those with a softmax gain the most, so they choose first.
  bool found = claim_chains(&all, function->body, true);
  found |= claim_chains(&all, function->body, false);
  return found ? opt_transform(o, function, schedule_chain, &all) : function;
}
