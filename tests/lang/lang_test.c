// The front end: what it refuses and how it says so, its limits, its queries, and what programs print.
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hone.h"
#include "lang/lang.h"

// It comes last because it defines a macro `fail`.
#include <cmocka.h>

static void load(job *j, void *source) { lang_load_text(j, "a.hone", *(const char **)source, NULL); }

static failure try_loading(const char *source) {
  arena memory = {0};
  failure why = {0};
  job_run(&memory, &why, load, (void *)&source);
  arena_free(&memory);
  return why;
}

// Each line of the table is a program, in which `@` marks where the caret belongs, then ` ==> ` and part of the
// message.
static void refuses_with_a_place_and_a_reason(void **state) {
  (void)state;
  FILE *table = fopen("tests/cases/refusals.txt", "r");
  assert_non_null(table);
  int rows = 0, wrong = 0;
  for (char line[1024]; fgets(line, sizeof line, table);) {
    if (line[0] == '#' || line[0] == '\n') continue;
    line[strcspn(line, "\n")] = '\0';
    char *mark = strchr(line, '@'), place[64];
    assert_non_null(mark);
    memmove(mark, mark + 1, strlen(mark));
    char *arrow = strstr(line, " ==> ");
    assert_non_null(arrow);
    *arrow = '\0';
    snprintf(place, sizeof place, "a.hone:1:%d: error: ", (int)(mark - line) + 1);
    failure why = try_loading(line);
    why.text[strcspn(why.text, "\n")] = '\0';
    rows++;
    if (why.kind == FAILURE_REFUSED && strncmp(why.text, place, strlen(place)) == 0 && strstr(why.text, arrow + 5))
      continue;
    print_error("%s\n  expected %s...%s\n  but got  %s\n", line, place, arrow + 5, why.text);
    wrong++;
  }
  fclose(table);
  assert_true(rows > 100);
  assert_int_equal(wrong, 0);
}

static void skips_what_starts_a_script(void **state) {
  (void)state;
  assert_int_equal(try_loading("#!/usr/bin/env -S hone run\nconst A = 1;").kind, FAILURE_NONE);
  assert_int_equal(try_loading("\xef\xbb\xbf#!hone\r\nconst A = B;").line, 2);
}

static void shows_the_line_and_a_caret(void **state) {
  (void)state;
  failure why = try_loading("/* one\n   two */\r\nfn f(x: f32[n]) -> f32 {\r\n  return sum(y);\r\n}\r\n");
  assert_string_equal(why.text, "a.hone:4:14: error: unknown name `y`\n  return sum(y);\n             ^");
  assert_int_equal(why.line, 4);
}

// `open` and `close` are repeated around `middle`; in them, `#` is the turn and `^` the one before.
typedef struct repetition {
  const char *start, *open, *middle, *close, *end;
  int count;
  const char *refusal; // NULL if it is accepted
} repetition;

static void add_turn(text *out, const char *piece, int turn) {
  for (; *piece; piece++) {
    if (*piece == '#' || *piece == '^')
      text_printf(out, "%d", turn - (*piece == '^'));
    else
      text_append(out, piece, 1);
  }
}

static void load_repetition(job *j, void *data) {
  const repetition *r = data;
  text source = {.job = j};
  text_add(&source, r->start);
  for (int turn = 1; turn <= r->count; turn++) add_turn(&source, r->open, turn);
  add_turn(&source, r->middle, r->count);
  for (int turn = 1; turn <= r->count; turn++) add_turn(&source, r->close, turn);
  text_add(&source, r->end);
  lang_load_text(j, "a.hone", text_string(&source), NULL);
}

#define FUNCTION "fn f(v0: i64) -> i64 { "

