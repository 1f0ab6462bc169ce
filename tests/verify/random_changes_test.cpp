// Runs random guests against one random host change. Native runs before and after the change are the oracle.
#include <fmt/core.h>

#include <algorithm>

#include "tests/support/property.hpp"
#include "tests/verify/verify_fixture.hpp"

namespace reprise {
namespace {

// Two files in two directories, and a link to each of the four.
const std::string random_setup_script =
    "mkdir d e; for f in d/a e/b spare decoy; do echo \"1$f\" >$f; done; ln -s d/a a-link; ln -s e/b b-link\n"
    "mkdir other; echo other | tee other/a >other/b; ln -s d d-link; ln -s e e-link\n"
    "touch -d @1000000000 d/a e/b spare d e";

struct TargetFile {
    std::string file;
    std::string directory;
    std::string link;
};
const std::vector<TargetFile> target_files{{"d/a", "d", "a-link"}, {"e/b", "e", "b-link"}};

// Each step prints everything that it reads.
const std::vector<std::string> guest_steps{
    "cat {file}",
    "cat {link}",
    "read -r line <{file}; echo $line",
    "wc -c <{file}",
    "cp {file} mine; cat mine",
    "cat {file} | cksum",
    "(cd {directory}; cat ../{file})",
    "(cd {directory}-link; cat a b)",
    "cat {directory}-link/a {directory}-link/b",
    "(cd {directory}-link; basename $(pwd -P))",
    "cp {file} temp; mv temp mine; cksum <mine",
    "tail -c3 {file}",
    "find {directory} -type f | sort",
    "mkdir -p {directory}/sub; head -c2 {file}; rmdir {directory}/sub",
    "stat -c %Y {file}",
    "stat -c %a {file}",
    "stat -L -c %s {link}",
    "test -e {file}; echo $?",
    "test -x {file}; echo $?",
    "test -e {file}.new; echo $?",
    "cat {file}.new",
    "ls {directory}",
    "readlink {link}",
    "true <{file}",
    "echo x >>mine; cat mine",
    "echo y >temp; mv temp mine",
};

struct RandomChange {
    std::string script;
    Names causes;  // any one of them; none if it must not matter
};
const std::vector<RandomChange> random_changes{
    {"printf 2 1<>{file}; touch -d @1000000000 {file}", {"content {file}"}},
    {"echo more >>{file}", {"content {file}"}},
    {"echo '2{file}' >new; touch -r {file} new; mv new {file}", {"content {file}"}},
    {"cp -p {file} new; mv new {file}", {}},
    {"touch -d @1200000000 {file}", {"metadata {file}"}},
    {"chmod +x {file}", {"metadata {file}"}},
    {"rm {file}", {"vanished {file}", "listing {directory}"}},
    {"echo new >{file}.new", {"appeared {file}.new", "listing {directory}"}},
    {"ln -sfn spare {link}", {"link {link}"}},
    {"ln -sfn other {directory}-link", {"link {directory}-link"}},
    {"rm {link}", {"vanished {link}"}},
};

std::string expand_template(const TargetFile& target_file, const std::string& text) {
    return fmt::format(fmt::runtime(text), fmt::arg("file", target_file.file),
                       fmt::arg("directory", target_file.directory), fmt::arg("link", target_file.link));
}

template <typename Item>
const Item& pick_element(const std::vector<Item>& items) {
    return items[*rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, items.size()))];
}

TEST_CASE("no cause is missed, and none is wrong") {
    int divergences = 0;
    int matches = 0;
    const auto property = [&] {
        const TargetFile& victim = pick_element(target_files);
        const RandomChange& change = pick_element(random_changes);
        std::string script = "exec 7<decoy 2>&1\n";
        for (int step = 0; step < 5; ++step)
            script += expand_template(pick_element(target_files), pick_element(guest_steps)) + "\n";
        const std::string host_script = "echo other >decoy; " + expand_template(victim, change.script);

        const VerifyFixture native(random_setup_script);
        const std::string native_run = "set +e; rm -f mine\n" + script + "true";
        const std::string before = native.run_on_host(native_run);
        const bool affects_output = before != native.run_on_host(host_script + "\n" + native_run);

        const VerifyResult verify_result =
            VerifyFixture(random_setup_script).verify(script + "pause", {host_script});
        RC_LOG() << script << "-- " << host_script << "\n" << verify_result;
        RC_ASSERT(std::ranges::count(verify_result.other_changes, "content decoy") == 1);
        if (verify_result.get_json("/verdict") == "matched") {
            ++matches;
            RC_ASSERT(!affects_output);
            return;
        }
        // A guest can observe a change without acting on it, so the change need not affect the output.
        ++divergences;
        RC_ASSERT(verify_result.causes.size() == 1U);
        RC_ASSERT(std::ranges::any_of(change.causes, [&](const std::string& cause) {
            return expand_template(victim, cause) == verify_result.causes[0];
        }));
    };
    CHECK(check_property(property, 80));
    CHECK(divergences >= 15);
    CHECK(matches >= 15);
}

}  // namespace
}  // namespace reprise
