// Which GPU a kernel is for.
#pragma once

constexpr int COMPILED_CAPABILITY = __CUDA_ARCH__ / 10, CAPABILITY = COMPILED_CAPABILITY;
