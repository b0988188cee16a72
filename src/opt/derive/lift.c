// Takes terms out of the region in which they arose. Their recipes take over that region's cheap work, and the region
// exports the rest: a map or a loop as arrays with its own axes in front, and a branch as results. For a product,
//
//   c[i, j] = sum(k => a[i, k] * b[k, j])
//
// the term of `a` ends with the variables i, j and k, the indices i and k, and the value dc[i, j] * b[k, j]. Since no
// index has j, that is summed over at once.
#include "analysis/traits.h"
#include "opt/derive/reverse.h"

// A map's term that costs more than this is computed once, with the others, rather than wherever it is gathered.
enum { RECOMPUTED_COST = 48 };

term term_of_array(ir_builder *b, ir_value *array) {
  ir_region *recipe = ir_open_indexed(b, array->rank);
  ir_value *element = ir_index(b, array, recipe->params);
  return (term){ir_close(b, IR_NONE), ir_sizes(array), recipe->params, element, false};
}

claims take_claims(reverser *d, ir_values captured) {
  claims all = {0};
  for (int i = 0; i < captured.count; i++) {
    const ir_value *target = captured.items[i];
    adjoint a = *adjoint_of(d, target);
    *adjoint_of(d, target) = (adjoint){0};
    if (a.sum.value) {
      term whole = target->rank ? term_of_array(d->b, a.sum.value) : (term){.value = ungated(d->b, a.sum)};
      PUSH(d->job, all, ((claim){target, whole, a.has_gaps || a.sum.when}));
    }
    for (int k = 0; k < a.terms.count; k++) PUSH(d->job, all, ((claim){target, a.terms.items[k], a.has_gaps}));
  }
  return all;
}

// The claims that share a recipe.
typedef struct bundle {
  ir_region *recipe;
  ir_values space, roots; // the latter has each claim's value and then its indices
  claims members;
  slice code;
} bundle;
typedef LIST(bundle) bundles;

// Those without a recipe come last.
static bundles bundled(job *j, claims all) {
  bundles found = {0};
  for (int i = 0; i < 2 * all.count; i++) {
    const claim *c = &all.items[i % all.count];
    if (!c->term.recipe != (i >= all.count)) continue;
    int at = 0;
    while (at < found.count && found.items[at].recipe != c->term.recipe) at++;
    if (at == found.count) PUSH(j, found, ((bundle){.recipe = c->term.recipe, .space = c->term.space}));
    bundle *own = &found.items[at];
    PUSH(j, own->members, *c);
    PUSH(j, own->roots, c->term.value);
    for (int axis = 0; axis < c->term.indices.count; axis++) PUSH(j, own->roots, c->term.indices.items[axis]);
  }
  return found;
}

static ir_values variables_in(const bundle *u) { return u->recipe ? u->recipe->params : IR_NONE; }

static void add_once(job *j, ir_values *list, ir_value *value) {
  if (ir_find(*list, value) < 0) PUSH(j, *list, value);
}

static void add_exports(job *j, ir_values *exports, const bundle *u, const ir_region *region, ir_values indices) {
  for (int i = 0; i < u->code.inputs.count; i++) {
    ir_value *input = u->code.inputs.items[i];
    if (input->region == u->recipe || !ir_within(input->region, region) || ir_find(indices, input) >= 0) continue;
    for (int axis = 0; axis < input->rank; axis++)
      if (ir_within(input->sizes[axis]->region, region)) add_once(j, exports, input->sizes[axis]);
    add_once(j, exports, input);
  }
}

// The integer expression again, outside the open branch; NULL if it needs more than arithmetic.
static ir_value *speculated(reverser *d, const ir_region *branch, ir_value *index) {
  if (!is_arithmetic(index, branch, IR_NONE)) return NULL;
  slice code = slice_for(d, (slicing){.inner = branch}, IR_VALUES(index));
  return copy_slice(d, &code, IR_NONE, IR_NONE, IR_VALUES(index)).items[0];
}

