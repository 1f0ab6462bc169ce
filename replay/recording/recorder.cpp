#include "replay/recording/recorder.hpp"

#include <sys/wait.h>

#include "base/file_tree.hpp"
#include "base/files.hpp"
#include "replay/log/run_logger.hpp"
#include "replay/recording/cpu_features.hpp"

namespace reprise {
namespace {

constexpr size_t stream_part_size = 4 << 20;

template <typename Value>
std::string encode_value(const Value& value) {
    Encoder encoder;
    encoder(value);
    return std::string(encoder.bytes());
}

void append_bytes(AsyncArchiveWriter& writer, const char* stream, std::string_view bytes) {
    for (size_t offset = 0; offset < bytes.size(); offset += stream_part_size)
        writer.append(stream, std::string(bytes.substr(offset, stream_part_size)));
}

void append_file(AsyncArchiveWriter& writer, const char* stream, int fd) {
    const auto size = static_cast<uint64_t>(std::max(::lseek(fd, 0, SEEK_END), 0L));
    for (uint64_t offset = 0; offset < size; offset += stream_part_size) {
        std::string part(std::min(stream_part_size, size - offset), '\0');
        if (!read_padded(fd, offset, part)) fail_errno("cannot read back the run's {}", stream);
        writer.append(stream, std::move(part));
    }
}

}  // namespace

bool is_crash_status(int wait_status) {
    constexpr std::array signals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGSYS};
    return WIFSIGNALED(wait_status) && std::ranges::contains(signals, WTERMSIG(wait_status));
}

Recorder::Recorder(int fd, std::string name, RunOptions& options)
    : archive_writer_(fd, std::move(name)),
      replies_(std::make_shared<ReplyRecorder>(archive_writer_, make_host_network(options.allowed_hosts))) {
    archive_writer_.add(entry::format, fmt::format("{}{}\n", recording_magic, recording_version));
    archive_writer_.add(entry::start,
                        encode_value(RecordingStart{
                            options.session.command, options.session.environment.value_or(Environment()),
                            get_run_parameters(options), options.host, get_isa_extensions(options.host),
                            std::time(nullptr), REPRISE_VERSION, options.entropy_key}));
    log_.emplace([this](std::string_view bytes) { archive_writer_.append(entry::log, std::string(bytes)); },
                 make_run_setup(options));
    options.mode = RecordMode{&archive_writer_};
    options.external_network = replies_;
}

void Recorder::on_event(const Event& event) {
    log_->write(event);
    logged_events_++;
    outcome_.record_event(event);
    if (event.call != call_exited || !is_crash_status(static_cast<int>(event.args[0]))) return;
    // The last are the likeliest to have failed the command.
    constexpr size_t max_crashes = 10;
    if (end_.crashes.size() == max_crashes) end_.crashes.erase(end_.crashes.begin());
    end_.crashes.push_back(event.index);
}

bool Recorder::on_output(Stream stream, std::string_view bytes) {
    (stream == Stream::out ? out_ : err_).add(bytes);
    return true;
}

std::vector<std::string> Recorder::finish(const RunResult& result, StandardInput& input) {
    log_->write(RunEnd{.ending = result.exit_reason,
                       .status = result.status,
                       .events = logged_events_,
                       .interrupted_after = result.interrupted_after,
                       .out = out_.digest(),
                       .err = err_.digest(),
                       .uncontrolled = result.uncontrolled,
                       .schedule = strip_timing(result.schedule),
                       .lists_written_files = false});
    if (input.get_spool_fd() >= 0) append_file(archive_writer_, entry::input, input.get_spool_fd());
    replies_->flush();
    end_.outcome = outcome_.get_outcome(result);
    append_bytes(archive_writer_, entry::schedule, encode_value(std::exchange(end_.outcome.schedule, {})));
    end_.out_size = out_.digest().size;
    end_.err_size = err_.digest().size;
    archive_writer_.add(entry::end, encode_value(end_));
    return archive_writer_.finish();
}

}  // namespace reprise
