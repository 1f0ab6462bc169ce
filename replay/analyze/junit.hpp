// Reads the JUnit XML that pytest, Surefire, jest-junit, gotestsum, ctest, nextest and GoogleTest write.
#pragma once

#include <map>
#include <string>

#include "tracer/code/file_key.hpp"

namespace reprise {

struct TestResult {
    bool fails = false;
    std::string failure_location;  // FILE:LINE, if the failure's text has one
};

// By CLASSNAME::NAME. Skipped tests are left out.
using TestResults = std::map<std::string, TestResult>;

// The files that match a glob pattern, in which `**/` stands for any directories.
class JunitFiles {
public:
    // Call before the run.
    explicit JunitFiles(std::string pattern);

    // Of the files that were written since; the others are from an earlier invocation.
    TestResults read_results() const;

private:
    std::string pattern_;
    std::map<std::string, FileKey> initial_files_;
};

}  // namespace reprise
