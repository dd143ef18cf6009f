#include "godwit/io/mesh_run.hpp"

#include "godwit/io/requests.hpp"

namespace godwit {

MeshRun::MeshRun(Relay& relay, const Decomposition& blocks, const Int3& axes, std::int64_t first,
                 std::int64_t count)
    : relay_(&relay), first_(first) {
  const Int3 extents = blocks.grid().upper;
  const int along = axes[0];
  LargeVector<Int3> cells(count);
  LargeVector<int> owners(count);
  for (std::int64_t done = 0; done < count;) {
    Box row;  // or the part of it that is in the run
    std::int64_t rest = first + done;
    for (const int axis : axes) {
      row.lower[axis] = static_cast<int>(rest % extents[axis]);
      row.upper[axis] = row.lower[axis] + 1;
      rest /= extents[axis];
    }
    row.upper[along] =
        static_cast<int>(std::min<std::int64_t>(extents[along], row.lower[along] + count - done));
    blocks.for_each_overlap(row, [&](int owner, const Box& part) {
      const std::int64_t at = done + part.lower[along] - row.lower[along];
      std::fill_n(owners.data() + at, part.extent(along), owner);
      for (int k = 0; k < part.extent(along); ++k) {
        cells[at + k] = part.lower;
        cells[at + k][along] += k;
      }
    });
    done += row.extent(along);
  }
  route_ = relay.plan(owners);
  relay.forward(route_, cells.data(), cells_);
}

void for_each_mesh_run(const Communicator& comm, const Decomposition& blocks,
                       const std::function<void(MeshRun&)>& work, const Int3& axes) {
  Relay relay(comm);
  for_each_request({blocks.grid().volume(), comm.size()}, comm.rank(),
                   [&](std::int64_t first, std::int64_t count) {
                     MeshRun run(relay, blocks, axes, first, count);
                     work(run);
                   });
}

}  // namespace godwit
