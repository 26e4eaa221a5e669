// A lane's share of an item (teams.h): where it lies, and how it is read and written.
#pragma once

#include "device/formats.cuh"
#include "device/memory.cuh"
#include "device/reduce.cuh"
#include "ops/rope/teams.h"

constexpr int LANES = ST_LANES, HEADS = ST_HEADS;
constexpr bool LONG_HEADS = ST_LONG_HEADS;  // of several spans
constexpr bool ALIGNED = ST_ALIGNED;        // every piece is whole, and starts on 16 bytes
// The usual shapes: aligned, of one span, and with a piece's partners all in one other piece.
constexpr bool USUAL = ST_USUAL;
constexpr bool NORM = ST_NORM;

constexpr int THREADS = ROPE_THREADS, TEAMS = THREADS / LANES, PIECE = ROPE_PIECE;
constexpr int BLOCKS = USUAL ? 3 : 2;  // on each SM

using Piece = float[PIECE];

// A block's number among the grid's, taken apart.
struct Block {
    uint32_t band, span;

    Block(const rope_geometry &geometry, uint32_t index)
        : band(LONG_HEADS ? index / spans_per_head(&geometry) : index),
          span(LONG_HEADS ? index % spans_per_head(&geometry) : 0)
    {
    }
};

// The piece's first channel, if its span were the head's first.
inline int channel_in_span()
{
    return threadIdx.x % LANES * PIECE;
}

// A head in memory, as one lane sees it.
struct Head {
    uint16_t *row;
    uint32_t first_col;
    bool present;

    uint16_t *at(int channel) const { return row + (first_col + channel); }
};

// What lies beyond the last token, head or channel reads as zero and is not written, so that every
// lane can take part in every shuffle.
struct Place {
    const rope_geometry &geometry;
    int token, first_head, channel;
    int heads;  // of the item's, those that there are

    Place(const rope_geometry &geometry, Block block) : geometry(geometry)
    {
        const uint64_t item = uint64_t{block.band} * TEAMS + threadIdx.x / LANES;
        const uint32_t items = items_per_token(&geometry, {LANES, HEADS});
        token = item / items;
        first_head = item % items * HEADS;
        channel = block.span * ROPE_SPAN + channel_in_span();
        heads = token < geometry.tokens ? geometry.heads - first_head : 0;
    }

    // Calls visit(place) for this lane's piece in each span.
    template <class Visitor>
    void for_each_span(Visitor visit) const
    {
        Place place = *this;
#pragma unroll 1
        for (place.channel = channel_in_span(); place.channel < geometry.head_dim;
             place.channel += ROPE_SPAN)
            visit(place);
    }

    bool has(int head) const
    {
        return head < heads && channel < geometry.head_dim;
    }

    Head in_projection(const view &matrix, int head) const
    {
        return {row_of<uint16_t>(matrix, token),
                geometry.offset + uint32_t(first_head + head) * geometry.head_stride, has(head)};
    }

    Head in_dense(const view &matrix, int head) const
    {
        return {row_of<uint16_t>(matrix, token), uint32_t(first_head + head) * geometry.head_dim,
                has(head)};
    }

    Head in_gains(uint16_t *gamma) const
    {
        return {gamma, 0, has(0)};
    }

    uint4 load(Head head) const
    {
        if (!ALIGNED)
            return gather(head, [](int at) { return at; });
        return head.present ? __ldg(reinterpret_cast<const uint4 *>(head.at(channel))) : uint4{};
    }

    // For the whole team. `own` is the lane's piece of the head.
    uint4 partners_of(uint4 own, Head head) const
    {
        if (!USUAL)
            return gather(head, [&](int at) { return partner(at); });
        const auto fetch = [&](uint32_t word) {
            return __shfl_sync(ALL_LANES, word, uint32_t(partner(channel)) / PIECE, LANES);
        };
        return {fetch(own.x), fetch(own.y), fetch(own.z), fetch(own.w)};
    }

