/* An octet is eight neighbouring elements: 16 bytes of bf16. Compiled by C and by NVRTC. */
#pragma once

enum { OCTET = 8, OCTET_THREADS = 256 };
