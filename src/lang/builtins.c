// The table of built-in names, and those of them that are about the program itself.
#include <limits.h>
#include <string.h>

#include "lang/specialise.h"

const char *argument_name(specialiser *s, const builtin_call *call, int index) {
  if (call->builtin->most == 1) return job_format(s->job, "the argument of `%s`", call->builtin->name);
  return job_format(s->job, "argument %d of `%s`", index + 1, call->builtin->name);
}

static _Noreturn void refuse_argument(specialiser *s, const builtin_call *call, int index, const char *wanted) {
  if (call->site) go_to(s, call->site->items.items[index]);
  refuse_type(s, argument_name(s, call, index), wanted, call->args.items[index]);
}

const value *array_argument(specialiser *s, const builtin_call *call, int index, int rank) {
  static const char *const wanted[] = {"an array", "an array of one axis", "a matrix"};
  const value *v = call->args.items[index];
  if (v->type->kind != LANG_ARRAY || (rank && v->type->rank != rank)) refuse_argument(s, call, index, wanted[rank]);
  return settled(s, v);
}

const value *function_argument(specialiser *s, const builtin_call *call, int index) {
  if (call->args.items[index]->kind != VALUE_FUNCTION) refuse_argument(s, call, index, "a function");
  return call->args.items[index];
}

const char *const option_names[] = {"axis", "keepdims", "ddof", "side", "mode", "constant_values", "endpoint"};

