#include "godwit/run/profile.hpp"

#include <fmt/format.h>

namespace godwit {

std::string timeline_part(const State& state) {
  const int rank = state.comm.rank();
  std::string text =
      fmt::format(R"({0}{{"ph":"M","pid":{1},"name":"process_name","args":{{"name":"rank {2}"}}}})",
                  rank == 0 ? "[" : ",\n", rank + 1, rank);
  for (const Phases::Event& event : state.phases.events()) {
    text += fmt::format(
        ",\n"
        R"({{"ph":"X","pid":{0},"tid":{0},"name":"{1}","ts":{2:.3f},"dur":{3:.3f},"args":{{"step":{4}}}}})",
        rank + 1, event.name.c_str(), 1e6 * event.start, 1e6 * event.seconds, event.step);
  }
  return rank + 1 == state.comm.size() ? text + "]\n" : text;
}

std::string traffic_part(const State& state) {
  const int rank = state.comm.rank();
  std::string text = rank == 0 ? "from,to,kind,messages,bytes\n" : "";
  for (const auto& [kind, log] :
       {std::pair("migration", &state.migration_log), std::pair("halo", &state.halo_log)}) {
    for (const auto& [to, traffic] : log->by_rank) {
      text += fmt::format("{},{},{},{},{}\n", rank, to, kind, traffic.messages, traffic.bytes);
    }
  }
  return text;
}

}  // namespace godwit
