// Sums of products: `dot`, `outer`, `matmul` and `einsum`. The last two give each axis a label, and contract two
// operands at a time.
#include <string.h>

#include "lang/specialise.h"

// Labels are letters. Those below FIRST_LETTER stand for the axes of `...`, counted from the last.
enum { FIRST_LETTER = 'A', LABEL_COUNT = 'z' + 1, USUAL_SIZE = 256 };

typedef struct labelled {
  const value *array;           // or a scalar
  char labels[IR_MAX_RANK + 1]; // a string
} labelled;

typedef struct network {
  const char *name;
  ir_value *sizes[LABEL_COUNT];
  char result[IR_MAX_RANK + 1];
} network;

// Arrays of numbers of one type. Literals take that of the others.
static values factors_of(specialiser *s, const char *name, values args, bool takes_scalars) {
  const value *model = args.items[0];
  for (int i = 0; i < args.count; i++) {
    const value *v = args.items[i];
    if ((!rank_of(v->type) && !takes_scalars) ||
        !(has_scalar_elements(v) ? scalar_of(v) != IR_BOOL : has_complex(VALUES(v))))
      refuse_type(s, job_format(s->job, "argument %d of `%s`", i + 1, name), "an array of numbers", v);
    model = has_complex(VALUES(v)) ? v : unify(s, model, v);
  }
  const lang_type *element = element_type(is_loose(model) ? guessed_type(s, model, NULL, false) : model->type);
  values factors = value_list(s, args.count);
  for (int i = 0; i < args.count; i++) {
    const value *v = args.items[i];
    const lang_type *type = array_type(s->job, element, rank_of(v->type));
    if (lang_is_complex(element) && has_scalar_elements(v)) {
      PUSH(s->job, factors, coerce(s, v, array_type(s->job, part_type(element), rank_of(v->type)), "a real factor"));
      continue;
    }
    if (!is_loose(v) && !types_agree(v->type, type))
      REFUSE(s, "`%s` needs elements of one type, but has %s and %s", name, describe(s, model), describe(s, v));
    PUSH(s->job, factors, coerce(s, v, type, job_format(s->job, "argument %d of `%s`", i + 1, name)));
  }
  return factors;
}

const value *builtin_dot(specialiser *s, const builtin_call *call) {
  values factors = factors_of(s, "dot", call->args, false);
  if (factors.items[0]->sizes.count != factors.items[1]->sizes.count)
    REFUSE(s, "`dot` needs arrays of one shape, but has %s and %s; the product of matrices is `a @ b`",
           describe(s, factors.items[0]), describe(s, factors.items[1]));
  return total_of(s, factors, IR_NONE, common_shape(s, "dot", factors), NULL, NULL);
}

const value *builtin_outer(specialiser *s, const builtin_call *call) {
  values factors = factors_of(s, "outer", call->args, false);
  const value *left = flattened(s, factors.items[0]), *right = flattened(s, factors.items[1]);
  ir_values sizes = ir_join(s->job, left->sizes, right->sizes);
  check_shape(s, sizes);
  ir_values indices = open_indices(s, 2);
  const value *x = element_at(s, left, ir_slice(indices, 0, 1)), *y = element_at(s, right, ir_rest(indices, 1));
  return close_tabulate(s, sizes, apply_operator(s, IR_MUL, "*", VALUES(x, y)));
}

static ir_values sizes_of(specialiser *s, const network *n, const char *labels) {
  ir_values sizes = {0};
  for (; *labels; labels++) PUSH(s->job, sizes, n->sizes[(int)*labels]);
  return sizes;
}

typedef struct step {
  const labelled *operands;
  const char *kept;
  char summed[2 * IR_MAX_RANK + 1];
} step;

static ir_values labelled_indices(specialiser *s, const void *data, int factor, ir_values outer, ir_values inner) {
  const step *plan = data;
  const labelled *operand = &plan->operands[factor];
  ir_values indices = {0};
  for (int axis = 0; operand->labels[axis]; axis++) {
    const char *kept = strchr(plan->kept, operand->labels[axis]);
    ir_value *index =
        kept ? outer.items[kept - plan->kept] : inner.items[strchr(plan->summed, operand->labels[axis]) - plan->summed];
    PUSH(s->job, indices,
         operand->labels[axis] < FIRST_LETTER && ir_equals(operand->array->sizes.items[axis], 1) ? ir_int(s->b, 0)
                                                                                                 : index);
  }
  return indices;
}

