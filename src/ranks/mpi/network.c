// libhone_mpi: the network on MPI 3.
#include "ranks/network.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "hone_mpi.h"

// MPI counts in ints, so longer messages go in pieces.
enum { PIECE_BYTES = 1 << 30, FIRST_REQUESTS = 64, MASK_BYTES = 128 };

typedef struct network {
  hone_ranks calls;
  MPI_Comm all;
  bool started_mpi;
  MPI_Request *requests;
  int request_count, request_capacity;
  char message[MPI_MAX_ERROR_STRING];
} network;

static const char *outcome(network *n, int code) {
  int length = 0;
  if (code == MPI_SUCCESS) return NULL;
  return MPI_Error_string(code, n->message, &length) == MPI_SUCCESS ? n->message : "an unknown error";
}

static int piece(uint64_t bytes, uint64_t done) {
  return bytes - done < PIECE_BYTES ? (int)(bytes - done) : PIECE_BYTES;
}

// A blocking collective would not match the one of a rank that keeps an eye on the time.
// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): requests outlive the calls that start them
static const char *most(hone_ranks *calls, int64_t *words, int count, double seconds, bool *late) {
  network *n = (network *)calls;
  MPI_Request request = MPI_REQUEST_NULL;
  int code = MPI_Iallreduce(MPI_IN_PLACE, words, count, MPI_INT64_T, MPI_MAX, n->all, &request), done = 0;
  if (code == MPI_SUCCESS && seconds <= 0) return outcome(n, MPI_Wait(&request, MPI_STATUS_IGNORE));
  double end = MPI_Wtime() + seconds;
  while (code == MPI_SUCCESS && !done && MPI_Wtime() < end) code = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  *late = !done;
  return outcome(n, code);
}

static const char *gather(hone_ranks *calls, const void *own, int bytes, void *all) {
  network *n = (network *)calls;
  return outcome(n, MPI_Allgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, n->all));
}

static const char *broadcast(hone_ranks *calls, int root, void *data, uint64_t bytes) {
  network *n = (network *)calls;
  int code = MPI_SUCCESS;
  for (uint64_t done = 0; done < bytes && code == MPI_SUCCESS; done += PIECE_BYTES)
    code = MPI_Bcast((char *)data + done, piece(bytes, done), MPI_BYTE, root, n->all);
  return outcome(n, code);
}

static const char *start(network *n, bool sends, int peer, char *data, uint64_t bytes) {
  int code = MPI_SUCCESS;
  for (uint64_t done = 0; done < bytes && code == MPI_SUCCESS; done += PIECE_BYTES) {
    if (n->request_count == n->request_capacity) {
      int capacity = 2 * n->request_capacity + FIRST_REQUESTS;
      MPI_Request *grown = realloc(n->requests, (size_t)capacity * sizeof(MPI_Request));
      if (!grown) return "out of memory";
      n->requests = grown;
      n->request_capacity = capacity;
    }
    MPI_Request *request = &n->requests[n->request_count];
    code = sends ? MPI_Isend(data + done, piece(bytes, done), MPI_BYTE, peer, 0, n->all, request)
                 : MPI_Irecv(data + done, piece(bytes, done), MPI_BYTE, peer, 0, n->all, request);
    n->request_count += code == MPI_SUCCESS;
  }
  return outcome(n, code);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

static const char *start_send(hone_ranks *calls, int peer, const void *data, uint64_t bytes) {
  return start((network *)calls, true, peer, (char *)data, bytes);
}

static const char *start_receive(hone_ranks *calls, int peer, void *data, uint64_t bytes) {
  return start((network *)calls, false, peer, data, bytes);
}

static const char *wait_for_all(hone_ranks *calls) {
  network *n = (network *)calls;
  int count = n->request_count, code = MPI_SUCCESS;
  n->request_count = 0;
  for (int i = 0; i < count && code == MPI_SUCCESS; i++) code = MPI_Wait(&n->requests[i], MPI_STATUS_IGNORE);
  return outcome(n, code);
}

static void abort_all(hone_ranks *calls, int status) {
  const network *n = (network *)calls;
  MPI_Abort(n->started_mpi ? MPI_COMM_WORLD : n->all, status);
}

static bool is_running(void) {
  int started = 0, ended = 0;
  return MPI_Initialized(&started) == MPI_SUCCESS && started && MPI_Finalized(&ended) == MPI_SUCCESS && !ended;
}

static void close_network(hone_ranks *calls) {
  network *n = (network *)calls;
  if (is_running()) MPI_Comm_free(&n->all);
  if (n->started_mpi) MPI_Finalize();
  free(n->requests);
  free(n);
}

// One bit for each core that this thread may use; all of them where the system does not say.
static void find_cores(unsigned char mask[MASK_BYTES]) {
  memset(mask, 0xff, MASK_BYTES);
#ifdef __linux__
  cpu_set_t allowed;
  _Static_assert(sizeof allowed >= MASK_BYTES, "the mask must lie within the set");
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) memcpy(mask, &allowed, MASK_BYTES);
#endif
}

