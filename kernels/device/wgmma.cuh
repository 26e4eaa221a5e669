// Warpgroup matrix multiplication: four warps add a 64 x N product to their accumulators.
//
//     wgmma_begin(d);  wgmma<...>(d, a, b, add) ...;  wgmma_commit();  ...  wgmma_wait<0>(d);
//
// Between begin and wait, nothing else may touch `d` or write to the operands. An operand in
// registers is named in begin and wait as `d` is.
#pragma once

#include "device/memory.cuh"

// One wgmma consumes this much of k: 16 bf16 or 32 FP8 values.
constexpr int WGMMA_K_BYTES = 32;

// An operand in shared memory, as swizzled panels of PANEL_ROWS rows that start on 1024 bytes.
// K-major, a row holds PANEL_BYTES of k for one m or n, and the next panel more of k. Otherwise
// (bf16 only) a row holds that much of m or n for one k, and the next panel more of m or n.
template <element ELEMENT, bool K_MAJOR, int PANEL_ROWS = 64, int PANEL_BYTES = 128>
struct SharedOperand {
    static_assert(K_MAJOR || ELEMENT == BF16, "wgmma transposes 16-bit types only");
    static constexpr element TYPE = ELEMENT;
    static constexpr bool IS_K_MAJOR = K_MAJOR;
    SharedAddress address;

    // From row (of a) or column (of b) `index`, a multiple of 32.
    SharedOperand from(int index) const
    {
        const uint32_t panels = 2u * index / PANEL_BYTES, rest = 2u * index % PANEL_BYTES;
        return {address +
                (K_MAJOR ? index * PANEL_BYTES : panels * PANEL_ROWS * PANEL_BYTES + rest)};
    }

    uint64_t descriptor(int k_slice) const
    {
        constexpr int PANEL = PANEL_ROWS * PANEL_BYTES;
        constexpr uint64_t SWIZZLE = uint64_t{PANEL_BYTES == 128  ? 1
                                              : PANEL_BYTES == 64 ? 2
                                                                  : 3}
                                     << 62;
        constexpr uint64_t EIGHT_ROWS = uint64_t{8 * PANEL_BYTES / 16} << 32;
        constexpr uint32_t NEXT_PANEL = (K_MAJOR ? 1 : PANEL / 16) << 16;
        const int k_bytes = k_slice * WGMMA_K_BYTES;
        const int offset = K_MAJOR ? k_bytes / PANEL_BYTES * PANEL + k_bytes % PANEL_BYTES
                                   : k_bytes / 2 * PANEL_BYTES;
        return SWIZZLE | EIGHT_ROWS | ((address & 0x3FFFF) / 16 + NEXT_PANEL + offset / 16);
    }
};

// A 64 x K operand `a` in registers: four words for each slice of k.
template <element ELEMENT, int K>
struct RegisterOperand {
    static constexpr int SLICES = K * (ELEMENT == BF16 ? 2 : 1) / WGMMA_K_BYTES;
    uint32_t words[SLICES][4];
};

// Keeps the compiler from moving uses of the accumulators across this point.
template <int COUNT>
void pin(float (&d)[COUNT])
{
#pragma unroll
    for (int i = 0; i < COUNT; ++i)
        asm volatile("" : "+f"(d[i])::"memory");
}

template <int ROWS, int COUNT>
void pin(float (&d)[ROWS][COUNT])
{
#pragma unroll
    for (int row = 0; row < ROWS; ++row)
        pin(d[row]);
}

template <element ELEMENT, int K>
void pin(RegisterOperand<ELEMENT, K> &a)
{
#pragma unroll
    for (int i = 0; i < 4 * a.SLICES; ++i)
        asm volatile("" : "+r"(a.words[i / 4][i % 4])::"memory");
}

template <class... Registers>
void wgmma_begin(Registers &...registers)
{
    (pin(registers), ...);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

inline void wgmma_commit()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Until at most PENDING committed groups are left.
template <int PENDING, class... Registers>
void wgmma_wait(Registers &...registers)
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
    (pin(registers), ...);
}

