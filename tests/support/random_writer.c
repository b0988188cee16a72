// The program generator's random choices, templates and scopes, and the frame of a program.
#include "support/random_writer.h"

#include "base/hash.h"

// Roughly how many elements one construct may compute over all its runs.
enum { MOST_WORK = 150000 };

int pick(writer *w, int count) {
  w->state = w->state * 6364136223846793005U + 1442695040888963407U;
  return (int)((w->state >> 33) % (uint64_t)count);
}

bool chance(writer *w, int percent) { return pick(w, 100) < percent; }

const char *type_name(int type) { return type == PAIR ? "Pair" : ir_type_name((ir_type)type); }

static void put_argument(writer *w, char kind, va_list *args) {
  if (kind == 's') text_add(w->out, va_arg(*args, const char *));
  if (kind == 'd') text_printf(w->out, "%d", va_arg(*args, int));
  if (kind == 't') text_add(w->out, type_name(va_arg(*args, int)));
  if (kind == 'z') {
    shape s = va_arg(*args, shape);
    for (int axis = 0; axis < s.rank; axis++) text_printf(w->out, "%s%s", axis ? ", " : "", s.sizes[axis]->name);
  }
  if (kind == 'e' || kind == 'a') {
    int type = va_arg(*args, int);
    w->scope.depth--;
    put_value(w, type, kind == 'a' ? va_arg(*args, shape) : SCALAR);
    w->scope.depth++;
  }
}

void put(writer *w, const char *template, ...) {
  va_list args;
  va_start(args, template);
  for (const char *c = template; *c; c++) {
    if (*c == '$')
      put_argument(w, *++c, &args);
    else if (*c == '\n')
      text_printf(w->out, "\n%*s", 2 * w->scope.indent, "");
    else
      text_append(w->out, c, 1);
  }
  va_end(args);
}

int any_integer_type(writer *w) { return chance(w, 40) ? IR_I32 + pick(w, 2) : IR_I8 + pick(w, 8); }
int any_scalar_type(writer *w) {
  return chance(w, 30) ? IR_F32 + chance(w, 30) : chance(w, 10) ? IR_BOOL : any_integer_type(w);
}
int any_type(writer *w) { return chance(w, 10) ? PAIR : any_scalar_type(w); }

int64_t most_elements(shape s) {
  int64_t count = 1;
  for (int axis = 0; axis < s.rank; axis++) count *= s.sizes[axis]->most ? s.sizes[axis]->most : 1;
  return count;
}

bool affordable(const writer *w, int64_t elements) { return elements <= 2 || w->scope.turns * elements <= MOST_WORK; }

const size *any_size(writer *w) { return w->sizes[pick(w, w->scope.size_count)]; }

shape any_shape(writer *w, int most_rank) {
  for (int attempt = 0; attempt < 20; attempt++) {
    shape s = w->variables[pick(w, w->scope.variable_count)]->shape;
    if (chance(w, 15)) {
      s.rank = 1 + chance(w, 30);
      for (int axis = 0; axis < s.rank; axis++) s.sizes[axis] = any_size(w);
    }
    if (s.rank && s.rank <= most_rank && affordable(w, most_elements(s))) return s;
  }
  return line(w->sizes[0]);
}

const char *new_name(writer *w, const char *prefix) { return job_format(w->job, "%s%d", prefix, w->names++); }

const size *add_size(writer *w, const char *name, int64_t most) {
  size *made = NEW(w->job, size);
  *made = (size){name, most};
  if (w->scope.size_count < MOST_NAMES) w->sizes[w->scope.size_count++] = made;
  return made;
}

variable *add_variable(writer *w, const char *name, int type, shape s) {
  variable *made = NEW(w->job, variable);
  *made = (variable){.name = name, .type = type, .shape = s};
  if (w->scope.variable_count < MOST_NAMES) w->variables[w->scope.variable_count++] = made;
  return made;
}

// Later variables are likelier, so that statements build on each other.
const variable *find_variable(writer *w, bool (*fits)(const variable *, const variable *), variable wanted, bool own) {
  const variable *found = NULL;
  for (int i = own ? w->scope.first_own : w->scope.first_visible; i < w->scope.variable_count; i++)
    if (fits(w->variables[i], &wanted) && (!found || chance(w, 45))) found = w->variables[i];
  return found;
}

scope enter_lambda(writer *w, int64_t turns) {
  scope outer = w->scope;
  w->scope.first_own = w->scope.variable_count;
  w->scope.turns *= turns;
  w->scope.in_loop = w->scope.in_kernel = false;
  w->scope.on_host &= turns == 1;
  w->scope.result = NULL;
  return outer;
}

