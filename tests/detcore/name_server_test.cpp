// The DNS responses that resolve the names given to --allow-host.
#include "detcore/net/name_server.hpp"

#include <doctest/doctest.h>

namespace reprise {
namespace {

using namespace std::string_literals;

const std::vector<AllowedHost> dns_hosts{{"db.test", {IpAddress::from_v4(0xc0000201), 5432}},
                                         {"db.test", {IpAddress::from_v4(0xc0000201), 6379}},
                                         {"v6.test.", {loopback_v6, 80}}};
const std::string query_header = "id\1\0\0\1\0\0\0\0\0\0"s;
const std::string type_a = "\0\1\0\1"s;
const std::string type_aaaa = "\0\x1c\0\1"s;

std::string answer_question(const std::string& question) {
    return answer_dns_query(query_header + question, dns_hosts).value_or("none");
}

}  // namespace

TEST_CASE("an allowed name resolves to each of its addresses once, in either case") {
    const std::string question = "\2DB\4test\0"s + type_a;
    CHECK(answer_question(question) ==
          "id\x85\x80\0\1\0\1\0\0\0\0"s + question + "\xc0\x0c" + type_a + "\0\0\x0e\x10\0\4\xc0\0\2\1"s);
    CHECK(answer_question("\2v6\4test\0"s + type_aaaa).ends_with("\0\x10"s + std::string(15, '\0') + '\1'));
}

TEST_CASE("another address family has no records, and another name does not exist") {
    const std::string other_family = "\2db\4test\0"s + type_aaaa;
    CHECK(answer_question(other_family) == "id\x85\x80\0\1\0\0\0\0\0\0"s + other_family);
    const std::string other_name = "\3www\4test\0"s + type_a;
    CHECK(answer_question(other_name) == "id\x85\x83\0\1\0\0\0\0\0\0"s + other_name);
}

TEST_CASE("a truncated query gets no response") {
    const std::string query = query_header + "\2db\4test\0"s + type_a;
    for (size_t size = 0; size < query.size(); size++)
        CHECK(!answer_dns_query(query.substr(0, size), dns_hosts));
}

}  // namespace reprise
