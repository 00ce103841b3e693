/* The pattern of a sparse product. One pass counts the rows and a second writes them. A row tries
 * a small team's hash table of words, then a warp's, and then goes to a block with a bitmap. */
#include "cuda/algebra/sources.cuh"
#include "cuda/primitives.cuh"
#include "cuda/ptx.cuh"

enum {
    THREADS = 256,
    WINDOW_WORDS = 32 * THREADS,
    NO_KEY = -1,
    MANY_SOURCES = 128,
    SAVED_PER_ENTRY = 2
};
enum tier { BY_SMALL_TEAM, BY_WARP, BY_BLOCK, TIERS };

/* Lies just behind the row offsets, and starts as zeros. */
struct tallies {
    int64_t cells;
    unsigned long long pieces, pieces_written[2];
    int rows[TIERS]; /* passed on to each tier */
    int blocks_rows[2];
    int tickets[2]; /* for counting and for writing */
};

struct structure_job {
    factors f;
    tier first_tier;        /* takes all rows */
    int32_t *listed[TIERS]; /* the rows of the later ones */
    tallies *tally;
    /* If there is room, the first pass saves a hashed row's words for the second. */
    word *saved;
    int32_t *saved_count; /* or -1 */
    product_plan plan;
    int64_t *start;
    int32_t *col; /* NULL while counting */
};

/* A row with many sources takes long, and must not be the last to start. Such rows fill a list from
 * its front and the others from its back, with a counter for each end. */
template <typename Count>
DEVICE int64_t claim(Count taken[2], int64_t length, const source_list &list, Count wanted)
{
    bool light = list.count < MANY_SOURCES;
    int64_t at = atomicAdd(&taken[light], wanted);
    return light ? length - at - wanted : at;
}

/* These two are for one thread of a row's team. */
DEVICE void finish_row(const structure_job &job, const source_list &list, int32_t cells)
{
    unsigned long long count = cells > job.plan.short_cells ? (cells - 1) / PIECE_CELLS + 1 : 0;
    if (!job.col)
        job.start[list.row] = cells;
    if (count && !job.col)
        atomicAdd(&job.tally->pieces, count);
    if (count && job.col) {
        int64_t at = claim(job.tally->pieces_written, job.plan.piece_count, list, count);
        for (int32_t k = 0; k < (int32_t)count; k++)
            job.plan.pieces[at + k] = {list.row, k * PIECE_CELLS};
    }
}

DEVICE void pass_on(const structure_job &job, const source_list &list, tier to)
{
    int64_t at = atomicAdd(&job.tally->rows[to], 1);
    if (to == BY_BLOCK)
        at = claim(job.tally->blocks_rows, job.f.a.rows, list, 1);
    job.listed[to][at] = list.row;
}

/* A set of words. Every lane may add one more after it is full, and free slots still remain. */
template <int TEAM>
struct word_table {
    enum { SLOTS = 8 * TEAM, FULL = 5 * TEAM };
    word slots[SLOTS];
    word members[FULL + TEAM]; /* while the set grows, `mask` holds the slot */
    int count;
};

/* Returns whether there is room for more. */
template <int TEAM>
DEVICE bool insert(word_table<TEAM> *table, word w)
{
    enum { SLOTS = word_table<TEAM>::SLOTS, FULL = word_table<TEAM>::FULL };
    unsigned slot = (unsigned)w.key * 0x9e3779b1U / (0xffffffffU / SLOTS + 1);
    word seen = table->slots[slot]; /* slots only grow, so a stale view does no harm */
    int32_t held = seen.key;
    if (held == w.key && (w.mask & ~seen.mask) == 0)
        return true;
    while (held != w.key &&
           (held = atomicCAS(&table->slots[slot].key, (int32_t)NO_KEY, w.key)) != NO_KEY &&
           held != w.key)
        slot = (slot + 1) % SLOTS;
    atomicOr(&table->slots[slot].mask, w.mask);
    if (held != NO_KEY)
        return true;
    int index = atomicAdd(&table->count, 1);
    table->members[index] = {w.key, slot};
    return index < FULL;
}

/* Forms the row in `members`, unless it is not `wanted`, and leaves the slots clear. Gives the
 * number of words, or -1 if they do not fit. */
