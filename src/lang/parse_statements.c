// Parses statements.
#include <string.h>

#include "lang/parser.h"

// pattern = name | "(" patterns ")"
static ast *pattern(parser *p) {
  enter_nesting(p);
  return leave_nesting(p, is_token(p->next, "(") ? parse_group(p, pattern) : named_node(p, AST_BINDING));
}

// let = ("let" | "var") pattern [":" type] "=" expression ";"
static void let_statement(parser *p, ast *made) {
  if (is_token(p->next - 1, "var")) made->flags |= AST_MUTABLE;
  made->a = pattern(p);
  if (accept_token(p, ":")) made->b = parse_type(p);
  expect_token(p, "=");
  made->c = parse_expression(p);
  expect_token(p, ";");
}

// shared = "shared" name ":" type ";"
static void shared_statement(parser *p, ast *made) {
  made->a = named_node(p, AST_BINDING);
  expect_token(p, ":");
  made->b = parse_type(p);
  expect_token(p, ";");
}

static ast *statement(parser *p);

// if = "if" expression block ["else" (if | block)]
static void if_statement(parser *p, ast *made) {
  made->a = parse_expression(p);
  made->b = parse_block(p);
  if (!accept_token(p, "else")) return;
  if (is_token(p->next, "if")) {
    made->c = node_here(p, AST_BLOCK);
    PUSH(p->job, made->c->items, statement(p));
    measured(p, made->c);
  } else {
    made->c = parse_block(p);
  }
}

// Only std/internal has words such as `unroll` before a name.
static bool accept_prefix(parser *p, const char *word) {
  return p->module->is_internal && p->next->kind == TOKEN_NAME && p->next[1].kind == TOKEN_NAME && accept_word(p, word);
}

// for = "for" name "in" expression ".." expression ["by" expression] block
static void for_statement(parser *p, ast *made) {
  if (accept_prefix(p, "unroll"))
    made->integer = IR_UNROLL;
  else if (accept_prefix(p, "lanes"))
    made->integer = IR_LANES;
  else if (accept_prefix(p, "static"))
    made->flags |= AST_STATIC;
  static const char form[] =
      "a loop counts through a range, as in `for i in 0..n { ... }` and `for i in n - 1..-1 by -1 { ... }`";
  if (is_token(p->next, "(")) job_fail(p->job, FAILURE_REFUSED, place_ahead(p), "%s", form);
  made->a = named_node(p, AST_BINDING);
  expect_token(p, "in");
  PUSH(p->job, made->items, parse_expression(p));
  if (is_token(p->next, "{") || is_token(p->next, ":"))
    job_fail(p->job, FAILURE_REFUSED, made->items.items[0]->at, "%s", form);
  expect_token(p, "..");
  PUSH(p->job, made->items, parse_expression(p));
  if (accept_token(p, "by")) PUSH(p->job, made->items, parse_expression(p));
  made->b = parse_block(p);
}

// while = "while" expression block
static void while_statement(parser *p, ast *made) {
  if (accept_prefix(p, "static")) made->flags |= AST_STATIC;
  made->a = parse_expression(p);
  made->b = parse_block(p);
}

// ("break" | "continue" | "return" [expression]) ";"
static void exit_statement(parser *p, ast *made) {
  if (made->kind == AST_RETURN && !is_token(p->next, ";")) made->a = parse_expression(p);
  expect_token(p, ";");
}

// superstep = "superstep" block
static void superstep_statement(parser *p, ast *made) {
  ast *barrier = node_here(p, AST_BARRIER);
  barrier->at = made->at;
  PUSH(p->job, made->items, parse_block(p));
  PUSH(p->job, made->items, barrier);
}

static ast *launch_sizes(parser *p) {
  ast *sizes = node_here(p, AST_TUPLE);
  expect_token(p, "(");
  sizes->items = parse_list(p, parse_expression, ")");
  if (sizes->items.count < 1 || sizes->items.count > 3)
    job_fail(p->job, FAILURE_REFUSED, sizes->at, "a launch takes one to three sizes here");
  return measured(p, sizes);
}

