// Checks the workloads on grids. A stencil's result in a patch depends only on the start within `steps` cells of it, so
// a few patches, with the first and the last corner among them, are computed one step at a time.
#include "checks.h"

#include <math.h>
#include <stdlib.h>

enum { PATCHES = 6, PATCH_2D = 300, PATCH_3D = 44 };

typedef enum border { FIXED, CLAMPED, PERIODIC } border;

// A cell during a step. A grid of two axes has one plane. `back` and `ahead` are the offsets to its neighbours.
typedef struct cell {
  const double *u;
  double before, speed;
  int64_t back[3], ahead[3];
} cell;

typedef struct stencil {
  int rank;
  border border;
  double (*rule)(const cell *c);
  double tolerance;
} stencil;

// The patch with the cells around it that it depends on.
typedef struct window {
  int64_t size[3], start[3], length[3], stride[3], first[3], last[3];
  double *u, *before, *speed;
} window;

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static window place_window(const trial *t, const stencil *s, int patch, int64_t steps) {
  window w = {.size = {1, 1, 1}, .length = {1, 1, 1}, .last = {1, 1, 1}};
  int64_t side = least(s->rank == 3 ? PATCH_3D : PATCH_2D, t->size);
  for (int axis = 3 - s->rank; axis < 3; axis++) {
    int64_t room = t->size - side;
    int64_t corner = patch < 2 ? patch * room : (int64_t)(scrambled(patch, axis) % (uint64_t)(room + 1));
    w.size[axis] = t->size;
    w.first[axis] = s->border == PERIODIC ? steps : least(steps, corner);
    w.last[axis] = w.first[axis] + side;
    w.start[axis] = corner - w.first[axis];
    w.length[axis] = w.last[axis] + (s->border == PERIODIC ? steps : least(steps, room - corner));
  }
  w.stride[2] = 1;
  w.stride[1] = w.length[2];
  w.stride[0] = w.length[1] * w.length[2];
  return w;
}

static int64_t place_in_grid(const window *w, int64_t at, bool *in_patch) {
  int64_t place = 0;
  *in_patch = true;
  for (int axis = 0; axis < 3; axis++) {
    int64_t i = at / w->stride[axis] % w->length[axis];
    place = place * w->size[axis] + (w->start[axis] + i + w->size[axis]) % w->size[axis];
    *in_patch &= i >= w->first[axis] && i < w->last[axis];
  }
  return place;
}

// Sets one axis of `c`, and tells whether the cell is on a face of the window.
static bool find_neighbours(const window *w, int axis, int64_t i, cell *c) {
  c->back[axis] = i > 0 ? -w->stride[axis] : 0;
  c->ahead[axis] = i + 1 < w->length[axis] ? w->stride[axis] : 0;
  return w->size[axis] > 1 && (i == 0 || i + 1 == w->length[axis]);
}

// Every face is treated as a border. Where it is none, the error moves one cell a step and never reaches the patch.
static void take_step(window *w, const stencil *s) {
  cell c;
  int64_t at = 0;
  for (int64_t k = 0; k < w->length[0]; k++)
    for (int64_t i = 0; i < w->length[1]; i++) {
      bool outer = find_neighbours(w, 0, k, &c);
      outer |= find_neighbours(w, 1, i, &c);
      for (int64_t j = 0; j < w->length[2]; j++, at++) {
        bool on_face = find_neighbours(w, 2, j, &c) || outer;
        c.u = &w->u[at];
        c.before = w->before[at];
        c.speed = w->speed[at];
        w->before[at] = on_face && s->border == FIXED ? *c.u : s->rule(&c);
      }
    }
  double *next = w->before;
  w->before = w->u;
  w->u = next;
}

static bool check_patch(trial *t, const stencil *s, int patch) {
  bool has_speed = t->workload->inputs[1].kind == FLOATS;
  int64_t steps = input_count(t, has_speed ? 2 : 1);
  window w = place_window(t, s, patch, steps);
  int64_t cells = w.length[0] * w.stride[0];
  double *memory = new_doubles(3 * cells);
  w.u = memory;
  w.before = memory + cells;
  w.speed = memory + 2 * cells;
  bool in_patch = false;
  for (int64_t at = 0; at < cells; at++) {
    int64_t place = place_in_grid(&w, at, &in_patch);
    w.u[at] = w.before[at] = float_at(t, 0, place);
    if (has_speed) w.speed[at] = float_at(t, 1, place);
  }
  for (int64_t step = 0; step < steps; step++) take_step(&w, s);
  bool right = true;
  for (int64_t at = 0; right && at < cells; at++) {
    int64_t place = place_in_grid(&w, at, &in_patch);
    if (in_patch) right = is_near(t, 0, place, w.u[at], s->tolerance);
  }
  free(memory);
  return right;
}

