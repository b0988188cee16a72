// Asks libmagic for a file's type and character set.
#include "cli/io/file_type.h"

#include <iconv.h>
#include <string.h>

#include "cli/io/array.h"

#ifdef HONE_HAVE_MAGIC
#include <magic.h>

// Gives `unknown` where libmagic has no answer.
static const char *ask(job *j, io_content content, int flags, const char *unknown) {
  enum { LOOKED_AT = 1 << 16, LONGEST_ANSWER = 200 };
  char answer[LONGEST_ANSWER] = "";
  magic_t magic = magic_open(flags | MAGIC_NO_CHECK_COMPRESS | MAGIC_NO_CHECK_ELF);
  if (magic && magic_load(magic, NULL) == 0) {
    const char *found = magic_buffer(magic, content.bytes, content.length < LOOKED_AT ? content.length : LOOKED_AT);
    if (found) strncpy(answer, found, sizeof answer - 1);
  }
  if (magic) magic_close(magic);
  return *answer ? job_format(j, "%s", answer) : unknown;
}

static const char *character_set(job *j, io_content content) {
  const char *name = ask(j, content, MAGIC_MIME_ENCODING | MAGIC_NO_CHECK_SOFT | MAGIC_NO_CHECK_TEXT, "utf-8");
  // That is its name for Latin-1 as Windows has extended it.
  return strcmp(name, "unknown-8bit") == 0 ? "iso-8859-1" : name;
}

const char *file_media_type(job *j, io_content content) {
  return ask(j, content, MAGIC_MIME_TYPE | MAGIC_NO_CHECK_TEXT, "");
}

const char *file_description(job *j, io_content content) {
  const char *found = ask(j, content, MAGIC_NONE, "data");
  return strcmp(found, "data") == 0 ? "binary data, or UTF-16 without a byte order mark" : found;
}
#else
static const char *character_set(job *j, io_content content) { return (void)j, (void)content, "utf-8"; }
const char *file_media_type(job *j, io_content content) { return (void)j, (void)content, ""; }

const char *file_description(job *j, io_content content) {
  return (void)j, (void)content, "binary data or UTF-16, for which this build has no support without libmagic-dev";
}
#endif

bool file_decode_text(job *j, io_content *content) {
  const char *from = character_set(j, *content);
  io_content text = *content;
  if (strncmp(from, "utf-16", 6) == 0 || strncmp(from, "utf-32", 6) == 0 || strncmp(from, "iso-", 4) == 0) {
    size_t left = content->length, room = 2 * left;
    char *in = content->bytes, *out = text.bytes = job_alloc(j, room + 1, 1);
    iconv_t converter = iconv_open("UTF-8", from);
    if ((intptr_t)converter == -1) IO_REFUSE(j, "%s: this system cannot convert text from %s", text.name, from);
    iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);
    if (left) IO_REFUSE(j, "%s: it starts as %s text, but is damaged or ends within a character", text.name, from);
    text.length = (size_t)(out - text.bytes);
  }
  if (memchr(text.bytes, '\0', text.length)) return false;
  if (text.bytes != content->bytes) io_discard(content->bytes, content->length);
  while (strncmp(text.bytes, "\xef\xbb\xbf", 3) == 0) text.bytes += 3, text.length -= 3;
  // DOS ends a file with Ctrl-Z.
  if (text.length && text.bytes[text.length - 1] == '\x1a') text.bytes[--text.length] = '\0';
  *content = text;
  return true;
}