int string_option(specialiser *s, const builtin_call *call, option which, const char *const *choices) {
  const value *given = call->options[which];
  text all = {.job = s->job};
  for (int i = 0; given && choices[i]; i++) {
    if (given->kind == VALUE_STRING && strcmp(given->digits, choices[i]) == 0) return i;
    text_printf(&all, "%s\"%s\"", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
  }
  if (given) REFUSE(s, "`%s` must be %s", option_names[which], text_string(&all));
  return 0;
}

bool bool_option(specialiser *s, const builtin_call *call, option which, bool usual) {
  if (!call->options[which]) return usual;
  const ir_value *given =
      coerce_scalar(s, call->options[which], IR_BOOL, job_format(s->job, "`%s`", option_names[which]));
  if (!ir_is_const(given)) REFUSE(s, "`%s` must be a constant", option_names[which]);
  return ir_equals(given, 1);
}

ir_values size_arguments(specialiser *s, const builtin_call *call, int from, int to) {
  ir_values sizes = {0};
  for (int i = from; i < to; i++) {
    const value *v = call->args.items[i];
    bool is_size =
        v->type->kind == LANG_SCALAR && (v->type->scalar == IR_I64 || (v->totals && v->type->scalar == IR_U64));
    if (!is_size)
      refuse_argument(s, call, i,
                      v->type->kind == LANG_TUPLE ? "a size, with each in an argument of its own"
                                                  : "a size, which is i64");
    PUSH(s->job, sizes, coerce_scalar(s, v, IR_I64, "a size"));
  }
  check_shape(s, sizes);
  return sizes;
}

static const value *builtin_number(specialiser *s, const builtin_call *call) {
  const char *name = call->builtin->name;
  return loose_float(s, strcmp(name, "pi") == 0 ? "3.14159265358979323846264338327950288" : name);
}

static const value *form_assert(specialiser *s, const ast *call) {
  check_claim(s, IR_CHECK_ASSERT, call->items.items[0]);
  return &no_value;
}

// An array of tuples or structs is shown as one of these, with an array in each place.
static void add_printed(specialiser *s, const lang_type *type, text *format) {
  type = element_type(type);
  if (type->kind == LANG_SCALAR) {
    text_add(format, "{}");
    return;
  }
  text_printf(format, "%s(", type->kind == LANG_STRUCT && !strchr(type->name, ' ') ? type->name : "");
  for (int i = 0; i < type->count; i++) {
    if (i) text_add(format, ", ");
    add_printed(s, type->members[i], format);
  }
  text_add(format, ")");
}

static const value *form_print(specialiser *s, const ast *call) {
  text format = {.job = s->job};
  ir_values leaves = {0};
  for (int i = 0; i < call->items.count; i++) {
    const ast *item = call->items.items[i];
    if (i) text_add(&format, " ");
    if (item->kind == AST_STRING) {
      for (const char *c = item->name; *c; c++) text_append(&format, *c == '{' ? "{{" : c, *c == '{' ? 2 : 1);
      continue;
    }
    const value *v = settled_bits(s, evaluate(s, item));
    if (!is_data_type(v->type)) {
      go_to(s, item);
      REFUSE(s, "`print` cannot show a function");
    }
    add_printed(s, v->type, &format);
    leaves = ir_join(s->job, leaves, leaves_of(s, v));
  }
  s->effects++;
  if (!s->muted) ir_add(s->b, IR_PRINT, leaves, (ir_attr){.text = text_string(&format)});
  return &no_value;
}

static const value *builtin_tune(specialiser *s, const builtin_call *call) {
  for (int i = 0; i < call->args.count; i++) {
    const value *v = settled_bits(s, call->args.items[i]);
    if (v->kind != VALUE_SCALAR || !ir_is_const(leaf_of(v))) refuse_argument(s, call, i, "a scalar constant");
  }
  return call->args.items[call->site ? call->site->integer : 0];
}

enum {
  AXIS = TAKES(OPTION_AXIS),
  REDUCTION = BUILTIN_REDUCES | AXIS | TAKES(OPTION_KEEPDIMS),
  LINE_BY_LINE = BUILTIN_RUNS | AXIS,
};
enum { MANY = INT_MAX, SHAPED = IR_MAX_RANK + 1, KERNEL_VALUE = BUILTIN_KERNEL | BUILTIN_VALUE };

static const builtin builtins[] = {
    {"iota", 1, 1, builtin_iota, 0, 0, NULL},
    {"fill", 2, SHAPED, builtin_fill, 0, 0, NULL},
    {"tabulate", 2, SHAPED, builtin_tabulate, 0, 0, NULL},
    {"len", 1, 1, builtin_len, 0, BUILTIN_REFERENCES | AXIS, NULL},
    {"reshape", 2, SHAPED, builtin_reshape, 0, 0, NULL},
    {"transpose", 1, SHAPED, builtin_transpose, 0, 0, NULL},
    {"concat", 1, MANY, builtin_concat, false, AXIS, NULL},
    {"stack", 1, MANY, builtin_concat, true, AXIS, NULL},
    {"flip", 1, 1, builtin_flip, 0, AXIS, NULL},
    {"roll", 2, 2, builtin_roll, 0, AXIS, NULL},
    {"pad", 2, 2, builtin_pad, 0, BUILTIN_STRINGS | TAKES(OPTION_MODE) | TAKES(OPTION_CONSTANT_VALUES), NULL},
    {"linspace", 3, 3, builtin_linspace, 0, TAKES(OPTION_ENDPOINT), NULL},
    {"end", 0, 0, builtin_end, true, BUILTIN_VALUE | BUILTIN_SUBSCRIPT, NULL},
    {"new", 0, 0, builtin_end, false, BUILTIN_VALUE | BUILTIN_SUBSCRIPT, NULL},
    {"unzip", 1, 1, builtin_unzip, 0, 0, NULL},
    {"map", 2, MANY, builtin_map, 0, 0, NULL},
    {"reduce", 3, 3, builtin_reduce, IR_REDUCE, REDUCTION, NULL},
    {"scan", 3, 3, builtin_reduce, IR_SCAN, LINE_BY_LINE, NULL},
    {"fold", 3, 3, builtin_fold, 0, REDUCTION, NULL},
    {"filter", 2, 2, builtin_filter, 0, 0, NULL},
    {"histogram", 2, 2, builtin_histogram, 0, 0, NULL},
    {"scatter", 3, 4, builtin_scatter, 0, 0, NULL},
    {"sort", 1, 1, builtin_sort, IR_SORT, LINE_BY_LINE, NULL},
    {"argsort", 1, 1, builtin_sort, IR_ARGSORT, LINE_BY_LINE, NULL},
    {"sum", 1, 1, builtin_sum, IR_REDUCE, REDUCTION, NULL},
    {"cumsum", 1, 1, builtin_sum, IR_SCAN, LINE_BY_LINE, NULL},
    {"prod", 1, 1, builtin_prod, 0, REDUCTION, NULL},
    {"mean", 1, 1, builtin_mean, 0, REDUCTION, NULL},
    {"variance", 1, 1, builtin_variance, false, REDUCTION | TAKES(OPTION_DDOF), NULL},
    {"stddev", 1, 1, builtin_variance, true, REDUCTION | TAKES(OPTION_DDOF), NULL},
    {"top_k", 2, 2, builtin_top_k, 0, LINE_BY_LINE, NULL},
    {"searchsorted", 2, 2, builtin_searchsorted, 0, BUILTIN_STRINGS | TAKES(OPTION_SIDE), NULL},
    {"minimum", 1, 1, builtin_total, IR_MIN, REDUCTION, NULL},
    {"maximum", 1, 1, builtin_total, IR_MAX, REDUCTION, NULL},
    {"any", 1, 1, builtin_total, IR_OR, REDUCTION, NULL},
    {"all", 1, 1, builtin_total, IR_AND, REDUCTION, NULL},
    {"argmin", 1, 1, builtin_extreme_place, IR_MIN, REDUCTION, NULL},
    {"argmax", 1, 1, builtin_extreme_place, IR_MAX, REDUCTION, NULL},
    {"dot", 2, 2, builtin_dot, 0, 0, NULL},
    {"matmul", 2, 2, builtin_matmul, 0, 0, NULL},
    {"outer", 2, 2, builtin_outer, 0, 0, NULL},
    {"einsum", 2, MANY, builtin_einsum, 0, BUILTIN_STRINGS, NULL},
    {"clamp", 3, 3, builtin_clamp, 0, 0, NULL},
    {"asin", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"acos", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"atan", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"sinh", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"cosh", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"asinh", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"acosh", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"atanh", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"exp2", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"expm1", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"log2", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"log10", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"log1p", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"cbrt", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"erfc", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"erfinv", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"lgamma", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"trunc", 1, 1, builtin_math, IR_FLOATS, 0, NULL},
    {"hypot", 2, 2, builtin_math, IR_FLOATS, 0, NULL},
    {"copysign", 2, 2, builtin_math, IR_FLOATS, 0, NULL},
    {"sign", 1, 1, builtin_math, IR_NUMBERS, 0, NULL},
    {"isinf", 1, 1, builtin_math, IR_FLOATS | IR_BOOLS, 0, NULL},
    {"isfinite", 1, 1, builtin_math, IR_FLOATS | IR_BOOLS, 0, NULL},
    {"complex", 1, 2, builtin_complex, IR_BOOL, 0, NULL},
    {"c64", 1, 2, builtin_complex, IR_F32, BUILTIN_TYPE, NULL},
    {"c128", 1, 2, builtin_complex, IR_F64, BUILTIN_TYPE, NULL},
    {"f16", 1, 1, builtin_half, IR_F16, BUILTIN_TYPE, NULL},
    {"bf16", 1, 1, builtin_half, IR_BF16, BUILTIN_TYPE, NULL},
    {"tf32", 1, 1, builtin_tf32, 0, 0, NULL},
    {"conj", 1, 1, builtin_of_complex, 0, 0, NULL},
    {"angle", 1, 1, builtin_of_complex, 0, 0, NULL},
    {"to_bits", 1, 1, builtin_bits, true, 0, NULL},
    {"from_bits", 1, 1, builtin_bits, false, 0, NULL},
    {"random", 2, 2, builtin_random, 0, 0, NULL},
    {"grad", 1, 1, builtin_grad, false, 0, NULL},
    {"value_and_grad", 1, 1, builtin_grad, true, 0, NULL},
    {"jvp", 3, 3, builtin_jvp, 0, 0, NULL},
    {"vjp", 3, 3, builtin_vjp, 0, 0, NULL},
    {"stop_gradient", 1, 1, builtin_stop_gradient, 0, 0, NULL},
    {"inf", 0, 0, builtin_number, 0, BUILTIN_VALUE, NULL},
    {"nan", 0, 0, builtin_number, 0, BUILTIN_VALUE, NULL},
    {"pi", 0, 0, builtin_number, 0, BUILTIN_VALUE, NULL},
    {"assert", 1, 1, NULL, 0, 0, form_assert},
    {"print", 0, MANY, NULL, 0, 0, form_print},
    {"tune", 1, MANY, builtin_tune, 0, 0, NULL},
    {"choose", 1, MANY, NULL, 0, 0, form_choose},
    {"minimize", 1, 1, NULL, 0, 0, form_minimize},
    {"thread", 0, 0, builtin_id, ID_THREAD, KERNEL_VALUE, NULL},
    {"block", 0, 0, builtin_id, ID_BLOCK, KERNEL_VALUE, NULL},
    {"global", 0, 0, builtin_id, ID_GLOBAL, KERNEL_VALUE, NULL},
    {"block_size", 0, 0, builtin_id, ID_BLOCK_SIZE, KERNEL_VALUE, NULL},
    {"grid_size", 0, 0, builtin_id, ID_GRID_SIZE, KERNEL_VALUE, NULL},
    {"barrier", 0, 0, builtin_barrier, 0, BUILTIN_KERNEL, NULL},
    {"subgroup_size", 0, 0, builtin_subgroup_size, 0, BUILTIN_VALUE, NULL},
    {"subgroup_lane", 0, 0, builtin_subgroup_id, IR_REM, KERNEL_VALUE, NULL},
    {"subgroup_index", 0, 0, builtin_subgroup_id, IR_DIV, KERNEL_VALUE, NULL},
    {"subgroup_shuffle", 2, 2, builtin_shuffle, 0, BUILTIN_KERNEL, NULL},
    {"subgroup_ballot", 1, 1, builtin_ballot, 0, BUILTIN_KERNEL, NULL},
    {"subgroup_reduce", 2, 2, builtin_subgroup_total, IR_REDUCE, BUILTIN_KERNEL, NULL},
    {"subgroup_scan", 2, 2, builtin_subgroup_total, IR_SCAN, BUILTIN_KERNEL, NULL},
    {"atomic_add", 2, 2, NULL, IR_ATOMIC_ADD, BUILTIN_KERNEL, form_atomic},
    {"atomic_min", 2, 2, NULL, IR_ATOMIC_MIN, BUILTIN_KERNEL, form_atomic},
    {"atomic_max", 2, 2, NULL, IR_ATOMIC_MAX, BUILTIN_KERNEL, form_atomic},
    {"atomic_exchange", 2, 2, NULL, IR_ATOMIC_EXCHANGE, BUILTIN_KERNEL, form_atomic},
    {"atomic_cas", 3, 3, NULL, IR_ATOMIC_CAS, BUILTIN_KERNEL, form_atomic},
    {"rank", 0, 0, builtin_rank, 0, BUILTIN_SPMD | BUILTIN_VALUE, NULL},
    {"ranks", 0, 0, builtin_rank, 1, BUILTIN_SPMD | BUILTIN_VALUE, NULL},
    {"distribute", 1, 1, builtin_distribute, 0, BUILTIN_SPMD, NULL},
    {"collect", 1, 1, builtin_collect, 0, BUILTIN_SPMD, NULL},
    {"shift", 2, 2, builtin_shift, 0, BUILTIN_SPMD, NULL},
    {"allreduce", 2, 2, builtin_allreduce, 0, BUILTIN_SPMD, NULL},
};

#define SCALAR_FUNCTION(op, name, arity, types, cost) {name, arity, arity, builtin_operator, IR_##op, 0, NULL},
static const builtin scalar_functions[] = {IR_SCALAR_OPS(SCALAR_FUNCTION)};

const builtin *search_builtins(const builtin *table, size_t count, const char *name) {
  for (size_t i = 0; i < count; i++)
    if (*table[i].name == *name && strcmp(table[i].name, name) == 0) return &table[i];
  return NULL;
}

const builtin *find_builtin(const char *name, bool internal) {
  const builtin *found = search_builtins(builtins, COUNT_OF(builtins), name);
  if (!found) found = search_builtins(scalar_functions, COUNT_OF(scalar_functions), name);
  return found || !internal ? found : find_internal_builtin(name);
}