// Sizes on both sides of the widths of vectors, subgroups, blocks and tiles.
static void choose_sizes(writer *w, const size *chosen[4]) {
  static const int lengths[] = {0,   1,   2,   3,   7,    8,    9,    16,   31,    33,   64,
                                100, 255, 256, 257, 1000, 1025, 4097, 9000, 20001, 70000};
  static const int sides[] = {0, 1, 2, 3, 4, 5, 8, 9, 17, 32, 33, 65, 130, 260};
  chosen[0] = add_size(w, "n", lengths[pick(w, COUNT_OF(lengths))]);
  chosen[1] = add_size(w, "k", lengths[pick(w, COUNT_OF(lengths) - 5)]);
  chosen[2] = add_size(w, "h", sides[pick(w, COUNT_OF(sides))]);
  bool is_long = chosen[2]->most < 10 && chance(w, 30);
  chosen[3] = add_size(w, "w", is_long ? 1000 + pick(w, 4000) : sides[pick(w, COUNT_OF(sides))]);
}

static void put_input(writer *w, const variable *v) {
  shape s = v->shape;
  if (!s.rank) {
    put_literal(w, v->type);
    return;
  }
  int first = (int)s.sizes[0]->most, second = s.rank > 1 ? (int)s.sizes[1]->most : 1;
  put(w, "reshape(map(random($d, iota($d)), r => r % 97 < $d ? [", pick(w, 1000), first * second,
      first * second > 300 ? 1 : 15);
  for (int i = 0; i < 4; i++) {
    put(w, i ? ", " : "");
    put_literal(w, v->type);
  }
  const char *ordinary = v->type == IR_BOOL ? "r >> 63" : PICK(w, "r >> 60", "i8(r >> 40)", "r >> 1");
  if (is_float(v->type))
    put(w, "][r >> 62] : $t(i16(r >> 40)) / $s", v->type, PICK(w, "8", "777"));
  else
    put(w, "][r >> 62] : $t($s)", v->type, ordinary);
  put(w, s.rank > 1 ? "), $d, $d)" : "), $d)", first, second);
}

static void put_inputs(writer *w) {
  const size *sizes[4];
  choose_sizes(w, sizes);
  shape matrix = {2, {sizes[2], sizes[3]}};
  shape shapes[] = {line(sizes[0]), line(sizes[0]), line(sizes[1]), matrix, matrix,
                    line(sizes[3]), SCALAR,         SCALAR,         SCALAR};
  put(w, "const inputs = () => (");
  for (size_t i = 0; i < COUNT_OF(shapes); i++) {
    int type = i == COUNT_OF(shapes) - 1 ? IR_I64 : any_scalar_type(w);
    put(w, i ? ",\n" : "\n");
    put_input(w, add_variable(w, new_name(w, "x"), type, shapes[i]));
  }
  text_add(w->out, ");\n\nconst main = (");
  for (int i = 0; i < w->scope.variable_count; i++) {
    const variable *v = w->variables[i];
    put(w, v->shape.rank ? "$s$s: $t[$z]" : "$s$s: $t", i ? ", " : "", v->name, v->type, v->shape);
  }
  put(w, ") => {");
}

// An operation that may fail and that a result depends on. Its guard is sometimes just enough, and sometimes not.
static void put_risk(writer *w) {
  const variable *x = w->variables[pick(w, 3)];
  const char *length = x->shape.sizes[0]->name, *name = new_name(w, "risk");
  int offset = pick(w, 5) - 2, low = -offset - chance(w, 20), high = offset - chance(w, 20);
  put(w, "\nlet $s = tabulate($s, i => ", name, length);
  if (chance(w, 70))
    put(w, "i >= $d && i + $d < $s ? $s[i + $d] : $t(0));", low, high, length, x->name, offset, x->type);
  else if (chance(w, 50))
    put(w, "$s[i * $d / 2]);", x->name, 1 + pick(w, 3));
  else
    put(w, "$t(1000 / (i - $d)));", x->type, pick(w, 300) - 100);
  add_variable(w, name, x->type, x->shape);
}

static void put_results(writer *w, int first) {
  put(w, "\nreturn (");
  for (int i = first; i < w->scope.variable_count; i++) {
    const variable *v = w->variables[i];
    if (i < w->scope.variable_count - 2 && chance(w, 55)) continue;
    put(w, v->type == PAIR ? "\n  $s.a, $s.b," : "\n  $s,", v->name, v->name);
  }
  put(w, "\n  n, k);");
  text_add(w->out, "\n};\n");
}

const char *random_program(job *j, uint64_t seed, bool exact) {
  text out = {.job = j};
  writer *w = NEW(j, writer);
  *w = (writer){.job = j, .out = &out, .kernels = {.job = j}, .state = hash_mix(0, seed), .exact = exact};
  w->scope = (scope){.turns = 1, .indent = 1, .on_host = true};
  // The first size is affordable everywhere.
  add_size(w, "2", 2);
  add_size(w, "5", 5);
  for (int i = 0; i < 2; i++) w->fields[i] = any_scalar_type(w);
  text_printf(&out, "struct Pair { a: %s, b: %s }\n\n", type_name(w->fields[0]), type_name(w->fields[1]));
  put_inputs(w);
  int first = w->scope.variable_count;
  w->scope.depth = 2 + pick(w, 3);
  put_statements(w, 3 + pick(w, 8));
  if (chance(w, 15)) put_risk(w);
  put_results(w, first);
  text_add(&out, text_string(&w->kernels));
  return text_string(&out);
}