// One or two operands, summed over all labels but those that are kept.
static const value *contract(specialiser *s, const network *n, const labelled *operands, int count, const char *kept) {
  step plan = {operands, kept, ""};
  values factors = value_list(s, 2);
  for (int i = 0; i < count; i++) {
    PUSH(s->job, factors, operands[i].array);
    for (const char *label = operands[i].labels; *label; label++)
      if (!strchr(kept, *label) && !strchr(plan.summed, *label)) plan.summed[strlen(plan.summed)] = *label;
  }
  ir_values outer = sizes_of(s, n, kept), inner = sizes_of(s, n, plan.summed);
  if (inner.count > IR_MAX_RANK) REFUSE(s, "`%s` would sum over more than %d axes at once", n->name, IR_MAX_RANK);
  // Two empty factors can have a product of any size.
  if (outer.count > 1) check_shape(s, outer);
  if (inner.count) return total_of(s, factors, outer, inner, labelled_indices, &plan);
  ir_values indices = outer.count ? open_indices(s, outer.count) : IR_NONE;
  for (int i = 0; i < count; i++)
    factors.items[i] = element_at(s, factors.items[i], labelled_indices(s, &plan, i, indices, IR_NONE));
  const value *element = count > 1 ? apply_operator(s, IR_MUL, "*", factors) : factors.items[0];
  return outer.count ? close_tabulate(s, outer, element) : element;
}

// Gives the first `count` axes of the operand, from `at` on, the labels of `...`.
static void label_batch(specialiser *s, network *n, labelled *operand, int at, int count) {
  for (int i = 0; i < count; i++) {
    int label = count - i;
    ir_values own = ir_slice(operand->array->sizes, at + i, at + i + 1);
    n->sizes[label] =
        n->sizes[label] ? broadcast_sizes(s, n->name, IR_VALUES(n->sizes[label]), own).items[0] : own.items[0];
    operand->labels[at + i] = (char)label;
  }
}

static void add_label(specialiser *s, char *labels, int label) {
  size_t length = strlen(labels);
  if (length == IR_MAX_RANK) REFUSE(s, "this array would have more than %d axes", IR_MAX_RANK);
  labels[length] = (char)label;
}

static void keep_batch(specialiser *s, network *n) {
  for (int label = IR_MAX_RANK; label > 0; label--)
    if (n->sizes[label]) add_label(s, n->result, label);
}

const value *apply_matmul(specialiser *s, const char *name, values args) {
  values factors = factors_of(s, name, args, false);
  network n = {.name = name};
  labelled operands[2] = {{.array = factors.items[0]}, {.array = factors.items[1]}};
  ir_value *inner[2];
  for (int side = 0; side < 2; side++) {
    ir_values sizes = factors.items[side]->sizes;
    int batch = sizes.count > 2 ? sizes.count - 2 : 0;
    label_batch(s, &n, &operands[side], 0, batch);
    memcpy(operands[side].labels + batch, sizes.count == 1 ? "k" : side ? "kj" : "ik", sizes.count == 1 ? 1 : 2);
    inner[side] = sizes.items[side ? batch : sizes.count - 1];
    if (sizes.count > 1) n.sizes[side ? 'j' : 'i'] = sizes.items[batch + side];
  }
  add_check(s, IR_CHECK_SIZE, ir_binary(s->b, IR_EQ, inner[0], inner[1]),
            job_format(s->job, "size mismatch in `%s`: {} columns against {} rows", name), ir_view(inner, 2));
  n.sizes['k'] = inner[0];
  keep_batch(s, &n);
  for (int label = 'i'; label <= 'j'; label++)
    if (n.sizes[label]) add_label(s, n.result, label);
  return contract(s, &n, operands, 2, n.result);
}

const value *builtin_matmul(specialiser *s, const builtin_call *call) { return apply_matmul(s, "matmul", call->args); }

