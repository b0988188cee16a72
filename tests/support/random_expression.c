// Random expressions of a given type and shape. None of them can fail at run time.
#include "support/random_writer.h"

void put_literal(writer *w, int type) {
  if (type == PAIR) {
    for (int i = 0; i < 2; i++) {
      put(w, i ? ", " : "Pair(");
      put_literal(w, w->fields[i]);
    }
    put(w, ")");
  } else if (type == IR_BOOL) {
    put(w, PICK(w, "true", "false"));
  } else if (is_float(type)) {
    const char *edge = PICK(w, "inf", "-inf", "nan", "-0.0", "3e38", "1e-40", "2147483648.0", "-2147483904.0", "1e19");
    put(w, "$t($s)", type, chance(w, 15) ? edge : PICK(w, "0", "1", "-1", "0.5", "2", "0.1", "-2.5", "255.9", "1e6"));
  } else if (chance(w, 65)) {
    put(w, "$t($d)", type, pick(w, 10) - (ir_is_signed((ir_type)type) ? 3 : 0));
  } else {
    ir_word edges[] = {ir_word_lowest((ir_type)type),
                       ir_word_highest((ir_type)type),
                       {.u = 8U * (unsigned)ir_type_size((ir_type)type)},
                       ir_word_of_bits((ir_type)type, w->state >> 7)};
    char digits[NUMBER_TEXT];
    ir_word_format(digits, (ir_type)type, edges[pick(w, COUNT_OF(edges))]);
    put(w, "$t($s)", type, digits);
  }
}

static bool has_shape(const variable *v, const variable *wanted) {
  for (int axis = 0; axis < wanted->shape.rank; axis++)
    if (v->shape.sizes[axis] != wanted->shape.sizes[axis]) return false;
  return v->shape.rank == wanted->shape.rank;
}

static bool is_alike(const variable *v, const variable *wanted) {
  return v->type == wanted->type && has_shape(v, wanted);
}
static bool is_index(const variable *v, const variable *wanted) {
  return v->below && (!wanted->below || v->below == wanted->below);
}
static bool is_array(const variable *v, const variable *wanted) { return v->shape.rank > wanted->shape.rank; }

// Turns the variable or element that `put_source` writes into the type. Call it before and after that.
static void put_conversion(writer *w, int type, int from, bool after) {
  if (type == from) return;
  if (!after)
    put(w, "$t(", type);
  else
    put(w, from == PAIR ? PICK(w, ".a)", ".b)") : ")");
}

void put_index(writer *w, const size *of) {
  const variable *own = find_variable(w, is_index, (variable){.below = of}, false);
  const char *n = of->name;
  int kind = own ? pick(w, 9) : 7 + pick(w, 2);
  if (kind == 7)
    put(w, "mod(i64($e), $s)", any_integer_type(w), n);
  else if (!own || kind == 8)
    put(w, PICK(w, "0", "$s - 1", "$s / 2"), n);
  else if (kind == 0)
    put(w, "$s - 1 - $s", n, own->name);
  else if (kind == 1)
    put(w, "mod($s + $d, $s)", own->name, pick(w, 7) - 3, n);
  else if (kind == 2)
    put(w, "clamp($s + $d, 0, $s - 1)", own->name, pick(w, 5) - 2, n);
  else if (kind == 3)
    put(w, "$s / $d", own->name, 2 + pick(w, 3));
  else
    put(w, "$s", own->name);
}

