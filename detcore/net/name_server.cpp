#include "detcore/net/name_server.hpp"

#include <arpa/nameser.h>
#include <strings.h>
#include <sys/eventfd.h>

#include <deque>
#include <set>

#include "base/unique_fd.hpp"

namespace reprise {
namespace {

// The wire format is in RFC 1035, section 4.
struct DnsQuestion {
    std::string name;  // ends with a dot
    int type = 0;
    std::string_view bytes;
};

std::string encode_uint16(size_t number) {
    return {static_cast<char>(number >> 8), static_cast<char>(number)};
}

std::optional<DnsQuestion> parse_question(std::string_view section) {
    DnsQuestion question;
    size_t offset = 0;
    while (offset < section.size() && section[offset] != 0) {
        const auto label_size = static_cast<uint8_t>(section[offset]);
        question.name.append(section.substr(offset + 1, label_size)).push_back('.');
        offset += 1U + label_size;
    }
    const size_t size = offset + 1 + NS_QFIXEDSZ;
    if (size > section.size() || offset >= NS_MAXCDNAME) return std::nullopt;
    question.type =
        static_cast<uint8_t>(section[offset + 1]) << 8 | static_cast<uint8_t>(section[offset + 2]);
    question.bytes = section.substr(0, size);
    return question;
}

std::string encode_address_record(IpAddress address) {
    constexpr size_t pointer_to_question = NS_CMPRSFLGS << 8 | NS_HFIXEDSZ;
    constexpr size_t ttl_seconds = 3600;
    const in6_addr v6 = address.to_v6();
    const size_t size = address.is_v4() ? NS_INADDRSZ : NS_IN6ADDRSZ;
    return encode_uint16(pointer_to_question) + encode_uint16(address.is_v4() ? ns_t_a : ns_t_aaaa) +
           encode_uint16(ns_c_in) + encode_uint16(0) + encode_uint16(ttl_seconds) + encode_uint16(size) +
           std::string(std::end(v6.s6_addr) - size, std::end(v6.s6_addr));
}

class NameServerConnection : public ExternalConnection {
public:
    explicit NameServerConnection(std::vector<AllowedHost> hosts) : hosts_(std::move(hosts)) {}

    std::optional<int> get_connect_result() override { return 0; }
    void shutdown_write() override {}

    void send(std::string_view bytes) override {
        if (auto response = answer_dns_query(bytes, hosts_)) responses_.push_back(std::move(*response));
    }

    std::optional<Reply> receive(size_t /*max_size*/) override {
        if (responses_.empty()) return std::nullopt;
        Reply reply{std::move(responses_.front())};
        responses_.pop_front();
        return reply;
    }

    pollfd flush_pending() override {
        return {always_readable_.get(), static_cast<short>(responses_.empty() ? 0 : POLLIN), 0};
    }

private:
    UniqueFd always_readable_{::eventfd(1, EFD_CLOEXEC)};
    std::vector<AllowedHost> hosts_;
    std::deque<std::string> responses_;
};

}  // namespace

std::optional<std::string> answer_dns_query(std::string_view query, std::span<const AllowedHost> hosts) {
    if (query.size() < NS_HFIXEDSZ) return std::nullopt;
    const std::optional<DnsQuestion> question = parse_question(query.substr(NS_HFIXEDSZ));
    if (!question) return std::nullopt;

    std::set<IpAddress> addresses;
    for (const auto& [name, endpoint] : hosts)
        if (::strcasecmp((name.ends_with('.') ? name : name + '.').c_str(), question->name.c_str()) == 0)
            addresses.insert(endpoint.host);
    std::string body(question->bytes);
    size_t record_count = 0;
    for (const IpAddress address : addresses) {
        const std::string record = encode_address_record(address);
        if (question->type != (address.is_v4() ? ns_t_a : ns_t_aaaa)) continue;
        if (NS_HFIXEDSZ + body.size() + record.size() > NS_PACKETSZ) break;
        body += record;
        record_count++;
    }
    constexpr size_t response_flags = 0x8580;  // authoritative, with recursion desired and available
    return std::string(query.substr(0, 2)) +
           encode_uint16(response_flags | (addresses.empty() ? ns_r_nxdomain : ns_r_noerror)) +
           encode_uint16(1) + encode_uint16(record_count) + encode_uint16(0) + encode_uint16(0) + body;
}

std::unique_ptr<ExternalConnection> connect_to_name_server(std::vector<AllowedHost> hosts) {
    return std::make_unique<NameServerConnection>(std::move(hosts));
}

}  // namespace reprise
