// Rebuilds a nest as a loop over the diagonals of its tiles, and an independent loop along each.
#include "analysis/estimates.h"
#include "opt/wavefront/wavefront.h"

typedef struct skewer {
  wavefront w;
  const optimiser *optimiser;
  ir_rewriter *r;
  ir_value *rows, *left, *width; // the positions are left..left + width
  ir_value *tile_rows, *tile_width;
  // The scalars that a row keeps from one tile to the next. Each has an array with an element for each row.
  ir_values kept;
  ir_values arrays; // as they stand: by member, NULL for a scalar; and then those of `kept`
  ir_value *row;    // the number of the one being built
  const ir_node *source;
  int count; // of the nests that have been skewed
} skewer;

static ir_value *number(const skewer *s, int64_t value) { return ir_int(s->r->b, value); }
static ir_value *apply(const skewer *s, ir_op op, ir_value *x, ir_value *y) { return ir_binary(s->r->b, op, x, y); }

static ir_value *build_form(const skewer *s, affine form) {
  for (int i = 0; i < form.count; i++)
    for (int k = 0; k < MONOMIAL_ATOMS && form.terms[i].of.atoms[k]; k++) {
      const ir_value *atom = form.terms[i].of.atoms[k];
      if (!is_before(atom, s->w.loop)) ir_bind(s->r, atom, rebuild_arithmetic(s->r, atom, s->w.loop));
    }
  return affine_build(s->r->b, form, s->r);
}

// A bool that the form is not negative in any row.
static ir_value *never_negative(const skewer *s, bounder *over, affine form) {
  ir_value *least = bound_below(over, form);
  return least ? apply(s, IR_LE, number(s, 0), least) : ir_bool(s->r->b, false);
}

// Finds the scalars to keep. Gives whether each is there before those that need it.
static ir_value *find_kept(skewer *s, bounder *over) {
  const wavefront *w = &s->w;
  ir_value *holds = ir_bool(s->r->b, true);
  s->kept = IR_NONE;
  IR_EACH_NODE(node, w->loop->regions[0]) {
    int own = statement_of(w, node);
    for (int i = 0; i < node->results.count; i++) {
      ir_value *value = ir_result(node, i);
      if (value->rank || is_index_arithmetic(value, w->loop)) continue;
      bool is_kept = w->statements.items[own].line == node;
      use_list list = w->all->uses->of[value->id];
      for (const use *site = list.items; site != END_OF(list); site++) {
        const ir_node *user = site->node ? site->node : site->region->owner;
        int other = user == w->loop ? own : statement_of(w, user);
        if (other == own) continue;
        is_kept = true;
        affine gap = affine_add(w->statements.items[other].from, w->statements.items[own].to, -1);
        holds = apply(s, IR_AND, holds, never_negative(s, over, gap));
      }
      if (is_kept) PUSH(w->job, s->kept, value);
    }
  }
  return holds;
}

// Finds the rows and positions. Gives whether they are as the analysis takes them to be, or NULL if that is not known.
static ir_value *measure(skewer *s, bounder *over) {
  const wavefront *w = &s->w;
  ir_value *holds = find_kept(s, over), *right = NULL;
  s->rows = bound_above(over, affine_add(affine_of(ir_arg(w->loop, 1)), affine_of(ir_arg(w->loop, 0)), -1));
  s->left = NULL;
  if (!bound_above(over, affine_atom(index_of(w->loop))) || !bound_below(over, affine_atom(index_of(w->loop))))
    return NULL;
  for (const statement *one = w->statements.items; one != END_OF(w->statements); one++) {
    ir_value *low = bound_below(over, one->from), *high = bound_above(over, one->to);
    if (!low || !high || !s->rows) return NULL;
    s->left = s->left ? apply(s, IR_MIN, s->left, low) : low;
    right = right ? apply(s, IR_MAX, right, high) : high;
    holds = apply(s, IR_AND, holds, never_negative(s, over, affine_add(one->to, one->from, -1)));
  }
  s->width = apply(s, IR_ADD, apply(s, IR_SUB, right, s->left), number(s, 1));
  return holds;
}

