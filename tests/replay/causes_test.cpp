// Causes that cannot be staged on a host, tested from synthetic evidence.
#include "replay/explain/causes.hpp"

#include <doctest/doctest.h>

#include "replay/explain/setup_differences.hpp"

namespace reprise {
namespace {

std::string find_first_cause(const DivergenceEvidence& evidence, const Comparison& comparison = {}) {
    std::string text;
    for (const Cause& cause : find_causes(comparison, evidence, {}, {}))
        text += fmt::format("{}({})", to_string(cause.kind), cause.file ? cause.file->path : cause.source);
    return text;
}

DivergenceEvidence make_source_evidence(Source source, std::string_view path = "") {
    const Event event{.source = source, .path = path};
    return {.left = event, .right = event, .same_request = true};
}

const DivergenceEvidence in_memory_divergence{.left = Event{.call = 1}, .right = Event{.call = 2}};

TEST_CASE("an external result is the cause, whatever else changed") {
    DivergenceEvidence evidence = make_source_evidence(Source::network);
    evidence.mtimes = {{.path = "/touched"}};
    CHECK(find_first_cause(evidence) == "external_input(the network)");
    CHECK(find_first_cause(make_source_evidence(Source::uncontrolled, "/proc/stat")) ==
          "uncontrolled(/proc/stat)");
    CHECK(find_first_cause({.left = Event{}, .right = Event{.source = Source::external_signal}}) ==
          "external_input(a signal from outside)");
}

TEST_CASE("a source is not blamed when the requests differ") {
    DivergenceEvidence evidence = make_source_evidence(Source::network);
    evidence.same_request = false;
    CHECK(find_first_cause(evidence) == "unknown()");
}

TEST_CASE("an mtime is the cause only when nothing else explains the divergence") {
    DivergenceEvidence evidence = in_memory_divergence;
    evidence.mtimes = {{.path = "/touched"}};
    CHECK(find_first_cause(evidence) == "host_file(/touched)");
    CHECK(find_first_cause(evidence, {.setup_differences = {{"epoch"}}}) == "external_input(epoch)");
    evidence.after_forced_preemption = true;
    CHECK(find_first_cause(evidence) == "forced_preemption()");
}

TEST_CASE("only uncontrolled inputs that no event records can explain an in-memory divergence") {
    CHECK(find_first_cause(in_memory_divergence, {.uncontrolled = {"/proc/stat", "generated code"}}) ==
          "uncontrolled(generated code)");
    CHECK(find_first_cause(in_memory_divergence, {.other_changes = {{.path = "/unread"}},
                                                  .uncontrolled = {"/proc/stat"}}) == "unknown()");
}

TEST_CASE("CPU features differ by those that only one side has") {
    const auto differences =
        find_setup_differences({.cpu_features = {"sse2", "avx2", "avx"}}, {.cpu_features = {"sse2"}});
    REQUIRE(differences.size() == 1);
    CHECK(differences[0].what == "CPU features");
    CHECK(differences[0].left == "+avx +avx2");
}

}  // namespace
}  // namespace reprise
