/* Which names an expression matches, and which expressions are refused. */
#include "analyzer/samples/pattern.h"
#include "tests/unit/support/test.h"

static void names_match(void **state)
{
    (void)state;
    static const struct {
        const char *text, *matching, *other;
    } cases[] = {
        {"py::", "py::main:a.py", "pymain"},
        {"^(hot|cold)$", "cold", "hotter"},
        {"operator()", "Less::operator()", "operator new"},
        {"operator[]", "Map::operator[]", "operator()"},
        {"[blocked]", "[blocked]", "blocked"},
        {"^[blocked]$", "[blocked]", "b"},
        {"[blocked]|[preempted]", "[preempted]", "read"},
        {"^([blocked]|[preempted])$", "[blocked]", "e"},
        {"\\[blocked\\]", "[blocked]", "blocked"},
        {"^[A-Z]", "Exec", "exec"},
        {"^[abc]_", "b_tree", "d_tree"},
        {"main.(*Server).Run", "main.(*Server).Run", "main.Run"},
        {"{lambda", "f::{lambda()#1}", "lambda"},
        {"\\Qoperator+", "A::operator+=", "operator-"},
        {"vector\\<int\\>", "vector<int>", "vector int"},
        {"f(int)", "f(int)", "f(long)"},
        {"(?i)^(?:exec)\\d{2}", "EXEC42", "execdd"},
        {"^[\\w.]+$", "a.b_c", "a\\w-"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(pattern_deinit) struct pattern pattern;
        assert_null(pattern_init(&pattern, cases[i].text));
        if (!pattern_matches(&pattern, cases[i].matching) ||
            pattern_matches(&pattern, cases[i].other))
            fail_msg("%s", cases[i].text);
    }
}

static void refusals_name_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"", "empty"},
                                           {"a|", "empty alternative"},
                                           {"(a", "( has no )"},
                                           {"a)", ") has no ("},
                                           {"a[", "[ has no ]"},
                                           {"a\\", "backslash"},
                                           {"(a)\\1", "\\1 is not"},
                                           {"(a{99}){99}", "repetitions"}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(pattern_deinit) struct pattern pattern;
        struct error *error = pattern_init(&pattern, cases[i][0]);
        if (!error || !strstr(error->message, cases[i][1]))
            fail_msg("%s", cases[i][0]);
        error_free(error);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_match),
                                       cmocka_unit_test(refusals_name_the_cause)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
