#include "detcore/api/run_controller.hpp"

#include <doctest/doctest.h>

#include "detcore/run.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {
namespace {

class EventRecorder : public RunObserver {
public:
    Subscriptions get_subscriptions() const override { return {.events = true}; }
    void on_event(const Event& event) override {
        events.emplace_back(event.fingerprint, event.time);
        if (event.call == SYS_write) write_indexes.push_back(event.index);
    }

    std::vector<std::pair<uint64_t, VirtualTime>> events;
    std::vector<uint64_t> write_indexes;
};

// Pauses after each of the given events, which must be writes, and reads the written byte from the guest.
class WriteInspector : public RunController {
public:
    explicit WriteInspector(std::vector<uint64_t> indexes) : requested_indexes_(std::move(indexes)) {}

    std::optional<uint64_t> get_pause_event() const override {
        if (paused_indexes.size() == requested_indexes_.size()) return std::nullopt;
        return requested_indexes_[paused_indexes.size()];
    }
    void on_pause(const PausedThread& paused) override {
        paused_indexes.push_back(paused.event_index);
        written_bytes += paused.memory.read_bytes(GuestAddress{paused.registers.rsi}, paused.registers.rax);
    }

    std::vector<uint64_t> paused_indexes;
    std::string written_bytes;

private:
    std::vector<uint64_t> requested_indexes_;
};

EventRecorder record_events(const RunOptions& options) {
    EventRecorder recorder;
    StandardInput input(-1, false);
    const RunResult result = run(options, input, std::array<RunObserver*, 1>{&recorder});
    REQUIRE(result.exit_reason == ExitReason::finished);
    REQUIRE(result.status == 0);
    return recorder;
}

TEST_CASE("a controller pauses the run after each requested event, and changes no event") {
    RunOptions options;
    options.is_epoch_explicit = true;
    options.session.command = {compile_c_guest(R"(
        #include <pthread.h>
        #include <unistd.h>
        static void* write_letters(void* unused) {
            for (char letter = 'a'; letter <= 'z'; letter++)
                if (write(1, &letter, 1) != 1) _exit(1);
            return unused;
        }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, NULL, write_letters, NULL);
            write_letters(NULL);
            return pthread_join(thread, NULL);
        })")};
    SUBCASE("patched syscalls") {}
    SUBCASE("trapped syscalls") { options.patching = false; }
    const EventRecorder baseline = record_events(options);
    const std::vector<uint64_t>& writes = baseline.write_indexes;
    REQUIRE(writes.size() == 52);

    const std::vector indexes{writes[0], writes[10], writes[11], writes[51]};
    WriteInspector inspector(indexes);
    options.controller = &inspector;
    CHECK(record_events(options).events == baseline.events);
    CHECK(inspector.paused_indexes == indexes);
    CHECK(inspector.written_bytes == "aklz");
}

}  // namespace
}  // namespace reprise
