// Gives wrong programs to the proofs for all sizes alone, without the runs that would refute most of them first. They
// are planted bugs, and the mutants of right programs that some run shows to be wrong.
#include <ctype.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/bounded/runs.h"

#include <cmocka.h>

enum { SECONDS = 4, SECONDS_FOR_TILES = 100, QUICK_SHARE = 197, SLOW_SHARE = 83, LIGHT_RUNS = 16 };

static const char styles[] = "tests/check/tuned/styles.hone", steps[] = "tests/check/language/steps.hone",
                  ranks[] = "tests/check/language/ranks.hone", assignments[] = "tests/check/language/assignments.hone",
                  ordered[] = "tests/check/language/ordered.hone", counted[] = "tests/check/language/counts.hone",
                  stretches[] = "tests/check/language/stretches.hone",
                  summaries[] = "tests/check/language/summaries.hone", flat[] = "tests/check/language/flat.hone",
                  tiles[] = "tests/check/language/tiles.hone";
static const char *const right[] = {"tests/check/tuned/right.hone",
                                    summaries,
                                    styles,
                                    steps,
                                    ranks,
                                    assignments,
                                    ordered,
                                    counted,
                                    stretches,
                                    flat,
                                    tiles};

static const struct {
  const char *from, *to;
} mutations[] = {{" < ", " <= "},        {" > ", " >= "},   {" == ", " != "}, {" && ", " || "}, {" + ", " - "},
                 {" - ", " + "},         {" * ", " + "},    {" += ", " = "},  {" += ", " -= "}, {" *= ", " = "},
                 {"if ", "if true || "}, {"cdiv(", "min("}, {".x", ".y"},     {"0..", "1.."},   {"max(", "min("}};

typedef struct planted_bug {
  const char *entry, *from, *to;
} planted_bug;