// The pieces of the instruction's text that depend on its operands.
template <element ELEMENT>
constexpr char TYPE_TEXT[] = {'e', ELEMENT == E4M3 ? '4' : '5', 'm', ELEMENT == E4M3 ? '3' : '2',
                              0};
template <>
constexpr char TYPE_TEXT<BF16>[] = "bf16";
template <element ELEMENT>
constexpr char K_TEXT[] = {ELEMENT == BF16 ? '1' : '3', ELEMENT == BF16 ? '6' : '2', 0};
template <element ELEMENT, bool K_MAJOR>
constexpr char TRANSPOSE_TEXT[] = {ELEMENT == BF16 ? ',' : ' ',
                                   ELEMENT != BF16 ? ' '
                                   : K_MAJOR       ? '0'
                                                   : '1',
                                   0};

// PTX names every accumulator register, and so must the asm statement.
// clang-format off
#define BIND_FOUR(i) "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3])
#define BIND_EIGHT(i) BIND_FOUR(i), BIND_FOUR((i) + 4)
#define BIND_4 BIND_FOUR(0)
#define BIND_8 BIND_EIGHT(0)
#define BIND_16 BIND_8, BIND_EIGHT(8)
#define BIND_24 BIND_16, BIND_EIGHT(16)
#define BIND_32 BIND_24, BIND_EIGHT(24)
#define BIND_40 BIND_32, BIND_EIGHT(32)
#define BIND_48 BIND_40, BIND_EIGHT(40)
#define BIND_56 BIND_48, BIND_EIGHT(48)
#define BIND_64 BIND_56, BIND_EIGHT(56)
#define BIND_72 BIND_64, BIND_EIGHT(64)
#define BIND_80 BIND_72, BIND_EIGHT(72)
#define BIND_88 BIND_80, BIND_EIGHT(80)
#define BIND_96 BIND_88, BIND_EIGHT(88)
#define BIND_104 BIND_96, BIND_EIGHT(96)
#define BIND_112 BIND_104, BIND_EIGHT(104)
#define BIND_120 BIND_112, BIND_EIGHT(112)
#define BIND_128 BIND_120, BIND_EIGHT(120)
#define NAMES_4 "%0,%1,%2,%3"
#define NAMES_8 NAMES_4 ",%4,%5,%6,%7"
#define NAMES_16 NAMES_8 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define NAMES_24 NAMES_16 ",%16,%17,%18,%19,%20,%21,%22,%23"
#define NAMES_32 NAMES_24 ",%24,%25,%26,%27,%28,%29,%30,%31"
#define NAMES_40 NAMES_32 ",%32,%33,%34,%35,%36,%37,%38,%39"
#define NAMES_48 NAMES_40 ",%40,%41,%42,%43,%44,%45,%46,%47"
#define NAMES_56 NAMES_48 ",%48,%49,%50,%51,%52,%53,%54,%55"
#define NAMES_64 NAMES_56 ",%56,%57,%58,%59,%60,%61,%62,%63"
#define NAMES_72 NAMES_64 ",%64,%65,%66,%67,%68,%69,%70,%71"
#define NAMES_80 NAMES_72 ",%72,%73,%74,%75,%76,%77,%78,%79"
#define NAMES_88 NAMES_80 ",%80,%81,%82,%83,%84,%85,%86,%87"
#define NAMES_96 NAMES_88 ",%88,%89,%90,%91,%92,%93,%94,%95"
#define NAMES_104 NAMES_96 ",%96,%97,%98,%99,%100,%101,%102,%103"
#define NAMES_112 NAMES_104 ",%104,%105,%106,%107,%108,%109,%110,%111"
#define NAMES_120 NAMES_112 ",%112,%113,%114,%115,%116,%117,%118,%119"
#define NAMES_128 NAMES_120 ",%120,%121,%122,%123,%124,%125,%126,%127"

