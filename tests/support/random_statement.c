// Random statements, and kernels that are free of races.
#include "support/random_writer.h"

static variable *put_declaration(writer *w, int type, shape s, bool is_var) {
  const char *name = new_name(w, "v");
  const variable *twin = w->variables[pick(w, w->scope.variable_count)];
  // A second name for an array is what updates in place have to respect.
  if (s.rank && twin->shape.rank && affordable(w, most_elements(twin->shape)) && chance(w, 25) && !w->scope.in_kernel) {
    type = twin->type;
    s = twin->shape;
    put(w, "\n$s $s = $s;", is_var ? "var" : "let", name, twin->name);
  } else if (is_var && !s.rank && (is_integer(type) || is_float(type)) && ir_type_size((ir_type)type) >= 4 &&
             chance(w, 25)) {
    // It has the type that its first use needs.
    put(w, "\nvar $s = $s;\n$s += $e;", name, is_float(type) ? "0.1" : "3", name, type);
  } else {
    w->scope.depth++;
    put(w, "\n$s $s = $a;", is_var ? "var" : "let", name, type, s);
    w->scope.depth--;
  }
  variable *made = add_variable(w, name, type, s);
  made->is_var = is_var;
  return made;
}

static void put_let(writer *w) {
  int type = any_type(w);
  shape s = chance(w, w->scope.on_host ? 75 : 35) ? any_shape(w, 2) : SCALAR;
  bool is_var = chance(w, 55);
  if (w->scope.in_kernel && is_var && s.rank) {
    // A thread's own array has a constant size.
    const char *name = new_name(w, "v");
    s = line(w->sizes[affordable(w, 5)]);
    put(w, "\nvar $s: $t[$z] = $a;", name, type, s, type, s);
    add_variable(w, name, type, s)->is_var = true;
  } else {
    put_declaration(w, type, s, is_var);
  }
}

// An array whose size is new.
static void put_resized(writer *w) {
  int type = any_type(w), kind = pick(w, 5);
  shape s = any_shape(w, 1);
  const char *name = new_name(w, "v"), *length = new_name(w, "d"), *n = s.sizes[0]->name;
  int64_t most = s.sizes[0]->most;
  if (kind < 3) {
    bool repeats = kind == 2 && !w->scope.in_kernel;
    put(w, "\n$s $s = ", repeats ? "var" : "let", name);
    if (repeats)
      put(w, "$a;\nfor turn in 0..2 { $s = filter($s, ", type, s, name, name);
    else
      put(w, "filter($a, ", type, s);
    scope outer = enter_lambda(w, 2 * most_elements(s));
    const char *element = add_variable(w, new_name(w, "e"), type, SCALAR)->name;
    put(w, "$s => ($s$s > $e) != $e);$s", element, element, type == PAIR ? ".a" : "",
        type == PAIR ? w->fields[0] : type, IR_BOOL, repeats ? " }" : "");
    w->scope = outer;
  } else if (kind == 3) {
    put(w, "\nlet $s = ($a)[min($d, $s / 2)..$s - $s / 4];", name, type, s, pick(w, 4), n, n, n);
  } else {
    shape more = any_shape(w, 1);
    put(w, "\nlet $s = concat($a, $a);", name, type, s, type, more);
    most += more.sizes[0]->most;
  }
  put(w, "\nlet $s = len($s);", length, name);
  add_variable(w, name, type, line(add_size(w, length, most)));
}

static bool is_assignable(const variable *v, const variable *wanted) {
  return v->is_var && v->shape.rank >= wanted->shape.rank;
}

static void put_assigned(writer *w, int type, shape s) {
  const char *op = "=";
  if (is_integer(type) && chance(w, 55)) op = PICK(w, "+=", "+=", "-=", "*=", "^=", ">>=");
  if (is_float(type) && chance(w, 55)) op = PICK(w, "+=", "-=");
  put(w, " $s $a;", op, type, s);
}

static void put_part_assignment(writer *w, const variable *v) {
  shape s = v->shape;
  const char *first = s.sizes[0]->name, *last = s.sizes[s.rank - 1]->name;
  int kind = affordable(w, most_elements(s)) ? pick(w, 5) : 0;
  put(w, "\nif $s > 0 && $s > 0 { $s[", first, last, v->name);
  if (kind == 4) {
    // Part of it from a value that may well be itself, shifted.
    put(w, "1..$s] = ", first);
    if (chance(w, 50))
      put(w, "$s", v->name);
    else
      put(w, "($a)", v->type, s);
    put(w, "[0..$s - 1]; }", first);
    return;
  }
  bool is_row = s.rank == 2 && kind == 2, is_column = s.rank == 2 && kind == 3;
  if (is_column)
    put(w, "0..$s", first);
  else
    put_index(w, s.sizes[0]);
  if (s.rank == 2 && !is_row) {
    put(w, ", ");
    put_index(w, s.sizes[1]);
  }
  bool is_field = v->type == PAIR && chance(w, 50);
  put(w, is_field ? "].b" : "]");
  put_assigned(w, is_field ? w->fields[1] : v->type, is_row ? line(s.sizes[1]) : is_column ? line(s.sizes[0]) : SCALAR);
  put(w, " }");
}

