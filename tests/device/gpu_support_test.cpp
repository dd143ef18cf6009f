// Each MPI's rules for GPU memory, on stand-ins for what that library says of itself.
#include "godwit/device/gpu_support.hpp"

#include "support.hpp"

namespace godwit::test {
namespace {

/// Facts that a test changes one at a time.
struct StandIn {
  StandIn api(GpuApi value) const {
    return changed([&](MpiFacts& f) { f.api = value; });
  }
  StandIn version(const std::string& value) const {
    return changed([&](MpiFacts& f) { f.version = value; });
  }
  StandIn query(std::optional<bool> value) const {
    return changed([&](MpiFacts& f) { f.query = value; });
  }
  StandIn set(const std::string& name, const std::string& value) const {
    return changed([&](MpiFacts& f) { f.variables[name] = value; });
  }
  StandIn uses(const std::set<std::string>& names) const {
    return changed([&](MpiFacts& f) { f.components = names; });
  }
  StandIn loads(const std::set<std::string>& names) const {
    return changed([&](MpiFacts& f) { f.libraries = names; });
  }
  StandIn changed(const std::function<void(MpiFacts&)>& change) const {
    StandIn copy = *this;
    change(copy.facts);
    return copy;
  }

  GpuSupport::Answer answer() const { return judge_gpu_support(facts).answer; }
  std::string reason() const { return judge_gpu_support(facts).reason; }

