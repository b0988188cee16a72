// Parses declarations, and so a whole file, or an expression that stands alone.
#include <string.h>

#include "lang/parser.h"

// parameter = ["var"] name ":" ["mut"] type; in the library the type may be missing, and "=" and a default may follow
static ast *parameter(parser *p) {
  bool is_own = accept_token(p, "var");
  ast *made = named_node(p, AST_BINDING);
  if (is_own) made->flags |= AST_OWN;
  if (!p->module->is_std || is_token(p->next, ":")) {
    expect_token(p, ":");
    if (accept_token(p, "mut")) made->flags |= AST_MUTABLE;
    if (!p->module->is_internal || !(is_token(p->next, ",") || is_token(p->next, ")"))) made->a = parse_type(p);
  }
  if (p->module->is_std && accept_token(p, "=")) made->b = parse_expression(p);
  return made;
}

static ast *type_parameter(parser *p) { return named_node(p, AST_BINDING); }

static ast *declared(parser *p, ast_kind kind) {
  const struct binary *op = binary_at(p->next);
  bool overloads = kind == AST_FN && (op || is_token(p->next, "!") || is_token(p->next, "~"));
  if (overloads && op && (op->kind != AST_OPERATOR || op->flags || op->op == IR_NE))
    job_fail(p->job, FAILURE_REFUSED, place_ahead(p),
             "`%s` cannot be defined; `>`, `>=` and `!=` follow from `<`, `<=` and `==`", op->text);
  ast *made = overloads ? parse_literal(p, kind) : named_node(p, kind);
  if (overloads) made->flags |= AST_OVERLOAD;
  made->at.function = p->function = made->name;
  return made;
}

// rules = {("jvp" | "vjp") name}, with each word at most once in a function
static void rules(parser *p, ast_code *code) {
  for (;;)
    if (!code->jvp && accept_word(p, "jvp"))
      code->jvp = named_node(p, AST_NAME);
    else if (!code->vjp && accept_word(p, "vjp"))
      code->vjp = named_node(p, AST_NAME);
    else
      return;
}

// function = (name | operator) ["<" names ">"] "(" parameters ")" ["->" type ["requires" expression] ["implements"
// name]] block, with rules before or after each clause
static ast *function(parser *p, ast_kind kind, unsigned flags) {
  ast *made = declared(p, kind);
  made->flags |= flags;
  if (accept_token(p, "<")) made->code->type_parameters = parse_list(p, type_parameter, ">");
  expect_token(p, "(");
  made->items = parse_list(p, parameter, ")");
  if (flags & AST_IN_KERNEL) {
    if (made->flags & AST_OVERLOAD) job_fail(p->job, FAILURE_REFUSED, made->at, "an operator cannot be a `kernel fn`");
    if (accept_token(p, "->")) made->a = parse_type(p);
    if (accept_token(p, "requires")) made->c = parse_expression(p);
  } else if (kind == AST_FN) {
    if (accept_token(p, "->"))
      made->a = parse_type(p);
    else if (!p->module->is_std)
      fail_expecting(p, "`->` and the result's type");
    rules(p, made->code);
    if (accept_token(p, "requires")) made->c = parse_expression(p);
    rules(p, made->code);
    if (accept_token(p, "implements")) made->code->spec = named_node(p, AST_NAME);
    rules(p, made->code);
  }
  made->b = parse_block(p);
  return made;
}

// declaration = "import" string ";" | "const" name [":" type] "=" expression ";" | "struct" name "{" parameters "}"
//             | "kernel" ["fn"] function | ["generator"] ["spmd"] "fn" function
static ast *declaration(parser *p) {
  p->function = NULL;
  const token *start = p->next;
  ast *made = NULL;
  if (accept_token(p, "import")) {
    if (p->next->kind != TOKEN_STRING) fail_expecting(p, "a path in quotes");
    made = parse_literal(p, AST_IMPORT);
    expect_token(p, ";");
  } else if (accept_token(p, "const")) {
    made = declared(p, AST_CONST);
    if (accept_token(p, ":")) made->a = parse_type(p);
    expect_token(p, "=");
    made->b = parse_expression(p);
    expect_token(p, ";");
  } else if (accept_token(p, "struct")) {
    made = declared(p, AST_STRUCT);
    expect_token(p, "{");
    made->items = parse_list(p, parameter, "}");
  } else if (accept_token(p, "kernel")) {
    made = accept_token(p, "fn") ? function(p, AST_FN, AST_IN_KERNEL) : function(p, AST_KERNEL, 0);
  } else {
    bool generator = accept_token(p, "generator"), spmd = accept_token(p, "spmd");
    if (!accept_token(p, "fn"))
      fail_expecting(p, generator || spmd ? "`fn`" : "`fn`, `kernel`, `struct`, `const` or `import`");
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
  ast *made = node_here(&p, AST_CONST);
  made->b = parse_expression(&p);
  if (p.next->kind != TOKEN_END) fail_expecting(&p, "the end of the text");
  const char *rest = module->file->text + p.next[-1].to;
  if (ends_in_floor_division(&p, rest + strspn(rest, " ")))
    job_fail(j, FAILURE_REFUSED, place_ahead(&p),
             "`//` starts a comment; write `a / b` for integers, which truncates, or `floor(a / b)`");
  return made;
}
