// `hone test`: finds the expectations in files' comments, and counts those that are met.
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/expectation.h"
#include "cli/io/json.h"
#include "cli/progress.h"
#include "cli/ranks.h"

enum { LARGEST_SOURCE = 1 << 26 };

static void expect_refusal(job *j, void *data) {
  const expectation *e = data;
  char *end = NULL;
  long line = e->count == 1 ? strtol(e->words[0], &end, 10) : 0;
  if (line <= 0 || *end) MALFORMED(j, e, "write `// error: LINE`, with the number of the line that is refused");
  if (hone_load_file(e->call->ctx, e->at.file->path) == 0) UNMET(j, e, "the file was accepted");
  const char *message = hone_error(e->call->ctx);
  if (hone_error_status() != HONE_ERROR_REFUSED || hone_error_line() != line)
    UNMET(j, e, "expected a refusal at line %ld, but got: %.1200s", line, message);
}

static const struct expectation_kind {
  const char *label;
  void (*run)(job *, void *);
  const char *missing; // without `run`, why it is skipped
} kinds[] = {
    {"test:", expect_result, NULL}, {"plan:", expect_plan, NULL},         {"error:", expect_refusal, NULL},
#ifdef HONE_HAVE_Z3
    {"check:", expect_check, NULL}, {"synth:", expect_no_solution, NULL},
#else
    {"check:", NULL, "this build has no prover: install libz3-dev and build Hone again"},
    {"synth:", NULL, "this build has no prover: install libz3-dev and build Hone again"},
#endif
};

typedef LIST(expectation) expectations;

// One slip of the keys apart, whatever the case: a letter added, dropped or changed, or two swapped.
static bool is_near(const char *word, size_t length, const char *label) {
  size_t size = strlen(label) - 1, same = 0;
  while (same < length && same < size && strncasecmp(word + same, label + same, 1) == 0) same++;
  while (length > same && size > same && strncasecmp(word + length - 1, label + size - 1, 1) == 0) length--, size--;
  if (length - same <= 1 && size - same <= 1) return true;
  return length - same == 2 && size - same == 2 && word[same] == label[same + 1] && word[same + 1] == label[same];
}

// Whether the words would make sense after the label, so that prose such as `// Test the edges` is left alone.
static bool reads_as(const char *label, const expectation *e) {
  static const char *const verdicts[] = {"proved", "bounded", "refuted", "unknown"};
  if (strcmp(label, "error:") == 0) return e->count == 1 && !e->words[0][strspn(e->words[0], "0123456789")];
  if (strcmp(label, "synth:") == 0) return e->count == 1 && strcmp(e->words[0], "none") == 0;
  for (size_t i = 0; e->count == 3 && i < COUNT_OF(verdicts); i++)
    if (strcmp(e->words[2], verdicts[i]) == 0) return strcmp(label, "check:") == 0;
  for (int i = 2; i < e->count && strcmp(label, "plan:") == 0; i++)
    if (strcmp(e->words[i], "->") == 0) return strstr(" cpu cuda opencl vulkan metal ", e->words[1]) && e->words[1][1];
  for (int i = 2; i < e->count && strcmp(label, "test:") == 0; i++) {
    const char *arrow = e->words[i - 1], *value = e->words[i];
    bool is_value = io_json_is_scalar(value) || strchr("[{", *value) || strcmp(value, "error") == 0;
    if (is_value && (strcmp(arrow, "->") == 0 || strcmp(arrow, "~>") == 0)) return true;
  }
  return false;
}

static void split_words(job *j, const char *start, expectation *e) {
  LIST(const char *) words = {0};
  char *rest = job_string(j, start, strcspn(start, "\n"));
  for (const char *word; (word = strsep(&rest, " \t\r"));)
    if (*word) PUSH(j, words, word);
  e->count = words.count;
  e->words = words.items;
}

static void refuse_misspelling(job *j, expectation e, const char *comment) {
  const char *word = comment + strspn(comment, " \t/!");
  size_t length = strcspn(word, " \t\r\n:;");
  split_words(j, word + length + strspn(word + length, " \t:;"), &e);
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    if (is_near(word, length, kinds[i].label) && reads_as(kinds[i].label, &e))
      MALFORMED(j, &e, "this comment looks like an expectation, which starts with `// %s`", kinds[i].label);
}

static void read_comment(job *j, expectation e, const char *comment, expectations *found) {
  comment += strspn(comment, " \t");
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    if (strncmp(comment, kinds[i].label, strlen(kinds[i].label)) == 0) e.kind = &kinds[i];
  // A second `//` comments an expectation out.
  if (!e.kind && strncmp(comment, "//", 2) != 0) refuse_misspelling(j, e, comment);
  if (!e.kind) return;
  split_words(j, comment + strlen(e.kind->label), &e);
  PUSH(j, *found, e);
}