template <int TEAM>
DEVICE int hash_row(const factors &f, const source_list &list, bool wanted, word_table<TEAM> *table,
                    dealer<TEAM> *deal)
{
    enum { FULL = word_table<TEAM>::FULL };
    int member = team_member<TEAM>();
    table->count = 0;
    bool fits = wanted && list.count <= 32 * TEAM;
    for (int64_t first = 0; __any_sync(ALL_LANES, fits && first < list.count); first += TEAM) {
        source from = fits ? source_at(f, list, first + member) : source{};
        fits &= !team_ballot<TEAM>(from.count > (from.packed ? FULL : 4 * FULL));
        from.count = fits ? from.count : 0;
        deal_words(deal, from, [=](word w) { return insert(table, w); });
        fits &= table->count <= FULL;
    }
    __syncwarp();
    int words = table->count;
    for (int k = member; k < words; k += TEAM) {
        word *slot = &table->slots[table->members[k].mask];
        table->members[k].mask = slot->mask;
        *slot = {NO_KEY, 0};
    }
    return fits ? words : -1;
}

/* There are few words, so each finds its place by looking at all. Unless the row is long, it passes
 * through the slots, from where the team can write it side by side. */
template <int TEAM>
DEVICE void write_sorted(word_table<TEAM> *table, int words, int cells, int32_t *col)
{
    int32_t *stage = (int32_t *)table->slots;
    bool staged = cells <= 2 * word_table<TEAM>::SLOTS;
    for (int k = team_member<TEAM>(); k < words; k += TEAM) {
        word own = table->members[k];
        int before = 0;
#pragma unroll 4
        for (int other = 0; other < words; other++) {
            word w = table->members[other];
            before += w.key < own.key ? __popc(w.mask) : 0;
        }
        if (!staged)
            write_columns(col + before, __popc(own.mask), [=] { return own; });
        for (unsigned bits = staged ? own.mask : 0; bits; bits &= bits - 1)
            stage[before++] = own.key * 32 + __ffs(bits) - 1;
    }
    __syncwarp();
    for (int k = team_member<TEAM>(); staged && k < cells; k += TEAM) {
        col[k] = stage[k];
        stage[k] = k % 2 ? 0 : NO_KEY;
    }
}

template <int TEAM>
static __global__ void __launch_bounds__(THREADS)
    hash_rows(const __grid_constant__ structure_job job)
{
    enum { TEAMS = THREADS / TEAM };
    __shared__ word_table<TEAM> tables[TEAMS];
    __shared__ dealer<TEAM> dealers[TEAMS];
    const tier own = TEAM == WARP ? BY_WARP : BY_SMALL_TEAM;
    word_table<TEAM> *table = &tables[threadIdx.x / TEAM];
    int member = team_member<TEAM>();
    for (int slot = member; slot < word_table<TEAM>::SLOTS; slot += TEAM)
        table->slots[slot] = {NO_KEY, 0};

    bool takes_all = own == job.first_tier;
    int64_t items = takes_all ? job.f.a.rows : job.tally->rows[own];
    for (int64_t item = (int64_t)blockIdx.x * TEAMS + threadIdx.x / TEAM;
         __any_sync(ALL_LANES, item < items); item += (int64_t)gridDim.x * TEAMS) {
        source_list list = {};
        if (item < items)
            list = sources_of(job.f, takes_all ? (int32_t)item : job.listed[own][item]);
        word *saved = job.saved && takes_all ? job.saved + SAVED_PER_ENTRY * list.begin : NULL;
        int known = saved && job.col && item < items ? job.saved_count[list.row] : -1;
        int words =
            hash_row(job.f, list, item < items && known < 0, table, &dealers[threadIdx.x / TEAM]);
        words = max(words, known);
        bool saves = saved && !job.col;
        bool has_room = words <= SAVED_PER_ENTRY * (list.end - list.begin);
        int cells = 0;
        for (int k = member; k < words; k += TEAM) {
            if (known >= 0)
                table->members[k] = saved[k];
            else if (saves && has_room)
                saved[k] = table->members[k];
            cells += __popc(table->members[k].mask);
        }
        cells = team_scan<TEAM>(cells).total;
        __syncwarp();
        if (job.col)
            write_sorted(table, words, cells, job.col + job.start[list.row]);
        if (item >= items || member > 0)
            continue;
        if (saves)
            job.saved_count[list.row] = has_room ? words : -1;
        if (words >= 0)
            finish_row(job, list, cells);
        else if (!job.col)
            pass_on(job, list, (tier)(own + 1));
    }
}

/* The part of a source in the window of words at `low`. Lowers *next to the first key beyond. */
DEVICE source clip(source s, int32_t low, int32_t *next)
{
    auto key_at = [=](int32_t k) { return decoded(load_at(s, k)).key; };
    int32_t begin = low > 0 ? first_at_least(0, s.count, low, key_at) : 0;
    int32_t end = first_at_least(begin, s.count, low + WINDOW_WORDS, key_at);
    if (end < s.count)
        atomicMin(next, key_at(end));
    s.count = end;
    return begin > 0 ? from_word(s, begin) : s;
}