// Whether no parallel node inside a cell is so much longer than a front that it would have been the better choice.
static ir_value *has_short_cells(const skewer *s, bounder *over, const ir_region *region, ir_value *limit) {
  ir_value *holds = ir_bool(s->r->b, true);
  if (!region) return holds;
  IR_EACH_NODE(node, region) {
    bool is_line = s->w.statements.items[statement_of(&s->w, node)].line && region == s->w.loop->regions[0];
    for (int axis = 0; is_parallel(node) && !is_line && axis < node->attr.rank; axis++) {
      ir_value *size = bound_above(over, affine_of(without_clamp(ir_arg(node, axis))));
      if (size) holds = apply(s, IR_AND, holds, apply(s, IR_LE, size, limit));
    }
    for (int slot = 0; slot < 2; slot++)
      holds = apply(s, IR_AND, holds, has_short_cells(s, over, node->regions[slot], limit));
  }
  return holds;
}

static int64_t cell_cost(const wavefront *w) {
  int64_t cost = 1;
  for (const statement *one = w->statements.items; one != END_OF(w->statements); one++)
    if (one->line && region_cost(one->line->regions[0]) > cost) cost = region_cost(one->line->regions[0]);
  return cost;
}

// The same at the sizes of this call, for a CPU, as an i64. An inner loop runs in SIMD lanes, and mostly not at its
// greatest length.
static ir_value *likely_cell_cost(const skewer *s) {
  enum { INNER_GAIN = 8 };
  ir_builder *b = s->r->b;
  estimator about = estimator_of(s->r, s->w.all->dependences, s->w.loop);
  ir_value *cost = number(s, 1);
  for (const statement *one = s->w.statements.items; one != END_OF(s->w.statements); one++) {
    if (!one->line) continue;
    const ir_region *cell = one->line->regions[0];
    ir_value *own = number(s, region_cost(cell));
    if (ir_contains(cell, is_loop))
      own = apply(s, IR_DIV, ir_cast(b, IR_I64, estimate_work(&about, cell)), number(s, INNER_GAIN));
    cost = apply(s, IR_MAX, cost, own);
  }
  return cost;
}

static bool is_slow(const ir_node *node) {
  return (node->op == IR_DIV || (node->op >= IR_SQRT && ir_is_scalar_op(node->op))) &&
         ir_is_float(ir_result(node, 0)->type);
}

// One core can work on several rows at once, which pays if a cell waits long for the one before.
static bool has_slow_cells(const wavefront *w) {
  for (const statement *one = w->statements.items; one != END_OF(w->statements); one++)
    if (one->line && ir_contains(one->line->regions[0], is_loop)) return false;
  for (const statement *one = w->statements.items; one != END_OF(w->statements); one++)
    if (one->line && one->line->op == IR_FOR && ir_contains(one->line->regions[0], is_slow)) return true;
  return false;
}

static ir_value *clamped(const skewer *s, ir_value *x, int64_t low, int64_t high) {
  return apply(s, IR_MIN, apply(s, IR_MAX, x, number(s, low)), number(s, high));
}

