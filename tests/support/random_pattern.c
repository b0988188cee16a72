// Random instances of the patterns that have schedules of their own, which chance alone would seldom make.
#include "support/random_writer.h"

// In the lambda that this enters, expressions see only what is declared from here on.
static scope enter_closed_lambda(writer *w, int64_t turns) {
  scope outer = enter_lambda(w, turns);
  w->scope.first_visible = w->scope.variable_count;
  w->scope.on_host = false;
  w->scope.depth = 2;
  w->scope.indent++;
  return outer;
}

static void leave_lambda(writer *w, scope outer) {
  w->scope = outer;
  put(w, "\n});");
}

static const char *put_scalar_name(writer *w, int type) {
  const char *name = new_name(w, "c");
  put(w, "\nlet $s = ", name);
  add_variable(w, name, type, SCALAR);
  return name;
}

// A matrix where there is one to be had.
static shape grid_shape(writer *w) {
  shape s = any_shape(w, 2);
  for (int attempt = 0; attempt < 3 && s.rank < 2; attempt++) s = any_shape(w, 2);
  return s;
}

enum border { FIXED, PERIODIC, REMAINDER, CLAMPED, PADDED, BORDERS };

static void put_neighbour(writer *w, const variable *field, enum border border, int reach) {
  static const char *const axes[] = {"p", "q"};
  int offsets[2], rank = field->shape.rank > 1 ? 2 : 1;
  for (int axis = 0; axis < 2; axis++) offsets[axis] = pick(w, 2 * reach + 1) - reach;
  for (int axis = 0; axis < rank && border == PADDED; axis++)
    put(w, "$s + $d < 0 || $s + $d >= $s ? $t(1) : ", axes[axis], offsets[axis], axes[axis], offsets[axis],
        field->shape.sizes[axis]->name, field->type);
  put(w, "$s[", field->name);
  for (int axis = 0; axis < rank; axis++) {
    const char *n = field->shape.sizes[axis]->name;
    if (axis) put(w, ", ");
    if (border == PERIODIC)
      put(w, "mod($s + $d, $s)", axes[axis], offsets[axis], n);
    else if (border == REMAINDER)
      put(w, "($s + $s + $d) % $s", axes[axis], n, offsets[axis] < -1 ? -1 : offsets[axis], n);
    else if (border == CLAMPED)
      put(w, "clamp($s + $d, 0, $s - 1)", axes[axis], offsets[axis], n);
    else
      put(w, "$s + $d", axes[axis], offsets[axis]);
  }
  put(w, "];");
}

static void put_stage(writer *w, variable *const *fields, int count, int target) {
  const variable *own = fields[target];
  shape s = own->shape;
  const char *indices = s.rank == 2 ? "p, q" : "p";
  enum border border = (enum border)pick(w, BORDERS);
  int reach = 1 + chance(w, 30);
  put(w, "\n$s = tabulate($z, ($s) => {", own->name, s, indices);
  scope outer = enter_closed_lambda(w, most_elements(s));
  for (int axis = 0; axis < s.rank && border == FIXED; axis++)
    put(w, "\nif $s < $d || $s >= $s - $d { return $s[$s]; }", axis ? "q" : "p", reach, axis ? "q" : "p",
        s.sizes[axis]->name, reach, own->name, indices);
  text total = {.job = w->job};
  for (int i = 1 + pick(w, 4); i > 0; i--) {
    const variable *field = fields[pick(w, count)];
    text_printf(&total, "%s(%s) %s ", type_name(own->type), put_scalar_name(w, field->type), i % 2 ? "+" : "-");
    put_neighbour(w, field, border, reach);
  }
  put(w, "\nreturn $s$e;", text_string(&total), own->type);
  leave_lambda(w, outer);
}

static int any_number_type(writer *w) { return chance(w, 40) ? IR_F32 + chance(w, 30) : any_integer_type(w); }

// Steps in time, over one or two fields.
static void put_stencil(writer *w) {
  shape s = chance(w, 70) ? grid_shape(w) : any_shape(w, 1);
  variable *fields[2];
  int count = 1 + chance(w, 30);
  for (int i = 0; i < count; i++) {
    const char *name = new_name(w, "v");
    int type = any_number_type(w);
    put(w, "\nvar $s = $a;", name, type, s);
    fields[i] = add_variable(w, name, type, s);
    fields[i]->is_var = true;
  }
  put(w, "\nfor step in 0..$s {", most_elements(s) > 10000 ? "5 + n % 2" : PICK(w, "k % 14", "9", "3 + n % 20"));
  w->scope.indent++;
  for (int i = 0; i < count; i++) put_stage(w, fields, count, i);
  w->scope.indent--;
  put(w, "\n}");
}

