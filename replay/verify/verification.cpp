#include "replay/verify/verification.hpp"

#include <algorithm>
#include <chrono>
#include <future>
#include <unordered_set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/pipe.hpp"
#include "detcore/run.hpp"
#include "replay/log/event_checker.hpp"
#include "replay/log/run_logger.hpp"
#include "replay/undo/conflict_backup.hpp"

namespace reprise {
namespace {

// Records the regular host files that the guest accesses.
class AccessedFileTracker : public RunObserver {
public:
    Subscriptions get_subscriptions() const override { return {.events = true}; }
    void on_event(const Event& event) override {
        if (event.file && !event.file->created_by_guest && S_ISREG(event.file->mode))
            accessed_.insert({event.file->dev, event.file->ino});
    }

    bool has_accessed_any(std::span<const InodeKey> files) const {
        return std::ranges::any_of(files, [this](const InodeKey& file) { return accessed_.contains(file); });
    }

private:
    std::unordered_set<InodeKey, InodeKey::Hash> accessed_;
};

// Runs concurrently with run 2, so that little work remains when that ends.
Comparison compare_as_written(const std::string& first_log, UniqueFd second_log) try {
    return compare_logs(first_log, get_self_fd_path(second_log.get()));
} catch (...) {
    // Drain the pipe: run 2 must still finish, since run 1 has been undone.
    try_read_file(get_self_fd_path(second_log.get()));
    throw;
}

class Verifier {
public:
    Verifier(RunOptions options, const VerifyOptions& verify_options, StandardInput& input,
             RunObserver& reader)
        : options_(std::move(options)), verify_options_(verify_options), input_(input), reader_(reader) {}

    Verification run_both() && {
        if (run_first_and_undo()) run_second();
        return std::move(verification_);
    }

private:
    const std::array<std::string, 2>& logs() const { return verify_options_.logs; }

    // Run 2 may diverge from a run that timed out, which shows where that one blocked.
    bool is_worth_repeating(const RunResult& first) const {
        return first.exit_reason == ExitReason::timeout ||
               (first.exit_reason == ExitReason::finished &&
                is_status_allowed(verify_options_.allowed, first.status));
    }

    // If run 1 is not undone it is the final run, so its output must be forwarded.
    bool run_first_and_undo() {
        try {
            UndoJournal journal;
            // A partial undo would neither allow a fair second run nor leave the files of one run.
            const auto can_repeat = [&](const RunResult& first) {
                if (!is_worth_repeating(first)) return false;
                verification_.undo_conflicts = journal.find_conflicts();
                return verification_.undo_conflicts.empty();
            };
            options_.will_be_undone = can_repeat;
            run_logged(1, {&journal, &spool_, &accessed_files_});
            options_.will_be_undone = nullptr;
            if (can_repeat(verification_.result)) {
                if (verify_options_.keep_text) written_texts_ = read_written_texts(logs()[0]);
                verification_.left_alone = journal.undo();
                return true;
            }
        } catch (const Error&) {
            spool_.forward_to(reader_);
            throw;
        }
        spool_.forward_to(reader_);
        return false;
    }

    void run_second() {
        verification_.second_run_start =
            std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
        // Only a diff needs the first run's inputs any longer.
        const auto first_inputs = verify_options_.keep_text ? std::move(verification_.inputs) : nullptr;
        options_.schedule_to_follow = std::move(verification_.result.schedule);
        // An output file must not grow while a guest that accesses it is running.
        OutputSpool deferred_output;
        OutputCheck output(spool_, accessed_files_.has_accessed_any(verify_options_.output_files())
                                       ? deferred_output
                                       : reader_);
        std::future<Comparison> comparing;
        try {
            Pipe second_log = make_pipe();
            comparing =
                std::async(std::launch::async, compare_as_written, logs()[0], std::move(second_log.reader));
            EventChecker checker(logs()[0]);
            ConflictBackup backup(verification_.left_alone);
            run_logged(2, {&checker, &backup, &output}, &output, std::move(second_log.writer));
        } catch (const Error&) {
            deferred_output.forward_to(reader_);
            throw;
        }
        deferred_output.forward_to(reader_);

        const Comparison& comparison = verification_.comparison.emplace(comparing.get());
        if (!comparison.has_diverged()) return;
        verification_.output_differences = output.get_differences();
        if (first_inputs)
            verification_.texts =
                collect_text_versions(comparison, *first_inputs, *verification_.inputs, written_texts_);
    }

    void run_logged(int number, std::vector<RunObserver*> observers, const OutputCheck* output = nullptr,
                    UniqueFd copy_of_log = {}) {
        HostInputTracker::Options inputs = verify_options_.inputs;
        inputs.report_files = options_.report_files;
        verification_.inputs = std::make_unique<HostInputTracker>(std::move(inputs));
        RunLogger logger(logs().at(static_cast<size_t>(number - 1)), options_, std::move(copy_of_log));
        observers.insert(observers.begin(), {&logger, verification_.inputs.get()});
        if (verify_options_.observers) {
            const std::vector<RunObserver*> further = verify_options_.observers(number);
            observers.insert(observers.begin(), further.begin(), further.end());
        }
        verification_.result = run(options_, input_, observers);
        verification_.inputs->finish();
        logger.finish(verification_.result, *verification_.inputs,
                      output != nullptr && output->is_output_closed());
    }

    RunOptions options_;
    const VerifyOptions& verify_options_;
    StandardInput& input_;
    RunObserver& reader_;
    OutputSpool spool_;
    AccessedFileTracker accessed_files_;
    TextsByPath written_texts_;
    Verification verification_;
};

}  // namespace

Verification verify(RunOptions options, const VerifyOptions& verify_options, StandardInput& input,
                    RunObserver& reader) {
    return Verifier(std::move(options), verify_options, input, reader).run_both();
}

}  // namespace reprise
