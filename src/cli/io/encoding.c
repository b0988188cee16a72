// Brings text files to UTF-8 with `\n` line ends.
#include <string.h>

#include "cli/io/formats.h"

static char *put_character(char *out, uint32_t code) {
  int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  static const unsigned char first[] = {0, 0xc0, 0xe0, 0xf0};
  *out++ = (char)(first[extra] | code >> 6 * extra);
  while (extra--) *out++ = (char)(0x80 | (code >> 6 * extra & 0x3f));
  return out;
}

static io_content from_utf16(job *j, io_content content, bool big_endian) {
  if (content.length % 2) IO_REFUSE(j, "%s: it starts as UTF-16 text, but ends within a character", content.name);
  const unsigned char *in = (const unsigned char *)content.bytes;
  char *start = job_alloc(j, content.length / 2 + 1, 3), *out = start;
  uint32_t high = 0;
  for (size_t i = 0; i < content.length; i += 2) {
    uint32_t unit = (uint32_t)in[i + !big_endian] << 8 | in[i + big_endian];
    if (unit >> 10 == 0x36) {
      high = unit;
      continue;
    }
    out = put_character(out, high && unit >> 10 == 0x37 ? 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)) : unit);
    high = 0;
  }
  return (io_content){content.name, start, (size_t)(out - start)};
}

static bool is_utf8(io_content content) {
  const unsigned char *in = (const unsigned char *)content.bytes;
  for (size_t i = 0; i < content.length;) {
    unsigned char first = in[i++];
    if (first < 0x80) continue;
    if (first < 0xc2 || first > 0xf4) return false;
    for (int extra = first < 0xe0 ? 1 : first < 0xf0 ? 2 : 3; extra; extra--)
      if ((in[i++] & 0xc0) != 0x80) return false;
  }
  return true;
}

static io_content from_latin1(job *j, io_content content) {
  char *start = job_alloc(j, content.length + 1, 2), *out = start;
  for (size_t i = 0; i < content.length; i++) out = put_character(out, (unsigned char)content.bytes[i]);
  return (io_content){content.name, start, (size_t)(out - start)};
}

io_content io_decode_text(job *j, io_content content) {
  const char *in = content.bytes;
  // Without a mark, UTF-16 shows in the zero half of a first character that is ASCII.
  if (content.length >= 2 && (memcmp(in, "\xff\xfe", 2) == 0 || (in[0] && !in[1])))
    content = from_utf16(j, content, false);
  else if (content.length >= 2 && (memcmp(in, "\xfe\xff", 2) == 0 || (!in[0] && in[1])))
    content = from_utf16(j, content, true);
  else if (!is_utf8(content))
    content = from_latin1(j, content);
  if (strlen(content.bytes) != content.length)
    IO_REFUSE(j, "%s: it is not a text file, nor .npy, .png or .wav; save it in one of those forms", content.name);
  char *out = content.bytes;
  for (in = content.bytes; strncmp(in, "\xef\xbb\xbf", 3) == 0;) in += 3;
  // DOS ends a file with Ctrl-Z.
  for (; *in && !(*in == '\x1a' && !in[1]); in++)
    if (*in != '\r' || in[1] != '\n') *out++ = *in == '\r' ? '\n' : *in;
  *out = '\0';
  content.length = (size_t)(out - content.bytes);
  return content;
}
