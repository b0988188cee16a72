// The builder's regions, nodes and scalars, and its table of pure nodes.
#include <string.h>

#include "base/hash.h"
#include "ir/fold.h"

enum { FIRST_TABLE_SIZE = 64, NODE_LIMIT = 2000000, DEPTH_LIMIT = 500 };

static ir_values copy_values(job *j, ir_values values) {
  if (!values.count) return IR_NONE;
  return (ir_values){job_copy(j, values.items, (size_t)values.count, sizeof(ir_value *)), values.count, values.count};
}

ir_values ir_join(job *j, ir_values first, ir_values second) {
  ir_values both = copy_values(j, first);
  for (int i = 0; i < second.count; i++) PUSH(j, both, second.items[i]);
  return both;
}

ir_values ir_without(job *j, ir_values values, int place) {
  return ir_join(j, ir_slice(values, 0, place), ir_rest(values, place + 1));
}

static ir_region *open_region(ir_builder *b, bool repeats) {
  ir_region *region = NEW(b->job, ir_region);
  *region = (ir_region){.parent = b->region, .depth = b->region ? b->region->depth + 1 : 0, .repeats = repeats};
  if (region->depth > DEPTH_LIMIT)
    job_fail(b->job, FAILURE_REFUSED, b->at, "with its calls inlined, the program nests more than %d deep",
             DEPTH_LIMIT);
  ir_reopen(b, region);
  return region;
}

ir_builder *ir_begin(job *j) {
  ir_builder *b = NEW(j, ir_builder);
  *b = (ir_builder){.job = j, .function = NEW(j, ir_function), .table_size = FIRST_TABLE_SIZE};
  b->table = NEW_ARRAY(j, ir_node *, b->table_size);
  b->function->body = open_region(b, false);
  return b;
}

ir_function *ir_finish(ir_builder *b, ir_values results) {
  ir_set_yields(b, b->function->body, results);
  return b->function;
}

ir_region *ir_open_branch(ir_builder *b) { return open_region(b, false); }
ir_region *ir_open_body(ir_builder *b) { return open_region(b, true); }

void ir_reopen(ir_builder *b, ir_region *region) {
  region->open = true;
  b->region = region;
}

void ir_set_yields(ir_builder *b, ir_region *region, ir_values yields) { region->yields = copy_values(b->job, yields); }

ir_region *ir_close(ir_builder *b, ir_values yields) {
  ir_region *region = b->region;
  ir_set_yields(b, region, yields);
  region->open = false;
  b->region = region->parent;
  return region;
}

void ir_rewind(ir_builder *b, ir_mark mark) {
  while (b->region != mark.region) ir_close(b, IR_NONE);
  // The table of pure nodes offers none of a closed region.
  ir_region *closed = NEW(b->job, ir_region);
  ir_node **link = mark.last ? &mark.last->next : &mark.region->first;
  for (ir_node *node = *link; node; node = node->next) node->parent = closed;
  closed->owner = *link;
  *link = NULL;
  mark.region->last = mark.last;
  b->at = mark.at;
}

void ir_adopt(ir_node *node, int slot, ir_region *region) {
  node->regions[slot] = region;
  if (region) region->owner = node;
}

static ir_value *new_value(ir_builder *b, ir_region *region, ir_values *list, ir_type type, ir_values sizes) {
  if (sizes.count > IR_MAX_RANK)
    job_fail(b->job, FAILURE_REFUSED, b->at, "an array would have %d axes; the most is %d", sizes.count, IR_MAX_RANK);
  ir_value *value = NEW(b->job, ir_value);
  *value = (ir_value){
      .id = b->function->value_count++, .type = type, .rank = sizes.count, .region = region, .index = list->count};
  for (int i = 0; i < sizes.count; i++) value->sizes[i] = sizes.items[i];
  if (list->count)
    PUSH(b->job, *list, value);
  else
    *list = copy_values(b->job, IR_VALUES(value));
  return value;
}

ir_value *ir_param(ir_builder *b, ir_region *region, ir_type type, ir_values sizes) {
  return new_value(b, region, &region->params, type, sizes);
}

ir_value *ir_add_result(ir_builder *b, ir_node *node, ir_type type, ir_values sizes) {
  ir_value *value = new_value(b, node->parent, &node->results, type, sizes);
  value->node = node;
  return value;
}

static const char *copy_string(job *j, const char *string) {
  return string ? job_string(j, string, strlen(string)) : NULL;
}