static bool put_element(writer *w, int type) {
  const variable *x = find_variable(w, is_array, (variable){0}, false);
  if (!x || (type == PAIR && x->type != PAIR)) return false;
  shape s = x->shape;
  const variable *i = find_variable(w, is_index, (variable){.below = s.sizes[0]}, false);
  bool is_neighbour = i && s.rank == 1 && chance(w, 20), is_guarded = is_neighbour;
  int offset = pick(w, 5) - 2;
  if (is_neighbour) put(w, "($s + $d >= 0 && $s < $s - $d", i->name, offset, i->name, s.sizes[0]->name, offset);
  for (int axis = 0; axis < s.rank; axis++) {
    if (find_variable(w, is_index, (variable){.below = s.sizes[axis]}, false)) continue;
    put(w, "$s$s > 0", is_guarded ? " && " : "(", s.sizes[axis]->name);
    is_guarded = true;
  }
  if (is_guarded) put(w, " ? ");
  put_conversion(w, type, x->type, false);
  put(w, "$s[", x->name);
  if (is_neighbour) put(w, "$s + $d", i->name, offset);
  for (int axis = 0; axis < s.rank && !is_neighbour; axis++) {
    if (axis) put(w, PICK(w, ", ", ", ", "]["));
    put_index(w, s.sizes[axis]);
  }
  put(w, "]");
  put_conversion(w, type, x->type, true);
  if (!is_guarded) return true;
  put(w, " : ");
  put_literal(w, type);
  put(w, ")");
  return true;
}

static void put_leaf(writer *w, int type, shape s) {
  const variable wanted = {.type = type, .shape = s};
  const variable *v = find_variable(w, is_alike, wanted, false);
  if (type != PAIR && (!v || chance(w, 45))) v = find_variable(w, has_shape, wanted, false);
  if (v && (s.rank || chance(w, 80))) {
    put_conversion(w, type, v->type, false);
    put(w, "$s", v->name);
    put_conversion(w, type, v->type, true);
  } else if (s.rank && type != PAIR && chance(w, 70)) {
    put(w, s.rank == 1 ? "$t(iota($s))" : "$t(reshape(iota($s * $s), $z))", type, s.sizes[0]->name,
        s.sizes[s.rank - 1]->name, s);
  } else if (s.rank) {
    put(w, "fill($z, $e)", s, type);
  } else if (type != PAIR && chance(w, 20)) {
    put(w, "$t(i64($s))", type, any_size(w)->name);
  } else {
    put_literal(w, type);
  }
}

// Each of these has two operands of the result's type.
static const char *binary_template(writer *w, int type) {
  if (type == IR_BOOL) return PICK(w, "($a & $a)", "($a | $a)", "($a ^ $a)", "(!$a == $a)");
  if (is_integer(type))
    return PICK(w, "($a + $a)", "($a + $a)", "($a - $a)", "($a * $a)", "($a * $a)", "($a & $a)", "($a | $a)",
                "($a ^ ~$a)", "($a << $a)", "($a >> $a)", "min($a, $a)", "max($a, -$a)", "($a / ($a | 1))",
                "($a % ($a | 1))", "mod($a, $a | 2)", "cdiv($a, $a | 4)", "(abs($a) + popcount($a))", "($a - clz($a))",
                "($a / 7 + $a % 4)");
  if (w->exact && chance(w, 55)) return PICK(w, "($a * $a)", "($a * $a)", "($a / $a)", "($a * sqrt(abs($a)))");
  return PICK(w, "($a + $a)", "($a + $a)", "($a - $a)", "min($a, $a)", "max(-$a, $a)", "(abs($a) - floor($a))",
              "(ceil($a) + round($a))");
}

// An operation on `same` and itself, which C compilers and drivers like to fold.
static const char *equal_operands(writer *w, int type) {
  if (type == IR_BOOL) return PICK(w, "same ^ same", "same & !same", "same <= same");
  if (is_float(type)) return PICK(w, "same - same", "same + same", "min(same, -same)", "select(same == same, same, 1)");
  return PICK(w, "(same | 1) / (same | 1)", "(same | 1) % (same | 1)", "same << same", "same >> same",
              "mod(same | 2, same | 2)", "cdiv(same | 4, same | 4)", "same * same", "same ^ same");
}

