#include "detcore/preemption/point_capture.hpp"

#include <fmt/format.h>

#include <set>
#include <thread>

#include "base/fields.hpp"
#include "base/files.hpp"
#include "detcore/abi/timing_log.hpp"
#include "detcore/preemption/state_digest.hpp"
#include "detcore/preemption/written_pages.hpp"
#include "tracer/breakpoint.hpp"
#include "tracer/code/displaced_code.hpp"

namespace reprise {
namespace {

class PointCapture {
public:
    PointCapture(Thread& thread, const Patcher* patcher)
        : thread_(thread), patcher_(patcher), tracee_(thread.tracee), memory_(thread.process.memory) {}

    CaptureResult capture() {
        if (!interrupt_in_user_code()) return give_up();
        const RegisterValues before = read_register_values(tracee_, thread_.registers);
        x87_before_ = read_x87_values(tracee_);
        renew_baseline(thread_);
        tracee_.set_registers(thread_.registers);
        run_briefly();
        if (!interrupt_in_user_code() || !step_to_patchable_code()) return give_up();
        return describe_point(before);
    }

private:
    CaptureResult give_up() {
        if (stop_) return *stop_;
        tracee_.resume();
        return CaptureAbandoned{};
    }

    bool interrupt_in_user_code() {
        tracee_.interrupt();
        if (const Stop stop = tracee_.wait_for_stop(); stop.kind != Stop::Kind::interrupt) {
            stop_ = stop;
            return false;
        }
        const Registers registers = tracee_.get_registers();
        // A loop may lie in a detour's path, and spend all its time in the copy.
        if (const auto original = patcher_ != nullptr
                                      ? patcher_->find_original_address(GuestAddress{registers.rip})
                                      : std::nullopt)
            remove_detours(*original);
        // A fault that has been raised but not reported comes first.
        if (!is_in_user_code(registers) || thread_.state.event_count != event_count_ ||
            tracee_.has_pending_signal())
            return false;
        thread_.is_parked = false;  // the tracer may not have seen the handoff that woke it
        thread_.registers = registers;
        thread_.registers.orig_rax = no_syscall;
        return true;
    }

    void remove_detours(GuestAddress address) {
        if (patcher_ != nullptr)
            patcher_->remove_detours(memory_, thread_.process.address_space->code, address);
    }

    static bool is_in_user_code(const Registers& registers) {
        return !is_stub_address(registers.rip) && !is_restarting(registers);
    }

    // Long enough for a loop's counters to change, however busy the host is. At first the thread does little
    // but fault, since the new baseline shares its pages.
    void run_briefly() {
        constexpr std::chrono::microseconds round_duration{100};
        constexpr int max_rounds = 12;
        constexpr int max_sleeps = 400;
        uint64_t fault_count = read_fault_count();
        auto round_start = read_host_cpu_time(thread_.process.host_pid);
        tracee_.resume();
        for (int round = 0, sleeps = 0; round < max_rounds && sleeps < max_sleeps && !tracee_.has_stopped();
             sleeps++) {
            std::this_thread::sleep_for(round_duration);
            const auto cpu_time = read_host_cpu_time(thread_.process.host_pid);
            if (cpu_time - round_start < round_duration) continue;
            const uint64_t earlier_count = std::exchange(fault_count, read_fault_count());
            if (++round > 1 && fault_count == earlier_count) return;
            round_start = cpu_time;
        }
    }

    // The tenth field, after a name that may hold anything.
    uint64_t read_fault_count() const {
        const std::string stat =
            try_read_file(thread_.process.get_proc_path(fmt::format("task/{}/stat", tracee_.id())))
                .value_or("");
        std::string_view fields = std::string_view(stat).substr(stat.rfind(')') + 1);
        for (int skipped = 0; skipped < 8; skipped++) take_until(fields, ' ');
        return parse_number<uint64_t>(take_until(fields, ' ')).value_or(0);
    }

