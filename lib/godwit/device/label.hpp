#pragma once

#include <cstddef>
#include <string>

namespace godwit {

/// The name of a kernel or a phase, as Kokkos Tools show it. Kokkos takes names as `std::string`,
/// which allocates past 15 characters, and a step must not allocate.
class Label {
 public:
  template <std::size_t Size>
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a literal's length is in its type.
  constexpr Label(const char (&text)[Size]) : text_(text) {
    static_assert(Size <= 16, "a label has at most 15 characters");
  }

  const char* c_str() const { return text_; }
  std::string str() const { return text_; }

 private:
  const char* text_;
};

}  // namespace godwit
