// Which variables `--base-env filtered` withholds.
#include "sandbox/credential_variables.hpp"

#include <doctest/doctest.h>

using namespace reprise;

namespace {

bool is_credential_entry(std::string_view entry) {
    const size_t separator = entry.find('=');
    return is_credential_variable(entry.substr(0, separator), entry.substr(separator + 1));
}

}  // namespace

TEST_CASE("credentials are recognized by name or by value") {
    for (const std::string_view entry :
         {"GITHUB_TOKEN=x", "AWS_SECRET_ACCESS_KEY=/x+y", "AWS_ACCESS_KEY_ID=x", "OPENAI_API_KEY=x",
          "PGPASSWORD=x", "MYSQL_PWD=x", "DB_PASS=1234", "npm_config__authToken=x", "CI_JOB_JWT_V2=x",
          "DOCKER_AUTH_CONFIG={}", "SLACK_WEBHOOK_URL=https://example.com/x", "TOKEN2=x",
          "DATABASE_URL=postgres://user:x@db/name", "REDIS_URL=redis://:x@cache",
          "INDEXES=https://example.com/a https://x@example.com/b", "JAVA_OPTS=-Ddb.password=x",
          "DEPLOY=-----BEGIN RSA PRIVATE KEY-----", "BOT=ghp_x"})
        CHECK_MESSAGE(is_credential_entry(entry), entry);
}

TEST_CASE("configuration is not taken for a credential") {
    for (const std::string_view entry :
         {"CI=true", "PWD=/removed", "SSH_AUTH_SOCK=/removed/agent", "GIT_AUTHOR_NAME=x", "XAUTHORITY=x",
          "TOKENIZERS_PARALLELISM=x", "MAX_TOKENS=100", "PYTHONPATH=src", "GIT_ASKPASS=x", "KEYBOARD=us",
          "GIT_CONFIG_KEY_0=safe.directory", "CACHE_KEY=x", "REQUIRE_AUTH=true", "PASSWORD_FILE=x",
          "GOOGLE_APPLICATION_CREDENTIALS=/dev/null", "DATABASE_URL=postgres://user@db:5432/name",
          "REMOTE=ssh://git@example.com/x", "REGISTRY=https://example.com:8443/@scope"})
        CHECK_MESSAGE(!is_credential_entry(entry), entry);
}
