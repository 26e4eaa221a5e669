// The gradients of a norm: 4 bytes in and 2 out for each element, and 2 more in for dsum. With n
// the standardized x, and dn = gain dy,
//
//     dx = scale (dn - mean(dn) - n mean(dn n)) + dsum      RMSNorm has no mean(dn)
//
// A block stays on its SM, and its teams take a row each, round after round. A thread always has
// the same columns, so their share of dgamma and dbeta stays in its registers, and leaves as the
// block's band. The next rounds are on their way meanwhile, into slots of shared memory that are
// the thread's own and so need no barrier.
//
// A row that is too wide for that is CUT into spans, each with blocks of its own, and its two means
// come from a kernel that runs first.
#include "device/team.cuh"
#include "ops/norm/arithmetic.cuh"

constexpr int ROW_THREADS = ST_THREADS, BLOCK_THREADS = ST_BLOCK_THREADS, RESIDENT = ST_RESIDENT;
constexpr int VECTORS = ST_VECTORS, STAGES = ST_STAGES;
constexpr bool ADDS_DSUM = ST_RESIDUAL, CUT = ST_CUT, FROZEN = ST_FROZEN;

using RowTeam = Team<ROW_THREADS, BLOCK_THREADS>;
constexpr int TEAMS = RowTeam::IN_BLOCK, SPAN = ROW_THREADS * VECTORS * VECTOR;

// With registers to spare, a row's terms are computed only once.
constexpr bool KEEPS_TERMS = !CUT && VECTORS <= 2;

// Of dn and of dn n: sums at first, and then means.
struct Moments {
    float plain, weighted;
};

// What is known of a row beforehand. It travels with the row: the compiler would put off an
// ordinary load until it is needed. A team's threads in one warp share a copy.
struct Note {
    static constexpr int READERS = note_readers(ROW_THREADS);
    Statistics statistics;
    Moments means;  // if CUT

    void request(const view &all_statistics, const view &all_means, int row)
    {
        const int word = threadIdx.x % READERS;
        const float *pair =
            word < 2 ? row_of<float>(all_statistics, row) : row_of<float>(all_means, row);
        __syncwarp();  // all have read the last one
        if (word < (CUT ? 4 : 2))
            start_word_copy(shared_address(this) + 4 * word, pair + word % 2,
                            row < static_cast<int>(all_statistics.tensor.rows) ? 4 : 0);
    }
};

enum Input { X, DY, DSUM };
using Slots = uint4[VECTORS][BLOCK_THREADS];
using TeamSums = float[TEAMS][SPAN];

struct Stage {
    Slots inputs[ADDS_DSUM ? 3 : 2];
    Note notes[BLOCK_THREADS / Note::READERS];

    uint4 &slot(Input input, int vector) { return inputs[input][vector][threadIdx.x]; }
    Note &note() { return notes[threadIdx.x / Note::READERS]; }
};

struct Shared {
    Slots gamma;
    union {
        Stage stages[STAGES];
        TeamSums team_sums;  // once the rounds are over
    };
};
static_assert(sizeof(Shared) == ST_SHARED_BYTES);

struct Terms {
    Vector n, dy, dn;

    void compute(uint4 x, uint4 packed_dy, uint4 gamma, Statistics statistics)
    {
        statistics.standardize(x, n);
        unpack_bf16(packed_dy, dy);
        unpack_gains(gamma, dn);
#pragma unroll
        for (int i = 0; i < VECTOR; ++i)
            dn[i] *= dy[i];
    }

    void add_to(Moments &sums) const
    {
#pragma unroll
        for (int i = 0; i < VECTOR; ++i)
            sums = {sums.plain + dn[i], fmaf(dn[i], n[i], sums.weighted)};
    }

    void add_to(Vector &dgamma, Vector &dbeta) const
    {
#pragma unroll
        for (int i = 0; i < VECTOR; ++i) {
            dgamma[i] = fmaf(dy[i], n[i], dgamma[i]);
            dbeta[i] += dy[i];
        }
    }

    uint4 dx(Moments means, float scale, uint4 dsum) const
    {
        Vector values;
        unpack_bf16(dsum, values);
#pragma unroll
        for (int i = 0; i < VECTOR; ++i) {
            const float rest = fmaf(-n[i], means.weighted, CENTERS ? dn[i] - means.plain : dn[i]);
            values[i] = ADDS_DSUM ? fmaf(rest, scale, values[i]) : rest * scale;
        }
        return pack_bf16(values);
    }
};

// For every thread of the block. In a loop, each sum's barrier guards the other's memory.
template <class Sharers>
Moments means_of(Moments sums, norm_constants constants)
{
    if (!CENTERS)
        __syncthreads();
    return {CENTERS ? Sharers::template sum<0>(sums.plain) * constants.per_column : 0,
            Sharers::template sum<1>(sums.weighted) * constants.per_column};
}

