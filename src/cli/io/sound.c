// Sound, through libsndfile: [frames] or [frames, channels], as floats in -1..1 or as integers' whole range.
#include "cli/io/formats.h"

#ifndef HONE_HAVE_SNDFILE
#define SOUND_FORMAT(known)                                                                                            \
  { known, .is_sound = true, .missing_package = "libsndfile1-dev" }
#else

#include <math.h>
#include <sndfile.h>
#include <stdlib.h>
#include <string.h>

enum {
  DEFAULT_RATE = 48000,
  MOST_CHANNELS = 64,
  BEST_COMPRESSION = 1 << 13,
  PIECE = 1 << 12,
  LONGEST_HEADER = 1 << 10
};
// Versions before 1.1 have no names for these.
enum { MPEG = 0x230000, MPEG_LAYER_3 = 0x82 };

typedef struct cursor {
  io_content content;
  sf_count_t at;
} cursor;

static sf_count_t get_length(void *data) { return (sf_count_t)((cursor *)data)->content.length; }
static sf_count_t tell(void *data) { return ((cursor *)data)->at; }

static sf_count_t seek(sf_count_t offset, int whence, void *data) {
  sf_count_t at = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? tell(data) : get_length(data);
  if (__builtin_add_overflow(at, offset, &at) || at < 0) return -1;
  return ((cursor *)data)->at = at;
}

static sf_count_t take_bytes(void *out, sf_count_t count, void *data) {
  cursor *c = data;
  if (count > get_length(c) - c->at) count = get_length(c) - c->at;
  if (count <= 0) return 0;
  memcpy(out, c->content.bytes + c->at, (size_t)count);
  c->at += count;
  return count;
}

// Frames in memory that was taken before, since nothing may fail the job while the file is open.
static sf_count_t read_frames(SNDFILE *file, const io_array *sound) {
  switch (sound->type) {
  case HONE_I16: return sf_readf_short(file, sound->data, sound->sizes[0]);
  case HONE_I32: return sf_readf_int(file, sound->data, sound->sizes[0]);
  case HONE_F64: return sf_readf_double(file, sound->data, sound->sizes[0]);
  default: return sf_readf_float(file, sound->data, sound->sizes[0]);
  }
}

static SNDFILE *open_sound(job *j, cursor *c, SF_INFO *info) {
  SF_VIRTUAL_IO calls = {get_length, seek, take_bytes, NULL, tell};
  c->at = 0;
  *info = (SF_INFO){0};
  SNDFILE *file = sf_open_virtual(&calls, SFM_READ, info, c);
  if (!file) IO_REFUSE(j, "%s: cannot read it as sound: %s", c->content.name, sf_strerror(NULL));
  return file;
}

static io_array mix_down(job *j, const char *name, const io_array *sound) {
  io_array mono = io_new(j, name, sound->type, 1, sound->sizes);
  int64_t channels = sound->sizes[1];
  for (int64_t i = 0; i < sound->sizes[0]; i++) {
    double mean = 0;
    for (int64_t k = 0; k < channels; k++) mean += io_real(io_get(sound, i * channels + k));
    mean /= (double)channels;
    io_set(&mono, i, (io_number){.is_float = true, .real = io_type_is_float(mono.type) ? mean : (double)(int64_t)mean});
  }
  return mono;
}

// libsndfile reads what there is of a truncated file, and says so only in its log, with lines such as
// `data : 4000 (should be 100)`. A program that writes to a pipe cannot know the size, and states one near 2^31 or
// 2^32.
static bool is_truncated(SNDFILE *file) {
  static const char *const chunks[] = {"\nriff : ", "\ndata : ", "SSND : ", "Data Size   : ", "\nRIFF : ", "\nFORM : "};
  const long long unknown = 0x7f000000;
  char log[1 << 14] = "";
  sf_command(file, SFC_GET_LOG_INFO, log, sizeof log);
  if (strstr(log, "lacks an end-of-stream") || strstr(log, "without an End-Of-Stream")) return true;
  for (size_t i = 0; i < COUNT_OF(chunks); i++) {
    const char *line = strstr(log, chunks[i]);
    if (!line) continue;
    char *end = NULL;
    long long stated = strtoll(line + strlen(chunks[i]), &end, 10);
    if (strncmp(end, " (should be ", strlen(" (should be ")) != 0) return false;
    bool is_unknown = stated % (1LL << 31) >= unknown || stated == 1LL << 31;
    return !is_unknown && stated > strtoll(end + strlen(" (should be "), NULL, 10);
  }
  return false;
}

