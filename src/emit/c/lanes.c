// Writes an IR_LANES loop as stretches of its steady form, with its general form in between (see shapes.h).
//
//   for (at = from; at < to;) {
//     run = the turns until the nearest breakpoint, or the end;
//     if (run fills the steady form) the steady form, as often as it fits;
//     else the general form, once;
//   }
#include "emit/c/vectors.h"
#include "ir/rewrite.h"

// The C expression for the number of turns, from `at`, in which a breakpoint is simple.
static const char *run_of(vector_writer *v, const ir_node *breakpoint) {
  job *j = v->w->job;
  const char *type = ir_type_name(ir_arg(breakpoint, 0)->type), *x = emit_name(v->w, ir_arg(breakpoint, 0));
  if (breakpoint->op == IR_CAST) return job_format(j, "run_unwrapped_%s(%s, 1)", type, x);
  if (breakpoint->op == IR_DIV || breakpoint->op == IR_REM || breakpoint->op == IR_MOD)
    return job_format(j, "run_period_%s(%s, %s)", type, x, emit_name(v->w, ir_arg(breakpoint, 1)));
  rising r = vector_rising(v, breakpoint);
  const char *args = job_format(j, "%s(%s, %s, %lld)", type, r.x, r.bound, r.stride);
  if (breakpoint->op == IR_EQ || breakpoint->op == IR_NE) return job_format(j, "run_apart_%s", args);
  if (breakpoint->op == IR_LT || breakpoint->op == IR_LE)
    return job_format(j, "run_%s_%s", (breakpoint->op == IR_LT) != r.mirrored ? "below" : "upto", args);
  if ((breakpoint->op == IR_MIN) == (v->shapes[ir_result(breakpoint, 0)->id].stride > 0))
    return job_format(j, "%s <= %s ? run_upto_%s : 0", r.x, r.bound, args);
  return job_format(j, "%s >= %s ? run_below_%s : 0", r.x, r.bound, args);
}

// An output that is too large for the cache is not read into it, unless it takes the place of an input.
static void decide_streaming(vector_writer *v, const ir_node *store) {
  const ir_value *buffer = ir_arg(store, 0);
  ir_values params = v->w->function->body->params;
  text apart = {.job = v->w->job};
  for (int i = 0; i < params.count; i++)
    if (params.items[i]->flags & buffer->flags & IR_MAY_ALIAS && params.items[i] != buffer)
      text_printf(&apart, " && (const void *)v%d != v%d", params.items[i]->id, buffer->id);
  emit_line(v->w, "const bool streams%d = streams_%s(v%d + place%d, run * grid[0])%s;", store->id,
            vector_type(v, buffer->type), buffer->id, store->id, text_string(&apart));
}

// Computes what is known ahead for the turn `at`, and shortens `run`. `path` says whether that turn enters the region.
static void look_ahead(vector_writer *v, const ir_region *region, const char *path) {
  walker *w = v->w;
  IR_EACH_NODE(node, region) {
    if (node->op == IR_IF) {
      for (int side = 0; side < 2; side++)
        look_ahead(v, node->regions[side],
                   job_format(w->job, "%s%s%s && ", path, side ? "!" : "", emit_name(w, ir_arg(node, 0))));
    } else if (node->regions[0]) {
      look_ahead(v, node->regions[0], path);
    } else if (node->op == IR_CHECK && vector_checked_ahead(v, node)) {
      emit_line(w, "if (%s!%s) run = 0;", path, emit_name(w, ir_arg(node, 0)));
    } else if ((node->op == IR_LOAD || node->op == IR_STORE) && vector_addressed_ahead(v, node)) {
      emit_line(w, "const i64 place%d = %s;", node->id, emit_name(w, ir_arg(node, 1)));
    } else if (ir_is_scalar_op(node->op) && v->shapes[ir_result(node, 0)->id].ahead) {
      const ir_value *result = ir_result(node, 0);
      shape s = v->shapes[result->id];
      emit_node(w, node);
      if (s.breakpoint) emit_line(w, "run = min_u64(run, %s);", run_of(v, node));
      if (s.breakpoint && s.kind == SHAPE_AFFINE)
        emit_line(w, "const %s first%d = v%d;", ir_type_name(result->type), result->id, result->id);
    }
  }
}

