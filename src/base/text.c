// Growing strings, and numbers as text.
#include "base/text.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

static char *text_room(text *out, size_t bytes) {
  if (out->length + bytes >= out->capacity) {
    size_t capacity = 2 * (out->length + bytes) + 64;
    char *grown = job_alloc(out->job, capacity, 1);
    if (out->length) memcpy(grown, out->data, out->length);
    out->data = grown;
    out->capacity = capacity;
  }
  char *room = out->data + out->length;
  out->length += bytes;
  out->data[out->length] = '\0';
  return room;
}

void text_append(text *out, const char *start, size_t length) {
  if (length) memcpy(text_room(out, length), start, length);
}

void text_add(text *out, const char *string) { text_append(out, string, strlen(string)); }

void text_printf(text *out, const char *format, ...) {
  va_list values;
  va_start(values, format);
  size_t bytes = (size_t)vsnprintf(NULL, 0, format, values);
  va_end(values);
  char *room = text_room(out, bytes);
  va_start(values, format);
  vsnprintf(room, bytes + 1, format, values);
  va_end(values);
}

const char *text_string(const text *from) { return from->data ? from->data : ""; }

static pthread_once_t plain_once = PTHREAD_ONCE_INIT;
static locale_t plain_locale;

static void make_plain_locale(void) { plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); }

// Switches this thread to the C locale, and returns what to give `uselocale` afterwards.
static locale_t enter_plain_locale(void) {
  pthread_once(&plain_once, make_plain_locale);
  return uselocale(plain_locale);
}

double parse_float(const char *start, const char **end, bool single) {
  locale_t outer = enter_plain_locale();
  char *stop = NULL;
  double value = single ? strtof(start, &stop) : strtod(start, &stop);
  uselocale(outer);
  if (end) *end = stop;
  return value;
}

// Rewrites `d.ddde+x` without its exponent where that is no harder to read, as JavaScript does.
static void drop_exponent(char out[NUMBER_TEXT]) {
  char *mark = strchr(out, 'e');
  int exponent = (int)strtol(mark + 1, NULL, 10);
  if (exponent < -6 || exponent > 20) {
    snprintf(mark, (size_t)(out + NUMBER_TEXT - mark), "e%d", exponent);
    return;
  }
  char digits[NUMBER_TEXT] = {0};
  int count = 0;
  char *at = out + (out[0] == '-');
  for (const char *c = at; c < mark; c++)
    if (*c != '.') digits[count++] = *c;
  for (int place = exponent < 0 ? exponent : 0; place < count || place <= exponent; place++) {
    if (place == exponent + 1) *at++ = '.';
    *at++ = (char)(place >= 0 && place < count ? digits[place] : '0');
  }
  *at = '\0';
}

void format_float(char out[NUMBER_TEXT], double value, bool single) {
  if (!isfinite(value)) {
    snprintf(out, NUMBER_TEXT, "%s", isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
    return;
  }
  locale_t outer = enter_plain_locale();
  int fewest = 0, most = single ? 8 : 16;
  while (fewest < most) {
    int middle = (fewest + most) / 2;
    snprintf(out, NUMBER_TEXT, "%.*e", middle, value);
    if ((single ? strtof(out, NULL) : strtod(out, NULL)) == value)
      most = middle;
    else
      fewest = middle + 1;
  }
  snprintf(out, NUMBER_TEXT, "%.*e", most, value);
  uselocale(outer);
  drop_exponent(out);
}
