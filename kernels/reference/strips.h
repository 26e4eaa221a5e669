/* Strips: sixteen neighbours in a row, the unit in which references read, quantize and write.
 * No block of scales is narrower, and the Hadamard transform is as wide. Compiled by C and by
 * NVRTC. Rows and columns count up to 2^31; only addresses need 64 bits. */
#pragma once

#include "reference/formats.h"

#ifndef __CUDACC_RTC__
#include <stdalign.h>
#endif

enum { STRIP = 16 };

struct strip {
    alignas(16) float values[STRIP];
};

struct coded_strip {
    uint8_t codes[STRIP];
    uint32_t scale;                   /* as stored: a byte, or the bits of an f32 */
    struct tensor_scale tensor_scale; /* NVFP4 only */
};

/* A tensor in memory, and how many of its rows and columns share a stored scale. */
struct matrix {
    struct view view;
    int block_rows, block_cols;
};

/* A matrix as it is read: transposed first, then rotated. A packed one is never transposed. */
struct source {
    struct matrix matrix;
    bool transposed, rotated;
    bool interleaved; /* if transposed: each strip in the order 0 1 8 9 2 3 10 11 ... */
    bool ones;        /* in place of memory */
    int64_t floors;   /* of a temporary that keeps them: how many bytes after its values they lie */
};

/* The amaxes of the blocks that cover a rectangle, whose corner is block (top, left). */
struct amax_table {
    float *values;
    int block_rows, block_cols;
    int top, left, down, across;
};

/* A recipe at work on one source. It is off if the format is not packed. */
struct quantizer {
    struct format format;
    bool square;     /* NVFP4: a 16x16 tile has one amax */
    bool stochastic; /* with the random bits that `key` names */
    uint64_t key;
    bool delayed; /* FP8: scale by `past_amax` */
    float past_amax;
    int margin;
};

/* All that it takes to give any strip of a region. */
struct reader {
    struct source source;
    struct quantizer quantizer;
    struct amax_table blocks, whole;
    float leeway; /* the amaxes are of magnitudes moved by so many times their size */
};

PORTABLE int source_rows(const struct source *source)
{
    const struct tensor *tensor = &source->matrix.view.tensor;
    return (int)(source->transposed ? tensor->cols : tensor->rows);
}

PORTABLE int unrotated_cols(const struct source *source)
{
    const struct tensor *tensor = &source->matrix.view.tensor;
    return (int)(source->transposed ? tensor->rows : tensor->cols);
}

PORTABLE int source_cols(const struct source *source)
{
    const int cols = unrotated_cols(source);
    return source->rotated ? (int)round_up(cols, HADAMARD_SIZE) : cols;
}

PORTABLE float *amax_at(const struct amax_table *table, int row, int col)
{
    const int down = row / table->block_rows - table->top;
    return &table->values[down * table->across + (col / table->block_cols - table->left)];
}

PORTABLE uint8_t *row_at(const struct view *view, int row)
{
    return view->data + row * view->layout.pitch;
}

PORTABLE uint8_t *scale_at(const struct matrix *matrix, int row, int col)
{
    const struct layout *layout = &matrix->view.layout;
    return matrix->view.data + layout->scales +
           row / matrix->block_rows * layout->scale_row_stride +
           col / matrix->block_cols * layout->scale_col_stride;
}

PORTABLE struct tensor_scale *tensor_scale_of(const struct view *view)
{
    return (struct tensor_scale *)(view->data + view->layout.tensor_scale);
}

PORTABLE bool has_byte_scales(struct format format)
{
    return format.blocking == PER_1X16 || format.blocking == PER_1X32;
}

PORTABLE struct coded_strip read_codes(const struct matrix *matrix, int row, int col)
{
    const struct format format = matrix->view.tensor.format;
    const uint8_t *codes = row_at(&matrix->view, row), *scale = scale_at(matrix, row, col);
    struct coded_strip coded = {{0}, 0, {0.0f, 0.0f}};
    for (int i = 0; i < STRIP; ++i)
        coded.codes[i] =
            format.element == E2M1 ? codes[(col + i) / 2] >> (i % 2 * 4) & 0xF : codes[col + i];
    coded.scale = has_byte_scales(format) ? *scale : *(const uint32_t *)scale;
    if (format.element == E2M1)
        coded.tensor_scale = *tensor_scale_of(&matrix->view);
    return coded;
}