/* Each thread owns a run of 2^span_bits words, and a summary of those that are not zero. */
struct bitmap {
    unsigned *masks, *summary;
    int span_bits;
};

/* The padding keeps both neighbouring words and neighbouring runs in different banks. */
DEVICE unsigned *mask_of(const bitmap &set, int32_t key)
{
    return set.masks + key + (key >> 5);
}

DEVICE void insert(const bitmap &set, int32_t key, unsigned mask)
{
    if (atomicOr(mask_of(set, key), mask) == 0)
        atomicOr(&set.summary[key >> set.span_bits], 1U << (key & ((1 << set.span_bits) - 1)));
}

/* Empties the bitmap, in order into `col` if there is one, and gives the number of columns. */
DEVICE int drain(const bitmap &set, int32_t low, int32_t *col)
{
    int32_t first = threadIdx.x << set.span_bits;
    unsigned *masks = mask_of(set, first), summary = set.summary[threadIdx.x];
    int own = 0;
    for (unsigned bits = summary; bits; bits &= bits - 1)
        own += __popc(masks[__ffs(bits) - 1]);
    running_sum cells = team_scan<THREADS>(own);
    unsigned unread = summary;
    if (col)
        write_columns(col + cells.before, own, [&] {
            int index = __ffs(unread) - 1;
            unread &= unread - 1;
            return word{low + first + index, masks[index]};
        });
    for (unsigned bits = summary; bits; bits &= bits - 1)
        masks[__ffs(bits) - 1] = 0;
    set.summary[threadIdx.x] = 0;
    return cells.total;
}

static __global__ void __launch_bounds__(THREADS)
    sweep_rows(const __grid_constant__ structure_job job, int span_bits)
{
    __shared__ dealer<THREADS> table;
    __shared__ unsigned summary[THREADS];
    __shared__ int32_t next;
    bitmap set = {(unsigned *)dynamic_shared_memory(), summary, span_bits};
    for (int index = 0; index < 1 << span_bits; index++)
        *mask_of(set, index * THREADS + threadIdx.x) = 0;
    summary[threadIdx.x] = 0;

    bool one_window = job.f.b.cols <= 32 * WINDOW_WORDS;
    int *tickets = &job.tally->tickets[job.col != NULL];
    for (int item; (item = take_ticket(tickets)) < job.tally->rows[BY_BLOCK];) {
        int heavy = job.tally->blocks_rows[0];
        int32_t row = job.listed[BY_BLOCK][item < heavy ? item : job.f.a.rows - 1 - (item - heavy)];
        source_list list = sources_of(job.f, row);
        int32_t cells = 0;
        for (int32_t low = 0; low < INT32_MAX; low = one_window ? INT32_MAX : next) {
            if (!one_window) {
                __syncthreads();
                next = INT32_MAX;
                __syncthreads();
            }
            for (int64_t first = 0; first < list.count; first += THREADS) {
                source from = source_at(job.f, list, first + threadIdx.x);
                deal_words(&table, one_window ? from : clip(from, low, &next), [=](word w) {
                    insert(set, w.key - low, w.mask);
                    return true;
                });
            }
            cells += drain(set, low, job.col ? job.col + job.start[list.row] + cells : NULL);
        }
        if (threadIdx.x == 0)
            finish_row(job, list, cells);
    }
}

/* One pass over the rows, of which each tier gets at most `rows`. */
static nz_status visit_rows(nz_context *ctx, const structure_job *job, const int rows[TIERS])
{
    int64_t processors = session_of(ctx)->processors;
    auto shape = [=](tier t, int team, int per_processor) {
        int64_t blocks = nz_ceil_div(rows[t], THREADS / team);
        return launch_shape{NZ_MIN(blocks, processors * per_processor), THREADS};
    };
    RETURN_IF_FAILED(
        launch(ctx, hash_rows<SMALL_TEAM>, shape(BY_SMALL_TEAM, SMALL_TEAM, 48), *job));
    RETURN_IF_FAILED(launch(ctx, hash_rows<WARP>, shape(BY_WARP, WARP, 48), *job));
    int span_bits = 0;
    while (span_bits < 5 && 32 * THREADS << span_bits < job->f.b.cols)
        span_bits++;
    launch_shape blocks = shape(BY_BLOCK, THREADS, 8);
    blocks.shared_bytes = (THREADS + THREADS / 32) * sizeof(unsigned) << span_bits;
    return launch(ctx, sweep_rows, blocks, *job, span_bits);
}

