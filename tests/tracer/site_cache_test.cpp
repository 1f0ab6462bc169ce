#include "tracer/code/site_cache.hpp"

#include <doctest/doctest.h>

#include <ctime>

#include "base/files.hpp"
#include "tests/support/fixtures.hpp"
#include "tests/support/scratch_directory.hpp"
#include "tests/tracer/loaded_code.hpp"

namespace reprise {
namespace {

constexpr FileKey sample_key{1, 2, 3, 4, 5};
const std::vector<Site> sample_sites = {{.offset = 77, .instruction = {SiteKind::cpuid, 2}}};

std::string build_library_with_sites() {
    return compile_c_guest(R"(void identify(void) { __asm__("cpuid" :: "a"(0) : "rbx"); }
                              void pid(void) { __asm__("mov $39, %eax; pid_site: syscall"); })",
                           {"-shared", "-nostdlib"});
}

TEST_CASE("a later run patches a file without opening it") {
    const std::string path = build_library_with_sites();
    FileKey old = get_file_key(path);
    old.ctime_ns = 0;
    LoadedCode first(path);
    REQUIRE(first.map_as(path, old));
    first.trap(first.find_symbol("pid_site"));
    first.patcher().save();

    LoadedCode second(path);
    for (int mapping = 0; mapping < 2; ++mapping) {
        REQUIRE(second.map_as("/no/such/file", old));
        CHECK(second.count_stub_calls("identify") == 1);
        CHECK(second.count_stub_calls("pid") == 1);
    }
}

TEST_CASE("a file that was just made is not cached, and one that cannot be read is reported") {
    const std::string path = build_library_with_sites();
    FileKey fresh = get_file_key(path);
    fresh.ctime_ns = std::time(nullptr) * 1'000'000'000;
    LoadedCode first(path);
    REQUIRE(first.map_as(path, fresh));
    first.patcher().save();
    CHECK_FALSE(SiteCache(get_state_directory() + "/code").load(fresh));
    CHECK_FALSE(LoadedCode(path).map_as("/no/such/file", fresh));
}

TEST_CASE("a damaged or foreign entry is a miss") {
    const ScratchDirectory directory;
    const SiteCache cache(directory.path());
    cache.store(sample_key, sample_sites);
    CHECK(cache.load(sample_key).value_or(std::vector<Site>(1)).at(0).offset == 77);
    CHECK_FALSE(cache.load({1, 2, 3, 4, 6}));

    const std::string entry = directory.read("1-2");
    for (size_t at = 0; at < entry.size(); ++at) {
        std::string changed = entry;
        changed[at] ^= 1;
        for (const std::string& damaged : {changed, entry.substr(0, at)}) {
            directory.write("1-2", damaged);
            CHECK_FALSE(cache.load(sample_key));
        }
    }
    cache.store(sample_key, std::vector<Site>{{.detour = {.size = 200}}});
    CHECK_FALSE(cache.load(sample_key));
}

TEST_CASE("a cache that cannot be written is no error") {
    const ScratchDirectory directory;
    const SiteCache cache(directory.write("file", "") + "/code");
    cache.store(sample_key, sample_sites);
    cache.prune(0);
    CHECK_FALSE(cache.load(sample_key));
}

TEST_CASE("a full cache is halved") {
    const ScratchDirectory directory;
    const SiteCache cache(directory.path());
    for (uint64_t inode = 0; inode < 9; ++inode) cache.store({.inode = inode}, sample_sites);
    cache.prune(9);
    CHECK(cache.load({.inode = 0}));
    cache.prune(8);
    for (uint64_t inode = 0; inode < 9; ++inode)
        CHECK(cache.load({.inode = inode}).has_value() == (inode >= 5));
}

}  // namespace
}  // namespace reprise
