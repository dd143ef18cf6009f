// A HIP build includes this before everything else. In recent versions of libstdc++, indexing a
// std::span or a std::array names a host function, though it is called only at compile time. Clang
// before 21 refuses that in a kernel, unless the device has such a function too.
#pragma once

#if defined(__HIP__) && __has_include(<bits/c++config.h>)
#include <bits/c++config.h>

#ifndef __CLANG_CUDA_WRAPPERS_BITS_CPP_CONFIG  // Later versions declare it in this header of
                                               // theirs.
namespace std {
__attribute__((device, always_inline)) inline void __glibcxx_assert_fail() {}
}  // namespace std
#endif
#endif
