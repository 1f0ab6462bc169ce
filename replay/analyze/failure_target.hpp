// What counts as a failing run.
#pragma once

#include <regex.h>

#include <array>
#include <memory>

#include "detcore/api/run_options.hpp"

namespace reprise {

// A POSIX extended regular expression, in which ^ and $ match at each line and \d is a digit.
class Pattern {
public:
    // An Error starts with `subject`.
    Pattern(std::string_view text, std::string_view subject);

    bool occurs_in(std::string_view text) const;
    std::string find_match(const std::string& text) const;  // the first; empty if there is none

private:
    std::shared_ptr<regex_t> compiled_;
};

// A run fails if all conditions hold.
struct FailureTarget {
    std::function<bool(const RunResult&)> matches_exit;
    std::array<std::optional<Pattern>, 2> patterns;  // by Stream
    std::optional<std::string> output_path;          // an absolute path that must differ from the baseline's

    // With `junit_pattern`, the result of `test` replaces the conditions above.
    std::optional<std::string> junit_pattern;
    std::string test;
};

// Looks for the target's patterns in one run's output, of which it keeps a bounded part.
class TargetMatcher : public RunObserver {
public:
    explicit TargetMatcher(const FailureTarget& target) : target_(target) {}

    Subscriptions get_subscriptions() const override { return {}; }
    bool on_output(Stream stream, std::string_view bytes) override;

    bool matches(const RunResult& result) const;
    std::vector<std::string> get_last_lines(Stream stream) const;

private:
    bool has_pattern(size_t stream) const;

    const FailureTarget& target_;
    std::array<std::string, 2> recent_;
    std::array<bool, 2> had_pattern_{};  // matched in discarded output
};

}  // namespace reprise