static expectations find_expectations(job *j, invocation *call, const char *path) {
  io_content content = io_read_file(j, path, LARGEST_SOURCE);
  source_file *file = NEW(j, source_file);
  *file = (source_file){path, content.bytes, .length = content.length};
  expectations found = {0};
  int line = 1;
  bool in_block = false;
  for (const char *at = file->text, *start = at; *at; at++) {
    if (*at == '\n') {
      line++;
      start = at + 1;
    } else if (strncmp(at, in_block ? "*/" : "/*", 2) == 0) {
      in_block = !in_block;
      at++;
    } else if (!in_block && strncmp(at, "//", 2) == 0) {
      read_comment(j, (expectation){call, {file, NULL, line, (int)(at - start) + 1}, NULL, 0, NULL}, at + 2, &found);
      at += strcspn(at, "\n") - 1;
    }
  }
  return found;
}

typedef struct suite {
  invocation *call;
  const char *path;
  int passed, failed, skipped, status;
  bool is_spmd;
} suite;

static void count_failure(suite *s, const failure *why) {
  int status = cli_report(why);
  if (status > s->status) s->status = status;
  s->failed++;
}

static void test_file(job *j, void *data) {
  suite *s = data;
  expectations all = find_expectations(j, s->call, s->path);
  bool must_load = true;
  for (int i = 0; i < all.count; i++)
    must_load &= all.items[i].kind->run != expect_refusal && strcmp(all.items[i].kind->label, "synth:") != 0;
  if (must_load) cli_require(j, s->call, hone_load_file(s->call->ctx, s->path) == 0);
  text notes = {.job = j};
  if (!all.count) text_printf(&notes, "%s has no expectations, such as `// test: ENTRY ARG -> VALUE`\n", s->path);
  for (int i = 0; i < all.count; i++) {
    expectation *e = &all.items[i];
    failure why = {0};
    progress_show("testing", job_format(j, "%s:%d", s->path, e->at.line));
    if (!e->kind->run) {
      text_printf(&notes, "%s:%d: skipped: %s\n", s->path, e->at.line, e->kind->missing);
      s->skipped++;
    } else if (cli_try(&why, e->kind->run, e)) {
      s->passed++;
    } else {
      count_failure(s, &why);
    }
  }
  cli_print_notes(&notes);
}

static void look_for_spmd(job *j, void *data) {
  suite *s = data;
  expectations all = find_expectations(j, s->call, s->path);
  LIST(const char *) entries = {0};
  for (int i = 0; i < all.count; i++)
    if (all.items[i].kind->run == expect_result && all.items[i].count) PUSH(j, entries, all.items[i].words[0]);
  s->is_spmd = cli_reaches_spmd(s->path, entries.items, entries.count);
}

static int test(job *j, invocation *call) {
  suite s = {.call = call};
  for (int i = 0; i < call->words.count && cli_is_launched() && !s.is_spmd; i++) {
    s.path = call->words.items[i];
    cli_try(&(failure){0}, look_for_spmd, &s);
  }
  cli_join_ranks(j, call, s.is_spmd);
  for (int i = 0; i < call->words.count; i++) {
    // A context for each file, so that none sees another's declarations.
    cli_open(j, call, call->options[OPTION_DEVICE]);
    s.path = call->words.items[i];
    failure why = {0};
    if (!cli_try(&why, test_file, &s)) count_failure(&s, &why);
  }
  progress_end();
  if (!s.passed && !s.failed && !s.skipped) REFUSE(j, "there are no expectations, so nothing was tested");
  if (cli_is_first_rank(call))
    printf("%d passed, %d failed%s\n", s.passed, s.failed, s.skipped ? job_format(j, ", %d skipped", s.skipped) : "");
  return s.status;
}

const command test_command = {
    .name = "test",
    .usage = "FILE... [--device D] [--exact] [--distribute]",
    .summary = "Run the expectations in files' comments",
    .details = "  // test: ENTRY ARG... -> VALUE...      equal; values are JSON without spaces\n"
               "  // test: ENTRY ARG... ~> VALUE...      within a relative error of 1e-5\n"
               "  // test: ENTRY ARG... -> error WORD    a run-time error whose message has WORD\n"
               "  // plan: ENTRY DEVICE -> STEP...        the kernels that `hone explain` finds\n"
               "  // check: ENTRY PROPERTY VERDICT       what `hone check` finds\n"
               "  // synth: none                         no filling of the holes works\n"
               "  // error: LINE                         the file is refused, at that line\n",
    .options = ALLOW(OPTION_DEVICE) | ALLOW(OPTION_EXACT) | ALLOW(OPTION_DISTRIBUTE),
    .least_words = 1,
    .most_words = INT_MAX,
    .run = test,
};
