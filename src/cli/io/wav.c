// WAV sound, through libsndfile: [frames] or [frames, channels], as floats in -1..1 or as integers' whole range.
#include "cli/io/formats.h"

#ifndef HONE_HAVE_SNDFILE
const io_format_entry io_wav = {.ending = ".wav", .missing_package = "libsndfile1-dev"};
#else

#include <sndfile.h>
#include <string.h>

enum { DEFAULT_RATE = 48000, MOST_CHANNELS = 64, BEST_COMPRESSION = 32 };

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

static io_array read_wav(job *j, io_content content, io_request *request) {
  cursor c = {content, 0};
  SF_INFO info;
  sf_close(open_sound(j, &c, &info));
  int encoding = info.format & SF_FORMAT_SUBMASK;
  hone_dtype type = request->wish.typed ? request->wish.type : encoding == SF_FORMAT_DOUBLE ? HONE_F64 : HONE_F32;
  if (!io_type_is_float(type) && (encoding == SF_FORMAT_FLOAT || encoding == SF_FORMAT_DOUBLE))
    IO_REFUSE(j, "%s: its samples are floats, but the parameter takes %s", content.name, hone_dtype_name(type));
  if (!io_type_is_float(type) && type != HONE_I16 && type != HONE_I32)
    IO_REFUSE(j, "%s: sound is read as f32, f64, i16 or i32, not as %s", content.name, hone_dtype_name(type));
  if (type == HONE_I16 && (encoding == SF_FORMAT_PCM_24 || encoding == SF_FORMAT_PCM_32))
    text_printf(request->notes, "%s: reading it as i16 lost precision\n", content.name);
  if (info.frames / BEST_COMPRESSION > get_length(&c)) IO_REFUSE(j, "%s: it is cut short", content.name);
  int rank = info.channels == 1 && request->wish.rank != 2 ? 1 : 2;
  io_array sound = io_new(j, content.name, type, rank, (int64_t[]){info.frames, info.channels});
  SNDFILE *file = open_sound(j, &c, &info);
  sf_count_t frames = read_frames(file, &sound);
  sf_close(file);
  if (frames != info.frames) IO_REFUSE(j, "%s: it is cut short", content.name);
  request->sample_rate = info.samplerate;
  if (rank == 1 || request->wish.rank != 1) return sound;
  text_printf(request->notes, "%s: mixed %d channels into one for a parameter of rank 1\n", content.name,
              info.channels);
  return mix_down(j, content.name, &sound);
}

static void write_wav(job *j, FILE *stream, const io_output *output) {
  const io_array *sound = &output->value->array;
  int64_t channels = sound->rank == 2 ? sound->sizes[1] : 1;
  static const int encodings[] = {[HONE_I16] = SF_FORMAT_PCM_16,
                                  [HONE_I32] = SF_FORMAT_PCM_32,
                                  [HONE_F32] = SF_FORMAT_FLOAT,
                                  [HONE_F64] = SF_FORMAT_DOUBLE};
  if (sound->rank < 1 || sound->rank > 2 || channels < 1 || channels > MOST_CHANNELS || !encodings[sound->type])
    IO_REFUSE(j, "%s: sound is [frames] or [frames,1 to %d] of f32, f64, i16 or i32, but the result is %s",
              output->name, MOST_CHANNELS, io_shape_text(j, sound));
  // Plain WAV counts its bytes in 32 bits.
  int container = io_bytes(sound) < UINT32_MAX - 4096 ? SF_FORMAT_WAV : SF_FORMAT_RF64;
  SF_INFO info = {.samplerate = output->sample_rate ? output->sample_rate : DEFAULT_RATE,
                  .channels = (int)channels,
                  .format = container | encodings[sound->type] | SF_ENDIAN_LITTLE};
  SNDFILE *file = sf_open_fd(fileno(stream), SFM_WRITE, &info, SF_FALSE);
  if (!file) job_fail(j, FAILURE_RUN, (position){0}, "cannot write %s: %s", output->name, sf_strerror(NULL));
  // That chunk holds the time of day, so that equal results would give different files.
  sf_command(file, SFC_SET_ADD_PEAK_CHUNK, NULL, SF_FALSE);
  sf_count_t frames = sound->sizes[0];
  sf_count_t written = sound->type == HONE_I16   ? sf_writef_short(file, sound->data, frames)
                       : sound->type == HONE_I32 ? sf_writef_int(file, sound->data, frames)
                       : sound->type == HONE_F32 ? sf_writef_float(file, sound->data, frames)
                                                 : sf_writef_double(file, sound->data, frames);
  if (written != frames) fail(j->why, FAILURE_RUN, "cannot write %s: %s", output->name, sf_strerror(file));
  int error = sf_close(file);
  if (error) fail(j->why, FAILURE_RUN, "cannot write %s: %s", output->name, sf_error_number(error));
  if (j->why->kind != FAILURE_NONE) job_stop(j);
}

const io_format_entry io_wav = {.ending = ".wav", .limit = SIZE_MAX / 4, .read = read_wav, .write = write_wav};
#endif
