#include "replay/analyze/seed_screener.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <deque>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/pipe.hpp"

namespace reprise {
namespace {

class WorkerProcess {
public:
    explicit WorkerProcess(pid_t pid) : pid_(pid) {}
    WorkerProcess(const WorkerProcess&) = delete;
    WorkerProcess& operator=(const WorkerProcess&) = delete;
    ~WorkerProcess() {
        ::kill(pid_, SIGTERM);
        while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) continue;
    }

private:
    pid_t pid_;
};

}  // namespace

SeedScreener::SeedScreener(TrialRunner& trials, const SeedPlanner& planner, uint64_t job_count,
                           uint64_t last_seed, IsUnremarkable is_unremarkable)
    : trials_(trials),
      planner_(planner),
      job_count_(job_count),
      last_seed_(last_seed),
      is_unremarkable_(std::move(is_unremarkable)) {
    const BaselineProfile& profile = trials.get_profile();
    if (!profile.changed_paths.empty() || profile.reads_standard_input ||
        trials.make_options({}).has_external_access())
        job_count_ = 1;
}

std::optional<ScreenedSeed> SeedScreener::try_rule_out(uint64_t seed) {
    // Most failures come early, so batches start late and grow with the search.
    constexpr uint64_t serial_seed_count = 8;
    constexpr uint64_t max_seeds_per_job = 8;
    if (job_count_ == 1 || ++requested_count_ <= serial_seed_count) return std::nullopt;
    if (remaining_in_batch_ == 0) {
        const uint64_t batch_size =
            std::clamp(requested_count_ / 2, job_count_, job_count_ * max_seeds_per_job);
        remaining_in_batch_ = std::min(batch_size - 1, last_seed_ - seed) + 1;
        screen_batch(seed, remaining_in_batch_);
        if (ruled_out_.empty()) job_count_ = 1;
    }
    remaining_in_batch_--;
    const auto screened = ruled_out_.extract(seed);
    return screened ? std::optional(screened.mapped()) : std::nullopt;
}

void SeedScreener::screen_batch(uint64_t first_seed, uint64_t seed_count) {
    TrialContext& context = trials_.get_context();
    context.on_run(context.run_count + 1);
    Pipe results = make_pipe();
    std::deque<WorkerProcess> workers;
    for (uint64_t index = 0; index < std::min(job_count_, seed_count); index++) {
        const pid_t pid = ::fork();
        if (pid == 0) run_worker(first_seed, seed_count, index, results.writer.get());
        if (pid < 0) fail_errno("--jobs: cannot start a worker");
        workers.emplace_back(pid);
    }
    results.writer = {};

    constexpr int poll_milliseconds = 100;
    for (pollfd readable{results.reader.get(), POLLIN, 0};; context.check_for_stop()) {
        if (::poll(&readable, 1, poll_milliseconds) <= 0) continue;
        ScreenedSeed screened{};
        if (::read(readable.fd, &screened, sizeof screened) != sizeof screened) return;
        ruled_out_[screened.seed] = screened;
        context.run_count++;
    }
}

void SeedScreener::run_worker(uint64_t first_seed, uint64_t seed_count, uint64_t worker_index,
                              int output_fd) {
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    try {
        StandardInput no_input(-1, true);
        TrialContext& context = trials_.get_context();
        context.input = &no_input;
        context.on_run = [](uint64_t /*run*/) { return nullptr; };
        context.is_speculative = true;
        for (uint64_t index = worker_index; index < seed_count; index += job_count_) {
            EventCollector input_reads(
                [](const Event& event) { return event.source == Source::standard_input; });
            const uint64_t seed = first_seed + index;
            const Trial trial =
                trials_.run(trials_.make_options(planner_.make_variation(seed)), &input_reads);
            if (!is_unremarkable_(trial) || !input_reads.get_matches().empty()) break;
            const ScreenedSeed screened{seed, trial.result.switches.size(), trial.result.thread_count};
            write_all(output_fd, {reinterpret_cast<const char*>(&screened), sizeof screened}, "a pipe");
        }
    } catch (...) {
        ::_exit(EXIT_FAILURE);  // the caller repeats the seed, and reports any error
    }
    ::_exit(EXIT_SUCCESS);
}

}  // namespace reprise
