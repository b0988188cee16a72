// The options of all commands, and their parser.
#include <string.h>

#include "cli/cli.h"
#include "cli/io/json.h"

static const struct {
  const char *name;
  const char *value; // NULL if it takes none
  const char *help;
} options[OPTION_COUNT] = {
    [OPTION_EXPRESSION] = {"-e", "FUNCTION", "run this lambda or built-in function"},
    [OPTION_OUTPUT] = {"-o", "OUT", "write here"},
    [OPTION_DEVICE] = {"--device", "D",
                       "auto, ref, cpu, cuda[:N], opencl[:N], vulkan[:N] or metal; else $HONE_DEVICE, or auto"},
    [OPTION_EXACT] = {"--exact", NULL, "give the reference's bits for + - * / sqrt and reductions"},
    [OPTION_TARGET] = {"--target", "T", "ir, c, cuda, sm_80, sm_90a, opencl, glsl or metal"},
    [OPTION_AFTER] = {"--after", "PASS", "print the IR after this pass; `host` is the last"},
    [OPTION_JSON] = {"--json", NULL, "print one JSON object a line"},
    [OPTION_TIMEOUT] = {"--timeout", "S",
                        "give up after this many seconds: 30 for each function of `check`, 60 for `synth`"},
    [OPTION_BUDGET] = {"--budget", "S", "search for at most this many seconds; the default is 60"},
    [OPTION_DISTRIBUTE] = {"--distribute", NULL, "split a plain function's arrays among the ranks of mpirun"},
    [OPTION_CHECKPOINT] = {"--checkpoint", "C", "with --distribute, save the outermost loop's state in this file"},
    [OPTION_EVERY] = {"--every", "S", "the seconds between checkpoints; the default is 600"},
    [OPTION_RESUME] = {"--resume", "C", "go on from this checkpoint, on any number of ranks"},
    [OPTION_RATE] = {"--rate", "HZ", "the sample rate of sound outputs; else that of the inputs, or 48000"},
    [OPTION_SET] = {"--set", "NAME=V", "give the file's const NAME this value; it may be repeated"},
    [OPTION_TRAP_NAN] = {"--trap-nan", NULL, "stop where a NaN or an infinity is first made from finite values"},
    [OPTION_PROFILE] = {"--profile", "OUT",
                        "record a profile: .csv for `hone view`, .html as a page, .json for Perfetto"},
};

static void add_usage(text *out, const command *c) {
  const char *lead = "usage:";
  for (const char *form = c->usage; form; lead = "\n      ") {
    int length = (int)strcspn(form, "\n");
    text_printf(out, "%s hone %s%s%.*s", lead, c->name, length ? " " : "", length, form);
    form = form[length] ? form + length + 1 : NULL;
  }
}

void cli_print_help(job *j, const command *c) {
  text usage = {.job = j};
  add_usage(&usage, c);
  printf("%s\n\n%s\n", c->summary, text_string(&usage));
  if (c->details) printf("\n%s", c->details);
  if (c->options) putchar('\n');
  for (int i = 0; i < OPTION_COUNT; i++) {
    if (!(c->options & ALLOW(i))) continue;
    printf("  %-14s %s\n", job_format(j, "%s %s", options[i].name, options[i].value ? options[i].value : ""),
           options[i].help);
  }
}

void cli_misuse(job *j, const invocation *call, const char *message) {
  text usage = {.job = j};
  add_usage(&usage, call->command);
  REFUSE(j, "%s\n%s", message, text_string(&usage));
}

double cli_seconds(job *j, const invocation *call, option which, double usual) {
  const char *given = call->options[which], *end = NULL;
  if (!given) return usual;
  double seconds = parse_float(given, &end, false);
  if (*end || !(seconds > 0))
    cli_misuse(j, call, job_format(j, "%s takes a positive number of seconds", options[which].name));
  return seconds;
}

static option find_option(job *j, const invocation *call, const char *name) {
  for (int i = 0; i < OPTION_COUNT; i++)
    if (call->command->options & ALLOW(i) && strcmp(options[i].name, name) == 0) return (option)i;
  cli_misuse(j, call, job_format(j, "`hone %s` has no option %s", call->command->name, name));
}

// Takes the option that is the first word, and gives the number of words that it spans.
static int take_option(job *j, invocation *call, int count, char **words) {
  const char *equals = words[0][1] == '-' ? strchr(words[0], '=') : NULL;
  const char *name = equals ? job_string(j, words[0], (size_t)(equals - words[0])) : words[0];
  option which = find_option(j, call, name);
  bool takes_next = options[which].value && !equals;
  const char *value = equals ? equals + 1 : takes_next && count > 1 ? words[1] : "";
  if (equals && !options[which].value) cli_misuse(j, call, job_format(j, "%s takes no value", name));
  if (options[which].value && !*value) cli_misuse(j, call, job_format(j, "%s needs a value", name));
  if (call->options[which] && which != OPTION_SET && !(which == OPTION_OUTPUT && call->command->many_outputs))
    cli_misuse(j, call, job_format(j, "%s is given twice", name));
  call->options[which] = value;
  if (which == OPTION_OUTPUT) PUSH(j, call->outputs, value);
  if (which == OPTION_SET && !strchr(value, '='))
    cli_misuse(j, call, "--set takes a name and a value, as in --set N=128");
  if (which == OPTION_SET) PUSH(j, call->settings, value);
  return 1 + takes_next;
}

bool cli_parse(job *j, invocation *call, int count, char **words) {
  bool only_words = false;
  for (int i = 0; i < count;) {
    const char *word = words[i];
    if (only_words || word[0] != '-' || !word[1] || io_json_is_scalar(word)) {
      PUSH(j, call->words, word);
      i++;
    } else if (strcmp(word, "--") == 0) {
      only_words = true;
      i++;
    } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
      return false;
    } else {
      i += take_option(j, call, count - i, words + i);
    }
  }
  const command *c = call->command;
  if (call->words.count < c->least_words) cli_misuse(j, call, "an argument is missing");
  if (call->words.count > c->most_words)
    cli_misuse(j, call, job_format(j, "`%s` is one argument too many", call->words.items[c->most_words]));
  return true;
}