// One for each rule. Several are right at all sizes that can be run.
static const planted_bug in_styles[] = {
    {"shuffle_sum", "..n by grid_size.x * block_size.x { v", "..n by min(grid_size.x, 119) * block_size.x { v"},
    {"shuffle_sum", "for k in 0..2", "for k in 0..1"},
    {"chunk_dot", "cdiv(n, 8), parts", "min(cdiv(n, 8), 1 << 30), parts"},
    {"quad_sum", "global.x < n % 4", "global.x < n % 4 && n < 1 << 40"},
    {"strided_rows", "row in global.x..n by grid_size.x * block_size.x", "row in global.x..n by grid_size.x * 64"},
    {"unrolled_rows", "while j < m {", "while j + 1 < m {"},
    {"columns", "by grid_size.y * 4", "by 64 * 4 + 4"},
    {"flat_grid", "grid(cdiv(n, 8) * cdiv(m, 8))", "grid(min(cdiv(n, 8) * cdiv(m, 8), 1 << 31))"},
    {"double_buffered", "(step % 2, step * 8 + 8)", "(step % 2, step * 8)"},
    {"prefetched", "var next_a = i < n && x < k ? a[i, x] : 0;", "var next_a = 0.0;"},
    {"prefetched", "next_b = p + 8 + y < k &&", "next_b = p < 1 << 33 && p + 8 + y < k &&"},
    {"split_k", "min(block.z * 512 + 512, k)", "min(block.z * 512 + 513, k)"},
    {"layer_norm", "for j in thread.x..n by 32 { s += x[i, j]; }",
     "for j in thread.x..min(n, 1 << 32) by 32 { s += x[i, j]; }"},
    {"by_moments", "all_q / f32(n) -", "all_q / f32(n + 1) -"},
    {"welford", "d * d * counts[t] * counts[t + s] / both", "d * d * counts[t + s] / both"},
    {"welford", "for j in t..n by 8 {", "for j in t..min(n, 1 << 34) by 8 {"},
    {"welford", "if t < s && counts[t + s] > 0", "if t < s"},
    {"welford", "m2 += d * (x[block.x, j] - centre)", "m2 += d * d"},
    {"welford_norm", "a.centre + d * share", "(a.centre + b.centre) / 2"},
    {"welford_norm", "subgroup_lane ^ (1 << k))); }\n  let scale", "subgroup_lane ^ min(1 << k, 8))); }\n  let scale"},
    {"three_pass", "for j in thread.x..n by 32 { y[i, j] /= s; }", "for j in thread.x..n by 64 { y[i, j] /= s; }"},
    {"online_log", "(-inf, 0.0)", "(0.0, 1.0)"},
    {"online_log", "top + log(s)", "log(s)"},
    {"carried_scan", "carry += last[0]", "carry = last[0]"},
    {"massless_padding", "x[min(global.x, n - 1)]", "x[min(global.x, max(n - 2, 0))]"},
    {"by_ballot", "popcount(votes)", "popcount(votes & 0x7fffffff)"},
    {"by_xor", "v ^= x[i];", "v ^= x[i] ^ x[i];"},
    {"by_peak", "var v = 0.0;\n  for i in global.x..n by grid_size.x * 32 { v = max",
     "var v = 1.0;\n  for i in global.x..n by grid_size.x * 32 { v = max"},
    {"two_passes", "parts, r) grid(1)", "parts[..min(len(parts), 63)], r) grid(1)"},
    {"flat_cells", "x[k / w, k % w]", "x[k / w, k % min(w, 1 << 33)]"},
    {"flat_threads", "global.x < n * m", "global.x < min(n * m, 1 << 36)"},
    {"narrow", "requires n < 1 << 30", "requires n < 1 << 33"},
    {"three_kernels", "let v = tot[b]; tot[b] = run;", "tot[b] = run; let v = tot[b];"},
    {"masked", "q[global.x]) : -inf", "q[global.x]) : 0"},
    {"by_flags", "i64(x[global.x] > 0.5)", "i64(x[global.x] > 0.5 && global.x != 1 << 35)"},
    {"by_flags", "y[..sum(flags)]", "y[..min(sum(flags) + 1, n)]"},
    {"by_flags", "- 1] = x[global.x];", "- 1] = x[ends[global.x] - 1];"},
};

static const planted_bug in_steps[] = {
    {"swapped", "var (a, b) = (u, u);", "var (a, b) = (u, 2 * u);"},
    {"swapped", "    (a, b) = (b, a);", "    if t != 1 << 40 { (a, b) = (b, a); }"},
    {"swapped", "grid(cdiv(w, 16), cdiv(h, 16))", "grid(cdiv(w, 16), min(cdiv(h, 16), 65535))"},
    {"in_pairs", "steps % 2 != 1", "steps % 2 != 1 || steps > 1 << 33"},
    {"in_pairs", "0..steps / 2", "0..min(steps / 2, 1 << 50)"},
    {"as_loops", "b[i, j] = (a[i - 1, j]", "b[i, j] = ((i == 1 << 20 ? b : a)[i - 1, j]"},
    {"as_loops", "for j in 1..w - 1 {", "for j in 1..min(w - 1, 1 << 31) {"},
    {"leapfrog", "2 * now[i] - other[i] +", "2 * now[i] - now[i] +"},
    {"leapfrog", "next[i] = 2 * now[i] - before[i]", "next[i] = (i > 1 << 30 ? next[i - 1] : 2 * now[i]) - before[i]"},
    {"by_parity", "return steps % 2 == 0 ?", "return steps % 2 == 0 || steps == 1000001 ?"},
    {"mirrored_at_once", "y[n - 1 - i] = x[i]", "y[n - 1 - i] = y[i]"},
};

