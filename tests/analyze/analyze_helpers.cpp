#include "tests/analyze/analyze_helpers.hpp"

namespace reprise {

Arguments make_fixture_command(const std::string& name) {
    if (name.ends_with(".py")) return {"/usr/bin/python3", "-S", get_fixture_path(name)};
    if (name.ends_with(".sh")) return {"bash", get_fixture_path(name)};
    return {compile_guest(name)};
}

namespace {

int find_fixture_line(const AnalyzeResult& analysis, const std::string& event) {
    for (int depth = 0;; depth++) {
        const std::string frame = event + "/stack/" + std::to_string(depth);
        if (analysis.get_json(frame) == "missing") return 0;
        if (contains(analysis.get_json(frame + "/file"), "fixtures/"))
            return std::stoi(analysis.get_json(frame + "/line"));
    }
}

}  // namespace

AnalyzeResult run_analyze(const Arguments& command, const Arguments& options, const CommandSetup& setup) {
    const ScratchDirectory directory;
    const Arguments own{"analyze", "--epoch", "2031-03-04T05:06:07.5Z", "--json", directory / "finding.json"};
    AnalyzeResult analysis{run_reprise(own + options + Arguments{"--"} + command, setup)};
    if (directory.exists("finding.json")) analysis.json = directory.read("finding.json");
    for (std::string word;
         (word = analysis.get_json("/reproduce/" + std::to_string(analysis.reproduce.size()))) != "missing";)
        analysis.reproduce.push_back(word);
    for (std::string event;
         analysis.get_json(event = "/critical_events/" + std::to_string(analysis.lines.size())) != "missing";)
        analysis.lines.push_back(find_fixture_line(analysis, event));
    return analysis;
}

}  // namespace reprise
