#include "cli/report/log_listing.hpp"

#include "base/text.hpp"
#include "cli/output/guest_output.hpp"
#include "cli/report/formatting.hpp"
#include "replay/log/log_reader.hpp"

namespace reprise {
namespace {

class LogListing {
public:
    // Both return false once stdout is closed.
    bool flush() { return print_to(Stream::out, std::exchange(text_, {})); }
    bool flush_if_full() { return text_.size() < 65536 || flush(); }

    void operator()(const RunSetup& setup) {
        add_line("command: {}", shell_join(setup.command));
        add_line("directory: {}", setup.directory);
        std::string names;
        for (const Variable& variable : setup.variables) names += " " + variable.name;
        add_line("variables:{}", names);
        add_line("seeds: entropy {}, schedule {}",
                 has_fresh_entropy(setup) ? "fresh" : std::to_string(setup.rng_seed), setup.sched_seed);
        add_line("epoch: {}", format_epoch(setup));
        for (const Setting& setting : setup.settings) add_line("{}: {}", setting.name, setting.value);
        add_line("");
        add_line(" event [thread] call  (index within the thread, data digest)");
    }

    void operator()(const Event& event) {
        const std::string digest = event.digest == 0 ? "" : fmt::format(", {:016x}", event.digest);
        add_line("{}  (#{}{})", format_event(event.index, event.thread, describe_event(event)), event.number,
                 digest);
    }

    void operator()(const ThreadStart& start) {
        if (start.thread != start.process) {
            add_line("       [{}] is a thread of {}", value(start.thread), value(start.process));
        } else {
            add_line("       [{}] child of {}, runs {}", value(start.process), value(start.parent),
                     shell_join(start.command));
        }
    }

    void operator()(const EventStack& stack) {
        for (const StackFrame& frame : stack.stack) add_line("           at {}", format_frame(frame, true));
    }

    void operator()(const HostNode& /*node*/) {}
    void operator()(const HostContent& /*content*/) {}
    void operator()(const WrittenFile& file) { add_line("written: {}", file.path); }

    void operator()(const RunEnd& end) {
        for (const std::string& source : end.uncontrolled) add_line("uncontrolled: {}", source);
        add_line("output: {} bytes on stdout, {} on stderr", end.out.size, end.err.size);
        add_line("end: {}, after {} events", format_exit_reason(end.ending, end.status), end.events);
    }

private:
    template <typename... Args>
    void add_line(fmt::format_string<Args...> format, Args&&... args) {
        text_ += escape_line(fmt::format(format, std::forward<Args>(args)...)) + '\n';
    }

    std::string text_;
};

}  // namespace

void print_log(const std::string& file) {
    LogReader log(file);
    LogListing listing;
    listing(log.get_setup());
    try {
        for (const LogRecord* record = nullptr; listing.flush_if_full() && (record = log.next()) != nullptr;)
            std::visit(listing, *record);
    } catch (const Error&) {
        listing.flush();
        throw;
    }
    listing.flush();
}

}  // namespace reprise