static void limits_hold_and_leave_room(void **state) {
  (void)state;
  static repetition cases[] = {
      {FUNCTION "return ", "(", "1", ")", "; }", 200, NULL},
      {FUNCTION "return ", "(", "1", ")", "; }", 50000, "nested"},
      {FUNCTION "return ", "-", "v0", "", "; }", 50000, "nested"},
      {FUNCTION "return ", "a => ", "1", "", "; }", 50000, "nested"},
      {FUNCTION, "if v0 > # { ", "", "}", "return 1; }", 50000, "nested"},
      {"fn f(x: ", "(i64, ", "i64", ")", ") -> i64 { return 1; }", 50000, "nested"},
      {FUNCTION "return ", "v0 + ", "1", "", "; }", 1000, NULL},
      {FUNCTION "return ", "v0 + ", "1", "", "; }", 50000, "deep"},
      {FUNCTION "return v0", "[0]", "", "", "; }", 50000, "deep"},
      {FUNCTION, "let v# = v^ * v0 + #; ", "return v#;", "", "}", 5000, NULL},
      {FUNCTION, "let v# = v^ * v0; ", "return v#;", "", "}", 100000, NULL},
      {FUNCTION "var s = 0; ", "let v# = v^ * v0; if v# > 7 { s += v#; } ", "return s;", "", "}", 12000, NULL},
      {FUNCTION, "var a# = 0.0; a# += f64(v0); ", "return v0;", "", "}", 10000, NULL},
      {"fn g0(x: i64) -> i64 { return x; } ", "fn g#(x: i64) -> i64 { return g^(x) + 1; } ", "", "", "", 520, NULL},
      {FUNCTION "return [", "#, ", "0", "", "][v0]; }", 20000, NULL},
      {FUNCTION, "if v0 == # { return v0 * #; } ", "return 0;", "", "}", 300, NULL},
      {FUNCTION, "if v0 == # { return v0 * #; } ", "return 0;", "", "}", 5000, "deep"},
      {FUNCTION, "let v# = (v^, v^); ", "return 0;", "", "}", 100, "parts"},
      {FUNCTION "let g0 = a => a + v0; ", "let g# = a => g^(a); ", "return g#(1);", "", "}", 5000, "deep"},
      {FUNCTION "let g0 = a => a; ", "let g# = a => g^(g^(a)); ", "return g#(v0);", "", "}", 60, "operations"},
      {"const C0 = 1; ", "const C# = C^ + C^; ", "", "", "", 100, "parts"},
      {"struct S0 { a: u8 } ", "struct S# { a: S^, b: S^ } ", "", "", "", 100, "parts"},
      {"", "fn g^() -> i64 { return g#(); } ", "fn g#() -> i64 { return 1; }", "", "", 20000, "deep"},
      {"", "// a comment of forty characters or so\n", "", "", "", 120000, "MiB"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    arena memory = {0};
    failure why = {0};
    bool loaded = job_run(&memory, &why, load_repetition, &cases[i]);
    arena_free(&memory);
    if (cases[i].refusal ? why.kind != FAILURE_REFUSED || !strstr(why.text, cases[i].refusal) : !loaded)
      fail_msg("case %zu: %s", i, loaded ? "it was accepted" : why.text);
  }
}

static void in_a_job(void (*work)(job *, void *)) {
  arena memory = {0};
  failure why = {0};
  bool done = job_run(&memory, &why, work, NULL);
  arena_free(&memory);
  if (!done) fail_msg("%s", why.text);
}

static int own_requires_count(const lang_callee *callee, const ir_function *function) {
  int count = 0;
  IR_EACH_NODE(node, function->body) count += lang_is_own_requires(callee, node);
  return count;
}

static void ask(job *j, void *data) {
  (void)data;
  const lang_module *outer = lang_load_text(j, "outer", "struct P { at: (f32, f32), ids: u8[_] } const K = 9;", NULL);
  const lang_module *module =
      lang_load_text(j, "a.hone",
                     "const W = 2 + 1;\n"
                     "fn plain(a: f32[n, W], p: P, b: f32[K], n: i64) -> f32 requires n > 0 { return a[0, 0]; }\n"
                     "kernel k(a: f32[_], b: mut f32[_]) {}\n"
                     "fn fast(a: f32[n, W], p: P, b: f32[K], n: i64) -> f32 requires n > 1 implements plain { return "
                     "plain(a, p, b, n); }\n"
                     "fn generic<T>(x: T, f: fn(i64) -> i64) -> T { return x; }\n",
                     outer);
  assert_int_equal(lang_function_count(module), 3);
  const lang_callee *fast = lang_function(j, module, 1), *generic = lang_find_function(j, module, "generic");
  assert_string_equal(lang_callee_name(lang_spec(j, fast)), "plain");
  assert_int_equal(lang_callee_position(fast).line, 4);
  assert_null(lang_find_function(j, module, "k"));
  assert_false(lang_is_concrete(j, generic));
  assert_null(lang_param_type(j, generic, 0));
  assert_null(lang_param_type(j, generic, 1));
  bool is_mut[2];
  assert_int_equal(lang_kernel_params(j, module, "k", is_mut, 2), 2);
  assert_true(!is_mut[0] && is_mut[1]);

  const lang_type *p = lang_find_struct(j, module, "P"), *copy = lang_copy_type(j, p);
  assert_true(lang_same_type(copy, lang_param_type(j, fast, 1)) && copy->name != p->name);
  assert_string_equal(lang_type_text(j, copy->members[0]), "(f32, f32)");
  assert_int_equal(lang_leaf_count(copy), 3);
  assert_string_equal(lang_param_size(j, fast, 0, 0).name, "n");
  assert_int_equal(lang_param_size(j, fast, 0, 1).constant, 3);
  // Only a const of the same file fixes a size.
  assert_string_equal(lang_param_size(j, fast, 2, 0).name, "K");

  ir_builder *b = ir_begin(j);
  lang_value *params = lang_declare_params(b, fast);
  assert_ptr_equal(params[0].leaves.items[0]->sizes[0], params[3].leaves.items[0]);
  ir_function *function = ir_finish(b, lang_apply(b, fast, params, 4).leaves);
  ir_verify(j, function);
  assert_int_equal(own_requires_count(fast, function), 1);
  assert_int_equal(lang_param_count(lang_parse_callee(j, NULL, "dot")), 2);
  assert_int_equal(lang_param_count(lang_parse_callee(j, NULL, "map")), -1);
  assert_string_equal(lang_param_name(lang_parse_callee(j, NULL, "(a, b: u8) => a"), 1), "b");
}

static void answers_queries(void **state) {
  (void)state;
  in_a_job(ask);
}

static void keep_line(void *lines, const char *line) { snprintf(strchr(lines, '\0'), 128, "%s|", line); }

// Runs `main()` on the reference, and gives what it prints, followed by its error.
static const char *output_of(const char *source) {
  static char lines[FAILURE_TEXT * 2];
  lines[0] = '\0';
  hone_ctx *ctx = hone_open("ref");
  hone_on_print(ctx, keep_line, lines);
  if (hone_load_named(ctx, "a.hone", source) == 0) hone_drop(hone_wait(hone_call(ctx, "main", 0, NULL)));
  const char *message = hone_error(ctx);
  if (message) snprintf(strchr(lines, '\0'), FAILURE_TEXT, "%.*s", (int)strcspn(message, "\n"), message);
  hone_close(ctx);
  return lines;
}

static void prints(void **state) {
  (void)state;
  assert_string_equal(
      output_of("struct P { x: f32, on: bool }\n"
                "fn main() -> i64 { print(\"{} \\\"a\\\"\", 1, (0.5, P(2, true)), iota(2)); return 0; }"),
      "{} \"a\" 1 (0.5, P(2, true)) [0,1]|");
  assert_string_equal(output_of("kernel k(x: mut i64[n]) { x[global.x] = 7; if global.x == 1 { print(x[1]); } }\n"
                                "fn main() -> i64 { var x = iota(2); launch k(x) over(2); return 0; }"),
                      "7|");
  // Finding the rows' size runs the lambda once more, in silence.
  assert_string_equal(output_of("fn main() -> i64[2, _] {\n"
                                "  return tabulate(2, i => { print(i); return filter(iota(2), v => v == i); }); }"),
                      "0|1|");
}

static void run_time_errors_have_places_and_values(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"fn main() -> i64 { return fill(2, 3, i64(0))[1, 5]; }",
       "a.hone:1:27: error: index 5 is out of bounds for size 3 on axis 1"},
      {"fn main() -> i64 { return iota(3)[-1]; }",
       "a.hone:1:27: error: index -1 is out of bounds for size 3; count from the end as in `x[end - 1]`"},
      {"fn main() -> i64[_] { return iota(2) + iota(3); }", "a.hone:1:38: error: size mismatch in `+`: 2 against 3"},
      {"fn main() -> i64 { let (a, b) = (1, 2); assert(a > b + a); return 0; }",
       "a.hone:1:41: error: assertion failed, with a = 1, b = 2"},
      {"fn f(x: i64[n]) -> i64 requires n > 2 { return 0; }\nfn main() -> i64 { return f([1]); }",
       "a.hone:1:35: error: what `f` requires does not hold, with n = 1"},
      {"fn f(x: i64[2]) -> i64 { return x[0]; }\nfn main() -> i64 { return f([1]); }",
       "a.hone:2:29: error: size mismatch in the argument `x` of `f`: 1 against 2"},
      {"generator fn main() -> i64 { return 1 + ??; }",
       "a.hone:1:41: error: a generator's holes are filled only where a function of the program calls it"},
      {"generator fn unused() -> i64 { return choose(1, hole(0..4)); }\nfn main() -> i64 { return 1; }", ""},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) assert_string_equal(output_of(cases[i][0]), cases[i][1]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(refuses_with_a_place_and_a_reason),
      cmocka_unit_test(skips_what_starts_a_script),
      cmocka_unit_test(shows_the_line_and_a_caret),
      cmocka_unit_test(limits_hold_and_leave_room),
      cmocka_unit_test(answers_queries),
      cmocka_unit_test(prints),
      cmocka_unit_test(run_time_errors_have_places_and_values),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
