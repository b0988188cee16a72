// Turns questions about indices into systems of inequalities. Two accesses are two instances: values that are defined
// inside the region that they have in common are separate unknowns in each.
//
// Integers wrap, and inequalities do not. So a sum is taken apart only where it is too small to wrap, or where it is an
// index in bounds and could not have wrapped that far; any other is an unknown of its own.
#include "analysis/dependence.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/inequalities.h"

enum { DEEPEST = 6, CONDITION_STEPS = 32, MOST_DIFFERENCES = 8, MOST_TAMED = 16, SHORT_STEP = 16 };

#define ANY_INTEGER 0x1p63
#define ANY_SIZE 0x1p48
#define MOST_TURNS 0x1p54 // no run lasts for more

typedef struct unknown {
  monomial of; // without atoms, a helper such as a quotient
  int instance;
} unknown;

// The question that is being put.
typedef struct question {
  const ir_region *common; // NULL if there is one instance
  const ir_node *place;
  inequalities system;
  unknown unknowns[MOST_UNKNOWNS];
  int unknown_count, defined_count;
  inequality differences[MOST_DIFFERENCES]; // these are not zero
  int difference_count;
  const ir_value *tamed[MOST_TAMED]; // near an index that is in bounds
  int tamed_count;
} question;

struct dependences {
  const ir_value **sized; // by value: the first array that has it as a size
  question q;
};

static void note_sizes(dependences *d, ir_values values) {
  for (int i = 0; i < values.count; i++)
    for (int axis = 0; ir_is_array(values.items[i]) && axis < values.items[i]->rank; axis++)
      if (!d->sized[values.items[i]->sizes[axis]->id]) d->sized[values.items[i]->sizes[axis]->id] = values.items[i];
}

static void find_sizes(dependences *d, const ir_region *region) {
  note_sizes(d, region->params);
  IR_EACH_NODE(node, region) {
    note_sizes(d, node->results);
    for (int slot = 0; slot < 2 && node->regions[slot]; slot++) find_sizes(d, node->regions[slot]);
  }
}

dependences *dependences_new(job *j, const ir_function *function) {
  dependences *d = NEW(j, dependences);
  d->sized = NEW_ARRAY(j, const ir_value *, function->value_count);
  find_sizes(d, function->body);
  return d;
}

// A node is made after those before it and inside it, and before those around it.
bool is_size_at(const dependences *d, const ir_value *value, const ir_node *place) {
  if (ir_is_const(value)) return ir_const_word(value).u < IR_SIZE_LIMIT;
  const ir_value *array = d->sized[value->id];
  if (!array || !ir_within(place->parent, array->region)) return false;
  return !array->node || array->node->id < place->id;
}

static const ir_node *loop_of_index(const ir_value *value) {
  const ir_node *owner = value->node ? NULL : value->region->owner;
  if (!owner || value->region != owner->regions[0]) return NULL;
  return ir_is_parallel(owner->op) || (owner->op == IR_FOR && value->index == 0) ? owner : NULL;
}

// A bound on the value's magnitude.
static double magnitude(const dependences *d, const ir_value *value, int depth) {
  if (ir_is_const(value)) return fabs((double)ir_const_word(value).i);
  if (ir_type_size(value->type) < 8) return 0x1p32;
  if (is_size_at(d, value, d->q.place)) return ANY_SIZE;
  for (int i = 0; i < d->q.tamed_count; i++)
    if (d->q.tamed[i] == value) return 4 * MOST_TURNS;
  const ir_node *loop = loop_of_index(value), *node = value->node;
  if (loop && loop->op != IR_FOR) return ANY_SIZE;
  if (!depth--) return ANY_INTEGER;
  if (loop) {
    double from = magnitude(d, ir_arg(loop, 0), depth), step = magnitude(d, ir_arg(loop, 2), depth);
    return fmin(fmax(from, magnitude(d, ir_arg(loop, 1), depth)),
                step > SHORT_STEP ? ANY_INTEGER : from + step * MOST_TURNS);
  }
  if (!node || !ir_is_scalar_op(node->op) || ir_is_float(ir_arg(node, 0)->type)) return ANY_INTEGER;
  double a = magnitude(d, ir_arg(node, node->op == IR_SELECT), depth);
  double b = magnitude(d, ir_arg(node, node->args.count - 1), depth);
  switch (node->op) {
  case IR_ADD:
  case IR_SUB: return fmin(a + b, ANY_INTEGER);
  case IR_MUL: return fmin(a * b, ANY_INTEGER);
  case IR_MIN:
  case IR_MAX:
  case IR_SELECT: return fmax(a, b);
  case IR_REM:
  case IR_MOD: return b;
  case IR_NEG:
  case IR_ABS:
  case IR_CAST:
  case IR_DIV:
  case IR_CDIV: return a;
  default: return ANY_INTEGER;
  }
}

