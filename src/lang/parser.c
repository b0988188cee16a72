// A recursive-descent parser, with one function for each rule of the grammar.
#include <string.h>

#include "lang/ast.h"
#include "lang/lexer.h"

typedef struct parser {
  job *job;
  const lang_module *module;
  const token *first, *next;
  const char *function;
  int nesting;
} parser;

// Binary operators; a higher level binds tighter.
static const struct binary {
  const char *text;
  int level;
  ast_kind kind;
  ir_op op;
  unsigned flags;
} binaries[] = {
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

static ast *expression(parser *p);
static ast *type(parser *p);
static ast *block(parser *p);

static position here(const parser *p) {
  return (position){p->module->file, p->function, p->next->line, p->next->column};
}

static bool is(const token *t, const char *fixed) {
  return t->kind == TOKEN_FIXED && t->text[0] == fixed[0] && strcmp(t->text, fixed) == 0;
}

static bool accept(parser *p, const char *fixed) {
  if (!is(p->next, fixed)) return false;
  p->next++;
  return true;
}

// A contextual keyword.
static bool accept_word(parser *p, const char *word) {
  if (p->next->kind != TOKEN_NAME || strcmp(p->next->text, word) != 0) return false;
  p->next++;
  return true;
}

static bool is_word(const token *t, const char *word) { return t->kind == TOKEN_NAME && strcmp(t->text, word) == 0; }

// What to write instead, if the next token shows a habit from Python or C; else NULL.
static const char *advice_on_syntax(const parser *p) {
  const token *t = p->next, *last = t > p->first ? t - 1 : t;
  if (is_word(t, "and") || is_word(t, "or") || is_word(last, "not")) return "write `&&`, `||` and `!`";
  if (is(t, "if") && t->line == last->line) return "a choice is `condition ? a : b`";
  if (is(t, ".") && t[1].kind == TOKEN_INTEGER) return "a number starts with a digit, as in `0.5`";
  if (is(t, "..") && is(t + 1, ".")) return "write `..` for each whole axis";
  if (is(t, "for") && t->line == last->line)
    return "for a comprehension, write `tabulate(n, i => ...)` or `map(x, v => ...)`";
  if (is_word(last, "lambda")) return "a lambda is `x => ...`";
  if (is_word(t, "def")) return "a function is `fn name(x: f64[n]) -> f64 { ... }`";
  if (is_word(t, "as")) return "a conversion is a call, as in `f64(x)`";
  if (is(last, "+") && last > p->first && is(last - 1, "+")) return "write `+= 1`";
  if (is(t, "+") && is(t + 1, "+")) return "write `+= 1`";
  if (is(t, "+") && is(last, "+")) return "write `+= 1`";
  if (is(last, "-") && last > p->first && is(last - 1, "-")) return "write `-= 1`";
  return NULL;
}

static _Noreturn void expected(parser *p, const char *what) {
  const char *found = job_format(p->job, "`%.80s`", p->next->text);
  if (p->next->kind == TOKEN_END) found = "the end of the text";
  if (p->next->kind == TOKEN_STRING) found = "a string";
  const char *advice = advice_on_syntax(p);
  job_fail(p->job, FAILURE_REFUSED, here(p), "expected %s, but found %s%s%s", what, found, advice ? "; " : "",
           advice ? advice : "");
}

static void expect(parser *p, const char *fixed) {
  if (accept(p, fixed)) return;
  if (*fixed == ';' && p->next > p->first && p->next[-1].line < p->next->line) {
    position at = {p->module->file, p->function, p->next[-1].line, p->next[-1].column + (int)strlen(p->next[-1].text)};
    const char *rest = p->module->file->text + p->next[-1].to;
    bool divides = strncmp(rest + strspn(rest, " "), "//", 2) == 0 && rest[strcspn(rest, ";\n")] == ';';
    job_fail(p->job, FAILURE_REFUSED, at, "expected `;` at the end of this line%s",
             divides ? "; `//` starts a comment, and `/` divides integers" : "");
  }
  expected(p, job_format(p->job, "`%s`", fixed));
}

static const char *name(parser *p) {
  if (p->next->kind == TOKEN_NAME) return p->next++->text;
  if (p->next->kind == TOKEN_TYPE || (p->next->kind == TOKEN_FIXED && *p->next->text >= 'a' && *p->next->text <= 'z'))
    job_fail(p->job, FAILURE_REFUSED, here(p), "`%s` is a reserved word and cannot be a name", p->next->text);
  expected(p, "a name");
}

ast *new_ast(job *j, ast_kind kind, position at) {
  ast *made = NEW(j, ast);
  made->kind = kind;
  made->at = at;
  if (kind == AST_LAMBDA || kind == AST_FN_TYPE || kind >= AST_CONST) made->code = NEW(j, ast_code);
  return made;
}

static ast *node(parser *p, ast_kind kind) {
  ast *made = new_ast(p->job, kind, here(p));
  if (p->module->is_std) made->flags = AST_FROM_STD;
  if (made->code) made->code->module = p->module;
  return made;
}

static ast *named(parser *p, ast_kind kind) {
  ast *made = node(p, kind);
  made->name = name(p);
  return made;
}

static void enter(parser *p) {
  if (++p->nesting > MAX_NESTING)
    job_fail(p->job, FAILURE_REFUSED, here(p), "this is nested more than %d levels deep", MAX_NESTING);
}

static void grow_over(ast *parent, const ast *child) {
  if (child && child->height >= parent->height) parent->height = child->height + 1;
}

// Chains of operators make a deep tree without nesting in the parser.
static ast *measured(parser *p, ast *made) {
  grow_over(made, made->a);
  grow_over(made, made->b);
  grow_over(made, made->c);
  for (int i = 0; i < made->items.count; i++) grow_over(made, made->items.items[i]);
  if (made->height > MAX_HEIGHT)
    job_fail(p->job, FAILURE_REFUSED, made->at, "this is more than %d operations deep; split it up", MAX_HEIGHT);
  return made;
}

// It ends with the latest token. Parentheses around it change nothing.
static ast *spanned(const parser *p, const token *start, ast *made) {
  if (made->to) return made;
  made->from = start->from;
  made->to = p->next[-1].to;
  return made;
}

static ast *leave(parser *p, ast *made) {
  p->nesting--;
  return measured(p, made);
}

// list = [item {"," item} [","]] close
static ast_list list(parser *p, ast *(*item)(parser *), const char *close) {
  ast_list items = {0};
  while (!accept(p, close)) {
    PUSH(p->job, items, item(p));
    if (!is(p->next, close) && !accept(p, ",")) expected(p, job_format(p->job, "`,` or `%s`", close));
  }
  return items;
}

// group = "(" list ")", which is a tuple unless it has one item
static ast *group(parser *p, ast *(*item)(parser *)) {
  ast *tuple = node(p, AST_TUPLE);
  expect(p, "(");
  tuple->items = list(p, item, ")");
  if (tuple->items.count == 1 && !(p->module->is_internal && is(p->next - 2, ","))) {
    tuple->items.items[0]->flags |= AST_GROUPED;
    return tuple->items.items[0];
  }
  if (tuple->items.count == 0 && !p->module->is_std)
    job_fail(p->job, FAILURE_REFUSED, tuple->at, "a tuple needs at least two members");
  return measured(p, tuple);
}

static ast *scalar_type(parser *p) {
  ast *made = node(p, AST_SCALAR);
  made->name = p->next->text;
  made->integer = p->next++->integer;
  return made;
}

// size = "_" | expression
static ast *size(parser *p) {
  ast *any = node(p, AST_ANY_SIZE);
  return accept_word(p, "_") ? any : expression(p);
}

// type = "fn" "(" types ")" "->" type | (scalar | name | "(" types ")") ["[" sizes "]"]
static ast *type(parser *p) {
  enter(p);
  ast *made = NULL;
  if (is(p->next, "fn")) {
    made = node(p, AST_FN_TYPE);
    p->next++;
    expect(p, "(");
    made->items = list(p, type, ")");
    if (is(p->next, "->") || !p->module->is_internal) {
      expect(p, "->");
      made->a = type(p);
    }
    return leave(p, made);
  }
  if (p->next->kind == TOKEN_TYPE)
    made = scalar_type(p);
  else if (p->next->kind == TOKEN_NAME)
    made = named(p, AST_NAME);
  else if (is(p->next, "("))
    made = group(p, type);
  else
    expected(p, "a type");
  if (!accept(p, "[")) return leave(p, made);
  ast *array = node(p, AST_ARRAY_TYPE);
  array->at = made->at;
  array->a = made;
  array->items = list(p, size, "]");
  if (array->items.count < 1 || array->items.count > IR_MAX_RANK)
    job_fail(p->job, FAILURE_REFUSED, array->at, "an array has 1 to %d sizes; `_` stands for any size", IR_MAX_RANK);
  if (is(p->next, "["))
    job_fail(p->job, FAILURE_REFUSED, here(p), "write an array's sizes together, as in `f32[h, w]`");
  return leave(p, array);
}

// binding = name [":" type]
static ast *binding(parser *p) {
  ast *made = named(p, AST_BINDING);
  if (accept(p, ":")) made->a = type(p);
  return measured(p, made);
}

static bool ends_subscript(const parser *p) { return is(p->next, "]") || is(p->next, ",") || is(p->next, "by"); }

// subscript = expression | [expression] ".." [expression] ["by" expression]
static ast *subscript(parser *p) {
  ast *from = is(p->next, "..") || is(p->next, ":") ? NULL : expression(p);
  if (is(p->next, ":"))
    job_fail(p->job, FAILURE_REFUSED, here(p),
             "a slice is written with `..`, as in `a[.., 0]`, `x[1..]`, `x[..end - 1]` and `x[.. by 2]`");
  if (from && !is(p->next, "..")) return from;
  ast *made = node(p, AST_RANGE);
  if (is(p->next + 1, ".")) expected(p, "an index");
  p->next++;
  made->a = from;
  if (!ends_subscript(p)) made->b = expression(p);
  if (accept(p, "by")) made->c = expression(p);
  return measured(p, made);
}

// argument = [name "="] expression
static ast *argument(parser *p) {
  if (p->next->kind != TOKEN_NAME || !is(p->next + 1, "=")) return expression(p);
  ast *made = named(p, AST_NAMED);
  p->next++;
  made->a = expression(p);
  return measured(p, made);
}

// hole = "??" | "hole" ["(" expression ".." expression ")"]
static ast *hole(parser *p) {
  ast *made = node(p, AST_HOLE);
  if (is(p->next++, "??") || !accept(p, "(")) return made;
  ast *from = expression(p), *range = node(p, AST_RANGE);
  expect(p, "..");
  range->a = from;
  range->b = expression(p);
  made->a = measured(p, range);
  expect(p, ")");
  return measured(p, made);
}

static ast *literal(parser *p, ast_kind kind) {
  ast *made = node(p, kind);
  made->name = p->next->text;
  made->integer = kind == AST_BOOL ? is(p->next, "true") : p->next->integer;
  p->next++;
  return made;
}

// primary = literal | name | scalar | hole | "(" expressions ")" | "[" expressions "]"
static ast *primary(parser *p) {
  switch (p->next->kind) {
  case TOKEN_INTEGER: return literal(p, AST_INTEGER);
  case TOKEN_FLOAT: return literal(p, AST_FLOAT);
  case TOKEN_STRING: return literal(p, AST_STRING);
  case TOKEN_NAME: return named(p, AST_NAME);
  case TOKEN_TYPE: return scalar_type(p);
  default: break;
  }
  if (is(p->next, "true") || is(p->next, "false")) return literal(p, AST_BOOL);
  if (is(p->next, "hole") || is(p->next, "??")) return hole(p);
  if (is(p->next, "(")) return group(p, expression);
  ast *array = node(p, AST_ARRAY);
  if (!accept(p, "[")) expected(p, "an expression");
  array->items = list(p, expression, "]");
  return measured(p, array);
}

// postfix = primary {"(" arguments ")" | "[" subscripts "]" | "." (name | integer)}
static ast *postfix(parser *p) {
  const token *start = p->next;
  ast *made = spanned(p, start, primary(p));
  for (;;) {
    ast *outer = NULL;
    if (accept(p, "(")) {
      outer = node(p, AST_CALL);
      outer->at = made->at;
      outer->items = list(p, argument, ")");
    } else if (accept(p, "[")) {
      outer = node(p, AST_INDEX);
      outer->at = made->at;
      if (is(p->next, "]")) expected(p, "an index");
      outer->items = list(p, subscript, "]");
    } else if (accept(p, ".")) {
      bool is_member = p->next->kind == TOKEN_INTEGER;
      outer = is_member || is(p->next, "var") ? literal(p, AST_FIELD) : named(p, AST_FIELD);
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
  if (!is(p->next, "**")) return base;
  enter(p);
  ast *made = node(p, AST_OPERATOR);
  made->op = IR_POW;
  made->name = p->next++->text;
  PUSH(p->job, made->items, base);
  PUSH(p->job, made->items, unary(p));
  return leave(p, spanned(p, start, made));
}

// unary = ("-" | "!" | "~") unary | power
static ast *unary(parser *p) {
  if (!is(p->next, "-") && !is(p->next, "!") && !is(p->next, "~")) return power(p);
  enter(p);
  ast *made = node(p, AST_OPERATOR);
  made->op = is(p->next, "-") ? IR_NEG : IR_NOT;
  const token *start = p->next++;
  made->name = start->text;
  PUSH(p->job, made->items, unary(p));
  return leave(p, spanned(p, start, made));
}

static const struct binary *binary_at(const token *t) {
  for (size_t i = 0; i < COUNT_OF(binaries); i++)
    if (is(t, binaries[i].text)) return &binaries[i];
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
      job_fail(p->job, FAILURE_REFUSED, here(p),
               "comparisons do not chain; join them with `&&`, or for arrays as in `(0 < x) & (x < 1)`");
    compared = op->level == LEVEL_COMPARISON;
    ast *made = node(p, op->kind);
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
  if (t->kind == TOKEN_NAME) return is(t + 1, "=>");
  if (!is(t, "(")) return false;
  if (is(t + 1, ")")) return is(t + 2, "=>");
  if (t[1].kind != TOKEN_NAME) return false;
  if (is(t + 2, ":")) return true;
  for (t += 2; is(t, ",") || t->kind == TOKEN_NAME;) t++;
  return is(t, ":") || (is(t, ")") && is(t + 1, "=>"));
}

// lambda = (name | "(" bindings ")") "=>" (block | expression)
static ast *lambda(parser *p) {
  ast *made = node(p, AST_LAMBDA);
  if (accept(p, "("))
    made->items = list(p, binding, ")");
  else
    PUSH(p->job, made->items, named(p, AST_BINDING));
  expect(p, "=>");
  made->b = is(p->next, "{") ? block(p) : expression(p);
  return made;
}

// expression = lambda | binary ["?" expression ":" expression]
static ast *expression(parser *p) {
  enter(p);
  const token *start = p->next;
  if (starts_lambda(p->next)) return leave(p, spanned(p, start, lambda(p)));
  ast *condition = binary(p, 1);
  if (!is(p->next, "?")) return leave(p, condition);
  ast *made = node(p, AST_CHOICE);
  p->next++;
  made->a = condition;
  made->b = expression(p);
  expect(p, ":");
  made->c = expression(p);
  return leave(p, spanned(p, start, made));
}

// pattern = name | "(" patterns ")"
static ast *pattern(parser *p) {
  enter(p);
  return leave(p, is(p->next, "(") ? group(p, pattern) : named(p, AST_BINDING));
}

// let = ("let" | "var") pattern [":" type] "=" expression ";"
static void let_statement(parser *p, ast *made) {
  if (is(p->next - 1, "var")) made->flags |= AST_MUTABLE;
  made->a = pattern(p);
  if (accept(p, ":")) made->b = type(p);
  expect(p, "=");
  made->c = expression(p);
  expect(p, ";");
}

// shared = "shared" name ":" type ";"
static void shared_statement(parser *p, ast *made) {
  made->a = named(p, AST_BINDING);
  expect(p, ":");
  made->b = type(p);
  expect(p, ";");
}

static ast *statement(parser *p);

// if = "if" expression block ["else" (if | block)]
static void if_statement(parser *p, ast *made) {
  made->a = expression(p);
  made->b = block(p);
  if (!accept(p, "else")) return;
  if (is(p->next, "if")) {
    made->c = node(p, AST_BLOCK);
    PUSH(p->job, made->c->items, statement(p));
    measured(p, made->c);
  } else {
    made->c = block(p);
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
  if (is(p->next, "(")) job_fail(p->job, FAILURE_REFUSED, here(p), "%s", form);
  made->a = named(p, AST_BINDING);
  expect(p, "in");
  PUSH(p->job, made->items, expression(p));
  if (is(p->next, "{") || is(p->next, ":")) job_fail(p->job, FAILURE_REFUSED, made->items.items[0]->at, "%s", form);
  expect(p, "..");
  PUSH(p->job, made->items, expression(p));
  if (accept(p, "by")) PUSH(p->job, made->items, expression(p));
  made->b = block(p);
}

// while = "while" expression block
static void while_statement(parser *p, ast *made) {
  if (accept_prefix(p, "static")) made->flags |= AST_STATIC;
  made->a = expression(p);
  made->b = block(p);
}

// ("break" | "continue" | "return" [expression]) ";"
static void exit_statement(parser *p, ast *made) {
  if (made->kind == AST_RETURN && !is(p->next, ";")) made->a = expression(p);
  expect(p, ";");
}

// superstep = "superstep" block
static void superstep_statement(parser *p, ast *made) {
  ast *barrier = node(p, AST_BARRIER);
  barrier->at = made->at;
  PUSH(p->job, made->items, block(p));
  PUSH(p->job, made->items, barrier);
}

static ast *launch_sizes(parser *p) {
  ast *sizes = node(p, AST_TUPLE);
  expect(p, "(");
  sizes->items = list(p, expression, ")");
  if (sizes->items.count < 1 || sizes->items.count > 3)
    job_fail(p->job, FAILURE_REFUSED, sizes->at, "a launch takes one to three sizes here");
  return measured(p, sizes);
}

// launch = "launch" name "(" expressions ")" ("grid" sizes "block" sizes | "over" sizes) ";"
static void launch_statement(parser *p, ast *made) {
  if (accept_prefix(p, "map")) made->integer = IR_MAP;
  if (accept_prefix(p, "crowded")) made->integer |= IR_CROWDED;
  if (accept_prefix(p, "fused_input")) made->integer |= IR_READS_ONCE;
  if (accept_prefix(p, "fused_output")) made->integer |= IR_WRITES_ONCE;
  made->a = named(p, AST_NAME);
  expect(p, "(");
  made->items = list(p, expression, ")");
  bool over = accept_word(p, "over");
  if (!over && !accept_word(p, "grid")) expected(p, "`grid(...) block(...)` or `over(...)`");
  made->b = launch_sizes(p);
  if (!over) {
    if (!accept_word(p, "block")) expected(p, "`block(...)`");
    made->c = launch_sizes(p);
  }
  expect(p, ";");
}

// The operator of `+=` and its kin, or NULL.
static const struct binary *compound_at(const token *t) {
  for (size_t i = 0; t->kind == TOKEN_FIXED && i < COUNT_OF(binaries); i++) {
    size_t length = strlen(binaries[i].text);
    if (binaries[i].level > LEVEL_COMPARISON && strncmp(t->text, binaries[i].text, length) == 0 &&
        t->text[length] == '=')
      return &binaries[i];
  }
  return NULL;
}

// simple = (expression ("=" | "+=" | ...) expression | call) ";"
static ast *simple_statement(parser *p) {
  ast *made = node(p, AST_EFFECT);
  if (is_word(p->next, "elif") && !is(p->next + 1, "=")) job_fail(p->job, FAILURE_REFUSED, here(p), "write `else if`");
  made->a = expression(p);
  if (p->next->kind == TOKEN_NAME && is(p->next + 1, "="))
    job_fail(p->job, FAILURE_REFUSED, made->at, "declare it as in `var %s: f64 = ...;`, or with `let`", p->next->text);
  if (is(p->next, ",")) job_fail(p->job, FAILURE_REFUSED, here(p), "a tuple has parentheses, as in `(a, b) = (b, a);`");
  const struct binary *op = compound_at(p->next);
  if (op || is(p->next, "=")) {
    made->kind = AST_ASSIGN;
    made->name = p->next++->text;
    made->flags |= op ? AST_COMPOUND : 0;
    made->op = op ? op->op : IR_CONST;
    made->b = expression(p);
  } else if (made->a->kind != AST_CALL) {
    job_fail(p->job, FAILURE_REFUSED, made->at, "this value is not used; assign it, or `return` it");
  }
  expect(p, ";");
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
  enter(p);
  for (size_t i = 0; i < COUNT_OF(rules); i++) {
    if (!is(p->next, rules[i].keyword)) continue;
    ast *made = node(p, rules[i].kind);
    p->next++;
    rules[i].rest(p, made);
    return leave(p, made);
  }
  return leave(p, is(p->next, "{") ? block(p) : simple_statement(p));
}

// block = "{" {statement} "}"
static ast *block(parser *p) {
  ast *made = node(p, AST_BLOCK);
  expect(p, "{");
  while (!accept(p, "}")) {
    if (p->next->kind == TOKEN_END) job_fail(p->job, FAILURE_REFUSED, made->at, "this `{` is never closed");
    PUSH(p->job, made->items, statement(p));
  }
  return measured(p, made);
}

// parameter = ["var"] name ":" ["mut"] type; in the library the type may be missing, and "=" and a default may follow
static ast *parameter(parser *p) {
  bool is_own = accept(p, "var");
  ast *made = named(p, AST_BINDING);
  if (is_own) made->flags |= AST_OWN;
  if (!p->module->is_std || is(p->next, ":")) {
    expect(p, ":");
    if (accept(p, "mut")) made->flags |= AST_MUTABLE;
    if (!p->module->is_internal || !(is(p->next, ",") || is(p->next, ")"))) made->a = type(p);
  }
  if (p->module->is_std && accept(p, "=")) made->b = expression(p);
  return made;
}

static ast *type_parameter(parser *p) { return named(p, AST_BINDING); }

static ast *declared(parser *p, ast_kind kind) {
  const struct binary *op = binary_at(p->next);
  bool overloads = kind == AST_FN && (op || is(p->next, "!") || is(p->next, "~"));
  if (overloads && op && (op->kind != AST_OPERATOR || op->flags || op->op == IR_NE))
    job_fail(p->job, FAILURE_REFUSED, here(p),
             "`%s` cannot be defined; `>`, `>=` and `!=` follow from `<`, `<=` and `==`", op->text);
  ast *made = overloads ? literal(p, kind) : named(p, kind);
  if (overloads) made->flags |= AST_OVERLOAD;
  made->at.function = p->function = made->name;
  return made;
}

// rules = {("jvp" | "vjp") name}, with each word at most once in a function
static void rules(parser *p, ast_code *code) {
  for (;;)
    if (!code->jvp && accept_word(p, "jvp"))
      code->jvp = named(p, AST_NAME);
    else if (!code->vjp && accept_word(p, "vjp"))
      code->vjp = named(p, AST_NAME);
    else
      return;
}

// function = (name | operator) ["<" names ">"] "(" parameters ")" ["->" type ["requires" expression] ["implements"
// name]] block, with rules before or after each clause
static ast *function(parser *p, ast_kind kind, unsigned flags) {
  ast *made = declared(p, kind);
  made->flags |= flags;
  if (accept(p, "<")) made->code->type_parameters = list(p, type_parameter, ">");
  expect(p, "(");
  made->items = list(p, parameter, ")");
  if (flags & AST_IN_KERNEL) {
    if (made->flags & AST_OVERLOAD) job_fail(p->job, FAILURE_REFUSED, made->at, "an operator cannot be a `kernel fn`");
    if (accept(p, "->")) made->a = type(p);
    if (accept(p, "requires")) made->c = expression(p);
  } else if (kind == AST_FN) {
    if (accept(p, "->"))
      made->a = type(p);
    else if (!p->module->is_std)
      expected(p, "`->` and the result's type");
    rules(p, made->code);
    if (accept(p, "requires")) made->c = expression(p);
    rules(p, made->code);
    if (accept(p, "implements")) made->code->spec = named(p, AST_NAME);
    rules(p, made->code);
  }
  made->b = block(p);
  return made;
}

// declaration = "import" string ";" | "const" name [":" type] "=" expression ";" | "struct" name "{" parameters "}"
//             | "kernel" ["fn"] function | ["generator"] ["spmd"] "fn" function
static ast *declaration(parser *p) {
  p->function = NULL;
  const token *start = p->next;
  ast *made = NULL;
  if (accept(p, "import")) {
    if (p->next->kind != TOKEN_STRING) expected(p, "a path in quotes");
    made = literal(p, AST_IMPORT);
    expect(p, ";");
  } else if (accept(p, "const")) {
    made = declared(p, AST_CONST);
    if (accept(p, ":")) made->a = type(p);
    expect(p, "=");
    made->b = expression(p);
    expect(p, ";");
  } else if (accept(p, "struct")) {
    made = declared(p, AST_STRUCT);
    expect(p, "{");
    made->items = list(p, parameter, "}");
  } else if (accept(p, "kernel")) {
    made = accept(p, "fn") ? function(p, AST_FN, AST_IN_KERNEL) : function(p, AST_KERNEL, 0);
  } else {
    bool generator = accept(p, "generator"), spmd = accept(p, "spmd");
    if (!accept(p, "fn")) expected(p, generator || spmd ? "`fn`" : "`fn`, `kernel`, `struct`, `const` or `import`");
    made = function(p, AST_FN, spmd ? AST_SPMD : 0);
    // One that has a spec has all that it needs to be solved once.
    if (generator && !made->code->spec) made->flags |= AST_GENERATOR;
  }
  if (made->code) made->code->start = start;
  return spanned(p, start, made);
}

static parser new_parser(job *j, const lang_module *module) {
  const token *tokens = lex_file(j, module->file);
  return (parser){.job = j, .module = module, .first = tokens, .next = tokens};
}

void parse_module(job *j, lang_module *module) {
  parser p = new_parser(j, module);
  while (p.next->kind != TOKEN_END) PUSH(j, module->declarations, declaration(&p));
}

ast *parse_again(job *j, const ast *original) {
  const token *start = original->code->start;
  return declaration(&(parser){.job = j, .module = original->code->module, .first = start, .next = start});
}

// Whether the text after an expression's last token is Python's floor division: a `//`, and then no prose but an
// operand that starts with a number, a bracket, a call or one of the expression's names.
static bool ends_in_floor_division(const parser *p, const char *rest) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  if (strncmp(rest, "//", 2) != 0) return false;
  rest += 2 + strspn(rest + 2, " ");
  for (const char *at = rest; *at; at++) {
    if (*at != ' ') continue;
    const char *before = at - 1;
    at += strspn(at, " ") - 1;
    if (strchr(letters, *before) && strspn(at + 1, letters)) return false;
  }
  size_t length = strspn(rest, letters);
  if ((*rest >= '0' && *rest <= '9') || rest[length] == '(') return true;
  for (const token *t = p->first; t != p->next; t++)
    if (t->kind == TOKEN_NAME && strlen(t->text) == length && strncmp(t->text, rest, length) == 0) return true;
  return false;
}

ast *parse_lone_expression(job *j, const lang_module *module) {
  parser p = new_parser(j, module);
  ast *made = node(&p, AST_CONST);
  made->b = expression(&p);
  if (p.next->kind != TOKEN_END) expected(&p, "the end of the text");
  const char *rest = module->file->text + p.next[-1].to;
  if (ends_in_floor_division(&p, rest + strspn(rest, " ")))
    job_fail(j, FAILURE_REFUSED, here(&p),
             "`//` starts a comment; write `a / b` for integers, which truncates, or `floor(a / b)`");
  return made;
}
