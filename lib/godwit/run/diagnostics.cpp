#include "godwit/run/diagnostics.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "godwit/comm/errors.hpp"

namespace godwit {
namespace {

enum : std::uint8_t {
  particles_term,
  absorbed_term,
  stop_term,
  cost_term,
  seconds_term,
  first_quantity_term
};

std::vector<Quantity> quantities_and_signals(const Model& model) {
  std::vector<Quantity> all = model.quantities();
  for (const Quantity& signal : model.signals()) all.push_back(signal);
  return all;
}

}  // namespace

Diagnostics::Diagnostics(const Communicator& comm, const Model& model, History& history,
                         bool use_window)
    : model_(&model),
      history_(&history),
      quantities_(quantities_and_signals(model)),
      columns_(std::ranges::count_if(model.quantities(), &Quantity::in_table)),
      first_signal_(model.quantities().size()),
      terms_(first_quantity_term + quantities_.size()),
      values_(quantities_.size()),
      reduction_(comm, terms_.size(), use_window),
      ranks_(comm.size()) {}

std::vector<std::string> Diagnostics::quantity_names() const {
  std::vector<std::string> names;
  names.reserve(columns_);
  for (std::size_t q = 0; q < columns_; ++q) names.push_back(quantities_[q].name);
  return names;
}

bool Diagnostics::watched(std::int64_t step) const {
  return model_->watch_interval() > 0 && step % model_->watch_interval() == 0;
}

bool Diagnostics::sampled(std::int64_t step) const {
  return first_signal_ < quantities_.size() && History::keeps(step, model_->history_interval());
}

std::span<const double> Diagnostics::decode(std::span<const Tally> sums, std::size_t first,
                                            std::size_t last, std::int64_t step) {
  for (std::size_t q = first; q < last; ++q) {
    const Quantity& quantity = quantities_[q];
    const Tally& sum = sums[first_quantity_term + q];
    if (quantity.scale.overflowed(sum)) {
      throw SharedError(fmt::format("step {}: a term of {} is not finite, or is {} or more", step,
                                    quantity.name, sum.max));
    }
    values_[q] = quantity.kind == Quantity::Kind::sum ? quantity.scale.decode(sum) : sum.max;
    values_[q] *= quantity.factor;
  }
  return std::span(values_).subspan(first, last - first);
}

void Diagnostics::submit(const State& state, const RankStatus& status) {
  const std::int64_t count = state.particle_count();
  terms_[particles_term] = Tally::of(count, static_cast<double>(count));
  terms_[absorbed_term] = state.absorbed.count;
  terms_[stop_term] = Tally::of(status.wish_to_stop ? 1 : 0);
  terms_[cost_term] = Tally::of(static_cast<std::int64_t>(status.cost), std::floor(status.cost));
  terms_[seconds_term] = Tally::of(0, status.seconds);
  const auto terms = std::span(terms_).subspan(first_quantity_term);
  if (status.measure || watched(state.step)) model_->measure(state, terms.first(first_signal_));
  if (sampled(state.step)) model_->sample(state, terms.subspan(first_signal_));
  reduction_.start(terms_);
  pending_step_ = state.step;
  pending_measured_ = status.measure;
}

std::optional<Summary> Diagnostics::collect() {
  if (!pending_step_) return std::nullopt;
  const std::int64_t step = *pending_step_;
  pending_step_.reset();
  const auto sums = reduction_.finish();
  stop_wished_ = stop_wished_ || sums[stop_term].count() > 0;
  const auto imbalance = [&](const Tally& work) {
    return work.max > 0 ? work.max * ranks_ / work.sum() : 1;
  };
  load_ = {imbalance(sums[cost_term]), sums[seconds_term].max, sums[cost_term].sum() / ranks_};
  worst_imbalance_ = std::max(worst_imbalance_, imbalance(sums[particles_term]));
  if (pending_measured_ || watched(step)) {
    const auto values = decode(sums, 0, first_signal_, step);
    if (auto check = watched(step) ? model_->watch(values) : std::nullopt;
        check && !check->passed()) {
      failure_ = std::move(check);
    }
  }
  if (sampled(step)) history_->add(step, decode(sums, first_signal_, quantities_.size(), step));
  return Summary{.step = step,
                 .time = static_cast<double>(step) * model_->dt(),
                 .particles = sums[particles_term].count(),
                 .imbalance = imbalance(sums[particles_term]),
                 .absorbed = sums[absorbed_term].count(),
                 .measured = pending_measured_,
                 .values = std::span(values_).first(columns_)};
}

}  // namespace godwit