// launch = "launch" name "(" expressions ")" ("grid" sizes "block" sizes | "over" sizes) ";"
static void launch_statement(parser *p, ast *made) {
  if (accept_prefix(p, "map")) made->integer = IR_MAP;
  if (accept_prefix(p, "crowded")) made->integer |= IR_CROWDED;
  if (accept_prefix(p, "roomy")) made->integer |= IR_ROOMY;
  if (accept_prefix(p, "fused_input")) made->integer |= IR_READS_ONCE;
  if (accept_prefix(p, "fused_output")) made->integer |= IR_WRITES_ONCE;
  made->a = named_node(p, AST_NAME);
  expect_token(p, "(");
  made->items = parse_list(p, parse_expression, ")");
  bool over = accept_word(p, "over");
  if (!over && !accept_word(p, "grid")) fail_expecting(p, "`grid(...) block(...)` or `over(...)`");
  made->b = launch_sizes(p);
  if (!over) {
    if (!accept_word(p, "block")) fail_expecting(p, "`block(...)`");
    made->c = launch_sizes(p);
  }
  expect_token(p, ";");
}

// simple = (expression ("=" | "+=" | ...) expression | call) ";"
static ast *simple_statement(parser *p) {
  ast *made = node_here(p, AST_EFFECT);
  if (is_word(p->next, "elif") && !is_token(p->next + 1, "="))
    job_fail(p->job, FAILURE_REFUSED, place_ahead(p), "write `else if`");
  made->a = parse_expression(p);
  if (p->next->kind == TOKEN_NAME && is_token(p->next + 1, "="))
    job_fail(p->job, FAILURE_REFUSED, made->at, "declare it as in `var %s: f64 = ...;`, or with `let`", p->next->text);
  if (is_token(p->next, ","))
    job_fail(p->job, FAILURE_REFUSED, place_ahead(p), "a tuple has parentheses, as in `(a, b) = (b, a);`");
  const struct binary *op = compound_at(p->next);
  if (op || is_token(p->next, "=")) {
    made->kind = AST_ASSIGN;
    made->name = p->next++->text;
    made->flags |= op ? AST_COMPOUND : 0;
    made->op = op ? op->op : IR_CONST;
    made->b = parse_expression(p);
  } else if (made->a->kind != AST_CALL) {
    job_fail(p->job, FAILURE_REFUSED, made->at, "this value is not used; assign it, or `return` it");
  }
  expect_token(p, ";");
  return made;
}

static ast *statement(parser *p) {
  static const struct {
    const char *keyword;
    ast_kind kind;
    void (*rest)(parser *, ast *);
  } rules[] = {
      {"let", AST_LET, let_statement},          {"var", AST_LET, let_statement},
      {"shared", AST_SHARED, shared_statement}, {"if", AST_IF, if_statement},
      {"for", AST_FOR, for_statement},          {"while", AST_WHILE, while_statement},
      {"break", AST_BREAK, exit_statement},     {"continue", AST_CONTINUE, exit_statement},
      {"return", AST_RETURN, exit_statement},   {"superstep", AST_BLOCK, superstep_statement},
      {"launch", AST_LAUNCH, launch_statement},
  };
  enter_nesting(p);
  for (size_t i = 0; i < COUNT_OF(rules); i++) {
    if (!is_token(p->next, rules[i].keyword)) continue;
    ast *made = node_here(p, rules[i].kind);
    p->next++;
    rules[i].rest(p, made);
    return leave_nesting(p, made);
  }
  return leave_nesting(p, is_token(p->next, "{") ? parse_block(p) : simple_statement(p));
}

// block = "{" {statement} "}"
ast *parse_block(parser *p) {
  ast *made = node_here(p, AST_BLOCK);
  expect_token(p, "{");
  while (!accept_token(p, "}")) {
    if (p->next->kind == TOKEN_END) job_fail(p->job, FAILURE_REFUSED, made->at, "this `{` is never closed");
    PUSH(p->job, made->items, statement(p));
  }
  return measured(p, made);
}