// The bundle's roots, with values that are zero unless the guard holds. Indices stay outside the branch where they can,
// so that they can still be solved.
static ir_values guarded_roots(reverser *d, const bundle *u, ir_value *guard, ir_values replaced, ir_values values) {
  ir_builder *b = d->b;
  if (ir_equals(guard, 1)) return copy_slice(d, &u->code, replaced, values, u->roots);
  ir_open_branch(b);
  ir_values inner = copy_slice(d, &u->code, replaced, values, u->roots), zeros = {0},
            roots = ir_list(d->job, u->roots.count);
  ir_region *yes = ir_close(b, inner);
  for (int i = 0; i < inner.count; i++) {
    bool is_index = !ir_is_float(inner.items[i]->type);
    PUSH(d->job, roots, is_index ? speculated(d, yes, inner.items[i]) : NULL);
    PUSH(d->job, zeros, ir_number(b, inner.items[i]->type, is_index ? -1 : 0));
  }
  ir_open_branch(b);
  ir_values results = ir_if(b, guard, yes, ir_close(b, zeros));
  for (int i = 0; i < inner.count; i++)
    if (!roots.items[i]) roots.items[i] = results.items[i];
  return roots;
}

// The bundle's claims, with these roots of another recipe.
static claims reissued(job *j, const bundle *u, term form, ir_values roots) {
  claims moved = {0};
  for (int i = 0; i < u->members.count; i++) {
    claim c = u->members.items[i];
    int rank = c.term.indices.count;
    c.term =
        (term){form.recipe, form.space, ir_slice(roots, 1, 1 + rank), roots.items[0], c.term.may_miss || form.may_miss};
    c.has_gaps |= form.may_miss;
    PUSH(j, moved, c);
    roots = ir_rest(roots, 1 + rank);
  }
  return moved;
}

static void add_claims(reverser *d, claims all) {
  for (int i = 0; i < all.count; i++) add_term(d, all.items[i].target, all.items[i].term, all.items[i].has_gaps);
}

// A map or a loop that terms are leaving.
typedef struct exit_point {
  ir_values indices, space;
  ir_values exports, outside;
  ir_values ragged, bounds; // sizes that vary with the indices, and their greatest values
} exit_point;

static ir_values bounded(job *j, const exit_point *e, ir_values sizes) {
  ir_values found = {0};
  for (int axis = 0; axis < sizes.count; axis++) {
    int at = ir_find(e->ragged, sizes.items[axis]);
    PUSH(j, found, at < 0 ? sizes.items[axis] : e->bounds.items[at]);
  }
  return found;
}

// Adds to `replaced` and `values` what the bundle takes from the exports at these indices.
static void import(reverser *d, const bundle *u, const exit_point *e, ir_values indices, ir_values *replaced,
                   ir_values *values) {
  for (int i = 0; i < u->code.inputs.count; i++) {
    ir_value *input = u->code.inputs.items[i];
    int at = ir_find(e->exports, input);
    if (at < 0) continue;
    ir_values sizes = ir_join(d->job, ir_sizes(input), IR_NONE);
    for (int axis = 0; axis < sizes.count; axis++) {
      int own = ir_find(e->exports, sizes.items[axis]);
      if (own >= 0) sizes.items[axis] = ir_index(d->b, e->outside.items[own], indices);
    }
    PUSH(d->job, *replaced, input);
    PUSH(d->job, *values, block_of(d->b, e->outside.items[at], indices, sizes));
  }
}

static ir_values sizes_at(reverser *d, const bundle *u, const exit_point *e, ir_values indices) {
  ir_values sizes = ir_join(d->job, u->space, IR_NONE);
  for (int axis = 0; axis < sizes.count; axis++)
    if (ir_find(e->ragged, sizes.items[axis]) >= 0)
      sizes.items[axis] = ir_index(d->b, e->outside.items[ir_find(e->exports, sizes.items[axis])], indices);
  return sizes;
}