// A block for each row.
extern "C" __global__ void __launch_bounds__(MEANS_THREADS)
    norm_means(view x, view dy, view statistics, view gamma, view means, norm_constants constants)
{
    const int row = blockIdx.x;
    const Statistics of_row = Statistics::load(statistics, row);
    double plain = 0, weighted = 0;  // a thread may have millions of terms
#pragma unroll 2
    for (int64_t col = threadIdx.x * VECTOR; CUT && col < x.tensor.cols;
         col += MEANS_THREADS * VECTOR) {
        Terms terms;
        terms.compute(load_eight<ALIGNED>(x, row, col), load_eight<ALIGNED>(dy, row, col),
                      load_eight<ALIGNED>(gamma, 0, col), of_row);
        Moments sums = {};
        terms.add_to(sums);
        plain += sums.plain;
        weighted += sums.weighted;
    }
    const Moments found = means_of<Team<MEANS_THREADS>>(
        {static_cast<float>(plain), static_cast<float>(weighted)}, constants);
    if (threadIdx.x == 0)
        *row_of<float2>(means, row) = {found.plain, found.weighted};
}

// Which rows and columns a thread has.
class Place
{
  public:
    Place(const view &x, uint32_t bands)
        : tokens(x.tensor.rows), hidden(x.tensor.cols), stride(bands * TEAMS),
          band(CUT ? blockIdx.x % bands : blockIdx.x),
          first_col(CUT ? blockIdx.x / bands * SPAN : 0)
    {
    }

    bool block_has(uint32_t round) const { return round * stride + band * TEAMS < tokens; }

    // From the end, which is the part of dy that its producer left in L2. Beyond the matrix once
    // the team has run out of rows.
    int row(uint32_t round) const
    {
        const uint32_t earlier = round * stride + band * TEAMS + threadIdx.x / ROW_THREADS;
        return earlier < tokens ? tokens - 1 - earlier : tokens;
    }

    int col(int vector) const
    {
        const uint32_t col = first_col + col_in_span(vector);
        return CUT ? min(col, hidden) : col;
    }

    // For every thread of the block: adds up its teams' sums, always in the same order.
    void write_band(const Vector (&sums)[VECTORS], TeamSums &of_team, const view &bands) const
    {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < VECTORS * VECTOR; ++i)
            of_team[threadIdx.x / ROW_THREADS][col_in_span(i / VECTOR) + i % VECTOR] =
                sums[i / VECTOR][i % VECTOR];
        __syncthreads();
        for (uint32_t col = threadIdx.x; col < min(hidden - first_col, uint32_t{SPAN});
             col += BLOCK_THREADS) {
            float total = 0;
            for (int team = 0; team < TEAMS; ++team)
                total += of_team[team][col];
            row_of<float>(bands, band)[first_col + col] = total;
        }
    }

  private:
    static int col_in_span(int vector)
    {
        return (vector * ROW_THREADS + RowTeam::member()) * VECTOR;
    }

    const uint32_t tokens, hidden, stride, band, first_col;
};

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, RESIDENT)
    norm_backward(view x, view dy, view statistics, view gamma, view cut_means,
                  norm_constants constants, view dsum, view dx, int bands, view dgamma_bands,
                  view dbeta_bands)
{
    extern __shared__ __align__(16) uint8_t memory[];
    Shared &shared = *reinterpret_cast<Shared *>(memory);
    const Place place(x, bands);
    const auto request = [&](uint32_t round, Stage &stage) {
        const int row = place.row(round);
        stage.note().request(statistics, cut_means, row);
#pragma unroll
        for (int i = 0; i < VECTORS; ++i) {
            copy_eight<ALIGNED>(&stage.slot(X, i), x, row, place.col(i));
            copy_eight<ALIGNED>(&stage.slot(DY, i), dy, row, place.col(i));
            if (ADDS_DSUM)
                copy_eight<ALIGNED>(&stage.slot(DSUM, i), dsum, row, place.col(i));
        }
        commit_copies();
    };

#pragma unroll
    for (int i = 0; i < VECTORS; ++i)
        copy_eight<ALIGNED>(&shared.gamma[i][threadIdx.x], gamma, 0, place.col(i));
#pragma unroll 1
    for (int round = 0; round < STAGES; ++round)
        request(round, shared.stages[round]);

    Vector dgamma[VECTORS] = {}, dbeta[VECTORS] = {};
#pragma unroll 1
    for (uint32_t round = 0; place.block_has(round); ++round) {
        Stage &stage = shared.stages[round % STAGES];
        wait_for_copies<STAGES - 1>();
        __syncwarp();  // for the note
        const int row = place.row(round);
        const Statistics of_row = stage.note().statistics;
        Moments moments = CUT ? stage.note().means : Moments{};

        Terms terms[VECTORS];
        const auto compute_terms = [&](int i) {
            terms[i].compute(stage.slot(X, i), stage.slot(DY, i), shared.gamma[i][threadIdx.x],
                             of_row);
        };
#pragma unroll
        for (int i = 0; !CUT && i < VECTORS; ++i) {
            compute_terms(i);
            terms[i].add_to(moments);
        }
        if (!CUT)
            moments = means_of<RowTeam>(moments, constants);

#pragma unroll
        for (int i = 0; i < VECTORS; ++i) {
            if (!KEEPS_TERMS)
                compute_terms(i);
            terms[i].add_to(dgamma[i], dbeta[i]);
            const uint4 addend = ADDS_DSUM ? stage.slot(DSUM, i) : uint4{};
            store_eight<ALIGNED>(dx, row, place.col(i), terms[i].dx(moments, of_row.scale, addend));
        }
        request(round + STAGES, stage);
    }

    wait_for_copies<0>();
    if (FROZEN)
        return;  // and the sums were never worked out
    place.write_band(dgamma, shared.team_sums, dgamma_bands);
    if (CENTERS)
        place.write_band(dbeta, shared.team_sums, dbeta_bands);
}
