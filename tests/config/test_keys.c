/* Numbers, words, keys and names. */
#include <locale.h>
#include <math.h>

#include "fixture.h"

static void integers_are_exact(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t value;
    } good[] = {
        {"0", 0},
        {"-7", -7},
        {"+7", 7},
        {"8_192", 8192},
        {"8k", 8192},
        {"8K", 8192},
        {"1.5k", 1536},
        {"2m", 2097152},
        {"1G", 1073741824},
        {"4096.0", 4096},
        {"4096.", 4096},
        {"1e3", 1000},
        {"4.096E+03", 4096},
        {"1200e-2", 12},
        {"0.5k", 512},
        {"0.0", 0},
        {"9223372036854775807", INT64_MAX},
    };
    for (size_t i = 0; i < COUNT(good); ++i) {
        int64_t value = -1;
        assert_true(parse_integer(good[i].text, &value));
        assert_int_equal(value, good[i].value);
    }
    static const char *const bad[] = {
        "",
        "-",
        "k",
        ".",
        "1.5",
        "1e-1",
        "8kb",
        "8 k",
        "1,024",
        "024",
        "_1",
        "1_",
        "1__0",
        "1e",
        "0x10",
        "nan",
        "inf",
        "1e19",
        "1e999999999999",
        "9000000000g",
        "9223372036854775808",
        "4096.0000000000000000001",
    };
    for (size_t i = 0; i < COUNT(bad); ++i)
        if (parse_integer(bad[i], &(int64_t){0}))
            fail_msg("accepted \"%s\"", bad[i]);
}

static void reals_survive_the_round_trip(void **state)
{
    (void)state;
    /* Where one is installed, a locale with a decimal comma. */
    if (!setlocale(LC_ALL, "de_DE.UTF-8"))
        setlocale(LC_ALL, "fr_FR.UTF-8");
    char text[BYTES_CAPACITY + 8];
    format_real(0.1, text, sizeof text);
    assert_string_equal(text, "0.1");
    assert_string_equal(format_bytes(1536 << 20, text), "1.5 GiB");
    assert_string_equal(format_bytes(1023, text), "1023 B");
    for (int i = 0; i < 2000; ++i) {
        const double value = ldexp((double)random_below(1ULL << 53), (int)random_below(400) - 250);
        double read = 0;
        format_real(value, text, sizeof text);
        assert_true(parse_real(text, &read) && read == value);
    }
    assert_false(parse_real("1e999", &(double){0}));
    assert_false(parse_real("0,5", &(double){0}));
    setlocale(LC_ALL, "C");
}

static void only_near_words_are_suggested(void **state)
{
    (void)state;
    static const char *const words[] = {"bf16", "fp8",    "nvfp4", "run", "list",     "selftest",
                                        "seq",  "seq_kv", "heads", "m",   "precision"};
    static const char *const pairs[][2] = {
        {"fp4", "nvfp4"},    {"fp9", "fp8"},     {"test", "selftest"},      {"rnu", "run"},
        {"seqkv", "seq_kv"}, {"seq_len", "seq"}, {"num_heads", "heads"},    {"mm", "m"},
        {"tune", "none"},    {"x", "none"},      {"percison", "precision"}, {"", "none"},
    };
    for (size_t i = 0; i < COUNT(pairs); ++i) {
        struct suggestion suggestion = {.typed = pairs[i][0]};
        for (size_t j = 0; j < COUNT(words); ++j)
            suggest(&suggestion, words[j]);
        assert_string_equal(*suggestion.nearest ? suggestion.nearest : "none", pairs[i][1]);
    }
}

static const char *renamed(const char *text)
{
    static char name[NAME_CAPACITY];
    static struct error error;
    struct problem problem, again;
    struct choice choice, choice_again;
    if (!problem_parse(text, &problem, &choice, &error))
        return error.message;
    problem_name(&problem, &choice, name);
    assert_true(problem_parse(name, &again, &choice_again, &error));
    assert_memory_equal(&problem, &again, sizeof problem);
    assert_memory_equal(&choice, &choice_again, sizeof choice);
    return name;
}