static bool put_assignment(writer *w) {
  const variable *v = find_variable(w, is_assignable, (variable){0}, true);
  if (!v) return false;
  if (v->shape.rank && (chance(w, 55) || !affordable(w, most_elements(v->shape)))) {
    put_part_assignment(w, v);
  } else {
    put(w, "\n$s", v->name);
    put_assigned(w, v->type, v->shape);
  }
  return true;
}

static bool put_exit(writer *w) {
  const variable *result = w->scope.result;
  if (w->scope.in_loop && (!result || chance(w, 65)))
    put(w, PICK(w, "\nbreak;", "\ncontinue;"));
  else if (result && affordable(w, most_elements(result->shape)))
    put(w, "\nreturn $a;", result->type, result->shape);
  else
    return false;
  return true;
}

// The rest of a block whose brace is open; `outer` is the scope after it.
static void put_block(writer *w, scope outer, bool may_exit) {
  w->scope.indent++;
  w->scope.depth--;
  put_statements(w, pick(w, 3));
  if (!(may_exit && chance(w, 40) && put_exit(w))) put_assignment(w);
  w->scope = outer;
  put(w, "\n}");
}

static void put_if(writer *w) {
  put(w, "\nif $e {", IR_BOOL);
  put_block(w, w->scope, true);
  if (chance(w, 50)) return;
  put(w, " else {");
  put_block(w, w->scope, true);
}

static void put_loop(writer *w) {
  if (!find_variable(w, is_assignable, (variable){0}, true))
    put_declaration(w, any_type(w), w->scope.on_host ? any_shape(w, 2) : SCALAR, true);
  scope outer = w->scope;
  const size *range = any_size(w);
  const char *name = new_name(w, "j");
  int kind = pick(w, 5), type = IR_I64;
  if (kind < 3 && (range->most > (w->scope.on_host ? 40 : 300) || !affordable(w, 2 * range->most))) kind = 3;
  if (kind < 3) {
    put(w, "\nfor $s in $s..$s$s {", name, kind == 1 ? "1" : "0", range->name, kind == 2 ? " by 3" : "");
  } else if (kind == 3) {
    type = any_integer_type(w);
    put(w, "\nfor $s in 0..$e & 3 {", name, type);
  } else {
    put(w, "\nvar $s = 0;\nwhile $s < 3 && $e {\n  $s += 1;", name, name, IR_BOOL, name);
  }
  add_variable(w, name, type, SCALAR)->below = kind < 3 ? range : NULL;
  w->scope.turns *= kind < 3 ? range->most + 1 : 3;
  w->scope.in_loop = true;
  put_block(w, outer, false);
}

void put_statements(writer *w, int count) {
  for (int i = 0; i < count; i++) {
    int kind = pick(w, 100);
    bool may_nest = w->scope.depth > 0;
    if (kind >= 90 && w->scope.on_host && w->scope.turns == 1)
      put_pattern(w);
    else if (kind < 8)
      put_resized(w);
    else if (kind < 20 && may_nest)
      put_if(w);
    else if (kind < 36 && may_nest && affordable(w, 3))
      put_loop(w);
    else if (kind < 46 && w->scope.on_host)
      put_launch(w);
    else if (kind > 70 || !put_assignment(w))
      put_let(w);
  }
}

// A kernel's parameters and a launch's arguments: every size and variable in scope, under its own name.
static void put_environment(writer *w, bool with_types) {
  for (int i = 0; i < w->scope.size_count; i++)
    if (*w->sizes[i]->name > '9') put(w, with_types ? ", $s: i64" : ", $s", w->sizes[i]->name);
  for (int i = 0; i < w->scope.variable_count; i++) {
    const variable *v = w->variables[i];
    put(w, !with_types ? ", $s" : v->shape.rank ? ", $s: $t[$z]" : ", $s: $t", v->name, v->type, v->shape);
  }
}

