// Reads and writes the text of a tuning file.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "store/tuning.h"

enum { VERSION = 1, FINGERPRINT_DIGITS = 16, MOST_DIGITS = 9, MOST_RECORDS = 10000 };

static void add_remark(text *out, const char *remark) {
  if (remark) text_printf(out, "# %.*s\n", (int)strcspn(remark, "\r\n"), remark);
}

const char *tuning_text(job *j, const tuning *t) {
  text out = {.job = j};
  text_printf(&out, "hone tuning %d\n", VERSION);
  add_remark(&out, t->remark);
  text_printf(&out, "program %016" PRIx64 "\ndevice %s\n", t->program, t->device);
  for (int i = 0; i < t->choices.count; i++) {
    add_remark(&out, t->choices.items[i].remark);
    text_printf(&out, "choice %d %d\n", t->choices.items[i].tunable + 1, t->choices.items[i].choice + 1);
  }
  for (int i = 0; i < t->functions.count; i++)
    for (int knob = 0; knob < IR_KNOB_COUNT; knob++) {
      const tuned_function *f = &t->functions.items[i];
      if (f->schedule.values[knob])
        text_printf(&out, "schedule %s %s %d\n", f->name, ir_knobs[knob].name, (int)f->schedule.values[knob]);
    }
  if (t->is_bounded) text_add(&out, "bounded\n");
  if (t->is_bounded && t->checked) text_printf(&out, "checked %s\n", t->checked);
  for (const char *line = t->filling; line && *line;) {
    size_t length = strcspn(line, "\n"), shown = length;
    while (shown && line[shown - 1] == '\r') shown--;
    text_printf(&out, "source%s%.*s\n", shown ? " " : "", (int)shown, line);
    line += length + (line[length] != '\0');
  }
  text_add(&out, "end\n");
  return text_string(&out);
}

typedef struct reader {
  job *job;
  tuning *made;
  const char *next, *end;
  int number; // of the line
  char *rest; // of the line
  text filling;
} reader;

static _Noreturn void refuse(const reader *r, const char *problem) {
  job_fail(r->job, FAILURE_REFUSED, (position){0},
           "%s, line %d: %s; mend the tuning file, or delete it and run `hone tune` again", r->made->path, r->number,
           problem);
}

// Skips empty lines and comments. False at the end.
static bool next_line(reader *r) {
  while (r->next < r->end) {
    const char *newline = memchr(r->next, '\n', (size_t)(r->end - r->next)), *start = r->next;
    size_t length = (size_t)((newline ? newline : r->end) - start);
    r->next += length + (newline != NULL);
    r->number++;
    if (memchr(start, '\0', length)) refuse(r, "this is no text");
    while (length && start[length - 1] == '\r') length--;
    if (!length || *start == '#') continue;
    r->rest = job_string(r->job, start, length);
    return true;
  }
  return false;
}

static const char *next_word(reader *r) {
  char *word = r->rest;
  r->rest += strcspn(word, " ");
  if (*r->rest) *r->rest++ = '\0';
  return word;
}

static void end_line(const reader *r) {
  if (r->rest[strspn(r->rest, " \t")]) refuse(r, "the line goes on after its last value");
}

static int next_number(reader *r) {
  const char *word = next_word(r);
  size_t digits = strspn(word, "0123456789");
  long number = digits <= MOST_DIGITS && !word[digits] ? strtol(word, NULL, 10) : 0;
  if (!number) refuse(r, "a positive number is missing");
  return (int)number;
}

static void expect_line(reader *r, const char *word) {
  if (!next_line(r) || strcmp(next_word(r), word) != 0)
    refuse(r, job_format(r->job, "expected a line that starts with `%s`", word));
}

static void read_head(reader *r) {
  if (!next_line(r) || strcmp(next_word(r), "hone") != 0 || strcmp(next_word(r), "tuning") != 0)
    refuse(r, "expected `hone tuning` and a version");
  int version = next_number(r);
  if (version > VERSION)
    job_fail(r->job, FAILURE_REFUSED, (position){0},
             "%s has format version %d, and this Hone reads up to %d; use a newer Hone, or set HONE_TUNING=off",
             r->made->path, version, VERSION);
  end_line(r);
  expect_line(r, "program");
  const char *digits = next_word(r);
  if (strlen(digits) != FINGERPRINT_DIGITS || strspn(digits, "0123456789abcdef") != FINGERPRINT_DIGITS)
    refuse(r, "expected 16 hexadecimal digits");
  r->made->program = strtoull(digits, NULL, 16);
  end_line(r);
  expect_line(r, "device");
  r->made->device = r->rest;
}

static void read_choice(reader *r) {
  tuned_choice read = {.tunable = next_number(r) - 1};
  read.choice = next_number(r) - 1;
  end_line(r);
  for (int i = 0; i < r->made->choices.count; i++)
    if (r->made->choices.items[i].tunable == read.tunable) refuse(r, "this `tune` already has a choice");
  PUSH(r->job, r->made->choices, read);
}

static void read_schedule(reader *r) {
  const char *function = next_word(r), *name = next_word(r);
  int knob = ir_find_knob(name);
  if (knob < 0) refuse(r, job_format(r->job, "`%.60s` is no parameter of a schedule", name));
  int value = next_number(r);
  if (!ir_knob_takes(knob, value)) refuse(r, job_format(r->job, "%s cannot be %d", name, value));
  end_line(r);
  int place = 0;
  while (place < r->made->functions.count && strcmp(r->made->functions.items[place].name, function) != 0) place++;
  if (place == r->made->functions.count) PUSH(r->job, r->made->functions, ((tuned_function){.name = function}));
  int32_t *set = &r->made->functions.items[place].schedule.values[knob];
  if (*set) refuse(r, job_format(r->job, "%s is given twice", name));
  *set = value;
}

tuning *tuning_parse(job *j, const char *path, const char *bytes, size_t length) {
  reader r = {.job = j, .made = NEW(j, tuning), .next = bytes, .end = bytes + length, .filling.job = j};
  r.made->path = path;
  if (length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0) r.next += 3;
  read_head(&r);
  for (;;) {
    if (!next_line(&r)) refuse(&r, "the file stops before its `end`");
    if (r.made->choices.count + r.made->functions.count > MOST_RECORDS) refuse(&r, "there are too many records");
    const char *kind = next_word(&r);
    if (strcmp(kind, "end") == 0) break;
    if (strcmp(kind, "choice") == 0)
      read_choice(&r);
    else if (strcmp(kind, "schedule") == 0)
      read_schedule(&r);
    else if (strcmp(kind, "bounded") == 0 && !*r.rest)
      r.made->is_bounded = true;
    else if (strcmp(kind, "checked") == 0)
      r.made->checked = job_format(j, "%s", r.rest);
    else if (strcmp(kind, "source") == 0)
      text_printf(&r.filling, "%s\n", r.rest);
    else
      refuse(&r, "expected `choice`, `schedule`, `bounded`, `checked`, `source` or `end`");
  }
  end_line(&r);
  if (next_line(&r)) refuse(&r, "the file goes on after its `end`");
  if (r.filling.length) r.made->filling = text_string(&r.filling);
  return r.made;
}
