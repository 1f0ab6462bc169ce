#include "tracer/stacks/hotspot_structs.hpp"

#include <utility>

namespace reprise {

HotSpotStructs::HotSpotStructs(BoundedMemory& memory, const SymbolTable& symbols) : memory_(memory) {
    const auto read_export = [&](std::string_view name) {
        return memory.read<uint64_t>(symbols.get_export(name));
    };
    // Each table ends with an entry whose type name is null.
    const auto for_each_entry = [&](const std::string& table, const auto& visit) {
        const uint64_t stride = read_export(table + "EntryArrayStride");
        const uint64_t type_name = read_export(table + "EntryTypeNameOffset");
        for (GuestAddress entry{read_export(table + "s")};
             memory.read_pointer(entry + type_name) != GuestAddress::null; entry = entry + stride)
            visit(entry, memory.read_c_string(memory.read_pointer(entry + type_name)));
    };

    const uint64_t field_name = read_export("gHotSpotVMStructEntryFieldNameOffset");
    const uint64_t field_type = read_export("gHotSpotVMStructEntryTypeStringOffset");
    const uint64_t is_static = read_export("gHotSpotVMStructEntryIsStaticOffset");
    const uint64_t offset = read_export("gHotSpotVMStructEntryOffsetOffset");
    const uint64_t address = read_export("gHotSpotVMStructEntryAddressOffset");
    for_each_entry("gHotSpotVMStruct", [&](GuestAddress entry, const std::string& type) {
        const std::string name = type + "::" + memory.read_c_string(memory.read_pointer(entry + field_name));
        fields_[name] =
            memory.read<uint64_t>(entry + (memory.read<int32_t>(entry + is_static) != 0 ? address : offset));
        field_type_names_[name] = memory.read_pointer(entry + field_type);
    });

    const uint64_t size = read_export("gHotSpotVMTypeEntrySizeOffset");
    for_each_entry("gHotSpotVMType", [&](GuestAddress entry, const std::string& type) {
        type_sizes_[type] = memory.read<uint64_t>(entry + size);
    });
    major_version_ = read_static<uint32_t>("Abstract_VM_Version::_vm_major_version");
}

uint64_t HotSpotStructs::read_unsigned(GuestAddress object, std::string_view name) const {
    const std::string type = memory_.read_c_string(look_up(field_type_names_, name));
    return type == "u2" || type == "uint16_t" || type == "int16_t" ? read_field<uint16_t>(object, name)
                                                                   : read_field<uint32_t>(object, name);
}

// Up to five digits of weight 64^i; one below 192 is the last. From version 20, digits are stored plus 1.
uint32_t HotSpotStructs::read_compressed(GuestAddress& cursor) const {
    const uint32_t bias = major_version_ >= 20 ? 1 : 0;
    uint32_t number = 0;
    for (unsigned i = 0; i < 5; i++) {
        const uint32_t byte = memory_.read<uint8_t>(std::exchange(cursor, cursor + 1));
        number += (byte - bias) << (6 * i);
        if (byte < 192) break;
    }
    return number;
}

}  // namespace reprise
