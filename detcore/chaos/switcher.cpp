#include "detcore/chaos/switcher.hpp"

#include "tracer/code/runtime_code.hpp"
#include "tracer/stacks/symbols.hpp"
#include "tracer/ticker.hpp"

namespace reprise {
namespace {

// Stops stepping in a loop that never accesses memory. Detours add jumps, so those are counted separately.
class NonMemoryStepLimit {
public:
    bool is_exceeded(NextInstruction::Kind next) {
        constexpr int max_steps = 1000;
        if (next == NextInstruction::Kind::jump) return ++jumps_ > 4 * max_steps;
        if (next == NextInstruction::Kind::plain) return ++others_ > max_steps;
        *this = {};
        return false;
    }

private:
    int jumps_ = 0;
    int others_ = 0;
};

// Not a trampoline, nor the vDSO.
bool is_application_code(const MappedCode& code, GuestAddress address) {
    return code.find_mapping(address) != nullptr && !is_runtime_code(code, address);
}

}  // namespace

bool Switcher::try_switch(Thread& thread) {
    conflicts_.arm(thread);
    if (thread.resume_point == Thread::ResumePoint::user_code) {
        restore_operand(thread);
        if (const int64_t duration = computations_.take_due(thread, shared_.now); duration > 0) {
            remove_traps();
            scheduler_.sleep_until(thread, shared_.now + duration);
            return true;
        }
        if (const std::optional<Switch> change = choose_switch(thread)) {
            apply_switch(thread, *change);
            return true;
        }
    }
    // A patched syscall causes no stop, and traps must be removed at the next event.
    for (const std::optional<uint64_t> events :
         {has_traps() || !overtaken_.empty() ? 1 : policy_->get_events_until_next_check(thread),
          computations_.get_events_until_next(thread)})
        if (events)
            shared_.time_slice.pause_at =
                std::min(shared_.time_slice.pause_at, shared_.event_count + *events);
    return false;
}

std::optional<Switch> Switcher::choose_switch(Thread& thread) {
    Progress& progress = progress_[thread.slot];
    const SwitchPoint start{thread.id, thread.state.event_count};
    const bool is_new_interval = progress.point.get_interval_start() != start;
    if (is_new_interval) {
        progress = {start};
        remove_traps();
    }
    if (!std::exchange(was_trapped_, false)) record_overtaking(progress.point);
    if (is_new_interval)
        if (const std::optional<Switch> change = policy_->at_event(thread, start)) return change;
    set_lock_traps(thread, progress.point);
    return lock_traps_ || policy_->needs_steps(progress.point) ? step_to_switch(thread, progress)
                                                               : std::nullopt;
}

void Switcher::set_lock_traps(Thread& thread, const SwitchPoint& point) {
    if (!policy_->needs_locks(point)) {
        lock_traps_.reset();
    } else if (!lock_traps_) {
        lock_traps_.emplace(thread.process.memory, thread.process.address_space->code);
    }
}

// Steps while the policy needs it, and always past a trap at rip.
std::optional<Switch> Switcher::step_to_switch(Thread& thread, Progress& progress) {
    thread.registers.orig_rax = no_syscall;
    thread.tracee.set_registers(thread.registers);
    const auto is_at_lock = [&] {
        return lock_traps_ && lock_traps_->contains(GuestAddress{thread.registers.rip});
    };
    for (NonMemoryStepLimit step_limit;;) {
        if (!progress.is_counted && is_at_lock()) {
            progress = {{thread.id, progress.point.event, progress.point.locks + 1}, true};
            progress.data = find_locked_address(
                thread, lock_traps_->get_replaced_byte(GuestAddress{thread.registers.rip}));
            if (const std::optional<Switch> change = policy_->at_lock(thread, progress.point, progress.data))
                return change;
            set_lock_traps(thread, progress.point);
        }
        const bool is_lock = is_at_lock();
        if (!is_lock && !policy_->needs_steps(progress.point)) return std::nullopt;
        const NextInstruction next = is_lock ? NextInstruction{NextInstruction::Kind::access}
                                             : decode_next_instruction(patcher_, thread);
        if (!std::exchange(progress.is_counted, true) && next.kind == NextInstruction::Kind::access) {
            progress.point.steps++;
            progress.data = next.access.data;
            if (const std::optional<Switch> change = policy_->at_step(thread, progress.point, next.access)) {
                // Move rip out of any trampoline, since a signal handler may inspect it.
                thread.registers.rip = value(next.access.instruction);
                if (change->splits_update) load_operand(thread, next.access);
                return change;
            }
        }
        if (next.kind == NextInstruction::Kind::barrier || step_limit.is_exceeded(next.kind) ||
            !step(thread, progress, next))
            return std::nullopt;
    }
}

// Returns false if the thread should run freely: out of a loop, through a runtime call, or into a fault.
bool Switcher::step(Thread& thread, Progress& progress, const NextInstruction& next) {
    constexpr int max_iterations = 16;
    if (Ticker::take_tick()) external_io_.check_interrupts();
    if (next.loop_exit != GuestAddress::null && ++progress.loop_iterations[next.loop_exit] > max_iterations) {
        resume_breakpoint_.emplace(thread.process.memory, next.loop_exit);
        return false;
    }
    const GuestAddress from{thread.registers.rip};
    const bool is_lock = lock_traps_ && lock_traps_->contains(from);
    if (is_lock) lock_traps_->disable(from);
    if (!single_step(thread)) {
        remove_traps();
        return false;
    }
    if (is_lock) lock_traps_->enable(from);
    progress.is_counted = false;

    const MappedCode& code = thread.process.address_space->code;
    if (next.is_return || !is_runtime_code(code, GuestAddress{thread.registers.rip}) ||
        !is_application_code(code, from))
        return true;
    const std::optional<GuestAddress> return_to = find_return_address(thread);
    if (return_to) resume_breakpoint_.emplace(thread.process.memory, *return_to);
    return !return_to;
}

bool Switcher::handle_trap(Thread& thread, const siginfo_t& fault) {
    const GuestAddress site = GuestAddress{thread.registers.rip} - 1;
    if (fault.si_signo != SIGTRAP || !((resume_breakpoint_ && resume_breakpoint_->is_at(site)) ||
                                       (lock_traps_ && lock_traps_->contains(site))))
        return false;
    resume_breakpoint_.reset();
    thread.registers.rip = value(site);
    progress_[thread.slot].is_counted = false;
    return was_trapped_ = true;
}

// In the reverse of the order in which they are set, since both may be at one address.
void Switcher::remove_traps() {
    resume_breakpoint_.reset();
    lock_traps_.reset();
}

void Switcher::load_operand(Thread& thread, const Access& access) {
    LoadedOperand operand{access};
    const auto bytes =
        std::as_writable_bytes(std::span(&operand.bytes, 1)).first(access.unlocked_update_size);
    if (!bytes.empty() && thread.process.memory.read_some(access.data, bytes) == bytes.size())
        loaded_operands_[thread.id] = operand;
}

// The instruction runs before any other thread can see the old value. After a signal it starts anew.
void Switcher::restore_operand(Thread& thread) {
    const auto loaded = loaded_operands_.extract(thread.id);
    if (!loaded || GuestAddress{thread.registers.rip} != loaded.mapped().access.instruction) return;
    const auto& [access, bytes] = loaded.mapped();
    thread.process.memory.overwrite(access.data,
                                    std::as_bytes(std::span(&bytes, 1)).first(access.unlocked_update_size));
}

void Switcher::record_overtaking(const SwitchPoint& point) {
    constexpr size_t max_overtakers = 1 << 20;
    overtaken_.erase(point.thread);
    for (const auto& [thread, index] : overtaken_)
        if (auto& overtakers = result_.switches[index].overtakers; overtakers.size() < max_overtakers)
            overtakers.push_back(point);
}

void Switcher::apply_switch(Thread& thread, const Switch& change) {
    remove_traps();
    AppliedSwitch& applied = result_.switches.emplace_back(AppliedSwitch{change, shared_.event_count});
    if (options_.explains_switches) {
        applied.stack = unwinder_.get_stack(thread);
        applied.data = progress_[thread.slot].data;
        if (applied.data != GuestAddress::null)
            applied.data_symbol = Symbols(thread.process.host_pid).find_variable_name(applied.data);
        overtaken_[thread.id] = result_.switches.size() - 1;
    }
    if (change.at == options_.watched_switch) conflicts_.begin(thread, progress_[thread.slot].data);
    scheduler_.apply_switch(thread, change);
}

}  // namespace reprise