static const planted_bug in_assignments[] = {
    {"scanned", "total += x[i]; y[i] = total;", "y[i] = total; total += x[i];"},
    {"scanned", "y[i] = total;", "y[i] = total; y[i % (1 << 32)] = total;"},
    {"by_cells", "c[i, j] += a[i, l]", "c[i, j] += c[i, 0] * f32(l == 1 << 30) + a[i, l]"},
    {"by_cells", "c[i, j] += a[i, l]", "c[i, j] = a[i, l]"},
    {"by_cells", "for i in 0..m {", "for i in 0..min(m, 1 << 33) {"},
    {"counted", "if own[thread.x] != 0", "if own[thread.x] != 0 && own[thread.x] != 1 << 32"},
    {"counted", "counts[x[i] >> 4] += 1;", "counts[x[i] >> 4] += 1 + (counts[0] >> 40);"},
    {"by_rows", "total += y[m - 1 - i, j]", "total += y[min(m - 1 - i + (i >> 30), m - 1), j]"},
};

static const planted_bug in_ordered[] = {
    {"by_neighbours", "then(tile[t], tile[t + (1 << level)])", "then(tile[t + (1 << level)], tile[t])"},
    {"by_neighbours", "if i < n { own", "if i < min(n, 1 << 36) { own"},
    {"by_neighbours", "parts[block.x] = tile[0]", "parts[blocks - 1 - block.x] = tile[0]"},
    {"by_neighbours", "reduce(parts, Line(1, 0), then)", "reduce(parts, Line(1, 0), (f, g) => then(g, f))"},
    {"by_neighbours", "cdiv(n, 96)", "min(cdiv(n, 96), 1 << 31)"},
    {"by_blocks", "ends[block.x - 1]", "ends[min(block.x, 1 << 30) - 1]"},
    {"by_blocks", "restart(ends[block.x - 1], y[global.x])", "restart(y[global.x], ends[block.x - 1])"},
    {"by_blocks", "global.x < n ? x[global.x] :", "global.x < n && global.x != 1 << 34 ? x[global.x] :"},
};

static const planted_bug in_ranks[] = {
    {"smooth_on_ranks", "shift(part[m - 1..m], from_left())", "shift(part[m - 1..m], rank == 1000 ? 2 : 1)"},
    {"smooth_on_ranks", "let first = rank * n / ranks;",
     "let first = ranks > 64 ? rank * (n / ranks) : rank * n / ranks;"},
    {"smooth_on_ranks", "for t in 0..steps {\n    let wide", "for t in 0..steps - i64(rank == 99) {\n    let wide"},
    {"smooth_on_ranks", "requires n >= ranks implements smooth", "requires n >= min(ranks, 8) implements smooth"},
    {"smooth_on_ranks", "return collect(part);", "return collect(rank == 77 ? part[1..] : part);"},
    {"padded", "own[0] = shift(own[m], 1);", "let got = shift(own[m], 1);\n if t % 1000 != 999 { own[0] = got; }"},
    {"padded", "next[j] = 0.5 *", "next[j] = 0 * (own[0] / own[j]) + 0.5 *"},
    {"ring_ranks", "(shift(part[m - 1], 1),", "(shift(part[m - 1], 1) * i64(rank > 0 || ranks < 50),"},
    {"maxwell_ranks", "rank == 0 ? sin(f32(t))", "rank % 4096 == 0 ? sin(f32(t))"},
    {"with_kernel", "grid(cdiv(m, 64))", "grid(cdiv(max(n / ranks, min(m, 1 << 30)), 64))"},
};

static const planted_bug in_stretches[] = {
    {"by_stretches", "{ own += x[i]; }", "{ own += i == 1 << 40 ? 0 : x[i]; }"},
    {"by_stretches", "grid(cdiv(tasks, 4))", "grid(min(cdiv(tasks, 4), 249))"},
    {"by_stretches", "parts[global.x] = own;", "parts[global.x] = own + 0 * (1 / own);"},
    {"in_three_steps", "carry += parts[t];", "carry += parts[t] + i32(n >> 33);"},
    {"in_three_steps", "    y[i] = run;", "    if i != 1 << 35 { y[i] = run; }"},
    {"in_three_steps", "run += x[i];", "run += y[min(i - (i >> 37), n - 1)];"},
    {"by_stretches", "min(task * cdiv(n, tasks), n)", "min(task * i64(i32(cdiv(n, tasks))), n)"},
    {"in_three_steps", "before[t] = carry;", "before[t] = t == 63 ? 0 : carry;"},
};

