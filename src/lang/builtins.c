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

ir_values size_arguments(specialiser *s, const builtin_call *call, int from, int to) {
  ir_values sizes = {0};
  for (int i = from; i < to; i++) {
    const value *v = call->args.items[i];
    bool is_size =
        v->type->kind == LANG_SCALAR && (v->type->scalar == IR_I64 || (v->totals && v->type->scalar == IR_U64));
    if (!is_size) refuse_argument(s, call, i, "a size, which is i64");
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

enum { MANY = INT_MAX, SHAPED = IR_MAX_RANK + 1, KERNEL_VALUE = BUILTIN_KERNEL | BUILTIN_VALUE };

static const builtin builtins[] = {
    {"iota", 1, 1, builtin_iota, 0, 0, NULL},
    {"fill", 2, SHAPED, builtin_fill, 0, 0, NULL},
    {"tabulate", 2, SHAPED, builtin_tabulate, 0, 0, NULL},
    {"len", 1, 1, builtin_len, 0, BUILTIN_REFERENCES, NULL},
    {"reshape", 2, SHAPED, builtin_reshape, 0, 0, NULL},
    {"transpose", 1, 1, builtin_transpose, 0, 0, NULL},
    {"concat", 1, MANY, builtin_concat, 0, 0, NULL},
    {"unzip", 1, 1, builtin_unzip, 0, 0, NULL},
    {"map", 2, MANY, builtin_map, 0, 0, NULL},
    {"reduce", 3, 3, builtin_reduce, IR_REDUCE, 0, NULL},
    {"scan", 3, 3, builtin_reduce, IR_SCAN, 0, NULL},
    {"fold", 3, 3, builtin_fold, 0, 0, NULL},
    {"filter", 2, 2, builtin_filter, 0, 0, NULL},
    {"histogram", 2, 2, builtin_histogram, 0, 0, NULL},
    {"scatter", 3, 4, builtin_scatter, 0, 0, NULL},
    {"sort", 1, 1, builtin_sort, IR_SORT, 0, NULL},
    {"argsort", 1, 1, builtin_sort, IR_ARGSORT, 0, NULL},
    {"sum", 1, 1, builtin_total, IR_ADD, 0, NULL},
    {"minimum", 1, 1, builtin_total, IR_MIN, 0, NULL},
    {"maximum", 1, 1, builtin_total, IR_MAX, 0, NULL},
    {"any", 1, 1, builtin_total, IR_OR, 0, NULL},
    {"all", 1, 1, builtin_total, IR_AND, 0, NULL},
    {"argmin", 1, 1, builtin_extreme_place, IR_MIN, 0, NULL},
    {"argmax", 1, 1, builtin_extreme_place, IR_MAX, 0, NULL},
    {"dot", 2, 2, builtin_dot, 0, 0, NULL},
    {"matmul", 2, 2, builtin_matmul, 0, 0, NULL},
    {"clamp", 3, 3, builtin_clamp, 0, 0, NULL},
    {"to_bits", 1, 1, builtin_bits, true, 0, NULL},
    {"from_bits", 1, 1, builtin_bits, false, 0, NULL},
    {"random", 2, 2, builtin_random, 0, 0, NULL},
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
