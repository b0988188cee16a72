// Each use of libarchive is a job of its own, so that the archive is freed however it ends.
#include "cli/io/archive.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "cli/io/array.h"

static const struct packing {
  const char *ending, *signature;
  const char *filter; // libarchive's name
} packings[] = {
    {".gz", "\x1f\x8b", "gzip"},
    {".bz2", "BZh", "bzip2"},
    {".xz",
     "\xfd"
     "7zXZ",
     "xz"},
    {".zst", "\x28\xb5\x2f\xfd", "zstd"},
    {".zip", "PK\3\4", NULL},
};

static const struct packing *packing_of(const char *path) {
  const char *ending = strrchr(path, '.');
  for (size_t i = 0; ending && i < COUNT_OF(packings); i++)
    if (strcasecmp(ending, packings[i].ending) == 0) return &packings[i];
  return NULL;
}

const char *archive_ending(const char *path) { return packing_of(path) ? packing_of(path)->ending : ""; }

bool archive_is_packed(io_content content) {
  for (size_t i = 0; i < COUNT_OF(packings); i++)
    if (strncmp(content.bytes, packings[i].signature, strlen(packings[i].signature)) == 0) return true;
  return false;
}

static bool is_zip(io_content content) { return strncmp(content.bytes, "PK", 2) == 0; }

bool archive_holds_arrays(io_content content) {
  enum { NAME_LENGTH = 26, NAME = 30 };
  if (content.length < NAME || strncmp(content.bytes, "PK\3\4", 4) != 0) return false;
  const unsigned char *bytes = (const unsigned char *)content.bytes;
  size_t end = NAME + (size_t)(bytes[NAME_LENGTH] | bytes[NAME_LENGTH + 1] << 8);
  return end <= content.length && memcmp(bytes + end - 4, ".npy", 4) == 0;
}

#if !defined(HONE_HAVE_ARCHIVE) || !defined(HONE_HAVE_ZLIB)
void archive_require(job *j, const char *path) {
  IO_REFUSE(
      j,
      "%s: this build has no support for compressed files: install libarchive-dev and zlib1g-dev, and build Hone again",
      path);
}

bool archive_unpack(job *j, io_content *content, size_t limit) {
  archive_require(j, content->name);
  return (void)limit, is_zip(*content);
}

void archive_pack(job *j, const char *path, FILE *stream, void (*write)(job *, FILE *, const void *),
                  const void *data) {
  (void)stream, (void)write, (void)data;
  archive_require(j, path);
}
#else

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <zlib.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

void archive_require(job *j, const char *path) { (void)j, (void)path; }

typedef struct reading {
  io_content packed, unpacked;
  int wanted; // the file to unpack, or -1
  size_t limit;
  archive_names names;
  struct archive *archive;
  z_stream gzip;
} reading;

static _Noreturn void refuse_damage(job *j, const reading *r) {
  const char *cause = r->gzip.next_in ? r->gzip.msg : archive_error_string(r->archive);
  IO_REFUSE(j, "%s: cannot unpack it, so it is damaged or cut short%s%s", r->packed.name, cause ? ": " : "",
            cause ? cause : "");
}

// libarchive does not check a gzip file's sums, so that is left to zlib. Gives the bytes made, 0 at the end, or -1.
static la_ssize_t inflate_more(reading *r, char *out, size_t room) {
  enum { MOST = 1 << 30 };
  z_stream *z = &r->gzip;
  z->next_out = (Bytef *)out;
  z->avail_out = room < MOST ? (uInt)room : MOST;
  while ((char *)z->next_out == out) {
    size_t left = r->packed.length - (size_t)((char *)z->next_in - r->packed.bytes);
    // Files may follow one another, and then zeros.
    if (!z->total_in && !*z->next_in) return 0;
    z->avail_in = left < MOST ? (uInt)left : MOST;
    int status = inflate(z, Z_NO_FLUSH);
    if (status == Z_STREAM_END) status = inflateReset(z);
    if (status != Z_OK) return -1;
  }
  return (char *)z->next_out - out;
}