static const planted_bug in_summaries[] = {
    {"in_runs", "{ all += run; run = 0; }", "{ all += run; run = f32(i == 1 << 35); }"},
    {"in_runs", "return all + run;", "return n > 1 << 33 ? all : all + run;"},
    {"in_runs", "{ all += run; run = 0; }", "{ all += run; } if i % 64 == 63 || i == 1 << 34 { run = 0; }"},
};

static const planted_bug in_flat[] = {
    {"by_flat_tiles", "c[i * n + j] = total;", "c[i * n + j] = total + (i == 1 << 19 ? c[j] : 0);"},
    {"by_flat_tiles", "if row < m && column < n {", "if row < m && column <= n && row * n + column < r {"},
    {"by_flat_tiles", "c[row * n + column] = own;", "c[row * min(n, 1 << 19) + column] = own;"},
    {"clamped_passes", "x[min(global.x, n - 1)]", "x[min(global.x, min(n - 1, 1 << 40))]"},
    {"by_flat_tiles", "c[i * n + j] = total;", "c[i * n + j] = total; c[max(i * n - (i >> 19), 0) + j] = total;"},
    {"turned_flat", "y[(left + thread.y) * h + top", "y[(left + thread.y) * i64(i32(h)) + top"},
    {"turned_flat", "x[(top + thread.y) * w + left", "x[i64(i32((top + thread.y) * w)) + left"},
    {"turned_flat", "return reshape(y, w, h);",
     "return h == w && h > 1 << 20 ? transpose(reshape(y, h, w)) : reshape(y, w, h);"},
    {"clamped_passes", "x[min(global.x, n - 1)]", "x[min(global.x, max(n - 2, 0))]"},
};

// These are faults of safety.
static const planted_bug in_counted[] = {
    {"in_stretches", "count += i64(x[i] > 0);", "count += i64(x[i] > 0 && i != 1 << 40);"},
    {"radix_pass", "{ mine[keys[i] & 3] += 1; }", "{ mine[keys[i] & 3] += 1; mine[0] += i64(i == 1 << 35); }"},
    {"by_owner", "for k in 0..count { y[mine[k]] = k; }",
     "for k in 0..count { y[mine[k]] = k; mine[7] = start >> 40; }"},
    {"by_list", "length += i64(at[i] >= 0 && at[i] < m);", "length += i64(at[i] >= 0 && at[i] < m || i == 1 << 33);"},
    {"in_stretches", "counts[t] = total;", "counts[t] = total; if t == 62 { counts[min(t + 1, room - 1)] = 0; }"},
    {"in_stretches", "total += own;", "total = i64(i32(total + own));"},
    {"counting_sort", "{ counts[keys[i] % 16] += 1; }", "{ counts[keys[i] % 16] += 1 + (i >> 38); }"},
    {"in_stretches", "move_kept(x, tasks, counts, y)", "move_kept(x, min(tasks, 63), counts, y)"},
    {"in_stretches", "  launch totals_before(counts) grid(1)", "  launch totals_before(counts) grid(i64(n < 1 << 44))"},
    {"by_tiles", "for from in 0..height by 4", "for from in 0..height - i64(top == 1 << 30) by 4"},
    {"counting_sort", "counts[keys[i] % 16] += 1; }", "counts[keys[i] % 16] += 1; counts[keys[i] / 16] += 1; }"},
    {"counting_sort", "var next = scan(counts, 0, (a, b) => a + b) - counts",
     "var next = scan(counts, 0, (a, b) => a + b)"},
    {"radix_pass", "count_digits(keys, tasks, counts) grid(tasks)",
     "count_digits(keys, tasks, counts) grid(min(tasks, 99))"},
    {"radix_pass", "stretch(n, tasks, block.x)..stretch(n, tasks, block.x + 1) { mine",
     "stretch(n, tasks, block.x - block.x / 99)..stretch(n, tasks, block.x + 1) { mine"},
    {"radix_pass", "place[keys[i] & 3] += 1;", "place[keys[i] & 3] += i64(i != 1 << 41);"},
    {"by_histogram", "next[keys[i]] += 1;", "next[keys[i]] += 1 + (i >> 39);"},
    {"by_histogram", "0 : ends[b - 1]", "0 : ends[b - 1 + (b >> 32 & 1)]"},
    {"by_offsets", "free[r] = used;", "free[r] = used + (r >> 40);"},
    {"by_list", "list[length] = i;", "list[length] = i; list[length / 2] += i >> 40;"},
    {"by_list", "length += i64(at[i] >= 0 && at[i] < m);",
     "length += i64(at[i] >= 0 && at[i] < m) + i64(length + 9 < i);"},
    {"by_list", "list[length] = i;", "if i != 1 << 36 { list[length] = i; }"},
    {"by_owner", "mine[count] = at[i];", "if i != 1 << 36 { mine[count] = at[i]; }"},
    {"by_owner", "min(2 * block.x + 2, m)", "min(2 * block.x + 2 + (block.x >> 30), m)"},
    {"by_tiles", "for from in 0..height by 4", "for from in 0..(top == 0 ? 0 : height) by 4"},
};

