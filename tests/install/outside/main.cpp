// Prints what a command wrote, and the digest of a set in which /F holds those bytes.
#include <cstdio>

#include "hostinput/input_set.hpp"
#include "sandbox/process_session.hpp"

int main() {
    reprise::ProcessSession session({.command = {"echo", "input"}});
    session.wait();
    const std::string out = session.read().out;
    const reprise::HostInputSet set({{.path = "/F", .content = reprise::sha256(out)}});
    std::printf("%s%s\n", out.c_str(), reprise::to_hex(set.digest()).c_str());
}