// In an index, a product is a count of elements before it.
static double form_magnitude(const dependences *d, affine form, bool is_index) {
  double most = form.count < 0 ? INFINITY : fabs((double)form.constant);
  for (int i = 0; i < form.count; i++) {
    const ir_value *const *atoms = form.terms[i].of.atoms;
    double product = 1;
    for (int k = 0; k < MONOMIAL_ATOMS && atoms[k]; k++) product *= magnitude(d, atoms[k], DEEPEST);
    most += fabs((double)form.terms[i].factor) * fmin(product, is_index && atoms[1] ? MOST_TURNS : ANY_INTEGER);
  }
  return most;
}

static bool is_lone(affine form) { return form.count == 1 && form.terms[0].factor == 1 && !form.constant; }

// The value as a form that equals it in whole numbers.
static affine exact(const dependences *d, const ir_value *value) {
  affine form = affine_of(value);
  return !form.count || is_lone(form) || form_magnitude(d, form, false) < ANY_INTEGER ? form : affine_atom(value);
}

// Its number, or -1 if there is no room.
static int unknown_for(question *q, monomial of, int instance) {
  bool is_own = false;
  for (int k = 0; k < MONOMIAL_ATOMS && of.atoms[k]; k++)
    is_own = is_own || (q->common && !ir_within(q->common, of.atoms[k]->region));
  if (!is_own) instance = 0;
  for (int i = 0; of.atoms[0] && i < q->unknown_count; i++)
    if (q->unknowns[i].instance == instance && monomial_same(q->unknowns[i].of, of)) return i;
  if (q->unknown_count == MOST_UNKNOWNS) return -1;
  q->unknowns[q->unknown_count] = (unknown){of, instance};
  return q->unknown_count++;
}

// Adds `factor * form` to the row; false if it does not fit.
static bool extend(question *q, inequality *row, affine form, int instance, int64_t factor) {
  form = affine_add((affine){0}, form, factor);
  if (form.count < 0 || __builtin_add_overflow(row->constant, form.constant, &row->constant)) return false;
  for (int i = 0; i < form.count; i++) {
    int at = unknown_for(q, form.terms[i].of, instance);
    if (at < 0 || __builtin_add_overflow(row->factors[at], form.terms[i].factor, &row->factors[at])) return false;
  }
  return true;
}

static inequality negated(inequality row, int64_t margin) {
  row.constant = (int64_t)(-(uint64_t)row.constant - (uint64_t)margin);
  for (int k = 0; k < MOST_UNKNOWNS; k++) row.factors[k] = (int64_t) - (uint64_t)row.factors[k];
  return row;
}

static void assume_zero(question *q, inequality row) {
  inequalities_add(&q->system, row);
  inequalities_add(&q->system, negated(row, 0));
}

// low + margin <= high
static void assume_order(question *q, affine low, int64_t margin, affine high, int instance) {
  inequality row = {.constant = -margin};
  if (extend(q, &row, high, instance, 1) && extend(q, &row, low, instance, -1)) inequalities_add(&q->system, row);
}

static void assume_multiple(question *q, affine form, int64_t divisor, int instance) {
  inequality row = {0};
  int quotient = unknown_for(q, (monomial){{0}}, 0);
  if (quotient < 0 || !extend(q, &row, form, instance, 1)) return;
  row.factors[quotient] = -divisor;
  assume_zero(q, row);
}

