#include "replay/debug/undo_log.hpp"

#include "tracer/code/decoder.hpp"

namespace reprise {

InstructionEffects decode_next_effects(const StoppedProcess& process, GuestId thread) {
    const Registers registers = process.get_registers(thread);
    const std::string code = process.read_memory(GuestAddress{registers.rip}, max_instruction_length);
    return decode_effects(std::as_bytes(std::span(code)), registers);
}

void UndoLog::save_step() {
    const InstructionEffects effects = decode_next_effects(process_, thread_);
    const GuestAddress rip{process_.get_registers(thread_).rip};
    const std::optional<Instruction> instruction =
        decode(process_.read_memory(rip, max_instruction_length), value(rip));
    if (!instruction || instruction->is_repeated || effects.is_syscall || effects.has_unknown_ranges)
        return steps_.clear();
    SavedStep& step = steps_.emplace_back(process_.get_registers(thread_));
    if (effects.touches_vector_registers) step.extended_state = process_.get_extended_state(thread_);
    for (const auto [start, size] : effects.writes) {
        const std::string bytes = process_.read_memory(start, size);
        for (size_t i = 0; i < bytes.size(); i++) step.bytes[start + i] = bytes[i];
    }
}

void UndoLog::undo_step() {
    SavedStep step = std::move(steps_.back());
    steps_.pop_back();
    if (!current_) current_ = SavedStep{};
    current_->registers = step.registers;
    if (step.extended_state) current_->extended_state = std::move(step.extended_state);
    for (const auto [address, byte] : step.bytes) current_->bytes[address] = byte;
}

Registers UndoLog::get_registers(GuestId thread) const {
    return current_ && thread == thread_ ? current_->registers : process_.get_registers(thread);
}

std::vector<std::byte> UndoLog::get_extended_state(GuestId thread) const {
    return current_ && current_->extended_state && thread == thread_ ? *current_->extended_state
                                                                     : process_.get_extended_state(thread);
}

std::string UndoLog::read_memory(GuestAddress address, size_t size) const {
    std::string bytes = process_.read_memory(address, size);
    if (!current_) return bytes;
    for (auto saved = current_->bytes.lower_bound(address);
         saved != current_->bytes.end() && saved->first - address < bytes.size(); ++saved)
        bytes[saved->first - address] = saved->second;
    return bytes;
}

}  // namespace reprise
