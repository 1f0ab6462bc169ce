#include <doctest/doctest.h>

#include <algorithm>

#include "base/error.hpp"
#include "tests/hostinput/random_inputs.hpp"

namespace reprise {

TEST_CASE("the digests are the documented ones") {
    const HostInput file{"/F", {}, sha256("input\n")};
    const HostInput directory{"/d", {}, directory_content({"b", ".", "a", ".."})};
    CHECK(to_hex(*file.content) == "7d3f9b6284c6f36e77b425cac882e8fbbcc97a4727ec20790853076d0f463453");
    CHECK(to_hex(*directory.content) == "b12b886397db969093539f952b9e055126cd01db41d82a9a0e33a7fce1d6ddce");
    CHECK(to_hex(HostInputSet({file}).digest()) ==
          "0e19f652e5958f9c1f73057780a8dcc32dd0e746e777139ad37954d8a09ce299");
    CHECK(to_hex(HostInputSet({directory, file}).digest()) ==
          "283f70b6f3d72621ad5b9663f21a761752eae15a55e5d11d2a5308010f8c0905");
    const std::string line = std::string("/big") + '\0' +
                             R"(identity {"dev":1,"ino":2,"size":3,"mtime_sec":-4,"mtime_nsec":5})"
                             "\n";
    CHECK(HostInputSet({HostInput{"/big", {1, 2, 3, -4, 5}}}).digest() == sha256(line));
}

TEST_CASE("kernel objects and rebound paths match by whole components") {
    for (const char* path : {"/proc", "/sys/x", "/dev/shm/x", "//dev/./null"}) CHECK(is_kernel_object(path));
    for (const char* path : {"/", "/process", "/devices/x", "/a/proc", "proc"})
        CHECK_FALSE(is_kernel_object(path));
    const PathSet mutated{"/src/out"};
    for (const char* path : {"/src/out", "/src/out/a/b", "/src/./out/", "relative", ""})
        CHECK(guest_rebound(mutated, path));
    for (const char* path : {"/", "/src", "/src/output"}) CHECK_FALSE(guest_rebound(mutated, path));
    CHECK(guest_rebound({"/"}, "/anything"));
}

TEST_CASE("hashes decide a change where both sides have one") {
    const HostInput old{"/f", {1, 1}, sha256("a")};
    CHECK_FALSE(host_input_changed(old, {"/f", {1, 2}, sha256("a")}));
    CHECK(host_input_changed(old, {"/f", {1, 1}, sha256("b")}));
    CHECK_FALSE(host_input_changed(old, {"/f", {1, 1}}));
    CHECK(host_input_changed(old, {"/f", {1, 2}}));
}

TEST_CASE("a set keeps each host path's first open") {
    const HostInputSet set({{"/\xff"}, {"/b", {1}}, {"/b", {2}}, {"here"}, {"/proc/1"}, {"/out/x"}},
                           {"/out"});
    CHECK(set.files() == std::vector<HostInput>{{"/b", {1}}, {"/\xff"}});
}

TEST_CASE("changes include inputs of one side, but not what the guest rebound") {
    const HostInputSet recorded({{"/edited", {1}}, {"/gone"}, {"/rebound"}, {"/same"}});
    const HostInputSet now({{"/edited", {2}}, {"/added"}, {"/same"}});
    const std::vector<HostInputChange> changes = host_input_changes(recorded, now, {"/rebound"});
    REQUIRE(changes.size() == 3);
    CHECK(changes[1] == HostInputChange{"/edited", HostInput{"/edited", {1}}, HostInput{"/edited", {2}}});
    CHECK(changes[2] == HostInputChange{"/gone", HostInput{"/gone"}, std::nullopt});
    CHECK(
        to_json(std::span(changes).first(1)) ==
        R"([{"path":"/added","recorded":null,"now":{"path":"/added","dev":0,"ino":0,"size":0,"mtime_sec":0,"mtime_nsec":0}}])");
}

TEST_CASE("a damaged set is refused with its cause") {
    const auto refuses = [](const std::string& json, const char* cause) {
        CHECK_THROWS_WITH_AS(HostInputSet::from_json(json, "set.json"), doctest::Contains(cause), Error);
    };
    std::string json = to_json(HostInputSet({HostInput{"/f"}}));
    refuses(json.replace(json.find("/f"), 2, "/g"), "set.json: damaged host input set: its digest");
    refuses("", "not a JSON object");
    refuses(R"({"files":[{"path":"/f"}]})", "\"dev\" is missing");
    refuses(R"({"files":3})", "wrong type");
}

TEST_CASE("random sets survive JSON, ignore order and show each change") {
    for (uint64_t seed = 1; seed <= 300; ++seed) {
        CAPTURE(seed);
        std::mt19937_64 random(seed);
        std::vector<HostInput> inputs(1 + random() % 20);
        std::ranges::generate(inputs, [&] { return make_random_input(random); });
        const HostInputSet set(inputs);
        REQUIRE(HostInputSet::from_json(to_json(set), "set") == set);

        inputs = set.files();
        std::ranges::shuffle(inputs, random);
        REQUIRE(HostInputSet(inputs).digest() == set.digest());

        inputs[0].content = sha256("changed");
        ++inputs[0].identity.ino;
        const HostInputSet changed(inputs);
        REQUIRE(changed.digest() != set.digest());
        REQUIRE(host_input_changes(set, changed) ==
                std::vector<HostInputChange>{{inputs[0].path, *set.find(inputs[0].path), inputs[0]}});
    }
}

}  // namespace reprise