/* A scale is written by the first strip that it applies to. */
PORTABLE void write_codes(const struct matrix *matrix, int row, int col,
                          const struct coded_strip *coded)
{
    const struct format format = matrix->view.tensor.format;
    uint8_t *codes = row_at(&matrix->view, row);
    for (int i = 0; i < STRIP; ++i) {
        if (format.element != E2M1)
            codes[col + i] = coded->codes[i];
        else if (i % 2 == 1)
            codes[(col + i) / 2] = (uint8_t)(coded->codes[i] << 4 | coded->codes[i - 1]);
    }
    if (has_byte_scales(format) && col % matrix->block_cols == 0)
        *scale_at(matrix, row, col) = (uint8_t)coded->scale;
    else if (row % matrix->block_rows == 0 && col % matrix->block_cols == 0)
        *(uint32_t *)scale_at(matrix, row, col) = coded->scale;
    if (format.element == E2M1 && row == 0 && col == 0)
        *tensor_scale_of(&matrix->view) = coded->tensor_scale;
}

PORTABLE struct strip decode(struct format format, const struct coded_strip *coded)
{
    const float scale = format.blocking == PER_1X16   ? code_value(E4M3, coded->scale)
                        : format.blocking == PER_1X32 ? e8m0_value(coded->scale)
                                                      : float_from(coded->scale);
    struct strip strip;
    for (int i = 0; i < STRIP; ++i) {
        const float value = code_value(format.element, coded->codes[i]) * scale;
        strip.values[i] = format.element == E2M1 ? value / coded->tensor_scale.encode : value;
    }
    return strip;
}

PORTABLE struct strip rotate(struct strip strip)
{
    for (int i = 0; i < STRIP; ++i)
        strip.values[i] = HADAMARD_SIGNS >> i & 1 ? -strip.values[i] : strip.values[i];
    for (int stage = 0; stage < 4; ++stage) {
        const struct strip before = strip;
        for (int i = 0; i < STRIP; ++i) {
            const float own = before.values[i], other = before.values[i ^ 1 << stage];
            strip.values[i] = i >> stage & 1 ? other - own : own + other;
        }
    }
    for (int i = 0; i < STRIP; ++i)
        strip.values[i] *= 0.25f;
    return strip;
}

PORTABLE float read_element(const struct view *view, int row, int col)
{
    if (view->tensor.format.element == BF16)
        return bf16_value(((const uint16_t *)row_at(view, row))[col]);
    if (view->tensor.format.element == I32)
        return (float)((const int32_t *)row_at(view, row))[col];
    return ((const float *)row_at(view, row))[col];
}

PORTABLE int place_in_strip(const struct source *source, int i)
{
    return source->interleaved ? i / 4 * 2 + (i & 2) * 4 + i % 2 : i;
}

/* Columns past the last read as zero. */
PORTABLE struct strip read_strip(const struct source *source, int row, int col)
{
    const struct view *view = &source->matrix.view;
    const int remaining = unrotated_cols(source) - col;
    struct strip strip;
    if (is_packed(view->tensor.format)) {
        const struct coded_strip coded = read_codes(&source->matrix, row, col);
        strip = decode(view->tensor.format, &coded);
        for (int i = 0; i < STRIP; ++i)
            strip.values[i] = i < remaining ? strip.values[i] : 0.0f;
    } else {
        for (int i = 0; i < STRIP; ++i)
            strip.values[i] = i >= remaining ? 0.0f
                              : source->ones ? 1.0f
                              : source->transposed
                                  ? read_element(view, col + place_in_strip(source, i), row)
                                  : read_element(view, row, col + i);
    }
    return source->rotated ? rotate(strip) : strip;
}

/* To a bf16 or f32 tensor, as far as its columns go. */
PORTABLE void write_strip(const struct view *view, int row, int col, const struct strip *strip)
{
    for (int i = 0; i < STRIP; ++i) {
        if (col + i < view->tensor.cols && view->tensor.format.element == BF16)
            ((uint16_t *)row_at(view, row))[col + i] = bf16_code(strip->values[i]);
        else if (col + i < view->tensor.cols)
            ((float *)row_at(view, row))[col + i] = strip->values[i];
    }
}

