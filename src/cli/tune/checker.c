// What the search asks of the checker: the fillings of a sketch, and whether a variant is wrong on some other input.
#include <string.h>

#include "cli/expectation.h"
#include "cli/progress.h"
#include "cli/tune/tune.h"
#include "hone_check.h"
#include "lang/lexer.h"

#ifdef HONE_HAVE_Z3

// The library's calls must return, so they only copy.
static const char *keep(arena *memory, const char *string) {
  char *copy = arena_alloc(memory, strlen(string) + 1);
  return copy ? memcpy(copy, string, strlen(string) + 1) : NULL;
}

typedef struct collection {
  arena *memory;
  filling *items;
  int count;
} collection;

static void keep_filling(void *data, const hone_filling *found) {
  collection *c = data;
  c->items[c->count++] = (filling){keep(c->memory, found->source), keep(c->memory, found->choices),
                                   found->verdict != HONE_PROVED, keep(c->memory, found->checked)};
}

int checker_fill(job *j, const char *path, int most, double seconds, filling *found) {
  collection c = {j->memory, found, 0};
  hone_synth_request request = {path, .most = most, .seconds = seconds, .found = keep_filling, .data = &c};
  hone_verdict verdict = HONE_UNKNOWN;
  char message[FAILURE_TEXT];
  progress_show("filling the holes of", path);
  hone_status status = hone_synth(&request, &verdict, message, sizeof message);
  if (status != HONE_OK) cli_fail_check(j, status, message);
  if (!c.count) job_fail(j, FAILURE_RUN, (position){0}, "%s", message);
  for (int i = 0; i < c.count; i++)
    if (!found[i].source || !found[i].choices) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
  return c.count;
}

// The main file with each of the variant's choices put first in its `tune`; NULL if that changes nothing.
static const char *variant_source(job *j, const form *f, const variant *v) {
  const char *source = f->files.items[0].text, *copied = source;
  text out = {.job = j};
  for (int i = 0; i < f->searched.count; i++) {
    const lang_tunable *t = &f->tunables.items[f->searched.items[i]];
    if (!v->choices[i] || strcmp(t->at.file->path, f->files.items[0].path) != 0) continue;
    const token *name = lex_file(j, t->at.file);
    while (name->line != t->at.line || name->column != t->at.column) name++;
    while (strcmp(name->text, "(") != 0) name++;
    text_append(&out, copied, (size_t)(source + name->to - copied));
    text_printf(&out, "%s,", lang_choice_text(j, t, v->choices[i]));
    copied = source + name->to;
  }
  if (copied == source) return NULL;
  text_add(&out, copied);
  return text_string(&out);
}

enum { MOST_FAULTS = 16 };

typedef struct faults {
  arena *memory;
  int count;
  struct {
    const char *property, *text;
  } items[MOST_FAULTS];
} faults;

static void keep_fault(void *data, const hone_finding *found) {
  faults *f = data;
  if (found->verdict != HONE_REFUTED || f->count == MOST_FAULTS) return;
  f->items[f->count].property = keep(f->memory, found->property);
  f->items[f->count].text = keep(f->memory, found->text);
  f->count += f->items[f->count].property && f->items[f->count].text;
}

// An entry that cannot be checked, such as a generic one, has none.
static faults find_faults(job *j, const search *s, const form *f, const char *source, double seconds) {
  faults found = {.memory = j->memory};
  char message[FAILURE_TEXT];
  hone_check(&(hone_check_request){f->files.items[0].path, source, s->entry, .seconds = seconds, .found = keep_fault,
                                   .data = &found, .only_first_choices = 1},
             message, sizeof message);
  return found;
}

const char *checker_refute(job *j, const search *s, const variant *v, double seconds) {
  const form *f = &s->forms.items[v->form];
  const char *source = variant_source(j, f, v);
  if (!source) return NULL;
  progress_show("checking", variant_text(j, s, v));
  faults own = find_faults(j, s, f, source, seconds);
  faults usual = own.count ? find_faults(j, s, f, f->files.items[0].text, seconds) : own;
  progress_end();
  for (int i = 0; i < own.count; i++) {
    bool is_new = true;
    for (int k = 0; k < usual.count; k++) is_new &= strcmp(own.items[i].property, usual.items[k].property) != 0;
    if (is_new)
      return job_format(j, "the checker refutes `%s` on another input: %.*s", own.items[i].property,
                        (int)strcspn(own.items[i].text, "\n"), own.items[i].text);
  }
  return NULL;
}

#else

int checker_fill(job *j, const char *path, int most, double seconds, filling *found) {
  (void)most, (void)seconds, (void)found;
  REFUSE(j, "%s has holes, and this build has no prover: install libz3-dev and build Hone again", path);
}

const char *checker_refute(job *j, const search *s, const variant *v, double seconds) {
  (void)j, (void)s, (void)v, (void)seconds;
  return NULL;
}

#endif