// Chooses the tiles, and gives whether they pay. `flags` are for the loop along a front.
static ir_value *shape_tiles(skewer *s, bounder *over, unsigned *flags) {
  enum {
    LEAST_FRONT = 16,
    WIDE_FRONT = 2048,
    GPU_SIDE = 4,
    HEAVY = 256,
    TILE_WORK = 1 << 17,
    LEAST_WORK = 1 << 23,
    ABREAST = 8
  };
  const opt_target *target = s->w.target;
  ir_builder *b = s->r->b;
  int64_t cost = cell_cost(&s->w), cores = target->workers;
  ir_value *front = apply(s, IR_MIN, s->rows, apply(s, IR_DIV, s->width, number(s, s->w.skew + 1)));
  ir_value *pays = apply(s, IR_AND, apply(s, IR_LE, number(s, LEAST_FRONT), front),
                         has_short_cells(s, over, s->w.loop->regions[0],
                                         apply(s, IR_MUL, clamped(s, front, 0, INT32_MAX), number(s, LEAST_FRONT))));
  *flags = IR_INDEPENDENT;
  int64_t form = opt_knob(b, "loop_team", LOOP_IN_GRID);
  if (form) pays = ir_bool(b, form != LOOP_AS_LAUNCHES);
  if (target->gpu) {
    bool is_wide = form ? form == LOOP_IN_GRID
                        : cost < HEAVY && ir_equals(ir_decide(b, apply(s, IR_LT, number(s, WIDE_FRONT), front)), 1);
    s->tile_rows = s->tile_width = number(s, is_wide ? GPU_SIDE : 1);
    return pays;
  }
  ir_value *cells = apply(s, IR_MUL, clamped(s, front, 0, INT32_MAX), clamped(s, s->width, 0, INT32_MAX));
  ir_value *likely = likely_cell_cost(s);
  ir_value *is_large =
      ir_decide(b, form || cores == 1 ? ir_bool(b, form == LOOP_IN_GRID)
                                      : apply(s, IR_LE, apply(s, IR_DIV, number(s, LEAST_WORK), likely), cells));
  if (ir_equals(is_large, 0) && (form || has_slow_cells(&s->w))) {
    *flags = 0;
    s->tile_rows = number(s, 1);
    s->tile_width = number(s, ABREAST);
    return pays;
  }
  s->tile_rows = clamped(s, apply(s, IR_DIV, s->rows, number(s, 4 * cores)), 4, 64);
  s->tile_width = apply(s, IR_MAX, apply(s, IR_DIV, s->width, number(s, 4 * cores)),
                        clamped(s, apply(s, IR_DIV, number(s, form ? 0 : TILE_WORK / cost), s->tile_rows), 8, 1024));
  return apply(s, IR_AND, pays, is_large);
}

static ir_value **array_of_kept(const skewer *s, const ir_value *value) {
  return &s->arrays.items[s->w.loop->results.count + ir_find(s->kept, value)];
}

static void keep(const skewer *s, const ir_value *old, ir_value *value) {
  *array_of_kept(s, old) = ir_update(s->r->b, *array_of_kept(s, old), IR_VALUES(s->row), value);
}

static int member_of(const wavefront *w, const ir_value *array) {
  for (int i = 0; i < w->loop->results.count; i++)
    if (ir_find(w->webs[i].versions, array) >= 0) return i;
  return -1;
}

// Binds what statement `number` may use of the row: its arrays as they stand, and the scalars of the earlier ones.
static void recall(skewer *s, int number) {
  const wavefront *w = &s->w;
  for (int i = 0; i < w->loop->results.count; i++)
    for (int k = 0; k < w->webs[i].versions.count; k++) ir_bind(s->r, w->webs[i].versions.items[k], s->arrays.items[i]);
  IR_EACH_NODE(node, w->loop->regions[0]) {
    for (int i = 0; i < node->results.count; i++) {
      const ir_value *value = ir_result(node, i);
      if (!value->rank && is_index_arithmetic(value, w->loop))
        ir_bind(s->r, value, rebuild_arithmetic(s->r, value, w->loop));
      else if (statement_of(w, node) < number && ir_find(s->kept, value) >= 0)
        ir_bind(s->r, value, ir_index(s->r->b, *array_of_kept(s, value), IR_VALUES(s->row)));
    }
  }
}

static ir_value *start_of_row(const skewer *s, const ir_value *start) {
  int member = ir_find(ir_carried(s->w.loop), start);
  if (member < 0) return ir_get(s->r, start);
  const tally *t = &s->w.tallies[member];
  return t->leader < 0 ? ir_identity(s->r->b, t->how.op, start->type)
                       : ir_get(s->r, ir_starts(s->w.loop).items[member]);
}

// It also sets the scalars that the next line carries.
static void build_point(skewer *s, const statement *point, int number) {
  for (const ir_node *node = point->first; node != point->end; node = node->next) {
    if (statement_of(&s->w, node) != number) continue;
    ir_visit(s->r, node);
    for (int i = 0; i < node->results.count; i++) {
      const ir_value *value = ir_result(node, i);
      if (value->rank) s->arrays.items[member_of(&s->w, value)] = ir_get(s->r, value);
      if (ir_find(s->kept, value) >= 0) keep(s, value, ir_get(s->r, value));
    }
  }
  const ir_node *line = point->end;
  for (int i = 0; line && i < line->results.count; i++)
    if (!ir_result(line, i)->rank) keep(s, ir_result(line, i), start_of_row(s, ir_starts(line).items[i]));
}

