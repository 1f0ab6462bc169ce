#include <doctest/doctest.h>

#include "base/error.hpp"
#include "tests/hostinput/random_inputs.hpp"
#include "tests/support/scratch_directory.hpp"

namespace reprise {

TEST_CASE("the log has the documented lines") {
    const ScratchDirectory directory;
    HostInputLogWriter writer(directory / "log");
    writer.write(HostInputRecord{"/etc/hosts", 3, 17, {65024, 9, 171, 1, 2}});
    writer.write(HostMutationRecord{"/src/out.o"});
    writer.write(HostMutationRecord{"/\xff\n"});
    writer.finish();
    CHECK(
        directory.read("log") ==
        R"({"path":"/etc/hosts","dtid":3,"syscall":17,"dev":65024,"ino":9,"size":171,"mtime_sec":1,"mtime_nsec":2}
{"mutated":"/src/out.o"}
{"mutated":"/�\u000a","path_hex":"2fff0a"}
{"records":3}
)");
}

TEST_CASE("a log as people save it reads like a clean one") {
    const HostInputLog log =
        parse_host_input_log("\uFEFF{\"mutated\":\"/a\",\"later\":1}\r\n\r\n\t{\"records\":1}", "log");
    CHECK(log.complete());
    CHECK(log.mutations == std::vector<HostMutationRecord>{{"/a"}});
}

TEST_CASE("an incomplete or damaged log is reported") {
    const ScratchDirectory directory;
    const auto refuses = [&](const char* text, const char* cause) {
        CHECK_THROWS_WITH_AS(read_host_input_log(directory.write("log", text)), doctest::Contains(cause),
                             Error);
    };
    refuses("", "incomplete");
    refuses("{\"mutated\":\"/a\"}\n", "incomplete");
    refuses("{\"mutated\":\"/a\"}\n{\"records\":2}\n", "counts 2 records but holds 1");
    refuses("{\"records\":0}\n{\"mutated\":\"/a\"}\n", "log:2: damaged");
    refuses("nonsense\n{\"records\":0}\n", "log:1: damaged");
    CHECK_THROWS_WITH_AS(HostInputSet::from_log({}), doctest::Contains("incomplete"), Error);
}

TEST_CASE("random logs read back whole, and as incomplete wherever they are cut") {
    const ScratchDirectory directory;
    for (uint64_t seed = 1; seed <= 100; ++seed) {
        CAPTURE(seed);
        std::mt19937_64 random(seed);
        const std::string name = std::to_string(seed);
        HostInputLog expected;
        HostInputLogWriter writer(directory / name);
        for (uint64_t count = seed == 1 ? 2000 : random() % 30; count > 0; --count) {
            const HostInput input = make_random_input(random);
            if (random() % 3 == 0) {
                writer.write(expected.mutations.emplace_back(HostMutationRecord{input.path}));
            } else {
                writer.write(expected.opens.emplace_back(
                    HostInputRecord{input.path, static_cast<int32_t>(random()), random(), input.identity,
                                    input.content, random() % 2 == 0, random() % 2 == 0}));
            }
        }
        writer.finish();
        const HostInputLog log = read_host_input_log(directory / name);
        REQUIRE(log.opens == expected.opens);
        REQUIRE(log.mutations == expected.mutations);
        const std::string text = directory.read(name);
        REQUIRE_FALSE(parse_host_input_log(text.substr(0, random() % (text.size() - 1)), "log").complete());
    }
}

}  // namespace reprise