    // Prefers one long instruction, then the head of a loop, since no jump leads into the middle of those.
    bool step_to_patchable_code() {
        constexpr int steps_for_long_instruction = 8;
        constexpr int max_steps = 40;
        std::set<uint64_t> jump_targets;
        for (int step = 0; step <= max_steps; step++) {
            const GuestAddress rip{thread_.registers.rip};
            remove_detours(rip);
            const std::string code = read_code(memory_, rip);
            const std::optional<Instruction> instruction = decode(code, value(rip));
            if (!instruction || is_stub_address(value(rip)) || instruction->site || traps_or_sees_flags(code))
                return false;

            if (!instruction->is_repeated) {
                const std::vector<Instruction> displaced = plan_displacement(code, rip);
                const auto next_target = jump_targets.upper_bound(value(rip));
                const bool is_quick =
                    displaced.size() == 1 ||
                    (!displaced.empty() && step >= steps_for_long_instruction &&
                     (next_target == jump_targets.end() || *next_target >= displaced.back().end()));
                if (is_quick || step == max_steps) return true;
            }
            if (!step_over(*instruction)) return false;
            if (thread_.registers.rip != instruction->end()) jump_targets.insert(thread_.registers.rip);
        }
        return false;
    }

    bool step_over(const Instruction& instruction) {
        std::optional<Breakpoint> after_repetition;
        if (instruction.is_repeated) {
            after_repetition.emplace(memory_, GuestAddress{instruction.end()});
            tracee_.resume();
        } else {
            tracee_.step();
        }
        const Stop stop = tracee_.wait_for_stop();
        if (stop.kind != Stop::Kind::signal || stop.signal != SIGTRAP) {
            stop_ = stop;
            return false;
        }
        thread_.registers = tracee_.get_registers();
        thread_.registers.orig_rax = no_syscall;
        if (after_repetition) {
            thread_.registers.rip = instruction.end();
            tracee_.set_registers(thread_.registers);
        }
        return true;
    }

    ExecutionPoint describe_point(const RegisterValues& before) {
        const Registers& registers = thread_.registers;
        const std::string code = read_code(memory_, GuestAddress{registers.rip});
        const std::vector<Instruction> displaced = plan_displacement(code, GuestAddress{registers.rip});
        MemoryChanges changes = collect_memory_changes(thread_);

        ExecutionPoint point{
            .address = registers.rip,
            .code_size = static_cast<uint8_t>(displaced.empty() ? 0 : displaced.back().end() - registers.rip),
            .word_addresses = std::move(changes.word_addresses),
            .register_digest = compute_register_digest(tracee_, registers),
            .pages = to_page_ranges(changes.pages),
            .other_stack_pointers = std::move(changes.other_stack_pointers)};
        point.code_crc = compute_code_crc(std::string_view(code).substr(0, point.code_size));
        for (const auto& part : split_pages(point.pages))
            point.page_digests.push_back(
                compute_page_digest(memory_, part, GuestAddress{registers.rsp}, point.other_stack_pointers));

        const RegisterValues now = read_register_values(tracee_, registers);
        for (size_t number = 0; number < now.size(); number++) {
            if (now[number] == before[number]) continue;
            point.register_mask |= 1U << number;
            point.register_crc = update_crc(point.register_crc, now[number]);
        }
        const X87Values x87_values = read_x87_values(tracee_);
        point.checks_x87 = x87_values != x87_before_;
        if (point.checks_x87)
            point.register_crc = std::ranges::fold_left(x87_values, point.register_crc, update_crc);
        for (const uint64_t address : point.word_addresses)
            point.word_crc = update_crc(point.word_crc, memory_.read<uint64_t>(GuestAddress{address}));
        return point;
    }

    Thread& thread_;
    const Patcher* patcher_;
    Tracee& tracee_;
    GuestMemory& memory_;
    const uint64_t event_count_ = thread_.state.event_count;
    X87Values x87_before_{};
    std::optional<Stop> stop_;
};

}  // namespace

CaptureResult capture_execution_point(Thread& thread, const Patcher* patcher) {
    // Not the wall clock, since the thread computes meanwhile and the host may be busy.
    const int64_t start = read_host_clock(CLOCK_THREAD_CPUTIME_ID);
    CaptureResult result = PointCapture(thread, patcher).capture();
    std::chrono::nanoseconds& average = thread.process.address_space->baseline.capture_cost;
    const std::chrono::nanoseconds cost(read_host_clock(CLOCK_THREAD_CPUTIME_ID) - start);
    if (std::holds_alternative<ExecutionPoint>(result)) average = (average + cost) / 2;
    return result;
}

}  // namespace reprise
