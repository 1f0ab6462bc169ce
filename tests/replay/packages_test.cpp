#include "replay/baseline/packages.hpp"

#include <doctest/doctest.h>

namespace reprise {
namespace {

std::string describe_package(std::string_view path) {
    const std::optional<PackagePath> package = find_package(path);
    return package ? package->name + "|" + package->version + "|" + package->member : "none";
}

TEST_CASE("a path names its package, its version and the file within it") {
    CHECK(describe_package("/p/node_modules/express/node_modules/qs/lib/a.js") == "qs||lib/a.js");
    CHECK(describe_package("/p/node_modules/@types/node/index.d.ts") == "@types/node||index.d.ts");
    CHECK(describe_package("/p/node_modules/.pnpm/qs@6.1.0/node_modules/qs/a.js") == "qs||a.js");
    CHECK(describe_package("/v/site-packages/six.py") == "six||.py");
    CHECK(describe_package("/v/site-packages/Flask-3.0.1.dist-info/METADATA") == "flask|3.0.1|METADATA");
    CHECK(describe_package("/g/gems/3.1.0/gems/net-http-0.4.1/lib/a.rb") == "net-http|0.4.1|lib/a.rb");
    CHECK(describe_package("/h/.cargo/registry/src/index-6f17/serde-json-1.0.0-rc.1/src/lib.rs") ==
          "serde-json|1.0.0-rc.1|src/lib.rs");
    CHECK(describe_package("/h/go/pkg/mod/example.com/a/b@v1.2.0/b.go") == "example.com/a/b|v1.2.0|b.go");
    CHECK(describe_package("/h/.m2/repository/org/x/junit/4.13/junit-4.13.jar") == "junit|4.13|junit-.jar");
    CHECK(describe_package("/h/modules-2/files-2.1/org.x/junit/4.13/8ac9/junit-4.13.jar") ==
          "junit|4.13|junit-.jar");
}

TEST_CASE("the directories and caches of a package manager are not packages") {
    for (const char* path : {"/p/src/a.js", "/p/node_modules", "/p/node_modules/.bin/jest",
                             "/p/node_modules/@types", "/v/site-packages/__pycache__/six.pyc",
                             "/g/gems/3.1.0/bin/rake", "/h/go/pkg/mod/cache/download/a/@v/list"})
        CHECK(describe_package(path) == "none");
}

}  // namespace
}  // namespace reprise