// One pass over the body, for the lanes from the index `first`.
static void write_turn(vector_writer *v, const char *first) {
  const ir_node *loop = v->loop;
  const ir_value *index = loop->regions[0]->params.items[0];
  emit_line(v->w, "const %s v%d = %s;", ir_type_name(index->type), index->id, first);
  for (int i = 0; i < loop->results.count; i++)
    vector_lines(v, "const %s v%d_$ = v%d_$;", vector_type(v, ir_result(loop, i)->type), ir_carried(loop).items[i]->id,
                 ir_result(loop, i)->id);
  vector_region(v, loop->regions[0]);
  for (int i = 0; i < loop->results.count; i++) {
    const ir_value *total = ir_result(loop, i);
    const char *next = vector_value(v, ir_nexts(loop).items[i]);
    if (v->mask)
      next = job_format(v->w->job, "select_%s(%s, %s, v%d_$)", vector_type(v, total->type), v->mask, next, total->id);
    vector_lines(v, "v%d_$ = %s;", total->id, next);
  }
}

// Combines the accumulators of part `into` with those of part `from`, or, if they are the same, each lane with the one
// at the distance `apart`.
static void combine(vector_writer *v, int into, int from) {
  const ir_region *op = v->loop->regions[1];
  ir_values totals = v->loop->results;
  for (int i = 0; i < totals.count; i++) {
    const char *type = vector_type(v, totals.items[i]->type);
    int id = totals.items[i]->id, right = op->params.items[totals.count + i]->id;
    emit_line(v->w, "const %s v%d_0 = v%d_%d;", type, op->params.items[i]->id, id, into);
    if (into == from)
      emit_line(v->w, "const %s v%d_0 = swap_%s(v%d_0, apart);", type, right, type, id);
    else
      emit_line(v->w, "const %s v%d_0 = v%d_%d;", type, right, id, from);
  }
  vector_region(v, op);
  for (int i = 0; i < totals.count; i++)
    vector_lines(v, "v%d_%d = %s;", totals.items[i]->id, into, vector_value(v, op->yields.items[i]));
}

static void write_totals(vector_writer *v, int parts) {
  walker *w = v->w;
  for (int half = parts / 2; half > 0; half /= 2) {
    for (int part = 0; part < half; part++) {
      emit_line(w, "{");
      combine(v, part, part + half);
      emit_line(w, "}");
    }
  }
  emit_line(w, "EACH_DISTANCE(apart, %d) {", __builtin_ctz((unsigned)v->lanes));
  combine(v, 0, 0);
  emit_line(w, "}");
  for (int i = 0; i < v->loop->results.count; i++)
    emit_line(w, "v%d = v%d_0[0];", ir_result(v->loop, i)->id, ir_result(v->loop, i)->id);
}

// Accesses that straddle cache lines take twice as long, so a long run first gets its stores in line. Totals would then
// depend on addresses.
static void align_stores(vector_writer *v) {
  emit_line(v->w, "u64 step = min_u64(left, %d);", v->lanes);
  IR_EACH_NODE(node, v->loop->regions[0]) {
    if (node->op != IR_STORE || !vector_addressed_ahead(v, node) || v->loop->results.count) continue;
    const ir_value *buffer = ir_arg(node, 0);
    emit_line(v->w, "const u64 askew = -(uintptr_t)(v%d + place%d) / %d %% %d;", buffer->id, node->id,
              ir_type_size(buffer->type), v->lanes);
    emit_line(v->w, "if (askew && run >= %d) step = askew, run = 0;", 64 * v->lanes);
    return;
  }
}

static bool may_break_run(const vector_writer *v, const ir_region *region) {
  if (!region) return false;
  IR_EACH_NODE(node, region) {
    if (node->op == IR_CHECK || (ir_is_scalar_op(node->op) && v->shapes[ir_result(node, 0)->id].breakpoint) ||
        may_break_run(v, node->regions[0]) || may_break_run(v, node->regions[1]))
      return true;
  }
  return false;
}

// Whether one run of the steady form does the whole loop, which is too short to align its stores, so that the compiler
// need not be given the general one.
static bool is_one_run(const vector_writer *v) {
  int64_t turns = ir_trip_count(v->loop->args);
  return turns > 0 && turns < 64 * v->lanes && turns % (v->lanes * v->parts) == 0 &&
         !may_break_run(v, v->loop->regions[0]);
}

