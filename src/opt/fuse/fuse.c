// Vertical fusion: a read of a TABULATE's result becomes the work that gives that element, where this repeats little.
#include "analysis/affine.h"
#include "analysis/traits.h"
#include "opt/normalise/survey.h"

enum {
  FREE_COST = 12,         // for each result: a view, or about as cheap as the load that it saves
  SHARED_COST = 96,       // in all, for the several reads of one consumer
  UNBUFFERED_COST = 2000, // in all, inside a GPU's kernel, where the array would live in slow scratch memory
  LARGEST_COST = 4000,
  PROLOGUE_COST = 400, // for each element that one of the library's kernels reads
  LONGEST_CHAIN = 128,
  MOST_SOURCES = 32,
  DEEPEST_INDEX = 6,
};

typedef struct element {
  ir_values indices, values;
  const ir_region *region;
} element;

// A TABULATE, counted with what is fused into it.
typedef struct producer {
  int64_t cost;
  int loads, chain;
  bool loops;
  ir_values sources; // the outer arrays that it reads
  bool vanishes;     // every use of it is fused
  LIST(element) computed;
} producer;

typedef struct fuser {
  job *job;
  const opt_target *target;
  const uses *uses;
  bool copies;          // it may compute an element in several places
  producer **producers; // by node
  bool *fused;          // by INDEX node
} fuser;

static void add_source(fuser *f, producer *p, const ir_node *tabulate, ir_value *array) {
  if (array->region->depth <= tabulate->parent->depth && ir_find(p->sources, array) < 0)
    PUSH(f->job, p->sources, array);
}

// Whether many elements read the same one, as in a broadcast, so that the caches hold what they read.
static bool is_broadcast(const ir_node *read, const ir_node *tabulate) {
  for (int axis = 0; read->op == IR_INDEX && axis < tabulate->attr.rank; axis++)
    if (!ir_is_const(ir_arg(tabulate, axis)) &&
        read_stride(read, tabulate->regions[0]->params.items[axis]) == STRIDE_NONE)
      return true;
  return false;
}

static void measure(fuser *f, producer *p, const ir_node *tabulate, const ir_region *region) {
  if (!region) return;
  IR_EACH_NODE(node, region) {
    p->loops = p->loops || is_loop(node);
    p->cost += ir_is_scalar_op(node->op) ? ir_ops[node->op].cost : 1;
    for (int r = 0; r < 2; r++) measure(f, p, tabulate, node->regions[r]);
    if (f->fused[node->id]) {
      const producer *inner = f->producers[ir_arg(node, 0)->node->id];
      p->cost += inner->cost - 1;
      p->loads += inner->loads;
      p->loops = p->loops || inner->loops;
      if (inner->chain >= p->chain) p->chain = inner->chain + 1;
      for (int i = 0; i < inner->sources.count; i++) add_source(f, p, tabulate, inner->sources.items[i]);
      continue;
    }
    for (int i = 0; i < node->args.count; i++) {
      if (!ir_is_array(ir_arg(node, i))) continue;
      add_source(f, p, tabulate, ir_arg(node, i));
      p->loads += p->loads == 0 || !is_broadcast(node, tabulate);
      p->cost += LOAD_COST;
    }
  }
}

// How a read is reached from the place where its array is made.
typedef struct route {
  bool repeats;     // it may read an element many times
  bool enters_simt; // it is in a kernel that the user wrote, whose reads are theirs to arrange
  bool branches;    // it is under a condition inside a parallel node
  int levels;       // parallel nodes and loops
  const ir_node *consumer;
} route;

static bool each_turn_differs(const ir_node *read, const ir_region *region, bool strictly) {
  const ir_node *owner = region->owner;
  bool is_inner_loop = owner->op == IR_FOR && runs_on_device(region);
  if (region != owner->regions[0] || !(ir_is_parallel(owner->op) || is_inner_loop)) return false;
  int rank = is_inner_loop ? 1 : owner->attr.rank, following = 0;
  for (int axis = 0; axis < rank; axis++) {
    bool found = !is_inner_loop && ir_equals(ir_arg(owner, axis), 1);
    for (int i = 1; i < read->args.count && !found; i++)
      found = (strictly ? is_linear_in : depends_on)(ir_arg(read, i), region->params.items[axis]);
    following += found;
  }
  return following == rank;
}

// Whether the index moves with the loop's by small steps, as in `i + k` but not `i * w`.
static bool moves_finely(const ir_value *index, const ir_value *own, int depth) {
  if (index == own) return true;
  if (!index->node || !depth || ir_is(index, IR_MUL) || ir_is(index, IR_SHL)) return false;
  for (int i = 0; i < index->node->args.count; i++)
    if (moves_finely(ir_arg(index->node, i), own, depth - 1)) return true;
  return false;
}