static ir_values put_element(skewer *s, const statement *line, ir_value *array, ir_value *position) {
  const ir_node *put = line->line;
  ir_values offsets = {0}, place = ir_get_all(s->r, ir_rest(put->args, put->attr.rank + 1));
  for (int axis = 0; axis < put->attr.rank; axis++)
    PUSH(s->w.job, offsets, axis == line->axis ? apply(s, IR_SUB, position, place.items[axis]) : number(s, 0));
  place.items[line->axis] = position;
  ir_bind(s->r, ir_arg(put, put->attr.rank), array);
  s->source = line->source;
  ir_value *element = ir_inline(s->r, put->regions[0], offsets).items[0];
  s->source = NULL;
  return ir_join(s->w.job, IR_VALUES(ir_update(s->r->b, array, place, element)), IR_NONE);
}

// Its positions `left + from` to `left + to`.
static void build_line(skewer *s, const statement *line, ir_value *left, ir_value *from, ir_value *to) {
  ir_builder *b = s->r->b;
  const ir_node *node = line->line;
  ir_values starts = {0};
  for (int i = 0; i < node->results.count; i++) {
    const ir_value *old = ir_result(node, i);
    PUSH(s->w.job, starts, old->rank ? ir_get(s->r, old) : ir_index(b, *array_of_kept(s, old), IR_VALUES(s->row)));
  }
  ir_loop *loop = ir_begin_for(b, from, to, number(s, 1));
  for (int i = 0; i < starts.count; i++) ir_carry_sized(b, loop, starts.items[i], ir_sizes(starts.items[i]));
  ir_value *position = apply(s, IR_ADD, left, loop->index);
  ir_values nexts =
      is_put(node)
          ? put_element(s, line, loop->carried.items[0], position)
          : ir_rest(ir_inline(s->r, node->regions[0], ir_join(s->w.job, IR_VALUES(position), loop->carried)), 1);
  ir_values lasts = ir_end_loop(b, loop, ir_bool(b, true), nexts);
  for (int i = 0; i < lasts.count; i++)
    if (lasts.items[i]->rank)
      s->arrays.items[member_of(&s->w, ir_result(node, i))] = lasts.items[i];
    else
      keep(s, ir_result(node, i), lasts.items[i]);
}

static ir_values present_arrays(const skewer *s) { return ir_compact(s->w.job, s->arrays); }

static void set_arrays(skewer *s, ir_values arrays) {
  for (int i = 0, next = 0; i < s->arrays.count; i++)
    if (s->arrays.items[i]) s->arrays.items[i] = arrays.items[next++];
}

// Closes the open branch, which runs if the condition holds. `before` are the arrays at its start.
static void end_changes(skewer *s, ir_value *condition, ir_values before) {
  ir_region *yes = ir_close(s->r->b, present_arrays(s));
  ir_open_branch(s->r->b);
  set_arrays(s, ir_if(s->r->b, condition, yes, ir_close(s->r->b, before)));
}

// The part of a row that starts at position `left`.
static void build_stretch(skewer *s, ir_value *left) {
  for (int i = 0; i < s->w.statements.count; i++) {
    const statement *one = &s->w.statements.items[i];
    ir_value *from = apply(s, IR_SUB, build_form(s, one->from), left);
    ir_value *to = one->line ? apply(s, IR_SUB, build_form(s, one->to), left) : apply(s, IR_ADD, from, number(s, 1));
    from = apply(s, IR_MAX, from, number(s, 0));
    to = apply(s, IR_MIN, to, s->tile_width);
    ir_value *runs = apply(s, IR_LT, from, to);
    ir_values before = present_arrays(s);
    ir_open_branch(s->r->b);
    recall(s, i);
    if (one->line)
      build_line(s, one, left, from, to);
    else
      build_point(s, one, i);
    s->r->b->at = s->w.loop->at;
    end_changes(s, runs, before);
  }
}