static void read_data(job *j, reading *r, size_t stated) {
  enum { BEST_DEFLATE_RATIO = 1032, FIRST_ROOM = 1 << 16 };
  io_content *out = &r->unpacked;
  size_t room = 0, first = stated / BEST_DEFLATE_RATIO <= r->packed.length ? stated + FIRST_ROOM : FIRST_ROOM;
  for (la_ssize_t got = 1; got; out->length += (size_t)got) {
    if (out->length > r->limit || stated > r->limit)
      IO_REFUSE(j, "%s: unpacked, it is larger than the limit of %zu MiB", out->name, r->limit >> 20);
    if (out->length == room) {
      room = !room ? first : 2 * room < r->limit ? 2 * room : r->limit + 1;
      if (!io_make_room(j->memory, out, room)) IO_REFUSE(j, "cannot read %s: %s", out->name, strerror(ENOMEM));
    }
    char *next = out->bytes + out->length;
    got = r->gzip.next_in ? inflate_more(r, next, room - out->length)
                          : archive_read_data(r->archive, next, room - out->length);
    if (got < 0) refuse_damage(j, r);
  }
}

static void read_entries(job *j, void *data) {
  reading *r = data;
  if (r->packed.bytes[0] == packings[0].signature[0]) {
    enum { GZIP_WINDOW = MAX_WBITS + 16 };
    r->gzip.next_in = (Bytef *)r->packed.bytes;
    if (inflateInit2(&r->gzip, GZIP_WINDOW) != Z_OK) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
    read_data(j, r, 0);
    return;
  }
  if (is_zip(r->packed)) {
    archive_read_support_format_zip_seekable(r->archive);
  } else {
    archive_read_support_filter_bzip2(r->archive);
    archive_read_support_filter_xz(r->archive);
    archive_read_support_filter_zstd(r->archive);
    archive_read_support_format_raw(r->archive);
    archive_read_support_format_empty(r->archive);
  }
  if (archive_read_open_memory(r->archive, r->packed.bytes, r->packed.length) != ARCHIVE_OK) refuse_damage(j, r);
  struct archive_entry *entry = NULL;
  for (int status; (status = archive_read_next_header(r->archive, &entry)) != ARCHIVE_EOF;) {
    if (status < ARCHIVE_WARN) refuse_damage(j, r);
    const char *name = archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "";
    // The Finder adds a folder of its own to what it compresses.
    if (archive_entry_filetype(entry) != AE_IFREG || strncmp(name, "__MACOSX/", strlen("__MACOSX/")) == 0) continue;
    PUSH(j, r->names, job_format(j, "%s", name));
    if (r->names.count - 1 != r->wanted) continue;
    read_data(j, r, (size_t)archive_entry_size(entry));
    return;
  }
}

// libarchive gives and takes names in the locale's encoding.
static void run_in_utf8(job *j, void (*work)(job *, void *), void *data) {
  locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), outer = uselocale(utf8);
  job_run(j->memory, j->why, work, data);
  uselocale(outer);
  if (utf8) freelocale(utf8);
}

static reading read_archive(job *j, io_content packed, int wanted, size_t limit) {
  reading r = {packed, {packed.name, job_alloc(j, 1, 1), 0}, wanted, limit, .archive = archive_read_new()};
  if (!r.archive) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
  run_in_utf8(j, read_entries, &r);
  archive_read_free(r.archive);
  inflateEnd(&r.gzip);
  if (j->why->kind) job_stop(j);
  return r;
}

archive_names archive_list(job *j, io_content zip) { return read_archive(j, zip, -1, 0).names; }
io_content archive_extract(job *j, io_content zip, int index) {
  return read_archive(j, zip, index, SIZE_MAX / 4).unpacked;
}

bool archive_unpack(job *j, io_content *content, size_t limit) {
  if (is_zip(*content) && archive_list(j, *content).count != 1) return false;
  *content = read_archive(j, *content, 0, limit).unpacked;
  return true;
}

typedef struct writing {
  const char *path;
  FILE *stream;
  struct archive *archive;
  struct archive_entry *entry;
  int count;
  const archive_member *members;
  void (*write)(job *, FILE *, const void *);
  const void *data;
  FILE *plain; // what `write` has written
} writing;

