#include "detcore/debug/interval_log.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <ranges>

#include "base/files.hpp"
#include "detcore/abi/guarded_memory.hpp"
#include "detcore/abi/hash.hpp"
#include "detcore/debug/process_view.hpp"
#include "detcore/debug/syscall_outputs.hpp"
#include "tracer/mappings.hpp"

namespace reprise {
namespace {

std::optional<MappedFile> find_file_mapped_at(const Process& process, uint64_t address) {
    const std::string maps = read_file(process.get_proc_path("maps"));
    for (const MapsLine& line : parse_mappings(maps))
        if (line.begin <= address && address < line.end &&
            ::access(std::string(line.name).c_str(), R_OK) == 0)
            return MappedFile(std::string(line.name));
    return std::nullopt;
}

bool lends_address_space(uint64_t number, const SyscallArgs& args) {
    return number == SYS_vfork || (number == SYS_clone && (args[0] & (CLONE_VM | CLONE_THREAD)) == CLONE_VM);
}

}  // namespace

MappedFile::MappedFile(std::string host_path) : path(std::move(host_path)), version{} {
    if (struct stat status{}; ::stat(path.c_str(), &status) == 0)
        version = {static_cast<int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec,
                   status.st_mtim.tv_nsec};
}

size_t LoggedInterval::get_memory_size() const {
    size_t size =
        sizeof *this + mapping_changes.size() * sizeof(MappingChange) + thread_ids.size() * sizeof(GuestId);
    for (const MemoryWrite& write : writes) size += sizeof write + write.bytes.size();
    for (const ThreadSnapshot& snapshot : thread_snapshots)
        size += sizeof snapshot + snapshot.extended_state.capacity();
    return size;
}

// `syscall` copies the flags to r11, and a vDSO function stops in different places.
uint64_t compute_end_checksum(const Registers& registers) {
    if (is_stub_address(registers.rip)) return 0;
    uint64_t checksum = registers.rip;
    for (const auto member : registers_by_number)
        if (member != &Registers::r11) checksum = hash_words(checksum, registers.*member);
    return checksum;
}

void IntervalLog::end_interval(Thread& thread, const Registers& registers, bool is_syscall) {
    if (!intervals_.empty()) intervals_.back().end_checksum = compute_end_checksum(registers);
    thread.process.memory.set_write_log(&written_ranges_);
    if (is_stub_address(registers.rip)) {
        add_vdso_call(thread, thread.read_stub_frame().args);
    } else if (is_syscall) {
        pending_syscalls_.push_back(
            {thread.id,
             static_cast<uint32_t>(registers.orig_rax),
             {registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9},
             thread.state.event_count});
    } else {
        // The stub's entry for a trapped instruction pushes its address.
        written_ranges_.push_back(
            {GuestAddress{registers.rsp - RED_ZONE_SIZE - sizeof(uint64_t)}, sizeof(uint64_t)});
    }
}

// Each vDSO function writes at most what gettimeofday does.
void IntervalLog::add_vdso_call(const Thread& thread, const SyscallArgs& args) {
    pending_syscalls_.push_back({thread.id, SYS_gettimeofday, args, thread.state.event_count});
}

LoggedInterval& IntervalLog::append(Thread& thread, LoggedInterval interval) {
    GuestMemory& memory = thread.process.memory;
    memory.set_write_log(nullptr);
    log_syscalls(thread, interval);
    for (const auto& [start, size, ignores_protection] : written_ranges_) {
        if (is_stub_address(value(start))) continue;
        std::string bytes(size, '\0');
        const std::span buffer = std::as_writable_bytes(std::span(bytes));
        bytes.resize(ignores_protection ? memory.peek(start, buffer) : memory.read_some(start, buffer));
        if (!bytes.empty()) interval.writes.push_back({start, ignores_protection, std::move(bytes)});
    }
    written_ranges_.clear();
    log_threads(thread, interval);

    if (interval.kind == DebugStop::Kind::interval_start) {
        interval.has_unlogged_changes = std::exchange(has_unlogged_changes_, false);
    } else {
        changed_threads_.insert(thread.id);
        memory.set_write_log(&written_ranges_);
    }
    memory_size_ += interval.get_memory_size();
    return intervals_.emplace_back(std::move(interval));
}

void IntervalLog::append_split(const Registers& registers, std::chrono::nanoseconds start_time) {
    LoggedInterval& first_part = intervals_.back();
    first_part.end_checksum = compute_end_checksum(registers);
    intervals_.push_back({.kind = first_part.kind,
                          .thread = first_part.thread,
                          .event_count = first_part.event_count,
                          .start_time = start_time,
                          .registers = registers,
                          .preemption = first_part.preemption});
    memory_size_ += intervals_.back().get_memory_size();
}

// Other threads can run while a call waits, and between its completion and its return to user code.
void IntervalLog::log_syscalls(Thread& next_thread, LoggedInterval& interval) {
    Process& process = next_thread.process;
    std::erase_if(pending_syscalls_, [&](PendingSyscall& call) {
        // Threads are sorted by age, and so by id.
        const auto thread = std::ranges::lower_bound(process.threads, call.thread, {}, &Thread::id);
        if (thread == process.threads.end() || (*thread)->id != call.thread) return true;
        const bool is_complete = (*thread)->state.event_count != call.event_count;
        const bool is_over = is_complete || thread->get() == &next_thread;
        if (!std::exchange(call.is_new, false) && !is_over) return false;

        const int64_t result = is_complete ? static_cast<int64_t>((*thread)->registers.rax) : -EINTR;
        written_ranges_.append_range(list_syscall_outputs(process.memory, call.number, call.args, result));
        if (result >= 0) log_mapping_change(process, call, static_cast<uint64_t>(result), interval);
        if (call.number == SYS_rt_sigreturn) changed_threads_.insert(call.thread);
        has_unlogged_changes_ |= lends_address_space(call.number, call.args);
        return is_over;
    });
}

void IntervalLog::log_mapping_change(Process& process, const PendingSyscall& call, uint64_t result,
                                     LoggedInterval& interval) {
    MappingChange change{static_cast<long>(call.number), call.args};
    SyscallArgs& args = change.args;
    switch (call.number) {
        case SYS_munmap:
        case SYS_mprotect: break;
        case SYS_mremap:
            if (result != args[0]) args[3] |= MREMAP_FIXED;
            args[4] = result;
            break;
        case SYS_mmap:
            args[0] = result;
            args[3] = (args[3] & ~uint64_t{MAP_FIXED_NOREPLACE}) | MAP_FIXED;
            if ((args[3] & MAP_ANONYMOUS) != 0 || (change.file = find_file_mapped_at(process, result))) break;
            [[fallthrough]];
        case SYS_shmat:
        case SYS_shmdt: has_unlogged_changes_ = true; return;
        default: return;
    }
    interval.mapping_changes.push_back(std::move(change));

    // The stub changes the protection of generated code by itself.
    auto guard = process.memory.read<GuardedMemory>(GuestAddress{GuardedMemory::address});
    std::vector<uint64_t> addresses(std::from_range, guard.code | std::views::transform(&GuardedCode::begin));
    has_unlogged_changes_ |= std::exchange(guarded_addresses_, addresses) != addresses ||
                             std::ranges::contains(addresses, args[0]);
}

void IntervalLog::log_threads(Thread& next_thread, LoggedInterval& interval) {
    const ProcessView view(next_thread.process);
    const auto& threads = next_thread.process.threads;
    // A new thread has the highest id.
    if (threads.size() != thread_ids_.size() || threads.back()->id != thread_ids_.back()) {
        interval.thread_ids = view.list_threads();
        std::ranges::set_difference(interval.thread_ids, thread_ids_,
                                    std::inserter(changed_threads_, changed_threads_.end()));
        thread_ids_ = interval.thread_ids;
    }
    for (const GuestId id : std::exchange(changed_threads_, {}))
        if (std::ranges::binary_search(thread_ids_, id))
            interval.thread_snapshots.push_back({id, view.get_registers(id), view.get_extended_state(id)});
}

void IntervalLog::erase_before(uint64_t interval) {
    for (; first_interval_ < interval; first_interval_++, intervals_.pop_front())
        memory_size_ -= intervals_.front().get_memory_size();
}

}  // namespace reprise