static double mean_length(const nz_sparse_view *m)
{
    return (double)m->rows.map.cells / NZ_MAX(m->rows.csr.rows, 1);
}

/* Work space that is not needed, and so may be NULL. */
static word *spare_words(nz_context *ctx, int64_t words, int32_t counts)
{
    size_t bytes = words * sizeof(word) + counts * sizeof(int32_t);
    return bytes <= nz_spare_bytes(ctx) ? (word *)nz_scratch(ctx, 1, bytes) : NULL;
}

static nz_status pack_if_worthwhile(nz_context *ctx, const nz_terms *terms, structure_job *job)
{
    factors *f = &job->f;
    int64_t entries = terms->b.rows.map.cells, team = job->plan.team;
    double length = mean_length(&terms->b), uses = (double)terms->a.rows.map.cells;
    if (uses < 3.0 * f->b.rows || length < 4 || uses * length < 2e6 ||
        !(f->words = spare_words(ctx, entries, f->b.rows)))
        return NZ_OK;
    f->word_count = (int32_t *)(f->words + entries);
    return launch(ctx, team == WARP ? pack_rows<WARP> : pack_rows<SMALL_TEAM>,
                  {nz_ceil_div(f->b.rows * team, THREADS), THREADS}, *f);
}

static nz_status prepare(nz_context *ctx, const nz_terms *terms, nz_pool *pool, structure_job *job)
{
    int32_t rows = terms->a.rows.csr.rows;
    double of_a = mean_length(&terms->a), of_b = mean_length(&terms->b);
    job->f = {terms->a.rows.csr, terms->b.rows.csr, terms->d.rows.csr, NULL, NULL};
    job->first_tier = of_a * of_b + mean_length(&terms->d) <= 128 ? BY_SMALL_TEAM : BY_WARP;
    job->plan.team = of_b <= 12 ? (int)SMALL_TEAM : WARP;
    job->plan.short_cells = CELLS_PER_LANE * job->plan.team;

    size_t bytes = rows * sizeof(int64_t) + sizeof(tallies);
    job->start = (int64_t *)take_bytes(ctx, pool, 1, bytes);
    int32_t *lists = take_scratch<int32_t>(ctx, 2 * (int64_t)rows);
    if (!job->start || !lists)
        return nz_out_of_memory(ctx);
    job->listed[BY_WARP] = lists;
    job->listed[BY_BLOCK] = lists + rows;
    job->tally = (tallies *)(job->start + rows);
    RETURN_IF_FAILED(ctx->backend->zero(ctx, job->tally, sizeof(tallies)));
    int64_t saved_words = SAVED_PER_ENTRY * terms->a.rows.map.cells;
    if (pool && (job->saved = spare_words(ctx, saved_words, rows)))
        job->saved_count = (int32_t *)(job->saved + saved_words);
    return pack_if_worthwhile(ctx, terms, job);
}

nz_status nz_cuda_product_structure(nz_context *ctx, const nz_terms *terms, nz_pool *pool,
                                    nz_symbolic_result *out)
{
    structure_job job = {};
    tallies counted = {};
    int32_t rows = terms->a.rows.csr.rows;
    RETURN_IF_FAILED(nz_progress(ctx, "counting the product", 0));
    RETURN_IF_FAILED(prepare(ctx, terms, pool, &job));
    int at_most[TIERS] = {job.first_tier == BY_SMALL_TEAM ? rows : 0, rows, rows};
    RETURN_IF_FAILED(visit_rows(ctx, &job, at_most));
    RETURN_IF_FAILED(nz_cuda_prefix_sums(ctx, job.start, rows));
    RETURN_IF_FAILED(fetch(ctx, &counted, job.tally));
    out->cells = counted.cells;
    if (!pool)
        return NZ_OK;

    product_plan *plan = (product_plan *)nz_take(ctx, pool, 1, sizeof *plan);
    job.plan.piece_count = (int64_t)counted.pieces;
    if (counted.pieces)
        job.plan.pieces = take<row_piece>(ctx, pool, job.plan.piece_count);
    job.col = take<int32_t>(ctx, pool, counted.cells);
    if (pool->failed)
        return nz_out_of_memory(ctx);
    *plan = job.plan;
    *out = {{rows, job.f.b.cols, job.start, job.col}, counted.cells, plan};
    counted.rows[job.first_tier] = rows;
    return visit_rows(ctx, &job, counted.rows);
}