static bool implies(question *q, affine form, int instance) {
  inequality row = {.constant = -1};
  return extend(q, &row, form, instance, -1) && !inequalities_may_hold(&q->system, &row);
}

static void assume_condition(dependences *d, const ir_value *condition, bool truth, int instance, int *steps) {
  const ir_node *node = condition->node;
  question *q = &d->q;
  if (!node || --*steps < 0) return;
  if (node->op == IR_NOT) assume_condition(d, ir_arg(node, 0), !truth, instance, steps);
  for (int i = 0; node->op == (truth ? IR_AND : IR_OR) && i < 2; i++)
    assume_condition(d, ir_arg(node, i), truth, instance, steps);
  if (node->op < IR_EQ || node->op > IR_LE || ir_arg(node, 0)->type != IR_I64) return;
  affine a = exact(d, ir_arg(node, 0)), b = exact(d, ir_arg(node, 1));
  inequality row = {0};
  if (node->op == IR_LT || node->op == IR_LE)
    assume_order(q, truth ? a : b, (node->op == IR_LT) == truth, truth ? b : a, instance);
  else if (!extend(q, &row, affine_add(a, b, -1), instance, 1))
    return;
  else if ((node->op == IR_EQ) == truth)
    assume_zero(q, row);
  else if (q->difference_count < MOST_DIFFERENCES)
    q->differences[q->difference_count++] = row;
}

// Where an index runs at all, `max(count, 0)` is `count`.
static affine end_of(const dependences *d, const ir_value *index, const ir_node *loop) {
  const ir_value *end = ir_arg(loop, loop->op == IR_FOR ? 1 : index->index);
  if (loop->op != IR_FOR && ir_is(end, IR_MAX) && ir_equals(ir_arg(end->node, 1), 0)) end = ir_arg(end->node, 0);
  return exact(d, end);
}

static affine start_of(const dependences *d, const ir_node *loop) {
  return loop->op == IR_FOR ? exact(d, ir_arg(loop, 0)) : (affine){0};
}

// What holds inside `region` because of the nodes around it, up to but without those around `top`.
static void enter(dependences *d, const ir_region *region, const ir_region *top, int instance) {
  for (; region != top && region->owner; region = region->parent) {
    const ir_node *owner = region->owner;
    if (owner->op == IR_IF)
      assume_condition(d, ir_arg(owner, 0), region == owner->regions[0], instance, &(int){CONDITION_STEPS});
    for (int i = 0; i < region->params.count; i++) {
      const ir_value *index = region->params.items[i];
      if (index->type != IR_I64 || !loop_of_index(index)) continue;
      assume_order(&d->q, start_of(d, owner), 0, affine_atom(index), instance);
      assume_order(&d->q, affine_atom(index), 1, end_of(d, index, owner), instance);
      if (owner->op == IR_FOR && ir_is_const(ir_arg(owner, 2)) && !ir_equals(ir_arg(owner, 2), 1))
        assume_multiple(&d->q, affine_add(affine_atom(index), start_of(d, owner), -1),
                        ir_const_word(ir_arg(owner, 2)).i, instance);
    }
  }
}

static void define_atom(dependences *d, const ir_value *atom, int instance) {
  question *q = &d->q;
  affine self = affine_atom(atom), zero = {0};
  if (is_size_at(d, atom, q->place)) assume_order(q, zero, 0, self, instance);
  const ir_node *node = atom->node;
  if (!node || !ir_is_scalar_op(node->op) || node->args.count != 2 || atom->type != IR_I64) return;
  affine a = exact(d, ir_arg(node, 0)), b = exact(d, ir_arg(node, 1));
  bool by_constant = !b.count && b.constant > 0;
  switch (node->op) {
  case IR_MIN:
  case IR_MAX:
    for (int i = 0; i < 2; i++)
      assume_order(q, node->op == IR_MIN ? self : i ? b : a, 0, node->op == IR_MAX ? self : i ? b : a, instance);
    break;
  case IR_REM:
  case IR_MOD:
    if (!by_constant && !implies(q, affine_add(b, (affine){.constant = 1}, -1), instance)) break;
    assume_order(q, self, 1, b, instance);
    if (node->op == IR_MOD || implies(q, a, instance)) assume_order(q, zero, 0, self, instance);
    if (by_constant) assume_multiple(q, affine_add(a, self, -1), b.constant, instance);
    break;
  case IR_DIV:
  case IR_CDIV: {
    if (!by_constant || (node->op == IR_DIV && !implies(q, a, instance))) break;
    affine whole = affine_add(zero, self, b.constant);
    int64_t slack = b.constant - 1;
    assume_order(q, whole, node->op == IR_DIV ? 0 : -slack, a, instance);
    assume_order(q, a, node->op == IR_DIV ? -slack : 0, whole, instance);
    break;
  }
  default: break;
  }
}

