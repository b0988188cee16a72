// Cuts source text into tokens.
#include "lang/lexer.h"

#include <string.h>

#include "ir/scalar.h"

static const char *const reserved[] = {"import",   "const",      "struct", "fn",   "kernel", "generator", "spmd",
                                       "requires", "implements", "let",    "var",  "mut",    "shared",    "superstep",
                                       "launch",   "if",         "else",   "for",  "in",     "by",        "while",
                                       "break",    "continue",   "return", "hole", "true",   "false"};

// Longer ones come first.
static const char *const punctuation[] = {
    "<<=", ">>=", "**=", "**", "@",  "->", "=>", "..", "??", "==", "!=", "<=", ">=", "&&", "||", "<<", ">>",
    "+=",  "-=",  "*=",  "/=", "%=", "&=", "|=", "^=", "(",  ")",  "[",  "]",  "{",  "}",  ",",  ";",  ":",
    ".",   "?",   "=",   "<",  ">",  "+",  "-",  "*",  "/",  "%",  "&",  "|",  "^",  "!",  "~"};

typedef struct lexer {
  job *job;
  const source_file *file;
  const char *next, *line_start;
  int line;
} lexer;

static position here(const lexer *l) {
  return (position){.file = l->file, .line = l->line, .column = (int)(l->next - l->line_start) + 1};
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
static bool starts(const lexer *l, const char *start) {
  return *l->next == *start && strncmp(l->next, start, strlen(start)) == 0;
}

static void advance(lexer *l) {
  if (*l->next++ != '\n') return;
  l->line++;
  l->line_start = l->next;
}

static void skip_space(lexer *l) {
  for (;;) {
    if (starts(l, "//")) {
      l->next += strcspn(l->next, "\r\n");
    } else if (starts(l, "/*")) {
      const char *end = strstr(l->next + 2, "*/");
      if (!end) job_fail(l->job, FAILURE_REFUSED, here(l), "this comment is never closed with `*/`");
      while (l->next < end + 2) advance(l);
    } else if (*l->next && strchr(" \t\r\n", *l->next)) {
      advance(l);
    } else {
      return;
    }
  }
}

static void lex_word(lexer *l, token *t) {
  const char *start = l->next;
  while (is_letter(*l->next) || is_digit(*l->next)) l->next++;
  t->text = job_string(l->job, start, (size_t)(l->next - start));
  t->kind = TOKEN_NAME;
  for (size_t i = 0; i < COUNT_OF(reserved); i++)
    if (*start == *reserved[i] && strcmp(t->text, reserved[i]) == 0) t->kind = TOKEN_FIXED;
  if (!strchr("biuf", *start)) return;
  // The names of half floats are not reserved.
  for (ir_type type = IR_BOOL; type <= IR_F64; type++) {
    if (strcmp(t->text, ir_type_name(type)) != 0) continue;
    t->kind = TOKEN_TYPE;
    t->integer = type;
  }
}

// 16 for what is no digit.
static unsigned digit_value(char c) {
  if (is_digit(c)) return (unsigned)(c - '0');
  char lower = (char)(c | 0x20);
  return lower >= 'a' && lower <= 'f' ? (unsigned)(lower - 'a') + 10 : 16;
}

// Skips a fraction and an exponent, and tells whether there was either.
static bool skip_float_tail(lexer *l) {
  const char *start = l->next;
  if (l->next[0] == '.' && l->next[1] != '.') {
    l->next++;
    while (is_digit(*l->next)) l->next++;
  }
  if (*l->next == 'e' || *l->next == 'E') {
    const char *digits = l->next + 1 + (l->next[1] == '+' || l->next[1] == '-');
    while (is_digit(*digits)) l->next = ++digits;
  }
  return l->next != start;
}

// In `t.0.1` the numbers are members of tuples.
static void lex_number(lexer *l, token *t, bool is_member) {
  position at = here(l);
  const char *start = l->next;
  unsigned base = (starts(l, "0x") || starts(l, "0X")) && digit_value(l->next[2]) < 16 ? 16 : 10;
  if (base == 16) l->next += 2;
  bool overflow = false;
  for (; digit_value(*l->next) < base; l->next++) {
    overflow |= __builtin_mul_overflow(t->integer, base, &t->integer);
    overflow |= __builtin_add_overflow(t->integer, digit_value(*l->next), &t->integer);
  }
  t->kind = base == 10 && !is_member && skip_float_tail(l) ? TOKEN_FLOAT : TOKEN_INTEGER;
  if (is_letter(*l->next))
    job_fail(l->job, FAILURE_REFUSED, here(l), "a number takes no suffix; %s",
             *l->next == 'j'                           ? "an imaginary one is `complex(0, 1.5)`"
             : *l->next == '_' && is_digit(l->next[1]) ? "write its digits without `_`"
                                                       : "to give it a type, write as in `f64(1.5)`");
  if (overflow && t->kind == TOKEN_INTEGER)
    job_fail(l->job, FAILURE_REFUSED, at, "this integer does not fit in 64 bits");
  t->text = job_string(l->job, start, (size_t)(l->next - start));
}

static void lex_string(lexer *l, token *t) {
  position at = here(l);
  text contents = {.job = l->job};
  for (l->next++; *l->next != '"'; l->next++) {
    char c = *l->next;
    if (!c || c == '\n')
      job_fail(l->job, FAILURE_REFUSED, at, "this string is not closed on its line%s",
               strstr(text_string(&contents), "\u201d") ? "; it has a curly quote, where `\"` must be straight" : "");
    if (c == '\\') {
      if (!l->next[1] || !strchr("\\\"nt", l->next[1]))
        job_fail(l->job, FAILURE_REFUSED, here(l), "unknown escape; a string may hold \\\\, \\\", \\n and \\t");
      c = *++l->next;
      if (c == 'n') c = '\n';
      if (c == 't') c = '\t';
    }
    text_append(&contents, &c, 1);
  }
  l->next++;
  t->kind = TOKEN_STRING;
  t->text = text_string(&contents);
}

// What word processors, web pages and PDFs put in place of ASCII.
static void refuse_typography(lexer *l) {
  static const struct {
    const char *characters, *name, *plain;
  } lookalikes[] = {
      {"\u00a0\u202f\u2007", "a no-break space", "type a plain space"},
      {"\u2002\u2003\u2004\u2005\u2006\u2008\u2009\u200a\u3000", "a typographic space", "type a plain space"},
      {"\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\u00ad", "an invisible character", "delete it"},
      {"\u2212", "a typographic minus", "type `-`"},
      {"\u2010\u2011\u2012\u2013\u2014", "a typographic dash", "for a minus, type `-`"},
      {"\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb", "a curly quote", "type a straight `\"`"},
      {"\u00d7\u00b7\u2217\u22c5", "a typographic multiplication sign", "type `*`"},
      {"\u00f7\u2215", "a typographic division sign", "type `/`"},
      {"\u2264", "a typographic comparison", "type `<=`"},
      {"\u2265", "a typographic comparison", "type `>=`"},
      {"\u2260", "a typographic comparison", "type `!=`"},
      {"\u2192", "a typographic arrow", "type `->`"},
      {"\u21d2", "a typographic arrow", "type `=>`"},
      {"\u2026\u2025", "an ellipsis", "for a range, type `..`"},
  };
  int length = 1;
  while (length < 4 && (l->next[length] & 0xc0) == 0x80) length++;
  const char *character = job_string(l->job, l->next, (size_t)length);
  for (size_t i = 0; i < COUNT_OF(lookalikes) && length > 1; i++)
    if (strstr(lookalikes[i].characters, character))
      job_fail(l->job, FAILURE_REFUSED, here(l), "this is %s; %s", lookalikes[i].name, lookalikes[i].plain);
}

static void lex_punctuation(lexer *l, token *t) {
  for (size_t i = 0; i < COUNT_OF(punctuation); i++) {
    if (!starts(l, punctuation[i])) continue;
    t->kind = TOKEN_FIXED;
    t->text = punctuation[i];
    l->next += strlen(t->text);
    return;
  }
  unsigned char c = (unsigned char)*l->next;
  if (c >= 0xc2) refuse_typography(l);
  if (c == '#') job_fail(l->job, FAILURE_REFUSED, here(l), "unexpected character `#`; a comment starts with `//`");
  if (c == '\'') job_fail(l->job, FAILURE_REFUSED, here(l), "unexpected character `'`; a string goes between `\"`s");
  if (c > ' ' && c < 0x7f) job_fail(l->job, FAILURE_REFUSED, here(l), "unexpected character `%c`", c);
  job_fail(l->job, FAILURE_REFUSED, here(l), "unexpected byte 0x%02x outside a comment or string", c);
}

const token *lex_file(job *j, const source_file *file) {
  lexer l = {.job = j, .file = file, .next = file->text, .line_start = file->text, .line = 1};
  if (starts(&l, "\xef\xbb\xbf")) l.next += 3;
  if (starts(&l, "#!")) l.next += strcspn(l.next, "\r\n");
  if (starts(&l, "\xff\xfe") || starts(&l, "\xfe\xff"))
    job_fail(j, FAILURE_REFUSED, (position){0}, "%s is in UTF-16; save it as UTF-8", file->path);
  LIST(token) tokens = {0};
  for (;;) {
    position after_last = here(&l);
    skip_space(&l);
    if (l.next == file->text + file->length) {
      PUSH(j, tokens, ((token){.line = after_last.line, .column = after_last.column, .text = ""}));
      return tokens.items;
    }
    token t = {.line = l.line, .column = here(&l).column, .from = (int)(l.next - file->text)};
    if (is_letter(*l.next))
      lex_word(&l, &t);
    else if (is_digit(*l.next))
      lex_number(&l, &t, tokens.count && strcmp(tokens.items[tokens.count - 1].text, ".") == 0);
    else if (*l.next == '"')
      lex_string(&l, &t);
    else
      lex_punctuation(&l, &t);
    t.to = (int)(l.next - file->text);
    PUSH(j, tokens, t);
  }
}