// A space that varies becomes a rectangle with a mask.
static claims lifted(reverser *d, const bundle *u, const exit_point *e) {
  ir_builder *b = d->b;
  ir_values space = ir_join(d->job, e->space, bounded(d->job, e, u->space));
  if (space.count > MOST_VARIABLES)
    job_fail(d->job, FAILURE_REFUSED, b->at, "a derivative reaches through more than %d nested axes", MOST_VARIABLES);
  ir_region *recipe = ir_open_indexed(b, space.count);
  ir_values replaced = ir_join(d->job, e->indices, variables_in(u)), values = ir_join(d->job, recipe->params, IR_NONE);
  import(d, u, e, ir_slice(recipe->params, 0, e->space.count), &replaced, &values);
  ir_value *guard = ir_bool(b, true);
  ir_values sizes = sizes_at(d, u, e, ir_slice(recipe->params, 0, e->space.count));
  for (int axis = 0; axis < sizes.count; axis++)
    if (sizes.items[axis] != u->space.items[axis])
      guard = ir_binary(b, IR_AND, guard,
                        ir_binary(b, IR_LT, recipe->params.items[e->space.count + axis], sizes.items[axis]));
  ir_values roots = guarded_roots(d, u, guard, replaced, values);
  return reissued(d->job, u, (term){ir_close(b, IR_NONE), space, .may_miss = !ir_equals(guard, 1)}, roots);
}

// Closes the open body, which has computed an i64 that is not negative.
static ir_value *close_scan(ir_builder *b, ir_value *size, ir_op op, ir_value *element) {
  ir_region *body = ir_close(b, IR_VALUES(element)), *combine = ir_open_operator(b, IR_VALUES(element));
  ir_close(b, IR_VALUES(ir_binary(b, op, combine->params.items[0], combine->params.items[1])));
  return ir_parallel(b, IR_SCAN, IR_VALUES(size), IR_VALUES(ir_int(b, 0)), body, combine, 0).items[0];
}

// Rows whose lengths are data, as in a sparse matrix, may be far shorter than the longest. They are laid end to end,
// under one variable.
static claims lifted_end_to_end(reverser *d, const bundle *u, const exit_point *e) {
  ir_builder *b = d->b;
  ir_value *rows = ir_product(b, e->space), *zero = ir_int(b, 0), *row = ir_open_indexed(b, 1)->params.items[0];
  ir_value *ends = close_scan(b, rows, IR_ADD, ir_product(b, sizes_at(d, u, e, ir_unflatten(b, e->space, row))));
  ir_value *total =
      ir_index_if(b, ir_binary(b, IR_LT, zero, rows), ends, IR_VALUES(ir_binary(b, IR_SUB, rows, ir_int(b, 1))));
  ir_value *marks = derive_zeros(b, IR_I64, IR_VALUES(total));
  row = ir_open_indexed(b, 1)->params.items[0];
  ir_value *length = ir_product(b, sizes_at(d, u, e, ir_unflatten(b, e->space, row)));
  ir_value *start = ir_binary(b, IR_SUB, ir_index(b, ends, IR_VALUES(row)), length);
  ir_region *body = ir_close(b, IR_VALUES(ir_select(b, ir_binary(b, IR_LT, zero, length), start, ir_int(b, -1)), row));
  marks = ir_parallel(b, IR_SCATTER, IR_VALUES(rows), IR_VALUES(marks), body, NULL, IR_UNIQUE).items[0];
  ir_value *owners = close_scan(b, total, IR_MAX, ir_index(b, marks, ir_open_indexed(b, 1)->params));
  ir_region *recipe = ir_open_indexed(b, 1);
  row = ir_index(b, owners, recipe->params);
  ir_values indices = ir_unflatten(b, e->space, row), sizes = sizes_at(d, u, e, indices);
  start = ir_binary(b, IR_SUB, ir_index(b, ends, IR_VALUES(row)), ir_product(b, sizes));
  ir_values replaced = ir_join(d->job, e->indices, variables_in(u));
  ir_values values =
      ir_join(d->job, indices, ir_unflatten(b, sizes, ir_binary(b, IR_SUB, recipe->params.items[0], start)));
  import(d, u, e, indices, &replaced, &values);
  ir_values roots = copy_slice(d, &u->code, replaced, values, u->roots);
  return reissued(d->job, u, (term){ir_close(b, IR_NONE), ir_join(d->job, IR_VALUES(total), IR_NONE), .may_miss = true},
                  roots);
}