// The monomial without its atom number `skipped`, if the others are surely not negative.
static bool cofactor(question *q, unknown u, int skipped, affine *rest) {
  *rest = (affine){.constant = 1};
  for (int k = 0; k < MONOMIAL_ATOMS && u.of.atoms[k]; k++) {
    if (k == skipped) continue;
    if (!implies(q, affine_atom(u.of.atoms[k]), u.instance)) return false;
    *rest = affine_multiply(*rest, affine_atom(u.of.atoms[k]));
  }
  return true;
}

// `from <= i < to` gives `from * m <= i * m <= (to - 1) * m`.
static void define_product(dependences *d, unknown u) {
  for (int k = 0; k < MONOMIAL_ATOMS && u.of.atoms[k]; k++) {
    const ir_value *index = u.of.atoms[k];
    const ir_node *loop = loop_of_index(index);
    affine rest;
    if (!loop || !cofactor(&d->q, u, k, &rest)) continue;
    affine self = affine_multiply(affine_atom(index), rest);
    assume_order(&d->q, affine_multiply(start_of(d, loop), rest), 0, self, u.instance);
    assume_order(&d->q, affine_add(self, rest, 1), 0, affine_multiply(end_of(d, index, loop), rest), u.instance);
  }
}

// Adds what the unknowns' own definitions say, and what a difference does next to an order.
static void complete(dependences *d) {
  question *q = &d->q;
  for (; q->defined_count < q->unknown_count; q->defined_count++) {
    unknown u = q->unknowns[q->defined_count];
    if (u.of.atoms[1])
      define_product(d, u);
    else if (u.of.atoms[0])
      define_atom(d, u.of.atoms[0], u.instance);
  }
  for (int i = 0; i < q->difference_count; i++) {
    inequality below = negated(q->differences[i], 1), above = negated(negated(q->differences[i], 0), 1);
    if (!inequalities_may_hold(&q->system, &below))
      inequalities_add(&q->system, above);
    else if (!inequalities_may_hold(&q->system, &above))
      inequalities_add(&q->system, below);
  }
}

static question *begin(dependences *d, const ir_region *common, const ir_node *place) {
  question *q = &d->q;
  q->common = common;
  q->place = place;
  q->system.count = q->unknown_count = q->defined_count = q->difference_count = q->tamed_count = 0;
  return q;
}

static bool is_known(access a, int axis) { return a.starts[axis] || a.offsets[axis]; }

static affine index_form(const dependences *d, access a, int axis, bool is_in_bounds) {
  affine offset = a.offsets[axis] ? affine_atom(a.offsets[axis]) : (affine){0};
  if (!a.starts[axis]) return offset;
  affine form = affine_of(a.starts[axis]);
  bool is_exact = is_in_bounds && form_magnitude(d, form, true) < 1.5 * ANY_INTEGER;
  return affine_add(is_exact ? form : exact(d, a.starts[axis]), offset, 1);
}

// An integer that is an index, but for something small, is small itself.
static void tame(dependences *d, access a) {
  for (int axis = 0; axis < a.array->rank; axis++) {
    affine form = a.starts[axis] ? affine_of(a.starts[axis]) : (affine){0};
    for (int i = 0; i < form.count && d->q.tamed_count < MOST_TAMED; i++) {
      affine others = form;
      others.terms[i].factor = 0;
      const ir_value *const *atoms = form.terms[i].of.atoms;
      bool is_shared = !d->q.common || ir_within(d->q.common, atoms[0]->region);
      if (is_shared && !atoms[1] && llabs(form.terms[i].factor) == 1 &&
          form_magnitude(d, others, true) < 2 * MOST_TURNS)
        d->q.tamed[d->q.tamed_count++] = atoms[0];
    }
  }
}