// For a stream whose header does not say. -1 if it ends within a block.
static sf_count_t count_frames(SNDFILE *file, int channels) {
  short samples[PIECE];
  sf_count_t count = 0;
  for (sf_count_t got = 1; got > 0; count += got) {
    got = sf_readf_short(file, samples, PIECE / channels);
    if (sf_error(file)) return -1;
  }
  return count;
}

static SF_INFO inspect(job *j, cursor *c) {
  SF_INFO info;
  SNDFILE *file = open_sound(j, c, &info);
  if (info.frames == SF_COUNT_MAX) info.frames = count_frames(file, info.channels);
  bool is_short = is_truncated(file) || info.frames < 0 || info.frames / BEST_COMPRESSION > get_length(c);
  sf_close(file);
  if (is_short) IO_REFUSE(j, "%s: it is cut short: the file ends before the sound does", c->content.name);
  if (!info.frames && (info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_WAV && get_length(c) > LONGEST_HEADER)
    IO_REFUSE(j, "%s: its header counts no samples, as if the recording was never finished", c->content.name);
  return info;
}

static io_value read_sound(job *j, io_content content, io_request *request) {
  cursor c = {content, 0};
  SF_INFO info = inspect(j, &c);
  io_wish wish = io_wish_for(request->type);
  int encoding = info.format & SF_FORMAT_SUBMASK;
  hone_dtype type = wish.typed ? wish.type : encoding == SF_FORMAT_DOUBLE ? HONE_F64 : HONE_F32;
  if (io_type_is_half(type)) type = HONE_F32;
  if (!io_type_is_float(type) && (encoding == SF_FORMAT_FLOAT || encoding == SF_FORMAT_DOUBLE))
    IO_REFUSE(j, "%s: its samples are floats, but the parameter takes %s", content.name, hone_dtype_name(type));
  if (!io_type_is_float(type) && type != HONE_I16 && type != HONE_I32)
    IO_REFUSE(j, "%s: sound is read as f32, f64, i16 or i32, not as %s", content.name, hone_dtype_name(type));
  if (type == HONE_I16 && (encoding == SF_FORMAT_PCM_24 || encoding == SF_FORMAT_PCM_32))
    text_printf(request->notes, "%s: reading it as i16 lost precision\n", content.name);
  int rank = info.channels == 1 && wish.rank != 2 ? 1 : 2;
  io_array sound = io_new(j, content.name, type, rank, (int64_t[]){info.frames, info.channels});
  SNDFILE *file = open_sound(j, &c, &info);
  // Lossy formats overshoot, which integers must not wrap.
  sf_command(file, SFC_SET_CLIPPING, NULL, SF_TRUE);
  sf_count_t frames = read_frames(file, &sound);
  sf_close(file);
  // The length of an MP3 is an estimate.
  if (info.format == (MPEG | MPEG_LAYER_3) && frames > 0) sound.sizes[0] = frames;
  if (frames != sound.sizes[0]) IO_REFUSE(j, "%s: it is cut short or damaged", content.name);
  request->sample_rate = info.samplerate;
  if (rank == 1 || wish.rank != 1) return (io_value){.array = sound};
  text_printf(request->notes, "%s: mixed %d channels into one for a parameter of rank 1\n", content.name,
              info.channels);
  return (io_value){.array = mix_down(j, content.name, &sound)};
}

// The container and the encoding, or 0 for a type that is no sound's.
static int format_for(const io_output *output) {
  static const int encodings[HONE_BF16 + 1] = {[HONE_I16] = SF_FORMAT_PCM_16,
                                               [HONE_I32] = SF_FORMAT_PCM_32,
                                               [HONE_F32] = SF_FORMAT_FLOAT,
                                               [HONE_F64] = SF_FORMAT_DOUBLE};
  const io_array *sound = &output->value->array;
  int encoding = encodings[sound->type];
  if (!encoding) return 0;
  if (output->format == &io_ogg) return SF_FORMAT_OGG | SF_FORMAT_VORBIS;
  if (output->format == &io_flac) return SF_FORMAT_FLAC | (sound->type == HONE_I16 ? encoding : SF_FORMAT_PCM_24);
  if (output->format == &io_aiff) return SF_FORMAT_AIFF | encoding;
  // Plain WAV counts its bytes in 32 bits.
  return (io_bytes(sound) < UINT32_MAX - 4096 ? SF_FORMAT_WAV : SF_FORMAT_RF64) | encoding | SF_ENDIAN_LITTLE;
}

static void note_losses(const io_output *output) {
  const io_array *sound = &output->value->array;
  if (output->format != &io_flac || sound->type == HONE_I16) return;
  long long clipped = 0;
  for (int64_t i = 0, count = io_count(sound); io_type_is_float(sound->type) && i < count; i++)
    clipped += !(fabs(io_real(io_get(sound, i))) <= 1);
  text_printf(output->notes, "%s: rounded the samples to 24 bits\n", output->name);
  if (clipped) text_printf(output->notes, "%s: clipped %lld samples to -1..1\n", output->name, clipped);
}

// In pieces, since libvorbis copies what it is given to the stack.
static bool write_frames(SNDFILE *file, const io_array *sound, int64_t channels) {
  for (sf_count_t done = 0; done < sound->sizes[0]; done += PIECE) {
    sf_count_t frames = sound->sizes[0] - done < PIECE ? sound->sizes[0] - done : PIECE;
    const void *from = (const char *)sound->data + (size_t)(done * channels) * hone_dtype_size(sound->type);
    sf_count_t written = sound->type == HONE_I16   ? sf_writef_short(file, from, frames)
                         : sound->type == HONE_I32 ? sf_writef_int(file, from, frames)
                         : sound->type == HONE_F32 ? sf_writef_float(file, from, frames)
                                                   : sf_writef_double(file, from, frames);
    if (written != frames) return false;
  }
  return true;
}

static void write_sound(job *j, FILE *stream, const io_output *output) {
  const io_array *sound = &output->value->array;
  int64_t channels = sound->rank == 2 ? sound->sizes[1] : 1;
  if (sound->rank < 1 || sound->rank > 2 || channels < 1 || channels > MOST_CHANNELS || !format_for(output))
    IO_REFUSE(j, "%s: sound is [frames] or [frames,1 to %d] of f32, f64, i16 or i32, but the result is %s",
              output->name, MOST_CHANNELS, io_shape_text(j, sound));
  SF_INFO info = {.samplerate = output->sample_rate ? output->sample_rate : DEFAULT_RATE,
                  .channels = (int)channels,
                  .format = format_for(output)};
  if (!sf_format_check(&info)) IO_REFUSE(j, "%s: this format cannot hold %d channels", output->name, info.channels);
  SNDFILE *file = sf_open_fd(fileno(stream), SFM_WRITE, &info, SF_FALSE);
  if (!file) job_fail(j, FAILURE_RUN, (position){0}, "cannot write %s: %s", output->name, sf_strerror(NULL));
  // That chunk holds the time of day, so that equal results would give different files.
  sf_command(file, SFC_SET_ADD_PEAK_CHUNK, NULL, SF_FALSE);
  sf_command(file, SFC_SET_CLIPPING, NULL, SF_TRUE);
  if (!write_frames(file, sound, channels))
    fail(j->why, FAILURE_RUN, "cannot write %s: %s", output->name, sf_strerror(file));
  int error = sf_close(file);
  if (error) fail(j->why, FAILURE_RUN, "cannot write %s: %s", output->name, sf_error_number(error));
  if (j->why->kind != FAILURE_NONE) job_stop(j);
  note_losses(output);
}

#define SOUND_FORMAT(known)                                                                                            \
  { known, SIZE_MAX / 4, .is_sound = true, .read = read_sound, .write = write_sound }
#endif

const io_format_entry io_wav = SOUND_FORMAT(".wav "), io_flac = SOUND_FORMAT(".flac "),
                      io_ogg = SOUND_FORMAT(".ogg .oga "), io_aiff = SOUND_FORMAT(".aiff .aif ");