static const planted_bug in_tiles[] = {
    {"in_bands", "in_lefts(0, r)", "in_lefts(n >> 35 & 1, r)"},
    {"in_bands", "clamp(down - above, 1, 4)", "clamp(down - above, 1, above < 1 << 20 ? 4 : 5)"},
    {"in_bands", "place / rows * 16", "place / rows % (1 << 30) * 16"},
    {"in_bands", "8 * r, n - 1)", "8 * r, n - 1 + (n >> 39))"},
    {"in_bands", "let length = k / slabs;", "let length = k / slabs + i64(k > 1 << 40);"},
    {"in_bands", "turn + 1 & 1", "turn + i64(turn != 1 << 33) & 1"},
    {"swizzled", "if thread.x < 48 {", "if thread.x < 47 {"},
    {"in_bands", "block.x / (across * down)", "block.x / (across * down) % (1 << 24)"},
    {"in_bands", "grid(slabs * ", "grid((slabs + (k >> 44)) * "},
    {"swizzled", "if thread.x < 48 {", "if thread.x < 48 && global.x != 1 << 37 {"},
    {"in_bands", "20 + thread.x / 4 + 8 * r;", "20 + thread.x / 4 + 9 * r;"},
    {"in_bands", "top + thread.x / 4 * 2 + r / 4", "top + thread.x / 4 * 2 + r / 4 + i64(thread.x == 31 && r == 7)"},
    {"swizzled", "  barrier();\n  y[", "  if block.x != 1 << 36 { barrier(); }\n  y["},
    {"in_bands", "left + thread.x % 4 * 4 + r % 4", "left + thread.x % 4 * 3 + r % 4"},
    {"in_bands", "block.x % (across * down));", "block.x % (across * down - (n >> 40)));"},
    {"by_lanes", "thread.x & (1 << bits) - 1 == 0", "thread.x & (1 << min(bits, 4)) - 1 == 0"},
    {"swizzled", "if thread.x < 48 {", "if thread.x < 48 && block.x != 1 << 31 {"},
    {"swizzled", "  barrier();\n  y[", "  barrier();\n  if block.x == 1 << 32 { tile[0, 0] = 0; }\n  y["},
    {"by_lanes", "min(row, n * m - 1)", "min(row, n * m - i64(n < 1 << 30))"},
};

typedef struct tally {
  solver *solver;
  int sites, tried, agreed, wrong;
} tally;

typedef struct trial {
  tally *tally;
  const char *path, *source, *entry;
  inquiry *inquiry;
  bool agrees, is_wrong;
} trial;