static bool check_stencil(trial *t, stencil s) {
  bool right = has_outputs(t, 1, t->size * t->size * input_axis(t, 0, 2));
  int patches = t->size > (s.rank == 3 ? PATCH_3D : PATCH_2D) ? PATCHES : 1;
  for (int patch = 0; right && patch < patches; patch++) right = check_patch(t, &s, patch);
  return right;
}

static double along(const cell *c, int axis) { return c->u[c->back[axis]] + c->u[c->ahead[axis]]; }

static double jacobi_rule(const cell *c) { return (*c->u + along(c, 1) + along(c, 2)) / 5; }
static double heat_rule(const cell *c) { return 0.4 * *c->u + 0.1 * (along(c, 0) + along(c, 1) + along(c, 2)); }

static double blur_rule(const cell *c) {
  const double *above = c->u + c->back[1];
  const double *below = c->u + c->ahead[1];
  double corners = above[c->back[2]] + above[c->ahead[2]] + below[c->back[2]] + below[c->ahead[2]];
  return (4 * *c->u + 2 * (along(c, 1) + along(c, 2)) + corners) / 16;
}

static double wave_rule(const cell *c) {
  return 2 * *c->u - c->before + c->speed * (along(c, 1) + along(c, 2) - 4 * *c->u);
}

bool check_jacobi2d(trial *t) { return check_stencil(t, (stencil){2, FIXED, jacobi_rule, 5e-6}); }
bool check_heat3d(trial *t) { return check_stencil(t, (stencil){3, FIXED, heat_rule, 5e-6}); }
bool check_blur(trial *t) { return check_stencil(t, (stencil){2, CLAMPED, blur_rule, 5e-6}); }
bool check_wave(trial *t) { return check_stencil(t, (stencil){2, PERIODIC, wave_rule, 2e-5}); }

// The grids of cg have a rim of zeros.
static void solve(int64_t n, int64_t turns, double *x, double *r, double *p, double *q) {
  int64_t pitch = n + 2;
  int64_t cells = pitch * pitch;
  double residual = 0;
  for (int64_t at = 0; at < cells; at++) residual += r[at] * r[at];
  for (int64_t turn = 0; turn < turns; turn++) {
    double energy = 0;
    for (int64_t i = 1; i <= n; i++)
      for (int64_t at = i * pitch + 1; at <= i * pitch + n; at++) {
        q[at] = 4 * p[at] - p[at - 1] - p[at + 1] - p[at - pitch] - p[at + pitch];
        energy += p[at] * q[at];
      }
    double alpha = residual / energy;
    double next = 0;
    for (int64_t at = 0; at < cells; at++) {
      x[at] += alpha * p[at];
      r[at] -= alpha * q[at];
      next += r[at] * r[at];
    }
    for (int64_t at = 0; at < cells; at++) p[at] = r[at] + next / residual * p[at];
    residual = next;
  }
}

bool check_cg(trial *t) {
  int64_t n = t->size;
  if (!has_outputs(t, 1, n * n)) return false;
  int64_t cells = (n + 2) * (n + 2);
  double *x = new_doubles(4 * cells);
  double *r = x + cells;
  double *p = r + cells;
  for (int64_t i = 0; i < n * n; i++) {
    int64_t at = (i / n + 1) * (n + 2) + i % n + 1;
    r[at] = p[at] = float_at(t, 0, i);
  }
  solve(n, input_count(t, 1), x, r, p, p + cells);
  double largest = 0;
  for (int64_t at = 0; at < cells; at++) largest = fmax(largest, x[at]);
  bool right = true;
  for (int64_t i = 0; right && i < n * n; i++)
    right = is_near(t, 0, i, x[(i / n + 1) * (n + 2) + i % n + 1], 1e-3 * largest);
  free(x);
  return right;
}