static ir_node *add_to(ir_builder *b, ir_region *region, ir_op op, ir_values args, ir_attr attr) {
  if (b->function->node_count >= NODE_LIMIT)
    job_fail(b->job, FAILURE_REFUSED, b->at, "with its calls inlined, the program has more than %d operations",
             NODE_LIMIT);
  attr.text = copy_string(b->job, attr.text);
  attr.work = copy_string(b->job, attr.work);
  if (attr.names) {
    const char **names = NEW_ARRAY(b->job, const char *, args.count);
    for (int i = 0; i < args.count; i++) names[i] = copy_string(b->job, attr.names[i]);
    attr.names = names;
  }
  ir_node *node = NEW(b->job, ir_node);
  *node = (ir_node){.op = op, .id = b->function->node_count++, .at = b->at, .attr = attr, .parent = region};
  node->args = copy_values(b->job, args);
  *(region->last ? &region->last->next : &region->first) = node;
  region->last = node;
  return node;
}

ir_node *ir_add(ir_builder *b, ir_op op, ir_values args, ir_attr attr) { return add_to(b, b->region, op, args, attr); }

static ir_node **bucket(const ir_builder *b, ir_op op, ir_values args, ir_word word) {
  uint64_t hash = hash_mix(hash_mix(0, op), word.u);
  for (int i = 0; i < args.count; i++) hash = hash_mix(hash, (uint64_t)args.items[i]->id);
  return &b->table[hash & (uint64_t)(b->table_size - 1)];
}

// A CHECK is known by its condition alone.
static ir_values key_args(const ir_node *node) {
  return node->op == IR_CHECK ? ir_slice(node->args, 0, 1) : node->args;
}

static void enter(ir_builder *b, ir_node *node) {
  ir_node **first = bucket(b, node->op, key_args(node), node->op == IR_CHECK ? (ir_word){0} : node->attr.word);
  node->same_hash = *first;
  *first = node;
}

static void remember(ir_builder *b, ir_node *node) {
  if (++b->table_count > b->table_size) {
    ir_node **old = b->table;
    int old_size = b->table_size;
    b->table_size *= 4;
    b->table = NEW_ARRAY(b->job, ir_node *, b->table_size);
    for (int i = 0; i < old_size; i++)
      for (ir_node *moved = old[i], *next; moved; moved = next) {
        next = moved->same_hash;
        enter(b, moved);
      }
  }
  enter(b, node);
}

static ir_node *recall(const ir_builder *b, ir_op op, ir_type type, ir_values args, ir_word word) {
  for (ir_node **link = bucket(b, op, args, word), *node; (node = *link);) {
    // A region that has its owner never opens again, so its nodes only lengthen the chain.
    if (node->parent->owner) {
      *link = node->same_hash;
      continue;
    }
    if (node->op == op && node->parent->open && ir_same_values(key_args(node), args) &&
        (op == IR_CHECK || (ir_result(node, 0)->type == type && node->attr.word.u == word.u)))
      return node;
    link = &node->same_hash;
  }
  return NULL;
}

static ir_value *add_pure(ir_builder *b, ir_region *region, ir_op op, ir_type type, ir_values args, ir_word word) {
  ir_node *node = recall(b, op, type, args, word);
  if (node) return ir_result(node, 0);
  node = add_to(b, region, op, args, (ir_attr){.word = word});
  ir_value *result = ir_add_result(b, node, type, op == IR_RESHAPE ? ir_rest(args, 1) : IR_NONE);
  remember(b, node);
  return result;
}

ir_value *ir_const(ir_builder *b, ir_type type, ir_word word) {
  return add_pure(b, b->function->body, IR_CONST, type, IR_NONE, word);
}

ir_value *ir_number(ir_builder *b, ir_type type, int64_t value) {
  return ir_const(b, type, ir_eval(IR_CAST, type, IR_I64, (ir_word[3]){{.i = value}}));
}

ir_value *ir_int(ir_builder *b, int64_t value) { return ir_const(b, IR_I64, (ir_word){.i = value}); }
ir_value *ir_bool(ir_builder *b, bool value) { return ir_const(b, IR_BOOL, (ir_word){.u = value}); }

// Just outside the outermost repeating region that defines none of the operands.
static ir_region *hoisted_place(const ir_builder *b, ir_values args) {
  int depth = 0;
  for (int i = 0; i < args.count; i++)
    if (args.items[i]->region->depth > depth) depth = args.items[i]->region->depth;
  ir_region *place = b->region;
  for (ir_region *region = b->region; region->depth > depth; region = region->parent)
    if (region->repeats) place = region->parent;
  return place;
}

// Rounding twice does no harm to + - * / and sqrt, since f32 has more than twice the digits.
static ir_value *through_f32(ir_builder *b, ir_op op, ir_type result, ir_values args) {
  ir_value *wide[3];
  for (int i = 0; i < args.count; i++) wide[i] = ir_cast(b, IR_F32, args.items[i]);
  return ir_cast(b, result, ir_scalar(b, op, ir_is_half(result) ? IR_F32 : result, ir_view(wide, args.count)));
}

