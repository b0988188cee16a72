// Parses types and expressions.
#include <string.h>

#include "lang/parser.h"

static const struct binary binaries[] = {
    {"||", 1, AST_OR, IR_OR, 0},
    {"&&", 2, AST_AND, IR_AND, 0},
    {"==", 3, AST_OPERATOR, IR_EQ, 0},
    {"!=", 3, AST_OPERATOR, IR_NE, 0},
    {"<", 3, AST_OPERATOR, IR_LT, 0},
    {"<=", 3, AST_OPERATOR, IR_LE, 0},
    {">", 3, AST_OPERATOR, IR_LT, AST_SWAPPED},
    {">=", 3, AST_OPERATOR, IR_LE, AST_SWAPPED},
    {"|", 4, AST_OPERATOR, IR_OR, 0},
    {"^", 5, AST_OPERATOR, IR_XOR, 0},
    {"&", 6, AST_OPERATOR, IR_AND, 0},
    {"<<", 7, AST_OPERATOR, IR_SHL, 0},
    {">>", 7, AST_OPERATOR, IR_SHR, 0},
    {"+", 8, AST_OPERATOR, IR_ADD, 0},
    {"-", 8, AST_OPERATOR, IR_SUB, 0},
    {"*", 9, AST_OPERATOR, IR_MUL, 0},
    {"/", 9, AST_OPERATOR, IR_DIV, 0},
    {"%", 9, AST_OPERATOR, IR_REM, 0},
    {"@", 9, AST_OPERATOR, IR_REDUCE, 0},
    {"**", LEVEL_POWER, AST_OPERATOR, IR_POW, 0},
};

static ast *scalar_type(parser *p) {
  ast *made = node_here(p, AST_SCALAR);
  made->name = p->next->text;
  made->integer = p->next++->integer;
  return made;
}

// size = "_" | expression
static ast *size(parser *p) {
  ast *any = node_here(p, AST_ANY_SIZE);
  return accept_word(p, "_") ? any : parse_expression(p);
}

// type = "fn" "(" types ")" "->" type | (scalar | name | "(" types ")") ["[" sizes "]"]
ast *parse_type(parser *p) {
  enter_nesting(p);
  ast *made = NULL;
  if (is_token(p->next, "fn")) {
    made = node_here(p, AST_FN_TYPE);
    p->next++;
    expect_token(p, "(");
    made->items = parse_list(p, parse_type, ")");
    if (is_token(p->next, "->") || !p->module->is_internal) {
      expect_token(p, "->");
      made->a = parse_type(p);
    }
    return leave_nesting(p, made);
  }
  if (p->next->kind == TOKEN_TYPE)
    made = scalar_type(p);
  else if (p->next->kind == TOKEN_NAME)
    made = named_node(p, AST_NAME);
  else if (is_token(p->next, "("))
    made = parse_group(p, parse_type);
  else
    fail_expecting(p, "a type");
  if (!accept_token(p, "[")) return leave_nesting(p, made);
  ast *array = node_here(p, AST_ARRAY_TYPE);
  array->at = made->at;
  array->a = made;
  array->items = parse_list(p, size, "]");
  if (array->items.count < 1 || array->items.count > IR_MAX_RANK)
    job_fail(p->job, FAILURE_REFUSED, array->at, "an array has 1 to %d sizes; `_` stands for any size", IR_MAX_RANK);
  if (is_token(p->next, "["))
    job_fail(p->job, FAILURE_REFUSED, place_ahead(p), "write an array's sizes together, as in `f32[h, w]`");
  return leave_nesting(p, array);
}

// binding = name [":" type]
static ast *binding(parser *p) {
  ast *made = named_node(p, AST_BINDING);
  if (accept_token(p, ":")) made->a = parse_type(p);
  return measured(p, made);
}

static bool ends_subscript(const parser *p) {
  return is_token(p->next, "]") || is_token(p->next, ",") || is_token(p->next, "by");
}

