// The watchdog's timer signal.
#include "tracer/ticker.hpp"

#include <doctest/doctest.h>
#include <poll.h>

namespace reprise {

TEST_CASE("a tick interrupts a wait, except during a Pause, which defers it") {
    const Ticker ticker(std::chrono::milliseconds(1));
    CHECK(::poll(nullptr, 0, -1) == -1);
    {
        const Ticker::Pause pause;
        Ticker::take_tick();
        CHECK(::poll(nullptr, 0, 20) == 0);
        CHECK_FALSE(Ticker::take_tick());
    }
    CHECK(Ticker::take_tick());
}

}  // namespace reprise
