// `hone check`, and the `// check:` comments of `hone test`.
#include <string.h>

#include "cli/expectation.h"
#include "hone_check.h"

#ifdef HONE_HAVE_Z3

void cli_fail_check(job *j, hone_status status, const char *message) {
  job_fail(j, (failure_kind)status, (position){0}, "%s", message);
}

static void check_or_fail(job *j, const hone_check_request *request) {
  char error[FAILURE_TEXT];
  hone_status status = hone_check(request, error, sizeof error);
  if (status != HONE_OK) cli_fail_check(j, status, error);
}

enum { NAME_TEXT = 128, LINE_TEXT = 1024 };

// Findings of one function that say the same share a line, so each waits here for the next.
typedef struct listing {
  bool as_json;
  int counts[HONE_UNKNOWN + 1];
  char entry[NAME_TEXT], properties[NAME_TEXT], text[LINE_TEXT];
  hone_verdict verdict;
} listing;

static void print_line(const char *properties, hone_verdict verdict, const char *text) {
  printf("  %-8s %s", hone_verdict_name(verdict), properties);
  const char *lead = verdict == HONE_REFUTED ? "\n    " : ": ";
  for (const char *line = text; *line; line += *line == '\n', lead = "\n    ") {
    int length = (int)strcspn(line, "\n");
    printf("%s%.*s", lead, length, line);
    line += length;
  }
  putchar('\n');
}

static void flush_line(listing *l) {
  if (*l->properties) print_line(l->properties, l->verdict, l->text);
  *l->properties = '\0';
}

static void list_finding(void *data, const hone_finding *found) {
  listing *l = data;
  if (found->is_of_helper) {
    fprintf(stderr, "hone: note: by itself, the helper `%s` fails `%s`; name it after the file to see how\n",
            found->entry, found->property);
    return;
  }
  l->counts[found->verdict]++;
  if (l->as_json) {
    puts(found->json);
    fflush(stdout);
    return;
  }
  bool is_new = strncmp(l->entry, found->entry, sizeof l->entry - 1) != 0;
  if (is_new || found->verdict != l->verdict || strcmp(found->text, l->text) != 0) flush_line(l);
  if (is_new) puts(found->entry);
  snprintf(l->entry, sizeof l->entry, "%s", found->entry);
  if (strlen(found->text) >= sizeof l->text) {
    print_line(found->property, found->verdict, found->text);
    return;
  }
  size_t used = strlen(l->properties);
  snprintf(l->properties + used, sizeof l->properties - used, "%s%s", used ? ", " : "", found->property);
  snprintf(l->text, sizeof l->text, "%s", found->text);
  l->verdict = found->verdict;
}

static int check(job *j, invocation *call) {
  listing l = {.as_json = call->options[OPTION_JSON] != NULL};
  hone_check_request request = {.path = call->words.items[0],
                                .seconds = cli_seconds(j, call, OPTION_TIMEOUT, 0),
                                .found = list_finding,
                                .data = &l};
  if (call->settings.count)
    request.source = lang_source_of(lang_load(j, request.path, NULL, cli_settings(j, call), NULL));
  if (call->words.count > 1) request.entry = call->words.items[1];
  check_or_fail(j, &request);
  flush_line(&l);
  if (!l.counts[HONE_PROVED] && !l.counts[HONE_BOUNDED] && !l.counts[HONE_REFUTED] && !l.counts[HONE_UNKNOWN]) {
    fprintf(stderr, "hone: nothing was checked: %s has no function whose parameters all have plain types\n",
            request.path);
    return EXIT_UNDECIDED;
  }
  return l.counts[HONE_REFUTED] ? EXIT_FAILED : l.counts[HONE_UNKNOWN] ? EXIT_UNDECIDED : 0;
}

typedef struct outcome {
  bool found;
  hone_verdict verdict;
  char text[LINE_TEXT];
} outcome;

static void note_finding(void *data, const hone_finding *found) {
  outcome *o = data;
  *o = (outcome){true, found->verdict, ""};
  snprintf(o->text, sizeof o->text, "%s%.*s", *found->text ? ": " : "", (int)strcspn(found->text, "\n"), found->text);
}

void expect_check(job *j, void *data) {
  const expectation *e = data;
  hone_verdict wanted = HONE_PROVED;
  while (e->count == 3 && wanted <= HONE_UNKNOWN && strcmp(hone_verdict_name(wanted), e->words[2]) != 0) wanted++;
  if (e->count != 3 || wanted > HONE_UNKNOWN)
    MALFORMED(j, e, "write `// check: ENTRY PROPERTY VERDICT`, with the verdict proved, bounded, refuted or unknown");
  outcome got = {0};
  char error[FAILURE_TEXT];
  hone_check_request request = {e->at.file->path, .entry = e->words[0], .property = e->words[1], .found = note_finding,
                                .data = &got};
  if (hone_check(&request, error, sizeof error) != HONE_OK) MALFORMED(j, e, "%.1200s", error);
  if (!got.found)
    MALFORMED(j, e, "`%s` %s", e->words[0],
              strcmp(e->words[1], "equal") ? "has no such rule" : "implements no other function");
  if (got.verdict != wanted && !(wanted == HONE_BOUNDED && got.verdict == HONE_PROVED))
    UNMET(j, e, "expected %s, but got %s%s", e->words[2], hone_verdict_name(got.verdict), got.text);
}

#else

static int check(job *j, invocation *call) {
  (void)call;
  REFUSE(j, "this build has no prover: install libz3-dev and build Hone again");
}

#endif

const command check_command = {
    .name = "check",
    .usage = "FILE [ENTRY] [--json] [--timeout S] [--set NAME=V]...",
    .summary = "Prove functions safe, and equal to those that they implement",
    .details = "  proved    holds for all sizes and values\n"
               "  bounded   holds for all values, at the sizes that are listed\n"
               "  refuted   the interpreter has run the counterexample that is shown (exit status 1)\n"
               "  unknown   neither was shown, for the reason that is given (exit status 3)\n",
    .options = ALLOW(OPTION_JSON) | ALLOW(OPTION_TIMEOUT) | ALLOW(OPTION_SET),
    .least_words = 1,
    .most_words = 2,
    .run = check,
};
