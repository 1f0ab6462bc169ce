#include "tracer/stacks/v8_heap.hpp"

#include <algorithm>

namespace reprise {

uint64_t V8Heap::get_constant(std::string_view name) {
    if (const auto known = constants_.find(name); known != constants_.end()) return known->second;
    const int64_t constant = memory_.read<int32_t>(symbols_.get_export(std::string("v8dbg_").append(name)));
    return constants_[name] = static_cast<uint64_t>(constant);
}

uint32_t V8Heap::get_length(V8Value array) {
    return to_integer(read_field(array, "class_FixedArrayBase__length__SMI"));
}

GuestAddress V8Heap::get_data(V8Value array) {
    return to_address(array) + get_constant("class_FixedArray__data__uintptr_t");
}

V8Value V8Heap::get_element(V8Value array, uint64_t index) {
    if (index >= get_length(array)) throw BadAddress{};
    return memory_.read<V8Value>(get_data(array) + index * sizeof(V8Value));
}

std::optional<uint16_t> V8Heap::find_instance_type(V8Value tagged) try {
    // A failed read is slow, and most invalid values do not look like a strong pointer to user memory.
    const auto is_pointer = [](V8Value word) {
        return (std::to_underlying(word) & 0xffff'8000'0000'0007) == 1;
    };
    if (!is_pointer(tagged)) return std::nullopt;
    const V8Value map = read_field(tagged, "class_HeapObject__map__Map");
    if (!is_pointer(map)) return std::nullopt;
    return read_field<uint16_t>(map, "class_Map__instance_type__uint16_t");
} catch (const BadAddress&) {
    return std::nullopt;
}

bool V8Heap::has_type(V8Value tagged, std::string_view first_type_name, std::string_view last_type_name) {
    const std::optional<uint16_t> type = find_instance_type(tagged);
    return type && get_constant(first_type_name) <= *type && *type <= get_constant(last_type_name);
}

bool V8Heap::is_string(V8Value tagged) {
    const std::optional<uint16_t> type = find_instance_type(tagged);
    return type && *type < get_constant("FirstNonstringType");
}

std::u32string V8Heap::read_string(V8Value string, uint64_t max_length) {
    constexpr uint16_t uncached_external_flag = 16;  // only a virtual call yields such a string's characters
    struct Substring {
        V8Value string;
        uint64_t start;
        uint64_t max_length;
    };
    std::u32string text;
    for (std::vector<Substring> pending{{string, 0, max_length}};
         !pending.empty() && text.size() < max_length;) {
        const auto [part, start, max_part_length] = pending.back();
        pending.pop_back();
        if (!is_string(part)) return {};
        const uint16_t type = find_instance_type(part).value_or(0);
        const uint64_t length = std::min({read_field<uint32_t>(part, "class_String__length__int32_t") - start,
                                          max_part_length, max_length - text.size()});
        const unsigned width =
            (type & get_constant("StringEncodingMask")) == get_constant("OneByteStringTag") ? 1 : 2;
        const uint64_t representation = type & get_constant("StringRepresentationMask");
        if (representation == get_constant("SeqStringTag")) {
            const GuestAddress characters =
                to_address(part) + get_constant("class_SeqOneByteString__chars__char");
            text += memory_.read_characters(characters + start * width, length, width);
        } else if (representation == get_constant("ExternalStringTag")) {
            if ((type & uncached_external_flag) != 0) return {};
            const auto characters =
                read_field<GuestAddress>(part, get_constant("class_ExternalString__resource__Object") + 8);
            text += memory_.read_characters(characters + start * width, length, width);
        } else if (representation == get_constant("ThinStringTag")) {
            pending.push_back({read_field(part, "class_ThinString__actual__String"), start, length});
        } else if (representation == get_constant("SlicedStringTag")) {
            const uint32_t offset = to_integer(read_field(part, "class_SlicedString__offset__SMI"));
            pending.push_back(
                {read_field(part, "class_SlicedString__parent__String"), start + offset, length});
        } else {
            // The parent of a slice is flat, so `start` is 0 here.
            pending.push_back({read_field(part, "class_ConsString__second__String"), 0, length});
            pending.push_back({read_field(part, "class_ConsString__first__String"), 0, length});
        }
    }
    return text;
}

}  // namespace reprise
