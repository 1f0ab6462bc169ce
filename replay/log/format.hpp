// The layout of a run log, which docs/formats.md describes. A new field takes add_field_since().
#pragma once

#include "replay/log/block_file.hpp"
#include "replay/log/codec.hpp"
#include "replay/log/records.hpp"
#include "replay/log/run_setup.hpp"

namespace reprise {

constexpr FileFormat run_log_format{
    .magic = "REPRISE LOG\n", .name = "Reprise run log", .version = current_format_version};

// A record starts with its variant index in LogRecord. For an event, a mask of these flags follows.
enum EventFlag : uint8_t {
    event_has_digest = 1,
    event_has_path = 2,
    event_has_path2 = 4,
    event_has_file = 8,
    event_saw_host_mtime = 16,
    event_rebound = 32,
    event_kernel_object = 64,
    event_has_peer = 128,
};

auto fields(MaybeConst<Setting> auto& it) { return std::tie(it.name, it.value); }
auto fields(MaybeConst<Variable> auto& it) { return std::tie(it.name, it.digest); }
auto fields(MaybeConst<ClockPace> auto& it) {
    return std::tie(it.increment_nanoseconds, it.reads_per_increment, it.max_increments,
                    it.measured_event_nanoseconds, it.jitter_nanoseconds);
}
auto fields(MaybeConst<RunSetup> auto& it) {
    return std::tuple_cat(std::tie(it.command, it.directory, it.variables, it.rng_seed, it.sched_seed,
                                   it.epoch_nanoseconds, it.settings, it.cpu_features),
                          add_field_since(2, it.clock_pace, version_1_clock_pace),
                          add_field_since(2, it.kernel_release), add_field_since(2, it.cpu_model));
}

auto fields(MaybeConst<FileMetadata> auto& it) {
    return std::tie(it.dev, it.ino, it.size, it.mtime_sec, it.mtime_nsec, it.mode, it.uid, it.gid,
                    it.link_count, it.created_by_guest, it.written_by_guest);
}
auto fields(MaybeConst<HostFileIdentity> auto& it) {
    return std::tie(it.dev, it.ino, it.size, it.mtime_sec, it.mtime_nsec);
}
auto fields(MaybeConst<HostNode> auto& it) { return std::tie(it.path, it.metadata, it.target, it.by_guest); }
auto fields(MaybeConst<HostContent> auto& it) { return std::tie(it.identity, it.digest, it.names); }
auto fields(MaybeConst<WrittenFile> auto& it) { return std::tie(it.path, it.mode, it.digest); }

auto fields(MaybeConst<ThreadStart> auto& it) {
    return std::tie(it.thread, it.process, it.parent, it.time, it.command);
}
auto fields(MaybeConst<StackFrame> auto& it) {
    return std::tuple_cat(std::tie(it.function, it.file, it.line, it.module), add_field_since(2, it.language),
                          add_field_since(2, it.is_runtime));
}
auto fields(MaybeConst<EventStack> auto& it) { return std::tie(it.event, it.stack); }

auto fields(MaybeConst<SwitchPoint> auto& it) { return std::tie(it.thread, it.event, it.locks, it.steps); }
auto fields(MaybeConst<Switch> auto& it) {
    return std::tuple_cat(std::tie(it.at, it.priority, it.delay, it.next),
                          add_field_since(2, it.splits_update));
}
auto fields(MaybeConst<Computation> auto& it) { return std::tie(it.thread, it.event, it.duration); }
auto fields(MaybeConst<Chaos> auto& it) {
    return std::tuple_cat(std::tie(it.schedule, it.clock, it.directory_order, it.addresses,
                                   it.first_unvaried_event, it.max_delay, it.switches),
                          add_field_since(2, it.max_clock_shift), add_field_since(2, it.io_chunking),
                          add_field_since(2, it.draws_ports, false),
                          add_field_since(2, it.file_time_granularity), add_field_since(2, it.computations),
                          add_field_since(2, it.code_bytes_per_lock, UINT64_MAX));
}
auto fields(MaybeConst<PageRange> auto& it) { return std::tie(it.gap, it.count); }
auto fields(MaybeConst<ExecutionPoint> auto& it) {
    return std::tie(it.address, it.code_size, it.code_crc, it.register_mask, it.checks_x87, it.register_crc,
                    it.word_addresses, it.word_crc, it.register_digest, it.pages, it.page_digests,
                    it.other_stack_pointers);
}
auto fields(MaybeConst<ForcedPreemption> auto& it) {
    constexpr int64_t version_1_duration = 1500 * millisecond;
    return std::tuple_cat(std::tie(it.thread, it.after_event),
                          add_field_since(2, it.duration, version_1_duration), add_field_since(2, it.point),
                          add_field_since(2, it.starts_measured_timing));
}
auto fields(MaybeConst<ExternalEvent> auto& it) {
    return std::tie(it.time_slice, it.kind, it.target, it.size);
}
auto fields(MaybeConst<Schedule> auto& it) {
    return std::tuple_cat(std::tie(it.forced_preemptions, it.external_events), add_field_since(2, it.peers),
                          add_field_since(2, it.timing_log));
}
auto fields(MaybeConst<OutputDigest> auto& it) { return std::tie(it.size, it.hash); }
auto fields(MaybeConst<RunEnd> auto& it) {
    return std::tie(it.ending, it.status, it.output_closed, it.events, it.interrupted_after, it.out, it.err,
                    it.uncontrolled, it.schedule, it.lists_written_files);
}

}  // namespace reprise
