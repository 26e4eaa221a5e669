/* The passes of the references of lm_loss and its parts. Compiled by C and by NVRTC. */
#pragma once

#include "reference/passes.h"

/* A candidate's logits differ a little from the reference's, so each is read three ways. */
enum reading { AS_IT_IS, AT_LEAST, AT_MOST, READINGS };

/* What a token's logits come to. It starts as zeros. */
struct summary {
    double others; /* the sum of e^(logit - top) over all classes but the label */
    float top, own;
};

/* A rectangle of the logits, with what it takes to judge them. */
struct scores {
    struct source logits; /* that rectangle alone */
    int first_token, first_class;
    int classes;
    const int32_t *labels;
    struct summary (*summaries)[READINGS]; /* by token */
    float share;                           /* of each counted token in the mean */
    bool rounded;                          /* to bf16, when they are read */
    float leeway; /* how far a logit may be off, over its size; zero if no floors are wanted */
    float limit;  /* of `check` */
};

PORTABLE struct strip read_scores(const struct scores *scores, int y, int x, enum reading reading)
{
    struct strip strip = read_strip(&scores->logits, y, x * STRIP);
    const struct strip sizes =
        reading == AS_IT_IS ? strip : read_sizes(scores->logits, y, x * STRIP);
    for (int i = 0; i < STRIP; ++i) {
        if (reading != AS_IT_IS)
            strip.values[i] += (reading == AT_MOST ? 1 : -1) * scores->leeway * sizes.values[i];
        if (scores->rounded)
            strip.values[i] = bf16_value(bf16_code(strip.values[i]));
    }
    return strip;
}

/* What a token's loss and gradient are multiplied by. */
PORTABLE float presence_of(const struct scores *scores, int32_t label)
{
    return label == IGNORED_LABEL                  ? 0.0f
           : label >= 0 && label < scores->classes ? 1.0f
                                                   : not_a_number();
}

/* Adds the rectangle to its tokens' summaries. A cell is row y in reading x. */
struct summary_pass {
    struct scores scores;
};

PORTABLE void summary_cell(const struct summary_pass *pass, int y, int x)
{
    const struct scores *scores = &pass->scores;
    const int token = scores->first_token + y;
    const int32_t label =
        presence_of(scores, scores->labels[token]) == 1 ? scores->labels[token] : 0;
    const int width =
        (int)smaller(source_cols(&scores->logits), scores->classes - scores->first_class);
    struct summary summary = scores->summaries[token][x];
    if (scores->first_class == 0)
        summary.top = -FLT_MAX;
    for (int col = 0; col < width; col += STRIP) {
        const struct strip strip = read_scores(scores, y, col / STRIP, (enum reading)x);
        UNROLLED
        for (int i = 0; i < STRIP; ++i) {
            const float logit = strip.values[i];
            if (col + i >= width)
                continue;
            if (logit > summary.top) {
                summary.others *= expf(summary.top - logit);
                summary.top = logit;
            }
            if (scores->first_class + col + i == label)
                summary.own = logit;
            else
                summary.others += expf(logit - summary.top);
        }
    }
    scores->summaries[token][x] = summary;
}

PORTABLE float total_of_summary(struct summary summary)
{
    return (float)summary.others + expf(summary.own - summary.top);
}

PORTABLE float probability_of(float logit, struct summary summary)
{
    return expf(logit - summary.top) / total_of_summary(summary);
}

/* The loss of a logit among those that `summary` describes. */
PORTABLE float surprise_of(float logit, struct summary summary)
{
    const float excess = (float)summary.others + expm1f(summary.own - summary.top);
    return log1pf(excess) + (summary.top - logit);
}

/* The gradient of the mean loss by strip x of row y. */
PORTABLE struct strip gradient_of(const struct scores *scores, int y, int x)
{
    const int32_t label = scores->labels[scores->first_token + y];
    const struct summary summary = scores->summaries[scores->first_token + y][AS_IT_IS];
    const float scale = presence_of(scores, label) * scores->share;
    struct strip strip = read_scores(scores, y, x, AS_IT_IS);
    for (int i = 0; i < STRIP; ++i) {
        const int col = scores->first_class + x * STRIP + i;
        const float slope = col == label ? -(float)summary.others / total_of_summary(summary)
                                         : probability_of(strip.values[i], summary);
        strip.values[i] = col < scores->classes ? slope * scale : 0.0f;
    }
    return strip;
}