// Whether one of the read's indices tells this loop's turns apart, whatever the `open` loops do.
static bool tells_apart(const ir_node *read, const ir_value *own, ir_values open) {
  for (int i = 1; i < read->args.count; i++) {
    bool is_alone = depends_on(ir_arg(read, i), own), is_fine = moves_finely(ir_arg(read, i), own, DEEPEST_INDEX);
    for (int k = 0; k < open.count && is_fine && is_alone; k++)
      is_alone = open.items[k] == own || !moves_finely(ir_arg(read, i), open.items[k], DEEPEST_INDEX);
    if (is_alone) return true;
  }
  return false;
}

// Whether turns of different loops may meet at one element, as those of a window do at x[i + k].
static bool loops_overlap(job *j, const ir_node *read, const ir_node *tabulate) {
  ir_values open = {0};
  for (const ir_region *region = read->parent; region != tabulate->parent; region = region->parent) {
    const ir_node *owner = region->owner;
    for (int axis = 0; ir_is_parallel(owner->op) && axis < owner->attr.rank; axis++)
      if (!ir_equals(ir_arg(owner, axis), 1)) PUSH(j, open, region->params.items[axis]);
    if (owner->op == IR_FOR) PUSH(j, open, region->params.items[0]);
  }
  for (int i = 0; i < open.count; i++)
    if (tells_apart(read, open.items[i], open)) open.items[i] = open.items[--open.count], i = -1;
  return open.count > 0;
}

static bool reads_once(const ir_node *node) { return is_launch(node) && node->attr.flags & IR_READS_ONCE; }

static route route_of(const ir_node *read, const ir_node *tabulate, const producer *p) {
  route way = {.consumer = read};
  for (const ir_region *region = read->parent; region != tabulate->parent; region = region->parent) {
    way.consumer = region->owner;
    way.branches = way.branches || (region->owner->op == IR_IF && runs_on_device(region));
    if (!region->repeats) continue;
    way.levels++;
    way.enters_simt = way.enters_simt || (is_launch(region->owner) && !reads_once(region->owner));
    way.repeats = way.repeats || !each_turn_differs(read, region, p->loops);
  }
  return way;
}

// Whether an array that the producer reads is changed before the read: computing the element later would force a copy.
static bool source_changes(const fuser *f, const producer *p, const ir_node *tabulate, const ir_node *read) {
  for (int i = 0; i < p->sources.count; i++) {
    use_list list = f->uses->of[p->sources.items[i]->id];
    for (int k = list.count - 1; k >= 0 && list.items[k].place > f->uses->end[tabulate->id]; k--)
      if (list.items[k].place < f->uses->start[read->id] && is_consuming(&list.items[k], p->sources.items[i]))
        return true;
  }
  return false;
}

typedef LIST(const ir_node *) node_list;

static int count_sites(node_list reads, int most) {
  int sites = 0;
  for (int i = 0; i < reads.count && sites <= most; i++) {
    bool seen = false;
    for (int k = 0; k < i && !seen; k++)
      seen = reads.items[k]->parent == reads.items[i]->parent &&
             ir_same_values(ir_rest(reads.items[k]->args, 1), ir_rest(reads.items[i]->args, 1));
    sites += !seen;
  }
  return sites;
}

static bool is_long_reduction(const ir_node *node) {
  return node->op == IR_REDUCE && (constant_count(ir_space(node)) < 0 || constant_count(ir_space(node)) > LOOP_TURNS);
}

// Under a condition, as in a `concat` or a `pad`, schedules find a reduction only as a product with a mask.
static bool would_hide_reductions(const ir_node *tabulate, route way) {
  const ir_node *map = way.consumer;
  if (!way.branches || map->op != IR_TABULATE || map->attr.flags & IR_RAISED || runs_on_device(tabulate->parent))
    return false;
  IR_EACH_NODE(node, tabulate->regions[0]) {
    if (is_long_reduction(node) && (!ir_same_values(ir_space(map), ir_space(tabulate)) ||
                                    (tabulate->attr.rank == 1 && reads_down_columns(tabulate, node))))
      return true;
  }
  return false;
}

// Whether computing the elements at all these reads costs about what making the array would.
static bool pays_everywhere(const fuser *f, const producer *p, const ir_node *tabulate, node_list reads) {
  bool one_consumer = true;
  const ir_node *consumer = NULL;
  for (int i = 0; i < reads.count; i++) {
    route way = route_of(reads.items[i], tabulate, p);
    if (way.repeats || way.enters_simt || (p->loops && (way.levels > 1 || would_hide_reductions(tabulate, way))))
      return false;
    if (source_changes(f, p, tabulate, reads.items[i]) || loops_overlap(f->job, reads.items[i], tabulate)) return false;
    one_consumer = one_consumer && (!consumer || consumer == way.consumer);
    consumer = way.consumer;
  }
  int64_t budget = f->target->gpu && runs_on_device(tabulate->parent) ? UNBUFFERED_COST
                   : one_consumer                                     ? SHARED_COST
                                                                      : 0;
  int most = p->loops || budget <= p->cost ? 1 : (int)(budget / (p->cost + 1));
  return count_sites(reads, most) <= most;
}

