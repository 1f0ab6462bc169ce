#include "replay/log/log_writer.hpp"

#include "replay/log/format.hpp"

namespace reprise {
namespace {

constexpr size_t log_block_size = size_t{128} << 10;
constexpr size_t max_waiting_blocks = 16;

uint8_t get_event_flags(const Event& event) {
    const auto flag = [](bool set, EventFlag which) { return set ? which : 0; };
    return static_cast<uint8_t>(
        flag(event.digest != 0, event_has_digest) | flag(!event.path.empty(), event_has_path) |
        flag(!event.path2.empty(), event_has_path2) | flag(event.file.has_value(), event_has_file) |
        flag(event.saw_host_mtime, event_saw_host_mtime) | flag(event.rebound, event_rebound) |
        flag(event.kernel_object, event_kernel_object) | flag(!event.peer.empty(), event_has_peer));
}

}  // namespace

LogWriter::LogWriter(ByteSink sink, const RunSetup& setup)
    : blocks_(max_waiting_blocks, [out = BlockWriter(std::move(sink), run_log_format)](auto& blocks) mutable {
          while (const std::optional<std::string> block = blocks.pop()) out.write(*block);
      }) {
    encoder_(setup);
}

void LogWriter::write(const Event& event) {
    size_t used_args = event.args.size();
    while (used_args > 0 && event.args[used_args - 1] == 0) --used_args;

    encoder_(size_t{0}, get_event_flags(event), event.thread, event.number, event.time - time_, event.call,
             event.source, event.use, event.result, used_args);
    time_ = event.time;
    for (size_t i = 0; i < used_args; ++i) encoder_(static_cast<int64_t>(event.args[i]));
    encoder_.write_fixed64(event.fingerprint);
    if (event.digest != 0) encoder_.write_fixed64(event.digest);
    if (!event.path.empty()) put_path(event.path);
    if (!event.path2.empty()) put_path(event.path2);
    if (!event.peer.empty()) put_path(event.peer);
    if (event.file) encoder_(*event.file);
    if (encoder_.bytes().size() >= log_block_size) flush();
}

void LogWriter::write(const LogRecord& record) {
    std::visit(
        [&]<typename Record>(const Record& content) {
            if constexpr (std::is_same_v<Record, Event>) {
                write(content);
            } else {
                encoder_(record.index(), content);
            }
        },
        record);
    const bool is_last = std::holds_alternative<RunEnd>(record);
    if (is_last || encoder_.bytes().size() >= log_block_size) flush();
    if (is_last) blocks_.finish();
}

// Paths are interned: the first use writes the index and the string, later uses only the index.
void LogWriter::put_path(std::string_view path) {
    if (const auto known = path_numbers_.find(path); known != path_numbers_.end()) {
        encoder_(known->second);
        return;
    }
    encoder_(path_numbers_.size(), path);
    path_numbers_.emplace(path, path_numbers_.size());
}

void LogWriter::flush() {
    blocks_.push(std::string(encoder_.bytes()));
    encoder_.clear();
}

}  // namespace reprise
