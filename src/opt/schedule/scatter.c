// The schedules of a SCATTER. A plain sum of floats must come out as accurate as `sum`, and the same on every run.
// Where it is taken in order, each place has a low word beside its element, which keeps what rounding would lose.
#include "opt/schedule/task.h"

static bool is_live(const task *t, int member) { return t->r->live_value[ir_result(t->node, member)->id]; }
static ir_op operator_of(const task *t, int member) { return ir_plain_operator(t->node->regions[1], member); }

// The places of the sums of floats among the live members.
typedef LIST(int) members;

static members float_sums(const task *t) {
  members found = {0};
  // One thread adds as the user's loop did.
  if (is_inner(t) && t->node->attr.flags & IR_RAISED) return found;
  for (int member = 0, live = 0; member < t->node->results.count; live += is_live(t, member++))
    if (is_live(t, member) && ir_is_float_sum(t->node->regions[1], member)) PUSH(t->r->b->job, found, live);
  return found;
}

// A zero for each of those.
static ir_values low_words(const task *t) {
  members sums = float_sums(t);
  ir_values zeros = {0};
  for (int i = 0; i < sums.count; i++)
    PUSH(t->r->b->job, zeros, ir_number(t->r->b, t->neutrals.items[sums.items[i]]->type, 0));
  return zeros;
}

// The operations of ir_add_double_word.
static void add_double_word(ir_builder *b, ir_value **high, ir_value **low, ir_value *term) {
  ir_type type = term->type;
  ir_value *sum = ir_binary(b, IR_ADD, *high, term), *taken = ir_binary(b, IR_SUB, sum, *high),
           *zero = ir_number(b, type, 0);
  ir_value *lost = ir_binary(b, IR_SUB, *high, ir_binary(b, IR_SUB, sum, taken));
  ir_value *rest = ir_binary(b, IR_ADD, *low, ir_binary(b, IR_ADD, lost, ir_binary(b, IR_SUB, term, taken)));
  ir_value *nearest = ir_binary(b, IR_ADD, sum, rest);
  ir_value *is_finite = ir_binary(b, IR_LT, ir_unary(b, IR_ABS, nearest), ir_const(b, type, ir_word_highest(type)));
  ir_value *corrects = ir_binary(b, IR_AND, ir_binary(b, IR_NE, rest, zero), is_finite);
  *high = ir_select(b, corrects, nearest, sum);
  *low = ir_select(b, corrects, ir_binary(b, IR_SUB, rest, ir_binary(b, IR_SUB, nearest, sum)), zero);
}

// (old members, low words, new members) -> (members, low words)
static ir_values call_accumulate(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  members sums = float_sums(t);
  int count = t->neutrals.count;
  ir_values old = ir_slice(args, 0, count), given = ir_rest(args, count + sums.count);
  ir_values results =
      ir_join(b->job, call_operator(data, b, ir_join(b->job, old, given)), ir_slice(args, count, count + sums.count));
  for (int i = 0; i < sums.count; i++) {
    int at = sums.items[i];
    results.items[at] = old.items[at];
    add_double_word(b, &results.items[at], &results.items[count + i], given.items[at]);
  }
  return results;
}

// Such as the sources or probes of a grid. The schedules for many would take longer to compile than these to run.
static bool is_few(const task *t) {
  enum { FEW_VALUES = 32 };
  return t->target->gpu && constant_count(t->space) >= 0 && constant_count(t->space) <= FEW_VALUES;
}

static ir_values flat_arrays(const task *t) {
  ir_builder *b = t->r->b;
  ir_values flat = {0};
  for (int i = 0; i < t->neutrals.count; i++)
    PUSH(b->job, flat, ir_reshape(b, t->neutrals.items[i], IR_VALUES(ir_product(b, ir_sizes(t->neutrals.items[i])))));
  return flat;
}

static bool only_commutes(const task *t) {
  const ir_region *op = t->node->regions[1];
  for (int i = 0; op && i < op->yields.count; i++) {
    ir_op plain = operator_of(t, i);
    if (op->yields.items[i]->type == IR_BOOL || (plain != IR_ADD && plain != IR_MIN && plain != IR_MAX)) return false;
  }
  return op && !ir_contains(op, is_pinned) && !(t->target->exact && has_float(t->neutrals));
}