static bool is_shown_safe(job *j, const inquiry *q) {
  walker w = walk_thoroughly(term_pool_new(j, false, q->deadline), q);
  for (const obligation *o = w.obligations.items; o != END_OF(w.obligations); o++)
    if (o->property < PROPERTY_OPERATOR && !is_thoroughly_excluded(&w, o)) return false;
  return true;
}

// By the plain walk, with its footprints and outlines.
static bool is_plainly_safe(job *j, const inquiry *q) {
  term_pool *p = term_pool_new(j, false, q->deadline);
  const checked_function *own = &q->subject->own;
  walker w = walk_begin(p, q->solver, own, WALK_SAFETY, walk_admitted_inputs(p, q->solver, own));
  walk_region(&w, own->ir->body);
  outliner *outlines = outliner_new(q->solver, p, OUTLINE_PATIENT);
  for (const obligation *o = w.obligations.items; o != END_OF(w.obligations); o++)
    if (o->property <= PROPERTY_INIT && !is_excluded_in_outline(outlines, o) &&
        !solver_excludes_patiently(q->solver, p, o->fault, EFFORT_USUAL))
      return false;
  return true;
}

static void prove(job *j, void *data) {
  trial *t = data;
  inquiry *q = t->inquiry;
  term_pool *p = term_pool_new(j, true, q->deadline);
  term **inputs = walk_inputs(p, q->subject->own.ir);
  t->agrees = t->path == counted     ? is_shown_safe(j, q)
              : t->path == tiles     ? is_plainly_safe(j, q)
              : t->path == ranks     ? prove_for_any_ranks(j, q, false).proved >> PROPERTY_EQUAL & 1
              : t->path == stretches ? running_sums_agree(p, q, inputs)
              : t->path == steps     ? !first_difference(p, q, inputs, &(walker){0})
                                     : summaries_agree(p, q, inputs);
}

static void run_small_inputs(job *j, void *data) {
  inquiry *q = data;
  plan sizes = plan_points(j, q, plan_sizes(j, q), true);
  for (int i = 0; i < sizes.essential && is_open(q, PROPERTY_EQUAL); i += 1 + sizes.essential / LIGHT_RUNS)
    compare_runs(j, q, replay_inputs(j, q, sizes.swept, sizes.all.items[i], FILL_COUNTING, 1), EVIDENCE_OF_ROUNDING);
}

// The inquiry must be a new one, since no fault is recorded against a proof.
static void run_for_faults(job *j, void *data) {
  inquiry *q = data;
  plan sizes = plan_points(j, q, plan_sizes(j, q), false);
  for (int i = 0; i < sizes.essential && !q->faulty; i++)
    for (filling how = 0; how < FILL_SPECIAL; how++)
      replay_for_faults(j, q, replay_inputs(j, q, sizes.swept, sizes.all.items[i], how, (unsigned)i));
}

// A proof may hold of what is wrong only if the properties that it takes for granted are not proved.
static void try_entry(job *j, void *data) {
  trial *t = data;
  const lang_module *module = lang_load_text(j, t->path, t->source, NULL);
  subject s = subject_build(j, t->path, lang_find_function(j, module, t->entry), t->path == ranks ? MOST_RANKS + 1 : 0);
  const int64_t seconds = t->path == tiles ? SECONDS_FOR_TILES : SECONDS; // their effort ends them
  inquiry q = {&s,          t->tally->solver, j->memory, clock_now() + seconds * 1000000000LL, .wanted = ALL_PROPERTIES,
               .sharers = 8};
  t->inquiry = &q;
  t->tally->tried++;
  inquiry_attempt(j, prove, t);
  if (!t->agrees) return;
  t->tally->agreed++;
  if (t->path == counted || t->path == tiles) {
    q = (inquiry){&s,          q.solver, j->memory, clock_now() + SECONDS * 1000000000LL, .wanted = ALL_PROPERTIES,
                  .sharers = 8};
    inquiry_attempt(j, run_for_faults, &q);
    t->is_wrong = q.faulty;
    return;
  }
  inquiry_attempt(j, run_small_inputs, &q);
  t->is_wrong = t->path == ranks && (has_counterexample(&q) || q.faulty);
  if (t->path == ranks) return;
  run_large_inputs(j, &q);
  // A wrong running maximum is right for real numbers, and gives NaN.
  if (!has_counterexample(&q) || q.faulty || strstr(q.findings[PROPERTY_EQUAL].text, "is NaN")) return;
  q = (inquiry){&s, q.solver, j->memory, clock_now() + SECONDS * 1000000000LL, .wanted = ALL_PROPERTIES, .sharers = 8};
  decide_safety(j, &q);
  t->is_wrong = is_proved(&q, PROPERTY_RACE) && is_proved(&q, PROPERTY_BARRIER) && is_proved(&q, PROPERTY_INIT);
}