/* Writes the gradient to a slab. */
struct gradient_pass {
    struct scores scores;
    struct slab gradient;
};

PORTABLE void gradient_cell(const struct gradient_pass *pass, int y, int x)
{
    *strip_at(pass->gradient, y, x) = gradient_of(&pass->scores, y, x);
}

/* Turns a temporary of logits into their gradient, for a product that sums so many of its elements.
 * A floor adds how far the probability may be off, over the limit. The product divides each floor
 * by sqrt(terms), as suits many errors that are alike. That is undone for an error that stands
 * alone: a logit that is rounded the other way, or else to the degree that its class is likely. */
struct factor_pass {
    struct scores scores;
    int terms;
};

PORTABLE struct strip floors_of(const struct factor_pass *pass, int y, int x, struct strip gradient)
{
    const struct scores *scores = &pass->scores;
    const struct summary *summaries = scores->summaries[scores->first_token + y];
    const struct strip least = read_scores(scores, y, x, AT_LEAST);
    const struct strip most = read_scores(scores, y, x, AT_MOST);
    const float scale = presence_of(scores, scores->labels[scores->first_token + y]) *
                        scores->share / scores->limit;
    for (int i = 0; i < STRIP; ++i) {
        const float high = fminf(probability_of(most.values[i], summaries[AT_LEAST]), 1);
        const float spread = high - probability_of(least.values[i], summaries[AT_MOST]);
        const float reach = sqrtf((float)pass->terms * (scores->rounded ? 1 : high));
        if (scores->first_class + x * STRIP + i < scores->classes)
            gradient.values[i] = fabsf(gradient.values[i]) + scale * spread * fmaxf(reach, 1);
    }
    return gradient;
}

PORTABLE void factor_cell(const struct factor_pass *pass, int y, int x)
{
    const struct strip gradient = gradient_of(&pass->scores, y, x);
    const struct strip floors =
        pass->scores.leeway > 0 ? floors_of(pass, y, x, gradient) : gradient;
    write_with_floors(&pass->scores.logits, y, x * STRIP, &gradient, &floors);
}

/* Writes each token's loss to a temporary of one row. A floor is how far it may be off, over the
 * limit. */
struct losses_pass {
    struct scores scores;
    struct source losses;
};

PORTABLE void losses_cell(const struct losses_pass *pass, int y, int x)
{
    const struct scores *scores = &pass->scores;
    struct strip losses = {{0}}, floors = {{0}};
    UNROLLED
    for (int i = 0; i < STRIP; ++i) {
        if (x * STRIP + i >= source_cols(&pass->losses))
            continue;
        const struct summary *summaries = scores->summaries[x * STRIP + i];
        const float presence = presence_of(scores, scores->labels[x * STRIP + i]);
        losses.values[i] = presence * surprise_of(summaries[AS_IT_IS].own, summaries[AS_IT_IS]);
        if (scores->leeway > 0)
            floors.values[i] = presence / scores->limit *
                               (surprise_of(summaries[AT_LEAST].own, summaries[AT_MOST]) -
                                surprise_of(summaries[AT_MOST].own, summaries[AT_LEAST]));
    }
    write_with_floors(&pass->losses, y, x * STRIP, &losses, &floors);
}

/* One cell, which writes the sum of a row over `count`. */
struct mean_pass {
    struct source losses;
    int count;
    struct slab mean, floor;
};

PORTABLE void mean_cell(const struct mean_pass *pass, int y, int x)
{
    double sum = 0, size = 0;
    for (int col = 0; col < source_cols(&pass->losses); col += STRIP) {
        const struct strip losses = read_strip(&pass->losses, 0, col);
        const struct strip sizes = read_sizes(pass->losses, 0, col);
        for (int i = 0; i < STRIP; ++i) {
            sum += losses.values[i];
            size += sizes.values[i];
        }
    }
    const struct strip mean = {{(float)(sum / pass->count)}};
    const struct strip floor = {{(float)(size / pass->count)}};
    *strip_at(pass->mean, y, x) = mean;
    if (pass->floor.strips)
        *strip_at(pass->floor, y, x) = floor;
}

OP_PASS(summary, "ops/lm_loss/reference_passes.h")
OP_PASS(gradient, "ops/lm_loss/reference_passes.h")
OP_PASS(factor, "ops/lm_loss/reference_passes.h")
OP_PASS(losses, "ops/lm_loss/reference_passes.h")
OP_PASS(mean, "ops/lm_loss/reference_passes.h")
