#include "detcore/time/timers.hpp"

#include <doctest/doctest.h>
#include <utility>

#include <string>

namespace reprise {
namespace {

struct TimersFixture {
    void init_timer(Timer& timer, const std::string& name, const int64_t* cpu_clock = nullptr) {
        timer.init(timers, cpu_clock,
                   [this, name](int64_t periods) { expiries += name + std::to_string(periods); });
    }

    // Returns the name and the period count of each timer that expires, in order.
    std::string advance_to(int64_t time) {
        now = VirtualTime{time};
        timers.fire_due();
        return std::exchange(expiries, "");
    }

    VirtualTime now = VirtualTime::start;
    Timers timers{now};
    std::string expiries;
};

TEST_CASE_FIXTURE(TimersFixture, "one-shot timers fire once, in the order of expiry, then of arming") {
    Timer a, b, c;
    init_timer(a, "a");
    init_timer(b, "b");
    init_timer(c, "c");
    b.arm(20, 0);
    a.arm(20, 0);
    c.arm(10, 0);
    CHECK(advance_to(9) == "");
    CHECK(a.get_remaining_time() == 11);
    CHECK(advance_to(20) == "c1b1a1");
    CHECK(a.get_remaining_time() == 0);
    CHECK(advance_to(1000) == "");
}

TEST_CASE_FIXTURE(TimersFixture, "an overdue periodic timer counts its overruns and keeps its phase") {
    Timer timer;
    init_timer(timer, "t");
    timer.arm(10, 100);
    CHECK(advance_to(345) == "t4");
    CHECK(timers.get_next_idle_expiry() == VirtualTime{410});
    CHECK(advance_to(410) == "t1");
}

TEST_CASE_FIXTURE(TimersFixture, "rearming, disarming and destroying a timer cancel its expiry") {
    {
        Timer timer;
        init_timer(timer, "t");
        timer.arm(10, 10);
        timer.arm(50, 0);
        CHECK(advance_to(49) == "");
        timer.disarm();
        CHECK(advance_to(60) == "");
        timer.arm(70, 0);
    }
    CHECK(timers.get_next_idle_expiry() == VirtualTime::never);
}

TEST_CASE_FIXTURE(TimersFixture, "a CPU timer expires only as its CPU clock advances") {
    int64_t cpu_time = 5;
    Timer timer;
    init_timer(timer, "t", &cpu_time);
    timer.arm(25, 0);
    CHECK(advance_to(1000) == "");
    CHECK(timers.get_next_idle_expiry() == VirtualTime::never);
    CHECK(timers.get_next_running_expiry() == VirtualTime{1020});
    cpu_time = 25;
    CHECK(advance_to(1020) == "t1");
}

TEST_CASE_FIXTURE(TimersFixture, "an interval that overflows never expires again") {
    Timer timer;
    init_timer(timer, "t");
    timer.arm(10, INT64_MAX);
    CHECK(advance_to(10) == "t1");
    CHECK(timers.get_next_idle_expiry() == VirtualTime::never);
}

}  // namespace
}  // namespace reprise
