// Writes a group of accesses (see groups.h) as whole vectors and shuffles. Its vectors, end to end, hold the first
// lane's members, then the second's and so on. They are named for the leader, the round and their place: g12_0_3.
#include "emit/c/vectors.h"

#define FORMAT(...) job_format(v->w->job, __VA_ARGS__)

typedef const char *names[MOST_MEMBERS];

// Where a lane of a result comes from.
typedef struct source {
  int vector, lane;
} source;

static const char *element_vector(vector_writer *v, const access_group *g) {
  return vector_type(v, ir_arg(g->leader, 0)->type);
}

static const char *named(vector_writer *v, const access_group *g, int round, int place, const char *expression) {
  const char *name = FORMAT("g%d_%d_%d_$", g->leader->id, round, place);
  vector_lines(v, "const %s %s = %s;", element_vector(v, g), name, expression);
  return name;
}

// A chain of shuffles, each of which takes in one more vector.
static const char *picked(vector_writer *v, const access_group *g, const names from, const source *sources) {
  const char *result = from[sources[0].vector];
  int places[MOST_MEMBERS];
  for (int lane = 0; lane < v->lanes; lane++) places[lane] = sources[lane].lane;
  for (int next = 0; next < g->width; next++) {
    bool is_used = false;
    for (int lane = 0; lane < v->lanes; lane++) is_used |= sources[lane].vector == next;
    if (!is_used || next == sources[0].vector) continue;
    text list = {.job = v->w->job};
    for (int lane = 0; lane < v->lanes; lane++) {
      text_printf(&list, ", %d", sources[lane].vector == next ? v->lanes + sources[lane].lane : places[lane]);
      if (sources[lane].vector == next || sources[lane].vector == sources[0].vector) places[lane] = lane;
    }
    result = FORMAT("shuffle_%s(%s, %s%s)", element_vector(v, g), result, from[next], text_string(&list));
  }
  return result;
}

// Deals the elements out into so many hands, or gathers them up from those. The last vector starts `early` elements
// before its place.
static void deal(vector_writer *v, const access_group *g, int round, int hands, int early, names vectors) {
  int total = g->width * v->lanes, each = total / hands;
  names made = {0};
  for (int place = 0; place < g->width; place++) {
    if (hands == g->width && !g->members[place]) continue;
    source sources[MOST_MEMBERS] = {{0}};
    for (int lane = 0; lane < v->lanes; lane++) {
      int to = place * v->lanes + lane;
      int from = g->leader->op == IR_LOAD ? to % each * hands + to / each : to % hands * each + to / hands;
      sources[lane] = (source){from / v->lanes, from % v->lanes + (from / v->lanes == g->width - 1 ? early : 0)};
    }
    made[place] = named(v, g, round, place, picked(v, g, vectors, sources));
  }
  for (int place = 0; place < g->width; place++) vectors[place] = made[place];
}

// A power of two is halved in rounds, which takes fewer shuffles.
static void rearrange(vector_writer *v, const access_group *g, int early, names vectors) {
  bool halves = !(g->width & (g->width - 1));
  for (int place = 0; place < g->width; place++) halves &= g->members[place] != NULL;
  for (int round = 1, done = 1; done < g->width; round++, done *= halves ? 2 : g->width)
    deal(v, g, round, halves ? 2 : g->width, early, vectors);
}

static const char *address_of(vector_writer *v, const access_group *g, int place, int early) {
  const ir_value *index = ir_arg(g->leader, 1);
  bool is_dense = v->shapes[index->id].stride == g->width;
  return FORMAT("v%d + %s + %d", ir_arg(g->leader, 0)->id,
                vector_affine_at(v, index, FORMAT("%d", is_dense ? 0 : place)),
                (is_dense ? place * v->lanes : 0) - g->leader_offset - early);
}

// Nothing past the last member is read, since the array may end there.
static void load_group(vector_writer *v, const access_group *g) {
  int early = 0;
  while (!g->members[g->width - 1 - early]) early++;
  names vectors = {0};
  for (int place = 0; place < g->width; place++)
    vectors[place] =
        named(v, g, 0, place,
              FORMAT("load_%s(%s)", element_vector(v, g), address_of(v, g, place, place == g->width - 1 ? early : 0)));
  rearrange(v, g, early, vectors);
  for (int place = 0; place < g->width; place++)
    if (g->members[place])
      vector_lines(v, "const %s v%d_$ = %s;", element_vector(v, g), ir_result(g->members[place], 0)->id,
                   vectors[place]);
}

static void store_group(vector_writer *v, const access_group *g) {
  names vectors = {0};
  for (int place = 0; place < g->width; place++)
    vectors[place] = named(v, g, 0, place, vector_value(v, ir_arg(g->members[place], 2)));
  rearrange(v, g, 0, vectors);
  for (int place = 0; place < g->width; place++)
    vector_lines(v, "store_%s(%s, %s);", element_vector(v, g), address_of(v, g, place, 0), vectors[place]);
}

bool vector_group(vector_writer *v, const ir_node *node) {
  const access_group *g = v->groups && !v->mask ? v->groups[node->id] : NULL;
  if (g && g->leader == node) (node->op == IR_LOAD ? load_group : store_group)(v, g);
  return g != NULL;
}
