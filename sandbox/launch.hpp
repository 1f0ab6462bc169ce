// The steps from fork to the command's exec. Everything is prepared beforehand, since a child of a
// multithreaded process must not allocate.
#pragma once

#include <sys/resource.h>

#include <string>
#include <vector>

#include "sandbox/process_session.hpp"

namespace reprise {

struct LaunchFailure {
    enum class Step : uint8_t { none, fork, workdir, before_exec, limit, exec };

    Step step = Step::none;
    int error = 0;
    size_t limit = 0;  // which one, for Step::limit
};

class Launch {
public:
    // Throws an Error for options that cannot work. They must outlive this object.
    explicit Launch(const SessionOptions& options);
    Launch(const Launch&) = delete;
    Launch& operator=(const Launch&) = delete;

    // Makes SessionOptions::descriptors the calling process's, and returns false with errno set if that
    // fails. `kept_fd` is moved if it is in the way. Async-signal-safe, as is has_descriptor.
    bool map_descriptors(int& kept_fd);
    bool has_descriptor(int fd) const;
    const std::vector<DescriptorMapping>& get_descriptors() const { return descriptors_; }

    // Turns the calling process into the command, and returns only if that fails. Async-signal-safe.
    LaunchFailure exec_command();

    // Throws the Error or StartError that explains it.
    [[noreturn]] void throw_failure(const LaunchFailure& failure) const;

private:
    struct KernelLimit {
        __rlimit_resource resource;
        const char* key;
        uint64_t value;
        uint64_t unit;
        uint64_t extra = 0;  // in units, unseen by the command
    };

    int exec_first_candidate();
    [[noreturn]] void throw_limit_error(const KernelLimit& limit, int error) const;
    [[noreturn]] void throw_exec_error(int error) const;

    const SessionOptions& options_;
    Environment environment_;
    std::vector<DescriptorMapping> descriptors_;
    std::vector<KernelLimit> limits_;
    std::vector<std::string> candidates_;  // the paths to try, in order
    std::vector<char*> argv_;
    std::vector<char*> script_argv_;  // sh, a candidate, then the arguments
    std::vector<char*> envp_;
};

}  // namespace reprise
