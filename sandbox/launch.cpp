#include "sandbox/launch.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/text.hpp"

namespace reprise {
namespace {

std::vector<char*> make_exec_vector(const std::vector<std::string>& words) {
    std::vector<char*> pointers;
    for (const std::string& word : words) {
        if (word.contains('\0')) fail("an argument or variable of the command has a NUL byte");
        pointers.push_back(const_cast<char*>(word.c_str()));
    }
    pointers.push_back(nullptr);
    return pointers;
}

bool needs_path_search(std::string_view program) { return !program.contains('/'); }

std::vector<std::string> get_candidate_paths(const std::string& program, const Environment& environment) {
    if (program.empty() || !needs_path_search(program)) return {program};
    std::vector<std::string> paths;
    for (std::string_view rest = find_variable(environment, "PATH").value_or("/bin:/usr/bin");;) {
        const std::string_view directory = rest.substr(0, rest.find(':'));
        paths.push_back(directory.empty() ? program : fmt::format("{}/{}", directory, program));
        if (directory.size() == rest.size()) return paths;
        rest.remove_prefix(directory.size() + 1);
    }
}

bool is_not_found_error(int error) {
    return error == ENOENT || error == ENOTDIR || error == ESTALE || error == ENODEV || error == ETIMEDOUT;
}

}  // namespace

Launch::Launch(const SessionOptions& options)
    : options_(options),
      environment_(options.environment ? *options.environment : base_environment(BaseEnvironment::minimal)),
      descriptors_(options.descriptors),
      limits_{{RLIMIT_AS, "mem_mb", options.limits.mem_mb, mebibyte, options.tracer_mebibytes},
              {RLIMIT_NOFILE, "nofile", options.limits.nofile, 1},
              {RLIMIT_FSIZE, "fsize_mb", options.limits.fsize_mb, mebibyte},
              {RLIMIT_CPU, "cpu", options.limits.cpu, 1}},
      argv_(make_exec_vector(options.command)),
      script_argv_(argv_),
      envp_(make_exec_vector(environment_)) {
    if (options.command.empty()) fail("no command to run");
    if (options.limits.nproc != 0)
        fail("cannot set the limit nproc = {}: only a tracer can count a command's own processes",
             options.limits.nproc);
    // Limits that were not parsed are held to the same ranges.
    parse_limits(format_limits(options.limits), "limits");
    std::erase_if(limits_, [](const KernelLimit& limit) { return limit.value == 0; });
    candidates_ = get_candidate_paths(options.command[0], environment_);
    script_argv_.insert(script_argv_.begin(), const_cast<char*>("/bin/sh"));
}

bool Launch::has_descriptor(int fd) const {
    return std::ranges::contains(descriptors_, fd, &DescriptorMapping::target);
}

bool Launch::map_descriptors(int& kept_fd) {
    const auto move_out_of_the_way = [this](int& fd) {
        while (fd >= 0 && has_descriptor(fd)) fd = ::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        return fd >= 0;
    };
    return move_out_of_the_way(kept_fd) &&
           std::ranges::all_of(descriptors_, move_out_of_the_way, &DescriptorMapping::source) &&
           std::ranges::all_of(descriptors_, [](const DescriptorMapping& mapping) {
               return ::dup2(mapping.source, mapping.target) >= 0;
           });
}

LaunchFailure Launch::exec_command() {
    using Step = LaunchFailure::Step;
    if (::setpgid(0, 0) != 0) return {Step::fork, errno};
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    if (!options_.workdir.empty() && ::chdir(options_.workdir.c_str()) != 0) return {Step::workdir, errno};
    if (const int error = options_.before_exec ? options_.before_exec() : 0)
        return {Step::before_exec, error};
    for (size_t index = 0; index < limits_.size(); ++index) {
        const rlim_t value = (limits_[index].value + limits_[index].extra) * limits_[index].unit;
        const rlimit both{value, value};
        if (::setrlimit(limits_[index].resource, &both) != 0) return {Step::limit, errno, index};
    }
    return {Step::exec, exec_first_candidate()};
}

// Not execvp, which would search the owner's PATH.
int Launch::exec_first_candidate() {
    int cause = ENOENT;
    for (std::string& path : candidates_) {
        ::execve(path.c_str(), argv_.data(), envp_.data());
        if (errno == ENOEXEC) {
            script_argv_[1] = path.data();
            ::execve(script_argv_[0], script_argv_.data(), envp_.data());
        }
        if (errno == EACCES) {
            cause = EACCES;
        } else if (!is_not_found_error(errno)) {
            return errno;
        }
    }
    return cause;
}

void Launch::throw_failure(const LaunchFailure& failure) const {
    using Step = LaunchFailure::Step;
    if (failure.step == Step::limit) throw_limit_error(limits_[failure.limit], failure.error);
    if (failure.step == Step::exec) throw_exec_error(failure.error);
    const char* cause = std::strerror(failure.error);
    if (failure.step == Step::workdir)
        fail("cannot enter the working directory {}: {}", escape_line(options_.workdir), cause);
    fail("cannot {} a process for {}: {}", failure.step == Step::fork ? "start" : "prepare",
         escape_line(options_.command[0]), cause);
}

void Launch::throw_limit_error(const KernelLimit& limit, int error) const {
    rlimit current_limit{};
    ::getrlimit(limit.resource, &current_limit);
    const uint64_t max_value = std::max(current_limit.rlim_max / limit.unit, limit.extra) - limit.extra;
    fail(
        "cannot set the limit {} = {}: {}", limit.key, limit.value,
        limit.value > max_value ? fmt::format("the hard limit here is {}", max_value) : std::strerror(error));
}

// The errno alone misleads: a closed directory in PATH gives EACCES, and a missing interpreter ENOENT.
void Launch::throw_exec_error(int error) const {
    const std::string& program = options_.command[0];
    const bool exists = std::ranges::any_of(candidates_, [&](const std::string& path) {
        const bool relative = !path.empty() && path[0] != '/' && !options_.workdir.empty();
        struct stat status{};
        return ::stat((relative ? options_.workdir + "/" + path : path).c_str(), &status) == 0;
    });
    const auto make_error = [&](StartError::Cause cause, const char* why) {
        return StartError(cause, fmt::format("cannot run {}: {}", shell_quote(program), why));
    };
    if (!exists && needs_path_search(program) && (error == ENOENT || error == EACCES))
        throw make_error(StartError::Cause::not_found, "command not found in PATH");
    if (error != ENOENT) throw make_error(StartError::Cause::not_runnable, std::strerror(error));
    throw make_error(StartError::Cause::not_found,
                     exists ? "its interpreter or loader was not found" : "file not found");
}

}  // namespace reprise