static bool needs_f32(ir_op op, ir_type result, ir_type operand) {
  if (op != IR_CAST) return ir_is_half(operand) && op != IR_SELECT && op != IR_BITCAST;
  return result != operand && (ir_is_half(operand) ? result != IR_F32 : ir_is_half(result) && !ir_is_float(operand));
}

ir_value *ir_scalar(ir_builder *b, ir_op op, ir_type result, ir_values args) {
  if (needs_f32(op, result, args.items[args.count - 1]->type)) return through_f32(b, op, result, args);
  ir_value *folded = ir_fold(b, op, result, args);
  return folded ? folded : add_pure(b, hoisted_place(b, args), op, result, args, (ir_word){0});
}

ir_value *ir_term_product(ir_builder *b, ir_value *x, ir_value *y) {
  if ((ir_is_const(x) && ir_is_const(y)) || ir_is_half(x->type)) return ir_binary(b, IR_MUL, x, y);
  return add_pure(b, hoisted_place(b, IR_VALUES(x, y)), IR_MUL, x->type, IR_VALUES(x, y), (ir_word){.u = 1});
}

ir_value *ir_unary(ir_builder *b, ir_op op, ir_value *x) {
  return ir_scalar(b, op, op == IR_ISNAN ? IR_BOOL : x->type, IR_VALUES(x));
}

ir_value *ir_binary(ir_builder *b, ir_op op, ir_value *x, ir_value *y) {
  return ir_scalar(b, op, op >= IR_EQ && op <= IR_LE ? IR_BOOL : x->type, IR_VALUES(x, y));
}

ir_value *ir_select(ir_builder *b, ir_value *condition, ir_value *yes, ir_value *no) {
  return ir_scalar(b, IR_SELECT, yes->type, IR_VALUES(condition, yes, no));
}

ir_value *ir_cast(ir_builder *b, ir_type type, ir_value *x) { return ir_scalar(b, IR_CAST, type, IR_VALUES(x)); }
ir_value *ir_bitcast(ir_builder *b, ir_type type, ir_value *x) { return ir_scalar(b, IR_BITCAST, type, IR_VALUES(x)); }

ir_value *ir_word_bits(ir_builder *b, ir_value *x) {
  return ir_cast(b, IR_U64, ir_is_float(x->type) ? ir_bitcast(b, ir_bits_type(x->type), x) : x);
}

ir_value *ir_product(ir_builder *b, ir_values sizes) {
  ir_value *product = ir_int(b, 1);
  for (int i = 0; i < sizes.count; i++) product = ir_binary(b, IR_MUL, product, sizes.items[i]);
  return product;
}

// `row * width + column` without the division, where those are `x / width + constant` and `x % width`; else NULL.
static ir_value *rejoin(ir_builder *b, ir_value *row, ir_value *column, ir_value *width) {
  bool is_moved = ir_is(row, IR_ADD) && ir_is_const(ir_arg(row->node, 1));
  const ir_value *quotient = is_moved ? ir_arg(row->node, 0) : row;
  if (!ir_is(quotient, IR_DIV) || !ir_is(column, IR_REM) || ir_arg(column->node, 1) != width ||
      !ir_same_values(quotient->node->args, column->node->args))
    return NULL;
  ir_value *shift = is_moved ? ir_binary(b, IR_MUL, ir_arg(row->node, 1), width) : ir_int(b, 0);
  return ir_binary(b, IR_ADD, ir_arg(column->node, 0), shift);
}

ir_value *ir_flatten(ir_builder *b, ir_values sizes, ir_values indices) {
  ir_value *place = ir_int(b, 0);
  for (int i = 0; i < indices.count; i++) {
    ir_value *size = sizes.items[i], *index = indices.items[i];
    ir_value *both = i == indices.count - 2 ? rejoin(b, index, indices.items[i + 1], sizes.items[i + 1]) : NULL;
    if (both) size = ir_binary(b, IR_MUL, size, sizes.items[++i]);
    place = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, place, size), both ? both : index);
  }
  return place;
}

ir_values ir_unflatten(ir_builder *b, ir_values sizes, ir_value *place) {
  ir_values indices = copy_values(b->job, sizes);
  for (int i = sizes.count - 1; i > 0; i--) {
    indices.items[i] = ir_binary(b, IR_REM, place, sizes.items[i]);
    place = ir_binary(b, IR_DIV, place, sizes.items[i]);
  }
  if (sizes.count) indices.items[0] = place;
  return indices;
}