static void names_are_canonical(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {" PRODUCT  stages=3 Variant=Tiled K=1k n=2 m=1 scaling=ROW precision=FP8 order=auto ",
         "product m=1 n=2 k=1024 precision=fp8 scaling=row variant=tiled stages=3"},
        {"product m=1 n=1 k=1 layout=nt scaling=row packed=yes",
         "product m=1 n=1 k=1 packed=true precision=bf16"},
        {"layer tokens=1 pass=train precision=fp8 fast_accum=on eps=0.00001",
         "layer tokens=1 precision=fp8 fast_accum=true"},
        {"layer tokens=1 pass=bwd precision=fp8 scaling=block fast_accum=true",
         "layer tokens=1 pass=bwd precision=fp8 scaling=block"},
        {"layer tokens=1 label=\"A \\\"b\\\" \\\\ c=d\"",
         "layer tokens=1 label=\"A \\\"b\\\" \\\\ c=d\" precision=bf16"},
        {"layer tokens=1 label=", "layer tokens=1 label=\"\" precision=bf16"},
        {"pack rows=2", "pack rows=2 precision=fp8"},
        {"pack rows=2 parts=1+1", "pack rows=2 n=2 parts=1+1 precision=fp8"},
        {"product m=1 n=1 k=1 transposed=on", "product m=1 n=1 k=1 layout=tn precision=bf16"},
    };
    for (size_t i = 0; i < COUNT(pairs); ++i)
        assert_string_equal(renamed(pairs[i][0]), pairs[i][1]);
}

static void bad_names_say_why(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"", "unknown op \"\" (valid: product, layer, pack)"},
        {"prodcut", "did you mean \"product\"?"},
        {"product m=1", "product needs a value for n, k (for example: product m=64 n=64 k=64)"},
        {"pack rows", "expected key=value"},
        {"pack rows=1 ROWS=2", "ROWS is given twice"},
        {"pack rows=\"1", "a quote is not closed"},
        {"pack rows=0", "rows must be from 1 to 2147482624, not 0"},
        {"pack rows=3 parts=1+1", "parts do not add up to n"},
        {"product m=1 n=1 k=1 transposed=on layout=tn", "transposed is another name for layout"},
        {"pack rows=1e30", "rows must be from 1 to"},
        {"pack rows=1 precision=bf16", "pack has no precision bf16 (valid: fp8, nvfp4)"},
        {"layer tokens=1 bias=maybe", "bias must be true or false"},
        {"layer tokens=1 variant=tiled tile=64", "tile must be one of 128, 256, not 64"},
        {"layer tokens=1 label=123456789012345678901234", "at most 23 characters"},
    };
    for (size_t i = 0; i < COUNT(pairs); ++i)
        assert_contains(renamed(pairs[i][0]), pairs[i][1]);
}

static void columns_hold_the_keys_that_apply(void **state)
{
    (void)state;
    struct problem problem;
    struct choice choice;
    struct error error;
    assert_true(
        problem_parse("product m=1 n=2 k=3 packed=true precision=fp8 variant=tiled tile=128",
                      &problem, &choice, &error));
    char text[NAME_CAPACITY];
    problem_format_keys(&problem, problem.op->shape_keys, &problem.shape, text);
    assert_string_equal(text, "m=1 n=2 k=3 layout=nt");
    problem_format_keys(&problem, problem.op->recipe_keys, &problem.recipe, text);
    assert_string_equal(text, "scaling=tensor fast_accum=false");
    problem_format_keys(&problem, choice.variant->tuning_keys, &choice.tuning, text);
    assert_string_equal(text, "tile=128");
}

/* Results of different versions are joined on it. */
static void an_id_never_changes(void **state)
{
    (void)state;
    char id[ID_CAPACITY];
    candidate_id("gemm m=64 n=64 k=64 precision=bf16 variant=hopper", id);
    assert_string_equal(id, "ffb6078a77a4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_exact),
        cmocka_unit_test(reals_survive_the_round_trip),
        cmocka_unit_test(only_near_words_are_suggested),
        cmocka_unit_test(names_are_canonical),
        cmocka_unit_test(bad_names_say_why),
        cmocka_unit_test(columns_hold_the_keys_that_apply),
        cmocka_unit_test(an_id_never_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
