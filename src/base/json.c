// Strings as JSON.
#include "base/json.h"

// The length of the well-formed UTF-8 sequence of two to four bytes at `at`, or 0.
static size_t sequence_length(const unsigned char *at, size_t left) {
  size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
  if (at[0] < 0xc2 || at[0] > 0xf4 || length > left) return 0;
  uint32_t code = at[0] & (0x7fU >> length);
  for (size_t i = 1; i < length; i++) {
    if ((at[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (at[i] & 0x3f);
  }
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  bool surrogate = code >= 0xd800 && code < 0xe000;
  return code < least[length] || code > 0x10ffff || surrogate ? 0 : length;
}

// How many bytes from `at` on need no escape.
static size_t plain_length(const unsigned char *at, size_t left) {
  size_t length = 0;
  while (length < left) {
    unsigned char byte = at[length];
    size_t step = byte >= 0x80 ? sequence_length(at + length, left - length)
                               : byte >= ' ' && byte != '"' && byte != '\\' && byte != '<';
    if (!step) break;
    length += step;
  }
  return length;
}

void text_add_json(text *out, const char *start, size_t length) {
  const unsigned char *bytes = (const unsigned char *)start;
  text_add(out, "\"");
  for (size_t i = 0; i < length; i++) {
    size_t plain = plain_length(bytes + i, length - i);
    text_append(out, start + i, plain);
    i += plain;
    if (i == length) break;
    if (bytes[i] == '\n')
      text_add(out, "\\n");
    else if (bytes[i] == '"' || bytes[i] == '\\')
      text_printf(out, "\\%c", bytes[i]);
    else
      text_printf(out, "\\u%04x", bytes[i] < 0x80 ? bytes[i] : 0xfffdU);
  }
  text_add(out, "\"");
}