// Delinearisation: equal indices `row * width + column`, with columns in `0..width`, have equal rows and columns.
static bool split_rows(dependences *d, const affine forms[2], const ir_value *width) {
  question *q = &d->q;
  inequality gap = {0};
  if (!q->common || !ir_within(q->common, width->region)) return false;
  for (int instance = 0; instance < 2; instance++) {
    affine row, column;
    if (!affine_split(forms[instance], width, &row, &column) || !extend(q, &gap, row, instance, instance ? 1 : -1))
      return false;
    complete(d);
    affine room = affine_add(affine_add(affine_atom(width), column, -1), (affine){.constant = 1}, -1);
    if (!implies(q, column, instance) || !implies(q, room, instance)) return false;
  }
  assume_zero(q, gap);
  return true;
}

static void delinearise(dependences *d, access first, access second, int axis) {
  const affine forms[] = {index_form(d, first, axis, true), index_form(d, second, axis, true)};
  for (int i = 0; i < forms[0].count; i++) {
    const ir_value *const *atoms = forms[0].terms[i].of.atoms;
    for (int k = 0; atoms[1] && k < MONOMIAL_ATOMS && atoms[k]; k++)
      if (split_rows(d, forms, atoms[k])) return;
  }
}

static question *suppose_meeting(dependences *d, access first, access second, const ir_region *common,
                                 const ir_node *place) {
  question *q = begin(d, common, place);
  const access both[] = {first, second};
  for (int instance = 0; instance < 2; instance++) tame(d, both[instance]);
  for (int axis = 0; axis < first.array->rank; axis++) {
    inequality gap = {0};
    bool is_told = true;
    for (int instance = 0; instance < 2; instance++) {
      is_told = is_told && is_known(both[instance], axis) &&
                extend(q, &gap, index_form(d, both[instance], axis, true), instance, instance ? 1 : -1);
    }
    if (is_told) assume_zero(q, gap);
  }
  enter(d, first.region, NULL, 0);
  enter(d, second.region, common, 1);
  for (int axis = 0; axis < first.array->rank; axis++)
    if (is_known(first, axis) && is_known(second, axis)) delinearise(d, first, second, axis);
  return q;
}

// The node of `region` that the access is in.
static const ir_node *node_in(const ir_region *region, access a) {
  const ir_node *node = a.node;
  while (node->parent != region && node->parent->owner) node = node->parent->owner;
  return node;
}

bool may_meet(dependences *d, access first, access second, const ir_region *common) {
  question *q = suppose_meeting(d, first, second, common, node_in(common, first));
  complete(d);
  return inequalities_may_hold(&q->system, NULL);
}

bool may_meet_if(dependences *d, access first, access second, const ir_region *common, const ir_node *place,
                 const relation *relations, int count) {
  question *q = suppose_meeting(d, first, second, common, place);
  for (int i = 0; i < count; i++) {
    inequality row = {0};
    if (extend(q, &row, relations[i].first, 0, 1) && extend(q, &row, relations[i].second, 1, 1))
      inequalities_add(&q->system, row);
  }
  complete(d);
  return inequalities_may_hold(&q->system, NULL);
}

bool may_meet_later(dependences *d, access first, access second, const ir_node *loop) {
  question *q = suppose_meeting(d, first, second, loop->parent, loop);
  const ir_value *index = loop->regions[0]->params.items[0];
  // In a later turn the index is greater by a step or more, and so is any multiple of it.
  inequality gap = {0};
  if (extend(q, &gap, affine_atom(index), 1, 1) &&
      extend(q, &gap, affine_add(affine_atom(index), exact(d, ir_arg(loop, 2)), 1), 0, -1))
    inequalities_add(&q->system, gap);
  for (int i = 0, count = q->unknown_count; i < count; i++) {
    unknown u = q->unknowns[i];
    for (int k = 0; k < MONOMIAL_ATOMS && u.of.atoms[k]; k++) {
      affine rest;
      inequality row = {0};
      if (u.of.atoms[k] != index || !cofactor(q, u, k, &rest) || !affine_is_outside(rest, loop->regions[0])) continue;
      affine self = affine_multiply(affine_atom(index), rest);
      if (extend(q, &row, self, 1, 1) && extend(q, &row, affine_add(self, rest, 1), 0, -1))
        inequalities_add(&q->system, row);
    }
  }
  complete(d);
  return inequalities_may_hold(&q->system, NULL);
}