// Scalar operations, on scalars or element by element.
static void put_operation(writer *w, int type, shape s) {
  shape first = s, second = chance(w, 30) ? SCALAR : s;
  if (chance(w, 30)) {
    first = second;
    second = s;
  }
  int other = any_scalar_type(w), kind = pick(w, 12);
  if (kind == 0 || (type == PAIR && s.rank))
    put(w, "select($a, $a, $a)", IR_BOOL, s, type, first, type, second);
  else if (type == PAIR)
    put(w, "Pair($e, $e)", w->fields[0], w->fields[1]);
  else if (kind == 1)
    put(w, "$t($a)", type, other, s);
  else if (kind == 2 && (type == w->fields[0] || type == w->fields[1]))
    put(w, "($a).$s", PAIR, s, type == w->fields[0] ? "a" : "b");
  else if (kind == 10)
    put(w, "(same => $s)($a)", equal_operands(w, type), type, s);
  else if (kind == 11 && is_float(type))
    put(w, "($a $s)", type, s, PICK(w, "* 0", "* -0.0", "* inf", "/ 0", "/ -0.0", "/ inf", "+ 0", "- inf", "* nan"));
  else if (type == IR_BOOL && kind < 8)
    put(w, "($a $s $a)", other, first, PICK(w, "<", "<=", ">", ">=", "==", "!="), other, second);
  else
    put(w, binary_template(w, type), type, first, type, second);
}

void put_operator(writer *w, int type, bool with_start) {
  bool is_neutral = with_start && chance(w, 60);
  if (with_start && !is_neutral) {
    put_leaf(w, type, SCALAR);
    put(w, ", ");
  }
  if (type == PAIR) {
    // The later one, unless it is all zeros. A float's zero has two signs, so its bits are compared.
    if (is_neutral) put(w, "Pair($t(0), $t(0)), ", w->fields[0], w->fields[1]);
    put(w, "(p, q) => bool($s(q.a)) | bool($s(q.b)) ? q : p", is_float(w->fields[0]) ? "to_bits" : "",
        is_float(w->fields[1]) ? "to_bits" : "");
    return;
  }
  static const char *const integers[][2] = {{"0", "p + q"},          {"0", "p + q"},  {"1", "p * q"},
                                            {"0", "p ^ q"},          {"~0", "p & q"}, {"0", "q != 0 ? q : p"},
                                            {"0", "p != 0 ? p : q"}, {"0", "q"},      {"0", "p + q + 1"}};
  static const char *const floats[][2] = {{"inf", "min(p, q)"}, {"-inf", "max(p, q)"}, {"0", "p + q"}, {"0", "p + q"}};
  static const char *const bools[][2] = {{"false", "p | q"}, {"true", "p && q"}, {"false", "p != q"}};
  const char *const *chosen = type == IR_BOOL    ? bools[pick(w, COUNT_OF(bools))]
                              : is_integer(type) ? integers[pick(w, COUNT_OF(integers))]
                                                 : floats[pick(w, w->exact ? 4 : 2)];
  if (is_neutral) put(w, "$s, ", chosen[0]);
  put(w, "(p, q) => $s", chosen[1]);
}

void put_body(writer *w, int type, shape s) {
  if (w->scope.depth <= 0 || chance(w, 65)) {
    put(w, "$a", type, s);
    return;
  }
  scope outer = w->scope;
  const variable result = {.type = type, .shape = s};
  w->scope.result = &result;
  w->scope.indent++;
  w->scope.depth--;
  put(w, "{");
  put_statements(w, 1 + pick(w, 4));
  put(w, "\nreturn $a;", type, s);
  w->scope = outer;
  put(w, "\n}");
}

// Numbers whose sums and products are exact in any order.
static void put_summable(writer *w, int type, shape s) {
  if (is_float(type) && !w->exact)
    put(w, "$t($a % 8 + 8)", type, IR_I8, s);
  else
    put(w, "$a", type, s);
}

// Integers often have a total that their own type cannot hold. Those of 64 bits can have one of several limbs.
static int term_type(writer *w, int total) { return chance(w, 50) ? any_integer_type(w) : total; }