// Like a matrix product, with any term and operator.
static void put_contraction(writer *w) {
  shape s = grid_shape(w);
  const size *inner = any_size(w);
  if (s.rank < 2) s = (shape){2, {s.sizes[0], w->sizes[1]}};
  if (!affordable(w, most_elements(s) * inner->most / 3)) inner = w->sizes[1];
  int type = any_number_type(w), side_type = any_number_type(w);
  const char *name = new_name(w, "v");
  bool is_flipped = chance(w, 40);
  put(w, "\nlet $s_left = $a;", name, side_type, (shape){2, {s.sizes[0], inner}});
  put(w, "\nlet $s_right = $a;", name, type,
      is_flipped ? (shape){2, {s.sizes[1], inner}} : (shape){2, {inner, s.sizes[1]}});
  put(w, "\nlet $s = tabulate($z, (p, q) => reduce(tabulate($s, r => {", name, s, inner->name);
  scope outer = enter_closed_lambda(w, most_elements(s) * (inner->most + 1));
  const char *left = put_scalar_name(w, side_type);
  put(w, "$s_left[p, r];", name);
  const char *right = put_scalar_name(w, type);
  put(w, is_flipped ? "$s_right[q, r];" : "$s_right[r, q];", name);
  put(w, "\nreturn $t($s) - $s + $e;", type, left, right, type);
  w->scope = outer;
  put(w, "\n}), ");
  put_operator(w, type, true);
  put(w, "));");
  add_variable(w, name, type, s);
}

// Each row is reduced, and then mapped with its totals, as in a softmax.
static void put_row_passes(writer *w) {
  shape s = grid_shape(w);
  if (s.rank < 2) s = (shape){2, {w->sizes[0], s.sizes[0]}};
  int type = any_number_type(w);
  const char *name = new_name(w, "v");
  shape row = line(s.sizes[1]), result = chance(w, 60) ? row : SCALAR;
  put(w, "\nlet $s_rows = $a;\nlet $s_made = tabulate($s, p => {", name, type, s, name, s.sizes[0]->name);
  scope outer = enter_closed_lambda(w, s.sizes[0]->most + 1);
  put(w, "\nlet row = $s_rows[p];", name);
  add_variable(w, "row", type, row);
  const char *total = NULL;
  for (int pass = pick(w, 3); pass >= 0; pass--) {
    const char *earlier = total;
    total = new_name(w, "c");
    put(w, "\nlet $s = reduce(row - $s + $a, ", total, earlier ? earlier : "1", type, row);
    put_operator(w, type, true);
    put(w, ");");
    add_variable(w, total, type, SCALAR);
  }
  put(w, "\nreturn $s + $a;", total, type, result);
  leave_lambda(w, outer);
  if (!result.rank) s = line(s.sizes[0]);
  put(w, "\nlet $s = reshape($s_made, $z);", name, name, s);
  add_variable(w, name, type, s);
}

// Each element is a reduction over all of another array, as in n-body.
static void put_pairs(writer *w) {
  shape s = any_shape(w, 1);
  if (!s.rank) s = line(w->sizes[0]);
  const size *inner = any_size(w);
  if (!affordable(w, most_elements(s) * inner->most / 3)) inner = w->sizes[1];
  int type = any_number_type(w), own_type = any_number_type(w);
  const char *name = new_name(w, "v");
  put(w, "\nlet $s_others = $a;", name, type, line(inner));
  put(w, "\nlet $s = map($a, own => reduce(tabulate($s, r => {", name, own_type, s, inner->name);
  scope outer = enter_closed_lambda(w, most_elements(s) * (inner->most + 1));
  const char *own = put_scalar_name(w, own_type);
  put(w, "own;");
  const char *other = put_scalar_name(w, type);
  put(w, "$s_others[r];", name);
  put(w, "\nreturn $t($s) - $s + $e;", type, own, other, type);
  w->scope = outer;
  put(w, "\n}), ");
  put_operator(w, type, true);
  put(w, "));");
  add_variable(w, name, type, s);
}

void put_pattern(writer *w) {
  static void (*const patterns[])(writer *) = {put_stencil, put_stencil, put_contraction, put_row_passes, put_pairs};
  patterns[pick(w, COUNT_OF(patterns))](w);
}