static void check(job *j, const writing *w, la_ssize_t status) {
  if (status >= 0) return;
  const char *cause = archive_error_string(w->archive);
  job_fail(j, FAILURE_RUN, (position){0}, "cannot write %s: %s", w->path,
           archive_errno(w->archive) > 0 || !cause ? strerror(archive_errno(w->archive)) : cause);
}

static void start_entry(job *j, const writing *w, const char *name, size_t size) {
  archive_entry_clear(w->entry);
  archive_entry_set_pathname(w->entry, name);
  archive_entry_set_mode(w->entry, AE_IFREG | 0644);
  archive_entry_set_size(w->entry, (la_int64_t)size);
  check(j, w, archive_write_header(w->archive, w->entry));
}

static void add_bytes(job *j, const writing *w, io_content piece) {
  enum { MOST = 1 << 24 };
  for (size_t done = 0; done < piece.length; done += MOST)
    check(j, w,
          archive_write_data(w->archive, piece.bytes + done, piece.length - done < MOST ? piece.length - done : MOST));
}

static void write_members(job *j, void *data) {
  const writing *w = data;
  check(j, w, archive_write_set_format_zip(w->archive));
  check(j, w, archive_write_set_options(w->archive, "zip:compression=store"));
  check(j, w, archive_write_open_FILE(w->archive, w->stream));
  for (int i = 0; i < w->count; i++) {
    start_entry(j, w, w->members[i].name, w->members[i].head.length + w->members[i].body.length);
    add_bytes(j, w, w->members[i].head);
    add_bytes(j, w, w->members[i].body);
  }
  check(j, w, archive_write_close(w->archive));
}

static void write_compressed(job *j, void *data) {
  enum { PIECE = 1 << 16 };
  writing *w = data;
  w->plain = tmpfile();
  if (w->plain) w->write(j, w->plain, w->data);
  if (!w->plain || ferror(w->plain) || fseeko(w->plain, 0, SEEK_END) != 0)
    job_fail(j, FAILURE_RUN, (position){0}, "cannot write %s: a temporary file: %s", w->path, strerror(errno));
  const struct packing *packing = packing_of(w->path);
  check(j, w, packing->filter ? archive_write_set_format_raw(w->archive) : archive_write_set_format_zip(w->archive));
  if (packing->filter) check(j, w, archive_write_add_filter_by_name(w->archive, packing->filter));
  // Equal results then give equal files.
  if (packing == &packings[0]) check(j, w, archive_write_set_options(w->archive, "gzip:!timestamp"));
  check(j, w, archive_write_open_FILE(w->archive, w->stream));
  const char *name = strrchr(w->path, '/') ? strrchr(w->path, '/') + 1 : w->path;
  start_entry(j, w, job_string(j, name, strlen(name) - strlen(packing->ending)), (size_t)ftello(w->plain));
  io_content piece = {.bytes = job_alloc(j, PIECE, 1)};
  bool intact = fseeko(w->plain, 0, SEEK_SET) == 0;
  while (intact && (piece.length = fread(piece.bytes, 1, PIECE, w->plain))) add_bytes(j, w, piece);
  if (!intact || ferror(w->plain))
    job_fail(j, FAILURE_RUN, (position){0}, "cannot write %s: %s", w->path, strerror(errno));
  check(j, w, archive_write_close(w->archive));
}

static void write_archive(job *j, void (*work)(job *, void *), writing w) {
  w.archive = archive_write_new();
  w.entry = archive_entry_new();
  if (w.archive && w.entry) {
    archive_write_set_bytes_in_last_block(w.archive, 1);
    run_in_utf8(j, work, &w);
  } else {
    fail(j->why, FAILURE_MEMORY, "out of memory");
  }
  archive_entry_free(w.entry);
  archive_write_free(w.archive);
  if (w.plain) fclose(w.plain);
  if (j->why->kind) job_stop(j);
}

void archive_write_zip(job *j, const char *path, FILE *stream, int count, const archive_member *members) {
  write_archive(j, write_members, (writing){path, stream, .count = count, .members = members});
}

void archive_pack(job *j, const char *path, FILE *stream, void (*write)(job *, FILE *, const void *),
                  const void *data) {
  write_archive(j, write_compressed, (writing){path, stream, .write = write, .data = data});
}
#endif