  MpiFacts facts{.api = GpuApi::cuda};
};

StandIn open_mpi_5() {
  return StandIn()
      .version("Open MPI v5.0.7, package: Debian OpenMPI")
      .query(true)
      .uses({"pml_ob1"});
}

StandIn cray_mpich() {
  return StandIn().version("MPI VERSION    : CRAY MPICH version 8.1.28.2 (ANL base 3.4a2)\n");
}

}  // namespace

TEST_CASE("CUDA memory is not trusted to MPI where Slurm hides a node's other GPUs", "[serial]") {
  CHECK(open_mpi_5().answer() == GpuSupport::yes);
  CHECK(open_mpi_5().set("SLURM_GPUS_PER_TASK", "1").answer() == GpuSupport::unknown);
}

TEST_CASE("Open MPI 4's query is not trusted by itself", "[serial]") {
  using enum GpuSupport::Answer;
  const StandIn built = open_mpi_5().version("Open MPI v4.1.4, package: Debian OpenMPI");
  const StandIn ready = built.set("opal_cuda_support", "1");
  CHECK(built.answer() == unknown);
  CHECK(built.set("opal_cuda_support", "0").answer() == no);
  CHECK(built.set("opal_cuda_support", "0").reason() == "Open MPI's opal_cuda_support is 0");
  CHECK(built.query(false).answer() == no);
  CHECK(built.api(GpuApi::hip).query(std::nullopt).answer() == no);
  CHECK(ready.uses({"pml_ob1", "btl_self", "btl_smcuda", "btl_vader", "btl_tcp"}).answer() == yes);
  CHECK(ready.uses({"pml_ob1", "btl_self", "btl_vader", "btl_tcp"}).answer() == unknown);
  CHECK(ready.uses({"pml_ob1", "btl_smcuda", "btl_ugni"}).answer() == unknown);
  CHECK(ready.uses({"pml_cm", "mtl_ofi"}).answer() == unknown);
  CHECK(ready.uses({}).answer() == unknown);

  const StandIn ucx = ready.uses({"pml_ucx", "btl_vader"});
  CHECK(ucx.loads({"libuct"}).answer() == no);
  CHECK(ucx.loads({"libuct", "libuct_cuda"}).answer() == yes);
  // UCX may take GPU memory though Open MPI was built without it, so `on` is not refused.
  CHECK(ucx.loads({"libuct", "libuct_cuda"}).query(false).answer() == unknown);
  CHECK(ucx.loads({"libuct", "libuct_cuda"}).set("opal_cuda_support", "0").answer() == unknown);
  CHECK(ucx.loads({"libuct", "libuct_rocm"}).api(GpuApi::hip).query({}).answer() == unknown);
}

TEST_CASE("Open MPI 5 is judged by its query and its network layer", "[serial]") {
  using enum GpuSupport::Answer;
  for (const GpuApi api : {GpuApi::cuda, GpuApi::hip}) {
    const StandIn mpi = open_mpi_5().api(api);
    CHECK(mpi.answer() == yes);
    CHECK(mpi.version("Open MPI v10.0.0").answer() == yes);
    CHECK(mpi.query(false).answer() == no);
    CHECK(mpi.uses({"pml_cm", "mtl_ofi"}).answer() == yes);
    CHECK(mpi.uses({"pml_cm", "mtl_ofi"}).query(false).answer() == unknown);
    CHECK(mpi.uses({"pml_ubcl", "mtl_ofi"}).answer() == unknown);
    CHECK(mpi.uses({"pml_cm", "mtl_ofi", "mtl_psm2"}).answer() == unknown);
    CHECK(mpi.uses({"pml_cm", "mtl_psm2"}).answer() == unknown);
    CHECK(mpi.uses({"pml_ob1", "pml_ucx"}).loads({"libuct"}).answer() == unknown);
    CHECK(mpi.uses({"pml_ucx"}).loads({"libuct", "libuct_rocm"}).answer() ==
          (api == GpuApi::hip ? yes : no));
    CHECK(mpi.uses({"pml_ucx"}).answer() == unknown);
  }
  CHECK(open_mpi_5().api(GpuApi::level_zero).query(std::nullopt).answer() == unknown);
}

TEST_CASE("UCX_TLS must allow the GPU's copy transport", "[serial]") {
  const StandIn ucx = open_mpi_5().uses({"pml_ucx"}).loads({"libuct", "libuct_cuda"});
  for (const char* allowing :
       {"", "all", "rc,cuda", "cuda_copy,sm", "rc,\\cuda_copy", "^tcp", "^cuda_ipc,gdr_copy"}) {
    CAPTURE(allowing);
    CHECK(ucx.set("UCX_TLS", allowing).answer() == GpuSupport::yes);
  }
  for (const char* denying :
       {"rc,sm", "rc,gdr_copy", "cuda_ipc", "rocm", "^cuda", "^ud,cuda_copy"}) {
    CAPTURE(denying);
    CHECK(ucx.set("UCX_TLS", denying).answer() == GpuSupport::no);
    CHECK(ucx.set("UCX_TLS", denying).reason() == "UCX_TLS leaves out cuda_copy");
  }
}

TEST_CASE("MPICH is judged by its query and its device", "[serial]") {
  using enum GpuSupport::Answer;
  const auto mpich = [](const std::string& device) {
    return StandIn().query(true).version("MPICH Version:\t4.2.1\nMPICH Device:\t" + device +
                                         "\nMPICH configure:\t--with-device=" + device + '\n');
  };
  for (const GpuApi api : {GpuApi::cuda, GpuApi::hip, GpuApi::level_zero}) {
    CHECK(mpich("ch4:ofi").api(api).answer() == yes);
    CHECK(mpich("ch4:ofi").api(api).query(false).answer() == no);
    CHECK(mpich("ch4:ofi").api(api).query(std::nullopt).answer() == unknown);
  }
  CHECK(mpich("ch4:ucx").loads({"libuct", "libuct_cuda"}).answer() == yes);
  CHECK(mpich("ch4:ucx").loads({"libuct"}).answer() == unknown);
  CHECK(mpich("ch4:ucx").loads({"libuct", "libuct_cuda"}).query(false).answer() == unknown);
  CHECK(mpich("ch3:nemesis").answer() == unknown);
  CHECK(mpich("ch3:nemesis").query(false).answer() == no);
}

TEST_CASE("Cray MPICH needs its variable and the GPU's transport layer", "[serial]") {
  using enum GpuSupport::Answer;
  const StandIn linked = cray_mpich().loads({"libmpi_gtl_cuda"});
  const StandIn ready = linked.set("MPICH_GPU_SUPPORT_ENABLED", "1");
  CHECK(linked.answer() == no);
  CHECK(linked.query(true).set("MPICH_GPU_SUPPORT_ENABLED", "0").answer() == no);
  CHECK(linked.reason() == "MPICH_GPU_SUPPORT_ENABLED is not 1");
  CHECK(linked.set("MPICH_GPU_SUPPORT_ENABLED", "true").answer() == unknown);
  CHECK(ready.answer() == yes);
  CHECK(ready.api(GpuApi::hip).answer() == unknown);
  CHECK(ready.api(GpuApi::hip).loads({"libmpi_gtl_hsa"}).answer() == yes);
  CHECK(ready.api(GpuApi::level_zero).loads({"libmpi_gtl_ze"}).answer() == yes);
  CHECK(linked.version("MPI VERSION    : CRAY MPICH version 7.7.15").answer() == unknown);
}

TEST_CASE("Intel MPI needs I_MPI_OFFLOAD, for the right vendor", "[serial]") {
  using enum GpuSupport::Answer;
  const StandIn intel =
      StandIn().api(GpuApi::level_zero).version("Intel(R) MPI Library 2021.14 for Linux* OS\n");
  const StandIn ready = intel.set("I_MPI_OFFLOAD", "1");
  CHECK(intel.answer() == no);
  CHECK(intel.set("I_MPI_OFFLOAD", "0").answer() == no);
  CHECK(ready.answer() == yes);
  CHECK(ready.version("Intel(R) MPI Library 2021.9 for Linux* OS").answer() == unknown);
  CHECK(ready.version("Intel(R) MPI Library 2019 Update 8 for Linux* OS").answer() == unknown);
  CHECK(ready.version("Intel(R) MPI Library 2022.0 for Linux* OS").answer() == yes);
  CHECK(ready.set("I_MPI_OFFLOAD_MODE", "cuda").answer() == no);
  CHECK(ready.api(GpuApi::hip).answer() == no);
  const StandIn both = ready.api(GpuApi::cuda).loads({"libcuda", "libze_loader"});
  CHECK(both.answer() == unknown);
  CHECK(both.set("I_MPI_OFFLOAD_MODE", "cuda").answer() == yes);
}

TEST_CASE("what no library's answer covers is left to the user", "[serial]") {
  using enum GpuSupport::Answer;
  CHECK(open_mpi_5().api(GpuApi::other).answer() == unknown);
  for (const bool query : {false, true}) {
    CHECK(StandIn().version("MVAPICH2 Version      :\t2.3.7").query(query).answer() == unknown);
  }
  const StandIn pooled = open_mpi_5().changed([](MpiFacts& f) { f.async_allocator = true; });
  CHECK(pooled.answer() == unknown);
  CHECK(pooled.api(GpuApi::hip).answer() == unknown);
  CHECK(contains(pooled.api(GpuApi::hip).reason(), "Kokkos_ENABLE_IMPL_HIP_MALLOC_ASYNC"));
  CHECK(pooled.query(false).answer() == no);
  CHECK(cray_mpich().changed([](MpiFacts& f) { f.host_accessible = true; }).answer() == unknown);
}

TEST_CASE("the facts of this process are found, and MPI works afterwards", "[run]") {
  setenv("GODWIT_TEST_FACT", "a=b", 1);
  MpiFacts facts = collect_mpi_facts();
  unsetenv("GODWIT_TEST_FACT");
  CHECK(facts.variables["GODWIT_TEST_FACT"] == "a=b");
  CHECK(facts.libraries.contains("libc"));
#ifdef OPEN_MPI
  int layers = 0;
  for (const char* name : {"pml_ob1", "pml_ucx", "pml_cm"}) {
    layers += facts.components.contains(name) ? 1 : 0;
  }
  CHECK(layers == 1);
  if (OMPI_MAJOR_VERSION < 5) CHECK(facts.variables.contains("opal_cuda_support"));
#endif
#if defined(OPEN_MPI) || defined(MPICH)
  facts.api = GpuApi::cuda;
  CHECK(judge_gpu_support(facts).reason != "Godwit has no way to ask this MPI");
#endif
  CHECK(world().sum<std::int64_t>(1) == world().size());
}

}  // namespace godwit::test
