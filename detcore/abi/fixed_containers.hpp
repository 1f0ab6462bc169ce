// Fixed-size containers for the state that guests share with the tracer.
//
// A guest can overwrite all of it, so items are referenced by index and every index is masked: the tracer
// stays in bounds for any content. All zeroes is an empty pool.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "base/paths.hpp"

namespace reprise {

// Zero is no item.
using Slot = uint32_t;

template <typename T, uint32_t capacity>
class Pool {
    static_assert((capacity & (capacity - 1)) == 0);

public:
    T& operator[](Slot slot) { return items_[slot & (capacity - 1)]; }
    Slot get_slot(const T& item) const { return static_cast<Slot>(&item - items_.data()); }
    Slot get_last_used_slot() const { return used_ & (capacity - 1); }

    // Returns the slot of an uninitialized item, or zero if the pool is full.
    Slot allocate() {
        const Slot reused = first_free_;
        if (reused == 0) return used_ < capacity - 1 ? ++used_ : 0;
        std::memcpy(&first_free_, &(*this)[reused], sizeof first_free_);
        return reused;
    }

    // The item's first word links it into the free list.
    void deallocate(Slot slot) {
        std::memcpy(static_cast<void*>(&(*this)[slot]), &first_free_, sizeof first_free_);
        first_free_ = slot;
    }

private:
    Slot used_;
    Slot first_free_;
    std::array<T, capacity> items_;
};

template <typename T, uint32_t capacity>
class FixedVector {
public:
    uint32_t size() const { return std::min(size_, capacity); }
    bool empty() const { return size_ == 0; }
    bool full() const { return size_ >= capacity; }
    T* begin() { return items_.data(); }
    T* end() { return begin() + size(); }
    const T* begin() const { return items_.data(); }
    const T* end() const { return begin() + size(); }
    void clear() { size_ = 0; }

    // Does nothing if the vector is full.
    void push_back(const T& item) {
        if (!full()) items_[size_++] = item;
    }

    T* erase(T* item) {
        std::copy(item + 1, end(), item);
        size_ = size() - 1;
        return item;
    }

    template <typename Predicate>
    void erase_if(Predicate predicate) {
        size_ = static_cast<uint32_t>(std::remove_if(begin(), end(), predicate) - begin());
    }

private:
    uint32_t size_;
    std::array<T, capacity> items_;
};

// A string that always ends in a zero byte.
template <uint32_t capacity>
class FixedString {
public:
    std::string_view view() const { return {bytes_.data(), std::min(size_, capacity - 1)}; }
    const char* c_str() const { return bytes_.data(); }

    // These change nothing and return false if it would not fit.
    bool assign(std::string_view text) { return write_at(0, text); }
    bool append(std::string_view text) { return write_at(view().size(), text); }
    void truncate(size_t size) { write_at(size, {}); }

    bool prepend(std::string_view text) {
        const size_t size = view().size();
        if (size + text.size() >= capacity) return false;
        std::memmove(bytes_.data() + text.size(), bytes_.data(), size);
        overwrite_prefix(text);
        return write_at(size + text.size(), {});
    }

    // `text` must not be longer than the string.
    void overwrite_prefix(std::string_view text) { std::ranges::copy(text, bytes_.begin()); }

private:
    bool write_at(size_t offset, std::string_view text) {
        if (offset + text.size() >= capacity) return false;
        std::copy(text.begin(), text.end(), bytes_.begin() + offset);
        size_ = static_cast<uint32_t>(offset + text.size());
        bytes_[size_] = '\0';
        return true;
    }

    uint32_t size_;
    std::array<char, capacity> bytes_;
};

using PathString = FixedString<4096>;

}  // namespace reprise