static bool has_lengths_from_data(const bundle *u, const ir_region *body) {
  for (int axis = 0; axis < u->space.count; axis++)
    if (!is_arithmetic(u->space.items[axis], body, body->params)) return true;
  return false;
}

// A bit for each variable on which the indices may depend.
static uint64_t variables_used(reverser *d, const term *t) {
  uint64_t all = ((uint64_t)1 << t->space.count) - 1, used = 0;
  for (int axis = 0; axis < t->indices.count; axis++)
    if (!is_arithmetic(t->indices.items[axis], t->recipe, t->recipe->params)) return all;
  ir_values inputs = slice_for(d, (slicing){.inner = t->recipe}, t->indices).inputs;
  for (int i = 0; i < inputs.count; i++)
    if (inputs.items[i]->region == t->recipe) used |= (uint64_t)1 << inputs.items[i]->index;
  return __builtin_popcountll(used) > IR_MAX_RANK ? all : used;
}

static ir_values chosen(job *j, ir_values all, uint64_t mask) {
  ir_values some = {0};
  for (int i = 0; i < all.count; i++)
    if (mask >> i & 1) PUSH(j, some, all.items[i]);
  return some;
}

// Sums claims of one recipe over the variables that their indices lack.
static void contract(reverser *d, claims group, uint64_t used) {
  ir_builder *b = d->b;
  job *j = d->job;
  const term *first = &group.items[0].term;
  ir_values kept = chosen(j, first->recipe->params, used), space = chosen(j, first->space, used), values = {0};
  ir_values summed = chosen(j, first->space, ~used);
  for (int i = 0; i < group.count; i++) PUSH(j, values, group.items[i].term.value);
  slice code = slice_for(d, (slicing){.inner = first->recipe, .checks = true}, values);
  ir_values outer = used ? ir_open_indexed(b, space.count)->params : IR_NONE;
  bool is_flat = summed.count > IR_MAX_RANK;
  ir_value *count = ir_product(b, summed);
  ir_values inner = ir_open_indexed(b, is_flat ? 1 : summed.count)->params;
  if (is_flat) inner = ir_unflatten(b, summed, inner.items[0]);
  values =
      copy_slice(d, &code, ir_join(j, kept, chosen(j, first->recipe->params, ~used)), ir_join(j, outer, inner), values);
  ir_values sums = close_sums(b, is_flat ? IR_VALUES(count) : summed, values);
  if (used) sums = ir_parallel(b, IR_TABULATE, space, IR_NONE, ir_close(b, sums), NULL, 0);
  ir_region *recipe = used ? ir_open_indexed(b, space.count) : NULL;
  for (int i = 0; i < group.count; i++) {
    term *t = &group.items[i].term;
    code = slice_for(d, (slicing){.inner = t->recipe}, t->indices);
    ir_values indices = copy_slice(d, &code, kept, used ? recipe->params : IR_NONE, t->indices);
    *t = (term){recipe, space, indices, used ? ir_index(b, sums.items[i], recipe->params) : sums.items[i], true};
  }
  if (used) ir_close(b, IR_NONE);
  add_claims(d, group);
}

// A sum that leaves variables waits until the term is at home, as it would be an array for each turn of the maps around
// it.
static void contract_all(reverser *d, const ir_node *node, claims all) {
  if (!all.count) return;
  uint64_t *used = NEW_ARRAY(d->job, uint64_t, all.count), every = ((uint64_t)1 << all.items[0].term.space.count) - 1;
  for (int i = 0; i < all.count; i++) {
    const claim *c = &all.items[i];
    used[i] = variables_used(d, &c->term);
    if (used[i] && !is_at_home(c->target, node)) used[i] = every;
    if (used[i] == every) add_term(d, c->target, c->term, c->has_gaps);
  }
  for (int i = 0; i < all.count; i++) {
    uint64_t mask = used[i];
    if (mask == every) continue;
    claims group = {0};
    for (int k = i; k < all.count; k++) {
      if (used[k] != mask) continue;
      PUSH(d->job, group, all.items[k]);
      used[k] = every;
    }
    contract(d, group, mask);
  }
}

