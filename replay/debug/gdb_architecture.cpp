#include "replay/debug/gdb_architecture.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace reprise {
namespace {

// All register values are sliced from this.
struct RegisterImage {
    Registers general;
    user_fpregs_struct legacy;  // the start of an XSAVE area
    std::array<std::byte, 64> xsave_header;
    std::array<std::byte, 256> ymm_high;
    uint16_t full_tag_word;
};

struct RegisterRow {
    std::string name;
    std::string_view type;
    size_t size;  // for gdb
    size_t offset;
    size_t stored_size = size;
};

struct RegisterFeature {
    std::string_view name;
    std::string_view types;
    std::vector<RegisterRow> rows{};

    void add_array(std::string_view prefix, std::string_view suffix, int count, RegisterRow first) {
        constexpr size_t stride = 16;
        for (int index = 0; index < count; index++, first.offset += stride) {
            first.name = fmt::format("{}{}{}", prefix, index, suffix);
            rows.push_back(first);
        }
    }
};

constexpr std::string_view flag_types =
    R"(<flags id="i386_eflags" size="4"><field name="CF" start="0" end="0"/><field name="PF" start="2" end="2"/>)"
    R"(<field name="AF" start="4" end="4"/><field name="ZF" start="6" end="6"/><field name="SF" start="7" end="7"/>)"
    R"(<field name="IF" start="9" end="9"/><field name="DF" start="10" end="10"/>)"
    R"(<field name="OF" start="11" end="11"/></flags>)";

constexpr std::string_view vector_types =
    R"(<vector id="v4f" type="ieee_single" count="4"/><vector id="v2d" type="ieee_double" count="2"/>)"
    R"(<vector id="v16i8" type="int8" count="16"/><vector id="v8i16" type="int16" count="8"/>)"
    R"(<vector id="v4i32" type="int32" count="4"/><vector id="v2i64" type="int64" count="2"/>)"
    R"(<union id="vec128"><field name="v4_float" type="v4f"/><field name="v2_double" type="v2d"/>)"
    R"(<field name="v16_int8" type="v16i8"/><field name="v8_int16" type="v8i16"/>)"
    R"(<field name="v4_int32" type="v4i32"/><field name="v2_int64" type="v2i64"/>)"
    R"(<field name="uint128" type="uint128"/></union>)";

std::vector<RegisterFeature> list_register_features() {
#define GENERAL(name, type, size) RegisterRow{#name, type, size, offsetof(RegisterImage, general.name)}
#define WORD(name) GENERAL(name, "int64", 8)
#define SELECTOR(name) GENERAL(name, "int32", 4)
#define LEGACY(name) offsetof(RegisterImage, legacy.name)
    RegisterFeature core{"core",
                         flag_types,
                         {WORD(rax),
                          WORD(rbx),
                          WORD(rcx),
                          WORD(rdx),
                          WORD(rsi),
                          WORD(rdi),
                          GENERAL(rbp, "data_ptr", 8),
                          GENERAL(rsp, "data_ptr", 8),
                          WORD(r8),
                          WORD(r9),
                          WORD(r10),
                          WORD(r11),
                          WORD(r12),
                          WORD(r13),
                          WORD(r14),
                          WORD(r15),
                          GENERAL(rip, "code_ptr", 8),
                          GENERAL(eflags, "i386_eflags", 4),
                          SELECTOR(cs),
                          SELECTOR(ss),
                          SELECTOR(ds),
                          SELECTOR(es),
                          SELECTOR(fs),
                          SELECTOR(gs)}};
    core.add_array("st", "", 8, {"", "i387_ext", 10, LEGACY(st_space)});
    core.rows.append_range(
        std::array<RegisterRow, 8>{{{"fctrl", "int", 4, LEGACY(cwd), 2},
                                    {"fstat", "int", 4, LEGACY(swd), 2},
                                    {"ftag", "int", 4, offsetof(RegisterImage, full_tag_word), 2},
                                    {"fiseg", "int", 4, LEGACY(rip) + 4},
                                    {"fioff", "int", 4, LEGACY(rip)},
                                    {"foseg", "int", 4, LEGACY(rdp) + 4},
                                    {"fooff", "int", 4, LEGACY(rdp)},
                                    {"fop", "int", 4, LEGACY(fop), 2}}});
    RegisterFeature sse{"sse", vector_types};
    sse.add_array("xmm", "", 16, {"", "vec128", 16, LEGACY(xmm_space)});
    sse.rows.push_back({"mxcsr", "int", 4, LEGACY(mxcsr)});
    RegisterFeature avx{"avx", ""};
    avx.add_array("ymm", "h", 16, {"", "uint128", 16, offsetof(RegisterImage, ymm_high)});
    return {
        core, sse, {"linux", "", {WORD(orig_rax)}}, {"segments", "", {WORD(fs_base), WORD(gs_base)}}, avx};
#undef GENERAL
#undef WORD
#undef SELECTOR
#undef LEGACY
}

const std::vector<RegisterFeature>& get_register_features() {
    static const std::vector<RegisterFeature> features = list_register_features();
    return features;
}

// XSAVE keeps one bit for each x87 register; gdb expects two, of which 3 means empty.
uint16_t expand_tag_word(unsigned abridged) {
    unsigned full = 0;
    for (unsigned index = 0; index < 8; index++)
        if ((abridged >> index & 1) == 0) full |= 3U << (2 * index);
    return static_cast<uint16_t>(full);
}

}  // namespace

std::string describe_target() {
    std::string xml = "<target><architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi>";
    for (const RegisterFeature& feature : get_register_features()) {
        xml += fmt::format(R"(<feature name="org.gnu.gdb.i386.{}">{})", feature.name, feature.types);
        for (const RegisterRow& row : feature.rows)
            xml +=
                fmt::format(R"(<reg name="{}" bitsize="{}" type="{}"/>)", row.name, 8 * row.size, row.type);
        xml += "</feature>";
    }
    return xml + "</target>";
}

std::string serialize_registers(const StoppedProcess& process, GuestId thread) {
    RegisterImage image{.general = process.get_registers(thread)};
    const std::vector<std::byte> state = process.get_extended_state(thread);
    constexpr size_t xsave_size = offsetof(RegisterImage, full_tag_word) - offsetof(RegisterImage, legacy);
    char* const image_bytes = reinterpret_cast<char*>(&image);
    std::memcpy(image_bytes + offsetof(RegisterImage, legacy), state.data(),
                std::min(state.size(), xsave_size));
    image.full_tag_word = expand_tag_word(image.legacy.ftw);

    std::string bytes;
    for (const RegisterFeature& feature : get_register_features())
        for (const RegisterRow& row : feature.rows)
            bytes.append(image_bytes + row.offset, row.stored_size).append(row.size - row.stored_size, '\0');
    return bytes;
}

int to_gdb_signal(int signal) {
    constexpr int unknown = 143;
    constexpr std::array standard{0,  1,  2,  3,  4,  5,  6,  10, 8,  9,  30, 11, 31, 13, 14, 15, unknown,
                                  20, 19, 17, 18, 21, 22, 16, 24, 25, 26, 27, 28, 23, 32, 12, 77};
    if (std::cmp_less(signal, standard.size())) return standard.at(static_cast<size_t>(signal));
    return signal == 64 ? 78 : signal - 33 + 45;
}

}  // namespace reprise
