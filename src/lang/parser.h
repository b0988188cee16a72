// A recursive-descent parser, with one function for each rule of the grammar. Private to the files that are named
// below, and to parse_declarations.c.
#ifndef HONE_LANG_PARSER_H
#define HONE_LANG_PARSER_H

#include "lang/ast.h"
#include "lang/lexer.h"

typedef struct parser {
  job *job;
  const lang_module *module;
  const token *first, *next;
  const char *function;
  int nesting;
} parser;

// A binary operator; a higher level binds tighter.
struct binary {
  const char *text;
  int level;
  ast_kind kind;
  ir_op op;
  unsigned flags;
};

// parser.c
position place_ahead(const parser *p);
bool is_token(const token *t, const char *fixed);
bool accept_token(parser *p, const char *fixed);
bool accept_word(parser *p, const char *word);
bool is_word(const token *t, const char *word);
_Noreturn void fail_expecting(parser *p, const char *what);
void expect_token(parser *p, const char *fixed);
ast *node_here(parser *p, ast_kind kind);
ast *named_node(parser *p, ast_kind kind);
void enter_nesting(parser *p);
ast *measured(parser *p, ast *made);
ast *spanned(const parser *p, const token *start, ast *made);
ast *leave_nesting(parser *p, ast *made);
ast_list parse_list(parser *p, ast *(*item)(parser *), const char *close);
ast *parse_group(parser *p, ast *(*item)(parser *));

// parse_expressions.c
ast *parse_type(parser *p);
ast *parse_literal(parser *p, ast_kind kind);
const struct binary *binary_at(const token *t);
const struct binary *compound_at(const token *t);
ast *parse_expression(parser *p);

// parse_statements.c
ast *parse_block(parser *p);

#endif
