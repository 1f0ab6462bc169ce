#include "detcore/debug/process_copy.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/syscall.h>

#include "base/files.hpp"
#include "detcore/preemption/written_pages.hpp"
#include "tracer/mappings.hpp"

namespace reprise {
namespace {

// The stub's first instruction writes to the top of its stack, so without that page a vDSO call faults.
constexpr uint64_t stub_stack_top_page = page_floor(STUB_BASE + STUB_STACK_TOP_OFFSET);

// The bottom of that stack, for the path of an injected open.
constexpr GuestAddress argument_area{STUB_BASE + STUB_PRIVATE_OFFSET + page_size};

AddressRanges list_private_ranges(std::span<const MapsLine> mappings) {
    AddressRanges ranges;
    for (const MapsLine& line : mappings)
        if (line.access.ends_with('p')) ranges.emplace_back(line.begin, line.end - line.begin);
    return ranges;
}

void check_unchanged(const MappedFile& file) {
    if (file.has_changed()) throw CheckpointFailure{"a mapped file has changed since the checkpoint"};
}

}  // namespace

bool has_private_memory(const Process& process) {
    return process.state.shared_access != SharedAccess::write && process.address_space.use_count() == 1;
}

ProcessCopy::ProcessCopy(Thread& source, const StoppedProcess& source_view, std::unique_ptr<FrozenFork> fork)
    : ProcessView(copy_),
      fork_(std::move(fork)),
      copy_{source.process.id,
            fork_->get_id(),
            0,
            process_state_,
            GuestMemory(fork_->get_id()),
            std::make_shared<AddressSpace>(AddressSpace{0, source.process.address_space->code})} {
    copy_.program = source.process.program;
    for (const auto& original : source.process.threads) {
        Thread& thread = add_thread(source, original->id);
        thread.registers = source_view.get_registers(thread.id);
        if (original.get() == &source) {
            current_thread_ = &thread;
        } else {
            extended_states_[thread.id] = source_view.get_extended_state(thread.id);
        }
    }
    // A stop is cheapest on the tracer's own core.
    cpu_set_t cores{};
    ::sched_getaffinity(0, sizeof cores, &cores);
    ::sched_setaffinity(copy_.host_pid, sizeof cores, &cores);
}

Thread& ProcessCopy::add_thread(const Thread& model, GuestId id) {
    return *copy_.threads.emplace_back(new Thread{model.shared, model.ptrace, copy_, id, 0, thread_state_,
                                                  Tracee(model.ptrace.reaper, copy_.host_pid), nullptr});
}

std::unique_ptr<ProcessCopy> ProcessCopy::create(Thread& thread) {
    const std::string maps = read_file(thread.process.get_proc_path("maps"));
    const std::vector<MapsLine> mappings = parse_mappings(maps);
    std::set<std::string> paths;
    for (const MapsLine& line : mappings) {
        if (is_stub_address(line.begin) || line.begin == STUB_LOW_POOL) continue;
        if (line.name.starts_with('/')) paths.emplace(line.name);
        if (line.access.ends_with('s') && ::access(std::string(line.name).c_str(), F_OK) != 0) return nullptr;
    }
    std::unique_ptr<FrozenFork> fork =
        make_frozen_fork(thread, list_private_ranges(mappings), {{stub_stack_top_page, page_size}});
    if (!fork) return nullptr;
    std::unique_ptr<ProcessCopy> copy(new ProcessCopy(thread, ProcessView(thread.process), std::move(fork)));
    for (const std::string& path : paths) copy->mapped_files_.emplace_back(path);
    return copy;
}

std::unique_ptr<ProcessCopy> ProcessCopy::clone() {
    const std::string maps = read_file(copy_.get_proc_path("maps"));
    std::unique_ptr<FrozenFork> fork =
        make_frozen_fork(*current_thread_, list_private_ranges(parse_mappings(maps)), {});
    if (!fork) throw CheckpointFailure{"the host refused to fork a checkpoint"};
    std::unique_ptr<ProcessCopy> copy(new ProcessCopy(*current_thread_, *this, std::move(fork)));
    copy->mapped_files_ = mapped_files_;
    return copy;
}

void ProcessCopy::check_mapped_files() const { std::ranges::for_each(mapped_files_, check_unchanged); }

std::vector<std::byte> ProcessCopy::get_extended_state(GuestId thread) const {
    const auto saved = extended_states_.find(thread);
    return saved != extended_states_.end() ? saved->second : ProcessView::get_extended_state(thread);
}

void ProcessCopy::apply(const LoggedInterval& interval) {
    for (const MappingChange& change : interval.mapping_changes) apply_mapping_change(change);
    for (const MemoryWrite& write : interval.writes) apply_write(write, GuestAddress{interval.registers.rsp});
    update_threads(interval);
    current_thread_->registers = interval.registers;
}

void ProcessCopy::apply_mapping_change(const MappingChange& change) {
    SyscallArgs args = change.args;
    if (change.file) {
        check_unchanged(*change.file);
        const std::string& path = change.file->path;
        copy_.memory.write(argument_area, std::as_bytes(std::span(path.c_str(), path.size() + 1)));
        args[4] = static_cast<uint64_t>(
            current_thread_->inject_syscall(SYS_open, {value(argument_area), O_RDONLY}));
    }
    if (const long result = current_thread_->inject_syscall(change.number, args); result < 0)
        throw CheckpointFailure{
            fmt::format("a change of its mappings failed: {}", std::strerror(static_cast<int>(-result)))};
    if (change.file) current_thread_->inject_syscall(SYS_close, {args[4]});
}

// A logged range may extend into read-only memory, which is unchanged.
void ProcessCopy::apply_write(const MemoryWrite& write, GuestAddress stack_pointer) {
    const std::span bytes = std::as_bytes(std::span(write.bytes));
    if (write.ignores_protection) return void(copy_.memory.overwrite(write.address, bytes));
    const auto try_write = [&] {
        try {
            copy_.memory.write(write.address, bytes);
            return true;
        } catch (const BadAddress&) {
            return false;
        }
    };
    // A stack grows only when its own process touches it.
    constexpr uint64_t max_signal_frame_size = 16 * page_size;
    if (!try_write() && write.address - (stack_pointer - page_size) < max_signal_frame_size) {
        current_thread_->inject_syscall(SYS_access, {value(write.address)});
        try_write();
    }
}

void ProcessCopy::update_threads(const LoggedInterval& interval) {
    if (current_thread_->id == interval.thread && interval.thread_ids.empty() &&
        interval.thread_snapshots.empty())
        return;
    extended_states_[current_thread_->id] = current_thread_->tracee.get_extended_state();
    if (!interval.thread_ids.empty()) {
        for (const GuestId id : interval.thread_ids)
            if (id > copy_.threads.back()->id) add_thread(*current_thread_, id);
        std::erase_if(copy_.threads, [&](const auto& thread) {
            return !std::ranges::binary_search(interval.thread_ids, thread->id) &&
                   extended_states_.erase(thread->id) != 0;
        });
    }
    for (const ThreadSnapshot& snapshot : interval.thread_snapshots) {
        get_thread(snapshot.id).registers = snapshot.registers;
        extended_states_[snapshot.id] = snapshot.extended_state;
    }
    current_thread_ = &get_thread(interval.thread);
    if (!current_thread_->tracee.set_extended_state(extended_states_.extract(interval.thread).mapped()))
        throw CheckpointFailure{"the host refused a thread's XSAVE state"};
}

}  // namespace reprise
