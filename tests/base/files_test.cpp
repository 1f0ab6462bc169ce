// Replacing a file.
#include "base/files.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>

#include "base/error.hpp"
#include "tests/support/scratch_directory.hpp"

using namespace reprise;

TEST_CASE("replace_file leaves an open reader the old content, and makes no directory") {
    const ScratchDirectory directory;
    const UniqueFd reader = open_file(directory.write("file", "old"), O_RDONLY);
    replace_file(directory / "file", "new");
    CHECK(directory.read("file") == "new");
    CHECK(read_file(get_self_fd_path(reader.get())) == "old");
    CHECK_THROWS_WITH_AS(replace_file(directory / "missing/file", ""), doctest::Contains("No such file"),
                         Error);
    CHECK_FALSE(directory.exists("missing"));
}
