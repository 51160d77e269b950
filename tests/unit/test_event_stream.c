#include "unit.h"

#include "event_stream.h"

#include <stdlib.h>
#include <string.h>

static void note(void *log, const char *type, const char *data, size_t length) {
    assert_int_equal(strlen(data), length);
    td_text_add(log, "%s<%s>", type, data);
}

/* Feeds it in pieces of random length, down to single bytes. */
static void assert_events(const char *text, const char *expected) {
    uint64_t state = 1;
    for (size_t round = 0; round < 200; round++) {
        td_text log = {0};
        event_stream stream = {.on_event = note, .user = &log};
        for (size_t at = 0, left = strlen(text); left > 0;) {
            size_t count =
                round == 0 ? left
                           : 1 + td_random(&state) % (size_t)td_min((int64_t)round, (int64_t)left);
            assert_true(feed_event_stream(&stream, text + at, count));
            at += count;
            left -= count;
        }
        char *events = td_text_finish(&log);
        assert_string_equal(events, expected);
        free(events);
        free_event_stream(&stream);
    }
}

TEST(lines_end_in_any_of_three_ways) {
    assert_events("data: a\n\ndata: b\r\n\r\ndata: c\r\rdata: d\r\n\n", "<a><b><c><d>");
}

TEST(data_lines_join_and_lose_one_space) {
    assert_events("data:a\ndata:  b\ndata\ndata: c: d\n\n", "<a\n b\n\nc: d>");
}

TEST(comments_and_other_fields_make_no_event) {
    assert_events(": ping\n\nid: 1\nretry: 5\n\nevent: x\n\nDATA: no\n\ndata: yes\n: data: no\n\n",
                  "<yes>");
}

TEST(a_type_lasts_for_one_event) {
    assert_events("event: error\ndata: a\n\ndata: b\n\nerror: c\n\n", "error<a><b>error<c>");
}

TEST(only_the_first_byte_order_mark_is_dropped) {
    assert_events("\xef\xbb\xbf"
                  "data: \xe4\xb8\x96\n\n\xef\xbb\xbf"
                  "data: b\n\n",
                  "<\xe4\xb8\x96>");
}

TEST(an_unfinished_event_is_dropped) {
    assert_events("data: a\n\ndata: b\n", "<a>");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(lines_end_in_any_of_three_ways),
                                       cmocka_unit_test(data_lines_join_and_lose_one_space),
                                       cmocka_unit_test(comments_and_other_fields_make_no_event),
                                       cmocka_unit_test(a_type_lasts_for_one_event),
                                       cmocka_unit_test(only_the_first_byte_order_mark_is_dropped),
                                       cmocka_unit_test(an_unfinished_event_is_dropped)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
