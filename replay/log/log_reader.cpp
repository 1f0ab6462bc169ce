#include "replay/log/log_reader.hpp"

#include "replay/log/format.hpp"

namespace reprise {

LogReader::LogReader(std::string file)
    : blocks_(std::move(file), run_log_format),
      decoder_(blocks_.read(), blocks_.get_path(), blocks_.get_version()) {
    decoder_(setup_);
}

template <size_t kind>
void LogReader::read_record(size_t record_kind) {
    if constexpr (kind == std::variant_size_v<LogRecord>) {
        decoder_.require(false, "unknown record type");
    } else if (kind == record_kind) {
        decoder_(record_.emplace<kind>());
    } else {
        read_record<kind + 1>(record_kind);
    }
}

const LogRecord* LogReader::next() {
    if (std::holds_alternative<RunEnd>(record_)) return nullptr;
    if (decoder_.empty()) decoder_ = Decoder(blocks_.read(), blocks_.get_path(), blocks_.get_version());
    if (const auto kind = decoder_.read<size_t>(); kind == 0) {
        read_event();
    } else {
        read_record<1>(kind);
    }
    if (const auto* end = std::get_if<RunEnd>(&record_)) {
        decoder_.require(end->events == event_count_, "the event count does not match the end record");
        decoder_.require(decoder_.empty() && blocks_.is_at_end(), "trailing data after the end record");
    }
    return &record_;
}

const Event* LogReader::next_event() {
    while (const LogRecord* record = next()) {
        if (const auto* event = std::get_if<Event>(record)) return event;
    }
    return nullptr;
}

void LogReader::read_event() {
    Event& event = record_.emplace<Event>();
    uint8_t flags = 0;
    int64_t time_step = 0;
    size_t used_args = 0;
    decoder_(flags, event.thread, event.number, time_step, event.call, event.source, event.use, event.result,
             used_args);
    decoder_.require(used_args <= event.args.size(), "an event has too many arguments");
    event.index = ++event_count_;
    event.time = time_ = time_ + time_step;
    for (size_t i = 0; i < used_args; ++i) event.args[i] = static_cast<uint64_t>(decoder_.read<int64_t>());
    event.fingerprint = decoder_.read_fixed64();

    const auto has = [flags](EventFlag flag) { return (flags & flag) != 0; };
    if (has(event_has_digest)) event.digest = decoder_.read_fixed64();
    if (has(event_has_path)) event.path = read_path();
    if (has(event_has_path2)) event.path2 = read_path();
    if (has(event_has_peer)) event.peer = read_path();
    if (has(event_has_file)) event.file = decoder_.read<FileMetadata>();
    event.saw_host_mtime = has(event_saw_host_mtime);
    event.rebound = has(event_rebound);
    event.kernel_object = has(event_kernel_object);
}

std::string_view LogReader::read_path() {
    const auto number = decoder_.read<size_t>();
    decoder_.require(number <= paths_.size(), "an event refers to an undefined path");
    if (number == paths_.size()) paths_.push_back(decoder_.read<std::string>());
    return paths_[number];
}

}  // namespace reprise
