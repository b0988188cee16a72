// The comments that `hone test` runs, such as `// test: double [1,2] -> [2,4]`.
#ifndef HONE_CLI_EXPECTATION_H
#define HONE_CLI_EXPECTATION_H

#include "cli/cli.h"

typedef struct expectation {
  invocation *call; // its context has the file loaded
  position at;
  const struct expectation_kind *kind;
  int count;
  const char **words; // those after the colon
} expectation;

// Each kind is a row of the table in test.c. Its function takes an expectation, and fails the job with UNMET if that
// is not met, or with MALFORMED if it makes no sense.
#define UNMET(j, e, ...) job_fail(j, FAILURE_RUN, (e)->at, __VA_ARGS__)
#define MALFORMED(j, e, ...) job_fail(j, FAILURE_REFUSED, (e)->at, __VA_ARGS__)

void expect_result(job *j, void *data);
void expect_plan(job *j, void *data);
// NaN equals NaN. `nearly` allows a relative error.
bool is_expected_value(job *j, const expectation *e, const io_value *value, const char *json, bool nearly);
// Only in a build with the prover.
void expect_check(job *j, void *data);
void expect_no_solution(job *j, void *data);
// Fails the job with what a call of the checker's library has given.
_Noreturn void cli_fail_check(job *j, hone_status status, const char *message);

#endif
