#include "godwit/grid/deposits.hpp"

namespace godwit {

Deposits::Deposits(const std::string& name, const Box& block, const Int3& ghost_width,
                   int components)
    : block_(block),
      sums_(name, block, ghost_width, components),
      contested_(name, block, ghost_width, on_gpu || Exec().concurrency() == 1 ? 0 : components) {}

Depositor Deposits::depositor(std::int64_t count) const {
  const FieldView<std::int64_t> field = sums_.view();
  const Int3 last{block_.upper[0] - 1, block_.upper[1] - 1, block_.upper[2] - 1};
  const std::int64_t begin = field.stored.index(block_.lower) * field.components;
  const std::int64_t end = (field.stored.index(last) + 1) * field.components;
  return {field.values,
          on_gpu ? field.values : contested_.view().values,
          begin,
          end,
          count,
          static_cast<double>(end - begin) / static_cast<double>(std::max<std::int64_t>(count, 1))};
}

void Deposits::finish() const {
  const auto sums = sums_.view().values;
  const auto contested = contested_.view().values;
  for_each_independent(
      "deposits:merge", std::ssize(contested), KOKKOS_LAMBDA(std::int64_t i) {
        sums[i] += contested[i];
        contested[i] = 0;
      });
}

}  // namespace godwit
