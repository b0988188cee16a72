// `hone view`: checks a capture and writes the viewer with it inside.
#include <string.h>
#include <sys/stat.h>

#include "cli/capture.h"
#include "cli/cli.h"
#include "cli/io/output.h"
#include "profile/profile_format.h"

// A browser's strings hold little more.
enum { MOST_BYTES = 400 << 20 };

static source_file load_capture(job *j, const char *path) {
  io_content content = io_read_file(j, path, MOST_BYTES);
  cli_check_capture(j, content);
  return (source_file){content.name, content.bytes, .length = content.length};
}

static const char *default_page(job *j, const char *path) {
  if (strcmp(path, "-") == 0) return "profile.html";
  const char *dot = strrchr(path, '.');
  size_t stem = dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path);
  return job_format(j, "%.*s.html", (int)stem, path);
}

static bool is_same_file(const char *a, const char *b) {
  struct stat first, second;
  return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

static int view(job *j, invocation *call) {
  const char *output = call->options[OPTION_OUTPUT];
  const char *path = output ? output : default_page(j, call->words.items[0]);
  source_file *captures = NEW_ARRAY(j, source_file, call->words.count);
  for (int i = 0; i < call->words.count; i++) {
    captures[i] = load_capture(j, call->words.items[i]);
    if (is_same_file(path, call->words.items[i])) REFUSE(j, "the page would overwrite the capture %s", path);
  }
  text page = {.job = j};
  profile_write_page(&page, call->words.count, captures);
  io_write_text(j, path, text_string(&page));
  if (!output) printf("%s\n", path);
  return 0;
}

const command view_command = {
    .name = "view",
    .usage = "PROFILE [BASELINE] [-o PAGE.html]",
    .summary = "Write a page that shows a profile's timeline",
    .details =
        "PROFILE is a CSV capture, such as `hone run --profile` writes. With BASELINE, an earlier one, the page\n"
        "compares the two. The page holds everything, and opens in a browser without a network. Without -o it\n"
        "is PROFILE with the ending .html, and its path is printed.\n",
    .options = ALLOW(OPTION_OUTPUT),
    .least_words = 1,
    .most_words = 2,
    .run = view,
};