static void put_product(writer *w, const char *name, int type, shape first, shape second) {
  int terms = term_type(w, type);
  put(w, "$t($s(", type, name);
  put_summable(w, terms, first);
  put(w, ", ");
  put_summable(w, terms, second);
  put(w, "))");
}

// An inexact value has the same bits wherever it is used, so this is false however they are rounded.
static void put_shared_value(writer *w, shape s) {
  int type = IR_F32 + pick(w, 2);
  put(w, "($s > 0 && $s > 0 && (y => any(y - minimum(y) < 0))(", s.sizes[0]->name, s.sizes[s.rank - 1]->name);
  put(w, "$s($a) * $t(0.7)))", PICK(w, "", "", "sin", "exp", "tanh"), type, s, type);
}

static void put_reduction(writer *w, int type) {
  shape s = any_shape(w, 2);
  int kind = pick(w, 8);
  if (type == PAIR || kind < 2) {
    put(w, "reduce($a, ", type, s);
    put_operator(w, type, true);
    put(w, ")");
  } else if (type == IR_BOOL && kind == 2) {
    put_shared_value(w, s);
  } else if (type == IR_BOOL) {
    put(w, "$s($a)", PICK(w, "any", "all"), type, s);
  } else if (kind < 4) {
    put(w, "$t(sum(", type);
    put_summable(w, term_type(w, type), s);
    put(w, "))");
  } else if (kind == 7 && is_integer(type)) {
    put(w, "fold($a, $e, (p, q) => p * 3 + q)", type, s, type);
  } else if (kind == 4 && most_elements(s) < 70000) {
    put_product(w, "dot", type, s, s);
  } else {
    int other = any_scalar_type(w);
    put(w, "($s > 0 && $s > 0 ? $t($s($a)) : $e)", s.sizes[0]->name, s.sizes[s.rank - 1]->name, type,
        PICK(w, "minimum", "maximum", "argmin", "argmax"), other, s, type);
  }
}

// `tabulate` over the first `rank` axes.
static void put_tabulate(writer *w, int type, shape s, int rank) {
  shape outer_axes = {rank, {s.sizes[0], s.sizes[1]}};
  put(w, "tabulate($z, (", outer_axes);
  scope outer = enter_lambda(w, most_elements(outer_axes));
  w->scope.on_host = false;
  for (int axis = 0; axis < rank; axis++) {
    variable *index = add_variable(w, new_name(w, "j"), IR_I64, SCALAR);
    index->below = s.sizes[axis];
    put(w, "$s$s", axis ? ", " : "", index->name);
  }
  put(w, ") => ");
  put_body(w, type, rank < s.rank ? line(s.sizes[1]) : SCALAR);
  w->scope = outer;
  put(w, ")");
}

// Without rows, the size of a row that only the lambda knows is 0, so the shape is restored.
static void put_rows(writer *w, int type, shape s) {
  put(w, "reshape(");
  put_tabulate(w, type, s, 1);
  put(w, ", $z)", s);
}

static void put_map(writer *w, int type, shape s) {
  int count = 1 + pick(w, 2), types[2];
  put(w, "map(");
  for (int i = 0; i < count; i++) {
    types[i] = any_type(w);
    put(w, "$a, ", types[i], s);
  }
  scope outer = enter_lambda(w, most_elements(s));
  w->scope.on_host = false;
  for (int i = 0; i < count; i++)
    put(w, "$s$s", i ? ", " : "(", add_variable(w, new_name(w, "e"), types[i], SCALAR)->name);
  put(w, ") => ");
  put_body(w, type, SCALAR);
  w->scope = outer;
  put(w, ")");
}

static void put_scatter(writer *w, int type, shape s) {
  shape source = any_shape(w, 1);
  const char *n = s.sizes[0]->name;
  put(w, "($s == 0 ? $a : scatter($a, mod(i64($a), $s), $a", n, type, s, type, s, any_integer_type(w), source, n, type,
      source);
  if (chance(w, 60)) {
    put(w, ", ");
    put_operator(w, type, false);
  }
  put(w, "))");
}

