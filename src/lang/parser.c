// Takes tokens, makes nodes, and words what is wrong with the syntax.
#include "lang/parser.h"

#include <string.h>

position place_ahead(const parser *p) {
  return (position){p->module->file, p->function, p->next->line, p->next->column};
}

bool is_token(const token *t, const char *fixed) {
  return t->kind == TOKEN_FIXED && t->text[0] == fixed[0] && strcmp(t->text, fixed) == 0;
}

bool accept_token(parser *p, const char *fixed) {
  if (!is_token(p->next, fixed)) return false;
  p->next++;
  return true;
}

// A contextual keyword.
bool accept_word(parser *p, const char *word) {
  if (p->next->kind != TOKEN_NAME || strcmp(p->next->text, word) != 0) return false;
  p->next++;
  return true;
}

bool is_word(const token *t, const char *word) { return t->kind == TOKEN_NAME && strcmp(t->text, word) == 0; }

// What to write instead, if the next token shows a habit from Python or C; else NULL.
static const char *advice_on_syntax(const parser *p) {
  const token *t = p->next, *last = t > p->first ? t - 1 : t;
  if (is_word(t, "and") || is_word(t, "or") || is_word(last, "not")) return "write `&&`, `||` and `!`";
  if (is_token(t, "if") && t->line == last->line) return "a choice is `condition ? a : b`";
  if (is_token(t, ".") && t[1].kind == TOKEN_INTEGER) return "a number starts with a digit, as in `0.5`";
  if (is_token(t, "..") && is_token(t + 1, ".")) return "write `..` for each whole axis";
  if (is_token(t, "for") && t->line == last->line)
    return "for a comprehension, write `tabulate(n, i => ...)` or `map(x, v => ...)`";
  if (is_word(last, "lambda")) return "a lambda is `x => ...`";
  if (is_word(t, "def")) return "a function is `fn name(x: f64[n]) -> f64 { ... }`";
  if (is_word(t, "as")) return "a conversion is a call, as in `f64(x)`";
  if (is_token(last, "+") && last > p->first && is_token(last - 1, "+")) return "write `+= 1`";
  if (is_token(t, "+") && is_token(t + 1, "+")) return "write `+= 1`";
  if (is_token(t, "+") && is_token(last, "+")) return "write `+= 1`";
  if (is_token(last, "-") && last > p->first && is_token(last - 1, "-")) return "write `-= 1`";
  return NULL;
}

_Noreturn void fail_expecting(parser *p, const char *what) {
  const char *found = job_format(p->job, "`%.80s`", p->next->text);
  if (p->next->kind == TOKEN_END) found = "the end of the text";
  if (p->next->kind == TOKEN_STRING) found = "a string";
  const char *advice = advice_on_syntax(p);
  job_fail(p->job, FAILURE_REFUSED, place_ahead(p), "expected %s, but found %s%s%s", what, found, advice ? "; " : "",
           advice ? advice : "");
}

void expect_token(parser *p, const char *fixed) {
  if (accept_token(p, fixed)) return;
  if (*fixed == ';' && p->next > p->first && p->next[-1].line < p->next->line) {
    position at = {p->module->file, p->function, p->next[-1].line, p->next[-1].column + (int)strlen(p->next[-1].text)};
    const char *rest = p->module->file->text + p->next[-1].to;
    bool divides = strncmp(rest + strspn(rest, " "), "//", 2) == 0 && rest[strcspn(rest, ";\n")] == ';';
    job_fail(p->job, FAILURE_REFUSED, at, "expected `;` at the end of this line%s",
             divides ? "; `//` starts a comment, and `/` divides integers" : "");
  }
  fail_expecting(p, job_format(p->job, "`%s`", fixed));
}

static const char *name(parser *p) {
  if (p->next->kind == TOKEN_NAME) return p->next++->text;
  if (p->next->kind == TOKEN_TYPE || (p->next->kind == TOKEN_FIXED && *p->next->text >= 'a' && *p->next->text <= 'z'))
    job_fail(p->job, FAILURE_REFUSED, place_ahead(p), "`%s` is a reserved word and cannot be a name", p->next->text);
  fail_expecting(p, "a name");
}

ast *new_ast(job *j, ast_kind kind, position at) {
  ast *made = NEW(j, ast);
  made->kind = kind;
  made->at = at;
  if (kind == AST_LAMBDA || kind == AST_FN_TYPE || kind >= AST_CONST) made->code = NEW(j, ast_code);
  return made;
}

ast *node_here(parser *p, ast_kind kind) {
  ast *made = new_ast(p->job, kind, place_ahead(p));
  if (p->module->is_std) made->flags = AST_FROM_STD;
  if (made->code) made->code->module = p->module;
  return made;
}

ast *named_node(parser *p, ast_kind kind) {
  ast *made = node_here(p, kind);
  made->name = name(p);
  return made;
}

void enter_nesting(parser *p) {
  if (++p->nesting > MAX_NESTING)
    job_fail(p->job, FAILURE_REFUSED, place_ahead(p), "this is nested more than %d levels deep", MAX_NESTING);
}

static void grow_over(ast *parent, const ast *child) {
  if (child && child->height >= parent->height) parent->height = child->height + 1;
}

// Chains of operators make a deep tree without nesting in the parser.
ast *measured(parser *p, ast *made) {
  grow_over(made, made->a);
  grow_over(made, made->b);
  grow_over(made, made->c);
  for (int i = 0; i < made->items.count; i++) grow_over(made, made->items.items[i]);
  if (made->height > MAX_HEIGHT)
    job_fail(p->job, FAILURE_REFUSED, made->at, "this is more than %d operations deep; split it up", MAX_HEIGHT);
  return made;
}

// It ends with the latest token. Parentheses around it change nothing.
ast *spanned(const parser *p, const token *start, ast *made) {
  if (made->to) return made;
  made->from = start->from;
  made->to = p->next[-1].to;
  return made;
}

ast *leave_nesting(parser *p, ast *made) {
  p->nesting--;
  return measured(p, made);
}

// list = [item {"," item} [","]] close
ast_list parse_list(parser *p, ast *(*item)(parser *), const char *close) {
  ast_list items = {0};
  while (!accept_token(p, close)) {
    PUSH(p->job, items, item(p));
    if (!is_token(p->next, close) && !accept_token(p, ",")) fail_expecting(p, job_format(p->job, "`,` or `%s`", close));
  }
  return items;
}

// group = "(" list ")", which is a tuple unless it has one item
ast *parse_group(parser *p, ast *(*item)(parser *)) {
  ast *tuple = node_here(p, AST_TUPLE);
  expect_token(p, "(");
  tuple->items = parse_list(p, item, ")");
  if (tuple->items.count == 1 && !(p->module->is_internal && is_token(p->next - 2, ","))) {
    tuple->items.items[0]->flags |= AST_GROUPED;
    return tuple->items.items[0];
  }
  if (tuple->items.count == 0 && !p->module->is_std)
    job_fail(p->job, FAILURE_REFUSED, tuple->at, "a tuple needs at least two members");
  return measured(p, tuple);
}
