/* PyTorch's defaults, and the kernels' geometry. Compiled by C and by NVRTC. */
#pragma once

#define FIRST_BETA 0.9
#define SECOND_BETA 0.999
#define ADAM_EPSILON 1e-8
#define WEIGHT_DECAY 0.01

/* Gradients are multiplied by 1 / (norm + this), where that is less than one. */
#define CLIP_EPSILON 1e-6

/* What a thread takes: quartets, which are 16 bytes of f32, for AdamW, and octets for the norm. */
enum { QUARTET = 4, OCTETS_PER_THREAD = 8 };
