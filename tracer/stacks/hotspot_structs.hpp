// The description of its own C++ types that HotSpot exports for debuggers, as gHotSpotVMStructs and related
// tables.
#pragma once

#include <map>

#include "tracer/stacks/bounded_memory.hpp"
#include "tracer/stacks/symbol_table.hpp"

namespace reprise {

// Fields are named as in "Method::_constMethod". An unknown name throws BadAddress.
class HotSpotStructs {
public:
    HotSpotStructs(BoundedMemory& memory, const SymbolTable& symbols);

    bool has_field(std::string_view name) const { return fields_.contains(name); }
    uint64_t get_type_size(std::string_view name) const { return look_up(type_sizes_, name); }
    GuestAddress get_field_address(GuestAddress object, std::string_view name) const {
        return object + look_up(fields_, name);
    }

    template <typename T = GuestAddress>
    T read_field(GuestAddress object, std::string_view name) const {
        return memory_.read<T>(get_field_address(object, name));
    }
    template <typename T = GuestAddress>
    T read_static(std::string_view name) const {
        return read_field<T>(GuestAddress::null, name);
    }

    // For a field whose width differs between versions.
    uint64_t read_unsigned(GuestAddress object, std::string_view name) const;

    // A number in HotSpot's UNSIGNED5 encoding. Advances `cursor` past it.
    uint32_t read_compressed(GuestAddress& cursor) const;

private:
    template <typename T>
    using Table = std::map<std::string, T, std::less<>>;

    template <typename T>
    static const T& look_up(const Table<T>& table, std::string_view name) {
        const auto entry = table.find(name);
        if (entry == table.end()) throw BadAddress{};
        return entry->second;
    }

    BoundedMemory& memory_;
    Table<uint64_t> fields_;  // offsets; for static fields, addresses
    Table<GuestAddress> field_type_names_;
    Table<uint64_t> type_sizes_;
    uint32_t major_version_ = 0;
};

}  // namespace reprise