// (references, place, members)
static ir_values call_atomic_operator(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  int count = t->neutrals.count;
  for (int member = 0, live = 0; member < t->node->results.count; member++) {
    if (!is_live(t, member)) continue;
    ir_op op = operator_of(t, member);
    ir_attr attr = {.kind = op == IR_ADD ? IR_ATOMIC_ADD : op == IR_MIN ? IR_ATOMIC_MIN : IR_ATOMIC_MAX};
    ir_values operands = IR_VALUES(args.items[live], args.items[count], args.items[count + 1 + live]);
    ir_add_result(b, ir_add(b, IR_ATOMIC, operands, attr), args.items[live++]->type, IR_NONE);
  }
  return IR_NONE;
}

static ir_values call_store(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  int count = t->neutrals.count;
  ir_values place = ir_slice(args, count, count + 1), values = ir_rest(args, count + 1), olds = {0};
  for (int i = 0; i < count && t->node->regions[1]; i++) PUSH(b->job, olds, ir_load(b, args.items[i], place, 0));
  if (olds.count) values = call_operator(data, b, ir_join(b->job, olds, values));
  for (int i = 0; i < count; i++) ir_store(b, args.items[i], place, values.items[i], 0);
  return IR_NONE;
}

// (references, index): a value goes straight to its place.
static ir_values call_directly(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  begin_user_code(t);
  ir_values indices = ir_rest(args, args.count - 1), yields = yields_at(t, &indices);
  ir_value *is_inside =
      ir_binary(b, IR_LT, ir_cast(b, IR_U64, yields.items[0]), ir_cast(b, IR_U64, args.items[0]->sizes[0]));
  ir_open_branch(b);
  (t->node->attr.flags & IR_UNIQUE ? call_store : call_atomic_operator)(
      data, b, ir_join(b->job, ir_slice(args, 0, args.count - 1), yields));
  ir_end_when(b, is_inside);
  return end_user_code(t, IR_NONE);
}

ir_value *suits_unique(task *t) { return t->node->attr.flags & IR_UNIQUE ? ir_bool(t->r->b, true) : NULL; }

ir_values build_unique(task *t) {
  return CALL(device_file(t), "flat_map", VALUE(element_count(t)), ELEMENTS(flat_arrays(t)), NUMBER(task_cost(t)),
              FUNCTION(call_directly));
}

ir_value *suits_atomics(task *t) {
  bool has_atomics = t->target->gpu && (t->target->atomics64 || bytes_of(t->neutrals) < 8);
  return has_atomics && only_commutes(t) && !has_float(t->neutrals) ? ir_bool(t->r->b, true) : NULL;
}

ir_values build_atomics(task *t) { return build_unique(t); }

static ir_values identities(const task *t) {
  ir_builder *b = t->r->b;
  ir_values found = {0};
  for (int i = 0; i < t->node->results.count; i++)
    if (is_live(t, i)) PUSH(b->job, found, ir_identity(b, operator_of(t, i), ir_result(t->node, i)->type));
  return found;
}

static const char *privatising_file(const task *t) { return t->target->gpu ? "privatised_gpu" : "privatised_cpu"; }

ir_value *suits_privatised(task *t) {
  if (!only_commutes(t) || is_few(t) || (t->target->gpu && !t->target->subgroup) ||
      ir_node_contains(t->node, is_pinned))
    return NULL;
  return CALL(privatising_file(t), "privatising_pays", VALUE(element_count(t)), ELEMENTS(flat_arrays(t)),
              TRUTH(has_float(t->neutrals)))
      .items[0];
}

// A CPU's private sums of f32 are f64, which is cheaper than double words; those of f64 have low words.
static bool is_widened(const task *t, int live) {
  members sums = float_sums(t);
  for (int i = 0; i < sums.count; i++)
    if (sums.items[i] == live) return t->neutrals.items[live]->type == IR_F32;
  return false;
}

