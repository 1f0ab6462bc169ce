// Parsing of --epoch and --timeout.
#include "cli/arguments/time_arguments.hpp"

#include <doctest/doctest.h>

using namespace reprise;

TEST_CASE("every RFC 3339 form parses to the expected timestamp") {
    const auto nanoseconds = [](const char* text) { return parse_epoch(text).time_since_epoch().count(); };
    for (const char* text : {"2001-09-09T01:46:40Z", "2001-09-09t01:46:40z", "2001-09-09 07:16:40+05:30",
                             "2001-09-08T20:46:40.000-05:00"})
        CHECK(nanoseconds(text) == 1'000'000'000 * second);
    CHECK(nanoseconds("1970-01-01T00:00:00.25Z") == 250 * millisecond);
    CHECK(nanoseconds("1970-01-01T00:00:00.1234567899Z") == 123'456'789);
    CHECK(nanoseconds("2024-02-29T00:00:00Z") == 1'709'164'800 * second);
}

TEST_CASE("a time that is incomplete, impossible or out of range is refused") {
    for (const char* text : {"", "1000000000", "2030-06-12T12:00:00", "2030-06-12T12:00Z",
                             "2030-06-12T12:00:00.Z", "2030-06-12T12:00:00Zx", "2030-06-12T12:00:00+24:00",
                             "2023-02-29T00:00:00Z", "2030-13-01T00:00:00Z", "2030-06-12T24:00:00Z",
                             "2030-06-12T12:00:61Z", "1970-01-01T00:00:00+00:01", "9999-01-01T00:00:00Z"}) {
        CAPTURE(std::string(text));
        CHECK_THROWS_AS(parse_epoch(text), Error);
    }
}

TEST_CASE("seconds are decimal, with or without a fraction, and above zero") {
    CHECK(parse_seconds("010", "--timeout").count() == 10 * second);
    CHECK(parse_seconds("1.5", "--timeout").count() == 1500 * millisecond);
    CHECK(parse_seconds(".05", "--timeout").count() == 50 * millisecond);
    for (const char* text : {"", "0", "0.0", "-1", "5m", "1e3", "1,5", "inf", ".", "99999999999"}) {
        CAPTURE(std::string(text));
        CHECK_THROWS_AS(parse_seconds(text, "--timeout"), Error);
    }
}
