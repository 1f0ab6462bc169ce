// The run log as a file: what is written is read back, and a bad file gets a clear error.
#include <doctest/doctest.h>

#include "replay/log/event_checker.hpp"
#include "replay/log/format.hpp"
#include "replay/log/log_writer.hpp"
#include "tests/support/property.hpp"
#include "tests/support/scratch_directory.hpp"

namespace reprise {
namespace {

void write_numbered_events(const std::string& file, uint64_t count) {
    LogWriter log(make_file_sink(file), {.command = {"make", "test"}});
    for (uint64_t i = 1; i <= count; ++i) log.write(Event{.fingerprint = i * i, .path = "/etc/hosts"});
    log.write(RunEnd{.events = count});
}

std::string get_read_error(const std::string& file) {
    try {
        for (LogReader log(file); log.next() != nullptr;) {
        }
        return "";
    } catch (const Error& error) {
        return error.what();
    }
}

auto get_compared_fields(const Event& it) {
    return std::tuple(it.thread, it.number, it.time, it.call, it.args, it.result, it.digest, it.fingerprint,
                      it.use, it.path, it.path2, it.rebound, it.file.has_value(),
                      it.file.value_or(FileMetadata{}).mtime_sec);
}

TEST_CASE("events are read back as they were written") {
    const ScratchDirectory directory;
    CHECK(check_property(
        [&](const std::vector<std::array<uint64_t, 6>>& numbers, const std::array<std::string, 3>& paths) {
            std::vector<Event> events;
            LogWriter writer(make_file_sink(directory / "log"), {.command = {paths[0]}});
            for (const auto& n : numbers) {
                Event& event = events.emplace_back(Event{.thread = static_cast<GuestId>(n[0]),
                                                         .number = n[1],
                                                         .time = static_cast<VirtualTime>(n[2] / 2),
                                                         .call = static_cast<uint16_t>(n[3]),
                                                         .args = n,
                                                         .result = static_cast<int64_t>(n[4]),
                                                         .digest = n[5],
                                                         .fingerprint = n[0],
                                                         .use = static_cast<PathUse>(n[1] % 12),
                                                         .path = paths.at(n[2] % 3),
                                                         .path2 = paths.at(n[3] % 3),
                                                         .rebound = n[4] % 2 == 0});
                if (n[5] % 2 == 0) event.file = FileMetadata{.mtime_sec = static_cast<int64_t>(n[0])};
                writer.write(event);
            }
            writer.write(RunEnd{.events = events.size()});

            LogReader reader(directory / "log");
            RC_ASSERT(reader.get_setup().command.at(0) == paths[0]);
            for (const Event& event : events) {
                const bool same = get_compared_fields(*reader.next_event()) == get_compared_fields(event);
                RC_ASSERT(same);
            }
            RC_ASSERT(reader.next_event() == nullptr);
        },
        50));
}

TEST_CASE("a log is refused wherever it is cut or a byte of it is changed") {
    const ScratchDirectory directory;
    write_numbered_events(directory / "log", 5);
    REQUIRE(get_read_error(directory / "log").empty());
    const std::string good = directory.read("log");
    for (size_t at = 0; at < good.size(); ++at) {
        CAPTURE(at);
        const std::string cut = get_read_error(directory.write("bad", good.substr(0, at)));
        CHECK(cut.contains(at < run_log_format.magic.size() ? "is not a Reprise run log" : "is truncated"));
        std::string changed = good;
        changed[at] = static_cast<char>(~changed[at]);
        CHECK(get_read_error(directory.write("bad", changed)).starts_with(directory / "bad"));
    }
    CHECK(get_read_error(directory.write("bad", good + "x")).ends_with("trailing data after the end record"));

    std::string newer = good;
    ++newer[run_log_format.magic.size()];
    CHECK(get_read_error(directory.write("bad", newer)).ends_with("a newer Reprise is required"));
}

TEST_CASE("malformed records are an error despite a valid checksum") {
    const ScratchDirectory directory;
    CHECK(check_property([&](const std::vector<uint8_t>& noise) {
        Encoder block;
        block(RunSetup{});
        for (const uint8_t byte : noise) block(byte % 8U);
        BlockWriter(make_file_sink(directory / "log"), run_log_format).write(block.bytes());
        RC_ASSERT(get_read_error(directory / "log").starts_with(directory / "log"));
    }));
}

TEST_CASE("EventChecker returns fingerprints from any later event index") {
    const ScratchDirectory directory;
    write_numbered_events(directory / "log", 50'000);
    EventChecker checker(directory / "log");
    std::array<uint64_t, 100> window{};
    for (const uint64_t index : {1U, 1U, 40U, 30'000U}) {
        CHECK(checker.get_expected_fingerprints(index, window) == window.size());
        CHECK(window.front() == index * index);
        CHECK(window.back() == (index + 99) * (index + 99));
    }
    CHECK(checker.get_expected_fingerprints(49'999, window) == 2);
    CHECK(checker.get_expected_fingerprints(50'005, window) == 0);
}

}  // namespace
}  // namespace reprise
