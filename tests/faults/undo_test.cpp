// The undo of real guests that move files into and out of their TMPDIR, which no journal covers.
#include <fmt/core.h>

#include "base/file_tree.hpp"
#include "tests/faults/long_mode.hpp"
#include "tests/faults/shared_files.hpp"
#include "tests/support/fixtures.hpp"

namespace reprise {
namespace {

struct UndoTreeFixture : SharedFiles {
    // An analysis undoes all its runs.
    void check_undone(const std::string& setup_script, const std::string& script) const {
        const std::string list = "find . -printf '%p %M %n %T@ %l\\n' -type f -exec cksum {} + | sort";
        const std::string before = run_shell(setup_script + "; " + list);
        const CommandResult result = run_reprise({"analyze", "--seeds", "1..1", "sh", "-c", script}, setup);
        CAPTURE(result);
        CHECK(result.status == 0);
        CHECK_FALSE(contains(result.err, "was not restored"));
        CHECK(run_shell(list) == before);
    }
};

void check_undone_with_either_state_directory(const std::string& setup_script, const std::string& script) {
    INFO(setup_script, "; ", script);
    UndoTreeFixture().check_undone(setup_script, script);
    const std::string elsewhere = fmt::format("/dev/shm/reprise-test.{}", ::getpid());
    UndoTreeFixture tree;
    tree.setup.environment = {"REPRISE_STATE_DIR=" + elsewhere};
    INFO("with the state directory on another file system");
    tree.check_undone(setup_script, script);
    remove_tree(elsewhere);
}

TEST_CASE("what goes through TMPDIR is undone") {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"ln -s nowhere a", "ln -P a $T/a; rm a; mv $T/a b"},
        {"echo old >a", "ln a $T/a; rm a; mv $T/a b"},
        {"mkfifo a", "ln a $T/a; chmod 600 $T/a; rm a; mv $T/a b"},
        {"echo old >a", "ln a $T/a; chmod 600 $T/a; rm $T/a; : <a; rm a"},
        {"echo old >a", "ln a b; rm b; mv a $T/a; echo new >$T/a; chmod 600 $T/a; mv $T/a c"},
        {":", "echo new >a; mv a $T/a; ln $T/a b"},
    };
    for (const auto& [setup_script, script] : cases)
        check_undone_with_either_state_directory(setup_script, "set -e; T=$TMPDIR; " + script);
}

TEST_CASE("random calls in a directory and TMPDIR are undone") {
    const std::string churn = compile_guest("faults/churn.c");
    for (long seed = 1; seed <= select_by_mode(8, 500); ++seed)
        check_undone_with_either_state_directory(fmt::format("{} -{} 40 .", churn, seed),
                                                 fmt::format("{} {} 120 . $TMPDIR", churn, seed));
}

}  // namespace
}  // namespace reprise