// d = a b + (add ? d : 0), for one slice of k, with a in shared memory or in registers. The macro's
// last arguments number the asm operands that follow the COUNT accumulators.
#define WGMMA_TEXT(N, COUNT, ADD, K, A_TYPE, B_TYPE) \
    "{ .reg .pred add; setp.ne.b32 add, %" #ADD ", 0; wgmma.mma_async.sync.aligned.m64n" #N \
    "k%" #K ".f32.%" #A_TYPE ".%" #B_TYPE " {" NAMES_##COUNT "}, "
#define WGMMA_INPUTS(A_ELEMENT) \
    "r"(int{add}), "C"(K_TEXT<A_ELEMENT>), "C"(TYPE_TEXT<A_ELEMENT>), "C"(TYPE_TEXT<B::TYPE>), \
    "l"(b.descriptor(k_slice)), "C"(TRANSPOSE_TEXT<B::TYPE, B::IS_K_MAJOR>)
#define DEFINE_WGMMA(N, COUNT, ADD, K, A_TYPE, B_TYPE, B_DESCRIPTOR, B_TRANSPOSE, A0, A1, A2, A3) \
    template <class A, class B, element A_ELEMENT = A::TYPE> \
    void wgmma(float (&d)[COUNT], A a, B b, int k_slice, bool add) \
    { \
        asm volatile(WGMMA_TEXT(N, COUNT, ADD, K, A_TYPE, B_TYPE) \
                     "%" #A0 ", %" #B_DESCRIPTOR ", add, 1, 1%" #A1 "%" #B_TRANSPOSE "; }" \
                     : BIND_##COUNT \
                     : WGMMA_INPUTS(A_ELEMENT), "l"(a.descriptor(k_slice)), \
                       "C"(TRANSPOSE_TEXT<A_ELEMENT, A::IS_K_MAJOR>)); \
    } \
    template <element A_ELEMENT, int A_COLS, class B> \
    void wgmma(float (&d)[COUNT], const RegisterOperand<A_ELEMENT, A_COLS> &a, B b, int k_slice, \
               bool add) \
    { \
        const uint32_t *words = a.words[k_slice]; \
        asm volatile(WGMMA_TEXT(N, COUNT, ADD, K, A_TYPE, B_TYPE) \
                     "{%" #A0 ",%" #A1 ",%" #A2 ",%" #A3 "}, %" #B_DESCRIPTOR ", add, 1, 1" \
                     "%" #B_TRANSPOSE "; }" \
                     : BIND_##COUNT \
                     : WGMMA_INPUTS(A_ELEMENT), "r"(words[0]), "r"(words[1]), "r"(words[2]), \
                       "r"(words[3])); \
    }

DEFINE_WGMMA(8, 4, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13)
DEFINE_WGMMA(16, 8, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17)
DEFINE_WGMMA(32, 16, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25)
DEFINE_WGMMA(48, 24, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33)
DEFINE_WGMMA(64, 32, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41)
DEFINE_WGMMA(80, 40, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49)
DEFINE_WGMMA(96, 48, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57)
DEFINE_WGMMA(112, 56, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65)
DEFINE_WGMMA(128, 64, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73)
DEFINE_WGMMA(144, 72, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81)
DEFINE_WGMMA(160, 80, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89)
DEFINE_WGMMA(176, 88, 88, 89, 90, 91, 92, 93, 94, 95, 96, 97)
DEFINE_WGMMA(192, 96, 96, 97, 98, 99, 100, 101, 102, 103, 104, 105)
DEFINE_WGMMA(208, 104, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113)
DEFINE_WGMMA(224, 112, 112, 113, 114, 115, 116, 117, 118, 119, 120, 121)
DEFINE_WGMMA(240, 120, 120, 121, 122, 123, 124, 125, 126, 127, 128, 129)
DEFINE_WGMMA(256, 128, 128, 129, 130, 131, 132, 133, 134, 135, 136, 137)
// clang-format on

// All of k, which is SLICES slices.
template <int SLICES, int COUNT, class A, class B>
void wgmma_over(float (&d)[COUNT], const A &a, B b, bool add)
{
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice)
        wgmma(d, a, b, slice, add || slice > 0);
}