// A product of half floats stays one, for matrix units.
static bool widens_half(const ir_node *node) { return node->op == IR_CAST && ir_is_half(ir_arg(node, 0)->type); }

// What a recipe with variables would do again for each of their values.
static bool only_finds_elements(const ir_node *node, const void *data) {
  (void)data;
  bool computes = node->op == IR_IF || node->op == IR_CALL || (ir_is_scalar_op(node->op) && !widens_half(node));
  return is_light(node) && !(computes && has_float(node->results));
}

static bool is_light_and_unexported(const ir_node *node, const void *exports) {
  for (int i = 0; i < node->results.count; i++)
    if (!ir_result(node, i)->rank && ir_find(*(const ir_values *)exports, ir_result(node, i)) >= 0) return false;
  return is_light(node);
}

static int64_t cost_of(const slice *code) {
  int64_t cost = 0;
  for (int i = 0; i < code->nodes.count; i++) {
    const ir_node *node = code->nodes.items[i];
    cost += ir_is_scalar_op(node->op) ? ir_ops[node->op].cost : node->op == IR_CALL ? RECOMPUTED_COST : LOAD_COST;
    cost += region_cost(node->regions[0]) + region_cost(node->regions[1]);
  }
  return cost;
}

static void export_costly_values(reverser *d, const bundle *u, const ir_region *body, ir_values *exports) {
  for (int i = 0; i < u->members.count && u->members.count > 1; i++) {
    ir_value *value = u->members.items[i].term.value;
    slice code =
        slice_for(d, (slicing){.outer = body, .copies = is_light_and_unexported, .data = exports}, IR_VALUES(value));
    if (cost_of(&code) > RECOMPUTED_COST) add_once(d->job, exports, value);
  }
}

static ir_values greatest(reverser *d, const ir_region *body, ir_values space, ir_values sizes) {
  ir_builder *b = d->b;
  slice code = slice_for(d, (slicing){.outer = body, .checks = true}, sizes);
  ir_values indices = ir_open_indexed(b, space.count)->params, zeros = {0}, larger = {0};
  ir_region *terms = ir_close(b, copy_slice(d, &code, body->params, indices, sizes));
  ir_values params = ir_open_operator(b, sizes)->params;
  for (int i = 0; i < sizes.count; i++) {
    PUSH(d->job, zeros, ir_int(b, 0));
    PUSH(d->job, larger, ir_binary(b, IR_MAX, params.items[i], params.items[sizes.count + i]));
  }
  return ir_parallel(b, IR_REDUCE, space, zeros, terms, ir_close(b, larger), IR_COMMUTES);
}

// Makes a map of the closed body, which gives the exports. Arrays are padded to one size.
static void export_from_map(reverser *d, ir_region *body, exit_point *e) {
  ir_builder *b = d->b;
  if (e->ragged.count) e->bounds = greatest(d, body, e->space, e->ragged);
  ir_values yields = {0};
  ir_reopen(b, body);
  for (int i = 0; i < e->exports.count; i++) {
    ir_value *export = e->exports.items[i];
    ir_values sizes = bounded(d->job, e, ir_sizes(export));
    if (!ir_same_values(sizes, ir_sizes(export)))
      export = close_map(b, sizes, ir_index_if_inside(b, export, ir_open_indexed(b, sizes.count)->params));
    PUSH(d->job, yields, export);
  }
  ir_close(b, yields);
  if (yields.count) e->outside = ir_parallel(b, IR_TABULATE, e->space, IR_NONE, body, NULL, 0);
}