// Every thread writes its own place in the tile, and after a barrier may read any.
static void put_exchange(writer *w, const variable *tile, const variable *own) {
  scope outer = w->scope;
  int kind = pick(w, 4);
  put(w, kind == 0 ? "\nfor turn in 0..block.x % 3 {" : kind == 1 ? "\nif (block.x + n) % 2 == 0 {" : "\n{");
  w->scope.indent++;
  w->scope.turns *= 2;
  put(w, "\nsuperstep { tile[t] = $e; }", tile->type);
  add_variable(w, tile->name, tile->type, tile->shape);
  put_statements(w, pick(w, 3));
  put(w, "\n$s = $e ? tile[", own->name, IR_BOOL);
  put_index(w, tile->shape.sizes[0]);
  put(w, "] : $s;\nbarrier();", own->name);
  w->scope = outer;
  put(w, "\n}");
}

// One order-independent atomic operation for the whole kernel.
static void put_atomic(writer *w, int counted, const char *atomic) {
  put(w, "\nif $e { atomic_$s(counts[mod(i64($e), 5)], $e); }", IR_BOOL, atomic, any_integer_type(w), counted);
}

static void put_block_phases(writer *w, int type, int threads) {
  const size *block = add_size(w, job_format(w->job, "%d", threads), threads);
  const variable tile = {.name = "tile", .type = type, .shape = line(block)};
  put(w, "\nshared tile: $t[$d];\nlet t = thread.x + thread.y * block_size.x;\nlet at = block.x * $d + t;", type,
      threads, threads);
  add_variable(w, "t", IR_I64, SCALAR)->below = block;
  add_variable(w, "at", IR_I64, SCALAR);
  const variable *own = put_declaration(w, type, SCALAR, true);
  for (int phase = pick(w, 3); phase >= 0; phase--) {
    put_exchange(w, &tile, own);
    put_statements(w, pick(w, 2));
  }
  put(w, "\nlet mine = $s;", own->name);
}

// `threads` is a block's size, or 0 for a kernel that is launched with `over`.
static void put_kernel(writer *w, const char *name, const variable *out, int counted, int threads) {
  text body = {.job = w->job}, *caller = w->out;
  w->out = &body;
  scope outer = enter_lambda(w, most_elements(out->shape) + threads);
  w->scope.on_host = false;
  w->scope.in_kernel = true;
  w->scope.indent = 1;
  put(w, "kernel $s(out: mut $t[$z], counts: mut $t[5]", name, out->type, out->shape, counted);
  put_environment(w, true);
  put(w, ") {");
  const char *place = out->shape.rank == 2 ? "row, column" : "column";
  if (threads) {
    put_block_phases(w, out->type, threads);
    put(w, "\nif at >= $z { return; }\nlet column = at;", out->shape);
  } else {
    put(w, "\nlet (row, column) = (global.y, global.x);\nlet mine = out[$s];", place);
  }
  add_variable(w, "mine", out->type, SCALAR);
  add_variable(w, "column", IR_I64, SCALAR)->below = out->shape.sizes[out->shape.rank - 1];
  if (out->shape.rank == 2) add_variable(w, "row", IR_I64, SCALAR)->below = out->shape.sizes[0];
  put_statements(w, pick(w, 3));
  if (chance(w, 50)) put_atomic(w, counted, PICK(w, "add", "add", "min", "max"));
  if (threads) put(w, "\nout[$s] = mine;", place);
  put(w, "\nif $e { out[$s]", IR_BOOL, place);
  put_assigned(w, out->type, SCALAR);
  put(w, " }");
  w->scope = outer;
  w->out = caller;
  text_printf(&w->kernels, "\n%s\n}\n", text_string(&body));
}

void put_launch(writer *w) {
  const variable *out = find_variable(w, is_assignable, (variable){.shape.rank = 1}, true);
  if (!out || !affordable(w, most_elements(out->shape))) {
    int type = any_type(w);
    out = put_declaration(w, type, any_shape(w, 2), true);
  }
  static const int blocks[][2] = {{1, 1}, {3, 1}, {32, 1}, {64, 1}, {100, 1}, {256, 1}, {8, 4}, {5, 3}};
  const int *block = blocks[pick(w, COUNT_OF(blocks))];
  int counted = any_integer_type(w), threads = out->shape.rank == 1 && chance(w, 70) ? block[0] * block[1] : 0;
  const char *name = new_name(w, "kernel"), *counts = new_name(w, "v");
  put_kernel(w, name, out, counted, threads);
  put(w, "\nvar $s = fill(5, $t(1));\nlaunch $s($s, $s", counts, counted, name, out->name, counts);
  put_environment(w, false);
  shape s = out->shape;
  if (threads)
    put(w, ") grid(cdiv($z, $d)) block($d, $d);", s, threads, block[0], block[1]);
  else
    put(w, ") over($z);", s.rank == 2 ? (shape){2, {s.sizes[1], s.sizes[0]}} : s);
  add_variable(w, counts, counted, line(w->sizes[1]));
}
