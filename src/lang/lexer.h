// Cuts source text into tokens.
#ifndef HONE_LANG_LEXER_H
#define HONE_LANG_LEXER_H

#include <stdint.h>

#include "base/job.h"

typedef enum token_kind {
  TOKEN_END,
  TOKEN_NAME,
  TOKEN_FIXED, // a reserved word or punctuation
  TOKEN_TYPE,  // a scalar type, which is in `integer`
  TOKEN_INTEGER,
  TOKEN_FLOAT,
  TOKEN_STRING,
} token_kind;

typedef struct token {
  token_kind kind;
  int line, column;
  int from, to;     // in bytes
  const char *text; // a string's is its contents
  uint64_t integer;
} token;

// The last one is TOKEN_END.
const token *lex_file(job *j, const source_file *file);

#endif
