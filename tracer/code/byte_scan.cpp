#include "tracer/code/byte_scan.hpp"

#include <emmintrin.h>

#include <algorithm>
#include <bit>

namespace reprise {
namespace {

using ByteVector = uint8_t __attribute__((vector_size(16)));

// Calls `visit(address, bytes from there on)` wherever `matches` holds for a byte and the two after it.
template <typename Matches, typename Visit>
void scan_code(const ElfFile& elf, Matches matches, Visit visit) {
    constexpr uint64_t chunk_size = 64 << 10;  // stays in the processor's cache, and in malloc's heap
    constexpr uint64_t overlap = 2 * sizeof(ByteVector);
    for (const AddressRange& range : elf.code()) {
        for (uint64_t start = range.begin; start < range.end; start += chunk_size) {
            std::string chunk = elf.read_loaded(start, chunk_size + overlap);
            const uint64_t size = std::min({chunk.size(), chunk_size, range.end - start});
            chunk.resize(size + overlap);
            const auto load_vector = [bytes = chunk.data()](uint64_t offset) {
                ByteVector loaded;
                std::memcpy(&loaded, bytes + offset, sizeof loaded);
                return loaded;
            };
            for (uint64_t offset = 0; offset < size; offset += sizeof(ByteVector)) {
                const auto found =
                    matches(load_vector(offset), load_vector(offset + 1), load_vector(offset + 2));
                auto hits = static_cast<unsigned>(_mm_movemask_epi8(reinterpret_cast<__m128i>(found)));
                for (; hits != 0; hits &= hits - 1) {
                    const uint64_t hit = offset + static_cast<unsigned>(std::countr_zero(hits));
                    visit(start + hit, std::string_view(chunk).substr(hit));
                }
            }
        }
    }
}

}  // namespace

std::vector<uint64_t> find_trap_opcodes(const ElfFile& elf) {
    std::vector<uint64_t> found;
    scan_code(
        elf,
        [](ByteVector a, ByteVector b, ByteVector c) {
            return (a == 0x0f) & ((b == 0xa2) | ((b == 0xc7) & (c >= 0xf0)));
        },
        [&](uint64_t address, std::string_view) { found.push_back(address); });
    return found;
}

void for_each_near_branch(const ElfFile& elf, const std::function<void(uint64_t from, uint64_t to)>& visit) {
    scan_code(
        elf,
        [](ByteVector a, ByteVector b, ByteVector) {
            return ((a & 0xfe) == 0xe8) | ((a == 0x0f) & ((b & 0xf0) == 0x80));
        },
        [&](uint64_t from, std::string_view bytes) {
            const uint64_t length = bytes[0] == 0x0f ? 6 : 5;
            const uint64_t to =
                from + length + static_cast<uint64_t>(int64_t{load_at<int32_t>(bytes, length - 4)});
            if (elf.find_code_range(to) != nullptr) visit(from, to);
        });
}

}  // namespace reprise