static void write_loop(vector_writer *steady, vector_writer *general) {
  walker *w = steady->w;
  const ir_node *loop = steady->loop;
  const ir_value *index = loop->regions[0]->params.items[0];
  const char *type = ir_type_name(index->type), *to = emit_name(w, ir_arg(loop, 1));
  int lanes = steady->lanes, width = lanes * steady->parts;
  for (int i = 0; i < loop->results.count; i++) {
    const ir_value *total = ir_result(loop, i);
    vector_lines(steady, "%s v%d_$ = %s;", vector_type(steady, total->type), total->id,
                 vector_value(steady, ir_starts(loop).items[i]));
  }
  emit_line(w, "for (%s at = %s; at < %s;) {", type, emit_name(w, ir_arg(loop, 0)), to);
  emit_line(w, "const u64 left = sub_%s(%s, at);", ir_type_name(ir_unsigned(index->type)), to);
  // A 32-bit index that is valid at some turn of so short a run has not wrapped since the run's start.
  emit_line(w, "u64 run = min_u64(left, 1 << 30);");
  emit_line(w, "const %s v%d = at;", type, index->id);
  look_ahead(steady, loop->regions[0], "");
  bool is_whole = is_one_run(steady);
  if (!is_whole) align_stores(steady);
  emit_line(w, "if (run >= %d) {", width);
  emit_line(w, "run -= run %% %d;", width);
  IR_EACH_NODE(node, loop->regions[0]) {
    if (node->op == IR_STORE && vector_may_stream(steady, node)) decide_streaming(steady, node);
  }
  emit_line(w, "for (i64 turn = 0; turn < (i64)run; turn += %d) {", width);
  write_turn(steady, "at + turn");
  emit_line(w, "}");
  IR_EACH_NODE(node, loop->regions[0]) {
    if (node->op == IR_STORE && vector_may_stream(steady, node))
      emit_line(w, "if (streams%d) END_STREAMS();", node->id);
  }
  if (!is_whole) {
    emit_line(w, "} else {");
    emit_line(w, "run = step;");
    emit_line(w, "const boolx%d busy_0 = first_boolx%d(run);", lanes, lanes);
    write_turn(general, "at");
  }
  emit_line(w, "}");
  emit_line(w, "at += run;");
  emit_line(w, "}");
  general->mask = NULL;
  if (loop->results.count) write_totals(general, steady->parts);
}

static void write_vectors(walker *w, const ir_node *loop) {
  const shape *piecewise = find_shapes(w->job, w->function, loop, true);
  const shape *anywhere = find_shapes(w->job, w->function, loop, false);
  text *module = w->out, out;
  w->out = &out;
  // Only writing the loop shows whether it needs vectors of 64-bit elements, and so half the lanes.
  for (int lanes = w->options->vector_bytes / 4;; lanes /= 2) {
    out = (text){.job = w->job};
    vector_writer steady = {
        w, loop, piecewise, lanes, lanes_parts(piecewise, loop, lanes, w->options->vector_bytes), .steady = true};
    steady.groups = find_access_groups(w->job, w->function, loop, piecewise, lanes);
    vector_writer general = {w, loop, anywhere, lanes, 1, .mask = "busy_$"};
    write_loop(&steady, &general);
    if (!steady.too_wide && !general.too_wide) break;
  }
  w->out = module;
  text_append(module, out.data, out.length);
}

void emit_any_loop(walker *w, const ir_node *loop) {
  enum { SHORT_LOOP = 16 };
  bool vectors = w->options->language == EMIT_C && w->options->vector_bytes >= 16 && loop->attr.flags & IR_LANES;
  emit_declare(w, loop->results, ir_starts(loop));
  if (vectors && lanes_pay(w->job, w->function, loop)) {
    write_vectors(w, loop);
    return;
  }
  const ir_node *rival = vectors && !w->rivalled ? lanes_rival(w->job, w->function, loop) : NULL;
  if (!rival) {
    emit_turns(w, loop);
    return;
  }
  const char *is_long = job_format(w->job, " || sub_i64(%s, %s) >= %d", emit_name(w, ir_arg(loop, 1)),
                                   emit_name(w, ir_arg(loop, 0)), 2 * w->options->vector_bytes);
  emit_line(w, "if (sub_i64(%s, %s) < %d%s) {", emit_name(w, ir_arg(rival, 1)), emit_name(w, ir_arg(rival, 0)),
            SHORT_LOOP, lanes_are_dense(w->job, w->function, loop) ? is_long : "");
  write_vectors(w, loop);
  emit_line(w, "} else {");
  w->rivalled = true;
  emit_turns(w, loop);
  w->rivalled = false;
  emit_line(w, "}");
}