static bool proves(dependences *d, affine form) {
  if (!extend(&d->q, &(inequality){0}, form, 0, 1)) return false;
  complete(d);
  return implies(&d->q, form, 0);
}

bool surely_not_negative(dependences *d, affine form, const ir_region *region, const ir_node *place) {
  if (!form.count) return form.constant >= 0;
  begin(d, NULL, place);
  enter(d, region, NULL, 0);
  return (is_lone(form) || form_magnitude(d, form, false) < ANY_INTEGER) && proves(d, form);
}

bool cannot_wrap(dependences *d, affine form, const ir_node *place) {
  begin(d, NULL, place);
  return is_lone(form) || form_magnitude(d, form, false) < ANY_INTEGER;
}

static bool proves_in_bounds(dependences *d, access a) {
  for (int axis = 0; axis < a.array->rank; axis++) {
    affine index = index_form(d, a, axis, false), size = exact(d, a.array->sizes[axis]);
    size.constant--;
    if (!is_known(a, axis) || !proves(d, index) || !proves(d, affine_add(size, index, -1))) return false;
  }
  return true;
}

bool surely_in_bounds(dependences *d, access a) {
  begin(d, NULL, a.node);
  enter(d, a.region, NULL, 0);
  return proves_in_bounds(d, a);
}

bool stays_in_bounds(dependences *d, access a, const ir_node *moved, const ir_node *place) {
  begin(d, NULL, place);
  enter(d, a.region, moved->parent, 0);
  enter(d, place->parent, NULL, 0);
  return proves_in_bounds(d, a);
}

bool reads_written_element(const ir_node *read, const ir_node *write) {
  int rank = write->attr.rank;
  if (read->args.count != 1 + rank) return false;
  for (int axis = 0; axis < rank; axis++) {
    affine own = write->op == IR_PUT ? affine_of(ir_arg(write, rank + 1 + axis)) : (affine){0};
    affine index = affine_of(ir_arg(read, 1 + axis));
    if (!affine_same(index, affine_add(own, affine_atom(write->regions[0]->params.items[axis]), 1)) &&
        !(ir_equals(ir_arg(write, axis), 1) && affine_same(index, own)))
      return false;
  }
  return true;
}

const ir_node *put_mask(const ir_node *put) {
  if (put->op != IR_PUT) return NULL;
  const ir_value *element = put->regions[0]->yields.items[0];
  if (!ir_is(element, IR_IF) || element->region != put->regions[0]) return NULL;
  const ir_value *kept = element->node->regions[1]->yields.items[element->index];
  bool keeps = ir_is(kept, IR_INDEX) && ir_arg(kept->node, 0) == ir_arg(put, put->attr.rank) &&
               kept->region == element->node->regions[1] && reads_written_element(kept->node, put);
  return keeps ? element->node : NULL;
}

access access_of(const ir_node *node, const ir_value *array) {
  access a = {.node = node, .region = node->parent, .array = array};
  bool is_map = node->op == IR_PUT || node->op == IR_TABULATE;
  if (is_map) a.region = put_mask(node) ? put_mask(node)->regions[0] : node->regions[0];
  for (int axis = 0; axis < array->rank; axis++) {
    if (node->op == IR_INDEX || node->op == IR_UPDATE) a.starts[axis] = ir_arg(node, 1 + axis);
    if (node->op == IR_PUT) a.starts[axis] = ir_arg(node, array->rank + 1 + axis);
    if (is_map && axis < node->attr.rank) a.offsets[axis] = node->regions[0]->params.items[axis];
  }
  return a;
}