static ir_loop *begin_level(skewer *s, ir_value *from, ir_value *to, unsigned flags) {
  ir_values arrays = present_arrays(s);
  ir_loop *loop = ir_begin_loop(s->r->b, IR_VALUES(from, to, number(s, 1)), flags);
  for (int i = 0; i < arrays.count; i++) ir_carry_sized(s->r->b, loop, arrays.items[i], ir_sizes(arrays.items[i]));
  set_arrays(s, loop->carried);
  return loop;
}

static void end_level(skewer *s, ir_loop *loop) {
  set_arrays(s, ir_end_loop(s->r->b, loop, ir_bool(s->r->b, true), present_arrays(s)));
}

// Tile number `down` of the front has its left edge `front - down` tiles across.
static void build_fronts(skewer *s, unsigned flags) {
  ir_value *skew = number(s, s->w.skew), *zero = number(s, 0), *one = number(s, 1);
  ir_value *bands = apply(s, IR_CDIV, s->rows, s->tile_rows);
  ir_value *across = apply(s, IR_CDIV, apply(s, IR_ADD, s->width, apply(s, IR_MUL, skew, s->rows)), s->tile_width);
  ir_value *shift = apply(s, IR_MUL, skew, s->tile_rows), *slope = apply(s, IR_ADD, shift, s->tile_width);
  ir_loop *fronts = begin_level(s, zero, apply(s, IR_SUB, apply(s, IR_ADD, bands, across), one), 0);
  ir_value *reach = apply(s, IR_MUL, apply(s, IR_ADD, fronts->index, one), s->tile_width);
  ir_value *first = apply(s, IR_DIV, apply(s, IR_MAX, apply(s, IR_SUB, reach, s->width), zero), slope);
  ir_loop *tiles = begin_level(s, first, apply(s, IR_MIN, apply(s, IR_CDIV, reach, slope), bands), flags);
  ir_value *left =
      apply(s, IR_ADD, apply(s, IR_MUL, apply(s, IR_SUB, fronts->index, tiles->index), s->tile_width), s->left);
  ir_value *top = apply(s, IR_MUL, tiles->index, s->tile_rows);
  ir_loop *rows = begin_level(
      s, zero, ir_equals(s->tile_rows, 1) ? one : apply(s, IR_MIN, apply(s, IR_SUB, s->rows, top), s->tile_rows), 0);
  s->row = apply(s, IR_ADD, top, rows->index);
  ir_bind(s->r, index_of(s->w.loop), apply(s, IR_ADD, ir_get(s->r, ir_arg(s->w.loop, 0)), s->row));
  build_stretch(s, apply(s, IR_SUB, left, apply(s, IR_MUL, skew, s->row)));
  end_level(s, rows);
  end_level(s, tiles);
  end_level(s, fronts);
}

// Goes through the rows' tallies in order, and gives all the nest's results.
static ir_values add_tallies(skewer *s) {
  ir_builder *b = s->r->b;
  const wavefront *w = &s->w;
  ir_values starts = ir_get_all(s->r, ir_starts(w->loop)), own = {0}, nexts = {0};
  ir_loop *loop = ir_begin_for(b, number(s, 0), s->rows, number(s, 1));
  for (int i = 0; i < starts.count; i++) {
    const tally *t = &w->tallies[i];
    PUSH(w->job, own,
         t->line ? ir_index(b, *array_of_kept(s, ir_result(t->line, t->member)), IR_VALUES(loop->index)) : NULL);
    if (t->line) starts.items[i] = ir_carry(b, loop, starts.items[i]);
  }
  for (int i = 0; i < starts.count; i++) {
    const tally *t = &w->tallies[i];
    if (!t->line) continue;
    if (t->leader < 0) {
      PUSH(w->job, nexts, apply(s, t->how.op, starts.items[i], own.items[i]));
      continue;
    }
    ir_value *so_far = starts.items[t->leader], *rival = own.items[t->leader];
    ir_value *wins = t->how.op == IR_MAX ? apply(s, IR_LT, so_far, rival) : apply(s, IR_LT, rival, so_far);
    PUSH(w->job, nexts, ir_select(b, wins, own.items[i], starts.items[i]));
  }
  ir_values totals = ir_end_loop(b, loop, ir_bool(b, true), nexts);
  for (int i = 0, next = 0; i < starts.count; i++)
    starts.items[i] = w->tallies[i].line ? totals.items[next++] : s->arrays.items[i];
  return starts;
}