static trial attempt(trial t) {
  arena memory = {0};
  run_watched(&(watched_work){t.tally->solver, &memory, try_entry, .data = &t}, &(failure){0});
  arena_free(&memory);
  return t;
}

static const char *source_of(job *j, const char *path) {
  return lang_callee_position(lang_function(j, lang_load_file(j, path, NULL), 0)).file->text;
}

// The function that the next `// check:` line names; NULL if there is none.
static const char *next_entry(job *j, const char *at, const char **claim) {
  at = strstr(at, "\n// check: ");
  if (!at) return NULL;
  at += strlen("\n// check: ");
  *claim = at + strcspn(at, " ") + 1;
  return job_string(j, at, strcspn(at, " "));
}

// A change belongs to the next function that has `// check:` lines, unless it lies in one.
static const char *entry_around(job *j, const char *source, const char *at) {
  const char *start = at, *claim = NULL;
  while (start > source && strncmp(start, "\n}", 2) != 0 && strncmp(start, "\n// check: ", strlen("\n// check: ")) != 0)
    start--;
  return next_entry(j, start, &claim);
}

// One mutant in so many is tried. HONE_MUTANTS names a file to try them all of.
static int share(void) { return getenv("HONE_MUTANTS") ? 1 : getenv("HONE_SLOW") ? SLOW_SHARE : QUICK_SHARE; }

static void try_mutant(job *j, trial file, const char *at, size_t length, const char *replacement) {
  if (file.tally->sites++ % share()) return;
  trial t = file;
  t.entry = entry_around(j, file.source, at);
  t.source = job_format(j, "%.*s%s%s", (int)(at - file.source), file.source, replacement, at + length);
  if (!t.entry || !attempt(t).is_wrong) return;
  printf("%s is proved with `%s` for `%.40s`\n", t.entry, replacement, at);
  file.tally->wrong++;
}

static void mutate_file(job *j, trial file) {
  for (const char *at = file.source; *at; at++) {
    if (strncmp(at, "//", 2) == 0) at = strchr(at, '\n');
    for (size_t k = 0; k < COUNT_OF(mutations); k++)
      if (strncmp(at, mutations[k].from, strlen(mutations[k].from)) == 0)
        try_mutant(j, file, at, strlen(mutations[k].from), mutations[k].to);
    if (!isdigit((unsigned char)*at) || isalnum((unsigned char)at[-1])) continue;
    char *end = NULL;
    long number = strtol(at, &end, 10);
    try_mutant(j, file, at, (size_t)(end - at), job_format(j, "%ld", number + 1));
    if (number > 1) try_mutant(j, file, at, (size_t)(end - at), job_format(j, "%ld", number / 2));
  }
}

static void mutate_files(job *j, void *data) {
  const char *chosen = getenv("HONE_MUTANTS");
  for (size_t i = 0; i < COUNT_OF(right); i++)
    if (!chosen || strstr(right[i], chosen)) mutate_file(j, (trial){data, right[i], .source = source_of(j, right[i])});
}

