// Finds the helpers that emitted code names, and instantiates their templates.
#include "emit/link.h"

#include <stdlib.h>
#include <string.h>

#include "base/embedded.h"

typedef struct span {
  const char *start, *end;
} span;

typedef struct section {
  span header, body;
} section;

typedef struct binding {
  span placeholder;
  const char *word;
} binding;

typedef LIST(binding) bindings;

typedef struct linker {
  job *job;
  const emit_options *options;
  LIST(section) sections;
  LIST(span) seen;
  text out;
} linker;

static span span_of(const char *string) { return (span){string, string + strlen(string)}; }
static size_t span_length(span s) { return (size_t)(s.end - s.start); }

static bool same(span a, span b) {
  return span_length(a) == span_length(b) && memcmp(a.start, b.start, span_length(a)) == 0;
}

static bool is(span s, const char *word) { return same(s, span_of(word)); }

// Takes the text before the next separator off the front of `rest`.
static span take(span *rest, char separator) {
  const char *found = memchr(rest->start, separator, span_length(*rest));
  span word = {rest->start, found ? found : rest->end};
  rest->start = found ? found + 1 : rest->end;
  return word;
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool in_word(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// The type that a word such as f32 or f32x8 names, or IR_TYPE_COUNT. A scalar has no lanes.
static ir_type parse_type(span word, int *lanes) {
  span element = take(&word, 'x');
  *lanes = span_length(word) && is_digit(*word.start) ? atoi(word.start) : 0;
  if (!*lanes && element.end != word.end) return IR_TYPE_COUNT;
  ir_type type = 0;
  while (type < IR_TYPE_COUNT && !is(element, ir_type_name(type))) type++;
  // There are no vectors of half floats, though PTX has such words.
  return *lanes && ir_is_half(type) ? IR_TYPE_COUNT : type;
}

static bool in_class(span class, ir_type type) {
  return is(class, "any") || is(class, ir_type_name(type)) || (is(class, "number") && type != IR_BOOL) ||
         (is(class, "integer") && ir_is_integer(type)) || (is(class, "signed") && ir_is_signed(type)) ||
         (is(class, "unsigned") && ir_is_integer(type) && !ir_is_signed(type)) ||
         (is(class, "float") && ir_is_float(type)) || (is(class, "small") && ir_type_size(type) < 4);
}

static ir_type resized(ir_type type, int size) {
  if (ir_is_float(type)) return size == 8 ? IR_F64 : IR_F32;
  return (ir_is_signed(type) ? IR_I8 : IR_U8) + (size >= 2) + (size >= 4) + (size >= 8);
}

static void bind(linker *l, bindings *bound, const char *placeholder, const char *word) {
  PUSH(l->job, *bound, ((binding){span_of(placeholder), word}));
}

static const char *lookup(bindings bound, span placeholder) {
  for (int i = 0; i < bound.count; i++)
    if (same(bound.items[i].placeholder, placeholder)) return bound.items[i].word;
  return NULL;
}

static void bind_type(linker *l, bindings *bound, ir_type type, int lanes) {
  job *j = l->job;
  int size = ir_type_size(type);
  const struct {
    const char *scalar, *vector;
    ir_type type;
  } kin[] = {{"T", "V", type},
             {"U", "UV", resized(IR_U8, size)},
             {"I", "IV", resized(IR_I8, size)},
             {"W", "WV", size == 8 ? IR_U64 : IR_U32},
             {"TWICE", "TWICEV", resized(type, size * 2)}};
  for (size_t i = 0; i < COUNT_OF(kin); i++) {
    bind(l, bound, kin[i].scalar, ir_type_name(kin[i].type));
    if (lanes) bind(l, bound, kin[i].vector, job_format(j, "%sx%d", ir_type_name(kin[i].type), lanes));
  }
  bind(l, bound, "BITS", job_format(j, "%d", 8 * size));
  bind(l, bound, "SUFFIX", type == IR_F32 ? "f" : "");
  if (ir_is_integer(type)) {
    const char *highest = job_format(j, "(%s)%lluu", ir_type_name(type), (unsigned long long)ir_word_highest(type).u);
    bind(l, bound, "HIGHEST", highest);
    bind(l, bound, "LOWEST", ir_is_signed(type) ? job_format(j, "(-%s - 1)", highest) : "0");
  }
  int register_bytes = l->options->vector_bytes;
  bind(l, bound, "REGISTER", job_format(j, "%d", register_bytes));
  bind(l, bound, "WHOLE", job_format(j, "%sx%d", ir_type_name(type), register_bytes / size));
  if (!lanes) return;
  bind(l, bound, "LANES", job_format(j, "%d", lanes));
  bind(l, bound, "VECTOR", job_format(j, "%svec%d", ir_type_name(type), lanes));
  bind(l, bound, "BYTES", job_format(j, "%d", lanes * size));
  bind(l, bound, "ME", job_format(j, "i%d", 8 * register_bytes / lanes));
  bind(l, bound, "M", job_format(j, "i%dx%d", 8 * register_bytes / lanes, lanes));
  bind(l, bound, "BOOLV", job_format(j, "boolx%d", lanes));
  bind(l, bound, "WORDV", job_format(j, "i32x%d", lanes));
  text numbers = {.job = j};
  for (int lane = 0; lane < lanes; lane++) text_printf(&numbers, "%s%d", lane ? ", " : "", lane);
  bind(l, bound, "NUMBERS", text_string(&numbers));
  const char *other = lookup(*bound, span_of("A"));
  if (other) bind(l, bound, "AV", job_format(j, "%sx%d", other, lanes));
}

static bool match_word(linker *l, span pattern, span word, bindings *bound) {
  span placeholder = {pattern.start, pattern.start};
  if (memchr(pattern.start, '=', span_length(pattern))) placeholder = take(&pattern, '=');
  int lanes;
  ir_type type = parse_type(word, &lanes);
  if (is(placeholder, "V") != (type != IR_TYPE_COUNT && lanes > 0)) return false;
  while (span_length(pattern)) {
    span choice = take(&pattern, '|');
    if (type == IR_TYPE_COUNT ? !same(choice, word) : !in_class(choice, type)) continue;
    if (is(placeholder, "T") || is(placeholder, "V"))
      bind_type(l, bound, type, lanes);
    else if (span_length(placeholder))
      PUSH(l->job, *bound, ((binding){placeholder, job_string(l->job, word.start, span_length(word))}));
    return true;
  }
  return false;
}

static bool holds(const emit_options *options, span condition, bindings bound) {
  if (is(condition, "whole")) return strcmp(lookup(bound, span_of("V")), lookup(bound, span_of("WHOLE"))) == 0;
  if (is(condition, "vectors")) return options->vector_bytes >= 16;
  return (is(condition, "exact") && options->exact) || (is(condition, "fast") && !options->exact) ||
         (is(condition, "ptx") && options->ptx) || (is(condition, "libmvec") && options->vector_math);
}

static bool match(linker *l, span header, span name, bindings *bound) {
  while (span_length(name))
    if (!match_word(l, take(&header, ' '), take(&name, '_'), bound)) return false;
  if (span_length(header) && !is(take(&header, ' '), "if")) return false;
  while (span_length(header))
    if (!holds(l->options, take(&header, ' '), *bound)) return false;
  return true;
}

// The body without its comments and empty lines, and with its placeholders replaced.
static const char *instantiate(linker *l, span body, bindings bound) {
  text out = {.job = l->job};
  while (span_length(body)) {
    span line = take(&body, '\n');
    if (!span_length(line) || strncmp(line.start + strspn(line.start, " "), "//", 2) == 0) continue;
    for (const char *at = line.start; at < line.end;) {
      span word = {at, at + 1};
      while (in_word(*at) && in_word(*word.end)) word.end++;
      const char *value = lookup(bound, word);
      text_append(&out, value ? value : at, value ? strlen(value) : span_length(word));
      at = word.end;
    }
    text_add(&out, "\n");
  }
  return text_string(&out);
}

static void provide_all(linker *l, const char *code);

static void provide(linker *l, span name) {
  for (int i = 0; i < l->seen.count; i++)
    if (same(l->seen.items[i], name)) return;
  PUSH(l->job, l->seen, name);
  for (int i = 0; i < l->sections.count; i++) {
    bindings bound = {0};
    if (!match(l, l->sections.items[i].header, name, &bound)) continue;
    const char *code = instantiate(l, l->sections.items[i].body, bound);
    provide_all(l, code);
    text_add(&l->out, code);
    return;
  }
}

static void provide_all(linker *l, const char *code) {
  while (*code) {
    span name = {code, code}, last = name;
    for (; in_word(*name.end) || *name.end == '_'; name.end++)
      if (*name.end == '_') last.start = name.end + 1;
    last.end = name.end;
    code = *name.end ? name.end + 1 : name.end;
    int lanes;
    if (span_length(last) >= 2 && parse_type(last, &lanes) != IR_TYPE_COUNT && (lanes || last.start != name.start))
      provide(l, name);
  }
}

static void read_prelude(linker *l, const char *path) {
  const source_file *file = embedded_file(path);
  if (!file) job_fail(l->job, FAILURE_INTERNAL, (position){0}, "the library was built without %s", path);
  static const char marker[] = "\n//@ ";
  for (const char *at = strstr(file->text, marker); at;) {
    span body = {at + strlen(marker), file->text + file->length};
    at = strstr(body.start, marker);
    if (at) body.end = at;
    span header = take(&body, '\n');
    PUSH(l->job, l->sections, ((section){header, body}));
  }
}

const char *emit_link(job *j, const char *const *preludes, const emit_options *options, const char *kernels) {
  linker l = {.job = j, .options = options, .out = {.job = j}};
  for (; *preludes; preludes++) read_prelude(&l, *preludes);
  for (int i = 0; i < l.sections.count; i++) {
    bindings none = {0};
    if (match(&l, l.sections.items[i].header, span_of("start"), &none))
      text_add(&l.out, instantiate(&l, l.sections.items[i].body, none));
  }
  provide_all(&l, kernels);
  text_add(&l.out, kernels);
  return text_string(&l.out);
}