    void store(Head head, uint4 piece) const
    {
        if (ALIGNED && head.present)
            *reinterpret_cast<uint4 *>(head.at(channel)) = piece;
        const uint32_t words[] = {piece.x, piece.y, piece.z, piece.w};
#pragma unroll
        for (int i = 0; i < PIECE; ++i)
            if (!ALIGNED && head.present && channel + i < geometry.head_dim)
                *head.at(channel + i) = words[i / 2] >> i % 2 * 16;
    }

    bool rotates(int at) const
    {
        return at < 2 * geometry.half;
    }
    bool leads(int at) const
    {
        return at < geometry.half;
    }

  private:
    // A channel that does not rotate is its own.
    int partner(int at) const
    {
        return leads(at) ? at + geometry.half : rotates(at) ? at - geometry.half : at;
    }

    // source(c) is the channel whose value takes c's place.
    template <class Source>
    uint4 gather(Head head, Source source) const
    {
        uint32_t words[PIECE / 2] = {};
#pragma unroll
        for (int i = 0; i < PIECE; ++i)
            if (head.present && channel + i < geometry.head_dim)
                words[i / 2] |= uint32_t{__ldg(head.at(source(channel + i)))} << i % 2 * 16;
        return {words[0], words[1], words[2], words[3]};
    }
};

inline void unpack_gains(const rope_geometry &geometry, uint4 gamma, Piece &gains)
{
    unpack_bf16(gamma, gains);
#pragma unroll
    for (int i = 0; i < PIECE; ++i)
        gains[i] += geometry.gain_offset;
}

// The rotation of a piece, as weights of its own values and of its partners'. A channel that does
// not rotate has 1 and 0, which leave even the sign of a zero as it is.
struct Turn {
    Piece own, partner;

    Turn(const Place &place, const view &table)
    {
        const int half = place.geometry.half;
        const float *cosines = row_of<float>(table, uint32_t(place.token) % place.geometry.seq);
        constexpr int STEP = USUAL ? 4 : 1;
        struct alignas(4 * STEP) Entries {
            float values[STEP];
        };
#pragma unroll
        for (int i = 0; i < PIECE; i += STEP) {
            const int decider = place.channel + (USUAL ? 0 : i);
            const bool leads = place.leads(decider), rotates = place.rotates(decider);
            const float *entry = cosines + place.channel + i - (leads ? 0 : half);
            Entries cosine = {}, sine = {};
            if (rotates) {
                cosine = *reinterpret_cast<const Entries *>(entry);
                sine = *reinterpret_cast<const Entries *>(entry + half);
            }
#pragma unroll
            for (int j = 0; j < STEP; ++j) {
                own[i + j] = rotates ? cosine.values[j] : 1.0f;
                partner[i + j] = sine.values[j] * (leads ? -1.0f : 1.0f);
            }
        }
    }

    // Backward is the rotation by the opposite angle.
    template <bool BACK = false>
    void apply(uint4 own_words, uint4 partner_words, Piece &values) const
    {
        Piece partners;
        unpack_bf16(own_words, values);
        unpack_bf16(partner_words, partners);
#pragma unroll
        for (int i = 0; i < PIECE; ++i)
            values[i] = turned(values[i], own[i], partners[i], BACK ? -partner[i] : partner[i]);
    }
};

// Of a head of x, for the whole team. `own` is the lane's piece of it.
inline float inverse_rms_of(const Place &place, const view &x, int head, uint4 own)
{
    float squares = 0;
    const auto add = [&](uint4 words) {
        Piece values;
        unpack_bf16(words, values);
#pragma unroll
        for (int i = 0; i < PIECE; ++i)
            squares = fmaf(values[i], values[i], squares);
    };
    if (LONG_HEADS)
        place.for_each_span([&](const Place &at) { add(at.load(at.in_projection(x, head))); });
    else
        add(own);
    return inverse_rms(&place.geometry, sum_across_lanes<LANES>(squares));
}