ir_values ir_reindex(ir_builder *b, ir_values from, ir_values to, ir_values indices) {
  ir_values found = copy_values(b->job, to);
  int first = 0, last = from.count, end = to.count;
  while (first < last && end > 0) {
    if (from.items[last - 1] == to.items[end - 1])
      found.items[--end] = indices.items[--last];
    else if (ir_equals(from.items[last - 1], 1))
      last--;
    else if (ir_equals(to.items[end - 1], 1) && end > 1)
      found.items[--end] = ir_int(b, 0);
    else if (ir_equals(from.items[first], 1))
      first++;
    else
      break;
  }
  ir_value *place = ir_flatten(b, ir_slice(from, first, last), ir_slice(indices, first, last));
  ir_values rest = ir_unflatten(b, ir_slice(to, 0, end), place);
  for (int i = 0; i < rest.count; i++) found.items[i] = first < last ? rest.items[i] : ir_int(b, 0);
  return found;
}

void ir_check(ir_builder *b, ir_check_kind kind, ir_value *condition, const char *message, ir_values values) {
  if (ir_equals(condition, 1)) return;
  // An assert is kept even behind an equal check, which may be dropped with the work around it.
  const ir_node *earlier = recall(b, IR_CHECK, IR_BOOL, IR_VALUES(condition), (ir_word){0});
  if (earlier && (kind < IR_CHECK_ASSERT || earlier->attr.kind == (int)kind)) return;
  ir_attr attr = {.kind = (int)kind, .text = message};
  remember(b, ir_add(b, IR_CHECK, ir_join(b->job, IR_VALUES(condition), values), attr));
}

ir_value *ir_reshape(ir_builder *b, ir_value *array, ir_values sizes) {
  if (ir_is(array, IR_RESHAPE)) array = ir_arg(array->node, 0);
  if (ir_same_values(ir_sizes(array), sizes)) return array;
  return add_pure(b, b->region, IR_RESHAPE, array->type, ir_join(b->job, IR_VALUES(array), sizes), (ir_word){0});
}

ir_value *ir_ravel(ir_builder *b, ir_value *array) {
  return ir_reshape(b, array, IR_VALUES(ir_product(b, ir_sizes(array))));
}

static bool surely_differ(ir_values a, ir_values b) {
  for (int i = 0; i < a.count; i++)
    if (ir_is_const(a.items[i]) && ir_is_const(b.items[i]) && a.items[i] != b.items[i]) return true;
  return false;
}

// The element that an UPDATE or LITERAL is known to have put there, or NULL. A read never moves to an older version of
// the array, which would keep that version alive and force a copy.
static ir_value *known_element(ir_value *array, ir_values indices) {
  enum { MOST_STEPS = 256 };
  for (int step = 0; step < MOST_STEPS && ir_is(array, IR_UPDATE); step++) {
    ir_values written = ir_slice(array->node->args, 1, 1 + array->rank);
    if (ir_same_values(written, indices)) return ir_arg(array->node, 1 + array->rank);
    if (!surely_differ(written, indices)) return NULL;
    array = ir_arg(array->node, 0);
  }
  if (!ir_is(array, IR_LITERAL) || !ir_is_const(indices.items[0])) return NULL;
  uint64_t at = ir_const_word(indices.items[0]).u;
  return at < (uint64_t)array->node->args.count ? ir_arg(array->node, (int)at) : NULL;
}

ir_value *ir_index(ir_builder *b, ir_value *array, ir_values indices) {
  ir_value *known = known_element(array, indices);
  if (known) return known;
  return add_pure(b, b->region, IR_INDEX, array->type, ir_join(b->job, IR_VALUES(array), indices), (ir_word){0});
}

ir_values ir_zeros_like(ir_builder *b, ir_values samples) {
  ir_values zeros = {0};
  for (int i = 0; i < samples.count; i++) PUSH(b->job, zeros, ir_number(b, samples.items[i]->type, 0));
  return zeros;
}

ir_values ir_index_each(ir_builder *b, ir_values arrays, ir_values indices) {
  ir_values elements = ir_list(b->job, arrays.count);
  for (int i = 0; i < arrays.count; i++) PUSH(b->job, elements, ir_index(b, arrays.items[i], indices));
  return elements;
}

ir_value *ir_subgroup_size(ir_builder *b) {
  if (b->function->subgroup) return ir_int(b, b->function->subgroup);
  return add_pure(b, b->function->body, IR_SUBGROUP_SIZE, IR_I64, IR_NONE, (ir_word){0});
}

ir_value *ir_ballot(ir_builder *b, ir_value *holds) {
  return ir_add_result(b, ir_add(b, IR_BALLOT, IR_VALUES(holds), (ir_attr){0}), IR_U64, IR_NONE);
}
