#include "detcore/debug/interval_runner.hpp"

#include <asm/processor-flags.h>

#include "base/error.hpp"
#include "detcore/debug/process_view.hpp"
#include "tracer/code/displaced_code.hpp"

namespace reprise {
namespace {

// Returns false if the instruction faults. It does so again when the thread is resumed.
bool try_single_step(Thread& thread) {
    for (;;) {
        thread.tracee.step();
        if (thread.tracee.wait_for_stop().kind != Stop::Kind::signal) continue;
        const siginfo_t info = thread.tracee.get_signal_info();
        // From a syscall stop, Linux first reports the end of the syscall as a step.
        if (info.si_signo == SIGTRAP && info.si_code == TRAP_BRKPT) continue;
        if (is_fault(info)) return info.si_signo == SIGTRAP;
    }
}

// No state matches it, since the CRC of no registers is zero.
ExecutionPoint make_unreachable_point(GuestMemory& memory, GuestAddress address) {
    const std::string code = read_code(memory, address);
    return {.address = value(address),
            .code_size = near_jump_size,
            .code_crc = compute_code_crc(code.substr(0, near_jump_size)),
            .register_crc = 1};
}

}  // namespace

void ask_debugger(Debugger& debugger, const DebugStop& stop, const StoppedProcess& process,
                  ActiveRequest& request) {
    request = {debugger.on_stop(stop, process)};
    for (const Watchpoint& watchpoint : request.traps.watchpoints)
        request.watched_values[watchpoint] = process.read_memory(watchpoint.address, watchpoint.size);
}

void IntervalRunner::begin_interval(Thread& thread, uint64_t interval, uint64_t event_count) {
    thread_ = &thread;
    interval_ = interval;
    event_count_ = event_count;
    end_search_ = nullptr;
    is_muted_ = request_.is_single_step = false;
    step_ends_.reset();
}

void IntervalRunner::report_event(DebugStop::Kind kind, int status) {
    report_stop({.kind = kind, .status = status, .watchpoints = find_changed_watchpoints()});
}

bool IntervalRunner::is_entry_requested() const {
    const GuestAddress rip{return_from_vdso(thread_->process.memory, thread_->registers).rip};
    return interval_ >= request_.stop_interval || event_count_ >= request_.stop_event ||
           thread_->id == request_.stop_thread || debugger_.is_interrupt_requested ||
           request_.traps.breakpoints.contains(rip) || !find_changed_watchpoints().empty();
}

bool IntervalRunner::needs_entry_stop() const { return counter_ || is_entry_requested(); }

void IntervalRunner::enter_without_stop(PointSearch* end_search) {
    end_search_ = end_search;
    active_addresses_ = request_.traps.breakpoints;
    load_watchpoints();
    insert_breakpoints();
}

void IntervalRunner::enter_stopped(PointSearch* end_search) {
    end_search_ = end_search;
    remove_counter();
    suspend_traps(thread_->registers);
    if (is_entry_requested())
        report_stop({.kind = DebugStop::Kind::interval_start,
                     .next_instruction = get_next_instruction(),
                     .watchpoints = find_changed_watchpoints()});
    prepare_to_resume();
}

void IntervalRunner::enter_midway(PointSearch* end_search) {
    end_search_ = end_search;
    suspend_traps(thread_->registers);
    report_stop({.kind = DebugStop::Kind::instruction, .next_instruction = get_next_instruction()});
    prepare_to_resume();
}

void IntervalRunner::leave_user_code() {
    breakpoints_.clear();
    suspend_counter();
    end_search_ = nullptr;
}

bool IntervalRunner::handle_fault(const siginfo_t& fault) {
    Registers registers = thread_->tracee.get_registers();
    const GuestAddress rip{registers.rip};
    if (fault.si_signo == SIGTRAP && fault.si_code == TRAP_HWBKPT) {
        if (const std::set<Watchpoint> triggered = find_triggered_watchpoints(); !triggered.empty()) {
            if (!is_muted_) handle_watchpoint_trap(triggered);
            return true;
        }
    }
    const bool is_int3 = fault.si_signo == SIGTRAP && fault.si_code == SI_KERNEL;
    if (is_int3 && is_counting_ && counter_->is_after_trap(rip)) {
        registers.rip = value(counter_->get_running_address(request_.counter->address));
    } else if (is_int3 && std::ranges::any_of(breakpoints_,
                                              [&](const Breakpoint& each) { return each.is_at(rip - 1); })) {
        registers.rip--;
    } else {
        breakpoints_.clear();
        if (!is_counting_) return false;
        if (counter_->handle_fault(fault) == PointSearch::Progress::searching) {
            insert_breakpoints();
            return true;
        }
        if (counter_->can_end_at(rip)) {
            suspend_counter();
            return false;
        }
        suspend_traps(registers);  // the displaced instruction faults again, at its own address
        return true;
    }
    suspend_traps(registers);
    report_arrival({});
    prepare_to_resume();
    return true;
}

void IntervalRunner::handle_watchpoint_trap(const std::set<Watchpoint>& triggered) {
    Registers registers = thread_->tracee.get_registers();
    if (const PointSearch* search = get_active_search()) {
        if (search->is_in_check(GuestAddress{registers.rip})) return;
        // The jump back from the displaced instructions has no original address.
        if (!search->find_original_address(GuestAddress{registers.rip}) && try_single_step(*thread_))
            registers = thread_->tracee.get_registers();
    }
    suspend_traps(registers);
    report_arrival(triggered);
    prepare_to_resume();
}

// The start of an interval is a position that a replay can return to, so an interrupt waits a while for one.
bool IntervalRunner::is_interrupt_due() {
    constexpr unsigned ticks_before_interrupt = 100;
    return debugger_.is_interrupt_requested && ++interrupt_tick_count_ >= ticks_before_interrupt;
}

// Nothing unless the thread is at an instruction of its own, with no trap pending.
std::optional<Registers> IntervalRunner::get_interrupted_registers() {
    const Registers registers = thread_->tracee.get_registers();
    const PointSearch* search = get_active_search();
    if (is_stub_address(registers.rip) || is_restarting(registers) || thread_->tracee.has_pending_signal() ||
        (search != nullptr && !search->find_original_address(GuestAddress{registers.rip})))
        return std::nullopt;
    return registers;
}

void IntervalRunner::handle_interrupt() {
    const std::optional<Registers> registers = get_interrupted_registers();
    if (!registers) return;
    suspend_traps(*registers);
    is_muted_ = false;
    report_stop({.kind = DebugStop::Kind::interrupt, .next_instruction = get_next_instruction()});
    prepare_to_resume();
}

void IntervalRunner::run_while_suspended(const std::function<void()>& work) {
    const std::optional<Registers> registers = get_interrupted_registers();
    const auto is_hit = [&](const Breakpoint& each) { return each.is_at(GuestAddress{registers->rip}); };
    if (!registers || step_ends_ || std::ranges::any_of(breakpoints_, is_hit)) return;
    suspend_traps(*registers);
    if (is_stop_address(GuestAddress{thread_->registers.rip})) {
        report_arrival({});
    } else {
        work();
    }
    prepare_to_resume();
}

// Restores the guest's own code, and moves the thread there.
void IntervalRunner::suspend_traps(Registers registers) {
    breakpoints_.clear();
    const GuestAddress rip{registers.rip};
    if (const PointSearch* search = get_active_search())
        registers.rip = value(search->find_original_address(rip).value());
    // The trampoline has counted the arrival if the thread is at the displaced copy.
    if (is_counting_ && rip != request_.counter->address &&
        GuestAddress{registers.rip} == request_.counter->address)
        request_.arrival_count--;
    suspend_counter();
    if (end_search_ != nullptr) end_search_->set_suspended(true);
    registers.eflags &= ~X86_EFLAGS_RF;
    registers.orig_rax = no_syscall;
    thread_->tracee.set_registers(thread_->registers = registers);
}

void IntervalRunner::suspend_counter() {
    if (!std::exchange(is_counting_, false)) return;
    request_.arrival_count +=
        countdown_start_ - thread_->process.memory.read<uint64_t>(counter_->get_countdown_address());
    counter_->set_suspended(true);
}

GuestAddress IntervalRunner::get_next_instruction() {
    return end_search_ != nullptr && end_search_->has_reached_point(thread_->registers)
               ? GuestAddress::null
               : GuestAddress{thread_->registers.rip};
}

void IntervalRunner::report_arrival(const std::set<Watchpoint>& triggered) {
    const GuestAddress rip{thread_->registers.rip};
    const GuestAddress next = get_next_instruction();
    const bool is_inside_instruction = step_ends_ && !step_ends_->empty() && !step_ends_->contains(rip);
    step_ends_.reset();
    const bool is_at_limit = request_.counter && request_.counter->address == rip && !is_inside_instruction &&
                             ++request_.arrival_count == request_.counter->limit;
    if (request_.is_single_step || is_at_limit || !triggered.empty() ||
        request_.traps.breakpoints.contains(next))
        report_stop({.kind = DebugStop::Kind::instruction,
                     .next_instruction = next,
                     .watchpoints = triggered,
                     .is_inside_instruction = is_inside_instruction});
}

void IntervalRunner::report_stop(DebugStop stop) {
    stop.interval = interval_;
    stop.event_count = event_count_;
    stop.thread = thread_->id;
    stop.arrival_count = request_.arrival_count;
    if (end_search_ != nullptr) stop.end_address = GuestAddress{end_search_->get_point().address};
    interrupt_tick_count_ = 0;
    on_stop_(stop, *thread_);
}

bool IntervalRunner::is_stop_address(GuestAddress address) const {
    return request_.traps.breakpoints.contains(address) ||
           (request_.counter && request_.counter->address == address);
}

// Single-steps for as long as the request or a breakpoint at rip needs it, and then inserts the traps.
void IntervalRunner::prepare_to_resume() {
    step_ends_.reset();
    while (!is_muted_) {
        load_watchpoints();
        if (!request_.is_single_step && !is_stop_address(GuestAddress{thread_->registers.rip})) break;
        if ((step_ends_ = step_instruction())) break;
        report_arrival(find_triggered_watchpoints());
    }
    active_addresses_ =
        is_muted_ ? std::set<GuestAddress>{} : step_ends_.value_or(request_.traps.breakpoints);
    if (!request_.counter || is_muted_) {
        remove_counter();
    } else if (!step_ends_ && get_next_instruction() != GuestAddress::null) {
        start_counter();
    }
    PointSearch* search = get_active_search();
    if (search != nullptr) search->set_suspended(false);
    thread_->tracee.set_registers(search != nullptr ? search->redirect_into_copy(thread_->registers)
                                                    : thread_->registers);
    insert_breakpoints();
}

// Nothing if it has run the instruction. Otherwise the thread must run freely: the result has the address at
// which that step ends, unless the interval ends first.
std::optional<std::set<GuestAddress>> IntervalRunner::step_instruction() {
    const GuestAddress rip = get_next_instruction();
    if (rip == GuestAddress::null) return std::set<GuestAddress>{};
    // These would copy the trap flag to r11 or to memory, or take one step for each repetition.
    GuestMemory& memory = thread_->process.memory;
    const std::string code = read_code(memory, rip);
    if (const std::optional<Instruction> instruction = decode(code, value(rip));
        instruction && (instruction->site || instruction->is_repeated || traps_or_sees_flags(code)))
        return std::set{GuestAddress{instruction->end()}};

    if (!try_single_step(*thread_)) return std::set<GuestAddress>{};
    thread_->registers = thread_->tracee.get_registers();
    if (!is_stub_address(thread_->registers.rip)) return std::nullopt;
    return std::set{GuestAddress{return_from_vdso(memory, thread_->registers).rip}};
}

// Where no trampoline fits, a breakpoint counts instead.
void IntervalRunner::start_counter() {
    const auto [address, limit] = *request_.counter;
    if (GuestAddress{counter_point_.address} != address) {
        remove_counter();
        const bool is_at_end =
            end_search_ != nullptr && GuestAddress{end_search_->get_point().address} == address;
        counter_point_ =
            is_at_end ? end_search_->get_point() : make_unreachable_point(thread_->process.memory, address);
        if (!counter_.emplace(*thread_, counter_point_, true).has_trampoline()) {
            counter_->end();
            counter_.reset();
        }
    }
    if (!counter_) return void(active_addresses_.insert(address));
    is_counting_ = true;
    countdown_start_ = limit - request_.arrival_count;
    thread_->process.memory.store(counter_->get_countdown_address(), countdown_start_);
}

void IntervalRunner::remove_counter() {
    if (counter_) counter_->unmap_trampoline(*thread_);
    counter_.reset();
    counter_point_.address = 0;
}

void IntervalRunner::unmap_trampolines(Thread& fork) const {
    if (counter_) counter_->unmap_trampoline(fork);
    if (end_search_ != nullptr && end_search_->has_trampoline()) end_search_->unmap_trampoline(fork);
}

void IntervalRunner::insert_breakpoints() {
    const PointSearch* search = get_active_search();
    for (const GuestAddress address : active_addresses_)
        if (!is_stub_address(value(address)))
            breakpoints_.emplace_back(thread_->process.memory,
                                      search != nullptr ? search->get_running_address(address) : address);
}

// All threads of a copy run in its leader.
std::vector<Watchpoint>& IntervalRunner::get_loaded_watchpoints() {
    return loaded_watchpoints_[thread_->tracee.id() == thread_->process.host_pid ? GuestId::none
                                                                                 : thread_->id];
}

void IntervalRunner::load_watchpoints() {
    std::vector<Watchpoint>& loaded = get_loaded_watchpoints();
    if (std::ranges::equal(loaded, request_.traps.watchpoints)) return;
    loaded.assign_range(request_.traps.watchpoints);
    if (!thread_->tracee.set_watchpoints(loaded)) fail_errno("cannot set a hardware watchpoint");
}

std::set<Watchpoint> IntervalRunner::find_triggered_watchpoints() {
    const std::vector<Watchpoint>& loaded = get_loaded_watchpoints();
    const unsigned mask = loaded.empty() ? 0 : thread_->tracee.take_triggered_watchpoints();
    std::set<Watchpoint> triggered;
    for (size_t index = 0; index < loaded.size(); index++)
        if ((mask >> index & 1) != 0) triggered.insert(loaded[index]);
    return triggered;
}

std::set<Watchpoint> IntervalRunner::find_changed_watchpoints() const {
    std::set<Watchpoint> changed;
    for (const auto& [watchpoint, old_value] : request_.watched_values)
        if (ProcessView(thread_->process).read_memory(watchpoint.address, watchpoint.size) != old_value)
            changed.insert(watchpoint);
    return changed;
}

}  // namespace reprise
