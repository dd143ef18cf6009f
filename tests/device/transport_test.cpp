#include "godwit/device/transport.hpp"

#include "godwit/comm/errors.hpp"
#include "support.hpp"

namespace godwit::test {
namespace {

/// The transport when the last rank has the given setting and answer, and the others could send
/// from the device.
Transport with_last_rank(GpuAware setting, GpuSupport::Answer answer,
                         GpuAware setting_of_others = GpuAware::automatic) {
  const Communicator comm = world();
  return comm.rank() == comm.size() - 1
             ? agree_on_transport(comm, setting, {answer, "a reason"})
             : agree_on_transport(comm, setting_of_others, {GpuSupport::yes, {}});
}

}  // namespace

TEST_CASE("device memory goes to MPI only if it can on every rank", "[run]") {
  using enum GpuAware;
  CHECK(with_last_rank(automatic, GpuSupport::yes) == Transport::direct);
  CHECK(with_last_rank(automatic, GpuSupport::no) == Transport::through_host);
  CHECK(with_last_rank(automatic, GpuSupport::unknown) == Transport::through_host);
  CHECK(with_last_rank(automatic, GpuSupport::no, on) == Transport::through_host);
  CHECK(with_last_rank(on, GpuSupport::yes, on) == Transport::direct);
  CHECK(with_last_rank(on, GpuSupport::unknown, on) == Transport::direct);
  CHECK(with_last_rank(off, GpuSupport::yes) == Transport::through_host);
  CHECK(with_last_rank(off, GpuSupport::no, off) == Transport::through_host);
}

TEST_CASE("if one rank must refuse gpu_aware on, all throw the same error", "[run]") {
  CHECK_THROWS_AS(with_last_rank(GpuAware::on, GpuSupport::no, GpuAware::on), InputError);
  CHECK_THROWS_WITH(with_last_rank(GpuAware::on, GpuSupport::no, GpuAware::on),
                    "MPI cannot send from GPU memory on rank " +
                        std::to_string(world().size() - 1) +
                        ": a reason; mend that, or set gpu_aware to auto");
}

TEST_CASE("the transport follows the setting and the protocol", "[run]") {
  const Communicator comm = world();
  CHECK(choose_transport(comm, GpuAware::off) == Transport::through_host);
  CHECK(choose_transport(comm, GpuAware::on, find_protocol("staged").memory) == host_transport);
  CHECK(choose_transport(comm, GpuAware::automatic, find_protocol("neighbor").memory) ==
        host_transport);
}

}  // namespace godwit::test