static bool put_vector(writer *w, int type, shape s) {
  const char *n = s.sizes[0]->name;
  shape other = any_shape(w, 1), wide = {2, {s.sizes[0], other.sizes[0]}}, tall = {2, {other.sizes[0], s.sizes[0]}};
  bool is_number = is_integer(type) || is_float(type), has_room = affordable(w, most_elements(wide));
  int kind = pick(w, 10);
  if (kind < 2) {
    put(w, "scan($a, ", type, s);
    put_operator(w, type, true);
    put(w, ")");
  } else if (kind == 2 && affordable(w, 4 * most_elements(s))) {
    if (type == PAIR || chance(w, 60))
      put(w, "sort($a)", type, s);
    else
      put(w, "$t(argsort($a))", type, any_type(w), s);
  } else if (kind == 3 && type != PAIR) {
    put(w, "$t(histogram($a, $s))", type, any_integer_type(w), other, n);
  } else if (kind == 4) {
    put_scatter(w, type, s);
  } else if (kind == 5) {
    put(w, "concat(($a)[$s / 3..$s], ($a)[0..$s / 3])", type, s, n, n, type, s, n);
  } else if (kind == 6 && has_room) {
    put(w, "($s > 0 ? ($a)[", other.sizes[0]->name, type, tall);
    put_index(w, other.sizes[0]);
    put(w, "] : $a)", type, s);
  } else if (kind == 7 && has_room && is_number) {
    put_product(w, "matmul", type, wide, other);
  } else {
    return false;
  }
  return true;
}

static bool put_matrix(writer *w, int type, shape s) {
  const size *inner = any_size(w);
  shape flipped = {2, {s.sizes[1], s.sizes[0]}};
  int kind = pick(w, 7);
  if (kind == 0)
    put(w, "transpose($a)", type, flipped);
  else if (kind == 1)
    put(w, "reshape($a, $z)", type, flipped, s);
  else if (kind == 2)
    put(w, "fill($s, $a)", s.sizes[0]->name, type, line(s.sizes[1]));
  else if (kind == 3 && (is_integer(type) || is_float(type)) && affordable(w, most_elements(s) * (inner->most + 1) / 4))
    put_product(w, "matmul", type, (shape){2, {s.sizes[0], inner}}, (shape){2, {inner, s.sizes[1]}});
  else if (kind > 3)
    put_rows(w, type, s);
  else
    return false;
  return true;
}

static void put_called_block(writer *w, int type, shape s) {
  scope outer = enter_lambda(w, 1);
  put(w, "(() => ");
  put_body(w, type, s);
  w->scope = outer;
  put(w, ")()");
}

void put_value(writer *w, int type, shape s) {
  int kind = pick(w, 100);
  if (w->scope.depth <= 0 || kind < 8) {
    if (s.rank || w->scope.depth < -1 || chance(w, 55) || !put_element(w, type)) put_leaf(w, type, s);
  } else if (kind < 14) {
    put(w, "($e ? $a : $a)", IR_BOOL, type, s, type, s);
  } else if (kind < 19) {
    put_called_block(w, type, s);
  } else if (kind < 52) {
    put_operation(w, type, s);
  } else if (s.rank) {
    if (kind < 64)
      put_tabulate(w, type, s, s.rank);
    else if (kind < 72)
      put_map(w, type, s);
    else if (!(s.rank == 1 ? put_vector : put_matrix)(w, type, s))
      put_operation(w, type, s);
  } else if (kind < (w->scope.on_host ? 85 : 66)) {
    put_reduction(w, type);
  } else if (kind > 92 && type == IR_BOOL) {
    put(w, "($e $s $e)", type, PICK(w, "&&", "||"), type);
  } else if (!put_element(w, type)) {
    put_operation(w, type, s);
  }
}