// subscript = expression | [expression] ".." [expression] ["by" expression]
static ast *subscript(parser *p) {
  ast *from = is_token(p->next, "..") || is_token(p->next, ":") ? NULL : parse_expression(p);
  if (is_token(p->next, ":"))
    job_fail(p->job, FAILURE_REFUSED, place_ahead(p),
             "a slice is written with `..`, as in `a[.., 0]`, `x[1..]`, `x[..end - 1]` and `x[.. by 2]`");
  if (from && !is_token(p->next, "..")) return from;
  ast *made = node_here(p, AST_RANGE);
  if (is_token(p->next + 1, ".")) fail_expecting(p, "an index");
  p->next++;
  made->a = from;
  if (!ends_subscript(p)) made->b = parse_expression(p);
  if (accept_token(p, "by")) made->c = parse_expression(p);
  return measured(p, made);
}

// argument = [name "="] expression
static ast *argument(parser *p) {
  if (p->next->kind != TOKEN_NAME || !is_token(p->next + 1, "=")) return parse_expression(p);
  ast *made = named_node(p, AST_NAMED);
  p->next++;
  made->a = parse_expression(p);
  return measured(p, made);
}

// hole = "??" | "hole" ["(" expression ".." expression ")"]
static ast *hole(parser *p) {
  ast *made = node_here(p, AST_HOLE);
  if (is_token(p->next++, "??") || !accept_token(p, "(")) return made;
  ast *from = parse_expression(p), *range = node_here(p, AST_RANGE);
  expect_token(p, "..");
  range->a = from;
  range->b = parse_expression(p);
  made->a = measured(p, range);
  expect_token(p, ")");
  return measured(p, made);
}

ast *parse_literal(parser *p, ast_kind kind) {
  ast *made = node_here(p, kind);
  made->name = p->next->text;
  made->integer = kind == AST_BOOL ? is_token(p->next, "true") : p->next->integer;
  p->next++;
  return made;
}

// primary = literal | name | scalar | hole | "(" expressions ")" | "[" expressions "]"
static ast *primary(parser *p) {
  switch (p->next->kind) {
  case TOKEN_INTEGER: return parse_literal(p, AST_INTEGER);
  case TOKEN_FLOAT: return parse_literal(p, AST_FLOAT);
  case TOKEN_STRING: return parse_literal(p, AST_STRING);
  case TOKEN_NAME: return named_node(p, AST_NAME);
  case TOKEN_TYPE: return scalar_type(p);
  default: break;
  }
  if (is_token(p->next, "true") || is_token(p->next, "false")) return parse_literal(p, AST_BOOL);
  if (is_token(p->next, "hole") || is_token(p->next, "??")) return hole(p);
  if (is_token(p->next, "(")) return parse_group(p, parse_expression);
  ast *array = node_here(p, AST_ARRAY);
  if (!accept_token(p, "[")) fail_expecting(p, "an expression");
  array->items = parse_list(p, parse_expression, "]");
  return measured(p, array);
}

// postfix = primary {"(" arguments ")" | "[" subscripts "]" | "." (name | integer)}
static ast *postfix(parser *p) {
  const token *start = p->next;
  ast *made = spanned(p, start, primary(p));
  for (;;) {
    ast *outer = NULL;
    if (accept_token(p, "(")) {
      outer = node_here(p, AST_CALL);
      outer->at = made->at;
      outer->items = parse_list(p, argument, ")");
    } else if (accept_token(p, "[")) {
      outer = node_here(p, AST_INDEX);
      outer->at = made->at;
      if (is_token(p->next, "]")) fail_expecting(p, "an index");
      outer->items = parse_list(p, subscript, "]");
    } else if (accept_token(p, ".")) {
      bool is_member = p->next->kind == TOKEN_INTEGER;
      outer = is_member || is_token(p->next, "var") ? parse_literal(p, AST_FIELD) : named_node(p, AST_FIELD);
      if (is_member) outer->name = NULL;
    } else {
      return made;
    }
    outer->a = made;
    made = measured(p, spanned(p, start, outer));
  }
}

static ast *unary(parser *p);

// power = postfix ["**" unary]
static ast *power(parser *p) {
  const token *start = p->next;
  ast *base = postfix(p);
  if (!is_token(p->next, "**")) return base;
  enter_nesting(p);
  ast *made = node_here(p, AST_OPERATOR);
  made->op = IR_POW;
  made->name = p->next++->text;
  PUSH(p->job, made->items, base);
  PUSH(p->job, made->items, unary(p));
  return leave_nesting(p, spanned(p, start, made));
}