static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// Reads the labels of one operand, and gives the text after them.
static const char *read_operand(specialiser *s, network *n, const char *at, labelled *operand, int number) {
  int length = (int)strcspn(at, ",-"), rank = operand->array->sizes.count, letters = 0;
  const char *dots = strstr(at, "...");
  if (dots && dots >= at + length) dots = NULL;
  while (letters < length && (is_letter(at[letters]) || at + letters == dots)) letters += at + letters == dots ? 3 : 1;
  if (letters < length)
    REFUSE(s, "`einsum` takes letters and `...` for axes, as in \"ij,jk->ik\", but is given \"%.*s\"", length, at);
  letters -= dots ? 3 : 0;
  if (dots ? letters > rank : letters != rank)
    REFUSE(s, "\"%.*s\" names %d axes, but operand %d of `einsum` has %d", length, at, letters, number, rank);
  for (int axis = 0; axis < rank || at == dots;) {
    if (at == dots) {
      label_batch(s, n, operand, axis, rank - letters);
      axis += rank - letters;
      at += 3;
      continue;
    }
    ir_value **size = &n->sizes[(int)*at], *own = operand->array->sizes.items[axis];
    if (*size) check_same_shape(s, job_format(s->job, "`%c` of `einsum`", *at), IR_VALUES(*size), IR_VALUES(own));
    if (!*size) *size = own;
    operand->labels[axis++] = *at++;
  }
  return at;
}

// Without `->`, the result has the labels that come once, in the order of the alphabet.
static void read_result(specialiser *s, network *n, const char *all, const char *at) {
  if (!*at) keep_batch(s, n);
  for (int label = FIRST_LETTER; !*at && label < LABEL_COUNT; label++)
    if (n->sizes[label] && strchr(all, label) == strrchr(all, label)) add_label(s, n->result, label);
  if (!*at) return;
  if (strncmp(at, "->", 2) != 0)
    REFUSE(s, "\"%s\" does not have one group of letters for each operand of `einsum`", all);
  for (at += 2; *at; at++) {
    bool is_batch = strncmp(at, "...", 3) == 0 && !strchr(n->result, 1);
    if (!is_batch && (!is_letter(*at) || !n->sizes[(int)*at] || strchr(n->result, *at)))
      REFUSE(s, "the result of \"%s\" must name axes of the operands, each at most once", all);
    if (is_batch)
      keep_batch(s, n);
    else
      add_label(s, n->result, *at);
    at += 2 * is_batch;
  }
  if (n->sizes[1] && !strchr(n->result, 1)) REFUSE(s, "the result of \"%s\" needs `...` too", all);
}

// Contracting two of the operands.
typedef struct pairing {
  int first, second;
  char all[2 * IR_MAX_RANK + 1], kept[2 * IR_MAX_RANK + 1];
  double cost; // of its products, with a guess for each size that is not a constant
} pairing;

static pairing pair_of(const network *n, const labelled *operands, int count, int first, int second) {
  pairing pair = {first, second, .cost = 1};
  for (int side = 0; side < 2; side++)
    for (const char *label = operands[side ? second : first].labels; *label; label++) {
      if (strchr(pair.all, *label)) continue;
      const ir_value *size = n->sizes[(int)*label];
      pair.all[strlen(pair.all)] = *label;
      pair.cost *= ir_is_const(size) ? (double)ir_const_word(size).i : USUAL_SIZE;
      bool is_needed = strchr(n->result, *label);
      for (int i = 0; i < count; i++) is_needed |= i != first && i != second && strchr(operands[i].labels, *label);
      if (is_needed) pair.kept[strlen(pair.kept)] = *label;
    }
  if (strlen(pair.kept) > IR_MAX_RANK) pair.cost = __builtin_inf();
  return pair;
}

static const value *contract_all(specialiser *s, const network *n, const labelled *operands, int count);

static const value *contract_after(specialiser *s, const network *n, const labelled *operands, int count,
                                   const pairing *pair) {
  if (strlen(pair->kept) > IR_MAX_RANK) REFUSE(s, "`einsum` would need an array of more than %d axes", IR_MAX_RANK);
  labelled *rest = NEW_ARRAY(s->job, labelled, count - 1), both[] = {operands[pair->first], operands[pair->second]};
  for (int i = 0, next = 0; i < count; i++)
    if (i != pair->second) rest[next++] = operands[i];
  const value *product = contract(s, n, both, 2, pair->kept);
  rest[pair->first] =
      (labelled){.array = is_loose(product) ? settle(s, product, element_type(both[0].array->type)) : product};
  memcpy(rest[pair->first].labels, pair->kept, strlen(pair->kept));
  return contract_all(s, n, rest, count - 1);
}

