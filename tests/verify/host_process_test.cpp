// What a guest can learn of the host's processes.
#include "tests/verify/verify_fixture.hpp"

namespace reprise {
namespace {

TEST_CASE("a host process that ends between the runs is alive in both, and is never signalled") {
    const VerifyFixture fixture;
    RunningCommand host_process({"cat"});
    const std::string id = std::to_string(host_process.get_pid());
    RunningCommand verification(fixture.make_verify_command("kill " + id + " 2>&1; pause"),
                                fixture.make_setup());
    fixture.wait_for_pause(1);
    CHECK(host_process.finish().status == 0);
    verification.write("\n");
    const VerifyResult verify_result = fixture.parse_result(verification.finish());
    CAPTURE(verify_result);
    CHECK(verify_result.get_json("/verdict") == "matched");
    CHECK(contains(verify_result.out, "not permitted"));
    CHECK(contains(verify_result.get_json("/uncontrolled"), "processes are alive"));
}

}  // namespace
}  // namespace reprise
