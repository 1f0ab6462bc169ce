// Deferred changes and first accesses are undone and explained like synchronous ones.
#include <thread>

#include "tests/verify/verify_fixture.hpp"

namespace reprise {
namespace {

TEST_CASE("rapidly created and removed files are all undone") {
    const std::string setup_script =
        "mkdir host; echo kept >host/kept; echo old >host/old; ln -s far dangling";
    // One process, so that nothing but the reports themselves makes it stop.
    const std::string script = R"(python3 -B -c '
import os
def make(path): open(path, "x").write(path.removeprefix(os.environ["TMPDIR"]))
print(sorted(os.listdir("host")), os.path.exists("far"))
make("host/first")
os.unlink("host/old"); make("host/old")
for i in range(300):
    os.mkdir(f"host/d{i}"); make(f"host/d{i}/t"); os.link(f"host/d{i}/t", f"host/d{i}/u")
    os.rename(f"host/d{i}/t", "host/first"); make("host/journal"); os.unlink("host/journal")
os.rename("host/d0", "moved"); make("moved/later"); os.rename("moved/later", "host/kept")
os.unlink("host/d1/u"); os.rmdir("host/d1"); os.mkdir("other"); make("other/f")
make("plain"); open("dangling", "w").close()
spare = os.environ["TMPDIR"] + "/spare"
for name in "ab": make(spare); os.rename(spare, "host/" + name)
')";
    check_matches_native(setup_script, script);
}

TEST_CASE("a path that run 1 probed and created is `appeared` if the host then creates it") {
    const VerifyFixture fixture;
    const VerifyResult verify_result =
        fixture.verify("echo >first; test -e f || echo >f; rm f; pause", {"echo host >f"});
    CAPTURE(verify_result);
    CHECK(verify_result.causes == Names{"appeared f"});
}

TEST_CASE("among many old files, one that is edited in place is named, with both hashes") {
    const VerifyFixture fixture("for i in $(seq 400); do echo $i >f$i; done");
    // Files that are younger than this are always hashed at once.
    std::this_thread::sleep_for(std::chrono::milliseconds(2100));
    const VerifyResult verify_result = fixture.verify(
        "cat f* | wc -c; pause", {"time=$(stat -c %y f98); printf xx 1<>f98; touch -d \"$time\" f98"});
    CAPTURE(verify_result);
    CHECK(verify_result.causes == Names{"content f98"});
    CHECK(verify_result.get_json("/causes/0/before/content").size() == 64);
    CHECK(verify_result.get_json("/causes/0/after/content").size() == 64);
    CHECK(verify_result.get_json("/causes/0/before/content") !=
          verify_result.get_json("/causes/0/after/content"));
}

}  // namespace
}  // namespace reprise