// Whether all the reads are those of one such kernel, beside the producer.
static bool is_prologue(const fuser *f, const producer *p, const ir_node *tabulate, node_list reads) {
  const ir_node *launch = reads.count ? route_of(reads.items[0], tabulate, p).consumer : NULL;
  if (!launch || !reads_once(launch) || p->loops || p->cost > PROLOGUE_COST) return false;
  for (int i = 0; i < reads.count; i++)
    if (!ir_within(reads.items[i]->parent, launch->regions[0]) || source_changes(f, p, tabulate, reads.items[i]))
      return false;
  return true;
}

static void decide(fuser *f, const ir_node *tabulate) {
  producer *p = f->producers[tabulate->id] = NEW(f->job, producer);
  measure(f, p, tabulate, tabulate->regions[0]);
  if (p->cost > LARGEST_COST || p->chain > LONGEST_CHAIN || p->sources.count > MOST_SOURCES) return;
  node_list reads = {0};
  bool only_read = true;
  for (int i = 0; i < tabulate->results.count; i++) {
    use_list list = f->uses->of[ir_result(tabulate, i)->id];
    for (int k = 0; k < list.count; k++)
      if (list.items[k].node && list.items[k].node->op == IR_INDEX)
        PUSH(f->job, reads, list.items[k].node);
      else
        only_read = false;
  }
  if (!f->copies && (!only_read || count_sites(reads, 1) > 1)) return;
  int results = tabulate->results.count;
  // An array in each row of a map would keep that from joining the maps that make its rows.
  const ir_node *around = tabulate->parent->owner;
  int loads = around && around->op == IR_TABULATE && around->attr.flags & IR_RAISED && yields_arrays(around) ? 2 : 1;
  bool is_free = !p->loops && p->cost <= (int64_t)FREE_COST * results && p->loads <= (only_read ? loads * results : 0);
  bool everywhere = only_read && (is_prologue(f, p, tabulate, reads) || pays_everywhere(f, p, tabulate, reads));
  p->vanishes = only_read;
  for (int i = 0; i < reads.count; i++) {
    const ir_node *read = reads.items[i];
    f->fused[read->id] = everywhere || (is_free && !source_changes(f, p, tabulate, read) &&
                                        (!p->loads || !route_of(read, tabulate, p).enters_simt));
    p->vanishes = p->vanishes && f->fused[read->id];
  }
}

static void decide_all(fuser *f, const ir_region *region) {
  if (!region) return;
  IR_EACH_NODE(node, region) {
    for (int r = 0; r < 2; r++) decide_all(f, node->regions[r]);
    if (node->op == IR_TABULATE && !yields_arrays(node) && !(node->attr.flags & (IR_REARRANGED | IR_SEPARATE)) &&
        !ir_contains(node->regions[0], is_pinned))
      decide(f, node);
  }
}

static ir_values element_at(ir_rewriter *r, producer *p, const ir_node *tabulate, ir_values indices) {
  for (int i = p->computed.count - 1; i >= 0; i--)
    if (p->computed.items[i].region->open && ir_same_values(p->computed.items[i].indices, indices))
      return p->computed.items[i].values;
  ir_values values = ir_inline(r, tabulate->regions[0], indices);
  PUSH(r->b->job, p->computed, ((element){indices, values, r->b->region}));
  return values;
}

static bool fuse_node(ir_rewriter *r, const ir_node *node) {
  fuser *f = r->data;
  producer *made = f->producers[node->id];
  if (made) made->computed.count = 0; // an enclosing producer may be inlined again, with other outer values
  if (!f->fused[node->id]) return made && made->vanishes;
  const ir_value *array = ir_arg(node, 0);
  ir_values values = element_at(r, f->producers[array->node->id], array->node, ir_get_all(r, ir_rest(node->args, 1)));
  ir_bind(r, ir_result(node, 0), values.items[array->index]);
  return true;
}

static const ir_function *fuse_all(const optimiser *o, const ir_function *function, bool copies) {
  job *j = o->job;
  fuser f = {j,
             o->target,
             find_uses(j, function),
             copies,
             NEW_ARRAY(j, producer *, function->node_count),
             NEW_ARRAY(j, bool, function->node_count)};
  decide_all(&f, function->body);
  for (int id = 0; id < function->node_count; id++)
    if (f.fused[id] || (f.producers[id] && f.producers[id]->vanishes)) return ir_transform(j, function, fuse_node, &f);
  return function;
}

const ir_function *fuse(const optimiser *o, const ir_function *function) { return fuse_all(o, function, true); }

const ir_function *fuse_sole_readers(const optimiser *o, const ir_function *function) {
  return fuse_all(o, function, false);
}

static bool carries_array(const ir_node *node) { return node->op == IR_FOR && makes_array(node); }

const ir_function *fuse_views(survey *all) {
  if (!ir_contains(all->function->body, carries_array)) return NULL;
  const ir_function *fused = tidy(all->optimiser, fuse_sole_readers(all->optimiser, all->function));
  return fused->node_count < all->function->node_count ? fused : NULL;
}
