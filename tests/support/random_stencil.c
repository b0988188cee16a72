// Random loops of stencils on grids that are large enough for time blocking, which other random programs seldom have.
#include "base/hash.h"
#include "support/random_program.h"

typedef enum border { FIXED, PERIODIC, CLAMPED, BORDERS } border;

typedef struct stencil {
  text out;
  uint64_t state;
  const char *type;
  bool is_float;
  int rank, sizes[3], reach[3], fields;
  border borders[3];
} stencil;

static int pick(stencil *s, int count) {
  s->state = hash_mix(s->state, 1);
  return (int)((s->state >> 20) % (unsigned)count);
}

static void choose_grid(stencil *s, int cells) {
  s->rank = 1 + pick(s, 3);
  for (int axis = s->rank - 1; axis >= 0; axis--) {
    int size = !axis ? cells + 1 + pick(s, 9) : axis < s->rank - 1 ? 10 + pick(s, 30) : 64 + pick(s, 400 / s->rank);
    s->sizes[axis] = size;
    cells /= size;
    s->reach[axis] = pick(s, 3) ? 1 : pick(s, s->rank == 3 ? 3 : 4);
    s->borders[axis] = (border)pick(s, BORDERS);
  }
}

static void put_list(stencil *s, const char *prefix, char letter) {
  for (int axis = 0; axis < s->rank; axis++) text_printf(&s->out, "%s%c%d", axis ? ", " : prefix, letter, axis);
}

static void put_neighbour(stencil *s) {
  text_printf(&s->out, "u%d[", pick(s, s->fields));
  for (int axis = 0; axis < s->rank; axis++) {
    const char *place = job_format(s->out.job, "i%d + %d", axis, pick(s, 2 * s->reach[axis] + 1) - s->reach[axis]);
    text_add(&s->out, axis ? ", " : "");
    if (s->borders[axis] == PERIODIC)
      text_printf(&s->out, "mod(%s, n%d)", place, axis);
    else if (s->borders[axis] == CLAMPED)
      text_printf(&s->out, "clamp(%s, 0, n%d - 1)", place, axis);
    else
      text_add(&s->out, place);
  }
  text_add(&s->out, "]");
}

// Floats are multiplied only by powers of two, so that a fused multiply and add gives the same bits.
static void put_stage(stencil *s, int field) {
  text_printf(&s->out, "    u%d = tabulate(", field);
  put_list(s, "", 'n');
  put_list(s, ", (", 'i');
  text_add(&s->out, ") => false");
  for (int axis = 0; axis < s->rank; axis++)
    if (s->borders[axis] == FIXED)
      text_printf(&s->out, " || i%d < %d || i%d >= n%d - %d", axis, s->reach[axis], axis, axis, s->reach[axis]);
  text_printf(&s->out, " ? u%d", field);
  put_list(s, "[", 'i');
  text_add(&s->out, "]\n        : ");
  for (int tap = 2 + pick(s, 3); tap > 0; tap--) {
    put_neighbour(s);
    text_printf(&s->out, " * %s %s ", s->is_float ? "0.5" : tap % 2 ? "3" : "1", pick(s, 2) ? "+" : "-");
  }
  int last = pick(s, 3);
  if (last == 0) put_list(s, "source[", 'i');
  text_add(&s->out, last == 0 ? "]" : job_format(s->out.job, "%s(%s)", s->type, last == 1 ? "step" : "i0 % 7"));
  text_add(&s->out, ");\n");
}

const char *random_stencil(job *j, uint64_t seed, int least_cells, int least_bytes) {
  static const struct {
    const char *name;
    int bytes;
  } types[] = {{"f32", 4}, {"f64", 8}, {"i32", 4}, {"u16", 2}, {"i64", 8}};
  stencil made = {.out.job = j, .state = hash_mix(1, seed)}, *s = &made;
  int type = pick(s, COUNT_OF(types));
  s->type = types[type].name;
  s->is_float = *s->type == 'f';
  s->fields = 1 + (pick(s, 3) == 0);
  int cells = least_bytes / (types[type].bytes * s->fields);
  choose_grid(s, cells > least_cells ? cells : least_cells);
  text_printf(&s->out,
              "const inputs = () => {\n  let grid_of = seed => reshape(%s(random(seed, iota(%d * %d * %d)) >> 56)",
              s->type, s->sizes[0], s->rank > 1 ? s->sizes[1] : 1, s->rank > 2 ? s->sizes[2] : 1);
  for (int axis = 0; axis < s->rank; axis++) text_printf(&s->out, ", %d", s->sizes[axis]);
  text_printf(&s->out, ");\n  return (grid_of(1), grid_of(2), %d);\n};\n\nfn main(start: %s", 4 + pick(s, 15), s->type);
  put_list(s, "[", 'n');
  text_printf(&s->out, "], source: %s", s->type);
  put_list(s, "[", 'n');
  text_printf(&s->out, "], steps: i64) -> (%s", s->type);
  put_list(s, "[", 'n');
  text_printf(&s->out, "], %s", s->type);
  put_list(s, "[", 'n');
  text_add(&s->out, "]) {\n  var u0 = start;\n  var u1 = source + 1;\n  for step in 0..steps {\n");
  for (int field = 0; field < s->fields; field++) put_stage(s, field);
  text_add(&s->out, "  }\n  return (u0, u1);\n}\n");
  return text_string(&s->out);
}