// The products that three operands take in all, if this pair goes first.
static ir_value *counted_cost(specialiser *s, const network *n, const labelled *operands, const pairing *pair) {
  ir_builder *b = s->b;
  ir_value *first = ir_number(b, IR_F32, 1), *second = first;
  for (int label = 1; label < LABEL_COUNT; label++) {
    ir_value *size = n->sizes[label] ? ir_cast(b, IR_F32, n->sizes[label]) : NULL;
    if (strchr(pair->all, label)) first = ir_binary(b, IR_MUL, first, size);
    if (strchr(pair->kept, label) || strchr(operands[3 - pair->first - pair->second].labels, label))
      second = ir_binary(b, IR_MUL, second, size);
  }
  return ir_binary(b, IR_ADD, first, second);
}

// Greedily, the cheapest pair first. Between two that seem as cheap for the last three operands, the sizes decide.
static const value *contract_all(specialiser *s, const network *n, const labelled *operands, int count) {
  if (count <= 2) return contract(s, n, operands, count, n->result);
  pairing best = pair_of(n, operands, count, 0, 1), rival = {0};
  for (int second = 2; second < count; second++)
    for (int first = 0; first < second; first++) {
      count_step(s);
      pairing pair = pair_of(n, operands, count, first, second);
      if (pair.cost <= best.cost) rival = pair.cost < best.cost ? (pairing){0} : pair;
      if (pair.cost < best.cost) best = pair;
    }
  if (count > 3 || !rival.second) return contract_after(s, n, operands, count, &best);
  merger m = {.condition =
                  ir_binary(s->b, IR_LE, counted_cost(s, n, operands, &best), counted_cost(s, n, operands, &rival))};
  if (ir_is_const(m.condition))
    return contract_after(s, n, operands, count, ir_equals(m.condition, 1) ? &best : &rival);
  const value *sides[2];
  for (int side = 0; side < 2; side++) {
    ir_open_branch(s->b);
    sides[side] = settled(s, contract_after(s, n, operands, count, side ? &rival : &best));
    m.branches[side] = ir_close(s->b, IR_NONE);
  }
  const value *merged = merge_values(s, &m, sides[0], sides[1], "the results of `einsum`");
  finish_merge(s, &m);
  return merged;
}

const value *builtin_einsum(specialiser *s, const builtin_call *call) {
  const value *string = call->args.items[0];
  if (string->kind != VALUE_STRING) refuse_type(s, argument_name(s, call, 0), "a string such as \"ij,jk->ik\"", string);
  text compact = {.job = s->job};
  for (const char *c = string->digits; *c; c++)
    if (*c != ' ') text_append(&compact, c, 1);
  values factors = factors_of(s, "einsum", (values){call->args.items + 1, call->args.count - 1, 0}, true);
  network n = {.name = "einsum"};
  labelled *operands = NEW_ARRAY(s->job, labelled, factors.count);
  const char *all = text_string(&compact), *at = all;
  const value *first = factors.items[0];
  // The totals on the way must not wrap either, nor be rounded to halves.
  bool widens =
      factors.count > 2 && has_scalar_elements(first) && ir_is_integer(scalar_of(first)) && scalar_of(first) != IR_U64;
  for (int i = 0; i < factors.count; i++) {
    if (i && *at++ != ',') REFUSE(s, "\"%s\" does not have one group of letters for each operand of `einsum`", all);
    operands[i].array = widens              ? convert(s, factors.items[i], IR_I64)
                        : factors.count > 2 ? widened(s, factors.items[i])
                                            : factors.items[i];
    at = read_operand(s, &n, at, &operands[i], i + 1);
  }
  read_result(s, &n, all, at);
  const value *result = contract_all(s, &n, operands, factors.count);
  return widens && !is_loose(result) ? loose_total(s, result, scalar_of(first)) : rounded_like(s, result, first);
}
