// Varied runs repeat, and keep within their bounds.
#include <set>

#include "tests/analyze/analyze_helpers.hpp"

namespace reprise {

TEST_CASE("a seed makes one run, whatever is patched") {
    const ScratchDirectory logs;
    const Arguments command = Arguments{"--"} + make_fixture_command("correct/bounded_queue.c");
    for (int seed = 1; seed <= 5; seed++) {
        const Arguments run{
            "run", "--chaos", "--seed", std::to_string(seed), "--epoch", "2031-01-01T00:00:00Z"};
        const CommandSetup setup{.cwd = logs.path(), .environment = {"HOME=/"}};
        const CommandResult verified =
            run_reprise(run + Arguments{"--verify", "--log-file", "patched"} + command, setup);
        CHECK_MESSAGE(verified.status == 0, verified);
        run_reprise(run + Arguments{"--no-patching", "--log-file", "unpatched"} + command, setup);
        const CommandResult compared = run_reprise({"log-diff", logs / "patched", logs / "unpatched"});
        CHECK_MESSAGE(compared.status == 0, compared);
    }
}

TEST_CASE("each factor varies its own part of a run, and no other") {
    const std::string guest = compile_c_guest(R"(
        #include <dirent.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/random.h>
        #include <sys/stat.h>
        #include <time.h>
        int main(void) {
            long random;
            for (char name[] = "a"; *name < 'k'; ++*name) mkdir(name, 0777);
            DIR* directory = opendir(".");
            for (struct dirent* entry; (entry = readdir(directory));) fputs(entry->d_name, stdout);
            getrandom(&random, sizeof random, 0);
            printf("\n%ld\n%ld\n%p %p %p %p\n", time(0), random, &random, malloc(1), main, malloc(1 << 20));
        })");
    const auto lines_of = [&](const Arguments& options) {
        std::string out = run_reprise(Arguments{"run", fixed_epoch_flag} + options + Arguments{"--", guest},
                                      {.environment = {"HOME=/"}})
                              .out;
        std::vector<std::string> lines;
        for (size_t end = 0; (end = out.find('\n')) != std::string::npos; out.erase(0, end + 1))
            lines.push_back(out.substr(0, end));
        REQUIRE(lines.size() == 4);
        return lines;
    };
    const std::vector<std::string> plain = lines_of({});
    const Arguments factors{"directory_order", "clock", "entropy", "addresses"};
    for (size_t varied = 0; varied < factors.size(); varied++) {
        const std::vector<std::string> lines = lines_of({"--vary", factors[varied] + "=5"});
        for (size_t i = 0; i < lines.size(); i++)
            CHECK_MESSAGE((lines[i] != plain[i]) == (i == varied), factors[varied]);
    }
}

TEST_CASE("a thread is held past another's sleep, but only within --max-delay") {
    const Arguments command{"--", "sh", "-c", "echo first & sleep 2; echo second; wait"};
    const Arguments run{"run", "--switch", "5000002:0,hold=9000000"};
    CHECK(run_reprise(run + command).out == "first\nsecond\n");
    CHECK(run_reprise(run + Arguments{"--max-delay", "3"} + command).out == "second\nfirst\n");
}

TEST_CASE("a schedule seed alone shuffles the threads that are ready together") {
    std::set<std::string> orders;
    for (const char* seed : {"0", "1", "2", "3"})
        orders.insert(run_reprise({"run", "--sched-seed", seed, "--", "sh", "-c",
                                   "for n in 1 2 3 4; do echo $n & done; wait"})
                          .out);
    CHECK(orders.size() > 1);
}

}  // namespace reprise