static ir_values build_wavefront(skewer *s, unsigned flags) {
  s->arrays = ir_get_all(s->r, ir_starts(s->w.loop));
  for (int i = 0; i < s->arrays.count; i++)
    if (!s->arrays.items[i]->rank) s->arrays.items[i] = NULL;
  // The size must be no less than zero also where this does not run.
  ir_value *rows = apply(s, IR_MAX, s->rows, number(s, 0));
  for (int i = 0; i < s->kept.count; i++)
    PUSH(s->w.job, s->arrays, ir_empty(s->r->b, s->kept.items[i]->type, IR_VALUES(rows)));
  build_fronts(s, flags);
  s->row = NULL;
  return add_tallies(s);
}

// A program for all sizes may be a plan, which cannot wait for the bounds of what used to be one kernel.
static bool has_host_shape(const skewer *s, const ir_node *nest) {
  if (!s->w.target->gpu || s->r->b->oracle) return true;
  ir_values read = ir_join(s->w.job, ir_bounds(nest), ir_captures(s->w.job, nest));
  for (int i = 0; i < read.count; i++)
    if (!read.items[i]->rank && read.items[i]->type == IR_I64 &&
        !is_known_to_host(s->w.all->dependences, read.items[i], nest))
      return false;
  return true;
}

static bool skew_node(ir_rewriter *r, const ir_node *node) {
  skewer *s = r->data;
  s->r = r;
  ir_builder *b = r->b;
  if (s->source && node->op == IR_INDEX && ir_arg(node, 0)->node == s->source) {
    ir_bind_all(r, node->results, ir_inline(r, s->source->regions[0], ir_get_all(r, ir_rest(node->args, 1))));
    return true;
  }
  if (s->row || node->op != IR_FOR || !find_wavefront(&s->w, node) || !has_host_shape(s, node)) return false;
  bounder over = bounder_of(r, s->w.all->dependences, node);
  ir_value *holds = measure(s, &over);
  unsigned flags = 0;
  if (!holds) return false;
  ir_value *pays = shape_tiles(s, &over, &flags);
  pays = ir_decide(b, apply(s, IR_AND, apply(s, IR_AND, pays, holds), over.valid));
  if (ir_equals(pays, 0)) return false;
  s->count++;
  opt_remark_on(s->optimiser, node->at, OPT_LOOP, NULL);
  for (int i = 1; i < s->w.statements.count; i += 2)
    opt_remark_on(s->optimiser, s->w.statements.items[i].line->at, OPT_LOOP, NULL);
  if (!ir_equals(pays, 1)) ir_open_branch(b);
  ir_values results = build_wavefront(s, flags);
  if (!ir_equals(pays, 1)) {
    ir_region *skewed = ir_close(b, results);
    ir_open_branch(b);
    ir_copy_node(r, node);
    results = ir_if(b, pays, skewed, ir_close(b, ir_get_all(r, node->results)));
  }
  ir_bind_all(r, node->results, results);
  return true;
}

static bool is_nest(const ir_node *node) {
  if (node->op != IR_FOR || !is_users_loop(node) || runs_on_device(node->parent)) return false;
  IR_EACH_NODE(inner, node->regions[0]) {
    if (inner->op == IR_FOR && makes_array(inner)) return true;
  }
  return false;
}

// Sets `count` to how many nests have been skewed.
static const ir_function *skew_all(const optimiser *o, const ir_function *source, int *count) {
  skewer s = {.w = {.job = o->job, .target = o->target, .all = survey_of(o, source)}, .optimiser = o};
  const ir_function *function = carry_out(s.w.all, skew_node, &s);
  *count = s.count;
  return function;
}

const ir_function *skew_nests(const optimiser *o, const ir_function *function) {
  if (!ir_contains(function->body, is_nest)) return function;
  int plain = 0, paired = 0;
  const ir_function *skewed = skew_all(o, function, &plain), *other = pair_rows(o, function);
  if (other != function) other = skew_all(o, other, &paired);
  return paired > plain ? tidy(o, other) : plain ? tidy(o, skewed) : function;
}