void lift_from_parallel(reverser *d, const ir_node *node, ir_values space, claims all) {
  job *j = d->job;
  ir_region *body = ir_close(d->b, IR_NONE);
  bundles groups = bundled(j, all);
  exit_point e = {.indices = body->params, .space = space, .outside = ir_list(j, 0), .bounds = ir_list(j, 0)};
  for (int i = 0; i < groups.count; i++) {
    bundle *u = &groups.items[i];
    if (!u->recipe && node->op != IR_REDUCE && !runs_on_device(node->parent))
      export_costly_values(d, u, body, &e.exports);
    slicing how = {u->recipe, body, u->recipe ? only_finds_elements : is_light_and_unexported, &e.exports, true};
    u->code = slice_for(d, how, u->roots);
    add_exports(j, &e.exports, u, body, e.indices);
    for (int axis = 0; axis < u->space.count; axis++) {
      if (u->space.items[axis]->region != body) continue;
      add_once(j, &e.ragged, u->space.items[axis]);
      add_once(j, &e.exports, u->space.items[axis]);
    }
  }
  for (int i = 0; i < e.exports.count; i++) {
    const ir_value *export = e.exports.items[i];
    for (int axis = 0; axis < export->rank; axis++)
      if (export->sizes[axis]->region == body) add_once(j, &e.ragged, export->sizes[axis]);
  }
  export_from_map(d, body, &e);
  for (const bundle *u = groups.items; u != END_OF(groups); u++)
    contract_all(d, node, has_lengths_from_data(u, body) ? lifted_end_to_end(d, u, &e) : lifted(d, u, &e));
}

static bool is_integer_work(const ir_node *node, const void *data) {
  (void)data;
  return is_check(node) || (ir_is_scalar_op(node->op) && !has_float(node->args) && !has_float(node->results));
}

static bundles sliced_bundles(reverser *d, claims all, const ir_region *body) {
  bundles groups = bundled(d->job, all);
  for (int i = 0; i < groups.count; i++) {
    bundle *u = &groups.items[i];
    u->code = slice_for(d, (slicing){u->recipe, body, is_integer_work, NULL, u->recipe}, u->roots);
  }
  return groups;
}

ir_values exports_for(reverser *d, claims all, const ir_region *region, const ir_region *body, ir_value *index) {
  bundles groups = sliced_bundles(d, all, body);
  ir_values exports = {0};
  for (int i = 0; i < groups.count; i++) {
    const bundle *u = &groups.items[i];
    add_exports(d->job, &exports, u, region, ir_view(&index, index != NULL));
    for (int axis = 0; axis < u->space.count; axis++)
      if (ir_within(u->space.items[axis]->region, region)) add_once(d->job, &exports, u->space.items[axis]);
  }
  return exports;
}

void lift_from_branch(reverser *d, claims all, const ir_region *branch, ir_value *condition, ir_values exports,
                      ir_values outside) {
  ir_builder *b = d->b;
  bundles groups = sliced_bundles(d, all, branch);
  for (int i = 0; i < groups.count; i++) {
    const bundle *u = &groups.items[i];
    ir_values space = {0};
    // A size may be valid only in the branch.
    for (int axis = 0; axis < u->space.count; axis++) {
      ir_value *size = u->space.items[axis];
      int at = ir_find(exports, size);
      PUSH(d->job, space, at >= 0 ? outside.items[at] : size->node ? ir_binary(b, IR_MAX, size, ir_int(b, 0)) : size);
    }
    ir_region *recipe = u->recipe ? ir_open_indexed(b, space.count) : NULL;
    ir_values replaced = ir_join(d->job, variables_in(u), exports);
    ir_values roots =
        guarded_roots(d, u, condition, replaced, ir_join(d->job, recipe ? recipe->params : IR_NONE, outside));
    if (recipe) ir_close(b, IR_NONE);
    add_claims(d, reissued(d->job, u, (term){recipe, space, .may_miss = true}, roots));
  }
}

void lift_from_loop(reverser *d, claims all, const ir_region *region, ir_value *index, ir_values exports,
                    ir_values outside, ir_value *count) {
  bundles groups = sliced_bundles(d, all, region);
  exit_point e = {IR_VALUES(index), IR_VALUES(count), exports, outside, IR_NONE, ir_list(d->job, 0)};
  for (int i = 0; i < groups.count; i++) add_claims(d, lifted(d, &groups.items[i], &e));
}