static bool survey_host(network *n) {
  hone_ranks *r = &n->calls;
  MPI_Comm host = MPI_COMM_NULL;
  if (MPI_Comm_split_type(n->all, MPI_COMM_TYPE_SHARED, r->rank, MPI_INFO_NULL, &host) != MPI_SUCCESS) return false;
  bool known = MPI_Comm_rank(host, &r->host_rank) == MPI_SUCCESS && MPI_Comm_size(host, &r->host_count) == MPI_SUCCESS;
  unsigned char own[MASK_BYTES], *all = known ? malloc((size_t)r->host_count * MASK_BYTES) : NULL;
  find_cores(own);
  known = all && MPI_Allgather(own, MASK_BYTES, MPI_BYTE, all, MASK_BYTES, MPI_BYTE, host) == MPI_SUCCESS;
  for (size_t other = 0; known && other < (size_t)r->host_count; other++) {
    bool overlaps = false;
    for (size_t i = 0; i < MASK_BYTES; i++) overlaps |= (own[i] & all[other * MASK_BYTES + i]) != 0;
    r->core_sharers += overlaps;
  }
  free(all);
  MPI_Comm_free(&host);
  return known;
}

hone_ranks *hone_mpi_ranks(MPI_Comm communicator) {
  int is_inter = 0;
  if (!is_running() || communicator == MPI_COMM_NULL || MPI_Comm_test_inter(communicator, &is_inter) != MPI_SUCCESS ||
      is_inter)
    return NULL;
  network *n = calloc(1, sizeof *n);
  if (!n || MPI_Comm_dup(communicator, &n->all) != MPI_SUCCESS) {
    free(n);
    return NULL;
  }
  n->calls = (hone_ranks){.version = NETWORK_VERSION,
                          .most = most,
                          .gather = gather,
                          .broadcast = broadcast,
                          .send = start_send,
                          .receive = start_receive,
                          .wait = wait_for_all,
                          .abort = abort_all,
                          .close = close_network};
  if (MPI_Comm_set_errhandler(n->all, MPI_ERRORS_RETURN) == MPI_SUCCESS &&
      MPI_Comm_rank(n->all, &n->calls.rank) == MPI_SUCCESS && MPI_Comm_size(n->all, &n->calls.count) == MPI_SUCCESS &&
      survey_host(n))
    return &n->calls;
  close_network(&n->calls);
  return NULL;
}

HONE_API network_starter hone_mpi_start_1;

hone_ranks *hone_mpi_start_1(void) {
  int provided = 0;
  if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS) return NULL;
  hone_ranks *all = hone_mpi_ranks(MPI_COMM_WORLD);
  if (all) ((network *)all)->started_mpi = true;
  return all;
}