// (members) -> a private total of them alone
static ir_values call_widen(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  ir_values wide = ir_join(b->job, args, IR_NONE), lows = low_words(t);
  for (int i = 0; i < args.count; i++)
    if (is_widened(t, i)) wide.items[i] = ir_cast(b, IR_F64, args.items[i]);
  for (int i = 0; i < lows.count; i++)
    if (lows.items[i]->type == IR_F64) PUSH(b->job, wide, lows.items[i]);
  return wide;
}

static ir_values call_narrow(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  ir_values narrow = {0};
  for (int i = 0; i < t->neutrals.count; i++)
    PUSH(b->job, narrow, ir_cast(b, t->neutrals.items[i]->type, args.items[i]));
  return narrow;
}

// (two private totals) -> one
static ir_values call_merge(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  ir_values left = ir_join(b->job, ir_slice(args, 0, args.count / 2), IR_NONE), right = ir_rest(args, args.count / 2);
  for (int member = 0, live = 0, low = t->neutrals.count; member < t->node->results.count;
       live += is_live(t, member++)) {
    if (!is_live(t, member)) continue;
    if (!ir_is_float_sum(t->node->regions[1], member) || is_widened(t, live)) {
      left.items[live] = ir_binary(b, operator_of(t, member), left.items[live], right.items[live]);
      continue;
    }
    if (!ir_is_const(right.items[low])) left.items[low] = ir_binary(b, IR_ADD, left.items[low], right.items[low]);
    add_double_word(b, &left.items[live], &left.items[low++], right.items[live]);
  }
  return left;
}

ir_values build_privatised(task *t) {
  ir_operand n = AS(n, VALUE(element_count(t))), into = AS(into, ELEMENTS(flat_arrays(t))),
             neutral = AS(neutral, ELEMENTS(identities(t)));
  ir_operand cost = AS(cost, NUMBER(task_cost(t))), element = AS(element, FUNCTION(call_body));
  if (t->target->gpu)
    return CALL(privatising_file(t), "privatised_scatter", n, into, neutral, cost, element,
                AS(floats, TRUTH(has_float(t->neutrals))), AS(op, FUNCTION(call_operator)),
                AS(update, FUNCTION(call_atomic_operator)));
  return CALL(privatising_file(t), "privatised_scatter", n, into, neutral, cost, element,
              AS(widen, FUNCTION(call_widen)), AS(op, FUNCTION(call_merge)), AS(narrow, FUNCTION(call_narrow)));
}

ir_value *suits_digits(task *t) {
  const opt_target *target = t->target;
  if (!target->gpu || !target->atomics64 || !target->f64 || !only_commutes(t) || t->neutrals.count != 1 ||
      float_sums(t).count != 1 || is_few(t))
    return NULL;
  return CALL("digits", "digits_pay", VALUE(element_count(t)), VALUE(flat_arrays(t).items[0])).items[0];
}

ir_values build_digits(task *t) {
  return CALL("digits", "add_by_digits", VALUE(element_count(t)), VALUE(flat_arrays(t).items[0]), FUNCTION(call_body));
}

ir_values build_scatter(task *t) {
  ir_operand into = AS(into, ELEMENTS(flat_arrays(t))), no_lows = AS(no_lows, ELEMENTS(low_words(t))),
             add = AS(add, FUNCTION(call_accumulate));
  if (is_inner(t))
    return CALL("serial", "scatter_in_order", AS(n, VALUE(element_count(t))), into, no_lows,
                AS(element, FUNCTION(call_body)), add);
  ir_values stored = store_yields(t);
  ir_operand places = AS(places, VALUE(stored.items[0])), values = AS(values, ELEMENTS(ir_rest(stored, 1)));
  if (!t->target->gpu)
    return CALL("cpu", "scatter_by_owner", into, places, values, no_lows, AS(cost, NUMBER(task_cost(t))), add);
  if (is_few(t)) return CALL("scatter", "scatter_few", into, places, values, no_lows, add);
  if (!t->node->regions[1]) return CALL("scatter", "scatter_last", into, places, values);
  const ir_node *last = t->r->b->region->last;
  ir_values results = CALL("scatter", "scatter_in_order", into, places, values, no_lows,
                           AS(cost, NUMBER(region_cost(t->node->regions[1]))), add);
  mark_variants(t->r->b, last);
  return results;
}