/* What the errors of a strip's values are measured against: each one's magnitude, or its floor
 * where that is larger. They are not rotated, which would leave their norm as it is. */
PORTABLE struct strip read_sizes(struct source source, int row, int col)
{
    source.rotated = false;
    struct strip sizes = read_strip(&source, row, col);
    source.matrix.view.data += source.floors;
    const struct strip floors = source.floors ? read_strip(&source, row, col) : sizes;
    for (int i = 0; i < STRIP; ++i)
        sizes.values[i] = max_magnitude(sizes.values[i], floors.values[i]);
    return sizes;
}

/* To a temporary that is neither transposed nor rotated. */
PORTABLE void write_with_floors(const struct source *temporary, int row, int col,
                                const struct strip *values, const struct strip *floors)
{
    struct view view = temporary->matrix.view;
    write_strip(&view, row, col, values);
    view.data += temporary->floors;
    if (temporary->floors)
        write_strip(&view, row, col, floors);
}

/* Of the values that share a strip's scale, and for NVFP4 of the whole tensor. */
struct amaxes {
    float block, whole;
};

/* Sets the strip's scales, and returns what its values are multiplied by before rounding. */
PORTABLE float choose_scales(const struct quantizer *quantizer, struct amaxes amaxes,
                             struct coded_strip *coded)
{
    if (quantizer->format.blocking == PER_1X16) {
        coded->tensor_scale = nvfp4_tensor_scale(amaxes.whole);
        coded->scale = nearest_code(E4M3, nvfp4_block_scale(coded->tensor_scale, amaxes.block));
        return nvfp4_multiplier(coded->tensor_scale, code_value(E4M3, coded->scale));
    }
    if (quantizer->format.blocking == PER_1X32) {
        coded->scale = mx_scale_byte(amaxes.block);
        return mx_multiplier(coded->scale);
    }
    const float scale = fp8_scale(quantizer->format, amaxes.block, quantizer->margin);
    coded->scale = bits_of(1.0f / scale);
    return scale;
}

/* The 16 random bits of a strip's element i. */
PORTABLE uint32_t bits_for(const struct quantizer *quantizer, uint64_t first_pair, int i)
{
    return random_bits(quantizer->key, first_pair + i / 2) >> (i % 2 * 16) & 0xFFFF;
}

/* All but the first `count` values are padding. Random bits are drawn from `first_pair` on. */
PORTABLE struct coded_strip encode_strip(const struct quantizer *quantizer,
                                         const struct strip *strip, int count, struct amaxes amaxes,
                                         uint64_t first_pair)
{
    struct coded_strip coded = {{0}, 0, {0.0f, 0.0f}};
    const float multiplier = choose_scales(quantizer, amaxes, &coded);
    for (int i = 0; i < STRIP; ++i) {
        const float value = i < count ? strip->values[i] * multiplier : 0.0f;
        if (quantizer->stochastic) {
            const uint32_t bits = bits_for(quantizer, first_pair, i);
            coded.codes[i] = (uint8_t)stochastic_code(quantizer->format.element, value, bits);
        } else {
            coded.codes[i] = (uint8_t)nearest_code(quantizer->format.element, value);
        }
    }
    return coded;
}

/* An element's place in the source's packed copy, padding included. */
PORTABLE int64_t packed_index(const struct source *source, int row, int col)
{
    return row * round_up(source_cols(source), PACKED_ROW_MULTIPLE) + col;
}

PORTABLE struct amaxes amaxes_at(const struct reader *reader, int row, int col)
{
    const struct quantizer *quantizer = &reader->quantizer;
    const struct amaxes amaxes = {
        quantizer->delayed ? quantizer->past_amax : *amax_at(&reader->blocks, row, col),
        quantizer->format.blocking == PER_1X16 ? *reader->whole.values : 0.0f,
    };
    return amaxes;
}

PORTABLE struct coded_strip encode(const struct reader *reader, int row, int col)
{
    const struct strip strip = read_strip(&reader->source, row, col);
    return encode_strip(&reader->quantizer, &strip, source_cols(&reader->source) - col,
                        amaxes_at(reader, row, col),
                        (uint64_t)packed_index(&reader->source, row, col) / 2);
}