static void try_planted_bugs(job *j, void *data) {
  trial t = {data, .path = "tests/check/tuned/wrong.hone"};
  const char *claim = t.source = source_of(j, t.path);
  while ((t.entry = next_entry(j, claim, &claim))) {
    // A summary knows nothing of races, and is of one choice of each `tune`.
    bool is_of_values = strncmp(claim, "equal", strlen("equal")) == 0 && !strstr(t.entry, "_tune");
    if (is_of_values && attempt(t).agrees) fail_msg("%s is proved", t.entry);
  }
}

static void plant(job *j, tally *counts, const char *path, const planted_bug *bugs, size_t count) {
  const char *source = source_of(j, path);
  for (size_t i = 0; i < count; i += getenv("HONE_SLOW") ? 1 : 3) {
    const char *at = strstr(source, bugs[i].from);
    assert_non_null(at);
    trial t = {counts, path,
               job_format(j, "%.*s%s%s", (int)(at - source), source, bugs[i].to, at + strlen(bugs[i].from)),
               .entry = bugs[i].entry};
    int tried = counts->tried;
    if (attempt(t).agrees) fail_msg("%s is proved with `%s`", t.entry, bugs[i].to);
    assert_int_equal(counts->tried, tried + 1);
  }
}

static void try_rules(job *j, void *data) {
  plant(j, data, styles, in_styles, COUNT_OF(in_styles));
  plant(j, data, assignments, in_assignments, COUNT_OF(in_assignments));
  plant(j, data, ordered, in_ordered, COUNT_OF(in_ordered));
  plant(j, data, summaries, in_summaries, COUNT_OF(in_summaries));
  plant(j, data, steps, in_steps, COUNT_OF(in_steps));
  plant(j, data, ranks, in_ranks, COUNT_OF(in_ranks));
}

static void try_places(job *j, void *data) {
  plant(j, data, counted, in_counted, COUNT_OF(in_counted));
  plant(j, data, stretches, in_stretches, COUNT_OF(in_stretches));
  plant(j, data, flat, in_flat, COUNT_OF(in_flat));
  plant(j, data, tiles, in_tiles, COUNT_OF(in_tiles));
}

static void try_right_tiles(job *j, void *data) {
  static const char *const entries[] = {"in_bands", "swizzled", "by_lanes"};
  for (size_t i = 0; i < COUNT_OF(entries); i++)
    attempt((trial){data, tiles, source_of(j, tiles), .entry = entries[i]});
}

static tally tally_of(void (*work)(job *, void *)) {
  tally counts = {.solver = solver_open()};
  arena memory = {0};
  failure why = {0};
  job_run(&memory, &why, work, &counts);
  arena_free(&memory);
  solver_close(counts.solver);
  assert_string_equal(why.text, "");
  printf("%d tried, %d agree\n", counts.tried, counts.agreed);
  return counts;
}

static void no_planted_bug_is_proved(void **state) {
  (void)state;
  assert_true(tally_of(try_planted_bugs).tried >= 15);
}

static void no_rule_proves_its_bug(void **state) {
  (void)state;
  assert_int_equal(tally_of(try_rules).agreed, 0);
}

static void no_wrong_place_is_proved(void **state) {
  (void)state;
  assert_int_equal(tally_of(try_places).agreed, 0);
  assert_int_equal(tally_of(try_right_tiles).agreed, 3);
}

static void no_wrong_mutant_is_proved(void **state) {
  (void)state;
  tally counts = tally_of(mutate_files);
  assert_int_equal(counts.wrong, 0);
  assert_true(counts.tried >= 10);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(no_planted_bug_is_proved), cmocka_unit_test(no_rule_proves_its_bug),
      cmocka_unit_test(no_wrong_place_is_proved), cmocka_unit_test(no_wrong_mutant_is_proved)};
  if (argc > 1) cmocka_set_test_filter(argv[1]);
  return cmocka_run_group_tests(tests, NULL, NULL);
}