// unary = ("-" | "!" | "~") unary | power
static ast *unary(parser *p) {
  if (!is_token(p->next, "-") && !is_token(p->next, "!") && !is_token(p->next, "~")) return power(p);
  enter_nesting(p);
  ast *made = node_here(p, AST_OPERATOR);
  made->op = is_token(p->next, "-") ? IR_NEG : IR_NOT;
  const token *start = p->next++;
  made->name = start->text;
  PUSH(p->job, made->items, unary(p));
  return leave_nesting(p, spanned(p, start, made));
}

const struct binary *binary_at(const token *t) {
  for (size_t i = 0; i < COUNT_OF(binaries); i++)
    if (is_token(t, binaries[i].text)) return &binaries[i];
  return NULL;
}

// The operator of `+=` and its kin, or NULL.
const struct binary *compound_at(const token *t) {
  for (size_t i = 0; t->kind == TOKEN_FIXED && i < COUNT_OF(binaries); i++) {
    size_t length = strlen(binaries[i].text);
    if (binaries[i].level > LEVEL_COMPARISON && strncmp(t->text, binaries[i].text, length) == 0 &&
        t->text[length] == '=')
      return &binaries[i];
  }
  return NULL;
}

int binding_level(const ast *e) {
  if (e->kind == AST_LAMBDA || e->kind == AST_CHOICE) return LEVEL_LOOSEST;
  if (e->kind != AST_OPERATOR && e->kind != AST_AND && e->kind != AST_OR) return LEVEL_TIGHTEST;
  return e->items.count == 1 ? LEVEL_UNARY : binary_at(&(token){.kind = TOKEN_FIXED, .text = e->name})->level;
}

// binary = unary {operator unary}, with operators of at least this level
static ast *binary(parser *p, int level) {
  const token *start = p->next;
  ast *left = unary(p);
  bool compared = false;
  for (const struct binary *op; (op = binary_at(p->next)) && op->level >= level;) {
    if (compared && op->level == LEVEL_COMPARISON)
      job_fail(p->job, FAILURE_REFUSED, place_ahead(p),
               "comparisons do not chain; join them with `&&`, or for arrays as in `(0 < x) & (x < 1)`");
    compared = op->level == LEVEL_COMPARISON;
    ast *made = node_here(p, op->kind);
    made->name = p->next++->text;
    made->op = op->op;
    made->flags |= op->flags;
    ast *right = binary(p, op->level + 1);
    if (op->kind == AST_OPERATOR) {
      PUSH(p->job, made->items, left);
      PUSH(p->job, made->items, right);
    } else {
      made->a = left;
      made->b = right;
    }
    left = measured(p, spanned(p, start, made));
  }
  return left;
}

static bool starts_lambda(const token *t) {
  if (t->kind == TOKEN_NAME) return is_token(t + 1, "=>");
  if (!is_token(t, "(")) return false;
  if (is_token(t + 1, ")")) return is_token(t + 2, "=>");
  if (t[1].kind != TOKEN_NAME) return false;
  if (is_token(t + 2, ":")) return true;
  for (t += 2; is_token(t, ",") || t->kind == TOKEN_NAME;) t++;
  return is_token(t, ":") || (is_token(t, ")") && is_token(t + 1, "=>"));
}

// lambda = (name | "(" bindings ")") "=>" (block | expression)
static ast *lambda(parser *p) {
  ast *made = node_here(p, AST_LAMBDA);
  if (accept_token(p, "("))
    made->items = parse_list(p, binding, ")");
  else
    PUSH(p->job, made->items, named_node(p, AST_BINDING));
  expect_token(p, "=>");
  made->b = is_token(p->next, "{") ? parse_block(p) : parse_expression(p);
  return made;
}

// expression = lambda | binary ["?" expression ":" expression]
ast *parse_expression(parser *p) {
  enter_nesting(p);
  const token *start = p->next;
  if (starts_lambda(p->next)) return leave_nesting(p, spanned(p, start, lambda(p)));
  ast *condition = binary(p, 1);
  if (!is_token(p->next, "?")) return leave_nesting(p, condition);
  ast *made = node_here(p, AST_CHOICE);
  p->next++;
  made->a = condition;
  made->b = parse_expression(p);
  expect_token(p, ":");
  made->c = parse_expression(p);
  return leave_nesting(p, spanned(p, start, made));
}
